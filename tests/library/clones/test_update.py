import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from babysitter.api import libraries
from babysitter.library.active import resolve_binding
from babysitter.library.entries.reader import read_folder
from support.libraries import CHANGES, FIRST, REVIEW, SECOND, Cloned, failure
from support.repos import Repo, git, process, skill, tree_bytes, write_files


def edit(path, old, new):
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))


def test_an_update_lists_its_entries_and_moves_the_bindings(cloned, user):
    libraries.use(dir=cloned.library, session_id="s")
    newest = cloned.remote.commit(SECOND)
    result = user.json("process-library:update")
    assert (result["previousRevision"], result["revision"], result["changes"]) == (cloned.first, newest, CHANGES)
    assert cloned.files() == cloned.upstream()
    assert not (cloned.library / "old").exists() and not (cloned.root / "site").exists()
    assert cloned.git("status", "--short", "--branch") == "## main...origin/main"
    assert resolve_binding().binding["revision"] == resolve_binding(session_id="s").binding["revision"] == newest
    assert "already at" in user.run("process-library:update").stdout


def test_a_check_changes_no_byte(cloned, user):
    newest = cloned.remote.commit(SECOND)
    before = tree_bytes(user.state)
    result = libraries.update(check=True)
    assert (result["revision"], result["changes"], result["applied"]) == (newest, CHANGES, False)
    assert tree_bytes(user.state) == before


def test_changes_name_what_becomes_or_stops_being_an_entry(cloned):
    cloned.remote.commit(
        {
            "library/helpers.js": process("helpers", "Now a process"),
            "library/deploy.js": "export const nothing = 0;\n",
            "library/skills/review/agents/prompt.md": skill("prompt", "Part of the skill"),
        }
    )
    assert libraries.update()["changes"] == {"added": ["helpers.js"], "changed": [], "removed": ["deploy.js"]}


def test_changes_name_an_agent_that_a_new_skill_claims(cloned):
    cloned.remote.commit({"library/kit/agents/grader.md": skill("grader", "Grades")})
    libraries.update()
    cloned.remote.commit({"library/kit/SKILL.md": skill("kit", "A kit")})
    assert libraries.update()["changes"] == {
        "added": ["kit/SKILL.md"],
        "changed": [],
        "removed": ["kit/agents/grader.md"],
    }
    assert libraries.rollback()["changes"]["added"] == ["kit/agents/grader.md"]


def test_lfs_pointers_are_named_and_are_no_entries(cloned, user, caplog):
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"
    files = {"library/model.bin": pointer, "library/whole.bin": "content", "library/large/SKILL.md": pointer}
    cloned.remote.commit(files | {".gitattributes": "*.bin filter=lfs\n"})
    result = libraries.update()
    assert (result["changes"]["added"], result["counts"]["skills"]) == ([], 1)
    assert "gets them: library/large/SKILL.md, library/model.bin." in caplog.text
    assert "large/SKILL.md is a Git LFS pointer" in user.run("skill:discover", "large").stderr


def test_an_update_that_changes_most_entries_is_indexed(cloned, caplog):
    caplog.set_level("DEBUG", "babysitter")
    cloned.remote.commit(SECOND | {"library/deploy.js": process("deploy", "Ship it")})
    assert libraries.update()["counts"] == {"processes": 2, "skills": 1, "agents": 1}
    assert "Rebuilding" not in caplog.text


