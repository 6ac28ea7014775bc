import json
import sys
import threading
from pathlib import Path

import pytest

from babysitter.api import libraries
from babysitter.library.active import resolve_binding
from babysitter.library.bindings import read_bindings
from babysitter.library.for_search import reading, searched_libraries
from support.faults import FAULTS, SOAK, interruptions
from support.libraries import FIRST, REVIEW, SECOND
from support.repos import Repo, git, process, tree_bytes, write_files
from support.user import finish

RACERS = 64 if SOAK else 16
every_fault = pytest.mark.parametrize("fault", FAULTS)


def some_faults(*quick):
    return pytest.mark.parametrize("fault", FAULTS if SOAK else quick)


def seen_by_a_search():
    library = searched_libraries()[0]
    with reading(library):
        return tree_bytes(library.dir)


@pytest.fixture
def edited(cloned):
    """A clone with edits, one of them in a file that the update changes. Knows what it holds `before` and `after`."""
    mine = cloned.files()[REVIEW].replace(b"Step 20.", b"My step.")
    write_files(cloned.library, {REVIEW: mine, "mine.txt": "mine"})
    cloned.second = cloned.remote.commit(SECOND)
    cloned.before = cloned.files()
    cloned.after = cloned.upstream() | {REVIEW: mine.replace(b"a change", b"a change closely"), "mine.txt": b"mine"}
    return cloned


def check_old_or_new(edited):
    state = (seen_by_a_search(), edited.git("rev-parse", "HEAD"), resolve_binding().binding["revision"])
    assert state in ((edited.before, edited.first, edited.first), (edited.after, edited.second, edited.second))
    assert edited.git("status", "--short").split() == ["M", f"library/{REVIEW}", "??", "library/mine.txt"]


@every_fault
def test_an_interrupted_update(user, edited, fault):
    for _ in interruptions(user, "process-library:update", fault=fault):
        check_old_or_new(edited)
        assert libraries.update()["revision"] == edited.second
        assert edited.files() == edited.after
        assert not list(edited.root.glob(".git/babysitter/stage-*"))


@some_faults("kill")
def test_an_interrupted_rollback(user, edited, fault):
    libraries.update()
    for _ in interruptions(user, "process-library:rollback", fault=fault):
        check_old_or_new(edited)
        assert libraries.rollback()["revision"] == edited.first
        assert edited.files() == edited.before


def kill_once_decided(user):
    """Die at the first removal of a library file, which comes right after the plan is written."""
    script = """import os, sys
sys.addaudithook(lambda event, args: event == "os.remove" and "library/old" in str(args[0]) and os._exit(9))
from babysitter.cli.main import main
main()"""
    assert user.run("process-library:update", command=[sys.executable, "-c", script]).returncode == 9


def test_edits_made_after_a_killed_update_survive_its_completion(user, edited):
    kill_once_decided(user)
    late = {"helpers.js": b"late", "old/backup.js": b"late", "new/audit.js": b"late"}
    write_files(edited.library, late)
    assert libraries.active()["binding"]["revision"] == edited.second
    assert edited.files() == edited.after | late


def test_a_commit_made_after_a_killed_update_survives_its_completion(user, edited):
    kill_once_decided(user)
    edited.git("add", "library/mine.txt")
    edited.git("commit", "--message", "Mine")
    assert seen_by_a_search() == edited.after
    libraries.update()
    assert (edited.files(), edited.git("log", "-1", "--format=%s %P")) == (edited.after, f"Mine {edited.second}")


@some_faults("kill", "full", "random-with-children")
def test_an_interrupted_clone(user, fault):
    whole = tree_bytes(Repo(user.default_repo, FIRST).path / "library")
    root = user.state / "process-library" / "babysitter-repo"
    for done in interruptions(user, "process-library:clone", fault=fault):
        assert not root.exists() or tree_bytes(root / "library") == whole
        assert root.exists() or (done.returncode and not resolve_binding())
        assert tree_bytes(Path(libraries.clone()["libraryDir"])) == whole
        assert git(root, "status", "--short") == ""


