"""Give one prompt to an agent, outside any run."""

from __future__ import annotations

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any, TypedDict

from ..core.errors import BabysitterError
from ..core.workspace import current_folder
from .executors.attempts import AgentFault
from .job import Attempt, Job
from .options import RunnerOptions, agent_name
from .routing import TaskAgent


class InvokedUsage(TypedDict):
    """The sum over all tries. A figure that is not known is None."""

    inputTokens: int | None
    outputTokens: int | None
    costUsd: float | None


class Invoked(TypedDict):
    success: bool
    output: str
    """The agent's last message. It is empty after a failure."""
    exitCode: int | None
    """The program's own. None if it never ended by itself."""
    duration: int
    """In milliseconds."""
    harness: str
    usage: InvokedUsage
    denied: list[str]
    """What the agent tried to do and was refused."""


def invoke(name: str, prompt: str, options: RunnerOptions) -> Invoked:
    """Return the agent's answer. A failure is raised with the same keys as its details."""
    started = time.monotonic()
    with TemporaryDirectory(prefix="babysitter-") as logs:
        agent = TaskAgent(Job({}, current_folder(), Path(logs), options, Event()), agent_name(name))
        try:
            output, fault = agent.reply_to(prompt).text, None
        except AgentFault as failure:
            output, fault = "", failure
    result = Invoked(
        success=not fault,
        output=output,
        exitCode=fault.exit_code if fault else 0,
        duration=round((time.monotonic() - started) * 1000),
        harness=agent.harness,
        usage=_total(agent.attempts),
        denied=agent.denied,
    )
    if fault:
        hint = fault.hint or "Run the agent yourself to see what goes wrong."
        raise BabysitterError(fault.reason, fault.message, hint, **result)
    return result


def _total(attempts: list[Attempt]) -> InvokedUsage:
    def total(figures: list[Any]) -> Any:
        return sum(figures) if figures and None not in figures else None

    return InvokedUsage(
        inputTokens=total([attempt["inputTokens"] for attempt in attempts]),
        outputTokens=total([attempt["outputTokens"] for attempt in attempts]),
        costUsd=total([attempt["costUsd"] for attempt in attempts]),
    )
