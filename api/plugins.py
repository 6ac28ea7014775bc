"""Install, update, configure and uninstall plugins.

An agent applies a plugin, so a change has two phases. `install`, `update` and `uninstall` prepare it and return
instructions; `update_registry` and `remove_from_registry` confirm it. Every function can be repeated.
`plugin_name` may be `NAME@MARKETPLACE`. `run_id` is recorded in the history.

With `run`, the change becomes a run that hands out its steps and then confirms it. The result gains `runId`, `runDir`
and `run`, its latest iteration. A severe finding stops that unless `accept_findings` is set.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, TypedDict

from ..core import report
from ..core.errors import BabysitterError
from ..marketplace.changes.transaction import (
    ChangeOptions,
    check_origin,
    is_from,
    require_installed,
    split_name,
    working_in,
)
from ..marketplace.state.records import Change, Registered
from ..marketplace.state.scope import Scope, current_scope
from .arguments_plugins import (
    NAME_FLAGS,
    VERSION_FLAGS,
    AcceptFindings,
    AllowCode,
    AsRun,
    Branch,
    InScope,
    MarketplaceName,
    Offline,
    PluginName,
    Version,
    exit_code_of,
)
from .declaration import Arg, operation

if TYPE_CHECKING:
    from ..marketplace.catalogs.lookup import Marketplaces
    from ..marketplace.changes.prepare import ChangeResult, Configuration


class InstalledPlugin(TypedDict):
    name: str
    version: str
    marketplace: str
    installedAt: str | None
    """The times are null for a plugin that only the lock names."""
    updatedAt: str | None


class Updates(TypedDict):
    updates: list[ChangeResult]
    current: list[str]
    failed: list[dict[str, Any]]
    """Each plugin that could not be updated, with its error."""


class Removal(TypedDict):
    removed: bool
    plugin: str


_ON_A_PLUGIN = {"example": "basic-security", "for_agents": True}
_CHANGE = _ON_A_PLUGIN | {"remote": True, "exit_code": exit_code_of}


@operation("plugin:install", "destroys", repeatable=True, failure_code="install_failed", **_CHANGE)
def install(
    *,
    plugin_name: Annotated[
        str,
        Arg(
            "NAME, NAME@MARKETPLACE, owner/repo, a URL, ./PATH or npm:NAME.", "NAME", positional=True, flags=NAME_FLAGS
        ),
    ],
    plugin_version: Version = None,
    marketplace_name: MarketplaceName = None,
    marketplace_branch: Branch = None,
    pick: Annotated[Sequence[str], Arg("A plugin to take from a source that offers several.", "NAME", rare=True)] = (),
    everything: Annotated[
        bool, Arg("Take all that the source offers.", flags=("--all",), key="all", rare=True)
    ] = False,
    scope: InScope = "project",
    offline: Offline = False,
    harness: Annotated[
        Sequence[str], Arg("Place it for this harness, or `none`. Default: the connected ones.", "NAME")
    ] = (),
    force: Annotated[bool, Arg("Choose afresh, even over the same name from another marketplace.", rare=True)] = False,
    accept_findings: AcceptFindings = False,
    allow_code: AllowCode = False,
    run: AsRun = False,
) -> ChangeResult:
    """Get the instructions that install a plugin and what it needs.

    If `status` is pending, read `findings`, apply the pending `dependencies`, follow `instructions`, then confirm with
    plugin:update-registry.

    A plugin with nothing to apply is confirmed at once. One that is pending or installed is returned again without
    asking the remote. A severe finding stops the placing of files, and a run, until the findings are accepted.
    A source is first added as a marketplace.
    """
    from ..marketplace.changes import one_step

    harnesses, from_source = _harness_names(harness), one_step.is_source(plugin_name)
    if (pick and everything) or ((pick or everything) and not from_source):
        message = "--pick and --all each choose from a source, such as owner/repo."
        raise BabysitterError("usage_error", message, "Give a source and one of them, or a plugin's name alone.")

    options = ChangeOptions(force, accept_findings, allow_code, run, harnesses)

    def stage(marketplaces: Marketplaces, name: str, market: str | None) -> Callable[[], ChangeResult]:
        from ..marketplace.changes.plan import plan_install

        state = marketplaces.scope
        changes = plan_install(marketplaces, name, market, plugin_version, harnesses, force)
        before, after = changes[-1].pending["fromVersion"], changes[-1].pending["version"]
        if before not in (None, after):
            update = state.command("plugin:update", name)
            report.warn(f"{name} {before} is installed, and this sets up {after} afresh. `{update}` migrates instead.")
        if not harness:
            one_step.place_by_default(marketplaces, changes, lambda: _connected_harnesses(state))
        elif not harnesses and (changes[-1].pending["pin"] or {}).get("harnesses"):
            report.warn(f"{name} stays placed where it is. Uninstall it first to take that away.")
        return stage_changes(marketplaces, changes, options)

    def take(picked: Sequence[str]) -> ChangeResult:
        with working_in(scope, offline=offline, lenient=True) as (state, marketplaces):
            listing = one_step.add_source(marketplaces, plugin_name, marketplace_name, marketplace_branch, force=force)
            names = one_step.chosen_plugins(listing, picked, everything=everything)
            if len(names) > 1 and (run or plugin_version):
                message = "--run and --plugin-version take one plugin, not several."
                raise BabysitterError("usage_error", message, "Choose one with --pick.")
            finishes = one_step.stage_each(
                state, names, lambda name: stage(marketplaces, name, listing.market.name), lenient=everything
            )
        return one_step.combined([finish() for finish in finishes])

    if from_source:
        return one_step.asking_if_several(take, pick)
    name, marketplace = split_name(plugin_name, marketplace_name)
    with working_in(scope, offline=offline, lenient=True) as (_, marketplaces):
        _use_branch(marketplaces, name, marketplace, marketplace_branch)
        finish = stage(marketplaces, name, marketplace)
    return finish()


@operation("plugin:update", "destroys", repeatable=True, failure_code="update_failed", **_CHANGE)
def update(
    *,
    plugin_name: PluginName,
    plugin_version: Version = None,
    marketplace_name: MarketplaceName = None,
    marketplace_branch: Branch = None,
    scope: InScope = "project",
    offline: Offline = False,
    force: Annotated[bool, Arg("Allow another marketplace, or a gap in the migrations.", rare=True)] = False,
    accept_findings: AcceptFindings = False,
    allow_code: AllowCode = False,
    run: AsRun = False,
) -> ChangeResult:
    """Get the migrations that move a plugin to its newest version.

    Apply `migrations` in order, or else `instructions`, then confirm with plugin:update-registry.

    Without a version, it stays inside the range that the plugin was installed with. plugin:diff shows the change first.
    """
    from ..marketplace.changes.plan import plan_update

    name, marketplace = split_name(plugin_name, marketplace_name)
    with working_in(scope, offline=offline) as (_, marketplaces):
        _use_branch(marketplaces, name, marketplace, marketplace_branch)
        changes = plan_update(marketplaces, name, marketplace, plugin_version, force)
        finish = stage_changes(marketplaces, changes, ChangeOptions(force, accept_findings, allow_code, run))
    return finish()


def update_all(
    *,
    scope: InScope = "project",
    offline: bool = False,
    force: bool = False,
    accept_findings: bool = False,
    allow_code: bool = False,
) -> Updates:
    """Prepare an update of every installed plugin. One that fails stops no other."""
    from ..marketplace.changes.plan import plan_update
    from ..marketplace.resolve.candidates import installed_or_pending
    from ..marketplace.resolve.resolver import in_order

    result: Updates = {"updates": [], "current": [], "failed": []}
    with working_in(scope, offline=offline) as (state, marketplaces):
        leaving = [name for name, pending in state.pending().items() if pending["action"] == "uninstall"]
        # Dependents go first: their new versions may free their dependencies to move.
        names = [choice.name for choice in reversed(in_order(installed_or_pending(state)))]
        for name in (name for name in names if name in state.installed() and name not in leaving):
            try:
                changes = plan_update(marketplaces, name, None, None, force=False)
                prepared = stage_changes(marketplaces, changes, ChangeOptions(force, accept_findings, allow_code))()
            except BabysitterError as error:
                result["failed"].insert(0, {"plugin": name, **error.to_json()})
                continue
            if changes[-1].is_done:
                result["current"].insert(0, name)
            else:
                result["updates"].insert(0, prepared)
    return result


@operation("plugin:configure", "adds", failure_code="configure_failed", **_CHANGE)
def configure(
    *,
    plugin_name: PluginName,
    marketplace_name: MarketplaceName = None,
    scope: InScope = "project",
    offline: Offline = False,
    accept_findings: AcceptFindings = False,
    run: AsRun = False,
) -> Configuration:
    """Get the instructions that change an installed plugin's settings."""
    from ..marketplace.changes.audit_gate import findings_of
    from ..marketplace.changes.installed import nearest_pin
    from ..marketplace.changes.prepare import library_place
    from ..marketplace.changes.restore import restore
    from ..marketplace.instructions.texts import package_texts

    name, marketplace = split_name(plugin_name, marketplace_name)
    with working_in(scope, offline=offline, lenient=True) as (state, marketplaces):
        pending = None if name in state.installed() else state.pending().get(name)
        pin = pending["pin"] if pending else None
        pin = pin or nearest_pin(marketplaces, name, require_installed(state, name))
        if not is_from(state, pin["marketplace"], marketplace):
            message = f"{name} is installed from {pin['marketplace']}, not from {marketplace}."
            raise BabysitterError("other_marketplace", message, "Leave out the marketplace.")
        folder = restore(marketplaces, name, pin)
        instructions, process_file = package_texts(folder, "configure")
        result: Configuration = {
            "plugin": name,
            "version": pin["version"],
            "marketplace": pin["marketplace"],
            "scope": state.name,
            "instructions": instructions,
            "processFile": process_file,
            "packageDir": str(folder),
            "findings": findings_of(name, pin),
            **library_place(),
        }
        if not run:
            return result
        from ..orchestration.plugin_run.start import stage_configuration

        finish = stage_configuration(marketplaces, result, pin, accept_findings=accept_findings)
    return finish()


