"""What every command gets from the frame: help, errors, output and a quiet exit."""

import json
import os
import re
import signal
import subprocess
import sys

import pytest

from babysitter.api.declaration import Operation
from babysitter.cli import catalog, dispatch
from babysitter.cli.help import Command
from babysitter.cli.parser import CommandLine
from babysitter.core import report
from babysitter.core.errors import BabysitterError
from babysitter.core.locks import locked
from babysitter.core.version import VERSION
from support.command_lines import complaint
from support.repos import process, write_files
from support.user import finish

COMMANDS = catalog.all_operations()
HEAVY = {"pydantic", "yaml", "rich", "git", "whoosh", "httpx", "jsonschema", "typer", "mcp", "frontmatter"}


def imports(user, *args):
    code = (
        "import sys; from babysitter.cli.dispatch import run; run(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    )
    return set(user.run(*args, command=[sys.executable, "-P", "-c", code]).stderr.split())


@pytest.fixture
def probe(monkeypatch, capsys):
    """Run `function` as a command, and give its exit code, stdout and stderr."""

    def run(function, *arguments, **declaration):
        monkeypatch.setattr(catalog, "find", lambda name: Operation(name, function, "reads", **declaration))
        monkeypatch.setattr(dispatch, "_render", lambda operation, result, arguments: result)
        return dispatch.run(["probe", *arguments]), *capsys.readouterr()

    return run


def raising(error):
    def function():
        raise error

    return function


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.name)
def test_every_command_has_help_and_an_example_that_parses(command, capsys):
    assert command.paragraphs[0].endswith(".")
    assert [option.name for option in Command(command).params if not (option.help or option.hidden)] == []
    assert dispatch.run([command.name, "--help"]) == 0
    assert f"babysitter {command.name} {command.example}".strip() in capsys.readouterr().out
    assert complaint(re.split(r" [|<>]+ ", f"babysitter {command.name} {command.example}")[0]) is None


def test_help_is_short_for_agents_and_whole_for_operators(user):
    for_agents = [command["name"] for command in user.json("--help")["commands"]]
    whole = [command["name"] for command in user.json("--help-human")["commands"]]
    assert whole == [command.name for command in COMMANDS]
    assert "harness:install-plugin" in for_agents and "completion" not in for_agents
    assert user.run().stdout == user.run("help").stdout == user.run("-h").stdout != ""
    first_steps = re.findall(r"^  (babysitter .*?)  ", user.run().stdout, re.MULTILINE)
    assert first_steps and [complaint(line) for line in first_steps] == [None] * len(first_steps)
    assert user.run("help", "version").stdout == user.run("version", "--help").stdout != ""


@pytest.mark.parametrize("word", ["version", "--version", "-v"])
def test_the_version_is_bare(user, word):
    assert user.run(word).stdout == f"{VERSION}\n"


@pytest.mark.parametrize(
    ("arguments", "code", "advice"),
    [
        (["harness:discovr"], "unknown_command", "Did you mean harness:discover"),
        (["harness", "discover"], "unknown_command", "Did you mean harness:discover?"),
        (["install-plugin"], "unknown_command", "Did you mean harness:install-plugin?"),
        (["harness:install", "pi", "--dryrun"], "usage_error", "Did you mean --dry-run"),
        (["harness:install"], "missing_argument", "babysitter harness:install --help"),
        (["version", "extra"], "usage_error", "babysitter version --help"),
        (["completion", "csh"], "usage_error", "babysitter completion --help"),
        (["harness:install", "pi", "--dry"], "usage_error", "Did you mean --dry-run"),
        (["harness:install", "pi", "--dry-run=no"], "usage_error", "babysitter harness:install --help"),
        (["harness:install", "pi", "-x"], "usage_error", "babysitter harness:install --help"),
        (["run:list", "--limit", "few"], "usage_error", "babysitter run:list --help"),
        (["run:list", "--limit", "1", "--limit=2"], "usage_error", "Give only one."),
        (["instructions:orchestrate", "--interactive", "--non-interactive"], "usage_error", "Give only one."),
    ],
)
def test_a_mistake_gets_a_json_error_with_advice(capsys, arguments, code, advice):
    assert dispatch.run([*arguments, "--json"]) == 1
    stdout, stderr = capsys.readouterr()
    error = json.loads(stdout)
    assert error["error"] == code and advice in error["hint"]
    assert stderr == f"error: {error['message']}\nhint: {error['hint']}\n"
    assert dispatch.run(arguments) == 1
    assert capsys.readouterr() == ("", stderr)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("skill:discover --query --help --query=-x", {"query": ["--help", "-x"], "words": None}),
        ("skill:discover a --limit 03 b --limit=3 -- --json", {"words": ["a", "b", "--json"], "limit": 3}),
        ("skill:discover --query= -", {"query": [""], "words": ["-"], "as_json": False}),
        ("compress-output --json ls --json -h", {"words": ["ls", "--json", "-h"], "as_json": True}),
        ("plugin:install --global a --plugin-name a", {"scope": "global", "plugin_name": "a"}),
        ("harness:call --no-wait", {"wait": False, "isolate": None}),
    ],
)
def test_values_may_look_like_flags_and_flags_may_stand_anywhere(line, expected):
    name, *words = line.split()
    assert CommandLine(catalog.find(name)).parse(words).items() >= expected.items()


