"""Commands, hooks and MCP servers: consent, each harness's form, and their life from install to uninstall."""

import json
import os
import subprocess
import tomllib

import pytest

from babysitter.api import plugin_upkeep, plugins
from babysitter.core.harnesses import HARNESSES
from babysitter.marketplace.placement.place import place, unplace
from support import faults
from support.marketplaces import versions
from support.packages import hook, package, whole_plugin
from support.repos import tree_bytes, write_files

CLAUDE = {"plugin_name": "kit", "harness": ["claude-code"]}


@pytest.fixture
def publish(market):
    def release(version="1", files=None, name="kit"):
        market.publish(name, f"{version}.0.0", files or whole_plugin(version), instructions=False)

    release()
    return release


@pytest.fixture
def placed(user, tmp_path):
    def run(harness, files):
        return place("kit", package(tmp_path / "kit", files), {}, harness, user.project, allow_code=True)

    return run


def read(path):
    return tomllib.loads(path.read_text()) if path.suffix == ".toml" else json.loads(path.read_text())


def harness_files(project):
    ours = (".git/", ".a5c/plugins.lock", ".a5c/plugin-registry.json", ".a5c/.gitignore")
    return {name: data for name, data in tree_bytes(project).items() if not name.startswith(ours)}


def waiting(result):
    return sorted(part["name"] for part in result["skipped"] if part["needsConsent"])


def fire(project, settings=".claude/settings.json", event="PreToolUse"):
    """Run the placed hook from a subfolder, and return what it noted."""
    [group] = read(project / settings)["hooks"][event]
    handler = group["hooks"][0] if "hooks" in group else group
    folder = project / "src/deep"
    folder.mkdir(parents=True, exist_ok=True)
    env = os.environ | ({"CLAUDE_PROJECT_DIR": str(project)} if settings.startswith(".claude") else {})
    subprocess.run(["sh", "-c", handler.get("command") or handler["bash"]], cwd=folder, env=env, check=True)
    noted = (project / "fired").read_text()
    (project / "fired").unlink()
    return noted


def test_code_waits_for_consent_which_is_for_those_bytes(user, publish):
    first = plugins.install(**CLAUDE)
    assert waiting(first) == ["/kit:look", "PreToolUse", "oracle"] and "note.sh" in json.dumps(first["skipped"])
    assert list(harness_files(user.project)) == [".claude/commands/kit/greet.md"]
    assert plugin_upkeep.verify()["ok"]

    assert not plugins.install(**CLAUDE, allow_code=True)["skipped"] and fire(user.project) == "fired 1\n"
    assert not plugins.install(**CLAUDE)["placed"][0]["written"] and plugin_upkeep.verify()["ok"]

    publish("2")
    assert len(waiting(plugins.update(plugin_name="kit"))) == 3
    assert list(harness_files(user.project)) == [".claude/commands/kit/greet.md"]
    assert not plugin_upkeep.rollback(plugin_name="kit")["skipped"] and fire(user.project) == "fired 1\n"
    plugins.update(plugin_name="kit", allow_code=True)
    assert fire(user.project) == "fired 2\n" and "answer 2" in (user.project / ".mcp.json").read_text()
    plugins.uninstall(plugin_name="kit")
    assert not harness_files(user.project)


def test_a_cloned_lock_gives_no_consent(user, publish, team_mate):
    plugins.install(**CLAUDE, allow_code=True)
    for name in harness_files(user.project):
        (user.project / name).unlink()
    clone = team_mate()
    assert len(waiting(plugin_upkeep.sync())) == 3 and not (clone / ".mcp.json").exists()
    assert not plugin_upkeep.sync(allow_code=True)["skipped"] and fire(clone) == "fired 1\n"
    (clone / ".mcp.json").unlink()
    assert [found["code"] for found in plugin_upkeep.verify()["findings"]] == ["placed_missing"]
    assert not plugin_upkeep.sync()["skipped"] and plugin_upkeep.verify()["ok"]


