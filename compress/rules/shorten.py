"""The entry point, which decides which rules an output gets and whether the result is worth using."""

import re
from itertools import islice
from typing import NamedTuple

from ..tokens import count_tokens
from . import (
    diffs,
    excerpts,
    history,
    json_text,
    listings,
    locations,
    logs,
    passing,
    repeats,
    stacks,
    steps,
    tables,
    terminal,
)
from .command import CommandTraits
from .page import Page

# A longer output or command line is left alone. Up to these limits, in characters, the work is linear.
LONGEST_OUTPUT = 4 * 1024 * 1024
LONGEST_COMMAND = 64 * 1024
LEAST_SAVING = 0.1
LAST_LINES_OF_A_FAILURE = 5
LEAST_SHARE_OF_RECORDS = 0.9
CUT_BY_A_HARNESS = r"(?m)^[.…\[( ]*+(?:\d++ (?:lines|characters|chars|bytes|tokens)|[Oo]utput) truncated"


class Shortened(NamedTuple):
    """The text to show. If `rules` is empty, it is the original, and nothing needs to be stored."""

    text: str
    rules: tuple[str, ...]
    original_tokens: int
    tokens: int


def shorten(
    output: str,
    command: str,
    exit_code: int | None,
    closing_line: str,
    *,
    lossless: bool = False,
    min_tokens: int = 200,
) -> Shortened:
    """Shorten what the shell command line `command` printed, or return it unchanged if that would save too little.

    `closing_line` ends a shortened text, and tells the reader how to get the original. An `exit_code` of None is
    unknown, and is treated as a failure. With `lossless`, only the rules that lose no words apply.
    """
    original = unchanged(output)
    before = original.tokens
    if len(output) > LONGEST_OUTPUT or len(command) > LONGEST_COMMAND:
        return original
    if before < min_tokens or _is_binary(output) or _is_already_cut(output):
        return original
    page = Page(output, failed=exit_code != 0)
    if not _apply_rules(page, CommandTraits(command), lossless=lossless):
        return original
    text = page.render() + closing_line + "\n"
    if not page.rules:
        return original
    after = count_tokens(text)
    if after > before * (1 - LEAST_SAVING):
        return original
    return Shortened(text, tuple(page.rules), before, after)


def unchanged(output: str) -> Shortened:
    # Counting a huge output would take seconds. The usual ratio of characters to tokens stands in for it.
    tokens = len(output) // 4 if len(output) > LONGEST_OUTPUT else count_tokens(output)
    return Shortened(output, (), tokens, tokens)


def _is_binary(output: str) -> bool:
    """Tell whether the output is binary data, or was decoded from broken UTF-8 by replacing or escaping."""
    if "\0" in output or "\ufffd" in output:
        return True
    try:
        output.encode()
    except UnicodeEncodeError:
        return True
    return False


def _is_already_cut(output: str) -> bool:
    if " compression:show " in output or "<persisted-output>" in output:
        return True
    return "truncated" in output and bool(re.search(CUT_BY_A_HARNESS, output))


def _apply_rules(page: Page, command: CommandTraits, *, lossless: bool) -> bool:
    """Apply the rules that suit the command. Return False if its output must stay exact."""
    if command.is_babysitter or command.compares_words:
        return False
    lossless = lossless or command.searches or command.is_dry_run
    if command.reads_files and not _is_log(page, command):
        return False
    if page.failed:
        filled = (index for index in reversed(range(len(page.lines))) if not terminal.is_blank(page.lines[index]))
        page.needed.update(islice(filled, LAST_LINES_OF_A_FAILURE))

    # A plain diff is settled first, since escapes and carriage returns in it are a file's content.
    shrink = not (lossless or command.sets_context)
    diffs.settle_diffs(page, shrink=shrink)
    terminal.remove_colour(page)
    if "colour" in page.rules:
        diffs.settle_diffs(page, shrink=shrink)
    terminal.remove_redraws(page)
    history.shorten_commits(page, lossless=lossless)
    history.group_blame(page)
    json_text.compact_json(page)
    if not lossless:
        _omit_routine(page, command)
    if command.searches:
        locations.group_matches(page)
    else:
        # Findings are settled before repeats are looked for, since two files may have the same ones.
        locations.group_findings(page)
    if not lossless:
        repeats.omit_shown_blocks(page)
    repeats.count_exact_repeats(page)
    if not command.searches:
        tables.remove_padding(page)
        listings.indent_trees(page)
        terminal.shorten_rulers(page)
    listings.group_paths(page, bare_names=command.lists_files)
    return True


def _omit_routine(page: Page, command: CommandTraits) -> None:
    logs.thin_log(page, logs.find_log_lines(page, expected=command.reads_logs))
    passing.omit_passing_tests(page)
    steps.omit_steps(page)
    steps.omit_hints(page)
    stacks.omit_library_frames(page)
    excerpts.shorten_excerpts(page)
    listings.shorten_long_listing(page, keep_dates=command.asks_for_times)


def _is_log(page: Page, command: CommandTraits) -> bool:
    """Tell whether what a command read is all log. Any other file stays exact, because edits must match it."""
    if command.reads_only_logs:
        return True
    if not command.may_read_a_log:
        return False
    # Stack traces are indented, and may be most of a log.
    unindented = sum(1 for line in page.lines if line[:1].strip())
    return len(logs.find_log_lines(page, expected=False)) > LEAST_SHARE_OF_RECORDS * unindented
