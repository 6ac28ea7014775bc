"""Show a driven run: a line for each finished task, a live line at a terminal, and `--events`."""

from __future__ import annotations

import threading
import time
from contextlib import AbstractContextManager, suppress
from typing import Any

from ..core.errors import BabysitterError
from ..core.report import Advance, Reporter
from ..core.text import mask_credentials, one_line, shortened, some_of
from ..journal.storage.run import Effect, Run
from ..journal.storage.task_files import read_result, read_task, result_value
from .definitions import question_of
from .results import OpenTask

_REDRAW_SECONDS = 0.1
_SHOWN_ERROR_LINES = 8


def title_of(run: Run, effect: Effect) -> str:
    """Name a task for people. A breakpoint without a label goes by its question."""
    title = effect.request.data.get("label") or effect.task_id
    if effect.kind == title == "breakpoint":
        with suppress(BabysitterError):
            asked = question_of(read_task(run, effect))
            title = asked.get("title") or asked.get("question") or title
    return shortened(one_line(str(title)), 100)


def named_task(run: Run, effect: Effect) -> OpenTask:
    return OpenTask(effectId=effect.id, taskId=effect.task_id, kind=effect.kind, title=title_of(run, effect))


def _is_approved(run: Run, effect: Effect) -> bool:
    answer = result_value(run, read_result(run, effect))
    return isinstance(answer, dict) and answer.get("approved") is True


class RunProgress(Reporter):
    """The reporter while a run is driven. It says each warning once, and holds lines back while a question is open."""

    def __init__(self, outer: Reporter, *, events: bool) -> None:
        self._outer, self._events = outer, events
        self.verbose, self.shows_progress = outer.verbose, outer.shows_progress
        self._lock = threading.RLock()
        self._warned: set[str] = set()
        self._held: list[tuple[str, str]] | None = None
        self._started = self._drawn = time.monotonic()

    def say(self, level: str, text: str) -> None:
        with self._lock:
            if level == "warning":
                if text in self._warned:
                    return
                self._warned.add(text)
            if self._held is not None:
                self._held.append((level, text))
                return
            # A closed terminal or pipe is no reason to drop the work.
            with suppress(OSError):
                self._outer.say(level, text)

    def progress(self, label: str) -> AbstractContextManager[Advance]:
        return Reporter().progress(label)

    def status(self, text: str) -> None:
        with self._lock, suppress(OSError):
            self._outer.status(text)

    def step(self, status: str, task: OpenTask | None = None, **more: Any) -> None:
        if not self._events:
            return
        fields = {"phase": "2", "status": status}
        if task:
            fields |= {"effectId": task["effectId"], "effectKind": task["kind"], "effectTitle": task["title"]}
        with self._lock, suppress(OSError):
            self._outer.event(fields | more)

    def finished(self, run: Run, effect: Effect, failure: str | None, seconds: float | None) -> None:
        """Report a closed task. `seconds` is None if this driver did not do it."""
        status = effect.status.removeprefix("resolved_")
        task = named_task(run, effect)
        self.step("effect", task, effectStatus=status)
        word = "failed" if failure or status == "error" else status
        if effect.kind == "breakpoint" and status == "ok":
            word = "approved" if _is_approved(run, effect) else "rejected"
        took = "" if seconds is None else f" ({seconds:.1f} s)"
        lines = [f"{word:<9} {task['title']}{took}", *(failure or "").strip().splitlines()[-_SHOWN_ERROR_LINES:]]
        self.say("note", mask_credentials("\n          ".join(shortened(line, 300) for line in lines)))

    def show(self, done: int, running: list[str], waiting: str) -> None:
        now = time.monotonic()
        if not self.shows_progress or self._held is not None or now - self._drawn < _REDRAW_SECONDS:
            return
        self._drawn = now
        minutes, seconds = divmod(int(now - self._started), 60)
        doing = f"running: {some_of(running, 3)}" if running else waiting
        self.status(mask_credentials(f"{minutes}:{seconds:02}  {done:,} done, {doing}"))

    def hold(self, prompt: str) -> None:
        """Show a prompt, and keep every other line from breaking into it until `release`."""
        with self._lock:
            self.status(prompt)
            self._held = self._held or []

    def release(self) -> None:
        with self._lock:
            held, self._held = self._held or [], None
            self.status("")
            for level, text in held:
                self._outer.say(level, text)
