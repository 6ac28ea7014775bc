"""Add, refresh, list and remove marketplaces, and list what they offer.

A project's marketplaces are named in its lock. Listing never fetches one that only a project's files name.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, NotRequired, TypedDict

from ..core import report
from ..core.errors import BabysitterError
from ..core.shell import command
from ..marketplace.catalogs import configured
from ..marketplace.catalogs.configured import Marketplace
from ..marketplace.catalogs.fetch import MarketplaceListing, stored_listing, warn_of_problems
from ..marketplace.catalogs.lookup import Marketplaces
from ..marketplace.state.records import ScopeName
from ..marketplace.state.scope import current_scope, other_scope
from ..marketplace.store import paths as store
from .arguments_plugins import Branch, InScope
from .declaration import Arg, operation

if TYPE_CHECKING:
    from ..marketplace.formats.manifest import PluginEntry

_NAME = Arg("The marketplace.", "MARKETPLACE", positional=True, flags=("--marketplace-name",))
_SOURCE = Arg("A git URL, a folder, or owner/repo[@ref].", "SOURCE", positional=True, flags=("--marketplace-url",))
_ONLY_SCOPE = Arg("Default: both.", switches={"project": "Only this project's.", "global": "Only your own."})
OneOrAll = Annotated[str | None, _NAME._replace(help="Default: all.")]


class AddedMarketplace(TypedDict):
    success: bool
    name: str
    url: str
    scope: str
    directory: str
    commit: str | None
    count: int
    """The number of its plugins."""


class KnownMarketplace(TypedDict):
    name: str
    scope: str
    """`default` for the official one, while no scope names it."""
    url: str
    ref: str | None
    path: str | None
    commit: str | None
    updatedAt: str | None
    count: int | None
    """The number of its plugins, once it has been fetched."""


class Refreshed(TypedDict):
    success: bool
    marketplace: str | None
    """None if there were several."""
    scope: str
    branch: NotRequired[str]
    marketplaces: list[KnownMarketplace]


class OfferedPlugins(TypedDict):
    marketplace: str | None
    """None if there are several."""
    scope: str
    count: int
    plugins: list[dict[str, Any]]


class RemovedMarketplace(TypedDict):
    removed: bool
    marketplace: str
    scope: str
    plugins: list[str]
    """The plugins that came from it. They stay installed."""


@operation(
    "plugin:add-marketplace",
    "destroys",
    example="anthropics/skills",
    for_agents=True,
    repeatable=True,
    remote=True,
    failure_code="clone_failed",
)
def add_marketplace(
    *,
    marketplace_url: Annotated[str, _SOURCE],
    marketplace_path: Annotated[str | None, Arg("Its manifest, if in an unusual place.", "PATH")] = None,
    marketplace_branch: Branch = None,
    marketplace_name: Annotated[str | None, Arg("Call it this, not what its manifest says.", "NAME", rare=True)] = None,
    scope: InScope = "project",
    force: Annotated[bool, Arg("Replace another marketplace of the same name.", rare=True)] = False,
) -> AddedMarketplace:
    """Add a marketplace, a single plugin's repository or a repository of skills.

    Nothing in it is run.
    """
    from ..marketplace.changes.marketplaces import add
    from ..marketplace.changes.transaction import working_in

    with working_in(scope) as (_, marketplaces):
        listing = add(marketplaces, marketplace_url, marketplace_path, marketplace_branch, marketplace_name, force)
    warn_of_problems(listing)
    return {
        "success": True,
        "name": listing.market.name,
        "url": listing.market.source.url,
        "scope": marketplaces.scope.name,
        "directory": str(listing.folder or store.repository_dir(listing.market.source.url)),
        "commit": listing.commit,
        "count": len(listing.manifest["plugins"]),
    }


@operation(
    "plugin:update-marketplace",
    "adds",
    example="babysitter",
    for_agents=True,
    repeatable=True,
    remote=True,
    failure_code="update_failed",
)
def update_marketplace(
    *, marketplace_name: OneOrAll = None, marketplace_branch: Branch = None, scope: InScope = "project"
) -> Refreshed:
    """Fetch one marketplace again, or all. No installed plugin moves."""
    from ..marketplace.changes.transaction import working_in

    markets = _chosen(Marketplaces(current_scope(scope)), marketplace_name)
    if marketplace_branch and len(markets) > 1:
        hint = f"Name one of {', '.join(market.name for market in markets)}."
        raise BabysitterError("missing_argument", "--marketplace-branch needs a marketplace.", hint)
    fetched: list[MarketplaceListing] = []
    errors: list[BabysitterError] = []
    for market in markets:
        try:
            with working_in(scope if market.scope == "default" else market.scope) as (_, marketplaces):
                if marketplace_branch:
                    from ..marketplace.changes.marketplaces import switch_branch

                    switch_branch(marketplaces, market, marketplace_branch)
                fetched.append(marketplaces.current(market))
            warn_of_problems(fetched[-1])
        except BabysitterError as error:
            errors.append(error)
    if errors:
        raise BabysitterError(errors[0].code, " ".join(error.message for error in errors), errors[0].hint)
    result: Refreshed = {
        "success": True,
        "marketplace": markets[0].name if len(markets) == 1 else None,
        "scope": _scope_of(markets, scope),
        "marketplaces": [_known(listing.market, listing) for listing in fetched],
    }
    if marketplace_branch:
        result["branch"] = marketplace_branch
    return result


@operation(
    "plugin:list-plugins",
    "reads",
    example="--marketplace-name babysitter",
    for_agents=True,
    tool="plugin_list",
    aliases=("plugin:list", "plugin:list-blueprints"),
    remote=True,
    pages=("plugins",),
    failure_code="list_failed",
)
def list_plugins(*, marketplace_name: OneOrAll = None, scope: InScope = "project") -> OfferedPlugins:
    """List the plugins that one marketplace offers, or all, as last fetched.

    To find one for a purpose, search for skills of the kind `plugin`.

    If no marketplace was added, this lists the official one.
    """
    marketplaces = Marketplaces(current_scope(scope))
    markets = _chosen(marketplaces, marketplace_name)
    plugins: list[dict[str, Any]] = []
    for market in markets:
        try:
            listing = _stored_or_trusted(marketplaces, market)
        except BabysitterError as error:
            if len(markets) == 1:
                raise
            report.warn(f"{error.message} {error.hint}")
            continue
        warn_of_problems(listing)
        plugins += (_offer(entry, market.name) for entry in listing.manifest["plugins"].values())
    plugins.sort(key=lambda offer: offer["name"].lower())
    name = markets[0].name if len(markets) == 1 else None
    return {"marketplace": name, "scope": _scope_of(markets, scope), "count": len(plugins), "plugins": plugins}


@operation(
    "plugin:list-marketplaces",
    "reads",
    example="--global",
    tool=True,
    pages=("marketplaces",),
    failure_code="list_failed",
)
def list_marketplaces(*, scope: Annotated[ScopeName | None, _ONLY_SCOPE] = None) -> list[KnownMarketplace]:
    """List the marketplaces of this project and your own."""
    first = current_scope(scope or "project")
    scopes = filter(None, (first, None if scope else other_scope(first)))
    listed = []
    for market in (market for each in scopes for market in configured.in_scope(each).values()):
        try:
            listed.append(_known(market, stored_listing(market)))
        except BabysitterError as error:
            report.warn(error.message)
            listed.append(_known(market, None))
    return listed


@operation(
    "plugin:remove-marketplace",
    "destroys",
    example="team-plugins",
    tool=True,
    repeatable=True,
    failure_code="remove_failed",
)
def remove_marketplace(*, marketplace_name: Annotated[str, _NAME], scope: InScope = "project") -> RemovedMarketplace:
    """Forget a marketplace. Its plugins stay installed, but get no updates."""
    from ..marketplace.changes.marketplaces import remove, remove_unusable
    from ..marketplace.changes.transaction import working_in

    with working_in(scope) as (state, marketplaces):
        name = marketplace_name
        market = configured.in_scope(state).get(name) or marketplaces.find(name)
        if market and market.scope == state.name:
            name, plugins = market.name, remove(state, market)
        else:
            plugins = remove_unusable(marketplaces, name)
    if plugins:
        report.note(f"These plugins stay installed, but get no updates: {', '.join(plugins)}.")
    return {"removed": True, "marketplace": name, "scope": state.name, "plugins": plugins}


def _chosen(marketplaces: Marketplaces, name: str | None) -> list[Marketplace]:
    """Return the named marketplace, else all that were added, else the official one."""
    if name:
        return [marketplaces.named(name)]
    markets = [market for market in marketplaces.configured if marketplaces.scope.project or market.scope == "global"]
    return markets or list(filter(None, [configured.official([])]))


def _scope_of(markets: list[Marketplace], asked: str) -> str:
    return markets[0].scope if len(markets) == 1 and markets[0].scope != "default" else asked


def _stored_or_trusted(marketplaces: Marketplaces, market: Marketplace) -> MarketplaceListing:
    if listing := stored_listing(market):
        return listing
    if market.scope != "project" or market.seen_path.exists() or market.synced_path.exists():
        return marketplaces.current(market)
    raise BabysitterError(
        "not_fetched",
        f"This project names the marketplace {market.name}, at {market.source.url}, which has not been fetched.",
        f"If you trust it, run `{command('plugin:update-marketplace', market.name)}`.",
    )


def _known(market: Marketplace, listing: MarketplaceListing | None) -> KnownMarketplace:
    return {
        "name": market.name,
        "scope": market.scope,
        "url": market.source.url,
        "ref": market.source.ref,
        "path": market.source.subpath,
        "commit": listing.commit if listing else None,
        "updatedAt": listing.checked_at if listing and not listing.folder else None,
        "count": len(listing.manifest["plugins"]) if listing else None,
    }


def _offer(entry: PluginEntry, marketplace: str) -> dict[str, Any]:
    return entry["raw"] | {
        "name": entry["name"],
        "description": entry["description"],
        "latestVersion": entry["version"],
        "versions": entry["versions"],
        "packagePath": entry["raw"].get("packagePath", entry["source"]["path"]),
        "tags": entry["tags"],
        "author": entry["author"],
        "dependencies": entry["dependencies"],
        "marketplace": marketplace,
        "sourceKind": entry["source"]["kind"],
        "installable": not entry["refusal"],
    }
