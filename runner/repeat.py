"""Start a new run every period, until one pauses or too many fail."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from ..core import report
from .options import RunnerOptions
from .results import Driven
from .signals import on_signal

MAX_FAILURES = 3
_POLL_SECONDS = 0.1


class Repeated(Driven):
    """The last run's result. Between two runs, a signal or a spent budget makes its `status` paused."""

    rounds: int


def repeat(drive: Callable[[RunnerOptions], Driven], options: RunnerOptions, period: float) -> Repeated:
    """Call `drive` for each run, with what is left of the budgets, which cover all the runs together."""
    signals: list[int] = []
    deadline = time.monotonic() + (float("inf") if options.max_time is None else options.max_time)
    rounds = failures = 0
    with on_signal(signals.append):
        while True:
            next_start = time.monotonic() + period
            rounds += 1
            result = Repeated(**drive(options), rounds=rounds)
            failures = 0 if result.get("outcome") == "success" else failures + 1
            if result["status"] == "paused":
                return result
            if failures == MAX_FAILURES:
                report.warn(f"Stopped after {MAX_FAILURES} failed runs in a row.")
                return result
            options = _less_what_was_used(options, result)
            if options.max_cost is not None and result["usage"]["costUsd"] is None:
                return _paused(result, "cost_unknown", "A cost is unknown, so --max-cost cannot be kept.")
            if 0 in (options.max_cost, options.max_tokens) or max(next_start, time.monotonic()) >= deadline:
                return _paused(result, "budget", "The budget does not allow another run.")
            wait = max(0, next_start - time.monotonic())
            report.note(f"Run {result['runId']} {result['status']}. The next starts in {wait:,.0f} seconds.")
            while not signals and time.monotonic() < next_start:
                time.sleep(_POLL_SECONDS)
            if signals:
                return _paused(result, "signal", "A signal came between two runs.", signal=signals[0])
            if options.max_time is not None:
                options = options._replace(max_time=deadline - time.monotonic())


def _less_what_was_used(options: RunnerOptions, result: Driven) -> RunnerOptions:
    usage = result["usage"]
    used = {"max_cost": usage["costUsd"] or 0, "max_tokens": usage["inputTokens"] + usage["outputTokens"]}
    limits = {name: limit for name in used if (limit := getattr(options, name)) is not None}
    return options._replace(**{name: max(0, limit - used[name]) for name, limit in limits.items()})


def _paused(last: Repeated, reason: str, message: str, **more: Any) -> Any:
    hint = "No run is open. Give the command again to go on."
    return last | {"status": "paused", "reason": reason, "message": message, "hint": hint, "waitingFor": [], **more}
