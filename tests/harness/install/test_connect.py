import json
import re
import shutil
import stat
import tomllib

import frontmatter
import pytest

from babysitter.api.harnesses import check_connections, install_harness_plugin, uninstall_harness_plugin
from babysitter.core.errors import BabysitterError
from babysitter.core.placed.settings import MAX_SETTINGS_BYTES
from support.installers import HARNESSES, WITH_SETTINGS, everything, stand_in
from support.repos import write_files

STOP = "babysitter hook:run --harness claude-code --hook-type stop"
COMMANDS = "call yolo plan forever resume plugins blueprints user-install project-install doctor help"
COMMANDS += " cleanup retrospect assimilate contrib observe"
THEIRS = {"type": "command", "command": "say done"}
# The skill, a command, the hooks and the MCP settings: in the home folder, then in a project.
PATHS = {
    "claude-code": (
        ".claude/skills .claude/commands/babysitter/call.md .claude/settings.json .claude.json",
        ".claude/skills .claude/commands/babysitter/call.md .claude/settings.json .mcp.json",
    ),
    "codex": (".agents/skills .agents/skills/babysitter-call/SKILL.md .codex/hooks.json .codex/config.toml",) * 2,
    "cursor": (".cursor/skills .cursor/skills/babysitter-call/SKILL.md .cursor/hooks.json .cursor/mcp.json",) * 2,
    "gemini-cli": (".gemini/skills .gemini/commands/babysitter/call.toml .gemini/settings.json .gemini/settings.json",)
    * 2,
    "github-copilot": (
        ".copilot/skills .copilot/skills/babysitter-call/SKILL.md .copilot/hooks/babysitter.json"
        " .copilot/mcp-config.json",
        ".github/skills .github/skills/babysitter-call/SKILL.md .github/hooks/babysitter.json .github/mcp.json",
    ),
    "opencode": (
        ".config/opencode/skills .config/opencode/commands/babysitter-call.md .config/opencode/plugins/babysitter.js"
        " .config/opencode/opencode.json",
        ".opencode/skills .opencode/commands/babysitter-call.md .opencode/plugins/babysitter.js opencode.json",
    ),
    "pi": (
        ".pi/agent/skills .pi/agent/prompts/babysitter-call.md .pi/agent/extensions/babysitter.js .pi/agent/mcp.json",
        ".pi/skills .pi/prompts/babysitter-call.md .pi/extensions/babysitter.js .pi/mcp.json",
    ),
    "oh-my-pi": (
        ".omp/agent/skills .omp/agent/commands/babysitter-call.md .omp/agent/extensions/babysitter.js"
        " .omp/agent/mcp.json",
        ".omp/skills .omp/commands/babysitter-call.md .omp/extensions/babysitter.js .omp/mcp.json",
    ),
    "antigravity": (
        ".gemini/config/skills .gemini/config/skills/babysitter-call/SKILL.md .gemini/config/hooks.json"
        " .gemini/config/mcp_config.json",
        ".agents/skills .agents/skills/babysitter-call/SKILL.md .agents/hooks.json .agents/mcp_config.json",
    ),
}


def states():
    return {(each["harness"], each["scope"]): each["state"] for each in check_connections()}


def refusal(user, **flags):
    before = everything(user)
    with pytest.raises(BabysitterError) as caught:
        install_harness_plugin(**flags)
    assert everything(user) == before
    return caught.value


@pytest.mark.parametrize("project", [False, True])
@pytest.mark.parametrize("harness", HARNESSES)
def test_an_install_can_be_previewed_repeated_and_undone(user, harness, project):
    before, flags = everything(user), {"harness": harness, "project": project}
    planned = install_harness_plugin(**flags, mcp=True, dry_run=True)
    assert (planned["status"], everything(user), user.state.exists()) == ("planned", before, False)

    result = install_harness_plugin(**flags, mcp=True)
    installed = everything(user)
    assert (
        sorted(result["written"]) == sorted(planned["written"]) == sorted(path for path in installed if installed[path])
    )
    skills, command, hooks, mcp = (
        (user.project if project else user.home) / p for p in PATHS[harness][project].split()
    )
    assert frontmatter.load(skills / "babysit/SKILL.md")["name"] == "babysit"
    assert "instructions:babysit-skill" in command.read_text()
    assert "hook:run" in hooks.read_text() and "mcp:serve" in mcp.read_text()
    assert states() == {(harness, "project" if project else "global"): "intact"}

    assert install_harness_plugin(**flags)["status"] == "unchanged"
    assert uninstall_harness_plugin(**flags, dry_run=True)["status"] == "planned"
    assert everything(user) == installed
    assert sorted(uninstall_harness_plugin(**flags)["removed"]) == sorted(result["written"])
    assert (everything(user), states()) == (before, {})
    assert uninstall_harness_plugin(**flags)["status"] == "unchanged"


