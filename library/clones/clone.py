"""Make a clone, whole or not at all, and check one that exists."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ...core import report
from ...core.errors import BabysitterError
from ...core.files import LFS_POINTER, publishing, read_bytes, write_bytes, write_json
from ...core.git.errors import ObjectRefused
from ...core.git.fetch import append_settings, create_repository, fetch_commit, fetch_files
from ...core.git.objects import SUBMODULE, below, checked_out, list_tree
from ...core.git.refs import RemoteRef, find_target
from ...core.git.remote_url import GitUrl, parse_source
from ...core.git.run import Git
from ...core.locks import locked
from ...core.paths import inside
from ...core.shell import command, shell_line
from ...core.text import some_of
from ...core.workspace import current_folder
from ..checkout.apply import exclusively, follow_branch, move_refs
from ..checkout.record import FORMAT, CloneRecord, read_record, record_file
from ..checkout.worktree import Worktree, worktree_at
from ..defaults import USUAL_SUBPATH, reference_subpath, subpath_setting, with_login
from ..entries.reader import has_entries

_MAX_POINTER_BYTES = 1024


def ensure_clone(source: GitUrl, root: Path) -> Worktree:
    """Clone `source` to `root`, unless that very clone is already there."""
    root = Path(os.path.realpath(root))
    with locked(root):
        if tree := worktree_at(root):
            with exclusively(tree):
                _check_same(tree, source)
            return tree
        if root.exists() and (not root.is_dir() or any(root.iterdir())):
            raise _occupied(root, "already holds other files")
        _check_not_plain(source)
        target = find_target(Git(remote=source), source.git_url, source.ref)
        try:
            _create(source, target, root, with_files=False)
        except ObjectRefused:
            _create(source, target, root, with_files=True)  # The server filters, but refuses to send single files.
    return Worktree(root, root / ".git")


def origin_of(tree: Worktree) -> GitUrl | None:
    git = tree.git()
    url = git.settings().get(f"remote.{git.remote_name()}.url")
    return with_login(parse_source(url, tree.root)) if url else None


def library_subpath(tree: Worktree) -> str:
    if record := read_record(tree):
        return record["subpath"]
    usual = (subpath_setting(), USUAL_SUBPATH)
    return next((subpath for subpath in usual if subpath and (tree.root / subpath).is_dir()), ".")


def library_folder(tree: Worktree) -> Path:
    return inside(tree.root, library_subpath(tree), "library folder")


def is_plain_folder(path: Path) -> bool:
    return path.is_dir() and not worktree_at(path) and not ((path / "HEAD").is_file() and (path / "objects").is_dir())


def no_library(subject: object, hint: str = "Name the folder that holds them, with --subpath.") -> BabysitterError:
    return BabysitterError("no_library", f"{subject} holds no process, skill or agent.", hint)


def warn_of_lfs_pointers(root: Path, names: Iterable[str]) -> None:
    """Name those of a clone's new files that stand in for content in Git LFS, which we do not fetch."""
    pointers = []
    for name in names:
        with suppress(OSError, BabysitterError):
            if read_bytes(root / name, _MAX_POINTER_BYTES).startswith(LFS_POINTER):
                pointers.append(name)
    if pointers:
        pull = shell_line("git", "-C", root, "lfs", "pull")
        report.warn(f"Git LFS files are not fetched. `{pull}` gets them: {some_of(pointers)}.")


