"""Start and end the process and the subprocesses of one pass, and read their hosts' messages."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from ...core.errors import BabysitterError
from ...core.paths import project_root
from ..hosts.entrypoint import MODULE_PREFIX, Entrypoint
from ..hosts.host import Hosts
from ..storage.run import Run
from .baseline import Baseline
from .calls import BadCall
from .frames import Frame, Step
from .gates import Gates

MAX_SUBPROCESSES = 64
MAX_SUBPROCESS_DEPTH = 8
MAX_LOG_LINES = 100_000
MAX_LOG_BYTES = 32 * 2**20
Message = dict[str, Any]


class MissedReply(Exception):
    """A host went on past a call whose reply was not empty. The pass must be played again."""


class RunningProcesses:
    def __init__(
        self,
        run: Run,
        hosts: Hosts,
        baseline: Baseline,
        gates: Gates,
        on_call: Callable[[Frame, Message], Message],
        on_built: Callable[[Step, Message], Message],
    ) -> None:
        self._run, self._hosts, self._baseline, self._gates = run, hosts, baseline, gates
        self._on_call, self._on_built = on_call, on_built
        self._frames: list[Frame] = []
        self.logs: list[Message] = []
        self._log_bytes = 0
        self.are_sealed = True
        """Whether every process so far is sealed, as `hosts/node/sealed.cjs` defines it. A Python one never is."""

    @property
    def unanswered(self) -> list[Step]:
        return [step for frame in self._frames for step in frame.unanswered.values()]

    @property
    def is_busy(self) -> bool:
        """Tell whether something is going on in the background, so that a process may yet ask for more."""
        return any(frame.report.get("busy") for frame in self._frames)

    def start(self, source: Entrypoint, inputs: Any, now: int, caller: Step | None = None) -> Frame:
        run = self._run
        facts = {"runId": run.id, "processId": run.metadata["processId"], "runDir": str(run.dir)}
        facts |= {"artifactsDir": str(run.dir / "artifacts"), "repoRoot": str(project_root(self._hosts.cwd))}
        seed = run.id + (caller.key if caller else "")
        frame = Frame(self._hosts.start(source, inputs=inputs, now=now, seed=seed, facts=facts), caller)
        if not source.is_module:
            self._baseline.load([source.file])
        self._listen(frame)
        self._frames.append(frame)
        return frame

    def start_subprocess(self, step: Step, now: int) -> Frame | None:
        """Start the process that a call to `ctx.subprocess` names: beside its caller, else in the working folder."""
        if not step.is_waiting:
            return None
        if len(self._frames) > MAX_SUBPROCESSES or step.frame.depth >= MAX_SUBPROCESS_DEPTH:
            message = f"Subprocesses are limited to {MAX_SUBPROCESSES} at once and {MAX_SUBPROCESS_DEPTH} deep."
            raise BabysitterError("too_many_subprocesses", message, "Start fewer at a time, or nest them less.")
        file, inputs = step.call.args["processPath"], step.call.args.get("inputs")
        if not file.startswith(MODULE_PREFIX):
            beside = os.path.join(self._hosts.cwd, os.path.dirname(step.frame.host.source.file), file)
            file = os.path.normpath(beside if os.path.isfile(beside) else os.path.join(self._hosts.cwd, file))
        return self.start(
            Entrypoint(file, step.call.args.get("exportName")), {} if inputs is None else inputs, now, step
        )

    def send(self, step: Step, message: Message) -> None:
        """Send a message about one step, and let its process run until it is idle again."""
        step.frame.host.send({"id": step.number, **message})
        self._listen(step.frame)

    def end(self, frame: Frame) -> None:
        """End a process and its subprocesses, after their cleanups."""
        for step in frame.unanswered.values():
            self._end_subprocess_of(step)
        frame.unanswered.clear()
        self._frames.remove(frame)
        if frame.report.get("cleanups") and not self._gates.abandoned:
            frame.host.send({"op": "clean"})
            self._listen(frame, until="cleaned")
        frame.host.process.kill()
        if frame.caller:
            self._hosts.release(frame.host)

    def _end_subprocess_of(self, step: Step) -> None:
        for child in [frame for frame in self._frames if frame.caller is step]:
            self.end(child)

    def _listen(self, frame: Frame, until: str = "idle") -> None:
        while True:
            message = frame.host.receive()
            if files := message.get("files"):
                self._baseline.load(files)
            if message["op"] == until:
                break
            if message["op"] == "log":
                self._log(frame, message)
            elif message["op"] == "read":
                self._gates.read(message["effectIds"])
            elif message["op"] == "unbuilt":
                frame.unanswered.pop(message["id"], None)
            elif not message.get("wentOn"):
                frame.host.send(self._reply(frame, message))
            elif self._reply(frame, message):
                raise MissedReply
        frame.report = message
        self.are_sealed &= bool(message.get("sealed"))
        self._gates.raced |= bool(message.get("raced"))
        for number in message.get("cancelled", ()):
            # Only a person can close a question that is open again.
            if (step := frame.unanswered.get(number)) and not step.rejections:
                del frame.unanswered[number]
                self._end_subprocess_of(step)

    def _reply(self, frame: Frame, message: Message) -> Message:
        try:
            if frame not in self._frames and frame.report:
                raise BadCall("A cleanup cannot ask for work.")
            if message["op"] == "call":
                return self._on_call(frame, message)
            return self._on_built(frame.unanswered[message["id"]], message)
        except BadCall as error:
            frame.unanswered.pop(message["id"], None)
            return {"error": {"name": "TypeError", "message": str(error)}}

    def _log(self, frame: Frame, message: Message) -> None:
        self._log_bytes += frame.host.last_size
        if len(self.logs) >= MAX_LOG_LINES or self._log_bytes > MAX_LOG_BYTES:
            raise BabysitterError(
                "too_many_logs",
                f"The process logged over {MAX_LOG_LINES:,} lines or {MAX_LOG_BYTES:,} bytes.",
                "Look for an endless loop, or write large output to a file in ctx.artifactsDir.",
            )
        self.logs.append(message)
        if message["replayed"]:
            frame.trace["logs"].append(message)
