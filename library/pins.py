"""The libraries that a project's lock pins. Every search reads them, so nothing here runs git."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Annotated, NotRequired, TypedDict

from ..core.errors import BabysitterError
from ..core.files import digest, parse_json, read_bytes
from ..core.paths import project_root, state_dir
from ..core.shapes import Must, shape_problem
from ..core.shell import command
from ..core.state import damaged, from_newer_release
from .bindings import FORMAT, Binding, Resolved, StoredBindings

_RESTORE_LOCK = "restore it from git"


def _stays_inside(path: str) -> bool:
    return not re.search(r"\A/|[\\:\0]|(\A|/)\.\.(/|\Z)", path)


class LibraryPin(TypedDict):
    url: str
    ref: NotRequired[str]
    """What an update of the pin follows. Without it, the default branch."""
    commit: Annotated[str, Must("a commit id", re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}").fullmatch)]
    path: Annotated[str, Must("a folder inside the repository", _stays_inside)]


class PinnedInLock(TypedDict, total=False):
    library: LibraryPin
    """The active library."""
    libraries: dict[str, LibraryPin]
    """The added ones, by name."""


Pins = dict[str | None, LibraryPin]
"""By the name of an added library. None is the active one."""


def read_pins(*, strict: bool = False) -> Pins:
    """Return the current project's pins. A damaged lock that shows none counts as having none, unless `strict`."""
    path = project_root() / ".a5c" / "plugins.lock"
    try:
        data = read_bytes(path)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    try:
        lock = parse_json(data, "it")
    except BabysitterError as error:
        is_mid_merge = b"\n>>>>>>>" in data  # It then holds both sides whole, so no pin can be missing.
        if b'"librar' not in data and (is_mid_merge or not strict):
            return {}
        raise damaged(path, error.message.rstrip("."), _RESTORE_LOCK) from None
    if not (isinstance(lock, dict) and lock.keys() & PinnedInLock.__annotations__):
        return {}
    if lock.get("version") != FORMAT:
        raise from_newer_release(path, lock.get("version"))
    if cause := shape_problem(lock, PinnedInLock):
        raise damaged(path, cause, _RESTORE_LOCK)
    active: Pins = {None: lock["library"]} if "library" in lock else {}
    return active | lock.get("libraries", {})


def lock_fields(pins: Pins) -> dict[str, object]:
    """Return the lock's keys for these pins. One that is None is left out of the file."""
    added = {name: pins[name] for name in sorted(filter(None, pins))}
    return {"library": pins.get(None), "libraries": added or None}


def pinned_clones_dir() -> Path:
    return state_dir() / "process-library" / "pinned"


def clone_root(pin: LibraryPin) -> Path:
    """Return the clone for this revision. It never moves, so projects with the same pin share it."""
    return pinned_clones_dir() / digest(ascii((pin["url"], pin["commit"], pin["path"])).encode())[:24]


def binding_of(pin: LibraryPin) -> Binding:
    binding = Binding(dir=str(clone_root(pin) / pin["path"]), repoUrl=pin["url"], revision=pin["commit"])
    if "ref" in pin:
        binding["ref"] = pin["ref"]
    return binding


def restored_binding(pin: LibraryPin) -> Binding:
    """Return the pin's binding, or refuse. No other library may stand in for the one that the team chose."""
    binding = binding_of(pin)
    if not os.path.isdir(binding["dir"]):
        message = f"This project pins the library {pin['url']} at {pin['commit'][:12]}, which is not here yet."
        raise BabysitterError("library_not_synced", message, f"Fetch it with `{command('plugin:sync')}`.")
    return binding


def with_pin(state: StoredBindings, found: Resolved | None, pins: Pins | None = None) -> Resolved | None:
    """Return the project's pinned library if it comes before `found`, else `found`."""
    if not yields_to_pin(state, found):
        return found
    pin = (read_pins() if pins is None else pins).get(None)
    return Resolved(restored_binding(pin), "project", None) if pin else found


def yields_to_pin(state: StoredBindings, found: Resolved | None) -> bool:
    """Tell whether `found` is only the user's default. A session is bound to that when it first fetches it."""
    default = state.get("defaultBinding") or {}
    return not found or (found.scope != "run" and found.binding["dir"] == default.get("dir"))
