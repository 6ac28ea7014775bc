"""Say what a person can do next about a run."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...core.errors import BabysitterError
from ...core.paths import StrPath
from ...core.shell import command, shell_line
from ...journal.storage.metadata import BARE
from ...journal.storage.run import Run
from ...runner.daemon.record import living_pid
from ...runner.saved import FILE, WAITS, is_driven, read_saved


class NextStep(NamedTuple):
    text: str
    command: str | None = None


def next_step(run: Run, *, is_just_answered: bool) -> NextStep | None:
    if run.can_recover:
        recover = command("run:recover-process-error", run.dir)
        if is_the_runners(run):
            recover = command("harness:resume", "--run-id", run.dir, "--retry-failed")
        return NextStep("Correct the cause, then reopen the run. Finished tasks keep their results.", recover)
    if run.end:
        return None
    if run.metadata["processId"] == BARE:
        return NextStep("This run has no process yet.", command("run:assign-process", run.dir, "--entry", "PROCESS"))
    if reason := pause_reason(run.dir):
        return NextStep(f"The runner has paused, with the reason `{reason}`. Once that is settled:", _resume(run))
    if "breakpoint" in run.pending_by_kind or is_driven(run.dir):
        return None
    if is_the_runners(run):
        return NextStep("No runner is driving this run now. To continue it:", _resume(run))
    if is_just_answered:
        return NextStep("The answer is stored, but it does not wake an agent that has stopped. To go on:", _resume(run))
    return NextStep("If its agent has stopped, this continues the run:", _resume(run))


def after_answer(run: Run) -> NextStep:
    """Say what an answer will set going."""
    if is_driven(run.dir):
        return NextStep("The runner is waiting, and goes on at once.")
    if is_the_runners(run) and _has_daemon():
        return NextStep("The daemon resumes a paused run once it is answered. Should it not:", _resume(run))
    if is_the_runners(run):
        return NextStep("An answer does not wake a runner that has stopped. To go on:", _resume(run))
    return NextStep("An answer does not wake an agent that has stopped. To go on:", _resume(run))


def repair_step(run_dir: StrPath) -> NextStep:
    return NextStep("Restore the file, or repair the run, which keeps a copy:", command("run:repair-journal", run_dir))


def pause_reason(run_dir: Path) -> str | None:
    """Return why the runner has paused, if that takes a decision and not only a wait."""
    try:
        saved = read_saved(run_dir)
    except BabysitterError:
        return None  # The journal can still be shown, and a resume reports this file's damage.
    pause = saved.get("pause") if saved else None
    return pause["reason"] if pause and pause["reason"] not in WAITS else None


def _has_daemon() -> bool:
    with suppress(BabysitterError):
        return living_pid() is not None
    return False


def is_the_runners(run: Run) -> bool:
    return (run.dir / FILE).exists()


def _resume(run: Run) -> str:
    if is_the_runners(run):
        return command("harness:resume", "--run-id", run.dir)
    return shell_line("/babysitter:resume", run.dir.name)
