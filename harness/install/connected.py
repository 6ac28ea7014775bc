"""Tell quickly which harnesses babysitter is connected to. `connect.py` examines a connection in full."""

from __future__ import annotations

import re
from pathlib import Path

from ...core.errors import BabysitterError
from ...core.files import read_bytes
from ...core.harnesses import HARNESSES, Harness

# Where a harness's own plugin manager records that our bundle is installed, and what it writes there.
_BUNDLE_TRACES = {
    "claude-code": (("~/.claude/settings.json", ".claude/settings.json"), r'"babysitter@babysitter":\s*true'),
    "codex": (("~/.codex/config.toml",), r'"babysitter@babysitter"\]\s*enabled = true'),
    "gemini-cli": (("~/.gemini/extensions/babysitter/gemini-extension.json",), ""),
    "pi": (("~/.pi/agent/settings.json", ".pi/settings.json"), r'bundles/pi"'),
}


def connected_harnesses(project: Path | None) -> list[str]:
    """Name the harnesses that have our hooks or our bundle in the user's folders, or in `project`."""
    return [
        name
        for name, harness in HARNESSES.items()
        if any(has_hooks(harness, root) or _has_bundle(harness, root) for root in {None, project})
    ]


def has_hooks(harness: Harness, project: Path | None) -> bool:
    mark = "" if harness.hook_module else f"hook:run --harness {harness.name} "
    return _holds(harness.path(harness.hooks, project), mark)


def _has_bundle(harness: Harness, project: Path | None) -> bool:
    places, trace = _BUNDLE_TRACES.get(harness.name, ((), ""))
    return any(_holds(path, trace) for path in harness.paths(places, project))


def _holds(path: Path, pattern: str) -> bool:
    try:
        text = read_bytes(path)
    except (OSError, BabysitterError):
        return False
    return bool(re.search(pattern.encode(), text))
