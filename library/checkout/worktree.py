"""The git working tree that a library folder lies in."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ...core.locks import locked, wait_for

if TYPE_CHECKING:
    from ...core.git.remote_url import GitUrl
    from ...core.git.run import Git


class WorktreeStatus(NamedTuple):
    head: str
    edited: set[str]
    """Every path that differs from `head`, untracked and ignored ones included. Relative to the tree's root."""
    staged: set[str]


class Refs(NamedTuple):
    head: str
    branch: str | None
    """The branch that is checked out."""
    commits: dict[str, str]
    """What each ref points to, by its full name."""


class Worktree:
    """One command's view of a working tree. It reads git's settings once."""

    def __init__(self, root: Path, git_dir: Path) -> None:
        self.root, self.git_dir = root, git_dir
        self._git: Git | None = None

    @property
    def own_dir(self) -> Path:
        """The folder of babysitter's files. A repository's content cannot reach into `.git`."""
        return self.git_dir / "babysitter"

    @property
    def plan_file(self) -> Path:
        """Exists from the moment that an update is decided until all of it is in place."""
        return self.own_dir / "plan.json"

    @property
    def shared_dir(self) -> Path:
        """Where the objects, refs and config are: elsewhere, for a linked worktree."""
        link = self.git_dir / "commondir"
        return self.git_dir / os.fsdecode(link.read_bytes()).strip() if link.exists() else self.git_dir

    def git(self, remote: GitUrl | None = None, *, index: Path | None = None, files: Path | None = None) -> Git:
        """Return git on this tree, or on its repository with another `index` and another folder for its `files`."""
        if not self._git:
            from ...core.git.run import Git

            # Naming the git folder skips git's check on another user's repository, whose config can run programs.
            is_mine = sys.platform == "win32" or os.stat(self.git_dir).st_uid == os.geteuid()
            self._git = Git(self.git_dir if is_mine else None, self.root)
        git = self._git.changed(remote=remote, env={"GIT_INDEX_FILE": str(index)} if index else {})
        return git.changed(git_dir=self.git_dir, work_tree=files) if files else git

    def subpath(self, folder: Path) -> str:
        """Spell `folder` as git does, with `.` for the root."""
        return Path(os.path.realpath(folder)).relative_to(os.path.realpath(self.root)).as_posix()

    def refs(self) -> Refs:
        branch, commits = None, {}
        for line in filter(
            None, self.git().text("for-each-ref", "--format=%(HEAD)%(objectname) %(refname)").split("\n")
        ):
            commit, _, name = line[1:].partition(" ")
            commits[name] = commit
            if line[0] == "*":
                branch = name
        if not branch:
            return Refs(self.git().text("rev-parse", "HEAD"), None, commits)
        return Refs(commits[branch], branch.removeprefix("refs/heads/"), commits)

    def status(self, within: Collection[str] = ()) -> WorktreeStatus:
        """Compare the files with HEAD: all, or at least those `within` these paths."""
        options = ("--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "-uall", "--ignored")
        head, edited, staged = "", set[str](), set[str]()
        for record in self.git().records("status", *options, within=within):
            if record.startswith("# branch.oid "):
                head = record.rpartition(" ")[2]
            elif fields := {"1": 8, "u": 10, "?": 1, "!": 1}.get(record[:1]):
                path = record.split(" ", fields)[fields].rstrip("/")
                edited.add(path)
                if fields > 1 and record[2] != ".":
                    staged.add(path)
        return WorktreeStatus(head, edited, staged)


def worktree_at(root: Path) -> Worktree | None:
    marker = root / ".git"
    if os.path.isfile(marker):
        # A linked worktree or a submodule names its git folder.
        marker = root / os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip()
    return Worktree(root, marker) if os.path.isfile(marker / "HEAD") else None


def enclosing_worktree(folder: Path) -> Worktree | None:
    real = Path(os.path.realpath(folder))
    return next(filter(None, map(worktree_at, (real, *real.parents))), None)


@contextmanager
def files_lock(tree: Worktree, *, exclusive: bool) -> Iterator[None]:
    """Keep readers and an update apart by locking the git folder, which writes nothing. On Windows, readers queue."""
    if sys.platform == "win32":
        with locked(tree.git_dir):
            yield
        return
    import fcntl

    def take() -> bool:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except OSError as error:
            # Some network file systems cannot lock a folder. The plan file still holds new readers back.
            return not isinstance(error, BlockingIOError)
        return True

    descriptor = os.open(tree.git_dir, os.O_RDONLY)
    try:
        wait_for(take, tree.root)
        yield
    finally:
        os.close(descriptor)
