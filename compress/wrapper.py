"""Run a command without a shell, and print its shortened output. Its input, signals and exit code pass through."""

from __future__ import annotations

import errno
import os
import signal
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from subprocess import PIPE, STDOUT
from typing import IO, BinaryIO

from ..core import report
from ..core.paths import absolute
from ..core.process import Child
from ..core.shell import shell_line
from .output import compress_output
from .rules.shorten import LONGEST_OUTPUT

_TYPED = ("SIGINT", "SIGQUIT")
_PASSED_ON = (*_TYPED, "SIGTERM", "SIGHUP")
_POLL_SECONDS = 0.05


def run_compressed(words: Sequence[str]) -> int:
    """Return the exit code that a shell would give."""
    program = str(absolute(words[0])) if os.sep in words[0] else words[0]
    errors = STDOUT if _streams_are_merged() else PIPE
    try:
        child = Child([program, *words[1:]], stdin=sys.stdin.buffer, stderr=errors, own_group=False)
    except OSError as error:
        report.note(f"{words[0]}: {error.strerror}")
        return 127 if error.errno == errno.ENOENT else 126
    was_stopped = False

    def pass_on(number: int, frame: object) -> None:
        nonlocal was_stopped
        was_stopped = True
        # The terminal sends Ctrl-C to the child too, and many programs skip their cleanup at a second one.
        if not (signal.Signals(number).name in _TYPED and _is_in_foreground()):
            child.send_signal(number)

    for name in _PASSED_ON:
        if number := getattr(signal, name, None):
            signal.signal(number, pass_on)
    pipes = ((child.stdout, sys.stdout.buffer), (child.stderr, sys.stderr.buffer))
    streams = [_Held(source, target) for source, target in pipes if source]
    pool = ThreadPoolExecutor(len(streams))
    reading = [pool.submit(stream.read) for stream in streams]
    code = child.wait()
    # What the command left running may hold its pipes open. After a signal, we do not wait for that.
    while wait(reading, _POLL_SECONDS).not_done and not was_stopped:
        pass
    exit_code = 128 - code if code < 0 else code
    for stream in streams:
        stream.print(shell_line(*words), exit_code)
    return exit_code


def _streams_are_merged() -> bool:
    """Tell whether our output and errors go to one place, as after `2>&1`. Only one pipe keeps their order."""
    output, errors = os.fstat(1), os.fstat(2)
    # Windows gives every pipe the number 0.
    return bool(output.st_ino) and os.path.samestat(output, errors)


def _is_in_foreground() -> bool:
    """Tell whether a key that is typed at a terminal signals our process group."""
    for descriptor in (0, 1, 2):
        with suppress(OSError, AttributeError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False


class _Held:
    """One stream of the child. It is held until the end, unless it grows too long to shorten."""

    def __init__(self, source: IO[bytes], target: BinaryIO) -> None:
        self._source, self._target = source, target
        self._held: bytearray | None = bytearray()

    def read(self) -> None:
        # Closing the pipe when our own reader has gone tells the child, as it would without us.
        with self._source:
            while chunk := os.read(self._source.fileno(), 65536):
                if self._held is not None:
                    self._held += chunk
                    if len(self._held) <= LONGEST_OUTPUT:
                        continue
                    chunk, self._held = bytes(self._held), None
                self._target.write(chunk)
                self._target.flush()

    def print(self, line: str, exit_code: int) -> None:
        if self._held:
            text = compress_output(self._held.decode(errors="surrogateescape"), line, exit_code)["output"]
            self._target.write(text.encode(errors="surrogateescape"))
            self._target.flush()
