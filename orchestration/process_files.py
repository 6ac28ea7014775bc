"""Find the file that an `--entry` names, and keep it from changing during the run."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..core.errors import BabysitterError
from ..core.paths import absolute
from ..core.shell import command, shell_line
from ..journal.hosts.entrypoint import SUFFIXES, Entrypoint, parse_entry
from ..journal.storage.ids import new_ulid
from ..library.bindings import Binding
from ..library.snapshots.take import bind_to_snapshot, library_holding
from .services import release_library

LookUp = Callable[[str], str | None]
"""Returns the file of the library process with this id, or raises `entry_not_found`."""


def find_process(entry: str, library: Binding | None, look_up: LookUp) -> Entrypoint:
    """Return the process that `entry` names. A file of the run's `library` is taken from its snapshot."""
    source = parse_entry(entry)
    if source.is_module:
        return source
    return source._replace(file=str(_in_snapshot(_find_file(source.file, library, look_up), library)))


@contextmanager
def snapshot_of_other_library(source: Entrypoint, new_run: Path | None) -> Iterator[tuple[Entrypoint, Binding | None]]:
    """If another library holds the process, yield it from a snapshot, which is kept until the block ends."""
    live = library_holding(Path(source.file))
    if not live:
        yield source, None
        return
    holder = new_ulid()
    try:
        snapshot = bind_to_snapshot(live, holder, new_run=new_run)
        yield source._replace(file=str(_in_snapshot(Path(source.file), snapshot))), snapshot
    finally:
        release_library(holder, new_run)


def _find_file(given: str, library: Binding | None, look_up: LookUp) -> Path:
    local = absolute(given)
    is_plainly_a_path = given.startswith(("./", "../", ".\\", "..\\", "~")) or os.path.isabs(given)
    if local.is_file():
        if not is_plainly_a_path:
            _refuse_namesake(given, local, library, look_up)
        return local
    if library and Path(library["dir"], given).is_file():
        return Path(library["dir"], given)
    try:
        if given and not os.path.isabs(given):
            return Path(look_up(given) or given)
    except BabysitterError as error:
        # An id ends like a file name, and a mistyped file is the likelier mistake.
        if error.code != "entry_not_found" or not given.lower().endswith(SUFFIXES):
            raise
    hint = f"Check the path, or find a process with `{command('skill:discover', '--kind', 'process', 'QUERY')}`."
    raise BabysitterError("process_missing", f"There is no process file {absolute(given)}.", hint)


def _refuse_namesake(given: str, local: Path, library: Binding | None, look_up: LookUp) -> None:
    """Refuse an entry that names the file `local`, and also a process of a library."""
    other = Path(library["dir"], given) if library else None
    if not given.lower().endswith(SUFFIXES):
        with suppress(BabysitterError):
            other = Path(look_up(given) or local)
    if not other or not other.is_file() or other.samefile(_in_snapshot(local, library)):
        return
    if library and "snapshotOf" in library and other.is_relative_to(library["dir"]):
        # The snapshot may be freed before the command is repeated.
        other = Path(library["snapshotOf"]) / other.relative_to(library["dir"])
    raise BabysitterError(
        "ambiguous_entry",
        f"--entry {given!r} fits both {local} and {other}.",
        f"Give {shell_line('./' + given)} for the first, or the whole path of the second.",
        candidates=[str(local), str(other)],
    )


def _in_snapshot(file: Path, library: Binding | None) -> Path:
    """Return the snapshot's copy of a file of the library. Any other file is returned as it is."""
    if library and "snapshotOf" in library:
        live, real = Path(library["snapshotOf"]).resolve(), file.resolve()
        if real.is_relative_to(live) and (copy := Path(library["dir"]) / real.relative_to(live)).is_file():
            return copy
    return file
