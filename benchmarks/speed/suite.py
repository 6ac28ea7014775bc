"""Every case."""

import re

from . import agent_cases, crowd_cases, library_cases, peer_cases, plugin_cases, run_cases, search_cases, upkeep_cases

_MODULES = search_cases, library_cases, plugin_cases, run_cases, crowd_cases, agent_cases, upkeep_cases, peer_cases
GROUPS = [group for module in _MODULES for group in module.GROUPS]
UNTIMED = {
    "harness:contrib": "It needs a person at a terminal.",
    "harness:forever": "It does not end.",
    "worker": "It does not end, so only its --help is timed.",
    "observe": "It has a benchmark of its own.",
    "tui": "It needs a person at a terminal.",
}


def select(pattern):
    """The groups, with only the cases whose label matches."""
    groups = (
        group._replace(cases=[case for case in group.cases if re.search(pattern, group.label(case), re.IGNORECASE)])
        for group in GROUPS
    )
    return [group for group in groups if group.cases]
