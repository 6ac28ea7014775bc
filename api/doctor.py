"""Find out why a run is not moving. No model is asked, and nothing is changed."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Annotated, TypedDict

from ..core.locks import is_locked
from ..core.paths import StrPath, project_root
from ..core.shell import command
from ..core.text import counted, some_of
from ..harness.hooks.decisions import HookDecision
from ..harness.hooks.diagnose import decisions_in, explain_loop
from ..harness.hooks.stop_rules import reason_to_rest, situation
from ..journal.storage.locate import find_run
from ..journal.storage.run import read_run
from ..journal.storage.summary import summarize
from ..runner.saved import WAITS, is_driven, read_saved
from .arguments_runner import entering
from .arguments_runs import RunsDir
from .checks import Check, Diagnosis, combined, connection_problems, next_steps, run_check, run_step
from .declaration import Arg, operation

_SHOWN_DECISIONS = 10


class DoctorReport(TypedDict):
    ok: bool
    """False if any check fails."""
    runId: str | None
    runDir: str | None
    checks: list[Check]
    nextSteps: list[str]
    hookDecisions: list[HookDecision]
    """The last ten in this project."""


@operation("harness:doctor", "reads", example="--run-id RUN", exit_code=lambda result: not result["ok"])
def doctor(
    *,
    run_id: Annotated[str | None, Arg("The run. Default: the project's newest, an open one first.", "RUN")] = None,
    workspace: Annotated[StrPath | None, Arg("The project's folder.", "DIR")] = None,
    runs_dir: RunsDir = None,
) -> DoctorReport:
    """Say why a run is not moving, or why its loop never started.

    It checks the journal, locks, open tasks, the hooks' decisions, the sandbox and each harness. A check that fails
    gives exit code 1.
    """
    with entering(workspace, runs_dir) as runs_dir:
        run_dir = find_run(run_id, runs_dir) if run_id else _newest_run(runs_dir)
        checks = _check_run(run_dir) if run_dir else []
        decisions = decisions_in(project_root())
        checks += [
            run_check("hooks", "The hooks are called, and succeed", partial(_hooks, decisions)),
            run_check("sandbox", "Agents' commands can be confined", _sandbox),
            run_check("harnesses", "An agent is installed, and its set-up is whole", _harnesses),
        ]
    return DoctorReport(
        ok=all(check["status"] != "fail" for check in checks),
        runId=run_dir.name if run_dir else None,
        runDir=str(run_dir) if run_dir else None,
        checks=checks,
        nextSteps=next_steps(checks),
        hookDecisions=decisions[-_SHOWN_DECISIONS:],
    )


def _newest_run(runs_dir: StrPath | None) -> Path | None:
    from .runs import list_runs

    for open_only in (True, False):
        if runs := list_runs(project=True, open_only=open_only, limit=1, runs_dir=runs_dir)["runs"]:
            return Path(runs[0]["runDir"])
    return None


def _check_run(run_dir: Path) -> list[Check]:
    locks = run_check("locks", "No command holds the run up", partial(_locks, run_dir))
    if locks["details"].get("locked"):
        # Verifying would wait for that lock.
        checks = [locks]
    else:
        checks = [locks, run_check("journal", "Events and results match their checksums", partial(_journal, run_dir))]
    if checks[-1]["status"] != "fail":
        checks.append(run_check("tasks", "The run can go on, or has succeeded", partial(_tasks, run_dir)))
        checks.append(run_check("loop", "Something drives the run while it has work", partial(_loop, run_dir)))
    return checks


def _locks(run_dir: Path) -> Diagnosis:
    if is_locked(run_dir):
        step = "If that lasts, look for a babysitter command or a lifecycle script that hangs."
        return Diagnosis("warn", "A command is changing the run, so it was not verified.", (step,), {"locked": True})
    if (run_dir / "run.lock").exists():
        message = "run.lock is the TypeScript tool's, or a killed command's, which the next write clears."
        return Diagnosis("warn", message, (), {"locked": True})
    return Diagnosis("pass", "The run is not locked")


def _journal(run_dir: Path) -> Diagnosis:
    from .runs import verify_run

    verified = verify_run(run_dir)
    steps = (verified.get("hint", ""),)
    problems = [Diagnosis("fail", f"{each['file']}: {each['message']}", steps) for each in verified["problems"]]
    return combined(problems, counted(verified["events"], "events"), {"problems": verified["problems"]})


def _tasks(run_dir: Path) -> Diagnosis:
    from ..journal.hosts.entrypoint import require_source
    from ..journal.storage.project import working_folder
    from ..journal.storage.views import reason

    run = read_run(run_dir)
    if run.state == "failed":
        steps = run_step("run:recover-process-error", run_dir) if run.can_recover else ()
        return Diagnosis("fail", f"The run failed: {reason(run)}", steps)
    if run.end:
        summary = summarize(run_dir)
        return Diagnosis("pass" if summary.outcome == "success" else "warn", situation(summary))
    # Each of these raises if the run cannot execute.
    working_folder(run_dir, run.metadata)
    require_source(run_dir, run.metadata)
    if not run.pending:
        return Diagnosis("pass", "No task is open")
    opened = [{"effectId": each.id, "kind": each.kind, "since": each.request.recorded_at} for each in run.pending]
    message = "Open: " + some_of([f"{each['kind']} {each['effectId']} since {each['since']}" for each in opened], 3)
    return Diagnosis("warn", message, run_step("task:list", run_dir, "--pending"), {"open": opened})


def _loop(run_dir: Path) -> Diagnosis:
    run = summarize(run_dir)
    if run.state not in ("created", "waiting"):
        return Diagnosis("pass", "The run has ended")
    # A run that waits for a person or for a time needs no driver yet.
    status = "warn" if reason_to_rest(run, []) else "fail"
    if is_driven(run_dir):
        return Diagnosis("pass", "The runner is driving the run")
    if saved := read_saved(run_dir):
        resume, pause = run_step("harness:resume", "--run-id", run_dir), saved.get("pause")
        if not pause:
            return Diagnosis("fail", "The run's driver was killed, or met an error.", resume)
        until = f" until {until}" if (until := pause.get("until")) else ""
        return Diagnosis("warn" if pause["reason"] in WAITS else status, f"Paused{until}: {pause['reason']}.", resume)
    loop = explain_loop(run_dir, run.project, decisions_in(run.project))
    if not loop.is_broken:
        return Diagnosis("pass", loop.message)
    return Diagnosis(status, loop.message, (loop.step,) if loop.step else ())


def _hooks(decisions: list[HookDecision]) -> Diagnosis:
    if not decisions:
        return Diagnosis("pass", "The log has no hook call in this project. The runner needs none")
    last = decisions[-1]
    subject = f"The last call, {last['harness']}'s {last['hook']} hook at {last['ts']},"
    if "error" in last:
        return Diagnosis("fail", f"{subject} failed: {last['error']}")
    return Diagnosis("pass", f"{subject} logged {last['reason']}")


def _sandbox() -> Diagnosis:
    from ..runner.sandbox import SANDBOX_HINT, sandbox_problem

    if problem := sandbox_problem():
        return Diagnosis("warn", f"There is no sandbox: {problem}", (SANDBOX_HINT,))
    return Diagnosis("pass", "bubblewrap works")


def _harnesses() -> Diagnosis:
    from ..core.harnesses import HARNESSES
    from ..harness.install.programs import harness_program
    from .harnesses import check_connections

    programs = {name: harness_program(record)[1] for name, record in HARNESSES.items()}
    connections = check_connections()
    problems = connection_problems(connections)
    installed = [name for name, path in programs.items() if path]
    if not installed:
        step = f"For agent tasks, pass --model, or run `{command('harness:install', 'HARNESS')}`."
        problems.append(Diagnosis("warn", "No agent program is on PATH.", (step,)))
    hooked = {each["harness"] for each in connections}
    states = ", ".join(f"{name} ({'with' if name in hooked else 'no'} hooks)" for name in installed)
    return combined(problems, states, {"programs": programs, "connections": connections})
