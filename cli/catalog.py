"""Find an operation by its name, and import no module but its own."""

from __future__ import annotations

import json
import os
from functools import cache
from importlib import import_module
from typing import TypedDict

from ..api.declaration import OPERATIONS, Operation

INDEX_FILE = os.path.join(os.path.dirname(__file__), "index.json")
"""Generated from the declarations by `python3 dev.py docs`."""
COMPLETION_VARIABLE = "_BABYSITTER_COMPLETE"


class IndexedOperation(TypedDict):
    name: str
    module: str
    summary: str
    aliases: list[str]
    forAgents: bool


@cache
def listings() -> list[IndexedOperation]:
    with open(INDEX_FILE, "rb") as file:
        return json.load(file)


def find(name: str) -> Operation | None:
    if name.startswith("blueprints:"):
        name = name.replace("blueprints:", "plugin:", 1)
    for listing in listings():
        if name == listing["name"] or name in listing["aliases"]:
            return _load(listing)
    return None


def all_operations() -> list[Operation]:
    return [_load(listing) for listing in listings()]


def _load(listing: IndexedOperation) -> Operation:
    import_module(listing["module"])
    return OPERATIONS[listing["name"]]
