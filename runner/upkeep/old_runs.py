"""Find and delete the runs that ended long ago."""

from __future__ import annotations

from datetime import UTC, datetime
from pathlib import Path
from typing import TypedDict

from ...core import report
from ...core.errors import BabysitterError
from ...core.files import discard_tree, remove_tree
from ...core.locks import locked
from ...core.paths import StrPath, state_dir
from ...journal.storage.locate import list_runs, runs_root
from ...journal.storage.project import carrying_project, find_place, is_current, recorded_place
from ...journal.storage.run import Run, read_run
from ...orchestration.services import release_library
from ..job import HANDOVER_FILE
from ..saved import forget, is_driven

_SECONDS_A_DAY = 24 * 3600


class OldRun(TypedDict):
    runId: str
    runDir: str
    state: str
    endedAt: str


def find_old_runs(runs_dir: StrPath | None, keep_days: float, *, every_project: bool) -> list[OldRun]:
    """List the runs that ended over `keep_days` ago. One that cannot be read may be unfinished, so it is left out."""
    old = []
    for run_dir in list_runs(runs_dir):
        # A link leads to a run that is kept somewhere else, or to a folder that is not ours.
        if run_dir.is_symlink():
            continue
        try:
            run = read_run(run_dir)
            if not (run.end and _is_old(run, keep_days) and (every_project or _is_this_projects(run))):
                continue
            if not _has_unmerged_work(run):
                old.append(OldRun(runId=run.id, runDir=str(run_dir), state=run.state, endedAt=run.end.recorded_at))
        except (BabysitterError, OSError, ValueError) as error:
            report.warn(f"Kept {run_dir}, which cannot be read: {error}")
    return old


def delete_run(run_dir: Path, keep_days: float) -> bool:
    """Delete the run, unless it was reopened or has changed since it was found."""
    with locked(run_dir):
        if not run_dir.exists():
            return False
        run = read_run(run_dir)
        if not _is_old(run, keep_days) or is_driven(run_dir) or _has_unmerged_work(run):
            return False
        for file in _handover_files(run):
            from .leftovers import remove_leftovers

            remove_leftovers(run, file)
        # A failed run still pins its library, and `gc` spares the pin of a run that it cannot find.
        release_library(run.id, run_dir)
        forget(run)
        discard_tree(run_dir)
    return True


def finish_deleting(runs_dir: StrPath | None) -> None:
    """Remove what a killed cleanup had set aside."""
    for root in {runs_root(runs_dir), state_dir() / "runs"}:
        for remains in root.glob(".removed-*"):
            remove_tree(remains)


def _handover_files(run: Run) -> list[Path]:
    return sorted(run.dir.glob(f"tasks/*/{HANDOVER_FILE}"))


def _has_unmerged_work(run: Run) -> bool:
    for file in _handover_files(run):
        from .leftovers import unmerged_work

        if where := unmerged_work(run, file):
            report.warn(f"Kept run {run.id}. {where}")
            return True
    return False


def _is_old(run: Run, keep_days: float) -> bool:
    if not run.end:
        return False
    ended = datetime.fromisoformat(run.end.recorded_at).astimezone(UTC)
    return (datetime.now(UTC) - ended).total_seconds() >= keep_days * _SECONDS_A_DAY


def _is_this_projects(run: Run) -> bool:
    # A run that records no folder is taken to be wherever the command is typed, which is too loose for deleting.
    is_placed = recorded_place(run.metadata) or carrying_project(run.dir, run.metadata)
    return bool(is_placed) and is_current(find_place(run.dir, run.metadata))
