"""Give a run what it needs from outside the journal: lifecycle scripts, breakpoint rules and its library."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core import report
from ..core.errors import BabysitterError
from ..core.harnesses import calling_plugin_root
from ..core.paths import StrPath, project_root
from ..journal.storage.project import find_place
from .scripts.fire import find_scripts, fire, script_folders

if TYPE_CHECKING:
    from ..journal.replay.steps import Services
    from ..journal.storage.run import Effect, Run

PLUGIN_PROCESS = "python:babysitter.api.plugin_process"
PluginSteps = Callable[["Run", str, dict[str, Any]], Any]
"""Answers a `ctx.hook` call of the built-in plugin process. None leaves that call to the user's scripts."""


class Scripts:
    """Fire a run's lifecycle scripts, and remember those that were skipped. Use it outside the run's lock."""

    def __init__(self, run_dir: Path, metadata: dict[str, Any]) -> None:
        place = find_place(run_dir, metadata)
        self._project = None if place.problem else project_root(place.cwd)
        self._ids = {"runId": metadata["runId"], "processId": metadata["processId"]}
        self._skipped: list[str] = []
        self.ran = False

    def fire(self, hook_type: str, payload: dict[str, Any]) -> Any:
        if not self._project:
            # Scripts execute in the run's project, and no other folder may stand in for it.
            return {"executedHooks": []}
        fired = fire(hook_type, self._ids | payload, self._project)
        self._skipped += fired["skipped"]
        self.ran |= bool(fired["executedHooks"])
        return fired

    def may_exist(self) -> bool:
        """Tell whether there is any place that could hold a script."""
        return bool(
            self._project and (calling_plugin_root() or any(map(Path.exists, script_folders(self._project).values())))
        )

    def exist(self, hook_type: str) -> bool:
        return bool(self._project and find_scripts(hook_type, self._project))

    def fire_each(self, hook_type: str, payloads: list[dict[str, Any]]) -> None:
        """Fire one event for each payload, until no script runs for one."""
        for payload in payloads:
            if not self.fire(hook_type, payload)["executedHooks"]:
                return

    def add_skipped(self, result: Any) -> None:
        if self._skipped:
            result["skippedScripts"] = list(dict.fromkeys(self._skipped))


def task_facts(effect: Effect) -> dict[str, Any]:
    """Return the fields that name a task in a script's payload."""
    return {"task_id": effect.id, "task_kind": effect.kind, "taskId": effect.task_id, "effectId": effect.id}


def services(run: Run, scripts: Scripts, runs_dir: StrPath | None, plugin_steps: PluginSteps | None = None) -> Services:
    from ..journal.replay.steps import Services

    def route(payload: Any, options: dict[str, Any]) -> dict[str, Any]:
        from .breakpoints.routing import routing_fields

        return routing_fields(payload, options)

    def judge(task: dict[str, Any], subprocess: str | None = None) -> tuple[Any, bool]:
        from .breakpoints import decide
        from .breakpoints.routing import ensure_id, routing_of

        process = run.metadata["processId"]
        ensure_id(task, f"{process}/{Path(subprocess).stem}" if subprocess else process)
        return decide.judge(routing_of(task), runs_dir=runs_dir, folder=find_place(run.dir, run.metadata).cwd)

    def fire(hook_type: str, payload: dict[str, Any]) -> Any:
        if plugin_steps and run.metadata["entrypoint"]["importPath"] == PLUGIN_PROCESS:
            answer = plugin_steps(run, hook_type, payload)
            if answer is not None:
                return answer
        return scripts.fire(hook_type, payload)

    return Services(route, judge, fire)


def after_end(run: Run, scripts: Scripts) -> None:
    """Fire the scripts for a run that has just ended, and release its library."""
    from ..journal.replay.calls import recorded_ms
    from ..journal.storage.endings import read_output
    from ..journal.storage.outcome import outcome, verdict

    assert run.end
    facts = {"status": run.state, "duration": round(time.time() * 1000) - recorded_ms(run.events[0])}
    try:
        facts |= verdict(run)
    except BabysitterError as error:
        # A run with a damaged answer can still be halted, and that has happened by now.
        report.warn(f"The run's scripts were not told of its rejections: {error.message}")
        facts["outcome"] = outcome(run)
    if run.state == "completed":
        scripts.fire("on-run-complete", facts | {"output": read_output(run)})
    else:
        scripts.fire("on-run-fail", facts | {"error": run.end.data.get("error") or run.end.data.get("reason")})
    # A run that can still be recovered needs its snapshot.
    if run.is_final:
        release_library(run.id, run.dir)


def release_library(run_id: str, run_dir: Path | None = None) -> None:
    from ..library.snapshots.claims import release_run

    try:
        release_run(run_id, run_dir)
    except (BabysitterError, OSError) as error:
        report.warn(f"The library snapshot of run {run_id} was not released: {error}")
