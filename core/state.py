"""JSON state files: what a damaged one, or one from a newer release, tells the user."""

from __future__ import annotations

import os
import shlex
from pathlib import Path
from typing import Any

from .errors import BabysitterError
from .files import read_json
from .shapes import shape_problem


def read_state(path: Path, then: str, shape: Any, newest: int | None = None) -> Any:
    """Return the object in `path`, checked against the `TypedDict` `shape`, or None if there is no file.

    Change that object and write it back, so that unknown keys survive. `then` says what restores the state once a
    damaged file is set aside. A `version` above `newest` is refused first.
    """
    try:
        value = read_json(path)
    except FileNotFoundError:
        return None
    except BabysitterError as error:
        raise BabysitterError("damaged_state", error.message, _repair(path, then), file=str(path)) from None
    if not isinstance(value, dict):
        raise damaged(path, "it does not hold a JSON object", then)
    if newest and isinstance(version := value.get("version"), int | float) and version > newest:
        raise from_newer_release(path, version)
    if cause := shape_problem(value, shape):
        raise damaged(path, cause, then)
    return value


def present(fields: dict[str, Any]) -> dict[str, Any]:
    """Stored files and results leave out what is absent."""
    return {name: value for name, value in fields.items() if value is not None}


def damaged(path: Path, cause: str, then: str) -> BabysitterError:
    return BabysitterError("damaged_state", f"{path} is damaged: {cause}.", _repair(path, then), file=str(path))


def from_newer_release(path: Path, version: object) -> BabysitterError:
    return BabysitterError(
        "newer_format",
        f"{path} has format {version!r}, which this release of babysitter does not know.",
        "Upgrade babysitter. The file was left as it is.",
        file=str(path),
    )


def _repair(path: Path, then: str) -> str:
    return f"Correct the file, or set it aside with `{set_aside(path)}`, then {then}."


def set_aside(path: Path) -> str:
    """The command that moves `path` to a free name beside it."""
    kept, number = f"{path}.damaged", 1
    while os.path.lexists(kept):
        number += 1
        kept = f"{path}.damaged{number}"
    return shlex.join(["mv", str(path), kept])
