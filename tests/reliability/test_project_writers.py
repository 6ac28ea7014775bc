"""Interruptions and races of the commands that write pins, settings, scaffolds, bundles and shortened outputs."""

import json
from pathlib import Path

import pytest

from babysitter.library.pins import read_pins
from support import faults
from support.furnished import call, succeed
from support.libraries import FIRST, SECOND
from support.repos import Repo, tree_bytes

NOISY = "Trying again.\n" * 200


def cloned(user):
    remote = Repo(user.default_repo, FIRST)
    succeed("process-library:clone")
    return remote


def pinned_behind(user):
    remote = cloned(user)
    succeed("process-library:pin")
    remote.commit(SECOND)


def with_a_setting(user):
    succeed("compression:set commandOutputHook.keepDays 3")


def pins():
    found = succeed("skill:discover --kind process")["processes"]
    return {name: pin["commit"] for name, pin in read_pins().items()}, sorted(entry["id"] for entry in found)


def settings():
    return succeed("compression:config")


def files(folder):
    """Read a folder without the hidden files that a kill may leave."""
    return {name: content for name, content in tree_bytes(Path(folder)).items() if ".tmp-" not in name}


# Each command with its set-up, and with what shows its change.
AT_ONCE = {
    "process-library:pin --update": (pinned_behind, pins),
    "compression:set commandOutputHook.minTokens 9": (with_a_setting, settings),
    "process-library:pin": (cloned, pins),
    "process-library:pin --remove": (pinned_behind, pins),
    "compression:toggle userPromptHook on --global": (with_a_setting, settings),
    "compression:reset": (with_a_setting, settings),
}
# A full disk cannot stop a removal.
CASES = [pair for pair in faults.pairs(AT_ONCE, quick=2) if pair != ("compression:reset", "full")]


@pytest.mark.parametrize(("line", "fault"), CASES)
def test_an_interrupted_change_is_made_whole_or_not_at_all(user, line, fault):
    set_up, observe = AT_ONCE[line]
    set_up(user)
    restore = faults.snapshot([user.home, user.project])
    old = observe()
    succeed(line)
    new = observe()
    assert new != old
    restore()
    for done in faults.interruptions(user, *line.split(), fault=fault):
        left = observe()
        assert left == new or (left == old and done.returncode)
        assert call(line)[0] == 0 or left == new
        assert observe() == new


FILE_BY_FILE = {"process:init tidy": ".a5c/processes", "harness:bundle bundles": "bundles"}


@pytest.mark.parametrize(("line", "fault"), faults.pairs(FILE_BY_FILE, quick=1))
def test_an_interrupted_scaffold_tears_no_file_and_is_finished_by_the_next(user, line, fault):
    restore = faults.snapshot([user.home, user.project])
    succeed(line)
    whole = files(FILE_BY_FILE[line])
    restore()
    # A bundle is hundreds of writes of one kind.
    for _ in faults.interruptions(user, *line.split(), fault=fault, sampled="bundle" in line):
        left = files(FILE_BY_FILE[line])
        assert left.items() <= whole.items()
        assert call(line)[0] == 0 or left == whole
        assert files(FILE_BY_FILE[line]) == whole


TOOL_RESULT = {"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_response": {"stdout": NOISY}}
SHORTENING = {
    "hook:run --harness claude-code --hook-type post-tool-use": json.dumps(TOOL_RESULT),
    "compress-output --stdin": NOISY,
}


@pytest.mark.parametrize(("line", "fault"), faults.pairs(SHORTENING, quick=1))
def test_an_interrupted_shortening_never_names_an_original_that_is_not_there(user, line, fault):
    for done in faults.interruptions(user, *line.split(), fault=fault, stdin=SHORTENING[line]):
        if "compression:show" in done.stdout:
            assert original_named_in(done.stdout) == NOISY
        assert original_named_in(user.run(*line.split(), stdin=SHORTENING[line]).stdout) == NOISY
        assert succeed("tokens:stats --all")["totalEvents"] in (1, 2)


def original_named_in(text):
    return succeed("compression:show", text.partition("compression:show ")[2][:8])["output"]


def test_racing_changes_of_settings_pins_and_scaffolds_are_all_kept(user):
    cloned(user)
    Path("noisy.log").write_text(NOISY)
    lines = [
        "process:init p#",
        "process-library:pin",
        "compression:set commandOutputHook.minTokens 9",
        "compression:toggle userPromptHook on",
        "compress-output cat noisy.log",
        "compression:set commandOutputHook.keepDays 3",
        "process:init same",
        "harness:bundle bundles",
    ]
    racers = [lines[n % len(lines)].replace("#", str(n)).split() for n in range(faults.RACERS)]
    copies = faults.RACERS // len(lines)
    lost = [done.args[4:] for done in user.race(racers) if done.returncode]
    assert lost == [["process:init", "same"]] * (copies - 1)
    assert len(list(Path(".a5c/processes").glob("*.js"))) == copies + 1 and list(read_pins()) == [None]
    stored = json.loads(Path(".a5c/compression.config.json").read_bytes())["layers"]
    assert stored == {"commandOutputHook": {"minTokens": 9, "keepDays": 3}, "userPromptHook": {"enabled": True}}
    assert succeed("tokens:stats --all")["totalEvents"] == copies
    assert succeed("harness:bundle bundles")["written"] == []