def test_json_may_come_before_the_command(user):
    assert json.loads(user.run("--json", "version").stdout) == {"version": VERSION}


def test_a_fixed_failure_code_keeps_the_real_one_as_the_reason(probe):
    fails = raising(BabysitterError("no_ref", "No such ref.", "Pick one.", ref="x"))
    status, stdout, _ = probe(fails, "--json", failure_code="clone_failed")
    assert status == 1
    assert json.loads(stdout).items() >= {"error": "clone_failed", "reason": "no_ref", "ref": "x"}.items()
    assert probe(fails, owns_stdout=True) == (1, "", "error: No such ref.\nhint: Pick one.\n")
    body = '{"error": "no_ref", "message": "No such ref.", "hint": "Pick one.", "ref": "x"}\n'
    assert probe(fails, "--json", owns_stdout=True) == (1, "", body)


def test_a_system_error_names_its_file(probe):
    _, stdout, _ = probe(raising(OSError(28, "No space left on device", "/a/b")), "--json")
    assert json.loads(stdout)["error"] == "FS_ERROR" and "/a/b: No space" in stdout


def test_a_bug_goes_to_a_log_without_credentials(user, probe):
    status, stdout, stderr = probe(raising(ValueError("https://me:secret@example.invalid/")), "--json")
    log = user.state / "logs/crash.log"
    assert (status, json.loads(stdout)["error"]) == (1, "internal_error")
    assert str(log) in stderr and "Traceback" not in stderr and "Traceback" in log.read_text()
    assert "secret" not in stdout + stderr + log.read_text()


def test_control_characters_never_reach_the_terminal_and_details_need_verbose(probe):
    def function():
        report.warn("w\x1b[2J")
        report.detail("detail")
        return "a\x1b]0;b\x07\u202e"

    assert probe(function, exit_code=lambda result: 3) == (3, "a\\x1b]0;b\\x07\\u202e\n", "warning: w\\x1b[2J\n")
    assert json.loads(probe(function, "--json")[1]) == "a\x1b]0;b\x07\u202e"
    assert probe(function, "--verbose")[2].endswith("detail\n")


