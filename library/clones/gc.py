"""Free the clones of the revisions that no project pins any more."""

from __future__ import annotations

from collections.abc import Collection

from ...core import report
from ...core.garbage import Collector
from ...core.locks import locked
from ..bindings import read_bindings, state_file
from ..checkout.record import read_record
from ..checkout.worktree import files_lock, worktree_at
from ..pins import pinned_clones_dir
from ..snapshots.claims import read_holders
from .needs import dependant, own_work


def collect_pinned_clones(collector: Collector, locks: Collection[bytes]) -> None:
    """Free each pinned clone whose commit is in none of `locks`, unless it holds someone's work or is still used."""
    # A search for the id also works on a lock that is being merged, is from a newer release, or is in UTF-16.
    named = b"\n".join(locks).replace(b"\0", b"")
    for root in sorted(pinned_clones_dir().glob("*")):
        if root.name.startswith(".removed-"):
            collector.free([root])
        tree = worktree_at(root)
        # A name with a dot is a clone that is being made, or one that the user has set aside.
        record = read_record(tree) if tree and root.name.isalnum() else None
        if not (tree and record) or record["revision"].encode() in named or _spares_missing_bindings(collector):
            continue
        with locked(root):
            if reason := own_work(root) or dependant(root, read_bindings()):
                report.note(f"Kept {root}, which no project pins: {reason}.")
                continue
            with files_lock(tree, exclusive=True):
                collector.free([root])


def _spares_missing_bindings(collector: Collector) -> bool:
    return any(not state_file(holder).exists() and collector.spares("bindings", holder) for holder in read_holders())
