"""The user's own commits in a clone: find them, and put them on top of another revision."""

from __future__ import annotations

import os

from ...core import report
from ...core.errors import BabysitterError
from ...core.git.errors import GitError
from ...core.git.remote_url import GitUrl
from ...core.git.run import Git
from ...core.shell import shell_line
from ...core.text import some_of
from ..checkout.apply import staging
from ..checkout.worktree import Refs, Worktree

_IDENTITY = {"AUTHOR_NAME": "%an", "AUTHOR_EMAIL": "%ae", "AUTHOR_DATE": "%aI"}
_IDENTITY |= {"COMMITTER_NAME": "%cn", "COMMITTER_EMAIL": "%ce"}


def tracked_branch(tree: Worktree, local: str | None) -> str | None:
    """Return the remote's branch that the branch `local` tracks."""
    git = tree.git()
    if not local or git.settings().get(f"branch.{local}.remote") != git.remote_name():
        return None
    return git.settings().get(f"branch.{local}.merge", "").removeprefix("refs/heads/") or None


def find_base(tree: Worktree, refs: Refs) -> str:
    """Return the newest commit under HEAD that came from the remote. All after it are the user's."""
    git, shallow = tree.git(), tree.shared_dir / "shallow"
    remote, tracked = git.remote_name(), tracked_branch(tree, refs.branch)
    known = set(shallow.read_text("ascii").split() if shallow.exists() else ())
    for name, commit in refs.commits.items():
        if tracked:
            is_fetched = name == f"refs/remotes/{remote}/{tracked}"
        else:
            # A branch of the user's own stays theirs once it is pushed.
            is_fetched = name.startswith(f"refs/remotes/{remote}/") and name != f"refs/remotes/{remote}/{refs.branch}"
        if is_fetched or name.startswith("refs/babysitter/"):
            known.add(commit)
    if refs.head in known:
        return refs.head
    if known and (base := git.attempt("merge-base", "HEAD", *sorted(known))):
        return base
    raise BabysitterError(
        "unrelated_history",
        f"What is checked out in {tree.root} did not come from its remote.",
        f"Switch to a branch of {remote} there, then run the command again.",
    )


def rebase_aside(tree: Worktree, base: str, head: str, onto: str, remote: GitUrl | None) -> str:
    """Rebase the user's commits without touching their files or refs, and return the new head."""
    if head == base:
        return onto
    if onto == base:
        return head
    history = [line.split() for line in tree.git().text("rev-list", "--parents", f"{base}..{head}").splitlines()]
    # A merge may hold edits of its own, so a history with one becomes a single commit.
    steps = history[::-1] if all(len(commits) == 2 for commits in history) else [[head, base]]
    with staging(tree) as stage:
        git = tree.git(remote, index=stage / "index", files=stage / "files")
        git.run("read-tree", "--reset", "-u", onto)
        tip = onto
        for commit, parent in steps:
            if patch := git.run("diff-tree", "-p", "--binary", "--full-index", "--no-renames", parent, commit):
                try:
                    git.run("apply", "--cached", "--3way", "--whitespace=nowarn", stdin=patch)
                except GitError as error:
                    if error.code != "git_failed":
                        raise
                    raise _conflict(tree, git, commit, base, onto) from None
            content = git.text("write-tree", "--missing-ok")
            if not patch or content != git.text("rev-parse", f"{tip}^{{tree}}"):
                tip = _commit_like(git, commit, content, tip)
    if tip != onto:
        report.note("Your own commits are now on top of the library's.")
    return tip


def _commit_like(git: Git, model: str, content: str, parent: str) -> str:
    layout = "%x00".join([*_IDENTITY.values(), "%B"])
    *identity, message = git.run("log", "-1", "--no-show-signature", f"--format=format:{layout}", model).split(b"\0")
    env = {f"GIT_{name}": os.fsdecode(value) for name, value in zip(_IDENTITY, identity, strict=True)}
    return Git(git.git_dir, env=env).text("commit-tree", "--no-gpg-sign", "-p", parent, content, stdin=message)


def _conflict(tree: Worktree, git: Git, commit: str, base: str, onto: str) -> BabysitterError:
    listings = (("diff-files", "--diff-filter=U"), ("diff-tree", "-r", "--no-commit-id", commit))
    listed = next(filter(None, (git.text(*listing, "--name-only", "-z") for listing in listings)), "")
    files = sorted(set(listed.split("\0")) - {""})
    rebase = shell_line("git", "-C", tree.root, "rebase", "--onto", onto, base)
    return BabysitterError(
        "local_commits",
        f"Your commit {commit[:12]} in {tree.root} clashes with the other revision, so nothing was changed: "
        f"{some_of(files)}.",
        f"Resolve it with `{rebase}`, then repeat this command.",
        files=files,
    )
