"""Run a hook that was written for Claude Code in another harness: convert its payload, and then its answer.

    python3 THIS_FILE HARNESS EVENT SHELL_LINE

babysitter places this file beside the plugin, and a team may commit it. So it needs only Python 3.8.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from typing import Any

BLOCKING_EXIT = 2
TOOL_NAMES = {
    # Cursor
    "Shell": "Bash",
    # Gemini CLI
    "run_shell_command": "Bash",
    "replace": "Edit",
    "write_file": "Write",
    "read_file": "Read",
    "glob": "Glob",
    "grep_search": "Grep",
    "web_fetch": "WebFetch",
    "google_web_search": "WebSearch",
    "write_todos": "TodoWrite",
}
_FILE_TOOLS = ("Edit", "Write", "Read")
_FILE_ARGUMENTS = {
    "path": "file_path",
    "file_text": "content",
    "contents": "content",
    "old_str": "old_string",
    "new_str": "new_string",
}


def lacking_fields(harness: str) -> list[str]:
    """Return the fields of Claude Code's payloads that cannot be given. Each harness has its own form of transcript."""
    if harness in ("cursor", "github-copilot"):
        return ["transcript_path", "last_assistant_message"]
    return ["transcript_path"]


def claude_payloads(event: str, given: dict[str, Any]) -> list[dict[str, Any]]:
    """Convert the harness's payload. A patch of several files gives one payload for each."""
    [folder, *_] = given.get("workspace_roots") or [os.getcwd()]
    payload = {"session_id": given.get("conversation_id"), "cwd": folder, **given, "hook_event_name": event}
    if event == "SessionStart" and given.get("source") in (None, "new"):
        payload["source"] = "startup"
    if event == "UserPromptSubmit" and "prompt" in given:
        # Gemini CLI puts what other hooks have added before the user's words.
        payload["prompt"] = re.sub(r"(?s)\A<hook_context>.*?</hook_context>\s*", "", given["prompt"])
    if event == "Stop":
        payload.setdefault("stop_hook_active", bool(given.get("loop_count")))
        payload.setdefault("last_assistant_message", given.get("prompt_response"))
    if "tool_name" not in given:
        return [payload]
    payloads = [{**payload, "tool_name": name, "tool_input": arguments} for name, arguments in _tool_calls(given)]
    for one in payloads if event == "PostToolUse" else ():
        one["tool_response"] = _tool_response(one)
    return payloads


def _tool_calls(given: dict[str, Any]) -> list[tuple[str, Any]]:
    own_name: str = given["tool_name"]
    name, arguments = TOOL_NAMES.get(own_name, own_name), given.get("tool_input", {})
    if server := given.get("mcp_context"):
        return [(f"mcp__{server['server_name']}__{server['tool_name']}", arguments)]
    if name not in ("apply_patch", *_FILE_TOOLS):
        return [(name, arguments)]
    patch = arguments if isinstance(arguments, str) else arguments.get("command") or arguments.get("input")
    if edits := _patch_edits(patch or "", given.get("cwd", "")):
        return edits
    if isinstance(arguments, str):
        return [(name, arguments)]
    return [(name, {_FILE_ARGUMENTS.get(key, key): value for key, value in arguments.items()})]


def _patch_edits(patch: str, folder: str) -> list[tuple[str, Any]]:
    """Describe each file of an `apply_patch` call as a `Write` or an `Edit`. A move touches both of its paths."""
    _, *parts = re.split(r"(?m)^[ \t]*\*\*\* (Add File|Update File|Delete File|Move to): (.+)$", patch)
    edits: list[tuple[str, Any]] = []
    for start in range(0, len(parts), 3):
        action, path, body = parts[start : start + 3]
        path = os.path.abspath(os.path.join(folder, path.strip()))
        old, new = ("\n".join(re.findall(rf"(?m)^[ {sign}](.*)", body)) for sign in "-+")
        if action == "Add File":
            edits.append(("Write", {"file_path": path, "content": new}))
        else:
            edits.append(("Edit", {"file_path": path, "old_string": old, "new_string": new}))
    return edits


def _tool_response(payload: dict[str, Any]) -> Any:
    result = payload.get("tool_response", payload.get("tool_result", payload.get("tool_output")))
    if isinstance(result, dict):
        result = result.get("llmContent", result.get("text_result_for_llm", result))
    if payload["tool_name"] == "Bash":
        return {"stdout": result, "stderr": "", "interrupted": False}
    if payload["tool_name"] in _FILE_TOOLS and "file_path" in payload["tool_input"]:
        return {"filePath": payload["tool_input"]["file_path"], "content": result}
    return result


