"""Budgets, costs, and the flags that a run is resumed with."""

import json
import shutil
from pathlib import Path

import pytest

from babysitter.api import runs
from babysitter.api.runner import cost_stats, resume_run
from babysitter.core.errors import BabysitterError
from babysitter.runner.saved import saved_options
from support.driving import call, lines
from support.paths import SAMPLES

THREE_AGENTS = "for (let n = 0; n < 3; n++) await ctx.task(work, {n});"
ASK = "await ctx.breakpoint('Go?');"

pytestmark = pytest.mark.usefixtures("stand_ins")


@pytest.mark.parametrize("budget", ["max_cost", "max_tokens"])
def test_a_budget_adds_up_across_resumes(stand_ins, budget):
    stand_ins.install("claude-code", "ok", "ok", "ok")
    paused = call(THREE_AGENTS, **{budget: 1e-7})
    assert (paused["reason"], paused["tasks"]) == ("budget", {"ok": 1, "failed": 0, "open": 1})
    usage = paused["usage"]
    each = usage["costUsd"] if budget == "max_cost" else usage["inputTokens"] + usage["outputTokens"]
    assert resume_run()["tasks"]["ok"] == 1
    assert resume_run(**{budget: each * 1.5})["tasks"]["ok"] == 2
    assert resume_run(**{budget: float("inf")})["status"] == "completed"
    stats = cost_stats("r")
    assert (stats["totalInputTokens"], stats["unpricedTasks"]) == (3 * usage["inputTokens"], 0)
    assert stats["totalCostUsd"] == stats["byKind"]["agent"]["costUsd"] == pytest.approx(3 * usage["costUsd"])
    assert cost_stats(everything=True) == cost_stats() == stats


def test_an_unknown_cost_is_null_and_stops_a_cost_budget(stand_ins):
    stand_ins.install("codex")
    paused = call(THREE_AGENTS, max_cost=100)
    assert (paused["reason"], paused["tasks"]["ok"], paused["usage"]["costUsd"]) == ("cost_unknown", 1, None)
    assert runs.run_events("r", filter_type="COST_TRACKED")["events"][0]["data"]["costUsd"] is None
    assert (cost_stats("r")["totalCostUsd"], cost_stats("r")["unpricedTasks"]) == (None, 1)


def test_a_running_task_finishes_after_the_time_is_over():
    assert call("await run('sleep 1; echo a >> log'); await run('echo b >> log');", max_time="0s")["reason"] == "budget"
    assert lines("log") == []
    paused = resume_run(max_time="0.9")
    assert (paused["reason"], len(lines("log"))) == ("budget", paused["tasks"]["ok"])
    assert (resume_run(max_time="1h")["status"], lines("log")) == ("completed", ["a", "b"])


def test_the_time_budget_ends_a_long_sleep():
    assert call("await ctx.sleepUntil('2999-01-01');", max_time="100ms")["reason"] == "budget"


def test_max_iterations_pauses():
    paused = call("for (;;) await run('echo x >> log');", max_iterations=3)
    assert (paused["reason"], paused["iteration"], lines("log")) == ("budget", 3, ["x"] * 3)


def test_flags_are_saved_and_a_given_one_replaces_them():
    folder = Path(call(ASK, jobs=3, access="full", base_url="http://localhost:1/v1")["runDir"])
    resume_run(retries=0)
    assert saved_options(folder, ()) == {"jobs": 3, "retries": 0, "access": "full", "base_url": "http://localhost:1/v1"}
    resume_run(access="workspace")
    assert "access" not in saved_options(folder, ())


def test_a_runs_folder_cannot_raise_the_access():
    file = Path(call(ASK)["runDir"], "runner.json")
    saved = json.loads(file.read_text())
    file.write_text(json.dumps(saved | {"options": {"access": "full", "base_url": "http://localhost:1"}}))
    assert saved_options(file.parent, ()) == {}
    file.write_text(json.dumps(saved | {"privateOptions": ["access"]}))
    with pytest.raises(BabysitterError, match="--access"):
        resume_run()
    assert resume_run(access="workspace")["reason"] == "needs_answer"


def test_the_stored_formats_open_and_keep_unknown_fields(user):
    folder = Path(call(ASK)["runDir"])
    [record] = (user.state / "driven").iterdir()
    shutil.copy(SAMPLES / "runner/runner-v1.json", folder / "runner.json")
    shutil.copy(SAMPLES / "runner/driven-v1.json", record)
    assert saved_options(folder, ()) == {"jobs": 2, "max_cost": 5.0, "access": "full"}
    resume_run()
    assert json.loads((folder / "runner.json").read_text())["laterField"] == "kept"
    (folder / "runner.json").write_text('{"version": 2}')
    assert user.error("harness:resume")["error"] == "newer_format"
