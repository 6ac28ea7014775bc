"""Put files in another program's folders and take them away again, sparing whatever a person wrote.

An owner is `WHAT/FOR`, such as `plugin:lint/codex`. Owners with the same `WHAT` may replace each other's files, since
harnesses share folders. Other owners may share only identical files. A file goes when its last owner does,
unless it was adopted: it was there before, with the same content.
`project` is the project that must contain the folders, or None for the user's own.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Literal, NamedTuple, TypedDict

from .. import report
from ..errors import BabysitterError
from ..files import MAX_FILE_BYTES, read_bytes, write_bytes
from ..locks import locked
from ..paths import inside, state_dir
from .record import Ownership, PlacedRecord, record_path, text_digest


class File(NamedTuple):
    data: bytes
    executable: bool = False


FileLayout = Mapping[Path, Mapping[str, File]]
"""For each folder, the files to have there, by their path within it."""


class PlacedChanges(TypedDict):
    """Absolute paths."""

    written: list[str]
    unchanged: list[str]
    removed: list[str]
    kept: list[str]
    """Left as they are, because someone edited them or we did not write them."""


class FileDrift(TypedDict):
    file: str
    state: Literal["edited", "missing"]


def put_files(
    owner: str,
    layout: FileLayout,
    project: Path | None,
    *,
    previous: FileLayout | None = None,
    since: float | None = None,
    keep_conflicts: bool = False,
    dry_run: bool = False,
) -> PlacedChanges:
    """Make `layout` the whole of what `owner` has placed. Repeating the call finishes an interrupted one.

    A file that is already there and identical is adopted. Any other file in the way fails the call before it writes,
    unless `keep_conflicts`. `previous` is what a team mate is known to have placed and committed: those files are ours.
    `since` is the earliest time at which `owner` can have written a file, for records that lack `adopted`. Without
    it they count as ours, which suits babysitter's own texts.
    """
    wanted, folders = _resolve(layout, project)
    earlier, earlier_folders = _resolve(previous or {}, project)
    with nullcontext() if dry_run else locked(record_path(project)):
        record = PlacedRecord(project)
        for path, file in earlier.items():
            if _digest_at(path) == text_digest(file.data) and not _other_owner(record, path, owner):
                if str(path) not in record.files:
                    record.folders |= earlier_folders & set(map(str, path.parents))
                _claim(record, path, owner, file, adopted=False)
        _infer_adopted(record, owner, since)
        changes, conflicts = _plan(record, owner, wanted)
        if conflicts and not keep_conflicts:
            raise _conflict(record, owner, conflicts)
        changes["kept"] = sorted(changes["kept"] + conflicts)
        if not dry_run and (wanted or record.owned_by(owner)):
            record.folders |= {folder for folder in folders if not os.path.isdir(folder)}
            _apply(record, owner, wanted, changes)
        return changes


def remove_files(
    owner: str, project: Path | None, *, previous: FileLayout | None = None, dry_run: bool = False
) -> PlacedChanges:
    return put_files(owner, {}, project, previous=previous, dry_run=dry_run)


def placed_files(project: Path | None) -> dict[str, list[str]]:
    """Return the paths that each owner has placed."""
    owned: dict[str, list[str]] = {}
    for path, claim in sorted(PlacedRecord(project).files.items()):
        for owner in claim["owners"]:
            owned.setdefault(owner, []).append(path)
    return owned


def adopted_files(what: str, project: Path | None) -> list[str]:
    """Return the paths that the owners `what/...` use, but did not write."""
    return [
        path
        for path, claim in sorted(PlacedRecord(project).files.items())
        if claim.get("adopted") and any(owner.startswith(f"{what}/") for owner in claim["owners"])
    ]


def is_in_place(layout: FileLayout) -> bool:
    """Tell whether every file is there already, with this content."""
    files = ((folder / name, file) for folder, entries in layout.items() for name, file in entries.items())
    return all(_digest_at(Path(os.path.realpath(path))) == text_digest(file.data) for path, file in files)


def drifted_files(owner: str, project: Path | None) -> list[FileDrift]:
    return [
        {"file": str(path), "state": "edited" if found else "missing"}
        for path, claim in sorted(PlacedRecord(project).owned_by(owner).items())
        if (found := _digest_at(path)) not in claim["digests"]
    ]


def _resolve(layout: FileLayout, project: Path | None) -> tuple[dict[Path, File], set[str]]:
    """Return each file by its real path, and the folders that exist only for these files."""
    files: dict[Path, File] = {}
    folders: set[str] = set()
    for folder, entries in layout.items():
        base = Path(os.path.realpath(folder))
        depth = len(Path(os.path.realpath(project or base)).parts)
        if project:
            inside(project, os.path.relpath(folder, project), "folder")
        real_parents: dict[str, Path] = {}
        for relative, file in entries.items():
            joined, name = os.path.split(os.path.normpath(os.path.join(base, relative)))
            if joined not in real_parents:
                real_parents[joined] = Path(os.path.realpath(inside(base, os.path.relpath(joined, base), "folder")))
            path = real_parents[joined] / name
            if ".git" in (part.lower() for part in path.parts[depth:]):
                raise BabysitterError("path_escape", f"{folder / relative} leads into .git.", "Remove that link.")
            files[path] = file
            for parent in path.parents:
                if str(parent) in folders or (base.is_relative_to(parent) and os.path.lexists(parent)):
                    break
                folders.add(str(parent))
    return files, folders


def _digest_at(path: Path) -> str | None:
    """Return the file's digest, or None if nothing is there. What we never write, such as a link, matches none."""
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    ordinary = stat.S_ISREG(status.st_mode) and status.st_size <= MAX_FILE_BYTES
    return text_digest(read_bytes(path)) if ordinary and _is_real(path.parent) else "other"


