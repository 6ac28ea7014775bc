"""Connect babysitter to a harness, disconnect it, and tell whether a connection is intact."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, TypedDict

from ...core import report
from ...core.errors import BabysitterError
from ...core.failures import from_os_error
from ...core.harnesses import HARNESSES, Harness
from ...core.locks import locked
from ...core.placed.files import File, PlacedChanges, placed_files, put_files, remove_files
from ...core.placed.record import Before, PlacedRecord, record_path
from ...core.placed.settings import Setting, Settings, SettingsFile, open_settings, settings_lock
from ...core.shell import command
from .connected import has_hooks
from .entries import hook_settings, server_settings
from .files import layout, released_copies, skill_folder

ConnectionState = Literal["intact", "edited", "incomplete", "disabled", "unreadable"]


class Connection(TypedDict):
    harness: str
    scope: Literal["global", "project"]
    state: ConnectionState
    """`edited` still works, as far as we can tell. The states after it do not."""
    file: str
    """The hooks' file, or the file that is at fault."""
    problem: str | None
    fix: str | None


def connect(harness: Harness, project: Path | None, *, mcp: bool, dry_run: bool) -> PlacedChanges:
    with settings_lock(dry_run):
        files = _settings_files(harness, project, mcp=mcp or _has_outdated_server(harness, project))
        record = PlacedRecord(project)
        for _, file in files:
            wanted = [setting for settings, holder in files if holder is file for setting in settings.entries]
            file.before = file.state_before(record.merged.get(str(file.path), {}), wanted)
            if str(file.path) in record.spliced and not file.mentions_us:
                # A plugin got there first, and knows whether the file is a person's.
                file.before = record.spliced[str(file.path)]["before"].copy()
            file.before["added"] = _our_entries(harness, project, file)
        edited = set()
        for settings, file in files:
            added = file.before.setdefault("added", [])
            for setting in settings.preamble + settings.entries:
                if setting.name in added:
                    file.remove_outdated(setting)
                presence = file.presence(setting)
                if presence == "missing":
                    file.add(setting)
                    if setting.name not in added:
                        added.append(setting.name)
                elif presence == "edited" and setting in settings.entries:
                    edited.add(file)
        if not dry_run:
            found = {str(file.path): file.before for _, file in files}
            _update_record(project, _record_of_no_server(harness, project) | found)
        previous = _installed_layout(harness, project)
        changes = put_files(_owner(harness), layout(harness, project), project, previous=previous, dry_run=dry_run)
        # The hooks come last, so that an interrupted install never drives an agent that has no guide.
        for file in dict.fromkeys(file for _, file in files):
            if file.changed:
                changes["written"].append(str(file.path))
            if file in edited:
                changes["kept"].append(str(file.path))
            elif not file.changed:
                changes["unchanged"].append(str(file.path))
            if not dry_run:
                file.save()
        return changes


def disconnect(harness: Harness, project: Path | None, *, dry_run: bool) -> PlacedChanges:
    with settings_lock(dry_run):
        try:
            opened = _settings_files(harness, project, mcp=True)
        except BabysitterError as error:
            opened = _settings_files(harness, project, mcp=False)
            report.warn(f"Could not look for babysitter's MCP server. {error}")
        files = [(settings, file) for settings, file in opened if file.mentions_us]
        edited, earlier = set(), PlacedRecord(project).merged
        for settings, file in files:
            file.before = earlier.get(str(file.path), {})
            added = _our_entries(harness, project, file)
            for setting in reversed(settings.entries):
                if setting.name in added:
                    file.remove_outdated(setting)
                    file.remove(setting)
                if file.presence(setting) != "missing":
                    edited.add(file)
        previous = _installed_layout(harness, project)
        # A team mate's checkout has no record of who shares the skills.
        if _shares_skills(harness, project):
            previous.pop(skill_folder(harness, project), None)
        changes = remove_files(_owner(harness), project, previous=previous, dry_run=True)
        if previous and not dry_run and _owner(harness) not in placed_files(project):
            # Only the hooks show that these files are ours, so record that before the hooks go.
            put_files(_owner(harness), previous, project, previous=previous, keep_conflicts=True)
        for file in dict.fromkeys(file for _, file in files):
            if file.changed:
                changes["removed" if file.should_be_deleted else "written"].append(str(file.path))
            if file in edited:
                changes["kept"].append(str(file.path))
            if not dry_run:
                file.save()
        if not dry_run:
            remove_files(_owner(harness), project, previous=previous)
            _update_record(project, {str(file.path): None for _, file in opened if file not in edited})
        return changes


