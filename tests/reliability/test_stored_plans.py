"""A saved plan, and a run of it that the runner paused, as they were first stored."""

import shutil
from pathlib import Path

import pytest

from support.furnished import call, succeed
from support.paths import SAMPLES
from support.stand_ins import StandIns, saying

[PLAN] = (SAMPLES / "plan").glob("*.py.txt")


@pytest.fixture
def plan(user, tmp_path, monkeypatch):
    StandIns(tmp_path / "bin", monkeypatch).install("claude-code", saying("claude-code", "Done again."))
    Path(".a5c/processes").mkdir()
    return shutil.copy(PLAN, Path(".a5c/processes", PLAN.stem))


def test_a_saved_plan_runs(plan):
    _, paused = call("harness:call --access full --process", plan, "--inputs", SAMPLES / "plan/inputs.planned.json")
    assert (paused["reason"], paused["tasks"]) == ("needs_answer", {"ok": 2, "failed": 0, "open": 1})


def test_a_paused_run_keeps_its_costs_and_executed_checks_and_resumes(plan):
    shutil.copytree(SAMPLES / "plan/run", ".a5c/runs/planned")
    assert succeed("run:verify planned")["ok"] and succeed("cost:stats planned")["totalInputTokens"] == 200
    _, check, question = succeed("task:list planned")["tasks"]
    assert check["executed"]
    succeed("task:post planned --status ok", question["effectId"], "--value-inline", '{"approved": true}')
    output = succeed("harness:resume --run-id planned --access full")["output"]
    assert output == {"success": True, "steps": [{"title": "Work", "report": "Done."}]}
