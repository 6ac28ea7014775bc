"""Find one entry by its id, its path or its name."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from ..core.errors import BabysitterError
from ..core.paths import absolute
from ..core.shell import command
from ..fixtures import LIBRARY
from ..library.entries.entry import Kind
from ..library.entries.paths import CODE_TYPES, default_name
from .index.combined import IndexedEntry, Indexes
from .index.records import KINDS, name_key, names_of, path_key, record_of
from .index.source import BUNDLED_PREFIX, Folder, SearchSource
from .rank.query import parse_query
from .rank.ranking import Ranking

_MAX_CHOICES_SHOWN = 10


def find(indexes: Indexes, wanted: str, kind: Kind | None) -> IndexedEntry:
    """Find an entry by its id, else its path, else its name, which must be unique in the first origin that has it."""
    kinds = (kind,) if kind else KINDS
    if found := _at_id(indexes, wanted, kinds) or _at_path(indexes, wanted, kinds):
        return found
    named = indexes.with_key(*(name_key(kind, wanted) for kind in kinds))
    named = _preferring(named, lambda found: not found.source.is_fallback)
    named = _preferring(named, lambda found: wanted in names_of(found.record))
    named = [found for found in named if found.source.origin == named[0].source.origin]
    named = _preferring(named, lambda found: not found.record.details.get("deprecated"))
    # Two copies of a process may import different files, so neither stands for the other.
    distinct = {found.id if found.record.kind == "process" else identity(found): found for found in reversed(named)}
    current = sorted(distinct.values(), key=indexes.order)
    if not current:
        raise _not_found(indexes, wanted, kinds)
    return _only(current, wanted)


def _preferring(matches: list[IndexedEntry], is_better: Callable[[IndexedEntry], bool]) -> list[IndexedEntry]:
    return list(filter(is_better, matches)) or matches


def _only(matches: list[IndexedEntry], wanted: str) -> IndexedEntry:
    if len(matches) == 1:
        return matches[0]
    ids = [found.id for found in matches]
    message = f"{len(ids)} entries are named {wanted!r}: {', '.join(ids[:_MAX_CHOICES_SHOWN])}."
    raise BabysitterError("ambiguous_entry", message, "Give one of their ids instead.", candidates=ids)


def find_process(indexes: Indexes, wanted: str) -> IndexedEntry:
    """Find a process as `find` does. Also accept `FILE#EXPORT`, and a file that is in no source."""
    from ..library.entries.reader import parse_entry, read_source

    if "#" in os.path.basename(wanted) and not os.path.isfile(absolute(wanted)):
        wanted = wanted.rpartition("#")[0]
    if not os.path.isfile(file := absolute(wanted)):
        return find(indexes, wanted, "process")
    if found := _at_path(indexes, wanted, ("process",)):
        return found
    text = read_source(file)[0]
    entry = parse_entry(file.name, text, "processes")
    if not entry and file.suffix[1:].lower() in CODE_TYPES:
        # The caller says that it is a process, whatever its function is called.
        entry = parse_entry(f"{file.stem}.js", f"/** @process */ {text}", "processes")
    if not entry:
        raise BabysitterError("not_a_process", f"{file} is not a process.", "Give a JavaScript or Python process.")
    return IndexedEntry(SearchSource("project", f"{file.parent.as_posix()}/", Folder(file.parent)), record_of(entry))


def find_shown(indexes: Indexes, wanted: str, kind: Kind | None) -> IndexedEntry:
    """Find an entry as `find` does. Also accept a process's file that is in no source."""
    is_code = wanted.rpartition(".")[2].lower() in CODE_TYPES and os.path.isfile(absolute(wanted))
    if is_code and kind in (None, "process") and not _at_id(indexes, wanted, ("process",)):
        return find_process(indexes, wanted)
    return find(indexes, wanted, kind)


def identity(found: IndexedEntry) -> object:
    """Return a key that is equal for copies of one entry, such as a skill in several harnesses' folders."""
    record = found.record
    return (record.kind, default_name(record.path), record.digest) if record.digest else found.id


def _at_id(indexes: Indexes, wanted: str, kinds: tuple[Kind, ...]) -> IndexedEntry | None:
    if wanted.startswith(BUNDLED_PREFIX):
        # This form also works while the bundled library is the active one, whose ids have no prefix.
        return _at_path(indexes, str(LIBRARY / wanted.removeprefix(BUNDLED_PREFIX)), kinds)
    for source in sorted(indexes.sources, key=lambda source: -len(source.prefix)):
        path = wanted.removeprefix(source.prefix)
        if wanted.startswith(source.prefix) and (found := _in_source(indexes, source, path, kinds)):
            return found
    return None


def _at_path(indexes: Indexes, wanted: str, kinds: tuple[Kind, ...]) -> IndexedEntry | None:
    if "\0" in wanted:
        return None
    for normalized in (os.path.normpath, os.path.realpath):
        file = Path(normalized(absolute(wanted)))
        for source in indexes.sources:
            root = normalized(source.content.root)
            path = file.relative_to(root).as_posix() if file.is_relative_to(root) else None
            if path and (found := _in_source(indexes, source, path, kinds)):
                return found
    return None


def _in_source(indexes: Indexes, source: SearchSource, path: str, kinds: tuple[Kind, ...]) -> IndexedEntry | None:
    """Look up a path in one source. A folder names a skill or an agent, and a process needs no suffix."""
    for suffixes in (("",), ("/SKILL.md", "/AGENT.md", ".js", ".py")):
        keys = (path_key(kind, path.rstrip("/") + suffix) for kind in kinds for suffix in suffixes)
        if found := [found for found in indexes.with_key(*keys) if found.source is source]:
            return _only(found, path)
    return None


def _not_found(indexes: Indexes, wanted: str, kinds: tuple[Kind, ...]) -> BabysitterError:
    ranking = Ranking(indexes, [parse_query(indexes, wanted[:1000])], set(), {})
    hits = [hit for kind in kinds for hit in ranking.best(kind, None, 3)]
    near = [hit.found.id for hit in sorted(hits, key=lambda hit: -hit.score)[:3]]
    suggestion = f"Did you mean {' or '.join(near)}? " if near else ""
    what = kinds[0] if len(kinds) == 1 else "entry"
    message = f"No {what} has the id, name or path {wanted[:300]!r}."
    hint = f"{suggestion}`{command('skill:discover', 'QUERY')}` searches."
    return BabysitterError("entry_not_found", message, hint)
