"""Take a run as its one driver: a new run, a named one, or those whose wait is over."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..core import report
from ..core.errors import BabysitterError
from ..core.paths import StrPath
from ..core.shell import command
from ..core.state import present
from ..core.workspace import workspace
from ..journal.storage import endings
from ..journal.storage.run import Run
from ..orchestration.live import LiveRun, live_run
from ..orchestration.services import PluginSteps
from . import saved
from .driver import Driver, Leaving
from .options import RunnerOptions, chosen_options
from .outcome import describe
from .progress import RunProgress
from .results import Driven, DrivenRuns
from .workers.placing import check_places


def drive_new_run(run_dir: Path, options: RunnerOptions, plugin_steps: PluginSteps | None, *, events: bool) -> Driven:
    with saved.driving(run_dir):
        return _drive(run_dir, options, None, plugin_steps, retry_failed=False, events=events)


def resume_run(
    run_dir: Path,
    flags: Mapping[str, Any],
    plugin_steps: PluginSteps | None,
    *,
    retry_failed: bool = False,
    events: bool = False,
    unwatched: bool = False,
) -> Driven:
    """Drive a run with its saved flags. If `unwatched`, it waits for nothing this once."""
    with saved.driving(run_dir):
        kept = chosen_options(flags, saved.saved_options(run_dir, present(dict(flags))))
        options = kept._replace(wait=False) if unwatched else kept
        return _drive(run_dir, options, kept, plugin_steps, retry_failed=retry_failed, events=events)


def resume_due_runs(
    runs_dir: StrPath | None, flags: Mapping[str, Any], plugin_steps: PluginSteps | None, *, events: bool
) -> DrivenRuns:
    chosen_options(flags)
    runs: list[Any] = []
    for run_dir in saved.due_runs(runs_dir):
        try:
            runs.append(resume_run(run_dir, flags, plugin_steps, events=events, unwatched=not flags.get("wait")))
        except BabysitterError as error:
            if error.code != "run_busy":
                runs.append({"status": "failed", "runId": run_dir.name, "runDir": str(run_dir), **error.to_json()})
        if runs and "signal" in runs[-1]:
            break
    return {"runs": runs}


def newest_unfinished_run(runs_dir: StrPath | None, *, or_failed: bool) -> Path:
    """Return the project's newest run that can go on. A failed one is taken if `or_failed`, or if there is no other."""
    from ..orchestration import read

    runs = read.list_runs(runs_dir, state=None, in_project=True, open_only=True, limit=None)["runs"]
    waiting = [run for run in runs if run["state"] in ("created", "waiting")]
    if not runs:
        hint = f"Name a run from `{command('run:list')}` with --run-id, or start one with `{command('harness:call')}`."
        raise BabysitterError("RUN_NOT_FOUND", "This project has no unfinished run.", hint)
    return Path((runs if or_failed else waiting or runs)[0]["runDir"])


def _drive(
    run_dir: Path,
    options: RunnerOptions,
    kept: RunnerOptions | None,
    plugin_steps: PluginSteps | None,
    *,
    retry_failed: bool,
    events: bool,
) -> Driven:
    """Drive with `options`. A resume saves `kept` for the next one. A new run was created with its options."""
    progress = RunProgress(report.current(), events=events)
    with report.reporting_to(progress), live_run(run_dir, run_dir.parent, plugin_steps) as live:
        run, earlier_events = live.run, len(live.run.events)
        if not run.end or run.can_recover:
            check_places(live.hosts.cwd, options)
            if kept:
                _save(live, kept)
        report.note(f"Run {run.id}: {run.metadata['processId']}")
        progress.step("resuming" if kept else "run-created", runId=run.id, runDir=str(run.dir))
        with workspace(live.hosts.cwd):
            while True:
                if retry_failed:
                    _reopen(live)
                stop = Driver(live, options, progress, repeat_cut_off=retry_failed).drive()
                # Of several parallel tasks that failed, the process reports one at a time.
                if stop != Leaving() or not (retry_failed and _failed_before(run, earlier_events)):
                    break
    result = describe(run, stop, live.iterations)
    pause = None
    if stop.pause and not stop.error:
        waiting = [effect.id for effect in run.pending]
        pause = saved.SavedPause(reason=stop.pause.reason, until=stop.pause.until, waitingFor=waiting)
    saved.save_end(run, pause)
    progress.step(result["status"], runId=run.id)
    return result


def _save(live: LiveRun, options: RunnerOptions) -> None:
    saved.save_options(live.run, live.run.dir, options)
    unattended = options.interactive is False
    if unattended != bool(live.run.metadata.get("nonInteractive")):
        with live.writing() as run:
            run.update_metadata({"nonInteractive": unattended})


def _reopen(live: LiveRun) -> None:
    with live.writing() as run:
        if failed := endings.failing_task(run):
            endings.retry(run, failed)


def _failed_before(run: Run, seq: int) -> bool:
    failed = endings.failing_task(run)
    return bool(failed and failed.answer and failed.answer.seq <= seq and not failed.retried)
