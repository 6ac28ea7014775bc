"""Record that a run's project is in another folder. Hold the run's lock."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any

from ..core import report
from .hosts.entrypoint import IN_SNAPSHOT, Entrypoint, path_fields
from .storage.answers import cancel
from .storage.project import RunPlace, find_place, place_fields, project_missing, recorded_place, without_ending
from .storage.run import Effect, Run
from .storage.task_files import read_task


def follow_project(run: Run) -> RunPlace:
    """Return where the run executes, and record it if its project has moved. Raises `project_missing`."""
    place, previous = find_place(run.dir, run.metadata), recorded_place(run.metadata)
    if place.problem:
        raise project_missing(run.dir, place)
    if previous and previous != place:
        relocate(run, place)
        report.note(f"Run {run.id} has followed its project from {previous.project} to {place.project}.")
    return place


def relocate(run: Run, place: RunPlace) -> None:
    """Make the run execute in `place`."""
    changes = place_fields(place, run.dir)
    previous = recorded_place(run.metadata) or place
    if "project" not in run.metadata:
        # Only the working folder was recorded. If it has kept its path inside the project, that shows the old root.
        root = without_ending(previous.cwd, place.cwd.relative_to(place.project))
        if root and previous.project == previous.cwd:
            previous = RunPlace(root, previous.cwd)
    if previous.project != place.project:
        changes |= _moved_process(run, previous.project, place.project)
        for effect in _tasks_that_name(run, previous.project):
            cancel(run, effect, f"it names {previous.project}, which the run has left", withdrawn=True)
    run.append("RUN_RELOCATED", **changes, previousCwd=str(previous.cwd), previousProject=str(previous.project))
    run.update_metadata(changes)


def _tasks_that_name(run: Run, folder: Path) -> list[Effect]:
    """List the open tasks that would send the agent to `folder`."""
    named = re.compile(re.escape(json.dumps(str(folder))[1:-1]) + r"(?![\w-])")
    return [effect for effect in run.pending if named.search(json.dumps(read_task(run, effect)))]


def _moved_process(run: Run, old: Path, new: Path) -> dict[str, Any]:
    """Return the fields that point to the new project's process file, if the old project held the process."""
    entrypoint = run.metadata["entrypoint"]
    origin = Path(run.metadata.get("processOrigin") or "")
    if not origin.is_relative_to(old) or IN_SNAPSHOT.search(os.fspath(origin)):
        return {}
    return path_fields(Entrypoint(str(new / origin.relative_to(old)), entrypoint.get("exportName")), run.dir)
