"""The timers and file changes in the user's `daemon.json`. No project's file is ever read for them."""

from __future__ import annotations

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from ...core.errors import BabysitterError
from ...core.paths import state_dir
from ...core.state import read_state
from ...core.text import did_you_mean
from ...core.workspace import expand_home
from ..options import parse_period

VERSION = 1
MAX_WATCHED_FILES = 20_000
_UNWATCHED = {".git", ".a5c"}


class Trigger(TypedDict):
    name: str
    workspace: str
    process: str
    every: NotRequired[str]
    watch: NotRequired[list[str]]
    """Glob patterns within the workspace."""
    flags: NotRequired[list[str]]
    """Further words for `harness:call`."""


class DaemonSettings(TypedDict):
    version: NotRequired[int]
    triggers: list[Trigger]


def settings_file() -> Path:
    return state_dir() / "daemon.json"


def read_triggers() -> list[Trigger]:
    settings = read_state(settings_file(), "start the daemon again", DaemonSettings, VERSION)
    triggers: list[Trigger] = settings["triggers"] if settings else []
    names = Counter(trigger["name"] for trigger in triggers)
    for trigger in triggers:
        if names[trigger["name"]] > 1:
            raise invalid_trigger(trigger, "shares its name with another")
        if problem := _problem_with(trigger):
            raise invalid_trigger(trigger, problem)
    return triggers


def invalid_trigger(trigger: Trigger, problem: str) -> BabysitterError:
    message = f"The trigger {trigger['name']!r} in {settings_file()} {problem}."
    return BabysitterError("invalid_trigger", message, "Correct the file, then start the daemon again.")


def _problem_with(trigger: Trigger) -> str | None:
    known = list(Trigger.__annotations__)
    if unknown := [key for key in trigger if key not in known]:
        return f"has the unknown key {unknown[0]!r}. {did_you_mean(unknown[0], known)}Its keys are {', '.join(known)}"
    if ("every" in trigger) == bool(trigger.get("watch")):
        return "needs either `every` or `watch`"
    if "every" in trigger:
        parse_period(trigger["every"], f"`every` of the trigger {trigger['name']!r} in {settings_file()}")
    folder = workspace_of(trigger)
    if not (folder.is_absolute() and folder.is_dir()):
        return f"has the workspace {folder}, which is not the absolute path of a folder"
    for pattern in trigger.get("watch", ()):
        parts = Path(pattern).parts
        if not parts or os.path.isabs(pattern) or ".." in parts or any(map(_misuses_stars, parts)):
            return f"watches {pattern!r}, which is not a pattern within its workspace, such as src/**/*.py"
    return None


def _misuses_stars(part: str) -> bool:
    return "**" in part and part != "**"


def workspace_of(trigger: Trigger) -> Path:
    return Path(expand_home(trigger["workspace"]))


def watched_files(trigger: Trigger) -> dict[Path, Any]:
    """Return the size and time of each file that the trigger watches."""
    folder, files = workspace_of(trigger), {}
    for pattern in trigger.get("watch", ()):
        # Before Python 3.13, a closing ** finds only folders.
        for path in folder.glob(f"{pattern}/*" if pattern.endswith("**") else pattern):
            with suppress(OSError):
                if path.is_file() and _UNWATCHED.isdisjoint(path.relative_to(folder).parts):
                    status = path.stat()
                    files[path] = (status.st_size, status.st_mtime_ns)
            if len(files) > MAX_WATCHED_FILES:
                raise invalid_trigger(trigger, f"watches over {MAX_WATCHED_FILES:,} files")
    return files
