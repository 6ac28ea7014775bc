"""Which runs are watched, their groups, and the files that a question may show."""

import json
import os
import shutil
import time

import pytest

from babysitter.api import runs
from babysitter.api.watching import board as board_module
from babysitter.api.watching.board import RunBoard
from babysitter.api.watching.listing import RunFilter, list_rows
from babysitter.api.watching.runs import RunView
from babysitter.api.watching.tasks import read_task_details
from babysitter.journal.storage.events import append_event
from babysitter.journal.storage.run import read_run, writing
from babysitter.runner.options import RunnerOptions
from babysitter.runner.saved import driving, save_options
from support.observing import asking
from support.repos import write_files
from support.runs import Driven, py


def read(*arguments):
    board = RunBoard(*arguments)
    board.refresh()
    return board


def test_each_run_is_in_the_first_group_that_fits():
    Driven(py("return {'success': False}"), run_id="failure").iterate()
    Driven(py("await ctx.sleep_until(ctx.now().timestamp() * 1000 + 1e7)", "sleeps.py"), run_id="asleep").iterate()
    asking(run_id="asks")
    runs.halt_run(Driven(None, run_id="halted").dir)
    Driven(None, run_id="bare")
    board = read()

    def groups(later):
        return {key: summary.group(time.time() + later) for key, summary in board.summaries().items()}

    fixed = {"failure": "failed", "asks": "needs-you", "halted": "done"}
    assert groups(0) == fixed | {"asleep": "sleeping", "bare": "working"}
    assert groups(3700) == fixed | {"asleep": "sleeping", "bare": "stalled"}
    assert groups(10_100)["asleep"] == "stalled"
    assert [row["key"] for row in list_rows(board, RunFilter(with_bare=False))["runs"]] == ["asks", "asleep", "failure"]


def test_a_runners_run_stalls_when_its_driver_is_gone(monkeypatch):
    monkeypatch.setattr(board_module, "_SEARCH_SECONDS", -1)
    monkeypatch.setattr(board_module, "_UNSETTLED_SECONDS", -1)
    run = Driven(py("return 1"), run_id="r")
    save_options(read_run(run.dir), run.dir, RunnerOptions())
    with driving(run.dir):
        board = read()
        assert board.summaries()["r"].group(time.time() + 3700) == "working"
    board.refresh()
    assert board.summaries()["r"].group(time.time()) == "stalled"


def test_watched_folders_reach_three_deep_and_a_run_keeps_its_key(user, tmp_path):
    original, code = Driven(None, run_id="r"), tmp_path / "code"
    for project in (".", "a/b/c", "a/b/c/d", ".hidden", "node_modules/x", "../linked"):
        shutil.copytree(original.dir, code / project / ".a5c/runs/r")
    (code / "link").symlink_to(tmp_path / "linked")
    board = read(None, [code, code])
    folders = {key: board.folder_of(key) for key in board.summaries()}
    assert set(folders.values()) == {original.dir, code / ".a5c/runs/r", code / "a/b/c/.a5c/runs/r"}
    assert folders["r"] == original.dir

    shutil.rmtree(original.dir)
    revision = board.revision
    board.refresh()
    assert board.changes_since(revision)[0] == [{"key": "r", "state": None}]
    assert all(board.folder_of(key) == folders[key] for key in board.summaries())
    assert list(read(code / ".a5c/runs").summaries()) == ["r"]


def test_only_changed_runs_are_read_again_and_costs_add_up(monkeypatch):
    quiet, busy = Driven(None), Driven(None)
    for run in (quiet, busy):
        os.utime(run.dir / "journal", (1, 1))
    board, was_read, read_run = read(), [], board_module.read_run
    monkeypatch.setattr(board_module, "read_run", lambda folder: was_read.append(folder) or read_run(folder))
    for cost in (0.25, None, 0.5):
        append_event(busy.dir, "COST_TRACKED", {"costUsd": cost})
    board.refresh()
    assert was_read == [busy.dir]
    assert [row["costUsd"] for row in list_rows(board, RunFilter())["runs"]] == [0.75, None]


def test_an_event_in_a_long_journal_is_noticed_even_if_the_folders_time_stays():
    run = Driven(None)
    with writing(run.dir) as written:
        for _ in range(200):
            written.append("NOTE")
    board, journal = read(), run.dir / "journal"
    before = journal.stat()
    runs.halt_run(run.dir)
    os.utime(journal, ns=(before.st_atime_ns, before.st_mtime_ns))
    board.refresh()
    assert list_rows(board, RunFilter())["runs"][0]["state"] == "halted"


def test_a_failed_command_counts_as_failed_and_a_long_log_keeps_its_end(user):
    run = Driven(py("await ctx.task(define_task('t', lambda *_: {'kind': 'shell'}), {})"))
    [action] = run.actions()
    write_files(user.project, {"out": "x" * 70_000 + "the end"})
    run.post(action, {"success": False, "error": "exit 2"}, stdout_file="out")
    task = read_task_details(read(), run.id, action["effectId"])
    assert (task.line.status, task.line.remark) == ("failed", "exit 2")
    log = task.logs["stdout.log"]
    assert log.text.endswith("the end") and len(log.text) == 2**16 and "70,007" in log.cut_note


@pytest.mark.parametrize("body", ["await ask()", "while not (await ask())['approved']:\n    pass"])
def test_a_question_that_comes_back_shows_why_it_was_rejected(body):
    run = Driven(py(f"ask = lambda: ctx.breakpoint('Good?')\n{body}"))
    run.post(run.actions()[0], {"approved": False, "response": "Too slow"})
    run.iterate()
    [form] = RunView(read(), run.id).forms
    assert form.earlier_feedback.startswith("Too slow")
    assert ("did not act" in form.earlier_feedback) == (body == "await ask()")


def shown_files(run):
    [form] = RunView(read(), run.id).forms
    return {file.path: file.content.text for file in form.files if file.content}


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs links and named pipes")
def test_only_regular_files_of_the_run_and_its_project_are_shown(user):
    secret = write_files(user.home, {"secret": "secret"}) / "secret"
    write_files(user.project, {"plan.md": "project's", "both": "project's", "unnamed": "x", "binary": "\0"})
    (user.project / "out").symlink_to(secret)
    (user.project / "in").symlink_to("plan.md")
    os.mkfifo(user.project / "pipe")
    named = [
        "plan.md",
        "both",
        "in",
        "out",
        "pipe",
        "binary",
        ".",
        "../home/secret",
        "../../../secret",
        str(secret),
        "\0",
    ]
    run, _ = asking({"context": {"files": [{"path": path} for path in named]}})
    write_files(run.dir, {"both": "run's"})
    assert shown_files(run) == {"plan.md": "project's", "both": "run's", "in": "project's"}


@pytest.mark.parametrize("forgotten", [(), ("project",)])
def test_a_run_stored_in_a_project_cannot_claim_another_folder(user, forgotten):
    secret = write_files(user.home, {"secret": "secret"}) / "secret"
    run, _ = asking({"files": ["secret", str(secret)]}, runs_dir=".a5c/runs")
    metadata = json.loads((run.dir / "run.json").read_text())
    metadata |= {"cwd": str(user.home), "project": str(user.home), "pathInProject": None, "folderIds": {}}
    write_files(run.dir, {"run.json": {name: value for name, value in metadata.items() if name not in forgotten}})
    assert shown_files(run) == {}
