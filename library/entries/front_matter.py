"""Read YAML front matter leniently. Every scalar stays text, and a broken block gives what can be read."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any, NamedTuple

from .entry import Problem

MAX_FRONT_MATTER_CHARACTERS = 64_000
MAX_YAML_DEPTH = 20
MAX_YAML_ALIASES = 20
MAX_EXPANDED_CHARACTERS = 4 * MAX_FRONT_MATTER_CHARACTERS

_BOUNDARY = r"(?m)^-{3,}+[ \t]*+$"
_PREAMBLE = r"(?s)(?:[\s\ufeff]++|<!--.*?-->)*+"
_KEY = r"([A-Za-z_][\w-]*+)[ \t]*+:"
# Once body text has begun, other keys are more likely to belong to a sample in it.
_KEYS_AFTER_BODY = ("name", "description", "tools", "model")


class FrontMatter(NamedTuple):
    fields: dict[str, Any]
    """Keys are in lower case."""
    lines: dict[str, int]
    body: str
    problems: list[Problem]
    present: bool = True


class _Broken(Exception):
    def __init__(self, cause: str, line: int) -> None:
        self.cause, self.line = cause, line


def parse_front_matter(text: str) -> FrontMatter:
    return _read_plain(text) or _read_any(text)


def _read_plain(text: str) -> FrontMatter | None:
    """Read a block in which YAML has nothing to interpret. Many are so, and PyYAML takes 15 ms to import."""
    end = text.find("\n---\n", 3, MAX_FRONT_MATTER_CHARACTERS)
    if end < 0 or not text.startswith("---\n"):
        return None
    fields, lines = {}, {}
    for number, line in enumerate(text[4:end].split("\n"), 2):
        key, _, value = line.partition(": ")
        has_syntax = re.search(r":$|: | #| $", value) or not (value[:1].isalpha() and value.isprintable())
        if has_syntax or "null" in (key, value) or key in fields or not re.fullmatch(r"[a-z][a-z_-]{0,50}", key):
            return None
        fields[key], lines[key] = value, number
    return FrontMatter(fields, lines, text[end + len("\n---") :], [])


def _read_any(text: str) -> FrontMatter:
    from frontmatter.default_handlers import YAMLHandler

    handler, preamble = YAMLHandler(fm_boundary=re.compile(_BOUNDARY)), re.match(_PREAMBLE, text)
    start = preamble.end() if preamble else 0
    if not handler.detect(text[start:]):
        return FrontMatter({}, {}, text, [], present=False)
    first = text.count("\n", 0, start) + 1
    problems = []
    if start:
        message = "The front matter is not at the very top of the file, so some harnesses will miss it."
        problems.append(Problem(first, "warning", "front_matter_position", message))
    try:
        block, body = handler.split(text[start:])
    except ValueError:
        block, body = text[start:].lstrip("-"), None
    try:
        if body is None:
            raise _Broken("the closing `---` is missing", 0)
        fields, lines, repeats = _load(block)
        for key, line in repeats:
            problems.append(Problem(first + line, "warning", "duplicate_key", f"`{key}` is given more than once."))
    except _Broken as error:
        fields, lines, stray = _recover(block)
        cause, line = error.cause, error.line
        if stray is not None:
            if body is not None and line >= stray:
                cause, line = "this line is not YAML; is the closing `---` missing above it?", stray
            body = block.split("\n", stray)[-1] + (body or "")
        message = f"The front matter is broken: {cause}{'' if cause.endswith('?') else '.'}"
        problems.append(Problem(first + line, "error", "invalid_front_matter", message))
    return FrontMatter(fields, {key: first + line for key, line in lines.items()}, body or "", problems)


def _load(block: str) -> tuple[dict[str, Any], dict[str, int], list[tuple[str, int]]]:
    """Return the fields, the line of each, and the keys that repeat."""
    import yaml

    if len(block) > MAX_FRONT_MATTER_CHARACTERS:
        raise _Broken(f"it is longer than {MAX_FRONT_MATTER_CHARACTERS:,} characters", 0)
    try:
        top, starts, repeats = _build(block)
    except yaml.MarkedYAMLError as error:
        cause = error.problem or "it is not YAML"
        if "mapping values are not allowed" in cause:
            cause = "a value that holds `: ` needs quotes"
        elif "cannot start any token" in cause:
            cause = "indent with spaces, and quote a value that starts with a symbol"
        mark = error.context_mark if "simple key" in (error.context or "") else error.problem_mark
        raise _Broken(cause, mark.line if mark else 0) from None
    except (yaml.YAMLError, UnicodeError):
        raise _Broken("it holds a control character", 0) from None
    fields, lines = {}, {}
    for key, value, line in zip(top[::2], top[1::2], starts[::2], strict=True):
        key = str(key).lower()
        if key in fields:
            repeats.append((key, line))
        fields[key], lines[key] = value, line
    return fields, lines, repeats


def _build(block: str) -> tuple[list[Any], list[int], list[tuple[str, int]]]:
    """Return the top mapping's keys and values in turn, their lines, and the keys that repeat further in.

    This reads events, as PyYAML's loaders keep no lines, hide repeated keys and let aliases multiply.
    """
    import yaml

    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    items: list[Any] = []
    outer: list[tuple[list[Any], Any, int]] = []
    anchors: dict[str, tuple[Any, int]] = {}
    starts: list[int] = []
    repeats: list[tuple[str, int]] = []
    size = aliases = 0
    event: Any
    for event in iter(loader(block).get_event, None):
        kind = type(event)
        if kind is yaml.ScalarEvent:
            opening, before, value = event, size, event.value
            size += len(value) + 1
            if value in ("~", "null") and not event.style:
                value = ""
        elif kind is yaml.SequenceStartEvent or kind is yaml.MappingStartEvent:
            if len(outer) >= MAX_YAML_DEPTH:
                raise _Broken(f"it is nested more than {MAX_YAML_DEPTH} deep", event.start_mark.line)
            if not outer and kind is yaml.SequenceStartEvent:
                raise _Broken("it is a list, not `key: value` lines", event.start_mark.line)
            outer.append((items, event, size))
            items, size = [], size + 1
            continue
        elif kind is yaml.SequenceEndEvent or kind is yaml.MappingEndEvent:
            if len(outer) == 1:
                return items, starts, repeats
            value = items if kind is yaml.SequenceEndEvent else dict(zip(map(str, items[::2]), items[1::2]))  # noqa: B905
            if isinstance(value, dict) and 2 * len(value) < len(items):
                [(key, _)] = Counter(map(str, items[::2])).most_common(1)
                top_key = str(outer[1][0][-1]).lower() if outer[1][0] else ""
                repeats.append((f"{top_key}.{key}", outer[-1][1].start_mark.line))
            items, opening, before = outer.pop()
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                raise _Broken("a value that starts with `*` needs quotes", event.start_mark.line)
            opening, before, (value, expansion) = event, size, anchors[event.anchor]
            size, aliases = size + expansion, aliases + 1
            if aliases > MAX_YAML_ALIASES or size > MAX_EXPANDED_CHARACTERS:
                raise _Broken("its aliases are too many, or expand too far", event.start_mark.line)
        else:
            continue
        if opening.anchor:
            anchors[opening.anchor] = (value, size - before)
        if len(outer) == 1:
            starts.append(opening.start_mark.line)
        elif not outer:
            raise _Broken("it is not `key: value` lines", opening.start_mark.line)
        items.append(value)
    return [], [], []


def _recover(block: str) -> tuple[dict[str, Any], dict[str, int], int | None]:
    """Read each top-level key on its own. Also gives the first line that belongs to no key."""
    chunks: dict[str, list[str]] = {}
    lines: dict[str, int] = {}
    stray = None
    key, chunk, after_text = "", None, False
    for number, line in enumerate(block[:MAX_FRONT_MATTER_CHARACTERS].split("\n")):
        if found := re.match(_KEY, line):
            key, chunk = found[1].lower(), None
            if key not in chunks and (stray is None or key in _KEYS_AFTER_BODY):
                chunk = chunks[key] = [line[found.end() :]]
                lines[key] = number
        elif not line or line[0] in " \t" or line.startswith("- "):
            if chunk is not None:
                chunk.append(line)
        elif chunk and key == "description" and after_text and line[0].isalnum():
            chunk.append(f" {line}")
        elif line[0] != "#" or (chunk and not after_text):
            stray, chunk = number if stray is None else stray, None
        after_text = bool(line.strip())
    return {key: _recover_value("\n".join(chunk)) for key, chunk in chunks.items()}, lines, stray


def _recover_value(text: str) -> Any:
    try:
        return _load(f"key: {text.expandtabs(2)}")[0]["key"]
    except _Broken:
        text = re.sub(r"\A[|>][+-]?\s", "", text.strip())
        return text[1:].removesuffix(text[0]) if text.startswith(("'", '"')) else text
