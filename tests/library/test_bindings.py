import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from babysitter.api import libraries
from babysitter.fixtures import LIBRARY
from babysitter.library.active import resolve_binding
from babysitter.library.bindings import state_file
from babysitter.library.for_search import searched_libraries
from support.libraries import CHANGES, FIRST, SECOND, failure
from support.paths import SAMPLES
from support.repos import Repo, git, process, write_files


@pytest.fixture
def plain(tmp_path):
    return lambda name: write_files(tmp_path / name, {f"{name}.js": process(name, f"About {name}")})


def test_a_run_wins_over_a_session_which_wins_over_the_default(plain):
    folders = {scope: plain(scope) for scope in ("default", "session", "run")}
    assert libraries.use(dir=folders["default"])["bindingScope"] == "default"
    assert libraries.use(dir=folders["session"], session_id="s")["bindingKey"] == "s"
    assert libraries.use(dir=folders["run"], run_id="r")["bindingScope"] == "run"
    for run, session, scope in (("r", "s", "run"), ("x", "s", "session"), ("x", "y", "default")):
        found = libraries.active(run_id=run, session_id=session)
        assert (found["bindingScope"], found["binding"]["dir"]) == (scope, str(folders[scope]))
    both = libraries.use(dir=folders["run"], run_id="a", session_id="b")
    assert (both["bindingScope"], both["bindingKey"]) == ("run+session", "a:b")
    assert resolve_binding(session_id="b").dir == folders["run"]


def test_active_clones_once_and_again_when_the_folder_is_gone(user):
    Repo(user.default_repo, FIRST)
    first = user.json("process-library:active", "--run-id", "r")
    assert (first["bootstrapped"], first["bindingScope"], first["bindingKey"]) == (True, "run", "r")
    assert not libraries.active()["bootstrapped"]
    shutil.rmtree(first["defaultSpec"]["cloneDir"])
    assert resolve_binding() is None
    assert libraries.active()["bootstrapped"]


def test_the_state_dir_flag_moves_the_bindings_and_the_clone(user, tmp_path):
    remote, elsewhere = Repo(user.default_repo, FIRST), tmp_path / "elsewhere"
    assert Path(libraries.active(state_dir=elsewhere)["binding"]["dir"]).is_relative_to(elsewhere)
    newest = remote.commit(SECOND)
    libraries.update(state_dir=elsewhere)
    assert resolve_binding(state_dir=elsewhere).binding["revision"] == newest
    assert not state_file().exists()


def test_use_refuses_what_is_no_library(cloned, tmp_path, user):
    before = state_file().read_bytes()
    assert user.error("process-library:use", "--dir", tmp_path / "missing")["error"] == "bind_failed"
    assert failure(libraries.use, dir=write_files(tmp_path / "notes", {"a.txt": "text"})).code == "no_library"
    assert failure(libraries.use, dir=cloned.library, ref="other").code == "other_ref"
    assert failure(libraries.use, dir=cloned.library, run_id="").code == "invalid_name"
    assert state_file().read_bytes() == before


def test_use_takes_a_clones_root_for_its_library(cloned):
    binding = libraries.use(dir=cloned.root, ref="main")["binding"]
    assert (binding["dir"], binding["ref"], binding["revision"]) == (str(cloned.library), "main", cloned.first)


def test_added_libraries_are_searched_listed_updated_and_removed(user, plain, tmp_path):
    team, notes = Repo(tmp_path / "team", FIRST), plain("notes")
    added = user.json("process-library:add", "team", "--repo", team.path)
    assert libraries.add("team", repo=str(team.path)) == added
    assert libraries.add("notes", repo=str(notes))["counts"]["processes"] == 1
    assert [(library.name, library.dir, library.bundled) for library in searched_libraries()] == [
        (None, LIBRARY, True),
        ("notes", notes, False),
        ("team", Path(added["libraryDir"]), False),
    ]
    newest = team.commit(SECOND)
    assert libraries.update("team")["changes"] == CHANGES
    assert newest[:12] in user.run("process-library:list").stdout
    assert failure(libraries.update, "notes").code == "not_a_clone"
    assert libraries.remove("team") == {"success": True, "name": "team"}
    libraries.remove("notes")
    assert not Path(added["dir"]).exists() and (notes / "notes.js").exists()
    assert [library["name"] for library in libraries.list_libraries()["libraries"]] == [None]


def test_a_name_is_checked(plain, tmp_path):
    libraries.add("team", repo=str(Repo(tmp_path / "team", FIRST).path))
    assert failure(libraries.add, "team", repo=str(Repo(tmp_path / "other", FIRST).path)).code == "library_exists"
    assert failure(libraries.add, "Team", repo=str(plain("a"))).code == "library_exists"
    assert failure(libraries.add, "../up", repo=str(plain("a"))).code == "invalid_name"
    assert failure(libraries.remove, "..").code == "invalid_name"
    assert "Did you mean team?" in failure(libraries.remove, "teem").hint


@pytest.mark.parametrize("work", ["edit", "commit", "stash", "binding", "assume-unchanged", "skip-worktree"])
def test_remove_keeps_a_clone_that_holds_work(tmp_path, work):
    root = Path(libraries.add("team", repo=str(Repo(tmp_path / "team", FIRST).path))["dir"])
    if work == "binding":
        libraries.use(dir=root)
    else:
        write_files(root, {"library/helpers.js": "mine"})
    if work in ("assume-unchanged", "skip-worktree"):
        git(root, "update-index", f"--{work}", "library/helpers.js")
    if work in ("commit", "stash"):
        git(root, *(["commit", "--all", "--message", "Mine"] if work == "commit" else ["stash"]))
    assert libraries.remove("team")["keptDir"] == str(root)
    assert root.is_dir() and len(searched_libraries()) == 1


