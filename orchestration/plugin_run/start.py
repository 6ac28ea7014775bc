"""Start or resume the run that carries out a plugin change.

Under the scope's lock, the run's record is written and then the change is committed as pending. After it the run is
created and iterated. Wherever a command is killed, repeating it finds the record and goes on from there.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

from ...core import report
from ...core.errors import BabysitterError
from ...core.locks import locked
from ...core.workspace import current_folder
from ...journal.create import creating
from ...journal.hosts.entrypoint import Entrypoint
from ...journal.storage.ids import new_ulid
from ...journal.storage.locate import find_run, runs_root
from ...journal.storage.outcome import outcome
from ...marketplace.catalogs.lookup import Marketplaces
from ...marketplace.changes.audit_gate import refuse_severe
from ...marketplace.changes.plan import base_dir, plan_rollback
from ...marketplace.changes.prepare import ChangeResult, Configuration, Prepared, stage
from ...marketplace.state.records import Change, LockEntry, is_same_change, new_pending
from ...marketplace.state.scope import Scope
from ..iterate import iterate
from ..recover import halt_run
from ..services import PLUGIN_PROCESS, Scripts
from .process import FORMAT, PlannedPlugin, PlannedStep, PluginRunPlan
from .records import RunRecord, change_id, is_unfinished, read_records, run_of, write_records
from .steps import answer, finished_steps, has_logged, log_configuring

Result = TypeVar("Result", ChangeResult, Configuration)
_STOPPED = "No run was started"


def stage_run(
    marketplaces: Marketplaces, changes: list[Change], described: list[Prepared], *, accept_findings: bool
) -> Callable[[], ChangeResult]:
    """Stage the changes and their run. Return the function that drives it, to call once the scope is unlocked."""
    if not accept_findings:
        for change, part in zip(changes, described, strict=True):
            _refuse_severe(marketplaces, change, part)
    staging = partial(stage, marketplaces, changes, described, accept_findings=accept_findings, as_run=True)
    lead = next((change for change in reversed(changes) if not change.is_done), None)
    scope = marketplaces.scope
    if not lead:
        result = staging()
        if made := _confirmed_by_run(scope, result["plugin"], result["action"]):
            return partial(_drive, result, made)
        report.note(f"There is nothing to {result['action']}, so no run was started.")
        result["runId"] = None
        return lambda: result

    earlier = scope.pending().get(lead.name)
    pending = earlier if earlier and is_same_change(earlier, lead.pending) else lead.pending
    run_id, found, is_new = _find_run(scope, lead.name, pending["action"], change_id(pending))
    is_logged = not is_new and has_logged(scope, lead.name, run_id, "pending")
    result = staging(run_id=None if is_logged else run_id)
    waiting = [part for part in described if part["status"] == "pending"]
    parts = [_part(part, part["action"], change_id(scope.pending()[part["plugin"]])) for part in waiting]
    folders = [Path(part["packageDir"]) for part in described if part["packageDir"]]
    folders += filter(None, map(base_dir, changes))
    return _record_run(scope, result, run_id, found, parts, folders)


def stage_configuration(
    marketplaces: Marketplaces, result: Configuration, pin: LockEntry, *, accept_findings: bool
) -> Callable[[], Configuration]:
    """Do as `stage_run` for a configuration. Nothing is pending for it, so only the history shows it."""
    name, integrity = result["plugin"], pin["integrity"]
    if not accept_findings:
        refuse_severe(marketplaces, name, pin, _STOPPED)
    part = _part({**result, "integrity": integrity}, "configure", f"configure {integrity}")
    scope = marketplaces.scope
    run_id, found, _ = _find_run(scope, name, "configure", part["change"])
    if not has_logged(scope, name, run_id, "pending"):
        log_configuring(scope, part, run_id, "pending")
    return _record_run(scope, result, run_id, found, [part], [Path(result["packageDir"])])


def plan_rollback_run(marketplaces: Marketplaces, name: str) -> list[Change]:
    """Plan a rollback. If the last one was confirmed while its run is unfinished, go on with that one."""
    scope = marketplaces.scope
    made = _confirmed_by_run(scope, name, "rollback")
    if not (made and is_unfinished(made) and (pin := scope.installed_pins().get(name))):
        return plan_rollback(marketplaces, name)
    return [Change(name, new_pending("rollback", pin["version"], pin["marketplace"], pin), is_done=True)]


def _confirmed_by_run(scope: Scope, name: str, action: str) -> RunRecord | None:
    """Return the run that made the plugin's last change, if that was this `action` and the run did not give up."""
    events = (event for event in reversed(scope.history()) if event["plugin"] == name)
    last = next((event for event in events if event["action"] != "configure"), None)
    found = last and last["status"] == "confirmed" and read_records(scope).get(last["runId"] or "")
    if not found or (found["plugin"], found["action"]) != (name, action):
        return None
    run = run_of(found)
    return found if run and (not run.is_over or outcome(run) == "success") else None


