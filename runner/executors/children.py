"""Run a task's program within its limits, with its output in files."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from subprocess import TimeoutExpired
from threading import Event
from typing import IO, Any, Literal

from ...core.process import Child

STOP_GRACE_SECONDS = 5
"""How long a stopped task's programs have between SIGTERM and SIGKILL."""
_POLL_SECONDS = 0.05

CutOff = Literal["stop", "time", "output"]


class TaskChild(Child):
    """A guarded program that adds its standard output and error to `logs`, which are open for appending."""

    def __init__(self, words: Sequence[str], logs: Sequence[IO[bytes]], **options: Any) -> None:
        self._starts = {log: _size(log) for log in logs}
        super().__init__(words, stdout=logs[0], stderr=logs[1], guarded=True, **options)

    def finish(self, seconds: float, max_bytes: int, stop: Event) -> CutOff | None:
        """Wait for the program to end. If it has to be stopped, return why."""
        with self:
            cut_off = self._watch(time.monotonic() + seconds, max_bytes, stop)
            if cut_off == "stop":
                self.stop(STOP_GRACE_SECONDS)
        return cut_off

    def printed(self, kept_bytes: int) -> list[str]:
        """Return the end of its standard output, and that of its standard error."""
        for log, start in self._starts.items():
            log.seek(max(start, _size(log) - kept_bytes))
        return [log.read(kept_bytes).decode(errors="replace") for log in self._starts]

    def _watch(self, deadline: float, max_bytes: int, stop: Event) -> CutOff | None:
        while True:
            with suppress(TimeoutExpired):
                self.wait(_POLL_SECONDS)
                return None
            if stop.is_set():
                return "stop"
            if time.monotonic() > deadline:
                return "time"
            if sum(_size(log) - start for log, start in self._starts.items()) > max_bytes:
                return "output"


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size
