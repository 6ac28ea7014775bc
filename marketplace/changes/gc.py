"""Free the parts of the store that no known project, worktree, branch or run has any use for.

What cannot be found may have moved, or be on a disk that is not mounted. So it keeps what it last needed.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, NotRequired, TypedDict

from ...core.errors import BabysitterError
from ...core.files import parse_json, read_bytes, write_bytes
from ...core.garbage import Collector
from ...core.locks import locked
from ...core.projects import find_projects, remember_project
from ...core.shell import command
from ...core.state import read_state
from ..catalogs import configured
from ..catalogs.configured import Marketplace
from ..catalogs.typescript_clones import upstream_cache_path
from ..state.records import Address, LockEntry, entry_problem
from ..state.scope import Scope, collecting_flag, scopes_dir
from ..store import paths as store
from ..store.checkouts import committed_locks, worktrees_of

PackagesOfRuns = Callable[[Scope], set[Path]]
"""Given a scope, return the packages that its plugin runs still use."""


class ProjectMarker(TypedDict):
    project: str
    key: NotRequired[str]


class _Known(NamedTuple):
    marker: Path
    folder: Path
    is_found: bool
    has_mirror: bool
    """Its local state has a copy of its lock, which version 0.1.0 did not keep."""


def free_unused(current: Scope, collector: Collector, read_by_runs: Iterable[str], in_use: PackagesOfRuns) -> None:
    """Remove what is not needed. A project is known once a plugin command has changed or synced it.

    `read_by_runs` are the process files of unfinished runs.
    """
    if current.project and (current.local_dir / "project.json").exists():
        # It may have moved since it was last seen.
        remember_project(current.project)
    with _store_at_rest():
        known = _known_projects()
        missing = [project for project in known if not project.is_found]
        found = _found_folders(known, current)
        spared = [project for project in missing if collector.spares("project", str(project.folder))]
        if not all(project.has_mirror for project in spared):
            # What such a project needs is unknown.
            return

        needed = _needed_by(Scope(None), in_use) | _packages_holding(read_by_runs)
        for project in _with_worktrees(found):
            needed |= _needed_by(Scope(project), in_use)
        for project in found:
            needed |= _needed_on_branches(Scope(project))
        for project in spared:
            needed |= _last_needed_by(project, in_use)

        kinds = ("packages", "repositories", "archives", "notes")
        stored = (path for kind in kinds for path in (store.store_dir() / kind).glob("*"))
        collector.free([path for path in sorted(stored) if path not in needed])
        for project in missing:
            if project not in spared:
                collector.delete(project.marker)


@contextmanager
def every_lock(current: Scope, collector: Collector) -> Iterator[set[bytes] | None]:
    """Yield the content of each known lock, on any branch, while no command can change one.

    Yield None if a project that cannot be found is spared, as its lock is unknown.
    """
    with _store_at_rest():
        known = _known_projects()
        if any(not project.is_found and collector.spares("project", str(project.folder)) for project in known):
            yield None
            return
        found = _found_folders(known, current)
        files = (Scope(project).lock_path for project in _with_worktrees(found))
        yield {read_bytes(file) for file in files if file.exists()}.union(*map(committed_locks, found))


def _found_folders(known: list[_Known], current: Scope) -> list[Path]:
    found = {project.folder for project in known if project.is_found}
    if current.project:
        found.add(Path(os.path.realpath(current.project)))
    return sorted(found)


def _with_worktrees(projects: list[Path]) -> list[Path]:
    worktrees = (worktree for project in projects for worktree in worktrees_of(project))
    return sorted({*projects, *filter(os.path.isdir, worktrees)})


@contextmanager
def _store_at_rest() -> Iterator[None]:
    """Wait for the commands that are at work, and hold back new ones. Only two locks stay open meanwhile."""
    with locked(store.store_dir()):
        write_bytes(collecting_flag(), b"", durable=False)
        try:
            for project in _known_projects():
                with locked(project.folder / ".a5c" / "plugins.lock"):
                    pass
            with locked(Scope(None).lock_path):
                yield
        finally:
            with suppress(OSError):
                collecting_flag().unlink()


def _known_projects() -> list[_Known]:
    then = f"run `{command('plugin:sync')}` in that project"
    markers = {path: read_state(path, then, ProjectMarker) for path in sorted(scopes_dir().glob("*/project.json"))}
    keys = {path: marker.get("key", marker["project"]) for path, marker in markers.items() if marker}
    whereabouts, known = find_projects(list(keys.values())), []
    for path, key in keys.items():
        marker, folder = markers[path] or {}, whereabouts[key]
        # Version 0.1.0 recorded only a path, which may now be an empty mount point.
        is_found = bool(folder and ("key" in marker or os.path.isdir(folder / ".a5c")))
        known.append(_Known(path, folder or Path(marker["project"]), is_found, "key" in marker))
    return known


def _needed_by(scope: Scope, in_use: PackagesOfRuns) -> set[Path]:
    needed = _needed_for(scope, scope.pins().items(), {}) | _needed_locally(scope, scope.pins(), in_use)
    for market in [*configured.in_scope(scope).values(), *filter(None, [configured.official([])])]:
        needed |= _needed_offline(market)
    _refuse_flaws(scope)
    return needed


def _last_needed_by(project: _Known, in_use: PackagesOfRuns) -> set[Path]:
    scope = Scope(project.folder)
    scope.local_dir = project.marker.parent
    pins, addresses = scope.mirrored()
    needed = _needed_for(scope, pins.items(), addresses) | _needed_locally(scope, pins, in_use)
    _refuse_flaws(scope)
    return needed


def _needed_locally(scope: Scope, still_locked: Container[str], in_use: PackagesOfRuns) -> set[Path]:
    """Return what the scope's rollback points, pending changes and plugin runs need."""
    pins = [(name, pin) for name, earlier in scope.previous().items() for pin in earlier]
    pins += [(name, pin) for name, change in scope.pending().items() for pin in (change["pin"], change["base"]) if pin]
    # After a pull, the version that was here is about to become a rollback point.
    pins += [(name, pin) for name, pin in scope.mirrored()[0].items() if name in still_locked]
    addresses = {change["marketplace"]: change["address"] for change in scope.pending().values() if change["address"]}
    return _needed_for(scope, pins, addresses) | in_use(scope)


