"""Searching the bundled library, the real one, and one ten times as large."""

import json
import shutil
import subprocess
import time
from functools import partial

from babysitter.api.runs import create_run
from support.repos import git, process, skill

from .case import API, DISCOVER, INCUMBENT, OURS, Case, Failed, Group, Request, alone, every, has, says
from .servers import time_request
from .wheel import ROOT
from .world import CLONES, megabytes_on_disk, once

BUNDLED, REAL, LARGE = "Bundled library", "Real library", "Library ten times the real one"
FIRST_INDEX, SEARCH, AFTER_EDIT = "skill:discover, first index", "skill:discover", "skill:discover, after one edit"
API_SEARCH, MCP_SEARCH = "API skills.discover, warm", "MCP skill_discover, warm"
ONE_PIN, MANY_PINS = "Snapshots with one pinned run, MB", "Snapshots with 100 pinned runs, MB"
BUNDLED_FOLDER = ROOT / "fixtures" / "library"
BUNDLED_QUERIES = ["STRIDE threat model", "find the cause of a flaky test", "write the release notes", "code reveiw"]
# Every round has its own query, so that no cache of results can answer.
_LINES = (ROOT / "benchmarks" / "queries" / "library-report.jsonl").read_text("utf-8").splitlines()
REAL_QUERIES = [json.loads(line)["query"] for line in _LINES]


def _multiplied(folder, source, copies):
    """A checkout whose library has each of the real one's second-level folders `copies` times."""
    git(folder, "clone", "--quiet", "--shared", "--no-checkout", source, "checkout")
    checkout, entries = folder / "checkout", []
    for line in git(checkout, "ls-tree", "-r", "-z", "HEAD:library").strip("\0").split("\0"):
        about, path = line.split("\t")
        top, _, rest = path.partition("/")
        entries.append(f"{about}\tlibrary/{path}\0")
        entries += [f"{about}\tlibrary/{top}/copy{n}-{rest}\0" for n in range(1, copies) if rest]
    index = ["git", "update-index", "-z", "--index-info"]
    subprocess.run(index, cwd=checkout, input="".join(entries).encode(), check=True)
    git(checkout, "commit", "--quiet", "--message", "Copies")
    git(checkout, "checkout-index", "--all", "--index")
    _settle(checkout)
    return checkout / "library"


def _settle(checkout):
    """Git reads every file again that is as young as its index, which no clone in use is."""
    time.sleep(1.1)
    git(checkout, "update-index", "--force-write-index", "--refresh")


def _bind(tool, library):
    # The TypeScript tool's search reads only the project's bindings.
    tool.facts["library"] = library
    tool.run("process-library:use --dir {library} --json" + (" --state-dir .a5c" if tool.name == INCUMBENT else ""))


def _set_up_bundled(tool):
    tool.facts["queries"] = BUNDLED_QUERIES
    if tool.name == INCUMBENT:
        # It has no bundled library, and looks for skills only below this folder.
        _bind(tool, shutil.copytree(BUNDLED_FOLDER, tool.home / "library" / "specializations").parent)


def _set_up_real(tool, copies):
    tool.facts["queries"] = REAL_QUERIES
    _bind(tool, once(tool, _multiplied, tool.world.real_repository, copies))


def _next_query(tool):
    # A stride through the file reaches every style of query within a few rounds.
    tool.facts["query"] = tool.facts["queries"][tool.calls * 37 % len(tool.facts["queries"])]


def _drop_index(tool):
    shutil.rmtree(tool.home / ".a5c" / "index", ignore_errors=True)


def _edit(tool):
    """Give one more skill a word that nothing else has, and search for it."""
    tool.facts["edits"] = edits = tool.facts.get("edits", 0) + 1
    tool.facts["query"] = word = "quokka" + "".join(chr(ord("k") + int(digit)) * 2 for digit in str(edits))
    files = git(tool.facts["library"], "ls-files", "*/SKILL.md").splitlines()
    (tool.facts["library"] / files[edits]).write_text(skill(word, f"Tunes the {word}"))


def _uncached(tool):
    _next_query(tool)
    shutil.rmtree(tool.root / "tmp" / "babysitter-skill-cache", ignore_errors=True)


