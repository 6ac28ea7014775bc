"""Free the disk space that nothing needs any more."""

from __future__ import annotations

from typing import Annotated

from ..compress.originals import expired
from ..compress.output import keep_days
from ..core import report
from ..core.garbage import Collector, Freed
from ..core.locks import free_abandoned_locks
from ..core.shell import command
from ..discovery.index.gc import collect_indexes
from ..library.pins import pinned_clones_dir
from ..library.snapshots.gc import collect_snapshots
from . import plugin_upkeep
from .declaration import Arg, operation


@operation("gc", "destroys", example="--dry-run", repeatable=True)
def gc(
    *,
    dry_run: Annotated[bool, Arg("Only say what would be freed.")] = False,
    force: Annotated[bool, Arg("Treat projects, runs and folders that cannot be found as deleted.")] = False,
) -> Freed:
    """Free the library snapshots, pinned clones, search indexes, plugin packages and outputs that nothing needs.

    An unfinished run keeps what it needs. So does whatever cannot be found, as it may only have moved.
    """
    # Plugins go first, as nothing may be freed while a project's records are damaged.
    plugins = plugin_upkeep.gc(dry_run=dry_run, force=force)
    collector = Collector(dry_run=dry_run, force=force)
    released = collect_snapshots(collector)
    if any(pinned_clones_dir().glob("*")):
        _collect_pinned_clones(collector)
    collect_indexes(collector)
    collector.free(expired(keep_days()))
    if not dry_run:
        free_abandoned_locks()
    forced = command("gc", "--force")
    for holder in sorted(collector.missing["bindings"]):
        report.warn(
            f"The bindings in {holder} cannot be found, so older snapshots and clones stay. `{forced}` frees them."
        )
    if collector.missing["indexed folder"]:
        report.note(f"Kept the search indexes of folders that cannot be found. `{forced}` frees them.")
    freed = collector.result()
    freed["removed"] += plugins["removed"]
    freed["freedBytes"] += plugins["freedBytes"]
    freed.update(missingProjects=plugins["missingProjects"])
    freed.update(releasedRuns=released, missingRuns=sorted(collector.missing["run"]))
    return freed


def _collect_pinned_clones(collector: Collector) -> None:
    from ..library.clones.gc import collect_pinned_clones
    from ..marketplace.changes.gc import every_lock
    from ..marketplace.state.scope import current_scope

    with every_lock(current_scope(), collector) as locks:
        if locks is not None:
            collect_pinned_clones(collector, locks)
