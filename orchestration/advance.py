"""Advance a run on a host that has started: replay its process, fire its scripts, and build the report."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ..core.paths import StrPath
from ..core.shell import command
from ..journal.hosts.host import Hosts
from ..journal.replay.iteration import Iteration, iterate, with_warnings
from ..journal.storage import state_cache
from ..journal.storage.endings import read_output
from ..journal.storage.outcome import verdict
from ..journal.storage.run import Effect, Run, writing
from ..journal.storage.task_files import check_results
from ..journal.storage.views import next_actions, reason, state_metadata
from .services import PluginSteps, Scripts, after_end, services, task_facts

if TYPE_CHECKING:
    from ..journal.replay.steps import Services
    from ..journal.storage.events import Event
    from .kept import RunHosts
    from .results import Iterated


def advance(
    lent: RunHosts,
    run_dir: Path,
    metadata: dict[str, Any],
    project: Path,
    number: int,
    runs_dir: StrPath | None,
    plugin_steps: PluginSteps | None,
) -> Iterated:
    scripts = Scripts(run_dir, metadata)
    scripts.fire("on-iteration-start", {"iteration": number})
    with writing(run_dir, lent.run) as run, lent.hosts.working():
        head, end, last = run.head, run.end, lent.take_last(run)
        done = lent.last = iterate_unless_over(run, lent.hosts, services(run, scripts, runs_dir, plugin_steps), last)
        if last and done.played is last.played:
            done = with_warnings(done)
        if run.head != head or not (run_dir / state_cache.STATE_REF).exists():
            state_cache.refresh_state(run)
        result = _report(run, number, project)
    after_iteration(run, scripts, done, end, number)
    scripts.add_skipped(result)
    result["metadata"]["hookStatus"] = "executed" if scripts.ran or run.end else "no-hooks-configured"
    if done.warnings:
        result["warnings"] = done.warnings
    return result


def iterate_unless_over(run: Run, hosts: Hosts, given: Services, earlier: Iteration | None = None) -> Iteration:
    if run.is_over:
        check_results(run)
        return Iteration([], [])
    return iterate(run, hosts, given, earlier)


def after_iteration(run: Run, scripts: Scripts, done: Iteration, end_before: Event | None, number: int) -> None:
    """Fire the scripts for what an iteration did."""
    scripts.fire_each("task.created", list(map(_created, done.requested)))
    if run.end and run.end is not end_before:
        after_end(run, scripts)
    # The verdict looks at every task, which is too slow to do for nobody.
    if scripts.exist("on-iteration-end"):
        facts = {"iteration": number, "status": _status(run), **verdict(run), "action": "none", "reason": reason(run)}
        scripts.fire("on-iteration-end", facts)


def _status(run: Run) -> Literal["waiting", "completed", "failed", "halted"]:
    return "waiting" if run.state == "created" else run.state


def _created(effect: Effect) -> dict[str, Any]:
    request = effect.request.data
    return task_facts(effect) | {"task_title": request["label"], "task_labels": request.get("labels", [])}


def _report(run: Run, number: int, project: Path) -> Iterated:
    result: Iterated = {
        "iteration": number,
        "iterationCount": run.events[-1].seq // 2,
        "status": _status(run),
        **verdict(run),
        "project": str(project),
        "action": "none",
        "reason": reason(run),
        "metadata": {"runId": run.id, "processId": run.metadata["processId"], **state_metadata(run)},
    }
    if not run.end:
        actions = result["nextActions"] = next_actions(run)
        result["count"] = len(actions)
        if times := [due for action in actions if (due := action["schedulerHints"].get("sleepUntilEpochMs"))]:
            result["until"] = min(times)
    elif proof := run.completion_proof:
        result["completionProof"], result["output"] = proof, read_output(run)
    elif run.state == "halted":
        result["payload"] = run.end.data.get("payload")
    else:
        result["error"] = run.end.data.get("error", {})
        if run.can_recover:
            recover = command("run:recover-process-error", run.id)
            result["hint"] = f"Correct the process or its inputs.json, run `{recover}`, then iterate. Results are kept."
    return result