def test_a_rollback_is_offline_repeatable_and_keeps_edits(cloned, tmp_path):
    assert failure(libraries.rollback).code == "nothing_to_roll_back"
    old = cloned.files()
    newest = cloned.remote.commit(SECOND)
    libraries.update()
    libraries.update()
    (cloned.library / "mine.txt").write_text("mine")
    cloned.remote.path.rename(tmp_path / "away")
    result = libraries.rollback()
    assert (result["previousRevision"], result["revision"]) == (newest, cloned.first)
    assert result["changes"] == {"added": CHANGES["removed"], "changed": [REVIEW], "removed": CHANGES["added"]}
    assert not libraries.rollback()["applied"]
    assert cloned.files() == old | {"mine.txt": b"mine"}
    assert resolve_binding().binding["revision"] == cloned.first
    (tmp_path / "away").rename(cloned.remote.path)
    assert libraries.update()["revision"] == newest


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_edits_of_every_kind_survive_an_update_and_a_rollback(cloned, line_end):
    edit(cloned.library / REVIEW, "Step 20.", "My step.")
    edit(cloned.library / REVIEW, "\n", line_end)
    edit(cloned.library / "deploy.js", "service", "SERVICE")
    write_files(cloned.library, {"old/mine.txt": "untracked", "staged.txt": "staged", "helpers.js": None})
    cloned.git("add", "library/staged.txt")
    before = cloned.files()
    cloned.remote.commit(SECOND)
    libraries.update()
    expected = cloned.upstream() | {name: before[name] for name in ("deploy.js", "old/mine.txt", "staged.txt")}
    expected[REVIEW] = expected[REVIEW].replace(b"Step 20.", b"My step.").replace(b"\n", line_end.encode())
    del expected["helpers.js"]
    assert cloned.files() == expected
    assert cloned.git("diff", "--cached", "--name-only") == "library/staged.txt"
    assert cloned.git("diff", "--name-only").split() == [f"library/{n}" for n in ("deploy.js", "helpers.js", REVIEW)]
    libraries.rollback()
    assert cloned.files() == before


CLASHES = {
    "same line": {REVIEW: skill("review", "My own words")},
    "edited and removed": {"old/backup.js": process("backup", "Mine")},
    "untracked and added": {"new/audit.js": "mine"},
    "file where a folder comes": {"new": "mine"},
    "folder where a file comes": {"new/audit.js/notes.txt": "mine"},
}


@pytest.mark.parametrize("clash", CLASHES)
def test_a_clash_refuses_the_whole_update_and_the_hint_gets_past_it(cloned, clash):
    write_files(cloned.library, CLASHES[clash])
    before = cloned.files()
    cloned.remote.commit(SECOND)
    error = failure(libraries.update)
    assert error.code == "local_edits" and error.details["files"]
    assert (cloned.files(), cloned.git("rev-parse", "HEAD")) == (before, cloned.first)
    cloned.git(*shlex.split(error.hint.split("`")[1])[1:])
    assert libraries.update()["changes"] == CHANGES


@pytest.mark.parametrize("hidden", ["ignored", "assumed unchanged", "staged"])
def test_an_edit_that_git_status_plays_down_is_safe_too(cloned, hidden):
    name = "new/audit.js" if hidden == "ignored" else "helpers.js"
    write_files(cloned.root, {f"library/{name}": "mine", ".git/info/exclude": "new/"})
    if hidden != "ignored":
        cloned.git("update-index", *["--assume-unchanged"] * (hidden != "staged"), f"library/{name}")
    cloned.remote.commit(SECOND)
    assert failure(libraries.update).details["files"] == [f"library/{name}"]
    assert cloned.files()[name] == b"mine"


def test_an_edit_that_left_a_files_size_and_time_alone_still_shows_after_an_update(cloned):
    file, index = cloned.library / "deploy.js", cloned.root / ".git" / "index"
    cloned.git("config", "core.trustCtime", "false")
    os.utime(file, (1000, 1000))
    cloned.git("update-index", "--refresh")
    edit(file, "service", "SERVICE")
    for path in (file, index):
        os.utime(path, (1000, 1000))
    cloned.remote.commit(SECOND)
    libraries.update()
    assert cloned.git("status", "--short").split() == ["M", "library/deploy.js"]


def test_nothing_is_written_through_a_link(cloned, tmp_path):
    (tmp_path / "outside").mkdir()
    (cloned.library / "new").symlink_to(tmp_path / "outside")
    cloned.remote.commit(SECOND)
    assert failure(libraries.update).code == "local_edits"
    assert not list((tmp_path / "outside").iterdir())


