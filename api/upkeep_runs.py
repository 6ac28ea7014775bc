"""The upkeep that needs an agent. Each command drives a small built-in process, and takes `harness:call`'s flags."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict, Unpack

from ..core import report
from ..core.errors import BabysitterError
from ..core.paths import StrPath, absolute
from ..core.shell import command
from ..core.text import shortened
from ..journal.storage.locate import find_run
from ..runner.options import chosen_options
from .arguments_runner import Events, RunnerFlags, WorkspaceFolder, entering, exit_code
from .arguments_runs import RunsDir
from .declaration import Arg, operation
from .runs import list_runs
from .starting import prepare, required_prompt, start

if TYPE_CHECKING:
    from ..runner.results import Driven, Unplanned
    from ..runner.upkeep.digest import RunDigest

MAX_REVIEWED_RUNS = 20
MAX_OFFERED_PLUGINS = 60
_PROCESSES = "babysitter.runner.processes"
_driving = partial(operation, effect="destroys", remote=True, exit_code=exit_code)


class RetrospectDigest(TypedDict):
    dryRun: Literal[True]
    digest: list[RunDigest]


@_driving(
    "harness:retrospect", example="--all", exit_code=lambda result: 0 if "digest" in result else exit_code(result)
)
def retrospect(
    *,
    run_id: Annotated[list[str] | None, Arg("A run to review. Default: the project's newest.", "RUN")] = None,
    all: Annotated[bool, Arg("Review the project's newest 20 runs.")] = False,
    prompt: Annotated[str | None, Arg("What to look at most.")] = None,
    dry_run: Annotated[bool, Arg("Only show the digest, which needs no agent.")] = False,
    workspace: WorkspaceFolder = None,
    runs_dir: RunsDir = None,
    events: Events = False,
    **flags: Unpack[RunnerFlags],
) -> Driven | RetrospectDigest:
    """Have an agent review a digest of past runs, and write a report to the new run's artifacts."""
    from ..runner.upkeep.digest import digest_of

    if run_id and all:
        raise BabysitterError("usage_error", "--all takes no --run-id.", "Leave one out.")
    with entering(workspace, runs_dir) as runs_dir:
        folders = [find_run(name, runs_dir) for name in run_id or ()] or _newest_runs(runs_dir, several=all)
        digest = list(map(digest_of, dict.fromkeys(folders)))
    if dry_run:
        return RetrospectDigest(dryRun=True, digest=digest)
    return _drive("retrospect", {"digest": digest}, prompt, workspace, runs_dir, events, flags)


@_driving("harness:assimilate", example="--prompt 'the review method in docs/reviews.md'")
def assimilate(
    *,
    prompt: Annotated[str | None, Arg("The method, guide or tool, and where to read about it.")] = None,
    workspace: WorkspaceFolder = None,
    runs_dir: RunsDir = None,
    events: Events = False,
    **flags: Unpack[RunnerFlags],
) -> Driven:
    """Turn a method, guide or tool into processes, skills and agents in `.a5c/`.

    The files are validated and shown for approval. None is executed, and none replaces a file.
    """
    prompt = required_prompt(prompt, "Which method, guide or tool?")
    return _drive("assimilate", {}, prompt, workspace, runs_dir, events, flags)


@_driving("harness:contrib", example="--prompt 'The release process never checks the tag'")
def contribute(
    *,
    prompt: Annotated[str | None, Arg("The fault or the proposal.")] = None,
    repo: Annotated[str | None, Arg("The library's repository. Default: that of the default library.", "URL")] = None,
    workspace: WorkspaceFolder = None,
    runs_dir: RunsDir = None,
    events: Events = False,
    **flags: Unpack[RunnerFlags],
) -> Driven:
    """Draft an issue for a process library, and publish it with `gh` after your yes.

    It needs a terminal.
    """
    from ..core.process import find_program
    from ..library.defaults import source_for
    from ..runner.questions import at_terminal

    if not at_terminal() or flags.get("non_interactive"):
        message = "harness:contrib publishes, so a person has to read the text first."
        raise BabysitterError("needs_consent", message, "Run it at a terminal, without --no-interactive.")
    source = source_for(repo)
    if source.local_path:
        raise BabysitterError("usage_error", f"{source.url} is a folder, which has no issues.", "Give --repo a URL.")
    if not find_program("gh"):
        hint = "Install it from https://cli.github.com, and run `gh auth login`."
        raise BabysitterError("program_missing", "Publishing needs GitHub's `gh`, which is not on PATH.", hint)
    prompt = required_prompt(prompt, "What do you want to report or propose?")
    return _drive("contrib", {"repo": source.url}, prompt, workspace, runs_dir, events, flags)


@_driving("harness:user-install", example="--prompt 'I write Rust. Always ask me before a deploy.'")
def set_up_user(
    *,
    prompt: Annotated[str | None, Arg("Your work, your languages, and when you want to be asked.")] = None,
    workspace: WorkspaceFolder = None,
    runs_dir: RunsDir = None,
    events: Events = False,
    **flags: Unpack[RunnerFlags],
) -> Driven:
    """Write your profile from your own words, or add to it."""
    prompt = required_prompt(prompt, "What do you work on, in which languages, and when do you want to be asked?")
    return _drive("profiles#user", {}, prompt, workspace, runs_dir, events, flags)


