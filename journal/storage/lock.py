"""A run's lock: ours, which dies with its owner, and the `run.lock` file of the TypeScript tool."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from ...core.clock import timestamp
from ...core.errors import BabysitterError
from ...core.files import close_to_others, json_bytes, read_bytes
from ...core.locks import MAX_WAIT_SECONDS, locked, wait_for
from ...core.workspace import env_var

UNKNOWN_OWNER_SECONDS = 5
"""How long a `run.lock` holds that is still empty, or names a living program that is not the TypeScript tool."""
_OWNER = "babysitter-python"
_CALLER_VARIABLE = "BABYSITTER_HELD_RUN_LOCKS"
_held_files: ContextVar[tuple[Path, ...]] = ContextVar("held_files", default=())


@contextmanager
def locked_run(run_dir: Path, wait: float = MAX_WAIT_SECONDS) -> Iterator[None]:
    file = run_dir / "run.lock"
    if is_held_by_caller(run_dir):
        message = f"Run {run_dir.name} is waiting for this script, so the script cannot change it."
        hint = "Print what the process needs, which `ctx.hook` returns as `output`, and let the process act on it."
        raise BabysitterError("run_busy", message, hint)
    with locked(run_dir, wait=wait):
        # A run that cannot be written can still be read, and a write will name its own failure.
        with suppress(OSError):
            # Version 0.1.0, the TypeScript tool and git leave a run's folder open to other users.
            close_to_others(run_dir)
        with suppress(OSError):
            _acquire_file(file, wait)
        token = _held_files.set((*_held_files.get(), file))
        try:
            yield
        finally:
            _held_files.reset(token)
            with suppress(OSError):
                file.unlink()


def variables_for_script() -> dict[str, str]:
    """Return the variable that tells a script which run locks are held until it ends. Waiting for one would hang."""
    marks = [*env_var(_CALLER_VARIABLE).split(), *filter(None, map(_mark, _held_files.get()))]
    return {_CALLER_VARIABLE: " ".join(marks)} if marks else {}


def is_held_by_caller(run_dir: Path) -> bool:
    """Tell whether the run's lock is held by a command that is waiting for this process, as during `ctx.hook`."""
    marks = env_var(_CALLER_VARIABLE).split()
    return bool(marks) and _mark(run_dir / "run.lock") in marks


def _mark(file: Path) -> str | None:
    """Identify this acquisition of a lock, so that a program which outlives its script waits like any other."""
    with suppress(OSError):
        status = file.stat()
        return f"{status.st_ino}-{status.st_mtime_ns}"
    return None


def _acquire_file(file: Path, wait: float) -> None:
    started = time.monotonic()

    def take() -> bool:
        with suppress(FileExistsError), open(file, "xb") as made:
            made.write(json_bytes({"pid": os.getpid(), "owner": _OWNER, "acquiredAt": timestamp()}))
            return True
        if not _is_held(file, time.monotonic() - started):
            file.unlink(missing_ok=True)
        return False

    wait_for(take, file, wait)


def _is_held(file: Path, waited: float) -> bool:
    age = UNKNOWN_OWNER_SECONDS
    try:
        age = max(waited, time.time() - file.lstat().st_mtime)
        holder = json.loads(read_bytes(file))
        pid = int(holder["pid"])
        # We hold the system's lock, so a `run.lock` that we wrote was left by a killed command.
        if holder.get("owner") == _OWNER or pid < 1:
            return False
        if sys.platform != "win32":
            with suppress(PermissionError):
                os.kill(pid, 0)
    except (ProcessLookupError, OverflowError):
        return False
    except (OSError, ValueError, LookupError, TypeError, RecursionError, BabysitterError):
        return age < 1  # Its owner may be between creating and filling it.
    return age < UNKNOWN_OWNER_SECONDS or _is_typescript_tool(pid)


def _is_typescript_tool(pid: int) -> bool:
    from ...core.process import run_program

    with suppress(OSError):
        command = run_program(["ps", "-ww", "-o", "command=", "-p", str(pid)], timeout=10, max_bytes=2**16).output
        return b"node" in command and b"babysitter" in command
    return False
