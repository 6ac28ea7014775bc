"""The brief form of a result, for `--brief`. It leaves out bookkeeping, and never what an agent needs next."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ..compress import savings
from ..compress.settings import active_settings
from ..compress.tokens import count_tokens
from ..core.paths import project_root

Json = dict[str, Any]

_TASK_BOOKKEEPING = ("kind", "io", "labels", "schemaVersion", "effectId", "taskId", "invocationKey", "stepId")
_ENTRY_BOOKKEEPING = ("kind", "category", "source", "origin", "score", "matched", "role", "processId")
_LONG_VALUE_CHARACTERS = 40


def brief_result(name: str, result: Any, arguments: Mapping[str, Any]) -> Any:
    """Return the brief form of a result of the operation `name`, or None if its layer is off."""
    is_library = name.startswith(("skill:", "process-library:"))
    if not active_settings("processLibraryCache" if is_library else "sdkContextHook"):
        return None
    run = arguments.get("run") or (result["runId"] if name == "run:create" and "runDir" in result else None)
    run_id = os.path.basename(os.path.normpath(run)) if run else None
    shorter: Any = _FORMS[name](result) if name in _FORMS else result
    if name == "task:run":
        from ..compress.output import compress_shell_results

        shorter |= _files_of_cut_streams(result, arguments)
        shorter["value"] = compress_shell_results(_without_repeated_output(shorter), run_id=run_id)
    text = json.dumps(shorter, separators=(",", ":"))
    savings.record("3" if is_library else "2", name, count_tokens(json.dumps(result)), count_tokens(text), run_id)
    return shorter


def _without(fields: Mapping[str, Any], *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}


def _filled(fields: Json) -> Json:
    """Leave out the fields that say nothing. Use it only on our own fields, never inside a person's data."""
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}


def _iteration(result: Json) -> Json:
    brief = _filled(_without(result, "iteration", "iterationCount", "action", "metadata", "count"))
    if result["status"] == "waiting":
        brief.pop("reason", None)
    if result["status"] == "completed":
        brief |= {"rejections": result["rejections"], "output": result.get("output")}
    if brief.get("project") == str(project_root()):
        del brief["project"]
    if "nextActions" in result:
        brief["nextActions"] = [_action(action) for action in result["nextActions"]]
    return brief


def _action(action: Json) -> Json:
    definition = _without(action["taskDef"], "inputs", *_TASK_BOOKKEEPING)
    if (inputs := _not_yet_shown(action["taskDef"].get("inputs"), definition)) not in (None, {}):
        definition["inputs"] = inputs
    return {"effectId": action["effectId"], "kind": action["kind"], "taskId": action["taskId"], "taskDef": definition}


def _not_yet_shown(inputs: Any, definition: Json) -> Any:
    """Return a task's arguments, less those that its definition already holds."""
    shown = list(_fields_in(definition))
    if any(_is_same(inputs, value) for _, value in shown):
        return None
    if not isinstance(inputs, dict):
        return inputs

    def is_shown(name: str, value: Any) -> bool:
        # A short value, such as 1 or true, may stand elsewhere by chance.
        is_long = len(json.dumps(value)) > _LONG_VALUE_CHARACTERS
        return any((is_long or key == name) and _is_same(value, other) for key, other in shown)

    return {name: value for name, value in inputs.items() if not is_shown(name, value)}


def _is_same(one: Any, other: Any) -> bool:
    return one == other and type(one) is type(other)


def _fields_in(value: Json) -> Iterator[tuple[str, Any]]:
    for name, item in value.items():
        if name != "outputSchema":
            yield name, item
            if isinstance(item, dict):
                yield from _fields_in(item)


def _with_next(brief: Json) -> Json:
    if "next" in brief:
        brief["next"] = _iteration(brief["next"])
    return brief


def _halt(result: Json) -> Json:
    return _filled(_without(result, "runDir", "event", "metadata"))


def _answer(result: Json) -> Json:
    references = ("committed", "stdoutRef", "stderrRef", "resultRef", "normalizedShellFailure", "effectId")
    return _with_next(_without(result, *references))


