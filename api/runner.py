"""Drive a run to its end with nobody at the keyboard."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from ..core.errors import BabysitterError
from ..core.paths import StrPath
from ..journal.storage.locate import find_run
from .arguments_runner import Events, ProcessEntry, Prompt, RunnerFlags, WorkspaceFolder, entering, exit_code
from .arguments_runs import RunsDir
from .declaration import Arg, operation
from .runs import Inputs, create_run, plugin_steps

if TYPE_CHECKING:
    from ..runner.results import CostStats, Driven, DrivenRuns, Unplanned


def _unattended(call: Callable[..., Any], **arguments: Any) -> Driven | Unplanned:
    return call(**arguments | {"non_interactive": True})


@operation(
    "harness:yolo",
    "destroys",
    example="--process release.js",
    remote=True,
    exit_code=exit_code,
    adapter=_unattended,
    help="Do `harness:call --no-interactive`, which approves the breakpoints that allow it.\n\n"
    "It does not widen `--access`.",
)
@operation(
    "harness:call",
    "destroys",
    example="--process release.js --inputs inputs.json",
    aliases=("harness:create-run",),
    remote=True,
    exit_code=exit_code,
)
def call_process(
    *,
    process: ProcessEntry = None,
    inputs: Inputs = None,
    prompt: Prompt = None,
    workspace: WorkspaceFolder = None,
    runs_dir: RunsDir = None,
    run_id: Annotated[str | None, Arg("An id for the run. Default: a new one.", "ID")] = None,
    events: Events = False,
    **flags: Unpack[RunnerFlags],
) -> Driven | Unplanned:
    """Create a run of a process, and drive it until it ends or must pause.

    It executes `shell` and `node` tasks itself, and gives the others to an agent. It exits with 0 for success, 1 for
    any other end, and 3 for a pause, whose `hint` says how to go on.

    Without a `process`, an agent first plans one from the `prompt`. A relative `process` or `inputs` is looked for in
    the current folder, then in the workspace.
    """
    from ..runner.job import Pause
    from ..runner.options import chosen_options
    from . import starting

    options = chosen_options(flags)
    if workspace is not None:
        process, inputs = starting.from_here(process), starting.from_here(inputs)
    with entering(workspace, runs_dir) as runs_dir:
        if process is None and run_id is not None:
            # Refuse a taken or invalid id before a plan is paid for.
            create_run(run_id=run_id, runs_dir=runs_dir, dry_run=True, bind=False)
        try:
            launch = starting.prepare(process, inputs, prompt, options, events=events)
        except Pause as pause:
            return starting.unplanned(pause)
        return starting.start(starting.with_consent(launch), run_id, runs_dir, events=events)


@operation(
    "harness:resume",
    "destroys",
    example="--run-id RUN",
    aliases=("harness:resume-run",),
    remote=True,
    exit_code=exit_code,
)
def resume_run(
    *,
    run_id: Annotated[StrPath | None, Arg("The run. Default: the project's newest unfinished one.", "RUN")] = None,
    due: Annotated[bool, Arg("Take each paused run whose wait is over, and wait for nothing. For cron.")] = False,
    retry_failed: Annotated[bool, Arg("Do the task that failed the run again, or one that was cut off.")] = False,
    workspace: WorkspaceFolder = None,
    runs_dir: RunsDir = None,
    events: Events = False,
    **flags: Unpack[RunnerFlags],
) -> Driven | DrivenRuns:
    """Go on with a run, with the flags that it was last driven with.

    A flag that is given replaces the saved one. No task that has an answer is repeated.
    """
    from ..runner import start

    if due and (run_id is not None or retry_failed):
        raise BabysitterError("usage_error", "--due takes no --run-id or --retry-failed.", "Leave one out.")
    with entering(workspace, runs_dir) as runs_dir:
        if due:
            return start.resume_due_runs(runs_dir, flags, plugin_steps, events=events)
        if run_id is None:
            run_id = start.newest_unfinished_run(runs_dir, or_failed=retry_failed)
        run_dir = find_run(run_id, runs_dir)
        return start.resume_run(run_dir, flags, plugin_steps, retry_failed=retry_failed, events=events)


@operation("cost:stats", "reads", example="RUN --json")
def cost_stats(
    run: Annotated[
        StrPath | None, Arg("Default: the project's newest run.", "RUN", positional=True, flags=("--run-id",))
    ] = None,
    *,
    everything: Annotated[bool, Arg("Sum every run.", flags=("--all",))] = False,
    runs_dir: RunsDir = None,
) -> CostStats:
    """Sum the tokens and the cost of a run's agent tasks.

    Every try counts, also a failed one. A cost that is not known is left out of the sums, and counted in
    `unpricedTasks`.
    """
    from ..runner.costs import cost_stats

    if everything and run is not None:
        raise BabysitterError("usage_error", "--all takes no run.", "Leave one out.")
    return cost_stats(None if run is None else find_run(run, runs_dir), runs_dir, everything=everything)
