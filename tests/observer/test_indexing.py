from threading import Event

import pytest

from babysitter.api.watching.indexing import IndexProgress, LibraryReads
from babysitter.core import report
from support.driving import until


@pytest.mark.parametrize("fails", [False, True])
def test_a_read_gives_the_progress_of_a_build_and_then_its_end(fails):
    reads, release, builds = LibraryReads(), Event(), []

    def search():
        if not builds:
            builds.append(1)
            with report.progress("Indexing library") as advance:
                advance(1, 4)
                release.wait()
            if fails:
                raise OSError("The disk is full.")
        report.note("A note")
        return "found"

    assert reads.read("/library", search) == reads.read("/library", search) == IndexProgress("Indexing library", 25)
    release.set()
    until(lambda: not reads.progress)
    if fails:
        with pytest.raises(OSError, match="disk is full"):
            reads.read("/library", search)
    assert reads.read("/library", search) == ("found", ["A note"])
