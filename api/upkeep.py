"""Delete old runs, and look back over a session."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypedDict

from ..core import report
from ..core.errors import BabysitterError
from ..core.garbage import Freed
from ..core.paths import StrPath
from ..core.shell import command
from ..core.text import counted
from ..journal.storage.locate import find_run
from ..journal.storage.run import read_run
from ..runner.upkeep.old_runs import OldRun, delete_run, find_old_runs, finish_deleting
from .arguments_runner import entering
from .arguments_runs import RunsDir
from .declaration import Arg, operation

if TYPE_CHECKING:
    from ..harness.sessions.file import Session
    from ..orchestration.breakpoints.history import BreakpointAnswer


class CleanedRuns(TypedDict):
    dryRun: bool
    keepDays: float
    removed: list[OldRun]
    gc: Freed
    """In a dry run, without what deleting the runs would free."""


class SessionRun(TypedDict):
    runId: str
    runDir: str
    processId: str
    status: str
    outcome: str | None
    startedAt: str
    completedAt: str | None


class SessionHistory(TypedDict):
    sessionId: str
    runSummaries: list[SessionRun]
    decisions: list[BreakpointAnswer]
    """Oldest first, like the runs."""


@operation("harness:cleanup", "destroys", example="--keep-days 30 --dry-run", repeatable=True)
def clean_up_runs(
    *,
    keep_days: Annotated[float, Arg("Keep the runs that ended within this many days.", "N")] = 7,
    all: Annotated[bool, Arg("Every project's runs, not only this one's.")] = False,
    yes: Annotated[bool, Arg("Delete without asking.")] = False,
    dry_run: Annotated[bool, Arg("Only say what would be deleted.")] = False,
    workspace: Annotated[StrPath | None, Arg("The project's folder.", "DIR")] = None,
    runs_dir: RunsDir = None,
) -> CleanedRuns:
    """Delete this project's old runs, with their artifacts, then free what nothing needs.

    Only completed, failed and halted runs are deleted, and only after a yes. A run is kept while an isolated
    task of it has work that was never merged.
    """
    from ..runner.questions import at_terminal, confirm
    from .cleanup import gc

    if not keep_days >= 0:
        raise BabysitterError("usage_error", f"--keep-days is {keep_days:g}.", "Give 0 or more days.")
    if not (yes or dry_run or at_terminal()):
        hint = "Add --dry-run to see what it would delete, or --yes to delete it."
        raise BabysitterError("needs_consent", "Deleting runs needs a yes, and there is no terminal to ask at.", hint)
    with entering(workspace, runs_dir) as runs_dir:
        old = find_old_runs(runs_dir, keep_days, every_project=all)
        if old and not (yes or dry_run):
            listing = "".join(f"{run['runDir']} ({run['state']} {run['endedAt'][:10]})\n" for run in old)
            if not confirm(f"{listing}Delete {counted(len(old), 'runs')} for good?"):
                raise BabysitterError("declined", "Nothing was deleted.", "A higher --keep-days keeps more runs.")
        if not dry_run:
            finish_deleting(runs_dir)
            old = [run for run in old if delete_run(Path(run["runDir"]), keep_days)]
        return CleanedRuns(dryRun=dry_run, keepDays=keep_days, removed=old, gc=gc(dry_run=dry_run))


@operation("session-history", "reads", example="--session-id abc", aliases=("session:history",))
def session_history(
    *,
    session_id: Annotated[str | None, Arg("The session. Default: the caller's.")] = None,
    run_id: Annotated[str | None, Arg("Only this run of it.")] = None,
    state_dir: Annotated[StrPath | None, Arg("The folder of the session files.", "DIR")] = None,
    runs_dir: RunsDir = None,
) -> SessionHistory:
    """Show a session's runs, and the answers to their breakpoints."""
    from ..harness.sessions.file import read_session
    from ..orchestration.breakpoints.history import answers_in
    from .sessions import locate_session

    path = locate_session(session_id, state_dir)
    session = read_session(path)
    if not session:
        hint = f"Check the id, which `{command('session:whoami')}` shows inside the agent."
        raise BabysitterError("SESSION_NOT_FOUND", f"There is no session {path.stem}.", hint)
    names = list(dict.fromkeys(filter(None, (*session.state["runIds"], session.state["runId"]))))
    if run_id and run_id not in names:
        raise BabysitterError(
            "RUN_NOT_FOUND", f"Session {session.id} has had no run {run_id!r}.", "Leave out --run-id."
        )
    runs = []
    for name in [run_id] if run_id else names:
        try:
            runs.append(_session_run(session, name, runs_dir))
        except (BabysitterError, OSError) as error:
            report.warn(f"Left out run {name}: {error}")
    runs.sort(key=lambda run: run["startedAt"])
    decisions = answers_in([Path(run["runDir"]) for run in runs])
    return SessionHistory(sessionId=session.id, runSummaries=runs, decisions=decisions[::-1])


def _session_run(session: Session, run_id: str, runs_dir: StrPath | None) -> SessionRun:
    from ..journal.storage.outcome import outcome

    name = session.run_argument if run_id == session.state["runId"] else run_id
    run = read_run(find_run(name, runs_dir, session.metadata.get("project"), quiet=True))
    return SessionRun(
        runId=run.id,
        runDir=str(run.dir),
        processId=run.metadata["processId"],
        status=run.state,
        outcome=outcome(run),
        startedAt=run.events[0].recorded_at,
        completedAt=run.end.recorded_at if run.end else None,
    )
