"""Settle what a change needs before its files are placed: names that do not clash, consent, and something to place."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...core.errors import BabysitterError
from ..catalogs.lookup import Marketplaces
from ..instructions.texts import package_texts
from ..state.records import LAYOUT, Change, LockEntry, dependency_names
from ..state.scope import Scope
from ..store import paths as store
from .placing import PART_LISTS, give_consent, place_files
from .restore import restore, restore_all

if TYPE_CHECKING:
    from ..placement.place import Placement

_known_names: dict[tuple[object, ...], list[str]] = {}


def ready_to_place(
    marketplaces: Marketplaces, changes: list[Change], *, allow_code: bool, named: Sequence[str] = ()
) -> None:
    """Complete each change's pin with its names, and stage the consent.

    Fail if an install would place nothing, for any harness or for one that is `named`, or if an update would leave a
    harness nothing for want of consent.
    """
    placing = {
        name: pending
        for name, pending, _ in changes
        if pending["action"] != "uninstall" and pending["pin"] and pending["pin"].get("harnesses")
    }
    scope = marketplaces.scope
    pins = {name: pin for name, pin in scope.expected_pins().items() if pin.get("harnesses")}
    for name, pending in placing.items():
        assert pending["pin"]
        restore(marketplaces, name, pending["pin"])
        pins[name] = pending["pin"] = _with_names(marketplaces, name, pending["pin"], pins)
        if allow_code:
            give_consent(scope, name, pins[name])
    root, pending, is_done = changes[-1]
    if root in placing and (named or not is_done):
        pins = {name: pins[name] for name in reversed(placing)}
        _require_reach(scope, root, pins, named, is_new=not pending["fromVersion"])


def _with_names(marketplaces: Marketplaces, name: str, pin: LockEntry, pins: dict[str, LockEntry]) -> LockEntry:
    """Return the pin with the names that it must have beside the other `pins`."""
    from ..placement.names import choose_names, occupied_names

    names = dict(pins.get(name, pin).get("names", {}))
    if others := {other: found for other, found in pins.items() if other != name}:
        plain = {other: _plain_names(marketplaces, other, found) for other, found in others.items()}
        renamed = {other: found.get("names", {}) for other, found in others.items()}
        taken = {key for other in others for key in occupied_names(other, plain[other], renamed[other])}
        names = choose_names(name, _plain_names(marketplaces, name, pin), names, taken)
        for needed in set(dependency_names(pin)) & others.keys():
            for key in (key for key in plain[needed] if not key.startswith("command/")):
                short = key.partition("/")[2]
                names[f"{needed}:{short}"] = renamed[needed].get(key, short)
    settled: LockEntry = {**pin, "layout": LAYOUT, "names": dict(sorted(names.items()))}
    if not names:
        del settled["names"]
    return settled


def _plain_names(marketplaces: Marketplaces, name: str, pin: LockEntry) -> list[str]:
    """Return the package's names, from memory if possible: one command may install hundreds of plugins."""
    subject = ("names", LAYOUT, name, pin["integrity"], repr(pin.get("entry")))
    if subject not in _known_names:
        if (names := store.read_cache(store.cache_path(*subject))) is None:
            from ..placement.committed import package_of
            from ..placement.names import plain_names

            # A plugin whose files are lost blocks no other. A clash with it is still found among the placed files.
            if restore_all(marketplaces, [(name, pin)]):
                return []
            names = plain_names(name, package_of(name, {**pin, "layout": LAYOUT}))
            store.write_cache(store.cache_path(*subject), names)
        _known_names[subject] = names
    return _known_names[subject]


def _require_reach(scope: Scope, root: str, pins: dict[str, LockEntry], named: Sequence[str], *, is_new: bool) -> None:
    """Refuse a change that leaves a harness with nothing. Instructions and the parts of dependencies count too."""
    if any(package_texts(store.package_dir(root, pins[root]["integrity"]), "install")):
        return
    empty: dict[str, list[Placement]] = {
        harness: []
        for harness in pins[root].get("harnesses", [])
        if not _has_plain_part(scope, root, pins[root], harness)
    }
    for name, pin in pins.items():
        for placement in place_files(scope, name, pin, restoring=True, dry_run=True) if empty else ():
            if any(placement[key] for key in PART_LISTS):
                empty.pop(placement["harness"], None)
            elif placement["harness"] in empty:
                empty[placement["harness"]].append(placement)
    if is_new and not named:
        if len(empty) < len(pins[root].get("harnesses", [])):
            return
        named = list(empty)
    # Consent is the likelier way out, so a harness that waits for it is reported first.
    for harness, placements in sorted(empty.items(), key=lambda item: not _needs_consent(item[1])):
        skipped = [part for placement in placements for part in placement["skipped"]]
        reasons = " ".join(
            f"The {part['kind']} {part['name']} is skipped, as {part['reason']}." for part in skipped[:9]
        )
        if _needs_consent(placements):
            message = f"All that {root} can give {harness} needs your consent. {reasons}"
            hint = "If you trust the plugin, add --allow-code."
            raise BabysitterError("consent_required", message, hint, skipped=skipped)
        if harness in named:
            message = f"Nothing of {root} can be placed for {harness}. {reasons or 'It has no parts for a harness.'}"
            raise BabysitterError("nothing_to_place", message, "Choose another with --harness.", skipped=skipped)


def _needs_consent(placements: list[Placement]) -> bool:
    return any(part["needsConsent"] for placement in placements for part in placement["skipped"])


def _has_plain_part(scope: Scope, name: str, pin: LockEntry, harness: str) -> bool:
    """Tell whether the harness gets a part that needs no consent. That is usual, and much cheaper than a dry run."""
    from ...core.harnesses import find_target
    from ..placement.committed import package_of
    from ..placement.layout import PlacementPlan

    plan = PlacementPlan(name, package_of(name, pin), find_target(harness), scope.project)
    return any(not part.runs for part in plan.parts)
