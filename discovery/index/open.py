"""Each source's index, in the state folder. Opening one makes it current."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, TypedDict, TypeVar
from zlib import adler32, crc32

from ...core import report
from ...core.locks import locked
from ...core.paths import StrPath, absolute
from ...core.stamps import stamp_of
from .manifest import (
    FILE_NAME,
    DamagedIndex,
    IndexManifest,
    count_entries,
    empty_manifest,
    indexes_dir,
    is_sealed,
    read_manifest,
)
from .scan import TOP, UNKNOWN, changed_paths, differs
from .segment import Segment
from .source import EntryList, Folder

if TYPE_CHECKING:
    from .watch import Watch

_MAX_OPEN_INDEXES = 64
_MAX_SEGMENTS_WITH_OPEN_FILES = 16
_PATHS_WORTH_A_WATCH = 1000

Answer = TypeVar("Answer")

# Open indexes, their caches and the stemmer are shared by all threads.
_in_use = threading.RLock()


class Counts(TypedDict):
    processes: int
    skills: int
    agents: int


class IndexHealth(TypedDict):
    status: Literal["ready", "missing", "damaged"]
    """A search builds a missing index and rebuilds a damaged one."""
    dir: str
    counts: Counts | None


class Index:
    def __init__(self, place: Path, manifest: IndexManifest, stamp: int, *, updated: bool) -> None:
        self.place, self.manifest, self.stamp, self.updated = place, manifest, stamp, updated
        self.segments = [Segment(place, info) for info in manifest.header["segments"]]
        self.watch: Watch | None = None


class _Comparison(NamedTuple):
    """A saved index, and the paths that have changed since it was written."""

    stamp: int
    manifest: IndexManifest | None
    changed: list[str]


_open: dict[Path, Index] = {}
"""Least recently used first. An index closes its files as soon as nothing refers to it."""


def open_index(content: Folder | EntryList) -> Index:
    """Open the index of `content`, and bring it up to date. Call it within `rebuilding_if_damaged`."""
    place = _place(content)
    old = _open.pop(place, None)
    comparison = _compare_open(old, content) if old and _is_as_saved(old) else _compare_saved(place, content)
    if old and comparison.manifest is old.manifest and not comparison.changed:
        index, old.updated = old, False
    else:
        index = _load(place, content, comparison)
        index.watch = old.watch if old else None
    _open[place] = index
    while _too_many_open():
        del _open[next(iter(_open))]
    if index.updated and isinstance(content, Folder) and content.immutable:
        from ...core.garbage import Collector
        from .gc import collect_indexes

        # A new snapshot's index clears away those of the snapshots that are gone, so they never pile up.
        with suppress(OSError):
            collect_indexes(Collector())
    return index


def _too_many_open() -> bool:
    with_files = sum(segment.has_open_files for index in _open.values() for segment in index.segments)
    return len(_open) > _MAX_OPEN_INDEXES or with_files > _MAX_SEGMENTS_WITH_OPEN_FILES


def rebuilding_if_damaged(contents: list[Folder | EntryList], work: Callable[[], Answer]) -> Answer:
    """Do `work`, which opens the indexes of `contents`. If it finds one damaged, rebuild them and try once more."""
    with _in_use:
        try:
            return work()
        except DamagedIndex as error:
            report.detail(f"Rebuilding the search index. {error.message}")
        for place in map(_place, contents):
            _open.pop(place, None)
            with locked(place), suppress(FileNotFoundError):
                os.unlink(place / FILE_NAME)
        return work()


def index_library(dir: StrPath, copy_of: Path | None = None) -> Counts:
    """Make a library folder's index current, and count its entries. `copy_of` is as in `Folder`."""
    from ...library.checkout.read_lock import holding_still

    folder = Folder(absolute(dir), copy_of=copy_of)
    with holding_still(folder.root):
        return rebuilding_if_damaged([folder], lambda: _counts(open_index(folder).manifest))


def index_health(dir: StrPath) -> IndexHealth:
    """Report on a library's index as it was last used, without changing it."""
    place = _place(Folder(absolute(dir)))
    if manifest := read_manifest(place):
        return IndexHealth(status="ready", dir=str(place), counts=_counts(manifest))
    return IndexHealth(status="damaged" if (place / FILE_NAME).exists() else "missing", dir=str(place), counts=None)