def connections(project: Path | None) -> list[Connection]:
    """Examine each harness that has anything of ours in `project`, or in the user's folders if it is None."""
    try:
        owners = placed_files(project)
    except (BabysitterError, OSError):
        # The error comes up again below, for each harness that has hooks.
        owners = {}
    found: list[Connection] = []
    for _, harness in sorted(HARNESSES.items()):
        if _owner(harness) not in owners and not has_hooks(harness, project):
            continue
        path = harness.path(harness.hooks, project)
        try:
            state, path, problem = _examine(harness, project, path)
            install = command("harness:install-plugin", harness.name, "--project" if project else "--global")
            fix = {"incomplete": install, "disabled": f"Remove that setting from {path}."}.get(state)
        except (BabysitterError, OSError) as cause:
            error = cause if isinstance(cause, BabysitterError) else from_os_error(cause)
            state, problem, fix = "unreadable", error.message, error.hint
        scope = "project" if project else "global"
        found.append(
            Connection(harness=harness.name, scope=scope, state=state, file=str(path), problem=problem, fix=fix)
        )
    return found


def _examine(harness: Harness, project: Path | None, path: Path) -> tuple[ConnectionState, Path, str | None]:
    presences = []
    if hooks := hook_settings(harness, project):
        file = open_settings(hooks, project)
        presences = [file.presence(setting) for setting in hooks.entries]
        if "missing" in presences:
            return "incomplete", path, f"{path} lacks a hook of babysitter's."
        switch = Setting(*harness.hooks_off_switch) if harness.hooks_off_switch else None
        if switch and file.presence(switch) == "intact":
            return "disabled", path, f"`{switch.name}` in {path} turns the hooks off."
    if _has_outdated_server(harness, project):
        servers = harness.path(harness.servers, project)
        return "incomplete", servers, f"babysitter's MCP server in {servers} is from another release."
    files, previous = layout(harness, project), _installed_layout(harness, project)
    plan = put_files(_owner(harness), files, project, previous=previous, keep_conflicts=True, dry_run=True)
    if plan["written"]:
        return "incomplete", Path(plan["written"][0]), f"{plan['written'][0]} is missing, or from another release."
    edited = [str(path)] if "edited" in presences else plan["kept"]
    if edited:
        return "edited", Path(edited[0]), f"{edited[0]} differs from what babysitter installs."
    return "intact", path, None


def _installed_layout(harness: Harness, project: Path | None) -> dict[Path, dict[str, File]]:
    """Return the files of an install that is in place. A team mate's checkout has no other record of it.

    It counts as in place if its hooks and most of its files are there, as a person may have written a few by hand.
    """
    if not has_hooks(harness, project):
        return {}
    files = layout(harness, project)
    present = [os.path.isfile(folder / name) for folder, names in files.items() for name in names]
    if sum(present) * 2 <= len(present):
        return {}
    return released_copies(files)


def _our_entries(harness: Harness, project: Path | None, file: SettingsFile) -> list[str]:
    """Name the entries of `file` that an install wrote, as opposed to a person who wrote the same."""
    if not file.mentions_us:
        return []
    before = PlacedRecord(project).merged.get(str(file.path), {})
    if "added" in before:
        return list(before["added"])
    # Neither version 0.1.0 nor a team mate's install left a record of its entries.
    if not _installed_layout(harness, project):
        return []
    wanted = _wanted_settings(harness, project, mcp=True)
    entries = [setting for settings in wanted if settings.path == file.path for setting in settings.entries]
    return [setting.name for setting in entries if file.presence(setting) != "missing"]


def _record_of_no_server(harness: Harness, project: Path | None) -> dict[str, Before]:
    """Return the record for the MCP settings at a first install, so that an entry made by hand is never ours."""
    path = str(harness.path(harness.servers, project))
    if path in PlacedRecord(project).merged or _installed_layout(harness, project):
        return {}
    return {path: Before(added=[])}


def _has_outdated_server(harness: Harness, project: Path | None) -> bool:
    settings = server_settings(harness, project)
    [server] = settings.entries
    try:
        file = open_settings(settings, project)
        return server.name in _our_entries(harness, project, file) and file.remove_outdated(server)
    except (BabysitterError, OSError):
        return False


def _update_record(project: Path | None, changes: Mapping[str, Before | None]) -> None:
    """Record what each settings file held before the install. None forgets a file."""
    with locked(record_path(project)):
        record = PlacedRecord(project)
        earlier = record.merged.copy()
        for path, before in changes.items():
            if before is None:
                record.merged.pop(path, None)
            else:
                record.merged[path] = before
        if record.merged != earlier:
            record.save(writing=record.interrupted)


def _shares_skills(harness: Harness, project: Path | None) -> bool:
    return any(
        other is not harness and skill_folder(other, project) == skill_folder(harness, project)
        for other in HARNESSES.values()
        if has_hooks(other, project)
    )


def _settings_files(harness: Harness, project: Path | None, *, mcp: bool) -> list[tuple[Settings, SettingsFile]]:
    """Open the settings files. Hooks and servers may share one, which is then opened once."""
    wanted = _wanted_settings(harness, project, mcp=mcp)
    files = {settings.path: open_settings(settings, project) for settings in wanted}
    return [(settings, files[settings.path]) for settings in wanted]


def _wanted_settings(harness: Harness, project: Path | None, *, mcp: bool) -> list[Settings]:
    wanted = [server_settings(harness, project)] if mcp else []
    if hooks := hook_settings(harness, project):
        wanted.append(hooks)
    return wanted


def _owner(harness: Harness) -> str:
    return f"babysitter/{harness.name}"
