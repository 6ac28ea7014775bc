"""Find runs in the state folder, in the project, or in a folder that the user names."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from ...core import report
from ...core.errors import BabysitterError
from ...core.paths import StrPath, absolute, inside, project_root, state_dir
from ...core.shell import command
from ...core.workspace import env_var, expand_home
from .metadata import read_metadata
from .project import find_place, is_current

PROJECT_SCOPES = ("repo", "project", "root", "local")


def runs_root(runs_dir: StrPath | None = None, cwd: StrPath | None = None) -> Path:
    """Return the folder that receives new runs."""
    here = absolute(cwd or ".")
    if chosen := runs_dir or env_var("BABYSITTER_RUNS_DIR"):
        return _without_repeats(here / expand_home(chosen))
    if env_var("BABYSITTER_RUNS_SCOPE").strip().lower() in PROJECT_SCOPES:
        return inside(project_root(here), ".a5c/runs", "runs folder")
    return state_dir() / "runs"


def find_run(run: StrPath, runs_dir: StrPath | None = None, cwd: StrPath | None = None, *, quiet: bool = False) -> Path:
    """Return the folder of a run, given its id or its path. Unless `quiet`, warn if it is another project's."""
    here, given = absolute(cwd or "."), expand_home(run)
    roots = _roots(runs_dir, here)
    is_id = os.path.basename(given) == given and given not in (".", "..")
    found: list[Path] = []
    for base in [*roots, here] if is_id else [here, project_root(here), roots[0]]:
        typed = absolute(os.path.join(base, given))
        for folder in dict.fromkeys((typed, _without_repeats(typed))):
            if given and os.path.isfile(os.path.join(folder, "run.json")):
                found.append(folder)
    if not found:
        where = f" in {' or '.join(map(str, roots))}" if is_id else ""
        raise BabysitterError(
            "RUN_NOT_FOUND",
            f"There is no run {os.fspath(run)!r}{where}.",
            f"`{command('run:list')}` shows the runs. For one kept elsewhere, give its path or --runs-dir.",
        )
    run_dir = found[0]
    in_chosen_folder = bool(runs_dir or env_var("BABYSITTER_RUNS_DIR")) and run_dir.parent == roots[0]
    if is_id and len(found) > 1 and not in_chosen_folder:
        run_dir = _only_run(given, found)
    if not quiet and (owner := whose_run(run_dir)):
        report.warn(owner)
    return run_dir


def whose_run(run_dir: Path) -> str | None:
    """Return a sentence that names the run's project, unless the command was typed in that project."""
    try:
        place = find_place(run_dir, read_metadata(run_dir))
    except (BabysitterError, OSError):
        return None  # The command that reads the run reports its damage.
    if place.is_lost:
        return f"Run {run_dir.name} belongs to a project whose folder {place.problem}."
    if is_current(place):
        return None
    return f"Run {run_dir.name} belongs to another project, {place.project}. Its tasks are meant for that folder."


def _only_run(run_id: str, found: list[Path]) -> Path:
    """Return the one run that an id can mean. Other projects may use the same id."""
    distinct = list({os.path.realpath(folder): folder for folder in reversed(found)}.values())
    if len(distinct) == 1:
        return distinct[0]
    message = f"The id {run_id!r} fits {' and '.join(map(str, distinct))}."
    own = [folder for folder in distinct if not whose_run(folder)]
    if len(own) != 1:
        hint = "Give the folder of the run that you mean, in place of its id."
        raise BabysitterError("ambiguous_run", message, hint, candidates=list(map(str, distinct)))
    report.note(f"{message} Using {own[0]}, which is this project's.")
    return own[0]


def listed_folders(runs_dir: StrPath | None = None) -> list[Path]:
    """Return `runs_dir`, or else all the usual places for runs."""
    return [runs_root(runs_dir)] if runs_dir else _roots(None, absolute("."))


def list_runs(runs_dir: StrPath | None = None) -> list[Path]:
    """List the folder of each run in `runs_dir`, or else in all the usual places."""
    found: list[Path] = []
    for root in listed_folders(runs_dir):
        with suppress(FileNotFoundError, NotADirectoryError):
            names = sorted(name for name in os.listdir(root) if not name.startswith("."))
            found += [root / name for name in names if os.path.isfile(root / name / "run.json")]
    return found


def _roots(runs_dir: StrPath | None, here: Path) -> list[Path]:
    project = project_root(here)
    roots = [runs_root(runs_dir, here)]
    if chosen := runs_dir or env_var("BABYSITTER_RUNS_DIR"):
        # Where version 6 of the TypeScript tool puts a relative folder.
        roots += [_without_repeats(base / expand_home(chosen)) for base in (state_dir(), project)]
    return list(dict.fromkeys([*roots, state_dir() / "runs", project / ".a5c/runs", here / ".a5c/runs"]))


def _without_repeats(path: Path) -> Path:
    """Drop a repeated `.a5c` or `.a5c/runs`, which agents that work inside that folder often write."""
    text = absolute(path).as_posix() + "/"
    return absolute(text.replace("/.a5c/runs/.a5c/runs/", "/.a5c/runs/").replace("/.a5c/.a5c/", "/.a5c/"))
