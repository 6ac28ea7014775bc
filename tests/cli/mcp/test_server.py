import json
import signal
import sys
import tomllib
from pathlib import Path

import psutil
import pytest

pytest.importorskip("mcp")

from babysitter.api import libraries, sessions
from babysitter.cli.catalog import all_operations
from babysitter.cli.mcp.server import TOOLS
from support.marketplaces import Market, versions
from support.mcp_client import connected, outcome
from support.paths import ROOT
from support.repos import Repo, skill
from support.runs import Driven, js, py
from support.user import finish

ONE_TASK = "console.log('noise'); return { got: await ctx.task(work, { n: inputs.n }) };"
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


@pytest.fixture
def call():
    with connected() as connection:
        yield connection


def test_every_tool_is_described_annotated_and_documented(call):
    listed, page = call.tools(), (ROOT / "docs" / "reference" / "mcp-tools.md").read_text("utf-8")
    assert list(listed) == list(TOOLS) and call.client.server_info.name == "babysitter"
    for name, tool in listed.items():
        schema = tool.input_schema
        assert tool.description.endswith(".") and f"`{name}`" in page
        assert all(field["description"] and field["type"] for field in schema["properties"].values()), name
    assert {operation.name for operation in all_operations() if operation.for_agents} <= {
        tool.operation.name for tool in TOOLS.values()
    }
    assert sum(len(tool.model_dump_json(by_alias=True, exclude_none=True)) for tool in listed.values()) < 28 * 1024
    assert listed["skill_discover"].annotations.read_only_hint
    assert listed["plugin_uninstall"].annotations.destructive_hint
    assert not listed["run_create"].annotations.read_only_hint


def test_a_whole_run(user, call):
    run_id = call("run_create", processId="demo", entrypoint=js(ONE_TASK) + "#process", inputs='{"n": "é"}')["runId"]
    assert call("run_status", runId=run_id)["state"] == "created"
    waiting = call("run_iterate", runId=run_id)
    [action] = waiting["nextActions"]
    assert "noise" in waiting["notes"]
    task = {"runId": run_id, "effectId": action["effectId"]}
    status = call("run_status", runId=run_id)
    assert (status["processId"], status["state"], status["pendingByKind"]) == ("demo", "waiting", {"agent": 1})
    assert [effect["effectId"] for effect in status["pendingEffects"]] == [action["effectId"]]
    assert call("task_show", **task)["task"]["inputs"] == {"n": "é"}

    assert call.error("task_post", **task, status="ok", value="{")["code"] == "invalid_json"
    assert call("task_post", **task, status="ok", value='"done"')["resultRef"]
    assert call.error("task_post", **task, status="ok", value="1")["hint"]
    assert call("run_status", runId=run_id)["state"] == "running"
    assert call("task_list", runId=run_id, pendingOnly=True) == {
        "total": 1,
        "showing": 0,
        "pendingCount": 0,
        "tasks": [],
    }
    assert call("task_show", **task)["effect"]["status"] == "resolved"

    ended = call("run_iterate", runId=run_id)
    assert ended["output"] == {"got": "done"}
    assert ended["completionProof"] == user.json("run:status", run_id)["completionProof"]
    events = call("run_events", runId=run_id, reverse=True, limit=1)
    assert (events["total"], events["showing"], events["events"][0]["type"]) == (4, 1, "RUN_COMPLETED")
    assert call("run_events", runId=run_id, filterType="effect_requested")["matching"] == 1
    assert call("run_rebuild_state", runId=run_id)["stateVersion"] == 4


def test_errors_and_cancellations_reach_the_process(call):
    entry = py("""
        outcomes = await asyncio.gather(*(ctx.task(work, {"n": n}) for n in range(3)), return_exceptions=True)
        return list(map(str, outcomes))
    """)
    run = {"runId": call("run_create", entrypoint=entry, runsDir="elsewhere")["runId"], "runsDir": "elsewhere"}
    first, second, third = (action["effectId"] for action in call("run_iterate", **run)["nextActions"])
    call("task_post", **run, effectId=first, status="error", error='{"name": "Error", "message": "no disk"}')
    call("task_cancel", **run, effectId=second, reason="not needed")
    call("task_post", **run, effectId=third, status="ok", value={"as": "object"})
    assert call("run_iterate", **run)["output"] == [
        "no disk",
        "Task work was cancelled: not needed",
        "{'as': 'object'}",
    ]


