"""Read the open breakpoints, and answer one. That answer is the observer's only write."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any, NamedTuple, TypedDict

from ...core.errors import BabysitterError
from ...core.shell import command
from ...core.state import present
from ...journal.storage.run import Effect, Run, read_run
from ...journal.storage.task_files import read_result, read_task, result_value
from ...orchestration.breakpoints.routing import UNNAMED, routing_of
from ...orchestration.breakpoints.votes import needs_responder
from ...orchestration.results import Posted
from ...runner.definitions import part, question_of
from ..tasks import post_task
from .board import RunBoard
from .named_files import NamedFile, named_files
from .next_steps import NextStep, after_answer
from .notices import collecting_notices

_TEXT_FIELDS = ("response", "option", "respondedBy")
_ANSWER_HINT = 'Send {"approved": true or false}, and text for any of "response", "option" and "respondedBy".'
_PLACED_KEYS = (
    *("title", "question", "message", "context", "options", "files", "previousFeedback", "attempt", "label"),
    *("breakpointId", "expert", "strategy", "tags", "autoApproveAfterN", "presentAlwaysApprove", "runId"),
)
"""The keys of a payload that the form shows in a place of their own, or that say nothing to a person."""


class OpenBreakpoint(TypedDict):
    effectId: str
    title: str | None
    question: str | None
    context: Any
    options: list[Any]
    expert: str | list[str] | None
    strategy: str
    votes: list[Any]


class AnswerForm(NamedTuple):
    """All that a person needs in order to answer."""

    key: str
    prompt: str | None
    project: str
    asked_at: str
    breakpoint: OpenBreakpoint
    details: dict[str, Any]
    """The context and the rest of the payload, less what has its own field here."""
    options: list[tuple[str, str]]
    """Each option's value and label."""
    files: list[NamedFile]
    earlier_feedback: Any
    attempt: Any
    experts: tuple[str, ...]
    responders: list[str]
    """The experts of whom the answer must name one. Empty if it needs no name."""
    afterwards: NextStep


def open_breakpoints(run: Run) -> list[OpenBreakpoint]:
    return [_breakpoint(effect, read_task(run, effect)) for effect in _open(run)]


def forms_of(run: Run, key: str, project: str, limit: int) -> list[AnswerForm]:
    return [_form(run, key, project, effect) for effect in _open(run)[:limit]]


def newest_forms(board: RunBoard, limit: int) -> list[AnswerForm]:
    """Return the open questions of the latest runs, oldest first, so that a new one moves no button."""
    summaries = board.summaries()
    asking = [key for key, summary in summaries.items() if summary.open_questions]
    forms: list[AnswerForm] = []
    for key in sorted(asking, key=lambda key: summaries[key].active_at, reverse=True):
        if len(forms) == limit:
            break
        # The run's own page reports any damage.
        with suppress(BabysitterError, OSError):
            summary, run = board.open(key)
            if run:
                forms += forms_of(run, key, summary.listed.get("project", ""), limit - len(forms))
    return sorted(forms, key=lambda form: (form.asked_at, form.breakpoint["effectId"]))


def answer_breakpoint(board: RunBoard, key: str, effect_id: str, answer: object) -> Posted:
    """Post `{approved, response?, option?, respondedBy?}` as `task:post` does, if the task is a breakpoint."""
    run_dir = board.folder_of(key)
    value = _checked(answer)
    effect = read_run(run_dir).effect(effect_id)
    if effect.kind != "breakpoint":
        hint = f"Only questions are answered here. `{command('task:post', run_dir, effect_id)}` posts other results."
        raise BabysitterError("not_breakpoint", f"Effect {effect_id} is of the kind {effect.kind}.", hint)
    # The observer shows every project's runs, so a warning that this is another project's would say nothing.
    with collecting_notices():
        return post_task(run_dir, effect_id, status="ok", value_inline=json.dumps(value))


def wording_of(task: dict[str, Any]) -> tuple[str | None, str | None]:
    """Return a breakpoint's title and its question."""
    payload = question_of(task)
    titles = (_text(payload.get("title")), _text(task.get("title")))
    question = _text(payload.get("question")) or _text(payload.get("message")) or _text(task.get("description"))
    return next((title for title in titles if title and title != UNNAMED), None), question


