"""compress-output, the stored originals, the settings and the statistics, as real commands."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from babysitter.compress import originals
from babysitter.compress.output import compress_shell_results
from support import faults
from support.paths import SAMPLES
from support.repos import write_files
from support.user import COMMAND, finish

NOISY = "".join(f"tests/test_a.py::test_{n} PASSED [{n:3}%]\n" for n in range(100)) + "=== 100 passed in 1s ===\n"
SETTINGS = ".a5c/compression.config.json"


def shorten(user, text=NOISY, line="pytest -v", **options):
    return user.json("compress-output", "--stdin", "--command", line, "--exit-code", 0, stdin=text, **options)


def raw(*arguments, given=b""):
    return subprocess.run([*COMMAND, *arguments], input=given, capture_output=True)


def test_the_original_comes_back_byte_for_byte_and_counts_against_the_saving(user):
    text = "\x1b[32mé\x1b[0m\r\n" + NOISY
    raw("compress-output", "--stdin", given=b"short")
    result = shorten(user, text)
    handle = result["handle"]
    assert "100 passed" in result["output"] and "test_50" not in result["output"]
    assert f"babysitter compression:show {handle}" in result["output"].splitlines()[-1]
    saved = result["originalTokens"] - result["compressedTokens"]
    stats = user.json("tokens:stats")
    assert (stats["totalEvents"], stats["totalTokensSaved"]) == (2, saved)
    assert raw("compression:show", handle).stdout == text.encode()
    assert user.json("tokens:stats", "--all")["totalTokensSaved"] == saved - result["originalTokens"]
    assert user.json("compression:show", handle, "--lines", "2-3")["output"] == "".join(NOISY.splitlines(True)[:2])
    assert user.json("compression:show", handle, "--grep", "100 pa")["output"] == "=== 100 passed in 1s ===\n"
    assert user.error("compression:show", handle, "--lines", "3-2")["error"] == "usage_error"
    assert not (user.state / "outputs" / handle).stat().st_mode & 0o077


def test_statistics_hold_no_arguments(user):
    shorten(user, line="/bin/curl --user secret")
    shorten(user, line="TOKEN=secret pytest")
    [file] = (user.state / "token-stats").rglob("*.jsonl")
    assert '"curl"' in file.read_text() and "secret" not in file.read_text()


def test_old_originals_expire_and_say_not_to_retry(user):
    handle = shorten(user)["handle"]
    os.utime(user.state / "outputs" / handle, (0, time.time() - 8 * 86_400))
    assert len(user.json("gc")["removed"]) == 1
    error = user.error("compression:show", handle)
    assert error["error"] == "output_expired" and "not retry" in error["hint"]
    assert user.error("compression:show", "../user-profile.json")["error"] == "invalid_handle"


def test_the_oldest_go_past_the_size_limit_and_a_clash_lengthens_the_handle(user, monkeypatch):
    for age, output in enumerate([b"plumless", b"buckeroo"]):  # These two have the same CRC-32.
        handle = originals.free_handle(output)
        originals.store(handle, output, 0, None, 7)
        os.utime(user.state / "outputs" / handle, (0, time.time() - age * 60))
        assert (len(handle), originals.load(handle)[1]) == (8 + 2 * age, output)
    monkeypatch.setattr(originals, "MAX_STORED_BYTES", 150)
    assert [path.name for path in originals.expired(7)] == [handle]


@pytest.mark.parametrize("given", [NOISY.encode() + b"\0", NOISY.encode() + b"\xff\n"], ids=["binary", "not UTF-8"])
def test_what_is_not_text_is_unchanged(given):
    assert raw("compress-output", "--stdin", given=given).stdout == given


@pytest.mark.parametrize("fault", ["full", "readonly"])
def test_an_output_is_shortened_only_if_its_original_was_stored(user, fault):
    for done in faults.interruptions(user, "compress-output", "--stdin", fault=fault, stdin=NOISY):
        assert done.returncode == 0
        if done.stdout != NOISY:
            assert user.json("compression:show", done.stdout.split()[-1].rstrip("]"))["output"] == NOISY


def test_the_wrapper_passes_on_input_arguments_streams_and_the_exit_code(user):
    code = "import sys; print(sys.stdin.read(), end=''); print(sys.argv[1:], file=sys.stderr); sys.exit(3)"
    done = user.run("compress-output", sys.executable, "-c", code, "--json", "--help", "a b", stdin=NOISY)
    assert (done.returncode, done.stderr) == (3, "['--json', '--help', 'a b']\n")
    assert "100 passed" in done.stdout and len(done.stdout) < len(NOISY) / 2
    write_files(user.project, {"plain.txt": ""})
    for words, expected in ((["absent"], 127), (["./plain.txt"], 126), (["sh", "-c", "kill -9 $$"], 137)):
        assert user.run("compress-output", "--", *words).returncode == expected
    assert user.error("compress-output")["error"] == "usage_error"


def test_merged_streams_keep_their_order(user):
    script = "echo one >&2; echo two; echo three >&2; echo four"
    merging = ["sh", "-c", '"$@" 2>&1', "sh", sys.executable, "-c", "from babysitter.cli.main import main; main()"]
    assert user.run("compress-output", "sh", "-c", script, command=merging).stdout == "one\ntwo\nthree\nfour\n"


def test_a_stopped_wrapper_prints_what_it_holds(user):
    process = user.start("compress-output", "sh", "-c", "echo so far; touch started; exec sleep 60")
    while not (user.project / "started").exists():
        time.sleep(0.02)
    process.send_signal(signal.SIGTERM)
    done = finish(process)
    assert (done.returncode, done.stdout) == (143, "so far\n")


COUNTS_INTERRUPTS = """
import os, signal, sys, time
seen = []
signal.signal(signal.SIGINT, lambda *_: seen.append(1))
# A terminal signals the whole group. The parent's signal comes last, so that the system cannot merge two.
if sys.stdin.isatty():
    signal.raise_signal(signal.SIGINT)
