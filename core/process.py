"""Find, start and stop other programs. Every child process starts here."""

from __future__ import annotations

import errno
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from subprocess import DEVNULL, PIPE, TimeoutExpired
from typing import IO, Literal, NamedTuple

from .workspace import current_environment, current_folder, env_var

GRACE_SECONDS = 2.0
MAX_PRINTED_BYTES = 64 * 2**20
"""How much a program may print before `run_program` stops it, so that it cannot fill the disk."""

Stream = int | IO[bytes]


def find_program(name: str) -> str | None:
    """Return the path of a program on the workspace's PATH. An absolute `name` is checked as it is.

    Relative entries of PATH are skipped, as the current folder may be a stranger's project.
    """
    suffixes = [""]
    if sys.platform == "win32" and not os.path.splitext(name)[1]:
        suffixes = (env_var("PATHEXT") or ".EXE;.BAT;.CMD").split(";")
    for folder in os.get_exec_path(current_environment()):
        for suffix in suffixes:
            path = os.path.join(folder, name + suffix)
            if os.path.isabs(path) and os.path.isfile(path) and os.access(path, os.X_OK):
                return path
    return None


class Child(subprocess.Popen[bytes]):
    """A running program. Leaving its `with` block, or `close`, stops it if it still runs.

    `folder` and `environment` default to the workspace's. A program that is not found raises `FileNotFoundError`.
    Its own children are stopped with it, unless `own_group` is off, which lets it ask questions at our terminal.
    A `guarded` child's group is killed even if we are killed first. If its `stdin` is a pipe, it must wait for input.
    """

    def __init__(
        self,
        command: Sequence[str],
        *,
        folder: Path | None = None,
        environment: Mapping[str, str] | None = None,
        stdin: Stream = DEVNULL,
        stdout: Stream = PIPE,
        stderr: Stream = PIPE,
        own_group: bool = True,
        guarded: bool = False,
    ) -> None:
        program = command[0] if os.path.isabs(command[0]) else find_program(command[0])
        if not program:
            raise FileNotFoundError(errno.ENOENT, "No such program on the PATH", command[0])
        with suppress(FileNotFoundError):  # Our own folder may have been deleted.
            folder = current_folder() / (folder or "")
        self._has_group = own_group and sys.platform != "win32"
        self._is_guarded = False
        start = partial(
            super().__init__,
            [program, *command[1:]],
            cwd=folder,
            env=current_environment() if environment is None else environment,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=self._has_group,
        )
        if guarded and self._has_group:
            _guard().watch(self, start, waits_for_input=stdin == PIPE)
            self._is_guarded = True
        else:
            start()

    def __exit__(self, *_: object) -> None:
        self.close()

    def wait(self, timeout: float | None = None) -> int:
        # A program ends just after it closes its output. Given a timeout, Popen would sleep far longer than that.
        for _ in range(10 if timeout else 0):
            if self.poll() is None:
                time.sleep(0.000_05)
        return super().wait(timeout)

    def stop(self, grace: float = GRACE_SECONDS) -> None:
        """Ask the group to end, and kill what is left of it after at most `grace` seconds. Any thread may call this.

        What a program left running when it ended by itself is not touched.
        """
        if self.poll() is not None:
            return
        if grace:
            self._signal(force=False)
            with suppress(TimeoutExpired):
                self.wait(grace)
        self._signal(force=True)
        self.wait()

    def kill_group(self) -> None:
        """Kill the group without waiting, even if the program has ended and its children still hold its pipes."""
        if self.returncode is None:
            self._signal(force=True)

    def close(self) -> None:
        """Stop the program if it still runs, and release its guard and its pipes."""
        self.stop()
        if self._is_guarded:
            self._is_guarded = False
            _guard().forget(self.pid)
        for stream in (self.stdin, self.stdout, self.stderr):
            if stream:
                with suppress(OSError):
                    stream.close()

    def _signal(self, *, force: bool) -> None:
        with suppress(OSError):
            if self._has_group and sys.platform != "win32":
                os.killpg(self.pid, signal.SIGKILL if force else signal.SIGTERM)
            elif force:
                self.kill()
            else:
                self.terminate()