@pytest.mark.parametrize("harness", HARNESSES)
def test_every_file_parses_grants_nothing_and_names_no_machine_path(user, harness):
    names = set()
    for path in install_harness_plugin(harness=harness, project=True)["written"]:
        with open(path, encoding="utf-8") as file:
            text = file.read()
        assert str(user.home.parent) not in text and "mcp:serve" not in text
        assert not re.search(r'(?i)allowed-tools|"permissions?"|permissionDecision|"allow"|PreToolUse', text)
        if path.endswith(".toml"):
            prompt = tomllib.loads(text)["prompt"]
            assert "{{args}}" in prompt and text.endswith(f"\nprompt = '''\n{prompt.lstrip()}'''\n")
        elif path.endswith(".md"):
            header = frontmatter.loads(text)
            assert header["description"]
            assert not path.endswith("SKILL.md") or path.endswith(f"/{header['name']}/SKILL.md")
        names |= set(re.findall(r"babysitter[-/]([a-z-]+)(?:/SKILL)?\.(?:md|toml)$", path))
    assert names == set(COMMANDS.split())


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"z": 1.50, "hooks": {"Stop": [{"hooks": [THEIRS]}], "Other": []}, "a": "é"}, indent=4),
        '\ufeff{\r\n\t"big": 12345678901234567890.10,\r\n\t"name": "\\u00e9 // no comment"\r\n}\r\n',
        '{"permissions":{"deny":["Bash(rm *)"]}}',
    ],
)
@pytest.mark.parametrize("harness", WITH_SETTINGS)
def test_the_user_s_settings_survive_byte_for_byte(user, harness, text):
    path = write_files(user.home, {PATHS[harness][0].split()[2]: text}) / PATHS[harness][0].split()[2]
    path.chmod(0o600)
    install_harness_plugin(harness=harness)
    merged, original = json.loads(path.read_bytes()), json.loads(text.encode())
    assert list(merged)[: len(original)] == list(original)
    assert all(merged[key] == original[key] for key in original if key != "hooks")
    assert ("say done" in text) == ("say done" in json.dumps(merged))
    assert states() == {(harness, "global"): "intact"}
    uninstall_harness_plugin(harness=harness)
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (text.encode(), 0o600)


@pytest.mark.parametrize(
    ("harness", "name", "text"),
    [
        (
            "gemini-cli",
            ".gemini/settings.json",
            b'// caf\xe9\n{\n  "hooks": {\n    // none\n  }, /* x */\n  "a": 1 // y\n}',
        ),
        ("opencode", ".config/opencode/opencode.json", b'{\n  "mcp": {\n    "a": {}, // mine\n  },\n}\n'),
        ("codex", ".codex/config.toml", b'# mine\r\nmodel = "x"\r\n\r\n[mcp_servers.a]\r\ncommand = "a"\r\n'),
        ("codex", ".codex/config.toml", b'model = "x" # no line end'),
    ],
)
def test_comments_survive_where_the_format_has_them(user, harness, name, text):
    path = write_files(user.home, {name: text}) / name
    install_harness_plugin(harness=harness, mcp=True)
    assert b"mcp:serve" in path.read_bytes()
    assert install_harness_plugin(harness=harness, mcp=True)["status"] == "unchanged"
    uninstall_harness_plugin(harness=harness)
    assert path.read_bytes() == text


@pytest.mark.parametrize(
    "text",
    [None, "", "{ }\n", '{"version": 1}', '{"hooks": {}, "mcpServers": {}}', '{"hooks": {"Stop": [], "stop": []}}'],
)
@pytest.mark.parametrize("harness", WITH_SETTINGS)
def test_what_was_empty_before_an_install_outlasts_removal(user, harness, text):
    path = user.home / PATHS[harness][0].split()[2]
    path.parent.mkdir(parents=True)
    if text is not None:
        path.write_text(text)
    before = everything(user)
    install_harness_plugin(harness=harness)
    install_harness_plugin(harness=harness, mcp=True)
    uninstall_harness_plugin(harness=harness)
    assert everything(user) == before


def test_the_version_that_we_added_stays_for_hooks_added_since(user):
    path = write_files(user.home, {".cursor/hooks.json": "{}"}) / ".cursor/hooks.json"
    install_harness_plugin(harness="cursor")
    settings = json.loads(path.read_text())
    settings["hooks"]["stop"].append(THEIRS)
    path.write_text(json.dumps(settings))
    uninstall_harness_plugin(harness="cursor")
    assert json.loads(path.read_text()) == {"version": 1, "hooks": {"stop": [THEIRS]}}


