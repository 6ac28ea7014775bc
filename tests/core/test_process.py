"""Finding, running and stopping real programs."""

import os
import select
import subprocess
import sys
import threading

import pytest

from babysitter.core.process import Child, find_program, run_program
from babysitter.core.workspace import workspace

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses a POSIX shell")


def shell(script, timeout=30, **options):
    return run_program(["/bin/sh", "-c", script], timeout=timeout, max_bytes=200, **options)


def is_closed_soon(pipe):
    """A pipe ends once every process that holds it has ended."""
    return bool(select.select([pipe], [], [], 20)[0]) and pipe.read() == b""


def test_a_program_is_found_on_the_workspaces_path_and_never_in_its_folder(tmp_path, monkeypatch):
    program = tmp_path / "greet"
    program.write_text("#!/bin/sh\n")
    program.chmod(0o755)
    monkeypatch.chdir(tmp_path)
    with workspace(tmp_path, {"PATH": str(tmp_path)}):
        assert find_program("greet") == str(program)
    with workspace(tmp_path, {"PATH": ".:"}):
        assert find_program("greet") is None
        with pytest.raises(FileNotFoundError):
            Child(["greet"])


def test_a_child_gets_the_workspace_and_its_input(tmp_path):
    with workspace(tmp_path, {"PATH": os.environ["PATH"], "WORD": "here"}):
        finished = shell("pwd; echo $WORD; cat; exit 3", stdin=b"given")
    assert (finished.exit_code, finished.output) == (3, f"{tmp_path.resolve()}\nhere\ngiven".encode())


def test_the_start_of_the_output_and_the_end_of_the_errors_are_kept():
    finished = shell("seq 1000; seq 1000 >&2")
    assert finished.truncated
    assert (finished.output[:4], finished.errors[-5:]) == (b"1\n2\n", b"1000\n")
    assert len(finished.output) == len(finished.errors) == 200
    assert shell("echo a; echo b >&2", merge_output=True).errors == b"a\nb\n"


def test_a_program_is_stopped_at_either_limit():
    assert shell("sleep 60", timeout=0.1)[:2] == (None, "time")
    assert shell("yes")[:2] == (None, "output")


def test_another_thread_stops_a_group_that_ignores_the_request():
    with Child(["/bin/sh", "-c", "trap '' TERM; sleep 60 & echo ready; wait"]) as child:
        child.stdout.readline()
        threading.Thread(target=child.stop, args=(0.1,)).start()
        assert child.wait() == -9
        assert is_closed_soon(child.stdout)


def test_a_guarded_child_ends_when_its_parent_is_killed_while_starting_it():
    code = (
        "import os, subprocess\n"
        "from babysitter.core.process import Child\n"
        "start = subprocess.Popen.__init__\n"
        "def start_and_die(self, words, **options):\n"
        "    start(self, words, **options)\n"
        "    if words[-1] == '60':\n"
        "        os.kill(os.getpid(), 9)\n"
        "subprocess.Popen.__init__ = start_and_die\n"
        "Child(['sleep', '60'], stdout=1, guarded=True)"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        assert parent.wait() == -9
        assert is_closed_soon(parent.stdout)


def test_a_guarded_child_ends_when_its_parent_is_killed():
    code = (
        "from babysitter.core.process import Child\n"
        "child = Child(['sleep', '60'], stdout=1, guarded=True)\n"
        "print('ready', flush=True)\n"
        "child.wait()"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"ready\n"
        parent.kill()
        assert is_closed_soon(parent.stdout)
