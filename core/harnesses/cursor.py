from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._record import Harness

if TYPE_CHECKING:
    from ..headless import Events, HeadlessCall, HeadlessOutcome


class Cursor(Harness):
    name = "cursor"
    title = "Cursor"
    programs = ("cursor", "cursor-agent")
    installer = "curl -fsS https://cursor.com/install | bash"
    windows_installer = "irm 'https://cursor.com/install?win32=true' | iex"
    headless_program = "cursor-agent"
    login_hint = "Run `cursor-agent login`, or set CURSOR_API_KEY."
    server_setting = "use one of Cursor's own models"

    config = ("~/.cursor/", ".cursor")
    skills = ("~/.cursor/skills", ".cursor/skills")
    agents = ("~/.cursor/agents", ".cursor/agents")
    search_order = 30

    session_variables = ("CURSOR_CONVERSATION_ID",)
    other_variables = ("CURSOR_AGENT", "CURSOR_PROJECT_DIR", "CURSOR_VERSION")
    plugin_root_variable = "CURSOR_PLUGIN_ROOT"
    sandbox_variable = "CURSOR_AGENT"
    detection_order = sandbox_order = 90

    hooks = ("~/.cursor/hooks.json", ".cursor/hooks.json")
    output_note = "A hook can replace only the results of MCP tools."
    hook_events = {"sessionStart": "session-start", "afterAgentResponse": "after-agent-response", "stop": "stop"}
    hooks_preamble = {"version": 1}
    servers = ("~/.cursor/mcp.json", ".cursor/mcp.json")
    # The editor starts a user's servers in the home folder.
    server_entry = {"command": "babysitter", "args": ["mcp:serve", "--workspace", "${workspaceFolder}"]}
    former_server_entries = (Harness.server_entry,)
    shows_status = False
    payload_fields = {
        "conversation_id": "session_id",
        "workspace_roots": "cwd",
        "text": "last_assistant_message",
        "generation_id": "turn_id",
        "loop_count": "turn_id",
    }

    plugin_manifests = (".cursor-plugin/plugin.json",)
    read_only_fields = {"readonly": True}

    def sandbox_remedy(self, folder: Path) -> str:
        return f"add {folder} to `additionalReadwritePaths` in ~/.cursor/sandbox.json"

    def hook_entry(self, command: str, hook_type: str) -> dict[str, Any]:
        if hook_type == "stop":
            # Cursor's own limit is five follow-ups. Ours judges by progress.
            return {"command": command, "loop_limit": None}
        return {"command": command}

    def start_answer(self, context: str) -> dict[str, Any]:
        return {"additional_context": context}

    def continue_answer(self, reason: str, status: str) -> dict[str, Any]:
        return {"followup_message": reason}

    plugin_hook_events = {
        "SessionStart": "sessionStart",
        "UserPromptSubmit": "beforeSubmitPrompt",
        "PreToolUse": "preToolUse",
        "PostToolUse": "postToolUse",
        "Stop": "stop",
    }
    hook_tools = {"Bash": "Shell", "Edit": "Write", "Write": "Write", "Read": "Read", "Grep": "Grep"}
    hooks_are_nested = hooks_are_portable = False
    reads_claude_hooks = True
    project_variable = "CURSOR_PROJECT_DIR"
    variable_reference = "${env:%s}"

    def plugin_hook(self, command: str, seconds: float | None) -> dict[str, Any]:
        return {"command": command, "timeout": seconds}

    def remote_server(self, transport: str, url: str, headers: dict[str, str]) -> dict[str, Any]:
        return {"url": url, "headers": headers}

    def prepare_headless(self, call: HeadlessCall) -> None:
        call.add("-p", "--output-format", "json", "--trust")
        if call.full_access:
            call.add("--force")
        else:
            call.add("--sandbox", "enabled")
            call.warn_of_own_network_rules(self.title)
            # It rejects any write outside its workspace folders.
            call.add_option("--add-dir", call.artifacts)
        call.add_option("--model", call.model)

    def read_headless(self, events: Events, stderr: str, call: HeadlessCall, outcome: HeadlessOutcome) -> None:
        for result in (event for event in events if event.get("type") == "result"):
            inputs = ("inputTokens", "cacheReadTokens", "cacheWriteTokens")
            outcome.add_tokens(result.get("usage"), inputs, ("outputTokens",))
            if result.get("is_error"):
                outcome.error = result.get("result") or stderr
            else:
                outcome.answer = result.get("result") or ""
