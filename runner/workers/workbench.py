"""A worker's work on one task: check its parcel out, do it, and push the answer."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Any
from uuid import uuid4

from ...core import report
from ...core.errors import BabysitterError
from ...core.files import make_folder, remove_tree, write_bytes, write_json
from ...core.git.remote_url import GitUrl
from ...core.git.run import Git
from ...core.locks import is_locked, locked
from ...core.paths import safe_name, state_dir
from ...core.workspace import workspace
from ..job import Attempt, Job, Pause, Stopped
from ..options import RunnerOptions
from ..tasks import execute
from . import parcels
from .handover import ending_of, task_ref, with_paths_moved
from .working_trees import WorkingTree, add_worktree, open_repository, remove_worktree


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Yield a folder for this worker alone, after deleting those of workers that were killed."""
    parent = state_dir().resolve() / "cache" / "workers"
    folder = parent / uuid4().hex[:12]
    with locked(parent):
        for other in parent.glob("*"):
            if not is_locked(other):
                remove_tree(other)
    with locked(folder):
        make_folder(folder)
        try:
            yield folder
        finally:
            remove_tree(folder)


class Workbench:
    """`options` are the worker's own. They cap what a driver asks for, and fill in what it leaves open."""

    def __init__(self, folder: Path, remote: GitUrl, options: RunnerOptions, setup: str) -> None:
        self._folder, self._remote, self._options, self._setup = folder, remote, options, setup
        Git().run("init", "--quiet", "--bare", "--template=", str(folder / "repository"))
        # What a filter such as Git LFS stored here would never reach the driver.
        write_bytes(folder / "repository" / "info" / "attributes", b"* -filter\n", durable=False)
        self._git = open_repository(folder / "repository")
        self._git.changed(remote=remote).run("ls-remote", "--", remote.git_url, "HEAD")

    def do(self, order: parcels.TaskOrder, stop: Event) -> None:
        if order["protocol"] != parcels.PROTOCOL:
            hint = "Use one version of babysitter on the driver and on its workers."
            raise BabysitterError("unknown_format", "The task comes from another version of babysitter.", hint)
        run_id, effect_id = safe_name(order["runId"], "run id"), safe_name(order["effectId"], "effect id")
        ref_in, ref_out = (task_ref(run_id, effect_id, end) for end in ("in", "out"))
        scratch = self._folder / uuid4().hex[:12]
        place, run_dir = self._folder / "worktrees" / scratch.name, scratch / run_id
        try:
            if parcels.fetch(self._git, self._remote, ref_in) != order["parcel"]:
                hint = "Give the driver and its workers the same --remote."
                raise BabysitterError("git_ref", f"{ref_in} is not the commit that the driver sent.", hint)
            # With this ref, the next fetch brings only what is new.
            self._git.attempt("update-ref", "refs/heads/latest", order["parcel"])
            make_folder(run_dir)
            parcels.unpack(self._git, order["parcel"], run_dir)
            add_worktree(self._git, place, f"{order['parcel']}^1")
            after = self._work(order, WorkingTree(place), run_dir, stop)
            answer = parcels.pack(self._git, after, run_dir, effect_id)
            if stop.is_set():
                raise Stopped
            parcels.push(self._git, self._remote, f"{answer}:{ref_out}")
        finally:
            remove_worktree(self._git, place)
            remove_tree(scratch)
            self._git.attempt("update-ref", "-d", ref_in)

    def _work(self, order: parcels.TaskOrder, tree: WorkingTree, run_dir: Path, stop: Event) -> str:
        """Do the task, write its report, and return the commit with its changes."""
        sent: parcels.SentJob = parcels.read_note(self._git, order["parcel"], order["effectId"], parcels.JOB_FILE)
        moves = {sent["top"]: str(tree.top), sent["runDir"]: str(run_dir)}
        attempts: list[Attempt] = []
        job = Job(
            with_paths_moved(sent["definition"], moves),
            tree.top / sent["subfolder"],
            run_dir / "tasks" / order["effectId"],
            self._capped(sent["options"]),
            run_id=order["runId"],
            run_dir=run_dir,
            effect_id=order["effectId"],
            stop=stop,
            record_attempt=attempts.append,
        )
        make_folder(job.folder)
        before = f"{order['parcel']}^1"
        with workspace(job.folder):
            if self._setup:
                self._set_up(job)
                # What the set-up wrote is not the task's work.
                before = tree.snapshot(before)
            try:
                outcome = execute(job)
            except Pause as pause:
                outcome = pause
        ending = with_paths_moved(ending_of(outcome), {ours: theirs for theirs, ours in moves.items()})
        answer: parcels.WorkerReport = {"parcel": order["parcel"], "ending": ending, "attempts": attempts}
        write_json(job.task_dir / parcels.REPORT_FILE, answer, durable=False)
        return tree.snapshot(before)

    def _set_up(self, job: Job) -> None:
        definition = {"kind": "shell", "shell": {"command": self._setup}}
        make_folder(job.task_dir / "setup")
        # The command is the worker's own, so it does not go into the sandbox with a plan's commands.
        options = job.options._replace(planned=False)
        result = execute(job._replace(definition=definition, task_dir=job.task_dir / "setup", options=options)).value
        if not result.get("success"):
            said = result.get("stderr", "")[-1000:].strip()
            message = f"The worker's --setup command ended with {result.get('exitCode')}. {said}".strip()
            raise BabysitterError("setup_failed", message, "Fix that command, and start the worker again.")

    def _capped(self, asked: dict[str, Any]) -> RunnerOptions:
        own = self._options
        if asked["access"] == "full" and own.access != "full":
            report.warn("The driver asks for --access full, but this worker allows only the workspace.")
        if own.harness and asked["harness"] not in (None, own.harness):
            # They were chosen for the worker's harness. The other one would send its login to that server.
            own = own._replace(model=None, base_url=None)
        return own._replace(
            harness=asked["harness"] or own.harness,
            model=asked["model"] or own.model,
            access=own.access if asked["access"] == "full" else "workspace",
            allow_network=(asked["allow_network"] or asked["access"] == "full")
            and (own.allow_network or own.access == "full"),
            timeout_ms=asked["timeout_ms"],
            retries=asked["retries"],
            wait=asked["wait"],
            planned=asked["planned"],
        )
