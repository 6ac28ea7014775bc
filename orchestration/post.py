"""Check the answer to a task, and store it."""

from __future__ import annotations

import json
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ..core.errors import BabysitterError
from ..core.files import check_integers_for_javascript
from ..core.paths import inside
from ..core.shell import command
from ..core.state import present
from ..journal.storage.answers import open_effect, posted_error, resolve, shell_failure, unwrapped
from ..journal.storage.project import find_place
from ..journal.storage.run import COMMAND_KINDS, Effect, Run, writing
from ..journal.storage.schemas import check_result
from ..journal.storage.task_files import read_task, store, task_ref
from .services import Scripts, task_facts

if TYPE_CHECKING:
    from .breakpoints.votes import Tally
    from .results import Posted


class Attachments(NamedTuple):
    """What is stored beside an answer. A log is its content as bytes, or as text the path of a file in the run."""

    stdout: bytes | str | None = None
    stderr: bytes | str | None = None
    started_at: str | None = None
    finished_at: str | None = None
    metadata: Any = None

    @property
    def logs(self) -> dict[str, bytes | str | None]:
        return {"stdout": self.stdout, "stderr": self.stderr}

    @property
    def times(self) -> dict[str, Any]:
        return {"startedAt": self.started_at, "finishedAt": self.finished_at}


class Checks(NamedTuple):
    invocation_key: str | None = None
    """The key that the task must have."""
    skip_schema: bool = False
    dry_run: bool = False
    executed: bool = False
    """We ran the task's command, and have checked its result. No argument of `task:post` can set this."""
    unattended: bool = False
    """The runner may approve a breakpoint as an unattended run does."""


def post(
    run_dir: Path,
    effect_id: str,
    status: Literal["ok", "error"],
    answer: Any,
    attachments: Attachments | None = None,
    checks: Checks | None = None,
    *,
    locked: AbstractContextManager[Run] | None = None,
    scripts: Scripts | None = None,
) -> Posted:
    """Store `answer`, a JSON value, as the open task's result or error. Then fire the `task.completed` scripts.

    A caller that keeps the run in memory gives its own `locked`, in place of `writing`.
    """
    attachments = attachments or Attachments()
    invocation_key, skip_schema, dry_run, executed, unattended = checks or Checks()
    _check_arguments(run_dir, status, attachments)
    with locked or writing(run_dir) as run:
        effect = open_effect(run, effect_id)
        if invocation_key not in (None, effect.request.data["invocationKey"]):
            message = f"Effect {effect_id} has the invocation key {effect.request.data['invocationKey']}."
            raise BabysitterError(
                "wrong_invocation_key", message, "Check the effect id, or leave out --invocation-key."
            )
        value, fields = unwrapped(run, effect, answer), attachments.times
        check_numbers(run, value, "The posted value")
        if executed:
            fields["executed"] = True
        else:
            check_may_be_posted(run, effect)
        shell_failed = status == "error" and effect.kind == "shell" and not executed
        if shell_failed:
            logs = attachments.logs.values()
            texts = [log.decode(errors="replace") if isinstance(log, bytes) else None for log in logs]
            status, value = "ok", shell_failure(value, *texts)
        elif status == "error" and effect.kind == "breakpoint":
            raise _rejection_posted_as_error(run, effect, value)
        elif status == "error":
            fields["error"] = posted_error(value)
        elif not executed:
            task = read_task(run, effect)
            if effect.kind == "breakpoint":
                fields["breakpointId"], counted = _count_votes(run, effect, task, value, unattended)
                if not counted.settled and not dry_run:
                    _record_votes(run, effect, counted, attachments)
                    waiting_for = list(counted.waiting_for)
                    return {"status": "pending", "committed": None, "resultRef": None, "waitingFor": waiting_for}
                value = counted.value if counted.settled else value
            if skip_schema:
                fields["schemaSkipped"] = True
            else:
                check_result(task, value)
        if dry_run:
            return {
                "status": "skipped",
                "dryRun": True,
                "plan": {"runDir": str(run_dir), "effectId": effect_id, "status": status},
            }
        refs = _store_logs(run, effect, attachments)
        recorded = resolve(run, effect, status, value, attachments.metadata, **fields, **refs).data
    result: Posted = {
        "status": recorded["status"],
        "committed": present({name: recorded.get(name) for name in ("resultRef", *attachments.times, *refs)}),
        "stdoutRef": refs["stdoutRef"],
        "stderrRef": refs["stderrRef"],
        "resultRef": effect.result_ref,
        "normalizedShellFailure": shell_failed,
    }
    scripts = scripts or Scripts(run_dir, run.metadata)
    outcome = {"task_status": status, "task_result": fields.get("error", value)}
    scripts.fire("task.completed", task_facts(effect) | outcome)
    scripts.add_skipped(result)
    return result


