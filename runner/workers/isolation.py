"""`--isolate`: do a task in a git worktree of its own, and merge its changes into the workspace."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from pathlib import Path

from ...core import report
from ...core.files import digest, make_folder, remove_tree
from ...core.paths import state_dir
from ...core.text import some_of
from ..job import Job, Pause, Stopped, TaskResult
from .handover import Handover, ending_of, with_paths_moved
from .merging import edits_between
from .working_trees import WorkingTree, add_worktree, remove_worktree


def run_isolated(job: Job, execute: Callable[[Job], TaskResult]) -> TaskResult:
    """Call `execute` in a worktree. One that holds unfinished work stays, and the task's next try goes on in it."""
    handover = Handover(job)
    workspace = handover.checkout
    place = worktree_place(job.task_dir)
    if not handover.has_ended:
        if not (handover.before and (place / ".git").exists()):
            # No record may point to a half-made worktree, whose missing files would pass for deletions.
            handover.close()
            before = workspace.snapshot()
            add_worktree(workspace.git, place, before)
            handover.begin(before, "worktree")
        _work(job, execute, handover, place)
    remove_worktree(workspace.git, place)
    return handover.apply()


def worktree_place(task_dir: Path) -> Path:
    # Outside the project, where its test runners and searches would find a second copy of every file.
    return state_dir().resolve() / "worktrees" / digest(bytes(task_dir.resolve()))[-16:]


def has_work(worktree: WorkingTree, before: str | None) -> bool:
    """Tell whether the files differ from the commit `before`. Ignored ones count too."""
    after = worktree.snapshot(before)
    return bool(edits_between(worktree.git, f"{after}^", after) or worktree.files_outside(after))


def _work(job: Job, execute: Callable[[Job], TaskResult], handover: Handover, place: Path) -> None:
    workspace, worktree = handover.checkout, WorkingTree(place)
    folder = place / workspace.subfolder
    make_folder(folder)
    # The run's own folder is not copied, so paths into it stay as they are.
    kept = {str(job.run_dir or job.task_dir): str(job.run_dir or job.task_dir)}
    definition = with_paths_moved(job.definition, {str(workspace.top): str(place)} | kept)
    try:
        result = execute(job._replace(definition=definition, folder=folder))
    except (Pause, Stopped):
        if has_work(worktree, handover.before):
            report.note(f"A task's unfinished work is kept in {place}.")
        else:
            handover.close()
            remove_worktree(workspace.git, place)
        raise
    after = worktree.snapshot(handover.before)
    _keep_ignored_files(worktree, after, job.task_dir / "ignored")
    handover.end(after, with_paths_moved(ending_of(result), {str(place): str(workspace.top)}))


def _keep_ignored_files(worktree: WorkingTree, after: str, target: Path) -> None:
    names = worktree.files_outside(after)
    for name in names:
        if (target / name).is_dir():
            remove_tree(target / name)
        make_folder((target / name).parent)
        shutil.move(worktree.top / name, target / name)
    if names:
        report.note(f"Git does not track {some_of(names)}, so the task's copy is in {target}, not in the workspace.")
