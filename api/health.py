"""Check that this machine is ready, and name the command that fixes each problem.

No check changes anything or asks the network.
"""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Literal, TypedDict

from ..core.clock import timestamp
from ..core.paths import project_root, state_dir
from ..core.shell import command, shell_line
from ..core.version import VERSION
from .checks import Check, Diagnosis, combined, connection_problems, next_steps, run_check, run_step
from .declaration import operation

OLDEST_GIT = (2, 32)
OLDEST_NODE = 20


class HealthSummary(TypedDict):
    total: int
    passed: int
    failed: int
    warnings: int


class Health(TypedDict):
    status: Literal["healthy", "degraded", "unhealthy"]
    timestamp: str
    checks: list[Check]
    summary: HealthSummary
    nextSteps: list[str]


@operation(
    "health",
    "reads",
    example="--json",
    aliases=("doctor",),
    tool=True,
    exit_code=lambda result: result["status"] == "unhealthy",
)
def health() -> Health:
    """Check git, Node, the library, the index, the lock and the hooks, and say how to fix each."""
    checks = [run_check(name, description, check) for name, description, check in CHECKS]
    counts = Counter(check["status"] for check in checks)
    status = "degraded" if counts["warn"] else "healthy"
    return {
        "status": "unhealthy" if counts["fail"] else status,
        "timestamp": timestamp(),
        "checks": checks,
        "summary": {
            "total": len(checks),
            "passed": counts["pass"],
            "failed": counts["fail"],
            "warnings": counts["warn"],
        },
        "nextSteps": next_steps(checks),
    }


def _own_command() -> Diagnosis:
    from ..core.process import find_program
    from ..harness.install.programs import is_from_npm

    path = find_program("babysitter")
    details = {"version": VERSION, "path": path}
    if not path:
        return Diagnosis("warn", "Hooks cannot find `babysitter`.", ("Add its folder to PATH.",), details)
    if is_from_npm(path):
        step = "Run `npm uninstall --global @a5c-ai/babysitter-sdk`, or put this babysitter first on PATH."
        return Diagnosis("warn", f"The `babysitter` on PATH is npm's: {path}.", (step,), details)
    return Diagnosis("pass", f"babysitter {VERSION}", (), details)


def _git() -> Diagnosis:
    from ..core.git.run import Git

    said = Git().text("version")
    version = tuple(map(int, re.findall(r"\d+", said)[:2]))
    if version < OLDEST_GIT:
        return Diagnosis("fail", f"{said} is too old.", ("Install git {}.{} or later.".format(*OLDEST_GIT),))
    return Diagnosis("pass", said, (), {"version": said.removeprefix("git version ")})


def _node() -> Diagnosis:
    from ..core.process import find_program
    from ..harness.install.programs import program_version

    version = program_version(path) if (path := find_program("node")) else None
    details = {"version": f"v{version}", "major": int(version.partition(".")[0])} if version else {"major": 0}
    if details["major"] >= OLDEST_NODE:
        return Diagnosis("pass", f"Node v{version}", (), details)
    cause = f"Node v{version} is too old" if version else "Node was not found"
    step = f"Install Node {OLDEST_NODE} or later from https://nodejs.org."
    return Diagnosis("warn", f"{cause}, so only Python processes can run.", (step,), details)


def _folders() -> Diagnosis:
    from ..journal.storage.locate import runs_root

    problems = []
    for folder in dict.fromkeys((state_dir(), runs_root(), project_root() / ".a5c")):
        nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
        if not nearest.is_dir():
            step = f"Run `{shell_line('mv', nearest, f'{nearest}.old')}`."
            problems.append(Diagnosis("fail", f"{nearest} is not a folder.", (step,)))
        elif not os.access(nearest, os.W_OK):
            step = f"Run `{shell_line('chmod', 'u+w', nearest)}`, or work in another folder."
            problems.append(Diagnosis("fail", f"{nearest} cannot be written.", (step,)))
    own = project_root() / ".a5c"
    details = {"path": str(own), "exists": own.exists(), "stateDir": str(state_dir())}
    return combined(problems, f"State goes in {state_dir()}", details)


def _sdk() -> Diagnosis:
    sdk = Path(__file__).parent.parent / "journal" / "hosts" / "node" / "sdk.cjs"
    if not sdk.is_file():
        return Diagnosis("fail", f"{sdk} is missing.", ("Install babysitter again.",))
    return Diagnosis("pass", "Processes get their SDK from babysitter, with no `npm install`", (), {"path": str(sdk)})


def _settings() -> Diagnosis:
    from ..compress.settings import read_config
    from .settings import validate_settings

    read_config()  # It raises for a broken file or variable, which has turned compression off.
    result = validate_settings()
    steps = (f"Correct or unset that variable. `{command('configure')}` lists them all.",)
    problems = [Diagnosis("fail", error, steps) for error in result["errors"]]
    problems += [Diagnosis("warn", warning, steps) for warning in result["warnings"]]
    return combined(problems, "Every setting is valid", {"errors": result["errors"], "warnings": result["warnings"]})


