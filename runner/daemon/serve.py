"""The daemon's loop. Each run is driven by a child command, so that one run's trouble stays its own."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, TimeoutExpired
from tempfile import TemporaryFile

from ...core import report
from ...core.clock import timestamp
from ...core.errors import BabysitterError
from ...core.locks import locked
from ...core.logs import append_bounded
from ...core.paths import state_dir
from ...core.process import Child
from ...core.shell import command
from ...core.text import mask_credentials, one_line, printable
from ...harness.hooks.stop_rules import reason_to_rest
from ...journal.storage.ids import new_ulid
from ...journal.storage.locate import runs_root
from ...journal.storage.run import read_run
from ...journal.storage.summary import summarize
from ..executors.children import child_environment
from ..saved import due_runs
from ..signals import on_signal
from .record import VERSION, DaemonRecord, LastStart, log_file, own_lock, read_record, record_file, write_record
from .schedule import schedule_of
from .triggers import Trigger, workspace_of

OWN_COMMAND = (sys.executable, "-P", "-m", "babysitter.cli")
MAX_RUNS = 4
STOP_SECONDS = 15
"""How long a driver has to pause. It gives its own children 5 seconds."""
_TICK_SECONDS = 0.5
_BUSY_SHARE = 0.1
"""The share of its time that the daemon may spend on looking, however many runs and files there are."""
_RETRY_SECONDS = 60
_MAX_LOG_BYTES = 2**20


def serve(triggers: list[Trigger]) -> None:
    """Work until a signal."""
    signals: list[int] = []
    hint = f"See `{command('daemon:status')}`, or end it with `{command('daemon:stop')}`."
    busy = BabysitterError("daemon_running", "The daemon is already running.", hint)
    with locked(own_lock(os.getpid())), locked(record_file(), wait=0, busy=busy), on_signal(signals.append):
        daemon = _Daemon(triggers)
        try:
            next_tick = 0.0
            while not signals:
                if (started := time.monotonic()) >= next_tick:
                    daemon.tick()
                    next_tick = started + min((time.monotonic() - started) / _BUSY_SHARE, _RETRY_SECONDS)
                time.sleep(_TICK_SECONDS)
        finally:
            daemon.stop()


def daemon_environment() -> dict[str, str]:
    # Its commands work in other folders, where a relative state folder would be another one.
    return child_environment() | {"BABYSITTER_GLOBAL_STATE_DIR": str(state_dir())}


class _DrivingCommand:
    def __init__(self, words: list[str], folder: Path) -> None:
        self._output = TemporaryFile()  # noqa: SIM115
        self.child = Child(
            [*OWN_COMMAND, *words, "--json"],
            folder=folder,
            environment=daemon_environment(),
            stdout=self._output,
            stderr=DEVNULL,
            guarded=True,
        )

    def close(self) -> str:
        """End the command if it still runs, and describe its result."""
        self.child.close()
        with self._output:
            self._output.seek(0)
            with suppress(ValueError, IndexError):
                result = json.loads(self._output.read().splitlines()[-1])
                return ": ".join(str(result[key]) for key in ("status", "outcome", "message") if result.get(key))
        return f"its driver exited with {self.child.returncode}"


class _Daemon:
    def __init__(self, triggers: list[Trigger]) -> None:
        earlier = read_record() or {}
        self._triggers = [(trigger, schedule_of(trigger)) for trigger in triggers]
        # A start does not count if its driver was stopped before it had created the run.
        starts = earlier.get("triggers", {}).items()
        self._last_starts = {name: last for name, last in starts if "result" in last or os.path.exists(last["runDir"])}
        self._cut_off = [Path(folder) for folder in earlier.get("driving", ()) if _is_unfinished(Path(folder))]
        self._drivers: dict[Path, _DrivingCommand] = {}
        self._retry_at: dict[str, float] = {}
        self._record = DaemonRecord(
            version=VERSION, pid=os.getpid(), startedAt=timestamp(), driving=[], triggers=self._last_starts
        )
        self._save()
        _log(f"Started with process id {os.getpid()}.")

    def tick(self) -> None:
        self._reap()
        for run_dir in [*self._cut_off, *due_runs()]:
            if run_dir not in self._drivers and self._may_start(str(run_dir)):
                with self._surviving(str(run_dir)):
                    self._resume(run_dir)
        for trigger, schedule in self._triggers:
            subject = f"The trigger {trigger['name']}"
            last = self._last_starts.get(trigger["name"])
            if not self._may_start(subject) or (last and self._is_open(Path(last["runDir"]))):
                continue
            with self._surviving(subject):
                if schedule.is_due(last["at"] if last else None):
                    self._start(trigger)
                    schedule.started()

    def stop(self) -> None:
        """Pause every run. The record keeps them, so that the next start resumes them."""
        for driver in self._drivers.values():
            driver.child.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        for run_dir, driver in self._drivers.items():
            with suppress(TimeoutExpired):
                driver.child.wait(max(0.1, deadline - time.monotonic()))
            _log(f"Run {run_dir.name}: {driver.close()}")
        _log("Stopped.")

    def _reap(self) -> None:
        for run_dir, driver in list(self._drivers.items()):
            if (exit_code := driver.child.poll()) is None:
                continue
            result = self._drivers.pop(run_dir).close()
            _log(f"Run {run_dir.name}: {result}")
            if exit_code not in (0, 3):
                self._retry_at[str(run_dir)] = time.monotonic() + _RETRY_SECONDS
            for last in self._last_starts.values():
                if last["runDir"] == str(run_dir):
                    last["result"] = result
            with self._surviving("The record"):
                self._save()

    def _resume(self, run_dir: Path) -> None:
        self._drivers[run_dir] = _DrivingCommand(["harness:resume", f"--run-id={run_dir}"], state_dir())
        self._cut_off = [other for other in self._cut_off if other != run_dir]
        self._save()
        _log(f"Resuming run {run_dir.name}.")

    def _start(self, trigger: Trigger) -> None:
        run_dir = runs_root(cwd=workspace_of(trigger)) / new_ulid()
        words = ["harness:call", *trigger.get("flags", ()), f"--process={trigger['process']}"]
        words += [f"--run-id={run_dir.name}", f"--runs-dir={run_dir.parent}"]
        # The record comes first, or the next daemon could start the trigger a second time.
        starts = self._last_starts | {trigger["name"]: LastStart(at=timestamp(), runDir=str(run_dir))}
        write_record({**self._record, "driving": [*self._record["driving"], str(run_dir)], "triggers": starts})
        self._drivers[run_dir] = _DrivingCommand(words, workspace_of(trigger))
        self._last_starts.update(starts)
        self._record["driving"].append(str(run_dir))
        _log(f"The trigger {trigger['name']} started run {run_dir.name}.")

    def _is_open(self, run_dir: Path) -> bool:
        return run_dir in self._drivers or _is_unfinished(run_dir)

    def _may_start(self, subject: str) -> bool:
        if time.monotonic() < self._retry_at.get(subject, 0):
            return False
        return len(self._drivers) < MAX_RUNS or sum(map(_has_work, self._drivers)) < MAX_RUNS

    @contextmanager
    def _surviving(self, subject: str) -> Iterator[None]:
        """Log a failure, such as a workspace that is gone, and leave that subject alone for a while."""
        try:
            yield
        except (BabysitterError, OSError) as error:
            _log(f"{subject} failed: {error}")
            self._retry_at[subject] = time.monotonic() + _RETRY_SECONDS

    def _save(self) -> None:
        self._record["driving"] = list(map(str, (*self._drivers, *self._cut_off)))
        write_record(self._record)


def _is_unfinished(run_dir: Path) -> bool:
    try:
        return not read_run(run_dir).end
    except (BabysitterError, OSError):
        return False


def _has_work(run_dir: Path) -> bool:
    """Tell whether a driven run is at work. One that only sleeps or waits for a person leaves its place to others."""
    try:
        return not reason_to_rest(summarize(run_dir), [])
    except (BabysitterError, OSError):
        return True  # Its driver is still creating it.


def _log(text: str) -> None:
    report.note(text)
    with suppress(OSError):
        append_bounded(log_file(), f"{timestamp()} {printable(one_line(mask_credentials(text)))}", _MAX_LOG_BYTES)
