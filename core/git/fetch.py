"""Create a repository, and fetch into it no more than is needed."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..workspace import env_var
from .errors import GitError
from .refs import RemoteRef, no_such_ref
from .run import Git

_INCOMING = "refs/babysitter/incoming"
_HISTORY = "refs/babysitter-history"
_NARROW = ("--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--no-prune", "--refmap=")
# From a local repository, most of a large fetch's time would go into making a pack smaller that crosses no network.
_WITHOUT_DELTA_SEARCH = "--upload-pack=git -c pack.window=0 upload-pack"


def create_repository(folder: Path, id_length: int = 40, *, bare: bool = False) -> None:
    """Make an empty repository. `id_length` is that of the remote's object ids, which tells its hash function."""
    options = [f"--object-format={'sha256' if id_length == 64 else 'sha1'}", *(["--bare"] if bare else [])]
    Git().run("init", "--quiet", "--template=", *options, "--", str(folder))


def append_settings(git_dir: Path, section: str, settings: Mapping[str, str]) -> None:
    """Add a section to the config of a repository that is still being built. It saves a git process for each key."""
    lines = [f"[{section}]\n"]
    for key, value in settings.items():
        escaped = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
        lines.append(f'\t{key} = "{escaped}"\n')
    with open(git_dir / "config", "ab") as config:
        config.write(os.fsencode("".join(lines)))


def fetch(
    git: Git,
    wanted: Iterable[str],
    *options: str,
    remote: str = "origin",
    with_files: bool | None = None,
    negotiate: bool = True,
    max_objects: int | None = None,
) -> None:
    """Fetch refspecs or object ids in one transfer. By default the repository's own filter decides about files.

    Without `negotiate`, the server is not told our commits. It would assume that we have their files and history.
    """
    if with_files or env_var("BABYSITTER_GIT_NO_FILTER"):
        options += ("--no-filter",)
    elif with_files is False:
        options += ("--filter=blob:none",)
    if not negotiate:
        git = git.changed(config={"fetch.negotiationAlgorithm": "noop"})
    if git.remote and git.remote.local_path:
        options += (_WITHOUT_DELTA_SEARCH,)
    label = f"Fetching {git.remote.url if git.remote else remote}"
    lines = os.fsencode("".join(f"{item}\n" for item in wanted))
    git.transfer(label, "fetch", *_NARROW, *options, "--stdin", remote, stdin=lines, max_objects=max_objects)


def every_branch_and_tag(folder: str) -> list[str]:
    """Return the refspecs that copy them into the folder of refs."""
    return [f"+refs/{kind}/*:{folder}/{kind}/*" for kind in ("heads", "tags")]


def fetch_commit(git: Git, target: RemoteRef, *, shallow: bool, with_files: bool | None = None) -> str:
    """Fetch the commit and its trees, and return its full id."""
    remote = git.remote_name()
    if target.name or len(target.commit) == target.id_length:
        try:
            depth = ["--depth=1"] if shallow else []
            fetch(git, [f"+{target.name or target.commit}:{_INCOMING}"], *depth, remote=remote, with_files=with_files)
            return git.text("rev-parse", "--verify", f"{_INCOMING}^{{commit}}")
        except GitError as error:
            if target.name or error.code != "git_ref":
                raise
    # The id is abbreviated, or the server only hands out what a ref names. So look through the history.
    depth = ["--unshallow"] if git.text("rev-parse", "--is-shallow-repository") == "true" else []
    fetch(git, every_branch_and_tag(_HISTORY), *depth, remote=remote, with_files=with_files)
    git.run("update-ref", "--stdin", stdin=git.run("for-each-ref", "--format=delete %(refname)", _HISTORY))
    if stored := stored_commit(git, target.commit):
        return stored
    raise no_such_ref(git, f"branch, tag or commit {target.commit!r}")


def fetch_files(git: Git, blobs: Iterable[str]) -> None:
    """Fill a partial clone in one transfer. Git would do it unasked, but with no progress, or one file at a time."""
    wanted, remote = sorted(set(blobs)), git.remote_name()
    if wanted and git.settings().get(f"remote.{remote}.promisor", "no").lower() not in ("false", "no", "off", "0"):
        fetch(git, wanted, remote=remote, negotiate=False)


def stored_commit(git: Git, commit: str) -> str | None:
    """Return the full id if the commit and its history are here. A killed fetch can leave one without the other."""
    offline = git.changed(remote=None)
    # Without `--missing`, a partial clone tries to fetch the commit, and then reads all of its objects.
    options = ("--no-walk", "--ignore-missing", "--missing=allow-any")
    full = offline.attempt("rev-list", *options, f"{commit}^{{commit}}", "--")
    return full if full and offline.attempt("rev-list", "--count", full, "--not", "--all", "--") else None
