"""The loop: what it runs when, how it ends, and that its journal replays."""

import json
import random
import sys
from pathlib import Path

import pytest

from babysitter.api import runs, tasks
from babysitter.api.runner import call_process, resume_run
from babysitter.journal.storage.events import append_event
from babysitter.journal.storage.following import FollowedRun
from support.driving import (
    call,
    is_gone,
    lines,
    open_effects,
    replayed_output,
    result_of,
    shell_process,
    start,
    until,
    waiting_for,
)
from support.furnished import call as command
from support.runs import Driven, js, py
from support.sessions import write_script

pytestmark = pytest.mark.usefixtures("stand_ins")


def test_a_chain_runs_on_one_host():
    body = """(await import('node:fs')).appendFileSync('hosts', 'started\\n');
    const said = [];
    for (let n = 0; n < 5; n++) { ctx.log(`step ${n}`); said.push((await run(`echo ${n}`)).stdout); }
    return said;"""
    result = call(body)
    assert result["output"] == [f"{n}\n" for n in range(5)]
    assert (result["status"], result["outcome"], result["iteration"]) == ("completed", "success", 6)
    assert result["tasks"] == {"ok": 5, "failed": 0, "open": 0}
    assert lines("hosts") == ["started"]
    [log] = Path.home().glob(".a5c/logs/**/process.log")
    assert [log.read_text().count(f"step {n}") for n in range(5)] == [1] * 5
    state = json.loads(Path(result["runDir"], "state/state.json").read_text())
    assert len(state["effectsByInvocation"]) == 5
    assert replayed_output() == result["output"]


def test_a_python_process_is_driven_too():
    top = 'sh = define_task("sh", lambda args, _: {"kind": "shell", "command": "echo " + args["words"].pop()})'
    body = """
    words = ["a", "b"]
    return [(await ctx.task(sh, {"words": words}))["stdout"] for _ in range(2)] + [inputs]"""
    result = call_process(process=py(body, top=top), run_id="r", prompt="Go")
    assert result["output"] == ["b\n", "b\n", {"prompt": "Go"}] == replayed_output()


def random_flow(chance, depth=0):
    """JavaScript for a value that depends on the order in which the answers arrive."""
    kind = chance.choice(["task"] if depth > 2 else ["task", "chain", "all", "race", "sleep", "caught"][depth == 0 :])
    if kind == "task":
        return f"run(`sleep 0.0{chance.randrange(4)}; echo ${{Math.random()}} ${{seen.length}}`).then(note)"
    if kind == "sleep":
        return f"ctx.sleepUntil(ctx.now().getTime() + {chance.randrange(60)}).then(() => note(+ctx.now()))"
    if kind == "caught":
        return "run('echo no', {outputSchema: {type: 'object'}}).catch((error) => note(error.name))"
    parts = [random_flow(chance, depth + 1) for _ in range(chance.randint(2, 3))]
    if kind == "chain":
        return f"(async () => [{', '.join(f'await {part}' for part in parts)}])()"
    return f"Promise.{kind}([{', '.join(parts)}])"


@pytest.mark.parametrize("seed", range(6))
def test_a_fresh_replay_reaches_the_same_end(seed):
    chance = random.Random(seed)
    flows = ", ".join(f"await {random_flow(chance)}" for _ in range(2))
    result = call(f"const seen = [], note = (value) => (seen.push(value), value);\nreturn [{flows}, seen];")
    assert result["status"] == "completed", result
    assert replayed_output() == result["output"]


def test_what_only_runs_once_does_not_steer_the_process():
    top = (
        """const sorting = defineTask('sorting', (args) => ({kind: 'shell', command: `echo ${args.names.sort()}`}));"""
    )
    body = "const names = ['b', 'a']; await ctx.task(sorting, {names}); await ctx.task(sorting, {names}); return names;"
    assert call_process(process=js(body, top=top), run_id="r")["output"] == ["b", "a"] == replayed_output()


def test_a_branch_goes_on_while_another_works():
    slow, quick = f"run('{waiting_for('go')}')", "run('true').then(() => run(': > go'))"
    assert call(f"await Promise.all([{slow}, {quick}]);", timeout_ms=30_000)["tasks"] == {
        "ok": 3,
        "failed": 0,
        "open": 0,
    }


def test_jobs_limits_the_tasks_at_once():
    call(
        "await ctx.parallel.map([1, 2, 3, 4, 5], (n) => run(`echo 1 >> log; sleep 0.1; echo -1 >> log # ${n}`));",
        jobs=2,
    )
    steps = list(map(int, lines("log")))
    assert max(sum(steps[:end]) for end in range(11)) <= 2
    assert len(steps) == 10


def test_the_loser_of_a_race_is_stopped():
    result = call(f"await Promise.race([run('{waiting_for('never')}'), run('until [ -s never.pids ]; do :; done')]);")
    assert result["status"] == "completed"
    assert is_gone(lines("never.pids")[0])


@pytest.mark.parametrize("how", ["post", "cancel", "halt"])
def test_a_task_closed_from_outside_is_stopped(user, how):
    driver = start(user, f"return await run('{waiting_for('never')}').catch((error) => error.name);")
    [pid], [effect] = until(lambda: lines("never.pids")), open_effects()
    if how == "post":
        tasks.post_task("r", effect, status="ok", value_inline='"posted"')
    elif how == "cancel":
        tasks.cancel_task("r", effect)
    else:
        runs.halt_run("r")
    code, result = result_of(driver)
    wanted = {"post": (0, "posted"), "cancel": (0, "EffectCancelledError"), "halt": (1, "run_halted")}
    assert (code, result.get("output") or result["error"]) == wanted[how]
    assert result.get("postedCommands") == ([effect] if how == "post" else None)
    assert is_gone(pid)
    assert runs.verify_run("r")["ok"]


