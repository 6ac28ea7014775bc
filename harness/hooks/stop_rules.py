"""The rules of the loop: when an agent may stop, and what it is told when it may not. No file is touched here."""

from __future__ import annotations

import time
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.shell import command, shell_line
from ...core.text import counted, one_line, printable, some_of, whole_number
from ..sessions.file import STALLED, Session, now, seconds_since

if TYPE_CHECKING:
    from ...journal.storage.summary import RunSummary

CONTINUE = "continue_loop"
FAST_TURN_SECONDS = 15
MAX_FAST_IDLE_TURNS = 10
MAX_IDLE_TURNS = 25
CLOSING = ("completion_proof_matched", "max_iterations_reached", "run_halted", *STALLED)

_NUDGE_AFTER_IDLE_TURNS = 3
_RESUME_ADVICE_FROM_ITERATION = 5
"""Some harnesses ignore a stop hook after as few as 5 blocks in a row."""
_FIRST_TIMED_ITERATION = 5
_TIMED_TURNS = 10
_SHORTFALLS = {
    "failure": "its outcome is failure: the process reported no success",
    "forced": "its outcome is forced: it was ended by command, before its process had finished",
}


def reason_to_rest(run: RunSummary, promises: list[str]) -> str | None:
    """Return why the run has no work for the agent now, or None if it has some."""
    if run.state == "completed":
        return "completion_proof_matched" if run.completion_proof in promises else None
    if run.state in ("failed", "halted"):
        return f"run_{run.state}"
    kinds = {effect.kind for effect in run.pending}
    due = run.wake_at_ms is not None and run.wake_at_ms <= time.time() * 1000
    if kinds and kinds <= {"breakpoint", "sleep"} and not due:
        return "breakpoint_waiting" if "breakpoint" in kinds else "sleep_waiting"
    return None


def is_out_of_turns(session: Session) -> bool:
    return 0 < session.state["maxIterations"] <= session.state["iteration"]


def progress_of(run: RunSummary) -> str:
    """Return a text that changes whenever a task is requested or answered, or the run ends."""
    return f"{run.resolved} {len(run.pending)} {run.state}"


def has_moved(session: Session, run: RunSummary) -> bool:
    return session.metadata.get("turnProgress") != progress_of(run)


def idle_turns(session: Session) -> int:
    return whole_number(session.metadata.get("turnsIdle"), 0)


def count_idle_turn(session: Session, run: RunSummary, *, resting: bool) -> None:
    """Count the turns in a row in which the agent had work and the run did not move."""
    if resting or has_moved(session, run):
        session.metadata.update(turnProgress=progress_of(run), turnsIdle="0", turnsIdleSince=now())
    else:
        session.metadata["turnsIdle"] = str(idle_turns(session) + 1)


def reason_to_give_up(session: Session) -> str | None:
    idle = idle_turns(session)
    if is_out_of_turns(session):
        return "max_iterations_reached"
    if idle >= MAX_FAST_IDLE_TURNS and idle_turn_seconds(session) <= FAST_TURN_SECONDS:
        return "iteration_too_fast"
    return "no_progress" if idle >= MAX_IDLE_TURNS else None


def idle_turn_seconds(session: Session) -> float:
    """Return the average length of the idle turns, up to the last one."""
    since_first = seconds_since(session.metadata.get("turnsIdleSince", "")) or 0
    since_last = seconds_since(session.metadata.get("hookExitedAt", "")) or 0
    return (since_first - since_last) / max(idle_turns(session), 1)


def times_with_this_turn(session: Session) -> list[int]:
    state = session.state
    seconds = int(seconds_since(state["lastIterationAt"]) or 0)
    times = list(state["iterationTimes"])
    if seconds > 0 and state["iteration"] >= _FIRST_TIMED_ITERATION:
        times.append(seconds)
    return times[-_TIMED_TURNS:]


def pending_kinds(run: RunSummary) -> str:
    """Name the kinds of the open tasks. A process chooses them, so backticks and line breaks are taken out."""
    kinds = {printable(one_line(effect.kind)).replace("`", "'")[:40] for effect in run.pending}
    return some_of(sorted(kinds))


def shortfall_of(run: RunSummary) -> str:
    """Describe a completed run's poor outcome and rejections. A success with no rejection gives an empty text."""
    facts = [_SHORTFALLS[run.outcome]] if run.outcome in _SHORTFALLS else []
    if run.outcome and run.rejections:
        facts.append(f"it went on with {counted(len(run.rejections), 'breakpoints')} rejected")
    return ", and ".join(facts)


def situation(run: RunSummary | None) -> str:
    if not run or run.state == "created":
        return "Ready for the next step"
    if run.state == "waiting":
        return f"Waiting on: {pending_kinds(run)}"
    if shortfall := shortfall_of(run):
        return f"Run {run.state}, but {shortfall}"
    return f"Run {run.state}"


def next_step(run: RunSummary | None) -> str:
    """Say what the agent should do, without revealing the proof. The run is named by its folder, to work anywhere."""
    folder = run.run_dir if run else "RUN"
    iterate, status = f"`{command('run:iterate', folder, '--brief')}`", f"`{command('run:status', folder, '--json')}`"
    if run and run.state == "completed":
        step = f"Read completionProof from {status}, and end your reply with it inside <promise></promise> tags."
        if shortfall_of(run):
            step = f"Tell the user so, with any rejections and their reasons. {step}"
    elif run and run.state in ("failed", "halted"):
        step = f"{status} gives the cause. Correct it if you can, or tell the user."
    elif run and any(effect.kind != "sleep" for effect in run.pending):
        execute = command("task:run", "RUN", "EFFECT", "--next", "--brief")
        post = command("task:post", "RUN", "EFFECT", "--status", "ok", "--value", "-", "--next", "--brief")
        step = (
            f"Do the tasks that {iterate} lists, or wait for those under way. Execute a shell or node task with "
            f"`{execute}`. Pipe any other's result, as JSON, to `{post}`."
        )
    else:
        step = f"Call {iterate}."
    return f"{situation(run)}. {step}"


def how_to_resume(run: RunSummary) -> str:
    resume = command("session:resume", "--run-id", run.run_dir)
    return f'say "continue", or have the agent run `{resume}` in any conversation'


def continuation(
    session: Session, run: RunSummary, prompt: str, skills: str | None, project: Path | None
) -> tuple[str, str]:
    """Return the agent's text and the person's status line. `project` is the run's, if the agent is elsewhere."""
    iteration, limit, idle = session.state["iteration"], session.state["maxIterations"], idle_turns(session)
    step = next_step(run)
    if project:
        step += f" This run belongs to another project: do its tasks in {shell_line(project)}."
    if idle >= _NUDGE_AFTER_IDLE_TURNS:
        step += (
            f" The run has not moved in {idle} turns, so this loop will soon end. If you are stuck, tell the user why."
        )
    status = f"🔄 Babysitter iteration {iteration}{f'/{limit}' if limit else ''} | {situation(run)}"
    if is_out_of_turns(session) or iteration >= _RESUME_ADVICE_FROM_ITERATION:
        step += (
            " Keep working within this turn, as you may not be sent back again. "
            f"If you have to stop early, tell the user that the run is kept: they can {how_to_resume(run)}."
        )
        status += f" | If the agent stops early, {how_to_resume(run)}."
    parts = [f"Babysitter iteration {iteration} | {step}", prompt]
    if skills:
        parts.append(f"Skills: {skills}")
    return printable("\n\n".join(filter(None, parts))), status
