from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ._record import COMMON_HOOK_EVENTS, Harness, Shorten

if TYPE_CHECKING:
    from ..headless import Events, HeadlessCall, HeadlessOutcome


class GithubCopilot(Harness):
    name = "github-copilot"
    title = "GitHub Copilot CLI"
    aliases = ("copilot",)
    programs = ("copilot",)
    installer = "npm install -g @github/copilot@latest"
    headless_program = "copilot"
    login_hint = "Run `copilot login`, or set COPILOT_GITHUB_TOKEN."

    config = ("~/.copilot/", ".github/copilot")
    skills = ("~/.copilot/skills", ".github/skills")
    agents = ("~/.copilot/agents", ".github/agents")
    home_variable = "COPILOT_HOME"
    home_prefixes = ("~/.copilot/",)
    search_order = 50

    session_variables = ("COPILOT_AGENT_SESSION_ID", "COPILOT_SESSION_ID")
    other_variables = ("COPILOT_CLI",)
    plugin_root_variable = "COPILOT_PLUGIN_ROOT"
    env_file_variable = "COPILOT_ENV_FILE"
    detection_order = 50

    hooks = ("~/.copilot/hooks/babysitter.json", ".github/hooks/babysitter.json")
    hook_events = {"sessionStart": "session-start", "agentStop": "stop", "postToolUse": "post-tool-use"}
    hooks_preamble = {"version": 1}
    hooks_off_switch = (("disableAllHooks",), True)
    servers = ("~/.copilot/mcp-config.json", ".github/mcp.json")
    payload_fields = {"sessionId": "session_id", "transcriptPath": "transcript_path"}
    transcript_speaker = "assistant.message"
    shows_status = False
    replaces_output = True
    output_note = "Also for a command that failed."
    exit_line = r"<.*exit code (\d+)>"

    plugin_manifests = (".plugin/plugin.json", "plugin.json", ".github/plugin/plugin.json")
    agent_suffix = ".agent.md"
    tool_names = {
        "read": ("Read",),
        "search": ("Grep", "Glob"),
        "edit": ("Edit", "Write"),
        "execute": ("Bash",),
        "web": ("WebFetch", "WebSearch"),
        "todo": ("TodoWrite",),
    }

    def hook_entry(self, command: str, hook_type: str) -> dict[str, Any]:
        entry = {"type": "command", "bash": command, "powershell": command}
        return {"matcher": "bash|powershell", **entry} if hook_type == "post-tool-use" else entry

    def output_answer(self, payload: Mapping[str, Any], shorten: Shorten) -> dict[str, Any]:
        if payload.get("toolName") not in ("bash", "powershell"):
            return {}
        result, arguments = payload["toolResult"], payload["toolArgs"]
        line = (json.loads(arguments) if isinstance(arguments, str) else arguments)["command"]
        text = self._shortened(result["textResultForLlm"], line, None, shorten)
        return {"modifiedResult": result | {"textResultForLlm": text}}

    def start_answer(self, context: str) -> dict[str, Any]:
        return {"additionalContext": context}

    plugin_launcher_files = ("com.github.copilot/hooks/hooks.json", ".github/mcp.json")
    # Claude Code's names for events select payloads in its form.
    plugin_hook_events = COMMON_HOOK_EVENTS
    hooks_are_nested = False
    reads_claude_hooks = True
    variable_reference = "${%s}"
    server_keys = ("tools", "timeout")

    def plugin_hook(self, command: str, seconds: float | None) -> dict[str, Any]:
        return {"type": "command", "bash": command, "timeoutSec": seconds}

    def local_server(self, words: list[str], env: dict[str, str]) -> dict[str, Any]:
        return {"type": "local", "command": words[0], "args": words[1:], "env": env, "tools": ["*"]}

    def remote_server(self, transport: str, url: str, headers: dict[str, str]) -> dict[str, Any]:
        return {"type": transport, "url": url, "headers": headers, "tools": ["*"]}

    def prepare_headless(self, call: HeadlessCall) -> None:
        call.add("--output-format", "json", "--no-ask-user", "--usage-output-file", str(call.scratch / "usage.json"))
        if call.full_access:
            call.add("--allow-all-tools")
        else:
            call.add("--allow-tool", "write", "--deny-tool", "shell")
            call.warn_of_no_commands(self.title)
        call.add_option("--add-dir", call.artifacts)
        call.add_option("--model", call.model)
        if call.base_url:
            call.variables["COPILOT_PROVIDER_BASE_URL"] = call.base_url

    def read_headless(self, events: Events, stderr: str, call: HeadlessCall, outcome: HeadlessOutcome) -> None:
        from ..files import read_text
        from ..headless import json_objects

        tool_calls = {}
        for event in events:
            kind, data = event.get("type"), event.get("data") or {}
            if kind == "assistant.message":
                outcome.answer, outcome.model = data.get("content") or "", data.get("model")
                outcome.error = outcome.status = None
            elif kind == "tool.execution_start":
                tool_calls[data["toolCallId"]] = data["toolName"], data.get("arguments")
            elif kind == "tool.execution_complete" and (data.get("error") or {}).get("code") == "denied":
                outcome.deny(*tool_calls.get(data["toolCallId"], ("a tool", None)))
            elif kind == "session.error":
                outcome.error = f"{data.get('message')} ({data.get('errorType')})"
                outcome.status = data.get("statusCode")
        usage_file = call.scratch / "usage.json"
        for usage in json_objects(read_text(usage_file) if usage_file.exists() else ""):
            for metrics in usage.get("modelMetrics", {}).values():
                outcome.add_tokens(metrics.get("usage"), ("inputTokens",), ("outputTokens",))
