import re
import shlex
from pathlib import Path

import pytest

from babysitter.api import marketplaces, plugin_upkeep, plugins
from babysitter.cli.dispatch import run
from support.marketplaces import install, update, versions

SCOPES = ("project", "global")
SCOPE_PLACEHOLDER = r"--(<scope>|global\|--project|\[[\w|-]+\])"


@pytest.fixture
def official(real_clone, monkeypatch):
    monkeypatch.setenv("BABYSITTER_PROCESS_LIBRARY_REPO", str(real_clone("a5c-ai/babysitter")))


def follow(text, scope):
    """Run each `babysitter plugin:` line of an instruction, and return them all."""
    lines = re.findall(r"babysitter (plugin:[^\n`]*)", text.replace("\\\n", " "))
    for line in lines:
        words = shlex.split(re.sub(SCOPE_PLACEHOLDER, f"--{scope}", line).partition(" 2>")[0])
        assert run(words) == 0 or line.endswith("|| true"), line
    return "\n".join(lines)


def test_every_official_plugin_installs_and_uninstalls_by_its_own_words(official):
    offers = marketplaces.list_plugins()["plugins"]
    assert len(offers) == 67
    for name, version in ((offer["name"], offer["latestVersion"]) for offer in offers):
        if "update-registry" not in follow(plugins.install(plugin_name=name)["instructions"], "project"):
            plugins.update_registry(plugin_name=name)
        scopes = [scope for scope in SCOPES if versions(scope) == {name: version}]
        assert scopes and plugin_upkeep.status()["pending"] == [], name
        assert plugins.configure(plugin_name=name, scope=scopes[0])["instructions"]
        if "remove-from" not in follow(plugins.uninstall(plugin_name=name, scope=scopes[0])["instructions"], scopes[0]):
            plugins.remove_from_registry(plugin_name=name, scope=scopes[0])
        assert versions("project") == versions("global") == {}, name


def test_an_official_plugins_older_version_has_its_own_text(user, official):
    assert len(marketplaces.list_plugins()["plugins"]) == 67
    assert sum(path.stat().st_size for path in user.state.rglob("*")) < 8 * 2**20
    assert "--plugin-version 1.0.0" in install("rate-limit-handler", "1.0.0")["instructions"]
    assert re.search(r"^\+.*--plugin-version 2.0.0", update("rate-limit-handler")["instructions"], re.MULTILINE)


@pytest.mark.parametrize(
    ("repository", "listed", "local"),
    [
        ("anthropics/skills", 3, 3),
        ("anthropics/claude-plugins-official", 286, 53),
        ("wshobson/agents", 92, 91),
        ("obra/superpowers", 1, 1),
        ("openai/skills", 10, 10),
        ("github/awesome-copilot", 130, 92),
        ("VoltAgent/awesome-claude-code-subagents", 10, 10),
        ("trailofbits/skills", 42, 42),
    ],
)
def test_a_public_marketplace_lists_whole_and_its_own_plugins_install(real_clone, repository, listed, local):
    marketplaces.add_marketplace(marketplace_url=str(real_clone(repository)))
    offers = marketplaces.list_plugins()["plugins"]
    names = [offer["name"] for offer in offers if offer["sourceKind"] == "path"]
    assert (len(offers), len(names)) == (listed, local) and all(offer["installable"] for offer in offers)
    for name in names:
        prepared = plugins.install(plugin_name=name, harness=["none"], offline=True)
        assert prepared["status"] == "installed" and any(Path(prepared["packageDir"]).iterdir()), name
    assert plugin_upkeep.verify()["ok"]


def test_a_public_plugin_gets_the_skills_and_the_agent_at_its_marketplaces_root(real_clone):
    marketplaces.add_marketplace(marketplace_url=str(real_clone("github/awesome-copilot")))
    [placed] = plugins.install(plugin_name="awesome-copilot", harness=["claude"], offline=True)["placed"]
    assert (len(placed["skills"]), len(placed["agents"])) == (3, 1)
