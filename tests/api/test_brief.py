"""`--brief` leaves out bookkeeping and nothing else."""

import json
from pathlib import Path

import pytest

from support.repos import write_files

LONG = "Add a dark mode to the settings page, and keep the light one"
PROCESS = """import { defineTask } from '@a5c-ai/babysitter-sdk';
const work = defineTask('work', (args, task) => ({
  kind: 'agent',
  title: 'Work',
  agent: { prompt: { task: args.request, context: { tries: args.tries, empty: [] } }, outputSchema: {} },
  io: { outputJsonPath: `tasks/${task.effectId}/result.json` },
}));
export async function process(inputs, ctx) {
  const done = await ctx.task(work, { request: inputs.request, tries: 1, depth: 1 });
  const answer = await ctx.breakpoint({ question: 'Ship it?' });
  return { done, shipped: answer.approved, none: null };
}
"""


def brief(user, *arguments, **options):
    done = user.run(*arguments, "--brief", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def created(user):
    write_files(user.project, {"p.js": PROCESS, "in.json": {"request": LONG}})
    return brief(user, "run:create", "--entry", "p.js", "--inputs", "in.json", "--run-id", "r", "--next")


def test_a_task_keeps_its_prompt_and_schema_and_each_argument_once(user, created):
    [action] = created["next"]["nextActions"]
    [whole] = user.json("run:iterate", "r")["nextActions"]
    assert action == {
        **{key: whole[key] for key in ("effectId", "kind", "taskId")},
        "taskDef": {"title": "Work", "agent": whole["taskDef"]["agent"], "inputs": {"depth": 1}},
    }
    assert brief(user, "run:iterate", "r") == created["next"] == {"status": "waiting", "nextActions": [action]}
    layer = user.json("tokens:stats", "r")["byLayer"]["2"]
    assert layer["eventCount"] == 2 and layer["compressedTokens"] < layer["originalTokens"] / 2


def test_with_its_layer_off_it_equals_json(user, created):
    off = {"env": {"BABYSITTER_COMPRESSION_SDK_CONTEXT": "0"}}
    assert user.run("run:status", "r", "--brief", **off).stdout == user.run("run:status", "r", "--json").stdout
    assert "cached" not in brief(user, "skill:discover", "review", **off)
    assert "cached" in brief(user, "skill:discover", "review", env={"BABYSITTER_COMPRESSION_LIBRARY_CACHE": "0"})


def test_a_search_keeps_each_entry_s_id_name_and_description(user):
    whole, short = user.json("skill:discover", "review"), brief(user, "skill:discover", "review")
    for kind in ("processes", "skills", "agents"):
        assert short[kind] and short[kind] == [
            {key: entry[key] for key in ("id", "name", "description")} for entry in whole[kind]
        ]
    entry = whole["processes"][0]["id"]
    whole, short = user.json("skill:show", entry), brief(user, "skill:show", entry)
    assert (short["file"], short["inputs"]) == (whole["file"], whole["inputs"])
    assert short["uses"] == [link["id"] for link in whole["uses"]]


def test_an_error_is_whole(user):
    done = user.run("run:status", "absent", "--brief")
    assert json.loads(done.stdout) == user.error("run:status", "absent")


def test_each_step_is_one_call_and_the_end_keeps_the_output_and_the_proof(user, created):
    def post(iteration, value):
        effect = iteration["nextActions"][0]["effectId"]
        return brief(
            user, "task:post", "r", effect, "--status", "ok", "--value", "-", "--next", stdin=json.dumps(value)
        )

    asked = post(created["next"], {"summary": ""})
    assert asked["next"]["nextActions"][0]["taskDef"]["metadata"]["payload"] == {"question": "Ship it?"}
    ended = post(asked["next"], {"approved": True})
    whole = user.json("run:iterate", "r")
    kept = ("status", "outcome", "rejections", "reason", "output", "completionProof")
    assert ended == {"status": "ok", "next": {key: whole[key] for key in kept}}
    assert whole["output"] == {"done": {"summary": ""}, "shipped": True, "none": None}


def test_a_failed_iteration_does_not_hide_that_the_answer_was_stored(user, created):
    (user.project / "p.js").unlink()
    effect = created["next"]["nextActions"][0]["effectId"]
    done = user.run("task:post", "r", effect, "--status", "ok", "--value-inline", "{}", "--next", "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["status"]) == (1, "ok") and "p.js" in result["nextError"]["message"]
    assert user.json("task:list", "r", "--pending")["tasks"] == []


def test_a_failed_gate_s_output_appears_once(user):
    code = """export async function process(_, ctx) {
      const gate = await ctx.task({kind: 'shell', shell: {command: 'seq 100 150; seq 200 250 >&2; false'}});
      const prompt = {task: `Fix this: ${gate.stdout}`, context: [gate.stderr.slice(-100)]};
      await ctx.task({kind: 'agent', agent: {prompt}});
    }"""
    write_files(user.project, {"p.js": code})
    [gate] = brief(user, "run:create", "--entry", "p.js", "--run-id", "r", "--next")["next"]["nextActions"]
    executed = brief(user, "task:run", "r", gate["effectId"], "--next")
    prompt = executed["next"]["nextActions"][0]["taskDef"]["agent"]["prompt"]
    assert executed["value"]["stdout"] == "[shown in `next`]" and "100\n" in prompt["task"]
    errors = executed["value"]["stderr"].replace("[continued in `next`]", prompt["context"][0])
    assert errors.split() == [str(number) for number in range(200, 251)]
    assert "250" not in executed["value"]["stderr"]


def test_a_cut_stream_names_a_file_that_can_be_opened(user):
    code = "export const process = (_, ctx) => ctx.task({kind: 'shell', shell: {command: 'seq 9000; false'}});"
    write_files(user.project, {"p.js": code})
    elsewhere = ("--runs-dir", "my runs")
    [action] = brief(user, "run:create", "--entry", "p.js", "--run-id", "r", "--next", *elsewhere)["next"][
        "nextActions"
    ]
    executed = brief(user, "task:run", "r", action["effectId"], *elsewhere)
    assert "stdoutRef" in executed["value"]["stdout"] and "stderrRef" not in executed
    assert Path(executed["stdoutRef"]).read_text().split() == [str(number) for number in range(1, 9001)]


def test_a_halt_says_only_how_the_run_ended(user, created):
    ended = {"finalStatus": "halted", "reason": "enough"}
    assert brief(user, "run:halt", "r", "--reason", "enough") == ended | {"halted": True, "alreadyTerminal": False}
    assert brief(user, "run:halt", "r") == ended | {"halted": False, "alreadyTerminal": True}
