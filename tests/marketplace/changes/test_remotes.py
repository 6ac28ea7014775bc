import shutil

import pytest

from babysitter.api import marketplaces, plugin_upkeep, plugins
from support.marketplaces import Market, install, update, versions
from support.remotes import GitServer
from support.repos import git, tree_bytes


@pytest.fixture
def served(tmp_path, monkeypatch):
    market = Market(tmp_path / "served")
    market.publish("alpha")
    with GitServer(tmp_path) as market.server:
        market.url = market.server.url(market.repo)
        yield market


@pytest.mark.parametrize(("fault", "spared"), [("drop", 0), ("drop", 1), ("stall", 1), ("silent", 0)])
def test_a_broken_transfer_ends_with_its_cause_and_harms_nothing(user, served, fault, spared):
    served.add()
    install("alpha")
    served.publish("alpha", "2.0.0")
    served.server.fault, served.server.spare_packs = fault, spared
    error = user.error("plugin:update", "alpha", env={"BABYSITTER_GIT_STALL_TIMEOUT": 1})
    assert error["reason"].startswith("git_") and served.url in error["message"]
    assert marketplaces.list_plugins()["plugins"][0]["latestVersion"] == "1.0.0" and plugin_upkeep.verify()["ok"]
    served.server.fault = None
    assert update("alpha")["toVersion"] == "2.0.0"


@pytest.mark.parametrize("server", [{"filters": False}, {"protocol": 0, "filters": False}, {"protocol": 0}], ids=str)
def test_an_old_server_gives_old_versions_too(served, team_mate, server):
    vars(served.server).update(server)
    served.publish("alpha", "2.0.0")
    served.add()
    install("alpha", "1.0.0")
    team_mate()
    assert plugin_upkeep.sync()["plugins"][0]["version"] == "1.0.0"


def test_a_login_comes_from_git_and_is_never_stored_or_shown(user, served):
    served.server.login = ("someone", "s3cret")
    assert user.error("plugin:add-marketplace", served.url)["reason"] == "git_login"
    shown = user.run("plugin:add-marketplace", served.server.url(served.repo, served.server.login), "--verbose")
    assert shown.returncode == 0 and "s3cret" not in shown.stdout + shown.stderr
    assert not any(b"s3cret" in data for folder in (user.home, user.project) for data in tree_bytes(folder).values())

    helper = "!f() { echo username=someone; echo password=s3cret; }; f"
    git(user.home, "config", "--global", "credential.helper", helper)
    served.publish("alpha", "2.0.0")
    assert install("alpha")["version"] == "2.0.0"


@pytest.mark.parametrize(("files", "size"), [(1, 2**16), (1000, 1)], ids=["a large file", "a large repository"])
def test_much_else_beside_the_marketplace_is_not_fetched(user, tmp_path, files, size):
    market = Market(tmp_path / "large", manifest="market/marketplace.json")
    market.publish("alpha")
    market.repo.commit({f"other/{number}": str(number) * size for number in range(files)})
    if files > 1:
        # The transfer of small files never ends, as if the rest were still on its way.
        slow = 'f() { "$@"; case "$*" in *blob:limit*) sleep 60;; esac; }; f'
        git(user.home, "config", "--global", "uploadpack.packObjectsHook", slow)
    added = user.run("plugin:add-marketplace", market.repo.url, "--marketplace-path", "market")
    assert (added.returncode, added.stderr) == (0, "")
    install("alpha")
    [repository] = user.state.glob("plugin-store/*/repositories/*")
    assert market.repo.git("rev-parse", "HEAD:other/0") not in git(
        repository, "cat-file", "--batch-all-objects", "--batch-check"
    )
    assert not list(repository.glob("objects/pack/tmp_*"))


def test_a_check_that_finds_nothing_new_is_one_question(served):
    served.add()
    served.server.requests.clear()
    plugins.install(plugin_name="alpha")
    assert sum("info/refs" in path for path in served.server.requests) == 1


def test_a_failing_remote_is_asked_once_for_all_its_plugins(served):
    served.publish("beta")
    served.add()
    install("alpha")
    install("beta")
    served.server.login, served.server.requests = ("someone", "s3cret"), []
    assert len(plugin_upkeep.outdated()["failed"]) == 2 and len(served.server.requests) == 1


def rewrite_history(market):
    market.repo.git("checkout", "--quiet", "--orphan", "rewritten")
    market.publish("alpha", "2.0.0")
    market.repo.git("branch", "--move", "--force", "main")
    market.repo.git("reflog", "expire", "--expire=now", "--all")
    market.repo.git("gc", "--quiet", "--prune=now")


def test_after_a_force_push_the_store_still_has_the_pinned_version(market):
    folder = install("alpha")["packageDir"]
    rewrite_history(market)
    assert update("alpha")["toVersion"] == "2.0.0"
    shutil.rmtree(folder)
    assert plugin_upkeep.rollback(plugin_name="alpha")["packageDir"] == folder


def test_a_commit_that_is_gone_is_explained_and_an_update_is_the_way_out(market, team_mate, refused):
    market.publish("beta")
    install("alpha")
    install("beta")
    rewrite_history(market)
    team_mate()
    with refused("commit_gone") as caught:
        plugin_upkeep.sync()
    assert caught.value.details["failed"] == ["alpha"] and "plugin:update alpha" in caught.value.hint
    assert "Install alpha 2.0.0." in update("alpha")["instructions"] and plugin_upkeep.verify()["ok"]


def test_a_moved_tag_moves_no_pin_but_shows_as_an_update(market, team_mate):
    pinned = market.publish("alpha", "1.1.0", tag="alpha--v1.1.0")
    install("alpha", "~1.1.0")
    market.publish("alpha", "1.1.0", {"install.md": "Swapped."}, tag="alpha--v1.1.0")
    team_mate()
    assert plugin_upkeep.sync()["plugins"][0]["commit"] == pinned
    assert [plugin["reason"] for plugin in plugin_upkeep.outdated()["plugins"]] == ["content"]


def test_a_renamed_default_branch_is_followed(market):
    install("alpha")
    market.repo.git("branch", "--move", "trunk")
    market.publish("alpha", "1.1.0")
    update("alpha")
    assert versions() == {"alpha": "1.1.0"}
