"""The store's bare repository for one URL. Of a large one, it holds only the commits and files that were asked for."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from ...core.errors import BabysitterError
from ...core.files import make_folder, write_bytes
from ...core.git.remote_url import GitUrl
from ...core.locks import locked
from ...core.state import damaged
from .paths import repository_dir

if TYPE_CHECKING:
    from ...core.git.objects import Blob
    from ...core.git.run import Git

_TIP_ONLY = "--depth=1"
_ALL_HISTORY = "--depth=2147483647"
_SMALL_BLOBS, _SMALL_BYTES = 200, 2**19
_SMALL_REPOSITORY_OBJECTS = 1000
_WITH_SMALL_FILES = "--filter=blob:limit=64k"
_FULL_ID = r"[0-9a-fA-F]{64}|[0-9a-fA-F]{40}"
_SHA256_CONFIG = b"[extensions]\n\tobjectformat = sha256\n"
_CONFIG = """\
[core]
\trepositoryformatversion = 1
\tbare = true
[fetch]
\tunpackLimit = 1
[remote "origin"]
\turl = {url}
\tpromisor = true
"""


class Tip(NamedTuple):
    commit: str
    tags: dict[str, str]
    """The commit of each tag on the remote."""


class Repository:
    """Git's modules are imported on first use, as most commands find all that they need in the cache."""

    def __init__(self, source: GitUrl, *, offline: bool = False) -> None:
        self.source, self.offline = source, offline
        self.dir = repository_dir(source.url)
        self._sizes: dict[str, int] = {}
        self._sized_packs: list[str] | None = None
        self._last_tree: tuple[str, dict[str, Blob]] = ("", {})
        self._small_blobs: dict[str, bytes] = {}

    def _git(self, *, remote: bool) -> Git:
        if remote and self.offline:
            message = f"The store lacks what is needed from {self.source.url}."
            raise BabysitterError("offline", message, "Run the command once without --offline.")
        from ...core.git.run import Git

        if self.dir.is_dir():
            self._lay_out()
        return Git(self.dir, remote=self.source if remote else None, env={"GIT_LITERAL_PATHSPECS": "1"})

    @contextmanager
    def _reading(self) -> Iterator[Git]:
        """Yield git for reading what was fetched. If that fails, the repository is damaged."""
        try:
            yield self._git(remote=False)
        except BabysitterError as error:
            if error.code not in ("git_failed", "git_remote"):
                raise
            raise damaged(self.dir, error.message.rstrip("."), "run the command again") from None

    def local(self, *args: str, stdin: bytes | None = None) -> bytes:
        """Return the output of a git command that only reads what was fetched."""
        with self._reading() as git:
            return git.run(*args, stdin=stdin)

    def list_tree(self, commit: str, within: str) -> dict[str, Blob]:
        """List at least the folder `within`. The last listing of a whole commit serves for all of its folders."""
        from ...core.git.objects import list_tree

        if self._last_tree[0] == commit:
            return self._last_tree[1]
        with self._reading() as git:
            tree = list_tree(git, commit, within, with_folders=True)
        if not within:
            self._last_tree = commit, tree
        return tree

    def tip(self, ref: str | None) -> Tip:
        """Ask the remote, once, where `ref` and its tags stand. Without a ref, its default branch."""
        if ref and re.fullmatch(_FULL_ID, ref):
            return Tip(ref.lower(), {})
        from ...core.git.refs import RemoteRefs

        refs = RemoteRefs(self._git(remote=True), self.source.git_url, ref)
        commit = found.commit if (found := refs.find(ref)) else None
        if not commit and ref and re.fullmatch(r"[0-9a-f]{7,63}", ref):
            commit = self.commit_named(ref)
        if not commit:
            missing = f"no branch, tag or commit {ref!r}" if ref else "no default branch"
            hint = "Name one that `git ls-remote` lists with --marketplace-branch."
            raise BabysitterError("git_ref", f"{self.source.url} has {missing}.", hint)
        return Tip(commit, refs.under("refs/tags/"))

    def commit_named(self, short_id: str) -> str | None:
        """Return the full id for a short one. No server looks one up, so an unknown id fetches the whole history."""
        pinned = list((self.dir / "refs" / "pins").glob(f"{short_id}*"))
        pinned = [pin for pin in pinned if re.fullmatch(_FULL_ID, pin.name)]
        if len(pinned) == 1:
            return pinned[0].name
        with locked(self.dir):
            self._fetch_everything()
        return self._git(remote=False).attempt("rev-parse", "--verify", "--quiet", f"{short_id}^{{commit}}")

    def has(self, commit: str) -> bool:
        """Tell whether the commit was fetched. Git writes its ref only after its objects."""
        return (self.dir / "refs" / "pins" / commit).is_file()

    def fetch_commits(self, commits: Iterable[str]) -> None:
        """Fetch the commits and their trees, in one transfer. Only a small repository's first one brings files."""
        commits = sorted(set(commits))
        if all(map(self.has, commits)):
            return
        with locked(self.dir):
            missing = self._pin_those_with_history([commit for commit in commits if not self.has(commit)])
            try:
                refspecs = [f"+{commit}:refs/pins/{commit}" for commit in missing]
                if missing and (self._packs() or not self._fetch_if_small(refspecs)):
                    self._fetch([_TIP_ONLY], refspecs)
            except BabysitterError as error:
                # An old server hands out only what a ref names.
                if error.code != "git_ref":
                    raise
                self._fetch_everything()
                if lost := self._pin_those_with_history(missing):
                    raise BabysitterError(
                        "commit_gone",
                        f"{self.source.url} has no commit {lost[0]}.",
                        "Check the id. If the history was rewritten, choose a branch, a tag or a newer version.",
                    ) from None

    def fetch_history(self, commit: str) -> None:
        marker = self.dir / "refs" / "history" / commit
        with locked(self.dir):
            if marker.is_file() and not self._is_cut_short(commit):
                return
            self._fetch([_ALL_HISTORY], [f"+{commit}:refs/history/{commit}"])

    def fetch_blobs(self, blobs: Iterable[str]) -> dict[str, int]:
        """Fetch the missing blobs in one transfer, and return the size of each."""
        wanted = set(blobs)
        if wanted and not wanted <= self._blob_sizes().keys():
            with locked(self.dir):
                if missing := wanted - self._blob_sizes().keys():
                    self._fetch_blobs(sorted(missing))
        sizes = self._blob_sizes() if wanted else {}
        return {blob: sizes[blob] for blob in wanted}

    def read_blobs(self, blobs: Sequence[str]) -> list[bytes]:
        """Return the content of blobs that have been fetched. A small repository is read whole, in one process."""
        from ...core.git.objects import read_blobs

        contents = self._small_blobs
        if not contents.keys() >= set(blobs):
            is_small = len(self._sizes) <= _SMALL_BLOBS and sum(self._sizes.values()) <= _SMALL_BYTES
            with self._reading() as git:
                contents = read_blobs(git, [*blobs, *(self._sizes if is_small else ())])
            if is_small:
                self._small_blobs = contents
        if lost := set(blobs) - contents.keys():
            raise damaged(self.dir, f"it cannot give the object {min(lost)}", "run the command again")
        return [contents[blob] for blob in blobs]

    def _fetch_if_small(self, refspecs: list[str]) -> bool:
        """Fetch commits with their small files, which spares most repositories a second transfer.

        No server tells a repository's size beforehand, so a large one is broken off, and the result is False.
        """
        from ...core.git.errors import TooManyObjects
        from ...core.git.fetch import fetch

        git = self._ready_to_fetch(refspecs)
        try:
            fetch(git, refspecs, _TIP_ONLY, _WITH_SMALL_FILES, max_objects=_SMALL_REPOSITORY_OBJECTS)
        except TooManyObjects:
            return False
        return True

    def _fetch_blobs(self, blobs: list[str]) -> None:
        from ...core.git.errors import ObjectRefused

        try:
            self._fetch([], blobs)
        except ObjectRefused:
            # An old server sends the files only once no commit of ours is cut off from its history.
            self._fetch_everything()
            self._fetch_everything(with_files=True)
        if lost := set(blobs) - self._blob_sizes().keys():
            raise damaged(self.dir, f"it lacks the object {min(lost)}", "run the command again")

    def _blob_sizes(self) -> dict[str, int]:
        # Asking for a missing object by name would make git fetch it, one transfer for each.
        packs = self._packs()
        if packs != self._sized_packs:
            listing = self.local("cat-file", "--batch-all-objects", "--unordered", "--batch-check").decode()
            objects = (line.split() for line in listing.splitlines())
            self._sizes = {fields[0]: int(fields[2]) for fields in objects if fields[1] == "blob"}
            self._sized_packs = packs
        return self._sizes

    def _packs(self) -> list[str]:
        folder = self.dir / "objects" / "pack"
        return sorted(os.listdir(folder)) if folder.is_dir() else []

    def _is_cut_short(self, commit: str) -> bool:
        """Tell whether a later shallow fetch has cut the commit's history."""
        shallow = self.dir / "shallow"
        cuts = set(shallow.read_bytes().split()) if shallow.exists() else set()
        return bool(cuts and cuts & set(self.local("rev-list", commit).split()))

    def _pin_those_with_history(self, commits: list[str]) -> list[str]:
        """Give a ref to each commit that came with a history, and return the others."""
        if not (commits and (self.dir / "refs" / "history").is_dir()):
            return commits
        known = set(self.local("rev-list", "--glob=refs/history").decode().split())
        for commit in known.intersection(commits):
            write_bytes(self.dir / "refs" / "pins" / commit, f"{commit}\n".encode())
        return [commit for commit in commits if commit not in known]

    def _fetch_everything(self, *, with_files: bool = False) -> None:
        from ...core.git.fetch import every_branch_and_tag

        self._fetch([_ALL_HISTORY, "--prune"], every_branch_and_tag("refs/history"), with_files=with_files)

    def _fetch(self, options: list[str], refspecs: list[str], *, with_files: bool = False) -> None:
        """Run one transfer. The caller holds the repository's lock."""
        from ...core.git.fetch import fetch

        git = self._ready_to_fetch(refspecs)
        fetch(git, refspecs, *options, with_files=with_files, negotiate=options == [_TIP_ONLY])

    def _ready_to_fetch(self, refspecs: list[str]) -> Git:
        from ...core.git.refs import RemoteRefs

        git = self._git(remote=True)
        id_length = _id_length(self._packs()) or _id_length(refspecs)
        self._lay_out(id_length or RemoteRefs(git, self.source.git_url).id_length)
        # Remove what a killed git left behind.
        for pattern in ("*.lock", "refs/**/*.lock", "objects/pack/tmp_*"):
            for file in list(self.dir.glob(pattern)):
                file.unlink(missing_ok=True)
        self._sized_packs = None
        return git

    def _lay_out(self, id_length: int | None = None) -> None:
        """Create the repository, or mend its own two files. Git adds to the end of `config`.

        The length of the remote's object ids tells its hash function. Once there are packs, their names tell it.
        """
        sha1 = os.fsencode(_CONFIG.format(url=json.dumps(self.source.git_url, ensure_ascii=False)))
        sha256 = _SHA256_CONFIG + sha1
        configs = {40: (sha1,), 64: (sha256,), None: (sha1, sha256)}[id_length or _id_length(self._packs())]
        for name, allowed in (("config", configs), ("HEAD", (b"ref: refs/heads/none\n",))):
            if not ((self.dir / name).is_file() and (self.dir / name).read_bytes().startswith(allowed)):
                for folder in ("objects/pack", "refs/pins"):
                    make_folder(self.dir / folder)
                write_bytes(self.dir / name, allowed[0], durable=False)


def _id_length(texts: Iterable[str]) -> int | None:
    """Return the length of the first object id in `texts`."""
    return next((len(found[0]) for text in texts if (found := re.search(_FULL_ID, text))), None)
