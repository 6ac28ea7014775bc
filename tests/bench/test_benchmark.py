import sys
from contextlib import closing
from pathlib import Path

import pytest

from babysitter.cli.catalog import all_operations
from babysitter.cli.mcp.server import TOOLS
from speed import front_ends, report, suite
from speed.case import API, INCUMBENT, MCP, OURS, Case, Group, Request, command, has, leaves
from speed.checkpoint import Checkpoint
from speed.measuring import measure_case, measure_group
from speed.targets import judge
from speed.world import World
from support.repos import tree_bytes, write_files

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the benchmark needs Linux or macOS")


@pytest.fixture
def world(tmp_path):
    """This installation, which also plays the incumbent."""
    (tmp_path / "bench").mkdir()
    made = World(tmp_path / "bench", Path(sys.executable).parent)
    made.programs[INCUMBENT] = made.programs[OURS]
    return made


@pytest.fixture
def tools(world):
    with closing(world.tool(OURS, world.scratch)) as ours, closing(world.tool(INCUMBENT, world.scratch)) as theirs:
        yield [ours, theirs]


def timed():
    """Yield each command with each front end that it is timed through, where None is the command line."""
    tools = {tool.name: tool.operation.name for tool in TOOLS.values()}
    for group in suite.GROUPS:
        for case in group.cases:
            call = case.part("call", OURS)
            if operation := front_ends.operation_of(case):
                yield from ((operation.name, name) for name in (None, *front_ends.requests(case)))
            elif isinstance(call, Request) and call.server == "mcp":
                yield (tools[call.name], MCP) if call.name else ("mcp:serve", None)
            elif isinstance(call, Request) and call.name == "skills.discover":
                yield "skill:discover", API


def test_every_command_is_timed_through_each_of_its_front_ends_or_has_a_reason():
    wanted = {(found.name, name) for found in all_operations() for name in (None, *front_ends.front_ends_of(found))}
    assert {name for name, _ in wanted - set(timed())} == set(suite.UNTIMED)


def test_a_command_line_gives_the_arguments_of_the_other_front_ends():
    requests = front_ends.requests(command("task:list {run} --pending", has()))
    assert requests[API] == Request("api", "tasks.list_tasks", {"run": "{run}", "pending": True})
    assert requests[MCP] == Request("mcp", "task_list", {"runId": "{run}", "pendingOnly": True})


def test_a_broken_set_up_or_case_costs_only_its_own_cells(world):
    def set_up(tool):
        assert tool.name == OURS

    cases = [command("version", has(version=bool), given=lambda tool: 1 / 0), command("version", has(version=bool))]
    broken, whole = measure_group(Group("Group", set_up, cases), world, rounds=1)
    assert (list(broken["failures"]), broken["tools"]) == ([INCUMBENT, OURS], {})
    assert (list(whole["failures"]), list(whole["tools"])) == ([INCUMBENT], [OURS])


def test_each_label_selects_its_case_alone():
    labels = [group.label(case) for group in suite.GROUPS for case in group.cases]
    assert len(labels) == len(set(labels))
    [group] = suite.select("3 TASKS: run:status$")
    assert [case.name for case in group.cases] == ["run:status"]


@pytest.mark.parametrize(
    ("their_call", "cause"),
    [("run:status nothing --json", "exited 1"), ("configure --json", "did not do its job")],
)
def test_a_failed_call_gets_no_time_and_no_ratio(tools, their_call, cause):
    case = Case("version", {OURS: "version --json", INCUMBENT: their_call}, has(version=bool), floor=3)
    row = measure_case(case, tools, rounds=1)
    assert cause in row["failures"][INCUMBENT]
    assert (list(row["tools"]), row["ratios"], row["met"]) == ([OURS], {}, None)


def test_each_call_starts_from_the_same_state_and_the_warm_up_is_not_counted(tools):
    # A second `session:init` would be refused.
    case = command("session:init --session-id s1", leaves("home/.a5c/state/s1.md"), writes=True, floor=1e-9)
    case = case._replace(through={API: None})
    row = measure_case(case, tools, rounds=2)
    assert (row["failures"], row["met"]) == ({}, True)
    assert [len(costs["samplesMs"]) for costs in row["tools"].values()] == [2, 2, 2]
    assert not any(tree_bytes(tool.home) for tool in tools)


def test_peak_memory_is_the_commands_and_not_the_benchmarks(world):
    ballast = b"x" * 300 * 2**20
    with closing(world.tool(OURS, world.scratch)) as tool:
        assert 2**20 < tool.time("version").memory < len(ballast) / 2


def test_a_checkpoint_undoes_every_kind_of_change(tmp_path):
    root = write_files(tmp_path / "root", {"same": "1", "edited": "1", "gone/file": "1", "becomes-folder": "1"})
    before, untouched, checkpoint = tree_bytes(root), (root / "same").stat(), Checkpoint(root)
    for _ in range(2):
        write_files(root, {"edited": "22", "gone/file": None, "becomes-folder": None, "becomes-folder/new": "1"})
        (root / "gone").rmdir()
        checkpoint.restore()
        assert tree_bytes(root) == before
    assert (root / "same").stat().st_ctime_ns == untouched.st_ctime_ns


def test_a_group_is_reported_as_a_table(world):
    del world.programs[INCUMBENT]
    [group] = suite.select("3 tasks: run:(iterate|status)$")
    rows = list(measure_group(group, world, rounds=1))
    assert [row["failures"] for row in rows] == [{}] * 2
    result = {"rounds": 1, "conditions": report.conditions(world), "cases": rows, "skipped": {}, "targets": []}
    text = report.markdown(result)
    assert "### A run of 3 tasks\n\n| Case | babysitter, ms | API, ms | babysitter, MB |\n" in text
    assert "\n| run:iterate | " in text


def test_only_the_targets_that_were_measured_are_judged():
    def row(case, milliseconds):
        return {"group": "Real library", "case": case, "tools": {OURS: {"wallMs": milliseconds}}, "figures": {}}

    judged = judge([row("skill:discover", 100), row("skill:discover, after one edit", 250)])
    assert [(target["value"], target["limit"], target["met"]) for target in judged] == [(2.5, 2, False)]
