"""What the runner keeps about a run: its flags, why it paused, and whether a driver has it now.

A run's folder may come with a project, or be within an agent's reach. So the flags that widen access or send data
elsewhere are kept in the user's state folder, and `runner.json` only notes that they were given.
"""

from __future__ import annotations

import time
from collections.abc import Collection
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, NotRequired, TypedDict, get_type_hints

from ..core import report
from ..core.errors import BabysitterError
from ..core.files import digest, json_bytes, write_json
from ..core.locks import is_locked, locked
from ..core.paths import StrPath, state_dir
from ..core.shapes import shape_problem
from ..core.shell import command
from ..core.state import damaged, read_state
from ..journal.replay.calls import BadCall, epoch_ms
from ..journal.storage.locate import runs_root
from ..journal.storage.metadata import read_metadata
from ..journal.storage.run import Run, read_run
from .options import RunnerOptions, flag_of

VERSION = 1
FILE = "runner.json"
PRIVATE_OPTIONS = ("access", "allow_network", "base_url", "temporal", "remote")
WAITS = ("sleeping", "needs_answer", "rate_limited")
"""The pauses that end without a decision about the run."""
_RESUME_ANEW = "resume the run with its flags"
_LOCK_WAIT_SECONDS = 0.3
"""`is_driven` holds the lock for a moment, which must not turn a driver away."""


class SavedPause(TypedDict):
    reason: str
    until: NotRequired[str | None]
    waitingFor: list[str]


class SavedRunner(TypedDict):
    version: int
    options: dict[str, Any]
    privateOptions: list[str]
    pause: NotRequired[SavedPause | None]
    """None while a driver works, after it was killed, and once the run has ended."""


class DrivenRecord(TypedDict):
    version: int
    runDir: str
    options: dict[str, Any]


def read_saved(run_dir: Path) -> SavedRunner | None:
    """Return None for a run that the runner has never driven."""
    return read_state(run_dir / FILE, _RESUME_ANEW, SavedRunner, VERSION)


def saved_options(run_dir: Path, given: Collection[str]) -> dict[str, Any]:
    """Return the options that the run was last driven with. `given` names those that need no saved value."""
    saved, metadata = read_saved(run_dir), read_metadata(run_dir)
    if not saved:
        return {"interactive": False} if metadata.get("nonInteractive") else {}
    record = _read_record(_record_file(metadata))
    private = {name: value for name, value in (record["options"] if record else {}).items() if name in PRIVATE_OPTIONS}
    if lost := [flag_of(name) for name in saved["privateOptions"] if name not in private and name not in given]:
        raise BabysitterError(
            "flags_not_saved",
            f"Run {run_dir.name} was driven with {' and '.join(lost)}, which only the user who gave it has saved.",
            f"Give {' and '.join(lost)} again to `{command('harness:resume', '--run-id', run_dir)}`.",
        )
    types = get_type_hints(RunnerOptions)
    shared = {name: value for name, value in saved["options"].items() if name in types and name not in PRIVATE_OPTIONS}
    for name, value in shared.items():
        if shape_problem(value, types[name]):
            raise damaged(run_dir / FILE, f"`options.{name}` has the wrong type", _RESUME_ANEW)
    return shared | private


def save_options(run: Run, run_dir: Path, options: RunnerOptions) -> None:
    """Store the options. `run_dir` differs from `run.dir` while a new run is still aside."""
    chosen = {name: value for name, value in options._asdict().items() if value != options._field_defaults[name]}
    private = {name: chosen.pop(name) for name in PRIVATE_OPTIONS if name in chosen}
    record = DrivenRecord(version=VERSION, runDir=str(run_dir), options=private)
    write_json(_record_file(run.metadata), record, private=True)
    saved = SavedRunner(version=VERSION, options=chosen, privateOptions=list(private), pause=None)
    write_json(run.dir / FILE, {**(read_saved(run.dir) or {}), **saved})


def save_end(run: Run, pause: SavedPause | None) -> None:
    """Record how the driver left the run."""
    if pause:
        write_json(run.dir / FILE, {**(read_saved(run.dir) or {}), "pause": pause})
    elif run.end and not run.can_recover:
        forget(run)


def forget(run: Run) -> None:
    """Delete the options that the state folder keeps for the run."""
    _record_file(run.metadata).unlink(missing_ok=True)


def due_runs(runs_dir: StrPath | None = None) -> list[Path]:
    """List this user's paused runs whose wait is over, or whose question has been answered."""
    due = []
    for file in sorted((state_dir() / "driven").glob("*.json")):
        try:
            record = _read_record(file)
            if not record or (runs_dir and Path(record["runDir"]).parent != runs_root(runs_dir)):
                continue
            if _is_due(Path(record["runDir"]), file):
                due.append(Path(record["runDir"]))
        except (BabysitterError, OSError) as error:
            report.warn(f"A run was passed over: {error}")
    return due


def is_driven(run_dir: Path) -> bool:
    return is_locked(run_dir / FILE)


def driving(run_dir: Path) -> AbstractContextManager[None]:
    """Hold the driver's lock, which is not the run's own, so that other commands can still change the run."""
    return locked(run_dir / FILE, wait=_LOCK_WAIT_SECONDS, busy=run_busy(run_dir))


def run_busy(run_dir: Path) -> BabysitterError:
    hint = f"Let it finish or stop it. `{command('run:status', run_dir)}` shows how far it is."
    return BabysitterError("run_busy", f"Another command is driving run {run_dir.name}.", hint)


def _is_due(run_dir: Path, record_file: Path) -> bool:
    saved = read_saved(run_dir)
    pause = saved.get("pause") if saved else None
    if not pause or pause["reason"] not in WAITS or is_driven(run_dir):
        return False
    run = read_run(run_dir)
    if run.end or _record_file(run.metadata) != record_file:
        save_end(run, None)
        return False
    with suppress(BadCall):
        if pause.get("until") and epoch_ms(pause.get("until")) <= time.time() * 1000:
            return True
    return any(effect.answer for name in pause["waitingFor"] if (effect := run.effects.get(name)))


def _record_file(metadata: dict[str, Any]) -> Path:
    # The name follows the run when its project moves.
    return state_dir() / "driven" / f"{digest(json_bytes([metadata['runId'], metadata.get('createdAt')]))}.json"


def _read_record(file: Path) -> DrivenRecord | None:
    return read_state(file, _RESUME_ANEW, DrivenRecord, VERSION)
