"""The races and interruptions that span areas, or that no area's own tests have."""

import io
import json
import sys

import pytest

from babysitter.cli.catalog import all_operations
from support import faults, writers
from support.furnished import call, furnish, succeed
from support.libraries import FIRST
from support.marketplaces import Market, versions
from support.repos import Repo, tree_bytes

RACERS = faults.RACERS


def test_every_command_that_writes_is_in_the_soak_or_has_a_reason():
    writing = {operation.name for operation in all_operations() if operation.effect != "reads"}
    assert writing - writers.INTERRUPTED == set(writers.EXCEPTIONS) and writing >= writers.INTERRUPTED


def sound():
    """What all the areas say together, once their own checks have passed."""
    runs = [run["runId"] for run in succeed("run:list")["runs"]]
    assert all(succeed("run:verify", run)["ok"] for run in runs) and succeed("plugin:verify")["ok"]
    session = succeed("session:state --session-id new").get("state", {})
    return versions(), sorted(runs), session.get("runId"), succeed("run:status r")["state"]


# Each with a part of its result that a torn cache or file would spoil.
INTERRUPTED = {
    "plugin:configure alpha": "instructions",
    "plugin:audit alpha --plugin-version 1.2.0": "findings",
    "plugin:diff alpha": "files",
    "plugin:outdated": "plugins",
    "run:rebuild-state r": "runDir",
    "run:relocate r --to .": "runDir",
    "skill:show skills/review/SKILL.md": "description",
    "profile:merge --project --input me.json": "status",
    "log --type cli --message hello": "ok",
    "hook:log --hook-type on-run-start --log-file new/hooks.log": "logFile",
}


@pytest.mark.parametrize(("row", "line"), list(enumerate(INTERRUPTED)))
def test_an_interrupted_command_spoils_nothing_and_gives_the_same_answer_again(user, monkeypatch, row, line):
    def answer():
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"{}")))
        return succeed(line)[INTERRUPTED[line]]

    furnish(user)
    (user.state / "index").rename(user.state / "unused")
    old, restore = sound(), faults.snapshot([user.home, user.project])
    expected = answer()
    for fault in faults.FAULTS if faults.SOAK else [faults.FAULTS[row % 3]]:
        restore()
        for _ in faults.interruptions(user, *line.split(), fault=fault, stdin="{}"):
            assert sound() == old, fault
            assert answer() == expected, fault


@pytest.mark.parametrize("fault", faults.FAULTS if faults.SOAK else ["kill"])
def test_an_interrupted_creation_makes_the_run_its_pin_and_its_session_or_can_be_repeated(user, fault):
    furnish(user)
    line = "run:create --run-id new --session-id new --entry deploy.js"
    for _ in faults.interruptions(user, *line.split(), fault=fault):
        if "new" not in sound()[1]:
            succeed(line)
        assert sound()[2] == "new"
        succeed("gc")
        assert "snapshots" in succeed("process-library:active --run-id new")["binding"]["dir"]
        assert succeed("run:iterate new")["status"] == "completed"


def winners(user, *lines):
    """Race copies of the lines, with `#` for a copy's number, and return the results of those that succeeded."""
    racers = [f"{lines[n % len(lines)]} --json".replace("#", str(n)).split() for n in range(RACERS)]
    return [json.loads(done.stdout) for done in user.race(racers) if done.returncode == 0]


def test_a_run_is_answered_and_ended_once_whoever_races(user):
    task = furnish(user)
    rivals = f"task:cancel r {task}", f"task:post r {task} --status ok --value-inline #"
    upkeep = "run:rebuild-state r", "run:repair-journal r"
    assert len(winners(user, *rivals, *upkeep)) == 1 + RACERS // 2
    winners(user, "run:halt r", "run:iterate r", "run:recover-process-error r --dry-run")
    types = [event["type"] for event in succeed("run:events r")["events"]]
    assert sum(types.count(end) for end in ("RUN_HALTED", "RUN_COMPLETED", "RUN_FAILED")) == 1 and sound()
    succeed("run:create --run-id bare")
    [assigned] = winners(user, "run:assign-process bare --entry process.js --process-id p#")
    assert succeed("run:events bare")["events"][-1]["data"]["processId"] == assigned["processId"]


def test_racing_changes_of_plugins_and_marketplaces_are_all_kept(user, tmp_path):
    furnish(user)
    for number in range(0, RACERS, 4):
        Market(tmp_path / f"m{number}", git=False).publish(f"p{number}")

    def added():
        return {market["name"] for market in succeed("plugin:list-marketplaces")} - {"shop", "babysitter"}

    others = "plugin:update-marketplace shop", "plugin:update alpha", "plugin:sync"
    assert len(winners(user, "plugin:add-marketplace ../m#", *others)) == RACERS
    assert added() == {f"m{number}" for number in range(0, RACERS, 4)}
    others = "plugin:update-registry alpha", "plugin:uninstall tidy", "plugin:configure alpha"
    winners(user, "plugin:remove-marketplace m#", *others)
    assert (added(), sound()[0]) == (set(), {"alpha": "1.2.0"})
    assert len(winners(user, "plugin:rollback alpha", "gc")) == RACERS
    assert succeed("plugin:update-registry alpha") and sound()[0] == {"alpha": "1.1.0"}
    succeed("plugin:remove-from-registry beta")
    winners(user, "plugin:remove-from-registry alpha", "plugin:sync")
    assert sound()[0] == {}


def test_racing_removals_and_moves_of_libraries_leave_whole_ones(user, tmp_path):
    furnish(user)
    succeed("process-library:add kept --repo", Repo(tmp_path / "kept", FIRST).path)
    winners(user, "process-library:rollback", "process-library:remove team", "process-library:update", "gc")
    succeed("process-library:update")
    assert tree_bytes(user.state / "process-library/babysitter-repo/library") == tree_bytes(
        user.default_repo / "library"
    )
    assert [path.name for path in (user.state / "process-library/added").iterdir()] == ["kept"]
    assert succeed("run:iterate r")["status"] == "waiting"


def test_racing_changes_of_sessions_rules_and_logs_are_all_kept(user):
    furnish(user)
    rule = succeed("breakpoint:list-rules")["rules"][0]["id"]
    winners(user, f"breakpoint:remove-rule {rule}", "breakpoint:approve-rule p#", "scripts:untrust", "session:cleanup")
    patterns = {rule["pattern"] for rule in succeed("breakpoint:list-rules")["rules"]}
    assert patterns == {f"p{number}" for number in range(1, RACERS, 4)}
    assert not succeed("scripts:list")["scripts"][0]["trusted"]
    lines = "session:update --session-id s --iteration 7", "session:update --session-id s --last-iteration-at"
    assert len(winners(user, lines[0], f"{lines[1]} 2030-01-01T00:00:00Z")) == RACERS
    state = call("session:state --session-id s")[1]["state"]
    assert (state["iteration"], state["lastIterationAt"][:4]) == (7, "2030")
    assert len(winners(user, "session:resume --session-id new# --run-id r")) == RACERS
    assert all(succeed(f"session:state --session-id new{n}")["state"]["runId"] == "r" for n in range(RACERS))
