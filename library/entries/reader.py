"""Read processes, skills and agents, without executing any file."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...core import report
from ...core.errors import BabysitterError
from ...core.failures import from_os_error
from ...core.files import LFS_POINTER, read_bytes
from ...core.paths import absolute, inside
from .entry import Entry, Problem
from .paths import Layout, default_name, file_type_of, is_a_skills_page, is_candidate, is_inside_skill
from .walk import walk

MAX_ENTRY_BYTES = 4 * 2**20


def read_entry(
    root: Path, path: str, layout: Layout = "library", follow_links: bool = False, *, within: Path | None = None
) -> Entry | None:
    """Read the entry at `path` below `root`. Return None if it is gone or not an entry. Links work as in `walk`.

    A broken entry gives what can be read, with `problems`. One that cannot be read raises `BabysitterError`.
    """
    if not is_candidate(path, layout):
        return None
    if not follow_links:
        inside(within or root, os.path.join(absolute(root), path) if within else path, "file")
    return _read(root, path, layout)


def read_folder(root: Path, layout: Layout = "library", *, within: Path | None = None) -> Iterator[Entry]:
    """Yield every entry below `root`, by path. A file that cannot be read is named in a warning."""
    for path in sorted(path for path, _ in walk(root, layout, within=within)):
        try:
            if entry := _read(root, path, layout):
                yield entry
        except BabysitterError as error:
            report.warn(f"Skipped a file: {error.message}")


def has_entries(root: Path) -> bool:
    for path, _ in walk(root, on_skip=lambda path, cause: None):
        with suppress(BabysitterError):
            if _read(root, path, "library"):
                return True
    return False


def read_source(file: Path) -> tuple[str, list[Problem]]:
    return decode_source(read_bytes(file, MAX_ENTRY_BYTES), file)


def decode_source(data: bytes, file: Path | str) -> tuple[str, list[Problem]]:
    """Decode a file's text. An invalid byte is replaced, and reported as a problem."""
    if data.startswith(LFS_POINTER):
        message = f"{file} is a Git LFS pointer, whose content is not fetched."
        raise BabysitterError("lfs_pointer", message, "Run `git lfs pull` there, or keep the file out of LFS.")
    text = data.decode("utf-8-sig", "replace")
    if "\0" in text[:8]:
        raise BabysitterError("bad_encoding", f"{file} is not UTF-8 text.", "Save the file as UTF-8.")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\ufffd" in text and "\ufffd".encode() not in data:
        line = text.count("\n", 0, text.index("\ufffd")) + 1
        return text, [Problem(line, "error", "bad_encoding", "This line is not UTF-8. Save the file as UTF-8.")]
    return text, []


def parse_entry(path: str, text: str, layout: Layout = "library", root_name: str = "") -> Entry | None:
    """Parse the entry in `text`, which has `\\n` line ends. `root_name` names a nameless SKILL.md at the top."""
    file_type = file_type_of(path, layout)
    if file_type in ("javascript", "python"):
        from .processes import javascript_entry, python_entry

        read = javascript_entry if file_type == "javascript" else python_entry
        return read(path, text, among_processes=layout == "processes" or "/processes/" in f"/{path}")
    if not file_type or (file_type == "markdown" and "---" not in text[:1000]):
        return None
    from .documents import document_entry, looks_like_agent, parse_toml
    from .front_matter import parse_front_matter

    front = parse_toml(text) if file_type == "agent-toml" else parse_front_matter(text)
    among_agents = layout == "agents" or "/agents/" in f"/{path}"
    if file_type == "markdown" and not looks_like_agent(front.fields, among_agents=among_agents):
        return None
    if file_type == "agent-toml" and not (front.problems or front.body or "description" in front.fields):
        return None
    return document_entry("skill" if file_type == "skill" else "agent", path, default_name(path) or root_name, front)


def _read(root: Path, path: str, layout: Layout) -> Entry | None:
    file_type = file_type_of(path, layout)

    def exists(other: str) -> bool:
        return os.path.exists(f"{root}/{other}")

    if is_a_skills_page(path, layout, exists):
        return None
    try:
        text, problems = read_source(root / path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise from_os_error(error) from None
    except BabysitterError:
        # A long page or a skill's own script was never going to be an entry.
        if file_type == "markdown" or (file_type in ("javascript", "python") and is_inside_skill(path, exists)):
            return None
        raise
    entry = parse_entry(path, text, layout, "" if "/" in path else absolute(root).name)
    return entry._replace(problems=[*problems, *entry.problems]) if entry and problems else entry
