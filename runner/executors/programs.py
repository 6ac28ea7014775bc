"""One try of an agent program, such as Claude Code. Its flags and its output are described in its harness's record."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from ...core import report
from ...core.harnesses import HARNESSES, Harness
from ...core.headless import HeadlessCall, HeadlessOutcome, json_objects
from ...core.process import find_program
from ...core.text import mask_credentials, one_line, shortened
from ...harness.detect import RUNNER_VARIABLE
from ...harness.install.programs import installer_line, program_version
from ...journal.storage.schemas import portable_schema
from ..job import Attempt, Job
from ..sandbox import sandbox_problem
from .attempts import (
    AgentCrashed,
    AgentFault,
    AgentMissing,
    AgentStopped,
    AgentTimedOut,
    KeyRefused,
    ProviderDown,
    RateLimited,
    Reply,
)
from .children import CutOff, TaskChild, child_environment
from .program_faults import kind_of_fault, reset_time

MAX_PRINTED_BYTES = 256 * 2**20
_KEPT_CHARACTERS = 4000
_version_of = cache(program_version)


class SchemaRefused(AgentFault):
    """The program checked its answer against the schema itself, and gave up after its own repairs."""

    reason = "invalid_result"


class _Printed(NamedTuple):
    exit_code: int | None
    stdout: str
    stderr: str
    cut_off: AgentFault | None
    """Why we stopped the program."""


def ask_program(
    name: str, job: Job, prompt: str, schema: dict[str, Any] | None, model: str | None, seconds: float
) -> Reply:
    """Let the harness `name` work on `prompt` for at most `seconds`. Return its reply, or raise an `AgentFault`."""
    harness, program = _locate(name, job)
    with TemporaryDirectory(prefix="babysitter-", ignore_cleanup_errors=True) as scratch:
        call = HeadlessCall(
            prompt=prompt,
            folder=job.folder,
            scratch=Path(scratch),
            full_access=job.options.access == "full",
            artifacts=artifacts_folder(job),
            allow_network=job.options.allow_network,
            model=model,
            base_url=job.options.base_url,
            schema=portable_schema(schema),
            sandbox_problem=sandbox_problem,
            version=partial(_version_of, program),
        )
        harness.prepare_headless(call)
        for warning in call.warnings:
            report.warn(warning)
        printed = _run(harness, program, call, job, seconds)
        outcome = _read(harness, call, printed)
    if outcome.refused_schema and call.schema and not outcome.answer:
        # No model was asked, and the prompt has the schema too.
        return ask_program(name, job, prompt, None, model, seconds)
    if outcome.input_tokens == outcome.output_tokens == 0 and outcome.error:
        outcome.cost_usd = outcome.cost_usd or 0
    usage = Attempt(
        harness=name,
        model=outcome.model or model,
        inputTokens=outcome.input_tokens,
        outputTokens=outcome.output_tokens,
        costUsd=outcome.cost_usd,
    )
    fault = printed.cut_off or _fault_in(harness, outcome, printed)
    if not fault:
        return Reply(outcome.answer, usage, outcome.denied)
    fault.usage, fault.exit_code = usage, printed.exit_code
    fault.stderr = mask_credentials(printed.stderr[-_KEPT_CHARACTERS:])
    fault.partial_output = (outcome.answer or printed.stdout)[-_KEPT_CHARACTERS:]
    raise fault


def artifacts_folder(job: Job) -> Path | None:
    if not job.run_dir:
        return None
    (job.run_dir / "artifacts").mkdir(exist_ok=True)
    return job.run_dir / "artifacts"


def _locate(name: str, job: Job) -> tuple[Harness, str]:
    if name not in HARNESSES:
        raise AgentMissing(f"{name!r} is not an agent program that babysitter can run.")
    harness = HARNESSES[name]
    if not (program := find_program(harness.headless_program)):
        message = f"{harness.title} is not installed: {harness.headless_program} is not on PATH."
        raise AgentMissing(message, f"Install it with `{installer_line(harness)}`.")
    if job.options.base_url and harness.server_setting:
        hint = f"Leave out --base-url, and {harness.server_setting}."
        raise AgentMissing(f"{harness.title} cannot be given a base URL.", hint)
    return harness, program


def _run(harness: Harness, program: str, call: HeadlessCall, job: Job, seconds: float) -> _Printed:
    """Run the program, and add its output to the task's logs as it comes."""
    given = call.scratch / "prompt"
    given.write_bytes(call.prompt.encode(errors="replace"))
    with open(given, "rb") as stdin:
        words, environment = [program, *call.arguments], _environment(job) | call.variables
        try:
            child = TaskChild(words, job.task_dir, folder=job.folder, environment=environment, stdin=stdin)
        except OSError as error:
            hint = f"Install it again with `{installer_line(harness)}`."
            raise AgentMissing(f"{harness.title} could not be started: {error}.", hint) from None
    cut_off = child.finish(seconds, MAX_PRINTED_BYTES, job.stop)
    output, errors = (text.removeprefix("\ufeff") for text in child.printed(MAX_PRINTED_BYTES))
    if cut_off:
        return _Printed(None, output, errors, _fault_for(cut_off, harness.title, seconds))
    return _Printed(child.returncode, output, errors, None)


