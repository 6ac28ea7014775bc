"""Work out a `ctx` call's identity on replay, and the task that it asks for. This module does no I/O."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from ...core.clock import timestamp
from ...core.state import present
from ..storage.events import Event
from ..storage.run import Run

BUILT_IN_IDS = {
    "breakpoint": "__sdk.breakpoint",
    "sleep": "__sdk.sleep",
    "orchestrator": "__sdk.orchestratorTask",
    "subprocess": "__sdk.subprocess",
    "hook": "__sdk.hook",
}
_BREAKPOINT_OPTIONS = ("label", "key", "stableKey", "breakpointId", "expert", "tags", "strategy", "autoApproveAfterN")
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode

Route = Callable[[Any, dict[str, Any]], dict[str, Any]]
"""Gives a breakpoint's routing fields, from its payload and options."""


class BadCall(Exception):
    """The process used `ctx` wrongly. It is thrown there as a TypeError."""


class Call(NamedTuple):
    type: str
    task_id: str
    args: Any
    options: dict[str, Any]
    identity: str
    """Equal for two calls exactly when either could take the other's result."""
    content: str
    """The digest of what the call says. Only a `key` lets it differ between calls of one identity."""

    @property
    def label(self) -> str | None:
        return _text(self.options.get("label"))

    @property
    def key(self) -> Any:
        return self.options.get("key") or self.options.get("stableKey")


def parse_call(message: dict[str, Any], scope: str, folders: Mapping[str, str]) -> Call:
    """Read a `call` message. `scope` names the subprocess. `folders` are left out of the identity, so they can move."""
    type, args, options = message["type"], message.get("args"), message.get("options")
    task_id = BUILT_IN_IDS.get(type) or message["taskId"].strip()
    options = present(options) if isinstance(options, dict) else {}
    if type == "sleep":
        args = epoch_ms(args)
    elif type == "subprocess" and not (isinstance(args, dict) and _text(args.get("processPath"))):
        raise BadCall("ctx.subprocess needs a processPath.")
    call = Call(type, task_id, args, options, "", "")
    # A breakpoint's options may hold its question.
    said = [args, options if type == "breakpoint" else call.label, message.get("inline")]
    content = digest([scope, task_id, *said], folders)
    known_by = digest([scope, task_id, call.key], folders) if call.key else content
    return Call(type, task_id, args, options, f"{_plain_name(task_id)}.{known_by}", content)


@lru_cache
def _plain_name(task_id: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "-", task_id)[:80]


def movable_folders(run: Run, cwd: Path) -> dict[str, str]:
    """Map each place that the run, its working folder and its project have had, as JSON spells it, to a stand-in.

    The longest comes first.
    """
    created = run.events[0].data
    moves = [event.data for event in run.events if event.type == "RUN_RELOCATED"]
    working = [cwd, created.get("cwd"), *(move.get(name) for move in moves for name in ("cwd", "previousCwd"))]
    projects = []
    # Version 0.1.0 gave the project no stand-in, and its calls must keep their identity.
    if "project" in created:
        projects = [created["project"], *(move.get(name) for move in moves for name in ("project", "previousProject"))]
    folders: dict[str, str] = {}
    for places, stand_in in ((projects, "\2"), (working, "\1"), ([run.dir, created.get("runDir")], "\0")):
        folders |= {_canonical(str(folder))[1:-1]: stand_in for folder in places if folder and Path(str(folder)).name}
    return dict(sorted(folders.items(), key=lambda item: -len(item[0])))


def digest(value: Any, stand_ins: Mapping[str, str] | None = None) -> str:
    text = _canonical(value)
    for part, stand_in in (stand_ins or {}).items():
        text = text.replace(part, stand_in)
    return sha256(text.encode()).hexdigest()[:16]


def epoch_ms(moment: Any) -> int:
    try:
        if isinstance(moment, str):
            parsed = datetime.fromisoformat(moment)
            # As in JavaScript, a date alone is in UTC, and a time without a zone is local.
            return round((parsed.replace(tzinfo=UTC) if len(moment) <= 10 else parsed).timestamp() * 1000)
        datetime.fromtimestamp(moment / 1000, UTC)
        return int(moment)
    except (TypeError, ValueError, OverflowError, OSError):
        raise BadCall(f"{moment!r} is neither an ISO time nor milliseconds since the epoch.") from None


