"""Build the index of operations, which lets a command import only its own module."""

import json
import pkgutil
from importlib import import_module

from babysitter.api.declaration import OPERATIONS, Operation
from babysitter.cli.adapters import ADAPTERS

PACKAGES = ("babysitter.api", "babysitter.cli.commands")
FAMILIES = (
    *("skill", "process-library", "plugin", "process", "run", "task", "session", "hook", "harness", "instructions"),
    *("profile", "breakpoint", "scripts", "compression", "tokens", "cost", "daemon", "mcp", ""),
)
"""The text before a command's colon, in the order of `--help`."""


def family(operation: Operation) -> str:
    return operation.name.rpartition(":")[0]


def declared_operations() -> list[Operation]:
    for package in PACKAGES:
        for module in pkgutil.iter_modules(import_module(package).__path__):
            import_module(f"{package}.{module.name}")

    def place(operation: Operation) -> tuple[int, str, int]:
        function = operation.function
        return FAMILIES.index(family(operation)), function.__module__, function.__code__.co_firstlineno

    return sorted(OPERATIONS.values(), key=place)


def index_text() -> str:
    listings = [
        {
            "name": operation.name,
            "module": operation.function.__module__,
            "summary": ADAPTERS.apply(operation).paragraphs[0],
            "aliases": list(operation.aliases),
            "forAgents": operation.for_agents,
        }
        for operation in declared_operations()
    ]
    return "[\n" + ",\n".join(map(json.dumps, listings)) + "\n]\n"
