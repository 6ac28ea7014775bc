"""Cache a few facts about every run of a crowded folder, so that a command need not open other projects' runs.

Any program may write runs, so the index relies on file times alone. It looks at every run after one was added or
removed, and otherwise only at those whose facts can still change.
"""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

from ...core.errors import BabysitterError
from ...core.files import read_bytes, write_bytes
from ...core.paths import state_dir

MIN_INDEXED_RUNS = 50
UNREADABLE = b"null"
"""The facts of a run that could not be read. It is tried again each time."""
_NO_RUN = b""
_UNKNOWN = 0
_CLOCK_TICK_NS = 20_000_000
_COARSE_TICK_NS = 2_000_000_000

Row = tuple[str, str, bytes]
"""A run's time, the name of its folder, and its facts as JSON."""


class IndexedFacts(NamedTuple):
    time: str
    facts: Any
    is_final: bool
    """Whether only a command that calls `announce_change` can change the facts."""


class Topic(NamedTuple):
    name: str
    source: str
    """The file or folder of a run that changes whenever the facts do."""
    describe: Callable[[Path], IndexedFacts]


class _Entry(NamedTuple):
    time: str
    stamp: int
    facts: bytes
    is_final: bool


class _Index(NamedTuple):
    """The entries as columns, which are quick to load. They are in the order of their names."""

    folder_stamp: int
    watched: dict[str, int]
    """The stamp of each run that is not final."""
    names: list[str]
    times: list[str]
    stamps: list[int]
    facts: list[bytes]


def indexed_runs(folder: Path, topic: Topic, *, check_all: bool = False) -> list[Row]:
    """Return a row for each run in `folder`, by name. `check_all` also looks at the time of each final run."""
    file = state_dir() / "cache" / "runs-v1" / f"{topic.name}-{crc32(os.fsencode(folder)):08x}"
    index, folder_stamp, prefix = _load(file), _stamp(str(folder)), os.path.join(folder, "")
    trusts_final = folder_stamp == index.folder_stamp != _UNKNOWN and not check_all
    if not trusts_final or any(
        _has_changed(f"{prefix}{name}/{topic.source}", stamp) for name, stamp in index.watched.items()
    ):
        fresh = _refreshed(index, folder, folder_stamp, topic, trusts_final)
        if fresh != index and len(fresh.names) >= MIN_INDEXED_RUNS:
            _save(file, fresh)
        index = fresh
    return [row for row in zip(index.times, index.names, index.facts, strict=True) if row[2] != _NO_RUN]


def announce_change(run_dir: Path) -> None:
    """Make the indexes look at every run again, as the facts of a final one have changed."""
    with suppress(OSError):
        os.utime(run_dir.resolve().parent)


def _refreshed(index: _Index, folder: Path, folder_stamp: int, topic: Topic, trusts_final: bool) -> _Index:
    names, prefix = [], os.path.join(folder, "")
    with suppress(FileNotFoundError, NotADirectoryError):
        names = sorted(name for name in os.listdir(folder) if not name.startswith("."))
    positions = {name: position for position, name in enumerate(index.names)}
    fresh = _Index(folder_stamp, {}, names, [], [], [])
    for name in names:
        source, at = f"{prefix}{name}/{topic.source}", positions.get(name)
        is_final = name not in index.watched
        if at is not None and ((is_final and trusts_final) or not _has_changed(source, index.stamps[at])):
            entry = _Entry(index.times[at], index.stamps[at], index.facts[at], is_final)
        else:
            entry = _read_entry(folder / name, _stamp(source), topic)
        fresh.times.append(entry.time)
        fresh.stamps.append(entry.stamp)
        fresh.facts.append(entry.facts)
        if not entry.is_final:
            fresh.watched[name] = entry.stamp
    return fresh


def _read_entry(run_dir: Path, stamp: int, topic: Topic) -> _Entry:
    if not os.path.isfile(run_dir / "run.json"):
        return _Entry("", _UNKNOWN, _NO_RUN, is_final=False)
    try:
        described = topic.describe(run_dir)
    except (BabysitterError, OSError):
        return _Entry("", _UNKNOWN, UNREADABLE, is_final=False)
    return _Entry(described.time, stamp, json.dumps(described.facts).encode(), described.is_final and stamp != _UNKNOWN)


def _has_changed(path: str, stamp: int) -> bool:
    try:
        return _stamp_of(os.stat(path)) != stamp
    except OSError:
        return True


def _stamp(path: str) -> int:
    """Return a stamp that any later write will change. A file has none until the file clock's next tick."""
    with suppress(OSError):
        status = os.stat(path)
        tick = _CLOCK_TICK_NS if status.st_ctime_ns % 10**9 else _COARSE_TICK_NS
        if abs(time.time_ns() - status.st_ctime_ns) > tick:
            return _stamp_of(status)
    return _UNKNOWN


def _stamp_of(status: os.stat_result) -> int:
    return hash((status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino))


def _load(file: Path) -> _Index:
    with suppress(OSError, BabysitterError, ValueError, TypeError):
        content = read_bytes(file)
        if content[:8] == b"%08x" % crc32(memoryview(content)[8:]):
            _, columns, *facts = content.split(b"\n")
            return _Index._make([*json.loads(columns), facts])
    return _Index(_UNKNOWN, {}, [], [], [], [])


def _save(file: Path, index: _Index) -> None:
    """Write a checksum, then a line with all columns but the facts, then a line of facts for each run."""
    content = b"\n".join([b"", json.dumps(index[:-1]).encode(), *index.facts])
    with suppress(OSError):
        write_bytes(file, b"%08x%b" % (crc32(content), content), durable=False)
