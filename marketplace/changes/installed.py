"""Find the files of a plugin's installed version, and plan its removal. Neither needs the resolver."""

from __future__ import annotations

from ...core import report
from ...core.errors import BabysitterError
from ..catalogs.lookup import Marketplaces
from ..state.records import Change, Installed, LockEntry, new_pending
from .transaction import check_origin, last_removal, refuse_if_needed, require_installed


def plan_uninstall(marketplaces: Marketplaces, name: str, marketplace: str | None) -> Change:
    scope = marketplaces.scope
    refuse_if_needed(scope, name)
    if name not in scope.installed():
        if pending := scope.pending().get(name):
            return Change(name, {**pending, "action": "uninstall"})
        if removal := last_removal(scope, name):
            removed = new_pending("uninstall", removal["fromVersion"] or "", removal["marketplace"], None)
            return Change(name, removed, is_done=True)
    installed = require_installed(scope, name)
    check_origin(scope, name, marketplace)
    pin = nearest_pin(marketplaces, name, installed)
    return Change(name, new_pending("uninstall", installed.version, installed.marketplace, pin))


def installed_pin(marketplaces: Marketplaces, name: str, installed: Installed) -> LockEntry | None:
    """Return the plugin's pin. If only the registry knows the plugin, look for its version in its marketplace."""
    if installed.pin:
        return installed.pin
    from ..resolve.releases import Releases

    version, market = installed.version, marketplaces.find(installed.marketplace)
    if not market:
        return None
    listing = marketplaces.at_hand(market)
    entry = listing.manifest["plugins"].get(name)
    if not entry or entry["refusal"]:
        return None
    # The TypeScript tool calls a plugin without a version 0.0.0.
    if (entry["version"] or "0.0.0") == version:
        return Releases(marketplaces, listing, name).current
    return next(Releases(marketplaces, marketplaces.current(market), name).matching([version]), None)


def nearest_pin(marketplaces: Marketplaces, name: str, installed: Installed) -> LockEntry:
    """Return `installed_pin`, or with a warning the current release if the installed one's files are lost."""
    if pin := installed_pin(marketplaces, name, installed):
        return pin
    from ..resolve.releases import Releases

    version, marketplace = installed.version, installed.marketplace
    market = marketplaces.find(marketplace)
    if not market or name not in marketplaces.at_hand(market).manifest["plugins"]:
        drop = marketplaces.scope.command("plugin:remove-from-registry", name)
        message = f"{name} {version} is not in the lock, and no marketplace {marketplace!r} offers it."
        raise BabysitterError("no_package", message, f"Add that marketplace, or drop the plugin with `{drop}`.")
    pin = Releases(marketplaces, marketplaces.at_hand(market), name).current
    report.warn(f"The files of {name} {version} cannot be found. These instructions are from {pin['version']}.")
    return pin
