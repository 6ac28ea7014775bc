"""Run one search. For each kind, list the linked entries and then the best matches."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Literal, NamedTuple, NotRequired, TypedDict

from ..library.entries.entry import Kind
from .index.combined import IndexedEntry, Indexes
from .index.records import KINDS, category_key, keys_of
from .index.relations import uses
from .lookup import find_process, identity
from .rank.activities import activities_in
from .rank.query import parse_query
from .rank.ranking import CHANCE_EVIDENCE, Hit, Ranking
from .results import Match, item_of, summary_of, warn_about
from .text.analysis import terms

DEFAULT_LIMIT = 10
_ROOM_FOR_COPIES = 10
_GOOD_SCORE = 0.6
_LEAST_ACTIVITY_SCORE = 0.45

Fit = Literal["good", "weak", "none"]


class Request(NamedTuple):
    phrasings: list[str]
    kinds: tuple[Kind, ...]
    category: str | None
    limit: int | None
    """None gives `DEFAULT_LIMIT`, or every linked entry if those are more."""
    everything: bool
    process: str | None
    profile: list[str]


class Discovery(TypedDict):
    skills: list[Match]
    agents: list[Match]
    processes: list[Match]
    plugins: list[Match]
    summary: str
    """The skills and agents on one line, or the other kinds if there are none."""
    cached: bool
    """No index had to be updated."""
    corrections: dict[str, str]
    """Each misspelt word, and what was searched for instead."""
    fit: NotRequired[Fit]
    """With a query: `weak` if even the best result may match by chance, and `none` if there is no result."""


def search(indexes: Indexes, request: Request) -> Discovery:
    process = find_process(indexes, request.process) if request.process else None
    queries = [parse_query(indexes, text) for text in request.phrasings]
    if process and not queries:
        record = process.record
        queries = [parse_query(indexes, f"{record.name} {record.description} {record.category}", correct=False)]
    key = category_key(request.category) if request.category else None
    named = uses(indexes, process)[0] if process else []
    named = [found for found in named if not key or key in keys_of(found.record)]
    profile = set(terms(" ".join(request.profile)))
    activities = activities_in(request.phrasings) if "process" in request.kinds else {}
    ranking = Ranking(indexes, queries, profile, activities) if queries else None
    spelled = {term: word for query in reversed(queries) for term, word in query.spelled.items()}

    lists: dict[Kind, list[Match]] = {kind: [] for kind in KINDS}
    shown: list[Hit] = []
    for kind in request.kinds:
        linked = {found.id: found for found in named if found.record.kind == kind}
        limit = request.limit or max(DEFAULT_LIMIT, len(linked))
        if request.everything:
            limit = None
        if ranking:
            hits: Iterable[Hit] = _enough_hits(ranking, kind, key, limit)
            top = max([1.0, *(hit.score for hit in hits)])
            hits = chain((Hit(found, top, {}) for found in linked.values()), hits)
        else:
            hits = (Hit(found, 0, {}) for found in indexes.listed(kind, key))
        for hit in islice(_distinct(hits, process, is_listing=not ranking), limit):
            match = Match(**item_of(indexes, hit.found), score=round(hit.score, 4))
            if hit.found.id in linked:
                match["linked"] = True
            elif queries:
                match["matched"] = _explanation(hit, spelled, activities)
            lists[kind].append(match)
            shown.append(hit)
    warn_about(indexes, [hit.found for hit in shown])
    result = Discovery(
        skills=lists["skill"],
        agents=lists["agent"],
        processes=lists["process"],
        plugins=lists["plugin"],
        summary=summary_of(lists["skill"] + lists["agent"] or lists["process"] + lists["plugin"]),
        cached=not indexes.updated,
        corrections={typed: meant for query in queries for typed, meant in query.corrections.items()},
    )
    if ranking and request.phrasings:
        result["fit"] = _fit(ranking, shown)
    return result


def _enough_hits(ranking: Ranking, kind: Kind, key: str | None, limit: int | None) -> list[Hit]:
    """Return the best hits, and so many that more than `limit` remain without their copies."""
    if not limit:
        return ranking.best(kind, key, None)
    wanted = limit + _ROOM_FOR_COPIES
    while True:
        hits = ranking.best(kind, key, wanted)
        if len(hits) < wanted or len({identity(hit.found) for hit in hits}) > limit:
            return hits
        wanted *= 4


def _fit(ranking: Ranking, hits: list[Hit]) -> Fit:
    if not hits:
        return "none"
    if any(hit.suits_activity and hit.score >= _LEAST_ACTIVITY_SCORE for hit in hits):
        return "good"
    # A word that no entry has takes no part in a score, but is still something that was asked for.
    asked = set(terms(" ".join(ranking.names)))
    known_share = len(asked.intersection(ranking.term_scores)) / max(len(asked), 1)
    best = max(hit.score for hit in hits) * known_share**2
    return "good" if best >= _GOOD_SCORE or ranking.evidence(best) >= CHANCE_EVIDENCE else "weak"


def _distinct(hits: Iterable[Hit], process: IndexedEntry | None, *, is_listing: bool) -> Iterator[Hit]:
    """Leave out `process`, and all but the first of several copies. A listing still has every file of a library."""
    seen = {identity(process)} if process else set()
    for hit in hits:
        if is_listing and hit.found.source.origin == "library":
            yield hit
        elif identity(hit.found) not in seen:
            seen.add(identity(hit.found))
            yield hit


def _explanation(hit: Hit, spelled: dict[str, str], activities: dict[str, float]) -> dict[str, list[str]]:
    record, places = hit.found.record, {"name": [], "description": [], "text": [], "synonyms": []}
    for term, synonym in hit.terms.items():
        word = spelled[term]
        if term in record.name_terms:
            places["name"].append(word)
        elif term in record.description_terms:
            places["description"].append(word)
        elif synonym:
            places["synonyms"].append(f"{synonym} for {word}")
        else:
            places["text"].append(word)
    places["activity"] = list(activities) if hit.suits_activity else []
    return {place: words for place, words in places.items() if words}
