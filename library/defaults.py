"""The default library, as the environment sets it."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from ..core.errors import BabysitterError
from ..core.git.remote_url import GitUrl, check_ref, check_subpath, library_repository, parse_source
from ..core.paths import StrPath
from ..core.workspace import env_var
from .bindings import state_root

USUAL_SUBPATH = "library"


def _setting(name: str) -> str | None:
    return env_var(f"BABYSITTER_PROCESS_LIBRARY_{name}").strip() or None


def default_clone(state_dir: StrPath | None = None) -> Path:
    return state_root(state_dir) / "process-library" / "babysitter-repo"


def source_for(repo: str | None = None) -> GitUrl:
    """Parse `repo`, or the default repository. The ref setting applies only to the default one."""
    source = parse_source(library_repository() if repo is None else repo)
    ref = ref_setting() if repo in (None, library_repository()) else None
    return with_choices(source, ref, None if source.subpath else subpath_setting())


def with_login(source: GitUrl) -> GitUrl:
    """Add the login in the default repository's URL, if `source` is that repository. Clones and locks store none."""
    with suppress(BabysitterError):
        if (default := source_for()).login_url and default.url == source.url:
            return source._replace(login_url=default.login_url)
    return source


def ref_to_follow(ref: str | None) -> str | None:
    """Check a ref. Return None for the remote's default branch, which `HEAD` names too."""
    return check_ref(ref) if ref and ref != "HEAD" else None


def ref_setting() -> str | None:
    return _setting("REF")


def subpath_setting() -> str | None:
    """Return the setting, unless it names the usual folder, which a repository need not have."""
    return None if _setting("SUBPATH") == USUAL_SUBPATH else _setting("SUBPATH")


def reference_subpath() -> str | None:
    """Return the setting, or None for `reference` within the library folder."""
    return check_subpath(_setting("REFERENCE_SUBPATH") or "")


def with_choices(source: GitUrl, ref: str | None, subpath: str | None) -> GitUrl:
    """Replace the ref and the folder in the source's own spelling with those given. `.` is the repository's root."""
    if ref or subpath:
        source = source._replace(from_tree_url=False)
    if ref:
        source = source._replace(ref=ref_to_follow(ref))
    return source._replace(subpath=check_subpath(subpath) or ".") if subpath else source
