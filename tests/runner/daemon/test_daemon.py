import os
import signal
import time

import psutil
import pytest

from babysitter.api.daemon import daemon_status, stop_daemon
from babysitter.api.runner import call_process
from babysitter.api.runs import list_runs, run_status
from babysitter.api.tasks import post_task
from babysitter.core.errors import BabysitterError
from babysitter.runner.daemon.schedule import FileWatch
from babysitter.runner.daemon.serve import MAX_RUNS
from babysitter.runner.daemon.triggers import read_triggers
from support.paths import SAMPLES
from support.repos import tree_bytes, write_files
from support.runs import py


@pytest.fixture(autouse=True)
def no_daemon_is_left(stand_ins):
    yield
    stop_daemon()


def until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, daemon_status()
        time.sleep(0.05)


def trigger(user, name, line, **when):
    write_files(user.project, {f"{name}.json": {"checks": [line]}})
    flags = ["--inputs", f"{name}.json"]
    return {"name": name, "workspace": str(user.project), "process": "quality-gate", "flags": flags, **when}


def configure(folder, *triggers):
    write_files(folder, {"daemon.json": {"version": 1, "triggers": list(triggers)}})


def test_one_daemon_resumes_runs_and_obeys_only_the_users_triggers(user):
    asking = call_process(process=py("return (await ctx.breakpoint('Go?'))['approved']"))
    sleeping = call_process(
        process=py("await ctx.sleep_until(ctx.now().timestamp() * 1000 + 1500)", "z.py"), wait=False
    )
    configure(user.project / ".a5c", trigger(user, "theirs", "echo > theirs", every="1s"))
    watch = trigger(user, "watch", "echo > built", watch=["src/**"])
    configure(user.state, trigger(user, "timer", "echo >> ticks", every="1h"), watch)
    assert not user.json("daemon:status")["running"]
    started = user.json("daemon:start")
    assert started["running"] and user.error("daemon:start")["error"] == "daemon_running"

    until(lambda: run_status(sleeping["runDir"])["state"] == "completed")
    assert run_status(asking["runDir"])["state"] == "waiting" and not (user.project / "built").exists()
    post_task(asking["runDir"], asking["waitingFor"][0]["effectId"], status="ok", value_inline='{"approved": true}')
    write_files(user.project, {"src/deep/new.txt": "1"})
    until(lambda: run_status(asking["runDir"])["state"] == "completed")
    until(lambda: [last.get("result") for last in daemon_status()["triggers"].values()] == ["completed: success"] * 2)
    assert user.json("daemon:stop")["stopped"] and not user.json("daemon:stop")["stopped"]
    assert list_runs()["count"] == 4 and not (user.project / "theirs").exists()


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_stopped_or_killed_daemon_leaves_no_child_and_its_next_start_finishes_the_run(user, is_killed):
    configure(user.state, trigger(user, "slow", "[ -e pid ] || { echo $$ > pid; exec sleep 300; }", every="1h"))
    pid = user.json("daemon:start")["pid"]
    until(lambda: (user.project / "pid").exists() and (user.project / "pid").read_text())
    sleeper = psutil.Process(int((user.project / "pid").read_text()))
    if is_killed:
        os.kill(pid, signal.SIGKILL)
        until(lambda: not daemon_status()["running"])
    assert stop_daemon()["stopped"] != is_killed
    until(lambda: not sleeper.is_running() or sleeper.status() == "zombie")
    user.json("daemon:start")
    until(lambda: daemon_status()["triggers"]["slow"].get("result"))
    assert [run["state"] for run in list_runs()["runs"]] == ["completed"]


def test_sleeping_runs_leave_room_for_others(user):
    sleeper = py("await ctx.sleep_until('2999-01-01T00:00:00Z')")
    sleepers = [trigger(user, f"z{n}", "", every="1h") | {"process": sleeper} for n in range(MAX_RUNS)]
    configure(user.state, *sleepers, trigger(user, "last", "echo > ran", every="1h"))
    user.json("daemon:start")
    until((user.project / "ran").exists)


def test_a_process_id_that_is_not_the_daemons_gets_no_signal(user):
    record = {"version": 1, "pid": os.getpid(), "startedAt": "", "driving": [], "triggers": {}}
    write_files(user.state, {"daemon-state.json": record})
    assert user.json("daemon:stop")["stopped"] is False


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "either"),
        ({"evry": "1h"}, "Did you mean"),
        ({"every": "soon"}, "soon"),
        ({"every": "1h", "workspace": "."}, "absolute"),
        ({"watch": ["../*"]}, "within its workspace"),
        ({"watch": "src"}, "watch"),
    ],
)
def test_a_bad_trigger_is_named(user, fields, cause):
    configure(user.state, trigger(user, "t", "true") | fields)
    with pytest.raises(BabysitterError, match=cause) as refusal:
        read_triggers()
    assert "daemon.json" in refusal.value.message


def test_the_stored_formats_open(user):
    write_files(user.state, tree_bytes(SAMPLES / "daemon"))
    assert [each["name"] for each in read_triggers()] == ["nightly", "tests"]
    assert daemon_status()["triggers"]["nightly"]["result"] == "completed: success"


def test_a_bad_file_keeps_the_daemon_from_starting(user):
    write_files(user.state, {"daemon.json": "{"})
    assert "daemon.json" in user.error("daemon:start")["message"] and not daemon_status()["running"]


def test_a_change_during_a_run_gives_one_more_run_but_never_a_loop(user):
    watch = FileWatch(trigger(user, "t", "true", watch=["*.txt"]))
    for edit in range(2):
        write_files(user.project, {"source.txt": "x" * edit})
        runs = 0
        for _ in range(10):
            if watch.is_due(None):
                watch.started()
                runs += 1
                write_files(user.project, {"output.txt": "x" * (2 * edit + runs)})
        assert runs == 2
