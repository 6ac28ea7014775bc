"""Rank entries for all of a query's phrasings, and processes also by how well they suit the job."""

from __future__ import annotations

import heapq
from itertools import chain
from typing import NamedTuple

from ...library.entries.entry import Kind
from ..index.combined import IndexedEntry, Indexes
from ..index.records import IndexRecord, keys_of, name_key
from ..index.relations import successor_of
from .activities import cue_share
from .job import activity_scores, serving_share
from .lexical import Phrasing
from .query import Query
from .term_scores import score_term

_RESCORED = 20
_EXACT_NAME_BONUS = 0.5
_PROFILE_BONUS = 0.02
"""The most that a profile can change a score, as a share of it."""
_DEPRECATED_SHARE = 0.95
CHANCE_EVIDENCE = 1.0
"""Unrelated entries often reach this much `evidence`."""
_SURE_EVIDENCE = 1.6
_ONLY_CUES_WEIGHT = 2.5


class Hit(NamedTuple):
    found: IndexedEntry
    score: float
    terms: dict[str, str | None]
    """The query's terms that the entry has, each with the synonym that stands for it there, if any."""
    suits_activity: bool = False
    """Much of the score is for the activity that the query suggests."""


class Ranking:
    def __init__(self, indexes: Indexes, queries: list[Query], profile: set[str], activities: dict[str, float]) -> None:
        self.indexes, self.profile, self.activities = indexes, profile, activities
        synonyms = {term: query.synonyms.get(term, {}) for query in queries for term in query.weights}
        self.term_scores = {term: score_term(indexes, term, others) for term, others in synonyms.items()}
        # Each phrasing is scored apart, so that a long one does not drown a short one.
        self.phrasings = [Phrasing(query, self.term_scores) for query in queries if query.weights]
        self.names = [query.text for query in queries]
        self.sums = [[0.0] * len(segment.info["kinds"]) for _, segment in indexes.segments]
        for position, sums in enumerate(self.sums):
            for phrasing in self.phrasings:
                phrasing.add_scores(sums, position, 1 / len(self.phrasings))

    def best(self, kind: Kind, key: str | None, limit: int | None) -> list[Hit]:
        """Return the best `limit` entries and their ties, best first. With `key`, only entries that have it count."""
        eligible = [self._eligible(position, kind, key) for position in range(len(self.sums))]
        by_job = self._job_scores(eligible) if kind == "process" else [{} for _ in eligible]
        by_name = [self._name_scores(position, kind) if numbers else {} for position, numbers in enumerate(eligible)]
        scores = list(map(_added, eligible, self.sums, by_job, by_name))

        # Cutting at a score rather than a count keeps ties together, whatever order the index holds them in.
        leading = _nth_best(scores, _RESCORED)
        floor = leading if limit else 0
        if limit and limit > _RESCORED:
            floor = _nth_best(scores, limit)
        hits: dict[str, Hit] = {}
        for position, (source, segment) in enumerate(self.indexes.segments):
            for number, score in _at_least(floor, eligible[position], scores[position]):
                found = IndexedEntry(source, segment.record(number))
                for_job = by_job[position].get(number, 0)
                if score >= leading:
                    for_name = by_name[position].get(number, 0)
                    score = self._full_score(position, number, found.record) + for_job + for_name
                terms = {
                    term: scored.synonyms[position].get(number)
                    for term, scored in self.term_scores.items()
                    if number in scored.weights[position]
                }
                hits[found.id] = Hit(found, score * serving_share(found), terms, for_job > score / 3)
        _put_successors_first(self.indexes, hits, key)
        return sorted(hits.values(), key=lambda hit: (-hit.score, self.indexes.order(hit.found)))

    def evidence(self, score: float) -> float:
        """Weigh a score, which is a share of the query. The same share of more words is less likely to be chance."""
        return score * len(self.term_scores) ** 0.5

    def _eligible(self, position: int, kind: Kind, key: str | None) -> list[int]:
        """List the entries of a segment that may be results."""
        source, segment = self.indexes.segments[position]
        if source.is_fallback and kind != "process":
            return []
        numbers = segment.numbers_of(kind)
        return list(filter(segment.with_key(key).__contains__, numbers)) if key else numbers

    def _name_scores(self, position: int, kind: Kind) -> dict[int, float]:
        segment = self.indexes.segments[position][1]
        named = [number for name in self.names for number in segment.with_key(name_key(kind, name))]
        return dict.fromkeys(named, _EXACT_NAME_BONUS / len(self.names))

    def _job_scores(self, eligible: list[list[int]]) -> list[dict[int, float]]:
        """Score processes for the activity. The better some process matches the words, the less this counts."""
        if not self.activities:
            return [{} for _ in eligible]
        weight = 1
        if len(self.names) == 1:
            # The words of "production is down" say nothing beyond the activity.
            only_cues = cue_share(self.names[0], next(iter(self.activities))) ** 3
            weight = max(self._doubt(eligible), _ONLY_CUES_WEIGHT * only_cues)
        activities = {name: confidence * weight for name, confidence in self.activities.items() if weight}
        return [activity_scores(segment, activities) for _, segment in self.indexes.segments]

    def _doubt(self, eligible: list[list[int]]) -> float:
        """Tell how likely it is, from 0 to 1, that the best match of a bare request's words is a coincidence."""
        segments = self.indexes.segments
        # The bundled processes must not change the order of another library's.
        own = [[] if source.is_fallback else numbers for (source, _), numbers in zip(segments, eligible, strict=True)]
        by_words = list(map(_added, own, self.sums))
        best = _nth_best(by_words, 1)
        scores = [
            self._full_score(position, number, segment.record(number))
            for position, (_, segment) in enumerate(segments)
            for number, _ in _at_least(best, own[position], by_words[position])
        ]
        doubt = (_SURE_EVIDENCE - self.evidence(max(scores, default=0))) / (_SURE_EVIDENCE - CHANCE_EVIDENCE)
        return min(1, max(doubt, 0))

    def _full_score(self, position: int, number: int, record: IndexRecord) -> float:
        score = 0.0
        for phrasing in self.phrasings:
            score += phrasing.full_score(position, number, record) / len(self.phrasings)
        if not self.profile:
            return score
        liked = len(self.profile.intersection(record.name_terms)) * 2
        liked += len(self.profile.intersection(record.description_terms))
        return score * (1 + _PROFILE_BONUS * liked / (liked + 1))


