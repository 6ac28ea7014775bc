"""The child processes that execute process code. A host decides nothing: it reports, and is told.

Each message is one line of JSON. After `start`, a host sends:

- `call`: the process called `ctx`. The reply is empty, an `error`, or `build` if the call is new and has a builder.
- `built` or `unbuilt`: what that builder returned, or that it threw. The reply to `built` may be `build` again.
- `idle`: nothing more can happen, with the `outcome` if there is one. The reply settles one call, is a `build`
  that was held back, or is `clean`. An answer's `watch` lists the rejections in it.
- `log`, `print`, and `read` for a watched rejection, which need no reply.
- `loaded`, `unloadable`, `outdated` and `cleaned`, which are its last.

After an answer that says `callsAreRecorded`, and until the next `idle`, a host may take the reply to each call to be
empty. It marks such a call with `wentOn`, and gets no reply.

`call` and `idle` list the process's own `files` whenever it has loaded more.
"""

from __future__ import annotations

import json
import os
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import PIPE, STDOUT
from threading import Timer
from typing import IO, Any, Self, cast

from ...core import report
from ...core.errors import BabysitterError
from ...core.process import Child, find_program
from ...core.settings import seconds
from ...core.workspace import current_environment, env_var
from .entrypoint import Entrypoint

TIMEOUT_VARIABLE = "BABYSITTER_PROCESS_TIMEOUT"
DEFAULT_TIMEOUT_SECONDS = 300
TRIAL_VARIABLE = "BABYSITTER_TRIAL_NOTES"
"""Set by `process:test`, to the file where hosts note each forgotten `await`, as one line of JSON."""
MAX_MESSAGE_BYTES = 64 * 2**20
MAX_PRINTED_LINES = 200
MAX_PRINTED_LINE_LENGTH = 2000
_NODE_FLAGS = ("--experimental-vm-modules", "--experimental-import-meta-resolve", "--no-warnings")


