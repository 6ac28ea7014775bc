"""`--temporal`: send a task to a worker, and bring back its result and its changes."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path

from ...core import report
from ...core.errors import BabysitterError, extra_hint
from ...core.files import write_json
from ...core.git.errors import GitError
from ...core.git.remote_url import GitUrl, parse_source
from ...core.settings import HEARTBEAT_SECONDS, seconds
from ..definitions import forbids_repeat
from ..job import Job, Pause, Stopped, TaskResult
from . import parcels
from .handover import Handover

_SEND_AGAIN = "Resuming sends the task again."
# The base URL is not among them: a worker would send its own key there.
_SENT_OPTIONS = ("harness", "model", "access", "allow_network", "timeout_ms", "retries", "wait", "planned")


def require_temporal() -> None:
    if not find_spec("temporalio"):
        message = "Workers need the Python package `temporalio`, which is not installed."
        raise BabysitterError("missing_extra", message, extra_hint("temporal"))


def run_on_worker(job: Job) -> TaskResult:
    """Have a worker do the task. If an earlier driver sent it, wait for that one's answer."""
    assert job.run_dir and job.options.remote
    handover, remote = Handover(job), parse_source(job.options.remote)
    if not handover.has_ended:
        try:
            _exchange(job, job.run_dir, handover, remote)
        except BabysitterError as error:
            raise Pause("harness_unavailable", error.message, error.hint) from None
        _delete_refs(handover, remote)
    return handover.apply()


def _exchange(job: Job, run_dir: Path, handover: Handover, remote: GitUrl) -> None:
    import asyncio

    from .delivery import deliver, is_withdrawn

    git = handover.checkout.git
    sent = handover.before or _pack(job, run_dir, handover)
    parcels.push(git, remote, f"{sent}:{handover.ref_in}")
    order: parcels.TaskOrder = {
        "protocol": parcels.PROTOCOL,
        "runId": job.run_id,
        "effectId": job.effect_id,
        "parcel": sent,
        "mayRepeat": not forbids_repeat(job.definition),
        "heartbeatSeconds": seconds("BABYSITTER_WORKER_TIMEOUT", HEARTBEAT_SECONDS),
    }
    try:
        failure = asyncio.run(deliver(job, order, handover.attempt))
    except Stopped:
        if is_withdrawn(job):
            _abandon(handover, remote)
        raise
    if failure:
        _abandon(handover, remote)
        reason = "harness_unavailable" if order["mayRepeat"] else "interrupted"
        raise Pause(reason, f"No worker could do the task: {failure}", "See what the workers printed.")

    try:
        returned = parcels.fetch(git, remote, handover.ref_out)
    except GitError as error:
        if error.code != "git_ref":
            raise
        _abandon(handover, remote)
        message = f"The worker's answer, {handover.ref_out}, is gone from the remote."
        raise Pause("interrupted", message, _SEND_AGAIN) from None
    answer: parcels.WorkerReport = parcels.read_note(git, returned, job.effect_id, parcels.REPORT_FILE)
    if answer["parcel"] != sent:
        _abandon(handover, remote)
        raise Pause("interrupted", "A late worker replaced the task's answer with an older one.", _SEND_AGAIN)
    parcels.unpack_new_files(git, sent, returned, run_dir, job.effect_id)
    for attempt in answer["attempts"]:
        job.record_attempt(attempt)
    handover.end(git.text("rev-parse", f"{returned}^1"), answer["ending"])


def _pack(job: Job, run_dir: Path, handover: Handover) -> str:
    checkout = handover.checkout
    sent: parcels.SentJob = {
        "definition": job.definition,
        "options": {name: getattr(job.options, name) for name in _SENT_OPTIONS},
        "subfolder": checkout.subfolder.as_posix(),
        "top": str(checkout.top),
        "runDir": str(run_dir),
    }
    write_json(job.task_dir / parcels.JOB_FILE, sent, durable=False)
    parcel = parcels.pack(checkout.git, checkout.snapshot(), run_dir, job.effect_id)
    handover.begin(parcel, "worker")
    return parcel


def _abandon(handover: Handover, remote: GitUrl) -> None:
    handover.close()
    _delete_refs(handover, remote)


def _delete_refs(handover: Handover, remote: GitUrl) -> None:
    try:
        parcels.push(handover.checkout.git, remote, f":{handover.ref_in}", f":{handover.ref_out}")
    except GitError as error:
        report.warn(f"{handover.ref_in} and {handover.ref_out} are still on the remote: {error.message}")
