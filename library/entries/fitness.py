"""Tell from a process's source which jobs it can serve. The source is never executed."""

from __future__ import annotations

import re
from typing import Any

from . import javascript
from .inputs import INPUT_READ, names_the_request

# Each pattern opens with a literal, which `re` finds far faster than a choice of words.
_TIES = (
    re.compile(r"/Users/(?<![\w.}]/Users/)(?!(?:me|you|user|username|name|Shared)\b)[\w.-]++/"),
    re.compile(r"/home/(?<![\w.}]/home/)(?!(?:me|you|user|username|name|runner|node|app|ubuntu)\b)[\w.-]++/"),
    re.compile(r":\\++Users\\++(?!(?:me|you|user|username|name|Public)\b)[\w.-]++"),
    re.compile(r"gh (?:repo (?:fork|clone|view)|[^\n]{0,200}?--repo)[ =](?!(?i:owner|org)/)\w[\w.-]*+/\w[\w.-]*+"),
)
_RELATIVE_IMPORT = re.compile(r"""from\s*+["'](\.\.?/[^"'\n]++)["']""")
_INPUT_NAME = re.compile(r"(?:\{[^{}:]*+\}\s*+\[?|\{\s*+)?(\w++)")
_AGENT_TASK = re.compile(r"""kind["']?: ["']agent""")
_PROMPT = re.compile(r"""prompt["']?\s*+[:=,}]\s*+(?!''|""[^"]|\{\s*+\})""")
_OTHER_INSTRUCTIONS = re.compile(
    r"""(?:instructions|description|task)["']?:\s*+(?!["']string["'])[\["'`]\s*+["'`]?\w"""
)


def fitness_details(path: str, source: str, inputs: str) -> dict[str, Any]:
    """Return the facts that ranking and cautions share. `Entry.details` lists them."""
    details: dict[str, Any] = {"takesRequest": _takes_request(inputs, source), "tiedTo": _tie(path, source)}
    if not path.lower().endswith(".py"):
        details["noProcess"] = javascript.process_export(source) is None and not _has_default_export(source)
        details["imports"] = _relative_imports(source)
    details["emptyPrompts"] = _has_empty_prompts(path, source)
    return {key: value for key, value in details.items() if value}


def _takes_request(inputs: str, source: str) -> bool:
    """Tell whether the first input is free text, so that the process suits any project."""
    if not inputs and (first_read := INPUT_READ.search(source)):
        inputs = first_read[1] or first_read[2]
    name = _INPUT_NAME.match(inputs)
    return bool(name) and names_the_request(name[1])


def _tie(path: str, source: str) -> tuple[int, str] | None:
    """Find the line and the text where the code names one person's home folder, or works on one fixed repository."""
    if not any(pattern.search(source) for pattern in _TIES):
        return None
    code = _without_comments(path, source)
    found = next(filter(None, (pattern.search(code) for pattern in _TIES)), None)
    if not found:
        return None
    return code.count("\n", 0, found.start()) + 1, found[0].replace("=", " ").split()[-1].lstrip(":")


def _without_comments(path: str, source: str) -> str:
    if path.lower().endswith(".py"):
        return re.sub(r"(?m)^[ \t]*+#.*", "", source)
    return javascript.without_comments(source)


def _has_default_export(source: str) -> bool:
    return bool(re.search(r"export\s+default\b|module\.exports\s*=\s*(?:async|function|\w+\s*;)", source))


def _relative_imports(source: str) -> list[tuple[int, str]]:
    matches = list(_RELATIVE_IMPORT.finditer(source))
    code = javascript.code_only(source[: matches[-1].end()]) if matches else ""
    real = [found for found in matches if code.startswith("from", found.start())]
    return [(source.count("\n", 0, found.start()) + 1, found[1]) for found in real[:100]]


def _has_empty_prompts(path: str, source: str) -> bool:
    """Tell whether the process defines agent tasks, and none of them tells the agent what to do."""
    if not _AGENT_TASK.search(source) or _PROMPT.search(source):
        return False
    return not _OTHER_INSTRUCTIONS.search(_without_comments(path, source))
