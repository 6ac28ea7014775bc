"""What the runner and a harness's record tell each other about one unattended call of the harness's program."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .paths import absolute
from .workspace import env_var, expand_home

Events = Iterator[dict[str, Any]]
_MENTION = re.compile(r"""(?<!\\)@["']?((?<=")[^"\n]+(?=")|[^\s\0@#,;!?()\[\]{}"'`\\]+)""")


@dataclass
class HeadlessCall:
    """A record reads the first fields, and adds what its program needs to the last ones."""

    prompt: str
    """It goes to the program's standard input."""
    folder: Path
    scratch: Path
    """An empty folder for files that the program is given or writes. The agent's task does not use it."""
    full_access: bool
    artifacts: Path | None
    """A further folder that the agent may write to."""
    allow_network: bool
    model: str | None
    base_url: str | None
    schema: dict[str, Any] | None
    """The answer's schema, if it describes an object and any validator would accept it."""
    sandbox_problem: Callable[[], str | None]
    """Returns why bubblewrap does not work here."""
    version: Callable[[], str | None]
    """Asks the program for its version, which is slow the first time."""

    arguments: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def add(self, *arguments: str) -> None:
        self.arguments += arguments

    def add_option(self, flag: str, value: str | Path | None) -> None:
        """Add the flag only if it has a value."""
        if value:
            self.add(flag, str(value))

    def escape_file_mentions(self) -> None:
        """Put a backslash before each `@PATH` that names a file, which the program would add to the prompt unasked."""

        def escaped(mention: re.Match[str]) -> str:
            names = {mention[1], mention[1].rstrip(".:>")}
            is_file = any(name and os.path.exists(self.folder / expand_home(name)) for name in names)
            return "\\" + mention[0] if is_file else mention[0]

        self.prompt = _MENTION.sub(escaped, self.prompt)

    def hide_from_dotenv(self, *names: str) -> None:
        """Keep a project's `.env` files from setting these variables, which they do only if they are not set yet."""
        folders = [folder for folder in (self.folder, *self.folder.parents) if folder != absolute("~")]
        files = [file for folder in folders for pattern in (".env*", ".gemini/.env") for file in folder.glob(pattern)]
        for file in filter(Path.is_file, files):
            with suppress(OSError):
                text = file.read_text(errors="replace")
                self.variables |= {name: env_var(name) for name in names if name in text}

    def warn_of_no_commands(self, title: str, cause: str = "it has no sandbox that we can turn on") -> None:
        self.warnings.append(f"{title} may edit files but not run commands, as {cause}. --access full allows them.")

    def warn_of_own_network_rules(self, title: str) -> None:
        if self.allow_network:
            self.warnings.append(f"--allow-network does not open {title}'s sandbox. Allow hosts in its own settings.")


@dataclass
class HeadlessOutcome:
    """What a record has read from its program's output. A figure that the program did not give stays None."""

    answer: str = ""
    error: str | None = None
    """Why the program says that it failed. The answer then counts only as partial output."""
    status: int | None = None
    """The HTTP status behind the error."""
    retry_after_ms: float | None = None
    refused_schema: bool = False
    """The program would not start with this schema."""
    broke_schema: bool = False
    """The program checked the answer itself, and gave up on it."""
    denied: list[str] = field(default_factory=list)
    model: str | None = None
    input_tokens: int | None = None
    """They include those read from a cache or written to it."""
    output_tokens: int | None = None
    cost_usd: float | None = None

    def add_tokens(self, usage: dict[str, Any] | None, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> None:
        """Add the counts that `usage` has under these keys."""
        if usage:
            self.input_tokens = (self.input_tokens or 0) + sum(usage.get(key) or 0 for key in inputs)
            self.output_tokens = (self.output_tokens or 0) + sum(usage.get(key) or 0 for key in outputs)

    def add_cost(self, dollars: float | None) -> None:
        """Add a cost. Programs report 0 for a model whose price they do not know, so that adds nothing."""
        if dollars:
            self.cost_usd = (self.cost_usd or 0) + dollars

    def deny(self, tool: str, arguments: object = None) -> None:
        """Note a refused call of a tool, with the command or the file that it was for."""
        named = arguments if isinstance(arguments, dict) else {}
        subjects = map(named.get, ("command", "file_path", "filePath", "path", "url"))
        subject = next(filter(None, subjects), None)
        self.denied.append(f"{tool}: {subject}" if subject else tool)


def json_objects(text: str) -> Events:
    """Yield each JSON object that starts a line. Programs print notices between them, and spread some over lines."""
    # Antigravity leaves line breaks in its strings unescaped.
    decoder, end = json.JSONDecoder(strict=False), 0
    for start in re.finditer(r'(?m)^\{\s*"', text):
        if start.start() >= end:
            try:
                value, end = decoder.raw_decode(text, start.start())
            except (ValueError, RecursionError):
                continue
            yield value