def _without_repeated_output(brief: Json) -> Any:
    """Return a task's value, less the part of a failed command's output that the next step quotes.

    The next step keeps its copy, as its prompt may be handed to another agent.
    """
    value = brief["value"]
    if not (isinstance(value, dict) and value.get("success") is False):
        return value
    quoted = [text for text in _texts_in(brief.get("next")) if len(text) > _LONG_VALUE_CHARACTERS]
    value = dict(value)
    for stream in ("stdout", "stderr"):
        output = value.get(stream)
        if not isinstance(output, str) or len(output) <= _LONG_VALUE_CHARACTERS:
            continue
        if any(output.strip() in text for text in quoted):
            value[stream] = "[shown in `next`]"
        elif end := max(filter(output.endswith, quoted), key=len, default=None):
            value[stream] = output.removesuffix(end) + "[continued in `next`]"
    return value


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)


def _files_of_cut_streams(result: Json, arguments: Mapping[str, Any]) -> Json:
    """Return the fields that a cut stream refers to. Their paths are absolute, as no brief form has `runDir`."""
    from ..journal.storage.locate import find_run

    named = [key for key in ("stdoutRef", "stderrRef") if result[key] and key in json.dumps(result["value"])]
    return {key: str(find_run(arguments["run"], arguments.get("runs_dir"), quiet=True) / result[key]) for key in named}


def _creation(result: Json) -> Json:
    if result.get("dryRun"):
        return result
    brief = _without(result, "runDir", "entry", "session", "initialIteration", "discoveredSkills", "discoveredAgents")
    if session := result.get("session"):
        brief["session"] = _without(session, "stateFile")
    for key in ("discoveredSkills", "discoveredAgents"):
        brief[key] = [_link(entry, brief) for entry in result.get(key, ())]
    return _with_next(_filled(brief))


def _link(entry: Json, brief: Json) -> Json:
    """Return an entry's name and id. Its file is left out where it is that id below `brief`'s `libraryDir`."""
    link, file = _without(entry, "linked", *_ENTRY_BOOKKEEPING), entry.get("file") or ""
    folder = file.removesuffix(f"/{entry.get('id')}")
    if folder != file and brief.setdefault("libraryDir", folder) == folder:
        del link["file"]
    return link


def _discovery(result: Json) -> Json:
    kinds = [kind for kind in ("processes", "skills", "agents", "plugins") if kind in result]
    if not kinds:
        return result
    lists = {kind: [_without(entry, "file", *_ENTRY_BOOKKEEPING) for entry in result[kind]] for kind in kinds}
    return lists | _filled(_without(result, "summary", "cached", *kinds))


def _details(result: Json) -> Json:
    brief = _without(result, "unresolved", "references", "readme", *_ENTRY_BOOKKEEPING)
    for key in ("uses", "usedBy"):
        brief[key] = [link["id"] for link in result[key]]
    return _filled(brief)


def _status(result: Json) -> Json:
    brief = _without(result, "runDir", "lastEvent", "pendingEffectsSummary", "needsMoreIterations", "metadata")
    return _filled(brief) | {"completionProof": result["completionProof"]}


def _tasks(result: Json) -> Json:
    kept = ("effectId", "kind", "taskId", "status", "label")
    return result | {"tasks": [{key: task[key] for key in kept} for task in result["tasks"]]}


def _events(result: Json) -> Json:
    return {"events": [{key: event[key] for key in ("seq", "type", "data")} for event in result["events"]]}


def _runs(result: Json) -> Json:
    return result | {"runs": [_filled(_without(run, "runDir", "createdAt")) for run in result["runs"]]}


_FORMS: dict[str, Callable[[Json], Json]] = {
    "run:create": _creation,
    "run:iterate": _iteration,
    "run:status": _status,
    "run:events": _events,
    "run:list": _runs,
    "run:halt": _halt,
    "task:list": _tasks,
    "task:post": _answer,
    "task:run": _answer,
    "skill:discover": _discovery,
    "skill:show": _details,
    "process-library:active": lambda result: {"binding": {"dir": result["binding"]["dir"]}},
}