def test_sessions_are_bound_only_when_named(monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "stale")
    with connected() as call:
        one, two = (call("run_create", entrypoint=js(ONE_TASK))["runId"] for _ in range(2))
        assert not sessions.session_state(session_id="stale")["found"]
        session = {"sessionId": "s1", "stateDir": "sessions"}
        assert call("session_init", **session, maxIterations=7)["maxIterations"] == 7
        call("session_associate", **session, runId=one)
        assert call.error("session_associate", **session, runId=two)["existingRunId"] == one
        call("session_resume", **session, runId=two)
        assert call("session_state", **session)["state"]["runId"] == two
        bound = call("run_create", entrypoint="process.js", sessionId="s2")["runId"]
        assert call("session_state", sessionId="s2")["state"]["runId"] == bound


def test_search_gives_what_the_command_gives_and_notices_edits(user, call):
    assert "bundled library" in call("skill_discover", query="review")["notes"][0]
    files = {f"library/skills/s{n}/SKILL.md": skill(f"s{n}", f"Handles topic number {n}") for n in range(520)}
    Repo(user.default_repo, files | {"library/skills/tide/SKILL.md": skill("tide", "Predicts tides")})
    library = Path(libraries.clone()["dir"]) / "library"
    for _ in range(3):
        found = call("skill_discover", query="tides", kind="skill", limit=1)
    assert found == user.json("skill:discover", "tides", "--kind", "skill", "--limit", 1)
    assert call("skill_discover", query=["tides", "zzzqqq"], kind="skill", limit=1)["skills"] == found["skills"]
    assert call("skill_show", id=found["skills"][0]["id"]) == user.json("skill:show", "tide")

    (library / "skills/s7/SKILL.md").write_text(skill("s7", "Counts walruses"))
    assert [item["name"] for item in call("skill_discover", query="walruses")["skills"]] == ["s7"]
    (library / "skills/s7/SKILL.md").unlink()
    assert call("skill_discover", query="walruses")["skills"] == []
    assert call("health")["checks"] and call("configure_show")["values"]


def test_a_plugins_life(user, call, tmp_path):
    market, alpha = Market(tmp_path / "shop"), {"pluginName": "alpha"}
    market.publish("alpha")
    call("plugin_add_marketplace", marketplaceUrl=market.url)
    assert call("plugin_list")["count"] == len(call("plugin_list_marketplaces")["marketplaces"]) == 1
    assert call("plugin_audit", **alpha)["passed"]
    assert call("plugin_install", **alpha) == user.json("plugin:install", "alpha")
    assert call("plugin_status")["pending"][0]["plugin"] == "alpha"
    call("plugin_update_registry", **alpha)
    assert call("plugin_list_installed")["plugins"] == user.json("plugin:list-installed") != []
    assert call("plugin_configure", **alpha)["instructions"] == "Configure alpha 1.0.0.\n"

    market.publish("alpha", "1.1.0")
    call("plugin_update_marketplace")
    assert call("plugin_outdated")["plugins"][0]["latest"] == call("plugin_diff", **alpha)["toVersion"] == "1.1.0"
    moving = call("plugin_update", **alpha, run=True)
    effect_id = moving["run"]["nextActions"][0]["effectId"]
    call("task_post", runId=moving["runId"], effectId=effect_id, status="ok", value='{"success": true}')
    assert call("run_iterate", runId=moving["runId"])["status"] == "completed" and versions() == {"alpha": "1.1.0"}
    assert call("plugin_history", limit=1)["events"][0]["runId"] == moving["runId"]
    assert call("plugin_sync", frozen=True)["plugins"] and call("plugin_verify")["ok"]
    assert call("plugin_rollback", **alpha)["toVersion"] == "1.0.0"

    call("plugin_uninstall", **alpha)
    call("plugin_remove_from_registry", **alpha)
    assert call("plugin_remove_marketplace", marketplaceName="shop")["removed"] and versions() == {}


