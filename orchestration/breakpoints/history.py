"""Read past answers to breakpoints from the journals."""

from __future__ import annotations

import json
from bisect import insort
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TypedDict

from ...core import report
from ...core.errors import BabysitterError
from ...core.paths import StrPath, state_dir
from ...journal.storage.locate import listed_folders, runs_root
from ...journal.storage.run import Effect, Run, read_run
from ...journal.storage.run_index import UNREADABLE, Topic, indexed_runs
from ...journal.storage.task_files import read_result, read_task, result_value
from .routing import UNNAMED, fold, routing_of

_AFTER_ALL_TIMES = "~"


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
    answers = _newest_first(listed_folders(runs_dir), breakpoint_id)
    return list(islice(filter(None, answers), limit))


def consecutive_approvals(breakpoint_id: str, runs_dir: StrPath | None) -> int:
    """Count people's approvals since the last answer that was not one."""
    # The bare id is shared by unrelated questions.
    if fold(breakpoint_id) == UNNAMED:
        return 0
    count = 0
    # Runs that came with a cloned project are someone else's approvals.
    for answer in _newest_first(sorted({state_dir() / "runs", runs_root(runs_dir)}), breakpoint_id):
        if not answer:
            return 0  # An unreadable run may hold a rejection.
        if not answer["approved"]:
            break
        count += not answer["autoApproved"]
    return count


def answers_in(run_dirs: list[Path]) -> list[BreakpointAnswer]:
    """Return the answers in these runs, newest first."""
    found = [answer for run_dir in run_dirs for answer in _read_or_warn(run_dir) or ()]
    return sorted(found, key=lambda answer: answer["resolvedAt"])[::-1]


def _newest_first(folders: list[Path], breakpoint_id: str | None) -> Iterator[BreakpointAnswer | None]:
    """Yield the answers, and None for each run that cannot be read.

    The index only chooses the runs to open, as it does not notice a result that is rewritten in place.
    """
    wanted = fold(breakpoint_id) if breakpoint_id else None
    unopened: list[tuple[str, int, str]] = []
    for number, folder in enumerate(folders):
        for latest, name, facts in indexed_runs(folder, Topic("answers", "journal", _latest_times)):
            if facts == UNREADABLE:
                unopened.append((_AFTER_ALL_TIMES, number, name))
            elif moment := json.loads(facts).get(wanted) if wanted else latest:
                unopened.append((moment, number, name))
    unopened.sort()
    ready: list[tuple[str, int, str, int, BreakpointAnswer]] = []
    while unopened or ready:
        if ready and (not unopened or ready[-1] > unopened[-1]):
            yield ready.pop()[-1]
            continue
        _, number, name = unopened.pop()
        answers = _read_or_warn(folders[number] / name)
        if answers is None:
            yield None
        for position, answer in enumerate(answers or ()):
            if wanted in (None, fold(answer["breakpointId"])):
                insort(ready, (answer["resolvedAt"], number, name, position, answer))


def _latest_times(run_dir: Path) -> tuple[str, dict[str, str]]:
    """Return when a run was last answered, in all and by breakpoint."""
    answers = sorted(_read_answers(run_dir), key=lambda answer: answer["resolvedAt"])
    times = {fold(answer["breakpointId"]): answer["resolvedAt"] for answer in answers}
    return max(times.values(), default=""), times


def _read_or_warn(run_dir: Path) -> list[BreakpointAnswer] | None:
    try:
        return _read_answers(run_dir)
    except (BabysitterError, OSError) as error:
        report.warn(f"Left out the breakpoints of {run_dir}: {error}")
        return None


def _read_answers(run_dir: Path) -> list[BreakpointAnswer]:
    run = read_run(run_dir)
    return [*_posted_answers(run), *_own_approvals(run)]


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
