"""Make a project's pin from a library, find its newer revision, and fetch its clone."""

from __future__ import annotations

from pathlib import Path
from typing import cast

from ...core import report
from ...core.errors import BabysitterError
from ...core.files import file_digest
from ...core.git.refs import find_target
from ...core.git.remote_url import GitUrl, check_subpath, parse_source
from ...core.git.run import Git
from ...core.paths import project_root
from ...core.policy import check_source
from ...core.shell import command, shell_line
from ...core.state import present
from ..bindings import Binding
from ..checkout.worktree import Worktree, enclosing_worktree, worktree_at
from ..defaults import ref_to_follow, with_login
from ..entries.reader import read_folder
from ..pins import LibraryPin, binding_of, clone_root
from .changed_entries import ChangedEntries
from .clone import ensure_clone
from .describe import binding_for


def pin_of(binding: Binding) -> LibraryPin:
    """Describe the commit at which a library stands now."""
    folder = Path(binding["dir"])
    tree, now = enclosing_worktree(folder), binding_for(folder)
    if not (tree and (commit := now.get("revision"))):
        hint = f"Push it to a repository, and use that with `{command('process-library:clone', '--repo', 'URL')}`."
        raise BabysitterError("not_a_clone", f"{folder} is not in git, so it has no commit to pin.", hint)
    path = tree.subpath(folder)
    if any(Path(file).is_relative_to(path) for file in tree.status().edited):
        report.warn(f"The edits in {folder} are not committed, so the pinned library does not have them.")
    if not now.get("repoUrl"):
        report.warn(f"{tree.root} has no remote, so the pin works only where that folder can be reached.")
    url = now.get("repoUrl") or str(tree.root)
    return cast(LibraryPin, present({"url": url, "ref": now.get("ref"), "commit": commit, "path": path}))


def newest(pin: LibraryPin, ref: str | None) -> LibraryPin:
    """Ask the remote where `ref`, or else the pin's own, stands now. `HEAD` is the default branch."""
    ref, source = ref_to_follow(ref or pin.get("ref")), _source(pin)
    target = find_target(Git(remote=source), source.git_url, ref)
    commit = pin["commit"] if pin["commit"].startswith(target.commit) else target.commit
    if len(commit) != target.id_length:
        message = f"{ref!r} is not a branch, a tag or a whole commit id."
        raise BabysitterError("invalid_ref", message, "Give one of those.")
    return cast(LibraryPin, present({"url": pin["url"], "ref": ref, "commit": commit, "path": pin["path"]}))


def restore(pin: LibraryPin, *, offline: bool = False) -> Worktree:
    """Return the pin's clone, fetching it if it is not here. One that was changed is refused."""
    root, source = clone_root(pin), _source(pin)
    check_source(source.url)
    if tree := worktree_at(root):
        status = tree.status()
        edited = [file for file in status.edited if "__pycache__" not in file]
        if edited or status.head != pin["commit"]:
            hint = f"Set it aside with `{shell_line('mv', root, f'{root}.edited')}`, and run the command again."
            raise BabysitterError("library_edited", f"The pinned library in {root} was changed.", hint)
        return tree
    if offline:
        message = f"The library {pin['url']} is not here at {pin['commit'][:12]}."
        raise BabysitterError("offline", message, "Run the command once without --offline.")
    try:
        return ensure_clone(source._replace(ref=pin["commit"], subpath=check_subpath(pin["path"]) or "."), root)
    except BabysitterError as error:
        if error.code == "git_ref":
            error.hint = f"Push that commit, or move the pin with `{command('process-library:pin', '--update')}`."
        raise


def changes_between(old: LibraryPin, new: LibraryPin) -> ChangedEntries:
    """Compare the entries of two pins that have been restored."""
    before, after = _entry_digests(old), _entry_digests(new)
    return {
        "added": sorted(after.keys() - before.keys()),
        "changed": sorted(path for path in after.keys() & before.keys() if after[path] != before[path]),
        "removed": sorted(before.keys() - after.keys()),
    }


def _entry_digests(pin: LibraryPin) -> dict[str, str]:
    folder = Path(binding_of(pin)["dir"])
    return {entry.path: file_digest(folder / entry.path) for entry in read_folder(folder)}


def _source(pin: LibraryPin) -> GitUrl:
    return with_login(parse_source(pin["url"], project_root()))
