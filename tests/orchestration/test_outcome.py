"""A completed run says whether it succeeded, and which breakpoints were left rejected."""

import json
import shutil
from pathlib import Path

import pytest

from babysitter.api import runs
from babysitter.journal.storage.summary import summarize
from support.paths import SAMPLES
from support.repos import write_files
from support.runs import Driven, js, py

SAMPLE = SAMPLES / "run" / "completed-0.1.0"


def answered(body, verdicts):
    """Return a completed run whose breakpoints got these answers, in order."""
    run, left = Driven(js(body)), list(verdicts)
    run.output(lambda action: {"approved": action["kind"] != "breakpoint" or left.pop(0), "response": "Because"})
    assert not left
    return run


def rounds(payload):
    return f"for (let n = 1; n <= 3; n++) if ((await ctx.breakpoint({payload})).approved) break;"


def each_item(payload):
    return f"for (const n of 'ab') (await ctx.breakpoint({payload})).approved;"


@pytest.mark.parametrize(
    ("output", "expected"),
    [("{'success': False}", "failure"), ("{'success': True}", "success"), ("None", "success"), ("[False]", "success")],
)
def test_every_view_of_a_run_has_its_outcome(output, expected, user):
    run = Driven(py(f"return {output}"))
    assert run.status()["outcome"] is None
    views = [run.iterate(), run.status(), *runs.list_runs()["runs"], summarize(run.dir)._asdict()]
    assert [(view["outcome"], view["rejections"]) for view in views] == [(expected, [])] * 4
    assert f"outcome={expected}" in user.run("run:status", run.id).stdout


def test_a_forced_end_is_told_apart_by_lists_and_scripts(user):
    write_files(user.state, {"hooks/on-run-complete/keep.py": "import sys\nopen('told', 'w').write(sys.stdin.read())"})
    run = Driven(js("if (!(await ctx.breakpoint({question: 'Go?'})).approved) await ctx.task(work, {n: 1});"))
    run.post(run.actions()[0], {"approved": False, "feedback": "No"})
    run.actions()
    runs.halt_run(run.id, final_status="completed")
    told = json.loads(Path("told").read_text())
    assert (told["outcome"], told["rejections"][0]["response"]) == ("forced", "No")
    assert "completed (forced, 1 rejected)" in user.run("run:list").stdout
    assert "Rejected: Go? (No)" in user.run("run:iterate", run.id).stdout


@pytest.mark.parametrize(
    "payload",
    [
        "{question: 'Go?'}",
        "'Go?'",
        "{question: 'Go?', context: await ctx.task(work, {n, why: n > 1 ? 'Because' : null}) && n}",
        "{question: `Version ${n}?`, attempt: n > 1 ? n : undefined}",
        "{question: `Version ${n}?`, previousFeedback: n > 1 ? 'Because' : undefined}",
    ],
)
def test_only_the_last_answer_to_a_breakpoint_counts(payload):
    assert answered(rounds(payload), [False, False, True]).status()["rejections"] == []
    run = answered(rounds(payload), [False] * 3)
    (rejection,) = run.status()["rejections"]
    assert rejection["effectId"] == run.events("EFFECT_RESOLVED")[-1]["data"]["effectId"]


@pytest.mark.parametrize(
    ("body", "verdicts"),
    [
        (each_item("{question: `Delete ${n}?`}"), [False, True]),
        (each_item("{question: `Delete ${n}?`}, {breakpointId: 'delete'}"), [False, True]),
        (each_item("{title: 'Delete', question: 'Delete it?', context: n}, {breakpointId: 'delete'}"), [False, True]),
        (each_item("{title: 'Delete', question: n, attempt: 1, previousFeedback: 'Because'}"), [False, True]),
        (
            "await ctx.parallel.map(['a', 'b'], async (n) => (await ctx.breakpoint({title: 'T', n})).approved);",
            [False, True],
        ),
        (
            rounds("{title: 'Review', question: 'Design?', attempt: n > 1 ? n : undefined}")
            + rounds("{title: 'Review', question: 'Code?', attempt: n > 1 ? n : undefined}"),
            [False, False, False, False, True],
        ),
    ],
)
def test_an_approval_of_something_else_hides_no_rejection(body, verdicts):
    assert len(answered(body, verdicts).status()["rejections"]) == 1


def test_a_run_that_the_first_release_completed_has_both():
    status = runs.run_status(shutil.copytree(SAMPLE, "old"))
    assert status["outcome"] == "failure"
    assert [(no["question"], no["response"]) for no in status["rejections"]] == [("Ship?", "Too soon")]


def test_the_filter_for_failures_finds_a_process_that_threw():
    run = Driven(js("throw new Error('oops');"))
    run.iterate()
    assert [event["data"]["error"]["message"] for event in run.events("RUN_FAILED")] == ["oops"]
