"""Listing and history open no other project's runs once they are indexed, and miss nothing."""

import json
import shutil
import time
from pathlib import Path

import pytest

from babysitter.api import breakpoints, runs
from babysitter.core.workspace import workspace
from babysitter.journal.storage import run_index
from babysitter.orchestration import read
from babysitter.orchestration.breakpoints import history
from support.paths import SAMPLES
from support.runs import Driven, py

ASKS = "for n in (1, 2):\n    (await ctx.breakpoint({'n': n, 'breakpointId': 'plan'}))['approved']"


@pytest.fixture
def other(tmp_path, monkeypatch):
    """Return another project's run, which waits at its second breakpoint."""
    monkeypatch.setattr(run_index, "MIN_INDEXED_RUNS", 1)
    Path(".git").mkdir(exist_ok=True)
    (tmp_path / "other" / ".git").mkdir(parents=True)
    with workspace(tmp_path / "other"):
        run = Driven(py(ASKS, name=str(tmp_path / "other" / "asks.py")), run_id="other")
        run.post(run.actions()[0])
        run.actions()
    return run


def settled(call):
    """Call twice: once the file clock has ticked, to fill the index, and then from the index."""
    time.sleep(0.03)
    first = call()
    assert call() == first
    return first


def own():
    return [run["runId"] for run in runs.list_runs(project=True)["runs"]]


def verdicts():
    return [entry["approved"] for entry in breakpoints.breakpoint_history()["entries"]]


def approvals():
    return breakpoints.should_auto_approve(breakpoint_id="plan")["consecutiveApprovals"]


def test_indexed_runs_of_other_projects_are_not_opened(other, monkeypatch):
    def of_another_id():
        return breakpoints.breakpoint_history(breakpoint_id="deploy")["entries"]

    assert (settled(own), settled(of_another_id)) == ([], [])
    monkeypatch.setattr(read, "read_metadata", None)
    monkeypatch.setattr(history, "read_run", None)
    assert (own(), of_another_id()) == ([], [])


def test_runs_that_are_added_replaced_moved_or_removed_are_noticed(other):
    assert settled(own) == []
    old = shutil.copytree(other.dir, other.dir.with_name("old"))
    assert settled(own) == []
    shutil.rmtree(old)
    shutil.copytree(SAMPLES / "run" / "completed-0.1.0", old)
    stored = json.loads((old / "run.json").read_text())
    (old / "run.json").write_text(json.dumps(stored | {"cwd": str(Path.cwd())}))
    assert settled(own) == ["old"]
    runs.relocate_run(other.dir, to=".")
    assert sorted(settled(own)) == ["old", "other"]
    shutil.rmtree(old)
    assert own() == ["other"]


def test_a_renamed_project_keeps_its_indexed_runs(other, tmp_path):
    assert settled(own) == []
    with workspace((tmp_path / "other").rename(tmp_path / "renamed")):
        assert own() == ["other"]


def test_a_new_rejection_is_seen_and_resets_the_count(other):
    assert (settled(verdicts), approvals()) == ([True], 1)
    other.post(other.actions()[0], {"approved": False})
    assert (verdicts(), approvals()) == ([False, True], 0)


def test_a_damaged_index_is_made_again(other, user):
    assert settled(verdicts) == [True]
    [file] = (user.state / "cache" / "runs-v2").iterdir()
    file.write_bytes(file.read_bytes().replace(b'"plan"', b'"play"'))
    assert approvals() == 1


def test_a_backup_that_is_restored_over_a_finished_run_is_seen(other, tmp_path):
    backup = shutil.copytree(other.dir, tmp_path / "backup")
    other.finish()
    runs.relocate_run(backup, to=".")
    assert (settled(own), settled(verdicts)) == ([], [True, True])
    shutil.rmtree(other.dir / "journal")
    shutil.copytree(backup, other.dir, dirs_exist_ok=True)
    assert (own(), verdicts()) == (["other"], [True])


def test_answers_that_are_added_to_a_finished_run_are_seen(other, tmp_path):
    backup = Driven(folder=shutil.copytree(other.dir, tmp_path / "backup"))
    runs.halt_run(other.dir)
    later = Driven(py(ASKS))
    later.post(later.actions()[0])
    assert settled(verdicts) == [True, True]
    backup.post(backup.actions()[0], {"approved": False})
    shutil.rmtree(other.dir / "journal")
    shutil.copytree(backup.dir, other.dir, dirs_exist_ok=True)
    assert verdicts() == [False, True, True]


def test_an_answer_that_is_rewritten_in_place_counts_no_more(other):
    assert (settled(verdicts), approvals()) == ([True], 1)
    [file] = other.dir.glob("tasks/*/result.json")
    file.write_bytes(file.read_bytes().replace(b"true", b"false"))
    assert (verdicts(), approvals()) == ([], 0)


def test_the_answers_of_several_runs_are_merged_by_time(other):
    later = Driven(py(ASKS))
    later.post(later.actions()[0], {"approved": False})
    other.post(other.actions()[0])
    assert (settled(verdicts), approvals()) == ([True, False, True], 1)
