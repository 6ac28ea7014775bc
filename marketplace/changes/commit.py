"""The second phase of a change: move the lock, the registry and the history together. The caller commits."""

from __future__ import annotations

from typing import Any, cast

from ...core.clock import timestamp
from ..state.records import (
    ChangeStatus,
    LockEntry,
    PendingChange,
    Registered,
    dependency_names,
    new_pending,
    same_release,
)
from ..state.scope import MAX_ROLLBACKS, Scope
from .placing import give_consent, has_consent, place_files, unplace_files


def confirm(scope: Scope, name: str, pending: PendingChange, run_id: str | None) -> None:
    installed = scope.installed().get(name)
    pending = {**pending, "fromVersion": installed.version if installed else None}
    if pending["action"] == "uninstall":
        unplace_files(scope, name)
        for section in ("lock.plugins", "registry.plugins", "local.previous", "local.consent"):
            scope.put(section, name, None)
    else:
        if installed:
            _remember_previous(scope, name, pending, installed.pin or pending["base"])
        else:
            # A pull may have removed an earlier install.
            scope.put("local.previous", name, None)
        put_pin(scope, name, pending)
        register(scope, name, pending["version"], pending["marketplace"], pending["pin"])
    scope.put("local.pending", name, None)
    log(scope, name, pending, "confirmed", run_id or pending.get("runId"))


def confirm_with_dependencies(
    scope: Scope, origin: Scope, name: str, pending: PendingChange, run_id: str | None
) -> list[str]:
    """Confirm in `scope` what was prepared in `origin`, after what it needs. Return the names, in that order."""
    done: list[str] = []
    visited: set[str] = set()

    def visit(name: str, pending: PendingChange) -> None:
        visited.add(name)
        for needed in dependency_names(pending["pin"]):
            waiting = origin.pending().get(needed)
            if waiting and waiting["action"] == "uninstall":
                waiting = None
            if not waiting and origin is not scope and needed not in scope.installed():
                waiting = as_installed_in(origin, needed)
            if waiting and needed not in visited:
                visit(needed, waiting)
        if origin is not scope:
            pending = _moved(origin, scope, pending)
            if pin := pending["pin"]:
                if has_consent(origin, name, pin):
                    give_consent(scope, name, pin)
                place_files(scope, name, pin, restoring=True)
        confirm(scope, name, pending, run_id)
        done.append(name)

    visit(name, pending)
    return done


def as_installed_in(scope: Scope, name: str) -> PendingChange | None:
    """Return the install that would give another scope what this one has."""
    if not (pin := scope.installed_pins().get(name)):
        return None
    pending = new_pending("install", pin["version"], pin["marketplace"], pin)
    pending["address"] = scope.marketplaces().get(pin["marketplace"])
    return pending


def drop_pending(scope: Scope, name: str) -> None:
    """Give up a pending change, and put placed files back as the confirmed state has them."""
    pending, confirmed = scope.pending()[name], scope.installed_pins().get(name)
    if pending["action"] != "uninstall" and (harnesses := (pending["pin"] or {}).get("harnesses")):
        if not confirmed or confirmed.get("harnesses") != harnesses:
            unplace_files(scope, name)
        if confirmed:
            place_files(scope, name, confirmed, restoring=True)
    scope.put("local.pending", name, None)
    log(scope, name, pending, "cancelled", pending.get("runId"))


def put_pin(scope: Scope, name: str, pending: PendingChange) -> None:
    pin = pending["pin"]
    if not pin:
        return
    if pending["address"] and pin["marketplace"] not in scope.marketplaces():
        scope.put("lock.marketplaces", pin["marketplace"], pending["address"])
    installed = scope.installed().get(name)
    before = scope.pins().get(name, {})
    entry = {key: cast(Any, pin)[key] for key in LockEntry.__annotations__ if key in pin and key != "adopted"}
    adopted = before.get("adopted")
    if scope.project and pin.get("harnesses"):
        from ..placement.committed import adopted_in_project

        adopted = adopted_in_project(name, scope.project)
    if adopted:
        entry["adopted"] = adopted
    unknown = {key: value for key, value in before.items() if key not in LockEntry.__annotations__}
    scope.put("lock.plugins", name, entry | unknown)
    if installed and not installed.pin:
        register(scope, name, pin["version"], pin["marketplace"], pin)


def register(scope: Scope, name: str, version: str, marketplace: str, pin: LockEntry | None) -> None:
    now, earlier = timestamp(), scope.registered().get(name, {})
    entry: Registered = {
        "name": name,
        "version": version,
        "marketplace": marketplace,
        "scope": scope.name,
        "installedAt": earlier.get("installedAt") or now,
        "updatedAt": now,
        "packagePath": pin["path"] if pin else "",
        "metadata": earlier.get("metadata", {}),
    }
    if pin:
        entry["integrity"] = pin["integrity"]
    unknown = {key: value for key, value in earlier.items() if key not in Registered.__annotations__}
    scope.put("registry.plugins", name, {**entry, **unknown})


def log(scope: Scope, name: str, pending: PendingChange, status: ChangeStatus, run_id: str | None) -> None:
    leaving = pending["action"] == "uninstall"
    scope.log(
        pending["action"],
        status,
        pending["marketplace"],
        plugin=name,
        fromVersion=pending["version"] if leaving else pending["fromVersion"],
        toVersion=None if leaving else pending["version"],
        commit=pending["pin"]["commit"] if pending["pin"] else None,
        runId=run_id,
    )


def _remember_previous(scope: Scope, name: str, pending: PendingChange, replaced: LockEntry | None) -> None:
    pin, earlier = pending["pin"], scope.previous().get(name, [])
    if pending["action"] == "rollback" and pin:
        places = [place for place, other in enumerate(earlier) if same_release(other, pin)]
        scope.put("local.previous", name, (earlier[: places[-1]] if places else earlier) or None)
    elif replaced and not (pin and same_release(replaced, pin)):
        scope.put("local.previous", name, [*earlier, replaced][-MAX_ROLLBACKS:])


def _moved(origin: Scope, scope: Scope, pending: PendingChange) -> PendingChange:
    """Rewrite the change's URLs for `scope`, as a folder in the project is spelled differently in each scope."""
    from ..catalogs.configured import source_of, stored_url

    def respelled(record: Any) -> Any:
        return record and {**record, "url": stored_url(scope, source_of(origin, record["url"]).url)}

    return {**pending, "pin": respelled(pending["pin"]), "address": respelled(pending["address"]), "base": None}
