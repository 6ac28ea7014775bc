import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from babysitter.api import marketplaces, plugin_checks, plugin_upkeep, plugins
from support import faults
from support.furnished import succeed
from support.marketplaces import Market, install, read_lock, update, versions
from support.paths import SAMPLES
from support.repos import skill, tree_bytes, write_files


def state():
    """All that the files say together."""
    status, events = plugin_upkeep.status(), plugin_upkeep.history()["events"]
    pending = [(change["plugin"], change["action"]) for change in status["pending"]]
    return versions(), pending, [market["name"] for market in marketplaces.list_marketplaces()], len(events)


def set_up(command, market, user):
    """Bring the project to just before `command`, and return its arguments."""
    if command == "add-marketplace":
        other = Market(market.path.with_name("other"))
        other.publish("beta")
        return [other.url]
    if command in ("install", "update-registry"):
        market.publish("tidy", files={"SKILL.md": skill("tidy", "Tidy")}, instructions=False)
        market.publish("app", dependencies={"tidy": "*", "alpha": "*"})
        if command == "update-registry":
            plugins.install(plugin_name="app")
        return ["app", "--harness", "claude"] if command == "install" else ["app"]
    folder = install("alpha")["packageDir"]
    market.publish("alpha", "2.0.0")
    if command == "rollback":
        update("alpha")
    if command == "sync":
        shutil.rmtree(Path(folder).parents[2])
    if command == "gc":
        plugin_checks.audit_plugin(plugin_name="alpha", plugin_version="2.0.0")
    return {"remove-marketplace": ["team"], "update-marketplace": [], "sync": [], "gc": []}.get(command, ["alpha"])


COMMANDS = ["add-marketplace", "update-marketplace", "remove-marketplace", "install", "update-registry", "update"]
COMMANDS += ["rollback", "uninstall", "remove-from-registry", "sync", "gc"]
CASES = [
    (command, fault)
    for row, command in enumerate(COMMANDS)
    for column, fault in enumerate(faults.FAULTS)
    if faults.SOAK or column == row % len(faults.FAULTS) or (command, fault) == ("update-registry", "kill")
]


@pytest.mark.parametrize(("command", "fault"), CASES)
def test_an_interrupted_command_leaves_the_old_state_or_the_new_and_can_be_repeated(user, market, command, fault):
    arguments = [f"plugin:{command}", *set_up(command, market, user)]
    old, new = state(), None
    for done in faults.interruptions(user, *arguments, fault=fault):
        left = state()
        succeed(*arguments)
        new = new or state()
        assert state() == new and left in (old, new) and (done.returncode or left == new)
        assert plugin_upkeep.verify()["findings"] == []
        assert {path.name for path in (user.project / ".a5c").iterdir()} <= {"plugins.lock", "plugin-registry.json"}


@pytest.mark.parametrize("fault", faults.FAULTS if faults.SOAK else ["kill"])
@pytest.mark.parametrize(("prepared", "confirmed"), [("project", "global"), ("global", "project")])
def test_a_confirmation_in_the_other_scope_moves_both_or_neither(user, market, monkeypatch, prepared, confirmed, fault):
    monkeypatch.setattr(faults, "SOAK", True)  # The step between the two scopes must not be skipped.
    plugins.install(plugin_name="alpha", scope=prepared)

    def both():
        events = plugin_upkeep.history(plugin_name="alpha", scope=prepared)["events"]
        return versions(confirmed), len(plugin_upkeep.status(scope=prepared)["pending"]), len(events)

    old, new = ({}, 1, 1), ({"alpha": "1.0.0"}, 0, 2)
    for _ in faults.interruptions(user, "plugin:update-registry", "alpha", f"--{confirmed}", fault=fault):
        left = both()
        plugin_upkeep.sync(scope=prepared)
        assert left in (old, new) and both() == left
        plugins.update_registry(plugin_name="alpha", scope=confirmed)
        assert both() == new


def test_a_change_that_was_cut_off_is_finished_on_top_of_a_pulled_lock(user, market):
    market.publish("beta")
    before = tree_bytes(user.project)
    install("alpha")
    [*_, change] = sorted(user.state.glob("plugin-state/*/history/*"))
    change.rename(change.parent.with_name("change.json"))
    (user.project / ".a5c/plugin-registry.json").unlink()
    lock = json.loads(before[".a5c/plugins.lock"])
    lock["marketplaces"]["pulled"] = lock["marketplaces"]["team"] | {"ref": "main"}
    write_files(user.project, {".a5c/plugins.lock": lock})
    assert versions() == {"alpha": "1.0.0"}
    plugin_upkeep.sync()
    assert set(read_lock(user.project)["marketplaces"]) == {"team", "pulled"} and plugin_upkeep.verify()["ok"]
    assert list(read_lock(user.project)["plugins"]) == ["alpha"]