def _checked(answer: object) -> dict[str, Any]:
    if not (isinstance(answer, dict) and isinstance(answer.get("approved"), bool)):
        raise BabysitterError("invalid_vote", "An answer needs `approved` as true or false.", _ANSWER_HINT)
    for name, value in answer.items():
        if name != "approved" and name not in _TEXT_FIELDS:
            raise BabysitterError("invalid_vote", f"An answer has no field {name!r}.", _ANSWER_HINT)
        if name in _TEXT_FIELDS and not isinstance(value, str | None):
            raise BabysitterError("invalid_vote", f"An answer's `{name}` must be text.", _ANSWER_HINT)
    # Processes read the comment under either name.
    return present(answer | {"feedback": answer.get("response")})


def _open(run: Run) -> list[Effect]:
    return [] if run.is_over else [effect for effect in run.pending if effect.kind == "breakpoint"]


def _breakpoint(effect: Effect, task: dict[str, Any]) -> OpenBreakpoint:
    payload, routing = question_of(task), routing_of(task)
    title, question = wording_of(task)
    experts = list(routing.experts)
    return OpenBreakpoint(
        effectId=effect.id,
        title=title,
        question=question,
        context=payload.get("context"),
        options=_items(payload.get("options")),
        expert=experts[0] if len(experts) == 1 else experts or None,
        strategy=routing.strategy,
        votes=effect.votes,
    )


def _form(run: Run, key: str, project: str, effect: Effect) -> AnswerForm:
    task = read_task(run, effect)
    payload, routing, asked = question_of(task), routing_of(task), _breakpoint(effect, task)
    context = asked["context"] if isinstance(asked["context"], dict) else present({"context": asked["context"]})
    details = {name: value for name, value in payload.items() if name not in _PLACED_KEYS}
    details |= {name: value for name, value in context.items() if name not in ("files", "runId")}
    if not asked["question"] and payload.get("question"):
        details["question"] = payload["question"]
    voted = [vote.get("expert") for vote in effect.votes if isinstance(vote, dict)]
    return AnswerForm(
        key=key,
        prompt=run.metadata.get("prompt"),
        project=project,
        asked_at=effect.request.recorded_at,
        breakpoint=asked,
        details=details,
        options=list(map(_option, asked["options"])),
        files=named_files(run, _items(context.get("files")) + _items(payload.get("files"))),
        earlier_feedback=payload.get("previousFeedback") or _last_rejection(run, task),
        attempt=payload.get("attempt"),
        experts=routing.experts,
        responders=[name for name in routing.experts if name not in voted] if needs_responder(routing) else [],
        afterwards=after_answer(run),
    )


def _last_rejection(run: Run, task: dict[str, Any]) -> str | None:
    """Return the reason why this question was last rejected, for a process that does not pass it on."""
    breakpoint_id = routing_of(task).breakpoint_id
    if ignored := part(part(task, "metadata"), "rejection"):
        reason = _text(ignored.get("response")) or "No reason was given."
        return f"{reason}\nThe process did not act on that rejection, and the run cannot go past it. So it asks again."
    answered = [other for other in run.effects.values() if other.kind == "breakpoint" and other.status == "resolved_ok"]
    if not answered or routing_of(read_task(run, answered[-1])).breakpoint_id != breakpoint_id:
        return None
    answer = result_value(run, read_result(run, answered[-1]))
    if isinstance(answer, dict) and answer.get("approved") is False:
        return _text(answer.get("response")) or _text(answer.get("feedback"))
    return None


def _option(option: Any) -> tuple[str, str]:
    if not isinstance(option, dict):
        return str(option), str(option)
    label = _text(option.get("label")) or _text(option.get("title"))
    value = _text(option.get("value")) or _text(option.get("id")) or label or json.dumps(option, ensure_ascii=False)
    description = _text(option.get("description"))
    return value, (label or value) + (f": {description}" if description else "")


def _items(value: Any) -> list[Any]:
    return [item for item in value if item is not None] if isinstance(value, list) else []


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None
