"""Keep a summary of every watched run in memory, and notice which runs change. No run is ever locked."""

from __future__ import annotations

import os
import time
from binascii import crc32
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import RLock
from typing import TypedDict

from ...core.errors import BabysitterError
from ...core.paths import StrPath, absolute
from ...core.shell import command
from ...journal.storage.events import event_names
from ...journal.storage.project import find_place
from ...journal.storage.run import Run, read_run
from ...orchestration.read import listed_damage
from ...runner.saved import is_driven
from .folders import check_watched, runs_folders
from .summaries import WatchedRun, summary_of

POLL_SECONDS = 0.25
_SEARCH_SECONDS = 10
_LONG_JOURNAL = 200
_UNSETTLED_SECONDS = 2
"""Some file systems keep times this coarsely, so a folder that has just changed can change again unnoticed."""


class RunChange(TypedDict):
    key: str
    state: str | None
    """None if the run was removed."""


@dataclass(slots=True)
class _Watch:
    """A folder, and its time when it was last read."""

    path: str
    changed_at: float | None = None
    is_settled: bool = False

    def needs_reading(self, now: float) -> bool:
        try:
            changed_at = os.stat(self.path).st_mtime
        except OSError:
            changed_at = 0.0
        if self.is_settled and changed_at == self.changed_at:
            return False
        self.changed_at, self.is_settled = changed_at, abs(now - changed_at) > _UNSETTLED_SECONDS
        return True


@dataclass(slots=True)
class _Place:
    """An entry of a runs folder. It has no key and no summary while it holds no run."""

    folder: Path
    journal: _Watch
    key: str = ""
    summary: WatchedRun | None = None

    def is_in_doubt(self) -> bool:
        """Tell whether the run could not be read, or has gained or lost its driver."""
        if not self.summary or self.summary.listed["state"] == "damaged":
            return True
        return self.summary.has_driver is not None and self.summary.has_driver != is_driven(self.folder)

    def is_long_and_unchanged(self) -> bool:
        """Count a long journal's events, which spares reading it over and over just after a change."""
        if not self.summary or self.summary.events < _LONG_JOURNAL or self.journal.is_settled:
            return False
        with suppress(OSError):
            return len(event_names(self.folder)) == self.summary.events
        return False