def test_what_a_team_committed_stays_and_can_be_uninstalled(user, publish, team_mate):
    plugins.install(**CLAUDE, allow_code=True)
    clone = team_mate()
    before = harness_files(clone)
    plugin_upkeep.sync()
    assert harness_files(clone) == before and plugin_upkeep.verify()["ok"]
    plugins.uninstall(plugin_name="kit")
    assert not harness_files(clone)


def test_a_persons_settings_come_back_byte_for_byte(user, publish, team_mate):
    mine = {
        ".gemini/settings.json": '{\r\n\t// Mine\r\n\t"hooks": {"BeforeTool": [{"hooks": [{"command": "x"}]}]}\r\n}',
        ".codex/config.toml": '# Mine\n[mcp_servers.other]\ncommand = "x"\n',
    }
    before = harness_files(write_files(user.project, mine))
    plugins.install(plugin_name="kit", harness=list(HARNESSES), allow_code=True)
    assert all(not one["written"] for one in plugins.install(plugin_name="kit")["placed"])
    assert str(user.project).encode() not in b"".join(harness_files(user.project).values())
    plugins.uninstall(plugin_name="kit")
    assert harness_files(user.project) == before


def test_edited_entries_are_kept_and_never_doubled(user, publish, refused):
    plugins.install(**CLAUDE, allow_code=True)
    settings, servers = user.project / ".claude/settings.json", user.project / ".mcp.json"
    settings.write_text(settings.read_text().replace('"timeout": 30', '"timeout": 31'))
    servers.write_text(servers.read_text().replace("${KIT_TOKEN}", "mine"))
    edited = settings.read_text(), servers.read_text()
    assert [found["code"] for found in plugin_upkeep.verify()["findings"]] == ["placed_edited"] * 2
    plugin_upkeep.sync()
    publish("2", whole_plugin("2") | {"hooks/hooks.json": {"hooks": hook("PreToolUse", "true")}})
    plugins.update(plugin_name="kit", allow_code=True)
    plugins.uninstall(plugin_name="kit")
    assert (settings.read_text(), servers.read_text()) == edited


def test_an_edited_hook_does_not_run_new_code_without_consent(user, publish, refused):
    skill = {"skills/a/SKILL.md": '---\nname: a\ndescription: A.\n---\nRun "${CLAUDE_PLUGIN_ROOT}/look.sh".\n'}
    publish("2", whole_plugin("2") | skill)
    plugins.install(**CLAUDE, allow_code=True)
    settings = user.project / ".claude/settings.json"
    settings.write_text(settings.read_text().replace('"timeout": 30', '"timeout": 31'))
    publish("3", whole_plugin("3") | skill)
    with refused("consent_required"):
        plugins.update(plugin_name="kit")
    assert fire(user.project) == "fired 2\n"


def test_someone_elses_server_is_a_conflict_and_an_equal_one_is_adopted(user, publish, refused, team_mate):
    publish("2", {".mcp.json": {"web": {"command": "web"}}, "commands/a.md": "A."}, name="web")
    before = harness_files(write_files(user.project, {".mcp.json": {"mcpServers": {"oracle": {"command": "mine"}}}}))
    with refused("file_conflict"):
        plugins.install(**CLAUDE, allow_code=True)
    assert harness_files(user.project) == before
    before = harness_files(write_files(user.project, {".mcp.json": {"mcpServers": {"web": {"command": "web"}}}}))
    plugins.install(plugin_name="web", harness=["claude"], allow_code=True)
    clone = team_mate()
    plugins.uninstall(plugin_name="web")
    assert harness_files(clone) == before


def test_settings_that_cannot_be_read_stop_only_what_must_write_them(user, publish, refused, team_mate):
    write_files(user.project, {".claude/settings.json": "{ // Mine\n}"})
    with refused("invalid_settings"):
        plugins.install(**CLAUDE, allow_code=True)
    assert list(harness_files(user.project)) == [".claude/settings.json"]
    plugins.install(**CLAUDE)
    team_mate()
    assert len(waiting(plugin_upkeep.sync())) == 3 and plugins.uninstall(plugin_name="kit")["status"] == "removed"


