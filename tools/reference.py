"""Write docs/reference/, the index of operations and the native bundles from the code: `python3 dev.py docs`."""

import ast
import inspect
import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from importlib import import_module
from itertools import groupby, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from babysitter.api.declaration import Operation
from babysitter.api.health import CHECKS
from babysitter.api.settings import show_settings
from babysitter.cli.help import Command
from babysitter.cli.mcp.tool import Tool
from babysitter.core.workspace import workspace
from tools import result_types
from tools.bundles import bundle_texts, stale_files
from tools.index import declared_operations, family, index_text
from tools.result_types import ROOT, linked

GENERATED = "Generated from the code by `python3 dev.py docs`."
PUBLIC_MODULES = (
    *("skills", "libraries", "library_pins", "library_checks", "processes", "bundles"),
    *("marketplaces", "plugins", "plugin_upkeep", "plugin_checks"),
    *(
        "runs",
        "tasks",
        "runner",
        "workers",
        "sessions",
        "session_checks",
        "hooks",
        "harnesses",
        "instructions",
        "profiles",
    ),
    *("breakpoints", "scripts", "logs", "health", "settings", "cleanup", "doctor", "upkeep"),
    "compression",
    *("upkeep_runs", "planning", "daemon"),
)


def pages() -> dict[Path, str]:
    parts = {
        "commands.md": command_page(),
        "mcp-tools.md": tool_page(),
        "python-api.md": api_page(),
        "results.md": result_page(),
        "errors.md": error_page(),
        "settings.md": settings_page(),
    }
    texts = {ROOT / "docs" / "reference" / name: "\n\n".join(blocks) + "\n" for name, blocks in parts.items()}
    return texts | {ROOT / "cli" / "index.json": index_text()} | bundle_texts(ROOT)


def table(heading: list[str], rows: list[list[str]]) -> str:
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def command_page() -> Iterator[str]:
    yield f"# Commands\n\n{GENERATED} [Using the command line](../cli.md) has the rules that they share."
    for title, operations in groupby(declared_operations(), key=family):
        yield f"## {title or 'Other commands'}"
        for operation in operations:
            yield from command_section(operation)


def command_section(operation: Operation) -> Iterator[str]:
    command = Command(operation)
    yield f"### {operation.name}"
    yield from command.operation.paragraphs
    if operation.aliases:
        yield "Also " + ", ".join(f"`{alias}`" for alias in operation.aliases) + "."
    yield f"```sh\n{f'babysitter {operation.name} {operation.example}'.rstrip()}\n```"
    if rows := [flag_row(each) for each in command.params if each.name not in ("as_json", "brief", "verbose")]:
        yield table(["Argument", "Meaning"], rows)
    if (result := result_of(operation.function)) != "None":
        yield f"Result: {linked(result, 'results.md')}."


def flag_row(parameter: Any) -> list[str]:
    choices = "|".join(map(str, getattr(parameter.type, "choices", ())))
    if parameter.param_type_name == "argument":
        spelling = choices or (parameter.metavar or parameter.name).upper()
    else:
        value = "" if parameter.is_flag else f" {choices or parameter.metavar or 'VALUE'}"
        spelling = ", ".join([*parameter.opts, *parameter.secondary_opts]) + value
    return [f"`{spelling}`", parameter.help + (" Required." if parameter.required else "")]


def tool_page() -> Iterator[str]:
    yield f"# MCP tools\n\n{GENERATED} [The MCP server](../mcp.md) is the introduction."
    yield "Required arguments are bold. Those in brackets are accepted, but left out of `tools/list` to keep it short."
    rows = []
    for operation in declared_operations():
        if operation.for_agents or operation.tool:
            tool = Tool(operation)
            link = f"[{operation.name}](commands.md#{operation.name.replace(':', '')})"
            arguments = ", ".join(tool_argument(key, parameter) for key, parameter in tool.parameters.items())
            rows.append([f"`{tool.name}`", link, tool.operation.effect, arguments])
    yield table(["Tool", "Command", "Effect", "Arguments"], rows)


def tool_argument(key: str, parameter: Any) -> str:
    if parameter.required:
        return f"**{key}**"
    return f"({key})" if parameter.arg.rare else key


