"""The first phase of a change: gather what the agent must do, and record the change as pending."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NotRequired, TypedDict

from ...core import report
from ...core.errors import BabysitterError
from ...core.shell import command
from ...core.text import counted
from ..instructions.texts import package_texts
from ..state.records import Change, PendingChange, confirm_command, dependency_names, is_same_change
from ..state.scope import Scope
from . import commit
from .audit_gate import check_placing, findings_of
from .placing import place_files
from .restore import restore

if TYPE_CHECKING:
    from ..audit.finding import Finding
    from ..catalogs.lookup import Marketplaces
    from ..instructions.migrations import MigrationStep
    from ..placement.parts import SkippedPart
    from ..placement.place import Placement
    from .transaction import ChangeOptions


class Prepared(TypedDict):
    """One plugin's part in a change."""

    plugin: str
    action: str
    version: str
    marketplace: str
    scope: str
    status: Literal["pending", "installed", "removed", "cancelled"]
    instructions: str | None
    processFile: str | None
    packageDir: str | None
    """The plugin's files. Read them, but do not edit them."""
    commit: str | None
    integrity: str | None
    findings: list[Finding]
    """What the audit found in the package."""
    placed: list[Placement]
    skipped: list[SkippedPart]
    """The parts that were not placed, for any harness, each with its reason."""
    confirm: str | None
    """While it is pending: the command to run once the instructions are applied."""
    fromVersion: NotRequired[str | None]
    """This and the next three come with an update or a rollback."""
    toVersion: NotRequired[str]
    migrations: NotRequired[list[MigrationStep]]
    irreversible: NotRequired[list[str]]
    """Migrations that were applied on the way up, and that nothing undoes."""


class Surroundings(TypedDict):
    """Where the process library is, and the run if one was asked for."""

    libraryDir: str | None
    """Where paths that start with `library/` lead. If it is null, `hint` says how to fetch it."""
    hint: NotRequired[str]
    runId: NotRequired[str | None]
    """With nothing to change, this is the run that made the change, or else null."""
    runDir: NotRequired[str]
    run: NotRequired[dict[str, Any]]
    """The run's latest iteration, as `run:iterate` gives it."""


class ChangeResult(Prepared, Surroundings):
    dependencies: list[Prepared]
    """Apply those that are pending first, in this order."""
    others: NotRequired[list[Prepared]]
    """Where several plugins were picked from a source: the earlier ones, each after what it needs."""
    stale: bool
    """The remote was not asked, so there may be something newer."""
    message: NotRequired[str]


class Configuration(Surroundings):
    plugin: str
    version: str
    marketplace: str
    scope: str
    instructions: str | None
    processFile: str | None
    packageDir: str
    findings: list[Finding]


def describe_all(marketplaces: Marketplaces, changes: list[Change], options: ChangeOptions) -> list[Prepared]:
    """Get ready to place the changes' files, and say what the agent must do for each."""
    if any((change.pending["pin"] or {}).get("harnesses") for change in changes):
        from .placing_gate import ready_to_place

        ready_to_place(marketplaces, changes, allow_code=options.allow_code, named=options.harnesses)
    elif options.allow_code:
        report.warn(f"--allow-code has no effect on {changes[-1].name}, which is placed for no harness.")
    return [describe(marketplaces, change, force=options.force) for change in changes]


def describe(marketplaces: Marketplaces, change: Change, *, force: bool = False) -> Prepared:
    """Get the package into the store, and read from it what the change asks of the agent. Nothing is staged."""
    name, pending, is_done = change
    pin, action = pending["pin"], pending["action"]
    scope = marketplaces.scope
    part: Prepared = {
        "plugin": name,
        "action": action,
        "version": pending["version"],
        "marketplace": pending["marketplace"],
        "scope": scope.name,
        "status": "pending",
        "instructions": None,
        "processFile": None,
        "packageDir": None,
        "commit": None,
        "integrity": None,
        "findings": [],
        "placed": [],
        "skipped": [],
        "confirm": None,
    }
    if not pin:
        return part
    folder = restore(marketplaces, name, pin)
    part.update(
        packageDir=str(folder), commit=pin["commit"], integrity=pin["integrity"], findings=findings_of(name, pin)
    )
    if action in ("install", "uninstall"):
        part["instructions"], part["processFile"] = package_texts(folder, action)
        return part
    part.update(fromVersion=pending["fromVersion"], toVersion=pending["version"], migrations=[], irreversible=[])
    if not is_done:
        from ..instructions.migrations import plan_move

        base, start = _restore_base(marketplaces, name, pending), pending["fromVersion"] or ""
        earlier = scope.pending().get(name)
        # A gap in the migrations was accepted when the change first became pending.
        force = force or bool(earlier and earlier["pin"] == pin)
        move = plan_move(name, base, start, folder, pin["version"], backward=action == "rollback", force=force)
        part["migrations"], part["irreversible"], part["instructions"] = move
    return part


