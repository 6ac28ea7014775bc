"""Create a run, and give a run its process."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..core import report
from ..core.errors import BabysitterError
from ..core.files import check_integers_for_javascript, json_bytes, parse_json, read_json
from ..core.harnesses import harness_or_default
from ..core.paths import StrPath, absolute, safe_name
from ..core.workspace import current_folder
from ..harness.sessions.attach import PendingBinding, binding
from ..journal.create import assign, creating, reserving
from ..journal.hosts.entrypoint import Entrypoint, entry_fields, entry_text, parse_entry
from ..journal.hosts.host import Hosts, check_loads
from ..journal.relocation import follow_project
from ..journal.storage.ids import new_ulid
from ..journal.storage.locate import runs_root
from ..journal.storage.metadata import BARE
from ..journal.storage.project import working_folder
from ..journal.storage.run import Run, writing
from ..library.active import resolve_binding
from ..library.bindings import Binding, read_bindings
from ..library.pins import read_pins
from ..library.snapshots.claims import claim, take_run_id
from ..library.snapshots.take import snapshot_for_run
from .inputs import complete_inputs
from .iterate import iterate
from .kept import expect_iteration
from .process_files import find_process, snapshot_of_other_library
from .results import Assigned, Created, PlannedRun
from .services import Scripts, release_library

DISCOVERED_PER_KIND = 5
_LEAST_DISCOVERED_SCORE = 0.4
"""Below this, a skill or an agent that the process does not name is seldom related to it."""
Inputs = StrPath | Mapping[str, Any] | None
FindProcess = Callable[[str, str | None, str], str | None]
"""Takes a run's id, a session's id and a process's id. Returns the process's file, or raises `entry_not_found`."""
Discover = Callable[..., Mapping[str, Any]]


class ProcessChoice(NamedTuple):
    entry: StrPath | None
    process_id: str | None = None
    revision: str | None = None
    inputs: Inputs = None


class RunOptions(NamedTuple):
    run_id: str | None = None
    request: str | None = None
    prompt: str | None = None
    non_interactive: bool = False
    runs_dir: StrPath | None = None
    session: Mapping[str, Any] | None = None
    """The arguments of `binding`, or None to bind no session."""
    before_publishing: Callable[[Run, Path], object] | None = None
    """Gets the run while it is still aside, and the folder that it will have."""
    discover: Discover | None = None
    """None skips the search for skills and agents."""


def create_run(
    process: ProcessChoice, options: RunOptions, find: FindProcess, hosts: Hosts, *, dry_run: bool
) -> Created | PlannedRun:
    entry, process_id, revision, given_inputs = process
    inputs = read_inputs(given_inputs)
    run_id = new_ulid() if options.run_id is None else safe_name(options.run_id, "run id")
    run_dir = runs_root(options.runs_dir) / run_id
    with ExitStack() as held:
        session = PendingBinding(None, None)
        if options.session is not None:
            session = held.enter_context(binding(**options.session, prompt=options.prompt, runs_dir=options.runs_dir))
        held.enter_context(reserving(run_dir))
        library = held.enter_context(_pinned_library(run_dir, run_id, session.session_id, dry_run))
        source, other_library, missing = Entrypoint(BARE, None), None, []
        if entry is not None:
            source = find_process(os.fspath(entry), library, partial(find, run_id, session.session_id))
            if not (dry_run or source.is_module):
                source, other_library = held.enter_context(snapshot_of_other_library(source, run_dir))
            check_loads(source, hosts)
            inputs, missing = complete_inputs(inputs, options.prompt, source)
        elif process_id:
            report.warn("--process-id is ignored without --entry. Give it to `run:assign-process`.")
        _check_inputs(inputs, source)
        process_id = BARE if entry is None else process_id or _default_id(entry)
        request, shown = options.request or process_id, _entry_text(source, run_dir)
        if dry_run:
            return PlannedRun(
                dryRun=True,
                runsDir=str(run_dir.parent),
                processId=process_id,
                entry=shown,
                runId=options.run_id,
                request=request,
                processRevision=revision,
                inputsPath=str(absolute(given_inputs)) if isinstance(given_inputs, str | os.PathLike) else None,
            )
        result = Created(runId=run_id, runDir=str(run_dir), entry=shown)
        if missing:
            result["missingInputs"] = missing
        fields = {"request": request, "processId": process_id, "harness": session.harness, "processRevision": revision}
        fields |= {"prompt": options.prompt, "nonInteractive": options.non_interactive or None}
        with creating(run_dir, source, inputs, cwd=str(current_folder()), **fields) as run:
            if bound := session.attach(run_id, run_dir):
                result["session"] = bound
            if options.before_publishing:
                options.before_publishing(run, run_dir)
        _claim(run_id, run_dir, library or other_library, source)
    if entry:
        expect_iteration(run_dir, Path(run.metadata["cwd"]), source)
    if entry and options.discover and not source.is_module:
        _add_discoveries(result, source, options.discover)
    scripts = Scripts(run_dir, run.metadata)
    scripts.fire("on-run-start", {"entry": shown, "inputs": inputs})
    scripts.add_skipped(result)
    if entry and session.attached and harness_or_default(session.harness).iterates_at_creation:
        try:
            result["initialIteration"] = iterate(run_dir, runs_dir=options.runs_dir)
        except (BabysitterError, OSError) as error:
            report.warn(f"The run was created, but its first iteration failed: {error}")
    return result


def assign_process(run_dir: Path, process: ProcessChoice, find: FindProcess, *, force: bool, dry_run: bool) -> Assigned:
    entry, inputs = process.entry or "", read_inputs(process.inputs)
    with writing(run_dir) as run, ExitStack() as held:
        previous = run.metadata["entrypoint"]
        is_bare = previous["importPath"] == BARE
        if run.is_over:
            raise BabysitterError("run_over", f"Run {run.id} is {run.state}.", "Create a new run.")
        if not (is_bare or force):
            message = f"Run {run.id} already has the process {entry_text(previous)}."
            raise BabysitterError("PROCESS_ALREADY_ASSIGNED", message, "Add --force to replace it.")
        cwd = working_folder(run.dir, run.metadata) if dry_run else follow_project(run).cwd
        library = held.enter_context(_pinned_library(run.dir, run.id, None, dry_run))
        source, other_library = find_process(os.fspath(entry), library, partial(find, run.id, None)), None
        if not (dry_run or source.is_module):
            source, other_library = held.enter_context(snapshot_of_other_library(source, None))
        check_loads(source, Hosts(cwd))
        stored = run.dir / "inputs.json"
        if inputs is None and stored.exists():
            inputs = read_json(stored)
        inputs, _ = complete_inputs(inputs, run.metadata.get("prompt"), source)
        _check_inputs(inputs, source)
        process_id = process.process_id or (_default_id(entry) if is_bare else str(run.metadata["processId"]))
        if not dry_run:
            assign(run, source, inputs, force=force, processId=process_id, processRevision=process.revision)
            _claim(run.id, run.dir, library or other_library, source)
    result = Assigned(
        runId=run.id,
        runDir=str(run.dir),
        entry=_entry_text(source, run.dir),
        processId=process_id,
        previousEntrypoint=previous,
        assigned=not dry_run,
    )
    if dry_run:
        result["dryRun"] = True
    return result


def _default_id(entry: StrPath) -> str:
    """Name a process after its file, module or library id, as it was typed."""
    source = parse_entry(os.fspath(entry))
    name = source.file if source.is_module else Path(source.file).stem
    return name.rpartition(":")[2]


def _entry_text(source: Entrypoint, run_dir: Path) -> str:
    return entry_text(entry_fields(source, run_dir)["entrypoint"])


def read_inputs(inputs: Inputs) -> Any:
    if inputs is None:
        return None
    if isinstance(inputs, Mapping):
        return parse_json(json_bytes(dict(inputs)), "The inputs")
    if not os.path.exists(absolute(inputs)):
        message = f"There is no inputs file {absolute(inputs)}."
        raise BabysitterError("file_not_found", message, "Write the inputs to a JSON file, and give --inputs its path.")
    return read_json(absolute(inputs))


def _check_inputs(inputs: Any, source: Entrypoint) -> None:
    if source.file != BARE and not source.is_python:
        check_integers_for_javascript(inputs, "The inputs")


@contextmanager
def _pinned_library(run_dir: Path, run_id: str, session_id: str | None, dry_run: bool) -> Iterator[Binding | None]:
    """Pin the run's library, and undo that if the run is not created."""
    # A lock that was cut off may have pinned another revision, and the run would execute the wrong code.
    read_pins(strict=True)
    if dry_run:
        found = resolve_binding(run_id, session_id)
        yield found.binding if found else None
        return
    take_run_id(run_id, run_dir)
    new_run = None if run_dir.exists() else run_dir
    was_bound = run_id in read_bindings()["runBindings"]
    try:
        yield snapshot_for_run(run_id, session_id, None if was_bound else new_run)
    except BaseException:
        if not was_bound:
            release_library(run_id, new_run)
        raise


def _claim(run_id: str, run_dir: Path, pinned: Binding | None, source: Entrypoint) -> None:
    """Keep `gc` from freeing the run's library, or the plugin that holds its process."""
    if pinned:
        claim(run_id, run_dir, pinned, source.file)
    elif "plugin-store" in Path(source.file).parts:
        claim(run_id, run_dir, Binding(dir=os.path.dirname(source.file), boundAt=""), source.file)


def _add_discoveries(result: Created, source: Entrypoint, discover: Discover) -> None:
    try:
        found = discover(process_path=source.file, run_id=result["runId"], limit=DISCOVERED_PER_KIND)
    except (BabysitterError, OSError) as error:
        report.warn(f"The run was created, but its skills and agents were not looked up: {error}")
        return

    def briefs(items: list[Mapping[str, Any]]) -> list[dict[str, Any]]:
        related = [item for item in items if "linked" in item or item["score"] >= _LEAST_DISCOVERED_SCORE]
        return [{name: item[name] for name in ("name", "id", "file", "linked") if name in item} for item in related]

    result["discoveredSkills"] = briefs(found["skills"])
    result["discoveredAgents"] = briefs(found["agents"])
