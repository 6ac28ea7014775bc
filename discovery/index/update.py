"""Bring an index up to date. New segments are written aside, and the manifest is replaced last."""

from __future__ import annotations

import os
import shutil
from array import array
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from functools import partial
from hashlib import sha1
from pathlib import Path

from ...core import report
from ...core.errors import BabysitterError
from ...core.files import read_bytes, remove_tree
from ...library.entries.entry import Entry
from ...library.entries.reader import MAX_ENTRY_BYTES, read_entry
from . import parallel
from .manifest import (
    DELETED,
    FILE_NAME,
    LETTERS,
    IndexManifest,
    SegmentInfo,
    count_entries,
    empty_manifest,
    read_manifest,
    write_manifest,
)
from .records import path_key
from .scan import UNKNOWN, Stamps, differs, survey
from .segment import Segment
from .segment_writer import merge_segments, write_segment
from .source import EntryList, Folder

MAX_SEGMENTS = 8
_FILES_WORTH_A_WORKER = 400

_Share = tuple[SegmentInfo | None, dict[str, int], dict[str, str]]
"""A new segment, the digest of each file that was looked at, and why some were skipped."""


def update_folder(place: Path, folder: Folder, old: IndexManifest, changed: list[str]) -> IndexManifest:
    """Read the files that differ from what `old` holds. Hold the lock on `place`."""
    before = dict(zip(old.paths, old.stamps, strict=True))
    digests = dict(zip(old.paths, old.digests, strict=True))
    stamps, plain, skipped = survey(folder, before if old.header["plain"] else {}, changed)
    removed, added = before.keys() - stamps.keys(), stamps.keys() - before.keys()
    touched = {path for path, stamp in stamps.items() if stamp != before.get(path) or stamp == UNKNOWN}
    for path in _affected_by_skills(removed | added, digests.keys() - removed):
        touched.add(path)
        digests[path] = UNKNOWN
    files = sorted(path for path in touched if path[-1] != "/")
    shares = _read_in_parallel(place, folder, files, stamps, digests)

    outdated = set(removed)
    for _, found, _ in shares:
        outdated |= {path for path, digest in found.items() if digest == UNKNOWN or digest != digests.get(path)}
        digests |= found
    segments = [_mark_deleted(place, segment, outdated - added) for segment in old.header["segments"]]
    skipped |= {path: why for path, why in old.header["skipped"].items() if path in stamps and path not in outdated}
    for segment, _, unread in shares:
        if segment:
            segments.append(segment)
        skipped |= unread
    header = old.header.copy()
    header.update(root=str(folder.root), plain=plain, segments=_compacted(place, segments), skipped=skipped)
    in_order = array("q", [digests.get(path, UNKNOWN) for path in stamps])
    return _publish(place, IndexManifest(header, list(stamps), array("q", stamps.values()), in_order))


def replace_entries(place: Path, listed: EntryList) -> IndexManifest:
    manifest = empty_manifest(listed.root, listed.fingerprint)
    if segment := write_segment(place, ((entry, UNKNOWN) for entry in listed.load())):
        manifest.header["segments"].append(segment)
    return _publish(place, manifest)


def borrow(place: Path, origin: Path) -> IndexManifest | None:
    """Start from the index at `origin`. Hard links make it free; digests then tell which files differ."""
    manifest = read_manifest(origin)
    if not manifest:
        return None
    try:
        for segment in manifest.header["segments"]:
            remove_tree(place / segment["name"])
            shutil.copytree(origin / segment["name"], place / segment["name"], copy_function=_link_or_copy)
    except OSError:
        return None
    # The stamps are another folder's, so the next survey must start from nothing.
    manifest.header.update(plain=False, skipped={})
    return manifest._replace(stamps=array("q", [UNKNOWN] * len(manifest.paths)))


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _affected_by_skills(added_or_removed: set[str], others: set[str]) -> list[str]:
    """List the documents below a SKILL.md that was added or removed. Inside a skill, a document is not an agent."""
    folders = tuple(path.removesuffix("SKILL.md") for path in added_or_removed if path.endswith("/SKILL.md"))
    documents = (path for path in others if path.endswith((".md", ".toml"))) if folders else ()
    return [path for path in documents if path.startswith(folders)]


