"""A marketplace's files, whether they lie in a folder or in a commit. Paths use forward slashes; the root is ""."""

from __future__ import annotations

import os
import posixpath
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from ..core import report
from ..core.errors import BabysitterError
from ..core.files import read_bytes
from ..core.paths import absolute

MAX_PACKAGE_FILES = 20_000
MAX_PACKAGE_BYTES = 256 * 2**20
MAX_DEPTH = 40
_ESSENTIAL = ("install.md", "install-process.js", "SKILL.md")
"""Without one of these, a package would install and do nothing."""
_LITTER = (".git", "__pycache__", ".DS_Store")

FileKind = Literal["file", "executable", "folder", "link", "submodule"]
Stamp = list[int] | None


class Reading(NamedTuple):
    """A package's files, by their paths within it."""

    contents: dict[str, bytes]
    executables: set[str]


def join(*parts: str) -> str:
    return "/".join(filter(None, parts))


class Tree(ABC):
    label: str
    """Where the files come from, for messages."""
    name: str
    """The last part of the folder's path or the repository's URL."""

    @abstractmethod
    def kind(self, path: str) -> FileKind | None:
        """Tell what is at a path whose parents are real folders. A link is not followed."""

    @abstractmethod
    def names(self, folder: str) -> list[str]: ...

    @abstractmethod
    def read(self, paths: Sequence[str], limit: int) -> list[bytes]:
        """Return each file's bytes, or each link's target. `limit` is for all of them together."""

    def fetch(self, folders: Iterable[str]) -> None:
        """Fetch everything below `folders`, so that reading it needs no transfer."""
        return

    def resolve(self, path: str) -> str | None:
        """Return where `path` leads once links and `..` are followed, or None if nothing is there."""
        remaining, reached, links = path.split("/")[::-1], "", 0
        if path.startswith("/"):
            raise self._escape(path)
        while remaining:
            part = remaining.pop()
            if part == ".." and not reached:
                raise self._escape(path)
            if part in ("", ".", ".."):
                reached = posixpath.dirname(reached) if part == ".." else reached
                continue
            if "\\" in part or "\0" in part or (os.name == "nt" and ":" in part):
                raise self._escape(path)
            kind = None if part.lower() == ".git" else self.kind(join(reached, part))
            if kind is None:
                return None
            if kind != "link":
                reached = join(reached, part)
                continue
            links += 1
            target = os.fsdecode(self.read([join(reached, part)], 4096)[0])
            if links > MAX_DEPTH:
                raise self._too_large(path, "is a link that leads in a circle")
            if target.startswith("/"):
                raise self._escape(path)
            remaining += target.split("/")[::-1]
        return reached

    def find(self, path: str, *kinds: FileKind) -> str | None:
        """Resolve `path`, and return the result only if it is of one of these kinds."""
        found = self.resolve(path)
        return found if found is not None and self.kind(found) in kinds else None

    def file(self, path: str) -> str | None:
        return self.find(path, "file", "executable")

    def files(self, folder: str, omit: Sequence[str], more: Mapping[str, str]) -> dict[str, str]:
        """Return the real path of each file below `folder`, by its path there. A link counts as what it leads to.

        `more` are files and folders from elsewhere in the tree, by the path that they get.
        """
        found = {path: real for path, source in more.items() if (real := self.file(source))}
        # Each folder comes with the real folders on the way to it, so that a link back up is not followed.
        pending: list[tuple[str, str, tuple[str, ...]]] = [
            ("", folder, ()),
            *((path, real, ()) for path, source in more.items() if (real := self.find(source, "folder"))),
        ]
        visited = len(more)
        while pending:
            relative, real, trail = pending.pop()
            if relative.count("/") >= MAX_DEPTH:
                raise self._too_large(folder, f"nests more than {MAX_DEPTH} folders")
            for name in self.names(real):
                visited += 1
                if visited > MAX_PACKAGE_FILES:
                    raise self._too_large(folder, f"holds more than {MAX_PACKAGE_FILES:,} files")
                if name in (".", ".."):
                    raise self._escape(join(real, name))
                path, source = join(relative, name), join(real, name)
                if path in omit or (target := self._target(source, (*trail, real), path in _ESSENTIAL)) is None:
                    continue
                if self.kind(target) == "folder":
                    pending.append((path, target, (*trail, real)))
                else:
                    found[path] = target
        return dict(sorted(found.items()))

    def _target(self, path: str, trail: Sequence[str], is_essential: bool) -> str | None:
        """Resolve one of a package's paths. Return None, with a warning, if it cannot be part of the package."""
        try:
            target = self.resolve(path)
        except BabysitterError as error:
            if is_essential or self.kind(path) != "link" or error.code not in ("path_escape", "too_large"):
                raise
            target, cause = None, "is a link that leads outside, or in a circle"
        else:
            cause = "leads to nothing"
            if target is not None and self.kind(target) == "submodule":
                target, cause = None, "is a submodule"
            elif target is not None and (not target or any(f"{folder}/".startswith(f"{target}/") for folder in trail)):
                target, cause = None, "is a link to a folder above it"
        if target is None:
            report.warn(f"{path} in {self.label} {cause}, so it is left out.")
        return target

    def readings(self, files: Mapping[str, str]) -> Iterator[Reading]:
        """Yield the ways to read what `files` gave, best first."""
        contents = dict(zip(files, self.read(list(files.values()), MAX_PACKAGE_BYTES), strict=True))
        yield Reading(contents, {file for file, real in files.items() if self.kind(real) == "executable"})

    def _escape(self, path: str) -> BabysitterError:
        hint = "Ask the marketplace's author to keep paths and links inside it."
        return BabysitterError("path_escape", f"{path!r} leads outside {self.label}.", hint)

    def _too_large(self, path: str, cause: str) -> BabysitterError:
        hint = "Ask the marketplace's author to correct it."
        return BabysitterError("too_large", f"{path or 'The root'} in {self.label} {cause}.", hint)

    def _check_size(self, paths: Sequence[str], size: int, limit: int) -> None:
        if size > limit:
            raise self._too_large(posixpath.commonpath(paths), f"has {size:,} bytes; the limit is {limit:,}")


