"""Read the agent and the skills that a task names, from the run's library and the project."""

from __future__ import annotations

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core import report
from ..core.errors import BabysitterError
from ..core.paths import project_root
from ..journal.storage.metadata import read_metadata
from ..library.entries.entry import Kind, Reference
from .definitions import part
from .job import Job
from .prompts import NamedGuide

if TYPE_CHECKING:
    from ..discovery.index.combined import IndexedEntry, Indexes


def guides_for(job: Job) -> list[NamedGuide]:
    """Return those that we have. Many tasks name an agent only to describe a role, so a missing one is no error."""
    references = list(dict.fromkeys(_references(job.definition)))
    if not references:
        return []
    from ..discovery.index.combined import consult
    from ..discovery.sources import local_sources
    from ..library.for_search import reading, searched_libraries

    try:
        libraries = searched_libraries(job.run_id or None)
        with ExitStack() as held:
            for library in libraries:
                held.enter_context(reading(library))
            sources = local_sources(project_root(), libraries, None)
            return consult(sources, lambda indexes: _read(indexes, references, job.run_dir))
    except (BabysitterError, OSError) as error:
        report.warn(f"The task goes on without the text of its agent and skills: {error}")
        return []


def _references(definition: dict[str, Any]) -> list[Reference]:
    skills = []
    for holder in (definition, part(definition, "agent")):
        for value in (holder.get("skill"), holder.get("skills")):
            skills += value if isinstance(value, list) else [value]
    return [*_named("agent", [definition.get("agent")]), *_named("skill", skills)]


def _named(kind: Kind, values: list[Any]) -> list[Reference]:
    names = (value.get("name") if isinstance(value, dict) else value for value in values)
    return [Reference(kind, name, None, 0, False) for name in names if name and isinstance(name, str)]


def _read(indexes: Indexes, references: list[Reference], run_dir: Path | None) -> list[NamedGuide]:
    from ..library.entries.reader import read_source

    process, guides = _process_of(indexes, run_dir), {}
    for reference in references:
        found = _find(indexes, process, reference)
        if found and found.file:
            guides[found.file] = NamedGuide(reference.kind, reference.name, found.file, read_source(found.file)[0])
        else:
            report.detail(f"No library has the {reference.kind} {reference.name}.")
    return list(guides.values())


def _process_of(indexes: Indexes, run_dir: Path | None) -> IndexedEntry | None:
    from ..discovery.lookup import find_process

    with suppress(BabysitterError):
        if run_dir:
            return find_process(indexes, str(run_dir / read_metadata(run_dir)["entrypoint"]["importPath"]))
    return None


def _find(indexes: Indexes, process: IndexedEntry | None, reference: Reference) -> IndexedEntry | None:
    """Of several with one name, take the one that the process's header points to, else the nearest to the process."""
    from ..discovery.index.relations import resolve
    from ..discovery.lookup import find

    if process:
        links = (link for link in process.record.links if link.path and link[:2] == reference[:2])
        return resolve(indexes, process, next(links, reference))
    with suppress(BabysitterError):
        return find(indexes, reference.name, reference.kind)
    return None
