"""The replay rules, in both languages."""

import shutil
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from babysitter.api import runs, tasks
from babysitter.core.errors import BabysitterError
from support import faults
from support.runs import Driven, js, py

BRANCHES = {
    "parallel.all": lambda: js("""
        const branch = async (name) => [await ctx.task(work, {n: name + 1}), await ctx.task(work, {n: name + 2})];
        return ctx.parallel.all([() => branch('A'), () => branch('B')]);"""),
    "Promise.all": lambda: js("""
        const branch = async (name) => [await ctx.task(work, {n: name + 1}), await ctx.task(work, {n: name + 2})];
        return Promise.all([branch('A'), branch('B')]);"""),
    "parallel.map": lambda: py("""
        async def branch(name):
            return [await ctx.task(work, {"n": name + "1"}), await ctx.task(work, {"n": name + "2"})]
        return await ctx.parallel.map("AB", branch)"""),
    "TaskGroup": lambda: py("""
        async def branch(name):
            return [await ctx.task(work, {"n": name + step}) for step in "12"]
        async with asyncio.TaskGroup() as group:
            both = [group.create_task(branch(name)) for name in "AB"]
        return [done.result() for done in both]"""),
    "gather": lambda: py("""
        async def branch(name):
            return [await ctx.task(work, {"n": name + "1"}), await ctx.task(work, {"n": name + "2"})]
        return await asyncio.gather(branch("A"), branch("B"))"""),
}


@pytest.mark.parametrize("form", BRANCHES)
def test_any_order_of_posts_gives_the_same_output_and_step_ids(form):
    entry, step_ids = BRANCHES[form](), set()

    @settings(max_examples=25 if faults.SOAK else 3, suppress_health_check=list(HealthCheck))
    @given(st.randoms(use_true_random=True))
    def check(chance):
        run = Driven(entry)
        while (result := run.iterate())["status"] == "waiting":
            for action in chance.sample(result["nextActions"], chance.randint(1, result["count"])):
                run.post(action)
        assert result["output"] == [["did A1", "did A2"], ["did B1", "did B2"]]
        step_ids.add(tuple(sorted(task["stepId"] for task in tasks.list_tasks(run.dir)["tasks"])))

    check()
    assert [len(ids) for ids in step_ids] == [4]


def test_identical_calls_stay_with_the_branch_that_made_them():
    run = Driven(
        js("""const branch = async (n) => (await ctx.task(work, {n}), ctx.task(work, {n: 'same'}));
              return Promise.all([branch('A'), branch('B')]);""")
    )
    first = run.asked()
    run.post(first["B"])
    run.post(run.asked()["same"], "for B")
    run.post(first["A"])
    run.post(run.asked()["same"], "for A")
    assert run.output() == ["for A", "for B"]


@pytest.mark.parametrize("winner", ["A", "B"])
@pytest.mark.parametrize("language", ["js", "py"])
def test_the_first_post_wins_a_race_on_every_replay(language, winner):
    run = Driven(
        js("""const first = await Promise.race([ctx.task(work, {n: 'A'}), ctx.task(work, {n: 'B'})]);
              return [first, await ctx.task(work, {n: 'next'})];""")
        if language == "js"
        else py("""
            done, _ = await asyncio.wait([ctx.task(work, {"n": n}) for n in "AB"], return_when=asyncio.FIRST_COMPLETED)
            return [done.pop().result(), await ctx.task(work, {"n": "next"})]""")
    )
    run.post(run.asked()[winner])
    assert run.output() == [f"did {winner}", "did next"]


def test_the_loser_of_a_race_is_cancelled_when_the_run_completes():
    run = Driven(js("return Promise.race([ctx.task(work, {n: 1}), ctx.sleepUntil(+ctx.now() + 1e7)]);"))
    waiting = run.iterate()
    assert waiting["reason"] == "mixed-pending:agent,sleep" and waiting["until"] > time.time() * 1000
    run.post(waiting["nextActions"][0])
    assert run.iterate()["output"] == "did 1"
    assert [task["status"] for task in tasks.list_tasks(run.dir)["tasks"]] == ["resolved_ok", "cancelled"]


@pytest.mark.parametrize(
    "write",
    [
        lambda: js("try { await ctx.task(work, {n: 1}); } catch { return 'skipped'; } return 'done';"),
        lambda: js("await Promise.allSettled([ctx.task(work, {n: 1})]); return 'done';"),
        lambda: js("[1].forEach(async (n) => { await ctx.task(work, {n}); }); return 'done';"),
        lambda: py("try:\n  await ctx.task(work, {'n': 1})\nexcept BaseException:\n  return 'skipped'\nreturn 'done'"),
        lambda: py("ctx.task(work, {'n': 1})\nreturn 'done'"),
    ],
)
def test_neither_a_catch_nor_a_missing_await_skips_a_task(write):
    run = Driven(write())
    assert run.actions() == run.actions()
    assert run.status()["completionProof"] is None
    assert run.output() == "done"