def test_bad_calls_say_what_is_wrong(call):
    for tool, arguments, code, words in [
        ("skill_discover", {"querry": "x"}, "usage_error", "Did you mean query?"),
        ("skill_discover", {"run_id": None}, "usage_error", "Did you mean runId"),
        ("skill_discover", {"kind": "recipe"}, "usage_error", "'process'"),
        ("skill_discover", {"limit": 0}, "usage_error", "limit"),
        ("skill_show", {"id": "a\0b"}, "usage_error", "NUL"),
        ("health", {"verbose": True}, "usage_error", "no arguments"),
        ("run_status", {}, "missing_argument", "runId"),
        ("run_status", {"runId": "nope"}, "RUN_NOT_FOUND", "nope"),
        ("run_create", {"entrypoint": js(ONE_TASK), "inputs": '"inputs.json"'}, "usage_error", "object"),
        ("run_stats", {}, "unknown_tool", "run_status"),
    ]:
        error = call.error(tool, **arguments)
        assert error["code"] == code and error["error"] == error["message"], error
        assert words in error["message"] + error["hint"], error
    assert call("skill_discover", query=None, includeRemote=None)["processes"]


def test_nothing_reads_the_servers_stdin(call):
    reader = js(ONE_TASK)
    run_id = call("run_create", entrypoint=reader)["runId"]
    task = {"runId": run_id, "effectId": call("run_iterate", runId=run_id)["nextActions"][0]["effectId"]}
    for name in ("-", "/dev/stdin"):
        assert call.error("task_post", **task, status="ok", value=name)["code"] == "invalid_json"
        assert call.error("run_create", entrypoint=reader, inputs=name)["code"] == "invalid_json"
        assert call.error("run_create", entrypoint=name)["code"] != "internal_error"
        assert call.error("skill_discover", processPath=name)["code"] != "internal_error"
    call("task_post", **task, status="error", error="-")
    assert call("run_iterate", runId=run_id)["error"]["message"] == "-"


def test_concurrent_calls_lose_nothing_and_keep_their_own_warnings(call, tmp_path):
    market = Market(tmp_path / "shop")
    names = [f"p{n}" for n in range(16)]
    for name in names:
        market.stage(name, files={"skills/a/SKILL.md": skill(name, "A skill")}, instructions=False)
    market.commit()
    market.add()
    entry = py('return await asyncio.gather(*(ctx.task(work, {"n": n}) for n in range(16)))')
    run_id = call("run_create", entrypoint=entry)["runId"]
    effects = [action["effectId"] for action in call("run_iterate", runId=run_id)["nextActions"]]
    posts, installs, searches = [], [], []
    for n, (name, effect) in enumerate(zip(names, effects, strict=True)):
        posts += [call.start("task_post", runId=run_id, effectId=effect, status="ok", value=str(n)) for _ in range(2)]
        installs.append(call.start("plugin_install", pluginName=name))
        searches.append(call.start("skill_discover", runId=f"missing-{name}-run"))
    assert [failed for failed, _ in map(outcome, posts)].count(False) == 16
    assert [body.get("status", body) for _, body in map(outcome, installs)] == ["installed"] * 16
    for name, (_, body) in zip(names, map(outcome, searches), strict=True):
        [warning] = body["warnings"]
        assert f"missing-{name}-run" in warning
    assert call("run_iterate", runId=run_id)["output"] == list(range(16)) and set(versions()) == set(names)


