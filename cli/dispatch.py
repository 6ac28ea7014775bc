"""Run one command line. Every failure leaves through here."""

from __future__ import annotations

import io
import json
import sys
from contextlib import redirect_stdout, suppress
from importlib import import_module
from typing import Any

from ..api.declaration import Operation, parameter_names
from ..core import report, shell
from ..core.errors import BabysitterError
from ..core.failures import as_error
from ..core.text import did_you_mean
from ..core.workspace import env_var
from . import catalog
from .output import TerminalReporter, Text, print_json, print_text
from .parser import CommandLine

_ALIASES = {"--version": "version", "-v": "version"}
_FRAME_FLAGS = ("--json", "--brief", "--verbose")


def run(arguments: list[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would write to a pipe in its local code page, where agents expect UTF-8.
            stream.reconfigure(encoding="utf-8" if sys.platform == "win32" else None, errors="backslashreplace")
    call = Invocation(arguments)
    try:
        with report.reporting_to(call.reporter):
            status = call.run()
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        return 141
    except Exception as error:
        with suppress(OSError):
            call.fail(error)
        return 1
    return status


class Invocation:
    def __init__(self, arguments: list[str]) -> None:
        self.arguments = arguments
        # A guess, so that a usage error is JSON too. The parser has the last word.
        self.as_json = "--json" in arguments or "--brief" in arguments
        self.brief = False
        self.reporter = TerminalReporter()
        self.operation: Operation | None = None

    def run(self) -> int:
        if instruction := env_var(catalog.COMPLETION_VARIABLE):
            from .commands.completion import answer_shell

            return answer_shell(instruction)
        name = next((word for word in self.arguments if word not in _FRAME_FLAGS), "--help")
        rest = list(self.arguments)
        with suppress(ValueError):
            rest.remove(name)
        if name == "help" and any(not word.startswith("-") for word in rest):
            return Invocation([*rest, "--help"]).run()
        if name in ("help", "--help", "-h", "--help-human"):
            from .overview import print_overview

            print_overview(for_operators="--help-human" in self.arguments, as_json=self.as_json)
            return 0
        self.operation = catalog.find(_ALIASES.get(name, name))
        if not self.operation:
            raise _unknown_command(name, rest)

        line = CommandLine(self.operation)
        arguments = line.parse(rest)
        if arguments is None:
            from .help import Command

            print(Command(self.operation).help_page())
            return 0
        self.brief, self.reporter.verbose = arguments.pop("brief", False), arguments.pop("verbose")
        self.as_json = arguments.pop("as_json") or self.brief
        self.reporter.may_ask = not self.as_json
        return self.perform(line.operation, arguments)

    def perform(self, operation: Operation, arguments: dict[str, Any]) -> int:
        result = operation.call(arguments)
        if isinstance(result, int | None):
            # The operation has printed for itself.
            return result or 0
        if self.brief and (shorter := _brief(operation, result, arguments)) is not None:
            print(json.dumps(shorter, separators=(",", ":")))
        elif self.as_json:
            print_json(result)
        else:
            print_text(_render(operation, result, arguments))
            if arguments.get("next"):
                from .render.runs import next_step

                print_text(next_step(result, arguments.get("run") or result["runId"]))
        return int(operation.exit_code(result)) if operation.exit_code else 0

    def fail(self, cause: Exception) -> None:
        operation, error = self.operation, as_error(cause)
        body = error.to_json()
        if operation and operation.failure_code and error.code not in ("missing_argument", "usage_error"):
            body |= {"error": operation.failure_code, "reason": error.code}
        if self.as_json and operation and operation.owns_stdout:
            with redirect_stdout(sys.stderr):
                print_json(body)
            return
        self.reporter.say("error", error.message)
        self.reporter.say("hint", error.hint)
        if self.as_json:
            print_json(body)
        sys.stdout.flush()


def _brief(operation: Operation, result: Any, arguments: dict[str, Any]) -> Any:
    from ..api.brief import brief_result

    return brief_result(operation.name, result, arguments)


def _render(operation: Operation, result: Any, arguments: dict[str, Any]) -> Text:
    """Call the function's namesake in `render/`, with the result and any of the call's arguments that it names."""
    module = operation.function.__module__.rpartition(".")[2]
    renderer = getattr(import_module(f".render.{module}", __package__), operation.function.__name__)
    _, *wanted = parameter_names(renderer)
    return renderer(result, **{name: arguments[name] for name in wanted})


def _unknown_command(name: str, rest: list[str]) -> BabysitterError:
    names = [listing["name"] for listing in catalog.listings()]
    spaced = f"{name}:{rest[0]}" if rest else ""
    same_verb = [known for known in names if known.partition(":")[2] == name]
    if spaced in names:
        suggestion = f"Did you mean {spaced}? "
    elif same_verb:
        suggestion = f"Did you mean {' or '.join(same_verb)}? "
    else:
        suggestion = did_you_mean(name, names)
    hint = f"{suggestion}`{shell.command('--help-human')}` lists every command."
    return BabysitterError("unknown_command", f"There is no command {name!r}.", hint)
