"""Start a run's tasks in threads, within its limits, and hand what they report to the driver's thread."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import Any, NamedTuple

from ..core.clock import timestamp
from ..core.locks import is_locked
from ..core.shell import command
from ..core.workspace import in_this_context
from ..journal.storage.run import Effect, Run
from .definitions import forbids_repeat, is_command
from .job import Attempt, Job, Pause, TaskResult, post_command
from .options import RunnerOptions
from .tasks import STARTED, mark_started, task_folder
from .workers.placing import can_be_collected, run_in_its_place

_BEFORE_ANY_WORK = ("no_harness", "harness_missing", "harness_auth", "needs_answer")


class Work(NamedTuple):
    effect: Effect
    job: Job
    started_at: str
    began: float
    """By the monotonic clock."""


class Report(NamedTuple):
    effect: Effect
    content: Attempt | TaskResult | BaseException


class TaskPool:
    def __init__(self, run: Run, folder: Path, options: RunnerOptions, *, repeat_cut_off: bool) -> None:
        self._run, self._folder, self._options, self._repeat_cut_off = run, folder, options, repeat_cut_off
        self.running: dict[str, Work] = {}
        self.pauses: dict[str, Pause] = {}
        """Why each task that stays open is not being done."""
        self.elsewhere: dict[str, dict[str, Any]] = {}
        """The tasks that a `task:run` is doing, with their definitions."""
        self._commands: dict[str, dict[str, Any]] = {}
        self._agents: dict[str, dict[str, Any]] = {}
        self._reports: SimpleQueue[Report | None] = SimpleQueue()

    @property
    def has_queue(self) -> bool:
        return bool(self._commands or self._agents)

    def add(self, effect: Effect, definition: dict[str, Any]) -> None:
        folder = self._run.dir / "tasks" / effect.id
        if (folder / STARTED).exists():
            if is_locked(folder):
                self.elsewhere[effect.id] = definition
                return
            if forbids_repeat(definition) and not (self._repeat_cut_off or can_be_collected(folder)):
                self.pauses[effect.id] = self._cut_off(effect)
                return
        queue = self._commands if is_command(definition) else self._agents
        queue[effect.id] = definition

    def take_back(self) -> None:
        """Queue the tasks whose `task:run` has ended. Catch up with the journal before starting them."""
        for effect_id in [name for name in self.elsewhere if not is_locked(self._run.dir / "tasks" / name)]:
            self.add(self._run.effects[effect_id], self.elsewhere.pop(effect_id))

    def remove(self, effect_id: str) -> None:
        """Forget a task that has been closed, and stop it if it runs."""
        for waiting in (self._commands, self._agents, self.pauses, self.elsewhere):
            waiting.pop(effect_id, None)
        if work := self.running.get(effect_id):
            work.job.stop.set()

    def start_next(self) -> Effect | None:
        """Start one task, if the limits allow it."""
        if len(self.running) >= self._options.jobs:
            return None
        agents = sum(not is_command(work.job.definition) for work in self.running.values())
        queues = [self._commands, self._agents] if agents < self._options.agent_jobs else [self._commands]
        heads = [(self._run.effects[next(iter(queue))], queue) for queue in queues if queue]
        if not heads:
            return None
        effect, queue = min(heads, key=lambda head: head[0].request.seq)
        job = Job(
            queue.pop(effect.id),
            self._folder,
            task_folder(self._run, effect),
            self._options,
            Event(),
            self._run.id,
            self._run.dir,
            effect.id,
            record_attempt=partial(self._report, effect),
            has_siblings=bool(self.running or self.has_queue),
        )
        mark_started(job)
        Thread(target=in_this_context(self._work), args=(effect, job), daemon=True).start()
        self.running[effect.id] = Work(effect, job, timestamp(), time.monotonic())
        return effect

    def stop_all(self) -> None:
        for work in list(self.running.values()):
            work.job.stop.set()

    def wake(self) -> None:
        """End the wait of `reports`. A signal handler may call this."""
        self._reports.put(None)

    def reports(self, wait: float) -> Iterator[Report]:
        """Wait for at most `wait` seconds, and yield all that has been reported by then."""
        with suppress(Empty):
            first = self._reports.get(timeout=wait)
            later = [self._reports.get() for _ in range(self._reports.qsize())]
            yield from filter(None, [first, *later])

    def park(self, work: Work, pause: Pause) -> None:
        if not work.effect.answer:
            self.pauses[work.effect.id] = pause
        if pause.reason in _BEFORE_ANY_WORK and not is_command(work.job.definition):
            (work.job.task_dir / STARTED).unlink(missing_ok=True)

    def _work(self, effect: Effect, job: Job) -> None:
        try:
            self._report(effect, run_in_its_place(job))
        except BaseException as error:
            self._report(effect, error)

    def _report(self, effect: Effect, content: Attempt | TaskResult | BaseException) -> None:
        self._reports.put(Report(effect, content))

    def _cut_off(self, effect: Effect) -> Pause:
        post = post_command(self._run.id, effect.id)
        again = command("harness:resume", "--run-id", self._run.id, "--retry-failed")
        message = f"Task {effect.task_id} was cut off, and its `noRetry` forbids a repeat."
        return Pause("interrupted", message, f"See what it did. Then answer with `{post}`, or repeat it: `{again}`.")