def say(server, method, params, number=None):
    message = {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": number} if number else {})
    print(json.dumps(message, ensure_ascii=False), file=server.stdin, flush=True)
    return number and json.loads(server.stdout.readline())


def test_the_script_speaks_the_older_handshake_and_only_protocol_in_any_locale(user):
    target = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["scripts"]["babysitter-mcp-server"]
    module, _, function = target.partition(":")
    script = [sys.executable, "-P", "-c", f"from {module} import {function}; {function}()"]
    server = user.start(command=script, env={"LC_ALL": "C", "PYTHONUTF8": 0, "PYTHONCOERCECLOCALE": 0})
    assert say(server, "initialize", HELLO, 1)["result"]["serverInfo"]["name"] == "babysitter"
    say(server, "notifications/initialized", {})
    arguments = {"entrypoint": js("", top="console.log('café'); console.error('thé');")}
    created = say(server, "tools/call", {"name": "run_create", "arguments": arguments}, 2)["result"]
    assert "café" in json.loads(created["content"][0]["text"])["notes"]
    done = finish(server)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_ends_it_quietly_with_its_hosts(user):
    server = user.start("mcp:serve")
    say(server, "initialize", HELLO, 1)
    say(server, "tools/call", {"name": "run_iterate", "arguments": {"runId": Driven(js(ONE_TASK)).id}}, 2)
    kept = psutil.Process(server.pid).children()
    server.send_signal(signal.SIGINT)
    assert server.wait(60) == -signal.SIGINT and finish(server).stderr == ""
    assert kept and not psutil.wait_procs(kept, 60)[1]


def test_without_the_extra_it_says_how_to_get_it(user):
    code = "import sys; sys.modules['mcp'] = None; from babysitter.cli.main import main; main()"
    done = user.run("mcp:serve", "--json", command=[sys.executable, "-P", "-c", code], stdin="")
    assert (done.returncode, done.stdout) == (1, "") and "'.[mcp]'" in done.stderr


def keys(value, path=""):
    """The path of each value, at any depth."""
    if isinstance(value, dict):
        return {found for key, item in value.items() for found in keys(item, f"{path}.{key}")}
    if isinstance(value, list):
        return {found for item in value for found in keys(item, f"{path}[]")}
    return {path}


def test_the_incumbents_arguments_and_result_keys_are_all_here(user, incumbent, call):
    (user.project / "node_modules").symlink_to(incumbent.parents[1])
    (user.project / "package.json").write_text('{"type": "module"}')
    entry = js("return await ctx.task(work, {});")

    def tour(call, name):
        results = {"create": call("run_create", processId="p", entrypoint=f"{entry}#process", inputs="{}", prompt="x")}
        run, session = {"runId": results["create"]["runId"]}, {"sessionId": name, "stateDir": "sessions"}
        results["waiting"] = call("run_iterate", **run)
        task = {**run, "effectId": results["waiting"]["nextActions"][0]["effectId"]}
        results["session_init"] = call("session_init", **session)
        results |= {tool: call(tool, **session, **run) for tool in ("session_associate", "session_resume")}
        results["session_state"] = call("session_state", **session)
        results["status"] = call("run_status", **run)
        results["post"] = call("task_post", **task, status="ok", value="1")
        results["show"] = call("task_show", **task)
        results["completed"] = call("run_iterate", **run)
        results |= {tool: call(tool, **run) for tool in ("task_list", "run_events", "run_rebuild_state")}
        results["error"] = call.error("run_status", runId="nope")
        return keys(results)

    with connected((str(incumbent), "mcp:serve"), mode="legacy") as theirs:
        ours = call.tools()
        for name, tool in theirs.tools().items():
            assert tool.input_schema["properties"].keys() <= TOOLS[name].parameters.keys(), name
            assert set(ours[name].input_schema.get("required", ())) <= set(tool.input_schema.get("required", ()))
        missing = tour(theirs, "theirs") - tour(call, "ours")
    assert not missing, "\n".join(sorted(missing))


def test_a_long_list_comes_in_pages_that_add_up_to_the_whole(user, call):
    names = [f"plugin-{number:03}" for number in range(300)]
    entries = [{"name": name, "source": "./", "description": "A long description. " * 20} for name in names]
    shop = Repo(user.home / "shop", {".claude-plugin/marketplace.json": {"name": "shop", "plugins": entries}})
    call("plugin_add_marketplace", marketplaceUrl=shop.url)
    pages = [call("plugin_list")]
    while "nextOffset" in pages[-1]:
        pages.append(call("plugin_list", offset=pages[-1]["nextOffset"]))
    assert len(pages) > 2 and max(len(json.dumps(page)) for page in pages) < 50_000
    assert [plugin["name"] for page in pages for plugin in page["plugins"]] == names


def test_this_projects_runs_are_listed_in_pages(call, user):
    ids = [user.json("run:create", "--prompt", "word " * 4000)["runId"] for _ in range(3)]
    user.json("run:halt", ids[0])
    user.json("run:create", cwd=user.home)
    first = call("run_list")
    rest = call("run_list", offset=first["nextOffset"])
    assert [run["runId"] for run in first["runs"] + rest["runs"]] == ids[::-1]
    assert (call("run_list", openOnly=True)["count"], call("run_list", allProjects=True)["count"]) == (2, 4)


def test_a_brief_step_is_one_call(call):
    created = call("run_create", entrypoint=js(ONE_TASK), next=True, brief=True)
    [action] = created["next"]["nextActions"]
    assert "metadata" not in created["next"]
    posted = call("task_post", runId=created["runId"], effectId=action["effectId"], status="ok", value="1", next=True)
    assert posted["next"]["output"] == {"got": 1}