def _place(content: Folder | EntryList) -> Path:
    if isinstance(content, EntryList):
        how = content.name
    else:
        how = content.layout, content.follow_links, str(content.within)
    name = ascii((os.path.realpath(content.root), how)).encode()
    # Two checksums tell a user's folders apart, and spare every search the loading of OpenSSL.
    return indexes_dir() / f"{crc32(name):08x}{adler32(name):08x}"


def _counts(manifest: IndexManifest) -> Counts:
    count = partial(count_entries, manifest.header["segments"])
    return Counts(processes=count("process"), skills=count("skill"), agents=count("agent"))


def _is_as_saved(index: Index) -> bool:
    same_manifest = index.stamp != UNKNOWN and index.stamp == _manifest_stamp(index.place)
    return same_manifest and is_sealed(index.place, index.manifest.header)


def _compare_saved(place: Path, content: Folder | EntryList) -> _Comparison:
    stamp, manifest = _manifest_stamp(place), read_manifest(place)
    return _Comparison(stamp, manifest, changed_paths(content, manifest) if manifest else [TOP])


def _compare_open(index: Index, content: Folder | EntryList) -> _Comparison:
    """Check an index that is already open. As this program searches repeatedly, a large folder gets a watch."""
    manifest = index.manifest
    large = manifest.header["plain"] and len(manifest.paths) >= _PATHS_WORTH_A_WATCH
    if sys.platform == "linux" and large and isinstance(content, Folder) and not content.immutable:
        from .watch import Watch

        index.watch = index.watch or Watch(content.root)
        if differs(content.root, TOP, manifest.stamps[manifest.paths.index(TOP)]):
            # The watch follows the folder, so it misses a swap of one above it.
            index.watch = None
        elif index.watch.is_quiet(manifest):
            return _Comparison(index.stamp, manifest, [])
        else:
            index.watch.restart(manifest)
    return _Comparison(index.stamp, manifest, changed_paths(content, manifest))


def _manifest_stamp(place: Path) -> int:
    try:
        return stamp_of(os.stat(place / FILE_NAME))
    except OSError:
        return UNKNOWN


def _load(place: Path, content: Folder | EntryList, comparison: _Comparison) -> Index:
    stamp, manifest, changed = comparison
    if manifest and not changed:
        # A writer may have just replaced a segment. Taking its lock waits for it.
        with suppress(OSError):
            return Index(place, manifest, stamp, updated=False)
    try:
        with locked(place):
            if stamp != _manifest_stamp(place) or not changed:
                stamp, manifest, changed = _compare_saved(place, content)
            if not manifest or changed:
                manifest = _update(place, content, manifest, changed)
            return Index(place, manifest, _manifest_stamp(place), updated=bool(changed))
    except OSError as error:
        return _temporary(place, content, error)


def _update(
    place: Path, content: Folder | EntryList, manifest: IndexManifest | None, changed: list[str]
) -> IndexManifest:
    from .update import borrow, replace_entries, update_folder

    if isinstance(content, EntryList):
        return replace_entries(place, content)
    # Only a new index borrows, as the segments that it shares may be what is damaged.
    if not manifest and content.copy_of and not place.exists():
        manifest = borrow(place, _place(Folder(content.copy_of)))
    return update_folder(place, content, manifest or empty_manifest(content.root), changed)


def _temporary(place: Path, content: Folder | EntryList, cause: OSError) -> Index:
    """Build an index in a temporary folder, for sandboxes that cannot write to the state folder."""
    from tempfile import TemporaryDirectory

    from .update import borrow

    # The index stays readable once its folder is deleted, as its files are open or in memory.
    with TemporaryDirectory(prefix="babysitter-index-", ignore_cleanup_errors=True) as scratch:
        aside = Path(scratch, "index")
        index = Index(aside, _update(aside, content, borrow(aside, place), [TOP]), UNKNOWN, updated=True)
    report.warn(f"The search index cannot be saved in {place} ({cause.strerror or cause}), so searches are slower.")
    return index
