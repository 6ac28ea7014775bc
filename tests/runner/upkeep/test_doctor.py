import pytest

from babysitter.api.doctor import doctor
from babysitter.api.runner import call_process
from babysitter.api.sessions import resume_session
from babysitter.harness.hooks import decisions
from support.runs import Driven, py
from support.sessions import start, stop

WORK = "return await ctx.task(work, {'n': 1})"


pytestmark = pytest.mark.usefixtures("stand_ins")


def waiting(body=WORK, **options):
    run = Driven(py(body), **options)
    run.actions()
    return run


def check(name, **arguments):
    return next(each for each in doctor(**arguments)["checks"] if each["name"] == name)


def test_a_project_without_runs_and_a_finished_run_have_no_finding(user):
    assert user.json("harness:doctor")["runId"] is None
    run = Driven(py(WORK))
    run.output()
    result = user.json("harness:doctor")
    assert (result["ok"], result["runId"]) == (True, run.id)


def test_a_changed_result_is_a_finding(user):
    run = Driven(py(WORK))
    run.output()
    [stored] = run.dir.glob("tasks/*/result.json")
    stored.write_text(stored.read_text().replace("did 1", "did 2"))
    done = user.run("harness:doctor", "--run-id", run.id)
    assert done.returncode == 1 and "result.json" in done.stdout and "run:repair-journal" in done.stdout


def test_a_failed_run_and_a_lost_process_are_findings(user):
    failed = Driven(py("raise ValueError('no such branch')", "bad.py"))
    failed.iterate()
    assert "no such branch" in check("tasks", run_id=failed.id)["message"]
    run = waiting()
    (user.project / "process.py").unlink()
    assert check("tasks", run_id=run.id)["details"] == {"error": "process_missing"}


def test_a_loop_that_never_started_for_want_of_hooks(user):
    waiting()
    loop = check("loop")
    assert loop["status"] == "fail" and "no hook call" in loop["message"]
    assert "harness:install-plugin" in loop["nextSteps"][0]


def test_a_run_that_no_session_was_bound_to_and_the_command_that_mends_it(user):
    start("s1")
    run = waiting()
    assert stop() == {}
    loop = check("loop")
    assert "No session is bound" in loop["message"] and "no_run_id" in loop["message"]
    assert user.run(*loop["nextSteps"][0].split("`")[1].split()[1:]).returncode == 0
    assert stop()["decision"] == "block"
    assert "sent the agent back" in check("loop")["message"] and doctor(run_id=run.id)["ok"]


def test_a_run_that_was_bound_to_the_wrong_session(user):
    waiting(session_id="guessed")
    stop()
    loop = check("loop")
    assert loop["status"] == "fail" and "guessed" in loop["message"] and "--session-id s1" in loop["nextSteps"][0]


def test_a_loop_that_used_its_iterations(user):
    waiting(session_id="s1", max_iterations=1)
    stop()
    assert "used all its iterations" in check("loop")["message"]


def test_a_hook_that_failed_is_quoted(user):
    waiting(session_id="s1")
    (user.state / "state" / "s1.md").write_text("torn")
    assert stop() == {}
    assert check("hooks")["status"] == "fail" and "s1.md is damaged" in check("loop")["message"]


def test_a_question_needs_no_driver(user):
    waiting("return await ctx.breakpoint('Go?')")
    assert doctor()["ok"] and "breakpoint" in check("tasks")["message"]


def test_another_projects_hooks_say_nothing_about_this_one(user, tmp_path):
    (tmp_path / "other").mkdir()
    stop(cwd=str(tmp_path / "other"))
    assert doctor()["hookDecisions"] == [] and len(decisions.read_decisions()) == 1


def test_the_log_is_bounded_and_holds_no_words_of_the_agent(user, monkeypatch):
    monkeypatch.setattr(decisions, "MAX_BYTES", 2000)
    for number in range(100):
        stop("A private reply.", session_id=f"s{number}")
    stored = b"".join(file.read_bytes() for file in decisions.log_files() if file.exists())
    assert len(stored) < 5000 and b"private" not in stored
    with open(decisions.log_files()[1], "a") as log:
        log.write('[]\n{"ts": "cut sho')
    assert decisions.read_decisions()[-1]["sessionId"] == "s99"


def test_a_log_that_cannot_be_written_does_not_end_the_loop(user):
    waiting(session_id="s1")
    decisions.log_files()[1].mkdir(parents=True)
    assert stop()["decision"] == "block"


@pytest.mark.parametrize("only_first", [False, True])
def test_a_sessions_history_has_each_run_and_answer(user, only_first):
    first = Driven(py("return (await ctx.breakpoint('Go?', breakpoint_id='go'))['approved']"), session_id="s1")
    first.output()
    second = waiting()
    resume_session(session_id="s1", run_id=second.id)
    history = user.json("session-history", "--session-id", "s1", *(["--run-id", first.id] if only_first else []))
    expected = [(first.id, "completed"), (second.id, "waiting")]
    assert [(run["runId"], run["status"]) for run in history["runSummaries"]] == expected[: 1 if only_first else 2]
    assert [(answer["breakpointId"], answer["approved"]) for answer in history["decisions"]] == [("go", True)]
    assert user.error("session-history", "--session-id", "nobody")["error"] == "SESSION_NOT_FOUND"


def test_a_run_of_the_runner_is_told_by_its_pause_and_not_by_hooks(user):
    run = call_process(process=py("return (await ctx.breakpoint('Go?'))['approved']"))
    loop = check("loop")
    assert (loop["status"], loop["message"]) == ("warn", "Paused: needs_answer.") and run["runId"] in loop["nextSteps"][
        0
    ]
    call_process(process=py(WORK))
    assert (check("loop")["status"], check("loop")["message"]) == ("fail", "Paused: no_harness.")
