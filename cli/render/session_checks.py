"""The checks of a session as one line of `key=value` pairs."""

from typing import Any

from .sessions import line_for

check_iteration = line_for("check-iteration")
read_last_message = line_for("last-message")
iteration_message = line_for("iteration-message")
whoami = line_for("whoami")


def clean_up_sessions(result: dict[str, Any]) -> str:
    return line_for("cleanup")({"deactivated": len(result["statesDeactivated"]), **result})
