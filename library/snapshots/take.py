"""Take frozen copies of a library, so that a run sees the same files from its first step to its last.

Under `STATE/snapshots`, `trees/<content hash>` is a copy that only its owner can read, `seen/<fingerprint>` names the
tree for one state of a folder, and `holders/` lists the `--state-dir` folders whose bindings may refer to a tree.
`claims.py` and `gc.py` decide how long a tree stays.
"""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from pathlib import Path

from ...core import report
from ...core.clock import timestamp
from ...core.errors import BabysitterError
from ...core.files import close_to_others, digest, file_digest, make_folder, publishing, write_bytes
from ...core.locks import locked
from ...core.paths import StrPath
from ...core.shell import command
from ..bindings import Binding, editing_bindings, read_bindings, state_root, winner
from ..checkout.read_lock import holding_still
from ..checkout.record import read_record
from ..checkout.worktree import enclosing_worktree
from ..pins import with_pin
from .claims import claim, note_holder, store
from .fingerprint import Fingerprint, SnapshotFile, fingerprint, listing

_ATTEMPTS = 3


class _EditedMeanwhile(Exception):
    pass


def snapshot_for_run(run_id: str, session_id: str | None = None, new_run: Path | None = None) -> Binding | None:
    """Bind the run to a snapshot of the library that it would see. None when nothing is bound.

    The binding's `snapshotOf` is the folder that was copied. A run that has a snapshot keeps it.
    """
    state = read_bindings()
    found = with_pin(state, winner(state, run_id, session_id))
    if not found or (found.scope == "run" and "snapshotOf" in found.binding):
        return found.binding if found else None
    return bind_to_snapshot(found.binding, run_id, new_run=new_run)


def library_holding(file: Path) -> Binding | None:
    """Return the added library, or the part of a clone that we update, in which `file` lies."""
    real = file.resolve()
    for added in read_bindings().get("libraries", {}).values():
        if real.is_relative_to(Path(added["dir"]).resolve()):
            return added
    tree = enclosing_worktree(real.parent)
    if not tree:
        return None
    record = read_record(tree)
    if not (record or tree.root.is_relative_to(state_root().resolve() / "process-library")):
        return None
    folder = tree.root / (record["subpath"] if record else "library")
    return Binding(dir=str(folder if real.is_relative_to(folder) else tree.root), boundAt=timestamp())


def bind_to_snapshot(
    live: Binding,
    run_id: str,
    state_dir: StrPath | None = None,
    session_id: str | None = None,
    *,
    new_run: Path | None = None,
) -> Binding:
    """Bind the run to a snapshot of `live`, and in the same write the session to `live` itself.

    `new_run` is the folder of a run that the caller is creating, and has locked. If that command is killed, its
    claim shows that the binding can go.
    """
    folder = Path(live["dir"])
    with holding_still(folder):
        quick = fingerprint(folder)
        # Held until the binding is written, so that a collection cannot take the snapshot first.
        with locked(store()):
            # A snapshot holds all that a process may read, ignored files and secrets included.
            make_folder(store())
            close_to_others(store())
            known = _existing_snapshot(quick)
            snapshot = known or _take(folder, quick)
            bound: Binding = {**live, "dir": str(snapshot), "boundAt": timestamp(), "snapshotOf": str(folder)}
            if quick.revision:
                bound["revision"] = quick.revision
            note_holder(state_dir)
            if new_run:
                claim(run_id, new_run, bound, str(snapshot))
            with editing_bindings(state_dir) as state:
                state["runBindings"][run_id] = bound
                if session_id:
                    state["sessionBindings"][session_id] = live
            if not known:
                _free_unused()
    return bound


def _free_unused() -> None:
    """Free the unused snapshots whenever a new one is taken, so that they never pile up."""
    from ...core.garbage import Collector
    from .gc import collect_snapshots

    try:
        collect_snapshots(Collector())
    except (BabysitterError, OSError) as error:
        report.warn(f"Unused library snapshots were not freed: {error} `{command('gc')}` says more.")


def _existing_snapshot(quick: Fingerprint) -> Path | None:
    with suppress(OSError):
        name = (store() / "seen" / quick.value).read_bytes()
        if name.isalnum() and (tree := store() / "trees" / name.decode()).is_dir():
            return tree
    return None


def _take(folder: Path, quick: Fingerprint) -> Path:
    for _ in range(_ATTEMPTS):
        with suppress(_EditedMeanwhile, FileNotFoundError):
            items = listing(folder)
            tree = store() / "trees" / digest(ascii(list(map(tuple, items))).encode())
            if not tree.is_dir():
                _copy(folder, items, tree)
            if quick.settled and fingerprint(folder).value == quick.value:
                write_bytes(store() / "seen" / quick.value, tree.name.encode(), durable=False)
            return tree
    raise BabysitterError(
        "library_busy", f"{folder} kept changing while it was copied.", "Let the edits finish, then try again."
    )


def _copy(folder: Path, items: list[SnapshotFile], tree: Path) -> None:
    earlier = max(tree.parent.glob("[!.]*"), key=os.path.getmtime, default=None)
    with publishing(tree) as aside, report.progress("Taking a snapshot of the library") as advance:
        for parent in sorted({os.path.dirname(item.path) for item in items}):
            os.makedirs(os.path.join(aside, parent), exist_ok=True)
        for done, item in enumerate(items):
            advance(done, len(items))
            source, target = os.path.join(folder, item.path), os.path.join(aside, item.path)
            if os.path.lexists(target):
                raise _same_name(source)
            if item.kind == "link":
                _copy_link(folder, items, item, target)
            elif not (earlier and _link_to_earlier(os.path.join(earlier, item.path), target, item)):
                _copy_file(source, target, item)


def _same_name(source: str) -> BabysitterError:
    message = f"{source} differs from another name only in letter case or accents, which {store()} cannot tell apart."
    return BabysitterError("name_clash", message, "Rename one of the two.")


def _copy_link(
    folder: Path, items: list[SnapshotFile], link: SnapshotFile, target: str, followed: tuple[SnapshotFile, ...] = ()
) -> None:
    """Make the link, or copy what it leads to where links cannot be made, as on Windows by default."""
    if not followed:
        with suppress(OSError):
            os.symlink(link.content, target, target_is_directory=os.path.isdir(folder / link.path))
            return
    destination = Path(os.path.normpath(os.path.join(os.path.dirname(link.path), link.content)))
    if link in followed or Path(link.path).is_relative_to(destination):
        report.warn(f"{folder / link.path} leads in a circle, so the run's snapshot leaves it out.")
        return
    for item in items:
        if Path(item.path).is_relative_to(destination):
            copy = target / Path(item.path).relative_to(destination)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if item.kind == "link":
                _copy_link(folder, items, item, str(copy), (*followed, link))
            else:
                _copy_file(os.path.join(folder, item.path), str(copy), item)


def _link_to_earlier(twin: str, target: str, item: SnapshotFile) -> bool:
    """Link to the same file in an earlier snapshot. Never to the library's own, which an editor may change in place."""
    with suppress(OSError):
        if os.lstat(twin).st_mode == 0o100000 | _mode(item) and file_digest(twin) == item.content:
            os.link(twin, target)
            return True
    return False


def _copy_file(source: str, target: str, item: SnapshotFile) -> None:
    shutil.copyfile(source, target)
    if file_digest(target) != item.content:
        raise _EditedMeanwhile
    os.chmod(target, _mode(item))


def _mode(item: SnapshotFile) -> int:
    return 0o500 if item.kind == "program" else 0o400
