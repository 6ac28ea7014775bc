"""Tell how a run turned out: a completed run may report failure, or have rejected breakpoints."""

from __future__ import annotations

import json
from typing import Any, Literal, NamedTuple, TypedDict

from .run import Effect, Run
from .task_files import read_inputs, read_result, read_task, result_value

Outcome = Literal["success", "failure", "forced"]
_UNNAMED = "breakpoint"
"""The id that version 0.1.0 and the TypeScript tool gave to every breakpoint without an id or a label."""


class Rejection(TypedDict):
    effectId: str
    breakpointId: str | None
    title: str | None
    question: str | None
    response: str | None
    """The reason that was given."""


class Verdict(TypedDict):
    outcome: Outcome | None
    """None until the run is completed."""
    rejections: list[Rejection]


class _Asked(NamedTuple):
    effect: Effect
    payload: dict[str, Any]
    shown: Rejection


def verdict(run: Run) -> Verdict:
    """Return the `outcome` and `rejections` that iterations, statuses, lists and scripts show."""
    return Verdict(outcome=outcome(run), rejections=rejections(run))


def outcome(run: Run) -> Outcome | None:
    """Return how a completed run turned out, or None for any other run."""
    if not run.end or run.state != "completed":
        return None
    if "manual_seal_reason" in run.end.data:
        return "forced"
    from .endings import read_output  # Most calls are for unfinished runs, which do not need this import.

    output = read_output(run)
    if isinstance(output, dict) and output.get("success") is False:
        return "failure"
    return "success"


def rejections(run: Run) -> list[Rejection]:
    """List the breakpoints whose last answer was no, oldest first."""
    standing: list[_Asked] = []
    for effect in run.effects.values():
        if effect.kind != "breakpoint" or effect.status != "resolved_ok":
            continue
        answer = _fields(result_value(run, read_result(run, effect)))
        approved = answer.get("approved")
        if not isinstance(approved, bool) or (approved and not standing):
            continue
        asked = _read_question(run, effect, answer)
        for earlier in reversed(standing):
            if _asks_again(run, asked, earlier):
                standing.remove(earlier)
                break
        if not approved:
            standing.append(asked)
    return [asked.shown for asked in standing]


def _read_question(run: Run, effect: Effect, answer: dict[str, Any]) -> _Asked:
    task = read_task(run, effect)
    metadata = _fields(task.get("metadata"))
    payload = metadata.get("payload", task.get("breakpoint"))
    if not isinstance(payload, dict):
        payload = {"question": payload}
    shown = Rejection(
        effectId=effect.id,
        breakpointId=_name(metadata.get("breakpointId")),
        title=_name(payload.get("title")) or _name(task.get("title")),
        question=_text(payload.get("question")) or _text(payload.get("message")),
        response=_text(answer.get("response")) or _text(answer.get("feedback")),
    )
    return _Asked(effect, payload, shown)


def _asks_again(run: Run, later: _Asked, earlier: _Asked) -> bool:
    """Tell whether `later` is another round of `earlier`. An id or a title is no proof, as a loop's items share one."""
    assert earlier.effect.answer
    if later.effect.request.seq < earlier.effect.answer.seq:
        return False
    if later.payload.get("breakpointId") != earlier.payload.get("breakpointId"):
        return False
    same_id, same_title, same_question = (
        later.shown[name] == earlier.shown[name] for name in ("breakpointId", "title", "question")
    )
    if same_id and later.payload == earlier.payload:
        return True
    if _attempt(earlier) and _attempt(later) <= _attempt(earlier):
        # The count has started anew, so the process has gone on to something else.
        return False
    if _attempt(later) > 1 or later.payload.get("previousFeedback"):
        return same_title or bool(same_id and later.shown["breakpointId"])
    return same_id and same_title and same_question and _was_reworked(run, earlier, later.effect)


def _was_reworked(run: Run, rejected: _Asked, asked_again: Effect) -> bool:
    """Tell whether a task was given the rejection's reason before the question was asked again."""
    assert rejected.effect.answer
    between = run.events[rejected.effect.answer.seq : asked_again.request.seq - 1]
    tasks = [run.effects[event.data["effectId"]] for event in between if event.type == "EFFECT_REQUESTED"]
    reason = rejected.shown["response"]
    return bool(reason) and any(json.dumps(reason) in json.dumps(read_inputs(run, task)) for task in tasks)


def _attempt(asked: _Asked) -> int:
    number = asked.payload.get("attempt")
    return number if isinstance(number, int) else 0


def _fields(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def _name(value: object) -> str | None:
    return None if value == _UNNAMED else _text(value)
