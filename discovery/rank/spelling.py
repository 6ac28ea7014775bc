"""Correct the spelling of a word that neither an entry nor the dictionary has."""

from __future__ import annotations

import re
from collections.abc import Callable

from whoosh.support.levenshtein import damerau_levenshtein

from ..index.combined import Indexes
from ..text.analysis import is_meaningful
from ..text.dictionary import is_real_word

_SHORTEST = 4
_LONG_ENOUGH_FOR_ANY_EDIT = 6
_LONG_ENOUGH_FOR_TWO_EDITS = 8
_VOWELS_ALIKE = str.maketrans("eiouy", "aaaaa")


def correction(indexes: Indexes, word: str, frequency: Callable[[str], int]) -> str | None:
    """Find the nearest word, or two that were run together. Among equals, choose the one that most entries have."""
    if len(word) < _SHORTEST or is_real_word(word):
        return None

    def words(length: int) -> str:
        return "".join(segment.words(length) for _, segment in indexes.segments)

    edits = 2 if len(word) >= _LONG_ENOUGH_FOR_TWO_EDITS else 1
    # People seldom get both of the first two letters wrong. Whoosh's own corrector looks at every word, slowly.
    start = re.compile(rf"\n((?:{word[0]}|.?{word[1]}).+)")
    lengths, letters = range(len(word) - edits, len(word) + edits + 1), set(word)
    alike = {other for length in lengths for other in start.findall(words(length))}
    near = [other for other in alike if len(letters.symmetric_difference(other)) <= edits + 1 and is_meaningful(other)]
    distances = {other: damerau_levenshtein(word, other, edits) for other in near}
    # The vocabulary may still hold the words of deleted entries.
    choices = [
        (distance, other[0] != word[0], -frequency(other), other)
        for other, distance in distances.items()
        if distance <= edits and _could_be_meant(word, other) and frequency(other)
    ]
    for cut in range(3, len(word) - 2):
        halves = word[:cut], word[cut:]
        if all(is_meaningful(half) and f"\n{half}\n" in words(len(half)) and frequency(half) for half in halves):
            choices.append((1, True, -min(map(frequency, halves)), " ".join(halves)))
    return min(choices)[-1] if choices else None


def _could_be_meant(typed: str, other: str) -> bool:
    """Tell whether a near word is a likely correction. Most short names, such as `deno`, are near some word."""
    if len(typed) >= _LONG_ENOUGH_FOR_TWO_EDITS or (len(typed) >= _LONG_ENOUGH_FOR_ANY_EDIT and typed[0] == other[0]):
        return True
    dropped = len(typed) < len(other)
    swapped_or_doubled = set(typed) == set(other)
    return dropped or swapped_or_doubled or typed.translate(_VOWELS_ALIKE) == other.translate(_VOWELS_ALIKE)
