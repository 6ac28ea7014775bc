"""Execute a `shell` or `node` task, and report what really happened."""

from __future__ import annotations

import json
import shlex
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from ...core.errors import BabysitterError
from ...core.files import parse_json, read_bytes, write_json
from ...core.process import find_program
from ...core.shell import command, shell_line
from ...core.workspace import expand_home
from ...journal.storage.schemas import check_result, output_schema
from ..definitions import part, shell_text
from ..job import Job, Pause, Stopped, TaskResult, time_limit_ms
from .children import LOG_NAMES, TaskChild, child_environment

KEPT_BYTES = 2**20
MAX_LOG_BYTES = 2**30
TIMED_OUT = 124
CANNOT_START = 127
_AWAIT_GUARD = "read -r _ || exit; exec </dev/null; "
"""The shell waits for a line, which comes once it is guarded. Guarding any other child takes a slow fork."""


def run_command(job: Job, ask_agent: Callable[[Job], TaskResult]) -> TaskResult:
    """Run the task's command. `ask_agent` gets the output that does not fit the schema, if the task names an agent."""
    definition = job.definition
    settings = definition | part(definition, definition["kind"])
    folder = job.folder / expand_home(_text(settings.get("cwd") or "."))
    outputs = _output_files(job, folder)
    value = _run(job, settings, folder)
    if not value["success"]:
        return TaskResult("ok", value)
    written = next((file for file, before in outputs.items() if _version(file) != before), None)
    if not (written or output_schema(definition) or settings.get("parseOutput") == "json"):
        return TaskResult("ok", value)
    try:
        return TaskResult("ok", _structured(definition, written or job.task_dir / LOG_NAMES[0], value))
    except BabysitterError as error:
        if error.code == "unusable_schema":
            raise
        if part(definition, "agent") and not part(definition, "metadata").get("executedOnly"):
            for_agent = {"kind": "agent", "outputSchema": output_schema(definition), "commandOutput": value}
            return ask_agent(job._replace(definition=definition | for_agent))
        return TaskResult("error", {"name": "invalid_result", "message": error.message, "data": value | error.details})


def _run(job: Job, settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Return the plain result."""
    environment = child_environment() | _io_variables(job)
    environment |= {name: _text(value) for name, value in part(settings, "env").items() if value is not None}
    limit_ms, is_shell = time_limit_ms(job), job.definition["kind"] == "shell"
    stdin = PIPE if is_shell else DEVNULL
    for name in LOG_NAMES:
        (job.task_dir / name).write_bytes(b"")
    try:
        words = _confined(job, _words(job.definition, settings), folder)
        child = TaskChild(words, job.task_dir, piped=is_shell, folder=folder, environment=environment, stdin=stdin)
    except (OSError, ValueError) as error:
        return _result(CANNOT_START, ["", ""], f"The command could not be started: {error}")
    if child.stdin:
        with suppress(OSError), child.stdin:
            child.stdin.write(b"\n")
    cut_off = child.finish(limit_ms / 1000, MAX_LOG_BYTES, job.stop)
    printed = child.printed(KEPT_BYTES)
    if cut_off == "stop":
        raise Stopped
    if cut_off == "time":
        return _result(TIMED_OUT, printed, f"The command was stopped after {limit_ms:,.0f} ms.") | {"timedOut": True}
    if cut_off == "output":
        return _result(1, printed, f"The command was stopped, as it printed over {MAX_LOG_BYTES:,} bytes.")
    code = child.returncode if child.returncode >= 0 else 128 - child.returncode
    expected = settings.get("expectedExitCode")
    if str(code) != _text(0 if expected is None else expected):
        return _result(code, printed, f"The command exited with {code}.")
    return _result(code, printed, None)


def _result(exit_code: int, printed: list[str], problem: str | None) -> dict[str, Any]:
    result = {"success": not problem, "exitCode": exit_code, "stdout": printed[0], "stderr": printed[1]}
    return result | {"error": problem, "timedOut": False} if problem else result


def _confined(job: Job, words: list[str], folder: Path) -> list[str]:
    """Put a command in the sandbox if a model wrote it, or chose its inputs. Without a sandbox it needs a yes."""
    options = job.options
    if options.access == "full" or not (options.planned or part(job.definition, "metadata").get("planned")):
        return words
    from ..sandbox import SANDBOX_HINT, Sandbox, sandbox_problem

    problem = sandbox_problem()
    if not problem:
        return Sandbox(job.folder, job.run_dir, allow_network=options.allow_network).wrap(words, folder)
    if options.commands_approved:
        return words
    shown = shell_line(*(word.removeprefix(_AWAIT_GUARD) for word in words))
    message = f"A planned command needs a yes, as {problem} It is: {shown}"
    hint = f"To say yes, run `{command('task:run', job.run_id, job.effect_id)}`. {SANDBOX_HINT}"
    raise Pause("needs_answer", message, hint)


def _words(definition: dict[str, Any], settings: dict[str, Any]) -> list[str]:
    given = settings.get("args") or []
    arguments = [_text(word) for word in (given if isinstance(given, list) else [given])]
    if definition["kind"] == "node":
        return ["node", "--", _text(settings["entry"]), *arguments]
    script = shell_text(definition)
    if not script:
        raise ValueError("the task has no `shell.command`.")
    if arguments:
        script = f"{script.rstrip()} {shlex.join(arguments)}"
    return [find_program("bash") or "sh", "-c", _AWAIT_GUARD + script]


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
    name = part(job.definition, "io").get("outputJsonPath")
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


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
