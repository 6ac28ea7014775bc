"""Time every command beside the TypeScript tool: `python3 dev.py bench`. docs/benchmarks.md has the method."""

import argparse
import json
import logging
import re
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))
sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from speed import report, suite, wheel
from speed.measuring import ROUNDS, measure_group, say
from speed.targets import judge
from speed.world import World


def parse_options():
    parser = argparse.ArgumentParser(prog="dev.py bench", description=__doc__)
    parser.add_argument("--only", default="", metavar="PATTERN", help="a regular expression over the lines of --list")
    parser.add_argument("--rounds", type=int, default=ROUNDS, metavar="N", help="timed calls per case; fewer if slow")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every sample to this file")
    parser.add_argument("--venv", type=Path, metavar="DIR", help="keep the wheel's environment here, and reuse it")
    parser.add_argument("--list", action="store_true", help="name the cases, and time nothing")
    options = parser.parse_args()
    try:
        options.groups = suite.select(options.only)
    except re.error as error:
        parser.error(f"--only is not a regular expression: {error}")
    if not options.groups:
        parser.error(f"no case matches {options.only!r}; --list names them")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"--json: there is no folder {options.json.parent}")
    if sys.platform == "win32" and not options.list:
        parser.error("the benchmark needs Linux or macOS")
    return options


def main():
    options = parse_options()
    if options.list:
        print(*(group.label(case) for group in options.groups for case in group.cases), sep="\n")
        return 0
    logging.getLogger("babysitter").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory(prefix="babysitter-bench-", ignore_cleanup_errors=True) as scratch:
        scratch = Path(scratch).resolve()
        say("Installing the wheel")
        world = World(scratch, wheel.install((options.venv or scratch / "venv").absolute(), scratch))
        result = {"version": 1, "rounds": options.rounds, "conditions": report.conditions(world)}
        result |= {"cases": [], "skipped": world.absent()}
        try:
            for group in options.groups:
                if group.needs not in result["skipped"]:
                    for row in measure_group(group, world, options.rounds):
                        result["cases"].append(row)
        except KeyboardInterrupt:
            result["stopped"] = True
    result["targets"] = judge(result["cases"])
    print(report.markdown(result))
    if options.json:
        options.json.write_text(json.dumps(result, indent=2) + "\n", "utf-8")
    failed = sum(bool(row["failures"]) for row in result["cases"])
    say(f"{len(result['cases'])} cases, of which {failed} failed")
    return int(bool(failed) or not result["cases"] or "stopped" in result)


if __name__ == "__main__":
    sys.exit(main())