def recorded_ms(event: Event) -> int:
    try:
        return epoch_ms(event.recorded_at)
    except BadCall:
        return 0


def built_in_definition(call: Call, route: Route) -> dict[str, Any]:
    """Return the task for a call that has no builder."""
    if call.type == "breakpoint":
        return _breakpoint(call, route)
    if call.type == "sleep":
        target = {"iso": timestamp(datetime.fromtimestamp(call.args / 1000, UTC)), "targetEpochMs": call.args}
        return {"kind": "sleep", "title": call.label or f"sleep:{target['iso']}", "sleep": target, "metadata": target}
    if call.type == "orchestrator":
        metadata = {"payload": call.args, "orchestratorTask": True}
        return {"kind": "orchestrator_task", "title": call.label or "orchestrator-task", "metadata": metadata}
    title = re.sub(r"[-_.\s]+", " ", call.task_id).capitalize()
    return {"kind": "agent", "title": title, "agent": {"prompt": {"task": title, "context": call.args}}}


def _breakpoint(call: Call, route: Route) -> dict[str, Any]:
    payload, options = call.args, call.options
    question = {name: value for name, value in options.items() if name not in _BREAKPOINT_OPTIONS}
    question.pop("presentAlwaysApprove", None)
    if isinstance(payload, str) and question:
        # The form `ctx.breakpoint(name, {question})`.
        payload, options = question, {"label": payload} | options
    payload_label = payload.get("label") if isinstance(payload, dict) else None
    label = _text(options.get("label")) or _text(payload_label) or "breakpoint"
    metadata = {"payload": payload, "requestedAt": timestamp(), "label": label} | route(payload, options)
    return {"kind": "breakpoint", "title": label, "metadata": metadata}


def built_definition(call: Call, message: dict[str, Any], route: Route) -> dict[str, Any]:
    """Return the task that a builder's result describes, with the defaults of `defineTask`."""
    built, defaults = message.get("built"), message.get("options")
    if not isinstance(built, dict):
        raise BadCall(f"The builder of task {call.task_id} must return an object with a `kind`.")
    defaults = defaults if isinstance(defaults, dict) else {}
    definition = present(defaults) | present(built)
    if message.get("fixed"):
        definition = _fill_in(definition, call.args if isinstance(call.args, dict) else {})
    if "kind" not in definition and ("agent" in definition or "prompt" in definition):
        definition["kind"] = "agent"
        if "agent" not in definition:
            definition["agent"] = {"prompt": definition.pop("prompt")}
    if not _text(definition.get("kind")):
        raise BadCall(f"Task {call.task_id} has no `kind`.")
    if definition["kind"] == "breakpoint" and isinstance(metadata := definition.get("metadata", {}), dict):
        definition["metadata"] = metadata | route(metadata.get("payload", definition.get("breakpoint")), metadata)
    return definition


def labels_of(call: Call, definition: dict[str, Any]) -> list[str]:
    given = definition.get("labels")
    labels = [call.label, *(given if isinstance(given, list) else [given])]
    return list(dict.fromkeys(text for label in labels if (text := _text(label))))


def _fill_in(value: Any, args: dict[str, Any]) -> Any:
    """Replace each `{{name}}` in a fixed definition with that argument."""

    def argument(match: re.Match[str]) -> str:
        found = args.get(match[1], match[0])
        return found if isinstance(found, str) else json.dumps(found, ensure_ascii=False)

    if isinstance(value, dict):
        return {name: _fill_in(item, args) for name, item in value.items()}
    if isinstance(value, list):
        return [_fill_in(item, args) for item in value]
    return re.sub(r"\{\{ *(\w+) *\}\}", argument, value) if isinstance(value, str) else value


def _text(value: object) -> str | None:
    return value.strip() if isinstance(value, str) and value.strip() else None
