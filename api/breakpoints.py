"""Keep standing rules for breakpoints, and see how past ones were answered."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, TypedDict

from ..core.errors import check_limit
from ..orchestration.breakpoints import rules
from ..orchestration.breakpoints.rules import Rule
from .arguments_runs import RunsDir
from .declaration import Arg, operation

if TYPE_CHECKING:
    from ..orchestration.breakpoints.decide import Advice
    from ..orchestration.breakpoints.history import BreakpointAnswer


class RuleAdded(TypedDict):
    success: bool
    rule: Rule
    totalRules: int


class RuleRemoved(TypedDict):
    success: bool
    """False if there is no rule with that id."""
    ruleId: str
    totalRules: int


class RuleList(TypedDict):
    rules: list[Rule]
    count: int


class BreakpointHistory(TypedDict):
    entries: list[BreakpointAnswer]
    count: int


@operation("breakpoint:approve-rule", "adds", example="'review.*' --note 'Reviews happen in the pull request'")
def add_rule(
    *,
    pattern: Annotated[str, Arg("A glob of ids, with optional tests: \"*(tags contains 'docs')\".", positional=True)],
    action: Annotated[str, Arg("auto-approve or never-auto-approve.")] = rules.APPROVE,
    source: Annotated[str | None, Arg("Who or what asked for the rule.")] = None,
    note: Annotated[str | None, Arg("Why the rule exists.")] = None,
) -> RuleAdded:
    """Add a rule that approves matching breakpoints, or keeps them for a person.

    Adding it twice keeps one.
    """
    rule, total = rules.add_rule(pattern, action, source, note)
    return {"success": True, "rule": rule, "totalRules": total}


@operation("breakpoint:remove-rule", "destroys", example="rule-1a2b3c4d")
def remove_rule(
    *, rule_id: Annotated[str, Arg("The id that breakpoint:list-rules shows.", positional=True)]
) -> RuleRemoved:
    """Remove a rule."""
    removed, total = rules.remove_rule(rule_id)
    return {"success": removed, "ruleId": rule_id, "totalRules": total}


@operation("breakpoint:list-rules", "reads")
def list_rules() -> RuleList:
    """List the rules, oldest first."""
    found = rules.read_rules()
    return {"rules": found, "count": len(found)}


@operation("breakpoint:should-auto-approve", "reads", example="review.design --tags docs,ui")
def should_auto_approve(
    *,
    breakpoint_id: Annotated[str, Arg("The breakpoint's id.", positional=True)],
    tags: Annotated[Sequence[str], Arg("Its tags, joined by commas.")] = (),
    expert: Annotated[Sequence[str], Arg("Its experts, joined by commas.")] = (),
    auto_approve_after_n: Annotated[int | None, Arg("Its autoApproveAfterN.", "N")] = None,
    runs_dir: RunsDir = None,
) -> Advice:
    """Say whether a breakpoint may be approved without a person, and why.

    In Python, `tags` and `expert` are lists of names.
    """
    from ..orchestration.breakpoints.decide import judge
    from ..orchestration.breakpoints.routing import routing_of

    metadata = {
        "breakpointId": breakpoint_id,
        "tags": tags,
        "expert": expert,
        "autoApproveAfterN": auto_approve_after_n,
    }
    verdict = judge(routing_of({"metadata": metadata}), runs_dir=runs_dir, count=True)
    return {**verdict.auto_approval, "approvedUnattended": not verdict.must_wait}


@operation("breakpoint:history", "reads", example="--breakpoint-id review.design")
def breakpoint_history(
    *,
    breakpoint_id: Annotated[str | None, Arg("Show only this breakpoint.", "ID")] = None,
    limit: Annotated[int, Arg("The most answers to show.", "N")] = 50,
    runs_dir: RunsDir = None,
) -> BreakpointHistory:
    """List the answers to breakpoints in all runs, newest first."""
    from ..orchestration.breakpoints.history import newest_answers

    check_limit(limit)
    entries = newest_answers(breakpoint_id, runs_dir, limit)
    return {"entries": entries, "count": len(entries)}
