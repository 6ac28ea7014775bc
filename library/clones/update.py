"""Move a clone to another revision: update it, check what an update would change, or roll it back."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, cast

from ...core import report
from ...core.errors import BabysitterError
from ...core.git.errors import GitError
from ...core.git.fetch import append_settings, create_repository, fetch_commit, fetch_files, stored_commit
from ...core.git.objects import ChangedPath, checked_out, differences, sides
from ...core.git.refs import RemoteRef, find_target
from ...core.git.remote_url import GitUrl
from ...core.git.run import Git
from ...core.paths import StrPath
from ...core.shell import command, shell_line
from ..bindings import bound_in, read_bindings, record_move, state_root
from ..checkout.apply import CheckoutPlan, carry_out, exclusively, marking_git_busy, staging
from ..checkout.record import FORMAT, CloneRecord, Position, read_record
from ..checkout.worktree import Worktree
from ..defaults import ref_to_follow
from .changed_entries import ChangedEntries, entry_changes
from .clone import library_subpath, origin_of, warn_of_lfs_pointers
from .keep_commits import find_base, rebase_aside, tracked_branch
from .keep_edits import stage_files

_UNFINISHED_GIT = ("index.lock", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


class Moved(NamedTuple):
    repo: str | None
    ref: str | None
    revision: str
    previous: str
    changes: ChangedEntries
    folder: Path


def update_clone(tree: Worktree, ref: str | None, state_dir: StrPath | None, *, check: bool = False) -> Moved:
    """Follow `ref` from now on, or else what the clone followed before. With `check`, only say what would change."""
    with exclusively(tree):
        clone = _Clone(tree, state_dir)
        if not clone.origin:
            message = f"{tree.root} has no remote named `origin`."
            add = shell_line("git", "-C", tree.root, "remote", "add", "origin", "URL")
            raise BabysitterError("no_remote", message, f"Add one with `{add}`.")
        git = tree.git(clone.origin)
        ref, target = clone.find_target(git, ref)
        if target.commit == clone.base:
            commit, changes = clone.base, ChangedEntries(added=[], changed=[], removed=[])
        else:
            with _repository_for_fetch(tree, git, target, check=check) as fetching:
                commit = stored_commit(fetching, target.commit)
                if not commit:
                    commit = fetch_commit(fetching, target, shallow=(tree.shared_dir / "shallow").exists())
                changes = clone.changes(fetching, commit)
        if commit != clone.base and ref == clone.position["ref"] and (target.name or "").startswith("refs/tags/"):
            report.warn(f"The tag {ref} has moved from {clone.base[:12]} to {commit[:12]}.")
        if check:
            return clone.result(ref, clone.head if commit == clone.base else commit, changes)
        head = clone.move(Position(revision=commit, ref=ref, branch=target.branch), clone.origin)
        return clone.result(ref, head, changes)


def roll_back_clone(tree: Worktree, state_dir: StrPath | None) -> Moved:
    """Return to where the last update started, without the network. Repeating it changes nothing more."""
    with exclusively(tree):
        clone = _Clone(tree, state_dir)
        previous = clone.record and clone.record.get("previous")
        if not previous:
            move = command("process-library:update", "--dir", tree.root, "--ref", "REF")
            hint = f"Name an older revision with `{move}`."
            raise BabysitterError("nothing_to_roll_back", f"{tree.root} has not been updated yet.", hint)
        changes = clone.changes(tree.git(), previous["revision"])
        return clone.result(previous["ref"], clone.move(previous, None), changes)


class _Clone:
    """A clone as it stands, under its lock."""

    def __init__(self, tree: Worktree, state_dir: StrPath | None) -> None:
        self.tree, self.state_dir, self.record = tree, state_dir, read_record(tree)
        self.bound = bound_in(read_bindings(state_dir), tree.root)
        adopted = tree.subpath(Path(self.bound[0][1]["dir"])) if self.bound and not self.record else None
        self.subpath = adopted or library_subpath(tree)
        refs = tree.refs()
        self.origin, self.remote = origin_of(tree), tree.git().remote_name()
        self.head, self.local, self.tracked = refs.head, refs.branch, tracked_branch(tree, refs.branch)
        self.base = find_base(tree, refs)
        self.position = self._position()
        self._differences: dict[tuple[str, str], list[ChangedPath]] = {}

    def _position(self) -> Position:
        if self.record and self.tracked in (None, self.record["branch"]):
            return Position(revision=self.base, ref=self.record["ref"], branch=self.record["branch"])
        # Another tool made this clone, or the user switched its branch.
        ref = self.tracked
        if not self.local:
            tag = self.tree.git().attempt("describe", "--tags", "--exact-match", self.base)
            ref = tag or next((binding["ref"] for _, binding in self.bound if "ref" in binding), self.base)
        return Position(revision=self.base, ref=ref, branch=self.tracked)

    def find_target(self, git: Git, asked: str | None) -> tuple[str | None, RemoteRef]:
        ref = ref_to_follow(asked or self.position["ref"])
        chosen = [self.record["ref"]] if self.record else [binding.get("ref") for _, binding in self.bound]
        guessed = not asked and ref == self.tracked and ref not in chosen
        try:
            target = find_target(git, self.remote, ref)
        except GitError as error:
            if not (ref and guessed and error.code == "git_ref"):
                raise
            report.warn(f"The branch {ref} is gone from the remote, so the library follows its default branch.")
            return None, find_target(git, self.remote, None)
        if not (asked or target.name):
            report.note(f"The library is pinned to commit {ref}. To follow the default branch, pass --ref HEAD.")
        return None if guessed and target.is_default else ref, target

    def changes(self, git: Git, commit: str) -> ChangedEntries:
        """Return the entries that differ in `commit`. If `git` has a remote, their files are fetched first."""
        changes = self._differences[self.base, commit] = differences(git, self.base, commit)
        if git.remote:
            old, new = (set(checked_out(side, [self.subpath])) for side in sides(changes))
            fetch_files(git, new - old)
        return entry_changes(git, commit, self.subpath, changes)

    def move(self, to: Position, remote: GitUrl | None) -> str:
        """Move the clone, keeping the user's commits and edits, and return the new head."""
        tree = self.tree
        if to == self.position and self.record and self.record["revision"] == to["revision"]:
            record_move(tree.root, self.head, to["ref"], self.state_dir)
            return self.head
        if unfinished := next((name for name in _UNFINISHED_GIT if (tree.git_dir / name).exists()), None):
            message = f"Git is in the middle of something in {tree.root}: {tree.git_dir / unfinished} exists."
            hint = "Finish or abort that git command, or delete a lock file that a dead one left. Then try again."
            raise BabysitterError("git_busy", message, hint)
        head = rebase_aside(tree, self.base, self.head, to["revision"], remote)
        record = cast(CloneRecord, {**(self.record or {}), **to, "version": FORMAT, "subpath": self.subpath})
        if remote and to["revision"] != self.base:
            record["previous"] = self.position
        git, branch = tree.git(), self._branch_for(to["branch"])
        adopt = branch not in (None, self.local)
        with staging(tree) as stage:
            changes = self._differences.get((self.head, head)) or differences(git, self.head, head)
            moves = stage_files(tree, stage, changes, self.head, head, remote)
            self._snapshot_bound_runs()
            plan = CheckoutPlan(
                version=FORMAT,
                stage=stage.name,
                remove=moves.remove,
                write=moves.write,
                oldHead=self.head,
                head=head,
                localBranch=branch,
                adoptBranch=adopt,
                singleBranch=adopt and self._fetches_one_branch(),
                record=record,
                stateDir=str(state_root(self.state_dir)),
            )
            carry_out(tree, plan)
        warn_of_lfs_pointers(tree.root, moves.write)
        return head

    def _fetches_one_branch(self) -> bool:
        refspecs = self.tree.git().attempt("config", "--local", "--get-all", f"remote.{self.remote}.fetch")
        return "*" not in (refspecs or "")

    def _branch_for(self, wanted: str | None) -> str | None:
        """Choose the local branch to end on, or None to detach HEAD. A branch with its own commits is never reset."""
        if self.local and self.tracked in (None, wanted):
            return self.local
        refs, name = self.tree.refs().commits, f"refs/heads/{wanted}"
        if any(other.startswith(f"{name}/") or name.startswith(f"{other}/") for other in refs):
            return None
        return wanted if refs.get(name) in (None, refs.get(f"refs/remotes/{self.remote}/{wanted}")) else None

    def _snapshot_bound_runs(self) -> None:
        """Give a snapshot to each run that the TypeScript tool bound to the clone itself."""
        for label, binding in self.bound:
            if label.startswith("runBindings.") and os.path.isdir(binding["dir"]):
                from ..snapshots.take import bind_to_snapshot

                bind_to_snapshot(binding, label.removeprefix("runBindings."), self.state_dir)

    def result(self, ref: str | None, revision: str, changes: ChangedEntries) -> Moved:
        repo = self.origin.url if self.origin else None
        return Moved(repo, ref, revision, self.head, changes, self.tree.root / self.subpath)


@contextmanager
def _repository_for_fetch(tree: Worktree, git: Git, target: RemoteRef, *, check: bool) -> Iterator[Git]:
    """Yield the clone itself, or for a check a scratch repository that borrows the clone's objects and config."""
    if not check:
        with marking_git_busy(tree):
            yield git
        return
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="babysitter-", ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        create_repository(scratch, target.id_length, bare=True)
        (scratch / "objects" / "info" / "alternates").write_bytes(os.fsencode(tree.shared_dir / "objects"))
        with suppress(FileNotFoundError):
            shutil.copyfile(tree.shared_dir / "shallow", scratch / "shallow")
        append_settings(scratch, "include", {"path": str(tree.shared_dir / "config")})
        yield Git(scratch, tree.root, remote=git.remote)
