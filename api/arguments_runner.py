"""The flags, the workspace and the exit code that the runner's operations share."""

# The annotations here are read as objects, so this module must not postpone their evaluation.
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal, TypedDict

from ..core.paths import StrPath, absolute
from ..core.workspace import workspace
from .declaration import Arg

ProcessEntry = Annotated[StrPath | None, Arg("A library process's id, or FILE[#EXPORT].", "ENTRY")]
Prompt = Annotated[str | None, Arg("What you want. Without --inputs, the process gets it as `prompt`.")]
WorkspaceFolder = Annotated[StrPath | None, Arg("The folder to work in. Default: the current one.", "DIR")]
Events = Annotated[bool, Arg("Print a line of JSON for each step.")]


class RunnerFlags(TypedDict, total=False):
    """How a run is driven. What is left out is as it was saved with the run, or else has its default."""

    harness: Annotated[str | None, Arg("Who does agent tasks: a coding agent, or `internal`.", "NAME")]
    model: Annotated[str | None, Arg("The model for agent tasks.", "NAME")]
    base_url: Annotated[str | None, Arg("The server of that model.", "URL")]
    access: Annotated[Literal["workspace", "full"] | None, Arg("What agents may touch. Default: workspace.")]
    allow_network: Annotated[
        bool | None, Arg("Give sandboxed commands the network.", flags=("--allow-network/--no-allow-network",))
    ]
    interactive: Annotated[bool | None, Arg("Ask at breakpoints. Without a terminal, wait for `task:post`.")]
    non_interactive: Annotated[
        bool | None, Arg("Approve the breakpoints that allow it.", flags=("--no-interactive", "--non-interactive"))
    ]
    jobs: Annotated[int | None, Arg("Tasks at once. Default: 8.", "N")]
    agent_jobs: Annotated[int | None, Arg("Agents among them. Default: 4.", "N")]
    isolate: Annotated[
        bool | None, Arg("Give each parallel agent task a git worktree.", flags=("--isolate/--no-isolate",))
    ]
    temporal: Annotated[str | None, Arg("Send tasks to workers, through this Temporal server.", "HOST:PORT")]
    queue: Annotated[str | None, Arg("The workers' queue. Default: babysitter.", "NAME")]
    remote: Annotated[str | None, Arg("The git repository that carries the tasks' files to workers.", "GIT_URL")]
    timeout_ms: Annotated[
        int | None, Arg("The time limit of a task that names none. Default: 30 minutes.", "MS", flags=("--timeout",))
    ]
    retries: Annotated[int | None, Arg("Further tries of an agent after a passing fault. Default: 2.", "N")]
    wait: Annotated[bool | None, Arg("Wait for a sleep or a rate limit, or pause.", flags=("--wait/--no-wait",))]
    max_iterations: Annotated[int | None, Arg("Pause after this many iterations. Default: 65,000.", "N")]
    max_cost: Annotated[float | None, Arg("Pause once the run has cost this much. `inf` lifts it.", "USD")]
    max_tokens: Annotated[float | None, Arg("Pause once the run has used this many. `inf` lifts it.", "N")]
    max_time: Annotated[str | float | None, Arg("Pause after this long, such as 90s, 30m or 2h.", "TIME")]


@contextmanager
def entering(folder: StrPath | None, runs_dir: StrPath | None) -> Iterator[StrPath | None]:
    """Work in the `--workspace`. Yield `--runs-dir`, which is relative to where the command was given."""
    runs_dir = runs_dir and absolute(runs_dir)
    with workspace(absolute(folder or ".")):
        yield runs_dir


def exit_code(result: Any) -> int:
    """Return 0 for success, 1 for any other end, 3 for a pause, and 128 plus the number of a signal."""
    if "runs" in result:
        codes = set(map(exit_code, result["runs"]))
        return next((code for code in (130, 143, 129, 1, 3) if code in codes), 0)
    if result["status"] == "paused":
        return 128 + result["signal"] if "signal" in result else 3
    return 0 if result.get("outcome") == "success" else 1
