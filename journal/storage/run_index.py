"""Cache a few facts about every run of a crowded folder, so that a command need not open other projects' runs.

Any program may change any run, even a finished one, as git or a restore from a backup does. So every use of the index
checks the time of one file in each run.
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
from ...core.stamps import CLOCK_TICK_NS, COARSE_TICK_NS, stamp_of

MIN_INDEXED_RUNS = 50
UNREADABLE = b"null"
"""The facts of a run that could not be read. It is tried again each time."""
_NO_RUN = b""
_UNKNOWN = 0

Row = tuple[str, str, bytes]
"""A run's time, the name of its folder, and its facts as JSON."""


class Topic(NamedTuple):
    name: str
    source: str
    """The file or folder of a run that changes whenever the facts do."""
    describe: Callable[[Path], tuple[str, Any]]
    """Reads a run's time and its facts."""


class _Index(NamedTuple):
    """The entries as columns, which are quick to load."""

    names: list[str]
    stamps: list[int]
    times: list[str]
    facts: list[bytes]


def indexed_runs(folder: Path, topic: Topic) -> list[Row]:
    """Return a row for each run in `folder`, by name."""
    names = []
    with suppress(FileNotFoundError, NotADirectoryError):
        names = sorted(name for name in os.listdir(folder) if name[0] != ".")
    file = state_dir() / "cache" / "runs-v2" / f"{topic.name}-{crc32(os.fsencode(folder)):08x}"
    index, stamps = _load(file), _stamps(folder, names, topic.source)
    if (names, stamps) != (index.names, index.stamps) or _UNKNOWN in stamps:
        fresh = _refreshed(index, folder, names, stamps, topic)
        if fresh != index and len(names) >= MIN_INDEXED_RUNS:
            _save(file, fresh)
        index = fresh
    return [row for row in zip(index.times, names, index.facts, strict=True) if row[2] != _NO_RUN]


def _refreshed(index: _Index, folder: Path, names: list[str], stamps: list[int], topic: Topic) -> _Index:
    positions = {name: position for position, name in enumerate(index.names)}
    fresh = _Index(names, [], [], [])
    for name, stamp in zip(names, stamps, strict=True):
        at = positions.get(name)
        if at is not None and stamp == index.stamps[at] != _UNKNOWN:
            run_time, facts = index.times[at], index.facts[at]
        else:
            run_time, facts = _read_entry(folder / name, topic)
        fresh.stamps.append(_UNKNOWN if facts in (_NO_RUN, UNREADABLE) else stamp)
        fresh.times.append(run_time)
        fresh.facts.append(facts)
    return fresh


def _read_entry(run_dir: Path, topic: Topic) -> tuple[str, bytes]:
    if not os.path.isfile(run_dir / "run.json"):
        return "", _NO_RUN
    try:
        run_time, facts = topic.describe(run_dir)
    except (BabysitterError, OSError):
        return "", UNREADABLE
    return run_time, json.dumps(facts).encode()


def _stamps(folder: Path, names: list[str], source: str) -> list[int]:
    """Return a stamp for each run that any later write will change. A file has none until the file clock ticks."""
    prefix, now, stamps = os.path.join(folder, ""), time.time_ns(), []
    for name in names:
        try:
            status = os.stat(f"{prefix}{name}/{source}")
        except OSError:
            stamps.append(_UNKNOWN)
            continue
        changed = status.st_ctime_ns
        if abs(now - changed) > COARSE_TICK_NS or (changed % 10**9 and now - changed > CLOCK_TICK_NS):
            stamps.append(stamp_of(status))
        else:
            stamps.append(_UNKNOWN)
    return stamps


def _load(file: Path) -> _Index:
    with suppress(OSError, BabysitterError, ValueError, TypeError):
        content = read_bytes(file)
        if content[:8] == b"%08x" % crc32(memoryview(content)[8:]):
            _, columns, *facts = content.split(b"\n")
            return _Index._make([*json.loads(columns), facts])
    return _Index([], [], [], [])


def _save(file: Path, index: _Index) -> None:
    """Write a checksum, then a line with all columns but the facts, then a line of facts for each run."""
    content = b"\n".join([b"", json.dumps(index[:-1]).encode(), *index.facts])
    with suppress(OSError):
        write_bytes(file, b"%08x%b" % (crc32(content), content), durable=False)