def _needed_on_branches(scope: Scope) -> set[Path]:
    needed: set[Path] = set()
    for content in committed_locks(scope.project) if scope.project else ():
        # A branch with a broken lock could not be synced either.
        with suppress(BabysitterError, AttributeError, KeyError, TypeError):
            lock = parse_json(content, scope.lock_path)
            pins = [
                (name, pin) for name, pin in lock["plugins"].items() if not entry_problem("lock.plugins", name, pin)
            ]
            markets = lock["marketplaces"].items()
            addresses = {name: at for name, at in markets if not entry_problem("lock.marketplaces", name, at)}
            needed |= _needed_for(scope, pins, addresses)
    return needed


def _needed_for(scope: Scope, pins: Iterable[tuple[str, LockEntry]], addresses: dict[str, Address]) -> set[Path]:
    needed: set[Path] = set()
    for name, pin in pins:
        needed.add(store.package_dir(name, pin["integrity"]).parent)
        # An address that is refused was never fetched.
        with suppress(BabysitterError):
            needed.add(store.repository_dir(configured.source_of(scope, pin["url"]).url))
    for name, address in addresses.items():
        with suppress(BabysitterError):
            needed |= _needed_offline(configured.from_address(scope, name, address))
    return needed


def _needed_offline(market: Marketplace) -> set[Path]:
    """Return the marketplace's repository, and the notes that only a remote could give again."""
    url = market.source.url
    needed = {store.repository_dir(url), market.seen_path, market.synced_path}
    remotes = [(url, market.source.ref)]
    if seen := store.read_cache(market.seen_path):
        note = configured.manifest_cache_path(market, seen["revision"])
        needed.add(note)
        sources = [entry["source"] for entry in (store.read_cache(note) or {"plugins": {}})["plugins"].values()]
        remotes += [(source["url"], source["ref"]) for source in sources if source["kind"] == "git"]
    needed |= {store.cache_path("tip", url, each) for url, ref in remotes for each in (ref, None)}
    if market.clone:
        needed.add(upstream_cache_path(market.clone))
    return needed


def _packages_holding(files: Iterable[str]) -> set[Path]:
    packages = store.store_dir() / "packages"
    real = os.path.realpath(packages)
    paths = (Path(os.path.realpath(file)) for file in files)
    return {packages / path.relative_to(real).parts[0] for path in paths if path.parent.is_relative_to(real)}


def _refuse_flaws(scope: Scope) -> None:
    if scope.flaws:
        message = f"{next(iter(scope.flaws.values()))} What it needs is unknown, so nothing was removed."
        raise BabysitterError("damaged_state", message, "Correct or delete that entry, then run the command again.")
