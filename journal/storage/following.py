"""Keep a run in memory for as long as it is driven, and read only what other commands add to its journal."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ...core.errors import BabysitterError
from .events import event_names, mark_head, read_named_events
from .lock import locked_run
from .run import Run, read_run

_MARK_SECONDS = 0.2


class FollowedRun:
    """One thread of one program may follow a run, as two would give the journal's folder the same stamp."""

    def __init__(self, run_dir: Path) -> None:
        self.run = read_run(run_dir)
        self._journal = os.path.join(run_dir, "journal")
        self._stamp: int | None = None
        self._is_writing = False
        self._marked, self._marked_at = len(self.run.events), 0.0

    def has_news(self) -> bool:
        """Tell whether another command may have written since the last `writing`. This takes no lock."""
        return os.stat(self._journal).st_mtime_ns != self._stamp

    @contextmanager
    def writing(self) -> Iterator[Run]:
        """Catch up with the journal, and hold the run's lock while the block changes it. Blocks may be nested."""
        run = self.run
        if self._is_writing:
            yield run
            return
        with locked_run(run.dir):
            if self.has_news():
                self._read_new_events()
            self._is_writing = True
            try:
                yield run
            finally:
                self._is_writing = False
            if time.monotonic() - self._marked_at > _MARK_SECONDS:
                self.mark_head()
            self._leave_stamp()

    def mark_head(self) -> None:
        """Note the journal's length, inside `writing`. Between quick writes, that block leaves it for later."""
        if len(self.run.events) > self._marked:
            self._marked, self._marked_at = len(self.run.events), time.monotonic()
            mark_head(self.run.dir, self._marked)

    def _read_new_events(self) -> None:
        run = self.run
        names, known = event_names(run.dir), len(run.events)
        if names[known - 1 : known] != [run.events[-1].filename]:
            raise self._rewritten()
        for event in read_named_events(run.dir, names[known:]):
            if event.seq != len(run.events) + 1:
                raise self._rewritten()
            run.apply(event)

    def _leave_stamp(self) -> None:
        """Set the folder's time back a little. A later write then changes it, even within one tick of the clock."""
        with suppress(OSError):
            written = os.stat(self._journal)
            if written.st_mtime_ns == self._stamp:
                return
            self._stamp = None
            os.utime(self._journal, ns=(written.st_atime_ns, written.st_mtime_ns - 1))
            if (stamp := os.stat(self._journal).st_mtime_ns) < written.st_mtime_ns:
                self._stamp = stamp

    def _rewritten(self) -> BabysitterError:
        message = f"The journal of run {self.run.id} was rewritten while the run was being driven."
        return BabysitterError("run_changed", message, "Resume the run, which reads the journal again.")