def test_every_acknowledged_write_of_a_race_is_kept(user, tmp_path):
    names = [f"plugin{number}" for number in range(64 if faults.SOAK else 16)]
    market = Market(tmp_path / "shop")
    market.publish("first")
    market.add(scope="global")
    for name in names:
        market.stage(name, files={"SKILL.md": skill(name, name)}, instructions=False)
    market.commit()
    scopes = {name: ("project", "global")[number % 4 == 0] for number, name in enumerate(names)}
    finished = user.race([["plugin:install", name, f"--{scopes[name]}"] for name in names] + [["plugin:gc"]])
    assert [done.stderr for done in finished if done.returncode] == []
    for scope, folder in (("project", user.project), ("global", user.home)):
        expected = {name for name in names if scopes[name] == scope}
        registry = json.loads((folder / ".a5c/plugin-registry.json").read_text())
        assert set(registry["plugins"]) == set(read_lock(folder)["plugins"]) == expected
        assert {event["plugin"] for event in plugin_upkeep.history(scope=scope)["events"]} - {None} == expected
        assert plugin_upkeep.verify(scope=scope)["ok"]


DAMAGE = {
    "cut": lambda data: data[: len(data) // 2],
    "empty": lambda _: b"",
    "list": lambda _: b"[]",
    "bare": lambda _: b"{}",
}


def state_file(user, name):
    return next(iter([*user.project.glob(f".a5c/{name}"), *user.state.glob(f"plugin-state/*/{name}")]))


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["plugins.lock", "plugin-registry.json", "state.json"])
def test_a_damaged_file_is_named_with_a_repair_that_works(user, market, refused, name, damage):
    install("alpha")
    file = state_file(user, name)
    file.write_bytes(damaged := DAMAGE[damage](file.read_bytes()))
    with refused("damaged_state") as caught:
        market.add()
        plugins.install(plugin_name="alpha")
    assert str(file) in caught.value.message and file.read_bytes() == damaged
    subprocess.run(re.search(r"`(mv .*?)`", caught.value.hint)[1], shell=True, check=True)
    market.add()
    plugin_upkeep.sync()
    assert versions() == {"alpha": "1.0.0"} and plugin_upkeep.verify()["ok"]
    assert file.with_name(f"{name}.damaged").read_bytes() == damaged


@pytest.mark.parametrize(
    ("name", "newer"),
    [
        ("plugins.lock", {"version": 2}),
        ("state.json", {"version": 2}),
        ("plugin-registry.json", {"schemaVersion": "v2"}),
    ],
)
def test_a_newer_format_is_refused_and_left_alone(user, market, refused, name, newer):
    install("alpha")
    file = state_file(user, name)
    file.write_text(text := json.dumps(json.loads(file.read_text()) | newer))
    with refused("newer_format"):
        plugins.remove_from_registry(plugin_name="alpha")
    assert file.read_text() == text


def test_one_bad_entry_blocks_no_other_and_is_mended_by_adding_it_again(user, market, tmp_path, caplog):
    others = [Market(tmp_path / name) for name in ("second", "third")]
    for other in others:
        other.publish(f"{other.name}-tool")
    others[0].add()
    install("second-tool")
    lock = read_lock(user.project)
    del lock["marketplaces"]["second"]["url"], lock["plugins"]["second-tool"]["integrity"]
    write_files(user.project, {".a5c/plugins.lock": lock})
    others[1].add()
    install("alpha")
    assert "plugins.lock: the entry 'second' is damaged: url is missing" in caplog.text
    assert read_lock(user.project)["plugins"]["second-tool"] == lock["plugins"]["second-tool"]
    others[0].add()
    install("second-tool")
    assert plugin_upkeep.verify()["ok"]


def test_unknown_fields_survive_a_rewrite(user, market):
    install("alpha")
    files = [state_file(user, name) for name in ("plugins.lock", "plugin-registry.json", "state.json")]
    for file in files:
        content = json.loads(file.read_text()) | {"later": 1}
        for entry in (*content.get("plugins", {}).values(), *content.get("marketplaces", {}).values()):
            entry["later"] = 1
        file.write_text(json.dumps(content))
    market.publish("alpha", "1.1.0")
    update("alpha", marketplace_branch="main")
    assert [file.read_text().count('"later"') for file in files[:2]] == [3, 2] and json.loads(files[2].read_text())[
        "later"
    ]


