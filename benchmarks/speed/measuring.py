"""Timing a group's cases, with the tools and our front ends taking turns."""

import contextlib
import statistics
import sys
import tempfile
import time
from pathlib import Path

from . import front_ends
from .case import OURS, Failed, Request
from .checkpoint import Checkpoint
from .servers import time_request

ROUNDS = 9
_STARTED = time.monotonic()


def say(text):
    """Report progress, with the minutes and seconds so far."""
    print("{:2}:{:02}".format(*divmod(int(time.monotonic() - _STARTED), 60)), text, file=sys.stderr, flush=True)


def measure_group(group, world, rounds=ROUNDS):
    """Yield one row per case. A tool whose set-up fails has that failure in each of them."""
    names = [OURS] if all(case.alone for case in group.cases) else [OURS, *group.rivals]
    say(f"{group.title}: setting up")
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=world.scratch, ignore_cleanup_errors=True)))
        tools, broken = [], {}
        for name in filter(world.programs.__contains__, names):
            with _noting(broken, name):
                tool = stack.enter_context(contextlib.closing(world.tool(name, folder, group.loopback)))
                group.set_up(tool)
                tools.append(tool)
        for case in group.cases:
            say(group.label(case))
            row = measure_case(case, [tool for tool in tools if tool.name == OURS or not case.alone], rounds)
            yield {"group": group.title, **row, "failures": broken | row["failures"]}


def measure_case(case, tools, rounds=ROUNDS):
    failures, figures, at_first, prepared, calls = {}, {}, {}, {}, {}
    for tool in tools:
        with _noting(failures, tool.name):
            if case.writes:
                at_first[tool] = Checkpoint(tool.root)
            if given := case.part("given", tool.name):
                given(tool)
            if case.writes:
                prepared[tool] = Checkpoint(tool.root) if given else at_first[tool]
            tool.calls = 0
            calls[tool.name] = tool, case.part("call", tool.name)
            if tool.name == OURS:
                calls |= {name: (tool, request) for name, request in front_ends.requests(case).items()}
    costs = _take_turns(case, calls, prepared, min(rounds, case.rounds or rounds) * case.times, failures)
    for tool in tools:
        with _noting(failures, tool.name):
            if case.figures and tool.name in costs:
                figures[tool.name] = case.figures(tool)
            if tool in at_first:
                at_first[tool].restore()
    rivals = [tool.name for tool in tools if tool.name != OURS and tool.name in costs and OURS in costs]
    ratios = {name: costs[name]["wallMs"] / costs[OURS]["wallMs"] for name in rivals}
    met = min(ratios.values()) >= case.floor if ratios and case.floor else None
    measured = {"tools": costs, "ratios": ratios, "floor": case.floor, "met": met, "figures": figures}
    return {"case": case.name, **measured, "failures": failures}


def _take_turns(case, calls, checkpoints, rounds, failures):
    """Return the costs of each call that never failed."""
    samples = {name: [] for name in calls}
    warm_ups = 0 if case.rounds == 1 else 1
    for number in range(warm_ups + rounds):
        for name, (tool, call) in list(calls.items())[:: -1 if number % 2 else 1]:
            if name not in failures:
                with _noting(failures, name):
                    samples[name].append(_call(case, tool, call, checkpoints.get(tool), watch_memory=not number))
    return {name: _costs(taken, rounds) for name, taken in samples.items() if name not in failures}


def _call(case, tool, call, checkpoint, watch_memory):
    if checkpoint:
        checkpoint.restore()
    if case.before:
        case.before(tool)
    tool.calls += 1
    sample = time_request(tool, call) if isinstance(call, Request) else tool.time(call, case.stdin, watch_memory)
    with contextlib.suppress(LookupError, TypeError):
        if case.part("expect", tool.name)(sample.output, tool):
            return sample
    raise Failed(f"did not do its job: {str(sample.output)[:600]}")


def _costs(samples, rounds):
    timed = samples[-rounds:]
    return {
        "wallMs": statistics.median(sample.wall for sample in timed) * 1000,
        "cpuMs": None if timed[0].cpu is None else statistics.median(sample.cpu for sample in timed) * 1000,
        "peakMb": max(sample.memory for sample in samples) / 2**20,
        "samplesMs": [sample.wall * 1000 for sample in timed],
    }


@contextlib.contextmanager
def _noting(failures, name):
    """Record any failure, so that it costs one cell of the tables and not the whole run."""
    try:
        yield
    except Exception as error:
        failures[name] = str(error) if isinstance(error, Failed) else repr(error)
        say(f"  FAILED, {name}: {failures[name]}")
