"""Start one iteration of a run. This module imports little, so that the host starts before the engine is imported."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ..core.paths import StrPath
from ..journal.hosts.entrypoint import source_of
from ..journal.storage.metadata import read_metadata
from ..journal.storage.project import find_place, recorded_place
from .kept import hosts_for

if TYPE_CHECKING:
    from .results import Iterated
    from .services import PluginSteps


def iterate(
    run_dir: Path, plugin_steps: PluginSteps | None = None, *, number: int = 1, runs_dir: StrPath | None = None
) -> Iterated:
    """Replay the run's process in its project, fire its scripts, and report what it needs next."""
    metadata = read_metadata(run_dir)
    place, recorded = find_place(run_dir, metadata), recorded_place(metadata)
    if recorded and place != recorded:
        from ..journal.relocation import follow_project
        from ..journal.storage.run import writing

        with writing(run_dir) as run:
            if not run.is_over:
                place, metadata = follow_project(run), run.metadata
    source = None if place.problem else source_of(run_dir, metadata)
    with hosts_for(run_dir, place.cwd, source) as hosts:
        from .advance import advance

        return advance(hosts, run_dir, metadata, place.project, number, runs_dir, plugin_steps)
