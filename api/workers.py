"""Do the tasks that a runner on another machine sends."""

from __future__ import annotations

from typing import Annotated, Literal, TypedDict

from .declaration import Arg, operation


class WorkerSummary(TypedDict):
    queue: str
    tasks: int
    """How many tasks the worker finished."""


@operation("worker", "destroys", example="--temporal localhost:7233 --remote git@example.com:app.git", remote=True)
def serve_tasks(
    *,
    temporal: Annotated[str, Arg("The Temporal server.", "HOST:PORT")],
    remote: Annotated[str, Arg("The git repository that carries the tasks' files.", "GIT_URL")],
    queue: Annotated[str, Arg("The queue to take tasks from.", "NAME")] = "babysitter",
    setup: Annotated[str, Arg("A command to run in each checkout before its task.", "COMMAND")] = "",
    jobs: Annotated[int, Arg("Tasks at once.", "N")] = 4,
    harness: Annotated[str | None, Arg("Who does agent tasks, if the driver names nobody.", "NAME")] = None,
    model: Annotated[str | None, Arg("The model, if the driver names none.", "NAME")] = None,
    base_url: Annotated[str | None, Arg("The model's server.", "URL")] = None,
    access: Annotated[Literal["workspace", "full"], Arg("The most that a driver may give agents.")] = "workspace",
    allow_network: Annotated[bool, Arg("Let a driver give sandboxed commands the network.")] = False,
) -> WorkerSummary:
    """Do the tasks that `harness:call --temporal` sends, until Ctrl-C or SIGTERM.

    Shell tasks run with your permissions, so trust whoever can both use the queue and push to the remote.
    """
    import asyncio

    from ..core.git.remote_url import parse_source
    from ..runner.options import chosen_options
    from ..runner.workers.sending import require_temporal
    from ..runner.workers.workbench import Workbench, scratch_folder

    agents = {"harness": harness, "model": model, "base_url": base_url}
    limits = {"jobs": jobs, "access": access, "allow_network": allow_network}
    options = chosen_options({"temporal": temporal, "remote": remote, "queue": queue, **agents, **limits})
    require_temporal()
    from ..runner.workers.serving import serve_queue

    with scratch_folder() as folder:
        bench = Workbench(folder, parse_source(remote), options, setup)
        return {"queue": queue, "tasks": asyncio.run(serve_queue(temporal, queue, jobs, bench))}
