"""Keep installed plugins in order: restore them, see what would change, go back, and check for drift."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NotRequired, TypedDict

from ..core.errors import BabysitterError, check_limit
from ..core.policy import policies
from ..marketplace.changes.transaction import ChangeOptions, check_origin, one_or_all, split_name, working_in
from ..marketplace.state.records import HistoryEvent, confirm_command, run_command, same_release
from ..marketplace.state.scope import current_scope
from ..marketplace.store import paths as store
from .arguments_plugins import (
    AcceptFindings,
    AllowCode,
    AsRun,
    InScope,
    MarketplaceName,
    Offline,
    OnlyPlugin,
    PluginName,
    Version,
    exit_code_of,
)
from .declaration import Arg, operation
from .plugins import stage_changes

if TYPE_CHECKING:
    from ..core.garbage import Freed
    from ..marketplace.audit.finding import Finding
    from ..marketplace.changes.prepare import ChangeResult
    from ..marketplace.changes.sync import Drift
    from ..marketplace.instructions.diff import FileChange
    from ..marketplace.instructions.migrations import MigrationStep
    from ..marketplace.placement.parts import SkippedPart
    from ..marketplace.placement.place import Placement
    from .library_pins import PinnedLibrary


class SyncedPlugin(TypedDict):
    name: str
    version: str
    commit: str | None
    packageDir: str


class Synced(TypedDict):
    plugins: list[SyncedPlugin]
    placed: list[Placement]
    skipped: list[SkippedPart]
    libraries: NotRequired[list[PinnedLibrary]]
    """The process libraries that the lock pins."""


class ListedChange(TypedDict):
    plugin: str
    action: str
    fromVersion: str | None
    version: str
    marketplace: str
    since: str
    runId: str | None
    confirm: str


class PluginStatus(TypedDict):
    scope: str
    installed: list[str]
    pending: list[ListedChange]
    needsSync: list[str]
    """Plugins whose files are not in the store, or which are not in the lock."""
    lockIgnored: bool


class OutdatedPlugin(TypedDict):
    name: str
    marketplace: str
    version: str
    wanted: str
    """What `update` would choose."""
    latest: str
    reason: str
    """`version`; `content` where the files changed and the version did not; `held` where a range holds it back."""


class Outdated(TypedDict):
    plugins: list[OutdatedPlugin]
    failed: list[dict[str, str]]
    """Each plugin that could not be checked, with its error."""
    stale: bool


class PluginDiff(TypedDict):
    plugin: str
    fromVersion: str | None
    toVersion: str
    files: list[FileChange]
    migrations: list[MigrationStep]
    irreversible: list[str]
    gap: str | None
    """Why `update` would refuse."""
    dependencies: list[dict[str, str | None]]
    """Other plugins that would be installed or moved."""
    findings: list[Finding]
    stale: bool


class VerifiedPlugins(TypedDict):
    scope: str
    ok: bool
    checked: list[str]
    findings: list[Drift]


class PluginHistory(TypedDict):
    events: list[HistoryEvent]


@operation(
    "plugin:sync", "destroys", example="--frozen", for_agents=True, repeatable=True, remote=True, pages=("plugins",)
)
def sync(
    *,
    scope: InScope = "project",
    frozen: Annotated[bool, Arg("Fail rather than change the lock or the registry.")] = False,
    offline: Offline = False,
    accept_findings: AcceptFindings = False,
    allow_code: AllowCode = False,
) -> Synced:
    """Restore exactly the plugins and libraries that .a5c/plugins.lock names.

    Use it after cloning or pulling a project.

    It also pins the plugins that only the registry knows.
    """
    from ..marketplace.changes.sync import sync_scope
    from .library_pins import restore_libraries

    with working_in(scope, offline=offline, lenient=True) as (state, marketplaces):
        policies()  # One that cannot be read should fail here, and not at the first breakpoint.
        state.warn_if_lock_ignored()
        libraries = restore_libraries(offline=offline) if state.project else []
        pins, placed = sync_scope(marketplaces, frozen=frozen, accept_findings=accept_findings, allow_code=allow_code)
    folders = {name: str(store.package_dir(name, pin["integrity"])) for name, pin in pins.items()}
    result: Synced = {
        "plugins": [
            {"name": name, "version": pin["version"], "commit": pin["commit"], "packageDir": folders[name]}
            for name, pin in pins.items()
        ],
        "placed": placed,
        "skipped": [part for placement in placed for part in placement["skipped"]],
    }
    if libraries:
        result["libraries"] = libraries
    return result


@operation("plugin:status", "reads", example="--json", for_agents=True, pages=("installed", "pending", "needsSync"))
def status(*, scope: InScope = "project") -> PluginStatus:
    """Show the changes that wait for their confirmation."""
    state = current_scope(scope)
    installed = state.installed()
    return {
        "scope": state.name,
        "installed": list(installed),
        "pending": [
            {
                "plugin": name,
                "action": change["action"],
                "fromVersion": change["fromVersion"],
                "version": change["version"],
                "marketplace": change["marketplace"],
                "since": change["since"],
                "runId": change.get("runId"),
                "confirm": run_command(name, change["action"], state.name)
                if change.get("runId")
                else confirm_command(name, change, state.name),
            }
            for name, change in state.pending().items()
        ],
        "needsSync": [
            name
            for name, (_, pin) in installed.items()
            if not (pin and store.package_dir(name, pin["integrity"]).is_dir())
        ],
        "lockIgnored": state.warn_if_lock_ignored(),
    }


@operation(
    "plugin:outdated",
    "reads",
    example="--json",
    tool=True,
    remote=True,
    pages=("plugins", "failed"),
    exit_code=exit_code_of,
)
def outdated(*, plugin_name: OnlyPlugin = None, scope: InScope = "project", offline: Offline = False) -> Outdated:
    """List the plugins that have an update."""
    from ..marketplace.changes.plan import plan_fresh_update
    from ..marketplace.resolve.releases import Releases

    result: Outdated = {"plugins": [], "failed": [], "stale": False}
    with working_in(scope, offline=offline) as (state, marketplaces):
        for name, installed in one_or_all(state, plugin_name).items():
            version, marketplace = installed.version, installed.marketplace
            try:
                releases = Releases(marketplaces, marketplaces.for_plugin(name, marketplace), name)
                change, latest = plan_fresh_update(state, installed, releases, None)[-1], releases.best("*")
            except BabysitterError as error:
                result["failed"].append({"plugin": name, **error.to_json()})
                continue
            wanted, pin = change.pending["version"], change.pending["pin"]
            if not change.is_done:
                reason = "content" if wanted == version else "version"
            elif pin and latest["version"] != wanted and not same_release(pin, latest):
                reason = "held"
            else:
                continue
            names = {"name": name, "marketplace": marketplace, "reason": reason}
            result["plugins"].append(OutdatedPlugin(**names, version=version, wanted=wanted, latest=latest["version"]))
    return {**result, "stale": marketplaces.stale}


@operation(
    "plugin:diff", "reads", example="basic-security", tool=True, remote=True, pages=("files", "migrations", "findings")
)
def diff(
    *,
    plugin_name: PluginName,
    plugin_version: Version = None,
    marketplace_name: MarketplaceName = None,
    scope: InScope = "project",
    offline: Offline = False,
) -> PluginDiff:
    """Show the changed text and the migrations of an update, before anything moves."""
    from ..marketplace.changes.plan import base_dir, plan_update
    from ..marketplace.changes.prepare import describe
    from ..marketplace.instructions.diff import file_changes

    name, marketplace = split_name(plugin_name, marketplace_name)
    with working_in(scope, offline=offline) as (_, marketplaces):
        *others, change = plan_update(marketplaces, name, marketplace, plugin_version, force=True)
        try:
            part, gap = describe(marketplaces, change), None
        except BabysitterError as error:
            if error.code != "migration_gap":
                raise
            part, gap = describe(marketplaces, change, force=True), f"{error.message} {error.hint}"
        start, end = change.pending["fromVersion"], change.pending["version"]
        folder = Path(part["packageDir"]) if part["packageDir"] else None
        return {
            "plugin": name,
            "fromVersion": start,
            "toVersion": end,
            "files": file_changes(base_dir(change), start or "", folder, end),
            "migrations": part.get("migrations", []),
            "irreversible": part.get("irreversible", []),
            "gap": gap,
            "dependencies": [
                {"plugin": other, "fromVersion": pending["fromVersion"], "toVersion": pending["version"]}
                for other, pending, is_done in others
                if not is_done
            ],
            "findings": part["findings"],
            "stale": marketplaces.stale,
        }


@operation("plugin:rollback", "destroys", example="basic-security", tool=True, remote=True, exit_code=exit_code_of)
def rollback(
    *,
    plugin_name: PluginName,
    marketplace_name: MarketplaceName = None,
    scope: InScope = "project",
    offline: Offline = False,
    accept_findings: AcceptFindings = False,
    allow_code: AllowCode = False,
    run: AsRun = False,
) -> ChangeResult:
    """Get the way back to the version before a plugin's last update, or cancel its pending change.

    Follow the reverse migrations, then confirm with plugin:update-registry.

    Cancelling also drops the pending dependencies that only this change brought, and says how to undo what was applied.
    """
    from ..marketplace.changes.cancel import cancel
    from ..marketplace.changes.plan import plan_rollback

    name, marketplace = split_name(plugin_name, marketplace_name)
    with working_in(scope, offline=offline, lenient=True) as (state, marketplaces):
        check_origin(state, name, marketplace)
        pending = state.pending().get(name)
        if pending and pending["action"] != "rollback":
            if run:
                message = f"The {pending['action']} of {name} is pending, and cancelling that needs no run."
                raise BabysitterError("usage_error", message, "Leave out --run.")
            return cancel(marketplaces, name)
        if run:
            from ..orchestration.plugin_run.start import plan_rollback_run

            changes = plan_rollback_run(marketplaces, name)
        else:
            changes = plan_rollback(marketplaces, name)
        options = ChangeOptions(accept_findings=accept_findings, allow_code=allow_code, run=run)
        finish = stage_changes(marketplaces, changes, options)
    return finish()


@operation(
    "plugin:verify",
    "reads",
    example="--json",
    tool=True,
    pages=("checked", "findings"),
    exit_code=lambda result: not result["ok"],
)
def verify(*, plugin_name: OnlyPlugin = None, scope: InScope = "project") -> VerifiedPlugins:
    """Check the registry, the stored packages and the placed files against the lock. Exits 1 on drift."""
    from ..core.locks import unless_read_only
    from ..marketplace.changes.sync import drift

    state = current_scope(scope)
    with unless_read_only(state.changing()):
        checked = list(one_or_all(state, plugin_name))
        findings = [found for found in drift(state) if plugin_name is None or found["plugin"] in checked]
        if state.project and plugin_name is None:
            findings += _library_drift()
        return {"scope": state.name, "ok": not findings, "checked": checked, "findings": findings}


def _library_drift() -> Iterator[Drift]:
    from ..library.pins import clone_root, read_pins

    for name, pin in read_pins().items():
        from ..library.clones.pinned import restore

        try:
            restore(pin, offline=True)
        except BabysitterError as error:
            code = "library_not_synced" if error.code == "offline" else error.code
            yield {"plugin": name or "library", "code": code, "file": str(clone_root(pin)), "message": error.message}


@operation("plugin:history", "reads", example="basic-security", tool=True, pages=("events",))
def history(
    *,
    plugin_name: OnlyPlugin = None,
    scope: InScope = "project",
    limit: Annotated[int | None, Arg("Only the last N changes.", "N")] = None,
) -> PluginHistory:
    """Show every plugin change made on this machine, oldest first."""
    check_limit(limit)
    events = [
        event
        for event in current_scope(scope).history()
        if plugin_name in (None, event["plugin"], f"{event['plugin']}@{event['marketplace']}")
    ]
    return {"events": events[-limit:] if limit else events}


@operation("plugin:gc", "destroys", example="--dry-run", repeatable=True)
def gc(
    *,
    dry_run: Annotated[bool, Arg("Only say what would be freed.")] = False,
    force: Annotated[bool, Arg("Treat projects and runs that cannot be found as deleted.")] = False,
) -> Freed:
    """Free the store space that no project's lock, pending change, unfinished run or rollback needs."""
    from ..core.garbage import Collector
    from ..library.snapshots.claims import fate_of_claim, read_claims
    from ..marketplace.changes.gc import free_unused
    from ..orchestration.plugin_run.records import packages_in_use

    spared = ["unfinished"] if force else ["unfinished", "lost"]
    reads = (path for claim in read_claims() if fate_of_claim(claim) in spared for path in claim.reads)
    collector = Collector(dry_run=dry_run, force=force)
    free_unused(current_scope(), collector, reads, partial(packages_in_use, keep_missing=not force))
    return collector.result()
