"""Find what would be lost or broken if a clone were deleted."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...core.errors import BabysitterError
from ..bindings import StoredBindings, labelled, lies_in, read_bindings
from ..checkout.apply import exclusively
from ..checkout.worktree import Worktree, worktree_at
from ..snapshots.claims import fate_of, fate_of_claim, read_claims, read_holders
from .keep_commits import find_base


def own_work(root: Path) -> str | None:
    """Say what the clone holds that did not come from its remote, if anything."""
    tree = worktree_at(root)
    if not tree:
        return "it is not a git clone"
    try:
        with exclusively(tree):
            return _own_work(tree)
    except BabysitterError as error:
        return f"it could not be checked ({error.message.rstrip('.')})"


def _own_work(tree: Worktree) -> str | None:
    git, refs = tree.git(), tree.refs()
    if any(tree.shared_dir.glob("worktrees/*")) or any(tree.shared_dir.glob("modules/*")):
        return "it holds the repository of a linked worktree or a submodule"
    # Telling `git status` to overlook a file is a common way to keep an edit to oneself.
    overlooked = (line[2:] for line in git.records("ls-files", "-v", "-z") if line[0] != "H")
    if tree.status().edited or any(os.path.lexists(tree.root / name) for name in overlooked):
        return "it holds edited, new or ignored files"
    remote = git.remote_name()
    for ref in refs.commits:
        is_fetched = ref.startswith(("refs/remotes/", "refs/babysitter/", "refs/babysitter-history/"))
        follows_remote = ref.replace("refs/heads/", f"refs/remotes/{remote}/", 1) in refs.commits.keys() - {ref}
        if not (is_fetched or follows_remote):
            return f"it holds your {ref}"
    unpushed = git.text("rev-list", "-1", "--all", "--not", "--remotes", "--glob=refs/babysitter")
    if unpushed or find_base(tree, refs) != refs.head:
        return "it holds commits of yours"
    return None


def dependant(root: Path, state: StoredBindings) -> str | None:
    """Say which binding or unfinished run reads from the clone, if any. `state` is the bindings file."""
    for bindings in (state, *map(read_bindings, read_holders())):
        for label, binding in labelled(bindings):
            if lies_in(binding, root):
                return f"it is still bound, as {label}"
    for run_id, file in _files_of_runs():
        if Path(os.path.realpath(file)).is_relative_to(os.path.realpath(root)):
            return f"run {run_id} still needs it"
    return None


def _files_of_runs() -> Iterator[tuple[str, str]]:
    """Yield the id and the process file of each run that may go on. The TypeScript tool's runs have no claim."""
    from ...journal.hosts.entrypoint import source_of
    from ...journal.storage.locate import list_runs
    from ...journal.storage.metadata import read_metadata

    for claim in read_claims():
        if fate_of_claim(claim) != "over":
            yield from ((claim.run_id, file) for file in claim.reads)
    for run_dir in list_runs():
        with suppress(BabysitterError, OSError):
            source = source_of(run_dir, read_metadata(run_dir))
            if source and "process-library" in source.file and fate_of(run_dir) != "over":
                yield run_dir.name, source.file
