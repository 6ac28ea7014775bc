"""Describe how a driver left a run."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from ..core.errors import BabysitterError
from ..core.shell import command
from ..journal.hosts.entrypoint import source_of
from ..journal.storage.endings import failing_task, read_output
from ..journal.storage.outcome import verdict
from ..journal.storage.run import COMMAND_KINDS, Effect, Run
from ..journal.storage.task_files import read_result, result_value
from .costs import sum_costs
from .driver import Leaving
from .job import Pause
from .progress import named_task
from .results import Driven, RunUsage, TaskCounts


def describe(run: Run, stop: Leaving, iterations: int) -> Driven:
    source, costs = source_of(run.dir, run.metadata), sum_costs(run.events)
    answered = [effect for effect in run.effects.values() if effect.status.startswith("resolved")]
    failed = sum(_has_failed(run, effect) for effect in answered)
    result: Any = {
        "status": "failed",
        "runStatus": run.state,
        "runId": run.id,
        "runDir": str(run.dir),
        "processPath": source.file if source else None,
        "iteration": iterations,
        "tasks": TaskCounts(ok=len(answered) - failed, failed=failed, open=len(run.pending)),
        "usage": RunUsage(
            inputTokens=costs["totalInputTokens"],
            outputTokens=costs["totalOutputTokens"],
            costUsd=None if costs["unpricedTasks"] else costs["totalCostUsd"],
        ),
    }
    if posted := [effect.id for effect in answered if _was_posted(effect)]:
        result["postedCommands"] = posted
    if stop.error:
        return result | stop.error.to_json()
    if stop.pause:
        return result | _paused(run, stop.pause) | ({"signal": stop.signal} if stop.signal else {})
    return result | _ended(run)


def _has_failed(run: Run, effect: Effect) -> bool:
    if effect.status == "resolved_error":
        return True
    if effect.kind in COMMAND_KINDS:
        with suppress(BabysitterError):
            value = result_value(run, read_result(run, effect))
            return isinstance(value, dict) and value.get("success") is False
    return False


def _was_posted(effect: Effect) -> bool:
    """Tell whether a command's result is someone's word."""
    return effect.kind in COMMAND_KINDS and effect.status == "resolved_ok" and not effect.was_executed


def _paused(run: Run, pause: Pause) -> dict[str, Any]:
    hint = pause.hint
    if "harness:resume" not in hint:
        hint = f"{hint} Go on with `{command('harness:resume', '--run-id', run.id)}`.".strip()
    waiting = [named_task(run, effect) for effect in run.pending]
    fields = {"status": "paused", "reason": pause.reason, "message": pause.message, "hint": hint, "waitingFor": waiting}
    return fields | {"until": pause.until} if pause.until else fields


def _ended(run: Run) -> dict[str, Any]:
    assert run.end
    if run.state == "completed":
        return {
            "status": "completed",
            "output": read_output(run),
            "completionProof": run.completion_proof,
            **verdict(run),
        }
    if run.state == "halted":
        message = f"The run was halted: {run.end.data.get('reason')}"
        return {"status": "halted", "error": "run_halted", "message": message, "hint": "Create a new run."}
    error = run.end.data.get("error")
    cause = f"{error.get('name', 'Error')}: {error.get('message')}" if isinstance(error, dict) else error
    resume = ("harness:resume", "--run-id", run.id)
    if task := failing_task(run):
        message = f"Task {task.task_id} failed the run. {cause}"
        hint = f"Correct the cause, then do that task again with `{command(*resume, '--retry-failed')}`."
    elif run.can_recover:
        message = f"The process failed. {cause}"
        hint = f"Correct the process or its inputs.json, then run `{command(*resume)}`. Results are kept."
    else:
        message, hint = f"The run was ended as failed. {cause}", "Create a new run."
    return {"status": "failed", "error": "run_failed", "message": message, "hint": hint}
