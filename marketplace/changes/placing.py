"""Put a plugin's parts where harnesses look for them, and take them away again."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Final

from ...core import report
from ..state.records import LockEntry
from ..state.scope import Scope
from ..store import paths as store

if TYPE_CHECKING:
    from ..placement.place import Placement

PART_LISTS: Final = ("skills", "agents", "commands", "hooks", "servers")
_MAX_CONSENTS = 50


def has_consent(scope: Scope, name: str, pin: LockEntry) -> bool:
    return _code_hash(pin) in scope.consent().get(name, [])


def give_consent(scope: Scope, name: str, pin: LockEntry) -> None:
    if not has_consent(scope, name, pin):
        scope.put("local.consent", name, [*scope.consent().get(name, []), _code_hash(pin)][-_MAX_CONSENTS:])


def _code_hash(pin: LockEntry) -> str:
    """Hash the package with its marketplace entry, which can hold hooks and servers too."""
    return store.key(pin["integrity"], pin.get("entry", {}))


def place_files(
    scope: Scope, name: str, pin: LockEntry, *, restoring: bool = False, dry_run: bool = False
) -> list[Placement]:
    """Place the plugin's parts for each harness that the pin names."""
    if not pin.get("harnesses"):
        return []
    from ..placement.committed import locked_version, package_of
    from ..placement.place import place

    folder, entry, names = package_of(name, pin)
    place_for = partial(
        place,
        names=names,
        allow_code=has_consent(scope, name, pin),
        locked=locked_version(scope, name),
        keep_conflicts=restoring,
        dry_run=dry_run,
    )
    placements = [place_for(name, folder, entry, harness, scope.project) for harness in pin.get("harnesses", [])]
    if not dry_run:
        _warn_of_code(scope, name, placements)
    return placements


def _warn_of_code(scope: Scope, name: str, placements: list[Placement]) -> None:
    from ...core.harnesses import find_target

    waiting = (part for placement in placements for part in placement["skipped"] if part["needsConsent"])
    if lines := dict.fromkeys(f"\n  {part['kind']} {part['name']}: {part['reason']}" for part in waiting):
        report.warn(f"If you trust {name}, repeat the command with --allow-code to place these too:{''.join(lines)}")
    hooked = [find_target(placement["harness"]) for placement in placements if placement["hooks"]]
    if scope.project and any(harness.reads_claude_format for harness in hooked):
        for harness in (harness for harness in hooked if harness.reads_claude_hooks):
            report.warn(f"{harness.title} can also read Claude Code's hooks, so those of {name} may fire twice there.")


def unplace_files(scope: Scope, name: str) -> None:
    if scope.pins().get(name, {}).get("harnesses") or name in placed_plugins(scope):
        from ..placement.committed import locked_version
        from ..placement.place import unplace

        unplace(name, scope.project, locked=locked_version(scope, name))


def placed_plugins(scope: Scope) -> set[str]:
    from ...core.placed.record import PlacedRecord

    owners = (
        owner.removeprefix("plugin:") for owner in PlacedRecord(scope.project).owners() if owner.startswith("plugin:")
    )
    return {owner.partition("/")[0] for owner in owners}
