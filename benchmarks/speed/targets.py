"""The limits that are not a ratio of two tools' times."""

from contextlib import suppress

from .case import INCUMBENT, OURS
from .library_cases import CLONE_SIZE
from .plugin_cases import TRANSFERS
from .search_cases import AFTER_EDIT, API_SEARCH, FIRST_INDEX, LARGE, MANY_PINS, MCP_SEARCH, ONE_PIN, REAL, SEARCH


def judge(rows):
    """The targets whose cases were measured."""
    by_name = {(row["group"], row["case"]): row for row in rows}

    def cost(group, case, key="wallMs"):
        return by_name[group, case]["tools"][OURS][key]

    def figure(name, tool=OURS):
        return {key: value for row in rows for key, value in row["figures"].get(tool, {}).items()}[name]

    targets = [
        ("First index of the real library, seconds", 8, lambda: cost(REAL, FIRST_INDEX) / 1000),
        ("First index of the real library, MB", 400, lambda: cost(REAL, FIRST_INDEX, "peakMb")),
        ("Search after one edit / plain search", 2, lambda: cost(REAL, AFTER_EDIT) / cost(REAL, SEARCH)),
        ("First index, ten times the library / real", 10, lambda: cost(LARGE, FIRST_INDEX) / cost(REAL, FIRST_INDEX)),
        ("Search, ten times the library / real", 2, lambda: cost(LARGE, SEARCH) / cost(REAL, SEARCH)),
        ("Warm API search of the real library, ms", 8, lambda: cost(REAL, API_SEARCH)),
        ("Warm MCP search of the real library, ms", 8, lambda: cost(REAL, MCP_SEARCH)),
        ("Clone on disk / the TypeScript tool's", 0.333, lambda: figure(CLONE_SIZE) / figure(CLONE_SIZE, INCUMBENT)),
        ("Snapshots on disk, 100 pinned runs / one", 1, lambda: figure(MANY_PINS) / figure(ONE_PIN)),
        ("Transfers per repository in a sync of 50 plugins", 1, lambda: figure(TRANSFERS)),
    ]
    judged = []
    for name, limit, measure in targets:
        with suppress(KeyError):
            value = measure()
            judged.append({"target": name, "value": value, "limit": limit, "met": value <= limit})
    return judged