def _finds(output, tool):
    if tool.name == INCUMBENT:
        return not output["cached"] and output["skills"][0]["file"].startswith(str(tool.facts["library"]))
    return any(output[kind][0]["score"] > 0 for kind in ("processes", "skills", "agents") if output[kind])


def _pinned_runs(tool):
    return json.loads((tool.home / ".a5c" / "active" / "process-library.json").read_bytes())["runBindings"]


def _pin_first_run(tool):
    (tool.project / "process.js").write_text(process("pinned", "Does nothing"))
    tool.run("run:create --entry process.js --json")
    tool.facts["one_pin"] = megabytes_on_disk(tool.home / ".a5c" / "snapshots" / "trees")


def _pinned_disk(tool):
    with tool.surroundings():
        for _ in range(100 - len(_pinned_runs(tool))):
            create_run(entry="process.js", discover=False)
    if len(_pinned_runs(tool)) < 100:
        raise Failed("not every run was pinned")
    return {
        ONE_PIN: tool.facts["one_pin"],
        MANY_PINS: megabytes_on_disk(tool.home / ".a5c" / "snapshots" / "trees"),
        "The 100 runs' own folders, MB": megabytes_on_disk(tool.home / ".a5c" / "runs"),
        "The 100 runs' claims on their snapshot, MB": megabytes_on_disk(tool.home / ".a5c" / "snapshots" / "claims"),
    }


def _index(tool):
    """Search once, so that no later case pays for the index in time or memory."""
    if tool.name == OURS:
        tool.facts["shown"] = tool.run(_STRIDE)["skills"][0]["id"]


def _search(name, call, expect=_finds, before=_uncached, **fields):
    def given(tool):
        _index(tool)
        # A long-lived process starts to watch the library at its second search, which must be the warm-up.
        if isinstance(ours, Request) and tool.name == OURS:
            time_request(tool, ours._replace(arguments={"query": "review"}))

    ours = call[OURS] if isinstance(call, dict) else call
    return Case(name, call, expect, given=given, before=before, alone=ours is call, through={}, **fields)


_STRIDE = "skill:discover 'STRIDE threat model' --json"
_COMMANDS = {OURS: "skill:discover '{query}' --json", INCUMBENT: "skill:discover --plugin-root {home} --json"}
_PHRASINGS = "skill:discover --query '{query}' --query 'fix bug' --query 'React TypeScript' --json"
_API = Request("api", "skills.discover", {"query": "{query}"})
_MCP = Request("mcp", "skill_discover", {"query": "{query}"})
_FIRST = Case(FIRST_INDEX, _STRIDE, every(_finds, says("(?i)stride")), before=_drop_index, alone=True, through={})
_SEARCHES = [
    _search(SEARCH, _COMMANDS, floor=DISCOVER),
    _search(f"{SEARCH}, three phrasings", _COMMANDS | {OURS: _PHRASINGS}, floor=DISCOVER),
    alone("skill:show {shown}", says("(?i)stride", "usedBy"), given=_index),
    _search("API skills.discover, new process", _API._replace(fresh=True)),
    _search(API_SEARCH, _API, times=5),
    _search(MCP_SEARCH, {OURS: _MCP, INCUMBENT: _MCP._replace(arguments={"pluginRoot": "{home}"})}, times=3),
]
_AFTER_EDITS = [
    _search(name, call, has(skills__0__name="{query}"), _edit)
    for name, call in ((AFTER_EDIT, _COMMANDS[OURS]), ("MCP skill_discover, after one edit", _MCP))
]
_PINNED = alone(
    "run:create --entry process.js",
    lambda output, tool: output["runId"] in _pinned_runs(tool),
    "pinning the library",
    given=_pin_first_run,
    figures=_pinned_disk,
    through={API: None},
)
_LARGE_SEARCHES = [_FIRST._replace(rounds=1), *_SEARCHES]
_TENFOLD = [case._replace(rounds=case.rounds or 3, times=1) for case in (*_LARGE_SEARCHES, *_AFTER_EDITS)]
GROUPS = [
    Group(BUNDLED, _set_up_bundled, [_FIRST, *_SEARCHES]),
    Group(REAL, partial(_set_up_real, copies=1), [*_LARGE_SEARCHES, _PINNED, *_AFTER_EDITS], needs=CLONES),
    Group(LARGE, partial(_set_up_real, copies=10), _TENFOLD, needs=CLONES),
]
