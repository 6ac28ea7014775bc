"""Find coding agents, install them, connect babysitter to them, and give them a prompt."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NotRequired, TypedDict, Unpack

from ..core import report
from ..core.errors import BabysitterError
from ..core.harnesses import HARNESSES, Harness, find_harness
from ..core.paths import absolute, project_root, state_dir
from ..core.shell import command
from ..core.workspace import env_var, in_this_context
from ..core.workspace import workspace as working_in
from .arguments_runner import RunnerFlags, WorkspaceFolder
from .declaration import Arg, operation

if TYPE_CHECKING:
    from ..core.placed.files import PlacedChanges
    from ..harness.install.connect import Connection
    from ..runner.invoke import Invoked

CAPABILITIES = ("session-binding", "stop-hook", "mcp", "headless-prompt")
"""Every harness that we connect has all four."""
_INVOKE_FLAGS = {"model", "base_url", "access", "allow_network", "timeout_ms", "retries", "wait"}

HarnessName = Annotated[str, Arg(f"One of {', '.join(HARNESSES)}.", positional=True)]
InProject = Annotated[bool, Arg("In this project, where a team can commit it.")]
Workspace = Annotated[str | Path | None, Arg("In the project at DIR.", metavar="DIR", rare=True)]
DryRun = Annotated[bool, Arg("Show what would happen, and change nothing.", rare=True)]

_SUMMARIES = {
    ("installed", "installed"): "Set up babysitter in",
    ("installed", "planned"): "Would set up babysitter in",
    ("installed", "unchanged"): "Already set up in",
    ("removed", "removed"): "Removed babysitter from",
    ("removed", "planned"): "Would remove babysitter from",
    ("removed", "unchanged"): "Nothing to remove from",
}


class FoundHarness(TypedDict):
    name: str
    installed: bool
    version: NotRequired[str]
    cliPath: NotRequired[str]
    cliCommand: str
    configFound: bool
    """Whether it has settings in the home folder or the project."""
    capabilities: list[str]
    platform: str
    plugin: dict[str, str]
    """The state of babysitter's set-up there, by scope. Empty if it has none."""


class CallingHarness(TypedDict):
    name: str
    matchedEnvVars: list[str]
    capabilities: list[str]


class DiscoveredHarnesses(TypedDict):
    installed: list[FoundHarness]
    """Every harness, whether or not it is installed."""
    caller: CallingHarness | None


class ProgramInstall(TypedDict):
    harness: str
    success: bool
    dryRun: bool
    status: Literal["planned", "installed", "skipped"]
    summary: str
    command: str
    location: str | None
    """The path of the program."""
    output: str
    """The end of what the installer printed."""


class ConnectionChange(TypedDict):
    harness: str
    success: bool
    dryRun: bool
    status: Literal["planned", "installed", "removed", "unchanged"]
    scope: Literal["global", "workspace"]
    summary: str
    location: str
    """The folder of the `babysit` skill."""
    written: list[str]
    unchanged: list[str]
    removed: list[str]
    kept: list[str]
    """Left as they are, because someone else wrote or edited them."""
    nextSteps: list[str]


@operation("harness:discover", "reads", example="--json", aliases=("harness:list", "discover", "list"))
def discover_harnesses() -> DiscoveredHarnesses:
    """List the coding agents on this machine, and where babysitter is set up."""
    from concurrent.futures import ThreadPoolExecutor

    from ..harness.detect import detect_caller
    from ..harness.install.programs import harness_program, program_version

    project = project_root()
    programs = {name: harness_program(record) for name, record in HARNESSES.items()}
    with ThreadPoolExecutor(len(programs)) as pool:
        versions = {
            name: pool.submit(in_this_context(program_version), path) for name, (_, path) in programs.items() if path
        }
        connected = check_connections()
    installed: list[FoundHarness] = []
    for name, (program, path) in sorted(programs.items()):
        harness = HARNESSES[name]
        found = FoundHarness(
            name=name,
            installed=bool(path),
            cliCommand=program,
            configFound=any(os.path.exists(harness.path(harness.config, root)) for root in (None, project)),
            capabilities=list(CAPABILITIES),
            platform=sys.platform,
            plugin={each["scope"]: each["state"] for each in connected if each["harness"] == name},
        )
        if path:
            found["cliPath"] = path
            if version := versions[name].result():
                found["version"] = version
        installed.append(found)
    result = DiscoveredHarnesses(installed=installed, caller=None)
    if caller := detect_caller():
        result["caller"] = {"name": caller.name, "matchedEnvVars": caller.variables, "capabilities": list(CAPABILITIES)}
    return result


