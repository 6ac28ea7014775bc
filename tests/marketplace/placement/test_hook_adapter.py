"""A hook written for Claude Code reads the same payload, and is obeyed, in each harness."""

import json
import subprocess

import pytest

from babysitter.core.harnesses import HARNESSES
from babysitter.marketplace.placement.hook_adapter import TOOL_NAMES, HookVerdict, claude_payloads, harness_answer
from babysitter.marketplace.placement.place import place
from support.packages import hook, package

GUARD = """grep -q '"tool_name": "Write".*"file_path": "/work/.env", "content": "KEY=1"' || exit 0
echo '{"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "No."}}'
"""
PATCH = "*** Begin Patch\n*** Update File: a.txt\n@@\n-a\n+b\n*** Add File: .env\n+KEY=1\n*** End Patch"
WRITE = {"file_path": "/work/.env", "content": "KEY=1"}
BLOCK = {"decision": "block", "reason": "No."}


@pytest.fixture
def placed(user, tmp_path):
    def run(harness, event, script):
        files = {"hooks/hooks.json": {"hooks": hook(event, "sh '${CLAUDE_PLUGIN_ROOT}/it.sh'")}, "it.sh": script}
        return place("kit", package(tmp_path / "kit", files), {}, harness, user.project, allow_code=True)

    return run


@pytest.mark.parametrize(
    ("harness", "tool", "arguments", "refusal"),
    [
        ("codex", "apply_patch", {"command": PATCH}, BLOCK),
        ("gemini-cli", "write_file", WRITE, BLOCK),
        ("cursor", "Write", WRITE, {"permission": "deny", "user_message": "No.", "agent_message": "No."}),
        (
            "github-copilot",
            "Write",
            {"path": "/work/.env", "file_text": "KEY=1"},
            {"permissionDecision": "deny", "permissionDecisionReason": "No."},
        ),
    ],
)
def test_a_guard_of_a_file_refuses_that_file_alone(user, placed, harness, tool, arguments, refusal):
    [settings] = [path for path in placed(harness, "PreToolUse", GUARD)["written"] if "plugin-files" not in path]
    with open(settings) as file:
        [[entry]] = json.load(file)["hooks"].values()
    handler = entry.get("hooks", [entry])[0]
    payload = json.dumps({"cwd": "/work", "tool_name": tool, "tool_input": arguments})

    def answer(payload):
        line = handler.get("command") or handler["bash"]
        return subprocess.check_output(["sh", "-c", line], cwd=user.project, input=payload, text=True)

    assert json.loads(answer(payload)) == refusal
    assert answer(payload.replace(".env", "notes")) == ""


ASK = json.dumps({"hookSpecificOutput": {"permissionDecision": "ask", "permissionDecisionReason": "No."}})


@pytest.mark.parametrize(
    ("harness", "event", "exit_code", "output", "expected"),
    [
        ("codex", "PreToolUse", 0, ASK, BLOCK),
        ("github-copilot", "PreToolUse", 0, ASK, {"permissionDecision": "ask", "permissionDecisionReason": "No."}),
        ("github-copilot", "Stop", 2, "", BLOCK),
        ("github-copilot", "PostToolUse", 2, "", {"additionalContext": "No."}),
        ("cursor", "Stop", 0, json.dumps(BLOCK), {"followup_message": "No."}),
        ("cursor", "UserPromptSubmit", 2, "", {"continue": False, "user_message": "No."}),
        ("cursor", "SessionStart", 0, "Be brief.\n", {"additional_context": "Be brief."}),
        ("cursor", "SessionStart", 0, '{"env": {}}', {"env": {}}),
        ("gemini-cli", "PreToolUse", 127, "text", {}),
    ],
)
def test_an_answer_takes_the_harnesss_form(harness, event, exit_code, output, expected):
    assert harness_answer(harness, event, HookVerdict(event, exit_code, output, "No.\n")) == expected


def test_a_result_and_a_repeated_stop_take_claude_codes_form():
    given = {"tool_name": "Bash", "tool_input": {}, "tool_result": {"text_result_for_llm": "hello"}}
    assert claude_payloads("PostToolUse", given)[0]["tool_response"]["stdout"] == "hello"
    assert claude_payloads("Stop", {"loop_count": 1})[0]["stop_hook_active"]


def test_every_tool_that_a_matcher_can_name_gets_its_name_back():
    for tool, name in HARNESSES["gemini-cli"].hook_tools.items():
        assert TOOL_NAMES[name] == tool


@pytest.mark.parametrize(("harness", "field"), [("codex", "transcript_path"), ("cursor", "last_assistant_message")])
def test_a_hook_that_reads_what_cannot_be_converted_is_skipped(placed, harness, field):
    [skipped] = placed(harness, "Stop", f"jq .{field}")["skipped"]
    assert field in skipped["reason"] and placed("claude-code", "Stop", f"jq .{field}")["hooks"]
