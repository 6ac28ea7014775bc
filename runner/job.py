"""What the loop gives an executor, and what it gets back.

An executor is a function from a `Job` to a `TaskResult`. It blocks, runs in a thread of its own, and never touches the
journal. It raises `Pause` to leave the task open, and `Stopped` once `Job.stop` is set and its children are gone.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from threading import Event
from typing import Any, Literal, NamedTuple, TypedDict

from ..core.shell import command
from .options import RunnerOptions

HANDOVER_FILE = "handover.json"
"""In the folder of a task that was given a copy of the workspace, in a worktree or on a worker."""


class Attempt(TypedDict):
    """What one try of an agent used. A figure that is not known is None, never 0."""

    harness: str
    model: str | None
    inputTokens: int | None
    outputTokens: int | None
    costUsd: float | None


class Job(NamedTuple):
    definition: dict[str, Any]
    """The task as its `task.json` has it, with its `inputs`."""
    folder: Path
    """Where the work is done."""
    task_dir: Path
    """Where its logs go."""
    options: RunnerOptions
    stop: Event
    run_id: str = ""
    run_dir: Path | None = None
    """None for a prompt outside any run."""
    effect_id: str = ""
    record_attempt: Callable[[Attempt], None] = lambda attempt: None
    has_siblings: bool = False
    """Whether other tasks were running or about to start when this one started."""


class TaskResult(NamedTuple):
    status: Literal["ok", "error"]
    value: Any
    """The result, or an error's `name`, `message` and `data`."""
    metadata: Mapping[str, Any] = {}


class Pause(Exception):
    def __init__(self, reason: str, message: str, hint: str, until: str | None = None) -> None:
        super().__init__(message)
        self.reason, self.message, self.hint, self.until = reason, message, hint, until


class Stopped(Exception):
    """The task was closed from outside, or the driver got a signal."""


def post_command(run_id: str, effect_id: str) -> str:
    return command("task:post", run_id, effect_id, "--status", "ok", "--value", "FILE")


def time_limit_ms(job: Job) -> float:
    """Return the limit that the task names, or else the run's."""
    task = job.definition
    holders = (task.get(task.get("kind", "")), task.get("execution"), task.get("metadata"), task)
    named = (holder.get(key) for holder in holders if isinstance(holder, dict) for key in ("timeoutMs", "timeout"))
    return next((limit for limit in named if isinstance(limit, int | float) and limit > 0), job.options.timeout_ms)