def _check_arguments(run_dir: Path, status: str, attachments: Attachments) -> None:
    if status not in ("ok", "error"):
        raise BabysitterError("usage_error", f"--status is {status!r}.", "Use ok or error.")
    for name, log in attachments.logs.items():
        if isinstance(log, str):
            inside(run_dir, log, f"--{name}-ref")
    for moment in filter(None, attachments.times.values()):
        try:
            datetime.fromisoformat(moment)
        except ValueError:
            hint = "Write it like 2026-01-25T10:00:00Z."
            raise BabysitterError("usage_error", f"{moment!r} is not a time.", hint) from None


def check_may_be_posted(run: Run, effect: Effect) -> None:
    """Refuse anyone's word for the result of a command whose task has `metadata.executedOnly`."""
    if effect.kind not in COMMAND_KINDS:
        return
    metadata = read_task(run, effect).get("metadata")
    if isinstance(metadata, dict) and metadata.get("executedOnly"):
        message = f"Task {effect.task_id} takes only the result of really running its command."
        raise BabysitterError("must_execute", message, f"Run it with `{command('task:run', run.id, effect.id)}`.")


def check_numbers(run: Run, value: Any, subject: str) -> None:
    """Refuse a number that the run's process would receive as another number."""
    path = run.metadata["entrypoint"]["importPath"]
    if not (path.startswith("python:") or path.lower().endswith(".py")):
        check_integers_for_javascript(value, subject)


def rejection_in(error: Any) -> dict[str, Any]:
    """Return the rejection that someone meant who posted `error` to a breakpoint."""
    fields = error if isinstance(error, dict) else {}
    texts = (error, *(fields.get(name) for name in ("response", "feedback", "message")))
    reason = next((text.strip() for text in texts if isinstance(text, str)), None)
    return present({"approved": False, "response": reason or None, "respondedBy": fields.get("respondedBy")})


def _rejection_posted_as_error(run: Run, effect: Effect, error: Any) -> BabysitterError:
    from .breakpoints.routing import routing_of
    from .breakpoints.votes import needs_responder

    routing, rejection = routing_of(read_task(run, effect)), rejection_in(error)
    hint = "If the person said no"
    if needs_responder(routing) and "respondedBy" not in rejection:
        voted = [vote["expert"] for vote in effect.votes]
        rejection["respondedBy"] = next(expert for expert in routing.experts if expert not in voted)
        hint = f"If {rejection['respondedBy']} said no"
    answer = json.dumps(rejection, ensure_ascii=False)
    retry = command("task:post", run.dir, effect.id, "--status", "ok", "--value-inline", answer)
    message = f"Effect {effect.id} is a breakpoint, which takes an answer and not an error. It is still open."
    return BabysitterError("invalid_vote", message, f"{hint}, run `{retry}`.")


def _count_votes(run: Run, effect: Effect, task: dict[str, Any], value: Any, unattended: bool) -> tuple[str, Tally]:
    """Return the breakpoint's id, and what posting `value` does to it."""
    from .breakpoints.routing import routing_of
    from .breakpoints.votes import Tally, check_automatic_approval, tally

    routing = routing_of(task)
    if not (isinstance(value, dict) and value.get("autoApproved") is True):
        return routing.breakpoint_id, tally(routing, value, effect.votes)
    from .breakpoints.decide import judge

    # The rules may have changed since the question was recorded, and both verdicts must allow it.
    decision = judge(routing, runs_dir=run.dir.parent, folder=find_place(run.dir, run.metadata).cwd)
    verdicts = (task.get("autoApproval"), decision.auto_approval)
    recommended = all(isinstance(advice, dict) and advice.get("recommended") is True for advice in verdicts)
    metadata = task.get("metadata")
    if unattended and not (decision.must_wait or (isinstance(metadata, dict) and "rejection" in metadata)):
        recommended = True
    check_automatic_approval(routing, recommended, value, effect.votes)
    return routing.breakpoint_id, Tally(True, value)


def _record_votes(run: Run, effect: Effect, counted: Tally, attachments: Attachments) -> None:
    """Journal the votes that leave a breakpoint open, each with what was posted beside it."""
    for vote in counted.new_votes:
        fields = attachments.times | {"metadata": attachments.metadata}
        refs = _store_logs(run, effect, attachments, suffix=f".{len(run.events) + 1}")
        run.append("BREAKPOINT_VOTE", effectId=effect.id, vote=vote, **fields, **refs)


def _store_logs(run: Run, effect: Effect, attachments: Attachments, suffix: str = "") -> dict[str, Any]:
    """Write the logs that came as content, and return `stdoutRef` and `stderrRef`."""
    refs = {}
    for name, log in attachments.logs.items():
        ref = log
        if isinstance(log, bytes):
            ref = task_ref(effect.id, f"{name}{suffix}.log")
            store(run, ref, log)
        refs[f"{name}Ref"] = ref
    return refs
