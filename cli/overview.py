"""The list of commands behind `--help` and `--help-human`."""

from __future__ import annotations

from ..core import shell
from .catalog import listings
from .output import Table, print_json, print_text

_FIRST_STEPS = (
    (("process-library:clone",), "Get the official library."),
    (("harness:install-plugin", "HARNESS"), "Connect a coding agent."),
    (("harness:call", "--prompt", "TASK"), "Do a task headless."),
    (("observe",), "Watch runs in a browser."),
    (("health",), "Check the set-up."),
)


def print_overview(*, for_operators: bool, as_json: bool) -> None:
    shown = [listing for listing in listings() if for_operators or listing["forAgents"]]
    if as_json:
        print_json({"commands": [{key: each[key] for key in ("name", "summary", "aliases")} for each in shown]})
        return
    print_text(
        [
            "Usage: babysitter COMMAND [ARGUMENTS] [--json]\n",
            "Find and run processes, and manage plugins, for coding agents.\n",
            Table(("Command", "What it does"), [(listing["name"], listing["summary"]) for listing in shown]),
            # Last, as a terminal shows the end of a long list.
            "\nTo get started:",
            *(f"  {shell.command(*words):<43}{job}" for words, job in _FIRST_STEPS),
            f"\n`{shell.command('COMMAND', '--help')}` shows a command's flags and an example.",
            "" if for_operators else f"`{shell.command('--help-human')}` adds the commands for operators.",
        ]
    )
