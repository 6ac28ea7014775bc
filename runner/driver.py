"""The loop: iterate, start what is open, post what has finished, and go on until the run ends or must pause.

One thread does all of it but the tasks themselves. It learns of every change from the journal, so an answer that
another command posts is handled just like its own.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ..core.clock import timestamp
from ..core.errors import BabysitterError
from ..core.failures import as_error
from ..core.shell import command
from ..core.text import some_of
from ..journal.storage.run import Effect
from ..journal.storage.task_files import wake_time
from ..orchestration.live import LiveRun
from .breakpoints import OpenBreakpoints
from .budgets import Budgets
from .costs import COST_EVENT
from .job import Pause, Stopped, TaskResult
from .options import RunnerOptions
from .pool import Report, TaskPool, Work
from .progress import RunProgress, named_task, title_of
from .signals import on_signal
from .tasks import post_result, read_definition

POLL_SECONDS = 0.05
"""How soon an answer from another command, or from the terminal, is noticed."""


class Leaving(NamedTuple):
    """Why the driver left a run that had not ended."""

    pause: Pause | None = None
    error: BabysitterError | None = None
    signal: int | None = None


class Driver:
    def __init__(self, live: LiveRun, options: RunnerOptions, progress: RunProgress, *, repeat_cut_off: bool) -> None:
        self._live, self._run, self._options, self._progress = live, live.run, options, progress
        self._pool = TaskPool(live.run, live.hosts.cwd, options, repeat_cut_off=repeat_cut_off)
        self._breakpoints = OpenBreakpoints(live, options, progress)
        self._budgets = Budgets(options, live.run.id)
        self._sleeps: dict[str, int] = {}
        """When each open sleep is due, in milliseconds since the epoch."""
        self._known: set[str] = set()
        """The open tasks that have been handed to the pool, the breakpoints or the sleeps."""
        self._finished: dict[str, tuple[str | None, float]] = {}
        self._events_read = self._done = 0
        self._frozen: Pause | None = None
        """Why the process may not be given any more answers."""
        self._error: BabysitterError | None = None
        self._signal: int | None = None

    def drive(self) -> Leaving:
        with on_signal(self._on_signal):
            self._guarded(self._live.advance)
            self._guarded(self._turn)
            while self._pool.running or self._goes_on():
                running = [title_of(self._run, work.effect) for work in self._pool.running.values()]
                self._progress.show(self._done, running, self._waiting())
                self._take_all(list(self._pool.reports(0 if self._has_work_now() else POLL_SECONDS)))
            self._guarded(self._read_events)
        self._breakpoints.stop_asking()
        return Leaving(None if self._run.end else self._pause(), self._error, self._signal)

    def _take_all(self, reports: list[Report]) -> None:
        with ExitStack() as held:
            if reports:
                self._guarded(held.enter_context, self._live.batch())
            for reported in reports:
                self._guarded(self._take, reported)
            self._guarded(self._turn)

    def _guarded(self, step: Callable[..., object], *arguments: Any) -> None:
        """Do one step. After a failure nothing new starts, but the running tasks finish, so no work is lost."""
        try:
            step(*arguments)
        except Exception as error:
            if not self._signal:
                self._error = self._error or as_error(error)

    def _on_signal(self, number: int) -> None:
        self._signal = self._signal or number
        self._pool.stop_all()
        self._live.hosts.kill_groups()
        self._pool.wake()

    def _turn(self) -> None:
        if self._signal:
            self._pool.stop_all()
        self._pool.take_back()
        self._live.catch_up()
        if self._needs_iteration():
            self._iterate()
        self._read_events()
        if self._is_stopping():
            self._breakpoints.stop_asking()
            return
        self._breakpoints.ask()
        # An answer that the process has not seen may make it withdraw the tasks in the queue.
        while not (self._live.has_news_for_process or self._budgets.spent()) and (effect := self._pool.start_next()):
            self._progress.step("effect-start", named_task(self._run, effect))

    def _needs_iteration(self) -> bool:
        if self._run.end or self._frozen or self._error or self._signal:
            return False
        return self._live.has_news_for_process or any(due <= time.time() * 1000 for due in self._sleeps.values())

    def _iterate(self) -> None:
        if changed := self._process_changed():
            self._frozen = changed
        elif self._live.iterations >= self._options.max_iterations:
            resume = command("harness:resume", "--run-id", self._run.id)
            message = f"The run has had the {self._options.max_iterations:,} iterations of --max-iterations."
            self._frozen = Pause("budget", message, f"`{resume}` gives it as many again.")
        else:
            self._live.advance()

    def _process_changed(self) -> Pause | None:
        if not (changed := self._live.changed_files()):
            return None
        message = f"The process changed while it was running: {some_of(changed)}."
        return Pause("process_changed", message, "Read the change first, as resuming executes it.")

    def _read_events(self) -> None:
        while self._events_read < len(self._run.events):
            event = self._run.events[self._events_read]
            self._events_read += 1
            if event.type == COST_EVENT:
                self._budgets.add(event.data)
            elif event.type == "EFFECT_REQUESTED":
                self._open(self._run.effects[event.data["effectId"]])
            elif event.type in ("EFFECT_RESOLVED", "EFFECT_CANCELLED") and event.data["effectId"] in self._known:
                self._close(self._run.effects[event.data["effectId"]])

    def _open(self, effect: Effect) -> None:
        if effect.answer or self._run.end or self._error or self._signal:
            return
        self._known.add(effect.id)
        if (due := wake_time(self._run, effect)) is not None:
            self._sleeps[effect.id] = due
        elif effect.kind == "breakpoint":
            self._breakpoints.add(effect, read_definition(self._run, effect))
        else:
            self._pool.add(effect, read_definition(self._run, effect))

    def _close(self, effect: Effect) -> None:
        self._known.remove(effect.id)
        self._sleeps.pop(effect.id, None)
        self._breakpoints.remove(effect.id)
        self._pool.remove(effect.id)
        self._done += 1
        self._progress.finished(self._run, effect, *self._finished.pop(effect.id, (None, None)))

    def _take(self, reported: Report) -> None:
        effect, content = reported
        if isinstance(content, dict):
            with self._live.writing() as run:
                task = {"effectId": effect.id, "taskId": effect.task_id, "taskKind": effect.kind}
                run.append_with_nulls(COST_EVENT, {**task, **content})
            return
        work = self._pool.running.pop(effect.id)
        if isinstance(content, TaskResult):
            self._post(work, content)
        elif isinstance(content, Pause):
            self._pool.park(work, content)
        elif not isinstance(content, Stopped):
            raise content if isinstance(content, Exception) else RuntimeError(repr(content))

    def _post(self, work: Work, result: TaskResult) -> None:
        try:
            _, result = post_result(self._live.post, work.job, result, work.started_at)
        except BabysitterError as error:
            if error.code not in ("effect_closed", "run_over"):
                raise
        else:
            self._finished[work.effect.id] = _failure(work.effect, result), time.monotonic() - work.began

    def _blocking_pause(self) -> Pause | None:
        """Return the pause that keeps any new task from starting. A wait for a person holds up only its own branch."""
        blocking = (pause for pause in self._pool.pauses.values() if pause.reason != "needs_answer")
        return self._frozen or next(blocking, None)

    def _is_stopping(self) -> bool:
        return bool(self._run.end or self._error or self._signal or self._blocking_pause())

    def _has_work_now(self) -> bool:
        return self._needs_iteration() or (self._events_read < len(self._run.events) and not self._error)

    def _goes_on(self) -> bool:
        """Tell whether there is anything to do or to wait for, now that no task is running."""
        if self._has_work_now():
            return True
        if self._is_stopping() or self._budget_pause():
            return False
        if self._pool.elsewhere or self._breakpoints.are_awaited:
            return True
        return self._options.wait and bool(self._sleeps or (self._pool.pauses and self._options.interactive))

    def _budget_pause(self) -> Pause | None:
        """Return the pause for a spent budget, if a task is held back by it or the time is over."""
        left = self._budgets.seconds_left
        return self._budgets.spent() if self._pool.has_queue or (left is not None and left <= 0) else None

    def _waiting(self) -> str:
        return f"sleeping until {self._wake_time()}" if self._sleeps else "waiting for an answer"

    def _wake_time(self) -> str | None:
        return timestamp(datetime.fromtimestamp(min(self._sleeps.values()) / 1000, UTC)) if self._sleeps else None

    def _pause(self) -> Pause:
        # A later resume would take a changed process without a word, so that is said before any other reason.
        if pause := self._process_changed():
            return pause
        if self._signal:
            return Pause("signal", "The run was stopped by a signal. Its open tasks stay open.", "")
        if pause := self._blocking_pause() or self._budget_pause():
            return pause
        until = self._wake_time()
        if pause := self._breakpoints.pause() or next(iter(self._pool.pauses.values()), None):
            return Pause(pause.reason, pause.message, pause.hint, until)
        return Pause("sleeping", f"The run sleeps until {until}.", "", until)


def _failure(effect: Effect, result: TaskResult) -> str | None:
    """Return what to show of a task that failed."""
    value = result.value if isinstance(result.value, dict) else {}
    if result.status == "error":
        return str(value.get("message") or value.get("name") or "It failed.")
    if effect.was_executed and value.get("success") is False and "exitCode" in value:
        return f"{(value.get('stderr') or value.get('stdout') or '').rstrip()}\n{value.get('error', '')}"
    return None
