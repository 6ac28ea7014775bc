"""Summarize a run for the list, and put it in its group."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from ...journal.storage.run import Run
from ...journal.storage.task_files import wake_time
from ...orchestration.read import listed_run
from ...orchestration.results import ListedRun
from ...runner.costs import COST_EVENT, sum_costs
from ...runner.saved import is_driven
from .next_steps import is_the_runners, pause_reason

Group = Literal["needs-you", "working", "sleeping", "stalled", "failed", "done"]
GROUPS: tuple[Group, ...] = get_args(Group)
_STALLED_AFTER_SECONDS = 3600
_PROGRESS_EVENTS = ("EFFECT_REQUESTED", "EFFECT_RESOLVED", "EFFECT_CANCELLED", "PROCESS_ERROR_RECOVERED")


class RunRow(ListedRun):
    key: str
    """The run's id, with a suffix if another watched run has the same one."""
    group: Group
    tasksDone: int
    tasksTotal: int
    wakesAt: float | None
    """When the earliest open sleep is due, in seconds since the epoch."""
    costUsd: float | None
    """The sum of the known costs, or None if there are none."""
    pausedFor: str | None
    """The reason of a runner's pause that takes a decision."""


class WatchedRun(NamedTuple):
    """What is kept in memory of each run. Times are in seconds since the epoch."""

    listed: ListedRun
    active_at: float
    events: int = 0
    tasks_done: int = 0
    tasks_total: int = 0
    open_questions: int = 0
    is_just_answered: bool = False
    wakes_at: float | None = None
    cost_usd: float | None = None
    paused_for: str | None = None
    has_driver: bool | None = None
    """None unless it is an unfinished run of the runner."""

    def group(self, now: float) -> Group:
        listed = self.listed
        if listed["state"] in ("failed", "damaged") or listed.get("outcome") == "failure":
            return "failed"
        if listed["state"] in ("completed", "halted"):
            return "done"
        if self.open_questions or self.is_just_answered:
            return "needs-you"
        if self.wakes_at and self.wakes_at > now and list(listed.get("pendingByKind", ())) == ["sleep"]:
            return "sleeping"
        if self.has_driver is not None:
            return "working" if self.has_driver else "stalled"
        return "working" if now - self.active_at < _STALLED_AFTER_SECONDS else "stalled"

    def row(self, key: str, now: float) -> RunRow:
        return RunRow(
            **self.listed,
            key=key,
            group=self.group(now),
            tasksDone=self.tasks_done,
            tasksTotal=self.tasks_total,
            wakesAt=self.wakes_at,
            costUsd=self.cost_usd,
            pausedFor=self.paused_for,
        )


def summary_of(run: Run, project: Path) -> WatchedRun:
    pending = run.pending
    wake_times = [due / 1000 for effect in pending if (due := wake_time(run, effect)) is not None]
    return WatchedRun(
        listed=listed_run(run, project),
        active_at=seconds_of(run.events[-1].recorded_at) or 0,
        events=len(run.events),
        tasks_done=len(run.effects) - len(pending),
        tasks_total=len(run.effects),
        open_questions=0 if run.end else run.pending_by_kind.get("breakpoint", 0),
        is_just_answered=_is_just_answered(run),
        wakes_at=min(wake_times, default=None),
        cost_usd=_cost(run),
        paused_for=None if run.end else pause_reason(run.dir),
        has_driver=is_driven(run.dir) if not run.end and is_the_runners(run) else None,
    )


def seconds_of(timestamp: object) -> float | None:
    """Return a stored time in seconds since the epoch, or None if it is not a time."""
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(str(timestamp)).timestamp()
    return None


def _cost(run: Run) -> float | None:
    tracked = [event for event in run.events if event.type == COST_EVENT]
    return sum_costs(tracked)["totalCostUsd"] if tracked else None


def _is_just_answered(run: Run) -> bool:
    """Tell whether nothing has moved the run since a breakpoint's answer, and no runner is about to."""
    last = next((event for event in reversed(run.events) if event.type in _PROGRESS_EVENTS), None)
    if run.end or not last or last.type != "EFFECT_RESOLVED":
        return False
    return run.effects[last.data["effectId"]].kind == "breakpoint" and not is_driven(run.dir)