os.kill(os.getppid(), signal.SIGINT)
while not seen:
    time.sleep(0.02)
time.sleep(0.5)
print("interrupts:", len(seen))
"""


@pytest.mark.parametrize("at_terminal", [True, False])
def test_the_command_gets_one_interrupt(user, at_terminal):
    run = user.at_terminal if at_terminal else user.run
    assert run("compress-output", "--", sys.executable, "-c", COUNTS_INTERRUPTS).stdout == "interrupts: 1\n"


def test_an_output_past_the_limit_passes_through():
    assert raw("compress-output", "sh", "-c", "yes | head -c 5000000").stdout == b"y\n" * 2_500_000


def test_variables_win_over_the_project_and_the_project_over_the_user(user):
    user.json("compression:toggle", "commandOutputHook", "off", "--global")
    assert shorten(user)["handle"] is None
    write_files(user.project, {SETTINGS: '\ufeff{"mine": 1}\r\n'})
    user.json("compression:toggle", "commandOutputHook", "on")
    assert shorten(user)["handle"] and '"mine": 1' in (user.project / SETTINGS).read_text()
    assert shorten(user, env={"BABYSITTER_COMPRESSION_COMMANDS": "No"})["output"] == NOISY
    assert shorten(user, line="BABYSITTER_COMPRESSION_ENABLED=false pytest")["output"] == NOISY
    assert user.json("compression:set", "commandOutputHook.excludeCommands", "make, go test")["value"][1] == "go test"
    assert [bool(shorten(user, line=line)["handle"]) for line in ("cd a && make", "go  test", "cmake")] == [0, 0, 1]
    assert len(user.json("compression:config")["sources"]) == 2
    assert [user.json("compression:reset")["removed"] for _ in range(2)] == [True, False]


def test_bad_settings_are_refused_and_idle_ones_are_named(user):
    for key, value in (("commandOutputHook.minTokens", "many"), ("enabled", "maybe"), ("commandOutputHook.x", "1")):
        user.error("compression:set", key, value)
    assert not (user.project / SETTINGS).exists()
    assert "no effect" in user.run("compression:set", "userPromptHook.keepRatio", "0.5").stderr
    assert user.json("compression:status")["layers"][0]["ignoredKeys"] == ["keepRatio"]


def test_a_broken_file_turns_compression_off_and_is_never_overwritten(user):
    write_files(user.project, {SETTINGS: "{broken"})
    assert shorten(user)["output"] == NOISY
    assert user.error("compression:set", "enabled", "true")["error"] == "damaged_state"
    assert (user.project / SETTINGS).read_text() == "{broken"
    assert "compression.config.json" in user.run("health").stdout


def test_only_a_failed_shell_result_is_shortened_in_a_prompt():
    passed, failed = {"exitCode": 0, "stdout": NOISY}, {"exitCode": 1, "stdout": NOISY, "note": NOISY}
    first, second = compress_shell_results({"results": [passed, failed]})["results"]
    assert first == passed and second["note"] == NOISY and "compression:show" in second["stdout"]


def test_the_stored_samples_open(user):
    shutil.copytree(SAMPLES / "compression" / "v1", user.state)
    [original] = (user.state / "outputs").iterdir()
    assert user.json("compression:show", original.name)["output"].count("retrying") == 12
    assert user.json("tokens:stats")["totalEvents"] == 1
    assert user.json("compression:config")["layers"]["commandOutputHook"]["minTokens"] == 10
