"""Decide where a task is done: in the workspace, in a worktree, or by a worker."""

from __future__ import annotations

from pathlib import Path

from ..definitions import is_command
from ..job import HANDOVER_FILE, Job, TaskResult
from ..options import RunnerOptions
from ..routes import waits_for_post
from ..tasks import execute
from .handover import read_record
from .isolation import run_isolated
from .sending import require_temporal, run_on_worker
from .working_trees import WorkingTree


def run_in_its_place(job: Job) -> TaskResult:
    """Do the task where the options say. One that is already away is collected from there, whatever they say now."""
    place = read_record(job.task_dir / HANDOVER_FILE).get("place")
    if place == "worktree":
        return run_isolated(job, execute)
    if not is_command(job.definition) and waits_for_post(job.definition):
        return execute(job)
    if job.options.temporal:
        return run_on_worker(job)
    if job.options.isolate and job.has_siblings and not is_command(job.definition):
        return run_isolated(job, execute)
    return execute(job)


def can_be_collected(task_dir: Path) -> bool:
    """Tell whether a task that an earlier driver started can be finished without doing any of it again."""
    record = read_record(task_dir / HANDOVER_FILE)
    return "after" in record or record.get("place") == "worker"


def check_places(folder: Path, options: RunnerOptions) -> None:
    """Refuse, before a run starts, what would keep its tasks from leaving `folder`."""
    if options.temporal:
        require_temporal()
    if options.temporal or options.isolate:
        WorkingTree(folder)
