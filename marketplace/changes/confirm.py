"""Match an agent's confirmation to the change that it is for."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from ...core import report
from ...core.errors import BabysitterError
from ...core.shell import shell_line
from ..state.records import Installed, PendingChange, Registered, new_pending
from ..state.scope import Scope, other_scope
from ..versions import same_version
from . import commit
from .transaction import is_from, last_removal, marketplaces_of, refuse_if_needed, require_installed

if TYPE_CHECKING:
    from ..catalogs.lookup import Marketplaces


@contextmanager
def confirming(scope: Scope, name: str) -> Iterator[Scope | None]:
    """Lock the scope. If the other scope knows the plugin, lock that too, and yield it."""
    other = other_scope(scope)
    if other and name not in other.pending() and name not in other.pins():
        other = None
    with ExitStack() as locks:
        for each in sorted(filter(None, (scope, other)), key=lambda each: each.project is None):
            locks.enter_context(each.changing())
        yield other


def confirm_install(
    scope: Scope, other: Scope | None, name: str, version: str | None, marketplace: str | None, run_id: str | None
) -> Registered:
    """Confirm the change in `scope`, even if it was prepared in `other`."""

    def is_meant(candidate: PendingChange | None) -> bool:
        if not candidate or candidate["action"] == "uninstall":
            return False
        same_place = is_from(scope, candidate["marketplace"], marketplace)
        return same_place and (not version or same_version(version, candidate["version"]))

    origin = next((found for found in filter(None, (scope, other)) if is_meant(found.pending().get(name))), None)
    installed, waiting = scope.installed().get(name), scope.pending().get(name)
    if origin:
        names = commit.confirm_with_dependencies(scope, origin, name, origin.pending()[name], run_id)
        for moved in (moved for moved in names if moved in origin.pending()):
            commit.drop_pending(origin, moved)
        scope.commit(origin)
        if names[:-1]:
            report.note(f"Also confirmed what {name} needs: {', '.join(names[:-1])}.")
    elif installed and is_meant(_as_pending(installed)):
        if waiting:
            report.warn(f"{name} stays as it is. Its {waiting['action']} ({waiting['version']}) is still pending.")
    elif waiting and waiting["action"] != "uninstall":
        raise BabysitterError(
            "not_pending",
            f"What is pending is {name} {waiting['version']} from {waiting['marketplace']}, "
            f"not {version or waiting['version']} from {marketplace or waiting['marketplace']}.",
            f"Confirm that with `{scope.command('plugin:update-registry', name)}`.",
        )
    elif other and (copy := commit.as_installed_in(other, name)) and version and is_meant(copy):
        commit.confirm_with_dependencies(scope, other, name, copy, run_id)
    else:
        _confirm_unprepared(scope, name, version, marketplace, run_id)
    scope.commit()
    return scope.installed()[name].registered


def confirm_removal(scope: Scope, other: Scope | None, name: str, run_id: str | None) -> None:
    elsewhere = other.pending().get(name) if other else None
    if other and elsewhere and elsewhere["action"] == "uninstall" and name not in scope.installed():
        report.note(f"{name} is removed from the {other.name} scope, where its uninstall was pending.")
        scope = other
    installed, pending = scope.installed().get(name), scope.pending().get(name)
    if not installed and not pending and not any(flawed == name for _, flawed in scope.flaws):
        if not last_removal(scope, name):
            require_installed(scope, name)
        return
    refuse_if_needed(scope, name)
    if installed and not (pending and pending["action"] == "uninstall"):
        pending = _as_pending(installed)
    # With neither, the plugin has only a damaged entry.
    pending = pending or new_pending("uninstall", "", "", None)
    commit.confirm(scope, name, {**pending, "action": "uninstall"}, run_id)
    scope.commit()


def _as_pending(installed: Installed) -> PendingChange:
    return new_pending("install", installed.version, installed.marketplace, None)


def _confirm_unprepared(
    scope: Scope, name: str, version: str | None, marketplace: str | None, run_id: str | None
) -> None:
    """Confirm an install that is not pending, as the agent had its instructions from somewhere else."""
    from .plan import plan_install

    marketplaces = marketplaces_of(scope, lenient=True)
    if not version:
        hint = f"Run `{scope.command('plugin:install', name)}` first, or give --plugin-version."
        raise BabysitterError("missing_argument", f"No install of {name} is pending, and no version is given.", hint)
    if marketplace and not _offers(marketplaces, marketplace, name):
        report.warn(f"No marketplace {marketplace!r} offers {name}, so it is registered, but not in the lock.")
        scope.put("lock.plugins", name, None)
        commit.confirm(scope, name, new_pending("install", version, marketplace, None), run_id)
        return
    *needed, (_, pending, _) = plan_install(marketplaces, name, marketplace, version, (), force=False)
    if lacking := [change.name for change in needed if not change.is_done]:
        hint = f"Run `{scope.command('plugin:install', name)}`, and follow its instructions."
        raise BabysitterError("dependency_conflict", f"{name} {version} needs {', '.join(lacking)} first.", hint)
    if not same_version(pending["version"], version):
        hint = f"Give the version that was applied, such as {shell_line(pending['version'])}."
        raise BabysitterError("unknown_version", f"{version!r} is a range, not a version.", hint)
    commit.confirm(scope, name, {**pending, "action": "update" if pending["fromVersion"] else "install"}, run_id)


def _offers(marketplaces: Marketplaces, marketplace: str, name: str) -> bool:
    market = marketplaces.find(marketplace)
    try:
        looks = (marketplaces.at_hand, marketplaces.current)
        return market is not None and any(name in look(market).manifest["plugins"] for look in looks)
    except BabysitterError as error:
        if not error.code.startswith("git_"):
            raise
        report.warn(error.message)
        return False
