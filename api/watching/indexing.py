"""Read the library without waiting for an index to be built, so that a page can show how far that is."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from threading import Thread
from typing import Any, NamedTuple, TypeVar

from ...core import report
from ...core.workspace import in_this_context
from .notices import NoticeCollector

Found = TypeVar("Found")
_PATIENCE_SECONDS = 0.3


class IndexProgress(NamedTuple):
    label: str
    percent: int


class LibraryReads:
    """Each read has a thread, which goes on building the index after its caller has left."""

    def __init__(self) -> None:
        self.progress: IndexProgress | None = None
        self._left: tuple[str, Future[Any]] | None = None
        """The read that was last left, and its address. If it fails, the next caller must learn why."""

    def read(self, address: str, work: Callable[[], Found]) -> tuple[Found, list[str]] | IndexProgress:
        """Return what `work` finds with its notices, or else the progress of the build that holds it up."""
        if progress := self.progress:
            return progress
        left, self._left = self._left, None
        if left and left[0] == address and not _has_succeeded(left[1]):
            found = left[1]
        else:
            found = Future[Any]()
            Thread(target=in_this_context(self._fulfil), args=(found, work), daemon=True).start()
        while not wait([found], _PATIENCE_SECONDS).done:
            if progress := self.progress:
                self._left = address, found
                return progress
        return found.result()

    def _fulfil(self, found: Future[Any], work: Callable[[], Any]) -> None:
        reporter = _ProgressKeeper(self)
        with report.reporting_to(reporter):
            try:
                found.set_result((work(), reporter.texts))
            except Exception as error:
                found.set_exception(error)


def _has_succeeded(found: Future[Any]) -> bool:
    return found.done() and not found.exception()


class _ProgressKeeper(NoticeCollector):
    def __init__(self, reads: LibraryReads) -> None:
        super().__init__()
        self._reads = reads

    @contextmanager
    def progress(self, label: str) -> Iterator[report.Advance]:
        def advance(done: float, total: float | None) -> None:
            self._reads.progress = IndexProgress(label, int(100 * done / total) if total else 0)

        try:
            advance(0, None)
            yield advance
        finally:
            self._reads.progress = None
