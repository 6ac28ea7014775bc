"""One iteration: replay the process, then journal what it asked for or how it ended. Hold the run's lock."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

from ...core import report
from ...core.errors import BabysitterError
from ...core.files import read_json
from ...core.paths import inside
from ...core.shell import command
from ...core.state import present
from ..hosts.entrypoint import Entrypoint, code_hash, require_source
from ..hosts.host import Hosts
from ..storage.answers import cancel
from ..storage.endings import complete, halt, withdraw_all
from ..storage.run import Effect, Run
from ..storage.state_cache import write_logs
from ..storage.task_files import has_stored_value, read_task, task_ref
from .baseline import recorded_code
from .calls import recorded_ms
from .engine import Replay
from .running import MissedReply
from .steps import Services, request
from .typescript_runs import Adoption

PASSIVE_EVENTS = ("COST_TRACKED", "BREAKPOINT_VOTE", "STOP_HOOK_INVOKED")
"""The events that make no difference to a process."""


class Iteration(NamedTuple):
    requested: list[Effect]
    """The effects that are new."""
    warnings: list[str]
    played: Replay | None = None
    length: int = 0
    """How many events the journal had afterwards."""


def iterate(run: Run, hosts: Hosts, services: Services, earlier: Iteration | None = None) -> Iteration:
    """Replay the process. Given the `earlier` iteration of this `run` and these `hosts`, go on from there if possible.

    Before passing `earlier`, check that its `baseline.changed_files` is empty.
    """
    inside(run.dir, "artifacts", "artifacts folder").mkdir(exist_ok=True)
    if earlier:
        if continued := _go_on(run, services, earlier):
            return continued
        hosts.release_all()
    source = require_source(run.dir, run.metadata)
    code = code_hash(source)
    known_code, code_since = recorded_code(run)
    is_same_code = code == known_code if known_code else _predates_run(source, run)
    played = _play(run, hosts, services, source, is_first_code=is_same_code and not code_since)

    warnings: list[str] = []
    if known_code and code and code != known_code:
        ids = {"runId": run.id, "processId": run.metadata["processId"]}
        run.append("PROCESS_CODE_HASH_CHANGED", **ids, previousProcessCodeHash=known_code, processCodeHash=code)
        warnings.append(f"{source.file} has changed. Calls with the same task and arguments keep their results.")
    _record_adoption(played)
    write_logs(run, played.processes.logs)
    return with_warnings(_record(run, played), *warnings)


def with_warnings(done: Iteration, *first: str) -> Iteration:
    """Add the iteration's warnings, and report them. One that went on has none yet, as finding them is slow."""
    played = done.played
    assert played
    warnings = list(first)
    for task_id in dict.fromkeys(played.matcher.changed_arguments):
        warnings.append(f"Task {task_id} now has other arguments than at first. Its key is the same, so it stands.")
    if not played.outcome:
        warnings += _repeat_warnings(played, done.requested)
        warnings += _reopened_warnings(played) + _unrecorded_answer_warnings(played.run)
    for warning in warnings:
        report.warn(warning)
    return done._replace(warnings=warnings)


def _go_on(run: Run, services: Services, earlier: Iteration) -> Iteration | None:
    """Give the waiting process the answers that were posted since. Return None if only a new replay will do."""
    played = earlier.played
    if not (played and played.can_go_on):
        return None
    waiting = {step.effect.id: step for step in played.waiting if step.effect}
    for event in run.events[earlier.length :]:
        if event.type in PASSIVE_EVENTS:
            continue
        effect = run.effects.get(event.data.get("effectId", ""))
        if not effect or effect.answer is not event or effect.withdrawn or effect.id not in waiting:
            return None
        played.matcher.attach(waiting[effect.id], effect)
    logged = len(played.processes.logs)
    played.resume(services)
    if played.gates.unread:
        return None
    if len(played.processes.logs) > logged:
        write_logs(run, played.processes.logs)
    return _record(run, played)


def _record(run: Run, played: Replay) -> Iteration:
    requested: list[Effect] = []
    if played.outcome:
        _record_end(run, played, played.outcome)
    else:
        requested = _record_waiting(run, played)
    return Iteration(requested, [], played, len(run.events))


def _play(run: Run, hosts: Hosts, services: Services, source: Entrypoint, *, is_first_code: bool) -> Replay:
    """Replay the process. If it goes on past a rejection that it has not read, replay it with that question open."""
    inputs = read_run_inputs(run)
    is_adopted = any("argsHash" not in effect.request.data for effect in run.effects.values())

    def one_pass(reopen: set[str], *, replies_to_all: bool = False) -> Replay:
        adoption = Adoption(run, is_first_code) if is_adopted else None
        replay = Replay(run, hosts, services, source, inputs, adoption, reopen, replies_to_all=replies_to_all)
        try:
            replay.play()
        except MissedReply:
            hosts.release_all()
            return one_pass(reopen, replies_to_all=True)
        return replay

    reopen: set[str] = set()
    while (played := one_pass(reopen)).gates.unread:
        hosts.release_all()
        _record_adoption(played)
        with_unread = reopen | set(played.gates.unread)
        if played.gates.abandoned or played.gates.raced:
            reopen = with_unread
            continue
        # It may read them after a parallel branch ends. If so, it makes the same calls without the rejections.
        head = run.head
        without_rejections = one_pass(with_unread)
        hosts.release_all()
        if not played.matcher.calls <= without_rejections.matcher.calls:
            reopen = with_unread
        elif run.head == head:
            break
    return played


