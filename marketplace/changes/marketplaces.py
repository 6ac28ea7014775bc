"""Add, move and remove a scope's marketplaces. Hold the scope's lock; the caller commits."""

from __future__ import annotations

import os
import re

from ...core import report
from ...core.errors import BabysitterError
from ...core.git.refs import resolve_tree_url
from ...core.git.remote_url import GitUrl, check_ref, check_subpath, parse_source
from ...core.paths import safe_name
from ..catalogs import configured
from ..catalogs.configured import OFFICIAL_NAMES, Marketplace
from ..catalogs.fetch import MarketplaceListing, fetch_listing, is_web_file
from ..catalogs.lookup import Marketplaces
from ..formats.manifest import OFFICIAL_MANIFEST
from ..state.records import Address
from ..state.scope import Scope
from ..store import paths as store
from ..tree import join
from .commit import drop_pending
from .restore import is_held_by


def add(
    marketplaces: Marketplaces,
    url: str,
    path: str | None,
    branch: str | None,
    name: str | None,
    force: bool,
    *,
    may_rename: bool = False,
) -> MarketplaceListing:
    """Fetch a marketplace, and add it to the scope. Adding the same one again only refreshes it.

    With `may_rename`, one whose own name is taken by another repository is named after its address.
    """
    scope = marketplaces.scope
    known = {key: marketplaces.followed(market) for key, market in configured.in_scope(scope).items()}
    source = _source(url, path, branch)
    listing = fetch_listing(Marketplace("", scope.name, source), marketplaces.repository(source))
    if listing.manifest["path"] == OFFICIAL_MANIFEST != source.subpath:
        listing = _recached(listing, source._replace(subpath=OFFICIAL_MANIFEST))
    market = listing.market
    if not name:
        name = next((key for key, other in known.items() if _is_same(other, market)), _own_name(listing))
        if may_rename and name in known and _unversioned(known[name]) != _unversioned(market):
            name = _name_from_address(market)
    if "@" in safe_name(name, "marketplace name"):
        raise BabysitterError("invalid_name", f"{name!r} holds `@`.", "Give another name with --marketplace-name.")
    if name in known and not _is_same(known[name], market) and not force:
        place = " ".join(filter(None, known[name].place))
        raise BabysitterError(
            "marketplace_exists",
            f"The {scope.name} scope already has a marketplace {name}, at {place}.",
            "Replace it with --force, or give this one another name with --marketplace-name.",
        )
    listing = listing._replace(market=market._replace(name=name))
    _put(scope, listing.market, "add-marketplace")
    marketplaces.remember(listing)
    _move_pins(marketplaces, listing)
    if scope.project and os.path.isabs(configured.stored_url(scope, source.url)):
        report.note(f"The lock names {source.url}, which team mates cannot restore. Add it by its URL to share it.")
    if source.login_url:
        report.warn("The login in the URL was used once and not stored. Give git a credential helper for next time.")
    return listing


def _is_same(one: Marketplace, other: Marketplace) -> bool:
    """Tell whether both are one place. A path equals its file URL, and `.git` at the end makes no difference."""
    return _canonical_url(one.source) == _canonical_url(other.source) and one.place[1:] == other.place[1:]


def _canonical_url(source: GitUrl) -> str:
    return os.path.realpath(source.local_path) if source.local_path else source.url.removesuffix(".git")


def _unversioned(market: Marketplace) -> tuple[str, str | None]:
    """Return the marketplace's place without what selects a version of it."""
    source = market.source
    if source.url.startswith(store.NPM_PREFIX):
        return re.sub(r"(?<!:)@.*", "", source.url), source.subpath
    if store.is_archive(source.url):
        return re.sub(r"\d+(\.\d+)+", "", source.url), source.subpath
    return _canonical_url(source), source.subpath


def _name_from_address(market: Marketplace) -> str:
    url, subpath = _unversioned(market)
    words = [*re.split(r"[/\\:]", url)[-2:], (subpath or "").rpartition("/")[2]]
    return re.sub(r"[^\w.+]+", "-", "-".join(words)).strip("-.")


def _move_pins(marketplaces: Marketplaces, listing: MarketplaceListing) -> None:
    """Point the plugins of a marketplace that has moved at its new place, so that nobody asks the old one."""
    scope, market = marketplaces.scope, listing.market
    url = configured.stored_url(scope, market.source.url)
    for name, pin in scope.pins().items():
        entry = listing.manifest["plugins"].get(name)
        if pin["marketplace"] != market.name or pin["url"] == url or (entry and entry["source"]["kind"] != "path"):
            continue
        is_download = "digest" in pin or is_web_file(market.source) or store.is_archive(market.source.url)
        if not is_download and is_held_by(marketplaces, market.source, name, pin):
            scope.put("lock.plugins", name, pin | {"url": url})
        elif entry:
            report.warn(f"{name} {pin['version']} is from {pin['url']}. Its updates will come from {url}.")


