"""The project that a run belongs to. A run executes there and nowhere else.

A path alone does not name a project: it may be renamed, and another may take its place. So `run.json` also has the
identity of the project's folder.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from ...core.errors import BabysitterError
from ...core.folder_ids import folder_id, id_to_record
from ...core.paths import absolute, project_root, state_dir
from ...core.shell import command


class RunPlace(NamedTuple):
    project: Path
    cwd: Path
    """The folder of the project in which the process executes."""
    problem: str | None = None
    """Why it cannot execute there any more."""
    is_lost: bool = False
    """Whether the problem is with the whole project, not only with `cwd`."""


def place_fields(place: RunPlace, run_dir: Path, built_in: Path | None = None) -> dict[str, Any]:
    """Return what `run.json` records of a place. `built_in` is the run's folder while that is still built aside."""
    fields: dict[str, Any] = {"cwd": str(place.cwd), "project": str(place.project)}
    fields["folderIds"] = {"project": id_to_record(place.project), "run": folder_id(built_in or run_dir)}
    real = Path(os.path.realpath(run_dir))
    fields["pathInProject"] = None
    if real.is_relative_to(place.project):
        fields["pathInProject"] = real.relative_to(place.project).as_posix()
    return fields


def recorded_place(metadata: dict[str, Any]) -> RunPlace | None:
    """Return where the run was last known to be. Some runs of the TypeScript tool do not say."""
    cwd = Path(metadata.get("cwd") or "")
    if not cwd.is_absolute():
        return None
    if metadata.get("project"):
        return RunPlace(Path(metadata["project"]), cwd)
    return RunPlace(project_root(cwd) if os.path.isdir(cwd) else cwd, cwd)


def find_place(run_dir: Path, metadata: dict[str, Any]) -> RunPlace:
    """Return where the run's project is now. A renamed project is found only from inside it."""
    recorded, carrier = recorded_place(metadata), carrying_project(run_dir, metadata)
    if not recorded:
        return RunPlace(carrier or project_root(), carrier or absolute("."))
    if carrier and "project" not in metadata and recorded.cwd.is_relative_to(carrier):
        place = recorded
    elif carrier:
        place = moved_to(recorded, carrier)
    elif _is_same_folder(recorded.project, run_dir, metadata):
        place = recorded
    elif renamed := _renamed_project(metadata):
        place = moved_to(recorded, renamed)
    elif os.path.isdir(recorded.project):
        return recorded._replace(problem=f"{recorded.project} has been replaced by another folder", is_lost=True)
    else:
        return recorded._replace(problem=f"{recorded.project} is gone", is_lost=True)
    if not os.path.isdir(place.cwd):
        return place._replace(problem=f"{place.cwd} is gone")
    return place


def moved_to(place: RunPlace, project: Path) -> RunPlace:
    """Return the same working folder in another project."""
    if place.cwd != place.project and place.cwd.is_relative_to(place.project):
        return RunPlace(project, project / place.cwd.relative_to(place.project))
    return RunPlace(project, project)


def working_folder(run_dir: Path, metadata: dict[str, Any]) -> Path:
    """Return the folder in which the run executes, wherever the command was typed. Raises `project_missing`."""
    place = find_place(run_dir, metadata)
    if place.problem:
        raise project_missing(run_dir, place)
    return place.cwd


def project_missing(run_dir: Path, place: RunPlace) -> BabysitterError:
    relocate, halt = command("run:relocate", run_dir, "--to", "FOLDER"), command("run:halt", run_dir)
    return BabysitterError(
        "project_missing",
        f"Run {run_dir.name} cannot execute, because its folder {place.problem}.",
        f"If its work is now in another folder, say which with `{relocate}`. Otherwise end it with `{halt}`.",
        project=str(place.project),
    )


def is_current(place: RunPlace) -> bool:
    """Tell whether the command was typed in this place's project."""
    here = project_root()
    if place.is_lost:
        return False
    if here == place.project:
        return True
    # The project may have been reached through a link, or have got its .git since.
    if not place.problem and here == project_root(Path(os.path.realpath(place.cwd))):
        return True
    # A project without .git or .a5c has subfolders too.
    return here.is_relative_to(place.project) and not _is_project_root(here)


def place_clues(run_dir: Path, metadata: dict[str, Any]) -> list[str | None]:
    """Return what `current_project_test` needs of a run. It is empty if only `find_place` can tell."""
    cwd = metadata.get("cwd") or ""
    if not os.path.isabs(cwd) or metadata.get("pathInProject") or carrying_project(run_dir, metadata):
        return []
    return [cwd, metadata.get("project") or cwd, (metadata.get("folderIds") or {}).get("project")]


def current_project_test() -> Callable[[list[Any]], bool]:
    """Return a quick test of `place_clues`. Every run whose place `is_current` passes it, and few others do."""
    here, typed_in = project_root(), absolute(".")
    ids = [folder_id(folder) for folder in (typed_in, *typed_in.parents)]

    def may_be_current(clues: list[Any]) -> bool:
        if not clues:
            return True
        cwd, project, project_id = clues
        if here.is_relative_to(project) or (project_id and project_id in ids):
            return True
        return Path(cwd).is_relative_to(here) or Path(os.path.realpath(cwd)).is_relative_to(here)

    return may_be_current


def carrying_project(run_dir: Path, metadata: dict[str, Any]) -> Path | None:
    """Return the project that holds the run's folder, as a moved or copied project takes its own runs along."""
    inner = metadata.get("pathInProject")
    if "project" in metadata and not inner:
        return None
    runs_folder = os.path.dirname(os.path.realpath(run_dir))
    # Version 0.1.0 and the TypeScript tool record neither field.
    if not inner and runs_folder == os.path.realpath(state_dir() / "runs"):
        return None
    project = without_ending(Path(runs_folder), Path(os.path.dirname(inner) if inner else ".a5c/runs"))
    if not project or not _is_project_root(project) or str(project) == os.path.realpath(absolute("~")):
        return None
    return project


def without_ending(path: Path, ending: Path) -> Path | None:
    """Return the folder that gives `path` when `ending` is joined to it, if there is one."""
    depth = len(ending.parts)
    if not depth:
        return path
    if depth < len(path.parts) and path.parts[-depth:] == ending.parts:
        return path.parents[depth - 1]
    return None


def _is_project_root(folder: Path) -> bool:
    return os.path.exists(folder / ".git") or os.path.isdir(folder / ".a5c")


def _is_same_folder(project: Path, run_dir: Path, metadata: dict[str, Any]) -> bool:
    if not os.path.isdir(project):
        return False
    known = metadata.get("folderIds") or {}
    if not known.get("project") or folder_id(project) == known["project"]:
        return True
    # If the run's own folder is new as well, both were restored from a backup or a cache, and only the path is left.
    return folder_id(run_dir) != known.get("run")


def _renamed_project(metadata: dict[str, Any]) -> Path | None:
    known, here = (metadata.get("folderIds") or {}).get("project"), absolute(".")
    if not known:
        return None
    return next((folder for folder in (here, *here.parents) if folder_id(folder) == known), None)
