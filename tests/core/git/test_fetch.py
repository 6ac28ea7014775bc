"""Creating a repository, and its settings."""

from babysitter.core.git.fetch import append_settings, create_repository, stored_commit
from babysitter.core.git.run import Git
from support.repos import Repo
from support.repos import git as run_git


def test_git_reads_appended_settings_as_they_were_given(tmp_path):
    url = ' C:\\a "b" #c;\n\té '
    create_repository(tmp_path / "bare", bare=True)
    append_settings(tmp_path / "bare", 'remote "far"', {"url": url})
    git = Git(tmp_path / "bare")
    assert (git.remote_name(), git.settings()["remote.far.url"]) == ("far", url)


def test_looking_for_a_commit_in_a_partial_clone_tries_no_fetch(tmp_path):
    remote = Repo(tmp_path / "remote", {"a": "a"})
    run_git(tmp_path, "clone", "--bare", "--filter=blob:none", remote.url, "clone")
    here, absent = remote.git("rev-parse", "HEAD"), remote.commit({"b": "b"})
    git = Git(tmp_path / "clone", env={"GIT_TRACE": str(tmp_path / "trace"), "GIT_NO_LAZY_FETCH": "0"})
    assert [stored_commit(git, commit) for commit in (here[:9], absent)] == [here, None]
    assert " fetch " not in (tmp_path / "trace").read_text()


def test_settings_are_read_again_after_any_copy_changes_one(tmp_path):
    create_repository(tmp_path / "bare", bare=True)
    git = Git(tmp_path / "bare")
    assert "branch.main.remote" not in git.settings()
    git.changed(env={}).run("config", "branch.main.remote", "far")
    assert git.settings()["branch.main.remote"] == "far"
