"""What each plugin command starts with: read the plugin's name, lock the scope, and check the request against it.

A confirmation needs little else, so this module imports nothing that reads a marketplace.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from ...core.errors import BabysitterError
from ...core.paths import safe_name
from ...core.text import did_you_mean
from ..state.records import HistoryEvent, Installed, dependency_names
from ..state.scope import Scope, current_scope, other_scope

if TYPE_CHECKING:
    from ..catalogs.lookup import Marketplaces


class ChangeOptions(NamedTuple):
    force: bool = False
    accept_findings: bool = False
    allow_code: bool = False
    run: bool = False
    harnesses: Sequence[str] = ()
    """Those that the user named."""


@contextmanager
def working_in(
    scope_name: str, *, offline: bool = False, lenient: bool = False
) -> Iterator[tuple[Scope, Marketplaces]]:
    """Hold the scope's lock, and commit what the block staged if it succeeds."""
    scope = current_scope(scope_name)
    marketplaces = marketplaces_of(scope, offline=offline, lenient=lenient)
    with scope.changing():
        yield scope, marketplaces
        scope.commit()


def marketplaces_of(scope: Scope, *, offline: bool = False, lenient: bool = False) -> Marketplaces:
    from ..catalogs.lookup import Marketplaces

    return Marketplaces(scope, offline=offline, lenient=lenient)


def split_name(plugin: str, marketplace: str | None) -> tuple[str, str | None]:
    """Split `NAME` or `NAME@MARKETPLACE` into its two names."""
    name, _, after = plugin.partition("@")
    if after and marketplace and after != marketplace:
        message = f"{plugin} and --marketplace-name {marketplace} name two marketplaces."
        raise BabysitterError("usage_error", message, "Give only one of them.")
    return safe_name(name, "plugin name"), after or marketplace


def is_from(scope: Scope, home: str, marketplace: str | None) -> bool:
    """Tell whether the user named no marketplace, or named `home` by any of its names."""
    return not marketplace or marketplace == home or marketplaces_of(scope).same(marketplace, home)


def check_origin(scope: Scope, name: str, marketplace: str | None, hint: str = "Leave out the marketplace.") -> None:
    """Refuse a marketplace other than the one that the plugin is installed from."""
    installed = scope.installed().get(name)
    if installed and not is_from(scope, installed.marketplace, marketplace):
        message = f"{name} is installed from {installed.marketplace}, not from {marketplace}."
        raise BabysitterError("other_marketplace", message, hint)


def one_or_all(scope: Scope, plugin: str | None) -> dict[str, Installed]:
    """Return the installed plugin `NAME` or `NAME@MARKETPLACE`, or all of them if none is named."""
    if plugin is None:
        return scope.installed()
    name, marketplace = split_name(plugin, None)
    check_origin(scope, name, marketplace)
    return {name: require_installed(scope, name)}


def require_installed(scope: Scope, name: str) -> Installed:
    if name in scope.installed():
        return scope.installed()[name]
    other = other_scope(scope)
    if name in scope.pending():
        hint = f"Its install is pending. Confirm it with `{scope.command('plugin:update-registry', name)}`."
    elif other and name in other.installed():
        hint = f"It is installed in the {other.name} scope: add --{other.name}."
    else:
        listing = scope.command("plugin:list-installed")
        hint = f"{did_you_mean(name, list(scope.installed()))}`{listing}` shows what is."
    raise BabysitterError("not_installed", f"{name} is not installed in the {scope.name} scope.", hint)


def last_removal(scope: Scope, name: str) -> HistoryEvent | None:
    """Return the plugin's last event if that removed it and no other scope has it. Such a removal can be repeated."""
    last = next((event for event in reversed(scope.history()) if event["plugin"] == name), None)
    if not last or (last["action"], last["status"]) != ("uninstall", "confirmed"):
        return None
    other = other_scope(scope)
    return None if other and name in other.installed() else last


def needed_by(scope: Scope, name: str) -> dict[str, str]:
    """Return the version of each plugin that will need `name` once the pending installs and updates are confirmed."""
    return {other: pin["version"] for other, pin in scope.expected_pins().items() if name in dependency_names(pin)}


def refuse_if_needed(scope: Scope, name: str) -> None:
    if users := needed_by(scope, name):
        message = f"{name} is needed by {', '.join(f'{user} {version}' for user, version in users.items())}."
        raise BabysitterError("still_needed", message, f"Uninstall {' and '.join(users)} first.", neededBy=list(users))
