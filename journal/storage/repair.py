"""Find everything that is wrong with a run, and rebuild its journal from what is sound."""

from __future__ import annotations

import os
import shutil
import time
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from ...core.clock import timestamp
from ...core.errors import BabysitterError
from ...core.files import publishing, remove_tree, write_json
from ...core.paths import inside
from ...core.state import present
from .endings import read_output
from .events import STAGED_JOURNAL, Event, check_length, event_names, mark_head, marked_head, read_event, write_event
from .metadata import LAYOUT_VERSION, RunMetadata, read_metadata
from .run import END_STATES, Effect, Run
from .task_files import read_inputs, read_result, result_value

_DROP_COUNTS = {"EFFECT_REQUESTED": "droppedRequested", "EFFECT_RESOLVED": "droppedResolved"}


class JournalProblem(TypedDict):
    file: str
    message: str


class Inspection(NamedTuple):
    sound: Run
    """The run, made of its undamaged events only."""
    problems: list[JournalProblem]
    counts: dict[str, int]
    metadata_lost: bool


def inspect(run_dir: Path) -> Inspection:
    problems: list[JournalProblem] = []
    dropped: Counter[str] = Counter()

    def record(error: BabysitterError, count: str = "") -> None:
        if error.code == "newer_format":
            raise error
        problems.append(JournalProblem(file=error.details.get("file", str(run_dir)), message=error.message))
        dropped[count] += 1

    names = event_names(run_dir)
    events: list[Event] = []
    for name in names:
        try:
            events.append(read_event(run_dir, name))
        except BabysitterError as error:
            record(error, "droppedCorrupt")
    numbers = [int(name[:6]) for name in names if name[:6].isdigit()]
    if not numbers or numbers != list(range(1, len(numbers) + 1)):
        message = f"The events in {run_dir / 'journal'} are not numbered from 1 without a gap or a repeat."
        problems.append(JournalProblem(file=str(run_dir / "journal"), message=message))
    try:
        check_length(run_dir, max(numbers, default=0), marked_head(run_dir))
    except BabysitterError as error:
        record(error)
    try:
        metadata, metadata_lost = read_metadata(run_dir), False
    except BabysitterError as error:
        record(error)
        metadata, metadata_lost = _metadata_from(events, error), True

    # A patch or an adoption comes after the answer that it concerns, so files are judged by the whole journal.
    whole = Run(run_dir, metadata)
    for event in events:
        try:
            whole.apply(event)
        except BabysitterError as error:
            record(error, _DROP_COUNTS.get(event.type, "droppedCorrupt"))
    lost: set[str] = set()
    for effect in whole.effects.values():
        try:
            _check_files(whole, effect)
        except BabysitterError as error:
            record(error, "droppedResolved" if effect.answer else "droppedRequested")
            lost.add((effect.answer or effect.request).filename)
    try:
        read_output(whole)
    except BabysitterError as error:
        record(error)

    sound = Run(run_dir, metadata)
    if not events or events[0].type != "RUN_CREATED":
        created = {name: metadata[name] for name in ("runId", "processId", "entrypoint")}
        sound.apply(Event(0, "", "RUN_CREATED", metadata.get("createdAt") or timestamp(), created))
    for event in whole.events:
        if event.filename not in lost and not (problems and _rests_on_lost_work(event, sound)):
            sound.apply(event)
    counts = {name: dropped[name] for name in ("droppedCorrupt", "droppedRequested", "droppedResolved")}
    return Inspection(
        sound, problems, {"originalFiles": len(names), "keptEvents": len(sound.events)} | counts, metadata_lost
    )


def _check_files(run: Run, effect: Effect) -> None:
    """Check the file that replay needs: the task while it is open, and then its result."""
    if not effect.answer:
        read_inputs(run, effect)
    elif effect.status != "cancelled":
        result_value(run, read_result(run, effect))


def _rests_on_lost_work(event: Event, sound: Run) -> bool:
    if event.type in END_STATES:
        # The next iteration reaches the process's own end again. Only a person's decision cannot be replayed.
        return event.type != "RUN_HALTED" and "manual_seal_reason" not in event.data
    effect = sound.effects.get(str(event.data.get("effectId")))
    if event.type == "EFFECT_RESULT_PATCHED":
        return not (effect and effect.answer)
    return event.type == "BREAKPOINT_VOTE" and not effect


def _metadata_from(events: list[Event], cause: BabysitterError) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    for event in events:
        if event.type in ("RUN_CREATED", "PROCESS_ASSIGNED", "RUN_RELOCATED"):
            facts = {"createdAt": event.recorded_at} | facts | event.data
    if not all(name in facts for name in ("runId", "processId", "entrypoint")):
        raise BabysitterError(
            "damaged_run", cause.message, "The journal cannot replace it. Restore the file, or create a new run."
        )
    # Not every event that changes the process records its origin.
    names = [name for name in RunMetadata.__annotations__ if name != "processOrigin"]
    fresh = {"layoutVersion": LAYOUT_VERSION, "completionProof": os.urandom(16).hex()}
    return present({name: facts.get(name) for name in names}) | fresh


def rewrite(inspection: Inspection) -> Path:
    """Replace the journal, and return the folder that keeps the old one and each damaged file. Hold the run's lock."""
    run_dir = inspection.sound.dir
    journal, staged = inside(run_dir, "journal", "journal"), run_dir / STAGED_JOURNAL
    backup = run_dir / f"journal.bak.{time.time_ns() // 10**6}"
    journal.mkdir(exist_ok=True)
    for file in {Path(problem["file"]) for problem in inspection.problems}:
        if file.is_file() and file.is_relative_to(run_dir) and file.parent != journal:
            # It moves to the backup with the old journal, where a later post cannot overwrite it.
            copy = inside(run_dir, f"journal/damaged/{file.relative_to(run_dir).as_posix()}", "backup")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy, follow_symlinks=False)
    if inspection.metadata_lost:
        write_json(run_dir / "run.json", inspection.sound.metadata)
    remove_tree(staged)
    with publishing(staged) as aside:
        last = None
        for event in inspection.sound.events:
            last = write_event(aside, last, event.type, event.data, event.recorded_at)
        write_event(aside, last, "JOURNAL_REPAIRED", {"backupRef": backup.name, **inspection.counts})
    mark_head(run_dir, 0)
    os.rename(journal, backup)
    # Listing the events moves the staged journal into place, here as after a kill.
    event_names(run_dir)
    return backup