def test_a_table_that_codex_added_after_ours_stays(user):
    install_harness_plugin(harness="codex", mcp=True)
    path = user.home / ".codex/config.toml"
    path.write_text(f'model = "x"\n{path.read_text()}[projects.a]\ntrust_level = "trusted"\n')
    uninstall_harness_plugin(harness="codex")
    assert tomllib.loads(path.read_text()) == {"model": "x", "projects": {"a": {"trust_level": "trusted"}}}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("hooks.json", '{"a": 1 // why\n}', "comments"),
        ("hooks.json", '{\n"a": [1,', "line 2"),
        ("hooks.json", "[]", "JSON object"),
        ("hooks.json", '{"hooks": []}', "no object at `hooks`"),
        ("hooks.json", '{"hooks": {"Stop": {}}}', "no list at `hooks.Stop`"),
        ("hooks.json", '{"hooks": {}, "hooks": {}}', "twice"),
        ("hooks.json", "{}".encode("utf-16"), "not UTF-8"),
        ("hooks.json", "[" * 200_000, "nested too deeply"),
        ("hooks.json", '"\\' * 200_000, "not valid JSON"),
        ("config.toml", "model = ", "not valid TOML"),
        ("config.toml", 'mcp_servers = { a = { command = "a" } }', "inline table"),
    ],
    ids=range(11),
)
def test_settings_that_cannot_be_merged_are_refused_before_any_write(user, name, text, cause):
    write_files(user.home, {f".codex/{name}": text})
    error = refusal(user, harness="codex", mcp=True)
    assert cause in error.message and name in error.message


def test_oversized_settings_are_refused(user):
    with open(write_files(user.home, {".codex/hooks.json": ""}) / ".codex/hooks.json", "wb") as file:
        file.truncate(MAX_SETTINGS_BYTES + 1)
    assert refusal(user, harness="codex").code == "too_large"


def test_an_empty_file_counts_as_no_settings(user):
    write_files(user.home, {".cursor/hooks.json": "\n"})
    install_harness_plugin(harness="cursor")
    hooks = json.loads((user.home / ".cursor/hooks.json").read_text())
    assert (hooks["version"], hooks["hooks"]["stop"][0]["loop_limit"]) == (1, None)


def test_a_link_into_dotfiles_stays_a_link(user):
    real = write_files(user.home, {"dotfiles/claude.json": "{}\n"}) / "dotfiles/claude.json"
    link = user.home / ".claude/settings.json"
    link.parent.mkdir()
    link.symlink_to("../dotfiles/claude.json")
    install_harness_plugin(harness="claude")
    assert link.is_symlink() and STOP in real.read_text()
    uninstall_harness_plugin(harness="claude")
    assert link.is_symlink() and real.read_text() == "{}\n"


@pytest.mark.parametrize("link", [".claude", ".claude/settings.json", ".claude/commands", ".mcp.json"])
@pytest.mark.parametrize("place", ["../home/private", ".git/info"])
def test_a_project_s_links_cannot_lead_an_install_elsewhere(user, link, place):
    target = write_files(user.project / place, {"a.json": "{}"})
    (user.project / link).parent.mkdir(exist_ok=True)
    (user.project / link).symlink_to(target / "a.json" if link.endswith(".json") else target)
    assert refusal(user, harness="claude", project=True, mcp=True).code == "path_escape"


def test_a_person_s_edits_outlast_install_and_removal(user):
    install_harness_plugin(harness="claude")
    command, path = user.home / ".claude/commands/babysitter/call.md", user.home / ".claude/settings.json"
    command.write_text("my own words")
    settings = json.loads(path.read_text())
    settings["hooks"]["Stop"][0]["hooks"][0]["command"] = f"uvx {STOP}"
    settings["hooks"]["SessionStart"][0]["hooks"].append(THEIRS)
    path.write_text(json.dumps(settings))

    again = install_harness_plugin(harness="claude")
    assert (again["written"], again["kept"]) == ([], [str(command), str(path)])
    assert states() == {("claude-code", "global"): "edited"}
    assert uninstall_harness_plugin(harness="claude")["kept"] == [str(command), str(path)]
    assert json.loads(path.read_text())["hooks"] == {
        "SessionStart": [{"hooks": [THEIRS]}],
        "Stop": settings["hooks"]["Stop"],
    }
    assert command.read_text() == "my own words"


def test_someone_else_s_skill_of_that_name_is_not_replaced(user):
    write_files(user.home, {".claude/skills/babysit/SKILL.md": "theirs"})
    assert refusal(user, harness="claude").code == "file_conflict"


@pytest.mark.parametrize("team_mate", [False, True])
def test_a_shared_skill_folder_stays_until_its_last_harness_goes(user, team_mate):
    before = everything(user)
    for harness in ("codex", "antigravity"):
        install_harness_plugin(harness=harness, project=True)
    if team_mate:
        shutil.rmtree(user.state)
    uninstall_harness_plugin(harness="codex", project=True)
    assert states() == {("antigravity", "project"): "intact"}
    uninstall_harness_plugin(harness="antigravity", project=True)
    assert not any(everything(user).values()) and (team_mate or everything(user) == before)


