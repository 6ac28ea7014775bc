"""Numbers that come from the environment."""

from __future__ import annotations

from .errors import BabysitterError
from .workspace import current_environment

# These are here so that `configure` can show them without importing httpx or the runner.
HTTP_TIMEOUT_SECONDS = 10
HEARTBEAT_SECONDS = 20


def seconds(variable: str, default: float) -> float:
    text = current_environment().get(variable)
    if not text:
        return default
    try:
        if 0 < float(text) < 10**6:
            return float(text)
    except ValueError:
        pass
    raise BabysitterError(
        "invalid_setting", f"{variable} is {text!r}.", "Set it to a number of seconds above 0, or unset it."
    )
