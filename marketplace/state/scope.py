"""The plugin state of one project, or of the user: the lock, the registry, pending changes and the history.

A change is first written whole to one file. That makes it count: readers lay it over the other files, and the next
writer finishes it if its author was killed. Once applied, the file moves into the history.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from ...core import report
from ...core.clock import timestamp
from ...core.errors import BabysitterError
from ...core.files import clear_half_written, json_bytes, write_bytes, write_json
from ...core.locks import locked
from ...core.paths import inside, project_root, state_dir
from ...core.projects import project_key, remember_project
from ...core.shell import command
from ..store.paths import key, store_dir
from . import records
from .history import archive, last_pins, read_events, read_unfinished
from .ignored import IGNORE_ADVICE, describe_ignored, ignored_work
from .records import (
    FORMAT,
    REGISTRIES,
    TABLES,
    Address,
    ChangeStatus,
    HistoryEvent,
    Installed,
    LockEntry,
    PendingChange,
    Registered,
)

MAX_ROLLBACKS = 10


def scopes_dir() -> Path:
    return state_dir() / "plugin-state"


def collecting_flag() -> Path:
    """Return the file that exists while `plugin:gc` holds the store's lock, or after it was killed."""
    return scopes_dir() / "collecting"


class Scope:
    """One scope's state. Each file is read once, so make a new `Scope` for each command."""

    def __init__(self, project: Path | None) -> None:
        # In the home folder, the project's `.a5c` is the state folder itself.
        if project and os.path.realpath(project / ".a5c") == os.path.realpath(state_dir()):
            project = None
        self.project = project
        self.name = "project" if project else "global"
        self.flag = "" if project else "--global"
        self.folder = project / ".a5c" if project else state_dir()
        self.lock_path = self.folder / "plugins.lock"
        self.flaws: dict[tuple[str, str], str] = {}
        """What is wrong with each entry that was passed over, by its section and name."""
        self._forget()

    @cached_property
    def local_dir(self) -> Path:
        """The folder for what only this machine knows of the scope. It follows a project that moves."""
        return scopes_dir() / (key(project_key(self.project)) if self.project else "global")

    def command(self, name: str, *arguments: str) -> str:
        """Return a command line that acts on this scope."""
        return command(name, *arguments, self.flag)

    def _forget(self) -> None:
        self._documents: dict[str, dict[str, Any]] = {}
        self._views: dict[str, Any] = {}
        self._stored: set[str] = set()
        self._edits: list[list[Any]] = []
        self._events: list[HistoryEvent] = []

    def path(self, document: str) -> Path:
        if document == "local":
            return self.local_dir / "state.json"
        existing = (name for name in REGISTRIES if os.path.lexists(self.folder / name))
        name = self.lock_path.name if document == "lock" else next(existing, next(iter(REGISTRIES)))
        return inside(self.project, f".a5c/{name}", "file") if self.project else self.folder / name

    def has(self, document: str) -> bool:
        self._document(document)
        return document in self._stored

    def marketplaces(self) -> dict[str, Address]:
        return self._entries("lock.marketplaces")

    def pins(self) -> dict[str, LockEntry]:
        return self._entries("lock.plugins")

    def registered(self) -> dict[str, Registered]:
        return self._entries("registry.plugins")

    def pending(self) -> dict[str, PendingChange]:
        return self._entries("local.pending")

    def previous(self) -> dict[str, list[LockEntry]]:
        """Return the pins that rollbacks return to, the latest last."""
        return self._entries("local.previous")

    def consent(self) -> dict[str, list[str]]:
        """Return the hashes of the packages whose code the user allowed here, by plugin."""
        return self._entries("local.consent")

    def mirrored(self) -> tuple[dict[str, LockEntry], dict[str, Address]]:
        """Return the pins and marketplaces that the lock had when a command last worked here."""
        return self._entries("local.plugins"), self._entries("local.marketplaces")

    def installed(self) -> dict[str, Installed]:
        """Return the confirmed plugins, by name.

        The lock decides, since a team may commit it alone. Only an entry that another tool registered overrides it.
        """
        if "installed" not in self._views:
            pins, registry = self.pins(), self.registered()
            found = {name: self._installed(name, registry.get(name), pins.get(name)) for name in {*pins, *registry}}
            self._views["installed"] = {name: plugin for name in sorted(found) if (plugin := found[name])}
        return self._views["installed"]

    def installed_pins(self) -> dict[str, LockEntry]:
        return {name: plugin.pin for name, plugin in self.installed().items() if plugin.pin}

    def expected_pins(self) -> dict[str, LockEntry]:
        """Return each plugin's pin as it will be once its pending install or update is confirmed."""
        arriving = (item for item in self.pending().items() if item[1]["action"] != "uninstall")
        return self.installed_pins() | {name: change["pin"] for name, change in arriving if change["pin"]}

    def _installed(self, name: str, entry: Registered | None, pin: LockEntry | None) -> Installed | None:
        blank = {"scope": self.name, "installedAt": None, "updatedAt": None, "packagePath": "", "metadata": {}}
        registered = cast(Registered, {"name": name, "version": "", "marketplace": ""} | blank | dict(entry or {}))
        agrees = pin and (not entry or entry["version"] == pin["version"])
        if not agrees and not self._was_overtaken(name, registered):
            registered.pop("integrity", None)
            return Installed(registered, None)
        if not pin:
            return None
        registered.update(version=pin["version"], marketplace=pin["marketplace"], packagePath=pin["path"])
        registered["integrity"] = pin["integrity"]
        return Installed(registered, pin)

    def _was_overtaken(self, name: str, registered: Registered) -> bool:
        """Tell whether we wrote this entry here, with a pin that a pulled lock has since changed or dropped."""
        if "integrity" not in registered or not self.has("lock") or ("lock.plugins", name) in self.flaws:
            return False
        if "written here" not in self._views:
            confirmed = (event for event in self.history() if event["status"] == "confirmed")
            self._views["written here"] = {event["plugin"]: event["toVersion"] for event in confirmed}
        return self._views["written here"].get(name) == registered["version"]

    def history(self) -> list[HistoryEvent]:
        """Return the scope's events, oldest first."""
        return read_events(self._change_path)

    def _entries(self, section: str) -> dict[str, Any]:
        """Return the sound entries. A damaged one blocks no other, and stays in the file until it is replaced."""
        if section not in self._views:
            document, _, table = section.partition(".")
            sound = {}
            for name, value in self._document(document)[table].items():
                if not (cause := records.entry_problem(section, name, value)):
                    sound[name] = value
                elif (section, name) not in self.flaws:
                    self.flaws[section, name] = f"{self.path(document)}: the entry {name!r} is damaged: {cause}."
                    redo = "add that marketplace" if table == "marketplaces" else "install that plugin"
                    report.warn(f"{self.flaws[section, name]} It is passed over. Correct it, or {redo} again.")
            self._views[section] = sound
        return self._views[section]

    @property
    def _change_path(self) -> Path:
        return self.local_dir / "change.json"

    def _unfinished(self) -> list[list[Any]] | None:
        if "unfinished" not in self._documents:
            self._documents["unfinished"] = read_unfinished(self._change_path)
        return self._documents["unfinished"].get("edits")

    def _document(self, document: str) -> dict[str, Any]:
        if document not in self._documents:
            unfinished = [edit for edit in self._unfinished() or [] if edit[0].startswith(document)]
            read = {"lock": records.read_lock, "registry": records.read_registry, "local": records.read_local}
            path = self.path(document)
            stored = read[document](path)
            if stored or unfinished:
                self._stored.add(document)
            header = {"version": FORMAT}
            if document == "registry":
                header = {"schemaVersion": REGISTRIES[path.name], "updatedAt": None}
            self._documents[document] = stored or header | {table: {} for table in TABLES[document]}
            for table in TABLES[document]:
                self._documents[document].setdefault(table, {})
            for edit in unfinished:
                self._apply(*edit)
        return self._documents[document]

    def _apply(self, section: str, name: str, value: object) -> None:
        document, _, table = section.partition(".")
        if value is None:
            self._documents[document][table].pop(name, None)
        else:
            self._documents[document][table][name] = value
        self._views.clear()

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Hold this scope's lock. Where a command needs both scopes, it takes the project's first."""
        with self._locked():
            self._forget()
            if (edits := self._unfinished()) is not None:
                for document in TABLES:
                    clear_half_written(self.path(document))
                self._finish(edits)
            self._follow_lock()
            try:
                yield
            finally:
                self._forget()
                if self.project:
                    # A new lock may be what the project is recognised by. The change counts even without this.
                    with suppress(OSError):
                        remember_project(self.project)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Hold the scope's lock, once `plugin:gc` knows the project and is not at work."""
        if not self.project:
            with locked(self.lock_path):
                yield
            return
        name, path = remember_project(self.project), os.path.realpath(self.project)
        self.local_dir = scopes_dir() / key(name)
        marker, content = self.local_dir / "project.json", json_bytes({"version": FORMAT, "project": path, "key": name})
        while True:
            with locked(self.lock_path):
                if marker.is_file() and marker.read_bytes() == content and not collecting_flag().exists():
                    yield
                    return
            with locked(store_dir()):
                collecting_flag().unlink(missing_ok=True)
                write_bytes(marker, content)

    def _follow_lock(self) -> None:
        """Record what a pull has changed in the lock. Each version that it replaced becomes a rollback point."""
        pins, addresses = self.mirrored()
        changed = {name: pin for name, pin in self.pins().items() if pin != pins.get(name)}
        if not changed.keys() <= pins.keys():
            # Version 0.1.0 kept no mirror.
            pins = last_pins(self._change_path) | pins
        for name, pin in changed.items():
            if before := pins.get(name):
                self.remember_replaced(name, before, pin)
            self.put("local.plugins", name, pin)
        for name, address in self.marketplaces().items():
            if address != addresses.get(name):
                self.put("local.marketplaces", name, address)
        self.commit()

    def remember_replaced(self, name: str, before: LockEntry, after: LockEntry) -> None:
        """Stage `before` as a rollback point, unless `after` is the same version with the same files."""
        if any(before[field] != after[field] for field in ("version", "integrity")):
            self.put("local.previous", name, [*self.previous().get(name, []), before][-MAX_ROLLBACKS:])

    def put(self, section: str, name: str, value: object) -> None:
        """Stage an entry, or with None its removal. This scope's readers see it at once."""
        document, _, table = section.partition(".")
        if self._document(document)[table].get(name) == value:
            return
        if document == "lock":
            self._before_first_lock()
        self._stored.add(document)
        self.flaws.pop((section, name), None)
        self._apply(section, name, value)
        self._edits.append([section, name, value])
        if document == "lock":
            self.put(f"local.{table}", name, value)

    def _before_first_lock(self) -> None:
        """Register the plugins of a deleted lock. They are still installed, and the new lock would drop them."""
        if not self.has("lock"):
            for name, plugin in self.installed().items():
                self.put("registry.plugins", name, plugin.registered)

    def write_lock_fields(self, fields: dict[str, object]) -> None:
        """Set keys of the lock other than its tables, or with None remove them. This is not staged."""
        self._before_first_lock()
        self.commit()
        lock = self._document("lock")
        for name, value in fields.items():
            lock[name] = value
            if value is None:
                del lock[name]
        clear_half_written(self.path("lock"))
        write_json(self.path("lock"), lock)
        self.warn_if_lock_ignored()

    def log(self, action: str, status: ChangeStatus, marketplace: str, **facts: str | None) -> None:
        """Stage an event. `facts` are the other keys of `HistoryEvent`."""
        blank = dict.fromkeys(("plugin", "fromVersion", "toVersion", "commit", "runId"))
        event = {"at": timestamp(), "action": action, "status": status, "marketplace": marketplace} | blank | facts
        self._events.append(cast(HistoryEvent, event))

    @property
    def has_staged(self) -> bool:
        return bool(self._edits or self._events)

    def commit(self, other: Scope | None = None) -> None:
        """Write all that was staged, atomically. That includes `other`'s edits, if this scope staged an event."""
        scopes: list[Scope] = [self] if self.has_staged else []
        if other and other is not self and other.has_staged:
            other._write_change(countsWith={"scope": self.local_dir.name, "event": self._events[-1]})
            scopes.append(other)
        if self.has_staged:
            self._write_change()
        for scope in scopes:
            edits, scope._edits, scope._events = scope._edits, [], []
            scope._finish(edits, fresh=scope is self)
            if any(section.startswith("lock") and value for section, _, value in edits):
                scope.warn_if_lock_ignored()

    def _write_change(self, **more: object) -> None:
        write_json(self._change_path, {"version": FORMAT, "events": self._events, "edits": self._edits, **more})

    def warn_if_lock_ignored(self) -> bool:
        ignored = ignored_work(self.project) if self.project else []
        is_ignored = self.lock_path.name in ignored
        if is_ignored:
            report.warn(f"{describe_ignored(self.folder, ignored)} {IGNORE_ADVICE}.")
        return is_ignored

    def _finish(self, edits: list[list[Any]], *, fresh: bool = False) -> None:
        touched = [document for document in TABLES if any(edit[0].startswith(document) for edit in edits)]
        for document in touched:
            content = self._document(document)
            for table in TABLES[document]:
                content[table] = dict(sorted(content[table].items()))
            if document == "registry":
                content["updatedAt"] = timestamp()
            try:
                write_json(self.path(document), content)
            except OSError:
                # Nothing has moved yet, so the change need not wait for a folder that cannot be written.
                if fresh and document == touched[0]:
                    with suppress(OSError):
                        self._change_path.unlink()
                raise
        archive(self._change_path)
        self._documents["unfinished"] = {}


def current_scope(name: str = "project") -> Scope:
    if name not in ("project", "global"):
        raise BabysitterError("usage_error", f"{name!r} is not a scope.", "Give `project` or `global`.")
    return Scope(project_root() if name == "project" else None)


def other_scope(scope: Scope) -> Scope | None:
    other = current_scope("global" if scope.project else "project")
    return other if other.name != scope.name else None
