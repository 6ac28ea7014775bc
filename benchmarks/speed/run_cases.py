"""Driving a run of 3 tasks and one of 1,000."""

import json
import os
import shlex
import shutil
from functools import partial
from pathlib import Path

from babysitter.api.runs import create_run
from babysitter.journal.replay.calls import parse_call
from babysitter.journal.replay.frames import Step
from babysitter.journal.replay.steps import request
from babysitter.journal.storage.answers import resolve
from babysitter.journal.storage.ids import new_ulid
from babysitter.journal.storage.run import writing
from support.repos import process, write_files
from support.stand_ins import saying

from .case import (
    API,
    INCUMBENT,
    ITERATE,
    LEVEL,
    MCP,
    STATE,
    Case,
    Failed,
    Group,
    Request,
    after,
    alone,
    command,
    containing,
    count,
    every,
    has,
    leaves,
    says,
)
from .library_cases import bind_small_library
from .servers import time_request

DEFINITION = {
    "kind": "agent",
    "title": "Review one file",
    "agent": {"outputSchema": {"type": "object", "required": ["ok"], "properties": {"ok": {"type": "boolean"}}}},
}
PROCESS = f"""import {{ defineTask }} from '@a5c-ai/babysitter-sdk';
const review = defineTask('review', () => ({json.dumps(DEFINITION)}));
export async function process(inputs, ctx) {{
  for (let n = 0; n < inputs.size; n++) await ctx.task(review, {{ n }});
}}
"""
RUN = "project/.a5c/runs/timed"
SESSION = "--session-id s1 --state-dir {home}/sessions"
SESSION_FILE = "home/sessions/s1.md"


def set_up_run(tool, size):
    """A run whose last task but one is open. Driving it there would take minutes, so all before that are written."""
    files = {"process.js": PROCESS, "package.json": {"type": "module"}, "inputs.json": {"size": size}}
    write_files(tool.project, files | {"result.json": {"ok": True}})
    tool.environment["BABYSITTER_RUNS_SCOPE"] = "repo"
    if tool.name == INCUMBENT:
        (tool.project / "node_modules").symlink_to(tool.program.resolve().parents[4])
    bind_small_library(tool)
    with tool.surroundings():
        created = create_run(entry="process.js#process", process_id="p", run_id="timed", inputs={"size": size})
        with writing(Path(created["runDir"])) as run:
            for n in range(size - 2):
                call = parse_call({"type": "task", "taskId": "review", "args": {"n": n}}, "", {})
                step_id = f"S{n + 1:06d}" if tool.name == INCUMBENT else f"{call.identity}.0"
                step = Step(None, n, call, step_id, "p", run.head["seq"] if n else 0)
                step.effect_id, step.definition = new_ulid(), DEFINITION
                resolve(run, request(run, step), "ok", {"ok": True})
    tool.facts |= {"run": run.dir, "size": size}
    [action] = tool.run("run:iterate {run} --json")["nextActions"]
    tool.facts |= {"effect": action["effectId"], "events": len(list((run.dir / "journal").iterdir()))}


def _asks_for_the_last(output, tool):
    [action] = output["nextActions"]
    tasks = tool.facts["run"] / "tasks"
    asked = json.loads((tasks / action["effectId"] / "task.json").read_bytes())
    return asked["inputs"] == {"n": tool.facts["size"] - 1} and len(list(tasks.iterdir())) == tool.facts["size"]


def _failing_run(tool):
    (tool.project / "failing.js").write_text(process("failing", "Throws", "throw new Error('No');"))
    after("run:create --entry failing.js --run-id failing", "run:iterate failing")(tool)


def _gate(tool):
    """A process of one shell task, and a run of it in which that task is open."""
    body = "return await ctx.task({kind: 'shell', shell: {command: 'true'}});"
    (tool.project / "gate.js").write_text(f"export async function process(inputs, ctx) {{ {body} }}")
    tool.run("run:create --entry gate.js --run-id gated --json")
    tool.facts["gate"] = tool.run("run:iterate gated --json")["nextActions"][0]["effectId"]


