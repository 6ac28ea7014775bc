"""The result as Markdown."""

import os
import platform
import re
import subprocess
from itertools import groupby

import psutil

from .case import API, MCP, OURS, SKILLS, UNCROWDED
from .world import QUIET


def conditions(world):
    def version(name, program):
        path = world.search_path(name if name in world.programs else OURS)
        environment = {"PATH": path, "HOME": str(world.scratch)} | QUIET
        printed = subprocess.run(
            [*world.offline, program, "--version"], env=environment, capture_output=True, text=True
        )
        return next(iter(re.findall(r"\d+(?:\.\d+)+", printed.stdout)), "of an unknown version")

    programs = world.programs | {name: world.path / name for name in ("git", "node")}
    del programs[UNCROWDED]
    if world.skills_node:
        programs[f"node for {SKILLS}"] = world.skills_node
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "cores": os.cpu_count(),
        "memoryGb": round(psutil.virtual_memory().total / 2**30),
        "load": round(os.getloadavg()[0], 1),
        "versions": {name: version(name, path) for name, path in programs.items()}
        | {"Python": platform.python_version()},
        "offline": bool(world.offline),
    }


def markdown(result):
    facts, rows = result["conditions"], result["cases"]
    versions = ", ".join(f"{name} {version}" for name, version in facts["versions"].items())
    parts = [
        "# Speed tables",
        f"The output of `python3 dev.py bench`, in {result['rounds']} rounds, or fewer for slow cases. "
        "[Benchmarks](../benchmarks.md) has the method. The columns API and MCP time the same call in a Python program "
        "and an MCP server that are already running.",
        f"{facts['system']}, {facts['cores']} cores, {facts['memoryGb']} GB, load {facts['load']} at the start. "
        f"{versions}.",
    ]
    parts += [f"Left out: {what}, as `{variable}` is not set." for variable, what in result["skipped"].items()]
    if result.get("stopped"):
        parts.append("The run was stopped early, so later cases are missing.")
    if floors := [row["met"] for row in rows if row["met"] is not None]:
        parts.append(f"{sum(floors)} of {len(floors)} floors are met.")
    for title, group in groupby(rows, lambda row: row["group"]):
        parts += [f"### {title}", _times(list(group))]
    if figures := _figures(rows):
        parts += ["### Disk and transfers", _table(["Measure", "Tool", "Value"], figures, left=2)]
    if targets := result["targets"]:
        lines = [[row["target"], _number(row["value"]), f"{row['limit']:g}", _verdict(row["met"])] for row in targets]
        parts += ["### Other targets", _table(["Target", "Measured", "At most", "Met"], lines)]
    if failures := [(row, *failure) for row in rows for failure in row["failures"].items()]:
        lines = (f"- {row['group']}: {row['case']}, {name}: {' '.join(why.split())}" for row, name, why in failures)
        parts += ["### Failures", "\n".join(lines)]
    return "\n\n".join(parts)


def _times(rows):
    timed = dict.fromkeys([OURS, *(name for row in rows for name in (*row["tools"], *row["failures"]))])
    names = [name for name in timed if name not in (API, MCP)]
    columns = {"Case": lambda row: row["case"]}
    for name in names:
        columns[f"{name}, ms"] = lambda row, name=name: _cost(row, name, "wallMs")
        if name != OURS:
            columns["Ratio" if len(names) == 2 else f"Ratio to {name}"] = lambda row, name=name: _ratio(row, name)
    if any(row["met"] is not None for row in rows):
        columns["Floor"] = lambda row: f"{row['floor']:g}x" if row["floor"] else ""
        columns["Met"] = lambda row: _verdict(row["met"])
    for name in filter(timed.__contains__, (API, MCP)):
        columns[f"{name}, ms"] = lambda row, name=name: _cost(row, name, "wallMs")
    for name in names:
        columns[f"{name}, MB"] = lambda row, name=name: _cost(row, name, "peakMb")
    return _table(list(columns), [[cell(row) for cell in columns.values()] for row in rows])


def _figures(rows):
    found = [(tool, figures) for row in rows for tool, figures in row["figures"].items()]
    return sorted([name, tool, _number(value)] for tool, figures in found for name, value in figures.items())


def _cost(row, name, key):
    return "FAILED" if name in row["failures"] else _number(row["tools"][name][key]) if name in row["tools"] else ""


def _ratio(row, name):
    # Rounded down, so that a miss never reads as its floor.
    return f"{int(row['ratios'][name] * 10) / 10}x" if name in row["ratios"] else ""


def _number(value):
    return f"{value:,.0f}" if value >= 10 else f"{value:.3g}" if value >= 1 else f"{value:.2g}"


def _verdict(met):
    return {True: "yes", False: "**no**", None: ""}[met]


def _table(heading, lines, left=1):
    rule = ["---"] * left + ["--:"] * (len(heading) - left)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (heading, rule, *lines))
