"""What a driver and a worker send each other.

Temporal carries only a small `TaskOrder`. The rest is a git commit, the parcel: its first parent is a snapshot of the
workspace, and its second holds the run's `artifacts/` and the task's folder, with the job or how it ended.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any, TypedDict

from ...core.files import parse_json, write_bytes
from ...core.git.remote_url import GitUrl
from ...core.git.run import Git
from ...core.paths import inside
from ..job import HANDOVER_FILE, Attempt
from .merging import FILE_MODES, edits_between
from .working_trees import commit_tree, temporary_index

PROTOCOL = 1
DEFAULT_QUEUE = "babysitter"
JOB_FILE, REPORT_FILE = "worker-job.json", "worker-report.json"
_DRIVERS_FILES = ("task.json", "result.json", HANDOVER_FILE, JOB_FILE)


class TaskOrder(TypedDict):
    protocol: int
    runId: str
    effectId: str
    parcel: str
    mayRepeat: bool
    heartbeatSeconds: float


class SentJob(TypedDict):
    definition: dict[str, Any]
    options: dict[str, Any]
    subfolder: str
    """The workspace's place in its repository."""
    top: str
    runDir: str
    """This and `top` are the driver's paths, which the worker replaces with its own."""


class WorkerReport(TypedDict):
    parcel: str
    """The parcel that this answers."""
    ending: dict[str, Any]
    attempts: list[Attempt]


def pack(git: Git, snapshot: str, run_dir: Path, effect_id: str) -> str:
    with temporary_index(git.changed(work_tree=run_dir)) as staging:
        names = staging.run("ls-files", "-z", "--others", "--", "artifacts", f"tasks/{effect_id}")
        staging.run("update-index", "-z", "--add", "--stdin", stdin=names)
        run_files = commit_tree(git, staging.text("write-tree"))
    return commit_tree(git, f"{snapshot}^{{tree}}", snapshot, run_files)


def unpack(git: Git, parcel: str, run_dir: Path) -> None:
    """Write a parcel's run files to an empty folder."""
    with temporary_index(git.changed(work_tree=run_dir)) as staging:
        staging.run("read-tree", "--reset", "-u", f"{parcel}^2")


def unpack_new_files(git: Git, sent: str, returned: str, run_dir: Path, effect_id: str) -> None:
    """Copy the logs and artifacts that a worker wrote. It cannot reach the journal, or post a result this way."""
    task = f"tasks/{effect_id}/"
    for path, edit in edits_between(git, f"{sent}^2", f"{returned}^2").items():
        is_ours = path.removeprefix(task).lower() in _DRIVERS_FILES or ".." in path.split("/")
        if path.startswith(("artifacts/", task)) and edit.new.mode in FILE_MODES and not is_ours:
            write_bytes(inside(run_dir, path, "A worker's file"), git.run("cat-file", "blob", edit.new.blob))


def read_note(git: Git, parcel: str, effect_id: str, name: str) -> Any:
    data = git.run("cat-file", "blob", f"{parcel}^2:tasks/{effect_id}/{name}")
    return parse_json(data, name, "Use one version of babysitter on the driver and on its workers.")


def push(git: Git, remote: GitUrl, *refspecs: str) -> None:
    options = ("--quiet", "--force", "--no-follow-tags", "--no-signed", "--recurse-submodules=no")
    git.changed(remote=remote).run("push", *options, "--", remote.git_url, *refspecs)


def fetch(git: Git, remote: GitUrl, ref: str) -> str:
    """Copy one ref from the remote, and return its commit."""
    options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
    git.changed(remote=remote).run("fetch", *options, "--", remote.git_url, f"+{ref}:{ref}")
    return git.text("rev-parse", "--verify", ref)
