"""The observer's commands. Its libraries are imported only when one of them runs."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Annotated

from ...api.arguments_runs import RunsDir
from ...api.declaration import Arg, operation
from ...core.errors import BabysitterError, extra_hint
from ...core.shell import command

WatchDirs = Annotated[
    Sequence[str],
    Arg("Also show each .a5c/runs up to three folders below this one.", "DIR", flags=("--watch-dir", "--workspace")),
]
ReadOnly = Annotated[bool, Arg("Take no answers.")]


@operation("observe", "adds", example="--watch-dir ~/code")
def observe(
    *,
    port: Annotated[int | None, Arg("0 is any free port. Default: 4800 if it is free, else any.", "N")] = None,
    no_open: Annotated[bool, Arg("Do not open a browser.")] = False,
    watch_dirs: WatchDirs = (),
    runs_dir: RunsDir = None,
    read_only: ReadOnly = False,
) -> None:
    """See every run, and answer its questions, in a browser.

    It serves on 127.0.0.1 until it is stopped. With `--json` it prints one line with its `url`, `token` and `pid`, and
    a person opens `url` plus `?token=TOKEN`.
    """
    from ...api.watching.board import RunBoard
    from ...observer.web.server import can_open_browser, serve

    board = RunBoard(runs_dir, watch_dirs)
    serve(
        board, port, read_only=read_only, as_json="--json" in sys.argv, open_browser=not no_open and can_open_browser()
    )


@operation("tui", "adds")
def tui(
    run: Annotated[str | None, Arg("Start at the run with this id.", "RUN", positional=True)] = None,
    *,
    watch_dirs: WatchDirs = (),
    runs_dir: RunsDir = None,
    read_only: ReadOnly = False,
) -> None:
    """See every run, and answer its questions, in the terminal."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()) or "--json" in sys.argv:
        hint = f"`{command('run:list')}` lists the runs, and `{command('observe')}` shows them in a browser."
        raise BabysitterError("no_terminal", "tui needs a terminal, and prints no JSON.", hint)
    if not find_spec("textual"):
        message = "tui needs the Python package `textual`, which is not installed."
        raise BabysitterError("missing_extra", message, extra_hint("tui"))
    from ...api.watching.board import RunBoard
    from ...observer.terminal.app import ObserverApp

    board = RunBoard(runs_dir, watch_dirs)
    board.refresh()
    ObserverApp(board, board.key_of(run) if run else None, read_only=read_only).run()
