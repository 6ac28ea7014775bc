"""What babysitter needs to know about a harness.

Every hook call loads all the records, so they are plain classes that import nothing heavy.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..paths import absolute
from ..workspace import env_var

if TYPE_CHECKING:
    from ..headless import Events, HeadlessCall, HeadlessOutcome

Places = tuple[str, ...]
"""Paths that start with `~/` are the user's, and the others are in a project. We write to the first of each kind."""
COMMON_HOOK_EVENTS = {name: name for name in ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop")}
Shorten = Callable[[str, str, int | None], str]
"""It takes an output, its command line and its exit code, and returns the text to show."""


class Harness:
    """A subclass sets the fields that have no default, and overrides whatever else its harness does differently."""

    name: str
    title: str
    aliases: tuple[str, ...] = ()

    # Its program.
    programs: tuple[str, ...]
    installer: str
    windows_installer: str | None = None

    # How the runner gives its program a task.
    headless_program = ""
    """It is empty if the runner cannot use this harness."""
    login_hint = ""
    server_setting = ""
    """If it takes no base URL from us: a clause that says what a person does instead."""

    def prepare_headless(self, call: HeadlessCall) -> None:
        """Add the arguments and variables with which it does the prompt on its standard input, and then exits."""
        raise NotImplementedError

    def read_headless(self, events: Events, stderr: str, call: HeadlessCall, outcome: HeadlessOutcome) -> None:
        """Fill in `outcome` from the JSON objects that it printed."""
        raise NotImplementedError

    # Its folders.
    config: Places
    """What shows that a person has used it."""
    skills: Places
    agents: Places = ()
    home_variable = ""
    home_prefixes: tuple[str, ...] = ()
    """The value of `home_variable` replaces the first of these that a user's path starts with."""
    search_order = 100
    """Of two skills with one name, the one in the folder of the harness with the lower number is found first."""

    def paths(self, places: Places, project: Path | None) -> list[Path]:
        """Return those of `places` that are in `project`, or the user's own if it is None."""
        if project:
            return [project / place for place in places if not place.startswith("~")]
        return [self._user_path(place) for place in places if place.startswith("~")]

    def path(self, places: Places, project: Path | None) -> Path:
        return self.paths(places, project)[0]

    def _user_path(self, place: str) -> Path:
        for prefix in self.home_prefixes:
            if place.startswith(prefix) and (home := env_var(self.home_variable)):
                return absolute(home) / place.removeprefix(prefix)
        return absolute(place)

    # The variables that it sets for its hooks or its shell. Settings that people export do not belong here.
    session_variables: tuple[str, ...] = ()
    other_variables: tuple[str, ...] = ()
    plugin_root_variable = ""
    env_file_variable = ""
    """It names a file that the harness sources before each shell command."""
    detection_order = 50
    """If several harnesses left variables, the lowest number wins. Editors have high ones, as others run in them."""

    # Its sandbox.
    sandbox_variable = ""
    sandbox_order = 50
    """Like `detection_order`, for the sandbox to blame when a write is refused."""

    def sandbox_remedy(self, folder: Path) -> str | None:
        """Return a clause that says how a person lets the sandbox write to `folder`."""
        return None

    # What `harness:install-plugin` writes. Without a `commands` folder, slash commands are installed as skills.
    commands: Places = ()
    command_file = "babysitter-{}/SKILL.md"
    command_typed = "/babysitter-{}"
    hooks: Places
    """A settings file, or the file that `hook_module` is written to."""
    hook_module: str | None = None
    """For a harness that loads code instead of running commands: a file in `harness/install/templates/modules`."""
    hooks_key = "hooks"
    hook_events: Mapping[str, str] = {"SessionStart": "session-start", "Stop": "stop"}
    """Our hook type for each of its events."""
    hooks_preamble: Mapping[str, Any] = {}
    """What every hooks file needs at its top level."""
    hooks_off_switch: tuple[tuple[str, ...], bool] | None = None
    """The keys and the value of the setting that turns hooks off."""
    servers: Places
    servers_key = "mcpServers"
    server_entry: Mapping[str, Any] = {"command": "babysitter", "args": ["mcp:serve"]}
    former_server_entries: tuple[Mapping[str, Any], ...] = ()
    """What earlier releases wrote, which an install replaces."""
    settings_allow_comments = False
    next_steps: tuple[str, ...] = ()

    def hook_entry(self, command: str, hook_type: str) -> dict[str, Any]:
        return {"hooks": [{"type": "command", "command": command}]}

    # How it talks to a hook. `reason` and `context` are for the agent, and `status` is for the person.
    payload_fields: Mapping[str, str] = {}
    """For each field of a payload that it names differently, the name that `harness/hooks/payloads.py` reads."""
    transcript_speaker = "assistant"
    """The role or type of the agent's messages in a transcript."""
    shows_status = True
    """Whether a stop hook can show the person a message."""
    iterates_at_creation = False
    """Whether `run:create` also returns the first iteration."""

    def start_answer(self, context: str) -> dict[str, Any]:
        return {"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": context}}

    def continue_answer(self, reason: str, status: str) -> dict[str, Any]:
        return {"decision": "block", "reason": reason, **self.stop_answer(status)}

    def stop_answer(self, status: str) -> dict[str, Any]:
        return {"systemMessage": status} if self.shows_status else {}

    # Whether a hook can replace the result of a shell command.
    replaces_output = False
    output_note = "It has no hook that we know to replace a result."
    exit_line = ""
    """A pattern for the last line of a result, where the harness says the exit code, which is its one group."""

    def output_answer(self, payload: Mapping[str, Any], shorten: Shorten) -> dict[str, Any]:
        """Return the answer that replaces a result. This one is for what our `hook_module` sends."""
        if not (self.replaces_output and isinstance(payload.get("output"), str)):
            return {}
        return {"output": self._shortened(payload["output"], payload["command"], payload.get("exit_code"), shorten)}

    def _shortened(self, text: str, line: str, exit_code: int | None, shorten: Shorten) -> str:
        body, newline, last = text.rpartition("\n")
        if self.exit_line and (said := re.fullmatch(self.exit_line, last)):
            return shorten(body + newline, line, int(said[1])) + last
        return shorten(text, line, exit_code)

    # How a plugin's skills and agents are placed for it.
    plugin_manifests: tuple[str, ...] = ()
    """The manifests that it reads in preference to `.claude-plugin/plugin.json`."""
    reads_claude_format = False
    """Whether it obeys all of Claude Code's keys and variables in skills and agents."""
    agent_suffix = ".md"
    agent_fields: Mapping[str, Any] = {}
    """What every agent's front matter needs."""
    agent_prompt_key = ""
    """The key of the prompt, where agents are TOML."""
    agent_turns_key = ""
    tool_names: Mapping[str, tuple[str, ...]] = {}
    """Which of Claude Code's tools each of its own stands for. It is empty if an agent cannot list its tools."""
    tool_side_effects: Mapping[str, str] = {}
    """What a tool can also do. An agent that is denied that does not get the tool."""
    read_only_fields: Mapping[str, Any] = {}
    """For a harness without `tool_names`: the front matter that makes an agent read-only."""
    skill_name_is_folder = False
    """Whether it skips a skill whose `name` differs from its folder's."""

    def tool_fields(self, granted: list[str]) -> dict[str, Any]:
        """Return the front matter that limits an agent to the `granted` keys of `tool_names`."""
        return {"tools": granted}

    def agent_prompt(self, prompt: str) -> str:
        return prompt

    def user_only_skill_files(self, files: Mapping[str, bytes]) -> dict[str, bytes] | None:
        """Return what a skill needs, beside its `files`, for `disable-model-invocation` to hold. None if it cannot."""
        return {}

    # How a plugin's commands, hooks and MCP servers are placed for it. Events and tools go by Claude Code's names.
    command_shell_line = ""
    """How a command runs a shell line when it is loaded, with `%s` for the line. It is empty if it cannot."""
    plugin_launcher_files: tuple[str, ...] = ()
    """The files of hooks or servers in a package that are written for it."""
    plugin_hook_events: Mapping[str, str] = {}
    """Its name for each event that we convert."""
    hook_tools: Mapping[str, str] | None = None
    """Its name for each tool in a hook's matcher. None if it takes any matcher as it is."""
    hooks_are_nested = True
    """Whether handlers lie in groups, as `{matcher, hooks}`."""
    hooks_are_portable = True
    """Whether hooks that were written for it expect Claude Code's payloads."""
    matches_start_reasons = False
    reads_claude_hooks = False
    """Whether it also runs the hooks in a project's `.claude/settings.json`."""
    project_variable = ""
    """The variable in which a hook finds the project's folder."""
    variable_reference = ""
    """How a server's entry refers to an environment variable, with `%s` for its name. It is empty if it cannot."""
    variables_have_defaults = False
    server_keys: tuple[str, ...] = ()
    """The further keys of a plugin's server that it understands, and that grant nothing."""

    def plugin_hook(self, command: str, seconds: float | None) -> dict[str, Any]:
        """Return a handler. Keys that are None are left out."""
        return {"type": "command", "command": command, "timeout": seconds}

    def local_server(self, words: list[str], env: dict[str, str]) -> dict[str, Any] | None:
        """Return the entry of a server that it starts, or None if it cannot express it. Empty values are left out."""
        return {"command": words[0], "args": words[1:], "env": env}

    def remote_server(self, transport: str, url: str, headers: dict[str, str]) -> dict[str, Any] | None:
        """Do as `local_server` for a server at an address. `transport` is `http` or `sse`."""
        return None