@pytest.mark.parametrize(
    "part", ["notes/*", "packages/*/.listing.json", "repositories/*/config", "repositories/*/HEAD"]
)
@pytest.mark.parametrize("content", [b"", b'["x", {}]'])
def test_the_store_mends_itself(user, market, part, content):
    market.publish("beta")
    install("alpha")
    for file in user.state.glob(f"plugin-store/*/{part}"):
        file.write_bytes(content)
    assert marketplaces.list_plugins()["count"] == 2
    assert plugins.configure(plugin_name="alpha")["instructions"] and install("beta")["instructions"]


def test_a_damaged_repository_is_named_with_a_repair_that_works(user, market, refused):
    for pack in user.state.glob("plugin-store/*/repositories/*/objects/pack/*.pack"):
        pack.unlink()
    with refused("damaged_state") as caught:
        plugins.install(plugin_name="alpha")
    subprocess.run(re.search(r"`(mv .*?)`", caught.value.hint)[1], shell=True, check=True)
    assert install("alpha")["instructions"] == "Install alpha 1.0.0.\n"


def test_the_locks_of_a_killed_git_block_nobody(user, market):
    commit = market.publish("alpha", "1.1.0")
    [repository] = user.state.glob("plugin-store/*/repositories/*")
    write_files(repository, {"shallow.lock": "", "config.lock": "", f"refs/pins/{commit}.lock": ""})
    assert not install("alpha")["stale"]


def test_files_of_the_first_format_open(user, market):
    local = next(user.state.glob("plugin-state/*/project.json")).parent
    shutil.copy(SAMPLES / "plugins-lock" / "v1.json", user.project / ".a5c/plugins.lock")
    shutil.copy(SAMPLES / "plugin-registry" / "v1.json", user.project / ".a5c/plugin-registry.json")
    shutil.copy(SAMPLES / "plugin-state" / "state-v1.json", local / "state.json")
    shutil.copy(SAMPLES / "plugin-state" / "change-v1.json", local / "history" / "9.json")
    installed, pending, markets, _ = state()
    assert (installed, pending, markets) == ({"alpha": "1.1.0"}, [("beta", "install")], ["team"])
    assert plugin_upkeep.history(limit=1)["events"][0]["toVersion"] == "1.1.0"
    shutil.copy(SAMPLES / "plugin-state" / "project-v1.json", local / "project.json")
    assert plugin_upkeep.gc()["missingProjects"] == ["/projects/shop"]


def test_a_contents_hash_never_changes(market):
    pinned = json.loads((SAMPLES / "plugins-lock" / "v1.json").read_text())["plugins"]["alpha"]
    market.publish("alpha", "1.1.0")
    assert install("alpha")["integrity"] == pinned["integrity"]


@pytest.mark.parametrize(
    ("arguments", "also_absent"),
    [
        ("plugin:list-installed", {"babysitter.core.git.run"}),
        ("plugin:list-plugins", {"babysitter.core.git.run"}),
        ("plugin:install alpha --offline", {"babysitter.core.git.run"}),
        ("plugin:install alpha", set()),
        ("plugin:sync", {"babysitter.core.git.run"}),
    ],
)
def test_the_usual_commands_import_nothing_heavy(user, market, arguments, also_absent):
    plugins.install(plugin_name="alpha")
    plugin_upkeep.rollback(plugin_name="alpha")
    done = user.run(*arguments.split(), command=[sys.executable, "-X", "importtime", "-P", "-m", "babysitter.cli"])
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "babysitter.marketplace.state.scope" in imported
    assert imported.isdisjoint({"pydantic", "git", "yaml", "nodesemver", "resolvelib", "rich", *also_absent})


def test_confirming_reads_no_marketplace_and_uninstalling_needs_no_resolver(user, market):
    plugins.install(plugin_name="alpha")
    for command, package in [
        ("update-registry", "catalogs"),
        ("uninstall", "resolve"),
        ("remove-from-registry", "catalogs"),
    ]:
        program = [sys.executable, "-X", "importtime", "-P", "-m", "babysitter.cli"]
        done = user.run(f"plugin:{command}", "alpha", "--marketplace-name", "team", command=program)
        assert done.returncode == 0 and "babysitter.marketplace.state" in done.stderr
        assert f"babysitter.marketplace.{package}" not in done.stderr, command
