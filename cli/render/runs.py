"""The results of `run:*` as text."""

from __future__ import annotations

import json
from typing import Any

from ...core.shell import command
from ..output import Table, Text
from .tasks import how_to_answer, task_table


def create_run(result: Any, entry: str | None, next: bool, dry_run: bool) -> Text:
    if dry_run:
        return _pairs("run:create", **result)
    lines = [_pairs("run:create", runId=result["runId"], runDir=result["runDir"], entry=result["entry"])]
    for kind in ("Skills", "Agents"):
        if found := result.get(f"discovered{kind}"):
            lines.append(f"{kind}: {', '.join(item['name'] for item in found)}")
    if next:
        return lines
    return [*lines, f"Next: {command('run:iterate' if entry else 'run:assign-process', result['runId'])}"]


def assign_process(result: Any) -> Text:
    return _pairs("run:assign-process", **{key: result[key] for key in ("runId", "processId", "entry", "assigned")})


def relocate_run(result: Any, run: str, dry_run: bool) -> Text:
    if dry_run:
        return f"The run would execute in {result['cwd']}."
    return f"The run now executes in {result['cwd']}. Next: {command('run:iterate', run)}"


def iterate_run(result: Any, run: str) -> list[str | Table]:
    facts = {key: result.get(key) for key in ("status", "outcome", "reason", "completionProof")}
    blocks: list[str | Table] = [_pairs("run:iterate", **facts), *rejection_lines(result)]
    if actions := result.get("nextActions"):
        tasks = [
            each | {"status": "requested", "label": each["taskDef"].get("title", each["label"])} for each in actions
        ]
        blocks += [task_table(tasks), how_to_answer(run)]
    if result.get("output") is not None:
        blocks.append(json.dumps(result["output"], indent=2, ensure_ascii=False))
    error = result.get("error", {})
    return [*blocks, str(error.get("stack") or error.get("message", "")), result.get("hint", "")]


def next_step(result: Any, run: str) -> list[str | Table]:
    """Return what `--next` added to a result."""
    if error := result.get("nextError"):
        return [f"The next iteration failed: {error['message']} {error['hint']}"]
    return iterate_run(result["next"], run) if "next" in result else []


def run_status(result: Any, tree: bool) -> Text:
    last = f"{result['lastEvent']['type']}#{result['lastEvent']['seq']}"
    pending = ",".join(f"{kind}:{count}" for kind, count in result["pendingByKind"].items()) or None
    facts = {"state": result["state"], "outcome": result["outcome"], "last": last, "pending": pending}
    line = _pairs("run:status", **facts, completionProof=result["completionProof"], reason=result["reason"])
    return [line, *rejection_lines(result), task_table(result["tasks"]) if tree else ""]


def run_events(result: Any, rich: bool) -> Text:
    def about(data: dict[str, Any]) -> str:
        if rich:
            return json.dumps(data, ensure_ascii=False)
        return " ".join(str(data[key]) for key in ("effectId", "taskId", "status", "reason", "message") if key in data)

    rows = [[event["seq"], event["recordedAt"], event["type"], about(event["data"])] for event in result["events"]]
    return Table(["#", "time", "type", "about"], rows, empty="No such events.")


def list_runs(result: Any) -> Text:
    rows = []
    for run in result["runs"]:
        facts = [run.get(key) for key in ("processId", "project", "updatedAt")]
        rows.append([run["runId"], _state_cell(run), *facts, (run.get("prompt") or "")[:60]])
    return Table(["run", "state", "process", "project", "updated", "prompt"], rows, empty="No runs.")


def halt_run(result: Any, dry_run: bool) -> Text:
    verb = "would be" if dry_run else "is now"
    if result["alreadyTerminal"]:
        verb = "was already"
    return f"The run {verb} {result['finalStatus']}: {result['reason']}"


def recover_process_error(result: Any, run: str) -> Text:
    return "The run can be reopened." if result["dryRun"] else f"Reopened the run. Next: {command('run:iterate', run)}"


def verify_run(result: Any) -> Text:
    if not result["ok"]:
        return [*(problem["message"] for problem in result["problems"]), result["hint"]]
    text = f"All {result['events']} events and their results are sound."
    if result["uncheckedResults"]:
        text += f" {result['uncheckedResults']} older results have no checksum."
    return text


def repair_journal(result: Any, dry_run: bool) -> Text:
    if not result["problems"]:
        return "The journal is sound. Nothing was changed."
    summary = _pairs("run:repair-journal", **result["journal"], backupDir=result.get("backupDir"))
    return [*(problem["message"] for problem in result["problems"]), summary, "Nothing was changed." if dry_run else ""]


def rebuild_state(result: Any) -> Text:
    return _pairs("run:rebuild-state", stateVersion=result["metadata"]["stateVersion"], dryRun=result.get("dryRun"))


def _pairs(name: str, **fields: Any) -> str:
    return " ".join([f"[{name}]", *(f"{key}={value}" for key, value in fields.items() if value is not None)])


def rejection_lines(result: Any) -> list[str]:
    lines = []
    for rejection in result["rejections"]:
        subject = rejection["question"] or rejection["title"] or rejection["breakpointId"] or rejection["effectId"]
        reason = f" ({rejection['response']})" if rejection["response"] else ""
        lines.append(f"Rejected: {subject}{reason}")
    return lines


def _state_cell(run: Any) -> str:
    """Return a listed run's state, with whatever keeps it from being a plain success."""
    remarks = []
    if run.get("outcome") in ("failure", "forced"):
        remarks.append(run["outcome"])
    if run.get("rejections"):
        remarks.append(f"{len(run['rejections'])} rejected")
    return f"{run['state']} ({', '.join(remarks)})" if remarks else run["state"]
