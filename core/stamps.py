"""Tell that a file has changed without reading it, as the indexes of entries and of runs do."""

import os
from operator import attrgetter

# A second write within one tick of the file clock leaves the stamp as it was. Some disks keep no fractions of a second.
CLOCK_TICK_NS = 20_000_000
COARSE_TICK_NS = 2_000_000_000
stamped_fields = attrgetter("st_mtime_ns", "st_ctime_ns", "st_size", "st_ino")


def stamp_of(status: os.stat_result) -> int:
    return hash(stamped_fields(status))