class Hosts:
    """The hosts of one run, which end together. In each iteration they share a time limit."""

    def __init__(self, cwd: Path) -> None:
        self.cwd = cwd
        self.limit = seconds(TIMEOUT_VARIABLE, DEFAULT_TIMEOUT_SECONDS)
        self.expired = False
        self.may_be_kept = False
        """Whether a server would keep these hosts if they are sealed, which they then have to find out."""
        self.printed: deque[str] = deque(maxlen=MAX_PRINTED_LINES)
        self._started: list[Host] = []
        self._warm: dict[bool, Host] = {}
        """The hosts that have yet to be given a process, by whether they run Python."""
        self._timer: Timer | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            self.kill_groups()
        self.release_all()
        self._rest()

    @contextmanager
    def working(self) -> Iterator[None]:
        """Apply the time limit to this block alone. It is for hosts that wait between iterations."""
        self._start_timer()
        try:
            yield
        except BaseException:
            self.kill_groups()
            raise
        finally:
            self._rest()

    def _start_timer(self) -> None:
        if not self._timer:
            self._timer = Timer(self.limit, self._expire)
            self._timer.daemon = True
            self._timer.start()

    def _rest(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        while self.printed:
            report.note(self.printed.popleft())

    @property
    def count(self) -> int:
        return len(self._started)

    @property
    def are_alive(self) -> bool:
        return not self.expired and all(host.process.poll() is None for host in self._started)

    def warm_up(self, source: Entrypoint) -> None:
        """Start the interpreter for a process like `source` ahead of time. It runs nothing until it is told to."""
        if source.is_python not in self._warm:
            with suppress(BabysitterError):
                self._warm[source.is_python] = self._spawn(source)

    def start(self, source: Entrypoint, **message: Any) -> Host:
        host = self._warm.pop(source.is_python, None) or self._spawn(source)
        host.source = source
        self._start_timer()
        message["mayBeKept"] = self.may_be_kept
        host.send({"file": source.file, "exportName": source.export, "trial": env_var(TRIAL_VARIABLE), **message})
        return host

    def release(self, host: Host) -> None:
        """End a host and close its files. Programs that its process has started go on."""
        self._started.remove(host)
        host.process.kill()
        host.process.wait()
        host.process.close()

    def release_all(self) -> None:
        self._warm.clear()
        for host in list(self._started):
            self.release(host)

    def _spawn(self, source: Entrypoint) -> Host:
        self._started.append(Host(source, self))
        if self.expired:
            self.kill_groups()
        return self._started[-1]

    def _expire(self) -> None:
        self.expired = True
        self.kill_groups()

    def kill_groups(self) -> None:
        for host in list(self._started):
            host.process.kill_group()


class Host:
    def __init__(self, source: Entrypoint, group: Hosts) -> None:
        self.source, self._group = source, group
        self.last_size = 0
        """The length in bytes of the last message received."""
        self._mark = os.urandom(8).hex().encode()
        variables = dict(current_environment())
        if source.is_python:
            variables["PYTHONHASHSEED"] = "0"  # The order of a set of strings must replay too.
        command = [*_command(source), self._mark.decode()]
        self.process = Child(command, folder=group.cwd, environment=variables, stdin=PIPE, stderr=STDOUT, guarded=True)
        self._in, self._out = cast(IO[bytes], self.process.stdin), cast(IO[bytes], self.process.stdout)

    def send(self, message: dict[str, Any]) -> None:
        # If the host is gone, the next read says why.
        with suppress(OSError):
            self._in.write(json.dumps(message).encode() + b"\n")
            self._in.flush()

    def receive(self) -> dict[str, Any]:
        while line := self._out.readline(MAX_MESSAGE_BYTES):
            noise, _, text = line.partition(self._mark)
            if noise:
                self._print(noise.decode(errors="replace"))
            if not text:
                continue
            message = self._parse(text)
            if message["op"] == "print":
                self._print(message["text"])
            elif message["op"] == "unloadable":
                error = message["error"]
                cause = f"{self.source.file} cannot be loaded: {error['name']}: {error['message']}"
                raise BabysitterError("process_unloadable", cause, "Correct the process, then run the command again.")
            elif message["op"] == "outdated":
                raise _needs_node(self.source, f"this is Node {message['version']}")
            else:
                self.last_size = len(text)
                return message
        raise self._ended()

    def _parse(self, text: bytes) -> dict[str, Any]:
        try:
            return json.loads(text.decode())
        except (ValueError, RecursionError):
            if self._group.expired:
                raise self._ended() from None
            raise BabysitterError(
                "too_large",
                f"{self.source.file} passed a value that is over {MAX_MESSAGE_BYTES:,} bytes or nested too deeply.",
                "Put the data in a file, and pass its path instead.",
            ) from None

    def _print(self, text: str) -> None:
        self._group.printed.extend(line[:MAX_PRINTED_LINE_LENGTH] for line in text.splitlines()[-MAX_PRINTED_LINES:])

    def _ended(self) -> BabysitterError:
        if self._group.expired:
            return BabysitterError(
                "process_timeout",
                f"{self.source.file} was stopped after running for {self._group.limit:g} seconds.",
                f"Look for an endless loop, move long work into a task, or raise {TIMEOUT_VARIABLE}.",
            )
        return BabysitterError(
            "process_exited",
            f"{self.source.file} ended its interpreter with exit code {self.process.wait()} before it returned.",
            "A process must return or throw. Correct it, then run the command again.",
        )


def check_loads(source: Entrypoint, hosts: Hosts) -> None:
    """Import the module without calling the process, and end the hosts."""
    with hosts:
        host = hosts.start(source, check=True, now=0, seed="")
        while (message := host.receive())["op"] != "loaded":
            pass
    if source.export and message["exportName"] != source.export:
        report.warn(f"{source.file} has no export {source.export!r}, so its {message['exportName']!r} export is used.")


def _command(source: Entrypoint) -> list[str]:
    if source.is_python:
        return [sys.executable, "-P", "-B", "-X", "utf8", "-m", f"{__package__}.python_host"]
    if not (node := find_program("node")):
        raise _needs_node(source, "there is no `node` on the PATH")
    return [node, *_NODE_FLAGS, os.path.join(os.path.dirname(__file__), "node", "start.cjs")]


def _needs_node(source: Entrypoint, cause: str) -> BabysitterError:
    return BabysitterError(
        "node_missing",
        f"{source.file} needs Node 20 or later, but {cause}.",
        "Install Node from https://nodejs.org, then run the command again. Python processes do not need it.",
    )
