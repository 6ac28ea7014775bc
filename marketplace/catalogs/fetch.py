"""What one marketplace offers: as it was last seen, or as it is now."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...core import report
from ...core.clock import timestamp
from ...core.errors import BabysitterError
from ...core.git.remote_url import GitUrl
from ...core.meanwhile import needing_next
from ...core.policy import check_source
from ..formats.manifest import Manifest
from ..store import paths as store
from ..store.commit_tree import CommitTree
from ..store.repository import Repository
from ..tree import FolderTree, Tree, unchanged
from .configured import Marketplace, manifest_cache_path

_READER_MODULES = (
    ".core.git.objects",
    ".core.harnesses",
    ".marketplace.formats.contents",
    ".marketplace.formats.reader",
)


class MarketplaceListing(NamedTuple):
    market: Marketplace
    manifest: Manifest
    checked_at: str
    commit: str | None
    tags: dict[str, str]
    folder: Path | None
    """Where the files are, if they are not in a commit."""


def plain_folder(source: GitUrl) -> Path | None:
    """Return the source's folder, unless that is a git repository, of which only what is committed counts."""
    folder = source.local_path
    if not folder or not os.path.isdir(folder) or os.path.lexists(folder / ".git"):
        return None
    return None if (folder / "HEAD").is_file() and (folder / "objects").is_dir() else folder


def stored_listing(market: Marketplace) -> MarketplaceListing | None:
    """Return the listing without asking a remote, or None if no command on this machine has fetched it yet."""
    seen = store.read_cache(market.seen_path)
    with suppress(BabysitterError):
        if seen and seen["commit"]:
            manifest = _manifest_at(market, Repository(market.source, offline=True), seen["commit"])
            return MarketplaceListing(market, manifest, seen["checkedAt"], seen["commit"], seen["tags"], None)
        is_download = seen and "downloadedAt" in seen
        if is_download and (manifest := store.read_cache(manifest_cache_path(market, seen["revision"]))):
            return MarketplaceListing(market, manifest, seen["downloadedAt"], None, {}, None)
    if market.clone:
        return _folder_listing(market, market.clone)
    folder = plain_folder(market.source) if seen else None
    return _folder_listing(market, folder) if folder else None


def fetch_listing(market: Marketplace, repository: Repository) -> MarketplaceListing:
    """Ask the remote for the listing. Nothing that was stored changes unless its manifest can be read."""
    if store.is_archive(market.source.url):
        return _downloaded_listing(market, repository.offline)
    check_source(market.source.url)
    if folder := plain_folder(market.source):
        if market.source.ref:
            message = f"{folder} is not a git repository, so it has no {market.source.ref!r}."
            raise BabysitterError("git_ref", message, "Leave out the branch.")
        return _folder_listing(market, folder)
    if is_web_file(market.source):
        try:
            return _downloaded_listing(market, repository.offline)
        except BabysitterError as error:
            # A git repository's name may end in .json too.
            if "marketplace" in market.source.name or error.code not in ("not_found", "invalid_json", "invalid_source"):
                raise
    commit, tags = repository.tip(market.source.ref)
    manifest, now = _manifest_at(market, repository, commit), timestamp()
    store.write_cache(market.seen_path, {"revision": commit, "commit": commit, "tags": tags, "checkedAt": now})
    return MarketplaceListing(market, manifest, now, commit, tags, None)


def warn_of_problems(listing: MarketplaceListing) -> None:
    name = listing.market.name
    for problem in listing.manifest["problems"]:
        report.warn(f"The marketplace {name} lists {problem['plugin']}, which is left out: {problem['message']}")
    for plugin, entry in listing.manifest["plugins"].items():
        if entry["refusal"]:
            report.warn(f"{plugin} from {name} cannot be installed: {entry['refusal']}.")


def is_web_file(source: GitUrl) -> bool:
    return bool(re.fullmatch(r"(?i)https?://[^/]+/[^?]*\.json(\?.*)?", source.url))


def _downloaded_listing(market: Marketplace, offline: bool) -> MarketplaceListing:
    address, _, query = market.source.url.partition("?")
    if query and not address.startswith(store.NPM_PREFIX):
        message = f"The address of {address} has a query, which may be a secret and would be stored in the lock."
        raise BabysitterError("secret_in_url", message, "Leave it out, or add the marketplace's git repository.")
    if store.is_archive(market.source.url):
        from .archived import archived_manifest

        manifest = archived_manifest(market.source, offline=offline)
    elif offline:
        raise BabysitterError("offline", f"The store lacks {address}.", "Run the command once without --offline.")
    else:
        from .web import download_manifest

        manifest = download_manifest(market.source)
    revision, now = store.key(manifest), timestamp()
    store.write_cache(manifest_cache_path(market, revision), manifest)
    store.write_cache(market.seen_path, {"revision": revision, "commit": None, "downloadedAt": now})
    return MarketplaceListing(market, manifest, now, None, {}, None)


def _read_manifest(tree: Tree, market: Marketplace) -> Manifest:
    # Most commands find the manifest in the cache, and need no reader.
    from ..formats.reader import read_manifest

    return read_manifest(tree, market.source.subpath)


def _manifest_at(market: Marketplace, repository: Repository, commit: str) -> Manifest:
    cached = manifest_cache_path(market, commit)
    manifest = store.read_cache(cached)
    if manifest is None:
        with needing_next(*_READER_MODULES):
            manifest = _read_manifest(CommitTree(repository, commit), market)
        store.write_cache(cached, manifest)
    return manifest


def _folder_listing(market: Marketplace, folder: Path) -> MarketplaceListing:
    seen = store.read_cache(market.seen_path)
    still_holds = seen and not seen["commit"] and unchanged(folder, seen["consulted"])
    manifest = store.read_cache(manifest_cache_path(market, seen["revision"])) if still_holds else None
    if manifest is None:
        tree = FolderTree(folder)
        manifest = _read_manifest(tree, market)
        revision = store.key(manifest)
        with suppress(OSError):
            store.write_cache(manifest_cache_path(market, revision), manifest)
            store.write_cache(market.seen_path, {"revision": revision, "commit": None, "consulted": tree.consulted})
    return MarketplaceListing(market, manifest, timestamp(), None, {}, folder)