@some_faults("kill", "readonly")
def test_an_interrupted_pin(user, cloned, fault):
    for _ in interruptions(user, "process-library:use", "--dir", cloned.library, "--run-id", "r", fault=fault):
        assert tree_bytes(resolve_binding("r").dir) == cloned.files()
        assert tree_bytes(Path(libraries.use(dir=cloned.library, run_id="r")["binding"]["dir"])) == cloned.files()


@some_faults("random")
def test_an_interrupted_add(user, tmp_path, fault):
    team = Repo(tmp_path / "team", FIRST)
    for _ in interruptions(user, "process-library:add", "team", "--repo", team.path, fault=fault):
        assert all(tree_bytes(added.dir) == tree_bytes(team.path / "library") for added in searched_libraries()[1:])
        assert libraries.add("team", repo=str(team.path))["counts"]["processes"] == 2


@some_faults("kill")
def test_an_interrupted_remove(user, tmp_path, fault):
    team = Repo(tmp_path / "team", FIRST)
    home = Path(libraries.add("team", repo=str(team.path))["dir"]).parent
    for _ in interruptions(user, "process-library:remove", "team", fault=fault):
        assert all(tree_bytes(added.dir) == tree_bytes(team.path / "library") for added in searched_libraries()[1:])
        # A kill while the lock is being released leaves nothing to remove.
        if searched_libraries()[1:] or any(home.iterdir()):
            libraries.remove("team")
        assert len(searched_libraries()) == 1 and not any(home.iterdir())


def test_racing_binders_all_keep_their_write_and_clone_once(user, tmp_path):
    Repo(user.default_repo, FIRST)
    plain = write_files(tmp_path / "plain", {"a.js": process("a", "A")})
    kinds = [
        lambda n: ("process-library:use", "--run-id", f"r{n}"),
        lambda n: ("process-library:use", "--dir", plain, "--session-id", f"s{n}"),
        lambda n: ("process-library:add", f"l{n}", "--repo", plain),
        lambda n: ("process-library:clone",),
    ]
    finished = user.race([kinds[n % 4](n) for n in range(RACERS)])
    assert [done.stderr for done in finished if done.returncode] == []
    state = read_bindings()
    assert [len(state[table]) for table in ("runBindings", "sessionBindings", "libraries")] == [RACERS // 4] * 3
    assert len({binding["dir"] for binding in state["runBindings"].values()}) == 1


def test_racing_updates_apply_once_and_each_pin_is_old_or_new(user, edited):
    update, pin = ("process-library:update", "--json"), ("process-library:use", "--json", "--run-id")
    finished = user.race([(*pin, f"r{n}") if n % 2 else update for n in range(RACERS)])
    assert [done.stderr for done in finished if done.returncode] == []
    assert sum(json.loads(done.stdout).get("applied", 0) for done in finished) == 1
    for binding in read_bindings()["runBindings"].values():
        expected = {edited.first: edited.before, edited.second: edited.after}[binding["revision"]]
        assert tree_bytes(Path(binding["dir"])) == expected


def test_a_reader_sees_the_old_library_or_the_new_one(user, cloned):
    old = cloned.files()
    cloned.remote.commit(SECOND | {f"library/many/{n}.txt": str(n) for n in range(200)})
    seen, stop = [], threading.Event()

    def read():
        while not stop.is_set():
            seen.append(seen_by_a_search())

    readers = [threading.Thread(target=read) for _ in range(2)]
    for reader in readers:
        reader.start()
    try:
        user.json("process-library:update")
    finally:
        stop.set()
    for reader in readers:
        reader.join()
    new = cloned.upstream()
    assert old in seen and all(files in (old, new) for files in seen)


def test_an_update_waits_for_a_reader_and_says_so(user, edited):
    library = searched_libraries()[0]
    with reading(library):
        updating = user.start("process-library:update")
        assert any("Waiting for another" in line for line in updating.stderr)
        assert seen_by_a_search() == edited.before
    assert finish(updating).returncode == 0
    assert edited.files() == edited.after