def test_parallel_throws_the_first_failure_by_position_whichever_was_posted_first():
    run = Driven(
        js("""try { await ctx.parallel.map(['A', 'B'], (n) => ctx.task(work, {n})); }
              catch (error) { return [error.name, error.message, error.data]; }""")
    )
    asked = run.asked()
    run.fail(asked["B"], "second")
    assert list(run.asked()) == ["A"]
    run.fail(asked["A"], {"name": "Broken", "message": "first", "data": {"code": 7}})
    assert run.output() == ["Broken", "first", {"code": 7}]


def test_max_concurrency_limits_open_tasks_and_keeps_empty_results():
    run = Driven(
        js("return ctx.parallel.map([1, 2, 3], async (n) => void await ctx.task(work, {n}), {maxConcurrency: 2});")
    )
    assert list(run.asked()) == [1, 2]
    assert run.output() == [None, None, None]


def test_a_changed_argument_never_gets_the_old_result():
    body = "return [await ctx.task(work, {n: '%s'}), await ctx.task(work, {n: 'z'})];"
    run = Driven(js(body % "a"))
    run.post(run.asked()["a"])
    stale = run.asked()["z"]
    js(body % "b")
    result = run.iterate()
    assert "has changed" in result["warnings"][0] and "asked for anew" in result["warnings"][1]
    with pytest.raises(BabysitterError, match="no longer asks"):
        run.post(stale)
    assert run.output() == ["did b", "did z"]


def test_reordered_and_inserted_calls_keep_their_own_results():
    body = "const out = []; for (const n of '%s') out.push(await ctx.task(work, {n})); return out;"
    run = Driven(js(body % "abc"))
    for n in "ab":
        run.post(run.asked()[n], f"first {n}")
    js(body % "bxa")
    assert run.output() == ["first b", "did x", "first a"]


def test_an_approval_does_not_cover_work_that_came_after_it():
    body = "await ctx.task(work, {n: %d}); const answer = await ctx.breakpoint({question: 'Ship?'});"
    body += "const {approved} = answer; await ctx.task(work, {n: 9}); return approved;"
    run = Driven(js(body % 1))
    run.post(run.actions()[0])
    run.post(run.actions()[0], {"approved": True})
    js(body % 2)
    run.post(run.asked()[2])
    run.post(run.actions()[0], {"approved": False})
    assert run.output() is False


def test_items_that_never_repeat_stop_a_loop_until_the_call_has_a_key():
    body = "for (const n of [String(globalThis.process.pid)]) return ctx.task(work, {n}%s);"
    run = Driven(js(body % ""))
    with pytest.raises(BabysitterError, match="no longer makes a call"):
        run.finish()
    js(body % ", {key: 'once'}")
    assert run.output().startswith("did ")


def test_time_and_chance_replay():
    run = Driven(
        js(
            """const start = [ctx.now(), new Date(), Date.now(), Math.random(), randomUUID(), crypto.randomUUID()];
               await ctx.task(work, {n: 1, start});
               return {start, later: ctx.now() > start[0], isDate: start[1] instanceof Date};""",
            top="import { randomUUID } from 'node:crypto';",
        )
    )
    (action,) = run.actions()
    start = action["taskDef"]["inputs"]["start"]
    assert start[0] == start[1] == run.events()[0]["recordedAt"] and start[4] != start[5]
    assert run.output() == {"start": start, "later": True, "isDate": True}
    assert len(run.events("EFFECT_REQUESTED")) == 1


def test_chance_and_the_order_of_sets_replay_in_python():
    run = Driven(py("import random\nawait ctx.task(work, [random.random(), *set('abcdefghijkl'), ctx.now()])"))
    assert run.actions() == run.actions()


def test_a_builder_does_not_disturb_what_replays():
    top = "const noisy = defineTask('noisy', (a, t) => (t.log('built'), {kind: 'agent', title: `${Math.random()}`}));"
    run = Driven(js("return Promise.all([ctx.task(noisy, {n: 1}), ctx.task(work, {n: Math.random()})]);", top=top))
    assert run.actions() == run.actions()


@pytest.mark.parametrize(
    "write",
    [
        lambda: js("await ctx.sleepUntil(new Date(+ctx.now() + 600)); return ctx.task(work, {n: 1});"),
        lambda: py("await ctx.sleep_until(ctx.now().timestamp() * 1000 + 600)\nreturn await ctx.task(work, {'n': 1})"),
    ],
)
def test_a_relative_sleep_is_one_effect_and_closes_when_due(write):
    run = Driven(write())
    time.sleep(max(0, run.iterate().get("until", 0) / 1000 - time.time()) + 0.01)
    assert run.output() == "did 1"
    assert [(task["kind"], task["status"]) for task in tasks.list_tasks(run.dir)["tasks"]] == [
        ("sleep", "resolved_ok"),
        ("agent", "resolved_ok"),
    ]


