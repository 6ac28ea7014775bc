"""Work out what an install, update or rollback would change. Nothing is recorded here."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ...core import report
from ...core.errors import BabysitterError
from ...core.meanwhile import needing_next
from ...core.shell import shell_line
from ..catalogs.lookup import Marketplaces
from ..resolve.candidates import choose, installed_or_pending
from ..resolve.releases import Releases
from ..resolve.resolver import Choice
from ..state.records import (
    Action,
    Change,
    Installed,
    LockEntry,
    PendingChange,
    is_unversioned,
    new_pending,
    same_release,
)
from ..state.scope import Scope
from ..store import packages
from ..store.paths import package_dir
from ..versions import ANY, compare, is_exact, is_prerelease, normal_range, same_version, satisfies
from .installed import installed_pin
from .restore import check_allowed
from .transaction import check_origin, is_from, require_installed

_REPLACE = "Add --force to replace it."


def base_dir(change: Change) -> Path | None:
    """Return the folder of the version that the change starts from, if the store has it."""
    base = change.pending["base"]
    is_stored = base and packages.is_intact(change.name, base["integrity"])
    return package_dir(change.name, base["integrity"]) if base and is_stored else None


def plan_install(
    marketplaces: Marketplaces,
    name: str,
    marketplace: str | None,
    wanted: str | None,
    harnesses: Sequence[str],
    force: bool,
) -> list[Change]:
    """Plan an install. Each plan lists the dependencies in order, then the plugin."""
    asked = normal_range(wanted)
    scope = marketplaces.scope
    installed, pending = scope.installed().get(name), scope.pending().get(name)
    among: Releases | LockEntry | None = None
    if not force:
        check_origin(scope, name, marketplace, _REPLACE)
    if pending and pending["action"] == "install" and not force and _repeats(scope, pending, marketplace, asked):
        among = pending["pin"]
    elif installed and not force and satisfies(installed.version, asked):
        among = installed_pin(marketplaces, name, installed)
    if not among:
        among = _releases(marketplaces, name, marketplace or _home(scope, name))
    kept_range = among["range"] if not isinstance(among, Releases) and not wanted else asked
    return _changes(marketplaces, choose(marketplaces, name, among, asked), "install", kept_range, harnesses)


def _releases(marketplaces: Marketplaces, name: str, marketplace: str | None) -> Releases:
    with needing_next(".marketplace.changes.prepare", ".library.active", ".marketplace.audit.scan"):
        return Releases(marketplaces, marketplaces.for_plugin(name, marketplace), name)


def _home(scope: Scope, name: str) -> str | None:
    """Return the marketplace that the plugin is installed from, or else is being installed from."""
    if installed := scope.installed().get(name):
        return installed.marketplace
    pending = scope.pending().get(name)
    return pending["marketplace"] if pending else None


def plan_update(
    marketplaces: Marketplaces, name: str, marketplace: str | None, wanted: str | None, force: bool
) -> list[Change]:
    scope = marketplaces.scope
    installed, pending = require_installed(scope, name), scope.pending().get(name)
    if not force:
        check_origin(scope, name, marketplace, _REPLACE)
    if pending and pending["pin"] and pending["action"] == "update":
        started_here = pending["fromVersion"] == installed.version
        if started_here and wanted != "latest" and _repeats(scope, pending, marketplace, normal_range(wanted)):
            kept_range = normal_range(wanted) if wanted else pending["pin"]["range"]
            return _changes(marketplaces, choose(marketplaces, name, pending["pin"]), "update", kept_range)
    releases = _releases(marketplaces, name, marketplace or installed.marketplace)
    return plan_fresh_update(scope, installed, releases, wanted)


def plan_fresh_update(scope: Scope, installed: Installed, releases: Releases, wanted: str | None) -> list[Change]:
    """Plan an update from what the marketplace offers now, whatever is pending."""
    marketplaces, name = releases.marketplaces, releases.name
    recorded = installed.pin["range"] if installed.pin else ANY
    # Later updates stay inside a range. An exact version does not limit them.
    asked = ANY if is_exact(recorded) else recorded
    if wanted:
        asked = normal_range(wanted)
    version, offered = installed.version, releases.current["version"]
    # Someone who took a prerelease goes on to the next one, not back to the last stable release.
    follows = asked == ANY and not wanted and is_prerelease(version) and is_prerelease(offered)
    chosen = choose(marketplaces, name, releases, offered if follows else asked)
    if installed.pin and not wanted and _goes_back(installed.pin, chosen[-1], releases):
        chosen = choose(marketplaces, name, installed.pin)
    changes = _changes(marketplaces, chosen, "update", asked)
    return _changes(marketplaces, chosen, "update", recorded) if changes[-1].is_done and not wanted else changes


def _goes_back(installed: LockEntry, choice: Choice, releases: Releases) -> bool:
    """Tell whether an update would take a lower version, or an older commit of the installed one."""
    if not releases.marketplaces.same(installed["marketplace"], choice.marketplace) or is_unversioned(installed):
        return False
    if choice.version == installed["version"]:
        return releases.is_only_in_history(choice.version)
    if (compare(choice.version, installed["version"]) or 0) >= 0:
        return False
    report.warn(
        f"{choice.name} stays at {installed['version']}, though {choice.marketplace} now offers {choice.version}. "
        f"To go back, give {shell_line('--plugin-version', choice.version)}."
    )
    return True


def plan_rollback(marketplaces: Marketplaces, name: str) -> list[Change]:
    scope = marketplaces.scope
    installed, pending = require_installed(scope, name), scope.pending().get(name)
    # The lock has another version than the installed one if the TypeScript tool has updated the plugin since.
    points = filter(None, [*scope.previous().get(name, []), scope.pins().get(name)])
    earlier = [pin for pin in points if not (installed.pin and same_release(pin, installed.pin))]
    pin = earlier[-1] if earlier else None
    if pending and pending["action"] == "rollback" and pending["fromVersion"] == installed.version:
        pin = pending["pin"]
    if not pin:
        raise BabysitterError(
            "nothing_to_roll_back",
            f"{name} {installed.version} replaced no other version on this machine.",
            f"Choose one with `{scope.command('plugin:update', name, '--plugin-version', 'VERSION')}`.",
        )
    return _changes(marketplaces, choose(marketplaces, name, pin), "rollback", pin["range"])


def _repeats(scope: Scope, pending: PendingChange, marketplace: str | None, asked: str) -> bool:
    """Tell whether the request asks for the change that is already pending."""
    return is_from(scope, pending["marketplace"], marketplace) and satisfies(pending["version"], asked)


def _refuse_namesake(marketplaces: Marketplaces, name: str, old: LockEntry, new: LockEntry) -> None:
    """Stop the other scope's marketplace from taking over the plugins of a removed one with the same name."""
    home = old["marketplace"]
    if new["marketplace"] != home or new["url"] == old["url"] or new["integrity"] == old["integrity"]:
        return
    scope = marketplaces.scope
    if home not in scope.marketplaces() and (market := marketplaces.find(home)) and market.scope != scope.name:
        raise BabysitterError(
            "other_marketplace",
            f"{name} is from {old['url']}, but the only marketplace {home} is now another, at {market.source.url}.",
            f"Add the one that you trust with `{scope.command('plugin:add-marketplace', 'URL')}`.",
        )


