import json
import os
import shutil
from pathlib import Path

import pytest

from babysitter.api import libraries, plugin_upkeep, runs, skills
from babysitter.api.cleanup import gc
from babysitter.api.library_pins import pin
from babysitter.core.workspace import workspace
from babysitter.discovery.index.open import index_health
from babysitter.library.pins import read_pins
from support.faults import interruptions
from support.libraries import CHANGES, FIRST, SECOND, failure
from support.marketplaces import Market, install, read_lock
from support.repos import Repo, git, process, skill, write_files


def processes():
    return {found["id"] for found in skills.discover(kind="process")["processes"]}


def test_a_pin_holds_this_project_only_until_it_is_updated(user, tmp_path):
    remote = Repo(user.default_repo, FIRST)
    libraries.active(session_id="early")
    first = pin()["revision"]
    second = remote.commit(SECOND)
    libraries.update()
    assert not pin()["applied"] and read_lock(user.project)["library"]["commit"] == first
    assert processes() == {"deploy.js", "old/backup.js"}
    assert libraries.active(session_id="early")["binding"]["revision"] == first
    runs.create_run(entry="old/backup.js", run_id="before")
    with workspace(write_files(tmp_path / "other", {".a5c/note": ""})):
        assert processes() == {"deploy.js", "new/audit.js"}
    assert failure(libraries.update, dir=libraries.active()["binding"]["dir"]).code == "library_pinned"

    checked = pin(update=True, check=True)
    assert (checked["changes"], checked["applied"], read_pins()[None]["commit"]) == (CHANGES, False, first)
    assert "removed  old/backup.js" in user.run("process-library:pin", "--update").stdout
    assert read_pins()[None]["commit"] == second and processes() == {"deploy.js", "new/audit.js"}
    assert libraries.active(run_id="before")["binding"]["revision"] == first
    pin(remove=True)
    assert read_lock(user.project) == {"version": 1, "marketplaces": {}, "plugins": {}}


def test_a_pin_is_indexed_at_once_and_shares_the_clone_s_index(cloned):
    own, pinned = (index_health(folder) for folder in (cloned.library, pin()["libraryDir"]))
    assert pinned["counts"] == own["counts"]
    assert sorted(os.listdir(pinned["dir"])) == sorted(os.listdir(own["dir"]))


def test_gc_frees_a_pinned_clone_only_once_nothing_can_need_it(user, tmp_path):
    remote, project = Repo(user.default_repo, FIRST), Repo(tmp_path / "team", {".a5c/note": ""})
    libraries.clone()
    with workspace(project.path):
        old = Path(pin()["libraryDir"])
        project.commit()
        remote.commit(SECOND)
        new = Path(pin(update=True)["libraryDir"])

    def frees_old(**options):
        return str(old.parent) in gc(dry_run=True, **options)["removed"]

    assert not frees_old()  # The branch still pins it.
    project.commit()
    assert frees_old()
    project.path.rename(tmp_path / "moved")
    assert not frees_old() and frees_old(force=True)
    (tmp_path / "moved").rename(project.path)
    write_files(old, {"mine.txt": "mine"})
    assert not frees_old(force=True)
    write_files(old, {"mine.txt": None})
    libraries.use(dir=old, session_id="s", state_dir=tmp_path / "state")
    assert not frees_old()
    libraries.use(dir=new, session_id="s", state_dir=tmp_path / "state")
    gc()
    assert list(old.parent.parent.iterdir()) == [new.parent]