def _environment(job: Job) -> dict[str, str]:
    """Return the program's variables. With the marks of the agent that started us, it would act as part of that one."""
    marks: set[str] = set()
    for harness in HARNESSES.values():
        marks |= {*harness.other_variables, harness.plugin_root_variable, harness.env_file_variable}
    kept = {name: value for name, value in child_environment().items() if name not in marks}
    # OpenCode works in the folder that PWD names.
    return kept | {"PWD": str(job.folder), RUNNER_VARIABLE: "1"}


def _fault_for(cut_off: CutOff, title: str, seconds: float) -> AgentFault:
    if cut_off == "stop":
        return AgentStopped(f"{title} was stopped.")
    if cut_off == "time":
        return AgentTimedOut(f"{title} did not finish in {seconds:g} seconds.", "Raise the limit with --timeout.")
    return AgentCrashed(f"{title} was stopped, as it printed over {MAX_PRINTED_BYTES // 2**20} MiB.")


def _read(harness: Harness, call: HeadlessCall, printed: _Printed) -> HeadlessOutcome:
    outcome = HeadlessOutcome()
    try:
        harness.read_headless(json_objects(printed.stdout), printed.stderr, call, outcome)
        outcome.answer = outcome.answer.strip()
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        # A new release may print something else. Half of that must not pass for an answer.
        return HeadlessOutcome(error=f"its output has a form that we cannot read ({error!r})")
    return outcome


def _fault_in(harness: Harness, outcome: HeadlessOutcome, printed: _Printed) -> AgentFault | None:
    if outcome.error is None and printed.exit_code == 0:
        if outcome.answer:
            return None
        refused = f" It was refused: {', '.join(outcome.denied)}." if outcome.denied else ""
        return AgentCrashed(f"{harness.title} ended with no answer.{refused}")
    error = str(outcome.error or printed.stderr[-1000:].strip() or f"exit code {printed.exit_code}")
    said = shortened(one_line(mask_credentials(error)), 1000)
    if outcome.broke_schema:
        return SchemaRefused(f"{harness.title} gave no answer that fits the schema: {said}")
    if outcome.error is None and printed.exit_code == 127:
        # The shell's code for a missing interpreter, such as Node.
        return AgentMissing(f"{harness.title} cannot start: {said}", f"Run `{installer_line(harness)}`.")
    kind = kind_of_fault(error, outcome.status)
    what, hint = {
        KeyRefused: ("has no valid login", harness.login_hint),
        RateLimited: ("has reached a limit", "Wait for the limit to end, or raise the quota."),
        ProviderDown: ("got no answer from its provider", "Check the connection and the provider's status."),
        AgentMissing: ("did not find its model", "Check --model and --base-url."),
        AgentCrashed: ("failed", ""),
    }[kind]
    resets_at = reset_time(error, datetime.now(UTC)) if kind is RateLimited else None
    if outcome.retry_after_ms:
        resets_at = datetime.now(UTC) + timedelta(milliseconds=outcome.retry_after_ms)
    return kind(f"{harness.title} {what}: {said}", hint, resets_at=resets_at)
