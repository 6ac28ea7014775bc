"""`harness:invoke`, and agent tasks in a whole run."""

import json
import signal
import time
from pathlib import Path

import pytest

from support.repos import process, write_files
from support.stand_ins import RECORDED_ANSWER, saying
from support.user import finish

CODE = """
const agent = {prompt: 'Work.', outputSchema: {type: 'object', required: ['done']}};
return ctx.task({id: 'work', build: () => ({kind: 'agent', title: 'Work', agent})}, {});
"""


def test_one_prompt_and_no_run(user, stand_ins):
    stand_ins.install("claude-code")
    (user.project / "part").mkdir()
    result = user.json("harness:invoke", "claude", "--prompt", "Hello", "--workspace", "part", "--model", "m")
    assert result.pop("duration") > 0
    assert result == {
        "success": True,
        "output": RECORDED_ANSWER,
        "exitCode": 0,
        "harness": "claude-code",
        "usage": {"inputTokens": 100, "outputTokens": 10, "costUsd": pytest.approx(0.0006)},
        "denied": [],
    }
    [call] = stand_ins.calls("claude-code")
    assert (call["prompt"], call["cwd"], call["flags"]["--model"]) == ("Hello", str(user.project / "part"), "m")
    assert not list(user.home.parent.rglob("run.json"))


def test_a_failure_never_reaches_a_pipe_as_an_answer(user, stand_ins):
    stand_ins.install("pi", "401")
    done = user.run("harness:invoke", "pi", "--prompt", "Hello")
    assert (done.returncode, done.stdout) == (1, "") and "/login" in done.stderr
    error = user.error("harness:invoke", "codex", "--prompt", "Hello")
    assert (error["error"], error["success"], error["exitCode"]) == ("harness_missing", False, None)
    assert user.error("harness:invoke", "codx", "--prompt", "Hello")["error"] == "unknown_harness"


def test_a_killed_caller_leaves_no_agent_behind(user, stand_ins):
    stand_ins.install("codex", {"sleep": 600})
    caller = user.start("harness:invoke", "codex", "--prompt", "Hello")
    while not stand_ins.calls("codex"):
        assert caller.poll() is None
        time.sleep(0.02)
    caller.send_signal(signal.SIGKILL)
    finish(caller)
    status, deadline = Path(f"/proc/{stand_ins.calls('codex')[0]['pid']}/cmdline"), time.monotonic() + 60
    while status.exists() and status.read_bytes():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_run_pauses_for_a_login_and_then_goes_on(user, stand_ins):
    write_files(user.project, {"work.js": process("work", "Work", CODE)})
    assert user.error("harness:call", "--process", "work.js", "--harness", "codx")["error"] == "unknown_harness"
    stand_ins.install("codex", "nologin", saying("codex", "I did it."), "ok")
    paused = user.run("harness:call", "--process", "work.js", "--run-id", "r", "--json")
    assert (paused.returncode, json.loads(paused.stdout)["reason"]) == (3, "harness_auth")
    assert "codex login" in json.loads(paused.stdout)["hint"]
    ended = user.json("harness:resume", "--run-id", "r")
    assert (ended["output"], ended["usage"]["inputTokens"], ended["usage"]["costUsd"]) == ({"done": True}, 400, None)


def test_our_hooks_do_not_hold_the_runners_agent(user, stand_ins):
    write_files(user.project, {"work.js": process("work", "Work", CODE)})
    user.json("run:create", "--entry", "work.js", "--harness", "codex", "--session-id", "s")
    stand_ins.install("codex")
    user.json("harness:invoke", "codex", "--prompt", "Hello")
    stop = ("hook:run", "--harness", "codex", "--hook-type", "stop")
    assert user.json(*stop, stdin='{"session_id": "s"}', env=stand_ins.calls("codex")[0]["env"]) == {}
    assert user.json(*stop, stdin='{"session_id": "s"}')["decision"] == "block"
