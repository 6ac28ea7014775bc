"""Ask a breakpoint's question at the terminal, without holding up the run's other branches."""

from __future__ import annotations

import json
import os
import select
import sys
from typing import Any

from ..core import report
from ..core.text import one_line, printable, shortened
from ..orchestration.breakpoints.routing import UNNAMED, fold, routing_of
from ..orchestration.breakpoints.votes import needs_responder
from .definitions import part, question_of

_MAX_DETAIL_CHARACTERS = 4000
_SHOWN_APART = ("title", "question", "message", "options", "breakpointId", "expert", "tags", "label", "strategy")
_WORDS = {"y": True, "yes": True, "n": False, "no": False}


def at_terminal() -> bool:
    """Tell whether a person can see a question and answer it. A job in the background cannot be answered."""
    if sys.platform == "win32" or not (report.current().shows_progress and sys.stdin and sys.stdin.isatty()):
        return False
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    except OSError:
        return True  # It is not our controlling terminal, so reading it does not stop us.


def ask(question: str) -> str:
    """Wait for one line. The question goes to stderr, so that stdout stays the result."""
    print(printable(question), end=" ", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip()


def confirm(question: str) -> bool:
    """Wait for a yes. Any other answer, and the end of the input, is a no."""
    return _WORDS.get(ask(f"{question} [y/N]").lower(), False)


def typed_line() -> str | None:
    """Return a line that has been entered, or None. Raises `EOFError` once the input has ended."""
    if not select.select([sys.stdin], [], [], 0)[0]:
        return None
    if not (typed := os.read(sys.stdin.fileno(), 2**16)):
        raise EOFError
    return typed.decode(errors="replace").strip()


def discard_typed() -> None:
    """Drop what was typed for a question that is gone, so that it cannot answer the next."""
    if sys.platform != "win32":
        import termios

        termios.tcflush(sys.stdin, termios.TCIFLUSH)


class Question:
    """One breakpoint's dialogue: yes or no, then an option or the reason, from each expert in turn."""

    def __init__(self, effect_id: str, task: dict[str, Any], voted: list[str]) -> None:
        self.effect_id, self._task = effect_id, task
        self._payload = question_of(task)
        options = self._payload.get("options")
        self._options: list[Any] = options if isinstance(options, list) else []
        routing = routing_of(task)
        self._experts = [name for name in routing.experts if name not in voted] if needs_responder(routing) else []
        self._answer: dict[str, Any] = {}
        if len(self._experts) < 2:
            self._answer["respondedBy"] = self._experts[0] if self._experts else "owner"

    @property
    def text(self) -> str:
        payload = self._payload
        wording = [payload.get("title") or self._task.get("title"), payload.get("question"), payload.get("message")]
        lines = ["", "? " + "\n".join(_shown(text) for text in wording if text and text != UNNAMED)]
        lines += [f"{name}: {_shown(value)}" for name, value in payload.items() if name not in _SHOWN_APART and value]
        if rejection := part(self._task, "metadata").get("rejection"):
            lines.append(f"This was rejected before: {_shown(rejection)}")
        lines += [f"  {number}. {one_line(_shown(option))}" for number, option in enumerate(self._options, 1)]
        return "\n".join(lines)

    @property
    def prompt(self) -> str:
        if "respondedBy" not in self._answer:
            return f"Who is answering ({one_line(', '.join(self._experts))})? "
        if "approved" not in self._answer:
            who = f" as {one_line(self._answer['respondedBy'])}" if self._experts else ""
            return f"Approve{who}? [y/n, then any comment] "
        return f"Which option? [1-{len(self._options)}, or your own words] "

    def take(self, line: str) -> dict[str, Any] | None:
        """Take one typed line, and return the answer once it is whole. An unclear line changes nothing."""
        answer = self._answer
        if "respondedBy" not in answer:
            if expert := next((name for name in self._experts if fold(name) == fold(line)), None):
                answer["respondedBy"] = expert
            return None
        if "approved" in answer:
            return self._take_option(line)
        word, _, comment = line.partition(" ")
        if (approved := _WORDS.get(word.lower().rstrip(",.:"))) is None:
            return None
        answer |= {"approved": approved, "response": comment.strip()}
        return None if approved and self._options else answer

    def _take_option(self, line: str) -> dict[str, Any] | None:
        numbered = {str(number): option for number, option in enumerate(self._options, 1)}
        if line in numbered:
            return self._answer | {
                "option": numbered[line],
                "response": self._answer["response"] or _shown(numbered[line]),
            }
        return self._answer | {"response": line} if line and not line.isdecimal() else None


def _shown(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
    return shortened(text, _MAX_DETAIL_CHARACTERS)