def _added(numbers: list[int], sums: list[float], *bonuses: dict[int, float]) -> list[float]:
    """List the scores of some of a segment's entries, with their bonuses."""
    if any(bonuses):
        sums = sums.copy()
    for bonus in bonuses:
        for number, score in bonus.items():
            sums[number] += score
    return list(map(sums.__getitem__, numbers))


def _nth_best(scores: list[list[float]], count: int) -> float:
    """Return the score at that rank, or the lowest if fewer entries match."""
    return min(heapq.nlargest(count, filter(None, chain.from_iterable(scores))), default=0)


def _at_least(floor: float, numbers: list[int], scores: list[float]) -> list[tuple[int, float]]:
    return [(number, score) for number, score in zip(numbers, scores, strict=True) if score >= floor and score]


def _put_successors_first(indexes: Indexes, hits: dict[str, Hit], key: str | None) -> None:
    """Give each deprecated entry's score to its successor, and rank the entry just below that."""
    earned = {id: hit.score for id, hit in hits.items() if hit.found.record.details.get("deprecated")}
    hits |= {id: hits[id]._replace(score=0) for id in earned}
    for id, score in earned.items():
        chain = {id: hits[id].found}
        while (after := successor_of(indexes, list(chain.values())[-1])) and after.id not in chain:
            chain[after.id] = after
        for found in reversed(chain.values()):
            score *= _DEPRECATED_SHARE if found.record.details.get("deprecated") else 1
            known = hits.get(found.id, Hit(found, 0, {}))
            if known.score < score and (not key or key in keys_of(found.record)):
                hits[found.id] = known._replace(score=score)