def _restore_base(marketplaces: Marketplaces, name: str, pending: PendingChange) -> Path | None:
    """Return the installed version's folder, or None if its files are lost. An update must work without them."""
    try:
        return restore(marketplaces, name, pending["base"]) if pending["base"] else None
    except BabysitterError as error:
        if error.code not in ("commit_gone", "integrity_mismatch", "git_remote", "offline"):
            raise
        report.warn(error.message)
        return None


def stage(
    marketplaces: Marketplaces,
    changes: list[Change],
    parts: list[Prepared],
    *,
    accept_findings: bool,
    as_run: bool = False,
    run_id: str | None = None,
) -> ChangeResult:
    """Place files and stage each change: as confirmed if no agent or run has to act, else as pending.

    `parts` describe `changes`, and are completed here. Repeating the call changes nothing more.
    """
    arriving = {
        name: pin for name, pending, _ in changes if (pin := pending["pin"]) and pending["action"] != "uninstall"
    }
    # A lone placement checks itself before it writes, so only a severe finding makes it need a rehearsal.
    is_lone = sum(len(pin.get("harnesses", [])) for pin in arriving.values()) == 1
    if not is_lone or any(finding["severity"] == "severe" for part in parts for finding in part["findings"]):
        for name, pin in arriving.items():
            check_placing(marketplaces, name, pin, accept=accept_findings)
    scope = marketplaces.scope
    placed = {name: place_files(scope, name, pin) for name, pin in arriving.items()}
    for (name, pending, is_done), part in zip(changes, parts, strict=True):
        part["placed"] = placed.get(name, [])
        part["skipped"] = [skipped for placement in part["placed"] for skipped in placement["skipped"]]
        if is_done:
            _refresh(scope, name, pending, run_id)
        elif as_run or _has_work(part) or _waits_for_dependency(scope, pending):
            _stage_pending(scope, name, pending, run_id)
            part["confirm"] = confirm_command(name, pending, scope.name)
            continue
        else:
            commit.confirm(scope, name, pending, run_id)
        part["status"] = "removed" if pending["action"] == "uninstall" else "installed"
    result = change_result(parts, stale=marketplaces.stale)
    if changes[-1].is_done and "migrations" in result:
        result["message"] = "Already at the stored copy's version" if result["stale"] else "Already at target version"
    return result


def _has_work(part: Prepared) -> bool:
    if part["instructions"] or part["processFile"] or part.get("migrations") or part.get("irreversible"):
        return True
    # An agent set the plugin up, so an agent confirms each move to another version.
    return "migrations" in part and any(package_texts(Path(part["packageDir"] or ""), "install"))


def _waits_for_dependency(scope: Scope, pending: PendingChange) -> bool:
    return pending["action"] != "uninstall" and any(
        need in scope.pending() for need in dependency_names(pending["pin"])
    )


def _refresh(scope: Scope, name: str, pending: PendingChange, run_id: str | None) -> None:
    """Stage a change that leaves the plugin's files as they are. Its range or its harnesses may still be new."""
    earlier = scope.pending().get(name)
    # Installing again leaves an update that is under way alone.
    if earlier and not (pending["action"] == "install" and earlier["action"] in ("update", "rollback")):
        commit.drop_pending(scope, name)
    before = scope.pins().get(name)
    commit.put_pin(scope, name, pending)
    if scope.pins().get(name) != before:
        commit.log(scope, name, pending, "confirmed", run_id)


def _stage_pending(scope: Scope, name: str, pending: PendingChange, run_id: str | None) -> None:
    earlier = scope.pending().get(name)
    if earlier and is_same_change(earlier, pending):
        if earlier.get("asDependency") and not pending.get("asDependency"):
            earlier = PendingChange({**earlier, "asDependency": False})
            scope.put("local.pending", name, earlier)
        if run_id in (None, earlier.get("runId")):
            return
        pending = earlier
    scope.put("local.pending", name, pending | {"runId": run_id} if run_id else pending)
    commit.log(scope, name, pending, "pending", run_id)


def change_result(parts: list[Prepared], *, stale: bool) -> ChangeResult:
    for part in parts:
        if severe := sum(finding["severity"] == "severe" for finding in part["findings"]):
            found = counted(severe, "severe findings")
            report.warn(f"{part['plugin']} has {found}. Read `findings` before you apply it.")
    *dependencies, root = parts
    return {**root, "dependencies": dependencies, "stale": stale, **library_place()}


def library_place() -> Surroundings:
    from ...library.active import resolve_binding

    try:
        binding = resolve_binding()
    except BabysitterError as error:
        if error.code != "library_not_synced":
            raise
        return {"libraryDir": None, "hint": f"{error.message} {error.hint}"}
    if binding:
        return {"libraryDir": str(binding.dir)}
    fetch = command("process-library:active")
    hint = f"Paths that start with `library/` are in the process library. `{fetch}` fetches it."
    return {"libraryDir": None, "hint": hint}
