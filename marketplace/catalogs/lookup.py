"""The marketplaces that one command can reach. It asks each remote at most once."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from ...core import report
from ...core.errors import BabysitterError
from ...core.git.remote_url import GitUrl
from ...core.policy import REFUSALS
from ...core.shell import command, shell_line
from ...core.text import did_you_mean
from ..formats.manifest import OFFICIAL_MANIFEST
from ..state.scope import Scope, other_scope
from ..store import paths as store
from ..store.repository import Repository, Tip
from . import configured
from .configured import OFFICIAL_NAMES, Marketplace
from .fetch import MarketplaceListing, fetch_listing, stored_listing
from .typescript_clones import upstream

if TYPE_CHECKING:
    from ..store.archives import Archive

Result = TypeVar("Result")


class Marketplaces:
    """With `offline`, no remote is asked. With `lenient`, the stored copy is used if a remote cannot be reached."""

    def __init__(self, scope: Scope, *, offline: bool = False, lenient: bool = False) -> None:
        self.scope, self.offline, self.lenient = scope, offline, lenient
        self.stale = False
        """Whether something came from a stored copy that the remote may have left behind."""
        self.intact: set[tuple[str, str]] = set()
        """The name and integrity of each package that this command has written to the store, or checked there."""
        self._repositories: dict[str, Repository] = {}
        self._current: dict[str, MarketplaceListing] = {}
        self._failures: dict[str, BabysitterError] = {}
        self._archives: dict[tuple[str, str | None], Archive] = {}
        self._tips: dict[tuple[str, str | None], Tip] = {}

    @cached_property
    def configured(self) -> list[Marketplace]:
        return configured.in_scopes(self.scope, other_scope(self.scope))

    @cached_property
    def official(self) -> Marketplace | None:
        return configured.official(self.configured)

    def forget(self, market: Marketplace) -> None:
        """Drop what was remembered of a marketplace, after it has moved."""
        self._current.pop(market.name, None)
        self._failures.pop(market.name, None)
        for name in ("configured", "official"):
            vars(self).pop(name, None)

    def remember(self, listing: MarketplaceListing) -> None:
        """Keep the listing of a marketplace that was just added, so that its remote is not asked again."""
        self.forget(listing.market)
        self._current[listing.market.name] = listing

    def archive(self, source: GitUrl, digest: str | None) -> Archive:
        from ..store.archives import open_archive

        if (source.url, digest) not in self._archives:
            self._archives[source.url, digest] = open_archive(source, digest, offline=self.offline)
        return self._archives[source.url, digest]

    def repository(self, source: GitUrl) -> Repository:
        return self._repositories.setdefault(source.url, Repository(source, offline=self.offline))

    def find(self, name: str) -> Marketplace | None:
        """Find a marketplace by our name for it, its URL's last part, or its manifest's name."""
        for market in self.configured:
            if market.name == name:
                return market
        matches = [market for market in self.configured if name in _aliases(market)]
        if len(matches) > 1:
            names = ", ".join(market.name for market in matches)
            message = f"{name!r} could be any of these marketplaces: {names}."
            raise BabysitterError("ambiguous_marketplace", message, "Use one of those names.")
        if matches:
            return matches[0]
        return self.official if self.official and name in _aliases(self.official) else None

    def named(self, name: str) -> Marketplace:
        if market := self.find(name):
            return market
        names = [market.name for market in filter(None, [*self.configured, self.official])]
        message = f"There is no marketplace {name!r}. These are known: {', '.join(names)}."
        hint = f"{did_you_mean(name, names)}Add one with `{self.scope.command('plugin:add-marketplace', 'URL')}`."
        if re.match(r"[v^~=]?\d+(\.|$)|latest$", name):
            hint = f"What follows `@` is a marketplace. Give a version with `{shell_line('--plugin-version', name)}`."
        raise BabysitterError("unknown_marketplace", message, hint)

    def same(self, one: str, other: str) -> bool:
        """Tell whether two names mean one marketplace."""
        if one == other:
            return True
        market = self.find(one)
        return market is not None and market == self.find(other)

    def followed(self, market: Marketplace) -> Marketplace:
        """Return the marketplace with its remote as the source, if it is a clone of the TypeScript tool."""
        return market._replace(source=upstream(market.clone)) if market.clone else market

    def current(self, market: Marketplace) -> MarketplaceListing:
        """Return what the marketplace offers now."""
        if market.name in self._failures:
            raise self._failures[market.name]
        if market.name not in self._current:
            try:
                market = self.followed(market)
                self._current[market.name] = self._ask(
                    lambda: fetch_listing(market, self.repository(market.source)),
                    lambda: stored_listing(market),
                    lambda old: f"the marketplace {market.name}" + (f" from {old.checked_at}" if old.commit else ""),
                )
            except BabysitterError as error:
                self._failures[market.name] = error
                raise
        return self._current[market.name]

    def at_hand(self, market: Marketplace) -> MarketplaceListing:
        """Return the stored listing, and fetch only if there is none."""
        return self._current.get(market.name) or stored_listing(self.followed(market)) or self.current(market)

    def tip(self, source: GitUrl) -> Tip:
        """Return the newest commit and the tags of a plugin's own repository."""
        cached = store.cache_path("tip", source.url, source.ref)

        def ask() -> Tip:
            tip = self.repository(source).tip(source.ref)
            store.write_cache(cached, list(tip))
            return tip

        if (source.url, source.ref) not in self._tips:
            self._tips[source.url, source.ref] = self._ask(
                ask, lambda: Tip(*stored) if (stored := store.read_cache(cached)) else None, lambda _: source.url
            )
        return self._tips[source.url, source.ref]

    def _ask(
        self, ask: Callable[[], Result], recall: Callable[[], Result | None], name: Callable[[Result], str]
    ) -> Result:
        """Call `ask`. If that fails, fall back on the copy that `recall` gives, where that is allowed."""
        try:
            return ask()
        except BabysitterError as error:
            stored = None if error.code in REFUSALS else recall()
            if stored is None:
                raise
            if not (self.offline or self.lenient):
                hint = f"{error.hint} The stored copy still works with --offline."
                raise BabysitterError(error.code, error.message, hint) from None
            cause = "" if self.offline else f"{error.message} "
            report.warn(f"{cause}Using the stored copy of {name(stored)}, which may be out of date.")
            self.stale = True
            return stored

    def for_plugin(self, plugin: str, marketplace: str | None) -> MarketplaceListing:
        return self.current(self.named(marketplace)) if marketplace else self.offering(plugin)

    def offering(self, plugin: str) -> MarketplaceListing:
        """Return the listing of the one added marketplace that has the plugin, else the official one's."""
        unreadable: dict[str, BabysitterError] = {}

        def readable(look: Callable[[Marketplace], MarketplaceListing]) -> Iterator[MarketplaceListing]:
            for market in self.configured:
                try:
                    yield look(market)
                except BabysitterError as error:
                    unreadable[market.name] = error

        for look in (self.at_hand, self.current):
            offers = [found for found in readable(look) if _mentions(found, plugin)]
            offers = [found for found in offers if plugin in found.manifest["plugins"]] or offers[:1]
            if len(offers) > 1:
                choices = [f"{plugin}@{found.market.name}" for found in offers]
                message = f"Several marketplaces offer {plugin}: {', '.join(found.market.name for found in offers)}."
                hint = f"Choose {' or '.join(map(shell_line, choices))}."
                raise BabysitterError("ambiguous_plugin", message, hint, choices=choices)
            if offers and _mentions(found := self.current(offers[0].market), plugin):
                for name, error in unreadable.items():
                    report.warn(f"The marketplace {name} was passed over: {error.message}")
                return found
        # The plugin may be in one that could not be read, and an official namesake must not stand in for it.
        for name, error in unreadable.items():
            elsewhere = shell_line(f"{plugin}@MARKETPLACE")
            hint = f"{error.hint} To take the plugin from another marketplace, give {elsewhere}."
            raise BabysitterError(error.code, f"The marketplace {name} cannot be read: {error.message}", hint)
        searched, trouble = [self.current(market) for market in self.configured], ""
        try:
            if self.official:
                searched.append(self.current(self.official))
                if _mentions(searched[-1], plugin):
                    return searched[-1]
        except BabysitterError as error:
            if not searched:
                raise
            trouble = f" The official marketplace could not be asked: {error.message}"
        raise unknown_plugin(plugin, searched, trouble)


def unknown_plugin(plugin: str, searched: list[MarketplaceListing], trouble: str = "") -> BabysitterError:
    names = [name for listing in searched for name in listing.manifest["plugins"]]
    places = ", ".join(listing.market.name for listing in searched)
    return BabysitterError(
        "unknown_plugin",
        f"There is no plugin {plugin!r} in the marketplaces that were searched: {places}.{trouble}",
        f"{did_you_mean(plugin, names)}`{command('plugin:list-plugins')}` shows what is on offer.",
    )


def _mentions(listing: MarketplaceListing, plugin: str) -> bool:
    """Tell whether the manifest names the plugin. A broken or renamed entry counts, so no namesake replaces it."""
    manifest = listing.manifest
    broken = (problem["plugin"] for problem in manifest["problems"])
    return plugin in manifest["plugins"] or plugin in manifest["renames"] or plugin in broken


def _aliases(market: Marketplace) -> set[str | None]:
    if market.source.subpath == OFFICIAL_MANIFEST:
        return {market.source.name, *OFFICIAL_NAMES}
    try:
        listing = stored_listing(market)
    except BabysitterError:
        listing = None
    return {market.source.name, listing.manifest["name"] if listing else None}
