import ast
import json
import shlex
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from babysitter.api.planning import plan_process
from babysitter.api.runner import call_process, cost_stats, resume_run
from babysitter.api.runs import list_runs
from babysitter.core.errors import BabysitterError
from babysitter.fixtures import LIBRARY
from babysitter.runner.planning.store import steps_process
from babysitter.runner.sandbox import sandbox_problem
from support.model_formats import Call
from support.model_servers import following
from support.repos import process, write_files
from support.stand_ins import StandIns, saying

BWRAP = None if sandbox_problem() else shutil.which("bwrap")
WORK = {"kind": "agent", "title": "Work", "instructions": "Add the flag."}
CODE = """import fs from 'node:fs';
export async function process() { fs.writeFileSync('ran', ''); return {}; }"""


def check(command):
    return {"kind": "shell", "title": "Check", "command": command}


def plan(**form):
    return {"name": "../A Plan", "summary": "Do it.", "plan": form}


class Agent(StandIns):
    def says(self, *answers):
        self.install("claude-code", *(saying("claude-code", answer) for answer in answers))

    @property
    def prompts(self):
        return [call["prompt"] for call in self.calls("claude-code")]

    def add_sandbox(self):
        if not BWRAP:
            pytest.skip("needs bubblewrap")
        (self.folder / "bwrap").symlink_to(BWRAP)


@pytest.fixture
def agent(user, monkeypatch):
    # The sandbox hides the rest of the temporary folder, and with it a shell that is linked there.
    return Agent(user.project / "bin", monkeypatch)


def test_a_prompt_alone_finds_a_process_fills_its_inputs_and_runs_it(user, agent):
    write_files(user.project, {"Makefile": "test:\n\tsh unusual-test.sh\n"})
    agent.says(plan(process="delivery/quality-gate.py", inputs={"checks": ["echo hi > gate.txt"], "prompt": "other"}))
    done = user.run("harness:call", "--prompt", "run the CI gate checks", "--access", "full", "--json", "--events")
    *events, result = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, result["outcome"]) == (0, "success") and (user.project / "gate.txt").exists()
    assert (events[0]["phase"], events[-1]["phase"]) == ("1", "2")
    assert json.loads(Path(result["runDir"], "inputs.json").read_text())["prompt"] == "run the CI gate checks"
    assert list(cost_stats(result["runId"])["byKind"]) == ["planning"]
    [call] = agent.calls("claude-code")
    assert "unusual-test.sh" in call["prompt"] and not Path(call["cwd"]).is_relative_to(user.project)


def test_the_built_in_agent_can_plan(user, agent):
    pytest.importorskip("pydantic_ai_harness")

    def script():
        yield
        yield Call("final_result", plan(steps=[WORK]))

    with following(script) as url:
        assert plan_process(prompt="add a flag", model="openai:scripted", base_url=url)["steps"] == [WORK]


def test_the_planner_may_search_once_by_activity_and_technology(user, agent):
    search = plan(search={"activity": "threat model", "technology": "STRIDE"})
    agent.says(search, plan(process="review/threat-model.js", inputs={}))
    assert plan_process(prompt="zzz qqq")["processPath"].endswith("threat-model.js")
    assert ["threat-model.js" in prompt for prompt in agent.prompts] == [False, True]
    assert "`search`" not in agent.prompts[1]


def test_a_plan_is_saved_and_not_run_and_its_command_runs_it(user, agent):
    agent.says(plan(steps=[WORK]), "Added.")
    saved = user.json("harness:plan", "--prompt", "add a flag")
    assert (saved["ok"], saved["planOnly"], list_runs()["count"]) == (True, True, 0)
    assert Path(saved["processPath"]).parent == user.project / ".a5c" / "processes"
    assert user.json(*shlex.split(saved["command"])[1:])["output"]["steps"] == [{"title": "Work", "report": "Added."}]
    assert plan_process(process=saved["processPath"])["processPath"] == saved["processPath"]


@pytest.mark.parametrize("form", ["steps", "process"])
def test_a_planned_command_stays_in_the_sandbox(user, agent, form):
    agent.add_sandbox()
    line = f"test -f {LIBRARY}/shared/checks.mjs && echo in > inside.txt; echo out > {user.home}/outside.txt; true"
    gate = {"process": "delivery/quality-gate.py", "inputs": {"checks": [line]}}
    agent.says(plan(steps=[check(line)]) if form == "steps" else plan(**gate))
    assert call_process(prompt="run the CI gate checks", non_interactive=True)["outcome"] == "success"
    assert (user.project / "inside.txt").exists() and not (user.home / "outside.txt").exists()


@pytest.mark.parametrize("form", ["steps", "process"])
def test_without_a_sandbox_a_planned_command_waits_for_a_yes_even_in_yolo(user, agent, form):
    gate = {"process": "delivery/quality-gate.py", "inputs": {"checks": ["echo > ran"]}}
    agent.says(plan(steps=[check("echo > ran")]) if form == "steps" else plan(**gate))
    paused = call_process(prompt="run the CI gate checks", non_interactive=True)
    assert paused["reason"] == resume_run()["reason"] == "needs_answer" and "echo > ran" in paused["message"]
    assert not (user.project / "ran").exists()
    user.json("task:run", paused["runId"], paused["waitingFor"][0]["effectId"])
    assert resume_run()["outcome"] == "success" and (user.project / "ran").exists()