def _is_real(folder: Path) -> bool:
    """Tell whether the path has no links. A checkout may have turned a folder into one since we recorded it."""
    return os.path.realpath(folder) == str(folder)


def _other_owner(record: PlacedRecord, path: Path, owner: str) -> str | None:
    """Return the `WHAT` of another plugin or installer that owns the file."""
    owners = record.files[str(path)]["owners"] if str(path) in record.files else []
    return min({other.rpartition("/")[0] for other in owners} - {owner.rpartition("/")[0]}, default=None)


def _infer_adopted(record: PlacedRecord, owner: str, since: float | None) -> None:
    """Work out `adopted` for the files that version 0.1.0 recorded. It stays unknown where nothing proves it."""
    for path, claim in record.owned_by(owner).items():
        if "adopted" in claim:
            continue
        if since is None:
            claim["adopted"] = False
        elif _digest_at(path) in claim["digests"] and path.stat().st_mtime < since:
            claim["adopted"] = True


def _back_up_doubtful(record: PlacedRecord, names: list[str]) -> None:
    """Copy the files that are about to go, if we cannot prove that we wrote them."""
    backups = state_dir() / "placed" / "replaced"
    doubtful = [Path(name) for name in names if name in record.files and "adopted" not in record.files[name]]
    doubtful = [path for path in doubtful if path.is_file()]
    for path in doubtful:
        write_bytes(backups / path.relative_to(path.anchor), read_bytes(path))
    if doubtful:
        report.note(f"Version 0.1.0 did not record which files it wrote, so copies of the old ones are in {backups}.")


def _is_ours(claim: Ownership | None, found: str | None) -> bool:
    return bool(claim and found in claim["digests"] and not claim.get("adopted"))


def _claim(record: PlacedRecord, path: Path, owner: str, file: File, *, adopted: bool) -> None:
    """Add `owner` to the file's record. `adopted` counts only for a file that has none yet."""
    claim = record.files.setdefault(str(path), {"owners": [], "digests": [], "adopted": adopted})
    claim["owners"] = sorted({*claim["owners"], owner})
    claim["digests"] = sorted({*claim["digests"], text_digest(file.data)})


