"""The handler of each hook type.

Hooks run at every turn and most sessions have no loop, so a handler imports the lock and the journal only if it must.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ...core.errors import BabysitterError
from ...core.harnesses import DEFAULT_HARNESS, harness_or_default
from ...core.paths import StrPath, absolute
from ...core.text import did_you_mean
from ...core.workspace import env_var
from ..detect import RUNNER_VARIABLE, SHARED_VARIABLES, harness_name, identify
from ..sessions.file import read_session
from ..sessions.places import find_session
from .decisions import log_decision
from .payloads import Turn

if TYPE_CHECKING:
    from ...journal.storage.summary import RunSummary

Answer = dict[str, Any]

_DECISION_KEYS = ("decision", "permission", "permissionDecision", "hookSpecificOutput", "continue")


class HookCall(NamedTuple):
    hook_type: str
    payload: Mapping[str, Any]
    turn: Turn
    harness: str
    state_dir: StrPath | None
    runs_dir: StrPath | None
    list_skills: Callable[[RunSummary], str | None]

    def session_file(self) -> Path | None:
        """Return the file of the calling session, which need not exist, or None if no session is named."""
        if env_var(RUNNER_VARIABLE):
            return None
        # The environment may be another session's, so it counts only if the payload has no id.
        identity = identify(self.harness, self.turn.session_id)
        if not identity.session_id:
            return None
        path = find_session(identity.session_id, self.state_dir, self.turn.cwd)
        if identity.variable in SHARED_VARIABLES:
            # A shared variable follows its shell into other projects.
            session = read_session(path)
            if session and not session.serves(self.turn.cwd or absolute(".")):
                return None
        return path

    def log(self, reason: str, path: Path | None = None, run_dir: Path | None = None, error: str | None = None) -> None:
        """Log the decision. `path` is the session's file."""
        log_decision(
            hook=self.hook_type,
            harness=self.harness,
            folder=str(self.turn.cwd or absolute(".")),
            reason=reason,
            sessionId=path.stem if path else self.turn.session_id,
            runDir=str(run_dir) if run_dir else None,
            error=error,
        )


def _session_start(call: HookCall) -> Answer:
    from .start_end import start_session

    path = call.session_file()
    if not path:
        call.log("no_session_id")
        return {}
    introduction = start_session(path, call.turn, call.harness)
    call.log("session_started", path)
    return harness_or_default(call.harness).start_answer(introduction)


def _session_end(call: HookCall) -> Answer:
    from .start_end import end_session

    if path := call.session_file():
        end_session(path)
        call.log("session_ended", path)
    return {}


def _after_response(call: HookCall) -> Answer:
    path = call.session_file()
    if path and not _reason_to_ignore(path):
        from .start_end import save_promises

        save_promises(path, call.turn)
    return {}


def _stop(call: HookCall) -> Answer:
    path = call.session_file()
    if not path:
        call.log("no_session_id")
        return {}
    if reason := _reason_to_ignore(path):
        call.log(reason, path)
        return {}
    from .stop import judge_stop
    from .stop_rules import CONTINUE, continuation, shortfall_of, situation

    stop = judge_stop(path, call.turn, call.harness, call.runs_dir)
    if not stop:
        call.log(_reason_to_ignore(path) or "no_progress", path)
        return {}
    call.log(stop.reason, path, stop.run.run_dir)
    if stop.reason == CONTINUE:
        skills, prompt = call.list_skills(stop.run), stop.session.prompt or stop.run.prompt or ""
        if "```" in prompt or "~~~" in prompt:
            from ...compress.output import compress_prompt

            prompt = compress_prompt(prompt, folder=call.turn.cwd, run_id=stop.run.run_id)
        reason, status = continuation(stop.session, stop.run, prompt, skills, stop.other_project)
        return harness_or_default(call.harness).continue_answer(reason, status)
    # Tell the person of a poor outcome, whatever the agent has told them.
    if shortfall_of(stop.run):
        return harness_or_default(call.harness).stop_answer(f"Babysitter: {situation(stop.run)}.")
    return {}


def _reason_to_ignore(path: Path) -> str | None:
    """Return why the session has no loop to watch, or None if it has one."""
    session = read_session(path)
    if not session:
        return "unknown_session"
    if session.is_watched:
        return None
    return session.exit_reason or "session_inactive"


def _after_tool(call: HookCall) -> Answer:
    """Shorten a shell command's result, or return `{}` if nothing changes. It never sends a decision."""
    from ...compress.output import compress_output

    path = call.session_file()
    session = read_session(path) if path else None
    run_id = session.state["runId"] if session and session.state["active"] else None
    handles = []

    def shorten(output: str, line: str, exit_code: int | None) -> str:
        if not output:
            return output
        result = compress_output(output, line, exit_code, folder=call.turn.cwd, run_id=run_id)
        handles.append(result["handle"])
        return result["output"]

    answer = harness_or_default(call.harness).output_answer(call.payload, shorten)
    return answer if any(handles) else {}


def _echo_prompt(call: HookCall) -> Answer:
    return {key: value for key, value in call.payload.items() if key not in _DECISION_KEYS}


def _ignore(call: HookCall) -> Answer:
    return {}


_IGNORED_TYPES = (
    *("pre-tool-use", "post-tool-use-failure", "before-tool", "after-tool", "permission-request"),
    *("user-prompt-submitted", "before-submit-prompt", "before-agent", "before-prompt-build"),
    *("before-model", "after-model", "before-provider-request", "subagent-start", "subagent-stop", "notification"),
    *("pre-compact", "post-compact", "pre-compress", "pre-invocation", "post-invocation", "shell-env", "setup"),
)
HANDLERS: dict[str, Callable[[HookCall], Answer]] = {
    "session-start": _session_start,
    "stop": _stop,
    "after-agent-response": _after_response,
    "session-end": _session_end,
    "post-tool-use": _after_tool,
    "user-prompt-submit": _echo_prompt,
    **dict.fromkeys(_IGNORED_TYPES, _ignore),
}
_STOP_ALIASES = ("after-agent", "agent-stop", "agent-end", "session-idle")


def standard_hook_type(given: str | None) -> str:
    """Return the key of `HANDLERS` for a `--hook-type`, which may have a harness's spelling, such as `SessionStart`."""
    choices = "Use one of: session-start, stop, post-tool-use, after-agent-response, session-end."
    if not given:
        raise BabysitterError("MISSING_HOOK_TYPE", "hook:run needs --hook-type.", choices)
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[_.]", "-", given).lower()
    if name in _STOP_ALIASES:
        return "stop"
    if name not in HANDLERS:
        hint = did_you_mean(name, list(HANDLERS)) + choices
        raise BabysitterError("UNKNOWN_HOOK_TYPE", f"{given!r} is not a hook type.", hint)
    return name


def calling_harness(flag: str | None) -> str:
    """Return the harness whose format the answer takes, given the `--harness` flag."""
    if not flag:
        detected = identify().harness
        return DEFAULT_HARNESS if detected == "custom" else detected
    try:
        return harness_name(flag)
    except BabysitterError as error:
        raise BabysitterError("UNSUPPORTED_HARNESS", error.message, error.hint) from None