def _create(source: GitUrl, target: RemoteRef, root: Path, *, with_files: bool) -> None:
    with publishing(root) as aside:
        create_repository(aside, target.id_length)
        tree = Worktree(aside, aside / ".git")
        append_settings(tree.git_dir, "core", {"autocrlf": "false", "longpaths": "true"})
        append_settings(tree.git_dir, 'remote "origin"', {"url": source.url})
        git = tree.git(source)
        commit = fetch_commit(git, target, shallow=True, with_files=with_files)
        files = list_tree(git, commit)
        subpath = source.subpath or (USUAL_SUBPATH if below(files, USUAL_SUBPATH) else ".")
        library = below(files, subpath)
        if not library and subpath != ".":
            message = f"{source.url} has no folder {subpath!r} at {commit[:12]}."
            hint = "Name the library's folder with --subpath, or `.` for the root."
            raise BabysitterError("no_library", message, hint)
        folders = sorted({subpath, reference_subpath() or subpath})
        fetch_files(git, checked_out(files, folders))
        if subpath != ".":
            _make_sparse(tree, folders)
        git.run("read-tree", "--reset", "-u", commit)
        if not has_entries(aside / subpath):
            raise no_library(source.url if subpath == "." else f"The folder {subpath!r} of {source.url}")
        record = CloneRecord(version=FORMAT, subpath=subpath, revision=commit, ref=source.ref, branch=target.branch)
        move_refs(git, record, commit, target.branch)
        if target.branch:
            follow_branch(git, target.branch, single_branch=True)
            git.run("symbolic-ref", "HEAD", f"refs/heads/{target.branch}")
        write_json(record_file(tree), record)
        if submodules := [path for path, blob in library.items() if blob.mode == SUBMODULE]:
            report.warn(f"Submodules are not fetched, so these folders are empty: {', '.join(submodules)}.")
        with suppress(FileNotFoundError):
            if root.samefile(current_folder()):
                report.note("The clone takes the place of the current folder. Run `cd .` to see its files.")
            root.rmdir()
    warn_of_lfs_pointers(root, (posixpath.normpath(f"{subpath}/{path}") for path in library))


def _make_sparse(tree: Worktree, folders: list[str]) -> None:
    """Write git's cone patterns. Its own command for that refuses some names, and differs between releases."""
    cones = [Path(re.sub(r"[*?\[]", r"\\\g<0>", folder)) for folder in folders]
    cones = [cone for cone in cones if not any(other in cone.parents for other in cones)]
    parents = sorted({parent.as_posix() for cone in cones for parent in cone.parents} - {"."})
    patterns = ["/*", "!/*/", *(f"/{parent}/\n!/{parent}/*/" for parent in parents)]
    patterns += [f"/{cone.as_posix()}/" for cone in cones]
    write_bytes(tree.git_dir / "info" / "sparse-checkout", os.fsencode("\n".join(patterns) + "\n"), durable=False)
    append_settings(tree.git_dir, "core", {"sparseCheckout": "true", "sparseCheckoutCone": "true"})


def _check_same(tree: Worktree, source: GitUrl) -> None:
    git, origin, record = tree.git(), origin_of(tree), read_record(tree)
    if not origin or _identity(origin) != _identity(source):
        raise _occupied(tree.root, f"holds a clone of {origin.url}" if origin else "holds another repository")
    head = git.attempt("rev-parse", "--verify", "--quiet", "HEAD")
    if not (head and (tree.git_dir / "index").exists()):
        raise _occupied(tree.root, "holds a clone that was never finished")
    if source.subpath and record and source.subpath != record["subpath"]:
        raise _occupied(tree.root, f"holds the folder {record['subpath']!r} of that repository")
    if record and not has_entries(library_folder(tree)):
        restore = shell_line("git", "-C", tree.root, "restore", "--source=HEAD", "--", record["subpath"])
        raise no_library(library_folder(tree), f"Bring its files back with `{restore}`.")
    check_stands_at(tree, source.ref)


def check_stands_at(tree: Worktree, ref: str | None) -> None:
    record = read_record(tree)
    if not ref or (record and ref in (record["ref"], record["branch"])):
        return
    commits = (tree.git().attempt("rev-parse", "HEAD", f"{ref}^{{commit}}") or "").split()
    if len(set(commits)) != 1:
        move = command("process-library:update", "--dir", tree.root, "--ref", ref)
        raise BabysitterError("other_ref", f"{tree.root} does not stand at {ref!r}.", f"Move it there: `{move}`.")


def _identity(source: GitUrl) -> str:
    place = os.path.realpath(source.local_path) if source.local_path else source.url
    return place.removesuffix(".git").rstrip("/\\")


def _check_not_plain(source: GitUrl) -> None:
    if source.local_path and is_plain_folder(source.local_path):
        use = command("process-library:use", "--dir", source.local_path)
        raise BabysitterError("git_remote", f"{source.url} is not a git repository.", f"Use it in place: `{use}`.")


def _occupied(root: Path, cause: str) -> BabysitterError:
    move = shell_line("mv", root, f"{root}.old")
    hint = f"Choose another place, or set this folder aside with `{move}` and run the command again."
    return BabysitterError("folder_in_use", f"{root} {cause}.", hint)
