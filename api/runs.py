"""Create runs, drive them, read them and end them. `run` is a run's id or the path of its folder."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from ..core.paths import StrPath
from ..core.workspace import current_folder
from ..journal.storage.locate import find_run
from .arguments_runs import DryRun, Next, RunName, RunsDir, add_next, next_failed
from .declaration import Arg, operation

if TYPE_CHECKING:
    from ..journal.storage.run import Run
    from ..orchestration.results import (
        Assigned,
        Created,
        Events,
        Halted,
        Iterated,
        PlannedRun,
        Rebuilt,
        Recovered,
        Relocated,
        Repaired,
        Runs,
        RunStatus,
        VerifiedRun,
    )

_ENTRY = Arg("A library process's id, or FILE[#EXPORT].", key="entrypoint")
ProcessId = Annotated[str | None, Arg("A name for the process. Default: its file's.", rare=True)]
Revision = Annotated[str | None, Arg("A revision to record for the process.", rare=True)]
Inputs = Annotated[StrPath | Mapping[str, Any] | None, Arg("The process's inputs, as JSON.", "FILE")]
DryLoad = Annotated[bool, Arg("Store nothing. The process file is still imported, which executes its code.", rare=True)]
Limit = Annotated[int | None, Arg("At most this many.", "N")]
ListedState = Literal["created", "waiting", "completed", "failed", "halted", "damaged"]
_for_agents = partial(operation, for_agents=True, example="RUN")


@_for_agents(
    "run:create",
    "adds",
    example="--entry process.js --inputs inputs.json --prompt 'Add a login page'",
    exit_code=next_failed,
)
def create_run(
    *,
    entry: Annotated[StrPath | None, _ENTRY] = None,
    process_id: ProcessId = None,
    inputs: Inputs = None,
    run_id: Annotated[str | None, Arg("An id for the run. Default: a new one.", rare=True)] = None,
    request: Annotated[str | None, Arg("A reference to record, such as a ticket.", rare=True)] = None,
    process_revision: Revision = None,
    prompt: Annotated[str | None, Arg("What the user asked for.")] = None,
    harness: Annotated[str | None, Arg("The coding agent whose session to bind.")] = None,
    session_id: Annotated[str | None, Arg("The session to hold to the run.")] = None,
    state_dir: Annotated[str | Path | None, Arg("The folder of the session files.", "DIR")] = None,
    plugin_root: Annotated[StrPath | None, Arg("A plugin with more skills.", "DIR", rare=True)] = None,
    max_iterations: Annotated[int | None, Arg("The session's turn limit.", "N")] = None,
    non_interactive: Annotated[
        bool, Arg("Approve the breakpoints that allow it.", flags=("--non-interactive", "--no-interactive"))
    ] = False,
    next: Next = False,
    dry_run: DryLoad = False,
    runs_dir: RunsDir = None,
    discover: bool = True,
    bind: bool = True,
    before_publishing: Callable[..., object] | None = None,
) -> Created | PlannedRun:
    """Create a run of a process.

    It loads the process's code. Iterate next.

    It also pins the library, binds the caller's session, and lists the skills and agents that suit the process. Write
    `./FILE` if the library has that name too. An entry may also be `python:MODULE[#FUNCTION]`. Without one, the run is
    bare until `run:assign-process`.

    In Python, `inputs` may be the inputs themselves, `discover=False` skips the search for skills and agents, and
    `bind=False` leaves every session alone. `before_publishing` is for the runner, which adds its own files.
    """
    from ..journal.hosts.entrypoint import parse_entry
    from ..journal.hosts.host import Hosts

    session = {"harness": harness, "session_id": session_id, "state_dir": state_dir, "max_iterations": max_iterations}
    with Hosts(current_folder()) as hosts:
        if entry:
            # The interpreter starts while the rest is imported.
            hosts.warm_up(parse_entry(os.fspath(entry)))
        from ..orchestration import create

        process = create.ProcessChoice(entry, process_id, process_revision, inputs)
        bound = session if bind else None
        search = partial(_discover, plugin_root=plugin_root) if discover else None
        options = create.RunOptions(
            run_id, request, prompt, non_interactive, runs_dir, bound, before_publishing, search
        )
        created: Any = create.create_run(process, options, _find_process, hosts, dry_run=dry_run)
    if not next or dry_run:
        return created
    return add_next(created, lambda: created.get("initialIteration") or iterate_run(created["runDir"]))


@_for_agents("run:assign-process", "destroys", example="RUN --entry process.js")
def assign_process(
    run: RunName,
    *,
    entry: Annotated[StrPath, _ENTRY],
    process_id: ProcessId = None,
    process_revision: Revision = None,
    inputs: Inputs = None,
    force: Annotated[bool, Arg("Replace the run's process.")] = False,
    dry_run: DryLoad = False,
    runs_dir: RunsDir = None,
) -> Assigned:
    """Give a run its process.

    Under the same process id, unchanged calls keep their results.
    """
    from ..orchestration import create

    process = create.ProcessChoice(entry, process_id, process_revision, inputs)
    return create.assign_process(find_run(run, runs_dir), process, _find_process, force=force, dry_run=dry_run)


@_for_agents("run:relocate", "adds", example="RUN --to ../renamed-project", repeatable=True)
def relocate_run(
    run: RunName,
    *,
    to: Annotated[StrPath, Arg("The folder that now holds its work.", "FOLDER")],
    dry_run: DryRun = False,
    runs_dir: RunsDir = None,
) -> Relocated:
    """Tell a run where its project is after a move.

    Results are kept.

    Given a project's root, a run that was created in a subfolder executes in the subfolder of that name.
    """
    from ..orchestration import relocate

    return relocate.relocate_run(find_run(run, runs_dir), to, dry_run=dry_run)


@_for_agents(
    "run:iterate",
    "destroys",
    example="RUN --json",
    repeatable=True,
    remote=True,
    pages=("nextActions",),
    exit_code=lambda result: result["status"] == "halted",
)
def iterate_run(
    run: RunName,
    *,
    iteration: Annotated[int | None, Arg("A number to echo in the result.", "N", rare=True)] = None,
    runs_dir: RunsDir = None,
) -> Iterated:
    """Replay the process, and show what it needs next.

    While `waiting`, do the `taskDef` of each of `nextActions`, post its result, and iterate again. Put a breakpoint's
    question to the user, and tell them of any `rejections` and of an `outcome` other than `success`.

    A process that throws gives the status `failed`, not an error. Only `halted` exits with 1. A run that is over stays
    as it is. A run whose project is gone fails with `project_missing`.
    """
    from ..orchestration.iterate import iterate

    number = 1 if iteration is None else iteration
    return iterate(find_run(run, runs_dir), plugin_steps, number=number, runs_dir=runs_dir)


@_for_agents("run:status", "reads", example="RUN --json")
def run_status(
    run: RunName, *, tree: Annotated[bool, Arg("Also list every task.")] = False, runs_dir: RunsDir = None
) -> RunStatus:
    """Show a run's state, and its proof once it is completed."""
    from ..orchestration import read

    return read.run_status(find_run(run, runs_dir), with_tasks=tree)