def _read_in_parallel(place: Path, folder: Folder, files: list[str], stamps: Stamps, digests: Stamps) -> list[_Share]:
    count = max(1, min(parallel.workers(), len(files) // _FILES_WORTH_A_WORKER))
    read = partial(_read_share, place, folder, stamps, digests)
    slow = len(files) >= _FILES_WORTH_A_WORKER
    return parallel.run_all([partial(read, files[n::count], shown=slow and n == 0) for n in range(count)])


def _read_share(place: Path, folder: Folder, stamps: Stamps, known: Stamps, files: list[str], shown: bool) -> _Share:
    digests: dict[str, int] = {}
    skipped: dict[str, str] = {}

    def entries(advance: report.Advance | None) -> Iterator[tuple[Entry, int]]:
        for done, path in enumerate(files):
            if advance:
                advance(done, len(files))
            digests[path] = digest = _digest(folder.root / path)
            if digest != UNKNOWN and digest == known.get(path):
                continue
            try:
                entry = read_entry(folder.root, path, folder.layout, folder.follow_links, within=folder.within)
                # Leave out the skills that connect a harness to us: whoever searches is already using them.
                if entry and not (folder.layout == "skills" and entry.details.get("installedBy") == "babysitter"):
                    yield entry, digest
            except BabysitterError as error:
                skipped[path], digests[path] = error.message, UNKNOWN
            if differs(folder.root, path, stamps[path]):
                # It was written meanwhile, so the digest may not be that of the text that was indexed.
                digests[path] = UNKNOWN

    with report.progress(f"Indexing {folder.root.name}") if shown else nullcontext() as advance:
        return write_segment(place, entries(advance)), digests, skipped


def _digest(file: Path) -> int:
    try:
        return int.from_bytes(sha1(read_bytes(file, MAX_ENTRY_BYTES), usedforsecurity=False).digest()[:8], signed=True)
    except (OSError, BabysitterError):
        return UNKNOWN


def _mark_deleted(place: Path, info: SegmentInfo, paths: set[str]) -> SegmentInfo:
    if not paths:
        return info
    segment, kinds = Segment(place, info), list(info["kinds"])
    for key in (path_key(kind, path) for kind, letter in LETTERS.items() if letter in kinds for path in paths):
        for number in segment.with_key(key):
            kinds[number] = DELETED
    return SegmentInfo(name=info["name"], seal=info["seal"], kinds="".join(kinds))


def _compacted(place: Path, segments: list[SegmentInfo]) -> list[SegmentInfo]:
    """Merge the segments that are mostly deleted, and the smallest ones once there are too many."""

    def size(segment: SegmentInfo) -> int:
        return count_entries([segment])

    segments = sorted(filter(size, segments), key=size)
    chosen = [segment for segment in segments if segment["kinds"].count(DELETED) > size(segment)]
    if len(segments) > MAX_SEGMENTS:
        # Merge only segments of similar size, so that no entry is rewritten often.
        count = 2
        while count < len(segments) and size(segments[count]) <= sum(map(size, segments[:count])):
            count += 1
        chosen += [segment for segment in segments[:count] if segment not in chosen]
    kept = [segment for segment in segments if segment not in chosen]
    return [*kept, merge_segments(place, chosen)] if chosen else kept


def _publish(place: Path, manifest: IndexManifest) -> IndexManifest:
    write_manifest(place, manifest)
    # Delete the segments that were replaced, and whatever a killed writer left.
    for name in set(os.listdir(place)) - {FILE_NAME, *(segment["name"] for segment in manifest.header["segments"])}:
        remove_tree(place / name)
        with suppress(OSError):
            os.unlink(place / name)
    return manifest
