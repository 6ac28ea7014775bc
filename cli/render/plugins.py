"""A plugin's lifecycle, as text."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ...core.text import counted
from ..output import Table, Text
from .tasks import how_to_answer, task_table

if TYPE_CHECKING:
    from ...api.plugins import InstalledPlugin, Removal
    from ...marketplace.audit.finding import Finding
    from ...marketplace.changes.prepare import ChangeResult, Configuration, Prepared
    from ...marketplace.instructions.migrations import MigrationStep
    from ...marketplace.placement.place import Placement
    from ...marketplace.state.records import Registered


def change(result: ChangeResult) -> list[str | Table]:
    if "run" in result:
        return _run(result)
    moving = [part for part in result["dependencies"] if part["status"] in ("pending", "cancelled")]
    ready = [f"{part['plugin']} {part['version']}" for part in result["dependencies"] if part not in moving]
    blocks: list[str | Table] = []
    for part in result.get("others", []):
        blocks += [*_part(part, None), f"\nThen confirm it:\n  {part['confirm']}\n" if part["confirm"] else ""]
    blocks += [block for part in moving for block in (*_part(part, None), " ")]
    blocks += _part(result, result.get("message"))
    if "library/" in (result["instructions"] or ""):
        blocks.append(result.get("hint") or f"Paths that start with `library/` are in {result['libraryDir']}.")
    if ready:
        blocks.append(f"It needs {', '.join(ready)}: installed.")
    if result["confirm"]:
        blocks.append(f"\nOnce this is applied, confirm it:\n  {result['confirm']}")
    elif result["scope"] == "project" and any(placed["written"] for placed in result["placed"]):
        blocks.append("Restart the harness to load it. Commit .a5c/plugins.lock to share it.")
    return blocks


install = uninstall = change


def update(result: Any) -> Text:
    """Show one update, or the result of `--all`."""
    if "updates" not in result:
        return change(result)
    if not any(result.values()):
        return "No plugins are installed."
    return [
        *(block for each in result["updates"] for block in (*change(each), " ")),
        f"Up to date: {', '.join(result['current'])}." if result["current"] else "",
        *(f"Could not update {error['plugin']}: {error['message']} {error['hint']}" for error in result["failed"]),
    ]


def configure(result: Configuration) -> Text:
    if "run" in result:
        return _run(result)
    return [
        f"{result['plugin']} {result['version']} from {result['marketplace']} ({result['scope']})",
        *serious_findings(result["findings"]),
        *(_instructions(result) or ["It has nothing to configure."]),
    ]


def list_installed(plugins: list[InstalledPlugin], scope: str) -> Text:
    rows = [(plugin["name"], plugin["version"], plugin["marketplace"], plugin["installedAt"]) for plugin in plugins]
    empty = f"No plugins are installed in the {scope} scope."
    return Table(("NAME", "VERSION", "MARKETPLACE", "INSTALLED"), rows, empty=empty)


def update_registry(entry: Registered) -> Text:
    return "{name} {version} from {marketplace} is installed ({scope}).".format_map(entry)


def remove_from_registry(result: Removal) -> Text:
    return f"{result['plugin']} is removed."


def serious_findings(findings: list[Finding]) -> list[str]:
    serious = (finding for finding in findings if finding["severity"] != "info")
    return [f"{found['severity']}: {found['file']}:{found['line']}: {found['message']}" for found in serious]


def migration_lines(migrations: list[MigrationStep]) -> list[str]:
    return [
        f"\n## Migration from {step['from']} to {step['to']}\n\n"
        + (f"Run the process {step['processFile']}" if step["processFile"] else step["instructions"].rstrip())
        for step in migrations
    ]


def placement_line(placed: Placement) -> str:
    kinds = ("skills", "agents", "commands", "hooks", "servers")
    counts = ", ".join(counted(len(placed[kind]), kind) for kind in kinds if placed[kind]) or "nothing"
    skipped = f" Skipped {counted(len(placed['skipped']), 'parts')}." if placed["skipped"] else ""
    return f"Placed {counts} for {placed['harness']}.{skipped}"


def _part(part: Prepared, message: str | None) -> list[str | Table]:
    start = part.get("fromVersion")
    versions = f"{start} to {part['version']}" if start and start != part["version"] else part["version"]
    state = f"{part['action']} pending" if part["status"] == "pending" else part["status"]
    return [
        f"{part['plugin']} {versions} from {part['marketplace']} ({part['scope']}): {message or state}",
        f"Files: {part['packageDir']}" if part["packageDir"] and part["status"] != "removed" else "",
        *map(placement_line, part["placed"]),
        *serious_findings(part["findings"]),
        *migration_lines(part.get("migrations", [])),
        *_instructions(part),
    ]


def _instructions(part: Prepared | Configuration) -> list[str]:
    lines = [f"\n{part['instructions'].rstrip()}"] if part["instructions"] else []
    if part["processFile"]:
        lines.append(f"\nRun the process {part['processFile']}")
    return lines


def _run(result: Any) -> list[str | Table]:
    """Show a change's run, whose tasks hold the instructions."""
    run_id, run = result["runId"], result["run"]
    head = f"{result['plugin']} {result['version']} from {result['marketplace']} ({result['scope']}): run {run_id}"
    if run.get("outcome") == "forced":
        return [f"{head} was marked as completed by hand, so it confirmed nothing."]
    if run["status"] != "waiting":
        return [f"{head} is {run['status']}.", "" if run["status"] == "completed" else run["reason"]]
    return [
        f"{head} is waiting.",
        *(line for part in (*result.get("dependencies", ()), result) for line in serious_findings(part["findings"])),
        task_table([action | {"status": "requested"} for action in run["nextActions"]]),
        how_to_answer(run_id),
    ]