def _stand_in(tool):
    """A Codex that answers at once, so that only the tool's own time is measured."""
    answer = shlex.quote(saying("codex", {"ok": True})["stdout"])
    write_files(tool.project, {"bin/codex": f"#!/bin/sh\ncat >/dev/null\nprintf %s {answer}\n"})
    (tool.project / "bin/codex").chmod(0o755)
    tool.environment["PATH"] = os.pathsep.join([str(tool.project / "bin"), tool.world.search_path(tool.name)])


def _finished_by_an_agent(tool):
    _stand_in(tool)
    after(f"session:init {SESSION} --run-id timed", _RESUME)(tool)


def chain_source(size):
    """Return a process of shell tasks, each of which notes its number."""
    return _CHAIN.replace("SIZE", str(size))


def _chain(size):
    """Return a `given` that writes that process."""

    def given(tool):
        _stand_in(tool)
        write_files(tool.project, {"chain.js": chain_source(size)})
        tool.facts["chain"] = size
        if tool.name == INCUMBENT:
            if not tool.prefix:
                raise Failed("its runner is only started without a network, which needs `unshare`")
            # This picks its faster route, on which no model drives the loop.
            tool.environment["CODEX_THREAD_ID"] = "benchmark"

    return given


def _did_the_chain(output, tool):
    return (tool.project / "done").read_text().split() == list(map(str, range(tool.facts["chain"])))


def _drive_through_mcp(tool):
    """Do what an agent has done before its next iteration: ask for a task, and answer it."""
    time_request(tool, _MCP_ITERATE)
    time_request(tool, Request("mcp", "task_post", _MCP_POST))


def _moved(tool):
    shutil.copytree(tool.project, tool.home / "moved", symlinks=True)


def _stray_file(tool):
    """A last event that was cut short."""
    name = f"{tool.facts['events'] + 1:06d}.{new_ulid()}.json"
    (tool.facts["run"] / "journal" / name).write_text('{"type": "EFFECT_')


def _counts_events(number):
    """`number(output)` is how many events the run was set up with. Ours has one more, to adopt the written tasks."""
    return lambda output, tool: number(output) == tool.facts["events"]


def _journaled(event, run="timed"):
    return leaves(f"project/.a5c/runs/{run}/journal/*.json", event)


def _mcp(name, arguments, expect, note="", **fields):
    """A case that compares the two MCP servers."""
    return Case(f"MCP {name}{note}", Request("mcp", name, arguments), expect, **fields)


