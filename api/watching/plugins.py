"""Read what is known of plugins on this machine. Nothing is installed, and no remote is asked."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from ...core import report
from ...core.errors import BabysitterError
from ...core.shell import command
from ...marketplace.audit.finding import SEVERITIES, Finding
from ...marketplace.catalogs.fetch import stored_listing
from ...marketplace.catalogs.lookup import Marketplaces
from ...marketplace.changes.audit_gate import findings_of
from ...marketplace.changes.plan import locate
from ...marketplace.changes.restore import restore
from ...marketplace.formats.contents import Contents, package_contents
from ...marketplace.state.records import LockEntry
from ...marketplace.state.scope import Scope, current_scope, other_scope
from ...marketplace.store import paths as store
from ...marketplace.versions import normal_range
from ..plugin_upkeep import status
from .listing import has_words


class KnownPlugin(NamedTuple):
    name: str
    marketplace: str
    version: str | None
    standing: Literal["pending", "installed", "offered"]
    scope: str
    command: str
    """The command that confirms, updates or installs it."""
    description: str = ""
    action: str | None = None
    """What a pending change does."""
    findings: list[Finding] | None = None
    """None if its files have not been read."""

    @property
    def id(self) -> str:
        return f"{self.name}@{self.marketplace}"


class ShownPlugin(NamedTuple):
    plugin: KnownPlugin
    pin: LockEntry | None
    contents: Contents | None
    problem: str | None
    """Why its files cannot be read."""
    audit_command: str


def known_plugins(words: str = "") -> list[KnownPlugin]:
    """List the pending plugins, the installed ones, and then the others that were on offer at the last fetch.

    Each of `words` must be in a plugin's name, marketplace or description.
    """
    project = current_scope()
    offers = {plugin.id: plugin for plugin in _offered(project)}
    held = [plugin for scope in filter(None, (project, other_scope(project))) for plugin in _held(scope)]
    held.sort(key=lambda plugin: (plugin.standing != "pending", plugin.name.lower()))
    held = [plugin._replace(description=offers.get(plugin.id, plugin).description) for plugin in held]
    for plugin in held:
        offers.pop(plugin.id, None)
    known = held + sorted(offers.values(), key=lambda plugin: plugin.name.lower())
    return [plugin for plugin in known if has_words(f"{plugin.id} {plugin.description}", words)]


def read_plugin(name: str) -> ShownPlugin:
    """Read the plugin `NAME` or `NAME@MARKETPLACE`, if its files are on this machine."""
    plugin = next((plugin for plugin in known_plugins() if name in (plugin.name, plugin.id)), None)
    if not plugin:
        hint = f"`{command('plugin:update-marketplace')}` fetches what is on offer now."
        raise BabysitterError("plugin_not_found", f"No plugin {name!r} is installed or on offer.", hint)
    scope, pin = current_scope(plugin.scope), None
    marketplaces, audit = Marketplaces(scope, offline=True), scope.command("plugin:audit", plugin.id)
    try:
        pin = locate(marketplaces, plugin.name, plugin.marketplace, normal_range(None))
        contents = package_contents(restore(marketplaces, plugin.name, pin), pin.get("entry", {}))
    except BabysitterError as error:
        return ShownPlugin(plugin, pin, None, error.message, audit)
    return ShownPlugin(plugin._replace(findings=_stored_findings(plugin.name, pin)), pin, contents, None, audit)


def _held(scope: Scope) -> list[KnownPlugin]:
    try:
        changes, installed = status(scope="project" if scope.project else "global")["pending"], scope.installed()
    except BabysitterError as error:
        report.warn(f"{error.message} {error.hint}")
        return []
    held = []
    for change in changes:
        name = change["plugin"]
        plugin = KnownPlugin(name, change["marketplace"], change["version"], "pending", scope.name, change["confirm"])
        findings = _stored_findings(name, scope.pending()[name]["pin"])
        held.append(plugin._replace(action=change["action"], findings=findings))
    for name, found in installed.items():
        update = scope.command("plugin:update", name)
        plugin = KnownPlugin(name, found.marketplace, found.version, "installed", scope.name, update)
        held.append(plugin._replace(findings=_stored_findings(name, found.pin)))
    return held


def _offered(scope: Scope) -> Iterator[KnownPlugin]:
    marketplaces = Marketplaces(scope, offline=True)
    try:
        markets = list(filter(None, [*marketplaces.configured, marketplaces.official]))
    except BabysitterError as error:
        report.warn(f"{error.message} {error.hint}")
        return
    for market in markets:
        try:
            listing = stored_listing(market)
        except BabysitterError as error:
            report.warn(f"{error.message} {error.hint}")
            continue
        if not listing:
            # Someone who has added marketplaces of their own need not want the official one.
            if market in marketplaces.configured or not marketplaces.configured:
                fetch = command("plugin:update-marketplace", market.name)
                report.note(f"The marketplace {market.name} has not been fetched. `{fetch}` does that.")
            continue
        for name, entry in listing.manifest["plugins"].items():
            install = command("plugin:install", f"{name}@{market.name}")
            yield KnownPlugin(name, market.name, entry["version"], "offered", scope.name, install, entry["description"])


def _stored_findings(name: str, pin: LockEntry | None) -> list[Finding] | None:
    if not (pin and store.package_dir(name, pin["integrity"]).is_dir()):
        return None
    return sorted(findings_of(name, pin), key=lambda finding: SEVERITIES.index(finding["severity"]))
