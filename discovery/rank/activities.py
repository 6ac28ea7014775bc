"""Infer what kind of work a request asks for. A request names symptoms, while a process names its activity."""

from __future__ import annotations

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from ..text.analysis import is_meaningful, words

_HINT_VOTE = 0.35
_MOST_HINTS = 3
_USUAL_WORDS = 14
_OPENING_VOTE = 0.8
_RUNNER_UP_SHARE = 0.6
_MOST_WORDS = 60
"""Only the start of a long request is read, as it says what is wanted."""


class Activity(NamedTuple):
    topic: str
    """The words in which processes describe this work."""
    signs: str
    """Words that suggest it. A hyphen joins two neighbouring words."""
    hints: str = ""
    """Words that suggest it weakly."""
    openings: str = ""
    """Words that suggest it at the start of a request, as a command does."""
    needs_general_process: bool = False
    """Its requests are about the user's own project, so their nouns say little about the process."""


ACTIVITIES = {
    "feature": Activity(
        "feature implement tdd development lifecycle",
        "feature implement ticket be-able user-story should-be should-see should-get should-show",
        "add adding button page screen view tab endpoint form option flag toggle field ui new user admin filter sort "
        "export import upload download notification login signup dashboard support can should want need make give",
        "add implement build create let allow support put show send enable integrate hook wire",
        needs_general_process=True,
    ),
    "new application": Activity(
        "lifecycle full spec",
        "from-scratch greenfield mvp build-me new-app side-project",
        "app prototype",
        "scaffold bootstrap",
        needs_general_process=True,
    ),
    "bug": Activity(
        "debug bugfix bug diagnosis root",
        "bug bugfix debug debugging fix crash crashed crashing broken broke exception traceback stacktrace stack-trace "
        "segfault panic undefined nan nil null hang hanging freeze stuck deadlock reproduce troubleshoot wrong "
        "incorrect not-working t-work doesnt-work stopped-working does-nothing off-by race-condition no-longer glitch",
        "error fail failed failing failure why doesn doesnt isn isnt won wont cant cannot not keeps sometimes randomly "
        "intermittent twice blank empty missing returns throws shows says gets when after since but is are still exits "
        "404 500 401 403 stopped instead never only even regression leak duplicate stale timeout investigate",
        "fix why",
        needs_general_process=True,
    ),
    "review": Activity(
        "review code reviewer",
        "code-review review-this review-my review-pr diff my-change look-over",
        "review feedback critique eyes pr pull-request my-code my-branch sanity",
        "review",
        needs_general_process=True,
    ),
    "testing": Activity(
        "test coverage unit add",
        "coverage unit-test write-test add-test no-test untested",
        "test pytest jest vitest junit",
    ),
    "flaky test": Activity("flaky flakiness test", "flaky flakiness flake", "random intermittent"),
    "refactoring": Activity(
        "refactor code restructure",
        "refactor refactoring simplify dedupe duplicated-code duplicate-code dead-code clean-up cleanup tidy spaghetti "
        "tech-debt overengineered untangle copy-paste copy-pasted split-it break-it god-class",
        "messy unused mess lines readable unreadable class function module",
        "rename extract split",
    ),
    "dependencies": Activity(
        "dependency update outdated",
        "bump outdated dependencies deps dependabot renovate",
        "packages libraries latest",
    ),
    "upgrade": Activity("upgrade version framework language", "upgrade upgrading eol", "migrate deprecated", "migrate"),
    "incident": Activity(
        "incident response severity outage",
        "incident outage is-down are-down went-down hotfix pager paged sev1 p0 502 503 504",
        "prod production urgent asap right-now",
    ),
    "postmortem": Activity("postmortem incident documentation", "postmortem post-mortem"),
    "performance": Activity(
        "performance optimize bottleneck",
        "slow slower sluggish laggy faster speed-up too-long takes-forever",
        "takes seconds latency performance cpu p95 p99",
    ),
    "security": Activity(
        "security audit vulnerability codebase",
        "security-hole security-review security-audit security-issue vulnerable cve xss csrf owasp",
        "security secure injection exploit",
    ),
    "build failure": Activity(
        "build failure ci fix",
        "is-red ci-fail ci-is build-fail failing-build broken-build failing-ci",
        "ci pipeline",
    ),
    "documentation": Activity("documentation docs guide", "readme docstring write-docs", "docs", "document"),
    "explanation": Activity(
        "codebase understand map research",
        "this-codebase the-codebase walk-me",
        "codebase repo understand",
        "explain",
    ),
    "release": Activity(
        "release lifecycle version changelog",
        "changelog release-note new-version a-release",
        "release tag publish",
        "release ship",
    ),
}
_BEFORE_A_COMMAND = "please can could would you we i d like to lets s help me us just hey ok so"


def activities_in(phrasings: list[str]) -> dict[str, float]:
    """Return the one or two likeliest activities, each with a confidence of at most 1."""
    votes: Counter[str] = Counter()
    for phrasing in phrasings:
        votes.update(_votes(words(phrasing)[:_MOST_WORDS]))
    best = max(votes.values(), default=0)
    likely = {name: vote for name, vote in votes.most_common(2) if vote and vote >= _RUNNER_UP_SHARE * best}
    return {name: min(best, 1) * vote / best for name, vote in likely.items()}


def cue_share(text: str, activity: str) -> float:
    """Return the share of the words of `text` that only suggest the activity, such as all of "review my code"."""
    cues = set(f"{ACTIVITIES[activity].signs} {ACTIVITIES[activity].hints}".replace("-", " ").split())
    meant = list(filter(is_meaningful, words(text)))
    return sum(word in cues for word in meant) / max(len(meant), 1)


def _votes(typed: list[str]) -> dict[str, float]:
    said = {*typed, *map("-".join, pairwise(typed))}
    said |= {cue.removesuffix(plural) for cue in said for plural in ("s", "es")}
    if any(word.endswith(("error", "exception")) and word != "error" for word in typed):
        said.add("exception")
    opening = next((word for word in typed if word not in _BEFORE_A_COMMAND.split()), "")
    # A long text has hints by chance, and enough words of its own to go by.
    hint_vote = _HINT_VOTE * min(1, _USUAL_WORDS / max(len(typed), 1)) ** 3
    return {
        name: len(said.intersection(activity.signs.split()))
        + hint_vote * min(len(said.intersection(activity.hints.split())), _MOST_HINTS)
        + _OPENING_VOTE * (opening in activity.openings.split())
        for name, activity in ACTIVITIES.items()
    }