class FolderTree(Tree):
    def __init__(self, root: Path) -> None:
        self.root, self.label, self.name = root, str(root), absolute(root).name
        self.consulted: dict[str, Stamp] = {}
        """Every path that was looked at. While `unchanged` holds for these, so does whatever was read."""

    def kind(self, path: str) -> FileKind | None:
        if path not in self.consulted:
            self.consulted[path] = _stamp(self.root, path)
        mode = (self.consulted[path] or [0])[0]
        if stat.S_ISREG(mode):
            return "executable" if mode & stat.S_IXUSR and os.name != "nt" else "file"
        if stat.S_ISDIR(mode):
            return "folder"
        return "link" if stat.S_ISLNK(mode) else None

    def names(self, folder: str) -> list[str]:
        if self.kind(folder) != "folder":
            return []
        return sorted(name for name in os.listdir(self.root / folder) if name not in _LITTER)

    def read(self, paths: Sequence[str], limit: int) -> list[bytes]:
        kinds = [FolderTree.kind(self, path) for path in paths]
        self._check_size(paths, sum((self.consulted[path] or [0, 0])[1] for path in paths), limit)
        return [
            os.fsencode(os.readlink(self.root / path)) if kind == "link" else read_bytes(self.root / path, limit)
            for path, kind in zip(paths, kinds, strict=True)
        ]


def unchanged(root: Path, consulted: dict[str, Stamp]) -> bool:
    return all(_stamp(root, path) == stamp for path, stamp in consulted.items())


def _stamp(root: Path, path: str) -> Stamp:
    try:
        status = os.lstat(os.path.join(root, path)) if path else os.stat(root)
    except (OSError, ValueError):
        return None
    return [status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