@pytest.mark.parametrize(
    ("name", "content", "state"),
    [
        (".claude/settings.json", None, "incomplete"),
        (".claude/skills/babysit/SKILL.md", None, "incomplete"),
        (".claude/settings.json", '{"hooks": ', "unreadable"),
    ],
)
def test_a_broken_set_up_is_reported_with_its_fix(user, name, content, state):
    install_harness_plugin(harness="claude", project=True)
    write_files(user.project, {name: content})
    [found] = check_connections()
    assert (found["state"], found["file"]) == (state, str(user.project / name))
    if state == "incomplete":
        user.json(*found["fix"].split()[1:])
        assert states() == {("claude-code", "project"): "intact"}


def test_hooks_that_are_switched_off_stay_off_with_a_warning(user):
    write_files(user.home, {".claude/settings.json": {"disableAllHooks": True}})
    assert "turns the hooks off" in user.run("harness:install-plugin", "claude").stderr
    assert states() == {("claude-code", "global"): "disabled"}


def test_removal_goes_on_past_mcp_settings_that_it_may_not_open(user):
    install_harness_plugin(harness="claude", project=True)
    (user.project / ".mcp.json").symlink_to(write_files(user.home, {"shared.json": "{}"}) / "shared.json")
    done = user.run("harness:uninstall-plugin", "claude", "--project")
    assert (done.returncode, states()) == (0, {}) and "leads outside" in done.stderr


def test_removal_ignores_a_broken_file_that_holds_nothing_of_ours(user):
    install_harness_plugin(harness="claude")
    write_files(user.home, {".claude.json": '{"projects": {"/src/babysitter": '})
    assert uninstall_harness_plugin(harness="claude")["status"] == "removed"


@pytest.mark.parametrize(
    ("harness", "variable", "expected"),
    [
        ("claude", "CLAUDE_CONFIG_DIR", ["settings.json", ".claude.json"]),
        ("codex", "CODEX_HOME", ["hooks.json"]),
        ("copilot", "COPILOT_HOME", ["hooks/babysitter.json"]),
        ("gemini", "GEMINI_CLI_HOME", [".gemini/settings.json"]),
        ("opencode", "XDG_CONFIG_HOME", ["opencode/plugins/babysitter.js"]),
        ("pi", "PI_CODING_AGENT_DIR", ["extensions/babysitter.js"]),
        ("antigravity", "GEMINI_CLI_HOME", ["../home/.gemini/config/hooks.json"]),
    ],
)
def test_a_harness_s_own_variable_moves_its_folder(tmp_path, monkeypatch, harness, variable, expected):
    (tmp_path / "moved").mkdir()
    monkeypatch.setenv(variable, str(tmp_path / "moved"))
    install_harness_plugin(harness=harness, mcp=True)
    assert all((tmp_path / "moved" / name).is_file() for name in expected)


def test_scopes_from_the_command_line(user, tmp_path):
    other = tmp_path / "mon équipe"
    other.mkdir()
    (user.project / "src").mkdir()
    result = user.json("harness:install-plugin", "pi", "--workspace", other, env={"LC_ALL": "C", "LANG": "C"})
    assert (result["scope"], result["location"]) == ("workspace", str(other / ".pi/skills/babysit"))
    user.json("harness:install-plugin", "pi", "--project", cwd=user.project / "src")
    assert states() == {("pi", "project"): "intact"}
    assert "Add --project" in user.run("harness:uninstall-plugin", "pi").stdout
    assert user.error("harness:install-plugin", "pi", "--project", "--global")["error"] == "usage_error"
    assert user.error("harness:install-plugin", "pi", "--workspace", "absent")["error"] == "not_a_folder"
    assert user.error("harness:install-plugin", "pi", "--project", cwd=user.home)["error"] == "not_a_project"
    assert "Did you mean codex" in user.error("harness:install-plugin", "codx")["hint"]


def test_a_warning_says_when_the_hooks_would_not_reach_us(user, tmp_path):
    def warnings(path):
        return user.run("harness:install-plugin", "pi", env={"PATH": path}).stderr

    assert "not on PATH" in warnings(tmp_path)
    assert "npm's babysitter" in warnings(stand_in(tmp_path / "node_modules/.bin", "babysitter", "").parent)
    assert warnings(stand_in(tmp_path / "bin", "babysitter", "").parent) == ""


def test_a_person_gets_a_short_list_and_hears_of_a_missing_program(user, tmp_path):
    shown = user.run("harness:install-plugin", "claude", env={"PATH": tmp_path}).stdout
    assert "~/.claude/commands/babysitter/* (16 files)" in shown and "~/.claude/settings.json" in shown
    assert "`babysitter harness:install claude-code`" in shown
