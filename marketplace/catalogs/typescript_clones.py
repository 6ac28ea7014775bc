"""The TypeScript tool's marketplace clones. A project may have brought them, so git never runs there."""

from __future__ import annotations

import os
from pathlib import Path

from ...core.errors import BabysitterError
from ...core.files import read_text
from ...core.git.remote_url import GitUrl, check_ref, check_subpath, parse_source
from ...core.shell import command
from ..presence import CLONE_FOLDERS
from ..state.scope import Scope
from ..store import paths as store


def find_clones(scope: Scope) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for parent in (scope.folder / folder for folder in CLONE_FOLDERS):
        for clone in sorted(parent.iterdir()) if os.path.isdir(parent) else []:
            contained = not scope.project or Path(os.path.realpath(clone)).is_relative_to(scope.project.resolve())
            if contained and not clone.name.startswith((".", "-")) and os.path.isdir(clone) and os.listdir(clone):
                found.setdefault(clone.name, clone)
    return found


def known_source(clone: Path) -> GitUrl:
    """Return the clone's remote if a command has looked it up, else the folder itself."""
    url, ref = store.read_cache(upstream_cache_path(clone)) or (str(clone), None)
    return GitUrl(url, ref, _manifest_path(clone))


def upstream(clone: Path) -> GitUrl:
    """Return the remote and the branch that the clone follows. A copy without `.git` is a plain folder."""
    known = known_source(clone)
    if known.url != str(clone) or not os.path.lexists(clone / ".git"):
        return known
    from ...core.git.run import configured_remote

    origin = configured_remote(clone / ".git")
    if not origin:
        hint = f"Add it again with `{command('plugin:add-marketplace', 'URL', '--force')}`."
        raise BabysitterError("no_remote", f"The marketplace clone {clone} names no remote.", hint)
    ref = check_ref(read_text(clone / ".git" / "HEAD", 4096).strip().removeprefix("ref: refs/heads/"))
    source = parse_source(origin)._replace(ref=ref, subpath=known.subpath)
    store.write_cache(upstream_cache_path(clone), [source.url, ref])
    return source


def upstream_cache_path(clone: Path) -> Path:
    files = (clone / ".git" / name for name in ("config", "HEAD"))
    return store.cache_path("upstream", str(clone), [file.stat().st_mtime_ns for file in files if os.path.isfile(file)])


def _manifest_path(clone: Path) -> str | None:
    """Return the manifest's path that the clone records. Like the TypeScript tool, ignore one that is missing."""
    file = clone / ".babysitter-manifest-path"
    try:
        path = None if file.is_symlink() else check_subpath(read_text(file, 4096).strip())
    except (OSError, BabysitterError):
        return None
    return path if path and os.path.exists(clone / path) else None
