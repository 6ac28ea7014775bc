"""Edited and broken files, races and kills."""

import json
import os
import select
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from babysitter.api import runs, tasks
from babysitter.core.errors import BabysitterError
from babysitter.journal.storage.events import read_event, write_event
from babysitter.journal.storage.ids import new_ulid
from support import faults
from support.runs import Driven, js, py

TWO_TASKS = "return [await ctx.task(work, {n: 1}), await ctx.task(work, {n: 2})];"


@pytest.fixture
def midway():
    """Events 1 to 4: created, the first task requested and resolved, and the second requested."""
    run = Driven(js(TWO_TASKS), run_id="run")
    run.post(run.actions()[0])
    run.actions()
    return run


def event_file(run, number):
    return next(run.dir.glob(f"journal/{number:06d}.*"))


def result_file(run):
    return next(run.dir.glob("tasks/*/result.json"))


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))
    return path


def overwrite(path, text):
    path.write_text(text)
    return path


DAMAGE = {
    "an edited event": lambda run: edit(event_file(run, 2), '"Work"', '"Play"'),
    "an edited result": lambda run: edit(result_file(run), "did 1", "did 9"),
    "an edited open task": lambda run: edit(max(run.dir.glob("tasks/*/task.json")), "Work", "Play"),
    "a torn request": lambda run: overwrite(event_file(run, 2), '{"type": "EFF'),
    "an empty first event": lambda run: overwrite(event_file(run, 1), ""),
    "an event of the wrong shape": lambda run: overwrite(event_file(run, 3), "[]"),
    "a missing event": lambda run: event_file(run, 3).unlink() or event_file(run, 4),
    "a missing last event": lambda run: event_file(run, 4).unlink() or run.dir / "journal",
    "a missing result": lambda run: (path := result_file(run)).unlink() or path,
    "a repeated event": lambda run: shutil.copy(event_file(run, 4), run.dir / f"journal/000005.{new_ulid()}.json"),
    "an export that is not text": lambda run: edit(
        run.dir / "run.json", '"importPath"', '"exportName": [1], "importPath"'
    ),
    "a torn run.json": lambda run: overwrite(run.dir / "run.json", "{"),
    "a run.json of the wrong shape": lambda run: overwrite(run.dir / "run.json", '{"runId": 1}'),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_stops_the_run_naming_the_file_and_the_repair_works(damage, midway):
    file = Path(DAMAGE[damage](midway))
    content = file.read_bytes() if file.is_file() else None
    with pytest.raises(BabysitterError) as stop:
        midway.iterate()
    assert str(file) in stop.value.message and "run:repair-journal" in stop.value.hint
    assert not runs.verify_run("run")["ok"] and runs.repair_journal("run", dry_run=True)["problems"]
    backup = Path(runs.repair_journal("run")["backupDir"])
    assert content is None or content in [kept.read_bytes() for kept in backup.rglob("*.json")]
    assert runs.verify_run("run")["ok"]
    assert midway.output() == ["did 1", "did 2"]


def test_an_edited_result_is_noticed_after_completion_too(midway, user):
    midway.output()
    file = edit(result_file(midway), "did", "hid")
    assert user.error("run:iterate", "run")["file"] == str(file)
    assert user.run("run:verify", "run").returncode == 1


def test_a_damaged_run_does_not_hide_the_others(midway):
    sound = Driven()
    overwrite(event_file(midway, 1), "")
    assert {run["runId"]: run["state"] for run in runs.list_runs()["runs"]} == {"run": "damaged", sound.id: "created"}


def test_a_newer_layout_is_refused_and_left_alone(midway):
    edit(midway.dir / "run.json", "2026.01-storage-preview", "2099")
    for operation in (runs.iterate_run, runs.repair_journal):
        with pytest.raises(BabysitterError, match="'2099', which this release"):
            operation("run")


def test_unknown_fields_survive_an_assignment(midway):
    edit(midway.dir / "run.json", '"runId"', '"later": 1, "runId"')
    runs.assign_process("run", entry="process.js", force=True)
    assert json.loads((midway.dir / "run.json").read_text())["later"] == 1


def test_what_git_and_killed_commands_leave_does_no_harm(midway):
    for file in midway.dir.rglob("*.json"):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    shutil.rmtree(midway.dir / "state")
    (midway.dir / "journal" / f"000005.{new_ulid()}.json.tmp-1-2").write_text("{")
    (midway.dir / "run.lock").write_text("")
    last = event_file(midway, 4)
    last.rename(last.with_name(f"000004.7{'Z' * 24}0.json"))
    assert midway.output() == ["did 1", "did 2"]
    ulids = [event["ulid"] for event in midway.events()]
    assert ulids == sorted(set(ulids))
    shutil.rmtree(midway.dir / "state")
    assert midway.output() == ["did 1", "did 2"]
    runs.rebuild_state("run")
    assert json.loads((midway.dir / "state" / "output.json").read_text()) == ["did 1", "did 2"]


@pytest.mark.parametrize("link", ["tasks", "journal", "state"])
def test_a_link_in_a_cloned_run_leads_no_write_outside(link, midway, tmp_path):
    outside = Path(shutil.move(midway.dir / link, tmp_path / "outside"))
    (midway.dir / link).symlink_to(outside)
    before = {file: file.read_bytes() for file in outside.rglob("*.*")}
    with pytest.raises(BabysitterError, match="leads outside"):
        midway.finish()
    assert {file: file.read_bytes() for file in outside.rglob("*.*")} == before


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text() | st.just("checksum"), inner),
    max_leaves=8,
)


