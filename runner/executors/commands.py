"""Execute a `shell` or `node` task, and report what really happened."""

from __future__ import annotations

import json
import os
import shlex
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from threading import Thread
from typing import IO, Any, NamedTuple

from ...core.errors import BabysitterError
from ...core.files import parse_json, read_bytes, write_json
from ...core.process import Child, find_program
from ...core.shell import command, shell_line
from ...core.workspace import expand_home
from ...journal.storage.schemas import check_result, output_schema
from ..job import STOP_GRACE_SECONDS, Job, Pause, Stopped, TaskResult, child_environment, time_limit_ms
from ..sandbox import SANDBOX_HINT, Sandbox, sandbox_problem

LOG_NAMES = ("stdout.log", "stderr.log")
KEPT_BYTES = 2**20
MAX_LOG_BYTES = 2**30
TIMED_OUT = 124
CANNOT_START = 127
_POLL_SECONDS = 0.05


class _Ended(NamedTuple):
    exit_code: int
    problem: str | None = None
    """Why it failed, whatever exit code is expected."""
    timed_out: bool = False


def is_command(definition: dict[str, Any]) -> bool:
    """Tell whether the task holds something to run. One that does not is an agent's to do."""
    if definition.get("kind") == "node":
        return bool(_part(definition, "node").get("entry"))
    return definition.get("kind") == "shell" and (bool(_shell_text(definition)) or not _part(definition, "agent"))


def run_command(job: Job, ask_agent: Callable[[Job], TaskResult] | None) -> TaskResult:
    """Run the task's command. `ask_agent` gets the output that does not fit the schema, if the task names an agent."""
    definition = job.definition
    settings = definition | _part(definition, definition["kind"])
    folder = job.folder / expand_home(_text(settings.get("cwd") or "."))
    outputs = _output_files(job, folder)
    with open(job.task_dir / LOG_NAMES[0], "w+b") as stdout, open(job.task_dir / LOG_NAMES[1], "w+b") as stderr:
        ended = _run(job, settings, folder, stdout, stderr)
        value = {"success": True, "exitCode": ended.exit_code, "stdout": _tail(stdout), "stderr": _tail(stderr)}
    expected = settings.get("expectedExitCode")
    if ended.problem or str(ended.exit_code) != _text(0 if expected is None else expected):
        problem = ended.problem or f"The command exited with {ended.exit_code}."
        return TaskResult("ok", value | {"success": False, "error": problem, "timedOut": ended.timed_out})
    written = next((file for file, before in outputs.items() if _version(file) != before), None)
    if not (written or output_schema(definition) or settings.get("parseOutput") == "json"):
        return TaskResult("ok", value)
    try:
        return TaskResult("ok", _structured(definition, written or job.task_dir / LOG_NAMES[0], value))
    except BabysitterError as error:
        if error.code == "unusable_schema":
            raise
        if ask_agent and _part(definition, "agent") and not _part(definition, "metadata").get("executedOnly"):
            for_agent = {"kind": "agent", "outputSchema": output_schema(definition), "commandOutput": value}
            return ask_agent(replace(job, definition=definition | for_agent))
        return TaskResult("error", {"name": "invalid_result", "message": error.message, "data": value | error.details})


def _run(job: Job, settings: dict[str, Any], folder: Path, stdout: IO[bytes], stderr: IO[bytes]) -> _Ended:
    environment = child_environment() | _io_variables(job)
    environment |= {name: _text(value) for name, value in _part(settings, "env").items() if value is not None}
    try:
        words = _confined(job, _words(job.definition, settings), folder)
        streams: dict[str, Any] = {"stdout": stdout, "stderr": stderr}
        child = Child(words, folder=folder, environment=environment, guarded=True, **streams)
    except (OSError, ValueError) as error:
        return _Ended(CANNOT_START, f"The command could not be started: {error}")
    limit_ms = time_limit_ms(job)
    deadline = time.monotonic() + limit_ms / 1000
    with child:
        # Popen's own timeout polls, which would double the time of a short command.
        waiter = Thread(target=child.wait, daemon=True)
        waiter.start()
        while True:
            waiter.join(_POLL_SECONDS)
            if not waiter.is_alive():
                return _Ended(child.returncode if child.returncode >= 0 else 128 - child.returncode)
            if job.stop.is_set():
                child.stop(STOP_GRACE_SECONDS)
                raise Stopped
            if time.monotonic() > deadline:
                child.stop()
                return _Ended(TIMED_OUT, f"The command was stopped after {limit_ms:,.0f} ms.", timed_out=True)
            if _size(stdout) + _size(stderr) > MAX_LOG_BYTES:
                child.stop(grace=0)
                return _Ended(1, f"The command was stopped, as it printed over {MAX_LOG_BYTES:,} bytes.")


