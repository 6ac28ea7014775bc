"""Drive a process to its end in one pass, and check that a replay agrees. The conformance benchmark does so too."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ...core.workspace import current_folder
from ...journal.create import creating
from ...journal.hosts.entrypoint import Entrypoint
from ...journal.hosts.host import Hosts
from ...journal.replay.engine import Replay
from ...journal.replay.frames import Step
from ...journal.replay.steps import request
from ...journal.storage.answers import resolve
from ...journal.storage.run import Effect, Run, read_run
from ...journal.storage.schemas import check_result
from ...journal.storage.task_files import read_task
from ..services import Scripts, services
from .made_up import good_answer

MAX_STEPS = 400
Answer = Callable[[Step, dict[str, Any]], tuple[str, Any]]
"""Takes a step and its task. Gives `ok` and the value, or `error` and the error."""


def new_run(runs: Path, process_id: str, source: Entrypoint, inputs: Any) -> Path:
    """Create a run in `runs` that has no library and no session, and return its folder."""
    run_dir = runs / os.urandom(8).hex()
    with creating(run_dir, source, inputs, processId=process_id, cwd=str(current_folder())):
        return run_dir


def answer_well(step: Step, task: dict[str, Any]) -> tuple[str, Any]:
    """Make up a good answer, and raise if it does not fit the task's schema."""
    value = good_answer(task)
    check_result(task, value)
    return "ok", value


def play_with_answers(
    run: Run,
    hosts: Hosts,
    source: Entrypoint,
    inputs: Any,
    answer: Answer = answer_well,
    *,
    max_steps: int = MAX_STEPS,
    hold_first_breakpoint: bool = False,
) -> tuple[Replay, Step | None]:
    """Post an answer whenever the process waits. Return the pass, and the breakpoint that was held back.

    The pass stops at a rejection that is not read at once, since only a whole iteration can judge that.
    """
    given = services(run, Scripts(run.dir, run.metadata), None)
    replay, gate = Replay(run, hosts, given, source, inputs), None
    replay.play()
    while not replay.outcome:
        if hold_first_breakpoint and not gate:
            gate = next((step for step in replay.waiting if _task_of(run, step)["kind"] == "breakpoint"), None)
        waiting = [step for step in replay.waiting if step is not gate]
        if not waiting or len(run.effects) > max_steps:
            break
        for step in waiting:
            effect: Effect = step.effect or request(run, step)
            status, value = answer(step, _task_of(run, step))
            error = {"error": value} if status == "error" else {}
            replay.schedule.add(step, resolve(run, effect, status, value, **error))
        replay.resume(given)
        if replay.gates.unread:
            break
    return replay, gate


def _task_of(run: Run, step: Step) -> dict[str, Any]:
    if step.definition:
        return step.definition
    assert step.effect
    return read_task(run, step.effect)


def replays_alike(run: Run, outcome: dict[str, Any], replayed: Mapping[str, Any]) -> bool:
    """Tell whether the iteration `replayed` asked for nothing new, and ended as the pass over `run` did."""
    if replayed["status"] == "waiting" or len(read_run(run.dir).effects) != len(run.effects):
        return False
    if error := outcome.get("error"):
        return replayed.get("error", {}).get("message") == error["message"]
    if replayed["status"] == "completed":
        return replayed["output"] == outcome.get("value")
    return replayed["status"] != "failed"
