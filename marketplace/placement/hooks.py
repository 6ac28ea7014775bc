"""Turn a plugin's hooks into entries of one harness's settings. Each handler becomes one entry."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ...core.files import read_bytes
from ...core.harnesses import Harness
from ...core.placed.files import File, FileLayout
from ...core.placed.settings import Setting, Settings
from ...core.state import present
from ..formats.launchers import LauncherSource
from . import hook_adapter
from .launch import PROJECT, ROOT, Launch, expand_in_shell
from .parts import Part, not_placeable
from .variables import PLUGIN_FILES

_ADAPTER = ".babysitter-hook.py"
_SHELL_KEYS = ("command", "bash")
_CLAUDE_ONLY_KEYS = ("if", "asyncRewake", "async", "once")


class Handler(NamedTuple):
    source: LauncherSource
    event: str
    group: dict[str, Any] | None
    """The keys of its group, such as `matcher`. None in a flat list."""
    fields: Any


def handlers_in(source: LauncherSource) -> Iterator[Handler]:
    value = source.definition.value
    events = value.get("hooks", value) if isinstance(value, dict) else None
    if not isinstance(events, dict):
        yield Handler(source, source.definition.file, None, None)
        return
    for event, items in events.items():
        if isinstance(items, dict):
            items = [items]
        for item in items if isinstance(items, list) else ():
            if isinstance(item, dict) and isinstance(item.get("hooks"), list):
                group = {key: value for key, value in item.items() if key != "hooks"}
                yield from (Handler(source, event, group, fields) for fields in item["hooks"])
            else:
                yield Handler(source, event, None, item)


def hook_part(launch: Launch, handler: Handler) -> Part:
    context = launch.context
    harness = context.harness
    if not (harness.plugin_hook_events or harness.reads_claude_format):
        raise not_placeable(f"{harness.name} does not run a plugin's hooks from its settings")
    if not isinstance(handler.fields, dict):
        raise not_placeable("it is not an object")
    keys = (*_SHELL_KEYS, "powershell", "url", "prompt", "tool")
    action = next((handler.fields[key] for key in keys if isinstance(handler.fields.get(key), str)), None)
    if not action:
        raise not_placeable("it names nothing to run")
    author = handler.source.author
    is_own = author is harness and (handler.group is not None) == harness.hooks_are_nested
    is_claudes = handler.event[:1].isupper() and (not author or author.hooks_are_portable)
    files: FileLayout = {}
    if is_own or (is_claudes and harness.reads_claude_format):
        event, group, fields = handler.event, dict(handler.group or {}), _with_commands(launch, handler, adapted=False)
        if isinstance(group.get("matcher"), str):
            group["matcher"] = context.references.rename(group["matcher"], harness)
    elif is_claudes:
        event, group, fields = _converted(launch, handler)
        files = {context.variables.copy: {_ADAPTER: File(read_bytes(Path(hook_adapter.__file__)))}}
    else:
        raise not_placeable(f"it is written for {author.name if author else 'another harness'}")

    value = group | {"hooks": [fields]} if harness.hooks_are_nested else fields | group
    has_line = any(key in fields for key in _SHELL_KEYS)
    mark = f"{PLUGIN_FILES}/{context.plugin}" if has_line else action
    path = context.folder(harness.hooks)
    if path.stem == "babysitter":
        path = path.with_name(f"{context.plugin}{path.suffix}")
    # What follows the mark tells it from the mark of a plugin with a longer name.
    text = json.dumps(value)
    found = re.search(rf"{re.escape(json.dumps(mark)[1:-1])}.", text)
    setting = Setting((harness.hooks_key, event), value, found[0] if found else text)
    preamble = tuple(Setting((key,), needed) for key, needed in harness.hooks_preamble.items())
    settings = Settings(path, (setting,), harness.settings_allow_comments, preamble)
    return Part("hook", handler.event, files, settings=settings, runs=f"runs {action}")


def _with_commands(launch: Launch, handler: Handler, *, adapted: bool) -> dict[str, Any]:
    """Return the handler's fields, with each shell line made to run from the package's copy."""
    fields = dict(handler.fields)
    if fields.get("shell") == "powershell" or fields.keys() & {"powershell", *_SHELL_KEYS} == {"powershell"}:
        raise not_placeable("it needs PowerShell, and hooks are placed for a POSIX shell")
    fields.pop("powershell", None)
    arguments = fields.pop("args", None)
    for key in _SHELL_KEYS:
        if isinstance(line := fields.get(key), str):
            if isinstance(arguments, list):
                line = shlex.join([line, *map(str, arguments)]).replace(
                    "${CLAUDE_PROJECT_DIR}", "'\"$CLAUDE_PROJECT_DIR\"'"
                )
            line = launch.normalized(line)
            # Claude Code starts hooks in the project, so there a relative path is the project's.
            if handler.source.author:
                line = launch.anchored(line)
            exports = launch.exports(line, project_variable=launch.context.harness.project_variable)
            line = expand_in_shell(line)
            fields[key] = f"{exports}; {_through_adapter(launch, handler, line) if adapted else line}"
    if isinstance(fields.get("if"), str):
        fields["if"] = launch.context.references.rename(fields["if"])
    return fields


def _through_adapter(launch: Launch, handler: Handler, line: str) -> str:
    """Return a line that runs `line` with Claude Code's payloads, and converts its answer."""
    harness = launch.context.harness
    # A hook that judges the agent's work at its end may read the transcript through any of the plugin's scripts.
    scripts = [file for file in launch.context.contents.scripts if handler.event == "Stop" or file in line]
    texts = [line.encode(), *(read_bytes(launch.context.package.folder / file) for file in scripts)]
    for field in hook_adapter.lacking_fields(harness.name):
        if any(field.encode() in text for text in texts):
            raise not_placeable(f"it reads `{field}`, which {harness.name} cannot give in Claude Code's form")
    # Gemini CLI would paste the folder in place of the short form, whatever quotes are around it.
    line = re.sub(rf"\$({PROJECT})\b", r"${\1}", line)
    return f'python3 -I -S "${{{ROOT}:?}}/{_ADAPTER}" {shlex.join([harness.name, handler.event, line])}'


