"""The bundled processes, on a real project whose checks are really executed."""

import json
import shutil
import subprocess
import venv

import pytest

from babysitter.api import tasks
from babysitter.core.errors import BabysitterError
from babysitter.fixtures import LIBRARY
from babysitter.journal.storage.answers import resolve
from babysitter.journal.storage.run import writing
from babysitter.library.entries.reader import read_folder
from babysitter.orchestration.authoring.made_up import good_answer
from support.repos import Repo, write_files
from support.runs import Driven

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
PROCESSES = {entry.name: entry for entry in read_folder(LIBRARY) if entry.kind == "process"}
BUGGY = {"shop.py": "def total(prices):\n    return sum(prices[1:])\n"}
FIXED = {"shop.py": "def total(prices):\n    return sum(prices)\n"}
TEST = "import unittest, shop\nclass T(unittest.TestCase):\n    def {}(self): self.assertEqual(shop.total({}), {})\n"
OLD_TEST, NEW_TEST = (
    {"test_old.py": TEST.format("test_none", [], 0)},
    {"test_new.py": TEST.format("test_two", [2, 3], 5)},
)
REGRESSION = {"file": "test_new.py", "name": "test_two"}
UNITTEST = "python3 -B -m unittest -v"


def drive(name, work, answers=(), **inputs):
    """Execute the shell tasks, give agent tasks to `work`, and approve once the given `answers` are used up."""
    run, answers, seen = Driven(LIBRARY / PROCESSES[name].path, inputs={"request": "Do it"} | inputs), list(answers), []
    while (step := run.iterate())["status"] == "waiting":
        [action] = step["nextActions"]
        seen.append(action["kind"])
        if action["kind"] == "shell":
            tasks.run_task(run.dir, action["effectId"])
        elif action["kind"] == "breakpoint":
            run.post(action, answers.pop(0) if answers else {"approved": True})
        else:
            task = action["taskDef"]
            run.post(action, good_answer(task) | (work(task["taskId"], task["agent"]["prompt"]["context"]) or {}))
    return step, seen


@pytest.mark.parametrize("approved", [True, False])
@pytest.mark.parametrize("name", sorted(PROCESSES.keys() - {"quality-gate"}))
def test_each_gives_the_outputs_that_it_declares_and_a_no_is_no_success(name, approved):
    run = Driven(LIBRARY / PROCESSES[name].path)
    while (step := run.iterate())["status"] == "waiting":
        [action, *_] = step["nextActions"]
        answers = {"breakpoint": {"approved": approved}, "shell": {"exitCode": 0, "stdout": "10"}}
        # No command would take a made-up result for a gate.
        with writing(run.dir) as journal:
            answer = answers.get(action["kind"]) or good_answer(action["taskDef"])
            resolve(journal, journal.effect(action["effectId"]), "ok", answer)
    output = step["output"]
    assert output["success"] == approved and all(key in PROCESSES[name].details["outputs"] for key in output)


def test_a_bug_fix_sees_a_test_fail_and_goes_back_until_that_test_passes(user):
    write_files(user.project, BUGGY | OLD_TEST)

    def work(task, context):
        assert context["request"] == "Do it"
        failure = json.dumps(context.get("failedCheck"))
        if task == "bug-reproduce":
            write_files(user.project, NEW_TEST)
        elif "3 != 5" in failure:
            (user.project / "test_new.py").unlink()
        elif "test_two is not in test_new.py" in failure:
            write_files(user.project, FIXED | NEW_TEST)
        return REGRESSION

    step, seen = drive("bug-hunt", work, checkCommand=UNITTEST)
    assert step["completionProof"] and step["output"]["reproducedBy"] == "new test"
    assert seen == ["shell", *["agent", "shell"] * 4, "breakpoint"]


OTHER_FAILURE = {"test_other.py": TEST.format("test_two_more", [], 1)}


@pytest.mark.parametrize(
    ("present", "written", "command", "problem"),
    [
        ({}, NEW_TEST, "no-such-runner", "something is missing"),
        (OTHER_FAILURE, {"test_new.py": TEST.format("test_two", [], 0)}, UNITTEST, "does not show that test_two does"),
        (NEW_TEST, {}, UNITTEST, None),
    ],
)
def test_only_the_named_test_s_new_failure_reproduces_a_bug(user, present, written, command, problem):
    write_files(user.project, BUGGY | OLD_TEST | present)
    contexts = []

    def work(task, context):
        assert task == "bug-reproduce"
        contexts.append(context)
        write_files(user.project, written)
        return REGRESSION

    step, seen = drive("bug-hunt", work, [{"approved": False}], checkCommand=command)
    assert step["outcome"] == "failure" and seen[-1] == "breakpoint"
    assert problem in contexts[1]["failedCheck"]["problem"] if problem else len(contexts) == 1


