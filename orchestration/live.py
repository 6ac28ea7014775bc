"""Iterate a run and post to it many times, with its journal in memory and its process alive in between."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ..core.paths import StrPath
from ..journal.hosts.host import Hosts
from ..journal.relocation import follow_project
from ..journal.replay.iteration import PASSIVE_EVENTS, Iteration
from ..journal.storage import state_cache
from ..journal.storage.following import FollowedRun
from .advance import after_iteration, iterate_unless_over
from .post import Attachments, Checks, post
from .services import PluginSteps, Scripts, services

if TYPE_CHECKING:
    from .results import Posted


class LiveRun:
    def __init__(
        self, followed: FollowedRun, hosts: Hosts, runs_dir: StrPath | None, plugin_steps: PluginSteps | None
    ) -> None:
        self.run, self.hosts, self.writing = followed.run, hosts, followed.writing
        self.iterations = 0
        self._followed = followed
        self._scripts = Scripts(self.run.dir, self.run.metadata)
        self._services = services(self.run, self._scripts, runs_dir, plugin_steps)
        self._last: Iteration | None = None
        self._iterated_at = 0

    def catch_up(self) -> None:
        """Read the events that other commands have written."""
        if self._followed.has_news():
            with self.writing():
                pass

    def batch(self) -> AbstractContextManager[object]:
        """Take the run's lock once for several posts and an iteration, unless scripts could fire between them."""
        return nullcontext() if self._scripts.may_exist() else self.writing()

    @property
    def has_news_for_process(self) -> bool:
        return any(event.type not in PASSIVE_EVENTS for event in self.run.events[self._iterated_at :])

    def changed_files(self) -> list[str]:
        """List the process's files that have changed since it loaded them, or that another command has replaced."""
        if not (self._last and self._last.played):
            return []
        since = {event.type for event in self.run.events[self._iterated_at :]}
        if since & {"PROCESS_ASSIGNED", "RUN_RELOCATED"}:
            return [str(self.run.dir / "run.json")]
        return self._last.played.baseline.changed_files()

    def advance(self) -> None:
        """Do what `run:iterate` does."""
        self.iterations += 1
        self._scripts.fire("on-iteration-start", {"iteration": self.iterations})
        with self.writing() as run, self.hosts.working():
            end = run.end
            self._last = iterate_unless_over(run, self.hosts, self._services, self._last)
            self._iterated_at = len(run.events)
        after_iteration(run, self._scripts, self._last, end, self.iterations)

    def post(
        self, effect_id: str, status: Literal["ok", "error"], answer: Any, attachments: Attachments, checks: Checks
    ) -> Posted:
        """Do what `task:post` does."""
        locked, scripts = self.writing(), self._scripts
        return post(self.run.dir, effect_id, status, answer, attachments, checks, locked=locked, scripts=scripts)


@contextmanager
def live_run(run_dir: Path, runs_dir: StrPath | None, plugin_steps: PluginSteps | None) -> Iterator[LiveRun]:
    followed = FollowedRun(run_dir)
    with followed.writing() as run:
        # A run that has ended for good is only read, so its project may be gone.
        cwd = run_dir if run.is_final else follow_project(run).cwd
    with Hosts(cwd) as hosts:
        yield LiveRun(followed, hosts, runs_dir, plugin_steps)
    # The cache lists every task, so writing it after each would make a run's cost quadratic.
    with followed.writing() as run:
        state_cache.refresh_state(run)
        followed.mark_head()
