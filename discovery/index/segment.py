"""Read one segment of an index: a Whoosh index that is written once and never changed."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ...library.entries.entry import Kind
from .manifest import DELETED, LETTERS, VOCABULARY, DamagedIndex, SegmentInfo, numbers_with
from .records import IndexRecord, path_key
from .segment_files import SegmentFiles, TermInfo

_MAX_REMEMBERED_TERMS = 5000


class _Reading(NamedTuple):
    """Raise `DamagedIndex` if the block fails. Whoosh's files have no checksums, so damage can cause any error."""

    folder: Path

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        # The system's errors, such as too many open files, are not damage.
        if isinstance(error, Exception) and not isinstance(error, OSError):
            raise DamagedIndex(self.folder, error) from error


class Segment:
    """Entries are known by their number in the segment. Those that `info` lists as deleted never show."""

    def __init__(self, place: Path, info: SegmentInfo) -> None:
        self.info = info
        self._deleted = set(numbers_with(info, DELETED))
        self._reading = _Reading(place / info["name"])
        with self._reading:
            self._files = SegmentFiles(place / info["name"], len(info["kinds"]))
        self.has_open_files = self._files.are_open
        self._terms: dict[tuple[str, str], TermInfo | None] = {}
        self._postings: dict[tuple[str, str], dict[int, float]] = {}
        self._numbers: dict[Kind, list[int]] = {}
        self._records: dict[int, IndexRecord] = {}
        self.topic_scores: dict[str, dict[int, float]] = {}
        """A cache for the ranking, which lasts as long as the segment."""

    def postings(self, term: str, field: str = "text") -> dict[int, float]:
        """Return the term's weight in each entry that has it."""
        if (field, term) not in self._postings:
            found = self._term(field, term)
            self._postings[field, term] = self._read_postings(found) if found else {}
        return self._postings[field, term]

    def all_postings(self, field: str, prefix: str = "") -> Iterator[tuple[str, dict[int, float]]]:
        """Yield each term that begins with `prefix`, in order, with its postings."""
        with self._reading:
            terms = list(self._files.terms_from(field, prefix))
        return ((term, self._read_postings(found)) for term, found in terms)

    def frequency(self, term: str) -> int:
        """Count the entries that have the term."""
        if self._deleted:
            return len(self.postings(term))
        found = self._term("text", term)
        return found.entries if found else 0

    def terms_from(self, prefix: str, weight: float) -> list[str]:
        """List the terms that begin with `prefix` and have at least that weight in some entry."""
        with self._reading:
            heavy = {
                term: found for term, found in self._files.terms_from("text", prefix) if found.max_weight >= weight
            }
        self._terms |= {("text", term): found for term, found in heavy.items()}
        if self._deleted:
            return [term for term in heavy if max(self.postings(term).values(), default=0) >= weight]
        return list(heavy)

    def with_key(self, key: str) -> dict[int, float]:
        return self.postings(key, "key")

    def numbers_of(self, kind: Kind) -> list[int]:
        if kind not in self._numbers:
            self._numbers[kind] = numbers_with(self.info, LETTERS[kind])
        return self._numbers[kind]

    def record(self, number: int) -> IndexRecord:
        if number not in self._records:
            self._records[number] = IndexRecord._make(self.stored(number))
        return self._records[number]

    def stored(self, number: int) -> Any:
        """Return a document's stored value: an entry's record as a tuple, or a vocabulary."""
        with self._reading:
            return self._files.stored(number)

    def by_path(self, kind: Kind) -> Iterator[tuple[str, int]]:
        """Yield each entry's path and number, in order."""
        prefix = path_key(kind, "")
        return ((key[len(prefix) :], number) for key, found in self.all_postings("key", prefix) for number in found)

    def words(self, length: int) -> str:
        """Return the words of this length in the entries' texts, each on its own line."""
        return "".join(vocabulary.get(length, "") for vocabulary in self._vocabularies)

    @cached_property
    def _vocabularies(self) -> list[dict[int, str]]:
        return list(map(self.stored, numbers_with(self.info, VOCABULARY)))

    def _term(self, field: str, term: str) -> TermInfo | None:
        if len(self._terms) > _MAX_REMEMBERED_TERMS:
            self._terms.clear()
            self._postings.clear()
        if (field, term) not in self._terms:
            with self._reading:
                self._terms[field, term] = self._files.term(field, term)
        return self._terms[field, term]

    def _read_postings(self, term: TermInfo) -> dict[int, float]:
        with self._reading:
            weights = self._files.postings(term)
            if next(reversed(weights)) >= len(self.info["kinds"]):
                raise IndexError("a posting names no entry")
        for number in self._deleted and self._deleted.intersection(weights):
            del weights[number]
        return weights
