"""Find the `babysitter ...` command lines in Markdown, and check each against the real parser without running it."""

import re
import shlex

from babysitter.cli import catalog
from babysitter.cli.parser import CommandLine
from babysitter.core.errors import BabysitterError

_FENCE = re.compile(r"^[ \t]*```(\w*)[^\n]*\n(.*?)^[ \t]*```", re.DOTALL | re.MULTILINE)
_SHELLS = ("", "sh", "bash", "shell", "console")
# At the start of a line, or after a prompt, an operator or variable assignments.
_CALL = re.compile(r"(?:^|[$|;&] |\$\()\s*(?:[A-Z_]+=\S* +)*(?:uv run +)?(babysitter .*)")
_PLACEHOLDER = re.compile(r"[A-Z][A-Z_]*|\$\{?\w+\}?|\.\.\.")
_OVERVIEWS = ("help", "--help", "-h", "--help-human", "--version", "-v", "COMMAND")


def command_lines(markdown):
    """Those in shell code blocks, then those in inline code. What follows a pipe or a redirection is cut off."""
    lines = []
    for language, block in _FENCE.findall(markdown):
        if language in _SHELLS:
            block_lines = re.sub(r"\\\n\s*", "", block).splitlines()
            # In a transcript, lines without a prompt are output.
            typed = [line for line in block_lines if line.lstrip().startswith("$ ")]
            lines += typed or block_lines
    lines += [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", _FENCE.sub("", markdown))]
    return [call for line in lines for call in _calls(line)]


def _calls(line):
    while found := _CALL.search(line):
        call = re.match(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|(?! \d?>| #)[^|;&<>)])*""", found[1])[0]
        yield call.strip()
        line = found[1][len(call) :]


def complaint(line, *, whole=True):
    """Why the CLI would refuse `line`, or None.

    A value in capitals, such as RUN, stands for any. Without `whole`, required arguments may be left out, as in prose.
    """
    try:
        name, *arguments = shlex.split(line)[1:]
    except ValueError as error:
        return str(error)
    if name in _OVERVIEWS:
        return None
    command = catalog.find(name)
    if not command:
        return f"there is no command {name}"
    try:
        _Lenient(command, whole and "--help" not in arguments).parse(
            [w for w in arguments if w not in ("--help", "-h")]
        )
    except BabysitterError as error:
        return error.message
    return None


def complaints(markdown, *, whole=True):
    """Each line that the CLI would refuse, with the reason. Assert that this is empty."""
    return {line: reason for line in command_lines(markdown) if (reason := complaint(line, whole=whole))}


class _Lenient(CommandLine):
    def __init__(self, operation, whole):
        super().__init__(operation)
        self.parameters = [each._replace(required=each.required and whole) for each in self.parameters]

    def converted(self, parameter, given):
        return given.value if _PLACEHOLDER.fullmatch(str(given.value)) else super().converted(parameter, given)
