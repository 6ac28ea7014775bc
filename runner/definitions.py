"""Read a task's definition. A process may put any value under any key."""

from __future__ import annotations

from typing import Any

ROUTING_PARTS = ("agent", "metadata")


def part(holder: dict[str, Any], name: str) -> dict[str, Any]:
    """Return the object under `name`, or an empty one."""
    return holder[name] if isinstance(holder.get(name), dict) else {}


def values_in(definition: dict[str, Any], parts: tuple[str, ...], key: str) -> list[Any]:
    return [value for name in parts if (value := part(definition, name).get(key)) is not None]


def routing_value(definition: dict[str, Any], key: str) -> Any:
    return next(iter(values_in(definition, ROUTING_PARTS, key)), None)


def waits_for_post(definition: dict[str, Any]) -> bool:
    """Tell whether the task is for a person or a tracker, whatever is installed."""
    return routing_value(definition, "responderType") in ("human", "tracker")


def forbids_repeat(definition: dict[str, Any]) -> bool:
    return bool(part(definition, "metadata").get("noRetry"))


def is_command(definition: dict[str, Any]) -> bool:
    """Tell whether the task holds something to run. One that does not is an agent's to do."""
    if definition.get("kind") == "node":
        return bool(part(definition, "node").get("entry"))
    return definition.get("kind") == "shell" and (bool(shell_text(definition)) or not part(definition, "agent"))


def shell_text(definition: dict[str, Any]) -> str | None:
    holders = (part(definition, "shell"), definition, part(definition, "metadata"))
    commands = (holder.get("command") for holder in holders)
    return next((text for text in commands if isinstance(text, str) and text.strip()), None)


def question_of(definition: dict[str, Any]) -> dict[str, Any]:
    """Return what a breakpoint asks."""
    payload = part(definition, "metadata").get("payload") or definition.get("breakpoint") or {}
    return payload if isinstance(payload, dict) else {"question": payload}
