"""Further libraries, searched together with the active one."""

from __future__ import annotations

import os
from pathlib import Path

from ...core.errors import BabysitterError
from ...core.files import remove_tree
from ...core.git.remote_url import GitUrl
from ...core.locks import locked
from ...core.paths import inside, safe_name, state_dir
from ...core.policy import check_source
from ...core.shell import command
from ..bindings import Binding, editing_bindings, lies_in, read_bindings
from .clone import ensure_clone, is_plain_folder, library_folder
from .describe import binding_for, library_in
from .needs import dependant, own_work
from .select import find_added


def clone_root(name: str) -> Path:
    return state_dir() / "process-library" / "added" / safe_name(name, "library name")


def add(name: str, source: GitUrl) -> Binding:
    """Clone a repository, or use a plain folder where it is."""
    root = clone_root(name)
    check_source(source.url)
    plain = source.local_path if source.local_path and is_plain_folder(source.local_path) else None
    if plain and source.ref:
        raise BabysitterError("invalid_ref", f"{plain} is a plain folder, which has no refs.", "Leave out --ref.")
    folder = library_in(inside(plain, source.subpath or ".", "library folder")) if plain else None
    # One lock for all spellings of a name, which are one folder on some systems.
    with locked(clone_root(name.lower())):
        for other, known in read_bindings().get("libraries", {}).items():
            same = other == name and (known["dir"] == str(folder) if folder else lies_in(known, root))
            if other.lower() == name.lower() and not same:
                raise _taken(other, known)
        try:
            folder = folder or library_in(library_folder(ensure_clone(source, root)))
        except BabysitterError as error:
            if error.code == "folder_in_use" and (known := read_bindings().get("libraries", {}).get(name)):
                raise _taken(name, known) from None
            raise
        binding = binding_for(folder)
        with editing_bindings() as state:
            state.setdefault("libraries", {})[name] = binding
    return binding


def remove(name: str, *, force: bool = False) -> str | None:
    """Forget the library and delete our clone of it. Return why the clone was kept, if it was."""
    root = clone_root(name)
    trash = root.with_name(f".{name}.removed")
    with locked(clone_root(name.lower())), locked(root):
        # What a killed removal left counts as the library, so that repeating the command finishes it.
        if not (root.exists() or trash.exists()):
            find_added(name)
        remove_tree(trash)
        must_check = root.exists() and not force
        reason = own_work(root) if must_check else None
        with editing_bindings() as state:
            state.get("libraries", {}).pop(name, None)
            if must_check and not reason:
                reason = dependant(root, state)
        if root.exists() and not reason:
            os.rename(root, trash)
            remove_tree(trash)
    return reason


def _taken(name: str, known: Binding) -> BabysitterError:
    return BabysitterError(
        "library_exists",
        f"The name {name!r} is taken by {known.get('repoUrl') or known['dir']}.",
        f"Choose another name, or first run `{command('process-library:remove', name)}`.",
    )
