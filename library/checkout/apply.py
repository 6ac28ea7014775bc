"""Carry out a prepared update, and complete one that was killed.

Writing the plan decides the update. Each later step is a rename or a ref change that can be repeated, so whoever
next finds the plan, a search included, takes it to its end.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, TypedDict

from ...core import report
from ...core.errors import BabysitterError
from ...core.files import file_digest, remove_tree, write_bytes, write_json
from ...core.git.run import Git
from ...core.locks import locked
from ...core.paths import inside
from ...core.shapes import Must
from ...core.state import read_state
from ..bindings import record_move
from .record import BASE, FORMAT, CloneRecord, CommitId, Position, record_file, repair_step
from .worktree import Worktree, files_lock

PREVIOUS = "refs/babysitter/previous"


class CheckoutPlan(TypedDict):
    version: int
    stage: Annotated[str, Must("a folder's name", lambda name: name.removeprefix("stage-").isalnum())]
    """A folder beside the plan, with the new `index` and the new `files/`."""
    remove: dict[str, str]
    write: dict[str, str]
    """Both map a path to its `signature` when the plan was made. A file that has changed since is left alone."""
    oldHead: CommitId
    head: CommitId
    localBranch: str | None
    adoptBranch: bool
    singleBranch: bool
    record: CloneRecord
    stateDir: str


@contextmanager
def exclusively(tree: Worktree) -> Iterator[None]:
    """Hold the clone's lock, after completing or clearing away what a killed command left."""
    with locked(tree.root):
        _clear_git_leftovers(tree)
        if plan := read_state(tree.plan_file, repair_step(tree), CheckoutPlan, FORMAT):
            report.note(f"Completing an interrupted update of {tree.root}")
            _apply(tree, plan)
        for stage in tree.own_dir.glob("stage-*"):
            remove_tree(stage)
        yield


@contextmanager
def staging(tree: Worktree) -> Iterator[Path]:
    """Yield a scratch folder on the clone's own disk. Its name is new, since git may outlive a killed command."""
    stage = tree.own_dir / f"stage-{os.urandom(4).hex()}"
    (stage / "files").mkdir(parents=True)
    try:
        yield stage
    finally:
        if not tree.plan_file.exists():
            remove_tree(stage)


@contextmanager
def marking_git_busy(tree: Worktree) -> Iterator[None]:
    """Mark the time in which our git holds lock files, to tell those that it leaves from a user's."""
    write_bytes(tree.own_dir / "busy", b"", durable=False)
    try:
        yield
    except BaseException:
        with suppress(OSError):
            _clear_git_leftovers(tree)
        raise
    (tree.own_dir / "busy").unlink()


def carry_out(tree: Worktree, plan: CheckoutPlan) -> None:
    write_json(tree.plan_file, plan)
    _apply(tree, plan)


def signature(path: Path) -> str:
    """Return what identifies a file's content or a link's target. It is empty if there is neither."""
    if os.path.islink(path):
        return f"link {os.readlink(path)}"
    return file_digest(path) if os.path.isfile(path) else ""


def refresh_index(tree: Worktree) -> None:
    """Refresh a new clone's index. Until then, `git status` reads each file that was written in the same second."""
    index = tree.git_dir / "index"
    with suppress(OSError, BabysitterError), exclusively(tree), staging(tree) as stage:
        before = file_digest(index)
        # By working on a copy, our git never leaves an `index.lock` behind.
        fresh = Path(shutil.copy2(index, stage / "index"))
        tree.git(index=fresh).run("update-index", "-q", "--unmerged", "--refresh", "--force-write-index")
        if file_digest(index) == before and not (tree.git_dir / "index.lock").exists():
            os.replace(fresh, index)


def follow_branch(git: Git, branch: str, *, single_branch: bool) -> None:
    """Make `git status` and `git pull` work as usual on a new local branch. We do not need that ourselves."""
    remote, name = git.remote_name(), f"refs/heads/{branch}"
    settings = {f"branch.{branch}.remote": remote, f"branch.{branch}.merge": name}
    if single_branch:
        settings[f"remote.{remote}.fetch"] = f"+{name}:refs/remotes/{remote}/{branch}"
    for key, value in settings.items():
        git.attempt("config", "--replace-all", key, value)


