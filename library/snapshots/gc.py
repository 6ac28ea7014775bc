"""Release the runs that are over, and free the snapshots that nothing needs."""

from __future__ import annotations

import os
from collections import defaultdict
from pathlib import Path

from ...core.garbage import Collector
from ...core.locks import locked
from ..bindings import labelled, read_bindings, state_file
from .claims import Fate, claims_on, fate_by_id, fate_of_claim, read_claims, read_holders, store, unbind


def collect_snapshots(collector: Collector) -> list[str]:
    """Free the snapshots that no unfinished run and no binding needs. Return the ids of the runs that were released."""
    with locked(store()):
        holders = read_holders()
        folders, released = _release_runs(collector, list(holders))
        needed = {name for folder in folders for name in Path(folder).parts}
        for holder, note in holders.items():
            if not state_file(holder).exists():
                needed |= _needed_by_missing_holder(collector, holder, note, needed)
        collector.free(sorted(tree for tree in store().glob("trees/*") if tree.name not in needed))
        for alias in store().glob("seen/*"):
            if os.fsdecode(alias.read_bytes()) not in needed:
                collector.delete(alias)
    return sorted(released)


def _release_runs(collector: Collector, holders: list[str]) -> tuple[list[str], set[str]]:
    """Drop the bindings and claims of runs that are over. Return the paths still in use, and those runs' ids."""
    # Read the bindings first: a run that is being created has one before it has a claim.
    states = {holder: read_bindings(holder) for holder in (None, *holders)}
    claims = list(read_claims())
    fate_in: dict[Path, Fate] = {claim.file: fate_of_claim(claim) for claim in claims}
    by_run = defaultdict(list)
    for claim in claims:
        by_run[claim.run_id].append(claim)

    in_use, released = list[str](), set[str]()
    for holder, state in states.items():
        over = {}
        for run_id, binding in list(state["runBindings"].items()):
            fates: set[Fate] = {fate_in[claim.file] for claim in claims_on(binding, by_run[run_id])}
            if _is_over(collector, run_id, fates or {fate_by_id(run_id, binding.get("boundAt") or "")}):
                over[run_id] = state["runBindings"].pop(run_id)
        if over and not collector.dry_run:
            unbind(over, holder)
        released.update(over)
        in_use += [binding["dir"] for _, binding in labelled(state)]
    for claim in claims:
        if _is_over(collector, claim.run_id, {fate_in[claim.file]}):
            released.add(claim.run_id)
            collector.delete(claim.file)
        else:
            in_use += claim.reads
    return in_use, released


def _is_over(collector: Collector, run_id: str, fates: set[Fate]) -> bool:
    if "unfinished" in fates:
        return False
    if "lost" not in fates:
        return True
    # Even with `--force`, look for the run here: it may have moved with the current project.
    return not collector.spares("run", run_id) and fate_by_id(run_id) != "unfinished"


def _needed_by_missing_holder(collector: Collector, holder: str, note: Path, needed: set[str]) -> set[str]:
    """Name the further snapshots that a missing `--state-dir` may refer to: all from before it was last noted."""
    noted = note.stat().st_mtime_ns
    older = {tree.name for tree in store().glob("trees/[!.]*") if tree.stat().st_mtime_ns <= noted} - needed
    if older and collector.spares("bindings", holder):
        return older
    if collector.force:
        collector.delete(note)
    return set()