def test_files_folders_and_links_may_trade_places(cloned, tmp_path):
    there = cloned.remote.path / "library"
    (tmp_path / "outside").mkdir()
    (there / "link").symlink_to(tmp_path / "outside")
    cloned.remote.commit()
    libraries.update()
    before = cloned.files()
    shutil.rmtree(there / "old")
    (there / "deploy.js").chmod(0o755)
    write_files(there, {"link": None, "helpers.js": None})
    cloned.remote.commit({"library/old": "file", "library/link/in.txt": "in", "library/helpers.js/in.txt": "in"})
    libraries.update()
    assert cloned.files() == cloned.upstream()
    assert (cloned.library / "deploy.js").stat().st_mode & 0o100
    libraries.rollback()
    assert (cloned.files(), cloned.git("status", "--short")) == (before, "")
    assert not list((tmp_path / "outside").iterdir())


@pytest.mark.parametrize("own_branch", [False, True])
def test_local_commits_stay_on_top(cloned, own_branch):
    if own_branch:
        cloned.git("switch", "--create", "mine")
    edit(cloned.library / REVIEW, "Step 20.", "My step.")
    cloned.git("commit", "--all", "--message", "Reword", "--author", "Author <author@example.invalid>")
    before = cloned.files()
    assert not libraries.update()["applied"]
    newest = cloned.remote.commit(SECOND)
    assert libraries.update()["changes"] == CHANGES
    assert cloned.git("log", "-1", "--format=%s %an %P") == f"Reword Author {newest}"
    assert cloned.git("branch", "--show-current") == ("mine" if own_branch else "main")
    assert b"closely" in cloned.files()[REVIEW] and b"My step." in cloned.files()[REVIEW]
    shutil.rmtree(cloned.remote.path)
    libraries.rollback()
    assert (cloned.files(), cloned.git("rev-parse", "HEAD^")) == (before, cloned.first)


def test_a_local_merge_is_carried_over(cloned):
    cloned.git("switch", "--create", "side")
    write_files(cloned.library, {"side.txt": "side"})
    cloned.git("add", ".")
    cloned.git("commit", "--message", "Side")
    cloned.git("switch", "main")
    cloned.git("merge", "--no-ff", "--no-edit", "side")
    cloned.remote.commit(SECOND)
    libraries.update()
    assert cloned.files() == cloned.upstream() | {"side.txt": b"side"}


def test_a_clashing_commit_is_named_and_the_hint_gets_past_it(cloned):
    edit(cloned.library / REVIEW, "a change", "my change")
    cloned.git("commit", "--all", "--message", "Mine")
    head = cloned.git("rev-parse", "HEAD")
    cloned.remote.commit(SECOND)
    error = failure(libraries.update)
    assert (error.code, error.details["files"]) == ("local_commits", [f"library/{REVIEW}"])
    assert cloned.git("rev-parse", "HEAD") == head
    cloned.git(*shlex.split(error.hint.split("`")[1])[1:], "--strategy-option=theirs")
    libraries.update()
    assert b"my change" in cloned.files()[REVIEW] and "new/audit.js" in cloned.files()


def test_a_force_push_and_a_renamed_default_branch(cloned):
    cloned.remote.git("switch", "--orphan", "trunk")
    newest = cloned.remote.commit({"library/fresh.js": process("fresh", "Start again")})
    cloned.remote.git("branch", "-D", "main")
    assert libraries.update()["revision"] == newest
    assert cloned.git("status", "--short", "--branch") == "## trunk...origin/trunk"
    cloned.git("pull", "--ff-only")
    assert cloned.files() == cloned.upstream()
    assert libraries.rollback()["revision"] == cloned.first
    assert libraries.update()["revision"] == newest


def test_the_library_folder_stays_while_all_its_files_are_replaced(cloned, monkeypatch):
    cloned.remote.commit(dict.fromkeys(FIRST) | {"library/fresh.js": process("fresh", "Start again")})
    monkeypatch.chdir(cloned.library)
    libraries.update()
    assert list(Path().iterdir()) == [Path("fresh.js")]


def test_a_moved_tag_is_followed_and_reported(user, caplog):
    cloned = Cloned(user, ref="v1")
    newest = cloned.remote.commit(SECOND, tag="v1")
    assert libraries.update()["revision"] == newest
    assert f"The tag v1 has moved from {cloned.first[:12]}" in caplog.text


