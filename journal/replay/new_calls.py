"""Handle the calls that the journal does not know: define their tasks, or answer them without a task."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from ...core.errors import BabysitterError
from ..storage.ids import new_ulid
from ..storage.run import Run
from .baseline import Baseline
from .calls import built_definition, built_in_definition
from .frames import Frame, Step
from .gates import Gates, mark_reopened
from .running import RunningProcesses
from .schedule import Schedule
from .steps import Services, builder_facts

MAX_NEW_STEPS = 10_000
MAX_NEW_BYTES = 256 * 2**20
AUTO_APPROVED = {"approved": True, "response": "Auto-approved (non-interactive mode)", "autoApproved": True}


class NewCalls:
    def __init__(
        self,
        run: Run,
        services: Services,
        baseline: Baseline,
        gates: Gates,
        schedule: Schedule,
        processes: RunningProcesses,
    ) -> None:
        self._run, self._services, self._baseline = run, services, baseline
        self._gates, self._schedule, self._processes = gates, schedule, processes
        self.subprocesses: deque[Step] = deque()
        """The calls whose subprocess has yet to start."""
        self.held: deque[tuple[Step, Callable[[], None]]] = deque()
        """The actions that wait for `may_act`."""
        self._steps = self._bytes = 0
        self._last_id = ""
        self.ran_local_task = False

    @property
    def may_act(self) -> bool:
        """Tell whether the engine may cause side effects. It may not while this pass could still be discarded."""
        return not (self._baseline.is_behind or self._gates.unread or self._gates.is_frozen)

    def act(self, step: Step, action: Callable[..., None], *args: Any, **options: Any) -> None:
        """Call `action` with the step and the other arguments, as soon as `may_act` allows it."""
        if self.may_act:
            action(step, *args, **options)
        else:
            self.held.append((step, partial(action, step, *args, **options)))

    def release_next(self) -> Frame | None:
        """Do the oldest held action, unless its step no longer waits. Return the frame that it concerned."""
        step, action = self.held.popleft()
        if not step.is_waiting:
            return None
        action()
        return step.frame

    def begin(self, step: Step) -> dict[str, Any]:
        """Take on a new call, and return the reply to its host."""
        call = step.call
        self._steps += 1
        self.check_limits(step)
        step.effect_id = self._last_id = new_ulid(self._last_id)
        if call.type == "subprocess":
            self.subprocesses.append(step)
        elif call.type == "sleep" and call.args <= self._schedule.now:
            self._schedule.add(step, {})
        elif call.type == "hook":
            self.act(step, self._fire_hook)
        elif call.type != "task":
            self._define(step, built_in_definition(call, self._services.route))
        else:
            build = {"build": builder_facts(self._run, step, step.effect_id, step.key)}
            if not step.is_local or self.may_act:
                return build
            self.act(step, self._processes.send, build)
        return {}

    def start_iteration(self, services: Services) -> None:
        """Reset the limits, and use the services of the iteration that continues this pass."""
        self._services = services
        self._steps = self._bytes = 0

    def check_limits(self, step: Step) -> None:
        """Count the host's last message, and stop a process that asks for too much."""
        self._bytes += step.frame.host.last_size
        if self._steps > MAX_NEW_STEPS or self._bytes > MAX_NEW_BYTES:
            raise BabysitterError(
                "too_many_steps",
                f"The process made over {MAX_NEW_STEPS:,} new calls, or {MAX_NEW_BYTES:,} bytes of them, in one "
                f"iteration; the last was {step.call.task_id}.",
                "Look for an endless loop, limit the branches with maxConcurrency, or pass large data as a file.",
            )

    def accept_built(self, step: Step, message: dict[str, Any]) -> None:
        """Take a builder's result: the task's definition, or the value of a task that ran in the process."""
        if step.is_local:
            self.ran_local_task = True
            text = f"Task {step.call.task_id} ran in the process"
            self.note(step, "task:executed", text, message.get("built"), error=message.get("error"))
        else:
            self._define(step, built_definition(step.call, message, self._services.route))

    def rebuilt_definition(self, step: Step, message: dict[str, Any]) -> dict[str, Any]:
        """Return the task that an edited builder describes, as it would be stored."""
        definition = built_definition(step.call, message, self._services.route)
        self._judge(step, definition)
        return definition

    def note(self, step: Step, label: str, message: str, value: Any, **more: Any) -> None:
        """Answer a call without a task. The answer is journaled, as it might differ next time."""
        fields = {"logSeq": -1, "label": label, "message": message, "invocationKey": step.key, "value": value}
        self._schedule.add(step, self._run.append("PROCESS_LOG", **fields, **more))
        self._baseline.see(step, step.key)

    def _fire_hook(self, step: Step) -> None:
        hook_type, payload = str(step.call.args.get("hookType")), step.call.args.get("payload")
        fired = self._services.fire(hook_type, payload if isinstance(payload, dict) else {})
        self.note(step, "hook", f"Fired {hook_type}", fired)

    def _define(self, step: Step, definition: dict[str, Any]) -> None:
        may_approve = self._judge(step, definition)
        if not (may_approve and self._run.metadata.get("nonInteractive")):
            step.definition = definition
            return
        message = f"Breakpoint '{definition.get('title', 'unnamed')}' auto-approved (non-interactive mode)"
        metadata = definition.get("metadata")
        name = metadata.get("breakpointId") if isinstance(metadata, dict) else None
        self.act(step, self.note, "breakpoint:skipped", message, AUTO_APPROVED, breakpointId=name)

    def _judge(self, step: Step, definition: dict[str, Any]) -> bool:
        """Give a breakpoint its id and its `autoApproval`, and tell whether an unattended run may approve it."""
        if definition["kind"] != "breakpoint":
            return False
        caller = step.frame.caller
        subprocess = caller.call.args["processPath"] if caller else None
        definition["autoApproval"], must_wait = self._services.judge(definition, subprocess)
        if step.rejections:
            mark_reopened(self._run, definition, step.rejections[-1])
        return not (must_wait or step.rejections)
