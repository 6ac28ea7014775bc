"""Time `harness:call` on chains of trivial shell tasks, beside the TypeScript tool's faster route.

That route is `--harness codex` with CODEX_THREAD_ID set, which needs no model. Each tool has a scratch home, no
network, and no coding agent on its PATH. BABYSITTER_TEST_INCUMBENT names the TypeScript tool's executable.
"""

import argparse
import os
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from speed.case import INCUMBENT, OURS
from speed.run_cases import chain_source
from speed.world import World
from support.repos import write_files

SMALL, LARGE = 200, 1000
LEAST_SPEEDUP, MOST_GROWTH = 10, 6
CALL = "harness:call --process {project}/process.js --workspace {project} --no-interactive"
PROGRAMS = ("bash", "sh")
"""All that is on the PATH, beside git and node."""


def time_call(world, name, size):
    """Return the sample of one run in a new project, after checking that every task was done once and in order."""
    with closing(world.tool(name, Path(tempfile.mkdtemp(dir=world.scratch)))) as tool:
        tool.environment["PATH"] = str(world.path)
        files = {"process.js": chain_source(size), "package.json": {"type": "module"}}
        write_files(tool.project, files)
        line = CALL
        if name == INCUMBENT:
            (tool.project / "node_modules").symlink_to(tool.program.resolve().parents[4])
            tool.environment["CODEX_THREAD_ID"] = "benchmark"
            line += " --harness codex"
        sample = tool.time(line)
        if (tool.project / "done").read_text().split() != list(map(str, range(size))):
            sys.exit(f"{name} did not do each of its {size} tasks once.")
        return sample


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="runs of each case; the median is shown")
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as scratch:
        world = World(Path(scratch).resolve(), Path(sys.executable).parent)
        if INCUMBENT in world.programs and not world.offline:
            sys.exit("The TypeScript tool is only run without a network, which needs `unshare`.")
        for program in PROGRAMS:
            (world.path / program).symlink_to(shutil.which(program))
        cases = [(OURS, SMALL), (OURS, LARGE), *([(INCUMBENT, SMALL)] if INCUMBENT in world.programs else [])]
        for name in {name for name, _ in cases}:
            time_call(world, name, 1)
        samples = {case: [] for case in cases}
        for _ in range(rounds):
            for case in cases:
                samples[case].append(time_call(world, *case))
    wall = {case: median(sample.wall for sample in taken) for case, taken in samples.items()}
    print("| Tool | Tasks | Wall, s | CPU, s |\n|---|--:|--:|--:|")
    for (name, size), taken in samples.items():
        print(f"| {name} | {size:,} | {wall[name, size]:.2f} | {median(sample.cpu for sample in taken):.2f} |")
    growth = wall[OURS, LARGE] / wall[OURS, SMALL]
    print(f"\n{LARGE:,} tasks take {growth:.1f}x as long as {SMALL} (at most {MOST_GROWTH}x).")
    speedup = wall[INCUMBENT, SMALL] / wall[OURS, SMALL] if (INCUMBENT, SMALL) in wall else None
    if speedup:
        print(f"{SMALL} tasks are {speedup:.1f}x as fast as with the TypeScript tool (at least {LEAST_SPEEDUP}x).")
    print(f"Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores.")
    return growth > MOST_GROWTH or bool(speedup and speedup < LEAST_SPEEDUP)


if __name__ == "__main__":
    sys.exit(main())