def check_connections() -> list[Connection]:
    """Check babysitter's hooks, skill and commands in each harness and scope that has any of them.

    It only reads files. Where a `state` is not `intact` or `edited`, `fix` says what to do.
    """
    from ..harness.install.connect import connections

    project = project_root()
    return connections(None) + ([] if _is_home(project) else connections(project))


@operation("harness:install", "destroys", example="codex --dry-run", for_agents=True, remote=True)
def install_harness(
    *,
    harness: HarnessName,
    force: Annotated[bool, Arg("Run the installer even if the program is on PATH.", rare=True)] = False,
    dry_run: DryRun = False,
) -> ProgramInstall:
    """Install a coding agent with its vendor's own command."""
    from ..harness.install.programs import harness_program, installer_line, run_installer

    record = find_harness(harness)
    program, location = harness_program(record)
    line, output = installer_line(record), ""
    if location and not force:
        status, summary = "skipped", f"{record.title} is already at {location}. With --force this runs: {line}"
    elif dry_run:
        status, summary = "planned", f"Would run: {line}"
    else:
        output = run_installer(record)
        status, summary = "installed", f"Installed {record.title}."
        if not (location := harness_program(record)[1]):
            report.warn(f"{program} is not on PATH yet. Open a new terminal, or see what the installer said:\n{output}")
    return ProgramInstall(
        harness=record.name,
        success=True,
        dryRun=dry_run,
        status=status,
        summary=summary,
        command=line,
        location=location,
        output=output,
    )


@operation("harness:install-plugin", "adds", example="claude-code --project", for_agents=True, repeatable=True)
def install_harness_plugin(
    *,
    harness: HarnessName,
    project: InProject = False,
    workspace: Workspace = None,
    mcp: Annotated[bool, Arg("Also register babysitter's MCP server.", rare=True)] = False,
    dry_run: DryRun = False,
) -> ConnectionChange:
    """Give a coding agent babysitter's skill, slash commands and hooks.

    By default they go in the user's own folders. Other settings and edited files are kept.
    """
    from ..harness.install.connect import connect, connections
    from ..harness.install.programs import harness_program

    record, root = find_harness(harness), _project_folder(project, workspace)
    changes = connect(record, root, mcp=mcp, dry_run=dry_run)
    _warn_if_unreachable(mcp=mcp)
    result = _result(record, root, changes, dry_run, "installed")
    if dry_run:
        return result
    for connection in connections(root):
        if connection["harness"] == record.name and connection["fix"]:
            report.warn(f"{connection['problem']} {connection['fix']}")
    start = f"Start {record.title} again."
    if not harness_program(record)[1]:
        start = f"Start {record.title}. It is not on PATH; `{command('harness:install', record.name)}` installs it."
    result["nextSteps"] = [f"{start} Trust the project if it asks." if root else start, *record.next_steps]
    if remedy := record.sandbox_remedy(state_dir()):
        result["nextSteps"].append(f"If its sandbox is on, let that write babysitter's state: {remedy}.")
    result["nextSteps"].append(f"Type `{record.command_typed.format('call')}` and what you want done.")
    return result


