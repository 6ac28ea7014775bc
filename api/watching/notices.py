"""Collect the warnings and notes of a call, which a page shows in place of a terminal."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ...core import report


class NoticeCollector(report.Reporter):
    def __init__(self) -> None:
        self.texts: list[str] = []

    def say(self, level: str, text: str) -> None:
        if level != "detail" and text not in self.texts:
            self.texts.append(text)


@contextmanager
def collecting_notices() -> Iterator[list[str]]:
    collector = NoticeCollector()
    with report.reporting_to(collector):
        yield collector.texts
