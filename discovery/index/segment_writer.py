"""Write one segment of an index, from entries or from other segments."""

from __future__ import annotations

import os
import pickle
import zlib
from array import array
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from functools import partial
from operator import sub
from pathlib import Path

from whoosh.codec.whoosh3 import WHOOSH3_HEADER_MAGIC, W3Codec, W3Segment
from whoosh.columns import VarBytesColumn
from whoosh.fields import STORED, FieldType, Schema
from whoosh.filedb.filestore import RamStorage
from whoosh.filedb.filetables import OrderedHashWriter
from whoosh.formats import Existence
from whoosh.index import TOC

from ...library.entries.entry import Entry
from ..text.analysis import vocabulary
from .manifest import DELETED, LETTERS, VOCABULARY, SegmentInfo, seal_of
from .records import keys_of, record_of
from .segment import Segment
from .segment_files import (
    BLOCK_START,
    FIELDS,
    INDEX_NAME,
    POSTINGS_FILE,
    SEGMENT_ID,
    STORED_FILE,
    TERM_INFO,
    TERMS_FILE,
    term_key,
)
from .weights import analyse


def write_segment(place: Path, entries: Iterable[tuple[Entry, int]]) -> SegmentInfo | None:
    """Index entries, each with its file's digest. Return None if there are none."""
    draft = _Draft()
    texts, keys = draft.postings["text"], draft.postings["key"]
    seen: set[bytes] = set()
    for entry, digest in entries:
        record = record_of(entry, digest)
        number = draft.add_document(LETTERS[entry.kind], tuple(record))
        weights, written = analyse(entry)
        for term, weight in weights.items():
            pairs = texts[term]
            pairs.append(number)
            pairs.append(weight)
        for key in keys_of(record):
            keys[key].extend((number, 1))
        seen.update(written)
    if not draft.kinds:
        return None
    draft.add_document(VOCABULARY, vocabulary(seen))
    return draft.save(place)


def merge_segments(place: Path, segments: list[SegmentInfo]) -> SegmentInfo:
    draft = _Draft()
    for info in segments:
        segment = Segment(place, info)
        kept = [(number, letter) for number, letter in enumerate(info["kinds"]) if letter != DELETED]
        renumbered = {number: draft.add_document(letter, segment.stored(number)) for number, letter in kept}
        for field, postings in draft.postings.items():
            for term, weights in segment.all_postings(field):
                for number, weight in weights.items():
                    postings[term].extend((renumbered[number], int(weight)))
    return draft.save(place)


class _Draft:
    """A segment in memory. Whoosh's own writer takes one posting at a time, which doubles the time to index."""

    def __init__(self) -> None:
        self.kinds: list[str] = []
        self.documents: list[bytes] = []
        self.postings: dict[str, dict[str, array[int]]] = {field: defaultdict(partial(array, "I")) for field in FIELDS}
        """By field and term: each document's number, followed by the term's weight there."""

    def add_document(self, letter: str, stored: object) -> int:
        """Add a document of the kind that `letter` stands for, and return its number."""
        self.kinds.append(letter)
        # Whoosh expects zlib's format. Level 0 only wraps the bytes, which is the quickest to write and to read.
        self.documents.append(zlib.compress(pickle.dumps({"stored": stored}), level=0))
        return len(self.kinds) - 1

    def save(self, place: Path) -> SegmentInfo:
        storage = RamStorage()
        self._save_documents(storage)
        self._save_postings(storage)
        # The terms are already analysed, and a posting holds only a weight.
        schema = Schema(stored=STORED(), **{field: FieldType(Existence(), None) for field in FIELDS})  # pyright: ignore[reportArgumentType]
        TOC(schema, [W3Segment(W3Codec(), INDEX_NAME, len(self.kinds), SEGMENT_ID)], 1).write(storage, INDEX_NAME)
        folder = place / os.urandom(8).hex()
        folder.mkdir(parents=True)
        for name, content in storage.files.items():
            (folder / name).write_bytes(content)
        return SegmentInfo(name=folder.name, seal=seal_of(folder), kinds="".join(self.kinds))

    def _save_documents(self, storage: RamStorage) -> None:
        with storage.create_file(STORED_FILE) as file:
            column = VarBytesColumn(allow_offsets=False).writer(file)
            for number, document in enumerate(self.documents):
                column.add(number, document)
            column.finish(len(self.documents))

    def _save_postings(self, storage: RamStorage) -> None:
        by_key = {term_key(field, term): pairs for field in FIELDS for term, pairs in self.postings[field].items()}
        with (
            closing(OrderedHashWriter(storage.create_file(TERMS_FILE))) as terms,
            storage.create_file(POSTINGS_FILE) as postings,
        ):
            terms.extras["fieldmap"] = FIELDS
            offset = 0
            for key in sorted(by_key):
                pairs = by_key[key].tolist()
                block, info = _encode_postings(pairs[::2], bytes(pairs[1::2]), offset)
                postings.write(block)
                terms.add(key, info)
                offset += len(block)


def _encode_postings(numbers: list[int], weights: bytes, offset: int) -> tuple[bytes, bytes]:
    """Return a term's postings as one uncompressed block, and its `TermInfo` for a block that starts at `offset`."""
    count, heaviest = len(numbers), max(weights)
    gaps = list(map(sub, numbers, [0, *numbers]))
    # The zeros stand for no compression, and for the fields' lengths, which the weights already account for.
    content = pickle.dumps((count, numbers[-1], heaviest, 0, 0, 0)) + pickle.dumps((gaps, weights, None))
    block = BLOCK_START.pack(WHOOSH3_HEADER_MAGIC, -len(content)) + content
    return block, TERM_INFO.pack(
        False, sum(weights), count, 0, 0, heaviest, numbers[0], numbers[-1], offset, len(block)
    )
