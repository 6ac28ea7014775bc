"""Weigh each term of an entry. This is the half of BM25F that depends on no other entry.

Lengths are measured against constants, not against the index. So a weight means the same in every source, and an
index that was updated file by file ranks exactly like a fresh one.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from ...library.entries.entry import Entry
from ...library.entries.paths import area_of, default_name
from ..text.analysis import count_terms, pieces, words

FULL_WEIGHT = 250
MAX_INDEXED_CHARACTERS = 200_000
_OPENING_CHARACTERS = 1500
_SHORTEST_LENGTH = 0.5
_SATURATION = 2.0
_REPEATS = 0.85
"""Below 1, so that each repeat of a term within a field adds less."""
_QUOTED_OR_COMMENT = re.compile(r"""'[^'\n]*+'|`[^`]*+`|/\*\*.*?(?:\*/|\Z)|\"\"\".*?\"\"\"|"[^"\n]*+\"""", re.DOTALL)


class _Field(NamedTuple):
    boost: float
    usual_length: int
    length_matters: float


_NAME = _Field(3, 3, 0.5)
_DESCRIPTION = _Field(2.5, 17, 0.7)
_AREA = _Field(1, 2, 0)
_TAGS = _Field(0.35, 17, 0.85)
_HEADINGS = _Field(0.3, 30, 0.85)
_OPENING = _Field(0.25, 150, 0)
_EXAMPLES = _Field(0.15, 300, 0.5)
_PROSE = _Field(0.4, 280, 0.85)
_PROSE_IN_CODE = _Field(0.4, 800, 0.85)


class Analysed(NamedTuple):
    weights: dict[str, int]
    """By term, from 1 to `FULL_WEIGHT`."""
    written: list[bytes]
    """The `pieces` of the prose, from which the spelling corrector takes its words."""


def analyse(entry: Entry) -> Analysed:
    body, area = entry.body[:MAX_INDEXED_CHARACTERS], area_of(entry.path).rpartition("/")[2]
    if entry.kind == "process":
        # Take only strings and comments. Identifiers would double the index and blur the ranking.
        prose, examples = " ".join([text for text in _QUOTED_OR_COMMENT.findall(body) if " " in text]), ""
    else:
        blocks = body.split("```")
        prose, examples = " ".join(blocks[::2]), " ".join(blocks[1::2])
    texts = (
        (_PROSE_IN_CODE if entry.kind == "process" else _PROSE, prose),
        (_NAME, _once_each(f"{entry.name} {default_name(entry.path)}")),
        (_DESCRIPTION, entry.description),
        (_AREA, _once_each(f"{entry.category} {area}")),
        (_TAGS, " ".join([*entry.tags, entry.details.get("role", "")])),
        (_HEADINGS, " ".join(entry.headings)),
        (_OPENING, body[:_OPENING_CHARACTERS]),
        (_EXAMPLES, examples),
    )
    totals: dict[str, float] = {}
    so_far = totals.get
    written: list[bytes] = []
    for field, text in texts:
        found = pieces(text[:MAX_INDEXED_CHARACTERS])
        if field not in (_OPENING, _EXAMPLES):
            written += found
        counts = count_terms(found)
        # Without a floor, a mention in a one-line text would weigh as much as a name.
        length = max(counts.total() / field.usual_length, _SHORTEST_LENGTH)
        scale = field.boost / (1 + field.length_matters * (length - 1))
        for term, count in counts.items():
            totals[term] = so_far(term, 0) + count**_REPEATS * scale
    weights = {term: int(FULL_WEIGHT * total / (total + _SATURATION)) + 1 for term, total in totals.items()}
    return Analysed(weights, written)


def _once_each(text: str) -> str:
    return " ".join(dict.fromkeys(words(text)))
