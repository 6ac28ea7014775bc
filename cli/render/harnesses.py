"""The results of the harness commands as text."""

from __future__ import annotations

import os
import re
from collections import Counter
from typing import TYPE_CHECKING

from ...api.harnesses import ConnectionChange, DiscoveredHarnesses, ProgramInstall
from ...core.shell import command
from ...core.workspace import expand_home
from ..output import Table, Text

if TYPE_CHECKING:
    from ...runner.invoke import Invoked


def discover_harnesses(result: DiscoveredHarnesses) -> Text:
    rows = [
        (
            found["name"],
            "yes" if found["installed"] else "no",
            found.get("version", "-"),
            "yes" if found["configFound"] else "no",
            ", ".join(f"{scope} ({state})" for scope, state in found["plugin"].items()) or "-",
        )
        for found in result["installed"]
    ]
    caller = result["caller"]
    return [
        Table(("Name", "Installed", "Version", "Config", "Babysitter"), rows),
        f"\nCalled from {caller['name']}." if caller else "",
    ]


def install_harness(result: ProgramInstall) -> Text:
    if result["dryRun"]:
        return result["summary"]
    return [result["summary"], f"Next: {command('harness:install-plugin', result['harness'])}"]


def install_harness_plugin(result: ConnectionChange) -> Text:
    lines = [result["summary"]]
    for verb, paths in (("write", result["written"]), ("remove", result["removed"])):
        # A dry run is asked for its list.
        places = paths if result["dryRun"] else _folded(paths)
        lines += [f"  {verb:6} {_from_home(place)}" for place in places]
    return [*lines, *(f"Next: {step}" for step in result["nextSteps"])]


def _folded(paths: list[str]) -> list[str]:
    """Return the paths, with one pattern in place of the many files of the slash commands."""
    patterns = Counter(re.sub(r"([/\\](?:commands|prompts|skills)[/\\]babysitter.).+", r"\1*", path) for path in paths)
    if len(patterns) == len(paths):
        return paths
    return [f"{pattern} ({count} files)" if count > 1 else pattern for pattern, count in patterns.items()]


def _from_home(path: str) -> str:
    home = expand_home("~")
    return "~" + path.removeprefix(home) if path.startswith(home + os.sep) else path


uninstall_harness_plugin = install_harness_plugin


def invoke_harness(result: Invoked) -> str:
    return result["output"]
