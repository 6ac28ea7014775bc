"""Declare a function as an operation. Its command, its MCP tool and its reference entry all come from that."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, Unpack, get_args, get_origin

Function = TypeVar("Function", bound=Callable[..., Any])


class Arg(NamedTuple):
    """Offer a parameter to the front ends, as in `Annotated[bool, Arg("Change nothing.")]`.

    A parameter without one is for Python callers only.
    """

    help: str
    metavar: str | None = None
    positional: bool = False
    flags: tuple[str, ...] = ()
    """Its spellings. The default is its name with dashes, or none if it is positional. A pair is `--on/--off`."""
    switches: Mapping[str, str] = {}
    """The help for each choice of a `Literal` that is spelled as flags, such as `--project` and `--global`."""
    key: str | None = None
    """Its name in an MCP tool. The default is its name in camel case."""
    rare: bool = False
    """An MCP tool accepts it but does not list it, which keeps the tool list short."""


class Parameter(NamedTuple):
    name: str
    arg: Arg
    type: type
    """`str`, `int`, `float` or `bool`."""
    choices: tuple[str, ...]
    many: bool
    required: bool
    default: Any


class Operation(NamedTuple):
    name: str
    function: Callable[..., Any]
    effect: Literal["reads", "adds", "destroys"]
    """What it may do to the user's state. Filling a cache counts as reading."""
    example: str = ""
    """The arguments of one command line."""
    for_agents: bool = False
    """`--help` lists it, and it is an MCP tool."""
    tool: bool | str = False
    """True makes an MCP tool of an operator's command too. Text also gives the tool another name."""
    aliases: tuple[str, ...] = ()
    repeatable: bool = False
    """A second call changes nothing more."""
    remote: bool = False
    """It may use the network."""
    pages: tuple[str, ...] = ()
    """The result's lists, which MCP gives a page at a time. A result that is itself a list goes under the first."""
    exit_code: Callable[[Any], int] | None = None
    """The command's exit code for a result. The default is 0."""
    failure_code: str | None = None
    """The fixed `error` that callers of this command expect. The error's own code then goes in `reason`."""
    owns_stdout: bool = False
    """Errors stay off stdout, which speaks a protocol."""
    takes_a_command: bool = False
    """Every word from the first positional one on belongs to another program."""
    fixed: Mapping[str, Any] = {}
    """Arguments that this operation always passes, where one function serves several."""
    help: str | None = None
    """The default is the function's docstring."""
    adapter: Callable[..., Any] | None = None
    """One front end's wrapper, called as `adapter(function, **arguments)`. Its own `Arg`s add to the function's."""
    without: tuple[str, ...] = ()
    """The function's parameters that the adapter does not offer."""

    @property
    def paragraphs(self) -> list[str]:
        """Return the help. The first paragraph is the summary, and an MCP tool's description ends after the second."""
        text = self.help or self.function.__doc__ or ""
        return [" ".join(paragraph.split()) for paragraph in text.strip().split("\n\n")]

    def parameters(self) -> list[Parameter]:
        offered = _parameters(self.function)
        if self.adapter:
            offered |= _parameters(self.adapter)
        return [parameter for name, parameter in offered.items() if name not in (*self.without, *self.fixed)]

    def call(self, arguments: Mapping[str, Any]) -> Any:
        if self.adapter:
            return self.adapter(self.function, **self.fixed, **arguments)
        return self.function(**self.fixed, **arguments)


OPERATIONS: dict[str, Operation] = {}
"""Those whose modules have been imported."""


def operation(name: str, effect: Literal["reads", "adds", "destroys"], **facts: Any) -> Callable[[Function], Function]:
    """Declare the function as the operation `name`. `facts` are further fields of `Operation`."""

    def declare(function: Function) -> Function:
        OPERATIONS[name] = Operation(name, function, effect, **facts)
        return function

    return declare


class Adapters:
    """One front end's adapters, by operation."""

    def __init__(self) -> None:
        self._changes: dict[str, dict[str, Any]] = {}

    def adapts(self, *names: str, **facts: Any) -> Callable[[Function], Function]:
        """Declare the function as the `adapter` of these operations. `facts` replace fields of theirs."""

        def declare(adapter: Function) -> Function:
            self._changes |= {name: {"adapter": adapter, **facts} for name in names}
            return adapter

        return declare

    def apply(self, declared: Operation) -> Operation:
        return declared._replace(**self._changes.get(declared.name, {}))


def parameter_names(function: Callable[..., Any]) -> tuple[str, ...]:
    """Return the names of a plain function's parameters. Importing `inspect` would slow every command by a sixth."""
    code = function.__code__
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def _parameters(function: Callable[..., Any]) -> dict[str, Parameter]:
    positional = parameter_names(function)[: function.__code__.co_argcount]
    defaults = dict(zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False))
    defaults |= function.__kwdefaults__ or {}
    found = {}
    for name, annotation in function.__annotations__.items():
        if name == "return":
            # The result's type is imported only for the type checker, so `get_type_hints` would fail on it.
            continue
        hint = eval(annotation, function.__globals__)
        if get_origin(hint) is Unpack:
            # A TypedDict of flags that several operations share. None of them has a default.
            [shared] = get_args(hint)
            found |= {flag: _parameter(flag, hint, False, None) for flag, hint in shared.__annotations__.items()}
        elif get_origin(hint) is Annotated:
            found[name] = _parameter(name, hint, name not in defaults, defaults.get(name))
    return found


def _parameter(name: str, hint: Any, required: bool, default: Any) -> Parameter:
    kind, arg = get_args(hint)[0], get_args(hint)[-1]
    if get_origin(kind) in (Union, UnionType):
        # Front ends offer the first type. The others, such as paths and bytes, are for Python callers.
        kind = next(choice for choice in get_args(kind) if choice is not NoneType)
    many = get_origin(kind) in (list, Sequence)
    if many:
        kind = get_args(kind)[0]
    if get_origin(kind) is Literal:
        return Parameter(name, arg, str, get_args(kind), many, required, default)
    return Parameter(name, arg, kind, (), many, required, default)