@pytest.mark.parametrize(
    "write",
    [
        lambda: js(
            """const slow = async () => { await wait(9); await readFile('process.js'); return ctx.task(work, {n: 2}); };
               return Promise.all([ctx.task(work, {n: 1}), slow()]);""",
            top="import { readFile } from 'fs/promises'; import { setTimeout as wait } from 'timers/promises';",
        ),
        lambda: py("""
            async def slow():
                await asyncio.sleep(0.03)
                await asyncio.to_thread(__import__("time").sleep, 0.03)
                return await ctx.task(work, {"n": 2})
            return await asyncio.gather(ctx.task(work, {"n": 1}), slow())"""),
    ],
)
def test_real_waiting_in_one_branch_is_seen_through(write):
    run = Driven(write())
    assert list(run.asked()) == [1, 2]
    assert run.output() == ["did 1", "did 2"]


@pytest.mark.parametrize(
    "write",
    [
        lambda: js("setInterval(() => {}, 50); return ctx.task(work, {n: 1});"),
        lambda: py("return await asyncio.wait_for(ctx.task(work, {'n': 1}), 3600)"),
    ],
)
def test_a_timer_left_running_does_not_hang_the_iteration(write):
    assert Driven(write()).output() == "did 1"


def test_a_subprocess_in_the_other_language_is_steps_of_the_same_run():
    js("return [await ctx.task(work, {n: inputs.n}), await ctx.task(work, {n: 'same'})];", "child.js")
    run = Driven(
        py("""
        both = await asyncio.gather(ctx.subprocess("child.js", {"n": "A"}), ctx.subprocess("child.js", {"n": "B"}))
        return [child["output"] for child in both] + [both[0]["runId"] == ctx.run_id]""")
    )
    assert list(run.asked()) == ["A", "B"]
    assert run.output() == [["did A", "did same"], ["did B", "did same"], True]
    assert len(run.events("EFFECT_REQUESTED")) == 4


def test_an_error_in_a_subprocess_reaches_its_caller():
    py("raise ValueError('no good')", "child.py")
    body = "try { await ctx.subprocess({processPath: 'child.py'}); } catch (e) { return [e.name, e.message]; }"
    assert Driven(js(body)).output() == ["ValueError", "no good"]


def test_a_process_that_starts_itself_is_stopped():
    with pytest.raises(BabysitterError, match="deep"):
        Driven(js("return ctx.subprocess({processPath: 'process.js'});")).iterate()


def test_a_moved_project_keeps_its_results(user, monkeypatch):
    monkeypatch.setenv("BABYSITTER_RUNS_SCOPE", "repo")
    run = Driven(js("return [await ctx.task(work, {n: 1, to: ctx.artifactsDir}), process.cwd()];"))
    run.post(run.actions()[0], "kept")
    moved = Path(shutil.copytree(user.project, user.project.with_name("moved é")))
    assert runs.iterate_run(moved / ".a5c" / "runs" / run.id)["output"] == ["kept", str(moved)]


def test_a_cancelled_python_call_is_withdrawn_and_the_next_one_keeps_its_own_result():
    run = Driven(
        py("""
        slow = ctx.task(work, {"n": "same"})
        await ctx.task(work, {"n": "quick"})
        slow.cancel()
        return await ctx.task(work, {"n": "same"})""")
    )
    first = run.asked()
    run.post(first["quick"])
    (second,) = run.actions()
    assert second["effectId"] != first["same"]["effectId"] and run.actions() == [second]
    assert run.output() == "did same"


def test_a_slow_builder_and_an_unawaited_write_are_waited_for():
    top = """import { writeFile } from 'fs/promises';
    const slow = defineTask('slow', () => new Promise((done) => setTimeout(done, 1200, {kind: 'agent'})));"""
    run = Driven(js("writeFile('out', await ctx.task(slow, {n: 1}));", top=top))
    assert len(run.actions()) == 1
    run.output()
    assert Path("out").read_text() == "did 1"


@pytest.mark.parametrize(
    ("attempt", "passes"),
    [
        ("ctx.sleepUntil(0).then(() => 'slept')", 1),
        ("ctx.task(() => { throw new Error('no'); }).catch((error) => error.message)", 2),
        ("ctx.sleepUntil('never').catch(() => 'no')", 2),
    ],
)
def test_a_call_that_needs_a_reply_among_recorded_calls_gets_it(attempt, passes):
    body = f"""fs.appendFileSync('passes', '.');
        await ctx.task(work, {{ n: 1 }});
        const n = await {attempt};
        return [await ctx.task(work, {{ n }}), await ctx.task(work, {{ n: 3 }})];"""
    run = Driven(js(body, top="import fs from 'fs';"))
    for _ in range(3):
        run.post(run.actions()[0])
    Path("passes").write_text("")
    assert run.iterate()["output"] == ["did slept" if passes == 1 else "did no", "did 3"]
    assert len(Path("passes").read_text()) == passes
