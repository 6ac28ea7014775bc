"""Judge how well each process suits the job, whatever words it shares with the request."""

from __future__ import annotations

from ...library.entries.entry import missing_imports
from ..index.combined import IndexedEntry
from ..index.records import GENERAL_KEY
from ..index.segment import Segment
from ..index.weights import FULL_WEIGHT
from ..text.analysis import terms
from .activities import ACTIVITIES

_ACTIVITY_WORTH = 1.05
_GENERAL_WORTH = 1.3
_SPECIAL_WORTH = 0.5
"""Like `_GENERAL_WORTH`, it replaces `_ACTIVITY_WORTH` where the activity needs a general-purpose process."""
_LEAST_SCORE = 0.04
"""Below this, an entry only mentions the activity."""
_UNFIT_SHARE = 0.5
_EMPTY_SHARE = 0.9
"""An agent can still work from a task's title and arguments."""


def activity_scores(segment: Segment, activities: dict[str, float]) -> dict[int, float]:
    """Score a segment's processes by how much they are about one of the activities, which come with a confidence."""
    scores: dict[int, float] = {}
    for name, confidence in activities.items():
        activity = ACTIVITIES[name]
        general, worth = {}, _ACTIVITY_WORTH
        if activity.needs_general_process:
            general, worth = segment.with_key(GENERAL_KEY), _SPECIAL_WORTH
        if name not in segment.topic_scores:
            segment.topic_scores[name] = _topic_scores(segment, activity.topic)
        for number, score in segment.topic_scores[name].items():
            weighted = score * confidence * (_GENERAL_WORTH if number in general else worth)
            if weighted > scores.get(number, _LEAST_SCORE):
                scores[number] = weighted
    return scores


def _topic_scores(segment: Segment, topic: str) -> dict[int, float]:
    # A topic's first words say the most. Squaring a weight favours a name over a mention.
    shares = {term: 1 / place for place, term in enumerate(terms(topic), 2)}
    sums: dict[int, float] = {}
    for term, share in shares.items():
        factor = share / sum(shares.values()) / FULL_WEIGHT**2
        for number, weight in segment.postings(term).items():
            sums[number] = sums.get(number, 0) + weight**2 * factor
    return {number: sums[number] for number in segment.numbers_of("process") if number in sums}


def serving_share(found: IndexedEntry) -> float:
    """Return the share of its score that an entry keeps. A process that cannot serve this project keeps less."""
    details = found.record.details
    if details.get("noProcess") or ("imports" in details and found.file and missing_imports(found.file, details)):
        return _UNFIT_SHARE
    # The user's own process may well be tied to their own repository.
    if details.get("tiedTo") and found.source.origin not in ("project", "user"):
        return _UNFIT_SHARE
    return _EMPTY_SHARE if details.get("emptyPrompts") else 1
