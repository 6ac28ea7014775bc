"""The file that says what an index holds. Replacing it is what publishes a change."""

from __future__ import annotations

import json
import os
from array import array
from binascii import crc32
from itertools import compress
from pathlib import Path
from typing import NamedTuple, TypedDict

from ...core.errors import BabysitterError
from ...core.files import write_bytes
from ...core.paths import state_dir
from ...core.version import VERSION
from ...library.entries.entry import Kind

FORMAT = 7
FILE_NAME = "manifest"
LETTERS: dict[Kind, str] = {"process": "p", "skill": "s", "agent": "a", "plugin": "g"}
VOCABULARY = "v"
DELETED = "-"


class SegmentInfo(TypedDict):
    name: str
    seal: int
    kinds: str
    """A letter for each document, in order: one of `LETTERS`, `VOCABULARY` or `DELETED`."""


class IndexHeader(TypedDict):
    release: str
    """Another release may read or weigh files differently."""
    root: str
    """The folder that was indexed."""
    fingerprint: str
    """Stands in for stamps where the entries do not come from files."""
    plain: bool
    segments: list[SegmentInfo]
    skipped: dict[str, str]


class IndexManifest(NamedTuple):
    header: IndexHeader
    paths: list[str]
    stamps: array[int]
    digests: array[int]


class DamagedIndex(BabysitterError):
    def __init__(self, folder: Path, cause: Exception) -> None:
        message = f"The search index in {folder} cannot be read: {cause!r}."
        super().__init__("damaged_index", message, f"Delete {indexes_dir()}, which is only a cache, and search again.")


def indexes_dir() -> Path:
    return state_dir() / "index" / f"v{FORMAT}"


def count_entries(segments: list[SegmentInfo], *kinds: Kind) -> int:
    return sum(segment["kinds"].count(LETTERS[kind]) for segment in segments for kind in kinds or LETTERS)


def numbers_with(segment: SegmentInfo, letter: str) -> list[int]:
    kinds = segment["kinds"]
    return list(compress(range(len(kinds)), map(letter.__eq__, kinds))) if letter in kinds else []


def empty_manifest(root: Path, fingerprint: str = "") -> IndexManifest:
    header = IndexHeader(release=VERSION, root=str(root), fingerprint=fingerprint, plain=True, segments=[], skipped={})
    return IndexManifest(header, [], array("q"), array("q"))


def read_manifest(place: Path) -> IndexManifest | None:
    """Read an index's manifest. Return None if the index is missing, damaged or from another release."""
    try:
        data = (place / FILE_NAME).read_bytes()
        if data[:9] != _checksum(memoryview(data)[9:]):
            return None
        line = data[9 : data.index(b"\n", 9) + 1]
        header, count = json.loads(line)
        if header["release"] != VERSION or not is_sealed(place, header):
            return None
    except (OSError, ValueError):
        return None
    start, size = 9 + len(line), 8 * count
    stamps, digests = array("q", data[start : start + size]), array("q", data[start + size : start + 2 * size])
    return IndexManifest(header, os.fsdecode(data[start + 2 * size :]).split("\0") if count else [], stamps, digests)


def write_manifest(place: Path, manifest: IndexManifest) -> None:
    # Arrays rather than JSON, as every search loads them whole.
    line = json.dumps([manifest.header, len(manifest.paths)]).encode() + b"\n"
    data = b"".join([line, manifest.stamps, manifest.digests, os.fsencode("\0".join(manifest.paths))])
    write_bytes(place / FILE_NAME, _checksum(data) + data, durable=False)


def is_sealed(place: Path, header: IndexHeader) -> bool:
    try:
        return all(seal_of(place / segment["name"]) == segment["seal"] for segment in header["segments"])
    except OSError:
        return False


def seal_of(folder: Path) -> int:
    """Return a number that changes when one of a segment's files is written to or lost. A copy keeps it."""
    statuses = [os.stat(f"{folder}/{name}") for name in sorted(os.listdir(folder))]
    return hash(tuple((status.st_size, status.st_mtime_ns) for status in statuses))


def _checksum(data: bytes | memoryview) -> bytes:
    return b"%08x\n" % crc32(data)
