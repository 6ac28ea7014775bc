"""A driver that is stopped, killed or not alone."""

import signal
from pathlib import Path

import pytest

from babysitter.api import runs, tasks
from babysitter.api.runner import resume_run
from support.driving import (
    call,
    is_gone,
    lines,
    open_effects,
    replayed_output,
    result_of,
    shell_process,
    start,
    until,
    waiting_for,
)
from support.faults import interruptions
from support.runs import Driven
from support.user import finish

pytestmark = pytest.mark.usefixtures("stand_ins")


@pytest.mark.parametrize("fault", ["kill", "full", "random"])
def test_an_interrupted_driver_resumes_and_repeats_no_answered_task(user, fault):
    body = """const step = async (n) => (await run(`echo ${n} >> log; echo ${n}`, {title: n})).stdout.trim();
    return [await step('a'), ...await ctx.parallel.map(['b', 'c'], step), await step('d')].join('');"""
    Driven(shell_process(body), run_id="r")
    for _ in interruptions(user, "harness:resume", "--run-id", "r", fault=fault):
        answered = [task["label"] for task in tasks.list_tasks("r")["tasks"] if task["status"] != "requested"]
        assert resume_run(run_id="r")["output"] == "abcd"
        assert [lines("log").count(name) for name in answered] == [1] * len(answered)
        assert runs.verify_run("r")["ok"]
        assert replayed_output() == "abcd"


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, None)])
def test_a_signal_leaves_no_child_and_keeps_the_task_open(user, number, code):
    body = f"""(await import('node:fs')).writeFileSync('host', String(globalThis.process.pid));
    await run('echo first >> log');
    await run('[ -e go ] || {{ sleep 60 & echo $! >> go.pids; }}; {waiting_for("go")}');"""
    driver = start(user, body, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    until(lambda: len(lines("go.pids")) == 2)
    driver.send_signal(number)
    if code:
        status, result = result_of(driver)
        assert (status, result["status"], result["tasks"]) == (code, "paused", {"ok": 1, "failed": 0, "open": 1})
    else:
        finish(driver)
    until(lambda: all(map(is_gone, lines("go.pids") + lines("host"))))
    Path("go").touch()
    assert (resume_run()["status"], lines("log")) == ("completed", ["first"])


def test_a_run_has_its_budget_from_the_moment_that_it_exists(user, monkeypatch):
    monkeypatch.setattr("babysitter.runner.start.drive_new_run", lambda *_, **__: None)
    call("await run('true');", max_tokens=0)
    assert resume_run(run_id="r")["reason"] == "budget"


def test_a_task_that_kills_the_driver_at_once_does_not_outlive_it(user):
    finish(start(user, "await run('echo $$ > pid; kill -9 $PPID; sleep 100');"))
    until(lambda: is_gone(lines("pid")[0]))


def test_a_signal_ends_a_process_that_loops(user):
    driver = start(user, "await run('true'); (await import('node:fs')).writeFileSync('looping', '1'); for (;;);")
    until(lambda: lines("looping"))
    driver.terminate()
    assert result_of(driver)[0] == 143


def test_a_task_with_no_retry_is_not_repeated_unasked(user):
    finish(start(user, "await run('echo paid >> log; [ -e go ] || kill -9 $PPID', {metadata: {noRetry: true}});"))
    Path("go").touch()
    assert resume_run()["reason"] == user.error("task:run", "r", *open_effects())["error"] == "interrupted"
    assert lines("log") == ["paid"]
    assert (resume_run(retry_failed=True)["status"], lines("log")) == ("completed", ["paid", "paid"])


def test_a_second_driver_is_turned_away(user):
    driver = start(user, f"await run('{waiting_for('go')}');")
    until(lambda: lines("go.pids"))
    assert user.error("harness:resume")["error"] == user.error("task:run", "r", *open_effects())["error"] == "run_busy"
    Path("go").touch()
    assert (result_of(driver)[0], len(lines("go.pids"))) == (0, 1)


def test_drivers_that_race_do_each_task_once(user):
    Driven(shell_process("await ctx.parallel.map([1, 2, 3, 4], (n) => run(`echo ${n} >> log`));"), run_id="r")
    user.race([("harness:resume", "--run-id", "r")] * 3)
    assert (sorted(lines("log")), runs.run_status("r")["state"]) == (["1", "2", "3", "4"], "completed")


def test_a_driver_leaves_a_task_to_the_task_run_that_has_it(user):
    run = Driven(shell_process(f"await Promise.all([run('{waiting_for('go')}'), run(': > go')]);"), run_id="r")
    single = user.start("task:run", "r", run.actions()[0]["effectId"])
    until(lambda: lines("go.pids"))
    assert resume_run()["status"] == "completed"
    assert (finish(single).returncode, len(lines("go.pids"))) == (0, 1)