def test_a_stream_that_is_not_utf_8_does_not_crash(user):
    done = user.run("héllo→", env={"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 1 and "h\\xe9llo\\u2192" in done.stderr


def test_a_command_imports_only_its_own_family(user):
    loaded = imports(user, "instructions:orchestrate")
    assert {name for name in loaded if name.startswith("babysitter.api.")} == {
        "babysitter.api.declaration",
        "babysitter.api.instructions",
    }
    assert not loaded & HEAVY


@pytest.mark.parametrize("word", ["version", "--help-human", "configure", "health"])
def test_commands_about_the_installation_import_nothing_heavy(user, word):
    loaded = imports(user, word)
    assert "babysitter.cli.parser" in loaded and not loaded & HEAVY


@pytest.mark.parametrize(
    "line", ["session:init --session-id s", "breakpoint:approve-rule a.b", "process-library:use --dir {library}"]
)
def test_a_small_write_imports_only_the_lock(user, line):
    library = write_files(user.home / "library", {"tides.js": process("tides", "Predict the tides")})
    loaded = imports(user, *(word.format(library=library) for word in line.split()))
    assert "fcntl" in loaded and not loaded & (HEAVY | {"hashlib", "inspect", "logging"})


def test_ctrl_c_is_a_quiet_exit(user):
    with locked(user.state / "harness-settings"):
        # A shell starts background jobs with SIGINT ignored, which children inherit.
        process = user.start(
            "harness:install-plugin", "pi", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
        )
        assert "Waiting for another babysitter command" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        done = finish(process)
    assert (done.returncode, done.stdout, done.stderr) == (130, "", "")


@pytest.mark.parametrize("arguments", [["--help-human"], ["version", "--help"], ["instructions:babysit-skill"]])
def test_a_closed_pipe_is_a_quiet_exit(user, arguments):
    reading, writing = os.pipe()
    os.close(reading)
    done = user.run(*arguments, stdout=writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, "")


def in_terminal(user, *arguments, **environment):
    pty = pytest.importorskip("pty")
    screen, terminal = pty.openpty()
    process = user.start(*arguments, stdout=terminal, env={"TERM": "xterm-256color"} | environment)
    os.close(terminal)
    shown = b""
    with open(screen, "rb", buffering=0) as file:
        try:
            while chunk := file.read(4096):
                shown += chunk
        except OSError:
            pass  # Linux ends a terminal's output so.
    assert finish(process).returncode == 0
    return shown.decode()


def test_colour_needs_a_terminal_and_obeys_no_color(user):
    colour = r"\x1b\[[\d;]*3\dm"
    assert re.search(colour, in_terminal(user, "--help"))
    assert not re.search(colour, in_terminal(user, "--help", NO_COLOR="1"))
    assert "\x1b" not in user.run("--help").stdout


def test_a_narrow_terminal_folds_a_table_and_loses_nothing(user):
    def table(columns):
        lines = re.sub(r"\x1b\[[\d;]*m", "", in_terminal(user, "--help", COLUMNS=columns)).splitlines()
        start = next(number for number, line in enumerate(lines) if line.startswith("Command"))
        return lines[start : lines.index("", start)]

    narrow, wide = table(30), table(200)
    assert max(map(len, narrow)) <= 30 < max(map(len, wide))
    assert sorted("".join(narrow).replace(" ", "")) == sorted("".join(wide).replace(" ", ""))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("babysitter compl", ["completion"]),
        ("babysitter harness:inst", ["harness:install", "harness:install-plugin"]),
        ("babysitter harness:install-plugin --w", ["--workspace"]),
    ],
)
def test_completion_offers_commands_and_flags(user, words, expected):
    environment = {"_BABYSITTER_COMPLETE": "complete_zsh", "_TYPER_COMPLETE_ARGS": words}
    assert re.findall(r'"([\w\\:-]+)":"', user.run(env=environment).stdout.replace("\\\\:", ":")) == expected


@pytest.mark.parametrize(
    ("line", "words", "expected"),
    [
        # Bash splits words at a colon, and replaces only what follows it.
        ("babysitter harness:inst", "babysitter harness : inst", ["install", "install-plugin"]),
        ("babysitter harness:install --f", "babysitter harness : install --f", ["--force"]),
        ("babysitter compl", "babysitter compl", ["completion"]),
        ("babysitter completion ", "babysitter completion ''", ["bash", "zsh", "fish", "powershell"]),
    ],
)
def test_the_bash_script_completes_names_with_colons(user, line, words, expected):
    script = f"""{user.run("completion", "bash").stdout}
        COMP_LINE='{line}' COMP_POINT={len(line)} COMP_WORDS=({words}) COMP_CWORD={len(words.split()) - 1}
        $(complete -p babysitter | sed 's/.*-F \\([^ ]*\\).*/\\1/') babysitter
        echo "${{COMPREPLY[@]}}"
    """
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True).stdout.split() == expected
