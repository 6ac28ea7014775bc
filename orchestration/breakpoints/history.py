"""Read past answers to breakpoints from the journals."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import takewhile
from operator import itemgetter
from pathlib import Path
from typing import TypedDict

from ...core import report
from ...core.errors import BabysitterError
from ...core.paths import StrPath, state_dir
from ...journal.storage.locate import listed_folders, runs_root
from ...journal.storage.run import Effect, Run, read_run
from ...journal.storage.run_index import UNREADABLE, IndexedFacts, Row, Topic, indexed_runs
from ...journal.storage.task_files import read_result, read_task, result_value
from .routing import UNNAMED, fold, routing_of


class BreakpointAnswer(TypedDict):
    runId: str
    processId: str
    breakpointId: str
    effectId: str | None
    """None where an unattended run approved by itself."""
    status: str
    approved: bool
    autoApproved: bool
    respondedBy: str | None
    resolvedAt: str


def newest_answers(breakpoint_id: str | None, runs_dir: StrPath | None, limit: int) -> list[BreakpointAnswer]:
    runs, _ = _answers_by_run(listed_folders(runs_dir), check_all=False)
    if not breakpoint_id:
        # The newest answers are in the runs that were answered last.
        runs = sorted(runs, key=itemgetter(0))[-limit:]
    return _newest_first(runs, breakpoint_id)[:limit]


def consecutive_approvals(breakpoint_id: str, runs_dir: StrPath | None) -> int:
    """Count people's approvals since the last answer that was not one."""
    # Runs that came with a cloned project are someone else's approvals.
    runs, all_readable = _answers_by_run(sorted({state_dir() / "runs", runs_root(runs_dir)}), check_all=True)
    # An unreadable run may hold a rejection, and the bare id is shared by unrelated questions.
    if not all_readable or fold(breakpoint_id) == UNNAMED:
        return 0
    past = _newest_first(runs, breakpoint_id)
    return sum(not answer["autoApproved"] for answer in takewhile(lambda answer: answer["approved"], past))


def answers_in(run_dirs: list[Path]) -> list[BreakpointAnswer]:
    """Return the answers in these runs, newest first."""
    return _newest_first([row for row in map(_read_row, run_dirs) if row], None)


def _answers_by_run(folders: list[Path], *, check_all: bool) -> tuple[list[Row], bool]:
    """Return a row for each run that could be read, and whether all could."""
    rows = [
        _read_row(folder / row[1]) if row[2] == UNREADABLE else row
        for folder in folders
        for row in indexed_runs(folder, Topic("answers", "journal", _describe), check_all=check_all)
    ]
    return list(filter(None, rows)), all(rows)


def _read_row(run_dir: Path) -> Row | None:
    try:
        described = _describe(run_dir)
    except (BabysitterError, OSError) as error:
        report.warn(f"Left out the breakpoints of {run_dir}: {error}")
        return None
    return described.time, run_dir.name, json.dumps(described.facts).encode()


def _describe(run_dir: Path) -> IndexedFacts:
    run = read_run(run_dir)
    found = [*_posted_answers(run), *_own_approvals(run)]
    latest = max((answer["resolvedAt"] for answer in found), default="")
    return IndexedFacts(latest, found, is_final=run.is_final)


def _newest_first(runs: list[Row], breakpoint_id: str | None) -> list[BreakpointAnswer]:
    found: list[BreakpointAnswer] = [answer for *_, facts in runs for answer in json.loads(facts)]
    wanted = [answer for answer in found if not breakpoint_id or fold(answer["breakpointId"]) == fold(breakpoint_id)]
    return sorted(wanted, key=lambda answer: answer["resolvedAt"])[::-1]


def _posted_answers(run: Run) -> Iterator[BreakpointAnswer]:
    for effect in run.effects.values():
        if effect.kind == "breakpoint" and effect.answer and effect.answer.type == "EFFECT_RESOLVED":
            value = result_value(run, read_result(run, _before_patches(effect)))
            fields = value if isinstance(value, dict) else {}
            yield {
                "runId": run.id,
                "processId": run.metadata["processId"],
                "breakpointId": routing_of(read_task(run, effect)).breakpoint_id,
                "effectId": effect.id,
                "status": effect.answer.data["status"],
                "approved": fields.get("approved") is True,
                "autoApproved": fields.get("autoApproved") is True,
                "respondedBy": str(fields["respondedBy"]) if fields.get("respondedBy") else None,
                "resolvedAt": effect.answer.recorded_at,
            }


def _before_patches(effect: Effect) -> Effect:
    """Point at the answer as it was posted: 0.1.0 let a patch replace it."""
    assert effect.answer
    posted = effect.answer.data
    if effect.result_ref == posted.get("resultRef"):
        return effect
    original = Effect(effect.request)
    original.result_ref, original.result_checksum = posted.get("resultRef"), posted.get("resultChecksum")
    return original


def _own_approvals(run: Run) -> Iterator[BreakpointAnswer]:
    for note in run.notes.values():
        if note.data.get("label") == "breakpoint:skipped":
            yield {
                "runId": run.id,
                "processId": run.metadata["processId"],
                "breakpointId": str(note.data.get("breakpointId", UNNAMED)),
                "effectId": None,
                "status": "ok",
                "approved": True,
                "autoApproved": True,
                "respondedBy": None,
                "resolvedAt": note.recorded_at,
            }
