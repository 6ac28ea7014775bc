"""The order in which a pass delivers its answers, and the clock that the process sees."""

from __future__ import annotations

import heapq
import time
from itertools import count
from typing import Any

from ..storage.answers import resolve
from ..storage.events import Event
from ..storage.run import Run
from .baseline import Baseline
from .calls import recorded_ms
from .frames import Step
from .gates import Gates, rejection_of
from .steps import recorded_answer, request


class Schedule:
    def __init__(self, run: Run, baseline: Baseline, gates: Gates) -> None:
        self._run, self._baseline, self._gates = run, baseline, gates
        self.now = recorded_ms(run.events[0])
        self.position = 0
        """The number of the latest posted answer that the process has seen."""
        self.sleeps: list[Step] = []
        older = (effect.request.seq for effect in run.effects.values() if "contentHash" not in effect.request.data)
        self.older_rules_until = max(older, default=0)
        """The last request of version 0.1.0 or the TypeScript tool. What the process saw before it must not change."""
        self._ready: list[tuple[int, int, Step, Event | dict[str, Any]]] = []
        self._order = count()

    @property
    def has_answers(self) -> bool:
        return bool(self._ready)

    def add(self, step: Step, answer: Event | dict[str, Any]) -> None:
        """Queue an answer. One that is not an event of the journal goes before all events."""
        heapq.heappush(self._ready, (answer.seq if isinstance(answer, Event) else 0, next(self._order), step, answer))

    def take(self) -> tuple[Step, dict[str, Any]] | None:
        """Return the next step to answer and its answer, or None if that step no longer waits."""
        *_, step, answer = self._ready[0]
        if step.is_waiting and isinstance(answer, Event) and step.effect:
            answered_at = recorded_ms(answer)
            self.now = max(self.now, answered_at)
            if step.call.type != "sleep":
                if sleep := self._sleep_due_by(answered_at - 1):
                    self._wake(sleep)
                    return sleep, self._posted_answer(sleep)
                self.position = max(self.position, answer.seq)
        heapq.heappop(self._ready)
        if not step.is_waiting:
            return None
        if not isinstance(answer, Event):
            return step, answer
        if step.effect:
            return step, self._posted_answer(step)
        self.now = max(self.now, answer.data.get("now", 0))
        return step, {"value": answer.data.get("value"), "error": answer.data.get("error")}

    def wake_due_sleep(self) -> bool:
        """Answer the earliest sleep that is due by the real clock, and tell whether there was one."""
        step = self._sleep_due_by(time.time() * 1000)
        if step:
            self.add(step, self._wake(step))
        return bool(step)

    def _sleep_due_by(self, moment: float) -> Step | None:
        if not self.sleeps:
            return None
        self.sleeps = [step for step in self.sleeps if step.is_waiting and not self._woke_by_older_rules(step)]
        due = [step for step in self.sleeps if step.call.args <= moment]
        return min(due, key=lambda step: step.call.args, default=None)

    def _woke_by_older_rules(self, step: Step) -> bool:
        return bool(step.effect and step.effect.answer and step.effect.answer.seq < self.older_rules_until)

    def _wake(self, step: Step) -> Event:
        effect = step.effect or request(self._run, step)
        self._baseline.see(step, effect.id)
        return effect.answer or resolve(self._run, effect, "ok", None)

    def _posted_answer(self, step: Step) -> dict[str, Any]:
        effect = step.effect
        assert effect and effect.answer
        answer = recorded_answer(self._run, effect)
        if rejection := rejection_of(self._run, effect):
            if effect.answer.seq > self.older_rules_until:
                answer["value"] = rejection
            answer["watch"] = self._gates.watch(effect, step.frame, answer["value"])
        return answer
