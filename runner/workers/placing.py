"""Decide where a task is done: in the workspace, in a worktree, or by a worker.

Most runs do all their tasks in the workspace, so the other places are imported when they are used.
"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..definitions import is_command, waits_for_post
from ..job import HANDOVER_FILE, Job, TaskResult
from ..options import RunnerOptions
from ..tasks import execute


def run_in_its_place(job: Job) -> TaskResult:
    place = _place_for(job)
    if place == "worktree":
        from .isolation import run_isolated

        return run_isolated(job, execute)
    if place == "worker":
        from .sending import run_on_worker

        return run_on_worker(job)
    return execute(job)


def can_be_collected(task_dir: Path) -> bool:
    """Tell whether a task that an earlier driver started can be finished without doing any of it again."""
    record = _handover_record(task_dir)
    return "after" in record or record.get("place") == "worker"


def check_places(folder: Path, options: RunnerOptions) -> None:
    """Refuse, before a run starts, what would keep its tasks from leaving `folder`."""
    if not (options.temporal or options.isolate):
        return
    from .sending import require_temporal
    from .working_trees import WorkingTree

    if options.temporal:
        require_temporal()
    WorkingTree(folder)


def _place_for(job: Job) -> str:
    """Follow the options. A task that already has a worktree goes on there, whatever they say now."""
    if _handover_record(job.task_dir).get("place") == "worktree":
        return "worktree"
    is_agents = not is_command(job.definition)
    if is_agents and waits_for_post(job.definition):
        return "workspace"
    if job.options.temporal:
        return "worker"
    return "worktree" if is_agents and job.options.isolate and job.has_siblings else "workspace"


def _handover_record(task_dir: Path) -> Mapping[str, Any]:
    if not (task_dir / HANDOVER_FILE).exists():
        return {}
    from .handover import read_record

    return read_record(task_dir / HANDOVER_FILE)
