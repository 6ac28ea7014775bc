"""Commands beside 5,000 runs of other projects, against the same commands with none."""

import os
import shutil
import time

from babysitter.core.workspace import workspace
from support.repos import write_files
from support.runs import Driven

from .case import OURS, UNCROWDED, UNSLOWED, Case, Group, Request, command, containing, count, every, has

RUNS, PROJECTS = 5000, 4
_PROCESS = """export async function process(inputs, ctx) {
  await ctx.breakpoint({ question: 'Go?' }, { breakpointId: 'review.plan' });
  await ctx.task({ id: 'work', build: () => ({ kind: 'agent', title: 'Work' }) }, { n: 1 });
}
"""


def _run_with_answers(answers, **options):
    """Return a run that waits at its breakpoint (0), waits for its task (1), or has finished (2)."""
    run = Driven("process.js", **options)
    for _ in range(answers):
        run.post(run.actions()[0])
    run.iterate()
    return run


def _add_other_runs(tool):
    """Copy real runs, of which 80% have finished. Driving each of them would take half an hour."""
    samples = []
    for number in range(PROJECTS):
        project = write_files(tool.root / f"other{number}", {"process.js": _PROCESS, ".a5c/.keep": ""})
        with workspace(project, tool.environment):
            for answers, share in ((0, 1), (1, 1), (2, 8)):
                samples += [_run_with_answers(answers, runs_dir=tool.root / "samples").dir] * share
    for number in range(RUNS):
        copy = tool.home / ".a5c" / "runs" / f"other-{number}"
        shutil.copytree(samples[number % len(samples)], copy, copy_function=os.link)


def _set_up(tool):
    write_files(tool.project, {"process.js": _PROCESS})
    with tool.surroundings():
        if tool.name == OURS:
            _add_other_runs(tool)
        _run_with_answers(1, run_id="mine")
    # A cache trusts no file that has only just changed.
    time.sleep(2.1)


def _new_session(tool):
    tool.facts["session"] = f"s{tool.calls}"
    tool.run("session:init --session-id {session} --run-id mine --prompt Work --json")


def _lists_all(output, tool):
    return len(output["runs"]) == 1 + RUNS * (tool.name == OURS)


def _hook(event, note, expect, session, **fields):
    line = f"hook:run --harness claude-code --hook-type {event} --json"
    stdin = f'{{"session_id": "{session}", "cwd": "{{project}}", "last_assistant_message": "Working."}}'
    return Case(f"hook:run, {note}", line, expect, UNSLOWED, stdin=stdin, **fields)


_NEWEST = has(runs__0__runId="mine")
_OWN = every(_NEWEST, has(runs=count(1)))
_BLOCKS = has(decision="block", reason=containing("Waiting on: agent"))
_CASES = [
    command("run:list --project", _OWN, "this project's", UNSLOWED),
    command("run:list --project --open", _OWN, "this project's open ones", UNSLOWED),
    command("run:list --limit 1", _OWN, "the newest", UNSLOWED),
    Case("MCP run_list", Request("mcp", "run_list", {}), _OWN),
    command("run:list", every(_NEWEST, _lists_all), "all of them", floor=None, rounds=3),
    _hook("stop", "stop", _BLOCKS, "{session}", before=_new_session),
    _hook("stop", "stop without a run", lambda output, tool: output.get("decision") != "block", "unbound"),
    command("breakpoint:history", has(entries__0__runId="mine"), floor=UNSLOWED),
]
# A floor this close to 1 needs more samples than the others.
_CASES = [case._replace(through={}, times=1 if case.rounds else 3) for case in _CASES]
GROUPS = [Group("Beside 5,000 runs of other projects", _set_up, _CASES, rivals=(UNCROWDED,))]
