"""Shortening of the tool output that a prompt quotes in fences. Prose and code stay exact."""

import re

from ..tokens import count_tokens
from .shorten import LONGEST_OUTPUT, Shortened, shorten, unchanged

OUTPUT_LANGUAGES = {"console", "shell-session", "terminal", "output", "log", "logs", "stdout", "stderr", "traceback"}
# A fence with one of these labels may hold anything, so it counts only if it opens with a command such as "$ pytest".
PLAIN_LANGUAGES = {"", "text", "txt", "plaintext"}
FENCE = r"( *+)(`{3,}+|~{3,}+)([^`]*+)$"


def shorten_fenced_output(prompt: str, closing_line: str, *, min_tokens: int = 500) -> Shortened:
    """Shorten the fenced blocks of `prompt` that hold tool output, if the prompt has at least `min_tokens`.

    `closing_line` ends each shortened block, and tells the reader how to get the original prompt.
    """
    original = unchanged(prompt)
    if len(prompt) > LONGEST_OUTPUT or original.tokens < min_tokens:
        return original
    lines = prompt.split("\n")
    printed: list[str] = []
    rules: list[str] = []
    position = 0
    for language, start, end in _fenced_blocks(lines):
        commands = [line[2:] for line in lines[start:end] if line.startswith("$ ")]
        opens_with_command = lines[start].startswith("$ ")
        if not (language in OUTPUT_LANGUAGES or (language in PLAIN_LANGUAGES and opens_with_command)):
            continue
        block = "\n".join(lines[start:end]) + "\n"
        result = shorten(block, "\n".join(commands), None, closing_line)
        printed += [*lines[position:start], result.text.removesuffix("\n")] if result.rules else lines[position:end]
        rules += result.rules
        position = end
    text = "\n".join(printed + lines[position:])
    return Shortened(text, tuple(dict.fromkeys(rules)), original.tokens, count_tokens(text))


def _fenced_blocks(lines: list[str]) -> list[tuple[str, int, int]]:
    """Return the language, start and end of each closed block whose fence is in the first column."""
    blocks = []
    opening = None
    start = 0
    match_fence = re.compile(FENCE).match
    for index, line in enumerate(lines):
        if not (fence := match_fence(line)):
            continue
        if opening is None:
            opening, start = fence, index + 1
        elif fence[2].startswith(opening[2]) and not fence[3].strip():
            if not opening[1]:
                blocks.append((opening[3].strip().lower(), start, index))
            opening = None
    return blocks
