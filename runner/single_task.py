"""Execute one command of a run that an agent drives, and post what really happened."""

from __future__ import annotations

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

from ..core.clock import timestamp
from ..core.errors import BabysitterError
from ..core.locks import locked
from ..journal.relocation import follow_project
from ..journal.storage.answers import open_effect
from ..journal.storage.run import writing
from ..orchestration.post import post
from .definitions import forbids_repeat, is_command
from .executors.commands import run_command
from .job import Job, Stopped, TaskResult, post_command
from .options import chosen_options
from .results import Executed
from .saved import is_driven, run_busy
from .signals import on_signal
from .tasks import STARTED, mark_started, post_result, read_definition, task_folder

SHOWN_CHARACTERS = 4000
"""How much of each stream the caller is shown. An agent pays for every token of it."""


def run_task(run_dir: Path, effect_id: str, timeout_ms: int | None, *, again: bool) -> Executed:
    options = chosen_options({"timeout_ms": timeout_ms, "commands_approved": True})
    with ExitStack() as held:
        with writing(run_dir) as run:
            open_effect(run, effect_id)  # A closed task is refused even if its project is gone.
            folder = follow_project(run).cwd
            effect = open_effect(run, effect_id)
            definition, task_dir = read_definition(run, effect), task_folder(run, effect)
            job = Job(definition, folder, task_dir, options, Event(), run.id, run.dir, effect.id)
            # By this lock, a driver that starts meanwhile knows to leave the task alone.
            message = f"Another command is already running effect {effect.id}."
            busy = BabysitterError("run_busy", message, "Wait for it, then iterate.")
            held.enter_context(locked(job.task_dir, wait=0.3, busy=busy))
            _check_may_start(job, again)
        started_at = timestamp()
        with on_signal(lambda _: job.stop.set()):
            result = _run(job)
        posted, result = post_result(partial(post, run_dir), job, result, started_at)
    failed = result.status == "error" or (isinstance(result.value, dict) and result.value.get("success") is False)
    executed = Executed(
        effectId=effect_id,
        status=result.status,
        success=not failed,
        value=_shortened(result.value),
        resultRef=posted.get("resultRef"),
        stdoutRef=posted.get("stdoutRef"),
        stderrRef=posted.get("stderrRef"),
    )
    if "skippedScripts" in posted:
        executed["skippedScripts"] = posted["skippedScripts"]
    return executed


def _check_may_start(job: Job, again: bool) -> None:
    assert job.run_dir
    post_it = post_command(job.run_id, job.effect_id)
    if not is_command(job.definition):
        message = f"Effect {job.effect_id} is a task of kind {job.definition.get('kind')}, with no command to run."
        raise BabysitterError("not_a_command", message, f"Do what it describes, and answer with `{post_it}`.")
    # A driver reads the journal under the run's lock, which is held here. So it either is seen, or sees the mark.
    if is_driven(job.run_dir):
        raise run_busy(job.run_dir)
    if forbids_repeat(job.definition) and (job.task_dir / STARTED).exists() and not again:
        message = f"Effect {job.effect_id} was cut off, and its `noRetry` forbids a repeat."
        raise BabysitterError("interrupted", message, f"See what it did. Then answer with `{post_it}`, or add --again.")
    mark_started(job)


def _run(job: Job) -> TaskResult:
    def leave_to_caller(for_agent: Job) -> TaskResult:
        output = _shortened(for_agent.definition["commandOutput"])
        post_it = post_command(job.run_id, job.effect_id)
        message = "The command succeeded, but its output does not fit the outputSchema. The task is still open."
        hint = f"Turn the output into a result, as the task's `agent` says, and answer with `{post_it}`."
        raise BabysitterError("invalid_result", message, hint, output=output)

    try:
        return run_command(job, leave_to_caller)
    except Stopped:
        raise KeyboardInterrupt from None


def _shortened(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    shown = value | {"data": _shortened(value["data"])} if "data" in value else dict(value)
    for name in ("stdout", "stderr"):
        if isinstance(text := shown.get(name), str) and len(text) > SHOWN_CHARACTERS:
            shown[name] = f"[The rest is in {name}Ref.]\n{text[-SHOWN_CHARACTERS:]}"
    return shown
