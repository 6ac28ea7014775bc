"""Decide who does an agent task, and with which model."""

from __future__ import annotations

from typing import Any, NamedTuple

from ..core.errors import BabysitterError
from ..core.harnesses import HARNESSES
from ..core.process import find_program
from ..core.shell import command
from .definitions import ROUTING_PARTS, routing_value, values_in, waits_for_post
from .job import Pause
from .options import BUILT_IN, RunnerOptions, agent_name

_RESPONDERS = ("human", "tracker", "internal", "agent", "auto")


class AgentRoute(NamedTuple):
    harness: str
    is_required: bool = False
    """The task names it as its `adapter`, so a failure goes to the process instead of pausing the run."""
    may_fall_back: bool = False
    passed_over: str | None = None
    """The harness that the task prefers, if that is not installed."""


def installed_programs() -> list[str]:
    return [name for name, harness in HARNESSES.items() if find_program(harness.headless_program)]


def route_of(definition: dict[str, Any], options: RunnerOptions) -> AgentRoute | None:
    """Apply the first rule that fits. Return None if the task waits for a post. Raise `Pause` if there is no agent."""
    responder = routing_value(definition, "responderType")
    adapter = _text(definition, ROUTING_PARTS, "adapter")
    if responder and responder not in _RESPONDERS:
        raise _invalid(f"its responderType is {responder!r}, not one of {', '.join(_RESPONDERS)}")
    if waits_for_post(definition) or (responder == "auto" and not _is_installed(adapter)):
        return None
    if responder == "internal":
        return AgentRoute(BUILT_IN)
    if responder or True in values_in(definition, ROUTING_PARTS, "external"):
        if not adapter:
            raise _invalid("it is for an external agent, but names no `adapter`")
        return AgentRoute(_known_name(adapter) or adapter, True, _allows_fallback(definition))
    preferred = _text(definition, ("execution", "metadata"), "harness")
    if preferred and _is_installed(preferred):
        return AgentRoute(agent_name(preferred))
    return AgentRoute(_own_harness(options) or _last_resort(definition), passed_over=preferred)


def model_and_server(definition: dict[str, Any], options: RunnerOptions, harness: str) -> tuple[str | None, str | None]:
    """Return the model and the base URL for `harness`. The run's flags apply only to the run's own harness."""
    model = _task_model(definition)
    if harness == (_own_harness(options) or BUILT_IN):
        return model or options.model, options.base_url
    return model, None


def _task_model(definition: dict[str, Any]) -> str | None:
    model = _text(definition, ("execution", "agent", "metadata"), "model")
    if model and (model.startswith("-") or not model.isprintable()):
        # A program would read it as a flag.
        raise _invalid(f"{model!r} is not the name of a model")
    return model


def _own_harness(options: RunnerOptions) -> str | None:
    if options.harness:
        return agent_name(options.harness)
    if options.model:
        return BUILT_IN
    installed = installed_programs()
    return installed[0] if len(installed) == 1 else None


def _last_resort(definition: dict[str, Any]) -> str:
    if ":" in (_task_model(definition) or ""):
        return BUILT_IN
    if installed := installed_programs():
        message = f"A task needs an agent, and several are installed: {', '.join(installed)}."
        raise Pause("no_harness", message, f"Choose one, as in --harness {installed[0]}.")
    hint = (
        f"Install one, as with `{command('harness:install', 'claude-code')}`, "
        "or give the built-in agent a model with --model PROVIDER:NAME."
    )
    raise Pause("no_harness", "A task needs an agent, and no agent program is installed.", hint)


def _allows_fallback(definition: dict[str, Any]) -> bool:
    if kind := _text(definition, ROUTING_PARTS, "fallbackType"):
        return _known_name(kind) == BUILT_IN
    return routing_value(definition, "fallbackToInternal") is True


def _is_installed(name: str | None) -> bool:
    known = _known_name(name) if name else None
    return known == BUILT_IN or known in installed_programs()


def _known_name(name: str) -> str | None:
    try:
        return agent_name(name)
    except BabysitterError:
        return None


def _text(definition: dict[str, Any], holders: tuple[str, ...], key: str) -> str | None:
    return next((value for value in values_in(definition, holders, key) if value and isinstance(value, str)), None)


def _invalid(cause: str) -> BabysitterError:
    return BabysitterError("invalid_task", f"The task cannot be given to an agent: {cause}.", "Correct the process.")