def test_any_event_reads_back_as_it_was_written(tmp_path):
    @given(st.dictionaries(st.text() | st.just("checksum"), JSON, max_size=3))
    def check(data):
        event = write_event(tmp_path / "journal", None, "NOTE", data)
        assert read_event(tmp_path, event.filename) == event

    check()


def test_checksums_are_those_of_the_typescript_tool(tmp_path):
    event = write_event(tmp_path, None, "RUN_COMPLETED", {"outputRef": "state/output.json"}, "2027-01-02T04:03:17.211Z")
    stated = json.loads((tmp_path / event.filename).read_text())["checksum"]
    assert stated == "d3f4e7ddc77cb44f944f863e10ec0be72205b53431a02ea52077f398f3da2854"


def test_racing_commands_keep_every_acknowledged_post(user):
    size = 64 if faults.SOAK else 16
    run = Driven(js(f"return ctx.parallel.map([...Array({size // 4}).keys()], (n) => ctx.task(work, {{n}}));"))
    posts = [
        ["task:post", run.id, action["effectId"], "--status", "ok", "--value-inline", n * 10 + rival]
        for n, action in run.asked().items()
        for rival in (1, 2)
    ]
    others = [["run:iterate", run.id], ["run:status", run.id]] * (size // 4)
    finished = user.race(posts + others)
    assert [done.stderr for done in finished[len(posts) :] if done.returncode] == []
    assert run.output() == [post[-1] for post, done in zip(posts, finished, strict=False) if done.returncode == 0]
    assert len(run.events("RUN_COMPLETED")) == 1


def test_racing_creations_of_one_id_make_one_run(user):
    finished = user.race([["run:create", "--run-id", "one"]] * 16)
    assert sum(done.returncode == 0 for done in finished) == 1
    assert len(runs.run_events("one")["events"]) == 1


def prepare_post(run):
    effect = tasks.list_tasks("run", pending=True)["tasks"][0]["effectId"]
    # As many tasks tell the agent to, it writes to the very file that the post replaces.
    (run.dir / "tasks" / effect / "result.json").write_text('"did 2"')
    return ["task:post", "run", effect, "--status", "ok", "--value", f"tasks/{effect}/result.json"]


def prepare_iterate(run):
    run.post(run.actions()[0])
    return ["run:iterate", "run"]


def prepare_repair(run):
    DAMAGE["an edited result"](run)
    return ["run:repair-journal", "run"]


def prepare_create(run):
    shutil.rmtree(run.dir)
    return ["run:create", "--run-id", "run", "--entry", "process.js"]


def prepare_recover(run):
    js("const n = await ctx.task(work, {n: 1}); if (n !== 'did 1') throw n; return [n, await ctx.task(work, {n: 2})];")
    shutil.rmtree(run.dir)
    Driven("process.js", run_id="run").finish(lambda action: "wrong")
    effect = tasks.list_tasks("run")["tasks"][0]["effectId"]
    return ["run:recover-process-error", "run", "--patch-effect", f'{effect}:="did 1"']


WRITERS = {
    "post": prepare_post,
    "iterate": prepare_iterate,
    "repair": prepare_repair,
    "create": prepare_create,
    "assign": lambda run: ["run:assign-process", "run", "--force", "--entry", js(TWO_TASKS, "moved.js")],
    "recover": prepare_recover,
    "halt": lambda run: ["run:halt", "run"],
    "cancel": lambda run: ["task:cancel", "run", run.actions()[0]["effectId"]],
}
# Each writer meets one fault, in turn; a soak tries every pair.
PAIRS = [
    (writer, fault)
    for row, writer in enumerate(WRITERS)
    for column, fault in enumerate(faults.FAULTS)
    if faults.SOAK or column == (row - 1) % len(faults.FAULTS) * (row > 1)
]


@pytest.mark.parametrize(("writer", "fault"), PAIRS)
def test_an_interrupted_command_can_be_repeated(writer, fault, midway, user):
    command = WRITERS[writer](midway)
    for _ in faults.interruptions(user, *command, fault=fault):
        if writer != "repair" and os.path.exists(midway.dir):
            assert runs.verify_run("run")["ok"]
        again = user.run(*command)
        assert again.returncode == 0 or "already" in again.stderr or "no error of its" in again.stderr
        result = midway.finish()
        assert result["status"] == {"halt": "halted", "cancel": "failed"}.get(writer, "completed")
        assert result.get("output") in (None, ["did 1", "did 2"])


def test_an_answer_whose_event_is_lost_is_offered_again(midway, user):
    midway.post(midway.actions()[0], "costly")
    event_file(midway, 5).unlink()
    assert "ends at event 4" in user.error("run:status", "run")["message"]
    shutil.rmtree(midway.dir / "state")
    (warning,) = midway.iterate()["warnings"]
    assert user.run(*warning.split("`")[1].split()[1:]).returncode == 0
    assert midway.output() == ["did 1", "costly"]


def hold(run, pid, age=0):
    lock = overwrite(run.dir / "run.lock", json.dumps({"pid": pid, "owner": "runtime:commit", "acquiredAt": ""}))
    os.utime(lock, (time.time() - age,) * 2)
    return lock


def test_the_typescript_tools_lock_is_waited_for_until_its_owner_dies(midway, user):
    effect = midway.actions()[0]["effectId"]
    with subprocess.Popen(["node", "-e", "process.stdin.resume()", "babysitter"], stdin=subprocess.PIPE) as owner:
        lock = hold(midway, owner.pid, age=3600)
        posting = user.start("task:post", "run", effect, "--status", "ok", "--value-inline", "2")
        assert "Waiting for another babysitter command" in posting.stderr.readline()
        assert midway.status()["state"] == "waiting"
    posting.communicate()
    assert midway.output() == ["did 1", 2] and not lock.exists()


@pytest.mark.parametrize("pid", [pytest.param(os.getpid(), id="alive"), 2**22 + 1, 10**30, -1, "x", None])
def test_a_lock_that_names_no_owner_blocks_nobody(pid, midway):
    lock = hold(midway, pid, age=60)
    assert midway.output() == ["did 1", "did 2"] and not lock.exists()


def test_we_hold_the_typescript_tools_lock_while_we_write():
    body = "return JSON.parse((await import('fs')).readFileSync(ctx.runDir + '/run.lock')).pid;"
    assert Driven(js(body)).output() == os.getpid()


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
@pytest.mark.parametrize(
    "write",
    [
        lambda: js("(await import('fs')).openSync('alive', 'w'); for (;;);"),
        lambda: py("kept = open('alive', 'w')\nwhile True: pass"),
    ],
)
def test_an_endless_process_dies_with_a_killed_command(write, user):
    os.mkfifo("alive")
    command = user.start("run:iterate", Driven(write()).id)
    with open("alive") as alive:
        command.kill()
        command.communicate()
        assert select.select([alive], [], [], 30)[0] and alive.read() == ""
