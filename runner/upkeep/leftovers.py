"""Find the worktrees and refs that an ended run's tasks have left, and remove those that hold no work."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from ...core.errors import BabysitterError
from ...core.files import remove_tree
from ...core.shell import shell_line
from ...journal.storage.project import find_place
from ...journal.storage.run import Run
from ..workers.handover import read_record, task_ref
from ..workers.isolation import has_work, worktree_place
from ..workers.merging import edits_between
from ..workers.working_trees import WorkingTree, remove_worktree


def unmerged_work(run: Run, handover_file: Path) -> str | None:
    """If a task has changes that never reached the workspace, say where they are and how to give them up."""
    record, task_dir = read_record(handover_file), handover_file.parent
    place, ref = worktree_place(task_dir), task_ref(run.id, task_dir.name, "out")
    if "before" in record and place.exists() and has_work(WorkingTree(place), record["before"]):
        return f"A task's unfinished work is in {place}. Take what you need, and delete that folder."
    if "after" not in record:
        return None
    if not (project := _repository_of(run)):
        return "A task's changes are unmerged, and their repository is not found. Delete the run's folder yourself."
    after = project.git.attempt("rev-parse", "--verify", "--quiet", ref)
    if after and edits_between(project.git, f"{after}^", after):
        delete = shell_line("git", "-C", project.top, "update-ref", "-d", ref)
        return f"A task's unmerged changes are in {ref}. Take what you need, and run `{delete}`."
    return None


def remove_leftovers(run: Run, handover_file: Path) -> None:
    """Remove a task's worktree and its refs. Check `unmerged_work` first."""
    task_dir = handover_file.parent
    place = worktree_place(task_dir)
    if "place" not in read_record(handover_file) and not place.exists():
        return
    remove_tree(place)
    if project := _repository_of(run):
        remove_worktree(project.git, place)
        for end in ("in", "out"):
            project.git.run("update-ref", "-d", task_ref(run.id, task_dir.name, end))


def _repository_of(run: Run) -> WorkingTree | None:
    place = find_place(run.dir, run.metadata)
    with suppress(BabysitterError):
        if not place.is_lost:
            return WorkingTree(place.cwd)
    return None