def test_another_commands_iteration_is_caught_up_with(user):
    driver = start(user, f"await run('{waiting_for('go')}'); return (await run('echo last')).stdout;")
    until(lambda: lines("go.pids"))
    runs.iterate_run("r")
    append_event(Path(runs.run_status("r")["runDir"]), "STOP_HOOK_INVOKED", {})
    Path("go").touch()
    assert result_of(driver)[1]["output"] == "last\n" == replayed_output()


def test_a_follower_sees_every_event_of_another_writer():
    followed = FollowedRun(Driven(js("")).dir)
    for number in range(100):
        with followed.writing() as run:
            run.append("OURS")
        assert not followed.has_news()
        append_event(run.dir, "THEIRS", {"number": number})
        assert followed.has_news()
    assert runs.verify_run(run.dir)["ok"]


def test_the_exit_code_is_the_outcome(user):
    code, result = result_of(start(user, "return await run('exit 3');", "--events"))
    assert (code, result["status"], result["outcome"], result["tasks"]["failed"]) == (1, "completed", "failure", 1)


def test_events_come_before_the_result(user):
    done = user.run(
        "harness:yolo", "--process", shell_process("await run('true', {title: 'T'});"), "--events", "--json"
    )
    *events, result = map(json.loads, done.stdout.splitlines())
    assert [event["status"] for event in events] == ["run-created", "effect-start", "effect", "completed"]
    facts = {"phase": "2", "effectKind": "shell", "effectTitle": "T", "effectStatus": "ok"}
    assert facts.items() <= events[2].items()
    assert result["completionProof"]


def test_lifecycle_scripts_fire_and_may_use_the_run(user):
    for event in ("on-iteration-start", "task.created", "task.completed", "on-iteration-end", "on-run-complete"):
        write_script(user.state / "hooks" / event, "a.sh", f"echo {event}$BABYSITTER_HELD_RUN_LOCKS >> fired")
    call("await run('true');")
    start, end = "on-iteration-start", "on-iteration-end"
    assert lines("fired") == [start, "task.created", end, "task.completed", start, "on-run-complete", end]


def test_a_corrected_process_resumes_with_its_results():
    failed = call("await run('echo once >> log'); throw new Error('Oops');")
    assert (failed["status"], failed["error"]) == ("failed", "run_failed")
    assert "Oops" in failed["message"]
    shell_process("await run('echo once >> log'); return 'fine';")
    assert (resume_run()["output"], lines("log")) == ("fine", ["once"])


def test_retry_failed_repeats_only_the_tasks_that_failed():
    gate = "(n) => run(`echo ${n} >> log; [ -e fixed ] && echo 1; true`, {outputSchema: {type: 'number'}})"
    failed = call(f"await run('echo 0 >> log'); return await ctx.parallel.map([1, 2], {gate});")
    assert "--retry-failed" in failed["hint"]
    assert resume_run()["status"] == resume_run(retry_failed=True)["status"] == "failed"
    Path("fixed").touch()
    assert resume_run(retry_failed=True)["output"] == [1, 1] == replayed_output()
    assert lines("log").count("0") == 1


def test_a_task_that_edits_the_process_pauses_the_run():
    paused = call("await run('echo // >> process.js'); await run('echo second >> log');")
    assert (paused["reason"], paused["tasks"]["ok"], lines("log")) == ("process_changed", 1, [])
    assert resume_run(due=True) == {"runs": []}
    assert (resume_run()["status"], lines("log")) == ("completed", ["second"])


def test_a_sleep_pauses_without_wait_and_is_due_later():
    paused = call("await ctx.sleepUntil(ctx.now().getTime() + 3000); await ctx.sleepUntil('2999-01-01');", wait=False)
    assert (paused["reason"], paused["waitingFor"][0]["kind"]) == ("sleeping", "sleep")
    [again] = until(lambda: resume_run(due=True)["runs"]) if paused["until"] < "2999" else [paused]
    assert (again["reason"], again["until"]) == ("sleeping", "2999-01-01T00:00:00.000Z")
    assert resume_run(due=True) == {"runs": []}


def test_the_time_limit_of_a_process_does_not_count_its_tasks(monkeypatch):
    monkeypatch.setenv("BABYSITTER_PROCESS_TIMEOUT", "2")
    result = call("await run('sleep 2.1'); await run('true'); for (;;);")
    assert (result["error"], result["tasks"]["ok"]) == ("process_timeout", 2)


def test_the_workspace_is_where_tasks_run(user):
    elsewhere = user.home / "elsewhere"
    elsewhere.mkdir()
    result = call("return (await run('pwd')).stdout;", workspace=elsewhere, runs_dir="kept")
    assert (result["output"], result["runDir"]) == (f"{elsewhere}\n", str(user.project / "kept/r"))


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ("--workspace missing", "no_workspace"),
        ("--jobs 0", "usage_error"),
        ("--max-cost nan", "usage_error"),
        ("--max-time soon", "usage_error"),
        ("--interactive --no-interactive", "usage_error"),
        ("--base-url localhost:80", "usage_error"),
        ("--inputs missing.json", "file_not_found"),
    ],
)
def test_a_bad_flag_creates_no_run(flags, code):
    status, error = command(f"harness:call --process {shell_process('')} {flags}")
    assert (status, error["error"], runs.list_runs()["runs"]) == (1, code, [])


def test_genty_is_the_runners_commands_without_their_prefix(user):
    genty = [sys.executable, "-c", "from babysitter.cli.main import genty; genty()"]
    assert user.json("call", "--process", shell_process("return 1;"), command=genty)["output"] == 1
    assert user.json("cost:stats", command=genty)["totalCostUsd"] == 0
