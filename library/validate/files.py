"""Check one file: against the Agent Skills specification, or as a process that must load."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from ...core.errors import BabysitterError
from ...core.paths import inside
from ..entries import javascript
from ..entries.documents import parse_toml, text_of
from ..entries.entry import Entry, Problem
from ..entries.front_matter import FrontMatter, parse_front_matter
from ..entries.paths import default_name, file_type_of
from ..entries.reader import read_source

MAX_LENGTHS = {"name": 64, "description": 1024, "compatibility": 500}
_SPEC_KEYS = {"name", "description", "license", "compatibility", "metadata", "allowed-tools"}
_CLAUDE_CODE_KEYS = {
    *("when_to_use", "argument-hint", "arguments", "disable-model-invocation", "user-invocable", "disallowed-tools"),
    *("model", "effort", "context", "agent", "background", "hooks", "paths", "shell"),
}
_OUR_KEYS = {"graph", "category", "tags", "keywords", "deprecated", "supersededby", "supersedes"}
_LINK = re.compile(r"\]\(([^()\s<>\[\]]++)(?: \"[^\"\n]*+\")?\)")
_INLINE_CODE = re.compile(r"`[^`]*+`")
_OTHER_EXPORT = re.compile(r"export\s++(?:default\b|\*)|module\.exports\s*+=")


def file_problems(root: Path, entry: Entry) -> Iterator[Problem]:
    if entry.kind == "process":
        yield from _process_problems(root, entry)
        return
    text, _ = read_source(root / entry.path)
    is_toml = entry.path.lower().endswith(".toml")
    front = parse_toml(text) if is_toml else parse_front_matter(text)
    if front.present:
        yield from _missing_fields(entry, front)
    if entry.kind == "skill":
        folder = default_name(entry.path) or root.name
        yield from _departures_from_spec(entry, front, folder)
    if not is_toml:
        yield from _dead_markdown_links(root, entry.path, text)


def missing_python_export(root: Path, path: str) -> Iterator[Problem]:
    """Report a Python file that is tagged as a process, but is not one."""
    if file_type_of(path, "library") != "python":
        return
    with suppress(BabysitterError, OSError):
        text, _ = read_source(root / path)
        if re.match(r'(?:#[^\n]*+\n|\s)*+"""[^"]*?^[ \t]*+@process\b|"""@process\b', text, re.M):
            yield Problem(1, "error", "missing_export", "This has `@process`, but no top-level `process` function.")


def _missing_fields(entry: Entry, front: FrontMatter) -> Iterator[Problem]:
    if not text_of(front.fields.get("description")):
        message = f"There is no `description`, so nothing says when to use this {entry.kind}."
        yield Problem(front.lines.get("description", 1), "error", "missing_description", message)
    # Copilot and OpenCode name an agent after its file.
    named_by_file = entry.path.endswith(".agent.md") or "mode" in front.fields
    if not text_of(front.fields.get("name")) and not named_by_file:
        message = f"There is no `name`. Add `name: {entry.name}`."
        yield Problem(front.lines.get("name", 1), "error", "missing_name", message)


def _departures_from_spec(entry: Entry, front: FrontMatter, folder: str) -> Iterator[Problem]:
    def departure(key: str, code: str, message: str) -> Problem:
        return Problem(front.lines.get(key, 1), "warning", code, message)

    fields, name = front.fields, entry.name
    if name != name.lower() or not all(part.isalnum() for part in name.split("-")):
        yield departure(
            "name", "invalid_name", f"A name has only lower-case letters, digits and single hyphens: {name!r}."
        )
    elif name != folder:
        yield departure("name", "name_mismatch", f"The name {name!r} should equal its folder's, {folder!r}.")
    for key, limit in MAX_LENGTHS.items():
        if (length := len(text_of(fields.get(key)))) > limit:
            yield departure(key, "too_long", f"`{key}` has {length:,} characters; the limit is {limit:,}.")
    if not entry.path.endswith("SKILL.md"):
        yield departure("", "file_name", "Name the file SKILL.md; some harnesses ignore other spellings.")
    if any(problem.severity == "error" for problem in front.problems):
        return
    if not isinstance(fields.get("description", ""), str):
        yield departure("description", "wrong_type", "`description` should be text. Put it in quotes.")
    if not isinstance(fields.get("metadata") or {}, dict):
        yield departure("metadata", "wrong_type", "`metadata` should hold `key: value` lines.")
    if unknown := [key for key in fields if key not in _SPEC_KEYS | _CLAUDE_CODE_KEYS | _OUR_KEYS]:
        keys = ", ".join(f"`{key}`" for key in unknown[:10])
        yield departure(unknown[0], "unknown_key", f"Agent Skills has no {keys}. Put your own keys under `metadata`.")


def _dead_markdown_links(root: Path, path: str, text: str) -> Iterator[Problem]:
    if "](" not in text:
        return
    fence = ""
    for number, line in enumerate(text.split("\n"), 1):
        start = line.lstrip()
        if fence:
            fence = "" if start.startswith(fence) and not start.strip("`~ ") else fence
        elif opening := re.match(r"```+|~~~+", start):
            fence = opening[0]
        elif "](" in line:
            for link in _LINK.findall(_INLINE_CODE.sub("", line)):
                target = unquote(re.split(r"[#?]", link, maxsplit=1)[0])
                # Not addresses, placeholders such as `{baseDir}/x`, or bare words such as `[text](url)`.
                is_file = re.search(r"\w[./]", target) and not re.search(r"[:{$*]|^[/~]|^www\.", target)
                if is_file and _is_missing(root, path, target):
                    yield Problem(number, "warning", "dead_link", f"The link to {link} leads to no file.")


def _process_problems(root: Path, entry: Entry) -> Iterator[Problem]:
    source, line = entry.body, entry.line
    if not entry.description:
        yield Problem(line, "warning", "missing_description", "Add `@description` to the header, for search.")
    if entry.path.lower().endswith(".py"):
        return
    if javascript.process_export(source) is None and not _OTHER_EXPORT.search(javascript.code_only(source)):
        yield Problem(line, "warning", "missing_export", "This has `@process`, but exports no `process` to run.")
    for line, target in entry.details.get("imports", ()):
        if _is_missing(root, entry.path, target):
            yield Problem(line, "error", "dead_import", f"There is no file {target} to import.")


def _is_missing(root: Path, path: str, target: str) -> bool:
    """Tell whether a link's target is missing. A target outside `root` is not checked."""
    try:
        return not os.path.exists(inside(root, posixpath.join(posixpath.dirname(path), target), "link"))
    except BabysitterError:
        return False
