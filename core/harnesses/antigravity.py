from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._record import Harness

if TYPE_CHECKING:
    from ..headless import Events, HeadlessCall, HeadlessOutcome


class Antigravity(Harness):
    name = "antigravity"
    title = "Antigravity"
    aliases = ("antigravity-cli", "agy")
    programs = ("agy",)
    installer = "curl -fsSL https://antigravity.google/cli/install.sh | bash"
    windows_installer = "irm https://antigravity.google/cli/install.ps1 | iex"
    headless_program = "agy"
    login_hint = "Run `agy` and sign in, or set GEMINI_API_KEY."
    server_setting = "name a gateway in its settings"

    # These are inside Gemini CLI's folder, but GEMINI_CLI_HOME does not move them.
    config = ("~/.gemini/config/", ".agents/hooks.json")
    skills = (
        *("~/.gemini/config/skills", "~/.gemini/antigravity-cli/skills", "~/.gemini/antigravity/skills"),
        *(".agents/skills", ".agent/skills"),
    )
    agents = ("~/.gemini/config/agents", ".agents/agents")
    search_order = 90

    session_variables = ("ANTIGRAVITY_CONVERSATION_ID",)
    other_variables = ("ANTIGRAVITY_AGENT",)
    plugin_root_variable = "ANTIGRAVITY_SKILL_PATH"
    sandbox_variable = "ANTIGRAVITY_CONVERSATION_ID"
    detection_order = sandbox_order = 80

    hooks = ("~/.gemini/config/hooks.json", ".agents/hooks.json")
    hooks_key = "babysitter"
    # It documents no start event. Its shell has the session id, which is all that `run:create` needs.
    hook_events = {"Stop": "stop"}
    hooks_off_switch = (("babysitter", "enabled"), False)
    servers = ("~/.gemini/config/mcp_config.json", ".agents/mcp_config.json")
    # Its `fullyIdle` is not read: that is false for as long as any server runs.
    payload_fields = {
        "conversationId": "session_id",
        "workspacePaths": "cwd",
        "transcriptPath": "transcript_path",
        "finalModelOutput": "last_assistant_message",
        "executionNum": "turn_id",
    }
    transcript_speaker = "PLANNER_RESPONSE"
    shows_status = False

    plugin_manifests = (".antigravity-plugin/plugin.json", "plugin.json")
    plugin_launcher_files = ("mcp_config.json",)
    tool_names = {
        "view_file": ("Read",),
        "grep_search": ("Grep",),
        "find_by_name": ("Glob",),
        "list_dir": ("Glob",),
        "replace_file_content": ("Edit",),
        "write_to_file": ("Write",),
        "run_command": ("Bash",),
        "read_url_content": ("WebFetch",),
        "search_web": ("WebSearch",),
    }

    def sandbox_remedy(self, folder: Path) -> str:
        return f"allow `write_file({folder})` in its permission settings"

    def hook_entry(self, command: str, hook_type: str) -> dict[str, Any]:
        return {"type": "command", "command": command}

    def start_answer(self, context: str) -> dict[str, Any]:
        return {}

    def continue_answer(self, reason: str, status: str) -> dict[str, Any]:
        return {"decision": "continue", "reason": reason}

    def prepare_headless(self, call: HeadlessCall) -> None:
        call.add("--output-format", "json", "--add-dir", str(call.folder))
        # It would end the task after five minutes. The runner has its own time limit.
        call.add("--print-timeout", "24h")
        call.add_option("--add-dir", call.artifacts)
        call.add_option("--model", call.model)
        if call.full_access:
            call.add("--dangerously-skip-permissions")
        else:
            call.add("--mode", "accept-edits")
            call.warn_of_no_commands(self.title)

    def read_headless(self, events: Events, stderr: str, call: HeadlessCall, outcome: HeadlessOutcome) -> None:
        for result in events:
            # After a refused command it may report success, with no response.
            outcome.answer = result.get("response") or ""
            outcome.add_tokens(result.get("usage"), ("input_tokens",), ("output_tokens",))
            for action in result.get("denied_actions") or ():
                outcome.deny(action["action"] if isinstance(action, dict) else action)
            if result.get("status", "SUCCESS") != "SUCCESS":
                outcome.error = str(result.get("error") or result["status"])
        for line in stderr.splitlines():
            if line.startswith("AGY_ERROR:") and (outcome.error or not outcome.answer):
                outcome.error = line.removeprefix("AGY_ERROR:").strip()
