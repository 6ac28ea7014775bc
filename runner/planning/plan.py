"""Ask an agent for a plan, check it, and get the consent that it needs."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any, NamedTuple

from ...core.errors import BabysitterError
from ...core.files import json_bytes, read_bytes
from ...core.workspace import current_folder
from ...journal.storage.schemas import check_result
from ..job import Attempt, Job, Pause
from ..options import PLANNED_INPUTS_SUFFIX, RunnerOptions
from ..questions import at_terminal, confirm
from ..sandbox import sandbox_problem
from ..tasks import execute
from .question import ProcessOffer, planning_task
from .store import save_plan_file, steps_process

FindOffers = Callable[[list[str]], list[ProcessOffer]]
"""Takes phrasings of one request, and returns the best processes."""
_EXECUTES_BY_ITSELF = re.compile(rb"child_process|subprocess|\bexeca\b|\beval\(|new Function\(|os\.system")


class ProcessPlan(NamedTuple):
    summary: str
    entry: str
    """A library process's id, or a file."""
    file: str
    inputs: dict[str, Any]
    inputs_file: Path
    steps: list[dict[str, Any]]


def make_plan(
    request: str,
    given_inputs: dict[str, Any],
    options: RunnerOptions,
    find_offers: FindOffers,
    record_attempt: Callable[[Attempt], None],
) -> ProcessPlan:
    """Plan the request, and save the plan. `given_inputs` override the planner's. Raises `Pause` as a task does."""
    if 0 in (options.max_cost, options.max_tokens, options.max_time):
        raise Pause("budget", "Planning needs an agent, and the budget is 0.", "Raise the budget.")
    may_run_code = options.access == "full" or _can_ask(options)

    def ask(queries: list[str], *, may_search: bool) -> tuple[dict[str, Any], list[ProcessOffer]]:
        offers = [offer for offer in find_offers(queries) if may_run_code or not _needs_consent(offer)]
        task = planning_task(request, current_folder(), offers, may_search=may_search, may_write_code=may_run_code)
        return _answer_to(task, options, record_attempt), offers

    answer, offers = ask([request], may_search=True)
    if search := answer["plan"].get("search"):
        answer, offers = ask([request, search["activity"], search["technology"]], may_search=False)

    name, chosen = answer["name"], answer["plan"]
    inputs = chosen.get("inputs", {}) | {"prompt": request} | given_inputs
    if "process" in chosen:
        offer = next(offer for offer in offers if offer["id"] == chosen["process"])
        if _needs_consent(offer):
            shown = json.dumps(inputs, indent=2, ensure_ascii=False)
            _require_yes(f"{shown}\n\nThe plan is {offer['file']}, with the inputs above.", options)
        entry, file = offer["id"], offer["file"]
    elif "code" in chosen:
        # Nothing is written before the yes, so that declined code cannot be run later by mistake.
        _require_yes(f"{chosen['code']}\n\nThe planner wrote the process above.", options)
        entry = file = str(save_plan_file(name, ".js", chosen["code"].encode(errors="replace")))
    else:
        entry = file = str(save_plan_file(name, ".py", steps_process(request, chosen["steps"]).encode()))
    inputs_file = save_plan_file(name, PLANNED_INPUTS_SUFFIX, json_bytes(inputs))
    return ProcessPlan(answer["summary"], entry, file, inputs, inputs_file, chosen.get("steps", []))


def approves_commands(plan: ProcessPlan, options: RunnerOptions) -> bool:
    """Ask whether the plan's commands may run without a sandbox, if there is none and a person can be asked."""
    commands = [step["command"] for step in plan.steps if step["kind"] == "shell"]
    if options.access == "full" or (plan.steps and not commands) or not _can_ask(options) or not sandbox_problem():
        return False
    shown = "\n".join(f"  {line}" for line in commands) or f"{plan.file}\n{json_bytes(plan.inputs).decode()}"
    return confirm(f"{shown}\nThere is no sandbox here. Let this plan's commands run with your permissions?")


def _can_ask(options: RunnerOptions) -> bool:
    return at_terminal() and options.interactive is not False


def _needs_consent(offer: ProcessOffer) -> bool:
    """Tell whether choosing this process would let a model run code that the user never chose.

    A project's process may have come with a clone, or from an agent. One that starts programs by itself could take a
    command from its inputs, outside the sandbox.
    """
    return offer["origin"] == "project" or bool(_EXECUTES_BY_ITSELF.search(read_bytes(Path(offer["file"]))))


def _require_yes(shown: str, options: RunnerOptions) -> None:
    if options.access != "full" and not confirm(f"{shown} Its code runs with your permissions. Allow that?"):
        raise BabysitterError("declined", "The plan was declined.", "Reword --prompt, or name a --process.")


def _answer_to(task: dict[str, Any], options: RunnerOptions, record_attempt: Callable[[Attempt], None]) -> Any:
    confined = options._replace(access="workspace", allow_network=False, isolate=False, temporal=None)
    with TemporaryDirectory(prefix="babysitter-plan-") as folder, TemporaryDirectory() as logs:
        result = execute(Job(task, Path(folder), Path(logs), confined, Event(), record_attempt=record_attempt))
    if result.status != "ok":
        hint = "Try again, perhaps with another --model, or name a --process."
        raise BabysitterError("planning_failed", f"There is no plan: {result.value['message']}", hint)
    # The schema is the guard, so it is checked here whichever executor answered.
    check_result(task, result.value)
    return result.value
