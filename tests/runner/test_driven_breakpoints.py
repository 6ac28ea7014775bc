"""Who answers a driven run's questions."""

import json
from pathlib import Path

import pytest

from babysitter.api import tasks
from babysitter.api.runner import resume_run
from support.driving import call, lines, open_effects, replayed_output, result_of, shell_process, start, until
from support.furnished import succeed
from support.user import finish

ASK = "return await ctx.breakpoint({title: 'Ship', question: 'Ship it?', breakpointId: 'ship.now'});"

pytestmark = pytest.mark.usefixtures("stand_ins")


def answer(**value):
    tasks.post_task("r", open_effects("breakpoint")[0], status="ok", value_inline=json.dumps(value))


def at_terminal(user, body, typed):
    done = user.at_terminal("harness:call", "--process", shell_process(body), "--run-id", "r", typed=typed)
    return done, resume_run(run_id="r").get("output")


def test_without_a_terminal_a_question_pauses_once_other_branches_are_done(user):
    code, paused = result_of(start(user, f"run('true').then(() => run('echo other > log')); {ASK}"))
    assert (code, paused["reason"], lines("log")) == (3, "needs_answer", ["other"])
    assert [(task["kind"], task["title"]) for task in paused["waitingFor"]] == [("breakpoint", "Ship")]
    assert "harness:resume --run-id r" in paused["hint"]
    assert resume_run(due=True) == {"runs": []}
    answer(approved=True)
    assert resume_run(due=True)["runs"][0]["output"] == {"approved": True}


def test_a_waiting_runner_goes_on_when_the_answer_is_posted(user):
    driver = start(user, f"await run(': > asking'); {ASK}", "--interactive")
    until(lambda: Path("asking").exists() and open_effects("breakpoint"))
    answer(approved=True, response="Go")
    done = finish(driver)
    assert json.loads(done.stdout)["output"]["response"] == "Go" and "Ship it?" in done.stderr


def test_a_rule_answers():
    succeed("breakpoint:approve-rule ship.*")
    assert call(ASK)["output"]["autoApproved"] is True


def test_no_interactive_approves_an_open_question_and_later_ones():
    assert call(f"await ctx.breakpoint('First?'); {ASK}")["reason"] == "needs_answer"
    assert resume_run(non_interactive=True)["output"]["autoApproved"] is True


def test_no_interactive_does_not_approve_what_needs_a_person():
    assert call(ASK.replace("ship.now", "destroy.all"), non_interactive=True)["reason"] == "needs_answer"
    assert resume_run()["reason"] == "needs_answer"


def test_an_unread_rejection_stops_the_work_after_it(user):
    driver = start(
        user, "await run(': > asking'); await ctx.breakpoint('Go?'); await run('echo x > log');", "--interactive"
    )
    first = until(lambda: Path("asking").exists() and open_effects("breakpoint"))
    answer(approved=False)
    until(lambda: open_effects("breakpoint") not in ([], first))
    driver.terminate()
    assert result_of(driver)[0] == 143
    assert (resume_run(non_interactive=True)["reason"], lines("log")) == ("needs_answer", [])
    answer(approved=True)
    assert (resume_run()["status"], lines("log"), replayed_output()) == ("completed", ["x"], None)


def test_a_terminal_asks_until_the_answer_is_clear(user):
    done, output = at_terminal(user, ASK, "\nmaybe\nn too early\n")
    assert "Ship it?" in done.stdout and "rejected  Ship" in done.stdout
    assert (output["approved"], output["response"], output["respondedBy"]) == (False, "too early", "owner")


def test_a_terminal_takes_an_option_and_each_experts_vote(user):
    options = "await ctx.breakpoint({question: 'When?', options: ['now', 'later']})"
    votes = "await ctx.breakpoint({question: 'Sure?', expert: ['ann', 'bo'], strategy: 'collect-all'})"
    _, output = at_terminal(user, f"return [{options}, {votes}];", "y\n7\n2\nBo\ny\ny\n")
    assert output[0]["option"] == "later"
    assert [vote["expert"] for vote in output[1]["allResponses"]] == ["bo", "ann"]


def test_the_end_of_input_approves_nothing(user):
    done, output = at_terminal(user, ASK, "\x04")
    assert (done.returncode, output) == (3, None)
