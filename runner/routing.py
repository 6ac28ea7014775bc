"""Do a task that needs an agent: choose one, try again after a passing fault, and have a broken answer repaired."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import Any

from ..compress.output import compress_shell_results
from ..core import report
from ..core.clock import timestamp
from ..core.errors import BabysitterError
from ..core.files import write_bytes
from ..journal.storage.schemas import check_result, output_schema
from .answers import result_in
from .definitions import forbids_repeat
from .executors.attempts import AgentFault, AgentMissing, KeyRefused, ProviderDown, RateLimited, Reply
from .executors.builtin import ask_builtin_agent
from .executors.programs import artifacts_folder, ask_program
from .guides import guides_for
from .job import Attempt, Job, Pause, Stopped, TaskResult, post_command, time_limit_ms
from .options import BUILT_IN
from .prompts import repair_prompt, task_prompt
from .routes import AgentRoute, model_and_server, route_of

RETRY_SECONDS = (5, 20)
"""The waits before further tries. The last one repeats."""
LONGEST_WAIT = timedelta(minutes=15)
REPAIRS = 2
NOT_THE_TASKS_FAULT = (AgentMissing, KeyRefused, RateLimited, ProviderDown)


def run_agent_task(job: Job) -> TaskResult:
    """Return the task's result or its error. Raise `Pause` if it has to stay open, or `Stopped`."""
    try:
        if not (route := route_of(job.definition, job.options)):
            post = post_command(job.run_id, job.effect_id)
            raise Pause("needs_answer", f"Task {job.definition.get('taskId')} waits for a post.", f"Run `{post}`.")
        agent = TaskAgent(job, route.harness)
    except BabysitterError as error:
        if error.code != "invalid_task":
            raise
        return TaskResult("error", {"name": error.code, "message": error.message, "data": {}})
    _check_schema_is_usable(job.definition)
    if route.passed_over:
        report.warn(f"A task prefers {route.passed_over}, which is not installed. {route.harness} does it instead.")
        agent.fallback_from = route.passed_over
    definition = compress_shell_results(job.definition, folder=job.folder, run_id=job.run_id)
    prompt = task_prompt(definition, guides_for(job), artifacts_folder(job))
    write_bytes(job.task_dir / "prompt.md", prompt.encode(errors="replace"), durable=False, private=True)
    return _work(agent, route, prompt)


def _work(agent: TaskAgent, route: AgentRoute, prompt: str) -> TaskResult:
    try:
        return agent.result_for(prompt)
    except Stopped:
        raise
    except AgentFault as fault:
        if not isinstance(fault, NOT_THE_TASKS_FAULT) or (route.is_required and not route.may_fall_back):
            data = {"exitCode": fault.exit_code, "stderr": fault.stderr, "partialOutput": fault.partial_output}
            return agent.error(fault.reason, f"{fault.message} {fault.hint}".strip(), data)
        if not route.may_fall_back or route.harness == BUILT_IN:
            raise Pause(fault.reason, fault.message, fault.hint, _until(fault)) from None
        report.warn(f"{fault.message} The task allows the built-in agent, which does it instead.")
    agent.fall_back()
    return _work(agent, AgentRoute(BUILT_IN), prompt)


def _check_schema_is_usable(definition: dict[str, Any]) -> None:
    """Pause before any work is paid for, if no answer could be checked."""
    try:
        check_result(definition, None)
    except BabysitterError as error:
        if error.code == "unusable_schema":
            raise Pause("needs_answer", error.message, error.hint) from None


def _until(fault: AgentFault) -> str | None:
    """Return when a limited run is worth resuming. A scheduler needs a time even if the provider gave none."""
    if not isinstance(fault, RateLimited):
        return None
    return timestamp(fault.resets_at or datetime.now(UTC) + LONGEST_WAIT)


class TaskAgent:
    """The agent that works on one task, and the record of its tries."""

    def __init__(self, job: Job, harness: str) -> None:
        self._job = job
        self._use(harness)
        self.attempts: list[Attempt] = []
        self.denied: list[str] = []
        self.fallback_from: str | None = None

    def _use(self, harness: str) -> None:
        self.harness = harness
        self._model, self._base_url = model_and_server(self._job.definition, self._job.options, harness)

    def fall_back(self) -> None:
        self.fallback_from = self.harness
        self._use(BUILT_IN)

    def result_for(self, prompt: str) -> TaskResult:
        """Return an answer that fits the schema, or the error `invalid_result`. Raise an `AgentFault`."""
        definition, repairs = self._job.definition, 0
        while True:
            answer = self.reply_to(prompt).text
            try:
                return TaskResult("ok", result_in(answer, definition), self._metadata())
            except BabysitterError as error:
                problems = error.details.get("problems") or [{"field": "(the value)", "message": error.message}]
                if repairs == REPAIRS:
                    data = {"exitCode": 0, "stderr": "", "partialOutput": answer, "problems": problems}
                    return self.error("invalid_result", error.message, data)
            repairs += 1
            report.detail(f"{self.harness} is asked to repair an answer that does not fit the schema.")
            prompt = repair_prompt(answer, problems, output_schema(definition))

    def reply_to(self, prompt: str) -> Reply:
        """Ask the agent, again after a rate limit or an outage. Raise the last `AgentFault`."""
        options, retries = self._job.options, 0
        while True:
            try:
                return self._try(prompt)
            except (RateLimited, ProviderDown) as fault:
                if retries >= options.retries or not options.wait or self._must_not_repeat(fault):
                    raise
                seconds = _seconds_to_wait(fault, retries)
                report.warn(f"{fault.message.rstrip('.')}. Trying again in {seconds:.0f} seconds.")
            retries += 1
            self._job.stop.wait(seconds)

    def error(self, name: str, message: str, data: dict[str, Any]) -> TaskResult:
        value = {"name": name, "message": message, "data": {"harness": self.harness, **data}}
        return TaskResult("error", value, self._metadata())

    def _must_not_repeat(self, fault: AgentFault) -> bool:
        """Tell whether the task forbids a repeat, and the failed try may have done part of it."""
        may_have_worked = bool(fault.usage and fault.usage["outputTokens"] != 0)
        return may_have_worked and forbids_repeat(self._job.definition)

    def _try(self, prompt: str) -> Reply:
        if self._job.stop.is_set():
            raise Stopped
        job = self._job._replace(options=self._job.options._replace(base_url=self._base_url))
        schema = output_schema(job.definition)
        request = (job, prompt, schema if isinstance(schema, dict) else None, self._model, time_limit_ms(job) / 1000)
        try:
            reply = ask_builtin_agent(*request) if self.harness == BUILT_IN else ask_program(self.harness, *request)
        except AgentFault as fault:
            if fault.usage:
                self._record(fault.usage)
            raise
        self._record(reply.usage)
        self.denied += reply.denied
        return reply

    def _record(self, attempt: Attempt) -> None:
        self.attempts.append(attempt)
        self._job.record_attempt(attempt)

    def _metadata(self) -> dict[str, Any]:
        return {
            "harness": self.harness,
            "model": self._model or (self.attempts[-1]["model"] if self.attempts else None),
            "attempts": len(self.attempts),
            "denied": list(dict.fromkeys(self.denied)),
            "fallbackFrom": self.fallback_from,
        }


def _seconds_to_wait(fault: AgentFault, retries: int) -> float:
    now = datetime.now(UTC)
    if fault.resets_at and now < fault.resets_at <= now + LONGEST_WAIT:
        return (fault.resets_at - now).total_seconds()
    return RETRY_SECONDS[min(retries, len(RETRY_SECONDS) - 1)]
