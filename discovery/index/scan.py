"""Tell which of a source's files changed, without opening any."""

from __future__ import annotations

import os
import stat
import time
from array import array
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ...core.stamps import CLOCK_TICK_NS, COARSE_TICK_NS, stamp_of, stamped_fields
from ...library.entries.paths import SKIPPED_FOLDERS, is_candidate
from ...library.entries.walk import MAX_CANDIDATES, MAX_FOLDER_DEPTH, walk
from . import parallel
from .manifest import IndexManifest
from .source import EntryList, Folder

TOP = "./"
UNKNOWN = 0
"""A stamp or digest that matches nothing."""

Stamps = dict[str, int]
"""By relative path. A folder's path ends in a slash."""

_PATHS_WORTH_A_CHILD = 4000


class Survey(NamedTuple):
    stamps: Stamps
    plain: bool
    """The folder has no links or special files. So a new file shows as a change to its folder's stamp."""
    skipped: dict[str, str]


def changed_paths(source: Folder | EntryList, manifest: IndexManifest) -> list[str]:
    """List the paths that changed since `manifest` was written. `[TOP]` stands for a change that may be anywhere."""
    header, paths, stamps = manifest.header, manifest.paths, manifest.stamps
    if isinstance(source, EntryList):
        return [] if source.fingerprint == header["fingerprint"] else [TOP]
    if source.immutable:
        return []
    if not header["plain"]:
        now = _walk_all(source)
        same = now.stamps == dict(zip(paths, stamps, strict=True)) and UNKNOWN not in stamps
        return [] if same and now.skipped.keys() == header["skipped"].keys() - now.stamps.keys() else [TOP]
    count = parallel.workers() if len(paths) >= _PATHS_WORTH_A_CHILD else 1
    jobs = [partial(_with_other_stamps, source.root, paths[n::count], stamps[n::count]) for n in range(count)]
    return [path for found in parallel.run_all(jobs) for path in found]


def _with_other_stamps(root: Path, paths: list[str], stamps: array[int]) -> list[str]:
    # Every search pays for this, so the loop calls nothing in Python, and the system resolves `root` only once.
    top = os.open(root, os.O_RDONLY) if os.stat in os.supports_dir_fd else None
    prefix = f"{root}/" if top is None else ""
    changed = []
    try:
        for path, stamp in zip(paths, stamps, strict=True):
            try:
                if hash(stamped_fields(os.stat(prefix + path, dir_fd=top))) != stamp:
                    changed.append(path)
            except OSError:
                changed.append(path)
    finally:
        if top is not None:
            os.close(top)
    return changed


def differs(root: Path, path: str, stamp: int) -> bool:
    try:
        return stamp_of(os.stat(f"{root}/{path}")) != stamp
    except OSError:
        return True


def survey(folder: Folder, known: Stamps, changed: Iterable[str]) -> Survey:
    """Bring the stamps of a plain folder up to date, listing only the folders that `changed`."""
    stamps = dict(known)
    with suppress(OSError):
        if _restamp(folder, stamps, list(changed) if known else [TOP]):
            return Survey(stamps, True, {})
    return _walk_all(folder)


def _walk_all(folder: Folder) -> Survey:
    """List the whole folder. That is slower, but handles links, special files and limits."""
    skipped: dict[str, str] = {}

    def skip(path: str, cause: str) -> None:
        skipped[path] = f"{folder.root / path}: {cause}."

    found = walk(folder.root, folder.layout, folder.follow_links, within=folder.within, on_skip=skip)
    return Survey({path: _settled_stamp(status) for path, status in found}, False, skipped)


def _restamp(folder: Folder, stamps: Stamps, waiting: list[str]) -> bool:
    """Update `stamps` for the `waiting` paths and their new children. Return False if the folder is not plain."""
    listings: dict[str, set[str]] = {}
    known = bool(stamps)
    while waiting:
        path = waiting.pop()
        try:
            status = os.stat(folder.root) if path == TOP else os.lstat(f"{folder.root}/{path.rstrip('/')}")
        except (FileNotFoundError, NotADirectoryError):
            stamps.pop(path, None)
            continue
        expected = stat.S_ISDIR if path[-1] == "/" else stat.S_ISREG
        if not expected(status.st_mode) or path.count("/") > MAX_FOLDER_DEPTH or len(stamps) > MAX_CANDIDATES:
            return False
        stamps[path] = _settled_stamp(status)
        if path[-1] == "/":
            prefix = "" if path == TOP else path
            listings[prefix] = set(_children(folder, prefix))
            waiting += sorted(child for child in listings[prefix] if child not in stamps)
    if known and listings:
        _drop_unlisted(stamps, listings)
    return TOP in stamps


def _children(folder: Folder, prefix: str) -> Iterable[str]:
    with os.scandir(f"{folder.root}/{prefix}") as listing:
        for item in listing:
            path = prefix + item.name
            if item.name in SKIPPED_FOLDERS:
                continue
            if item.is_symlink() and (is_candidate(path, folder.layout) or not item.is_file()):
                raise OSError("the folder is not plain")
            if item.is_dir():
                yield path + "/"
            elif is_candidate(path, folder.layout):
                yield path


def _drop_unlisted(stamps: Stamps, listings: dict[str, set[str]]) -> None:
    """Drop the paths that their folder no longer lists. `stat` may still find one that changed only its case."""
    prefixes = tuple(listings)
    gone = {
        path
        for path in stamps
        if path.startswith(prefixes)
        and path != TOP
        and path not in listings.get(path[: path.rfind("/", 0, -1) + 1], (path,))
    }
    if gone:
        folders = tuple(path for path in gone if path[-1] == "/")
        for path in [path for path in stamps if path in gone or path.startswith(folders)]:
            del stamps[path]


def _settled_stamp(status: os.stat_result) -> int:
    """Return a stamp that any later write will change, after waiting for the file clock's next tick if need be."""
    age = min(abs(time.time_ns() - moment) for moment in (status.st_ctime_ns, status.st_mtime_ns))
    if status.st_ctime_ns % 10**9 == 0 and age < COARSE_TICK_NS:
        return UNKNOWN
    if age < CLOCK_TICK_NS:
        time.sleep((CLOCK_TICK_NS - age) / 1e9)
    return stamp_of(status)
