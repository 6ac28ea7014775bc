"""What can be indexed: a folder, or a list of entries."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal, NamedTuple

from ...library.entries.entry import Entry
from ...library.entries.paths import Layout

Origin = Literal["project", "user", "plugin", "library", "marketplace", "remote"]
BUNDLED_PREFIX = "bundled:"


class Folder(NamedTuple):
    root: Path
    layout: Layout = "library"
    follow_links: bool = False
    within: Path | None = None
    immutable: bool = False
    copy_of: Path | None = None
    """A folder with mostly the same files, whose index may serve as a start."""


class EntryList(NamedTuple):
    """Entries that are not files, such as a marketplace's plugins. They are loaded only when `fingerprint` changes."""

    name: str
    root: Path
    """The folder that they are listed for."""
    fingerprint: str
    load: Callable[[], Iterable[Entry]]


class SearchSource(NamedTuple):
    origin: Origin
    prefix: str
    """An entry's id is this prefix and its path."""
    content: Folder | EntryList
    is_fallback: bool = False
    """The bundled library, beside another one. Only its processes are ranked, and its names yield to all others."""
