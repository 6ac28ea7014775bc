"""The one error type that users see."""

from __future__ import annotations

from typing import Any

from .text import mask_credentials


class BabysitterError(Exception):
    """A failure with a stable `code`, a `message` that names its subject and cause, and a `hint` with the next step.

    `details` become further keys of the JSON error.
    """

    def __init__(self, code: str, message: str, hint: str, **details: Any) -> None:
        self.code = code
        self.message = mask_credentials(message)
        self.hint = mask_credentials(hint)
        self.details = details
        super().__init__(self.message)

    def to_json(self) -> dict[str, Any]:
        return {"error": self.code, "message": self.message, "hint": self.hint, **self.details}


def extra_hint(extra: str) -> str:
    """Say how to install one of our optional parts."""
    commands = f"`pip install '.[{extra}]'` or `uv tool install '.[{extra}]'`"
    return f"Install babysitter with its extra `{extra}`: in its checkout, {commands}."


def check_limit(limit: int | None) -> None:
    if limit is not None and limit < 1:
        raise BabysitterError("usage_error", f"--limit is {limit}.", "Give a --limit of 1 or more.")
