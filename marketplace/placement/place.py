"""Put a plugin's parts where a harness looks, and take them away again.

`project` is None for the user's own folders. Every call can be repeated, and finishes one that was interrupted.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core import report
from ...core.errors import BabysitterError
from ...core.files import make_folder
from ...core.harnesses import find_target
from ...core.placed.files import FileDrift, FileLayout, PlacedChanges, drifted_files, is_in_place, put_files
from ...core.placed.record import PlacedRecord
from ...core.text import some_of
from ..audit.finding import quote
from .committed import Committed, Locked, committed_parts
from .layout import PlacementPlan
from .parts import Package, Part, SkippedPart

if TYPE_CHECKING:
    from ...core.placed.settings import Settings


class Placement(PlacedChanges):
    plugin: str
    harness: str
    skills: list[str]
    agents: list[str]
    commands: list[str]
    """As they are typed."""
    hooks: list[str]
    """Each handler's event."""
    servers: list[str]
    skipped: list[SkippedPart]


def place(
    plugin: str,
    package_dir: Path,
    entry: dict[str, Any],
    harness: str,
    project: Path | None,
    *,
    names: Mapping[str, str] | None = {},
    allow_code: bool = False,
    locked: Locked | None = None,
    keep_conflicts: bool = False,
    dry_run: bool = False,
) -> Placement:
    """Make this package's parts the plugin's only ones for `harness`: an install, an update and a rollback alike.

    Give the lock's version as `locked`, so that files which a team mate placed and committed count as ours.
    Someone else's file in the way raises `file_conflict` before anything is written. With `keep_conflicts`, which suits
    restoring a lock, it is kept with a warning, as an edited file of ours always is.
    """
    target, package = find_target(harness), Package(package_dir, entry, names)
    plan = PlacementPlan(plugin, package, target, project)
    is_locked = bool(locked and locked.package == package)
    if not allow_code:
        _withhold_code(plan, keep_present=is_locked)
    committed = committed_parts(plugin, locked, target, project, plan if is_locked else None)
    put = partial(_put, _owner(plugin, target.name), project, committed, locked, keep_conflicts=keep_conflicts)
    files, settings = plan.files(), plan.settings()
    if any(part["needsConsent"] for part in plan.skipped):
        _refuse_new_code_under_edits(plan, *put(files, settings, dry_run=True))
    changes = _joined(*put(files, settings, dry_run=dry_run))
    if not dry_run:
        if plan.context.variables.uses_data:
            make_folder(plan.context.variables.data)
        is_news = bool(changes["written"] or not changes["unchanged"])
        for warning in plan.warnings() if is_news else ():
            report.warn(warning)
        _warn_of_skipped(plan.skipped if is_news else [])
        _warn_of_kept(changes)

    def named(kind: str) -> list[str]:
        return [part.name for part in plan.parts if part.kind == kind]

    return {
        "plugin": plugin,
        "harness": target.name,
        "skills": named("skill"),
        "agents": named("agent"),
        "commands": named("command"),
        "hooks": named("hook"),
        "servers": named("server"),
        "skipped": plan.skipped,
        **changes,
    }


def unplace(plugin: str, project: Path | None, *, locked: Locked | None = None) -> PlacedChanges:
    """Remove what was placed for any harness, except what someone edited or what was there before.

    With the lock's version as `locked`, what a team mate placed and committed goes too.
    """
    harnesses = locked.harnesses if locked else []
    changes: list[PlacedChanges] = []
    for name in sorted({*placed_harnesses(plugin, project), *(find_target(name).name for name in harnesses)}):
        committed = committed_parts(plugin, locked, find_target(name), project)
        changes += _put(_owner(plugin, name), project, committed, locked, {}, [])
    total = _joined(*changes)
    _warn_of_kept(total)
    return total


def drift(plugin: str, project: Path | None) -> list[FileDrift]:
    """Return the placed files that were edited or deleted since."""
    owners = [_owner(plugin, harness) for harness in placed_harnesses(plugin, project)]
    return list({found["file"]: found for owner in owners for found in drifted_files(owner, project)}.values())


def placed_harnesses(plugin: str, project: Path | None) -> list[str]:
    prefix = _owner(plugin, "")
    return sorted(owner.removeprefix(prefix) for owner in PlacedRecord(project).owners() if owner.startswith(prefix))


def _put(
    owner: str,
    project: Path | None,
    committed: Committed,
    locked: Locked | None,
    files: FileLayout,
    settings: Sequence[Settings],
    *,
    keep_conflicts: bool = False,
    dry_run: bool = False,
) -> tuple[PlacedChanges, PlacedChanges]:
    """Put one owner's files and settings entries, if nothing is in the way of either. Return the changes to each."""
    options = {"keep_conflicts": keep_conflicts, "dry_run": dry_run}
    since = locked.since if locked else 0
    write_files = partial(put_files, owner, files, project, previous=committed.files, since=since, **options)
    if not (settings or committed.settings or PlacedRecord(project).spliced):
        return write_files(), _joined()
    from ...core.placed.entries import put_entries

    write_entries = partial(put_entries, owner, settings, project, previous=committed.settings, **options)
    planned = write_entries(dry_run=True)
    if settings or dry_run:
        return write_files(), planned if dry_run else write_entries()
    # Entries go before their files, so that no hook is left without its script.
    if planned["written"] or planned["removed"]:
        write_files(dry_run=True)
    entries = write_entries()
    return write_files(), entries


def _withhold_code(plan: PlacementPlan, *, keep_present: bool) -> None:
    """Take out the parts that need consent. With `keep_present`, one stays if placing it would write nothing."""

    def is_present(part: Part) -> bool:
        if part.settings:
            from ...core.placed.entries import has_entries

            if not has_entries(part.settings, plan.context.project):
                return False
        return is_in_place(plan.files_of(part))

    for part in [part for part in plan.parts if part.runs and not (keep_present and is_present(part))]:
        plan.parts.remove(part)
        actions = some_of([quote(line) for line in part.runs.split("\n")])
        plan.skip(part.kind, part.name, f"it needs --allow-code: it {actions}", needs_consent=True)


def _refuse_new_code_under_edits(plan: PlacementPlan, files: PlacedChanges, entries: PlacedChanges) -> None:
    """An edited entry is kept, and would start whatever the package's copy then holds."""
    copy = plan.context.variables.copy.resolve()
    if entries["kept"] and any(Path(file).is_relative_to(copy) for file in files["written"]):
        message = f"An edited entry in {entries['kept'][0]} would run the changed code of {plan.context.plugin}."
        raise BabysitterError("consent_required", message, "If you trust the plugin, add --allow-code.")


def _joined(*changes: PlacedChanges) -> PlacedChanges:
    paths = {kind: [path for one in changes for path in one[kind]] for kind in PlacedChanges.__annotations__}
    return PlacedChanges(**paths)


def _owner(plugin: str, harness: str) -> str:
    return f"plugin:{plugin}/{harness}"


def _warn_of_skipped(skipped: list[SkippedPart]) -> None:
    """Warn once for each reason. What waits for consent is reported by the caller, who knows the command to give."""
    names: dict[tuple[str, str, str], list[str]] = {}
    for part in skipped:
        if not part["needsConsent"]:
            names.setdefault((part["plugin"], part["kind"], part["reason"]), []).append(part["name"])
    for (plugin, kind, reason), listed in names.items():
        report.warn(f"{plugin}: {kind} {some_of(listed)} was not placed, as {reason}.")


def _warn_of_kept(changes: PlacedChanges) -> None:
    for file in changes["kept"]:
        report.warn(f"Left {file} as it is, since it is not what babysitter wrote there.")
