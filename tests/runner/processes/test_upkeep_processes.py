import json
from pathlib import Path

import pytest

from babysitter.api import upkeep_runs
from babysitter.api.marketplaces import add_marketplace
from babysitter.api.plugins import list_installed
from babysitter.api.profiles import read_profile, write_profile
from babysitter.api.runner import call_process
from babysitter.fixtures import MARKETPLACE
from support.repos import Repo, skill, tree_bytes, write_files
from support.stand_ins import saying

ISSUE = {"title": "--help $(touch ran)", "body": "It `fails`.\n'Always'."}
DRAFT = {"summary": "A skill.", "files": [{"path": "skills/triage/SKILL.md", "content": skill("triage", "Sort bugs.")}]}


def answering(stand_ins, *answers):
    stand_ins.install("claude-code", *(saying("claude-code", answer) for answer in answers))
    return lambda: [call["prompt"] for call in stand_ins.calls("claude-code")]


def test_a_retrospect_sees_the_failure_in_a_long_run_and_writes_a_report(user, stand_ins):
    assert user.error("harness:retrospect")["error"] == "RUN_NOT_FOUND"
    checks = [*(f"true {n}" for n in range(45)), "echo the disk is full; exit 1"]
    reviewed = call_process(process="quality-gate", inputs={"checks": checks})["runId"]
    prompts = answering(stand_ins, {"summary": "One failed.", "report": "# Free the disk"})
    result = user.json("harness:retrospect")
    assert Path(result["output"]["report"]).read_text() == "# Free the disk" and "the disk is full" in prompts()[0]
    [digest] = user.json("harness:retrospect", "--all", "--dry-run")["digest"]
    assert (digest["runId"], digest["taskCount"], len(digest["tasks"])) == (reviewed, 46, 40)


def test_assimilating_corrects_an_invalid_draft_and_adds_a_valid_one(user, stand_ins):
    broken = DRAFT | {"files": [{"path": "skills/triage/SKILL.md", "content": "No front matter."}]}
    prompts = answering(stand_ins, broken, DRAFT)
    assert upkeep_runs.assimilate(prompt="our triage guide", non_interactive=True)["outcome"] == "success"
    assert "missing_front_matter" in prompts()[1]
    assert user.json("skill:show", "triage")["origin"] == "project"


@pytest.mark.parametrize("path", ["../outside.js", "hooks/on-run-start/x.sh", "skills/triage/SKILL.md"])
def test_assimilating_replaces_nothing_and_writes_nowhere_else(user, stand_ins, path):
    write_files(user.project, {".a5c/skills/triage/SKILL.md": "Mine."})
    before = tree_bytes(user.project)
    answering(stand_ins, DRAFT | {"files": [DRAFT["files"][0] | {"path": path}]})
    assert upkeep_runs.assimilate(prompt="x", non_interactive=True).get("outcome") != "success"
    assert tree_bytes(user.project) == before


@pytest.mark.parametrize("typed", ["y", "n"])
def test_contrib_publishes_what_a_person_approved_and_nothing_else(user, stand_ins, typed):
    answering(stand_ins, ISSUE)
    stand_ins.script("gh", "printf '%s\\0' \"$@\" > sent; echo the-url")
    line = ("harness:contrib", "--prompt", "it fails", "--repo", "https://git.example.invalid/team/library")
    assert user.error(*line)["error"] == "needs_consent"
    assert "It `fails`." in user.at_terminal(*line, typed=f"{typed}\n").stdout
    assert (user.project / "sent").exists() == (typed == "y") and not (user.project / "ran").exists()
    if typed == "y":
        assert (user.project / "sent").read_text().split("\0")[3:5] == [f"--{key}={ISSUE[key]}" for key in ISSUE]


def test_user_install_adds_to_a_profile_and_keeps_its_guards(user, stand_ins):
    write_profile(user=True, input={"name": "A", "breakpointTolerance": {"alwaysBreakOn": ["deploy"]}})
    answering(stand_ins, {"breakpointTolerance": {"global": "low", "alwaysBreakOn": []}})
    assert upkeep_runs.set_up_user(prompt="ask me seldom", non_interactive=True)["outcome"] == "success"
    profile = read_profile(user=True)
    assert profile["name"] == "A" and profile["breakpointTolerance"]["global"] == "low"
    assert profile["breakpointTolerance"]["alwaysBreakOn"] == ["deploy"]


def test_project_install_writes_a_profile_only_after_approval(user, stand_ins):
    profile = {
        "projectName": "shop",
        "description": "A shop.",
        "techStack": {"languages": [{"name": "Go"}], "frameworks": []},
        "tools": {"testing": [], "linting": []},
        "conventions": {"additionalRules": []},
    }
    answering(stand_ins, profile)
    assert upkeep_runs.set_up_project()["reason"] == "needs_answer" and tree_bytes(user.project) == {}
    user.json("harness:resume", "--no-interactive")
    assert read_profile(project=True)["techStack"]["languages"] == [{"name": "Go"}]


@pytest.mark.parametrize(("done", "installed"), [(True, ["editor-config", "project-checks"]), (False, [])])
def test_a_plugin_is_confirmed_only_once_its_instructions_were_followed(user, stand_ins, tmp_path, done, installed):
    Repo(tmp_path / "shop", tree_bytes(MARKETPLACE))
    add_marketplace(marketplace_url=str(tmp_path / "shop"))
    choice = {"answer": "This one.", "changes": [{"action": "install", "plugin": "project-checks"}]}
    prompts = answering(stand_ins, choice, {"done": done, "summary": "So."})
    result = upkeep_runs.manage_plugins(prompt="add checks", non_interactive=True)
    assert (result["outcome"] == "success") == done and ".editorconfig" in prompts()[1]
    assert [plugin["name"] for plugin in list_installed()] == installed


def test_anycli_plans_with_the_path_of_the_credentials_and_never_their_text(user, stand_ins):
    write_files(user.project, {"key.txt": "s3cret"})
    steps = [{"kind": "agent", "title": "Write", "instructions": "Write it."}]
    prompts = answering(stand_ins, {"name": "cli", "summary": "A client.", "plan": {"steps": steps}}, "Written.")
    user.json("harness:anycli", "--service", "ledger", "--scope", "invoices", "--mcp", "--auth-file", "key.txt")
    assert all(word in prompts()[1] for word in ("ledger", "invoices", "MCP", "key.txt"))
    assert "s3cret" not in json.dumps(prompts())