_CHAIN = """import { defineTask } from '@a5c-ai/babysitter-sdk';
const step = defineTask('step', ({ n }) => ({ kind: 'shell', title: 'Step', shell: { command: `echo ${n} >> done` } }));
export async function process(inputs, ctx) {
  for (let n = 0; n < SIZE; n++) await ctx.task(step, { n });
  return { success: true };
}
"""
_RESUME = "harness:resume --run-id timed --harness codex"
_MCP_ITERATE = Request("mcp", "run_iterate", {"runId": "timed"})
_RELOCATED = leaves("home/moved/.a5c/runs/timed/journal/*.json", "RUN_RELOCATED")
_ONLY_API = {API: None}
_POST = "task:post {run} {effect} --status ok --value {project}/result.json"
_POSTED = leaves(f"{RUN}/tasks/{{effect}}/result.json", '"ok"')
_WAITING, _PENDING = (
    has(state="waiting", pendingByKind={"agent": 1}),
    has(tasks=count(1), tasks__0__effectId="{effect}"),
)
_ITERATED = {"expect": _asks_for_the_last, "given": after(_POST), "writes": True}
_MCP_POST = {"runId": "timed", "effectId": "{effect}", "status": "ok", "value": '{"ok": true}'}
_BOTH_SIZES = [
    command("run:iterate {run}", floor=ITERATE, through=_ONLY_API, **_ITERATED),
    command("run:status {run}", _WAITING, through=_ONLY_API),
    command("task:list {run} --pending", _PENDING, through=_ONLY_API),
    command(_POST, _POSTED, writes=True, through=_ONLY_API),
    Case(
        "hook:run, stop",
        "hook:run --harness claude-code --hook-type stop --state-dir {home}/sessions --json",
        has(decision="block", reason=containing("Waiting on: agent")),
        STATE,
        given=after(f"session:init {SESSION} --run-id timed --prompt 'Add a login page'"),
        writes=True,
        stdin='{"session_id": "s1", "cwd": "{project}", "last_assistant_message": "Working."}',
    ),
    _mcp("run_iterate", _MCP_ITERATE.arguments, _asks_for_the_last, before=_drive_through_mcp, writes=True),
    _mcp("run_iterate", _MCP_ITERATE.arguments, note=", first call", **_ITERATED),
    _mcp("run_status", {"runId": "timed"}, _WAITING),
    _mcp("task_list", {"runId": "timed", "pendingOnly": True}, _PENDING),
    _mcp("task_post", _MCP_POST, _POSTED, writes=True),
    alone("run:verify {run}", every(has(ok=True), _counts_events(lambda output: output["events"]))),
    alone("run:relocate {home}/moved/.a5c/runs/timed --to {home}/moved", _RELOCATED, given=_moved, writes=True),
    alone(_RESUME, every(has(outcome="success"), _journaled("RUN_COMPLETED")), given=_stand_in, writes=True),
    *(
        alone(line, expect, given=_finished_by_an_agent, writes=True)
        for line, expect in {
            "cost:stats {run}": has(totalInputTokens=bool),
            f"session-history {SESSION}": has(runSummaries=count(1)),
            "harness:doctor --run-id timed": every(has(ok=True), says("timed")),
            "harness:cleanup --keep-days 0 --yes": lambda output, tool: not tool.facts["run"].exists(),
        }.items()
    ),
]
_CREATE = "run:create --process-id p --entry {project}/process.js#process --inputs inputs.json --run-id new"
_CREATED_THROUGH = {
    API: None,
    MCP: {"processId": "p", "entrypoint": "process.js", "inputs": {"size": 3}, "runId": "new"},
}
_CALL = "--process {project}/chain.js --workspace {project} --harness codex"
_OTHERS = [
    command(_CREATE, _journaled("RUN_CREATED", "new"), floor=None, writes=True, through=_CREATED_THROUGH),
    command("run:events {run}", _counts_events(lambda output: len(output["events"]))),
    command(
        "run:rebuild-state {run}",
        _counts_events(lambda output: output.get("metadata", output)["stateVersion"]),
        writes=True,
    ),
    command(
        "run:repair-journal {run}",
        every(has(repaired=True), _counts_events(lambda output: output["journal"]["keptEvents"])),
        given=_stray_file,
        writes=True,
    ),
    command("task:show {run} {effect}", has(effect__effectId="{effect}")),
    alone("task:cancel {run} {effect}", _journaled("EFFECT_CANCELLED"), writes=True),
    alone("run:list", has(runs__0__runId="timed")),
    alone("run:halt {run} --reason done", _journaled("RUN_HALTED"), writes=True),
    alone(
        "run:assign-process bare --entry process.js",
        every(has(assigned=True), _journaled("PROCESS_ASSIGNED", "bare")),
        given=after("run:create --run-id bare"),
        writes=True,
    ),
    alone("run:recover-process-error failing", has(recovered=True), given=_failing_run, writes=True),
    alone("task:run gated {gate}", has(success=True), given=_gate, writes=True),
    Case(
        "harness:call", f"harness:call {_CALL} --no-interactive", _did_the_chain, given=_chain(3), writes=True, rounds=3
    ),
    Case(
        "harness:yolo",
        f"harness:yolo {_CALL}",
        _did_the_chain,
        given=_chain(3),
        writes=True,
        rounds=3,
        through={API: {"process": "chain.js", "interactive": False}},
    ),
    alone(f"harness:call {_CALL}", _did_the_chain, "200 tasks", given=_chain(200), writes=True, rounds=1),
    command("harness:invoke codex --prompt Hello", every(has(success=True), says("ok")), floor=None, given=_stand_in),
]
_SHORT = [case._replace(floor=LEVEL, times=3) if case.name == "MCP run_iterate" else case for case in _BOTH_SIZES]
_LONG = [case if case.floor else case._replace(rounds=3) for case in _BOTH_SIZES]
GROUPS = [
    Group("A run of 3 tasks", partial(set_up_run, size=3), [*_SHORT, *_OTHERS]),
    Group("A run of 1,000 tasks", partial(set_up_run, size=1000), _LONG),
]