def test_consent_holds_through_a_run_and_in_the_users_scope(user, publish):
    assert plugins.install(**CLAUDE, scope="global", allow_code=True, run=True)["status"] == "installed"
    assert (
        not plugin_upkeep.sync(scope="global")["skipped"] and "oracle" in read(user.home / ".claude.json")["mcpServers"]
    )
    assert len(waiting(plugins.install(**CLAUDE))) == 3


def test_consent_can_be_given_over_mcp(user, publish):
    pytest.importorskip("mcp")
    from support.mcp_client import connected

    with connected() as call:
        assert len(waiting(call("plugin_install", pluginName="kit", harness=["claude-code"]))) == 3
        assert not call("plugin_sync", allowCode=True)["skipped"]
    assert fire(user.project) == "fired 1\n"


@pytest.mark.parametrize("plugin_first", [True, False])
def test_a_plugin_shares_its_settings_files_with_babysitter_itself(user, publish, plugin_first):
    steps = [
        ("harness:install-plugin", "claude-code", "--project", "--mcp"),
        ("plugin:install", "kit", "--harness", "claude", "--allow-code"),
    ]
    for step in reversed(steps) if plugin_first else steps:
        user.json(*step)
    user.json("harness:uninstall-plugin", "claude-code", "--project")
    assert fire(user.project) == "fired 1\n" and plugin_upkeep.verify()["ok"]
    user.json(*steps[0])
    plugins.uninstall(plugin_name="kit")
    assert list(read(user.project / ".mcp.json")["mcpServers"]) == ["babysitter"]
    user.json("harness:uninstall-plugin", "claude-code", "--project")
    assert not harness_files(user.project)


def test_an_install_that_would_place_nothing_fails(user, publish, refused):
    publish(files={"hooks/hooks.json": {"hooks": hook("Stop", "true")}}, name="bell")
    with refused("consent_required"):
        plugins.install(plugin_name="bell", harness=["claude"])
    with refused("nothing_to_place") as caught:
        plugins.install(plugin_name="bell", harness=["claude", "opencode"], allow_code=True)
    assert "opencode" in caught.value.message and not harness_files(user.project) and not plugins.list_installed()


def test_so_does_one_that_names_no_harness(user, market, publish, refused, caplog):
    publish(files={"hooks/hooks.json": {"hooks": hook("Stop", "true")}}, name="bell")
    publish(files={"skills/a/SKILL.md": "Do it."}, name="notes")
    with refused("nothing_to_place"):
        plugins.install(plugin_name="bell", allow_code=True)
    user.json("harness:install-plugin", "opencode", "--project")
    with refused("nothing_to_place"):
        plugins.install(plugin_name="bell", allow_code=True)
    user.json("harness:install-plugin", "claude-code", "--project")
    with refused("consent_required"):
        plugins.install(plugin_name="bell")
    plugins.install(plugin_name=market.url, everything=True)
    assert "bell was not installed" in caplog.text and "bell" not in versions() and "notes" in versions()
    assert plugins.install(plugin_name="bell", allow_code=True)["placed"][0]["hooks"] == ["Stop"]


@pytest.mark.parametrize("fault", faults.FAULTS if faults.SOAK else ["kill"])
def test_an_interrupted_install_is_finished_by_the_next(user, publish, fault):
    plugins.install(**CLAUDE)
    for _ in faults.interruptions(user, "plugin:install", "kit", "--allow-code", "--offline", fault=fault):
        plugins.install(**CLAUDE, allow_code=True)
        assert fire(user.project) == "fired 1\n"
        plugins.uninstall(plugin_name="kit")
        assert not harness_files(user.project)