class _Guard:
    """One shell for all guarded groups. A busy child cannot notice that we died, but this does, as its input ends."""

    _SCRIPT = 'while read -r line; do groups=$line; done; for group in $groups; do kill -s KILL -- "-$group"; done'

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._groups: list[int] = []
        self._shell: Child | None = None

    def watch(self, child: Child, start: Callable[..., None], *, waits_for_input: bool) -> None:
        """Start the child, in such a way that it does no work before the shell knows its group."""
        with self._lock:
            try:
                if waits_for_input:
                    start()
                else:
                    # The forked child holds the shell's input open, and names its own group before it executes. That
                    # write takes no lock, so it is safe beside threads. A fork costs more than the usual start.
                    self._start_shell()
                    start(preexec_fn=lambda: self._send([*self._groups, os.getpid()]))
                self._groups.append(child.pid)
            finally:
                self._update_shell()

    def forget(self, group: int) -> None:
        with self._lock:
            self._groups.remove(group)
            self._update_shell()

    def _start_shell(self) -> None:
        if not self._shell or self._shell.poll() is not None:
            self._shell = Child(["/bin/sh", "-c", self._SCRIPT], stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL)

    def _update_shell(self) -> None:
        if self._groups:
            self._start_shell()
            self._send(self._groups)
        elif self._shell:
            self._shell.stop(grace=0)
            self._shell.close()
            self._shell = None

    def _send(self, groups: list[int]) -> None:
        assert self._shell and self._shell.stdin
        with suppress(OSError):
            os.write(self._shell.stdin.fileno(), " ".join(map(str, groups)).encode() + b"\n")


_guards: dict[int, _Guard] = {}


def _guard() -> _Guard:
    """Return this process's guard, which a forked copy of it must not share."""
    return _guards.setdefault(os.getpid(), _Guard())


class Finished(NamedTuple):
    exit_code: int | None
    """None if the program was stopped."""
    stopped_for: Literal["time", "output"] | None
    output: bytes
    """The start of its standard output."""
    truncated: bool
    """Whether its standard output was longer than `output`."""
    errors: bytes
    """The end of its standard error."""


def run_program(
    command: Sequence[str],
    *,
    timeout: float,
    max_bytes: int,
    stdin: bytes = b"",
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
    merge_output: bool = False,
    own_group: bool = True,
) -> Finished:
    """Run a program for at most `timeout` seconds, and keep `max_bytes` of each output.

    With `merge_output`, all that it prints goes to `errors`.
    """
    from tempfile import TemporaryFile

    # Files, not pipes: a program may ignore its input, print without end, or leave a child running.
    with TemporaryFile() as given, TemporaryFile() as output, TemporaryFile() as errors:
        given.write(stdin)
        given.seek(0)
        with Child(
            command,
            folder=folder,
            environment=environment,
            stdin=given,
            stdout=errors if merge_output else output,
            stderr=errors,
            own_group=own_group,
        ) as child:
            stopped_for = _wait_within_limits(child, timeout, output, errors)
            if stopped_for == "output":
                child.stop(grace=0)
        output.seek(0)
        errors.seek(max(0, _size(errors) - max_bytes))
        exit_code = None if stopped_for else child.returncode
        return Finished(
            exit_code, stopped_for, output.read(max_bytes), _size(output) > max_bytes, errors.read(max_bytes)
        )


def _wait_within_limits(child: Child, timeout: float, *outputs: IO[bytes]) -> Literal["time", "output"] | None:
    """Wait for the child to end. If it passes a limit first, return which."""
    deadline = time.monotonic() + timeout
    while True:
        with suppress(TimeoutExpired):
            child.wait(0.05)
            return None
        if sum(map(_size, outputs)) > MAX_PRINTED_BYTES:
            return "output"
        if time.monotonic() > deadline:
            return "time"


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size
