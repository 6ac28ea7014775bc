"""Everything that a search covers, in the order in which it is listed."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from ..core import report
from ..core.files import digest
from ..core.harnesses import HARNESSES, calling_plugin_root
from ..core.paths import StrPath, absolute
from ..fixtures import LIBRARY
from ..library.entries.entry import Entry
from ..library.entries.paths import Layout
from ..library.entries.walk import is_within
from ..library.for_search import Library
from ..marketplace.presence import may_have_plugins
from .index.source import BUNDLED_PREFIX, EntryList, Folder, SearchSource


def local_sources(project: Path, libraries: list[Library], plugin_root: StrPath | None) -> list[SearchSource]:
    """List the folders to search. One that is reached in several ways counts once."""
    users, shared = list(_user_folders()), list(map(_library, libraries))
    if all(library.snapshot_of != LIBRARY for library in libraries):
        shared.append(SearchSource("library", BUNDLED_PREFIX, Folder(LIBRARY), is_fallback=True))
    sources: dict[tuple[str, Layout], SearchSource] = {}
    # The home folder may be the project, and then its folders are the user's.
    for source in (*shared, *users, *_project_folders(project), *_plugin_folders(project, plugin_root)):
        assert isinstance(source.content, Folder)
        # A plugin root may be the library itself.
        if source.origin != "plugin" or not _is_in_a_library(source, shared):
            sources.setdefault((os.path.realpath(source.content.root), source.content.layout), source)
    order = ("project", "user", "plugin", "library")
    return sorted(sources.values(), key=lambda source: order.index(source.origin))


def marketplace_source(project: Path) -> SearchSource:
    from ..marketplace.catalogs.for_search import offered_fingerprint, offered_plugins

    def load() -> Iterator[Entry]:
        for name, market, description, tags, version, command in offered_plugins(project):
            details = {"marketplace": market, "version": version, "command": command}
            yield Entry("plugin", f"{name}@{market}", name, description, market, details, tags)

    offered = EntryList("marketplaces", project, offered_fingerprint(project), load)
    return SearchSource("marketplace", "marketplace:", offered)


def remote_source(project: Path, cache_ttl: float | None) -> SearchSource:
    from .remote.listing import project_remote_skills

    skills = project_remote_skills(project, cache_ttl)

    def load() -> Iterator[Entry]:
        for skill in skills:
            name, url = skill["name"], skill["url"]
            yield Entry("skill", f"{url}#{name}", name, skill["description"], skill["category"], {"url": url})

    return SearchSource("remote", "remote:", EntryList("remote", project, digest(ascii(skills).encode()), load))


def _library(library: Library) -> SearchSource:
    folder = Folder(library.dir, immutable=library.immutable, copy_of=library.snapshot_of)
    return SearchSource("library", f"library:{library.name}/" if library.name else "", folder)


def _is_in_a_library(source: SearchSource, libraries: list[SearchSource]) -> bool:
    real = os.path.realpath(source.content.root)
    return any(is_within(real, os.path.realpath(library.content.root)) for library in libraries)


def _harness_folders(project: Path | None) -> dict[Path, Layout]:
    folders: dict[Path, Layout] = {}
    for harness in HARNESSES.values():
        folders |= dict.fromkeys(harness.paths(harness.skills, project), "skills")
        folders |= dict.fromkeys(harness.paths(harness.agents, project), "agents")
    return folders


@lru_cache(maxsize=16)
def _folders_in(project: Path) -> dict[Path, Layout]:
    """List where a project may keep entries. Building the paths takes longer than looking for them."""
    own: dict[Path, Layout] = {project / ".a5c" / layout: layout for layout in ("processes", "skills", "agents")}
    return own | _harness_folders(project)


def _project_folders(project: Path) -> Iterator[SearchSource]:
    for folder, layout in _folders_in(project).items():
        if not os.path.isdir(folder):
            continue
        if is_within(os.path.realpath(folder), os.path.realpath(project)):
            prefix = f"project:{folder.relative_to(project).as_posix()}/"
            yield SearchSource("project", prefix, Folder(folder, layout, within=project))
        elif folder not in _harness_folders(None):
            report.warn(f"Skipped {folder}: it is a link that leads outside {project}.")


def _user_folders() -> Iterator[SearchSource]:
    home = absolute("~")
    for folder, layout in _harness_folders(None).items():
        if os.path.isdir(folder):
            name = folder.relative_to(home) if folder.is_relative_to(home) else folder
            yield SearchSource("user", f"user:{name.as_posix()}/", Folder(folder, layout, follow_links=True))


def _plugin_folders(project: Path, plugin_root: StrPath | None) -> Iterator[SearchSource]:
    if plugin_root and not os.path.isdir(absolute(plugin_root)):
        report.warn(f"Skipped the plugin root {absolute(plugin_root)}: it is not a folder.")
    root = plugin_root or calling_plugin_root()
    if root and os.path.isdir(skills := absolute(root) / "skills"):
        # Read as a library, since a skill there may bring agents and processes.
        yield SearchSource("plugin", "plugin-root:skills/", Folder(skills, within=absolute(root)))
    if may_have_plugins(project):
        from ..marketplace.catalogs.for_search import installed_packages

        for name, folder in sorted(installed_packages(project)):
            yield SearchSource("plugin", f"plugin:{name}/", Folder(folder))
