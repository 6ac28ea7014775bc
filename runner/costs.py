"""Sum what a run's agents have used, from the `COST_TRACKED` events of its journal."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from math import fsum
from pathlib import Path
from typing import Any

from ..core import report
from ..core.errors import BabysitterError
from ..core.paths import StrPath
from ..core.shell import command
from ..journal.storage.events import Event, read_events
from ..journal.storage.locate import list_runs
from .results import CostGroup, Costs, CostStats

COST_EVENT = "COST_TRACKED"


def sum_costs(events: Iterable[Event]) -> Costs:
    tracked = [event for event in events if event.type == COST_EVENT]
    total = _sum([event.data for event in tracked])
    unpriced = {
        str(event.data.get("effectId", event.ulid)) for event in tracked if figure(event.data, "costUsd") is None
    }
    return Costs(
        totalInputTokens=total["inputTokens"],
        totalOutputTokens=total["outputTokens"],
        totalCostUsd=total["costUsd"],
        byModel=_sum_by("model", tracked),
        byKind=_sum_by("taskKind", tracked),
        unpricedTasks=len(unpriced),
    )


def cost_stats(run_dir: Path | None, runs_dir: StrPath | None, *, everything: bool) -> CostStats:
    folders = list_runs(runs_dir) if everything else [run_dir or _newest_run(runs_dir)]
    events: list[Event] = []
    run_ids = []
    for folder in folders:
        try:
            events += read_events(folder)
            run_ids.append(folder.name)
        except BabysitterError as error:
            if not everything:
                raise
            report.warn(f"Run {folder.name} is left out: {error.message}")
    return CostStats(**sum_costs(events), runIds=run_ids)


def figure(attempt: dict[str, Any], name: str) -> float | None:
    value = attempt.get(name)
    return value if type(value) in (int, float) else None


def _newest_run(runs_dir: StrPath | None) -> Path:
    from ..orchestration import read

    for run in read.list_runs(runs_dir, state=None, in_project=True, open_only=False, limit=1)["runs"]:
        return Path(run["runDir"])
    hint = f"Name a run from `{command('run:list')}`, or give --all."
    raise BabysitterError("RUN_NOT_FOUND", "This project has no run.", hint)


def _sum_by(field: str, tracked: list[Event]) -> dict[str, CostGroup]:
    groups = defaultdict(list)
    for event in tracked:
        groups[str(event.data.get(field) or "unknown")].append(event.data)
    return {name: _sum(attempts) for name, attempts in sorted(groups.items())}


def _sum(attempts: list[dict[str, Any]]) -> CostGroup:
    costs = [cost for attempt in attempts if (cost := figure(attempt, "costUsd")) is not None]
    return CostGroup(
        inputTokens=int(sum(figure(attempt, "inputTokens") or 0 for attempt in attempts)),
        outputTokens=int(sum(figure(attempt, "outputTokens") or 0 for attempt in attempts)),
        costUsd=round(fsum(costs), 8) if costs or not attempts else None,
        eventCount=len(attempts),
    )
