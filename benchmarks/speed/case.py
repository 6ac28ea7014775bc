"""What a case is, and the checks that cases share."""

import json
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

OURS, INCUMBENT, APM, SKILLS = "babysitter", "TypeScript", "apm", "skills"
API, MCP = "API", "MCP"
"""Our other front ends, which are timed beside the command line."""
UNCROWDED = "with none"
"""babysitter itself, in a home without other projects' runs."""
# The least ratios that we accept.
STATE, DISCOVER, ITERATE, STORED_INSTALL, CHECKED_INSTALL = 3, 4, 2, 2, 1.5
FETCH, LEVEL, SKILLS_ADD = 2, 1, 1.5
UNSLOWED = 0.9
"""As fast as with no other runs, within the noise of a measurement."""


class Failed(Exception):
    """A call that did not do its job."""


class Case(NamedTuple):
    """`call`, `expect` and `given` may each be a dict, by tool. A call's `{fields}` come from `Tool.facts`."""

    name: str
    call: object
    """A command line, several joined by `&&`, or a `Request` to a server."""
    expect: object
    """`expect(output, tool)` is true only if the call did its job."""
    floor: float | None = None
    given: object = None
    """`given(tool)` prepares the case, once."""
    before: Callable | None = None
    """`before(tool)` runs ahead of every call."""
    writes: bool = False
    """The home and the project are put back ahead of every call."""
    stdin: str = ""
    rounds: int | None = None
    """The most rounds of a slow job. With only one, it gets no warm-up either."""
    times: int = 1
    """A quick call is timed this many times in each round."""
    through: Mapping = {API: None, MCP: None}
    """Our other front ends, each with its arguments, or with None to take them from the command line."""
    alone: bool = False
    """The TypeScript tool has no such command, or hands it to a model."""
    figures: Callable | None = None
    """`figures(tool)` gives further measurements, by name, after the last call."""

    def part(self, field, tool_name):
        value = getattr(self, field)
        return value.get(tool_name) if isinstance(value, Mapping) else value


class Request(NamedTuple):
    """A call of the `api` or of the `mcp` server. With `fresh`, starting the server is part of it."""

    server: str
    name: str | None
    arguments: dict
    fresh: bool = False


class Group(NamedTuple):
    title: str
    set_up: Callable
    """`set_up(tool)` gives each tool's empty home and project what all the cases need."""
    cases: list
    rivals: tuple = (INCUMBENT,)
    needs: str | None = None
    """The variable without which the group is skipped."""
    loopback: bool = False
    """It talks to a local server, so it keeps the network."""

    def label(self, case):
        return f"{self.title}: {case.name}"


def command(line, expect, note="", floor=STATE, **fields):
    """A case named after its command. `--json` is added to the line."""
    name = line.split()[0] + (f", {note}" if note else "")
    return Case(name, f"{line} --json", expect, None if fields.get("alone") else floor, **fields)


def alone(line, expect, note="", **fields):
    return command(line, expect, note, alone=True, **fields)


def stateful(line, expect, given=None, note="", **fields):
    return command(line, expect, note, given=given, writes=True, **fields)


def has(**fields):
    """Each field equals the value, or passes it if it is a function. `a__b` is the field `b` of `a`."""

    def check(output, tool):
        for path, wanted in fields.items():
            found = output
            for key in path.split("__"):
                found = found[int(key) if isinstance(found, list) else key]
            if not (wanted(found) if callable(wanted) else found == tool.fill(wanted)):
                return False
        return True

    return check


def count(number):
    return lambda items: len(items) == number


def containing(text):
    return lambda found: text in found


def says(*patterns):
    return lambda output, tool: all(re.search(pattern, json.dumps(output)) for pattern in patterns)


def leaves(glob, text=""):
    """A file that holds the text, below the folder of the tool's `home` and `project`."""
    return lambda output, tool: any(text in file.read_text("utf-8") for file in tool.root.glob(tool.fill(glob)))


def removes(glob, text=""):
    return lambda output, tool: not leaves(glob, text)(output, tool)


def every(*checks):
    return lambda output, tool: all(check(output, tool) for check in checks)


def after(*lines):
    """A `given` that runs commands."""
    return lambda tool: [tool.run(f"{line} --json") for line in lines]
