"""The choices that a run is driven with. They are saved with the run, so that a resume keeps them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from math import inf
from typing import Any, Literal, NamedTuple, get_args

from ..core.errors import BabysitterError
from ..core.state import present
from ..core.workspace import env_var

BUILT_IN = "internal"
Access = Literal["workspace", "full"]
PLANNED_INPUTS_SUFFIX = ".planned.json"
"""Marks a file of inputs that a model filled, so that a run with them counts as `planned`."""


class RunnerOptions(NamedTuple):
    harness: str | None = None
    model: str | None = None
    base_url: str | None = None
    access: Access = "workspace"
    allow_network: bool = False
    planned: bool = False
    """A model chose the process and its inputs, so its commands run in the sandbox."""
    commands_approved: bool = False
    """Where there is no sandbox, the user has let a plan's commands run without one."""
    interactive: bool | None = None
    """True asks at breakpoints, and False approves what the rules allow. None asks at a terminal, and else pauses."""
    jobs: int = 8
    agent_jobs: int = 4
    isolate: bool = False
    timeout_ms: int = 30 * 60 * 1000
    retries: int = 2
    wait: bool = True
    max_iterations: int = 65_000
    max_cost: float | None = None
    max_tokens: float | None = None
    max_time: float | None = None
    """Seconds, counted anew at each resume."""
    temporal: str | None = None
    queue: str | None = None
    remote: str | None = None


_MINIMUMS = {"jobs": 1, "agent_jobs": 1, "timeout_ms": 1, "max_iterations": 1, "retries": 0}
_BUDGETS = ("max_cost", "max_tokens", "max_time")
_VARIABLES = {"harness": "BABYSITTER_HARNESS", "model": "BABYSITTER_MODEL", "base_url": "BABYSITTER_BASE_URL"}
UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def chosen_options(flags: Mapping[str, Any], saved: Mapping[str, Any] | None = None) -> RunnerOptions:
    """Check the flags, and return the options: from a flag, else as `saved`, else from a variable or by default."""
    given = present(dict(flags))
    if given.pop("non_interactive", False):
        if given.get("interactive"):
            message = "--interactive and --no-interactive contradict each other."
            raise BabysitterError("usage_error", message, "Give only one.")
        given["interactive"] = False
    if isinstance(given.get("max_time"), str):
        given["max_time"] = parse_duration(given["max_time"], "--max-time")
    _check(given)
    if "harness" in given:
        given["harness"] = agent_name(given["harness"])
    earlier = dict(saved or {})
    if earlier.get("harness") and given.get("harness") not in (None, earlier["harness"]):
        # They were chosen for the other harness.
        earlier.pop("model", None)
        earlier.pop("base_url", None)
    chosen: dict[str, Any] = {name: env_var(variable) for name, variable in _VARIABLES.items() if env_var(variable)}
    chosen |= earlier | given
    if chosen.get("harness"):
        chosen["harness"] = agent_name(chosen["harness"])
    _check_workers(chosen)
    if "remote" in given:
        from ..core.git.remote_url import parse_source

        # A resume may start in another folder.
        chosen["remote"] = str(parse_source(given["remote"]).local_path or given["remote"])
    return RunnerOptions(**{name: value for name, value in chosen.items() if not (name in _BUDGETS and value == inf)})


def agent_name(name: str) -> str:
    """Return the full name of an agent program or of the built-in agent. Raise `unknown_harness`."""
    from ..core.harnesses import find_harness

    return BUILT_IN if name.lower() in (BUILT_IN, "agent-core") else find_harness(name).name


def parse_duration(text: str, flag: str) -> float:
    """Return the seconds in a text such as `90`, `30m` or `1.5h`."""
    if text.strip() == "inf":
        return inf
    parts = re.fullmatch(r"(\d+(?:\.\d+)?) *(ms|s|m|h|d)?", text.strip().lower())
    if not parts:
        raise BabysitterError("usage_error", f"{flag} is {text!r}.", "Give seconds, or a time such as 30m or 2h.")
    return float(parts[1]) * UNIT_SECONDS[parts[2] or "s"]


def parse_period(text: str, flag: str) -> float:
    """Return the seconds between two repeats."""
    seconds = parse_duration(text, flag)
    if not 0 < seconds < inf:
        raise BabysitterError("usage_error", f"{flag} is {text!r}.", "Give a time above 0, such as 30m or 2h.")
    return seconds


def flag_of(name: str) -> str:
    return "--" + name.removesuffix("_ms").replace("_", "-")


def _check_workers(chosen: dict[str, Any]) -> None:
    for name, needed in (("temporal", "remote"), ("remote", "temporal"), ("queue", "temporal")):
        if chosen.get(name) and not chosen.get(needed):
            hint = "Workers need a Temporal server, and a git repository that carries the tasks' files."
            raise BabysitterError("usage_error", f"{flag_of(name)} needs {flag_of(needed)}.", hint)


def _check(given: dict[str, Any]) -> None:
    for name, least in (_MINIMUMS | dict.fromkeys(_BUDGETS, 0)).items():
        if name in given and not given[name] >= least:
            message = f"{flag_of(name)} is {given[name]}."
            raise BabysitterError("usage_error", message, f"Give a number of {least} or more.")
    for name, value in given.items():
        if value == "":
            raise BabysitterError("usage_error", f"{flag_of(name)} is empty.", "Give it a value, or leave it out.")
    if given.get("access", "workspace") not in get_args(Access):
        raise BabysitterError("usage_error", f"--access is {given['access']!r}.", "Use workspace or full.")
    if not re.match(r"(?i)https?://[^/]", given.get("base_url", "http://host")):
        message = f"--base-url is {given['base_url']!r}."
        raise BabysitterError("usage_error", message, "Give a URL such as http://localhost:8080/v1.")
