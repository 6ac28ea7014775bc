"""A session's results as one line of `key=value` pairs."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ...core.text import one_line


def line_for(verb: str) -> Callable[[Mapping[str, Any]], str]:
    return lambda result: " ".join([f"[session:{verb}]", *_pairs(result)])


def _pairs(fields: Mapping[str, Any]) -> Iterator[str]:
    for key, value in fields.items():
        if value in (None, "", []) or (key, value) == ("dryRun", False):
            continue
        if isinstance(value, dict):
            yield from _pairs(value)
        elif isinstance(value, list):
            yield f"{key}={','.join(map(str, value))}"
        else:
            yield f"{key}={str(value).lower() if isinstance(value, bool) else one_line(str(value))}"


init_session = line_for("init")
associate_session = line_for("associate")
resume_session = line_for("resume")
session_state = line_for("state")
update_session = line_for("update")
