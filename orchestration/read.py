"""Report on runs and their tasks. Nothing here takes a lock or executes a process."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import BabysitterError, check_limit
from ..core.paths import StrPath, project_root
from ..journal.storage import locate
from ..journal.storage.metadata import read_metadata
from ..journal.storage.outcome import verdict
from ..journal.storage.project import current_project_test, find_place, is_current, place_clues
from ..journal.storage.run import Run, read_run
from ..journal.storage.task_files import MAX_INLINE_BYTES, read_result, read_task
from ..journal.storage.views import event_view, reason, state_metadata, task_entry

if TYPE_CHECKING:
    from .results import Events, ListedRun, Runs, RunStatus, ShownTask, Tasks


def run_status(run_dir: Path, *, with_tasks: bool = False) -> RunStatus:
    run = read_run(run_dir)
    pending = run.pending_by_kind
    runnable = pending.get("node", 0)
    status: RunStatus = {
        "runId": run.id,
        "runDir": str(run.dir),
        "processId": run.metadata["processId"],
        "project": str(find_place(run.dir, run.metadata).project),
        "state": run.state,
        **verdict(run),
        "reason": reason(run),
        "payload": run.end.data.get("payload") if run.end else None,
        "lastEvent": event_view(run.events[-1]),
        "pendingByKind": pending,
        "pendingEffectsSummary": {
            "totalPending": sum(pending.values()),
            "countsByKind": pending,
            "autoRunnableCount": runnable,
        },
        "needsMoreIterations": run.state == "waiting" and runnable > 0,
        "metadata": state_metadata(run),
        "completionProof": run.completion_proof,
    }
    if with_tasks:
        status["tasks"] = list(map(task_entry, run.effects.values()))
    return status


def run_events(run_dir: Path, event_type: str | None, *, reverse: bool, limit: int | None) -> Events:
    check_limit(limit)
    run = read_run(run_dir)
    events = run.events[::-1] if reverse else run.events
    if event_type:
        types = {event_type.upper()}
        if "RUN_FAILED" in types:
            types.add("PROCESS_RUNTIME_ERROR")
        events = [event for event in events if event.type in types]
    return {"events": list(map(event_view, events[:limit])), "metadata": state_metadata(run)}


def list_runs(
    runs_dir: StrPath | None, *, state: str | None, in_project: bool, open_only: bool, limit: int | None
) -> Runs:
    check_limit(limit)
    runs: list[ListedRun] = []
    for run_dir in _newest_first(runs_dir, in_project):
        if len(runs) == limit:
            break
        listed = _list_entry(run_dir, open_only)
        if listed and state in (None, listed["state"]):
            runs.append(listed)
    return {"runs": runs, "count": len(runs)}


def list_tasks(run_dir: Path, kind: str | None, *, open_only: bool) -> Tasks:
    run = read_run(run_dir)
    effects = run.pending if open_only else run.effects.values()
    wanted = [effect for effect in effects if not kind or effect.kind.lower() == kind.lower()]
    return {"tasks": [task_entry(effect) for effect in sorted(wanted, key=lambda effect: effect.id)]}


def show_task(run_dir: Path, effect_id: str, *, with_payloads: bool) -> ShownTask:
    run = read_run(run_dir)
    effect = run.effect(effect_id)
    result = read_result(run, effect) if effect.result_ref else None
    large_file = None
    if result:
        size = os.path.getsize(run.dir / str(effect.result_ref))
        large_file = effect.result_ref if size > MAX_INLINE_BYTES else result.get("resultRef")
    return {
        "effect": task_entry(effect),
        "task": read_task(run, effect) if with_payloads else None,
        "result": result if with_payloads and not large_file else None,
        "largeResult": large_file,
    }


def _newest_first(runs_dir: StrPath | None, in_project: bool) -> Iterator[Path]:
    """Yield the runs' folders. Most other projects' runs are left out by their clues, without being opened."""
    from ..journal.storage.run_index import Topic, indexed_runs

    def describe(run_dir: Path) -> tuple[str, object]:
        metadata = read_metadata(run_dir)
        return metadata.get("createdAt") or "", place_clues(run_dir, metadata)

    found: list[tuple[str, Path, str]] = []
    for folder in locate.listed_folders(runs_dir):
        rows = indexed_runs(folder, Topic("places", "run.json", describe))
        if in_project and rows:
            may_be_current = current_project_test()
            wanted = {clues for clues in {row[2] for row in rows} if may_be_current(json.loads(clues))}
            rows = [row for row in rows if row[2] in wanted]
        found += [(created_at, folder, name) for created_at, name, _ in rows]
    for _, folder, name in sorted(found, key=itemgetter(0), reverse=True):
        if not in_project or _is_in_project(folder / name):
            yield folder / name


def _is_in_project(run_dir: Path) -> bool:
    try:
        return is_current(find_place(run_dir, read_metadata(run_dir)))
    except (BabysitterError, OSError):
        return run_dir.is_relative_to(project_root() / ".a5c")


def _list_entry(run_dir: Path, open_only: bool) -> ListedRun | None:
    try:
        run = read_run(run_dir)
        if open_only and run.is_final:
            return None
        return listed_run(run, find_place(run_dir, run.metadata).project)
    except (BabysitterError, OSError) as error:
        return listed_damage(run_dir, error)


def listed_damage(run_dir: Path, error: Exception) -> ListedRun:
    return {"runId": run_dir.name, "runDir": str(run_dir), "state": "damaged", "error": str(error)}


def listed_run(run: Run, project: Path) -> ListedRun:
    return {
        "runId": run.dir.name,
        "runDir": str(run.dir),
        "state": run.state,
        **verdict(run),
        "processId": run.metadata["processId"],
        "prompt": run.metadata.get("prompt"),
        "cwd": run.metadata.get("cwd"),
        "createdAt": run.metadata.get("createdAt"),
        "project": str(project),
        "updatedAt": run.events[-1].recorded_at,
        "pendingByKind": run.pending_by_kind,
    }
