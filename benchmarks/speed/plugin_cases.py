"""Marketplaces and plugins, on marketplaces in the TypeScript tool's own form, where its install works."""

import json
import shutil
from collections import Counter
from pathlib import Path

from support.marketplaces import Market, install

from .case import (
    CHECKED_INSTALL,
    FETCH,
    INCUMBENT,
    OURS,
    STORED_INSTALL,
    Case,
    Failed,
    Group,
    after,
    alone,
    containing,
    count,
    every,
    has,
    leaves,
    removes,
    says,
    stateful,
)
from .wheel import ROOT
from .world import once

TRANSFERS = "Sync of 50 plugins: most transfers from one repository"
PLUGINS, TEAM_REPOSITORIES = 50, 5
REGISTRY = "project/.a5c/plugin-registry.json"
_TEXT = (ROOT / "fixtures/marketplace/plugins/project-checks/install.md").read_text("utf-8")


def _stage(market, name, version, files=None):
    market.stage(name, version, {"install.md": f"Install {name} {version}.\n\n{_TEXT}"} | (files or {}))


def _marketplace(folder):
    """The tag `new` moves the plugin p0 from 1.0.0 to 1.1.0."""
    market = Market(folder / "market")
    for number in range(PLUGINS):
        _stage(market, f"p{number}", "1.0.0")
    market.commit("old")
    _stage(market, "p0", "1.1.0", {"migrations/1.0.0_to_1.1.0.md": "Rename the settings file.\n"})
    market.commit("new")
    return market


def _set_up(tool):
    market = once(tool, _marketplace)
    tool.facts |= {"url": market.url, "market": market.path}


_ADD = "plugin:add-marketplace --marketplace-url {url} --project"
_P1 = "--plugin-name p1 --marketplace-name market --project"
_P0 = _P1.replace("p1", "p0")
_CONFIRM = f"plugin:update-registry {_P1} --plugin-version 1.0.0"
_added, _prepared = after(_ADD), after(_ADD, f"plugin:install {_P1}")
_installed = after(_ADD, f"plugin:install {_P1}", _CONFIRM)


def _stored(tool):
    """Another project has installed the plugin."""
    project, tool.project = tool.project, tool.root / "other"
    (tool.project / ".a5c").mkdir(parents=True)
    try:
        _installed(tool)
    finally:
        tool.project = project
    _added(tool)


def _outdated(tool):
    repository = once(tool, _marketplace).repo
    repository.git("reset", "--hard", "old")
    try:
        after(_ADD, f"plugin:install {_P0}", f"plugin:update-registry {_P0} --plugin-version 1.0.0")(tool)
    finally:
        repository.git("reset", "--hard", "new")


def _updated(tool):
    _outdated(tool)
    after(f"plugin:update {_P0}", f"plugin:update-registry {_P0} --plugin-version 1.1.0")(tool)


def _unused(tool):
    _installed(tool)
    after("plugin:remove-from-registry p1", "plugin:remove-marketplace market")(tool)


