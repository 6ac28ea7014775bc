"""Entries as callers see them."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NotRequired, TypedDict

from ..core import report
from ..library.entries.entry import Kind
from ..library.entries.paths import area_of
from .index.combined import IndexedEntry, Indexes
from .index.relations import successor_of, used_by, uses
from .index.source import Folder, Origin

if TYPE_CHECKING:
    from ..library.outline.read import Caution
    from ..library.outline.steps import OutlineStep

_MAX_WARNINGS = 5
_SUMMARY_CHARACTERS = 60


class EntrySummary(TypedDict):
    id: str
    """Unique and stable. `skill:show` and `run:create --entry` take it."""
    kind: Kind
    name: str
    description: str
    category: str
    source: Literal["local", "local-plugin", "remote", "library", "repo", "marketplace"]
    """The TypeScript tool's word for `origin`. Only processes have `repo` or `library`."""
    origin: Origin
    file: NotRequired[str]
    """Absolute. A remote skill has `url` instead, and a plugin the `command` that installs it."""
    url: NotRequired[str]
    command: NotRequired[str]
    marketplace: NotRequired[str]
    version: NotRequired[str | None]
    role: NotRequired[str]
    deprecated: NotRequired[bool]
    supersededBy: NotRequired[str]
    """The id of a deprecated entry's successor, which ranks above it."""
    problem: NotRequired[str]
    """The first thing that is wrong with the file, as `LINE: MESSAGE`."""


class Match(EntrySummary):
    score: float
    """Comparable across sources. About 1 means that the whole query is in the name."""
    matched: NotRequired[dict[str, list[str]]]
    """The query's words, by where they were found: `name`, `description`, `text`, or through `synonyms`.
    A word of the same root counts as `text`. `activity` is the kind of work that the query suggests."""
    linked: NotRequired[bool]
    """The given process names this entry."""


class Link(TypedDict):
    id: str
    kind: Kind
    name: str
    file: str


class Unresolved(TypedDict):
    kind: Kind
    name: str
    line: int


class Details(EntrySummary):
    uses: list[Link]
    """From header tags, code and front matter. Of several entries with one name, the nearest is meant."""
    usedBy: list[Link]
    unresolved: list[Unresolved]
    """Names with no file, such as a harness's built-in agents."""
    readme: str | None
    """Like `references`, that of the entry's methodology or specialization."""
    references: list[str]
    processId: NotRequired[str]
    """Like `inputs` and `outputs`, from a process's header."""
    inputs: NotRequired[str | None]
    outputs: NotRequired[str | None]
    outline: NotRequired[list[OutlineStep]]
    """A process's steps in order, read from its source."""
    cautions: NotRequired[list[Caution]]
    diagram: NotRequired[str]
    """The outline as a Mermaid flowchart, if that was asked for."""


def item_of(indexes: Indexes, found: IndexedEntry) -> EntrySummary:
    record, origin = found.record, found.source.origin
    if origin in ("remote", "marketplace"):
        source = origin
    elif record.kind == "process":
        source = "repo" if origin == "project" else "library"
    else:
        source = "local" if origin in ("project", "user") else "local-plugin"
    item = EntrySummary(
        id=found.id,
        kind=record.kind,
        name=record.name,
        description=record.description,
        category=record.category,
        source=source,
        origin=origin,
    )
    if file := found.file:
        item["file"] = str(file)
    for key in ("url", "command", "marketplace", "version", "role", "deprecated", "supersededBy"):
        if key in record.details:
            item[key] = record.details[key]
    if record.problem:
        item["problem"] = record.problem
    if successor := successor_of(indexes, found):
        item["supersededBy"] = successor.id
    return item


def details_of(indexes: Indexes, found: IndexedEntry) -> Details:
    from ..library.outline.read import read_outline

    used, missing = uses(indexes, found)
    readme, references = _readme_and_references(found)
    details = Details(
        **item_of(indexes, found),
        uses=list(map(_link, used)),
        usedBy=list(map(_link, used_by(indexes, found))),
        unresolved=[Unresolved(kind=link.kind, name=link.name, line=link.line) for link in missing],
        readme=readme,
        references=references,
    )
    if found.record.kind == "process":
        header = found.record.details
        details["processId"] = header.get("processId") or found.record.name
        details["inputs"], details["outputs"] = header.get("inputs"), header.get("outputs")
        if isinstance(content := found.source.content, Folder):
            details["outline"], details["cautions"] = read_outline(content.root, found.record.path)
    warn_about(indexes, [found])
    return details


def summary_of(items: list[Match]) -> str:
    return ", ".join(
        f"{item['name']} ({item['description'][:_SUMMARY_CHARACTERS] or 'no description'})" for item in items
    )


def warn_about(indexes: Indexes, shown: list[IndexedEntry]) -> None:
    """Warn of the files that could not be read, and of the user's own among `shown` that could be read only in part.

    A library's or a plugin's flaw is seldom the user's to fix, so only `--verbose` warns of it.
    """
    verbose = report.current().verbose
    flawed = [found for found in shown if found.record.problem]
    flawed = [found for found in flawed if verbose or found.source.origin in ("project", "user")]
    cut = None if verbose else _MAX_WARNINGS
    for warnings in (
        [f"Skipped a file: {why}" for why in indexes.skipped],
        [f"{found.file}:{found.record.problem}" for found in flawed],
    ):
        for warning in warnings[:cut]:
            report.warn(warning)
        if cut and warnings[cut:]:
            report.warn(f"The same goes for {len(warnings) - cut} more files. --verbose names them.")


def _link(found: IndexedEntry) -> Link:
    return Link(id=found.id, kind=found.record.kind, name=found.record.name, file=str(found.file or ""))


def _readme_and_references(found: IndexedEntry) -> tuple[str | None, list[str]]:
    """Find the README and the references of the entry's methodology or specialization."""
    content = found.source.content
    if not isinstance(content, Folder):
        return None, []
    area = content.root / area_of(found.record.path)
    folders = [folder for folder in (area, *area.parents) if folder.is_relative_to(content.root)]
    # The README at the top is about the whole library, not about an entry deep inside it.
    for folder in folders[:-1] or folders:
        readmes = _documents_named(folder, content.root, "readme")
        references = _documents_named(folder, content.root, "references")
        if readmes or references:
            return next(iter(readmes), None), references
    return None, []


def _documents_named(folder: Path, root: Path, stem: str) -> list[str]:
    """List `STEM.md` and the Markdown in `STEM/`, whatever their case."""
    paths = [path for path in folder.iterdir() if path.name.lower() in (stem, f"{stem}.md")]
    files = [file for path in paths for file in (path.glob("*.md") if path.is_dir() else [path])]
    top = os.path.realpath(root)
    return sorted(str(file) for file in files if file.is_file() and file.resolve().is_relative_to(top))
