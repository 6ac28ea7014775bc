"""Interruptions and races of the commands that drive runs: the runner, planning, upkeep and the daemon."""

import itertools
import shlex
import sys
from pathlib import Path

import pytest

from support import faults, interrupt, upkeep_agent
from support.driving import lines, shell_process, until
from support.furnished import call, succeed
from support.marketplaces import Market
from support.repos import write_files
from support.stand_ins import StandIns
from support.user import assert_no_crash

TWO_STEPS = "await run('echo a >> log', {title: 'a'}); await run('echo b >> log', {title: 'b'}); return 'done';"
soak_only = pytest.mark.skipif(not faults.SOAK, reason="too slow outside a soak")


@pytest.fixture(autouse=True)
def agent(user, tmp_path, monkeypatch):
    StandIns(tmp_path / "bin", monkeypatch).script("claude", upkeep_agent.script())


def whole_runs():
    """Return the runs, once each has passed its check."""
    runs = succeed("run:list")["runs"]
    assert all(succeed("run:verify", run["runDir"])["ok"] for run in runs)
    return runs


def answered(run):
    return [task["label"] for task in succeed("task:list", run)["tasks"] if task["status"] != "requested"]


@soak_only
@pytest.mark.parametrize(
    ("command", "fault"),
    [("harness:call", "kill"), ("harness:call", "full"), ("harness:yolo", "random-with-children")],
)
def test_an_interrupted_start_leaves_no_run_or_one_that_resumes_with_its_flags(user, command, fault):
    line = f"{command} --process {shell_process(TWO_STEPS)} --run-id r --max-tokens 77"
    for _ in faults.interruptions(user, *line.split(), fault=fault):
        created = whole_runs()
        done = answered("r") if created else []
        assert succeed("harness:resume --run-id r" if created else line)["output"] == "done"
        assert [lines("log").count(name) for name in done] == [1] * len(done)
        assert '"max_tokens": 77' in (user.state / "runs/r/runner.json").read_text()


@pytest.mark.parametrize(("command", "fault"), faults.pairs(["task:run"], quick=1))
def test_an_interrupted_task_is_open_or_answered_as_executed(user, command, fault):
    succeed("run:create --run-id r --entry", shell_process(TWO_STEPS))
    effect = succeed("run:iterate r")["nextActions"][0]["effectId"]
    for done in faults.interruptions(user, command, "r", effect, fault=fault):
        was_answered = bool(answered("r"))
        assert whole_runs() and (was_answered or done.returncode)
        assert (call(command, "r", effect)[0] == 0) != was_answered
        assert succeed("task:list r")["tasks"][0]["executed"]
        assert lines("log") == ["a"] or (lines("log") == ["a", "a"] and not was_answered)


def saved_plans():
    return len(list(Path(".a5c/processes").glob("*.py")))


# Each with what it leaves behind. Their processes write from a child, which only a kill at a random moment reaches.
WITH_AN_AGENT = {
    "harness:plan --prompt 'Add a flag'": lambda: saved_plans() == 1,
    "harness:anycli ledger": lambda: saved_plans() == 1,
    "harness:retrospect": lambda: any(Path.home().glob(".a5c/runs/*/artifacts/*.md")),
    "harness:assimilate --prompt Triage": lambda: "Sort bugs" in Path(".a5c/skills/triage/SKILL.md").read_text(),
    "harness:user-install --prompt Go": lambda: succeed("profile:read --user")["name"] == "Example",
    "harness:project-install": lambda: succeed("profile:read --project")["projectName"] == "shop",
    "harness:plugins --prompt Outdated": lambda: succeed("plugin:verify")["ok"],
}
AGENT_CASES = [(line, "random-with-children") for line in WITH_AN_AGENT]


@soak_only
@pytest.mark.parametrize(("line", "fault"), [*AGENT_CASES, *((AGENT_CASES[0][0], kind) for kind in ("kill", "full"))])
def test_interrupted_planning_and_upkeep_can_be_repeated(user, tmp_path, line, fault):
    market = Market(tmp_path / "shop", git=False)
    market.publish("alpha")
    market.add()
    succeed("harness:call --process", shell_process("return 1;"))
    succeed("skill:discover review")  # Building the index has its own tests.
    words = [*shlex.split(line), "--harness", "claude-code", "--no-interactive"]
    for _ in faults.interruptions(user, *words, fault=fault):
        assert whole_runs()
        succeed(*words)
        assert WITH_AN_AGENT[line]()


@soak_only
@pytest.mark.parametrize("fault", faults.FAULTS[1:])
def test_an_interrupted_cleanup_leaves_each_run_whole_or_gone(user, fault):
    succeed("harness:call --process", shell_process(TWO_STEPS))
    succeed("run:create --run-id open --entry process.js")
    line = "harness:cleanup --keep-days 0 --yes"
    for _ in faults.interruptions(user, *line.split(), fault=fault):
        assert "open" in [run["runId"] for run in whole_runs()]
        succeed(line)
        assert [path.name for path in (user.state / "runs").iterdir()] == ["open"]


@pytest.fixture
def timer(user):
    """Give the daemon a trigger that is due once."""
    process = shell_process("await run('echo tick >> log');")
    trigger = {"name": "timer", "workspace": str(user.project), "process": process, "every": "1d"}
    write_files(user.state, {"daemon.json": {"triggers": [trigger]}})
    yield
    succeed("daemon:stop")


def has_fired():
    return any(run["state"] == "completed" for run in succeed("run:list")["runs"])


def daemon_is_interrupted(user, fault, step):
    """Run the daemon until the fault strikes, or else until its timer has fired."""
    command, said = [sys.executable, "-P", interrupt.__file__, fault, str(step)], user.home.with_name("said")
    with said.open("w") as errors:
        daemon = user.start("daemon:start", "--foreground", command=command, stderr=errors)
    until(lambda: interrupt.MARK in said.read_text() or has_fired())
    daemon.terminate()
    daemon.communicate(timeout=60)
    assert_no_crash(said.read_text())
    return interrupt.MARK in said.read_text()


@soak_only
@pytest.mark.parametrize("fault", ["kill", "full"])
def test_an_interrupted_daemon_starts_again_and_its_timer_fires_once(user, timer, fault):
    restore = faults.snapshot([user.home, user.project])
    for step in itertools.count(1):
        restore()
        if not daemon_is_interrupted(user, fault, step):
            break
        succeed("daemon:start")
        until(has_fired)
        succeed("daemon:stop")
        assert [run["state"] for run in whole_runs()] == ["completed"], step
    faults.log("daemon:start", fault, step - 1)


@soak_only
def test_racing_starts_give_one_daemon(user, timer):
    started = user.race([("daemon:start", "--json")] * 8)
    assert sorted("daemon_running" in done.stdout for done in started) == [False] + [True] * 7
    until(has_fired)
    assert not any(done.returncode for done in user.race([("daemon:stop",)] * 8))
    assert len(whole_runs()) == 1 and not succeed("daemon:status")["running"]
