"""The built-in agent's file and shell tools, and the workspace behind them that enforces `--access`."""

from __future__ import annotations

import asyncio
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any

from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.workspaces import (
    CommandResult,
    FileEntry,
    LocalWorkspaceBackend,
    WorkspaceCommand,
    WorkspaceRef,
    WorkspaceTimeoutError,
)
from pydantic_ai_harness import FileSystem, Shell

from ....core import report
from ....core.process import MAX_PRINTED_BYTES, find_program
from ...job import Job
from ...sandbox import SANDBOX_HINT, Sandbox, sandbox_problem
from ..children import TaskChild, child_environment

COMMAND_SECONDS = 600


class AgentFiles:
    """A pydantic-ai workspace with files and no commands. With a `sandbox`, it refuses what that does not allow."""

    def __init__(self, job: Job, sandbox: Sandbox | None) -> None:
        self.folder, self.sandbox = job.folder, sandbox
        self.denied: list[str] = []
        self._disk = LocalWorkspaceBackend(job.folder)

    def capabilities(self) -> list[AbstractCapability[Any]]:
        # The tools' own limit is a single root, which cannot include the run's artifacts, so the checks are ours.
        return [FileSystem(root_dir="/", read_only_patterns=[], content_hashes=False)]

    @property
    def ref(self) -> WorkspaceRef:
        return self._disk.ref

    async def working_dir(self) -> str:
        return await self._disk.working_dir()

    async def realpath(self, path: str) -> str:
        return await self._disk.realpath(path)

    async def exists(self, path: str) -> bool:
        return await self._disk.exists(path)

    async def stat(self, path: str) -> FileEntry:
        return await self._disk.stat(path)

    async def read_bytes(self, path: str) -> bytes:
        return await self._disk.read_bytes(self._checked(path, write=False))

    async def list_dir(self, path: str) -> Sequence[FileEntry]:
        return await self._disk.list_dir(self._checked(path, write=False))

    async def write_bytes(self, path: str, data: bytes) -> None:
        await self._disk.write_bytes(self._checked(path, write=True), data)

    async def make_dir(self, path: str) -> None:
        await self._disk.make_dir(self._checked(path, write=True))

    async def remove(self, path: str) -> None:
        await self._disk.remove(self._checked(path, write=True))

    def _checked(self, path: str, *, write: bool) -> str:
        if self.sandbox and not self.sandbox.allows(path, write=write):
            action = f"{'write' if write else 'read'} {path}"
            self.denied.append(action)
            raise PermissionError(f"You may not {action}: it is protected, or outside the workspace.")
        return path


class AgentFilesAndCommands(AgentFiles):
    """A workspace that also runs commands. Each ends with all that it started, even if we are killed."""

    def capabilities(self) -> list[AbstractCapability[Any]]:
        shell = Shell(tools=["run_command"], denied_commands=[], default_timeout=COMMAND_SECONDS)
        return [*super().capabilities(), shell]

    async def run(
        self,
        command: WorkspaceCommand,
        *,
        shell: bool = False,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> CommandResult:
        # Through a shell, a missing program gives the exit code 127 that the tools expect.
        script = [command] if isinstance(command, str) else ['exec "$@"', "sh", *command]
        line = [find_program("bash") or "/bin/sh", "-c", *script]
        if self.sandbox:
            line = self.sandbox.wrap(line)
        stop = Event()
        try:
            return await asyncio.to_thread(self._run, line, env or {}, timeout or COMMAND_SECONDS, stop)
        finally:
            stop.set()

    def _run(self, line: list[str], variables: Mapping[str, str], seconds: float, stop: Event) -> CommandResult:
        environment = {**child_environment(), **variables}
        with TemporaryDirectory(prefix="babysitter-") as logs:
            child = TaskChild(line, Path(logs), piped=True, folder=self.folder, environment=environment)
            cut_off = child.finish(seconds, MAX_PRINTED_BYTES, stop)
            with suppress(OSError):
                os.killpg(child.pid, signal.SIGKILL)
            stdout, stderr = child.printed(MAX_PRINTED_BYTES)
        if cut_off == "output":
            raise WorkspaceTimeoutError("The command printed too much.", stdout=stdout, stderr=stderr)
        if cut_off:
            raise WorkspaceTimeoutError(
                f"The command did not end in {seconds:g} seconds.", stdout=stdout, stderr=stderr
            )
        return CommandResult(exit_code=child.returncode, stdout=stdout, stderr=stderr)


def workspace_for(job: Job) -> AgentFiles:
    """Return the workspace that the job's access allows on this machine."""
    if job.options.access == "full":
        return AgentFilesAndCommands(job, None)
    sandbox = Sandbox(job.folder, job.run_dir, allow_network=job.options.allow_network)
    problem = sandbox_problem()
    if not problem:
        return AgentFilesAndCommands(job, sandbox)
    report.warn(f"The built-in agent can edit files but not run commands: {problem} {SANDBOX_HINT}")
    return AgentFiles(job, sandbox)
