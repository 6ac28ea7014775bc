"""Run a task's program within its limits, with its output in files."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from selectors import EVENT_READ, DefaultSelector
from subprocess import DEVNULL, PIPE, TimeoutExpired
from threading import Event, Thread
from typing import IO, Any, Literal

from ...core.harnesses import HARNESSES
from ...core.process import GRACE_SECONDS, Child, find_program
from ...core.workspace import current_environment
from ...harness.detect import SHARED_VARIABLES

LOG_NAMES = ("stdout.log", "stderr.log")
STOP_GRACE_SECONDS = 5
"""How long a stopped task's programs have between SIGTERM and SIGKILL."""
_POLL_SECONDS = 0.05
_PIPE_BYTES = 2**20
"""The most that a pipe holds, so that one read empties it."""

CutOff = Literal["stop", "time", "output"]


class TaskChild(Child):
    """A guarded program that adds its standard output and error to the files `LOG_NAMES` in `log_dir`.

    A script needs to be `piped`, as `echo >/dev/stderr` would empty a file. Node programs are better off with the files
    themselves, as `process.exit` drops what a pipe has not yet taken.
    """

    def __init__(self, words: Sequence[str], log_dir: Path, *, piped: bool = False, **options: Any) -> None:
        logs = [log_dir / name for name in LOG_NAMES]
        with open(logs[0], "ab") as output, open(logs[1], "ab") as errors:
            self._starts = {log: log.stat().st_size for log in logs}
            stdout, stderr = (PIPE, PIPE) if piped and sys.platform != "win32" else (output, errors)
            super().__init__(words, stdout=stdout, stderr=stderr, guarded=True, **options)
        self._pipes = {pipe: log for pipe, log in zip((self.stdout, self.stderr), logs, strict=True) if pipe}

    def finish(self, seconds: float, max_bytes: int, stop: Event) -> CutOff | None:
        """Wait for the program to end. If it has to be stopped, return why."""
        with self:
            cut_off = self._watch(time.monotonic() + seconds, max_bytes, stop)
            self.stop(STOP_GRACE_SECONDS if cut_off == "stop" else GRACE_SECONDS)
            # The first read takes the last output, and the second finds the pipe's end.
            self._copy_output(0)
            self._copy_output(0)
            for pipe, log in self._pipes.items():
                _keep_copying(pipe, log)
        return cut_off

    def printed(self, kept_bytes: int) -> list[str]:
        """Return the end of its standard output, and that of its standard error."""
        return [_end_of(log, max(start, log.stat().st_size - kept_bytes)) for log, start in self._starts.items()]

    def _watch(self, deadline: float, max_bytes: int, stop: Event) -> CutOff | None:
        while True:
            self._copy_output(_POLL_SECONDS)
            if self.poll() is not None:
                return None
            if not self._pipes:
                with suppress(TimeoutExpired):
                    self.wait(_POLL_SECONDS)
                    return None
            if stop.is_set():
                return "stop"
            if time.monotonic() > deadline:
                return "time"
            if sum(log.stat().st_size - start for log, start in self._starts.items()) > max_bytes:
                return "output"

    def _copy_output(self, wait: float) -> None:
        """Move what is in the pipes to the logs, and forget each pipe that has ended."""
        if not self._pipes:
            return
        with DefaultSelector() as selector:
            for pipe in self._pipes:
                selector.register(pipe, EVENT_READ, pipe)
            ready = [key.data for key, _ in selector.select(wait)]
        for pipe in ready:
            if output := os.read(pipe.fileno(), _PIPE_BYTES):
                with open(self._pipes[pipe], "ab") as log:
                    log.write(output)
            else:
                del self._pipes[pipe]


def child_environment() -> dict[str, str]:
    """Return the environment for a task's programs. They must not act as the session that started the runner."""
    session = {*SHARED_VARIABLES, *(name for harness in HARNESSES.values() for name in harness.session_variables)}
    return {name: value for name, value in current_environment().items() if name not in session}


def _keep_copying(pipe: IO[bytes], log: Path) -> None:
    """Leave a program to read the pipe of a job in the background, which would die of its closing."""
    with open(log, "ab") as file:
        copier = Child([find_program("cat") or "/bin/cat"], folder=log.parent, stdin=pipe, stdout=file, stderr=DEVNULL)
    Thread(target=copier.wait, daemon=True).start()


def _end_of(log: Path, start: int) -> str:
    with open(log, "rb") as file:
        file.seek(start)
        return file.read().decode(errors="replace")