def _converted(launch: Launch, handler: Handler) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """Return the event, the group's keys and the handler, for a harness that the hook was not written for."""
    harness, kind = launch.context.harness, handler.fields.get("type", "command")
    if handler.event not in harness.plugin_hook_events:
        raise not_placeable(f"no event of {harness.name} is known to match {handler.event}")
    if kind != "command":
        raise not_placeable(f"{harness.name} has no hooks of the type {kind}")
    if lacking := [f"`{key}`" for key in _CLAUDE_ONLY_KEYS if handler.fields.get(key)]:
        raise not_placeable(f"{harness.name} would ignore its {' and '.join(lacking)}")
    fields = _with_commands(launch, handler, adapted=True)
    line, seconds = fields.get("command") or fields.get("bash"), fields.get("timeout", fields.get("timeoutSec"))
    if not isinstance(line, str):
        raise not_placeable("it names no command")
    matcher = launch.context.references.rename(str((handler.group or fields).get("matcher") or ""))
    converted = harness.plugin_hook(line, seconds if type(seconds) in (int, float) else None)
    group = {"matcher": _matcher(matcher, handler.event, harness)}
    return harness.plugin_hook_events[handler.event], present(group), present(converted)


def _matcher(matcher: str, event: str, harness: Harness) -> str | None:
    if matcher in ("", "*", ".*") or event in ("Stop", "UserPromptSubmit"):
        return None
    choices = [choice.strip() for choice in re.split("[|,]", re.sub(r"^\^?\(?(\?:)?|\)?\$?$", "", matcher))]
    if event == "SessionStart":
        if harness.matches_start_reasons:
            return matcher
        if "startup" not in choices:
            raise not_placeable(f"{harness.name} cannot start it only on {matcher}")
        return None
    tools = harness.hook_tools
    if tools is None:
        return matcher
    is_plain = all(re.fullmatch(r"\w+|mcp__[\w.*-]+", choice) for choice in choices)
    if not is_plain or ("mcp__" in matcher and "mcp__" not in tools):
        raise not_placeable(f"its matcher {matcher} cannot be translated for {harness.name}")
    names = [choice if choice.startswith("mcp__") else tools.get(choice) for choice in choices]
    if not any(names):
        raise not_placeable(f"{harness.name} has no tool that matches {matcher}")
    return "|".join(dict.fromkeys(filter(None, names)))
