"""The request reaches the process, and missing inputs are named."""

import json
from pathlib import Path

import pytest

from babysitter.api import runs
from babysitter.library.entries.inputs import declared_inputs
from support.repos import process, write_files


@pytest.mark.parametrize(
    ("tag", "given", "expected", "missing"),
    [
        ("{ feature: string, depth?: number }", None, {"feature": "P"}, []),
        ("{ projectName: string, bugDescription: string }", {}, {"bugDescription": "P"}, ["projectName"]),
        ("{ request?: string, symptom?: string }", {"symptom": "S"}, {"symptom": "S"}, []),
        ("{ description?: string, task: string }", {"description": "D"}, {"description": "D", "task": "P"}, []),
        ("{{ task: object, issue: number, goal: string[] }}", {}, {}, ["task", "issue", "goal"]),
        ("{ system: { request: string }, map: Map<a, b> }", {}, {}, ["system", "map"]),
        ("{string} inputs.task - What to do\n * @inputs {string} [depth] - How far", {}, {"task": "P"}, []),
    ],
)
def test_the_prompt_fills_one_input_that_is_named_for_it(user, tag, given, expected, missing):
    write_files(user.project, {"p.js": process("p", "P.", "return inputs;", f" * @inputs {tag}\n")})
    created = runs.create_run(entry="p.js", inputs=given, prompt="P", next=True, discover=False)
    assert (created["next"]["output"], created.get("missingInputs", [])) == (expected, missing)


def test_a_process_with_no_tag_gets_the_request_also_when_it_is_assigned_later(user):
    write_files(user.project, {"p.py": "async def process(inputs, ctx):\n    return inputs['request']\n"})
    user.json("run:create", "--run-id", "r", "--prompt", "Add a page")
    user.json("run:assign-process", "r", "--entry", "p.py")
    assert user.json("run:iterate", "r")["output"] == "Add a page"


def test_the_warning_comes_before_the_first_task_and_spares_inputs_with_defaults(user):
    code = "const { a, b = 1 } = inputs; return inputs.c ?? 2;"
    write_files(user.project, {"p.js": process("p", "P.", code, " * @inputs { a: string, b: number, c: number }\n")})
    assert "were not given: a. " in user.run("run:create", "--entry", "p.js").stderr
    assert declared_inputs("Whatever the caller likes", "") == []


@pytest.mark.parametrize("blank", [None, ""])
def test_a_blank_request_in_the_inputs_does_not_hide_the_prompt(user, blank):
    write_files(user.project, {"in.json": {"request": blank}})
    created = user.json("run:create", "--entry", "add-tests", "--inputs", "in.json", "--prompt", "It crashes")
    assert json.loads(Path(created["runDir"], "inputs.json").read_text()) == {"request": "It crashes"}
