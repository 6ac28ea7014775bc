"""Spread jobs over the processor's cores, where that is both safe and cheap."""

from __future__ import annotations

import marshal
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import IO, Any, TypeVar

MAX_WORKERS = 4
_SIGKILL = 9
"""As POSIX fixes it. Importing `signal` would cost every search of a large library."""

Result = TypeVar("Result")


def workers() -> int:
    """Count the usable cores. Only a fork starts fast enough, and it is safe only on Linux with a single thread."""
    if sys.platform == "linux":
        with suppress(OSError):
            if len(os.listdir("/proc/self/task")) == 1:
                return min(MAX_WORKERS, len(os.sched_getaffinity(0)))
    return 1


def run_all(jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    """Run the first job here and each other one in a child. Give at most `workers()` jobs, which return plain data.

    A job whose child fails is repeated here, so that its error is raised as usual.
    """
    with ExitStack() as children:
        pipes = [_start(job, children) for job in jobs[1:]]
        results = [jobs[0]()]
        for job, pipe in zip(jobs[1:], pipes, strict=True):
            try:
                results.append(marshal.loads(pipe.read()))
            except (EOFError, ValueError):
                results.append(job())
        return results


def _start(job: Callable[[], Any], children: ExitStack) -> IO[bytes]:
    reading, writing = os.pipe()
    with open(writing, "wb") as answer, suppress(OSError):
        if child := os.fork():
            children.callback(_end, child)
        else:
            try:
                os.close(reading)
                marshal.dump(job(), answer)
                answer.close()
            finally:
                os._exit(0)
    return children.enter_context(open(reading, "rb"))


def _end(child: int) -> None:
    with suppress(ChildProcessError):
        if not os.waitpid(child, os.WNOHANG)[0]:
            os.kill(child, _SIGKILL)
            os.waitpid(child, 0)
