"""Answer a driven run's breakpoints: by the user's rules, or by asking at the terminal."""

from __future__ import annotations

from typing import Any

from ..core import report
from ..core.errors import BabysitterError
from ..core.shell import command
from ..core.text import counted
from ..journal.replay.new_calls import AUTO_APPROVED
from ..journal.storage.run import Effect
from ..orchestration.live import LiveRun
from ..orchestration.post import Attachments, Checks
from .job import Pause
from .options import RunnerOptions
from .progress import RunProgress, title_of
from .questions import Question, at_terminal, discard_typed, typed_line

_RULE_APPROVED = {"approved": True, "response": "Approved by a rule", "autoApproved": True}


class OpenBreakpoints:
    def __init__(self, live: LiveRun, options: RunnerOptions, progress: RunProgress) -> None:
        self._live, self._progress = live, progress
        self._unattended = options.interactive is False
        self._asks = not self._unattended and at_terminal()
        self._waits_for_post = bool(options.interactive and options.wait and not self._asks)
        self.open: dict[str, dict[str, Any]] = {}
        self._question: Question | None = None

    @property
    def are_awaited(self) -> bool:
        """Tell whether the driver should wait for an answer, and not pause."""
        return bool(self.open) and (self._asks or self._waits_for_post)

    def add(self, effect: Effect, task: dict[str, Any]) -> None:
        advice = task.get("autoApproval")
        if self._unattended or (isinstance(advice, dict) and advice.get("recommended") is True):
            try:
                answer = AUTO_APPROVED if self._unattended else _RULE_APPROVED
                self._live.post(effect.id, "ok", answer, Attachments(), Checks(unattended=self._unattended))
                return
            except BabysitterError as error:
                report.detail(error.message)
        self.open[effect.id] = task
        if self._waits_for_post:
            report.note(Question(effect.id, task, []).text)
            report.note(f"Waiting for an answer, in `{command('observe')}` or with {self._how_to_answer(effect.id)}")

    def remove(self, effect_id: str) -> None:
        self.open.pop(effect_id, None)
        if self._question and self._question.effect_id == effect_id:
            self.stop_asking()
            discard_typed()

    def ask(self) -> None:
        """Show the oldest question, and take what has been typed. This never waits."""
        if not (self._asks and self.open):
            return None
        if not self._question:
            effect_id, task = next(iter(self.open.items()))
            self._question = Question(
                effect_id, task, [vote["expert"] for vote in self._live.run.effects[effect_id].votes]
            )
            report.note(self._question.text)
            self._progress.hold(self._question.prompt)
        try:
            line = typed_line()
        except (EOFError, OSError):
            self._asks = False
            return self.stop_asking()
        if line is None:
            return None
        question = self._question
        if not (answer := question.take(line)):
            return self._progress.hold(question.prompt)
        self.stop_asking()
        try:
            self._live.post(question.effect_id, "ok", answer, Attachments(), Checks())
        except BabysitterError as error:
            report.note(error.message)

    def stop_asking(self) -> None:
        self._question = None
        self._progress.release()

    def pause(self) -> Pause | None:
        if not self.open:
            return None
        first = self._live.run.effects[next(iter(self.open))]
        more = f", and {counted(len(self.open) - 1, 'other questions')}" if len(self.open) > 1 else ""
        message = f"A person must answer {title_of(self._live.run, first)!r}{more}."
        hint = f"Read and answer it at a terminal or in `{command('observe')}`, or use {self._how_to_answer(first.id)}."
        return Pause("needs_answer", message, hint)

    def _how_to_answer(self, effect_id: str) -> str:
        answer = ("--status", "ok", "--value-inline", '{"approved": true}')
        return f"`{command('task:post', self._live.run.dir, effect_id, *answer)}`"
