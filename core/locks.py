"""Locks between processes. The system releases one when its owner dies."""

from __future__ import annotations

import errno
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from io import FileIO
from pathlib import Path
from zlib import adler32, crc32

from . import report
from .errors import BabysitterError
from .files import make_folder
from .paths import state_dir

QUIET_WAIT_SECONDS = 1
MAX_WAIT_SECONDS = 900
_POLL_SECONDS = 0.01

# The system's lock is the whole process's, and ends when any of its threads closes the file. So one thread at a time
# may open it. The process id in the key keeps a forked child from inheriting a turn.
_turns: dict[tuple[int, str], int] = {}


def locked(
    subject: Path, *, wait: float = MAX_WAIT_SECONDS, busy: BabysitterError | None = None
) -> AbstractContextManager[None]:
    """Hold the lock for the file or folder `subject` across a whole read-change-write. A thread may nest it.

    Lock files live in the state folder, so that none appears in a project. `busy` replaces `lock_timeout`.
    """
    return _holding(_file_name(subject), subject, wait, busy)


def is_locked(subject: Path) -> bool:
    """Tell whether any command, this one included, holds the lock for `subject`."""
    file = os.path.realpath(state_dir() / "locks" / _file_name(subject))
    if (os.getpid(), file) in _turns:
        return True
    if not os.path.exists(file):
        return False
    try:
        with locked(subject, wait=0):
            return False
    except BabysitterError:
        return True


def _file_name(subject: Path) -> str:
    # Checksums spare us the loading of OpenSSL. Two subjects with the same ones would only share a lock.
    name = os.fsencode(os.path.normcase(os.path.realpath(subject)))
    return f"{crc32(name):08x}{adler32(name):08x}.lock"


def free_abandoned_locks() -> None:
    """Delete the lock files that killed commands left."""
    for file in (state_dir() / "locks").glob("*.lock"):
        with suppress(BabysitterError, OSError), _holding(file.name, file, wait=0):
            pass


@contextmanager
def _holding(name: str, subject: Path, wait: float, busy: BabysitterError | None = None) -> Iterator[None]:
    folder = state_dir() / "locks"
    file = os.path.realpath(folder / name)
    turn, thread = (os.getpid(), file), threading.get_ident()
    if _turns.get(turn) == thread:
        yield
        return
    make_folder(folder)
    held = ExitStack()

    def take() -> bool:
        while _turns.setdefault(turn, thread) == thread:
            held.close()
            opened = held.enter_context(open(file, "ab", buffering=0))  # noqa: SIM115
            if not _try_lock(opened):
                return False
            # The last holder may have deleted the file after we opened it. Others would then lock a new one.
            if _is_still_at(file, opened):
                return True
        return False

    try:
        with held:
            wait_for(take, subject, wait, busy)
            try:
                yield
            finally:
                with suppress(OSError):
                    os.unlink(file)
    finally:
        if _turns.get(turn) == thread:
            del _turns[turn]


def _try_lock(opened: FileIO) -> bool:
    """Lock the file until it is closed. A lock library would add a tenth to each command that writes."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(opened.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.lockf(opened, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    except OSError as error:
        hint = "Set BABYSITTER_GLOBAL_STATE_DIR to a folder on a disk that has file locks."
        raise BabysitterError("FS_ERROR", f"{opened.name} cannot be locked: {error}.", hint) from None
    return True


def _is_still_at(path: str, opened: FileIO) -> bool:
    try:
        return os.path.samestat(os.stat(path), os.fstat(opened.fileno()))
    except FileNotFoundError:
        return False


@contextmanager
def unless_read_only(lock: AbstractContextManager[object]) -> Iterator[None]:
    """Hold `lock` for a check that changes nothing, or go without it where it cannot be written."""
    with ExitStack() as held:
        try:
            held.enter_context(lock)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
                raise
        yield


def wait_for(
    take: Callable[[], bool], subject: Path, wait: float = MAX_WAIT_SECONDS, busy: BabysitterError | None = None
) -> None:
    """Try to `take` a lock on `subject` until that succeeds, and tell the user once the wait is long."""
    started, announced = time.monotonic(), False
    while not take():
        waited = time.monotonic() - started
        if waited >= wait:
            raise busy or BabysitterError(
                "lock_timeout",
                f"Another babysitter command is still using {subject} after {wait:g} seconds.",
                "Let it finish or stop it, then run this command again.",
            )
        if waited > QUIET_WAIT_SECONDS and not announced:
            report.note(f"Waiting for another babysitter command to finish with {subject}")
            announced = True
        time.sleep(_POLL_SECONDS * (5 if announced else 1))
