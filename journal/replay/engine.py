"""The loop that plays a process against its journal, in any language. One such play is a pass.

1. A call is known by its task, label and arguments, or by its `key`, and by how many such calls came before it.
   See `matching.py`.
2. Answers are delivered one at a time, in the order of the journal, each once the process can do nothing more.
   So every pass repeats the one before it exactly, however the process forks, joins or races.
   `schedule.py` keeps that order, and `baseline.py` checks the result.
3. A call without an answer never returns. Nothing is thrown, so nothing can be caught.
4. The clock shows when the latest of those answers was recorded. A sleep ends before any later answer.
5. An approval covers only the question that was shown, and the work that came before it.
6. Nothing new is done while a rejection is unread. See `gates.py`.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from ..hosts.entrypoint import Entrypoint
from ..hosts.host import Hosts
from ..storage.run import Run
from .baseline import Baseline
from .frames import Frame, Step
from .gates import Gates
from .matching import Matcher
from .new_calls import NewCalls
from .running import RunningProcesses
from .schedule import Schedule
from .steps import Services, builder_facts, is_same_task
from .typescript_runs import Adoption

_STUCK = {"error": {"name": "Error", "message": "The process waits for something that never happens."}}


class Replay:
    """One pass. `reopen` names the rejected breakpoints that are to be asked again.

    Unless `replies_to_all`, a host need not wait at calls that should be recorded, and `play` may raise `MissedReply`.
    Hold the run's lock during `play` and `resume`. Between them the hosts only wait, and nothing is written.
    """

    def __init__(
        self,
        run: Run,
        hosts: Hosts,
        services: Services,
        source: Entrypoint,
        inputs: Any,
        adoption: Adoption | None = None,
        reopen: Collection[str] = (),
        *,
        replies_to_all: bool = True,
    ) -> None:
        self.run, self._source, self._inputs, self._reopen = run, source, inputs, reopen
        self.outcome: dict[str, Any] | None = None
        """The process's `value`, `error` or `halt`. None while it waits."""
        self.baseline = Baseline(run, source, inputs)
        self.baseline.disturbed |= bool(reopen)
        last_request = next(reversed(run.effects.values()), None)
        self._recorded_until = 0 if replies_to_all or not last_request else last_request.request.seq
        """An earlier pass has seen the answers before this event, and has recorded the calls that followed them."""
        self.gates = Gates()
        self.schedule = Schedule(run, self.baseline, self.gates)
        self.matcher = Matcher(run, self.baseline, self.gates, self.schedule, hosts.cwd, adoption, reopen)
        self.processes = RunningProcesses(run, hosts, self.baseline, self.gates, self._on_call, self._on_built)
        self._new = NewCalls(run, services, self.baseline, self.gates, self.schedule, self.processes)

    @property
    def waiting(self) -> list[Step]:
        """The steps that wait for a posted answer. Those with no `effect` are not in the journal yet."""
        steps = [step for step in self.processes.unanswered if step.effect or step.definition]
        if self.gates.is_frozen:
            return [step for step in steps if step.effect or step.rejections]
        return steps

    @property
    def can_go_on(self) -> bool:
        """Tell whether `resume` would do just what a new pass does with the same answers."""
        if self.outcome or self.gates.unread or self._reopen or self.matcher.adoption:
            return False
        if any(step.is_waiting for step in self.gates.reopened):
            return False
        # A timer that is still set, or a task's own code, may change the process's variables as no replay would.
        return not (self.processes.is_busy or self._new.ran_local_task)

    def play(self) -> None:
        """Start the process, and go on until it ends or waits."""
        self._root = self.processes.start(self._source, self._inputs, self.schedule.now)
        self._go()

    def resume(self, services: Services) -> None:
        """Go on until the process ends or waits. Give any answers that were posted since to `schedule.add` first."""
        self._new.start_iteration(services)
        self._go()

    def _go(self) -> None:
        frame: Frame | None = self._root
        while True:
            frame = frame or self._root
            outcome = frame.outcome
            if not outcome and not frame.unanswered:
                outcome = _STUCK
            if outcome and (frame is self._root or "halt" in outcome):
                return self._finish(outcome)
            if outcome:
                frame = self._return_to_caller(frame, outcome)
            elif self._new.subprocesses:
                frame = self.processes.start_subprocess(self._new.subprocesses.popleft(), self.schedule.now)
            elif self.schedule.has_answers:
                frame = self._deliver_next()
            elif not self._new.may_act:
                return self._pause()
            elif self._new.held:
                frame = self._new.release_next()
            elif not self.schedule.wake_due_sleep():
                return self._pause()

    def _finish(self, outcome: dict[str, Any]) -> None:
        # An error says more than the calls that it cut off, and the run can recover from it.
        if self.baseline.is_behind and "error" not in outcome:
            raise self.baseline.mismatch(self._new_steps())
        if "value" in outcome:
            self.gates.returned(self._root, outcome["value"])
        else:
            self.gates.unread.clear()
        if not self.gates.unread:
            self.processes.end(self._root)
        self.outcome = outcome

    def _pause(self) -> None:
        if self.baseline.is_behind and (self._new_steps() or not self.processes.is_busy):
            raise self.baseline.mismatch(self._new_steps())
        if not self._new.held and not any(step.effect or step.definition for step in self.processes.unanswered):
            self.outcome = _STUCK

    def _new_steps(self) -> list[Step]:
        return [step for step in self.processes.unanswered if step.effect_id]

    def _deliver_next(self) -> Frame | None:
        if not (delivery := self.schedule.take()):
            return None
        step, answer = delivery
        del step.frame.unanswered[step.number]
        seed = self.run.id + (step.seed or step.key)
        are_recorded = self.baseline.is_behind and self.schedule.position < self._recorded_until
        self.processes.send(step, {"now": self.schedule.now, "seed": seed, "callsAreRecorded": are_recorded, **answer})
        return step.frame

    def _on_call(self, frame: Frame, message: dict[str, Any]) -> dict[str, Any]:
        """Return the reply to a host's `call` message."""
        step = self.matcher.add_step(frame, message)
        if note := self.run.notes.get(step.key):
            self.baseline.see(step, step.key, *note.data.get("effects", ()))
            self.schedule.add(step, note)
            self.processes.logs += note.data.get("logs", ())
            frame.trace["logs"] += note.data.get("logs", ())
            return {}
        effect = self.matcher.find_effect(step, used_chance=bool(message.get("usedChance")))
        if not effect:
            return self._new.begin(step)
        if step.call.type == "task" and self.baseline.edited and (not effect.answer or effect.kind == "breakpoint"):
            # The edit may have changed what an open task says, or what a person was asked.
            step.rebuilds = effect
            return {"build": builder_facts(self.run, step, effect.id, effect.request.data["invocationKey"])}
        self.matcher.attach(step, effect)
        return {}

    def _on_built(self, step: Step, message: dict[str, Any]) -> dict[str, Any]:
        """Return the reply to a host's `built` message."""
        self._new.check_limits(step)
        if not step.rebuilds:
            self._new.accept_built(step, message)
            return {}
        if is_same_task(self.run, step.rebuilds, step.call, self._new.rebuilt_definition(step, message)):
            self.matcher.attach(step, step.rebuilds)
            return {}
        self.matcher.ask_again(step)
        return self._new.begin(step)

    def _return_to_caller(self, frame: Frame, outcome: dict[str, Any]) -> Frame:
        caller = frame.caller
        assert caller
        if "value" in outcome:
            value = {"runId": self.run.id, "runDir": str(self.run.dir), "output": outcome["value"]}
            outcome = {"value": value, "watch": self.gates.returned(frame, value)}
        self.processes.end(frame)
        for name, items in frame.trace.items():
            caller.frame.trace[name] += items
        if "value" in outcome and caller.call.options.get("once"):
            message, more = f"{frame.host.source.file} finished", {"now": self.schedule.now, **frame.trace}
            self._new.act(caller, self._new.note, "subprocess:finished", message, outcome["value"], **more)
        else:
            self.schedule.add(caller, outcome)
        return caller.frame
