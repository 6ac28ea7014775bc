"""Read the three data files of a Whoosh index, in the format of its standard codec.

Importing Whoosh's own reader takes longer than a search, and it steps through postings one at a time.
`tests/discovery/index/test_segment.py` checks that both give the same answers.
"""

from __future__ import annotations

import os
import pickle
import sys
import zlib
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache, partial
from io import BytesIO
from itertools import accumulate
from mmap import ACCESS_READ, mmap
from pathlib import Path
from struct import Struct
from typing import Any, NamedTuple

INDEX_NAME, SEGMENT_ID = "MAIN", "entries"
TERMS_FILE, POSTINGS_FILE, STORED_FILE = (f"{INDEX_NAME}_{SEGMENT_ID}.{end}" for end in ("trm", "pst", "_stored.col"))
FIELDS = {"key": 0, "text": 1}
"""The number by which the terms file knows each field."""
TERM_INFO = Struct("!BfIBBfIIqi")
BLOCK_START = Struct("!4si")
"""A tag, and the block's length. That is negative for a term's last block, which here is its only one."""

_LENGTHS = Struct("!ii")
"""Before each key of the terms file: the key's length and that of its `TermInfo`."""
_MAX_REMEMBERED_KEYS = 4096
_MAX_BYTES_IN_MEMORY = 128 * 1024


class TermInfo(NamedTuple):
    is_inlined: int
    total_weight: float
    entries: int
    min_length: int
    max_length: int
    max_weight: float
    first_number: int
    last_number: int
    offset: int
    """Like `length`, that of its postings in their file."""
    length: int


def term_key(field: str, term: str) -> bytes:
    return FIELDS[field].to_bytes(2) + term.encode(errors="surrogatepass")


class SegmentFiles:
    def __init__(self, folder: Path, documents: int) -> None:
        contents = [_contents_of(folder / name) for name in (TERMS_FILE, POSTINGS_FILE, STORED_FILE)]
        self._terms, self._postings, self._stored = contents
        self.are_open = mmap in map(type, contents)
        # The terms file ends in a pickled description, each key's position in the keys' order, and the size of both.
        size = int.from_bytes(self._terms[-4:])
        described = pickle.loads(self._terms[-4 - size : -4])
        self._positions = _array_before(self._terms, -4, described["indextype"], described["indexlen"])
        # Every binary search starts with the same keys.
        self._key_at = lru_cache(_MAX_REMEMBERED_KEYS)(partial(_key_at, self._terms))
        # The stored file ends in each document's length, and the type of those numbers.
        self._offsets = [0, *accumulate(_array_before(self._stored, -1, chr(self._stored[-1]), documents))]

    def term(self, field: str, term: str) -> TermInfo | None:
        key = term_key(field, term)
        rank = bisect_left(self._positions, key, key=self._key_at)
        if rank < len(self._positions) and self._key_at(self._positions[rank]) == key:
            return self._info_at(self._positions[rank], key)
        return None

    def terms_from(self, field: str, prefix: str) -> Iterator[tuple[str, TermInfo]]:
        """Yield the terms that begin with `prefix`, in order."""
        start = term_key(field, prefix)
        for rank in range(bisect_left(self._positions, start, key=self._key_at), len(self._positions)):
            key = self._key_at(self._positions[rank])
            if not key.startswith(start):
                return
            yield key[2:].decode(errors="surrogatepass"), self._info_at(self._positions[rank], key)

    def postings(self, term: TermInfo) -> dict[int, float]:
        """Return the term's weight in each document that has it."""
        block = BytesIO(self._postings[term.offset + BLOCK_START.size : term.offset + term.length])
        _summary = pickle.load(block)
        gaps, weights, _values = pickle.load(block)
        return dict(zip(accumulate(gaps), weights, strict=True))

    def stored(self, number: int) -> Any:
        return pickle.loads(zlib.decompress(self._stored[self._offsets[number] : self._offsets[number + 1]]))["stored"]

    def _info_at(self, position: int, key: bytes) -> TermInfo:
        return TermInfo._make(TERM_INFO.unpack_from(self._terms, position + _LENGTHS.size + len(key)))


def _key_at(terms: bytes | mmap, position: int) -> bytes:
    start = position + _LENGTHS.size
    return terms[start : start + _LENGTHS.unpack_from(terms, position)[0]]


def _contents_of(path: Path) -> bytes | mmap:
    """Map a file. A small one is read instead, so that many small sources keep no files open."""
    with open(path, "rb", buffering=0) as file:
        if os.fstat(file.fileno()).st_size <= _MAX_BYTES_IN_MEMORY:
            return file.readall()
        return mmap(file.fileno(), 0, access=ACCESS_READ)


def _array_before(contents: bytes | mmap, end: int, typecode: str, count: int) -> array[int]:
    numbers = array(typecode)
    numbers.frombytes(contents[end - count * numbers.itemsize : end])
    if sys.byteorder == "little":
        numbers.byteswap()
    return numbers
