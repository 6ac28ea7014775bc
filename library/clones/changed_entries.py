"""Which entries differ between two revisions of a library."""

from __future__ import annotations

import posixpath
from pathlib import PurePosixPath
from typing import TypedDict

from ...core.errors import BabysitterError
from ...core.git.objects import Blob, ChangedPath, below, list_tree, read_blobs, sides
from ...core.git.run import Git
from ..entries.paths import is_a_skills_page, is_candidate
from ..entries.reader import MAX_ENTRY_BYTES, decode_source, parse_entry
from .clone import no_library


class ChangedEntries(TypedDict):
    """Entry ids: paths relative to the library folder."""

    added: list[str]
    changed: list[str]
    removed: list[str]


def entry_changes(git: Git, commit: str, subpath: str, changes: list[ChangedPath]) -> ChangedEntries:
    """Return the entries that differ, given the files that `commit` changes. One that leaves no entry is refused."""
    old, new = (below(side, subpath) for side in sides(changes))
    same = {}
    if nearby := [posixpath.normpath(f"{subpath}/{path}") for path in _deciding_paths(old, new)]:
        same = {path: blob for path, blob in below(list_tree(git, commit, *nearby), subpath).items() if path not in new}
    old, new = _candidates(same | old), _candidates(same | new)
    if old and not new and not _candidates(below(list_tree(git, commit, subpath), subpath)):
        subject = f"At {commit[:12]}, the folder {subpath!r}"
        raise no_library(subject, "The library was left as it is. Choose another revision with --ref.")
    differing = old.items() ^ new.items()
    contents = read_blobs(git, (blob.id for _, blob in differing))
    entries = {(path, blob) for path, blob in differing if _is_entry(path, contents.get(blob.id, b""))}
    before, after = {path for path, _ in entries & old.items()}, {path for path, _ in entries & new.items()}
    return {"added": sorted(after - before), "changed": sorted(after & before), "removed": sorted(before - after)}


def _deciding_paths(old: dict[str, Blob], new: dict[str, Blob]) -> set[str]:
    """Return where unchanged files matter: a document that looks like an agent is none if it lies inside a skill."""
    paths = set()
    for path in filter(is_candidate, old.keys() | new.keys()):
        folder, _, name = path.rpartition("/")
        if name == "SKILL.md" and folder:
            paths.add(folder)
        if name.lower().endswith((".md", ".toml")):
            paths.update(f"{above}/SKILL.md" for above in PurePosixPath(path).parents[:-1])
    return paths


def _candidates(tree: dict[str, Blob]) -> dict[str, Blob]:
    files = {path: blob for path, blob in tree.items() if blob.is_file and is_candidate(path)}
    return {path: blob for path, blob in files.items() if not is_a_skills_page(path, "library", files.__contains__)}


def _is_entry(path: str, data: bytes) -> bool:
    try:
        return len(data) <= MAX_ENTRY_BYTES and bool(parse_entry(path, decode_source(data, path)[0]))
    except BabysitterError:
        return False