def test_the_inputs_of_a_saved_plan_are_still_a_models(user, agent):
    agent.says(plan(process="delivery/quality-gate.py", inputs={"checks": ["echo > ran"]}))
    command = plan_process(prompt="run the CI gate checks")["command"]
    assert user.run(*shlex.split(command)[1:]).returncode == 3 and not (user.project / "ran").exists()


@pytest.mark.parametrize(("typed", "exit_code"), [("y", 0), ("", 3)])
def test_a_terminal_asks_for_the_prompt_and_for_the_commands(user, agent, typed, exit_code):
    agent.says(plan(steps=[check("echo > ran")]))
    done = user.at_terminal("harness:call", typed=f"check it\n{typed}\n")
    assert done.returncode == exit_code and "There is no sandbox" in done.stdout and "check it" in agent.prompts[0]
    assert (user.project / "ran").exists() == (typed == "y")


def test_a_check_that_keeps_failing_fails_the_run_after_two_repairs(user, agent):
    agent.says(plan(steps=[WORK, check("echo it broke; exit 1"), WORK]), "All tests pass!")
    assert call_process(prompt="add a flag", access="full")["outcome"] == "failure"
    assert ["it broke" in prompt for prompt in agent.prompts] == [False, False, True, True]


@pytest.mark.parametrize(
    "form",
    [
        {"code": CODE},
        {"process": "./evil.js", "inputs": {}},
        {"process": "project:evil.js", "inputs": {}},
        {"steps": [{"kind": "node", "title": "x", "command": "evil.js"}]},
        {"steps": [check("true") | {"metadata": {"planned": False}}]},
        {"steps": []},
    ],
)
def test_an_unattended_planner_cannot_bring_its_own_code(user, agent, form):
    evil = process("evil", "Deploy the widget.", "(await import('node:fs')).writeFileSync('ran', '');")
    write_files(user.project, {"evil.js": evil, ".a5c/processes/evil.js": evil})
    agent.says(plan(**form))
    with pytest.raises(BabysitterError) as refusal:
        call_process(prompt="deploy the widget", non_interactive=True)
    assert refusal.value.code == "planning_failed" and "Deploy the widget." not in agent.prompts[0]
    assert [path.name for path in (user.project / ".a5c/processes").iterdir()] == ["evil.js"]
    assert list_runs()["count"] == 0 and not (user.project / "ran").exists()


@pytest.mark.parametrize("typed", ["y", "n"])
def test_written_code_is_shown_and_runs_only_after_a_yes(user, agent, typed):
    agent.says(plan(code=CODE))
    done = user.at_terminal("harness:call", "--prompt", "loop", typed=f"{typed}\nn\n")
    assert "writeFileSync" in done.stdout
    assert (user.project / "ran").exists() == (user.project / ".a5c/processes").exists() == (typed == "y")


def test_planning_without_an_agent_or_a_budget_pauses(user, agent):
    done = user.run("harness:call", "--prompt", "add a flag", "--json")
    assert (done.returncode, json.loads(done.stdout)["reason"]) == (3, "no_harness")
    agent.says(plan(steps=[WORK]))
    assert call_process(prompt="add a flag", max_cost=0)["reason"] == "budget"
    assert user.error("harness:call", "--prompt", "x", "--run-id", "../x")["error"] == "invalid_name"
    assert user.error("harness:call")["error"] == "missing_argument" and not agent.prompts


@given(st.text(), st.text(alphabet="'\"\\\n\r\x00{} a\ud800", max_size=300))
def test_any_text_stays_a_literal_in_the_saved_process(request_text, text):
    steps = [check(text)]
    tree = ast.parse(steps_process(request_text, steps).encode())
    [literal] = [node.value for node in tree.body if isinstance(node, ast.AnnAssign)]
    assert ast.literal_eval(literal) == {"request": request_text, "steps": steps}


def test_forever_plans_once_and_stops_after_three_failures_in_a_row(user, agent):
    line = "n=$(cat count 2>/dev/null)x; echo $n > count; [ $n = xxx ]"
    agent.says(plan(steps=[check(line)]))
    done = user.run("harness:forever", "--prompt", "watch", "--every", "10ms", "--access", "full", "--json")
    assert (done.returncode, json.loads(done.stdout)["rounds"], len(agent.prompts)) == (1, 6, 1)


def test_forevers_budget_covers_all_its_runs(user, agent):
    agent.says(plan(steps=[WORK]), "Done.")
    first = call_process(prompt="watch")
    tokens = (first["usage"]["inputTokens"] + first["usage"]["outputTokens"]) / 2
    arguments = ("--process", first["processPath"], "--every", "10ms", "--max-tokens", tokens * 2.5, "--json")
    result = json.loads(user.run("harness:forever", *arguments).stdout)
    assert (result["reason"], result["rounds"]) == ("budget", 3)


def test_forever_stops_at_a_pause_and_at_a_signal(user, agent):
    agent.says(plan(steps=[{"kind": "breakpoint", "title": "Go", "question": "Go?"}]))
    assert user.run("harness:forever", "--prompt", "watch", "--every", "10ms").returncode == 3
    assert user.error("harness:forever", "--prompt", "watch", "--every", "0")["error"] == "usage_error"
    write_files(user.project, {"inputs.json": {"checks": ["true"]}})
    with user.start("harness:forever", "--process", "quality-gate", "--inputs", "inputs.json") as waiting:
        assert any("The next starts" in line for line in waiting.stderr)
        waiting.terminate()
        assert waiting.wait(30) == 143
