"""List the skills of remote sources, and cache their answers."""

from __future__ import annotations

import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypedDict

from ...core import report
from ...core.errors import BabysitterError
from ...core.failures import from_os_error
from ...core.files import digest, parse_json, read_bytes, read_json, write_json
from ...core.git.remote_url import parse_source
from ...core.paths import inside, state_dir
from ...core.policy import source_limits
from ...core.shapes import shape_problem

DEFAULT_CACHE_TTL = 300
MAX_SOURCES = 50
MAX_SOURCES_FILE_BYTES = 2**20
SOURCES_FILE = ".a5c/skill-sources.json"
_SOURCES_SHAPE = 'Write it as {"sources": [{"type": "github", "url": "..."}]}; the other type is "well-known".'


class RemoteSkill(TypedDict):
    name: str
    description: str
    category: str
    source: Literal["remote"]
    url: str


class _CachedSkills(TypedDict):
    version: Literal[1]
    fetchedAt: float
    skills: list[RemoteSkill]


def list_source(source_type: str, url: str, cache_ttl: float = 0) -> list[RemoteSkill]:
    """List the skills of a git repository or a site, or reuse an answer of at most `cache_ttl` seconds ago."""
    if source_type not in ("github", "well-known"):
        raise BabysitterError("invalid_source", f"{source_type!r} is not a source type.", "Use github or well-known.")
    cache = _cache_file(source_type, url)
    if (skills := _cached(cache, cache_ttl)) is not None:
        return skills
    if source_type == "github":
        from .git import list_skills
    else:
        from .web import list_skills
    skills = [
        RemoteSkill(name=name, description=description, category=category, source="remote", url=address)
        for name, description, category, address in list_skills(url)
    ]
    with suppress(OSError):
        write_json(cache, {"version": 1, "fetchedAt": time.time(), "skills": skills}, durable=False)
    return skills


def project_remote_skills(project_root: Path, cache_ttl: float | None = None) -> list[RemoteSkill]:
    """List the skills of the project's remote sources. For a source that fails, warn and use its last answer."""
    skills: dict[tuple[str, str], RemoteSkill] = {}
    for source_type, url in _project_sources(project_root):
        found = None
        try:
            # A relative path starts at the project, wherever the command runs.
            if source_type == "github" and (folder := parse_source(url, project_root)).local_path:
                url = f"{folder.url}#{folder.ref or ''}"
            found = list_source(source_type, url, DEFAULT_CACHE_TTL if cache_ttl is None else cache_ttl)
        except (BabysitterError, OSError) as error:
            with suppress(BabysitterError):
                found = _cached(_cache_file(source_type, url), float("inf"))
            cause = from_os_error(error) if isinstance(error, OSError) else error
            outcome = "Using an earlier list, which may be old, for" if found else "Skipped"
            report.warn(f"{outcome} the skill source {url.partition('?')[0]}: {cause.message}")
        skills |= {(skill["name"], skill["url"]): skill for skill in found or ()}
    return list(skills.values())


def _project_sources(project_root: Path) -> list[tuple[str, str]]:
    file = inside(project_root, SOURCES_FILE, "list of skill sources")
    try:
        content = parse_json(read_bytes(file, MAX_SOURCES_FILE_BYTES), file, _SOURCES_SHAPE)
    except FileNotFoundError:
        report.note(f"There are no remote skill sources: {file} does not exist.")
        return []
    listed = content.get("sources") if isinstance(content, dict) else None
    if not isinstance(listed, list):
        raise BabysitterError("invalid_sources", f"{file} has no `sources` list.", _SOURCES_SHAPE)
    if len(listed) > MAX_SOURCES:
        raise BabysitterError("too_large", f"{file} lists more than {MAX_SOURCES} sources.", "Remove some.")
    sources = []
    for number, source in enumerate(listed, 1):
        match source:
            case {"type": str(source_type), "url": str(url)}:
                sources.append((source_type.strip().lower(), url.strip()))
            case _:
                report.warn(f"Skipped source {number} of {file}: it needs a `type` and a `url`.")
    return list(dict.fromkeys(sources))


def _cache_file(source_type: str, url: str) -> Path:
    # A relative path means another repository in each folder.
    source = parse_source(url) if source_type == "github" else None
    # An answer that was fetched under another policy may come from a source that this one forbids.
    key = ascii((source_type, tuple(source) if source else url, *source_limits()))
    return state_dir() / "cache" / "remote-skills-v1" / f"{digest(key.encode())}.json"


def _cached(file: Path, ttl: float) -> list[RemoteSkill] | None:
    with suppress(OSError, BabysitterError):
        saved = read_json(file)
        if not shape_problem(saved, _CachedSkills) and 0 <= time.time() - saved["fetchedAt"] < ttl:
            return saved["skills"]
    return None
