"""The upkeep of installed plugins, as text."""

from __future__ import annotations

from ...api.plugin_upkeep import Outdated, PluginDiff, PluginHistory, PluginStatus, Synced, VerifiedPlugins
from ...core import shell
from ...core.text import counted
from ..output import Table, Text
from .cleanup import gc as gc
from .plugins import change, migration_lines, placement_line, serious_findings

_REASONS = {"version": "", "content": "same version, other files", "held": "held back by a range"}

rollback = change


def sync(result: Synced) -> Text:
    rows = [(plugin["name"], plugin["version"], (plugin["commit"] or "")[:12]) for plugin in result["plugins"]]
    return [
        Table(("NAME", "VERSION", "COMMIT"), rows, empty="The lock names no plugins."),
        *(f"{placed['plugin']}: {placement_line(placed)}" for placed in result["placed"] if placed["written"]),
        *(f"The library {pinned['repo']} is at {pinned['revision'][:12]}." for pinned in result.get("libraries", [])),
    ]


def status(result: PluginStatus) -> Text:
    rows = [(change["plugin"], change["action"], change["version"], change["confirm"]) for change in result["pending"]]
    return [
        f"{counted(len(result['installed']), 'plugins')} installed in the {result['scope']} scope.",
        Table(("PENDING", "CHANGE", "VERSION", "CONFIRM WITH"), rows, empty="Nothing is pending."),
        f"Run {_sync_command(result['scope'])} for {', '.join(result['needsSync'])}." if result["needsSync"] else "",
    ]


def outdated(result: Outdated) -> Text:
    rows = [
        (plugin["name"], plugin["version"], plugin["wanted"], plugin["latest"], _REASONS[plugin["reason"]])
        for plugin in result["plugins"]
    ]
    no_updates = "The stored copies have no updates." if result["stale"] else "All is up to date."
    return [
        Table(("NAME", "INSTALLED", "WANTED", "LATEST", "NOTE"), rows, empty="" if result["failed"] else no_updates),
        *(f"Could not check {error['plugin']}: {error['message']} {error['hint']}" for error in result["failed"]),
    ]


def diff(result: PluginDiff) -> Text:
    return [
        f"{result['plugin']} {result['fromVersion']} to {result['toVersion']} "
        f"changes {counted(len(result['files']), 'files')}.",
        *(f"Also {other['plugin']} {other['toVersion']}." for other in result["dependencies"]),
        *(f"Nothing undoes migrations/{file}." for file in result["irreversible"]),
        result["gap"] or "",
        *serious_findings(result["findings"]),
        *(f"\n{change['diff'].rstrip()}" for change in result["files"]),
        *migration_lines(result["migrations"]),
    ]


def verify(result: VerifiedPlugins) -> Text:
    if result["ok"]:
        return f"Checked {counted(len(result['checked']), 'plugins')}: no drift from the lock."
    rows = [(found["plugin"], found["message"]) for found in result["findings"]]
    return [
        Table(("PLUGIN", "DRIFT"), rows),
        f"{_sync_command(result['scope'])} restores what it can, and keeps your edits.",
    ]


def history(result: PluginHistory) -> Text:
    keys = ("at", "action", "status", "plugin", "fromVersion", "toVersion", "marketplace", "runId")
    headers = ("TIME", "CHANGE", "STATUS", "PLUGIN", "FROM", "TO", "MARKETPLACE", "RUN")
    return Table(
        headers, [[event[key] for key in keys] for event in result["events"]], empty="Nothing has changed yet."
    )


def _sync_command(scope: str) -> str:
    return f"`{shell.command('plugin:sync', '--global' if scope == 'global' else None)}`"
