"""Import what a command will need next while it waits for a remote, as importing is much of a command's time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from itertools import chain

_needed: ContextVar[Iterator[str] | None] = ContextVar("needed", default=None)


@contextmanager
def needing_next(*modules: str) -> Iterator[None]:
    """Let waits within the block import these modules in order, and then an outer block's. Ours start with a dot."""
    token = _needed.set(chain(modules, _needed.get() or ()))
    try:
        yield
    finally:
        _needed.reset(token)


def use_wait(is_waiting: Callable[[], bool]) -> None:
    modules = _needed.get()
    while modules and is_waiting() and (module := next(modules, None)):
        import_module(module, "babysitter")
