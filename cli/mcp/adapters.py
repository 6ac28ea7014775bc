"""The tools whose arguments or results follow the TypeScript tool's server, and so differ from their function's."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any

from ...api.declaration import Adapters, Arg
from ...core.errors import BabysitterError

ADAPTERS = Adapters()


# A server outlives the session that started it, so a tool must not take the session from its environment.
NamedSession = Annotated[str, Arg("From the session-start hook.")]


@ADAPTERS.adapts("session:init", "session:state", "session:update", "session:check-iteration")
def _named_session(function: Callable[..., Any], *, session_id: NamedSession, **arguments: Any) -> Any:
    return function(session_id=session_id, **arguments)


@ADAPTERS.adapts("session:associate", "session:resume")
def _named_session_and_run(
    function: Callable[..., Any], *, session_id: NamedSession, run_id: Annotated[str, Arg("The run.")], **arguments: Any
) -> Any:
    return function(session_id=session_id, run_id=run_id, **arguments)


@ADAPTERS.adapts("profile:write", "profile:merge")
def _change_profile(
    change: Callable[..., Any], *, input: Annotated[str, Arg("The fields, as a JSON object.", "JSON")], **arguments: Any
) -> Any:
    from ...harness.profiles.write import parse_profile

    return change(input=parse_profile(input, "input"), **arguments)


InlineInputs = Annotated[str | None, Arg("The process's inputs: a JSON object.", "JSON")]
_TASK_STATUS = {"requested": "pending", "resolved_ok": "resolved", "resolved_error": "resolved"}


@ADAPTERS.adapts("run:assign-process")
def _with_inline_inputs(call: Callable[..., Any], *, inputs: InlineInputs = None, **arguments: Any) -> Any:
    from ...core.files import parse_json

    value = parse_json(inputs, "inputs", "Correct it and call again.") if inputs else None
    if not isinstance(value, dict | None):
        raise BabysitterError("usage_error", "inputs is not a JSON object.", 'Write it like {"name": "value"}.')
    return call(inputs=value, **arguments)


@ADAPTERS.adapts("run:create", without=("harness", "state_dir", "max_iterations"))
def _run_create(
    create: Callable[..., Any],
    *,
    entry: Annotated[str, Arg("A process's id from skill_discover, or FILE[#EXPORT].", key="entrypoint")],
    inputs: InlineInputs = None,
    **arguments: Any,
) -> Any:
    # A server outlives the session that its environment names.
    bind = arguments["session_id"] is not None
    return _with_inline_inputs(create, entry=entry, inputs=inputs, bind=bind, **arguments)


@ADAPTERS.adapts("run:status", without=("tree",), pages=("pendingEffects",))
def _run_status(status: Callable[..., Any], **arguments: Any) -> Any:
    result = status(tree=True, **arguments)
    tasks = result.pop("tasks")
    if result["state"] == "created" and tasks:
        result["state"] = "running"
    return result | {"pendingEffects": [_task(task) for task in tasks if task["status"] == "requested"]}


@ADAPTERS.adapts("run:list", without=("project", "limit"))
def _run_list(
    runs: Callable[..., Any], *, all_projects: Annotated[bool, Arg("Also other projects' runs.")] = False, **rest: Any
) -> Any:
    return runs(project=not all_projects, **rest)


@ADAPTERS.adapts("run:events")
def _run_events(events: Callable[..., Any], *, limit: int | None, **arguments: Any) -> Any:
    if limit is not None and limit < 0:
        return events(limit=limit, **arguments)  # It refuses that limit.
    found = events(**arguments)
    shown = found["events"][:limit]
    counts = {"total": found["metadata"]["stateVersion"], "matching": len(found["events"]), "showing": len(shown)}
    return counts | {"events": shown}


@ADAPTERS.adapts("run:rebuild-state", without=("dry_run",))
def _run_rebuild_state(rebuild: Callable[..., Any], **arguments: Any) -> Any:
    return {"success": True, **rebuild(**arguments)["metadata"]}


@ADAPTERS.adapts("task:list")
def _task_list(tasks: Callable[..., Any], *, pending: bool, **arguments: Any) -> Any:
    every = list(map(_task, tasks(**arguments)["tasks"]))
    still_open = [task for task in every if task["status"] == "pending"]
    shown = still_open if pending else every
    return {"total": len(every), "showing": len(shown), "pendingCount": len(still_open), "tasks": shown}


@ADAPTERS.adapts("task:show", without=("payloads",))
def _task_show(show: Callable[..., Any], **arguments: Any) -> Any:
    shown = show(payloads=True, **arguments)
    return shown | {"effect": _task(shown["effect"])}


@ADAPTERS.adapts("task:post", without=("value", "stdout_file", "stderr_file", "metadata"))
def _task_post(
    post: Callable[..., Any], *, error: Annotated[str | None, Arg("What went wrong.", "JSON")] = None, **arguments: Any
) -> Any:
    """Take the answer inline. A file's name could be `-`, and standard input carries the protocol."""
    return {"effectId": arguments["effect_id"], **post(error_inline=error, **arguments)}


@ADAPTERS.adapts("task:cancel")
def _task_cancel(cancel: Callable[..., Any], **arguments: Any) -> Any:
    return cancel(**arguments) | {"reason": arguments["reason"]}


def _task(entry: dict[str, Any]) -> dict[str, Any]:
    return entry | {"status": _TASK_STATUS.get(entry["status"], entry["status"])}
