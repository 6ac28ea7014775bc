"""A run's state, computed from its journal every time and never from a cache."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

from ...core.errors import BabysitterError
from ...core.files import write_json
from ...core.paths import inside
from ...core.shell import command
from ...core.state import present
from .events import Event, damaged_run, mark_head, read_events, with_harness, write_event
from .lock import locked_run
from .metadata import read_metadata

RunState = Literal["created", "waiting", "completed", "failed", "halted"]
END_STATES: dict[str, RunState] = {
    "RUN_COMPLETED": "completed",
    "RUN_FAILED": "failed",
    "PROCESS_RUNTIME_ERROR": "failed",
    "RUN_HALTED": "halted",
}
COMMAND_KINDS = ("shell", "node")
"""The kinds of task that we can execute ourselves."""
_REQUEST_FIELDS = ("effectId", "invocationKey", "stepId", "taskId", "taskDefRef")


class Effect:
    """One piece of work that the process asked for, and its answer once there is one."""

    __slots__ = ("answer", "id", "kind", "request", "result_checksum", "result_ref", "retried", "votes")

    def __init__(self, request: Event) -> None:
        self.request = request
        self.id: str = request.data["effectId"]
        self.kind = str(request.data.get("kind") or "unknown")
        self.answer: Event | None = None
        self.result_ref: str | None = None
        self.result_checksum: str | None = None
        self.votes: list[Any] = []
        self.retried = False
        """Whether its error failed the run, and the run was reopened to ask for it again."""

    @property
    def task_id(self) -> str:
        return self.request.data["taskId"]

    @property
    def status(self) -> str:
        if not self.answer:
            return "requested"
        return "cancelled" if self.answer.type == "EFFECT_CANCELLED" else f"resolved_{self.answer.data['status']}"

    @property
    def was_executed(self) -> bool:
        """Tell whether its result is what we saw its command do, and not what someone posted or patched in."""
        recorded = self.answer.data if self.answer else {}
        return recorded.get("executed") is True and recorded.get("resultRef") == self.result_ref

    @property
    def withdrawn(self) -> bool:
        """Tell whether the engine cancelled it, because the process stopped asking for it."""
        return bool(self.answer and self.answer.data.get("withdrawn"))


class Run:
    def __init__(self, folder: Path, metadata: dict[str, Any]) -> None:
        self.dir, self.metadata = folder, metadata
        self.id: str = metadata["runId"]
        self.events: list[Event] = []
        self.effects: dict[str, Effect] = {}
        self.by_key: dict[str, Effect] = {}
        """By invocation key. An effect adopted from the TypeScript tool has its old key and ours."""
        self.notes: dict[str, Event] = {}
        """Calls that the engine answered itself, by invocation key."""
        self.end: Event | None = None
        self._open: dict[str, Effect] = {}

    @property
    def head(self) -> dict[str, Any]:
        return {"seq": self.events[-1].seq, "ulid": self.events[-1].ulid}

    @property
    def pending(self) -> list[Effect]:
        return list(self._open.values())

    @property
    def pending_by_kind(self) -> dict[str, int]:
        return dict(sorted(Counter(effect.kind for effect in self.pending).items()))

    @property
    def state(self) -> RunState:
        if self.end:
            return END_STATES[self.end.type]
        return "waiting" if self.pending else "created"

    @property
    def is_over(self) -> bool:
        """Tell whether the run has ended, unless by an error in its code, which the next iteration tries again."""
        return bool(self.end and self.end.type != "PROCESS_RUNTIME_ERROR")

    @property
    def can_recover(self) -> bool:
        """Tell whether the run has failed, and not by a person's decision."""
        return bool(self.end and self.state == "failed" and "manual_seal_reason" not in self.end.data)

    @property
    def is_final(self) -> bool:
        """Tell whether the run has ended, and no recovery can reopen it."""
        return bool(self.end) and not self.can_recover

    @property
    def completion_proof(self) -> str | None:
        if self.state != "completed":
            return None
        derived = f"{self.id}:babysitter-completion-secret-v1".encode(errors="replace")
        return self.metadata.get("completionProof") or sha256(derived).hexdigest()

    def effect(self, effect_id: str) -> Effect:
        if effect_id not in self.effects:
            raise BabysitterError(
                "unknown_effect",
                f"Run {self.id} has no effect {effect_id!r}.",
                f"`{command('task:list', self.id, '--pending')}` shows the open ones.",
            )
        return self.effects[effect_id]

    def append(self, type: str, **data: Any) -> Event:
        """Write an event, inside `writing`. Fields that are None are left out."""
        return self.append_with_nulls(type, present(data))

    def append_with_nulls(self, type: str, data: dict[str, Any]) -> Event:
        last = self.events[-1] if self.events else None
        event = write_event(self._journal, last, type, with_harness(self.metadata, data))
        self.apply(event)
        return event

    def update_metadata(self, changes: dict[str, Any]) -> None:
        """Change `run.json`. Do this after the event that records it, so that a killed command can be repeated."""
        self.metadata |= changes
        write_json(self.dir / "run.json", self.metadata)

    @cached_property
    def _journal(self) -> Path:
        return inside(self.dir, "journal", "journal")

    def apply(self, event: Event) -> None:
        try:
            problem = self._update(event, event.data)
        except (LookupError, TypeError, AttributeError):
            problem = "lacks a field of its type, or names an effect that was never requested"
        if problem:
            raise damaged_run(self.dir, self.dir / "journal" / event.filename, problem)
        self.events.append(event)

    def _update(self, event: Event, data: dict[str, Any]) -> str | None:
        """Change the state as the event says, or return what is wrong with the event."""
        match event.type:
            case "EFFECT_REQUESTED":
                if not all(isinstance(data[name], str) for name in _REQUEST_FIELDS):
                    return "has an id that is not text"
                if data["effectId"] in self.effects or data["invocationKey"] in self.by_key:
                    return "repeats an earlier request"
                effect = Effect(event)
                self.effects[effect.id] = self._open[effect.id] = self.by_key[data["invocationKey"]] = effect
                # The TypeScript tool carries on after an end event when the process asks for more.
                self.end = None
            case "EFFECT_RESOLVED" | "EFFECT_CANCELLED":
                effect = self.effects[data["effectId"]]
                if effect.answer:
                    return "answers an effect that was already closed"
                if event.type == "EFFECT_RESOLVED" and data["status"] not in ("ok", "error"):
                    return "has an unknown status"
                effect.answer = event
                del self._open[effect.id]
                effect.result_ref, effect.result_checksum = data.get("resultRef"), data.get("resultChecksum")
            case "EFFECT_RESULT_PATCHED":
                effect = self.effects[data["effectId"]]
                if not effect.answer:
                    return "patches an effect that has no result"
                effect.result_ref, effect.result_checksum = data["resultRef"], data["resultChecksum"]
            case "BREAKPOINT_VOTE":
                self.effects[data["effectId"]].votes.append(data["vote"])
            case "EFFECTS_ADOPTED":
                for adoption in data["effects"]:
                    if effect := self.effects.get(adoption["effectId"]):
                        self.by_key[adoption["invocationKey"]] = effect
                        if effect.answer and not effect.result_checksum:
                            effect.result_checksum = adoption.get("resultChecksum")
            case "PROCESS_LOG" if "invocationKey" in data:
                self.notes[data["invocationKey"]] = event
            case "PROCESS_ERROR_RECOVERED" | "PROCESS_ASSIGNED":
                self.end = None
                if retried := self.effects.get(data.get("retryEffectId", "")):
                    retried.retried = True
            case ending if ending in END_STATES:
                self.end = event
        return None


def read_run(run_dir: Path, known: Run | None = None) -> Run:
    """Read a run. If its journal has only grown since `known` was read, that object is brought up to date instead."""
    run, events = Run(run_dir, read_metadata(run_dir)), read_events(run_dir)
    if known and known.metadata == run.metadata and known.events == events[: len(known.events)]:
        run = known
    for event in events[len(run.events) :]:
        run.apply(event)
    return run


@contextmanager
def writing(run_dir: Path, known: Run | None = None) -> Iterator[Run]:
    """Read the run, and hold its lock while the block changes it."""
    with locked_run(run_dir):
        run = read_run(run_dir, known)
        length = len(run.events)
        yield run
        if len(run.events) > length:
            mark_head(run_dir, len(run.events))
