"""Lay out an update's files aside, with the user's uncommitted edits merged in. Nothing in the clone changes here."""

from __future__ import annotations

import errno
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from ...core import report
from ...core.errors import BabysitterError
from ...core.files import digest, write_bytes
from ...core.git.errors import GitError
from ...core.git.objects import LINK, SUBMODULE, ChangedPath, read_blobs
from ...core.git.remote_url import GitUrl
from ...core.shell import shell_line
from ...core.text import some_of
from ..checkout.apply import signature
from ..checkout.worktree import Worktree


class Moves(NamedTuple):
    remove: dict[str, str]
    write: dict[str, str]


def stage_files(
    tree: Worktree, stage: Path, changes: list[ChangedPath], old: str, new: str, remote: GitUrl | None
) -> Moves:
    """Fill `stage` with the new index and files. An edit that cannot be carried over refuses the whole update."""
    changes = [
        ChangedPath(path, *(b if b and b.mode != SUBMODULE else None for b in blobs)) for path, *blobs in changes
    ]
    paths = {change.path for change in changes}
    status = tree.status(paths)
    if staged := sorted(status.staged & paths):
        raise _conflict(tree, staged)
    _stage_checkout(tree, stage, old, new, remote)
    planner = _Planner(tree, stage, status.edited)
    planner.plan(changes)
    if planner.conflicts:
        raise _conflict(tree, sorted(planner.conflicts))
    _check_writable(tree, stage, [*planner.moves.remove, *planner.moves.write])
    for what, paths in (("Merged your edits into", planner.merged), ("Left deleted, as you had them", planner.deleted)):
        if paths:
            report.note(f"{what}: {some_of(paths)}")
    return planner.moves


def _stage_checkout(tree: Worktree, stage: Path, old: str, new: str, remote: GitUrl | None) -> None:
    index = Path(shutil.copy2(tree.git_dir / "index", stage / "index"))
    written_at = index.stat().st_mtime_ns
    # Seeing an empty work tree, git writes just the files that differ, and keeps the index's other entries.
    tree.git(remote, index=index, files=stage / "files").run("read-tree", "-m", "-u", old, new)
    # Git trusts the size and times of files that are older than the index. A later time could hide an edit.
    os.utime(index, ns=(written_at, written_at))


