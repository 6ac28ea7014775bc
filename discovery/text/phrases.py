"""Record which terms are neighbours in a text. Two bytes a term cost far less than an index of positions."""

from __future__ import annotations

import zlib

from .analysis import pieces, remembered, terms

MAX_PHRASED_CHARACTERS = 20_000


def sequence_of(text: str) -> bytes:
    return b"".join(map(_codes, pieces(text[:MAX_PHRASED_CHARACTERS])))


def pair_code(first: str, second: str) -> bytes:
    return _code(first) + _code(second)


def has_pair(sequence: bytes, pair: bytes) -> bool:
    """Tell whether a `pair_code` occurs in a `sequence_of`."""
    offset = sequence.find(pair)
    # An odd offset is in the middle of a term.
    while offset > 0 and offset % 2:
        offset = sequence.find(pair, offset + 1)
    return offset >= 0


@remembered
def _codes(piece: bytes) -> bytes:
    return b"".join(map(_code, terms(piece.decode())))


def _code(term: str) -> bytes:
    return zlib.crc32(term.encode()).to_bytes(4)[:2]