class RunBoard:
    """The runs in the usual places, or in `runs_dir`, and those below `watch_dirs`. Any thread may use it."""

    def __init__(self, runs_dir: StrPath | None = None, watch_dirs: Sequence[StrPath] = ()) -> None:
        check_watched(watch_dirs)
        self._runs_dir, self._watch_dirs = runs_dir, watch_dirs
        self._lock = RLock()
        self._folders: dict[Path, tuple[_Watch, dict[str, _Place]]] = {}
        self._by_key: dict[str, _Place] = {}
        self._changes: dict[str, tuple[int, RunChange]] = {}
        """Each key's last change and its revision, oldest first."""
        self._projects: dict[tuple[object, ...], Path] = {}
        self._refreshed_at = self._searched_at = float("-inf")
        self.revision = 0
        """It grows with each change."""

    @property
    def folders(self) -> list[Path]:
        with self._lock:
            return list(self._folders)

    def refresh(self, unless_within: float = 0) -> None:
        """Read the runs that changed. Several pollers share the work by giving `unless_within` seconds."""
        with self._lock:
            started = time.monotonic()
            if started - self._refreshed_at < unless_within:
                return
            if started - self._searched_at > _SEARCH_SECONDS:
                self._search()
                self._searched_at = started
            now = time.time()
            self._projects.clear()
            for folder, (watch, places) in self._folders.items():
                if watch.needs_reading(now):
                    self._list(folder, places)
                for place in places.values():
                    if place.journal.needs_reading(now) and not place.is_long_and_unchanged():
                        self._read(place)
            self._refreshed_at = time.monotonic()

    def summaries(self) -> dict[str, WatchedRun]:
        """Return each run's summary by its key, as of the last refresh."""
        with self._lock:
            return {key: place.summary for key, place in self._by_key.items() if place.summary}

    def changes_since(self, revision: int) -> tuple[list[RunChange], int]:
        """Return the changes after `revision`, and the revision to ask with next time."""
        with self._lock:
            changes = []
            for number, change in reversed(self._changes.values()):
                if number <= revision:
                    break
                changes.append(change)
            return changes[::-1], self.revision

    def folder_of(self, key: str) -> Path:
        with self._lock:
            return self._place_of(key).folder

    def key_of(self, run: str) -> str:
        """Return the key of the run that has this key or this folder."""
        with self._lock:
            if run in self._by_key:
                return run
            folder = os.path.realpath(absolute(run))
            for key, place in self._by_key.items():
                if os.path.realpath(place.folder) == folder:
                    return key
            raise _unknown_run(run)

    def open(self, key: str) -> tuple[WatchedRun, Run | None]:
        """Read one run afresh. A damaged run has only a summary."""
        with self._lock:
            place = self._place_of(key)
            run = self._read(place)
            if not place.summary:
                raise _unknown_run(key)
            return place.summary, run

    def _place_of(self, key: str) -> _Place:
        if key not in self._by_key:
            raise _unknown_run(key)
        return self._by_key[key]

    def _search(self) -> None:
        """Look for new runs folders, and read again what may have changed without an event."""
        known = self._folders
        found = runs_folders(self._runs_dir, self._watch_dirs)
        self._folders = {folder: known.pop(folder, None) or (_Watch(str(folder)), {}) for folder in found}
        for _, places in known.values():
            for place in places.values():
                self._store(place, None)
        for _, places in self._folders.values():
            for place in places.values():
                if place.is_in_doubt():
                    place.journal.is_settled = False

    def _list(self, folder: Path, places: dict[str, _Place]) -> None:
        try:
            names = {name for name in os.listdir(folder) if not name.startswith(".")}
        except OSError:
            names = set()
        for name in places.keys() - names:
            self._store(places.pop(name), None)
        for name in sorted(names - places.keys()):
            places[name] = _Place(folder / name, _Watch(os.path.join(folder, name, "journal")))

    def _read(self, place: _Place) -> Run | None:
        run = summary = None
        try:
            run = read_run(place.folder)
            summary = summary_of(run, self._project_of(run))
        except Exception as error:  # Whatever is in one run's files, the other runs must still be shown.
            run = None
            if os.path.isfile(place.folder / "run.json"):
                summary = WatchedRun(listed_damage(place.folder, error), place.journal.changed_at or 0)
        self._store(place, summary)
        return run

    def _project_of(self, run: Run) -> Path:
        """Find the run's project, once in each refresh for all the runs that record the same place."""
        stored = run.metadata
        folders = os.path.dirname(run.dir), os.path.dirname(str(stored.get("pathInProject")))
        place = (*folders, stored.get("cwd"), stored.get("project"), str(stored.get("folderIds", {}).get("project")))
        if place not in self._projects:
            self._projects[place] = find_place(run.dir, stored).project
        return self._projects[place]

    def _store(self, place: _Place, summary: WatchedRun | None) -> None:
        if summary == place.summary:
            return
        place.key, place.summary = place.key or self._new_key(place.folder), summary
        self.revision += 1
        change = RunChange(key=place.key, state=summary.listed["state"] if summary else None)
        self._changes.pop(place.key, None)
        self._changes[place.key] = (self.revision, change)
        if summary:
            self._by_key[place.key] = place
        else:
            del self._by_key[place.key]
            place.key = ""

    def _new_key(self, folder: Path) -> str:
        """Choose a key. A run keeps its key when a namesake appears, so that an open form still means the same run."""
        key = os.fsencode(folder.name).decode(errors="replace")
        while key in self._by_key:
            key += f"~{crc32(os.fsencode(folder)):08x}"
        return key


def _unknown_run(key: str) -> BabysitterError:
    hint = f"It may have been removed. `{command('run:list')}` shows the runs, and --watch-dir adds other projects'."
    return BabysitterError("RUN_NOT_FOUND", f"There is no run {key!r} in the watched folders.", hint)
