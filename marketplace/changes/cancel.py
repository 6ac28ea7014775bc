"""Give up a pending change, and say how to undo what an agent has applied of it."""

from __future__ import annotations

from ..catalogs.lookup import Marketplaces
from ..state.records import Change, PendingChange, dependency_names, new_pending
from ..state.scope import Scope
from .commit import drop_pending
from .prepare import ChangeResult, Prepared, change_result, describe
from .transaction import needed_by, refuse_if_needed


def cancel(marketplaces: Marketplaces, name: str) -> ChangeResult:
    """Cancel the plugin's pending change, and those of its dependencies that were made only for it."""
    scope = marketplaces.scope
    action, needs = scope.pending()[name]["action"], _needs(scope.pending()[name])
    root, dependencies = _cancel_one(marketplaces, name), []
    while unneeded := sorted(need for need in needs if _is_unneeded(scope, need)):
        needs |= _needs(scope.pending()[unneeded[0]])
        dependencies.append(_cancel_one(marketplaces, unneeded[0]))
    message = f"The pending {action} is cancelled. Follow the instructions only if you had begun to apply it."
    return {**change_result([*dependencies, root], stale=marketplaces.stale), "message": message}


def _needs(pending: PendingChange) -> set[str]:
    return set() if pending["action"] == "uninstall" else set(dependency_names(pending["pin"]))


def _is_unneeded(scope: Scope, name: str) -> bool:
    """Tell whether `name` is pending only as a dependency, and no plugin waits for it any more."""
    pending = scope.pending().get(name)
    if not (pending and pending.get("asDependency")):
        return False
    if name not in scope.installed() and needed_by(scope, name):
        return False
    return not any(name in _needs(other) for other in scope.pending().values())


def _cancel_one(marketplaces: Marketplaces, name: str) -> Prepared:
    scope = marketplaces.scope
    pending, installed = scope.pending()[name], scope.installed().get(name)
    if installed:
        action = "install" if pending["action"] == "uninstall" else "rollback"
        back = new_pending(action, installed.version, installed.marketplace, installed.pin or pending["base"])
        back["base"], back["fromVersion"] = pending["pin"], pending["version"]
    else:
        refuse_if_needed(scope, name)
        back: PendingChange = {**pending, "action": "uninstall"}
    prepared = describe(marketplaces, Change(name, back), force=True)
    drop_pending(scope, name)
    return {**prepared, "status": "cancelled"}
