import shlex
import shutil
from threading import Event

import pytest

from babysitter.api.runner import call_process
from babysitter.api.runs import list_runs
from babysitter.api.upkeep import clean_up_runs
from babysitter.core.workspace import workspace
from babysitter.runner.job import Job, Pause, TaskResult
from babysitter.runner.options import RunnerOptions
from babysitter.runner.workers.isolation import run_isolated
from support import faults
from support.repos import Repo, write_files
from support.runs import Driven, py
from support.sessions import JournaledRun

NOW = ("harness:cleanup", "--keep-days", "0")


def ended(name):
    run = Driven(py("return 1"), run_id=name)
    run.output()
    return run


def kept():
    return sorted(run["runId"] for run in list_runs()["runs"])


def test_only_this_projects_ended_and_readable_runs_are_deleted(user, tmp_path):
    ended("done")
    Driven(py("await ctx.task(work)", "waits.py"), run_id="open").actions()
    next((ended("damaged").dir / "journal").glob("*.json")).write_text("{")
    JournaledRun(user.state / "runs", "unplaced").end()
    (tmp_path / "other" / ".a5c").mkdir(parents=True)
    with workspace(tmp_path / "other"):
        Driven(str(user.project / "process.py"), run_id="theirs").output()
    everything = kept()

    assert user.json("harness:cleanup", "--yes")["removed"] == []
    assert [run["runId"] for run in user.json(*NOW, "--dry-run", "--yes")["removed"]] == ["done"]
    assert kept() == everything
    user.json(*NOW, "--yes")
    assert kept() == ["damaged", "open", "theirs", "unplaced"]
    user.json(*NOW, "--yes", "--all")
    assert kept() == ["damaged", "open"]


@pytest.mark.parametrize(("typed", "left"), [("y\n", []), ("\n", ["done"]), ("\x04", ["done"])])
def test_deleting_needs_a_yes(user, typed, left):
    ended("done")
    assert user.error(*NOW, stdin="y\n")["error"] == "needs_consent"
    assert "Delete 1 run for good?" in user.at_terminal(*NOW, typed=typed).stdout
    assert kept() == left


@pytest.mark.parametrize("left", ["nothing", "edit", "ignored file", "conflict"])
def test_a_runs_worktrees_go_with_it_unless_they_hold_work(user, caplog, left):
    repo = Repo(user.project, {"a.txt": "a", ".gitignore": "*.log"})
    run = ended("done")

    def execute(job):
        write_files(job.folder, {"nothing": {}, "ignored file": {"a.log": "task"}}.get(left, {"a.txt": "task"}))
        if left != "conflict":
            raise KeyboardInterrupt
        write_files(repo.path, {"a.txt": "person"})
        return TaskResult("ok", None)

    job = Job({}, repo.path, run.dir / "tasks/e", RunnerOptions(), Event(), "done", run.dir, "e")
    with pytest.raises((KeyboardInterrupt, Pause)):
        run_isolated(job, execute)
    if left != "nothing":
        assert not clean_up_runs(keep_days=0, yes=True)["removed"]
        if left == "conflict":
            assert repo.git("show", "refs/babysitter/done/e/out:a.txt") == "task"
            repo.git(*shlex.split(caplog.text.split("`")[1])[1:])
        else:
            [file] = [file for file in user.state.glob("worktrees/*/a.*") if file.read_text() == "task"]
            assert f"is in {file.parent}." in caplog.text
            shutil.rmtree(file.parent)

    assert len(clean_up_runs(keep_days=0, yes=True)["removed"]) == 1
    assert not list(user.state.glob("worktrees/*")) and not repo.git("for-each-ref", "refs/babysitter")
    assert len(repo.git("worktree", "list").splitlines()) == 1


def test_a_relative_runs_folder_is_the_same_as_for_the_runner(user, tmp_path):
    (tmp_path / "other" / ".a5c").mkdir(parents=True)
    places = {"workspace": tmp_path / "other", "runs_dir": "runs"}
    call_process(process=py("return 1"), **places)
    assert len(clean_up_runs(keep_days=0, yes=True, **places)["removed"]) == 1


@pytest.mark.parametrize("days", ["-1", "nan"])
def test_an_age_that_is_no_age_is_refused(user, days):
    assert user.error("harness:cleanup", "--yes", f"--keep-days={days}")["error"] == "usage_error"


def test_a_killed_cleanup_leaves_each_run_whole_or_gone(user):
    ended("done")
    for _ in faults.interruptions(user, *NOW, "--yes"):
        assert [run["state"] for run in list_runs()["runs"]] in ([], ["completed"])
        clean_up_runs(keep_days=0, yes=True)
        assert not list((user.state / "runs").iterdir())
