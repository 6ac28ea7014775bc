"""Planning, the upkeep that needs an agent, and the daemon. The agent is a script that answers at once."""

import os
import shutil

from support import upkeep_agent
from support.repos import Repo, tree_bytes, write_files

from .case import Group, after, alone, every, has
from .run_cases import set_up_run
from .wheel import ROOT


def _set_up(tool):
    set_up_run(tool, 3)
    shop = tool.root / "shop"
    Repo(shop, tree_bytes(ROOT / "fixtures" / "marketplace"))
    tool.run(f"plugin:add-marketplace --marketplace-url {shop} --json")
    program = write_files(tool.root, {"bin/claude": f"#!/bin/sh\n{upkeep_agent.script()}\n"}) / "bin" / "claude"
    program.chmod(0o755)
    for name in ("cat", "sh"):
        (program.parent / name).symlink_to(shutil.which(name))
    # Without the system's folders, where a real agent may be.
    tool.environment["PATH"] = os.pathsep.join(map(str, (program.parent, tool.world.path)))


def _stops_a_daemon(tool):
    return tool.run("daemon:stop --json")["stopped"]


_AGENT = "--harness claude-code --no-interactive"
_CASES = [
    alone(f"harness:plan --prompt 'Add a flag' {_AGENT}", has(planOnly=True), writes=True),
    *(
        alone(f"{line} {_AGENT}", has(outcome="success"), writes=True, rounds=3)
        for line in (
            "harness:retrospect",
            "harness:assimilate --prompt 'Our triage guide'",
            "harness:user-install --prompt 'I write Go'",
            "harness:project-install",
            "harness:plugins --prompt 'Is any outdated?'",
            "harness:anycli ledger",
        )
    ),
    alone("daemon:start", every(has(running=True), lambda output, tool: _stops_a_daemon(tool)), rounds=3),
    alone("daemon:status", has(running=False)),
    alone("daemon:stop", has(stopped=True, running=False), before=after("daemon:start"), rounds=3),
]
GROUPS = [Group("Planning and upkeep", _set_up, _CASES, rivals=())]
