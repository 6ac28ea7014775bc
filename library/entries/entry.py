"""What the reader learns from one process, skill or agent file."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

Kind = Literal["process", "skill", "agent", "plugin"]


class Reference(NamedTuple):
    """A skill, agent or process that a file names."""

    kind: Kind
    name: str
    path: str | None
    """From a marker, relative to the library folder."""
    line: int
    marked: bool
    """Named in the header, rather than in code."""


class Problem(NamedTuple):
    line: int
    severity: Literal["error", "warning"]
    code: str
    message: str


class Entry(NamedTuple):
    kind: Kind
    path: str
    """Relative to the folder that was read, with forward slashes."""
    name: str
    description: str
    category: str
    details: dict[str, Any]
    """Where present: the texts `role`, `installedBy`, `processId`, `inputs`, `outputs` and `supersededBy`, and
    `deprecated` (true). A process may also have `takesRequest`, `noProcess` and `emptyPrompts` (true), `tiedTo` (a
    line and its text) and `imports` (the line and the path of each relative one)."""
    tags: Sequence[str] = ()
    """Keywords, `graph` topics, expertise and the like."""
    headings: Sequence[str] = ()
    """Markdown headings, or a process's task titles."""
    body: str = ""
    """The text after the front matter, or a process's whole source."""
    references: Sequence[Reference] = ()
    problems: Sequence[Problem] = ()
    line: int = 1
    """Where the file gives its `name` or its `@process` id."""


def missing_imports(file: Path, details: dict[str, Any]) -> list[tuple[int, str]]:
    """List the line and the path of each of a process's relative imports that leads to no file."""
    return [(line, path) for line, path in details.get("imports", ()) if not os.path.isfile(file.parent / path)]
