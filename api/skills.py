"""Find the processes, skills, agents and plugins that fit a task."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypedDict

from ..core import report
from ..core.errors import BabysitterError, check_limit
from ..core.paths import StrPath, project_root
from ..core.shell import command
from ..discovery.index.combined import consult
from ..discovery.index.records import KINDS
from ..discovery.index.source import SearchSource
from ..discovery.lookup import find, find_shown
from ..discovery.rank.query import MAX_QUERY_CHARACTERS, phrasings_of
from ..discovery.results import Details, EntrySummary, details_of, item_of
from ..discovery.search import Discovery, Request, search
from ..discovery.sources import local_sources, marketplace_source, remote_source
from ..library.entries.entry import Kind
from ..library.for_search import reading, searched_libraries
from ..marketplace.presence import may_have_plugins
from .declaration import Arg, operation

if TYPE_CHECKING:
    from ..discovery.remote.listing import RemoteSkill


OnlyKind = Annotated[Kind | None, Arg("Only this kind of entry.")]
SessionId = Annotated[str | None, Arg("Use the library that is bound to this session.", rare=True)]
PluginRoot = Annotated[StrPath | None, Arg("Also search this plugin's skills/ folder.", rare=True)]


class RemoteSkills(TypedDict):
    skills: list[RemoteSkill]


@operation(
    "skill:discover",
    "reads",
    example='"find the cause of a flaky test" --limit 5',
    for_agents=True,
    remote=True,
    pages=("processes", "skills", "agents", "plugins"),
)
def discover(
    query: Annotated[
        Sequence[str] | str | None, Arg("The task in plain words, or a name. Add its activity and its technology.")
    ] = None,
    *,
    kind: OnlyKind = None,
    category: Annotated[str | None, Arg("Only this category or folder.")] = None,
    limit: Annotated[int | None, Arg("How many of each kind; 10 by default.")] = None,
    all: Annotated[bool, Arg("Lift the limit.", rare=True)] = False,
    run_id: Annotated[str | None, Arg("Use this run's library and, without a query, its prompt.")] = None,
    session_id: SessionId = None,
    runs_dir: Annotated[StrPath | None, Arg("The folder that holds that run.", rare=True)] = None,
    process_path: Annotated[StrPath | None, Arg("Find the skills and agents for this process.")] = None,
    plugin_root: PluginRoot = None,
    include_remote: Annotated[bool, Arg("Also ask the sources in .a5c/skill-sources.json.", rare=True)] = False,
    cache_ttl: Annotated[float | None, Arg("Seconds to keep remote answers; 300 by default.", rare=True)] = None,
) -> Discovery:
    """Find the processes, skills, agents and plugins that fit a task.

    Each list is best first. An item's `id` names it when you show it or create a run.

    Several phrasings of one task find more than one does: give the user's words, the activity and the technology.
    Without a query, the search is for the given process (a file or an id), or else for the run's prompt. With none of
    these, entries are listed by id, the project's first. The skills and agents that the process names come first, and
    only an explicit limit cuts them. Only remote sources use the network or a cached answer.
    """
    from ..harness.profiles.read import profile_terms

    kinds = _kinds(kind)
    if limit is not None and all:
        raise BabysitterError("usage_error", "--limit and --all exclude each other.", "Give only one.")
    check_limit(limit)
    if cache_ttl is not None and not cache_ttl >= 0:
        raise BabysitterError("usage_error", f"--cache-ttl is {cache_ttl:g}.", "Give 0 or more seconds.")
    texts = phrasings_of(query or "")
    if run_id and not (texts or process_path):
        texts = phrasings_of(_prompt_of(run_id, runs_dir))
    project = project_root()
    remote = [remote_source(project, cache_ttl)] if include_remote else []
    process = os.fspath(process_path) if process_path else None
    with _sources(project, "plugin" in kinds, run_id, session_id, plugin_root) as sources:
        profile = profile_terms(project) if texts or process else []
        request = Request(texts, kinds, category, limit, all, process, profile)
        return consult([*sources, *remote], lambda indexes: search(indexes, request))


@operation("skill:show", "reads", example="code-review --kind process", for_agents=True, pages=("uses", "usedBy"))
def show(
    entry: Annotated[str, Arg("The entry's id, name or path.", "ID|NAME|PATH", positional=True, key="id")],
    *,
    kind: OnlyKind = None,
    run_id: Annotated[str | None, Arg("Use this run's library.")] = None,
    session_id: SessionId = None,
    plugin_root: PluginRoot = None,
    diagram: Annotated[bool, Arg("Also draw a process as a Mermaid flowchart.")] = False,
) -> Details:
    """Show one entry, with what it uses and what uses it.

    For a process, it tells the inputs, the steps in order (`outline`) and what to beware of (`cautions`).
    """
    with _sources(project_root(), "plugin" in _kinds(kind), run_id, session_id, plugin_root) as sources:
        details = consult(sources, lambda indexes: details_of(indexes, find_shown(indexes, entry, kind)))
    if diagram:
        from ..library.outline.mermaid import flowchart

        if "outline" not in details:
            message = f"{details['id']} is not a process, so it has no diagram."
            raise BabysitterError("usage_error", message, "Leave out --diagram, or add --kind process.")
        details["diagram"] = flowchart(details["outline"])
    return details


def find_entry(
    id_or_name: str, kind: Kind | None = None, run_id: str | None = None, *, session_id: str | None = None
) -> EntrySummary:
    """Find the process, skill or agent with this id, name or path. Its `file` is absolute.

    Raises `entry_not_found`, or `ambiguous_entry` with the `candidates`.
    """
    _kinds(kind)
    with _sources(project_root(), False, run_id, session_id, None) as sources:
        return consult(sources, lambda indexes: item_of(indexes, find(indexes, id_or_name, kind)))


@operation(
    "skill:fetch-remote",
    "reads",
    example="--source-type github --url anthropics/skills",
    for_agents=True,
    remote=True,
    pages=("skills",),
)
def fetch_remote(
    *,
    source_type: Annotated[Literal["github", "well-known"] | str, Arg("A git repository, or a site.")],
    url: Annotated[str, Arg("Its address.")],
) -> RemoteSkills:
    """List the skills that a repository or a site offers. Nothing is installed."""
    from ..discovery.remote.listing import list_source

    return RemoteSkills(skills=list_source(source_type, url))


def _kinds(kind: Kind | None) -> tuple[Kind, ...]:
    if kind and kind not in KINDS:
        raise BabysitterError("usage_error", f"{kind!r} is not a kind of entry.", f"Use one of: {', '.join(KINDS)}.")
    return (kind,) if kind else KINDS


def _prompt_of(run_id: str, runs_dir: StrPath | None) -> str:
    """Read a run's prompt. A library can be bound to a run's id before the run exists, so a missing run is no error."""
    from ..journal.storage.locate import find_run
    from ..journal.storage.metadata import read_metadata

    try:
        folder = find_run(run_id, runs_dir)
    except BabysitterError as error:
        report.warn(f"{error.message} Listing entries instead of searching for its prompt.")
        return ""
    metadata = read_metadata(folder)
    return (metadata.get("prompt") or metadata.get("request") or "")[:MAX_QUERY_CHARACTERS]


@contextmanager
def _sources(
    project: Path, with_plugins: bool, run_id: str | None, session_id: str | None, plugin_root: StrPath | None
) -> Iterator[list[SearchSource]]:
    """Yield the sources to search. No library is updated during the block."""
    libraries = searched_libraries(run_id, session_id)
    if libraries[0].bundled:
        report.note(f"Searching the small bundled library. `{command('process-library:clone')}` gets the full one.")
    with ExitStack() as held:
        for library in libraries:
            held.enter_context(reading(library))
        sources = local_sources(project, libraries, plugin_root)
        if with_plugins and may_have_plugins(project):
            sources.append(marketplace_source(project))
        yield sources
