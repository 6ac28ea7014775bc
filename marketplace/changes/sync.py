"""Bring this machine in line with the lock, and find where it has drifted."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, TypedDict

from ...core import report
from ...core.errors import BabysitterError
from ..catalogs import configured
from ..catalogs.lookup import Marketplaces
from ..resolve.candidates import choice_of
from ..state.records import LockEntry, new_pending
from ..state.scope import Scope
from ..store import packages
from ..store import paths as store
from ..versions import satisfies
from . import commit
from .audit_gate import check_placing
from .installed import installed_pin
from .placing import give_consent, place_files, placed_plugins, unplace_files
from .restore import check_allowed, restore_all

if TYPE_CHECKING:
    from ..placement.place import Placement


class Drift(TypedDict):
    plugin: str
    code: str
    file: str | None
    message: str


def sync_scope(
    marketplaces: Marketplaces, *, frozen: bool, accept_findings: bool, allow_code: bool
) -> tuple[dict[str, LockEntry], list[Placement]]:
    """Restore every pinned package and its placed files. With `frozen`, the lock must be whole already."""
    scope = marketplaces.scope
    if frozen:
        _require_whole_lock(scope)
    else:
        _reconcile(marketplaces)
    pins = scope.installed_pins()
    for pin in pins.values():
        check_allowed(scope, pin)
    for market in configured.in_scope(scope).values():
        if not (market.seen_path.exists() or market.synced_path.exists()):
            store.write_cache(market.synced_path, True)
    failures = restore_all(marketplaces, pins.items())
    placing = {name: pin for name, pin in pins.items() if name not in failures and name not in scope.pending()}
    placed: list[Placement] = []
    for name, pin in placing.items():
        try:
            if allow_code and "layout" in pin:
                give_consent(scope, name, pin)
            check_placing(marketplaces, name, pin, accept=accept_findings, restoring=True)
            placed += place_files(scope, name, pin, restoring=True)
        except BabysitterError as error:
            failures[name] = error
    known = {*scope.installed(), *scope.pending(), *(name for _, name in scope.flaws)}
    for name in sorted(placed_plugins(scope) - known) if scope.has("lock") else ():
        unplace_files(scope, name)
    scope.commit()
    for (section, name), flaw in scope.flaws.items():
        if section == "lock.plugins":
            failures[name] = BabysitterError("damaged_state", flaw, "Restore the lock from git, or install it again.")
    if failures:
        first = next(iter(failures.values()))
        message = f"Could not restore {', '.join(sorted(failures))}. {first.message}"
        raise BabysitterError(first.code, message, first.hint, failed=sorted(failures), **first.details)
    return pins, placed


def drift(scope: Scope) -> list[Drift]:
    found = list(_disagreements(scope))
    for name, pin in scope.installed_pins().items():
        folder, differences = store.package_dir(name, pin["integrity"]), packages.differences(name, pin["integrity"])
        if differences is None:
            found.append(
                _drift(name, "not_in_store", None, f"The files that the lock gives {name} are not in the store.")
            )
        for file, state in (differences or {}).items():
            found.append(_drift(name, f"package_{state}", str(folder / file), f"{file} is {state} in the store."))
        if pin.get("harnesses"):
            found += _placed_drift(scope, name, pin)
    return found


def _placed_drift(scope: Scope, name: str, pin: LockEntry) -> Iterator[Drift]:
    from ..placement.place import drift as placed_drift

    changed: dict[str, str] = {}
    if name in scope.pending():
        changed = {found["file"]: found["state"] for found in placed_drift(name, scope.project)}
    elif packages.is_intact(name, pin["integrity"]):
        # A pull changes the files but not our record of them, so compare with what the lock would place.
        for planned in place_files(scope, name, pin, restoring=True, dry_run=True):
            for file in planned["written"] + planned["removed"]:
                changed[file] = "outdated" if os.path.isfile(file) else "missing"
            changed |= dict.fromkeys(planned["kept"], "edited")
    return (_drift(name, f"placed_{state}", file, f"{file} is {state}.") for file, state in sorted(changed.items()))


def _disagreements(scope: Scope) -> Iterator[Drift]:
    """Yield each place where the lock, the registry and the plugins' dependencies contradict each other."""
    installed, lock = scope.installed(), str(scope.lock_path)
    for (_, name), flaw in scope.flaws.items():
        yield _drift(name, "damaged_entry", None, flaw)
    for name, (registered, pin) in installed.items():
        if not pin:
            yield _drift(
                name, "not_locked", lock, f"{name} {registered['version']} is registered, but not in the lock."
            )
        for need in choice_of(name, pin).needs if pin else ():
            if need.name not in installed or not satisfies(installed[need.name].version, need.range):
                yield _drift(name, "unmet_dependency", lock, f"{need.by} needs {need.name} {need.range}.")
    for name in _behind_the_lock(scope):
        message = f"The registry has {name} {scope.registered()[name]['version']}, which is not what the lock has."
        yield _drift(name, "registry_differs", str(scope.path("registry")), message)


def _behind_the_lock(scope: Scope) -> list[str]:
    """Return the registry entries that a newer lock has changed or removed."""
    current = {name: plugin.version for name, plugin in scope.installed().items()}
    return [name for name, entry in scope.registered().items() if current.get(name) != entry["version"]]


def _require_whole_lock(scope: Scope) -> None:
    if not scope.has("lock"):
        again = scope.command("plugin:sync")
        hint = f"Commit the lock where the plugins were installed, or run `{again}` without --frozen."
        raise BabysitterError("no_lock", f"There is no {scope.lock_path}.", hint)
    if problems := [found["message"] for found in _disagreements(scope)]:
        again = scope.command("plugin:sync")
        hint = f"Run `{again}` without --frozen, or install what is missing, and commit the lock."
        raise BabysitterError("lock_out_of_date", f"{scope.lock_path} is out of date: {' '.join(problems)}", hint)


def _reconcile(marketplaces: Marketplaces) -> None:
    """Pin what only the registry knows, and move the registry to where the lock is."""
    scope = marketplaces.scope
    for name in _behind_the_lock(scope):
        plugin, before = scope.installed().get(name), scope.registered()[name]
        if plugin and plugin.pin:
            commit.register(scope, name, plugin.pin["version"], plugin.pin["marketplace"], plugin.pin)
        else:
            scope.put("registry.plugins", name, None)
        after = plugin.version if plugin else None
        scope.log(
            "sync", "confirmed", before["marketplace"], plugin=name, fromVersion=before["version"], toVersion=after
        )
    for name, plugin in list(scope.installed().items()):
        if plugin.pin:
            continue
        version, marketplace = plugin.version, plugin.marketplace
        if market := marketplaces.find(marketplace):
            marketplaces.current(market)
        if not (market and (pin := installed_pin(marketplaces, name, plugin))):
            report.warn(f"{name} {version} stays out of the lock: no marketplace {marketplace!r} offers that version.")
            continue
        pending = new_pending("install", pin["version"], pin["marketplace"], pin)
        pending["address"] = marketplaces.followed(market).address(scope)
        if before := scope.pins().get(name):
            scope.remember_replaced(name, before, pin)
        commit.put_pin(scope, name, pending)
        scope.log("sync", "confirmed", market.name, plugin=name, toVersion=pin["version"], commit=pin["commit"])


def _drift(plugin: str, code: str, file: str | None, message: str) -> Drift:
    return {"plugin": plugin, "code": code, "file": file, "message": message}
