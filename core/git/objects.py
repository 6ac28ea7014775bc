"""Read trees and files out of git."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from .run import Git

LINK, SUBMODULE = "120000", "160000"


class Blob(NamedTuple):
    mode: str
    id: str

    @property
    def is_file(self) -> bool:
        return self.mode not in (LINK, SUBMODULE)


class ChangedPath(NamedTuple):
    path: str
    old: Blob | None
    new: Blob | None


def list_tree(git: Git, commit: str, *within: str, with_folders: bool = False) -> dict[str, Blob]:
    """Return the files of a commit by their paths from the root: all, or at least those `within` these paths."""
    options = ["-r", "-z", "-t"] if with_folders else ["-r", "-z"]
    listing = git.records("ls-tree", *options, commit, within=within if all(within) else ())
    records = (record.partition("\t") for record in listing)
    return {path: Blob(facts[:6], facts.rpartition(" ")[2]) for facts, _, path in records}


def differences(git: Git, old: str, new: str) -> list[ChangedPath]:
    """Return the files that differ between two commits. Git reads only the folders that differ."""
    fields = git.records("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new)
    changes = []
    for facts, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, status = facts.removeprefix(":").split()
        before = None if status == "A" else Blob(old_mode, old_id)
        after = None if status == "D" else Blob(new_mode, new_id)
        changes.append(ChangedPath(path, before, after))
    return changes


def sides(changes: list[ChangedPath]) -> tuple[dict[str, Blob], dict[str, Blob]]:
    """Return the changed files as they were, and as they are."""
    return {path: old for path, old, _ in changes if old}, {path: new for path, _, new in changes if new}


def below(tree: dict[str, Blob], subpath: str) -> dict[str, Blob]:
    """Return the part of `tree` in a folder, with paths relative to it."""
    prefix = "" if subpath == "." else f"{subpath}/"
    return {path[len(prefix) :]: blob for path, blob in tree.items() if path.startswith(prefix)}


def checked_out(tree: dict[str, Blob], folders: list[str]) -> list[str]:
    """Return the file ids of a sparse checkout of `folders`. Git adds the files that lie directly in their parents."""
    prefixes = tuple("" if folder == "." else f"{folder}/" for folder in folders)
    parents = {prefix[: end + 1] for prefix in prefixes for end in range(-1, len(prefix))}
    return [
        blob.id
        for path, blob in tree.items()
        if blob.mode != SUBMODULE and (path.startswith(prefixes) or path[: path.rfind("/") + 1] in parents)
    ]


def read_blobs(git: Git, names: Iterable[str]) -> dict[str, bytes]:
    """Read each object, named by its id or as `COMMIT:PATH`. One that git lacks is left out."""
    wanted = sorted(set(names))
    if not wanted:
        return {}
    output = git.run("cat-file", "--batch", stdin=os.fsencode("\n".join(wanted)))
    contents, position = {}, 0
    for name in wanted:
        start = output.index(b"\n", position) + 1
        size = output[position:start].split()[-1]
        position = start
        if size.isdigit():
            contents[name] = output[start : start + int(size)]
            position += int(size) + 1
    return contents