def api_page() -> Iterator[str]:
    yield f"# Python API reference\n\n{GENERATED} [The Python API](../python-api.md) is the introduction."
    for name in PUBLIC_MODULES:
        module = import_module(f"babysitter.api.{name}")
        yield f"## babysitter.api.{name}"
        yield inspect.getdoc(module) or ""
        for function in public_functions(module):
            yield f"### {name}.{function.__name__}"
            yield f"`{signature(function)}` returns {linked(result_of(function), 'results.md')}."
            yield inspect.getdoc(function) or ""


def result_page() -> Iterator[str]:
    yield f"# Results\n\n{GENERATED} `--json` and the Python API give these. A field with `?` may be absent."
    modules = [import_module(f"babysitter.api.{name}") for name in PUBLIC_MODULES]
    functions = [function for module in modules for function in public_functions(module)]
    functions += [operation.function for operation in declared_operations()]
    yield from result_types.sections(map(result_of, functions))


def settings_page() -> Iterator[str]:
    yield f"# Settings and health checks\n\n{GENERATED} [Health and settings](../health.md) is the introduction."
    with TemporaryDirectory() as home, workspace(home, {"HOME": home, "USERPROFILE": home}):
        settings = [each for each in show_settings()["values"] if "envVar" in each]
    rows = []
    for setting in settings:
        default = str(setting["value"]).replace(home, "~").replace(os.sep, "/")
        default = {"None": "", "False": "", "True": "true"}.get(default, default)
        rows.append([f"`{setting['envVar']}`", default and f"`{default}`", setting["description"]])
    yield table(["Variable", "Default", "Meaning"], rows)
    yield table(["Check", "Passes when"], [[f"`{name}`", description] for name, description, _ in CHECKS])


def error_page() -> Iterator[str]:
    yield f"# Error codes\n\n{GENERATED} [Errors](../cli.md#errors) says where a code appears."
    codes = defaultdict(list)
    for source in result_types.sources():
        nodes = sorted(filter(is_message_or_error, ast.walk(source)), key=lambda node: node.lineno)
        for before, node in pairwise([None, *nodes]):
            if isinstance(node, ast.Call):
                is_named = isinstance(node.args[1], ast.Name) and isinstance(before, ast.Assign)
                codes[node.args[0].value] += message_patterns(before.value if is_named else node.args[1])
    rows = [[f"`{code}`", min(codes[code], key=len, default="")] for code in sorted(codes, key=str.lower)]
    yield table(["Code", "One of its messages"], rows)


def is_message_or_error(node: ast.AST) -> bool:
    if isinstance(node, ast.Assign):
        return getattr(node.targets[0], "id", "") in ("message", "cause")
    is_error = isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("BabysitterError", "GitError")
    return is_error and isinstance(node.args[0], ast.Constant)


def message_patterns(message: ast.expr) -> list[str]:
    """Return a message with `…` for each value in it, if it is written where the error is raised."""
    parts = message.values if isinstance(message, ast.JoinedStr) else [message]
    text = "".join(part.value if isinstance(part, ast.Constant) else "…" for part in parts)
    return [" ".join(text.split()).replace("`", "")] if len(text.split()) > 3 else []


def public_functions(module: Any) -> list[Callable[..., Any]]:
    own = [name for name, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__]
    values = [getattr(module, name) for name in getattr(module, "__all__", own) if not name.startswith("_")]
    return [value for value in values if inspect.isfunction(value)]


def definition_of(function: Callable[..., Any]) -> Any:
    return ast.parse(inspect.cleandoc("\n" + inspect.getsource(function))).body[0]


def result_of(function: Callable[..., Any]) -> str:
    return ast.unparse(definition_of(function).returns)


def signature(function: Callable[..., Any]) -> str:
    """Spell the parameters as the source does, less their help, so that the page is the same under every Python."""
    definition = definition_of(function)
    for parameter in (*definition.args.args, *definition.args.kwonlyargs):
        parameter.annotation = ast.Name(result_types.plain(ast.unparse(parameter.annotation)))
    return f"{definition.name}({ast.unparse(definition.args)})"


if __name__ == "__main__":
    for path in stale_files(ROOT):
        path.unlink()
    for path, text in pages().items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8", newline="\n")