class HookVerdict:
    """What a hook meant by its exit code and its output."""

    def __init__(self, event: str, exit_code: int, output: str, errors: str) -> None:
        try:
            answer = json.loads(output)
        except ValueError:
            answer = None
        is_context = event in ("SessionStart", "UserPromptSubmit") and not exit_code and not isinstance(answer, dict)
        # A hook that knows this harness may answer in its form, so the keys that we do not read are passed on.
        self.rest: dict[str, Any] = answer if isinstance(answer, dict) else {}
        specific = self.rest.pop("hookSpecificOutput", None) or {}
        decision, reason = self.rest.pop("decision", None), self.rest.pop("reason", None)
        self.permission = specific.get("permissionDecision")
        self.new_input = specific.get("updatedInput")
        self.context = output.strip() if is_context else specific.get("additionalContext", "")
        self.refusal = ""
        if exit_code == BLOCKING_EXIT:
            self.permission, self.refusal = "deny", errors.strip() or "A hook refused this."
        elif self.permission in ("deny", "ask") or decision in ("block", "deny"):
            self.refusal = specific.get("permissionDecisionReason") or reason or "A hook refused this."
        elif self.rest.get("continue") is False and event in ("PreToolUse", "UserPromptSubmit"):
            self.refusal = self.rest.get("stopReason") or "A hook refused this."
        if event == "PostToolUse":
            self.context = f"{self.refusal}\n{self.context}".strip()
        if event in ("SessionStart", "PostToolUse"):
            self.refusal = ""  # Nothing is left to stop.


def harness_answer(harness: str, event: str, verdict: HookVerdict) -> dict[str, Any]:
    """Spell the verdict for the harness. Only Copilot CLI can ask a person, so elsewhere a question refuses."""
    answer = _refusal(harness, event, verdict) if verdict.refusal else {}
    specific: dict[str, Any] = {}
    if verdict.context and event != "Stop":
        if harness == "cursor":
            answer["additional_context"] = verdict.context
        elif harness == "github-copilot":
            answer["additionalContext"] = verdict.context
        else:
            specific["additionalContext"] = verdict.context
    if verdict.new_input and not verdict.refusal:
        if harness == "codex":
            specific.update(permissionDecision="allow", updatedInput=verdict.new_input)
        elif harness == "gemini-cli":
            specific["tool_input"] = verdict.new_input
        else:
            answer["updated_input" if harness == "cursor" else "modifiedArgs"] = verdict.new_input
    if specific:
        answer["hookSpecificOutput"] = {"hookEventName": event, **specific}
    return {**verdict.rest, **answer}


def _refusal(harness: str, event: str, verdict: HookVerdict) -> dict[str, Any]:
    reason = verdict.refusal
    if harness == "cursor":
        return {
            "PreToolUse": {"permission": "deny", "user_message": reason, "agent_message": reason},
            "UserPromptSubmit": {"continue": False, "user_message": reason},
            "Stop": {"followup_message": reason},
        }[event]
    if harness == "github-copilot" and event == "PreToolUse":
        decision = "ask" if verdict.permission == "ask" else "deny"
        return {"permissionDecision": decision, "permissionDecisionReason": reason}
    return {"decision": "block", "reason": reason}


def main(harness: str, event: str, line: str) -> int:
    given = json.loads(sys.stdin.buffer.read() or "{}")
    shell = "/bin/bash" if os.path.exists("/bin/bash") else "sh"
    verdicts, has_failed = [], False
    for payload in claude_payloads(event, given):
        done = subprocess.run([shell, "-c", line], input=json.dumps(payload).encode(), capture_output=True)
        output, errors = (data.decode(errors="replace") for data in (done.stdout, done.stderr))
        verdicts.append(verdict := HookVerdict(event, done.returncode, output, errors))
        if done.returncode not in (0, BLOCKING_EXIT):
            has_failed = True
            sys.stderr.write(errors)
        if verdict.new_input and payload.get("tool_input") != given.get("tool_input"):
            verdict.refusal = verdict.refusal or f"A hook wants this input instead: {json.dumps(verdict.new_input)}"
    verdict = max(verdicts, key=lambda one: (bool(one.refusal), one.permission != "ask"))
    verdict.context = "\n".join(dict.fromkeys(one.context for one in verdicts if one.context))
    if answer := harness_answer(harness, event, verdict):
        print(json.dumps(answer))
    return int(has_failed and not answer)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
