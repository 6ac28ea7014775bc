from __future__ import annotations

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._record import Harness

if TYPE_CHECKING:
    from ..headless import Events, HeadlessCall, HeadlessOutcome

_SYSTEM_FOLDERS = {"darwin": "/Library/Application Support/GeminiCli", "win32": r"C:\ProgramData\gemini-cli"}
SYSTEM_FOLDER = _SYSTEM_FOLDERS.get(sys.platform, "/etc/gemini-cli")


class GeminiCli(Harness):
    name = "gemini-cli"
    title = "Gemini CLI"
    aliases = ("gemini",)
    programs = ("gemini",)
    installer = "npm install -g @google/gemini-cli@latest"
    headless_program = "gemini"
    login_hint = "Run `gemini` and sign in, or set GEMINI_API_KEY."

    config = ("~/.gemini/settings.json", ".gemini")
    skills = ("~/.gemini/skills", ".gemini/skills")
    agents = ("~/.gemini/agents", ".gemini/agents")
    home_variable = "GEMINI_CLI_HOME"
    home_prefixes = ("~/",)
    search_order = 40

    session_variables = ("GEMINI_SESSION_ID",)
    other_variables = ("GEMINI_CLI", "GEMINI_PROJECT_DIR", "GEMINI_CWD")
    plugin_root_variable = "GEMINI_EXTENSION_PATH"
    detection_order = 40

    commands = ("~/.gemini/commands", ".gemini/commands")
    command_file = "babysitter/{}.toml"
    command_typed = "/babysitter:{}"
    hooks = servers = ("~/.gemini/settings.json", ".gemini/settings.json")
    output_note = "A hook could replace a result only by turning it into an error."
    hook_events = {"SessionStart": "session-start", "AfterAgent": "stop"}
    hooks_off_switch = (("hooksConfig", "enabled"), False)
    settings_allow_comments = True
    payload_fields = {"prompt_response": "last_assistant_message"}
    transcript_speaker = "gemini"

    # It asks the user before it starts any skill, so a user-only skill needs no more files.
    plugin_manifests = ("gemini-extension.json",)
    agent_turns_key = "max_turns"
    tool_names = {
        "read_file": ("Read",),
        "read_many_files": ("Read",),
        "list_directory": ("Glob",),
        "grep_search": ("Grep",),
        "glob": ("Glob",),
        "replace": ("Edit",),
        "write_file": ("Write",),
        "run_shell_command": ("Bash",),
        "web_fetch": ("WebFetch",),
        "google_web_search": ("WebSearch",),
        "write_todos": ("TodoWrite",),
    }

    def agent_prompt(self, prompt: str) -> str:
        # Gemini fails on a `${word}` that is not an input of the agent. These forms mean the same in shell and in JS.
        prompt = re.sub(r"\$\{([A-Z0-9_]+)\}", r"${\1:-}", prompt)
        return re.sub(r"\$\{(\w+)\}", r"${ \1 }", prompt)

    command_shell_line = "!{%s}"
    plugin_hook_events = {
        "SessionStart": "SessionStart",
        "UserPromptSubmit": "BeforeAgent",
        "PreToolUse": "BeforeTool",
        "PostToolUse": "AfterTool",
        "Stop": "AfterAgent",
    }
    hook_tools = {tools[0]: name for name, tools in tool_names.items()} | {"Read": "read_file"}
    hooks_are_portable = False
    project_variable = "GEMINI_PROJECT_DIR"
    variable_reference = "${%s}"
    variables_have_defaults = True
    server_keys = ("includeTools", "excludeTools", "timeout")

    def plugin_hook(self, command: str, seconds: float | None) -> dict[str, Any]:
        return {"type": "command", "command": command, "timeout": seconds and round(seconds * 1000)}

    def remote_server(self, transport: str, url: str, headers: dict[str, str]) -> dict[str, Any]:
        return {"httpUrl" if transport == "http" else "url": url, "headers": headers}

    def prepare_headless(self, call: HeadlessCall) -> None:
        call.add("-o", "json", "--skip-trust", "--approval-mode", "yolo" if call.full_access else "auto_edit")
        if not call.full_access:
            # --skip-trust loads the project's settings, which could allow commands. This rule outranks them.
            policy = call.scratch / "policy.toml"
            policy.write_text('[[rule]]\ntoolName = "run_shell_command"\ndecision = "deny"\npriority = 999\n')
            if any(Path(SYSTEM_FOLDER, "policies").glob("*.toml")):
                # It then ignores --admin-policy. --policy replaces the user's own folder, so that is named too.
                call.add("--policy", str(policy), "--policy", str(self._user_path("~/.gemini/policies")))
            else:
                call.add("--admin-policy", str(policy))
            call.warn_of_no_commands(self.title)
        call.add_option("--include-directories", call.artifacts)
        call.add_option("--model", call.model)
        call.escape_file_mentions()
        call.hide_from_dotenv("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL", "CODE_ASSIST_ENDPOINT")
        if call.base_url:
            call.variables["GOOGLE_GEMINI_BASE_URL"] = call.base_url

    def read_headless(self, events: Events, stderr: str, call: HeadlessCall, outcome: HeadlessOutcome) -> None:
        from ..headless import json_objects

        for result in (*events, *json_objects(stderr)):
            outcome.answer = result.get("response") or outcome.answer
            for name, stats in result.get("stats", {}).get("models", {}).items():
                outcome.add_tokens(stats.get("tokens"), ("prompt", "tool"), ("candidates", "thoughts"))
                if not outcome.model or "main" in stats.get("roles", ()):
                    outcome.model = name
            # It also logs the errors that it then recovers from.
            if (error := result.get("error")) and ("response" in result or not outcome.answer):
                outcome.error = error["message"]
                # 41 is its own code for a missing login.
                outcome.status = 401 if error.get("code") == 41 else error.get("code")
