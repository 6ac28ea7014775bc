"""The stop hook: judge the turn that just ended, and record the decision in the session and the journal."""

from __future__ import annotations

import time
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from ...core import report
from ...core.clock import timestamp
from ...core.errors import BabysitterError
from ...core.locks import locked
from ...core.paths import StrPath
from ...core.text import whole_number
from ...journal.storage.events import append_event
from ...journal.storage.summary import RunSummary
from ..sessions.bound_run import bound_run, is_unfinished, known_place
from ..sessions.file import HOOK_LOCK_WAIT_SECONDS, SAVED_PROMISES, Session, now, read_session
from . import stop_rules
from .payloads import Turn
from .stop_rules import CONTINUE
from .transcripts import last_message, promises

REPEAT_MS = 3000
"""How soon after a stop the same stop may arrive again, from a second copy of the hook."""

TRANSCRIPT_LAG_SECONDS = 1
"""How long to wait for the proof to reach the transcript. Some harnesses write it after the hook starts."""

_POLL_SECONDS = 0.05


class Stop(NamedTuple):
    session: Session
    run: RunSummary
    reason: str
    other_project: Path | None
    """The run's project, if the agent's folder lies outside it."""


def judge_stop(path: Path, turn: Turn, harness: str, runs_dir: StrPath | None) -> Stop | None:
    """Decide whether the agent goes on, which the reason `CONTINUE` means. Return None if it has no loop."""
    with locked(path, wait=HOOK_LOCK_WAIT_SECONDS):
        session = read_session(path)
        if not session or not session.is_watched:
            return None
        if not session.state["runId"]:
            session.close("no_run_id")
            session.save()
            return None
        run = bound_run(session, runs_dir, turn.cwd)
        if session.exit_reason:
            if not stop_rules.has_moved(session, run):
                return None
            session.reopen()
        said = _promises(session, turn, run.completion_proof)
        rest = stop_rules.reason_to_rest(run, said) or _harness_reason(turn)
        place = known_place(run.run_dir) if is_unfinished(run) else None
        if place and place.problem and not rest:
            # Only a person can say where the project went.
            rest = "project_missing"
        elsewhere = None
        if place and turn.cwd and not turn.cwd.resolve().is_relative_to(place.project.resolve()):
            elsewhere = place.project
        if rest not in stop_rules.CLOSING and _is_repeat(session, turn, harness, run):
            return Stop(session, run, rest or CONTINUE, elsewhere)

        iteration = session.state["iteration"]
        stop_rules.count_idle_turn(session, run, resting=bool(rest))
        reason = rest or stop_rules.reason_to_give_up(session) or CONTINUE
        if reason == CONTINUE:
            session.state.update(iteration=iteration + 1, iterationTimes=stop_rules.times_with_this_turn(session))
        elif reason in stop_rules.CLOSING:
            session.close(reason)
        session.state["lastIterationAt"] = now()
        session.metadata.update(turnMark=_turn_digest(turn), turnHarness=harness, turnEndedMs=str(_clock_ms()))
        # Without the count of turns no limit would ever apply, so a failure to save lets the agent stop.
        session.save()
        _record(run, harness, session.id, iteration, reason, bool(said))
    if rest or reason == CONTINUE:
        report.detail(f"Session {session.id}: {reason}")
    else:
        report.note(f"Session {session.id}: {reason}. To go on, {stop_rules.how_to_resume(run)}.")
    return Stop(session, run, reason, elsewhere)


def _harness_reason(turn: Turn) -> str | None:
    if turn.interrupted:
        return "turn_interrupted"
    return "background_work" if turn.busy else None


def _promises(session: Session, turn: Turn, proof: str | None) -> list[str]:
    """Return the turn's promises. The transcript is the last resort, as it may lag behind the turn."""
    saved = session.metadata.pop(SAVED_PROMISES, "")
    if turn.message or saved or not turn.transcript:
        return promises(turn.message or saved)
    deadline = time.monotonic() + TRANSCRIPT_LAG_SECONDS
    said = _written_promises(turn.transcript)
    while proof and proof not in said and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        said = _written_promises(turn.transcript)
    return said


def _written_promises(transcript: Path) -> list[str]:
    try:
        return promises(last_message(transcript) or "")
    except (OSError, ValueError):
        return []


def _is_repeat(session: Session, turn: Turn, harness: str, run: RunSummary) -> bool:
    """Tell whether this stop was just counted. Without marks of its turn, only another harness's hook repeats it."""
    last = session.metadata
    elapsed_ms = _clock_ms() - whole_number(last.get("turnEndedMs"), 0)
    if stop_rules.has_moved(session, run) or not 0 <= elapsed_ms < REPEAT_MS:
        return False
    return last.get("turnHarness") != harness or bool(turn.marks and last.get("turnMark") == _turn_digest(turn))


def _turn_digest(turn: Turn) -> str:
    return sha256(ascii((turn.marks, turn.message)).encode()).hexdigest()[:16]


def _clock_ms() -> int:
    return time.time_ns() // 10**6


def _record(run: RunSummary, harness: str, session_id: str, iteration: int, reason: str, has_promise: bool) -> None:
    data = {
        "harness": harness,
        "sessionId": session_id,
        "iteration": iteration,
        "decision": "block" if reason == CONTINUE else "approve",
        "reason": reason,
        "runState": run.state,
        **({"outcome": run.outcome} if run.outcome else {}),
        "pendingKinds": stop_rules.pending_kinds(run),
        "hasPromise": has_promise,
        "timestamp": timestamp(),
    }
    try:
        append_event(run.run_dir, "STOP_HOOK_INVOKED", data)
    except (BabysitterError, OSError) as error:
        report.warn(f"The stop was not recorded in the journal: {error}")