@operation("plugin:uninstall", "destroys", repeatable=True, failure_code="uninstall_failed", **_CHANGE)
def uninstall(
    *,
    plugin_name: PluginName,
    marketplace_name: MarketplaceName = None,
    scope: InScope = "project",
    offline: Offline = False,
    accept_findings: AcceptFindings = False,
    run: AsRun = False,
) -> ChangeResult:
    """Get the instructions that remove a plugin.

    Follow them, then confirm with plugin:remove-from-registry.

    A plugin without instructions is removed at once. One that another plugin needs is refused.
    """
    from ..marketplace.changes.installed import plan_uninstall

    name, marketplace = split_name(plugin_name, marketplace_name)
    with working_in(scope, offline=offline, lenient=True) as (_, marketplaces):
        changes = [plan_uninstall(marketplaces, name, marketplace)]
        finish = stage_changes(marketplaces, changes, ChangeOptions(accept_findings=accept_findings, run=run))
    return finish()


@operation(
    "plugin:list-installed",
    "reads",
    example="--global",
    for_agents=True,
    pages=("plugins",),
    failure_code="list_failed",
)
def list_installed(*, scope: InScope = "project") -> list[InstalledPlugin]:
    """List the confirmed plugins."""
    return [
        {
            "name": name,
            "version": entry["version"],
            "marketplace": entry["marketplace"],
            "installedAt": entry["installedAt"],
            "updatedAt": entry["updatedAt"],
        }
        for name, (entry, _) in current_scope(scope).installed().items()
    ]