def _plan(record: PlacedRecord, owner: str, wanted: dict[Path, File]) -> tuple[PlacedChanges, list[str]]:
    changes = PlacedChanges(written=[], unchanged=[], removed=[], kept=[])
    for path, claim in sorted(record.owned_by(owner).items()):
        if path not in wanted and claim["owners"] == [owner] and (found := _digest_at(path)) and not path.is_dir():
            changes["removed" if _is_ours(claim, found) else "kept"].append(str(path))
    leaving = set(changes["removed"])
    conflicts: list[str] = []
    for path, file in sorted(wanted.items()):
        found, claim = _digest_at(path), record.files.get(str(path))
        if found == text_digest(file.data):
            outcome = changes["unchanged"]
        elif _other_owner(record, path, owner) and claim and text_digest(file.data) not in claim["digests"]:
            outcome = conflicts
        elif _is_free(record, path, leaving) or _is_ours(claim, found):
            outcome = changes["written"]
        else:
            outcome = changes["kept"] if claim else conflicts
        outcome.append(str(path))
    return changes, conflicts


def _is_free(record: PlacedRecord, path: Path, leaving: set[str]) -> bool:
    """Tell whether a file can be made at `path` once `leaving` are gone. A new version may swap file and folder."""
    if path.is_dir() and not path.is_symlink():
        return str(path) in record.folders and all(_is_free(record, child, leaving) for child in path.iterdir())
    nearest = next(part for part in (path, *path.parents) if os.path.lexists(part))
    return str(nearest) in leaving or (nearest != path and nearest.is_dir())


def _conflict(record: PlacedRecord, owner: str, conflicts: list[str]) -> BabysitterError:
    other = _other_owner(record, Path(conflicts[0]), owner)
    more = f" (and {len(conflicts) - 1} more)" if len(conflicts) > 1 else ""
    if other:
        cause, remedy = f"belongs to {other}", f"Uninstall {other}, or use the other scope"
    else:
        cause, remedy = "is already there, with other content", "Move what is in the way"
    message = f"{conflicts[0]}{more} {cause}. No file was placed."
    return BabysitterError("file_conflict", message, f"{remedy}, then run the command again.", files=conflicts)


def _apply(record: PlacedRecord, owner: str, wanted: dict[Path, File], changes: PlacedChanges) -> None:
    if record.interrupted:
        _clear_half_written(record)
    _back_up_doubtful(record, changes["removed"] + changes["written"])
    claimed = [Path(path) for path in changes["written"] + changes["unchanged"]]
    for path in claimed:
        _claim(record, path, owner, wanted[path], adopted=True)
    for name in changes["written"]:
        record.files[name]["adopted"] = False
    if changes["written"] or changes["removed"]:
        # Say what we are about to write, so that after a kill it is not mistaken for someone's edit.
        record.save(writing=True)
    for name in changes["removed"]:
        os.unlink(name)
    _prune(record, changes["written"])
    for name in changes["written"]:
        path = Path(name)
        write_bytes(path, wanted[path].data, durable=False)
        if not wanted[path].executable and (mode := path.stat().st_mode) & 0o111:
            path.chmod(mode & ~0o111)
    for path in claimed:
        claim = record.files[str(path)]
        claim["digests"] = [text_digest(wanted[path].data)]
        if wanted[path].executable and not claim.get("adopted") and not (mode := path.stat().st_mode) & stat.S_IXUSR:
            path.chmod(mode | (mode & 0o444) >> 2)
    for name in changes["kept"]:
        if Path(name) in wanted and name in record.files and not _other_owner(record, Path(name), owner):
            record.files[name]["owners"] = sorted({*record.files[name]["owners"], owner})
    for path, claim in record.owned_by(owner).items():
        if path not in wanted:
            claim["owners"].remove(owner)
            if not claim["owners"]:
                del record.files[str(path)]
    record.save(writing=False)


def _clear_half_written(record: PlacedRecord) -> None:
    for folder in {os.path.dirname(path) for path in record.files}:
        for leftover in Path(folder).glob(".*.tmp-*-????????") if _is_real(Path(folder)) else ():
            if leftover.is_file() and str(leftover) not in record.files:
                leftover.unlink()


def _prune(record: PlacedRecord, coming: Iterable[str]) -> None:
    needed = {str(parent) for path in coming for parent in Path(path).parents}
    for folder in sorted(record.folders - needed, reverse=True):
        with suppress(OSError):
            if not os.listdir(folder) and _is_real(Path(folder)):
                os.rmdir(folder)
        if not os.path.isdir(folder):
            record.folders.remove(folder)