def test_a_ref_is_followed_until_another_is_named(cloned):
    newest = cloned.remote.commit(SECOND)
    assert libraries.update(ref="v1")["ref"] == "v1"
    assert libraries.update()["revision"] == cloned.first
    assert resolve_binding().binding["ref"] == "v1"
    assert libraries.update(ref="HEAD")["revision"] == newest
    assert "ref" not in resolve_binding().binding
    assert libraries.rollback()["ref"] == "v1"


def test_a_revision_without_the_library_is_refused(cloned):
    before = cloned.files()
    cloned.remote.git("mv", "library", "moved")
    cloned.remote.commit()
    assert failure(libraries.update).code == "no_library"
    assert failure(libraries.update, ref="nope").code == "git_ref"
    assert cloned.files() == before


def test_a_users_git_lock_is_respected(cloned):
    cloned.remote.commit(SECOND)
    (cloned.root / ".git" / "index.lock").touch()
    assert failure(libraries.update).code == "git_busy"
    assert (cloned.root / ".git" / "index.lock").exists()


def test_the_project_around_a_library_is_never_updated_unasked(user, tmp_path):
    remote = Repo(tmp_path / "upstream", {"tools/processes/a.js": process("a", "A")})
    git(tmp_path, "clone", remote.path, "work")
    libraries.use(dir=tmp_path / "work" / "tools")
    newest = remote.commit({"tools/processes/b.js": process("b", "B")})
    assert failure(libraries.update).code == "not_a_clone"
    assert failure(libraries.update, dir=tmp_path / "work" / "tools").code == "not_a_clone"
    result = libraries.update(dir=tmp_path / "work")
    assert (result["revision"], result["changes"]["added"]) == (newest, ["processes/b.js"])
    assert git(tmp_path / "work", "rev-parse", "--is-shallow-repository") == "false"


@pytest.mark.parametrize("tag", [None, "v1"])
def test_a_shallow_clone_from_another_tool_keeps_working(user, tag):
    remote, root = Repo(user.default_repo), user.state / "process-library" / "babysitter-repo"
    first = remote.commit(FIRST, tag="v1")
    git(user.home, "clone", "--depth=1", *(["--branch", tag] if tag else []), remote.url, root)
    assert libraries.active()["binding"]["revision"] == first
    newest = remote.commit(SECOND)
    remote.git("branch", "--move", "trunk")
    assert libraries.update()["revision"] == (first if tag else newest)
    libraries.update(ref="trunk")
    assert (root / "site" / "picture.bin").read_bytes() == SECOND["site/picture.bin"]
    assert git(root, "status", "--short") == ""
    assert libraries.rollback()["revision"] == first


def test_the_incumbent_and_we_share_a_clone_and_its_bindings(user, incumbent):
    remote = Repo(user.default_repo, FIRST)

    def theirs(*args):
        options = ("--state-dir", user.state, "--json")
        return subprocess.run([incumbent, *args, *options], check=True, capture_output=True, text=True).stdout

    theirs("process-library:active")
    library = resolve_binding().dir
    theirs("process-library:use", "--dir", library, "--run-id", "r")
    before = tree_bytes(library)
    remote.commit(SECOND)
    assert libraries.update()["changes"] == CHANGES
    snapshot = libraries.active(run_id="r")["binding"]["dir"]
    assert tree_bytes(Path(snapshot)) == before
    assert snapshot in theirs("process-library:active", "--run-id", "r")
    assert remote.commit({"library/third.js": process("third", "Third")}) in theirs("process-library:update")


def test_changes_agree_with_the_reader_on_other_peoples_skills_and_agents(cloned, real_clone):
    before = {entry.path for entry in read_folder(cloned.library)}
    for name in ("anthropics/skills", "trailofbits/skills"):
        ignored = shutil.ignore_patterns(".git")
        shutil.copytree(real_clone(name), cloned.remote.path / "library" / name, symlinks=True, ignore=ignored)
    cloned.remote.commit()
    added = libraries.update()["changes"]["added"]
    assert len(added) > 100 and set(added) == {entry.path for entry in read_folder(cloned.library)} - before
