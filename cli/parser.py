"""Read a command line into an operation's arguments.

The standard library's optparse splits the words. Typer, whose own parser descends from it, would more than double the
time of a small command just by being imported, so it is loaded only for help and completion, in `help.py`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from optparse import OptionParser
from typing import Any, NamedTuple, NoReturn

from ..api.declaration import Arg, Operation, Parameter
from ..core import shell
from ..core.errors import BabysitterError
from ..core.text import did_you_mean
from .adapters import ADAPTERS

HELP_FLAGS = ("--help", "-h")
_TYPE_NAMES = {int: "a whole number", float: "a number"}


class Given(NamedTuple):
    flag: str
    """Empty for a positional argument."""
    value: Any


class CommandLine:
    """The flags and positional arguments of one command."""

    def __init__(self, operation: Operation) -> None:
        self.operation = ADAPTERS.apply(operation)
        self.parameters = [*self.operation.parameters(), _switch("as_json", "--json", "Print one JSON value.")]
        if operation.for_agents:
            self.parameters.append(_switch("brief", "--brief", "Print compact JSON, without bookkeeping."))
        self.parameters.append(_switch("verbose", "--verbose", "Show details on stderr."))

    def parse(self, words: Sequence[str]) -> dict[str, Any] | None:
        """Return the value of each parameter, or None if the words ask for help."""
        splitter = _Splitter(self)
        options, positional = splitter.parse_args(list(words))
        if options.help:
            return None
        for parameter in self.parameters:
            if parameter.arg.positional:
                count = len(positional) if parameter.many else 1
                splitter.given[parameter.name][:0] = [Given("", word) for word in positional[:count]]
                del positional[:count]
        if positional:
            raise self.refusal(f"{self.operation.name} does not take the argument {positional[0]!r}.")
        return {parameter.name: self.value(parameter, splitter.given[parameter.name]) for parameter in self.parameters}

    def value(self, parameter: Parameter, given: list[Given]) -> Any:
        """Return the one value that the parameter's spellings gave, or its default."""
        values = [self.converted(parameter, each) for each in given]
        if not values:
            if parameter.required:
                raise self.refusal(f"{_name(parameter)} is required.", code="missing_argument")
            return parameter.default
        if parameter.many:
            return values
        for other, value in zip(given[1:], values[1:], strict=True):
            if value != values[0]:
                message = f"{_as_typed(parameter, given[0])} and {_as_typed(parameter, other)} contradict each other."
                raise BabysitterError("usage_error", message, "Give only one.")
        return values[0]

    def converted(self, parameter: Parameter, given: Given) -> Any:
        subject = given.flag or metavar(parameter)
        if parameter.choices and given.value not in parameter.choices:
            raise self.refusal(f"{subject} must be one of {', '.join(parameter.choices)}, not {given.value!r}.")
        try:
            return parameter.type(given.value)
        except ValueError:
            raise self.refusal(f"{subject} must be {_TYPE_NAMES[parameter.type]}, not {given.value!r}.") from None

    def refusal(self, message: str, advice: str = "", code: str = "usage_error") -> BabysitterError:
        return BabysitterError(code, message, f"{advice}See `{shell.command(self.operation.name, '--help')}`.")


def flags(parameter: Parameter) -> tuple[str, ...]:
    if parameter.arg.flags or parameter.arg.positional:
        return parameter.arg.flags
    return (f"--{parameter.name.replace('_', '-')}",)


def metavar(parameter: Parameter) -> str:
    return parameter.arg.metavar or parameter.name.upper()


class _Splitter(OptionParser):
    """Collects what each flag gave, by parameter, and leaves the positional words."""

    def __init__(self, line: CommandLine) -> None:
        super().__init__(add_help_option=False)
        self.line = line
        self.given: dict[str, list[Given]] = {parameter.name: [] for parameter in line.parameters}
        self.allow_interspersed_args = not line.operation.takes_a_command
        self.add_option(*HELP_FLAGS, action="store_true")
        for parameter in line.parameters:
            for flag, constant in _spellings(parameter):
                kind = "string" if constant is None else None
                arguments = (parameter.name, constant)
                self.add_option(flag, action="callback", type=kind, callback=self._take, callback_args=arguments)

    def _take(self, _option: object, flag: str, text: str | None, _parser: object, name: str, constant: Any) -> None:
        self.given[name].append(Given(flag, constant if text is None else text))

    def _match_long_opt(self, opt: str) -> str:
        """Refuse an abbreviation, which optparse would expand: `--allow` must not pass for `--allow-code`."""
        if not self.has_option(opt):
            advice = did_you_mean(opt, [flag for each in self.line.parameters for flag, _ in _spellings(each)])
            raise self.line.refusal(f"{self.line.operation.name} has no flag {opt}.", advice)
        return opt

    def error(self, msg: str) -> NoReturn:
        raise self.line.refusal(f"{msg[0].upper()}{msg[1:]}.")


def _spellings(parameter: Parameter) -> Iterator[tuple[str, Any]]:
    """Yield each of the parameter's flags with the value that it stands for, or with None if a value follows it."""
    if parameter.arg.switches:
        yield from ((f"--{choice}", choice) for choice in parameter.arg.switches)
        return
    for flag in flags(parameter):
        on, _, off = flag.strip().partition("/")
        if on:
            yield on, True if parameter.type is bool else None
        if off:
            yield off, False


def _switch(name: str, flag: str, help: str) -> Parameter:
    return Parameter(name, Arg(help, flags=(flag,)), bool, (), many=False, required=False, default=False)


def _name(parameter: Parameter) -> str:
    """Return the parameter as an error names it: by its first flag, if it has one."""
    return next((flag for flag, _ in _spellings(parameter)), metavar(parameter))


def _as_typed(parameter: Parameter, given: Given) -> str:
    if parameter.type is bool or parameter.arg.switches:
        return given.flag
    return f"{given.flag} {given.value}".strip()
