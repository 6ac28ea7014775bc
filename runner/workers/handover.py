"""Keep track of a task that works on a copy of the workspace, so that a resumed driver picks it up where it was."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

from ...core.files import remove_tree, write_bytes, write_json
from ...core.state import read_state
from ...core.text import some_of
from ..job import HANDOVER_FILE, Job, Pause, TaskResult
from .merging import apply_changes
from .working_trees import WorkingTree

VERSION = 1

TaskPlace = Literal["worktree", "worker"]


class HandoverRecord(TypedDict):
    version: int
    attempt: int
    """How many times the task was handed over."""
    place: NotRequired[TaskPlace]
    """Where the task is. This and the fields below are absent once its changes are applied."""
    before: NotRequired[str]
    """The commit that the task was given."""
    after: NotRequired[str]
    """The commit with the task's changes, once it has ended."""
    ending: NotRequired[dict[str, Any]]
    """How it ended: `result` or `pause`, with that type's fields."""
    conflicts: NotRequired[list[str]]
    """The files that were copied to the task's `conflicts/` folder."""


def task_ref(run_id: str, effect_id: str, end: str) -> str:
    """Return the ref that holds a task's files. `end` is `in` or `out`."""
    names = (re.sub(r"[^\w-]", "_", name, flags=re.ASCII) for name in (run_id, effect_id))
    return "/".join(["refs/babysitter", *names, end])


def read_record(file: Path) -> HandoverRecord:
    record = read_state(file, "resume the run, which does the task again", HandoverRecord, VERSION)
    return record or {"version": VERSION, "attempt": 0}


def ending_of(outcome: TaskResult | Pause) -> dict[str, Any]:
    if isinstance(outcome, TaskResult):
        return {"result": outcome._asdict()}
    return {"pause": {name: getattr(outcome, name) for name in ("reason", "message", "hint", "until")}}


def with_paths_moved(value: Any, moves: dict[str, str]) -> Any:
    """Return a JSON value in whose strings each folder in `moves` is replaced by its counterpart."""
    folders = "|".join(map(re.escape, sorted(moves, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w.-])({folders})(?![\w-]|\.\w)")

    def move(item: Any) -> Any:
        if isinstance(item, dict):
            return {move(key): move(entry) for key, entry in item.items()}
        if isinstance(item, list):
            return list(map(move, item))
        return pattern.sub(lambda found: moves[found[1]], item) if isinstance(item, str) else item

    return move(value)


class Handover:
    def __init__(self, job: Job) -> None:
        self.checkout = WorkingTree(job.folder, job.run_dir and job.run_dir.parent)
        self.ref_in, self.ref_out = (task_ref(job.run_id, job.effect_id, end) for end in ("in", "out"))
        self._file, self._copies = job.task_dir / HANDOVER_FILE, job.task_dir / "conflicts"
        self._record = read_record(self._file)

    @property
    def attempt(self) -> int:
        return self._record["attempt"]

    @property
    def before(self) -> str | None:
        return self._record.get("before")

    @property
    def has_ended(self) -> bool:
        return "after" in self._record

    def begin(self, before: str, place: TaskPlace) -> None:
        self.checkout.git.run("update-ref", self.ref_in, before)
        self._save({"version": VERSION, "attempt": self.attempt + 1, "place": place, "before": before})

    def end(self, after: str, ending: dict[str, Any]) -> None:
        self.checkout.git.run("update-ref", self.ref_out, after)
        self._save({**self._record, "after": after, "ending": ending})

    def apply(self) -> TaskResult:
        """Bring an ended task's changes into the workspace, and return its result. A conflict raises `Pause`."""
        assert "after" in self._record and "ending" in self._record
        ending = self._record["ending"]
        # Only a person's deleting the copy settles a conflict. An edit to the file may be another task's.
        settled = [path for path in self._record.get("conflicts", []) if not (self._copies / path).exists()]
        if conflicts := apply_changes(self.checkout, self._record["after"], settled):
            raise self._pause_for(conflicts, settled)
        self.close()
        if "pause" in ending:
            raise Pause(**ending["pause"])
        return TaskResult(**ending["result"])

    def close(self) -> None:
        """Forget this attempt, so that the task starts afresh if it is still open."""
        self._save({"version": VERSION, "attempt": self.attempt})
        self.checkout.git.run("update-ref", "--stdin", stdin=f"delete {self.ref_in}\ndelete {self.ref_out}\n".encode())
        if self._copies.exists():
            remove_tree(self._copies)

    def _pause_for(self, conflicts: dict[str, bytes], settled: list[str]) -> Pause:
        for path, content in conflicts.items():
            # A copy that is there may hold a person's unfinished merge.
            if not (self._copies / path).exists():
                write_bytes(self._copies / path, content)
        self._save({**self._record, "conflicts": [*settled, *conflicts]})
        message = (
            f"A task's changes conflict with the workspace in {some_of(list(conflicts))}. "
            f"None were applied, and all are kept in {self.ref_out}."
        )
        hint = f"Merge each file in {self._copies} into the workspace, and delete it from that folder."
        return Pause("merge_conflict", message, hint)

    def _save(self, record: HandoverRecord) -> None:
        write_json(self._file, record)
        self._record = record