def _confined(job: Job, words: list[str], folder: Path) -> list[str]:
    """Put a command in the sandbox if a model wrote it, or chose its inputs. Without a sandbox it needs a yes."""
    options = job.options
    if options.access == "full" or not (options.planned or _part(job.definition, "metadata").get("planned")):
        return words
    problem = sandbox_problem()
    if not problem:
        return Sandbox(job.folder, job.run_dir, allow_network=options.allow_network).wrap(words, folder)
    if options.commands_approved:
        return words
    shown = shell_line(*words)
    message = f"A planned command needs a yes, as {problem} It is: {shown}"
    hint = f"To say yes, run `{command('task:run', job.run_id, job.effect_id)}`. {SANDBOX_HINT}"
    raise Pause("needs_answer", message, hint)


def _words(definition: dict[str, Any], settings: dict[str, Any]) -> list[str]:
    given = settings.get("args") or []
    arguments = [_text(word) for word in (given if isinstance(given, list) else [given])]
    if definition["kind"] == "node":
        return ["node", "--", _text(settings["entry"]), *arguments]
    script = _shell_text(definition)
    if not script:
        raise ValueError("the task has no `shell.command`.")
    if arguments:
        script = f"{script.rstrip()} {shlex.join(arguments)}"
    return [find_program("bash") or "sh", "-c", script]


def _shell_text(definition: dict[str, Any]) -> str | None:
    holders = (_part(definition, "shell"), definition, _part(definition, "metadata"))
    commands = (holder.get("command") for holder in holders)
    return next((text for text in commands if isinstance(text, str) and text.strip()), None)


def _io_variables(job: Job) -> dict[str, str]:
    """Write a `node` task's inputs, and return the variables that tell its script where to read and write."""
    if job.definition["kind"] != "node":
        return {}
    write_json(job.task_dir / "input.json", job.definition.get("inputs"), durable=False)
    variables = {"BABYSITTER_EFFECT_ID": job.effect_id, "BABYSITTER_INPUT_JSON": str(job.task_dir / "input.json")}
    if output := next(iter(_output_files(job, job.folder)), None):
        variables["BABYSITTER_OUTPUT_JSON"] = str(output)
    return variables


def _output_files(job: Job, folder: Path) -> dict[Path, object]:
    """Return where a script may take `io.outputJsonPath` to be, and what is there before it runs."""
    name = _part(job.definition, "io").get("outputJsonPath")
    if job.definition["kind"] != "node" or not isinstance(name, str) or not name:
        return {}
    return {base / name: _version(base / name) for base in (job.run_dir or folder, folder)}


def _structured(definition: dict[str, Any], file: Path, plain: dict[str, Any]) -> Any:
    """Return the JSON in `file`, checked against the task's schema."""
    schema = output_schema(definition)
    try:
        value = parse_json(read_bytes(file), "The command's output")
        check_result(definition, value)
    except BabysitterError:
        # Some schemas describe the plain result, and not what the command prints.
        required = schema.get("required") if isinstance(schema, dict) else None
        if not (isinstance(required, list) and required and all(str(name) in plain for name in required)):
            raise
        check_result(definition, plain)
        return plain
    return value


def _version(file: Path) -> object:
    try:
        status = file.stat()
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def _part(holder: dict[str, Any], name: str) -> dict[str, Any]:
    return holder[name] if isinstance(holder.get(name), dict) else {}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _tail(file: IO[bytes]) -> str:
    file.seek(max(0, _size(file) - KEPT_BYTES))
    return file.read(KEPT_BYTES).decode(errors="replace")
