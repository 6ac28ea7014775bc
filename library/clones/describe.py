"""Turn a folder into a binding."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from ...core.clock import timestamp
from ...core.errors import BabysitterError
from ...core.shell import command
from ...core.state import present
from ..bindings import Binding
from ..checkout.record import read_record
from ..checkout.worktree import enclosing_worktree, worktree_at
from ..entries.reader import has_entries
from .clone import check_stands_at, library_subpath, no_library, origin_of


def library_in(folder: Path) -> Path:
    """Return `folder` itself, or for a repository's root its library folder."""
    if not folder.is_dir():
        hint = f"Name an existing folder, or get the library with `{command('process-library:clone')}`."
        raise BabysitterError("no_library", f"{folder} is not a folder.", hint)
    tree = worktree_at(folder)
    for candidate in dict.fromkeys([folder / library_subpath(tree) if tree else folder, folder]):
        if has_entries(candidate):
            return candidate
    raise no_library(folder, "Name a folder with process files, SKILL.md or AGENT.md files.")


def binding_for(folder: Path, ref: str | None = None) -> Binding:
    """Describe `folder`, with its repository and revision if it is in git. The working tree must then be at `ref`."""
    facts: dict[str, str | None] = {"repoUrl": None, "ref": ref}
    if tree := enclosing_worktree(folder):
        record = read_record(tree)
        with suppress(BabysitterError):  # Without git, or with a strange remote, the folder is still a library.
            facts["revision"] = tree.git().attempt("rev-parse", "--verify", "--quiet", "HEAD")
            facts["repoUrl"] = origin.url if (origin := origin_of(tree)) else None
        if facts.get("revision"):
            check_stands_at(tree, ref)
        facts["ref"] = ref or (record["ref"] if record else None)
    return Binding(dir=str(folder), **present(facts), boundAt=timestamp())
