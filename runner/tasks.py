"""Choose who does a task, and record what came of it."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..core.errors import BabysitterError
from ..core.files import write_bytes
from ..core.paths import inside
from ..journal.storage.run import Effect, Run
from ..journal.storage.task_files import read_inputs, read_task, task_ref
from ..orchestration.post import Attachments, Checks
from ..orchestration.results import Posted
from .definitions import forbids_repeat, is_command
from .executors.children import LOG_NAMES
from .executors.commands import run_command
from .job import Job, TaskResult

STARTED = "started"
"""An empty file in a task's folder. If the task is open and nobody is doing it, it was cut off."""
_REFUSED_RESULTS = ("invalid_result", "inexact_number", "too_large")


def execute(job: Job) -> TaskResult:
    if is_command(job.definition):
        return run_command(job, _run_agent_task)
    return _run_agent_task(job)


def _run_agent_task(job: Job) -> TaskResult:
    from .routing import run_agent_task

    return run_agent_task(job)


def read_definition(run: Run, effect: Effect) -> dict[str, Any]:
    task = read_task(run, effect)
    return task | {"inputs": read_inputs(run, effect)} if "inputsRef" in task else task


def mark_started(job: Job) -> None:
    # Only where a repeat does harm must the mark survive a power cut.
    write_bytes(job.task_dir / STARTED, b"", durable=forbids_repeat(job.definition))


def task_folder(run: Run, effect: Effect) -> Path:
    return inside(run.dir, task_ref(effect.id, STARTED), "task's folder").parent


def post_result(
    post: Callable[..., Posted], job: Job, result: TaskResult, started_at: str
) -> tuple[Posted, TaskResult]:
    """Store the result, or the reason why it cannot be stored. `post` is `post` without its first argument."""
    logs = [task_ref(job.effect_id, name) if (job.task_dir / name).exists() else None for name in LOG_NAMES]
    attachments = Attachments(*logs, started_at=started_at, metadata=dict(result.metadata) or None)
    checks = Checks(executed=is_command(job.definition) and "harness" not in result.metadata)
    try:
        return post(job.effect_id, result.status, result.value, attachments, checks), result
    except BabysitterError as error:
        if error.code not in _REFUSED_RESULTS:
            raise
        refused = TaskResult("error", {"name": error.code, "message": error.message, "data": error.details})
    return post(job.effect_id, "error", refused.value, attachments, checks), refused