@_driving("harness:project-install", example="--harness codex")
def set_up_project(
    *,
    prompt: Annotated[str | None, Arg("What the project's files do not show.")] = None,
    workspace: WorkspaceFolder = None,
    runs_dir: RunsDir = None,
    events: Events = False,
    **flags: Unpack[RunnerFlags],
) -> Driven:
    """Have an agent study the project, and write its profile or add to it."""
    return _drive("profiles#project", {}, prompt, workspace, runs_dir, events, flags)


@_driving("harness:plugins", example="--prompt 'Add security checks'")
def manage_plugins(
    *,
    prompt: Annotated[str | None, Arg("What to install, update, configure or remove.")] = None,
    workspace: WorkspaceFolder = None,
    runs_dir: RunsDir = None,
    events: Events = False,
    **flags: Unpack[RunnerFlags],
) -> Driven:
    """Change the project's plugins as you ask in plain words, and have an agent follow their instructions.

    Only a person can accept what a plugin's audit finds.
    """
    from .plugins import list_installed

    prompt = required_prompt(prompt, "What should change about the plugins?")
    with entering(workspace, runs_dir):
        installed = [{"name": plugin["name"], "version": plugin["version"]} for plugin in list_installed()]
        inputs = {"installed": installed, "offered": _offered_plugins(prompt)}
    if not any(inputs.values()):
        hint = f"Add a marketplace with `{command('plugin:add-marketplace', 'URL')}`."
        raise BabysitterError("plugin_not_found", "No plugin is installed or on offer.", hint)
    return _drive("plugins", inputs, prompt, workspace, runs_dir, events, flags)


@_driving("harness:anycli", example="--service stripe --scope customers,invoices")
def write_service_client(
    *,
    service: Annotated[str, Arg("The service.", "NAME", positional=True, flags=("--service",))],
    scope: Annotated[str | None, Arg("The parts of its API to cover. Default: all.", "LIST")] = None,
    mcp: Annotated[bool, Arg("Also write an MCP server, on stdio.")] = False,
    auth_file: Annotated[StrPath | None, Arg("Where the client will find its credentials.", "FILE")] = None,
    prompt: Annotated[str | None, Arg("Anything else that you want of it.")] = None,
    workspace: WorkspaceFolder = None,
    runs_dir: RunsDir = None,
    events: Events = False,
    **flags: Unpack[RunnerFlags],
) -> Driven | Unplanned:
    """Plan and write a command-line client for a service's API.

    Only the path of `auth_file` goes into the prompt.
    """
    from .runner import call_process

    if not service.strip():
        raise BabysitterError("usage_error", "--service is empty.", "Name a service, such as stripe.")
    if auth_file and not absolute(auth_file).is_file():
        raise BabysitterError("file_not_found", f"There is no file {absolute(auth_file)}.", "Check --auth-file.")
    credentials = f"the file {absolute(auth_file)}" if auth_file else "environment variables"
    sentences = [
        f"Write a command-line client for the API of {service}, covering {scope or 'all of it'}.",
        "Give each operation a subcommand with help and JSON output, in this project's language.",
        "Also write an MCP server on stdio, with a tool for each operation." if mcp else "",
        f"The client takes its credentials from {credentials} when it runs. Never open, print or copy them yourself.",
        "Test it against a local mock, without calling the real service, and describe its use in a README.",
        prompt or "",
    ]
    request = " ".join(filter(None, sentences))
    return call_process(prompt=request, workspace=workspace, runs_dir=runs_dir, events=events, **flags)


def _drive(
    name: str,
    inputs: dict[str, Any],
    prompt: str | None,
    workspace: StrPath | None,
    runs_dir: StrPath | None,
    events: bool,
    flags: Mapping[str, Any],
) -> Driven:
    options = chosen_options(flags)
    if options.temporal:
        message = "This command reads and changes this machine's state, so no worker can do its tasks."
        raise BabysitterError("usage_error", message, "Leave out --temporal.")
    with entering(workspace, runs_dir) as runs_dir:
        launch = prepare(f"python:{_PROCESSES}.{name}", inputs | {"prompt": prompt}, prompt, options, events=events)
        return start(launch, None, runs_dir, events=events)


def _newest_runs(runs_dir: StrPath | None, *, several: bool) -> list[Path]:
    folders = []
    for run in list_runs(project=True, runs_dir=runs_dir)["runs"]:
        if run["state"] == "damaged":
            report.warn(f"Run {run['runId']} is left out: {run.get('error')}")
        elif run.get("processId") != f"{_PROCESSES}.retrospect":
            folders.append(Path(run["runDir"]))
    if not folders:
        hint = f"Name one from `{command('run:list')}` with --run-id."
        raise BabysitterError("RUN_NOT_FOUND", "This project has no run to review.", hint)
    if several and len(folders) > MAX_REVIEWED_RUNS:
        report.warn(f"Only the newest {MAX_REVIEWED_RUNS} of {len(folders):,} runs are reviewed.")
    return folders[: MAX_REVIEWED_RUNS if several else 1]


def _offered_plugins(prompt: str) -> list[dict[str, str]]:
    from ..discovery.rank.query import MAX_QUERY_CHARACTERS
    from .marketplaces import list_plugins
    from .skills import discover

    plugins: list[Any] = list_plugins()["plugins"]
    if len(plugins) > MAX_OFFERED_PLUGINS:
        plugins = discover(prompt[:MAX_QUERY_CHARACTERS], kind="plugin", limit=MAX_OFFERED_PLUGINS)["plugins"]
    return [{"name": each["name"], "description": shortened(each.get("description") or "", 300)} for each in plugins]
