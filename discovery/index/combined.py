"""The indexes of all sources, seen as one."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from ...library.entries.entry import Kind
from .manifest import count_entries
from .open import Answer, open_index, rebuilding_if_damaged
from .records import IndexRecord
from .segment import Segment
from .source import Folder, SearchSource


class IndexedEntry(NamedTuple):
    source: SearchSource
    record: IndexRecord

    @property
    def id(self) -> str:
        return self.source.prefix + self.record.path

    @property
    def file(self) -> Path | None:
        content = self.source.content
        return content.root / self.record.path if isinstance(content, Folder) else None


class Indexes:
    def __init__(self, sources: list[SearchSource]) -> None:
        self.sources = sources
        self.segments: list[tuple[SearchSource, Segment]] = []
        self.skipped: list[str] = []
        """Why files were left out."""
        self.updated = False
        for source in sources:
            index = open_index(source.content)
            self.segments += [(source, segment) for segment in index.segments]
            self.skipped += sorted(index.manifest.header["skipped"].values())
            self.updated |= index.updated
        self.size = count_entries([segment.info for _, segment in self.segments])

    def order(self, found: IndexedEntry) -> tuple[int, str]:
        """Return the key that sorts by source and then by path. It also breaks ties between scores."""
        return self.sources.index(found.source), found.record.path

    def with_key(self, *keys: str) -> list[IndexedEntry]:
        found = [
            IndexedEntry(source, segment.record(number))
            for source, segment in self.segments
            for number in {number for key in keys for number in segment.with_key(key)}
        ]
        return sorted(found, key=self.order)

    def listed(self, kind: Kind, key: str | None) -> Iterator[IndexedEntry]:
        """Yield every entry of a kind in order, or only those that have `key`."""

        def by_path(segment: Segment) -> Iterator[tuple[str, IndexRecord]]:
            wanted = segment.with_key(key) if key else None
            if wanted is None or wanted:
                numbered = segment.by_path(kind)
                yield from ((path, segment.record(n)) for path, n in numbered if wanted is None or n in wanted)

        for source in [source for source in self.sources if not source.is_fallback]:
            lists = [by_path(segment) for owner, segment in self.segments if owner is source]
            yield from (IndexedEntry(source, record) for _, record in heapq.merge(*lists, key=lambda pair: pair[0]))


def consult(sources: list[SearchSource], question: Callable[[Indexes], Answer]) -> Answer:
    """Answer `question` from the sources' indexes, which are first brought up to date."""
    return rebuilding_if_damaged([source.content for source in sources], lambda: question(Indexes(sources)))
