"""Keep each run's hosts between a server's iterations, where going on gives what a new replay would give."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import BabysitterError
from ..core.paths import project_root
from ..core.workspace import current_environment
from ..journal.hosts.entrypoint import Entrypoint
from ..journal.hosts.host import Hosts

if TYPE_CHECKING:
    from ..journal.replay.iteration import Iteration
    from ..journal.storage.run import Run

MAX_KEPT_HOSTS = 6
"""Each takes some 50 MB and two file descriptors."""


class RunHosts:
    """The hosts of one run, and the iteration that left its process waiting in them."""

    def __init__(self, cwd: Path) -> None:
        self.hosts = Hosts(cwd)
        self.last: Iteration | None = None
        self._surroundings = _surroundings(cwd)
        self._used_at = time.time_ns()

    @property
    def run(self) -> Run | None:
        return self.last.played.run if self.last and self.last.played else None

    def can_serve(self, cwd: Path) -> bool:
        return self._surroundings == _surroundings(cwd) and self.hosts.are_alive

    def take_last(self, run: Run) -> Iteration | None:
        """Return the iteration to go on from, if a new replay of `run` would read what that one has read."""
        last, self.last = self.last, None
        self._used_at = time.time_ns()
        if not (last and last.played):
            return None
        if last.played.run is run and not last.played.baseline.changed_files() and _has_same_results(run):
            return last
        self.hosts.release_all()
        return None

    def prepare_next(self, source: Entrypoint | None) -> bool:
        """Leave the process waiting if that is safe, or else start a new interpreter. Tell whether the run goes on."""
        played = self.last and self.last.played
        if not (played and source) or played.outcome:
            return False
        # A file's checksum is taken after the host has read it, so an edit in between would never be noticed.
        was_edited = any(_changed_since(file, self._used_at) for file in played.baseline.files)
        if was_edited or not (played.can_go_on and played.processes.are_sealed):
            self.last = None
            self.hosts.release_all()
            self.hosts.warm_up(source)
        return True


def _surroundings(cwd: Path) -> object:
    # A host stays in its folder when another folder takes that path.
    inode = os.stat(cwd).st_ino if os.path.isdir(cwd) else None
    return cwd, inode, project_root(cwd), dict(current_environment())


def _changed_since(file: str, moment: int) -> bool:
    with suppress(OSError):
        return os.stat(file).st_ctime_ns >= moment
    return True


def _has_same_results(run: Run) -> bool:
    from ..journal.storage.task_files import check_results, wake_time

    # The TypeScript tool records no checksum for a result.
    if any(effect.status.startswith("resolved") and not effect.result_checksum for effect in run.effects.values()):
        return False
    with suppress(BabysitterError, OSError):
        check_results(run)
        for effect in run.effects.values():
            wake_time(run, effect)  # A replay reads the task of each sleep too.
        return True
    return False


class _Keeper:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: dict[Path, RunHosts] = {}
        """By the run's folder, least recently used first. Hosts that are at work are not here."""
        self._room = MAX_KEPT_HOSTS

    def take(self, run_dir: Path) -> RunHosts | None:
        with self._lock:
            return self._kept.pop(run_dir, None)

    def keep(self, run_dir: Path, kept: RunHosts) -> None:
        with self._lock:
            if rival := self._kept.pop(run_dir, None):
                rival.hosts.release_all()
            self._kept[run_dir] = kept
            self._make_room()

    def close(self) -> None:
        with self._lock:
            self._room = 0
            self._make_room()

    def _make_room(self) -> None:
        while sum(max(kept.hosts.count, 1) for kept in self._kept.values()) > self._room:
            self._kept.pop(next(iter(self._kept))).hosts.release_all()


_keeper: ContextVar[_Keeper | None] = ContextVar("keeper", default=None)


@contextmanager
def keeping_hosts() -> Iterator[None]:
    """Keep the hosts of the runs that are iterated in this block, and end them all when it ends."""
    keeper = _Keeper()
    token = _keeper.set(keeper)
    try:
        yield
    finally:
        _keeper.reset(token)
        keeper.close()


def expect_iteration(run_dir: Path, cwd: Path, source: Entrypoint) -> None:
    """Start the interpreter for a new run's first iteration, if hosts are being kept."""
    if keeper := _keeper.get():
        waiting = RunHosts(cwd)
        waiting.hosts.warm_up(source)
        keeper.keep(run_dir, waiting)


@contextmanager
def hosts_for(run_dir: Path, cwd: Path, source: Entrypoint | None) -> Iterator[RunHosts]:
    """Yield the hosts for one iteration. Afterwards they are kept, inside `keeping_hosts`, or else ended."""
    keeper = _keeper.get()
    lent = keeper.take(run_dir) if keeper else None
    if lent and not lent.can_serve(cwd):
        lent.hosts.release_all()
        lent = None
    lent = lent or RunHosts(cwd)
    lent.hosts.may_be_kept = bool(keeper)
    with ExitStack() as ending:
        ending.enter_context(lent.hosts)
        if source and not lent.last:
            lent.hosts.warm_up(source)
        yield lent
        if keeper and lent.prepare_next(source):
            ending.pop_all()
            keeper.keep(run_dir, lent)