def test_a_failure_is_read_as_test_runners_print_it():
    failures = ["FAILED a.py::it[1] - E", "\x1b[31mFAIL\x1b[0m: it (a.T)", "not ok 2 - it", "  1) it", "  ● T › it"]
    others = [
        "it (a.T.it) ... ok",
        "ok 2 - it",
        "FAILED a.py::it_too",
        "a.py::it XFAIL",
        "ERROR: it\nNo module named x",
    ]
    # `steps.js` imports the SDK, which only a run provides.
    source = (
        (LIBRARY / "shared/regression.js").read_text().replace("import { NO_TEST } from './steps.js'", "let NO_TEST")
    )
    judge = "judgeReproduction('it', { exitCode: 1 }, { exitCode: 1, stdout }).reproducedBy"
    script = f"{source}for (const stdout of {json.dumps(failures + others)}) console.log({judge});"
    done = subprocess.run(["node", "--input-type=module"], input=script, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["new test"] * len(failures) + ["nothing"] * len(others)


def test_a_bug_fix_cannot_complete_while_a_test_fails(user):
    write_files(user.project, BUGGY | OLD_TEST | OTHER_FAILURE)

    def work(task, context):
        write_files(user.project, NEW_TEST if task == "bug-reproduce" else FIXED)
        return REGRESSION

    step, seen = drive("bug-hunt", work, [{"approved": False}], checkCommand=UNITTEST)
    assert step["status"] == "halted" and "completionProof" not in step
    assert seen == ["shell", *["agent", "shell"] * 4, "breakpoint"]
    step, _ = drive("test-first-development", lambda *_: None, checkCommand="false")
    assert step["status"] == "halted" and "completionProof" not in step


def test_a_rejection_s_reason_reaches_the_next_try(user):
    write_files(user.project, {"package.json": {"scripts": {"test": "true"}}})
    contexts, no = [], {"approved": False, "response": "Use the theme's colours"}
    step, _ = drive("test-first-development", lambda task, context: contexts.append(context), [no])
    assert step["outcome"] == "success" and contexts[1]["rejections"] == [no["response"]]


def test_a_rejected_reproduction_is_put_to_the_person_again(user):
    write_files(user.project, BUGGY | OLD_TEST)

    def work(task, context):
        if task == "bug-reproduce" and "rejections" not in context:
            return {"name": ""}
        write_files(user.project, NEW_TEST if task == "bug-reproduce" else FIXED)
        return REGRESSION

    step, seen = drive("bug-hunt", work, [{"approved": False, "response": "Try again"}], checkCommand=UNITTEST)
    assert step["outcome"] == "success" and not step["rejections"] and seen.count("breakpoint") == 3


def test_a_review_reports_failing_checks_and_only_real_lines(user):
    write_files(user.project, BUGGY | NEW_TEST)

    def work(task, context):
        line = 2 if "failedCheck" in context else 99
        return {"findings": [{"file": "shop.py", "line": line, "blocking": True, "problem": "It skips a price."}]}

    output = drive("code-review", work)[0]["output"]
    assert output["blocking"] == ["The project's checks fail.", "shop.py:2: It skips a price."]
    assert output["success"] and not output["approved"]


def test_a_review_may_be_of_a_branch_that_is_not_checked_out(user):
    repo = Repo(user.project)
    repo.commit({"a.py": "one\n"})
    repo.git("checkout", "-b", "topic")
    repo.commit({"a.py": "one\ntwo\n"})
    repo.git("checkout", "-")
    review = {"revision": "topic", "findings": [{"file": "a.py", "line": 2, "blocking": True, "problem": "No."}]}
    output = drive("code-review", lambda *_: review)[0]["output"]
    assert output["blocking"] == ["a.py:2: No."] and "ran on the working tree" in output["suggestions"][0]


def test_docs_go_back_for_a_dead_link(user):
    def work(task, context):
        write_files(user.project, {"a.md": "[a](a.md)" if "failedCheck" in context else "[b](b.md)"})
        return {"files": ["a.md"]}

    assert drive("write-docs", work)[1] == ["agent", "shell", "agent", "shell", "breakpoint"]


def test_a_speed_up_is_measured(user):
    write_files(user.project, {"slow.sh": "sleep 0.3"})

    def work(task, context):
        write_files(user.project, {"slow.sh": "true"})

    output = drive("performance-tuning", work, benchmarkCommand="sh 'slow.sh'", checkCommand="true")[0]["output"]
    assert output["success"] and output["beforeMs"] >= 300 and output["afterMs"] < output["beforeMs"]


@pytest.mark.parametrize(
    ("files", "reason"),
    [({"Makefile": "test:\n\ttrue\nlint:\n\tfalse\n"}, "already fail"), (BUGGY | NEW_TEST, "already fail"), ({}, None)],
)
def test_a_refactoring_starts_only_from_passing_checks(user, files, reason):
    write_files(user.project, files)
    step, seen = drive("safe-refactoring", lambda *_: write_files(user.project, FIXED | NEW_TEST) and None)
    assert (reason in step["output"]["reason"] and seen == ["shell"]) if reason else step["outcome"] == "success"


def run_script(folder, name, *words):
    command = [shutil.which("node"), LIBRARY / "shared" / name, *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


FAILING = "def test_total():\n    assert False\n"


@pytest.mark.parametrize(
    "files",
    [
        {"test_a.py": "from unittest import mock\n" + FAILING},
        BUGGY | OLD_TEST | {"shop_test.py": FAILING},
        BUGGY | OLD_TEST | {"tests/deep/test_a.py": FAILING},
        BUGGY | NEW_TEST | {"Makefile": "check:\n\ttrue\n"},
        BUGGY | OLD_TEST | {"GNUmakefile": "lint test: ; false\n"},
    ],
)
def test_the_checks_never_pass_over_a_failing_test(user, files):
    # An environment without pytest leaves the choice of unittest open.
    venv.create(user.project / ".venv", symlinks=True)
    write_files(user.project, files)
    assert run_script(user.project, "checks.mjs", "--tests").returncode == 1


def test_unittest_serves_where_pytest_is_missing(user):
    venv.create(user.project / ".venv", symlinks=True)
    write_files(user.project, FIXED | NEW_TEST | {"tools/testing.py": "HELPER = 1\n"})
    done = run_script(user.project, "checks.mjs")
    assert done.returncode == 0 and "Ran 1 test" in done.stderr


def test_python_settings_without_tests_are_no_check(user):
    write_files(user.project, {"package.json": {"scripts": {"test": "true"}}, "pyproject.toml": "[tool.ruff]\n"})
    write_files(user.project, {"node_modules/gyp/input_test.py": FAILING})
    assert run_script(user.project, "checks.mjs").returncode == 0


def test_a_gate_takes_nobody_s_word():
    run = Driven(LIBRARY / PROCESSES["safe-refactoring"].path)
    [gate] = run.actions()
    with pytest.raises(BabysitterError) as refusal:
        run.post(gate, {"success": True, "exitCode": 0})
    assert "task:run" in refusal.value.hint and run.actions() == [gate]


def test_a_finding_names_a_line_of_one_of_the_project_s_files(tmp_path):
    folder = tmp_path / "project"
    Repo(folder).commit({"src/a.py": "one\ntwo\n", "gone.py": "one\n"})
    (folder / "gone.py").unlink()
    (tmp_path / "outside.py").write_text("one\n")
    real = ["src/a.py:1", "src/a.py:2", "gone.py:1", f"{folder}/src/a.py:1"]
    unreal = ["src/a.py:0", "src/a.py:3", "src:1", ":1", "src/a.py/b:1", "../outside.py:1", f"{tmp_path}/outside.py:1"]
    done = run_script(folder, "places.mjs", "HEAD", *real, *unreal)
    assert done.stderr.splitlines() == [f"There is no {place} in the project." for place in unreal]


def test_links_are_read_as_markdown_writes_them(tmp_path):
    links = "[a](<b c.md>) [a](b%20c.md?raw=1#top) [a](caf%C3%A9.md) [a](d(1).md 'Title') [a](#top) [a](gone.md#top)"
    write_files(tmp_path, {"a.md": links + "\n~~~\n[a](code.md)\n~~~\n", "b c.md": "", "café.md": "", "d(1).md": ""})
    assert run_script(tmp_path, "links.mjs", "a.md").stderr == "a.md links to gone.md, which does not exist.\n"