def _refuse_severe(marketplaces: Marketplaces, change: Change, part: Prepared) -> None:
    name, pending, is_done = change
    if is_done or not pending["pin"]:
        return
    refuse_severe(marketplaces, name, pending["pin"], _STOPPED)
    # Reverse migrations come from the version that is being left, so that is audited too.
    base, files = base_dir(change), [migration["file"] for migration in part.get("migrations", [])]
    if pending["base"] and base and any((base / "migrations" / file).exists() for file in files):
        refuse_severe(marketplaces, name, pending["base"], _STOPPED)


def _find_run(scope: Scope, name: str, action: str, change: str) -> tuple[str, RunRecord, bool]:
    """Return the id and record of the change's run, and whether it is new. A new run skips the finished steps."""
    done: list[str] = []
    for run_id, found in read_records(scope).items():
        if (found["plugin"], found["change"]) == (name, change):
            run = run_of(found)
            if not (run.is_over if run else has_logged(scope, name, run_id, "confirmed")):
                return run_id, found, False
            done = [*found["done"], *finished_steps(run)] if run and action != "configure" else []
    run_id = new_ulid()
    folder = str(runs_root() / run_id)
    return run_id, RunRecord(runDir=folder, plugin=name, action=action, change=change, packages=[], done=done), True


def _part(prepared: Mapping[str, Any], action: str, change: str) -> PlannedPlugin:
    name, version = prepared["plugin"], prepared["version"]

    def step(key: str, title: str, source: Mapping[str, Any]) -> PlannedStep:
        identity = f"{name} {action} {key} {prepared['integrity']}"
        return PlannedStep(
            id=identity, title=title, instructions=source["instructions"], processFile=source["processFile"]
        )

    verb = {"update": "Update {} to {}", "rollback": "Roll {} back to {}"}.get(action, action.title() + " {} {}")
    has_text = (prepared["instructions"] or "").strip() or prepared["processFile"]
    steps = [step(version, verb.format(name, version), prepared)] if has_text else []
    steps += [
        step(migration["file"], f"Migrate {name} from {migration['from']} to {migration['to']}", migration)
        for migration in prepared.get("migrations", [])
    ]
    return PlannedPlugin(
        plugin=name,
        action=action,
        version=version,
        fromVersion=prepared.get("fromVersion"),
        marketplace=prepared["marketplace"],
        integrity=prepared["integrity"],
        packageDir=prepared["packageDir"],
        change=change,
        steps=steps,
    )


def _record_run(
    scope: Scope, result: Result, run_id: str, found: RunRecord, parts: list[PlannedPlugin], folders: list[Path]
) -> Callable[[], Result]:
    """Record the run in place of earlier ones for the plugin, and return the function that starts it."""
    found = {**found, "packages": sorted({*found["packages"], *(folder.parent.name for folder in folders)})}
    records, replaced = read_records(scope), []
    for other_id, other in list(records.items()):
        same_kind = (other["action"] == "configure") == (found["action"] == "configure")
        if other_id != run_id and other["plugin"] == found["plugin"] and same_kind:
            if is_unfinished(other):
                replaced.append(other["runDir"])
            else:
                del records[other_id]
    write_records(scope, records | {run_id: found})
    for part in parts:
        part["steps"] = [step for step in part["steps"] if step["id"] not in found["done"]]
    plan = PluginRunPlan(version=FORMAT, scope=scope.name, libraryDir=result["libraryDir"], parts=parts)

    def start() -> Result:
        for run_dir in replaced:
            _halt(run_dir, f"Run {run_id} replaces it.")
        _create(Path(found["runDir"]), plan, str(scope.project or current_folder()))
        return _drive(result, found)

    return start


def _halt(run_dir: str, reason: str) -> None:
    try:
        if halt_run(find_run(run_dir), reason=reason)["halted"]:
            report.note(f"Run {Path(run_dir).name} was halted. {reason}")
    except BabysitterError as error:
        report.warn(f"{error.message} {error.hint}")


def _create(run_dir: Path, plan: PluginRunPlan, cwd: str) -> None:
    """Create the run. It binds no session, as the session may be busy with another run."""
    root = plan["parts"][-1]
    request = f"{root['action'].title()} the plugin {root['plugin']} {root['version']}"
    fields = {"processId": f"plugin-{root['action']}", "request": request, "prompt": request, "cwd": cwd}
    with locked(run_dir):
        if run_dir.exists():
            return
        with creating(run_dir, Entrypoint(PLUGIN_PROCESS, None), plan, **fields) as run:
            pass
    Scripts(run_dir, run.metadata).fire("on-run-start", {"entry": PLUGIN_PROCESS, "inputs": plan})


def _drive(result: Result, found: RunRecord) -> Result:
    run_dir, filled = Path(found["runDir"]), dict[str, Any](result)
    ids = {"runId": run_dir.name, "runDir": str(run_dir)}
    try:
        iterated = iterate(run_dir, answer)
    except BabysitterError as error:
        error.details |= ids
        raise
    for part in (filled, *filled.get("dependencies", ())):
        if part.get("status") == "pending":
            part["confirm"] = None
            if iterated.get("outcome") == "success":
                part["status"] = "removed" if part["action"] == "uninstall" else "installed"
    return cast("Result", filled | ids | {"run": iterated})