def _record_adoption(played: Replay) -> None:
    adoption = played.matcher.adoption
    if adoption and adoption.matches:
        played.run.append("EFFECTS_ADOPTED", effects=adoption.matches)
        adoption.matches = []


def read_run_inputs(run: Run) -> Any:
    path = inside(run.dir, "inputs.json", "inputs file")
    try:
        return read_json(path)
    except FileNotFoundError:
        if run.events[0].data.get("inputsRef"):
            raise BabysitterError("damaged_run", f"{path} is missing.", "Write the run's inputs there again.") from None
        return {}


def _predates_run(source: Entrypoint, run: Run) -> bool:
    return not source.is_module and os.path.getmtime(source.file) * 1000 <= recorded_ms(run.events[0])


def _reopened_warnings(played: Replay) -> list[str]:
    run, warnings = played.run, []
    for step in played.waiting:
        if step.rejections and step.effect and step.effect.kind == "breakpoint":
            reason = read_task(run, step.effect)["metadata"].get("rejection", {}).get("response")
            warnings.append(
                f"Breakpoint {step.effect.id} is open again, as the process did not act on its rejection "
                f"({reason or 'no reason was given'}). Deal with the reason and ask the person again, or end the run "
                f"with `{command('run:halt', run.id)}`."
            )
    return warnings


def _unrecorded_answer_warnings(run: Run) -> list[str]:
    """Point to each result whose post was killed halfway, or whose event is lost. A breakpoint is asked again."""
    warnings = []
    for effect in run.pending:
        if effect.kind != "breakpoint" and has_stored_value(run, effect):
            value = task_ref(effect.id, "result.json")
            post = command("task:post", run.id, effect.id, "--status", "ok", "--value", value)
            warnings.append(f"Task {effect.task_id} has an answer that the journal lacks. To use it, run `{post}`.")
    return warnings


def _repeat_warnings(played: Replay, requested: list[Effect]) -> list[str]:
    """Warn of each task that is asked for again in place of an earlier call."""

    def position(effect: Effect) -> tuple[str, int | None]:
        return effect.task_id, effect.request.data.get("afterSeq")

    asked = played.baseline.seen | {step.effect.id for step in played.waiting if step.effect}
    dropped = {position(effect): effect for effect in played.run.effects.values() if effect.id not in asked}
    warnings = []
    for task_id, after_seq in dict.fromkeys(map(position, requested)):
        if earlier := dropped.get((task_id, after_seq)) or dropped.get((task_id, None)):
            warnings.append(
                f"Task {task_id} is asked for anew: this call is not the one recorded as effect {earlier.id}."
            )
    return warnings


def _record_waiting(run: Run, played: Replay) -> list[Effect]:
    new_steps = [step for step in played.waiting if not step.effect]
    failure = run.end
    if failure:
        run.append("PROCESS_ERROR_RECOVERED", errorSeq=failure.seq)
    wanted = {step.effect.id for step in played.waiting if step.effect}
    for effect in run.pending:
        if effect.id not in wanted and (effect.id in played.baseline.seen or not played.processes.is_busy or new_steps):
            cancel(run, effect, "the process no longer asks for it", withdrawn=True)
    # The baseline is written last, so that an iteration that is killed sees the same edit again.
    baseline = played.baseline.update(force=bool(failure))
    requested = [request(run, step) for step in new_steps[:-1]]
    if new_steps:
        requested.append(request(run, new_steps[-1], baseline=baseline))
    elif baseline:
        run.append("PROCESS_SOURCES_CHANGED", baseline=baseline)
    return requested


def _record_end(run: Run, played: Replay, outcome: dict[str, Any]) -> None:
    value = outcome.get("value")
    if isinstance(value, dict) and value.get("halt") is True:
        outcome = {"halt": {"reason": value.get("reason"), "payload": value}}
    if "halt" in outcome:
        halt(run, str(outcome["halt"].get("reason") or "halted by the process"), outcome["halt"].get("payload"))
    elif "value" in outcome:
        complete(run, value)
    else:
        # An error cuts the pass short, which says nothing about the later calls of code that is unchanged.
        is_new_code = played.baseline.edited or played.baseline.disturbed
        _record_error(run, present(outcome["error"]), played.baseline.update() if is_new_code else None)


def _record_error(run: Run, error: dict[str, Any], baseline: dict[str, Any] | None) -> None:
    if effect_id := error.pop("effectId", None):
        withdraw_all(run, "the run failed")
        run.append("RUN_FAILED", error=error, effectId=effect_id, baseline=baseline)
    elif not run.end or run.end.data.get("error") != error or baseline or run.events[-1].type == "PROCESS_LOG":
        last = next(reversed(run.effects.values()), None)
        run.append(
            "PROCESS_RUNTIME_ERROR",
            error=error,
            iteration=len(run.effects),
            runId=run.id,
            processId=run.metadata["processId"],
            journalHead=run.head,
            lastEffect={"effectId": last.id, "taskId": last.task_id, "status": last.status} if last else None,
            recovery={"command": command("run:recover-process-error", run.id), "recoverable": True},
            baseline=baseline,
        )
