"""The steps that the runner's commands share: plan where no process is named, create the run, and drive it."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core import report
from ..core.errors import BabysitterError
from ..core.paths import StrPath, absolute
from ..core.text import shortened
from ..runner.job import Attempt, Pause
from ..runner.options import PLANNED_INPUTS_SUFFIX, RunnerOptions
from ..runner.workers.placing import check_places
from .runs import create_run, plugin_steps

if TYPE_CHECKING:
    from pathlib import Path

    from ..journal.storage.run import Run
    from ..runner.planning.plan import ProcessPlan
    from ..runner.planning.question import ProcessOffer
    from ..runner.results import Driven, Unplanned

OFFERED_PROCESSES = 10
_MAX_DESCRIPTION = 400


class RunToStart(NamedTuple):
    process: StrPath
    inputs: StrPath | Mapping[str, Any] | None
    prompt: str | None
    options: RunnerOptions
    plan: ProcessPlan | None = None
    attempts: Sequence[Attempt] = ()
    """What planning used, which counts toward the run's budgets."""


def prepare(
    process: StrPath | None, inputs: Any, prompt: str | None, options: RunnerOptions, *, events: bool
) -> RunToStart:
    """Return what to run. Without a `process` it plans, which may raise `Pause`."""
    check_places(absolute("."), options)
    if process is not None:
        if inputs is None and prompt is not None:
            inputs = {"prompt": prompt}
        if isinstance(inputs, str | os.PathLike) and os.fspath(inputs).endswith(PLANNED_INPUTS_SUFFIX):
            options = options._replace(planned=True)
        return RunToStart(process, inputs, prompt, options)

    from ..orchestration.create import read_inputs
    from ..runner.planning.plan import make_plan

    given = read_inputs(inputs)
    if not isinstance(given, dict | None):
        raise BabysitterError("usage_error", "--inputs is not a JSON object.", "Give an object, or name a --process.")
    prompt = required_prompt(prompt, "What should be done?", "Say what you want with --prompt, or name a --process.")
    report.note("Planning")
    if events:
        report.current().event({"phase": "1", "status": "started"})
    attempts: list[Attempt] = []
    plan = make_plan(prompt, given or {}, options, _find_offers, attempts.append)
    report.note(f"Plan: {plan.summary} ({plan.entry})")
    if events:
        report.current().event({"phase": "1", "status": "completed", "processPath": plan.file})
    return RunToStart(plan.entry, plan.inputs, prompt, options._replace(planned=True), plan, attempts)


def with_consent(launch: RunToStart) -> RunToStart:
    """Ask at a terminal whether a plan's commands may run, if there is no sandbox for them."""
    if not launch.plan:
        return launch
    from ..runner.planning.plan import approves_commands

    approved = approves_commands(launch.plan, launch.options)
    return launch._replace(options=launch.options._replace(commands_approved=approved))


def start(launch: RunToStart, run_id: str | None, runs_dir: StrPath | None, *, events: bool) -> Driven:
    from ..runner.costs import COST_EVENT
    from ..runner.saved import save_options
    from ..runner.start import drive_new_run

    def add_limits(run: Run, run_dir: Path) -> None:
        """Store what a resume must keep to, so that a kill cannot leave the run without it."""
        save_options(run, run_dir, launch.options)
        for attempt in launch.attempts:
            run.append_with_nulls(COST_EVENT, {"taskId": "plan", "taskKind": "planning", **attempt})

    created: Any = create_run(
        entry=launch.process,
        inputs=launch.inputs,
        prompt=launch.prompt,
        run_id=run_id,
        runs_dir=runs_dir,
        non_interactive=launch.options.interactive is False,
        discover=False,
        bind=False,
        before_publishing=add_limits,
    )
    return drive_new_run(absolute(created["runDir"]), launch.options, plugin_steps, events=events)


def unplanned(pause: Pause) -> Unplanned:
    result: Unplanned = {
        "status": "paused",
        "runId": None,
        "reason": pause.reason,
        "message": pause.message,
        "hint": f"{pause.hint} No run was created, so give the same command again.",
        "waitingFor": [],
    }
    if pause.until:
        result["until"] = pause.until
    return result


def required_prompt(prompt: str | None, question: str, hint: str = "") -> str:
    """Return the prompt, which a person at a terminal is asked for if none was given."""
    from ..runner.questions import ask, at_terminal

    if prompt is None and at_terminal():
        prompt = ask(question)
    if not (prompt and prompt.strip()):
        raise BabysitterError(
            "missing_argument", "--prompt is required.", hint or f"Answer this with --prompt: {question}"
        )
    return prompt


def from_here(given: Any) -> Any:
    """Anchor a relative path that exists here, before the workspace takes the current folder's place."""
    if not isinstance(given, str | os.PathLike):
        return given
    from ..journal.hosts.entrypoint import parse_entry

    file = parse_entry(os.fspath(given)).file
    return f"{absolute(file)}{os.fspath(given).removeprefix(file)}" if os.path.isfile(absolute(file)) else given


def _find_offers(phrasings: list[str]) -> list[ProcessOffer]:
    from ..discovery.rank.query import MAX_QUERY_CHARACTERS
    from .skills import discover, show

    queries = [text[:MAX_QUERY_CHARACTERS] for text in phrasings]
    offers: list[ProcessOffer] = []
    for found in discover(queries, kind="process", limit=OFFERED_PROCESSES)["processes"]:
        if file := found.get("file"):
            details = show(found["id"], kind="process")
            offers.append(
                {
                    "id": found["id"],
                    "description": shortened(found["description"], _MAX_DESCRIPTION),
                    "inputs": details.get("inputs"),
                    "cautions": details.get("cautions", []),
                    "file": file,
                    "origin": found["origin"],
                }
            )
    return offers