def switch_branch(marketplaces: Marketplaces, market: Marketplace, branch: str) -> None:
    source = marketplaces.followed(market).source._replace(ref=check_ref(branch))
    moved = Marketplace(market.name, marketplaces.scope.name, source)
    _put(marketplaces.scope, moved, "update-marketplace")
    marketplaces.forget(market)
    marketplaces.current(moved)


def use_branch(marketplaces: Marketplaces, name: str, marketplace: str | None, branch: str) -> None:
    """Switch the plugin's marketplace to `branch`, and drop a change that is pending from the old one."""
    scope = marketplaces.scope
    installed = scope.installed().get(name)
    marketplace = marketplace or (installed.marketplace if installed else None)
    only = marketplaces.configured[0] if len(marketplaces.configured) == 1 else None
    market = marketplaces.named(marketplace) if marketplace else only or marketplaces.offering(name).market
    if market.source.ref != branch:
        switch_branch(marketplaces, market, branch)
        if name in scope.pending():
            drop_pending(scope, name)


def remove(scope: Scope, market: Marketplace) -> list[str]:
    """Remove a marketplace, and return the plugins that came from it. Their pins keep them working."""
    if market.clone:
        # It may hold someone's edits.
        kept = market.clone.rename(market.clone.with_name(f".{market.name}.removed-{os.urandom(4).hex()}"))
        report.note(f"Its clone is now {kept}. Delete that when you like.")
    scope.put("lock.marketplaces", market.name, None)
    scope.log("remove-marketplace", "confirmed", market.name)
    return [name for name, plugin in scope.installed().items() if plugin.marketplace == market.name]


def remove_unusable(marketplaces: Marketplaces, name: str) -> list[str]:
    """Remove a damaged entry, or accept a repeated removal. Any other name is an error."""
    scope = marketplaces.scope
    if name in scope.marketplaces() or ("lock.marketplaces", name) in scope.flaws:
        return remove(scope, Marketplace(name, scope.name, GitUrl("")))
    events = [event for event in scope.history() if (event["plugin"], event["marketplace"]) == (None, name)]
    if not marketplaces.find(name) and events and events[-1]["action"] == "remove-marketplace":
        return []
    found = marketplaces.named(name)
    hint = "The official one is only a last resort." if found.scope == "default" else f"Add --{found.scope}."
    raise BabysitterError("unknown_marketplace", f"The {scope.name} scope has no marketplace {name}.", hint)


def _source(url: str, path: str | None, branch: str | None) -> GitUrl:
    source = GitUrl(url) if url.startswith(store.NPM_PREFIX) else resolve_tree_url(parse_source(url))
    file = source.local_path
    if file and os.path.isabs(source.url) and not any(map(os.path.exists, (file, f"{file}.git"))):
        hint = "Check the path. A repository on GitHub is written owner/repo."
        raise BabysitterError("git_remote", f"There is no file or folder {file}.", hint)
    if file and file.is_file() and not store.is_archive(source.url):
        # The manifest's paths may start at a folder above it.
        home = re.search(r"/(\.[\w-]+/plugins?|\.[\w-]*plugin)/[^/]+$|/[^/]+$", file.as_posix())
        start = home.start() if home else 0
        source = GitUrl(str(file)[:start] or os.sep, subpath=file.as_posix()[start + 1 :])
    subpath = join(source.subpath or "", check_subpath(path or "") or "") or None
    return source._replace(ref=check_ref(branch) if branch else source.ref, subpath=subpath)


def _own_name(listing: MarketplaceListing) -> str:
    if listing.manifest["path"] == OFFICIAL_MANIFEST:
        return OFFICIAL_NAMES[0]
    declared = re.sub(r"[^\w.+-]+", "-", listing.manifest["name"] or "").strip("-.")
    return declared or listing.market.source.name.strip(".")


def _recached(listing: MarketplaceListing, source: GitUrl) -> MarketplaceListing:
    """Cache the same listing under another spelling of its place."""
    market, seen = listing.market._replace(source=source), store.read_cache(listing.market.seen_path)
    store.write_cache(configured.manifest_cache_path(market, seen["revision"]), listing.manifest)
    store.write_cache(market.seen_path, seen)
    return listing._replace(market=market)


def _put(scope: Scope, market: Marketplace, action: str) -> None:
    earlier = scope.marketplaces().get(market.name, {})
    address = {**market.address(scope), **{key: earlier[key] for key in earlier if key not in Address.__annotations__}}
    if address != earlier:
        scope.put("lock.marketplaces", market.name, address)
        scope.log(action, "confirmed", market.name)