def test_a_second_checkout_with_an_empty_home_gets_the_same_library_plugins_and_policy(user, tmp_path):
    main, shop = Repo(tmp_path / "team/main", FIRST), Market(tmp_path / "team/shop")
    extra = Repo(tmp_path / "team/extra", {"triage.js": process("triage", "Sort the issues")})
    shop.publish("notes", files={"skills/notes/SKILL.md": skill("notes", "Take notes")}, instructions=False)
    policy = {"allowSources": [f"{tmp_path.as_uri()}/team/*"], "neverAutoApprove": ["deploy.*"]}
    project = Repo(user.project, {".a5c/policy.json": policy, ".gitignore": ".claude\n"})
    libraries.clone(repo=main.url)
    libraries.add("extra", repo=extra.url)
    revisions = [pin()["revision"], pin("extra")["revision"]]
    shop.add()
    install("notes", harness=["claude-code"])
    shutil.rmtree(user.project / ".claude")
    project.commit()
    main.commit(SECOND)
    extra.commit({"triage.js": None, "other.js": process("other", "Something else")})
    shop.publish("notes", "2.0.0", instructions=False)

    git(tmp_path, "clone", "--quiet", project.url, "mate")
    (tmp_path / "empty").mkdir()
    mate = {"cwd": tmp_path / "mate", "env": {"HOME": tmp_path / "empty"}}
    assert user.error("run:create", "--entry", "deploy.js", **mate)["error"] == "library_not_synced"
    synced = user.json("plugin:sync", "--frozen", **mate)
    assert [library["revision"] for library in synced["libraries"]] == revisions
    assert [plugin["version"] for plugin in synced["plugins"]] == ["1.0.0"]
    assert (tmp_path / "mate/.claude/skills/notes/SKILL.md").is_file()
    found = user.json("skill:discover", "--kind", "process", **mate)["processes"]
    assert {entry["name"] for entry in found} == {"deploy", "backup", "triage"}
    outsider = Repo(tmp_path / "outsider", FIRST)
    assert "allowSources" in user.error("process-library:add", "x", "--repo", outsider.url, **mate)["message"]
    assert "neverAutoApprove" in user.json("breakpoint:should-auto-approve", "deploy.live", **mate)["reason"]
    assert git(tmp_path / "mate", "status", "--porcelain") == ""


def test_what_the_team_could_not_get_is_not_pinned(user, tmp_path):
    assert failure(pin).code == "no_library"
    libraries.add("plain", repo=str(write_files(tmp_path / "plain", FIRST)))
    assert failure(pin, "plain").code == "not_a_clone"
    Repo(user.default_repo, FIRST)
    git(libraries.clone()["dir"], "commit", "--allow-empty", "--message", "Not pushed")
    assert "Push that commit" in failure(pin).hint
    assert failure(pin, update=True).code == "not_pinned" and not read_pins()


def test_an_edited_pinned_clone_is_reported(user):
    Repo(user.default_repo, FIRST)
    libraries.clone()
    write_files(Path(pin()["libraryDir"]), {"deploy.js": "changed"})
    assert failure(plugin_upkeep.sync).code == "library_edited"
    assert [found["code"] for found in plugin_upkeep.verify()["findings"]] == ["library_edited"]


def test_the_stored_form_opens_and_a_damaged_one_refuses(user):
    sample = Path(__file__).parents[1] / "formats/plugins-lock/v1-libraries.json"
    shutil.copy(sample, user.project / ".a5c/plugins.lock")
    listed = libraries.list_libraries()["libraries"]
    assert [(each["name"], each["pinned"], each["exists"]) for each in listed] == [
        (None, True, False),
        ("extra", True, False),
    ]
    lock = json.loads(sample.read_bytes())
    lock["library"]["path"] = "../../.."
    for content in (lock, b"<<<<<<< HEAD\n" + sample.read_bytes()):
        write_files(user.project, {".a5c/plugins.lock": content})
        assert failure(processes).code == "damaged_state"


@pytest.mark.parametrize("rest", ["", '{"version": 1, "lib'])
def test_a_lock_that_was_cut_off_stops_a_run_and_warns_a_search(user, rest):
    write_files(user.project, {".a5c/plugins.lock": rest})
    create = ("run:create", "--entry", "bug-hunt", "--prompt", "It crashes")
    assert user.error(*create)["error"] == "damaged_state"
    assert "plugins.lock" in user.run("skill:discover", "bug").stderr
    write_files(user.project, {".a5c/plugins.lock": "<<<<<<< ours\n{}\n=======\n{}\n>>>>>>> theirs\n"})
    assert user.json(*create)["runId"]


def test_a_killed_pin_can_be_repeated(user):
    Repo(user.default_repo, FIRST)
    libraries.clone()
    pin()
    pin(remove=True)
    for _ in interruptions(user, "process-library:pin"):
        assert pin()["revision"] == read_pins()[None]["commit"]
