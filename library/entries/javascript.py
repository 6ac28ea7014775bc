"""Just enough of JavaScript's syntax to tell comments and code from the text in strings."""

from __future__ import annotations

import re
from collections.abc import Iterator

# Every alternative matches to its end or to the end of the line or file, so nothing is scanned twice.
_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*+(?:\n[ \t]*+//[^\n]*+)*+|/\*(?:[^*]++|\*(?!/))*+(?:\*/)?)
    |'(?:[^'\\\n]++|\\.)*+'?
    |"(?:[^"\\\n]++|\\.)*+"?
    |(?:[(,=:\[!&|?;]|=>|return)[ \t]*+/(?![/*])(?:[^/\\\n\[]++|\\.|\[(?:[^\]\\\n]++|\\.)*+\]?)*+/?
    |[`{}]""",
    re.VERBOSE | re.DOTALL,
)
_TEMPLATE_TEXT = re.compile(r"(?:[^`\\$]++|\\.?|\$(?!\{))*+(`|\$\{|\Z)", re.DOTALL)
_EXPORT = re.compile(
    r"""export(?:
        \s++(?:default\s++)?(?:async\s++)?(?:function|const|let|var)\s++process\b
        |s\.process\s*+=
        |(?:s\s*+=)?\s*+\{(?P<names>[^{}]*+)
    )""",
    re.VERBOSE,
)
_EXPORTED_NAME = re.compile(r"(?:\A|,|\bas\b|\basync\b)\s*+process\s*+(?:\Z|[,:(])")
_EXPORT_CHARACTERS = 100


def _spans(source: str) -> Iterator[tuple[int, int, bool]]:
    """Yield the start and end of everything that is not code, and whether it is a comment."""
    position = 0
    in_template: list[bool] = []
    while token := _TOKEN.search(source, position):
        start, position = token.span()
        first = source[start]
        if first == "{":
            in_template.append(False)
        elif first == "`" or (first == "}" and in_template and in_template.pop()):
            text = _TEMPLATE_TEXT.match(source, position)
            assert text
            position = text.end()
            if text[1] == "${":
                in_template.append(True)
            yield start, position, False
        elif first not in "}/'\"":
            # The token before a regular expression is code.
            yield source.index("/", start), position, False
        elif first != "}":
            yield start, position, token.lastgroup == "comment"


def comments(source: str) -> Iterator[tuple[int, str]]:
    """Yield each comment's offset and its text without the marks. Adjacent `//` lines are one comment."""
    for start, end, is_comment in _spans(source):
        if is_comment and source[start + 1] == "*":
            yield start, source[start + 2 : end].removesuffix("*/").rstrip("*")
        elif is_comment:
            yield start, "\n".join(line.lstrip(" \t/") for line in source[start:end].split("\n"))


def code_only(source: str) -> str:
    """Return `source` with spaces in place of its comments, strings and regular expressions."""
    code, position = [], 0
    for start, end, _ in _spans(source):
        code += source[position:start], " " * (end - start)
        position = end
    return "".join(code) + source[position:]


def without_comments(source: str) -> str:
    """Return `source` with spaces in place of its comments. Offsets and line numbers stay the same."""
    code, position = [], 0
    for start, end, is_comment in _spans(source):
        if is_comment:
            code += source[position:start], re.sub(r".", " ", source[start:end])
            position = end
    return "".join(code) + source[position:]


def process_export(source: str) -> int | None:
    """Find the offset at which the module exports `process`."""
    first = _find_export(source)
    if not first:
        return None
    # Telling code from strings is slow, and the export is usually near the top.
    top = source[: first.start() + _EXPORT_CHARACTERS]
    found = _find_export(code_only(top), exact=True)
    if not found or found.end() == len(top):
        found = _find_export(code_only(source), exact=True)
    return found.start() if found else None


def _find_export(code: str, *, exact: bool = False) -> re.Match[str] | None:
    for found in _EXPORT.finditer(code):
        names = found["names"]
        if names is None or (_EXPORTED_NAME.search(names) if exact else "process" in names):
            return found
    return None
