"""Score entries for one phrasing: sum each term's scores, and add bonuses for phrases and coverage."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain, pairwise

from ..index.records import IndexRecord
from ..index.weights import FULL_WEIGHT
from ..text.phrases import has_pair, pair_code
from .query import Query
from .term_scores import TermScores

_PHRASE_BONUS = 0.2
_TEXT_PHRASE_BONUS = 0.4
_NAME_BONUS = 0.07
_COVERAGE_BONUS = 0.4
_SHORT_QUERY_TERMS = 10


class Phrasing:
    """Entries are known by their segment's position among all segments, and their number in it."""

    def __init__(self, query: Query, term_scores: Mapping[str, TermScores]) -> None:
        self.query = query
        self.term_scores = {term: term_scores[term] for term in query.weights}
        worth = {term: query.weights[term] * scored.worth for term, scored in self.term_scores.items()}
        total = sum(worth.values())
        self.shares = {term: value / total for term, value in worth.items()}
        self.phrases = {
            pair_code(a, b): (self.shares[a] * self.shares[b]) ** 0.5 for a, b in sorted(query.pairs) if a != b
        }

    def add_scores(self, sums: list[float], position: int, weight: float) -> None:
        """Add each entry's score without bonuses to `sums`."""
        for term, scored in self.term_scores.items():
            factor = weight * self.shares[term] / FULL_WEIGHT
            for number, strength in scored.weights[position].items():
                sums[number] += strength * factor

    def full_score(self, position: int, number: int, record: IndexRecord) -> float:
        """Return one entry's score with its bonuses, which is never below the score without them."""
        shares, name = self.shares, record.name_terms
        score = covered = 0.0
        for term, scored in self.term_scores.items():
            if strength := scored.weights[position].get(number):
                score += shares[term] * strength
                covered += shares[term]
        score /= FULL_WEIGHT
        if phrases := self.query.pairs.intersection(chain(pairwise(name), pairwise(record.description_terms))):
            score += _PHRASE_BONUS * sum(min(shares[first], shares[second]) for first, second in sorted(phrases))
        if sequence := record.sequence:
            score += _TEXT_PHRASE_BONUS * sum(
                [worth for pair, worth in self.phrases.items() if has_pair(sequence, pair)]
            )
        score *= 1 + _NAME_BONUS * (sum(map(shares.__contains__, name)) / max(len(name), 1)) ** 2
        # Only a long entry has most words of a long query, however little it fits.
        brevity = _SHORT_QUERY_TERMS / max(len(shares), _SHORT_QUERY_TERMS)
        return score * (1 + _COVERAGE_BONUS * brevity**2 * covered)
