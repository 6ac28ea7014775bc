"""The driver's side of Temporal: start a task's workflow, or attach to it, and wait for its end."""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError

from ...core import report
from ...core.errors import BabysitterError
from ...core.shell import command
from ...core.text import mask_credentials
from ...journal.storage.run import read_run
from ..job import Job, Stopped
from .parcels import DEFAULT_QUEUE, TaskOrder
from .workflow import SERVER_HINT, TaskWorkflow, connect_to_server

_NO_WORKER_SECONDS = 5
"""How long a task waits before we check that a worker listens."""


async def deliver(job: Job, order: TaskOrder, attempt: int) -> str | None:
    """Wait until a worker has done the task. If none could, return why."""
    client = await connect_to_server(job.options.temporal or "")
    name, queue = f"{job.run_id}/{job.effect_id}/{attempt}", job.options.queue or DEFAULT_QUEUE
    try:
        with suppress(WorkflowAlreadyStartedError):
            once = WorkflowIDReusePolicy.REJECT_DUPLICATE
            await client.start_workflow(TaskWorkflow.run, order, id=name, task_queue=queue, id_reuse_policy=once)
        await _wait(client, job, name, queue)
    except WorkflowFailureError as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        return str(cause)
    except RPCError as error:
        message = f"The Temporal server at {job.options.temporal} failed: {error}"
        raise BabysitterError("temporal_unreachable", message, SERVER_HINT) from None
    return None


def is_withdrawn(job: Job) -> bool:
    """Tell whether a stopped task is no longer wanted. Otherwise only its driver is leaving."""
    assert job.run_dir
    return bool(read_run(job.run_dir).effects[job.effect_id].answer)


async def _wait(client: Client, job: Job, name: str, queue: str) -> None:
    handle = client.get_workflow_handle(name)
    ending = asyncio.create_task(handle.result())
    look_at = time.monotonic() + _NO_WORKER_SECONDS
    while not ending.done():
        if job.stop.is_set():
            ending.cancel()
            if is_withdrawn(job):
                await handle.cancel()
            else:
                report.note(f"{name} stays with the workers. Resuming the run collects its result.")
            raise Stopped
        if look_at and time.monotonic() > look_at:
            look_at = None
            await _warn_if_no_worker(client, job, queue)
        await asyncio.wait([ending], timeout=0.1)
    ending.result()


async def _warn_if_no_worker(client: Client, job: Job, queue: str) -> None:
    kind = TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW
    request = DescribeTaskQueueRequest(
        namespace=client.namespace, task_queue=TaskQueue(name=queue), task_queue_type=kind
    )
    described = await client.workflow_service.describe_task_queue(request)
    if not described.pollers:
        remote = mask_credentials(job.options.remote or "")
        start = command("worker", "--temporal", job.options.temporal, "--queue", queue, "--remote", remote)
        report.warn(f"No worker listens to the queue {queue} yet. Start one with `{start}`.")
