"""In the real agent programs, a placed command is offered, a placed hook fires and a placed server answers."""

import json

import pytest

from support.agent_programs import trust_the_project
from support.marketplaces import Market
from support.model_formats import Call
from support.packages import hook, whole_plugin
from support.repos import Repo, write_files
from support.scripted_model import text_in

# Claude Code would otherwise offer a server's tools only after a search.
ENV = {"KIT_TOKEN": "open-sesame", "ENABLE_TOOL_SEARCH": "false"}
EVENTS = ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop")
_DENIAL = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": "Not today."}
GUARD = f"""grep -q '"tool_name": *"Bash".*forbidden' && echo '{json.dumps({"hookSpecificOutput": _DENIAL})}'; true"""


def install(user, agent, tmp_path):
    """Install the plugin, and return the command that starts the program as a person who trusts it would."""
    Repo(user.project)
    files = whole_plugin()
    for event in EVENTS:
        files["hooks/hooks.json"]["hooks"] |= hook(event, f'echo {event} >>"$CLAUDE_PROJECT_DIR/fired"')
    files["hooks/hooks.json"]["hooks"]["PreToolUse"] += hook("PreToolUse", GUARD)["PreToolUse"]
    market = Market(tmp_path / "shop")
    market.publish("kit", files=files, instructions=False)
    market.add()
    assert not user.json("plugin:install", "kit", "--harness", agent.program.harness, "--allow-code")["skipped"]
    command = trust_the_project(user, agent)
    if agent.name == "claude-code":
        write_files(user.home, {".claude/settings.json": {"enabledMcpjsonServers": ["oracle"]}})
        return f"{command} mcp__oracle"
    return command.replace("--json", "--json -c mcp_servers.oracle.required=true")


@pytest.mark.parametrize(
    ("name", "prompt", "expected"),
    [
        ("claude-code", "/kit:greet Ada", "Salute Ada warmly."),
        ("codex", "$kit-greet Ada", "Salute <arguments> warmly."),
        ("gemini-cli", "/kit:greet Ada", "Salute Ada warmly."),
        ("github-copilot", "Greet Ada", "kit-greet"),
    ],
)
def test_a_command_a_hook_and_a_server_work(user, agent, tmp_path, prompt, expected):
    command = install(user, agent, tmp_path)

    def script():
        request = yield
        assert expected in text_in(request.body)
        assert "Not today" in text_in((yield agent.program.shell("touch forbidden")).body)
        request = yield agent.program.shell("echo hello")
        [tool] = [tool for tool in request.tools if "oracle" in tool]
        assert "it's answer 1 open-sesame" in (yield Call(tool, {})).news
        yield "Done."

    agent.run(prompt, script(), command, env=ENV)
    assert set((user.project / "fired").read_text().splitlines()) == {"fired 1", *EVENTS}
    assert not (user.project / "forbidden").exists()


@pytest.mark.parametrize("name", ["claude-code", "gemini-cli"])
def test_a_commands_shell_line_runs_the_plugins_script(user, agent, tmp_path):
    # In Claude Code, the command's own `allowed-tools` must be what lets the line run.
    command = install(user, agent, tmp_path).replace("--allowedTools Bash", "--allowedTools")

    def script():
        assert "a-quiet-42" in text_in((yield).body)
        yield "Done."

    agent.run("/kit:look", script(), command, env=ENV)