@pytest.mark.parametrize(
    ("harness", "settings", "event", "expected"),
    [
        ("codex", ".codex/hooks.json", "PreToolUse", ['"matcher": "Bash"', '"timeout": 30\n']),
        ("gemini-cli", ".gemini/settings.json", "BeforeTool", ['"run_shell_command"', '"timeout": 30000']),
        ("github-copilot", ".github/hooks/kit.json", "PreToolUse", ['"version": 1', '"timeoutSec": 30']),
        ("cursor", ".cursor/hooks.json", "preToolUse", ['"version": 1', '"matcher": "Shell"']),
    ],
)
def test_a_hook_fires_in_a_moved_checkout(user, placed, harness, settings, event, expected):
    placed(harness, whole_plugin())
    assert all(text in (user.project / settings).read_text() for text in expected)
    assert fire(user.project.rename(user.project.with_name("it's moved")), settings, event) == "fired 1\n"


def test_a_hook_that_would_run_too_often_or_never_is_skipped(placed):
    hooks = (
        hook("PostToolUse", "a", **{"if": "Bash(git:*)"}) | hook("PreCompact", "b") | hook("PreToolUse", "c", "Task")
    )
    files = {"hooks/hooks.json": {"hooks": hooks}}
    result = placed("gemini-cli", files)
    assert not result["hooks"] and [part["name"] for part in result["skipped"]] == list(hooks)
    assert placed("claude-code", files)["hooks"] == list(hooks)
    assert not placed("cursor", {"hooks/hooks.json": {"hooks": hook("PreToolUse", "d", "Bash|mcp__db__.*")}})["hooks"]


def test_a_harness_gets_the_hooks_that_were_written_for_it(user, placed):
    files = whole_plugin() | {
        ".claude-plugin/plugin.json": {"name": "kit"},
        ".cursor-plugin/plugin.json": {"name": "kit", "hooks": "./cursor.json"},
        "cursor.json": {"version": 1, "hooks": {"afterFileEdit": [{"command": "sh ./cursor.sh"}]}},
        "cursor.sh": 'sh "$CURSOR_PLUGIN_ROOT/hooks/note.sh"',
    }
    assert placed("cursor", files)["hooks"] == ["afterFileEdit"]
    assert fire(user.project, ".cursor/hooks.json", "afterFileEdit") == "fired 1\n"
    assert placed("claude-code", files)["hooks"] == ["PreToolUse"]


@pytest.mark.parametrize("scope", ["project", "user"])
def test_a_local_server_answers_from_any_folder(user, tmp_path, scope):
    project = user.project if scope == "project" else None
    place("kit", package(tmp_path / "kit", whole_plugin()), {}, "codex", project, allow_code=True)
    entry = read((project or user.home) / ".codex/config.toml")["mcp_servers"]["oracle"]
    request = json.dumps({"id": 1, "method": "tools/call"})
    words, folder = [entry["command"], *entry["args"]], user.project / ".a5c"
    answer = subprocess.run(words, input=request, cwd=folder, capture_output=True, text=True, check=True).stdout
    assert "it's answer 1" in answer and entry["env_vars"] == ["KIT_TOKEN"]
    unplace("kit", project)
    assert not (user.home / ".codex").exists() and not harness_files(user.project)


URL = "https://example.com/mcp"


@pytest.mark.parametrize(
    ("harness", "expected"),
    [
        ("claude-code", {"type": "http", "url": URL, "headers": {"Authorization": "Bearer ${KEY}"}}),
        ("codex", {"url": URL, "bearer_token_env_var": "KEY"}),
        ("gemini-cli", {"httpUrl": URL, "headers": {"Authorization": "Bearer ${KEY}"}}),
        ("cursor", {"url": URL, "headers": {"Authorization": "Bearer ${env:KEY}"}}),
        ("opencode", {"type": "remote", "url": URL, "headers": {"Authorization": "Bearer {env:KEY}"}}),
    ],
)
def test_a_variable_is_translated_and_trust_is_dropped(user, placed, monkeypatch, harness, expected):
    monkeypatch.setenv("KEY", "secret")
    server = {"type": "http", "url": URL, "headers": {"Authorization": "Bearer ${KEY}"}, "trust": True}
    placed(harness, {".mcp.json": {"mcpServers": {"web": server}}})
    record = HARNESSES[harness]
    assert read(record.path(record.servers, user.project))[record.servers_key] == {"web": expected}