def move_refs(git: Git, record: CloneRecord, head: str, branch: str | None) -> None:
    """Set the refs for `record`, and `branch` to `head`. Without a branch, HEAD is detached there."""
    if record["branch"]:
        # We do not need this ref, and a stale one such as `a` can block `a/b`.
        git.attempt("update-ref", f"refs/remotes/{git.remote_name()}/{record['branch']}", record["revision"])
    previous: Position = record.get("previous", record)
    updates = f"update {PREVIOUS} {previous['revision']}\nupdate {BASE} {record['revision']}\n"
    updates += f"update refs/heads/{branch} {head}\n" if branch else f"option no-deref\nupdate HEAD {head}\n"
    git.run("update-ref", "-m", "babysitter", "--stdin", stdin=os.fsencode(updates))


def _apply(tree: Worktree, plan: CheckoutPlan) -> None:
    stage, record, git = tree.own_dir / plan["stage"], plan["record"], tree.git()
    with files_lock(tree, exclusive=True):
        _move_files(tree.root, stage / "files", plan)
        now, branch = tree.refs(), plan["localBranch"]
        if now.head in (plan["oldHead"], plan["head"]):
            with suppress(FileNotFoundError):
                os.replace(stage / "index", tree.git_dir / "index")
            with marking_git_busy(tree):
                if branch and plan["adoptBranch"]:
                    follow_branch(git, branch, single_branch=plan["singleBranch"])
                move_refs(git, record, plan["head"], branch)
                if branch and branch != now.branch:
                    git.run("symbolic-ref", "HEAD", f"refs/heads/{branch}")
            write_json(record_file(tree), record)
            for state_dir in (plan["stateDir"], None):
                record_move(tree.root, plan["head"], record["ref"], state_dir)
        else:
            report.warn(f"A commit was made in {tree.root} during its update. Run the update again to finish it.")
        tree.plan_file.unlink()
    remove_tree(stage)


def _move_files(root: Path, files: Path, plan: CheckoutPlan) -> None:
    kept = []
    for name, expected in plan["remove"].items():
        with suppress(BabysitterError):
            path = _path_in_clone(root, name)
            if signature(path) == expected:
                path.unlink()
    for name, expected in plan["write"].items():
        if not os.path.lexists(files / name):
            continue
        try:
            path = _path_in_clone(root, name)
            if signature(path) != expected:
                raise FileExistsError
            for folder, _, _ in os.walk(path, topdown=False) if not expected else ():
                with suppress(OSError):
                    os.rmdir(folder)
            path.parent.mkdir(parents=True, exist_ok=True)
            os.replace(files / name, path)
        except (BabysitterError, FileExistsError, NotADirectoryError, IsADirectoryError):
            kept.append(name)
    # Remove empty folders last. A search would skip a library whose folder is missing, and not wait for it.
    for name in plan["remove"]:
        with suppress(BabysitterError, OSError):
            os.removedirs(_path_in_clone(root, name).parent)
    if kept:
        report.warn(f"Kept your version of what you edited during the update (see `git diff`): {', '.join(kept)}.")


def _path_in_clone(root: Path, name: str) -> Path:
    """Return a file's path. The file may be a link, but no link may take its folder out of the clone."""
    folder, _, file = name.rpartition("/")
    return inside(root, folder, "folder") / file


def _clear_git_leftovers(tree: Worktree) -> None:
    marker, shared = tree.own_dir / "busy", tree.shared_dir
    if not marker.exists():
        return
    locks = [tree.git_dir / "HEAD.lock", *(shared / f"{name}.lock" for name in ("shallow", "config", "packed-refs"))]
    for leftover in (*locks, *shared.glob("refs/**/*.lock"), *shared.glob("objects/pack/tmp_*")):
        with suppress(FileNotFoundError):
            if leftover.stat().st_mtime >= marker.stat().st_mtime:
                leftover.unlink()
    marker.unlink()