@pytest.mark.parametrize("need", ["worktree", "branch", "tag", "ignored", "bound", "run"])
def test_remove_says_why_it_keeps_a_clone_and_force_deletes_it(user, tmp_path, need):
    root = Path(libraries.add("team", repo=str(Repo(tmp_path / "team", FIRST).path))["dir"])
    if need == "worktree":
        git(root, "worktree", "add", "--detach", tmp_path / "linked")
    elif need in ("branch", "tag"):
        git(root, need, f"my-{need}")
    elif need == "ignored":
        write_files(root, {".git/info/exclude": ".env", ".env": "KEY=1"})
    elif need == "bound":
        libraries.use(dir=root, state_dir=tmp_path / "state")
    else:
        # A run of the TypeScript tool executes the clone's own file.
        entry = write_files(user.project, {"p.js": FIRST["library/deploy.js"]}) / "p.js"
        record = Path(user.json("run:create", "--entry", entry)["runDir"], "run.json")
        entrypoint = {"importPath": str(root / "library" / "deploy.js")}
        record.write_text(json.dumps(json.loads(record.read_text()) | {"entrypoint": entrypoint}))
    assert need in libraries.remove("team")["keptBecause"] and root.is_dir()
    assert "process-library:remove team --force" in user.run("process-library:remove", "team").stdout
    assert "keptDir" not in user.json("process-library:remove", "team", "--force") and not root.exists()


@pytest.mark.parametrize(
    "damage",
    [
        "",
        '{"version": 1, "runB',
        "[]",
        '{"runBindings": []}',
        '{"defaultBinding": {"dir": 3}}',
        '{"defaultBinding": {"dir": "/", "snapshotOf": 3}}',
        '{"libraries": {"a": {"dir": "/", "ref": []}}}',
    ],
)
def test_damaged_bindings_are_named_with_a_repair_that_works(cloned, damage):
    state_file().write_text(damage)
    error = failure(libraries.active)
    assert error.code == "damaged_state" and str(state_file()) in error.message
    subprocess.run(shlex.split(error.hint.split("`")[1]), check=True)
    assert libraries.active()["binding"]["dir"] == str(cloned.library)
    assert Path(f"{state_file()}.damaged").read_text() == damage


@pytest.mark.parametrize("name", ["clone.json", "plan.json"])
def test_a_clones_damaged_notes_are_named_with_a_repair_that_works(cloned, name):
    path = cloned.root / ".git" / "babysitter" / name
    cloned.remote.commit(SECOND)
    path.write_text('{"version": 2}')
    assert failure(libraries.update).code == "newer_format"
    path.write_text('{"version": 1}')
    subprocess.run(shlex.split(failure(libraries.update).hint.split("`")[1]), check=True)
    assert libraries.update()["changes"] == CHANGES


def test_a_newer_format_is_left_alone(plain):
    write_files(state_file().parent, {state_file().name: {"version": 2, "runBindings": []}})
    assert failure(libraries.use, dir=plain("a")).code == "newer_format"
    assert json.loads(state_file().read_text())["version"] == 2


def test_stored_bindings_open_with_a_bom_and_keep_unknown_fields(plain, tmp_path):
    sample = (SAMPLES / "process-library" / "v1.json").read_text().replace("ROOT", str(tmp_path))
    write_files(state_file().parent, {state_file().name: "\ufeff" + sample.replace("\n", "\r\n")})
    folders = [plain(name) for name in ("default", "snapshot", "session", "team")]
    assert [(library.dir, library.immutable) for library in searched_libraries("run-1")] == [
        (folders[1], True),
        (folders[3], False),
    ]
    assert libraries.active(session_id="session-1")["binding"]["repoUrl"] == "https://***@example.com/library.git"
    libraries.use(dir=folders[0], session_id="another")
    before, after = json.loads(sample), json.loads(state_file().read_text())
    del after["sessionBindings"]["another"], after["updatedAt"], before["updatedAt"]
    assert after == before


def test_stored_clone_notes_open_and_keep_unknown_fields(cloned):
    notes = cloned.root / ".git" / "babysitter"
    for name in ("clone", "plan"):
        sample = (SAMPLES / "library-clone" / f"{name}-v1.json").read_text()
        (notes / f"{name}.json").write_text(sample.replace("COMMIT", cloned.first).replace("STATE", str(notes)))
        write_files(notes, {"stage-0a1b2c3d/files/library/staged.txt": "staged"})
        assert not libraries.rollback()["applied"]
    assert cloned.files()["staged.txt"] == b"staged"
    cloned.remote.commit(SECOND)
    libraries.update()
    assert json.loads((notes / "clone.json").read_text())["laterField"] == "kept"


def test_reading_the_bindings_starts_no_git_and_imports_nothing_heavy(cloned):
    script = """import sys
from babysitter.api.libraries import active
from babysitter.library.for_search import reading, searched_libraries
with reading(searched_libraries()[0]):
    active()
print(sorted({"subprocess", "git", "pydantic", "yaml", "whoosh"} & set(sys.modules)))"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
