"""Get pinned packages back into the store, byte for byte."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...core.errors import BabysitterError
from ...core.git.remote_url import GitUrl, check_subpath
from ...core.policy import check_source, source_limits
from ..catalogs.configured import source_of
from ..catalogs.fetch import plain_folder
from ..catalogs.lookup import Marketplaces
from ..state.records import LockEntry
from ..state.scope import Scope
from ..store import packages
from ..store import paths as store
from ..store.commit_tree import CommitTree
from ..tree import FolderTree, Tree

MAX_STAND_INS = 100
"""How many changes to a package are searched for its files once its commit is gone."""


def check_allowed(scope: Scope, pin: LockEntry) -> None:
    """Refuse a pin whose source a policy forbids, even if another project has put its files in the store."""
    if not source_limits():
        return
    address = source_of(scope, pin["url"]).url
    if address.startswith(store.NPM_PREFIX):
        from ..formats.npm_source import parse_package
        from ..store.npm import metadata_address

        address = metadata_address(parse_package(address))
    check_source(address)


def restore(marketplaces: Marketplaces, name: str, pin: LockEntry) -> Path:
    """Return the package's folder. No remote is asked for one that is intact."""
    if failures := restore_all(marketplaces, [(name, pin)]):
        raise failures[name]
    return store.package_dir(name, pin["integrity"])


def restore_all(marketplaces: Marketplaces, pins: Iterable[tuple[str, LockEntry]]) -> dict[str, BabysitterError]:
    """Restore the packages, and return the error of each that failed. Each repository is asked twice at most."""
    by_url: dict[str, dict[str, LockEntry]] = defaultdict(dict)
    for name, pin in pins:
        package = name, pin["integrity"]
        if package in marketplaces.intact or packages.is_intact(*package):
            marketplaces.intact.add(package)
        else:
            by_url[pin["url"]][name] = pin
    failures: dict[str, BabysitterError] = {}
    for url, lacking in by_url.items():
        try:
            source = source_of(marketplaces.scope, url)
            check_allowed(marketplaces.scope, next(iter(lacking.values())))
            trees = _commit_trees(marketplaces, source, list(lacking.values()))
        except BabysitterError as error:
            if error.code == "git_remote":
                again = marketplaces.scope.command("plugin:add-marketplace", "URL", "--force")
                error.hint += f" If the marketplace has moved, run `{again}`."
            failures |= dict.fromkeys(lacking, error)
            continue
        for name, pin in lacking.items():
            try:
                digest = pin.get("digest")
                tree = marketplaces.archive(source, digest).tree if digest else trees.get(pin["commit"])
                _export(marketplaces, source, tree, name, pin)
            except BabysitterError as error:
                failures[name] = error
    return failures


def _commit_trees(marketplaces: Marketplaces, source: GitUrl, pins: list[LockEntry]) -> dict[str | None, CommitTree]:
    repository = marketplaces.repository(source)
    paths: dict[str, list[str]] = defaultdict(list)
    for pin in pins:
        if pin["commit"]:
            paths[pin["commit"]] += _paths(pin)
    try:
        repository.fetch_commits(paths)
    except BabysitterError as error:
        if error.code not in ("commit_gone", "offline"):
            raise
    trees = {
        commit: CommitTree(repository, commit, folders[0] if len(folders) == 1 else "")
        for commit, folders in paths.items()
        if repository.has(commit)
    }
    if not marketplaces.offline:
        repository.fetch_blobs(blob for commit, tree in trees.items() for blob in tree.blobs(paths[commit]))
    return {**trees}


def is_held_by(marketplaces: Marketplaces, source: GitUrl, name: str, pin: LockEntry) -> bool:
    """Tell whether the pin could be restored from `source`, whatever the store has."""
    try:
        trees = {} if plain_folder(source) else _commit_trees(marketplaces, source, [pin])
        _export(marketplaces, source, trees.get(pin["commit"]), name, pin)
    except BabysitterError as error:
        if error.code not in ("commit_gone", "integrity_mismatch"):
            raise
        return False
    return True


def _stand_ins(marketplaces: Marketplaces, source: GitUrl, pin: LockEntry) -> Iterator[Tree]:
    """Yield the trees that may hold a pin without a usable commit: today's, then those of a rewritten history."""
    if folder := plain_folder(source):
        yield FolderTree(folder)
        return
    market, repository = marketplaces.find(pin["marketplace"]), marketplaces.repository(source)
    ref = market.source.ref if market and market.source.url == source.url else None
    tip = marketplaces.tip(source._replace(ref=ref)).commit
    yield CommitTree(repository, tip)
    repository.fetch_history(tip)
    paths = _paths(pin)
    commits = repository.local("rev-list", f"-{MAX_STAND_INS}", tip, "--", *filter(None, paths)).decode().split()
    trees = [CommitTree(repository, commit, paths[0]) for commit in commits]
    repository.fetch_blobs(blob for tree in trees for blob in tree.blobs(paths))
    yield from trees


def _paths(pin: LockEntry) -> list[str]:
    return [check_subpath(path) or "" for path in packages.sources_of(pin["path"], pin.get("entry", {}))]


def _export(marketplaces: Marketplaces, source: GitUrl, pinned: Tree | None, name: str, pin: LockEntry) -> None:
    """Copy the package into the store, from the first tree whose files have the pin's hash."""
    path, wanted, found = _paths(pin)[0], pin["integrity"], "no such folder"
    for tree in [pinned] if pinned else _stand_ins(marketplaces, source, pin):
        is_there = tree.find(path, "folder") is not None
        if is_there and (found := packages.export(tree, path, name, pin.get("entry", {}), wanted)) == wanted:
            return
    scope = marketplaces.scope
    hint = (
        f"Restore the lock from git, take what is offered now with `{scope.command('plugin:update', name)}`, "
        f"or drop the plugin with `{scope.command('plugin:remove-from-registry', name)}`."
    )
    if pin["commit"] and not pinned:
        message = f"{source.url} no longer has commit {pin['commit']}, which holds {name} {pin['version']}."
        raise BabysitterError("commit_gone", message, hint)
    message = f"The lock gives {name} {pin['version']} as {wanted}, but {source.url} has {found} at {path!r}."
    raise BabysitterError("integrity_mismatch", message, hint)
