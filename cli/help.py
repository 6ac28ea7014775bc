"""Describe a command to typer, which writes its help and completes its flags."""

from __future__ import annotations

from typing import Any

from typer import Context
from typer._types import TyperChoice
from typer.core import TyperArgument, TyperCommand, TyperOption

from ..api.declaration import Operation, Parameter
from ..core import shell
from .parser import HELP_FLAGS, CommandLine, flags, metavar


class Command(TyperCommand):
    def __init__(self, operation: Operation) -> None:
        line = CommandLine(operation)
        self.operation = line.operation
        super().__init__(
            operation.name,
            params=[row for parameter in line.parameters for row in _rows(parameter)],
            help="\n\n".join(self.operation.paragraphs),
            # `\b` keeps the example on one line.
            epilog=f"\b\nExample:\n  {shell.command(operation.name)} {operation.example}".rstrip(),
            context_settings={"help_option_names": HELP_FLAGS, "max_content_width": 110},
            rich_markup_mode=None,
        )

    def help_page(self) -> str:
        return Context(self, info_name=shell.command(self.operation.name), **self.context_settings).get_help()


def _rows(parameter: Parameter) -> list[Any]:
    """Return the typer parameters that can give `parameter` its value."""
    arg = parameter.arg
    if arg.switches:
        return [
            TyperOption(param_decls=[f"{parameter.name}_{choice}", f"--{choice}"], is_flag=True, help=help)
            for choice, help in arg.switches.items()
        ]
    if not arg.positional:
        return [_option(parameter, parameter.name, arg.help, parameter.required)]
    required, shown = parameter.required and not arg.flags, metavar(parameter)
    argument = TyperArgument(
        param_decls=[parameter.name],
        type=_type(parameter),
        required=required,
        nargs=-1 if parameter.many else 1,
        metavar=shown if required else f"[{shown}]",
        help=arg.help,
    )
    if arg.flags:
        return [argument, _option(parameter, f"{parameter.name}_flag", f"The same as {shown}.", required=False)]
    return [argument]


def _option(parameter: Parameter, name: str, help: str, required: bool) -> TyperOption:
    if parameter.type is bool:
        return TyperOption(param_decls=[name, *flags(parameter)], is_flag=True, default=parameter.default, help=help)
    return TyperOption(
        param_decls=[name, *flags(parameter)],
        type=_type(parameter),
        required=required,
        multiple=parameter.many,
        metavar=parameter.arg.metavar,
        help=f"{help} [default: {parameter.default}]" if parameter.default else help,
    )


def _type(parameter: Parameter) -> Any:
    return TyperChoice(parameter.choices) if parameter.choices else parameter.type
