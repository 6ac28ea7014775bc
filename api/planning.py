"""Plan from a prompt without running, and run one plan again and again."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict, Unpack

from ..core.paths import absolute
from ..core.shell import command
from ..journal.storage.locate import runs_root
from ..runner.job import Pause
from ..runner.options import RunnerOptions, chosen_options, parse_period
from . import starting
from .arguments_runner import Events, ProcessEntry, Prompt, RunnerFlags, WorkspaceFolder, entering, exit_code
from .arguments_runs import RunsDir
from .declaration import Arg, operation
from .runs import Inputs, create_run

if TYPE_CHECKING:
    from ..runner.repeat import Repeated
    from ..runner.results import Driven, Unplanned


class SavedPlan(TypedDict):
    ok: Literal[True]
    planOnly: Literal[True]
    processPath: str
    summary: str | None
    inputs: dict[str, Any] | None
    steps: list[dict[str, Any]]
    """Empty unless the plan is a list of steps."""
    command: str
    """The command that runs it."""


@operation(
    "harness:plan",
    "adds",
    example="--prompt 'Add a dark mode'",
    remote=True,
    exit_code=lambda result: 0 if result.get("ok") else exit_code(result),
)
def plan_process(
    *,
    prompt: Prompt = None,
    process: ProcessEntry = None,
    inputs: Inputs = None,
    workspace: WorkspaceFolder = None,
    runs_dir: RunsDir = None,
    events: Events = False,
    **flags: Unpack[RunnerFlags],
) -> SavedPlan | Unplanned:
    """Choose or write a process for a prompt, and save it in `.a5c/processes/` without running it.

    With `process`, there is nothing to plan, and it only checks that the process loads.
    """
    options, process, inputs = chosen_options(flags), starting.from_here(process), starting.from_here(inputs)
    folder = workspace and absolute(workspace)
    with entering(workspace, runs_dir) as runs_dir:
        try:
            launch = starting.prepare(process, inputs, prompt, options, events=events)
        except Pause as pause:
            return starting.unplanned(pause)
        if plan := launch.plan:
            file, inputs = plan.file, plan.inputs_file
        else:
            entry = create_run(entry=process, inputs=inputs, runs_dir=runs_dir, dry_run=True, bind=False)["entry"]
            file = str(absolute(runs_root(runs_dir) / "RUN" / entry))
    given = {"--process": launch.process, "--inputs": inputs, "--prompt": launch.prompt}
    given |= {"--workspace": folder, "--runs-dir": runs_dir}
    words = [word for flag, value in given.items() if isinstance(value, str | Path) for word in (flag, value)]
    return SavedPlan(
        ok=True,
        planOnly=True,
        processPath=file,
        summary=plan.summary if plan else None,
        inputs=plan.inputs if plan else None,
        steps=plan.steps if plan else [],
        command=command("harness:call", *words),
    )


@operation("harness:forever", "destroys", example="--process check.js --every 30m", remote=True, exit_code=exit_code)
def run_forever(
    *,
    prompt: Prompt = None,
    process: ProcessEntry = None,
    inputs: Inputs = None,
    every: Annotated[str, Arg("From one run's start to the next, such as 90s, 30m or 1d.", "TIME")] = "1h",
    workspace: WorkspaceFolder = None,
    runs_dir: RunsDir = None,
    events: Events = False,
    **flags: Unpack[RunnerFlags],
) -> Repeated | Unplanned:
    """Plan once, then start a new run every period.

    It stops at a pause, or after three failed runs in a row. The budgets cover all the runs together.
    """
    from ..runner.repeat import repeat

    options, period = chosen_options(flags), parse_period(every, "--every")
    process, inputs = starting.from_here(process), starting.from_here(inputs)
    with entering(workspace, runs_dir) as runs_dir:
        try:
            launch = starting.with_consent(starting.prepare(process, inputs, prompt, options, events=events))
        except Pause as pause:
            return starting.unplanned(pause)

        def drive(remaining: RunnerOptions) -> Driven:
            nonlocal launch
            # Only the first run pays for the plan.
            this, launch = launch._replace(options=remaining), launch._replace(attempts=())
            return starting.start(this, None, runs_dir, events=events)

        return repeat(drive, launch.options, period)