def _lock_team_plugins(tool):
    """A lock of 50 plugins, whose marketplaces have moved on since."""
    with tool.surroundings():
        for number in range(TEAM_REPOSITORIES):
            market = Market(tool.root.parent / f"team{number}")
            names = [f"team{number}-{n}" for n in range(PLUGINS // TEAM_REPOSITORIES)]
            for name in names:
                _stage(market, name, "1.0.0")
            market.commit()
            market.add()
            for name in names:
                install(name, marketplace_name=market.name)
            market.publish(names[0], "2.0.0")


def _empty_home(tool):
    shutil.rmtree(tool.home / ".a5c", ignore_errors=True)


def _synced(output, tool):
    texts = [Path(plugin["packageDir"], "install.md").read_text("utf-8") for plugin in output["plugins"]]
    return len(texts) == PLUGINS and all("1.0.0" in text.splitlines()[0] for text in texts)


def _count_transfers(tool):
    """From git's own trace: a transfer is an `upload-pack` that starts a `pack-objects`."""
    _empty_home(tool)
    trace = tool.environment["GIT_TRACE2_EVENT"] = str(tool.root.parent / "trace.jsonl")
    try:
        tool.run("plugin:sync --frozen --json")
    finally:
        del tool.environment["GIT_TRACE2_EVENT"]
    events = map(json.loads, Path(trace).read_text("utf-8").splitlines())
    commands = {event["sid"]: event["argv"] for event in events if event["event"] == "start"}
    served = {sid: words[-1] for sid, words in commands.items() if words[-2].endswith("upload-pack")}
    packers = (sid.rpartition("/")[0] for sid, words in commands.items() if "pack-objects" in words)
    transfers = Counter(served[sid] for sid in packers if sid in served)
    if len(transfers) != TEAM_REPOSITORIES:
        raise Failed(f"the trace shows transfers from {len(transfers)} repositories")
    connections = max(Counter(served.values()).values())
    return {TRANSFERS: max(transfers.values()), TRANSFERS.replace("transfers from", "connections to"): connections}


def _lists_new_version(output, tool):
    listed = tool.run("plugin:list-plugins --marketplace-name market --project --json")["plugins"]
    return next(entry for entry in listed if entry["name"] == "p0")["latestVersion"] == "1.1.0"


_INSTRUCTIONS = has(instructions=containing("Install p1 1.0.0."))
_FROM_STORE = {OURS: f"plugin:install {_P1} --offline --json", INCUMBENT: f"plugin:install {_P1} --json"}
_SHARED = [
    stateful(_ADD, _lists_new_version, floor=FETCH),
    stateful(
        "plugin:update-marketplace --marketplace-name market --project", _lists_new_version, _outdated, floor=FETCH
    ),
    stateful("plugin:list-plugins --marketplace-name market --project", has(plugins=count(PLUGINS)), _added),
    Case("plugin:install, from the store", _FROM_STORE, _INSTRUCTIONS, STORED_INSTALL, _stored, writes=True),
    stateful(f"plugin:install {_P1}", _INSTRUCTIONS, _stored, "checking the remote", floor=CHECKED_INSTALL),
    stateful(f"plugin:install {_P1}", _INSTRUCTIONS, _added, "not yet in the store", floor=CHECKED_INSTALL),
    stateful(f"plugin:update {_P0}", has(migrations__0__instructions=containing("Rename")), _outdated, floor=FETCH),
    stateful(f"plugin:configure {_P1}", has(instructions=containing("Configure p1")), _installed),
    stateful(f"plugin:uninstall {_P1}", has(instructions=containing("Uninstall p1")), _installed),
    stateful("plugin:list-installed --project", says('"name": "p1"'), _installed),
    stateful(_CONFIRM, leaves(REGISTRY, '"p1"'), _prepared),
    stateful(
        "plugin:remove-from-registry p1 --project", every(leaves(REGISTRY), removes(REGISTRY, '"p1"')), _installed
    ),
]
_OURS_ALONE = [
    stateful(f"plugin:install {_P1} --run", has(runId=bool), _added, "as a run"),
    stateful("plugin:list-marketplaces", says("market", '"count": 50'), _added),
    stateful("plugin:remove-marketplace market", has(removed=True), _added),
    stateful("plugin:status", has(pending__0__plugin="p1"), _prepared),
    stateful("plugin:outdated", has(plugins__0__latest="1.1.0"), _outdated),
    stateful("plugin:diff p0", has(toVersion="1.1.0", files=bool), _outdated),
    stateful("plugin:rollback p0", has(toVersion="1.0.0"), _updated),
    stateful("plugin:verify", has(ok=True, checked=["p1"]), _installed),
    stateful("plugin:history", has(events=bool), _installed),
    stateful("plugin:gc", has(freedBytes=bool), _unused),
    stateful("gc", has(freedBytes=bool), _unused),
    stateful("plugin:audit p1", has(passed=True, plugins__0__name="p1"), _installed),
    stateful("plugin:init new-plugin", leaves("project/new-plugin/install.md")),
    stateful("plugin:validate {market}", has(valid=True, plugins=count(PLUGINS))),
]
_SYNCS = [
    alone("plugin:sync --frozen", _synced, "empty store", before=_empty_home, rounds=3, figures=_count_transfers),
    alone("plugin:sync --frozen", _synced, "all in the store"),
]
GROUPS = [
    Group("Plugins", _set_up, [*_SHARED, *(case._replace(alone=True, floor=None) for case in _OURS_ALONE)]),
    Group("A lock of 50 plugins from 5 repositories", _lock_team_plugins, _SYNCS),
]