@operation(
    "plugin:update-registry",
    "destroys",
    repeatable=True,
    remote=True,
    failure_code="update_registry_failed",
    **_ON_A_PLUGIN,
)
def update_registry(
    *,
    plugin_name: PluginName,
    plugin_version: Annotated[str | None, Arg("The version that was applied.", "VERSION", flags=VERSION_FLAGS)] = None,
    marketplace_name: MarketplaceName = None,
    scope: InScope = "project",
    run_id: str | None = None,
) -> Registered:
    """Confirm that an install, update or rollback was applied.

    Its pending dependencies are confirmed too.

    It goes into the registry and the lock of the scope given here, even if it was prepared in the other one.
    """
    from ..marketplace.changes.confirm import confirm_install, confirming

    name, marketplace = split_name(plugin_name, marketplace_name)
    state = current_scope(scope)
    with confirming(state, name) as other:
        return confirm_install(state, other, name, plugin_version, marketplace, run_id)


@operation("plugin:remove-from-registry", "destroys", repeatable=True, failure_code="remove_failed", **_ON_A_PLUGIN)
def remove_from_registry(
    *,
    plugin_name: PluginName,
    marketplace_name: MarketplaceName = None,
    scope: InScope = "project",
    run_id: str | None = None,
) -> Removal:
    """Confirm that an uninstall was applied.

    The plugin leaves the registry and the lock, and its placed files are removed.
    """
    from ..marketplace.changes.confirm import confirm_removal, confirming

    name, marketplace = split_name(plugin_name, marketplace_name)
    state = current_scope(scope)
    with confirming(state, name) as other:
        check_origin(state, name, marketplace)
        confirm_removal(state, other, name, run_id)
    return {"removed": True, "plugin": name}


def stage_changes(
    marketplaces: Marketplaces, changes: list[Change], options: ChangeOptions
) -> Callable[[], ChangeResult]:
    """Stage the changes. Return the function that gives the result, to call once the scope is unlocked for a run."""
    from ..marketplace.changes.prepare import describe_all, stage

    parts = describe_all(marketplaces, changes, options)
    if options.run:
        from ..orchestration.plugin_run.start import stage_run

        return stage_run(marketplaces, changes, parts, accept_findings=options.accept_findings)
    result = stage(marketplaces, changes, parts, accept_findings=options.accept_findings)
    return lambda: result


def _use_branch(marketplaces: Marketplaces, name: str, marketplace: str | None, branch: str | None) -> None:
    if branch:
        from ..marketplace.changes.marketplaces import use_branch

        use_branch(marketplaces, name, marketplace, branch)


def _harness_names(given: Sequence[str]) -> list[str]:
    words = [word.strip() for words in given for word in words.split(",")]
    if words in ([], ["none"]):
        return []
    from ..core.harnesses import find_target

    return [find_target(word).name for word in words]


def _connected_harnesses(scope: Scope) -> list[str]:
    from ..harness.install.connected import connected_harnesses

    return connected_harnesses(scope.project)
