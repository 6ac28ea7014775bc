"""List a run's tasks, and answer them. `run` is a run's id or the path of its folder."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any, Literal

from ..core.paths import StrPath
from ..journal.storage.locate import find_run
from .arguments_runs import DryRun, Next, RunName, RunsDir, add_next, next_failed
from .declaration import Arg, operation

if TYPE_CHECKING:
    from ..orchestration.results import Cancelled, Posted, ShownTask, Tasks
    from ..runner.results import Executed

EffectId = Annotated[str, Arg("The task's effectId.", "EFFECT", positional=True)]


def _task_or_next_failed(result: Any) -> bool:
    return result["status"] == "error" or next_failed(result)


@operation("task:list", "reads", example="RUN --pending --json", for_agents=True, pages=("tasks",))
def list_tasks(
    run: RunName,
    *,
    pending: Annotated[bool, Arg("Only the open tasks.", key="pendingOnly")] = False,
    kind: Annotated[str | None, Arg("Only this kind, such as agent or shell.", rare=True)] = None,
    runs_dir: RunsDir = None,
) -> Tasks:
    """List a run's tasks, oldest first."""
    from ..orchestration import read

    return read.list_tasks(find_run(run, runs_dir), kind, open_only=pending)


@operation("task:show", "reads", example="RUN EFFECT --json", for_agents=True)
def show_task(
    run: RunName,
    effect_id: EffectId,
    *,
    payloads: Annotated[bool, Arg("Add its definition and result, which may hold secrets.")] = False,
    runs_dir: RunsDir = None,
) -> ShownTask:
    """Show one task."""
    from ..orchestration import read

    return read.show_task(find_run(run, runs_dir), effect_id, with_payloads=payloads)


@operation(
    "task:post",
    "adds",
    example="RUN EFFECT --status ok --value result.json --json",
    for_agents=True,
    repeatable=True,
    exit_code=_task_or_next_failed,
)
def post_task(
    run: RunName,
    effect_id: EffectId,
    *,
    status: Annotated[Literal["ok", "error"], Arg("Whether the work was done.")],
    value: Annotated[StrPath | None, Arg("The result: a JSON file, or - for standard input.", "FILE")] = None,
    value_inline: Annotated[str | bytes | None, Arg("The result.", "JSON", key="value")] = None,
    error: Annotated[StrPath | None, Arg("The error, as JSON or text.", "FILE")] = None,
    error_inline: str | bytes | None = None,
    stdout_file: Annotated[StrPath | None, Arg("Output to copy into the run.", "FILE")] = None,
    stderr_file: Annotated[StrPath | None, Arg("Errors to copy into the run.", "FILE")] = None,
    stdout_ref: Annotated[str | None, Arg("Output that is in the run's folder.", "PATH", rare=True)] = None,
    stderr_ref: Annotated[str | None, Arg("Errors that are in the run's folder.", "PATH", rare=True)] = None,
    started_at: Annotated[str | None, Arg("When the work began, in ISO form.", "TIME", rare=True)] = None,
    finished_at: Annotated[str | None, Arg("When it ended, in ISO form.", "TIME", rare=True)] = None,
    metadata: Annotated[StrPath | None, Arg("JSON to keep with the result.", "FILE")] = None,
    invocation_key: Annotated[str | None, Arg("Refuse a task with any other key.", "KEY", rare=True)] = None,
    skip_schema: Annotated[bool, Arg("Do not check the outputSchema. The journal notes that.", rare=True)] = False,
    next: Next = False,
    dry_run: DryRun = False,
    runs_dir: RunsDir = None,
) -> Posted:
    """Answer an open task.

    The value must fit its outputSchema. A breakpoint takes `ok` and {"approved": true or false, "response": "..."}.
    Iterate next.

    Storing an error exits with 1. A relative file may be in the run's folder, the current one or the project's root. A
    name that fits two files fails with `ambiguous_file`. In Python, `error_inline` is the error as JSON or text.
    """
    from ..orchestration import post, posted_files

    posted_files.check_one_reads_stdin(value, error, stdout_file, stderr_file, metadata)
    run_dir = find_run(run, runs_dir)
    answer = posted_files.read_answer(run_dir, status, (value, value_inline), (error, error_inline))
    attachments = post.Attachments(
        stdout=posted_files.read_log(run_dir, stdout_file, stdout_ref),
        stderr=posted_files.read_log(run_dir, stderr_file, stderr_ref),
        started_at=started_at,
        finished_at=finished_at,
        metadata=posted_files.read_metadata(run_dir, metadata),
    )
    checks = post.Checks(invocation_key, skip_schema, dry_run)
    posted = post.post(run_dir, effect_id, status, answer, attachments, checks)
    return _with_iteration(posted, run_dir) if next and not dry_run else posted


@operation(
    "task:run",
    "destroys",
    example="RUN EFFECT --json",
    for_agents=True,
    remote=True,
    exit_code=_task_or_next_failed,
)
def run_task(
    run: RunName,
    effect_id: EffectId,
    *,
    timeout: Annotated[int | None, Arg("For a task that names none. Default: 30 minutes.", "MS", rare=True)] = None,
    again: Annotated[bool, Arg("Repeat a `noRetry` task that was cut off.", rare=True)] = False,
    next: Next = False,
    runs_dir: RunsDir = None,
) -> Executed:
    """Execute a shell or node task, and post its real result.

    Iterate next.

    A command that fails is an ordinary result, with `success` false. The journal marks the result as `executed`.
    """
    from ..runner import single_task

    run_dir = find_run(run, runs_dir)
    executed = single_task.run_task(run_dir, effect_id, timeout, again=again)
    return _with_iteration(executed, run_dir) if next else executed


def _with_iteration(result: Any, run_dir: StrPath) -> Any:
    from .runs import iterate_run

    return add_next(result, lambda: iterate_run(run_dir))


@operation("task:cancel", "destroys", example="RUN EFFECT --reason 'not needed'", for_agents=True, repeatable=True)
def cancel_task(
    run: RunName,
    effect_id: EffectId,
    *,
    reason: Annotated[str | None, Arg("Why. The process sees it.")] = None,
    runs_dir: RunsDir = None,
) -> Cancelled:
    """Close an open task without a result.

    The run fails unless its process catches the `EffectCancelledError`.
    """
    from ..journal.storage.answers import cancel, open_effect
    from ..journal.storage.run import writing

    with writing(find_run(run, runs_dir)) as locked:
        effect = open_effect(locked, effect_id)
        cancel(locked, effect, reason)
    return {"effectId": effect.id, "status": "cancelled", "resultRef": effect.result_ref}
