from __future__ import annotations

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._record import Harness, Shorten

if TYPE_CHECKING:
    from ..headless import Events, HeadlessCall, HeadlessOutcome


class ClaudeCode(Harness):
    name = "claude-code"
    title = "Claude Code"
    aliases = ("claude",)
    programs = ("claude",)
    installer = "npm install -g @anthropic-ai/claude-code@latest"
    headless_program = "claude"
    login_hint = "Run `claude auth login`, or set ANTHROPIC_API_KEY."

    config = ("~/.claude/", ".claude")
    skills = ("~/.claude/skills", ".claude/skills")
    agents = ("~/.claude/agents", ".claude/agents")
    home_variable = "CLAUDE_CONFIG_DIR"
    home_prefixes = ("~/.claude/", "~/")
    search_order = 10

    session_variables = ("CLAUDE_CODE_SESSION_ID",)
    other_variables = ("CLAUDECODE", "CLAUDE_PLUGIN_ROOT")
    plugin_root_variable = "CLAUDE_PLUGIN_ROOT"
    env_file_variable = "CLAUDE_ENV_FILE"
    detection_order = 20
    sandbox_variable = "CLAUDE_CODE_SESSION_ID"

    commands = ("~/.claude/commands", ".claude/commands")
    command_file = "babysitter/{}.md"
    command_typed = "/babysitter:{}"
    hooks = ("~/.claude/settings.json", ".claude/settings.json")
    hook_events = {**Harness.hook_events, "PostToolUse": "post-tool-use"}
    hooks_off_switch = (("disableAllHooks",), True)
    servers = ("~/.claude.json", ".mcp.json")
    iterates_at_creation = True
    replaces_output = True
    output_note = "Only for a command that succeeded."

    reads_claude_format = True
    agent_turns_key = "maxTurns"
    tool_names = {
        tool: (tool,)
        for tool in ("Read", "Grep", "Glob", "Edit", "Write", "Bash", "WebFetch", "WebSearch", "TodoWrite")
    }

    def hook_entry(self, command: str, hook_type: str) -> dict[str, Any]:
        entry = super().hook_entry(command, hook_type)
        return {"matcher": "Bash", **entry} if hook_type == "post-tool-use" else entry

    def output_answer(self, payload: Mapping[str, Any], shorten: Shorten) -> dict[str, Any]:
        result = payload.get("tool_response")
        if payload.get("tool_name") != "Bash" or not isinstance(result, dict):
            return {}
        if any(result.get(key) for key in ("persistedOutputSize", "isImage", "interrupted")):
            return {}
        line = payload["tool_input"]["command"]
        streams = {name: shorten(result[name], line, 0) for name in ("stdout", "stderr") if name in result}
        return {"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": result | streams}}

    def sandbox_remedy(self, folder: Path) -> str:
        return f"add {folder} to `sandbox.filesystem.allowWrite` in its settings.json"

    def tool_fields(self, granted: list[str]) -> dict[str, Any]:
        return {"tools": ", ".join(granted)}

    command_shell_line = "!`%s`"
    project_variable = "CLAUDE_PROJECT_DIR"
    variable_reference = "${%s}"
    variables_have_defaults = True
    server_keys = ("oauth", "timeout")

    def remote_server(self, transport: str, url: str, headers: dict[str, str]) -> dict[str, Any]:
        return {"type": transport, "url": url, "headers": headers}

    def prepare_headless(self, call: HeadlessCall) -> None:
        call.add("-p", "--output-format", "json", "--no-session-persistence", "--permission-mode", "acceptEdits")
        # With -p it trusts any project, whose settings could allow commands or name another server.
        call.add("--setting-sources", "user")
        if call.full_access:
            call.add("--allowedTools", "Bash")
        elif problem := self._sandbox_problem(call):
            call.add("--disallowedTools", "Bash,PowerShell")
            call.warn_of_no_commands(self.title, f"its sandbox does not work: {problem.rstrip('.')}")
        else:
            sandbox = {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}
            call.add("--allowedTools", "Bash", "--settings", json.dumps({"sandbox": sandbox}))
            call.warn_of_own_network_rules(self.title)
        call.escape_file_mentions()
        call.add_option("--add-dir", call.artifacts)
        call.add_option("--model", call.model)
        # A longer one may not fit on a command line. The prompt has it in either case.
        if call.schema and len(schema := json.dumps(call.schema)) < 20_000:
            call.add("--json-schema", schema)
        if call.base_url:
            call.variables["ANTHROPIC_BASE_URL"] = call.base_url

    def _sandbox_problem(self, call: HeadlessCall) -> str | None:
        from ..process import find_program

        if sys.platform == "darwin":
            return None
        return call.sandbox_problem() or (None if find_program("socat") else "socat is not installed")

    def read_headless(self, events: Events, stderr: str, call: HeadlessCall, outcome: HeadlessOutcome) -> None:
        # Its validator is strict about keywords and formats that ours ignores.
        outcome.refused_schema = "--json-schema is not" in stderr
        for result in (event for event in events if event.get("type") == "result"):
            inputs = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
            outcome.add_tokens(result.get("usage"), inputs, ("output_tokens",))
            outcome.add_cost(result.get("total_cost_usd"))
            costs = {name: usage.get("costUSD") or 0 for name, usage in (result.get("modelUsage") or {}).items()}
            outcome.model = max(costs, key=costs.__getitem__, default=None)
            for denial in result.get("permission_denials") or ():
                outcome.deny(denial["tool_name"], denial.get("tool_input"))
            # After a refused request, `subtype` still says `success`.
            if result.get("is_error") or result.get("subtype", "success") != "success":
                outcome.error = result.get("result") or "; ".join(result.get("errors") or [result.get("subtype", "")])
                outcome.status = result.get("api_error_status")
                outcome.broke_schema = result.get("subtype") == "error_max_structured_output_retries"
            elif result.get("structured_output") is not None:
                outcome.answer = json.dumps(result["structured_output"], ensure_ascii=False)
            else:
                outcome.answer = result.get("result") or ""
