"""Give the resolver its candidates: the installed versions first, then what the marketplaces offer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...core.errors import BabysitterError
from ..catalogs.fetch import MarketplaceListing
from ..catalogs.lookup import Marketplaces
from ..state.records import LockEntry
from ..state.scope import Scope
from ..versions import ANY, satisfies
from .releases import Releases
from .resolver import Choice, Need, resolve


def choice_of(name: str, pin: LockEntry) -> Choice:
    return Choice(name, pin["version"], pin["marketplace"], pin.get("dependencies", {}), pin)


def installed_or_pending(scope: Scope) -> dict[str, Choice]:
    """Return each plugin as it will be once its pending install or update is confirmed."""
    unpinned = {name: Choice(name, one.version, one.marketplace, {}) for name, one in scope.installed().items()}
    return unpinned | {name: choice_of(name, pin) for name, pin in scope.expected_pins().items()}


def choose(marketplaces: Marketplaces, name: str, among: Releases | LockEntry, wanted: str = ANY) -> list[Choice]:
    """Return all that the plugin needs, then the plugin. Each `payload` is a lock entry, if the plugin has one."""
    if isinstance(among, Releases):
        among.best(wanted)
    chooser = _Chooser(marketplaces, name, among)
    return resolve(Need(name, wanted, "this command"), chooser.offers, chooser.installed, chooser.explain)


class _Chooser:
    def __init__(self, marketplaces: Marketplaces, root: str, among: Releases | LockEntry) -> None:
        self.marketplaces, self.root, self.among = marketplaces, root, among
        self.installed = installed_or_pending(marketplaces.scope)
        self.releases = {root: among} if isinstance(among, Releases) else {}
        self.obstacles: dict[str, str] = {}

    def offers(self, name: str, needs: Sequence[Need]) -> Iterator[Choice]:
        ranges = [need.range for need in needs]
        first = self.installed.get(name)
        if name == self.root:
            first = None if isinstance(self.among, Releases) else choice_of(name, self.among)
        if first and all(satisfies(first.version, wanted) for wanted in ranges):
            yield first
        if name == self.root and first:
            return
        own_range = first.payload["range"] if first and first.payload else ANY
        if releases := self._releases(name, needs):
            for pin in releases.matching([*ranges, own_range]):
                if not (first and first.version == pin["version"]):
                    yield choice_of(name, {**pin, "range": own_range})

    def _releases(self, name: str, needs: Sequence[Need]) -> Releases | None:
        if name not in self.releases:
            try:
                self.releases[name] = Releases(self.marketplaces, self._listing_for(name, needs[0]), name)
            except BabysitterError as error:
                if error.code not in ("unknown_plugin", "unknown_marketplace", "not_installable", "renamed_plugin"):
                    raise
                self.obstacles[name] = error.message
        return self.releases.get(name)

    def _listing_for(self, name: str, need: Need) -> MarketplaceListing:
        """Return the marketplace that the dependency was installed from, else that of the plugin that needs it."""
        marketplaces = self.marketplaces
        if name in self.installed:
            return marketplaces.current(marketplaces.named(self.installed[name].marketplace))
        home = marketplaces.current(marketplaces.named(need.home or ""))
        if not need.marketplace or marketplaces.same(need.marketplace, home.market.name):
            return home
        if need.marketplace not in home.manifest["trusts"]:
            message = (
                f"{home.market.name} does not list {need.marketplace} in `allowCrossMarketplaceDependenciesOn`, "
                f"so install {name}@{need.marketplace} yourself first."
            )
            raise BabysitterError("not_installable", message, "Install it first.")
        return marketplaces.current(marketplaces.named(need.marketplace))

    def explain(self, name: str) -> str:
        facts = [self.obstacles[name]] if name in self.obstacles else []
        if name in self.releases:
            facts.append(f"{name} has {', '.join(self.releases[name].versions()) or 'no versions'}.")
        installed = self.installed.get(name)
        if installed and name != self.root and installed.payload and installed.payload["range"] != ANY:
            facts.append(f"{name} was installed with --plugin-version {installed.payload['range']}.")
        return " ".join(facts)