class _Planner:
    def __init__(self, tree: Worktree, stage: Path, edited: set[str]) -> None:
        self.tree, self.stage, self.edited = tree, stage, edited
        self.moves = Moves({}, {})
        self.conflicts: list[str] = []
        self.merged: list[str] = []
        self.deleted: list[str] = []
        self.files_above: dict[str, str | None] = {}
        self.originals: dict[str, bytes] = {}
        self.removed_by_casefold: dict[str, str] = {}

    def plan(self, changes: list[ChangedPath]) -> None:
        present = [change for change in changes if change.old and self.is_file(change.path)]
        self.originals = read_blobs(self.tree.git(), (change.old.id for change in present if change.old))
        for change in present:
            if not change.new:
                self.plan_removal(change)
        self.removed_by_casefold = {path.casefold(): path for path in self.moves.remove}
        for change in changes:
            if change.new and os.path.lexists(self.stage / "files" / change.path):
                self.plan_write(change)

    def plan_removal(self, change: ChangedPath) -> None:
        mine, signed = self.read(change.path)
        if self.is_untouched(change, mine):
            self.moves.remove[change.path] = signed
        else:
            self.conflicts.append(change.path)

    def plan_write(self, change: ChangedPath) -> None:
        name, staged = change.path, self.stage / "files" / change.path
        if self.is_obstructed(name):
            self.conflicts.append(name)
        elif not self.is_file(name) or self.is_renamed_in_case(name):
            if change.old:
                self.deleted.append(name)
            else:
                self.moves.write[name] = ""
        else:
            mine, signed = self.read(name)
            if self.is_untouched(change, mine) or signed == signature(staged) or self.merge(change, mine):
                self.moves.write[name] = signed
                self.keep_mode(change)
            else:
                self.conflicts.append(name)

    def read(self, name: str) -> tuple[bytes, str]:
        path = self.tree.root / name
        if path.is_symlink():
            return os.fsencode(os.readlink(path)), signature(path)
        content = path.read_bytes()
        return content, digest(content)

    def is_untouched(self, change: ChangedPath, mine: bytes) -> bool:
        """Tell by its content whether the user left a file as it was. `git status` can be told to overlook it."""
        if not change.old:
            return False
        original = self.originals.get(change.old.id)
        if mine == original or change.path in self.edited:
            return mine == original
        # Git itself may have added CRs, or passed the file through a filter such as LFS.
        if mine.replace(b"\r\n", b"\n") == original:
            return True
        return self.tree.git().text("hash-object", "--stdin", f"--path={change.path}", stdin=mine) == change.old.id

    def merge(self, change: ChangedPath, mine: bytes) -> bool:
        if not (change.old and change.new and change.old.is_file and change.new.is_file):
            return False
        staged = self.stage / "files" / change.path
        sides = {"mine": mine, "base": self.originals.get(change.old.id, b""), "theirs": staged.read_bytes()}
        # An editor that saves with CRLF has not changed every line.
        windows = b"\r\n" in mine and b"\r" not in sides["base"] + sides["theirs"]
        for side, content in sides.items():
            (self.stage / side).write_bytes(content.replace(b"\r\n", b"\n") if windows else content)
        try:
            merged = self.tree.git().run("merge-file", "-p", "--", *(str(self.stage / side) for side in sides))
        except GitError:
            return False
        write_bytes(staged, merged.replace(b"\n", b"\r\n") if windows else merged)
        self.merged.append(change.path)
        return True

    def keep_mode(self, change: ChangedPath) -> None:
        path = self.tree.root / change.path
        same_mode = change.old and change.new and change.old.mode == change.new.mode != LINK
        if change.path in self.edited and same_mode and not path.is_symlink():
            shutil.copymode(path, self.stage / "files" / change.path)

    def file_above(self, name: str) -> str | None:
        """Return the file or link that lies where `name` needs a folder."""
        folder = name.rpartition("/")[0]
        if folder and folder not in self.files_above:
            self.files_above[folder] = folder if self.is_file(folder) else self.file_above(folder)
        return self.files_above.get(folder)

    def is_file(self, name: str) -> bool:
        path = self.tree.root / name
        return (os.path.islink(path) or os.path.isfile(path)) and not self.file_above(name)

    def is_obstructed(self, name: str) -> bool:
        if above := self.file_above(name):
            return above not in self.moves.remove
        path = self.tree.root / name
        within = path.rglob("*") if path.is_dir() and not path.is_symlink() else ()
        files = (file for file in within if file.is_symlink() or not file.is_dir())
        return any(file.relative_to(self.tree.root).as_posix() not in self.moves.remove for file in files)

    def is_renamed_in_case(self, name: str) -> bool:
        """Tell whether the file at `name` is one that is being removed, on a disk that ignores letter case."""
        twin = self.removed_by_casefold.get(name.casefold())
        return bool(twin) and os.path.samestat(os.lstat(self.tree.root / name), os.lstat(self.tree.root / twin))


def _check_writable(tree: Worktree, stage: Path, names: list[str]) -> None:
    """Find out now what would stop the renames half way."""
    for folder in {(tree.root / name).parent for name in names}:
        folder = next(parent for parent in (folder, *folder.parents) if parent.is_dir() and not parent.is_symlink())
        number = errno.EXDEV if folder.stat().st_dev != stage.stat().st_dev else errno.EACCES
        if number == errno.EXDEV or not os.access(folder, os.W_OK):
            raise OSError(number, os.strerror(number), str(folder))


def _conflict(tree: Worktree, paths: list[str]) -> BabysitterError:
    git = shell_line("git", "-C", tree.root)
    return BabysitterError(
        "local_edits",
        f"Your edits in {tree.root} clash with the other revision, so nothing was changed: {some_of(paths)}.",
        f"Run `{git} stash --all`, repeat this command, then merge them back with `{git} stash pop`.",
        files=paths,
    )
