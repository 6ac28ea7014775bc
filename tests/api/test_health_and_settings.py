import re
import shlex
import shutil
from pathlib import Path

import pytest

from babysitter.api import libraries
from babysitter.api.health import health
from babysitter.api.settings import settings_paths, show_settings, validate_settings
from babysitter.library.bindings import state_file
from support.libraries import FIRST
from support.repos import Repo, skill, tree_bytes, write_files

ROOT = Path(__file__).parent.parent.parent


def check(name):
    return next(each for each in health()["checks"] if each["name"] == name)


def repair(user, name, status):
    """The check has that status, and the command that it names makes it pass."""
    found = check(name)
    assert found["status"] == status, found
    done = user.run(*shlex.split(re.search(r"babysitter ([^`]*)", found["nextSteps"][0])[1]))
    assert done.returncode == 0, done.stderr
    assert check(name)["status"] == "pass", check(name)


def test_a_new_machine_is_degraded_and_the_check_writes_nothing(user):
    result = user.json("doctor")
    assert (result["status"], result["summary"]["failed"]) == ("degraded", 0)
    assert {"process-library", "harness-hooks"} <= {each["name"] for each in result["checks"] if "nextSteps" in each}
    assert tree_bytes(user.home) == tree_bytes(user.project) == {}


def test_the_library_and_its_index_are_repaired_by_the_named_commands(user, tmp_path):
    Repo(user.default_repo, FIRST)
    repair(user, "process-library", "warn")
    shutil.rmtree(user.state / "index")
    repair(user, "search-index", "warn")
    shutil.rmtree(user.state / "process-library")
    repair(user, "process-library", "fail")
    libraries.add("notes", repo=str(write_files(tmp_path / "notes", {"a/SKILL.md": skill("a", "A")})))
    shutil.rmtree(tmp_path / "notes")
    repair(user, "process-library", "fail")


def test_hooks_are_repaired_by_the_named_command(user):
    user.json("harness:install-plugin", "claude-code")
    assert check("harness-hooks")["status"] == "pass"
    (user.home / ".claude" / "settings.json").write_text("{}")
    repair(user, "harness-hooks", "fail")


def test_plugins_are_repaired_by_the_named_command(user, tmp_path):
    manifest = {"name": "shop", "plugins": [{"name": "tidy", "source": "./tidy", "version": "1.0.0"}]}
    shop = Repo(tmp_path / "shop", {"marketplace.json": manifest, "tidy/skills/tidy/SKILL.md": skill("tidy", "Tidy")})
    user.json("plugin:add-marketplace", "--marketplace-url", shop.url)
    installed = user.json("plugin:install", "tidy")
    assert check("plugin-lock")["status"] == "pass"
    shutil.rmtree(installed["packageDir"])
    repair(user, "plugin-lock", "fail")


def test_one_damaged_file_fails_its_checks_and_not_the_command(user):
    write_files(state_file().parent, {state_file().name: "{"})
    write_files(user.project, {".a5c/plugins.lock": "[]"})
    done = user.run("health")
    assert done.returncode == 1
    assert str(state_file()) in done.stdout and "plugins.lock" in done.stdout and "git version" in done.stdout


@pytest.mark.parametrize("installed", [False, True])
def test_missing_and_old_programs(tmp_path, monkeypatch, installed):
    for name, says in {"git": "git version 2.20.1", "node": "v18.1.0"}.items() if installed else ():
        (write_files(tmp_path / "bin", {name: f"#!/bin/sh\necho {says}\n"}) / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert [check(name)["status"] for name in ("git-version", "node-version", "sdk-version")] == [
        "fail",
        "warn",
        "warn",
    ]


def test_a_file_where_the_state_folder_belongs(user):
    user.state.write_text("")
    assert check("a5c-directory")["status"] == "fail"


def test_values_show_their_source_and_no_login(monkeypatch, user):
    monkeypatch.setenv("BABYSITTER_MAX_ITERATIONS", "7")
    monkeypatch.setenv("BABYSITTER_PROCESS_LIBRARY_REPO", "https://name:secret@example.invalid/a.git")
    values = {each["key"]: (each["value"], each["source"]) for each in user.json("configure")["values"]}
    assert values["maxIterations"] == (7, "env") and values["hookTimeout"] == (30000, "default")
    assert values["processLibraryRepo"] == ("https://example.invalid/a.git", "env")
    assert {each["source"] for each in show_settings(defaults_only=True)["values"]} == {"default"}
    monkeypatch.setenv("BABYSITTER_PROCESS_LIBRARY_REPO", "https://name:secret/x@example.invalid/a.git")
    assert "secret" not in f"{show_settings()} {validate_settings()} {health()}"


@pytest.mark.parametrize(
    ("name", "text"),
    [("MAX_ITERATIONS", "many"), ("GIT_TIMEOUT", "0"), ("PROCESS_LIBRARY_REF", "-x"), ("RUNS_SCOPE", "rpo")],
)
def test_a_bad_value_is_an_error_that_names_its_variable(monkeypatch, name, text):
    monkeypatch.setenv(f"BABYSITTER_{name}", text)
    (error,) = validate_settings()["errors"]
    assert f"BABYSITTER_{name}" in error and text in error
    assert health()["status"] == "unhealthy"


def test_validate_warns_of_variables_that_do_nothing_and_fails_on_errors(user):
    env = {"BABYSITTER_QUALITY_THRESHOLD": 90, "BABYSITTER_RUN_DIR": "x", "BABYSITTER_SESSION_ID": "s"}
    first, second = user.json("configure", "validate", env=env)["warnings"]
    assert "no effect" in first and "Did you mean BABYSITTER_RUNS_DIR?" in second
    assert user.run("configure", "validate", env={"BABYSITTER_HOOK_TIMEOUT": "soon"}).returncode == 1


def test_the_switch_for_secret_payloads_is_a_setting_with_an_effect(monkeypatch):
    monkeypatch.setenv("BABYSITTER_ALLOW_SECRET_LOGS", "True")
    assert validate_settings()["warnings"] == []
    assert [each["value"] for each in show_settings()["values"] if each["key"] == "allowSecretLogs"] == [True]


def test_paths_follow_the_project_and_the_settings(user, monkeypatch):
    monkeypatch.setenv("BABYSITTER_RUNS_SCOPE", "repo")
    paths = {each["name"]: (each["path"], each["exists"]) for each in settings_paths()["paths"]}
    assert paths["a5cDir"] == (str(user.project / ".a5c"), True)
    assert paths["runsDir"] == (str(user.project / ".a5c" / "runs"), False)


def test_the_manual_lists_every_setting():
    listed = set(re.findall(r"BABYSITTER_\w+", (ROOT / "docs" / "reference" / "settings.md").read_text()))
    assert listed == {each["envVar"] for each in show_settings()["values"] if "envVar" in each}