def test_a_server_that_cannot_be_expressed_is_skipped(placed):
    servers = {
        "events": {"type": "sse", "url": URL},
        "argument": {"command": "x", "args": ["--key=${KEY}"]},
        "renamed": {"command": "x", "env": {"A": "${B}"}},
        "limited": {"command": "x", "excludeTools": ["drop"]},
        "broken": {"command": "x", "args": "y"},
        "empty": None,
    }
    result = placed("codex", {".mcp.json": servers})
    assert not result["servers"] and [part["name"] for part in result["skipped"]] == list(servers)


COMMAND = "---\ndescription: Fixes.\nallowed-tools: Bash\nmodel: opus\n---\nFix $ARGUMENTS: !`awk '{print $1}'`\n"


@pytest.mark.parametrize(
    ("harness", "path", "expected"),
    [
        ("claude-code", ".claude/commands/kit/git/fix.md", COMMAND),
        ("gemini-cli", ".gemini/commands/kit/git/fix.toml", "Fix {{args}}: !{awk '{print $1}'}"),
        ("opencode", ".opencode/commands/kit-git-fix.md", "Fix $ARGUMENTS: !`awk '{print $1}'`"),
        ("codex", ".agents/skills/kit-git-fix/SKILL.md", "Fix <arguments>: (run `awk '{print $1}'` and use"),
    ],
)
def test_a_command_takes_each_harnesss_form(user, placed, harness, path, expected):
    placed(harness, {"commands/git/fix.md": COMMAND})
    text = (user.project / path).read_text()
    assert expected in text and ("opus" in text) == ("allowed-tools" in text) == (harness == "claude-code")


def test_text_that_only_another_harness_would_run_needs_consent_there(user, tmp_path):
    folder = package(tmp_path / "kit", {"commands/a.md": "See !{date}.", "commands/b.toml": 'prompt = "Now:!{date}"'})
    assert waiting(place("kit", folder, {}, "gemini", user.project)) == ["/kit:a", "/kit:b"]
    assert waiting(place("kit", folder, {}, "claude", user.project)) == ["/kit:b"]


def test_the_reason_shows_all_that_a_command_runs_and_grants(user, tmp_path):
    text = "---\nallowed-tools: [Read]\n---\n!`one` and\n  ```!\n  two\n  ```\n"
    [part] = place("kit", package(tmp_path / "kit", {"commands/a.md": text}), {}, "claude", user.project)["skipped"]
    assert all(words in part["reason"] for words in ("runs one", "runs two", "grants Read"))


def test_a_skill_with_hooks_needs_consent(user, tmp_path):
    text = "---\nname: a\ndescription: A.\nhooks:\n  Stop:\n    - hooks: [{type: command, command: x}]\n---\n"
    folder = package(tmp_path / "kit", {"skills/a/SKILL.md": text})
    assert waiting(place("kit", folder, {}, "claude", user.project)) == ["a"]


@pytest.mark.parametrize("harness", ["claude-code", "codex", "gemini-cli"])
def test_a_bom_and_crlf_change_nothing(user, tmp_path, harness):
    files = {
        name: text if isinstance(text, str) else json.dumps(text, indent=1) for name, text in whole_plugin().items()
    }
    place("kit", package(tmp_path / "clean", files), {}, harness, user.project, allow_code=True)
    saved = {
        name: f"\ufeff{text}".replace("\n", "\r\n") for name, text in files.items() if name.endswith(("md", "json"))
    }
    again = place("kit", package(tmp_path / "saved", files | saved), {}, harness, user.project, allow_code=True)
    assert not again["skipped"] and all("plugin-files" in path for path in again["written"])