def _libraries() -> Diagnosis:
    from ..library.bindings import read_bindings
    from ..library.checkout.record import read_record
    from ..library.checkout.worktree import enclosing_worktree
    from ..library.entries.reader import has_entries
    from ..library.pins import binding_of, read_pins

    state, problems = read_bindings(), []
    default = state.get("defaultBinding")
    pins = read_pins()
    if any(not os.path.isdir(binding_of(pin)["dir"]) for pin in pins.values()):
        problems.append(Diagnosis("warn", "A library that this project pins is not here yet.", run_step("plugin:sync")))
    if not (default or None in pins):
        problems.append(
            Diagnosis("warn", "Only the small bundled library is in use.", run_step("process-library:clone"))
        )
    bound = {**({None: default} if default else {}), **state.get("libraries", {})}
    for name, binding in bound.items():
        folder = Path(binding["dir"])
        tree = enclosing_worktree(folder)
        if tree and tree.plan_file.exists():
            fix = run_step("process-library:update", "--dir", tree.root)
            problems.append(Diagnosis("warn", f"An update of {tree.root} is not finished.", fix))
        elif not has_entries(folder):
            fix = run_step("process-library:remove", name) if name else run_step("process-library:active")
            problems.append(Diagnosis("fail", f"{folder} is missing, or holds no process, skill or agent.", fix))
        elif tree:
            read_record(tree)
    folders = [binding["dir"] for binding in bound.values()]
    return combined(problems, ", ".join(folders), {"folders": folders})


def _indexes() -> Diagnosis:
    from ..discovery.index.open import index_health
    from .libraries import list_libraries

    libraries = [each for each in list_libraries()["libraries"] if each["exists"]]
    indexes = {library["dir"]: index_health(library["dir"]) for library in libraries}
    # The bundled library is indexed in a moment, so nobody needs to be told.
    slow = [each["dir"] for each in libraries if not each["bundled"] or indexes[each["dir"]]["status"] == "damaged"]
    problems = [
        Diagnosis("warn", f"The index of {folder} is {status}.", run_step("skill:discover", "--limit", 1))
        for folder in slow
        if (status := indexes[folder]["status"]) != "ready"
    ]
    counted = [index["counts"] for index in indexes.values() if index["counts"]]
    entries = sum(counts["processes"] + counts["skills"] + counts["agents"] for counts in counted)
    return combined(problems, f"{entries:,} entries" if entries else "Built by the first search", {"indexes": indexes})


def _plugins() -> Diagnosis:
    from ..marketplace.changes.sync import drift
    from ..marketplace.state.scope import Scope

    problems, details, count = [], {}, 0
    for scope in {scope.name: scope for scope in (Scope(project_root()), Scope(None))}.values():
        count, flags = count + len(scope.installed()), scope.flag.split()
        details[scope.name] = drift(scope)
        for found in details[scope.name]:
            by_hand = found["code"] in ("damaged_entry", "unmet_dependency", "placed_edited")
            fix = run_step("plugin:verify" if by_hand else "plugin:sync", *flags)
            problems.append(Diagnosis("warn" if found["code"] == "placed_edited" else "fail", found["message"], fix))
        for name, change in scope.pending().items():
            message = f"The {change['action']} of {name} is not confirmed yet."
            problems.append(Diagnosis("warn", message, run_step("plugin:status", *flags)))
    return combined(problems, f"Installed: {count}, all as locked" if count else "No plugin is installed", details)


def _shared_files() -> Diagnosis:
    from ..marketplace.state.ignored import IGNORE_ADVICE, describe_ignored, ignored_work
    from ..marketplace.state.scope import current_scope

    project = current_scope().project
    if project and (ignored := ignored_work(project)):
        return Diagnosis(
            "warn", describe_ignored(project / ".a5c", ignored), (f"{IGNORE_ADVICE}.",), {"ignored": ignored}
        )
    return Diagnosis("pass", "git ignores nothing that a team shares", (), {"ignored": []})


def _hooks() -> Diagnosis:
    from .harnesses import check_connections

    connections = check_connections()
    problems = connection_problems(connections)
    if not connections:
        install, discover = command("harness:install-plugin", "HARNESS"), command("harness:discover")
        step = f"Run `{install}`, with a name from `{discover}`."
        problems.append(Diagnosis("warn", "No coding agent is connected.", (step,)))
    connected = ", ".join(f"{each['harness']} ({each['scope']})" for each in connections)
    return combined(problems, connected, {"connections": connections})


CHECKS: list[tuple[str, str, Callable[[], Diagnosis]]] = [
    ("sdk-version", "`babysitter` is on PATH, where hooks look for it, and is not npm's", _own_command),
    ("git-version", "Git is {}.{} or later".format(*OLDEST_GIT), _git),
    ("node-version", f"Node is {OLDEST_NODE} or later, which only JavaScript processes need", _node),
    ("a5c-directory", "The state, runs and project folders can be written", _folders),
    ("package-dependency", "The SDK for processes is there, so a project needs no npm package", _sdk),
    ("environment-variables", "`configure validate` finds nothing", _settings),
    ("process-library", "A library is bound, each one has entries, and no update is unfinished", _libraries),
    ("search-index", "Each library has its index", _indexes),
    ("plugin-lock", "Installed plugins match their lock, and none is pending", _plugins),
    ("git-ignore", "The project's lock, processes, skills and agents can be committed", _shared_files),
    ("harness-hooks", "A coding agent is connected, and its hooks are whole", _hooks),
]