@operation("harness:uninstall-plugin", "destroys", example="claude-code --project", repeatable=True)
def uninstall_harness_plugin(
    *, harness: HarnessName, project: InProject = False, workspace: Workspace = None, dry_run: DryRun = False
) -> ConnectionChange:
    """Remove babysitter from a coding agent, except for what you wrote or edited."""
    from ..harness.install.connect import disconnect

    record, root = find_harness(harness), _project_folder(project, workspace)
    result = _result(record, root, disconnect(record, root, dry_run=dry_run), dry_run, "removed")
    other_scope = "global" if root else "project"
    if any((each["harness"], each["scope"]) == (record.name, other_scope) for each in check_connections()):
        result["nextSteps"] = [f"It is also set up in the other scope. Add --{other_scope} to remove that."]
    return result


@operation(
    "harness:invoke",
    "destroys",
    example="codex --prompt 'Explain the failing test'",
    remote=True,
    without=tuple(RunnerFlags.__annotations__.keys() - _INVOKE_FLAGS),
)
def invoke_harness(
    name: Annotated[str, Arg("A coding agent, or `internal` for the built-in one.", "NAME", positional=True)],
    *,
    prompt: Annotated[str, Arg("What to ask.")],
    workspace: WorkspaceFolder = None,
    **flags: Unpack[RunnerFlags],
) -> Invoked:
    """Give one prompt to an agent, and print its answer. No run is made.

    It has the access and the retries of an agent task. If the agent gives no answer, the error has the same keys.
    """
    from ..runner.invoke import invoke
    from ..runner.options import chosen_options

    if unused := sorted(flags.keys() - _INVOKE_FLAGS):
        raise TypeError(f"invoke_harness() takes no {', '.join(unused)}")
    if not prompt.strip():
        raise BabysitterError("usage_error", "--prompt is empty.", "Say what the agent is to do.")
    options = chosen_options({**flags, "harness": name})
    with working_in(absolute(workspace or ".")):
        return invoke(name, prompt, options)


def _project_folder(project: bool, workspace: str | Path | None) -> Path | None:
    if workspace is None and not project:
        return None
    root = project_root() if workspace is None else absolute(workspace)
    if workspace == "" or not root.is_dir():
        raise BabysitterError("not_a_folder", f"{str(workspace)!r} is not a folder.", "Name your project's folder.")
    if _is_home(root):
        message = f"{root} is your home folder, not a project."
        raise BabysitterError("not_a_project", message, "Go to a project, or use --global.")
    return root


def _is_home(folder: Path) -> bool:
    return folder.resolve() == absolute("~").resolve()


def _result(
    record: Harness,
    root: Path | None,
    changes: PlacedChanges,
    dry_run: bool,
    done: Literal["installed", "removed"],
) -> ConnectionChange:
    from ..harness.install.files import skill_folder

    for path in changes["kept"]:
        report.warn(f"babysitter's part of {path} was written or edited by someone else, so it was left as it is.")
    status = "planned" if dry_run else done
    if not (changes["written"] or changes["removed"]):
        status = "unchanged"
    summary = f"{_SUMMARIES[done, status]} {record.title}, {f'for {root}' if root else 'for all your projects'}."
    return ConnectionChange(
        harness=record.name,
        success=True,
        dryRun=dry_run,
        status=status,
        scope="workspace" if root else "global",
        summary=summary,
        location=str(skill_folder(record, root) / "babysit"),
        nextSteps=[],
        **changes,
    )


def _warn_if_unreachable(*, mcp: bool) -> None:
    """Warn if the hooks, which call `babysitter` by name so that a team can commit them, would not find it."""
    from importlib.util import find_spec

    from ..core.process import find_program
    from ..harness.install.programs import is_from_npm

    path, environment = find_program("babysitter"), env_var("VIRTUAL_ENV")
    if not path:
        report.warn("The hooks call `babysitter`, which is not on PATH. Put it there, or they will do nothing.")
    elif is_from_npm(path):
        report.warn(f"The hooks would call {path}, which is npm's babysitter. Uninstall it, or put this one first.")
    elif environment and Path(path).is_relative_to(environment):
        report.warn(f"The hooks find `babysitter` only while {environment} is active. Start the harness from there.")
    if mcp and not find_spec("mcp"):
        report.warn("The MCP server will not start until you install babysitter with its extra `mcp`.")