def _changes(
    marketplaces: Marketplaces,
    chosen: list[Choice],
    action: Action,
    asked: str,
    harnesses: Sequence[str] = (),
) -> list[Change]:
    *dependencies, root = chosen
    last = _change(marketplaces, root._replace(payload={**root.payload, "range": asked}), action, harnesses)
    harnesses = (last.pending["pin"] or {}).get("harnesses", [])
    return [*(_change(marketplaces, choice, None, harnesses) for choice in dependencies), last]


def _change(marketplaces: Marketplaces, choice: Choice, action: Action | None, harnesses: Sequence[str]) -> Change:
    """Plan one plugin's change. `action` is None for a dependency."""
    name = choice.name
    scope = marketplaces.scope
    installed, earlier = scope.installed().get(name), scope.pending().get(name)
    as_dependency = not action and (not earlier or earlier.get("asDependency", False))
    if not action:
        action = "update" if installed else "install"
        if earlier and earlier["action"] != "uninstall" and earlier["pin"] == choice.payload:
            action = earlier["action"]
    if not choice.payload:
        return Change(name, new_pending(action, choice.version, choice.marketplace, None), is_done=True)
    pin: LockEntry = choice.payload.copy()
    check_allowed(scope, pin)
    old = installed.pin if installed else None
    if old:
        _refuse_namesake(marketplaces, name, old, pin)
    placed = [*harnesses, *pin.get("harnesses", []), *(old or {}).get("harnesses", [])]
    base = None
    if installed and (old or action != "install" or installed.version == pin["version"]):
        base = installed_pin(marketplaces, name, installed)
    is_done = bool(base and same_release(base, pin) and marketplaces.same(base["marketplace"], pin["marketplace"]))
    is_same_source = old and (old["url"], old.get("digest")) == (pin["url"], pin.get("digest"))
    if is_done and old and is_same_source and (old["commit"] or not pin["commit"]):
        # The marketplace's other commits are no reason to touch the lock.
        pin = {**old, "range": pin["range"]}
    if placed:
        pin["harnesses"] = sorted(set(placed))
    if old and "layout" in old and "layout" not in pin:
        # A change that is confirmed without placing files must not forget the names that they have.
        pin["layout"] = old["layout"]
        if "names" in old:
            pin["names"] = old["names"]
    pending = new_pending(action, pin["version"], pin["marketplace"], pin)
    pending["base"], pending["fromVersion"] = base, installed.version if installed else None
    if as_dependency:
        pending["asDependency"] = True
    if not (is_done and old) and (market := marketplaces.find(pin["marketplace"])):
        pending["address"] = marketplaces.followed(market).address(scope)
    return Change(name, pending, is_done)


def locate(marketplaces: Marketplaces, name: str, marketplace: str | None, wanted: str) -> LockEntry:
    """Find the release that a name stands for, for someone who only wants to read it.

    The first that fits is taken: that of a pending change, the installed one, one that it replaced, one on offer.
    """
    scope = marketplaces.scope
    expected, installed = installed_or_pending(scope).get(name), scope.installed().get(name)
    pins = [expected.payload if expected else None, installed.pin if installed else None]
    if installed and not installed.pin and satisfies(installed.version, wanted):
        pins.append(installed_pin(marketplaces, name, installed))
    pins += (pin for pin in reversed(scope.previous().get(name, [])) if same_version(pin["version"], wanted))
    for pin in filter(None, pins):
        if satisfies(pin["version"], wanted) and is_from(scope, pin["marketplace"], marketplace):
            return pin
    if expected and not marketplace:
        marketplace = expected.marketplace
    return _releases(marketplaces, name, marketplace).best(wanted)
