"""Explain from the hooks' log why a run's loop is not going."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...core.errors import BabysitterError
from ...core.shell import command
from ..sessions.file import Session, read_session, session_files, sessions_dir
from ..sessions.places import find_session
from .decisions import HookDecision, read_decisions

_WHY_A_SESSION_CLOSED = {
    "max_iterations_reached": "it used all its iterations",
    "iteration_too_fast": "its turns kept ending at once without moving the run",
    "no_progress": "many turns passed without moving the run",
    "session_ended": "the coding agent has quit",
    "idle": "it was idle for a day",
}


class LoopState(NamedTuple):
    is_broken: bool
    message: str
    step: str | None = None


def decisions_in(project: Path) -> list[HookDecision]:
    """Return what the hooks decided for agents in or above the project, oldest first."""
    project = project.resolve()
    logged = read_decisions()
    folders = {name: Path(name).resolve() for name in {decision["folder"] for decision in logged}}
    near = {name for name, path in folders.items() if path.is_relative_to(project) or project.is_relative_to(path)}
    return [decision for decision in logged if decision["folder"] in near]


def explain_loop(run_dir: Path, project: Path, decisions: list[HookDecision]) -> LoopState:
    """Say whether a stop hook sends an agent back to this unfinished run, and if not, why."""
    resume = f"Have the agent run `{command('session:resume', '--run-id', run_dir)}`."
    session = _session_of(run_dir, project)
    if not session:
        return _explain_missing_session(run_dir, decisions, resume)
    if session.exit_reason is not None:
        why = _WHY_A_SESSION_CLOSED.get(session.exit_reason, session.exit_reason or "it was made inactive")
        return LoopState(True, f"The loop of session {session.id} has ended: {why}.", resume)

    own = [decision for decision in decisions if decision.get("sessionId") == session.id]
    bound_at = session.metadata.get("runBoundAt", "")
    stops = [decision for decision in decisions if decision["hook"] == "stop" and decision["ts"] >= bound_at]
    if own_stops := [stop for stop in stops if stop.get("sessionId") == session.id]:
        return _explain_stop(session, own_stops[-1], resume)
    if own:
        return LoopState(False, f"Session {session.id} is bound, and none of its turns has ended since.")
    if stops and (caller := stops[-1].get("sessionId")):
        rebind = command("session:resume", "--session-id", caller, "--run-id", run_dir)
        message = f"The run is bound to session {session.id}, but the stop hook was called for session {caller}."
        return LoopState(True, message, f"Run `{rebind}`.")
    if stops:
        message = f"The stop hook of {stops[-1]['harness']} was called without a session id."
        return LoopState(True, message, _install(stops[-1]["harness"]))
    message = f"The run is bound to session {session.id}, but the log has no hook call for that session."
    return LoopState(True, message, _install(session.metadata.get("harness")))


def _explain_missing_session(run_dir: Path, decisions: list[HookDecision], resume: str) -> LoopState:
    message = "No session is bound to the run, so no stop hook sends an agent back to it."
    if not decisions:
        return LoopState(True, f"{message} The log has no hook call in this project.", f"{_install(None)} {resume}")
    last = decisions[-1]
    if "error" in last:
        return LoopState(True, f"{message} The last {last['hook']} hook failed: {last['error']}", resume)
    if caller := last.get("sessionId"):
        resume = f"Run `{command('session:resume', '--session-id', caller, '--run-id', run_dir)}`."
    return LoopState(True, f"{message} The last {last['hook']} hook here logged {last['reason']}.", resume)


def _explain_stop(session: Session, stop: HookDecision, resume: str) -> LoopState:
    subject = f"The last stop hook of session {session.id}, at {stop['ts']},"
    if "error" in stop:
        return LoopState(True, f"{subject} failed: {stop['error']}", resume)
    if stop["reason"] == "continue_loop":
        return LoopState(False, f"{subject} sent the agent back to work.")
    if stop["reason"] == "unknown_session":
        step = "Give the agent and its hooks the same BABYSITTER_STATE_DIR."
        return LoopState(True, f"{subject} did not find {session.path}.", step)
    return LoopState(False, f"{subject} let the agent stop: {stop['reason']}.")


def _install(harness: str | None) -> str:
    install = command("harness:install-plugin", harness or "HARNESS")
    return f"Run `{install}`, restart the agent, and allow its hooks if it asks."


def _session_of(run_dir: Path, project: Path) -> Session | None:
    """Return the session that was last bound to the run, preferring an active one."""
    names = {path.stem for path in session_files(sessions_dir())}
    names |= {path.name.removesuffix(".places.json") for path in sessions_dir().glob("*.places.json")}
    bound: list[Session] = []
    for name in names:
        # A damaged session has no loop, and its hook has logged that failure.
        with suppress(BabysitterError, OSError):
            session = read_session(find_session(name, cwd=project))
            if session and _is_bound(session, run_dir):
                bound.append(session)
    return max(bound, key=lambda each: (each.state["active"], each.metadata.get("runBoundAt", "")), default=None)


def _is_bound(session: Session, run_dir: Path) -> bool:
    if stored := session.state.get("runDir"):
        return Path(stored).resolve() == run_dir.resolve()
    return session.state["runId"] == run_dir.name