@_for_agents("run:events", "reads", example="RUN --reverse --limit 10", pages=("events",))
def run_events(
    run: RunName,
    *,
    limit: Limit = None,
    reverse: Annotated[bool, Arg("Newest first.")] = False,
    filter_type: Annotated[str | None, Arg("Only this type of event.", "TYPE")] = None,
    runs_dir: RunsDir = None,
) -> Events:
    """Show a run's journal.

    The limit applies last.

    The type `RUN_FAILED` also finds `PROCESS_RUNTIME_ERROR`.
    """
    from ..orchestration import read

    return read.run_events(find_run(run, runs_dir), filter_type, reverse=reverse, limit=limit)


@_for_agents("run:list", "reads", example="--project --open", pages=("runs",))
def list_runs(
    *,
    state: Annotated[ListedState | None, Arg("Only runs in this state.", rare=True)] = None,
    project: Annotated[bool, Arg("Only the runs of the current project.")] = False,
    open_only: Annotated[bool, Arg("Only those that can still go on.", flags=("--open",))] = False,
    limit: Limit = None,
    runs_dir: RunsDir = None,
) -> Runs:
    """List runs, newest first.

    One that cannot be read is `damaged`.

    A run that needs a recovery or a repair counts as open.
    """
    from ..orchestration import read

    return read.list_runs(runs_dir, state=state, in_project=project, open_only=open_only, limit=limit)


