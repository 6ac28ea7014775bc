"""Which clone an update or a rollback is meant for."""

from __future__ import annotations

from pathlib import Path

from ...core import report
from ...core.errors import BabysitterError
from ...core.paths import StrPath, absolute
from ...core.shell import command, shell_line
from ...core.text import did_you_mean
from ..bindings import Binding, read_bindings
from ..checkout.record import record_file
from ..checkout.worktree import Worktree, enclosing_worktree
from ..defaults import USUAL_SUBPATH, default_clone
from ..pins import pinned_clones_dir, read_pins


def find_added(name: str) -> Binding:
    libraries = read_bindings().get("libraries", {})
    if name not in libraries:
        hint = f"{did_you_mean(name, list(libraries))}`{command('process-library:list')}` shows the libraries."
        raise BabysitterError("unknown_library", f"No library named {name!r} was added.", hint)
    return libraries[name]


def chosen_clone(name: str | None, folder: StrPath | None, state_dir: StrPath | None) -> Worktree:
    """Return the clone. A repository around a library, such as the user's project, is chosen only if it is named."""
    if name and folder:
        raise BabysitterError("usage_error", "A library's name and --dir cannot be combined.", "Give one of them.")
    if folder:
        place = absolute(folder)
        return _clone_of(place, roots=[place.parent, place] if place.name == USUAL_SUBPATH else [place])
    if name in read_pins():
        move = command("process-library:pin", name, "--update")
        report.note(f"This project keeps its pinned revision. `{move}` moves that.")
    if name:
        return _clone_of(Path(find_added(name)["dir"]), roots=[])
    bound, usual = read_bindings(state_dir).get("defaultBinding"), default_clone(state_dir)
    return _clone_of(Path(bound["dir"]) if bound else usual, roots=[usual])


def _clone_of(folder: Path, roots: list[Path]) -> Worktree:
    """Return the clone that `folder` lies in, if it is one of ours or one of `roots`."""
    if not folder.is_dir():
        raise BabysitterError(
            "no_library", f"There is no clone at {folder}.", f"Run `{command('process-library:clone')}`."
        )
    tree = enclosing_worktree(folder)
    if not tree:
        hint = "A plain folder is searched as it is. To update a clone, name it with --dir."
        raise BabysitterError("not_a_clone", f"{folder} is not in a git clone.", hint)
    if tree.root.is_relative_to(pinned_clones_dir().resolve()):
        hint = f"Move the pin with `{command('process-library:pin', '--update')}`."
        raise BabysitterError("library_pinned", f"{folder} holds a revision that a project has pinned.", hint)
    if not (record_file(tree).exists() or tree.root in (root.resolve() for root in roots)):
        hint = f"To move that whole repository, pass `{shell_line('--dir', tree.root)}`."
        raise BabysitterError("not_a_clone", f"{folder} is in {tree.root}, which babysitter did not clone.", hint)
    return tree
