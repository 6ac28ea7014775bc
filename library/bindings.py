"""The bindings file, which names the library of each run and session, the default one, and the added ones."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, TypedDict

from ..core import paths, report
from ..core.files import clear_half_written, write_json
from ..core.locks import locked
from ..core.paths import StrPath
from ..core.shapes import Must
from ..core.shell import command
from ..core.state import read_state

FORMAT = 1
_TABLES = ("runBindings", "sessionBindings", "libraries")

StoredBindings = dict[str, Any]
"""A `BindingsFile` that has `runBindings` and `sessionBindings`."""
_Path = Annotated[str, Must("a path", lambda text: text and "\0" not in text)]


class Binding(TypedDict):
    dir: _Path
    """The library folder."""
    repoUrl: NotRequired[str | None]
    ref: NotRequired[str | None]
    revision: NotRequired[str | None]
    boundAt: NotRequired[str | None]
    snapshotOf: NotRequired[_Path]
    """Present when `dir` is a run's snapshot: the folder that it was taken from."""


class BindingsFile(TypedDict, total=False):
    version: Literal[1]
    defaultBinding: Binding | None
    runBindings: dict[str, Binding]
    sessionBindings: dict[str, Binding]
    libraries: dict[str, Binding]
    """The added libraries, by name."""
    sharedRunIds: list[str]
    """The ids that several runs have. All but one of those runs keep their binding in their claim."""


class Resolved(NamedTuple):
    binding: Binding
    scope: Literal["default", "project", "run", "session"]
    key: str | None

    @property
    def dir(self) -> Path:
        return Path(self.binding["dir"])


def state_root(state_dir: StrPath | None = None) -> Path:
    return paths.absolute(state_dir) if state_dir else paths.state_dir()


def state_file(state_dir: StrPath | None = None) -> Path:
    return state_root(state_dir) / "active" / "process-library.json"


def winner(state: StoredBindings, run_id: str | None, session_id: str | None) -> Resolved | None:
    """Return the run's binding, else the session's, else the default. One whose folder is gone gives a warning."""
    candidates = (
        Resolved(state["runBindings"].get(run_id or None), "run", run_id),
        Resolved(state["sessionBindings"].get(session_id or None), "session", session_id),
        Resolved(state.get("defaultBinding") or None, "default", None),  # pyright: ignore[reportArgumentType]
    )
    for found in candidates:
        if not found.binding:
            continue
        if os.path.isdir(found.dir):
            return found
        owner = f"The library of {found.scope} {found.key}" if found.key else "The default library"
        scope = (f"--{found.scope}-id={found.key}",) if found.key else ()
        use = command("process-library:use", "--dir", "DIR", *scope)
        report.warn(f"{owner} is missing: {found.dir}. Bind another with `{use}`.")
    return None


def read_bindings(state_dir: StrPath | None = None) -> StoredBindings:
    state = read_state(state_file(state_dir), f"run `{command('process-library:active')}`", BindingsFile, FORMAT)
    return {"version": FORMAT, "runBindings": {}, "sessionBindings": {}, **(state or {})}


def labelled(state: StoredBindings) -> Iterator[tuple[str, Binding]]:
    """Yield every binding, with its place in the file."""
    if state.get("defaultBinding") is not None:
        yield "defaultBinding", state["defaultBinding"]
    for table in _TABLES:
        for key, binding in state.get(table, {}).items():
            yield f"{table}.{key}", binding


@contextmanager
def editing_bindings(state_dir: StrPath | None = None) -> Iterator[StoredBindings]:
    """Yield the state under its lock, and write it back."""
    from ..core.clock import timestamp

    path = state_file(state_dir)
    with locked(path):
        state = read_bindings(state_dir)
        yield state
        clear_half_written(path)
        write_json(path, state | {"updatedAt": timestamp()})


def record_move(root: Path, revision: str, ref: str | None, state_dir: StrPath | None) -> None:
    """Tell the bindings that lie in the clone `root` where it now stands."""
    bound = bound_in(read_bindings(state_dir), root)
    if any((binding.get("revision"), binding.get("ref")) != (revision, ref) for _, binding in bound):
        with editing_bindings(state_dir) as state:
            for _, binding in bound_in(state, root):
                binding["revision"] = revision
                binding.pop("ref", None)
                if ref:
                    binding["ref"] = ref


def bound_in(state: StoredBindings, root: Path) -> list[tuple[str, Binding]]:
    """Return the bindings that follow the clone `root`, with their places in the file."""
    return [(label, bound) for label, bound in labelled(state) if "snapshotOf" not in bound and lies_in(bound, root)]


def lies_in(binding: Binding, folder: Path) -> bool:
    return Path(os.path.realpath(binding["dir"])).is_relative_to(os.path.realpath(folder))