@_for_agents("run:halt", "destroys", example="RUN --reason 'no longer needed'", repeatable=True)
def halt_run(
    run: RunName,
    *,
    reason: Annotated[str | None, Arg("Why, for the journal.")] = None,
    final_status: Annotated[
        Literal["halted", "failed", "completed"], Arg("The state to leave. Only completed gives a proof.", rare=True)
    ] = "halted",
    dry_run: DryRun = False,
    runs_dir: RunsDir = None,
) -> Halted:
    """End a run for good, and cancel its open tasks."""
    from ..orchestration import recover

    return recover.halt_run(find_run(run, runs_dir), reason=reason, final_status=final_status, dry_run=dry_run)


@_for_agents("run:recover-process-error", "adds", example="RUN --patch-effect EFFECT:checks.passed=true")
def recover_process_error(
    run: RunName,
    *,
    patch_effect: Annotated[str | None, Arg("Also change a result: EFFECT:PATH=JSON.", "PATCH")] = None,
    dry_run: DryRun = False,
    runs_dir: RunsDir = None,
) -> Recovered:
    """Reopen a run that failed in its process.

    Iterate next.

    A patched result is stored beside the old one. A breakpoint's answer cannot be patched, and an error that 0.1.0
    stored for one becomes a rejection.
    """
    from ..orchestration import recover

    return recover.recover_process_error(find_run(run, runs_dir), patch_effect, dry_run=dry_run)


@_for_agents("run:verify", "reads", exit_code=lambda result: not result["ok"])
def verify_run(run: RunName, *, runs_dir: RunsDir = None) -> VerifiedRun:
    """Check a run's events and results against their checksums."""
    from ..orchestration import recover

    return recover.verify_run(find_run(run, runs_dir))


@_for_agents("run:repair-journal", "destroys", example="RUN --dry-run", repeatable=True)
def repair_journal(run: RunName, *, dry_run: DryRun = False, runs_dir: RunsDir = None) -> Repaired:
    """Rebuild a damaged journal from its sound events, and keep the old one."""
    from ..orchestration import recover

    return recover.repair_journal(find_run(run, runs_dir), dry_run=dry_run)


@_for_agents("run:rebuild-state", "adds", repeatable=True)
def rebuild_state(run: RunName, *, dry_run: DryRun = False, runs_dir: RunsDir = None) -> Rebuilt:
    """Write a run's state/ folder again, from its journal."""
    from ..orchestration import recover

    return recover.rebuild_state(find_run(run, runs_dir), dry_run=dry_run)


def _find_process(run_id: str, session_id: str | None, name: str) -> str | None:
    from .skills import find_entry

    return find_entry(name, "process", run_id, session_id=session_id).get("file")


def _discover(**arguments: Any) -> Mapping[str, Any]:
    from .skills import discover

    return discover(**arguments)


def plugin_steps(run: Run, hook_type: str, payload: dict[str, Any]) -> Any:
    from ..orchestration.plugin_run import steps

    return steps.answer(run, hook_type, payload) if hook_type in steps.HOOKS else None
