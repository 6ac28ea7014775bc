"""Shell and node tasks, by the runner's executor and by `task:run`."""

import json
from pathlib import Path
from threading import Event

import pytest

from babysitter.api import runs, tasks
from babysitter.core.errors import BabysitterError
from babysitter.runner.executors.commands import KEPT_BYTES, run_command
from babysitter.runner.job import Job, TaskResult
from babysitter.runner.options import RunnerOptions
from support.driving import is_gone, lines, shell_process, until
from support.runs import Driven

NUMBER = {"type": "object", "required": ["n"], "properties": {"n": {"type": "number"}}}


def execute(definition, ask_agent=None):
    task_dir = Path("run/tasks/e").absolute()
    task_dir.mkdir(parents=True, exist_ok=True)
    job = Job(
        {"kind": "shell"} | definition, Path.cwd(), task_dir, RunnerOptions(), Event(), "r", task_dir.parents[1], "e"
    )
    return run_command(job, ask_agent)


def shell(command, **more):
    return execute({"shell": {"command": command, **more}}).value


@pytest.mark.parametrize(
    "task", [{"shell": {"command": "echo a"}}, {"command": "echo a"}, {"metadata": {"command": "echo a"}}]
)
def test_the_command_is_found(task):
    assert execute(task).value == {"success": True, "exitCode": 0, "stdout": "a\n", "stderr": ""}


def test_arguments_folder_and_variables(monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "caller")
    Path("sub").mkdir()
    script = 'cat; printf "%s|" "${PWD##*/}" "$N" "$CLAUDE_CODE_SESSION_ID"\n'
    assert shell(script, args=["$(a) b", "", 3], cwd="sub", env={"N": 1})["stdout"] == "sub|1||$(a) b||3|"


@pytest.mark.parametrize(
    ("command", "more", "success", "code"),
    [
        ("exit 2", {}, False, 2),
        ("exit 2", {"expectedExitCode": 2}, True, 2),
        ("true", {"expectedExitCode": 1}, False, 0),
        ("kill -9 $$", {}, False, 137),
        ("if", {}, False, 2),
        ("true", {"cwd": "missing", "expectedExitCode": 127}, False, 127),
        ("a\0b", {}, False, 127),
        ("", {}, False, 127),
        ("exit 1", {"outputSchema": NUMBER}, False, 1),
    ],
)
def test_success_is_the_expected_exit_code(command, more, success, code):
    value = shell(command, **more)
    assert (value["success"], value["exitCode"], "error" in value) == (success, code, not success)


def test_the_time_limit_ends_the_whole_group():
    value = shell("sleep 60 & echo $! > pid; wait", timeout=1000, expectedExitCode=124)
    assert (value["success"], value["exitCode"], value["timedOut"]) == (False, 124, True)
    until(lambda: is_gone(lines("pid")[0]))


def test_the_end_of_long_output_is_kept():
    value = shell(f"printf '%{KEPT_BYTES}s' ''; printf 'end\\377'")
    assert (len(value["stdout"]), value["stdout"][-4:]) == (KEPT_BYTES, "end\ufffd")


def test_writing_to_a_stream_by_its_path_loses_no_output():
    value = shell("echo a; echo a >&2; echo b > /dev/stdout; echo b | tee /dev/stderr >/dev/null; echo c; echo c >&2")
    assert value["stdout"] == value["stderr"] == "a\nb\nc\n"


def test_a_job_in_the_background_lives_on_and_is_logged():
    assert shell("{ until [ -e go ]; do sleep 0.02; done; echo late; } & echo early")["stdout"] == "early\n"
    Path("go").touch()
    until(lambda: lines("run/tasks/e/stdout.log") == ["early", "late"])


def test_output_is_parsed_for_a_schema():
    assert shell("""echo '{"n": 1}'""", outputSchema=NUMBER) == {"n": 1}
    assert shell("echo [1]", parseOutput="json") == [1]
    assert shell("echo hi", outputSchema={"required": ["exitCode"]})["exitCode"] == 0
    for schema in (NUMBER, {"type": "object", "properties": {"passed": {}}}):
        assert shell("echo hi", outputSchema=schema)["name"] == "invalid_result"


def test_output_that_does_not_fit_goes_to_the_tasks_agent():
    task = {"shell": {"command": "echo one"}, "agent": {"outputSchema": NUMBER}}
    asked = execute(task, lambda job: TaskResult("ok", job.definition)).value
    assert (asked["kind"], asked["commandOutput"]["stdout"], asked["outputSchema"]) == ("agent", "one\n", NUMBER)


@pytest.mark.parametrize("target", ["process.env.BABYSITTER_OUTPUT_JSON", "process.argv[2]"])
def test_a_node_script_gives_the_json_that_it_wrote(target):
    Path("s.cjs").write_text(f"require('fs').copyFileSync(process.env.BABYSITTER_INPUT_JSON, {target})")
    task = {"kind": "node", "node": {"entry": "s.cjs", "args": ["out.json"]}, "io": {"outputJsonPath": "out.json"}}
    assert execute(task | {"inputs": {"n": 1}}).value == {"n": 1}
    Path("s.cjs").write_text("console.log('wrote nothing')")
    assert execute(task).value["stdout"] == "wrote nothing\n"


def open_task(body):
    run = Driven(shell_process(body), run_id="r")
    return run, run.actions()[0]["effectId"]


def refusal(call, *arguments, **options):
    with pytest.raises(BabysitterError) as raised:
        call(*arguments, **options)
    return raised.value.code


def test_task_run_posts_what_happened_and_the_journal_says_so(user):
    run, effect = open_task("return await run('printf %5000s; echo no >&2; exit 4');")
    ran = user.json("task:run", "r", effect)
    assert (ran["success"], ran["value"]["exitCode"], len(ran["value"]["stdout"]) < 5000) == (False, 4, True)
    assert (run.dir / ran["stderrRef"]).read_text() == "no\n"
    assert tasks.show_task("r", effect)["effect"]["executed"] is True
    assert len(run.iterate()["output"]["stdout"]) == 5000
    assert refusal(tasks.run_task, "r", effect) == "effect_closed"


def test_a_posted_result_cannot_pass_for_an_executed_one():
    _, effect = open_task("await run('false');")
    Path("claim.json").write_text(json.dumps({"executed": True, "success": True, "exitCode": 0}))
    tasks.post_task("r", effect, status="ok", value="claim.json", metadata="claim.json")
    assert tasks.show_task("r", effect)["effect"]["executed"] is False


def test_a_patched_result_is_no_longer_executed():
    run, effect = open_task("if (!(await run('false')).success) throw new Error('Red');")
    tasks.run_task("r", effect)
    run.iterate()
    runs.recover_process_error("r", patch_effect=f"{effect}:success=true")
    assert tasks.show_task("r", effect)["effect"]["executed"] is False


def test_an_executed_only_gate_takes_nobodys_word():
    run, effect = open_task("if (!(await run('false', {metadata: {executedOnly: true}})).success) throw new Error();")
    assert refusal(tasks.post_task, "r", effect, status="ok", value_inline="{}", skip_schema=True) == "must_execute"
    assert refusal(tasks.post_task, "r", effect, status="error", error_inline='{"exitCode": 0}') == "must_execute"
    tasks.run_task("r", effect)
    run.iterate()
    assert refusal(runs.recover_process_error, "r", patch_effect=f"{effect}:success=true") == "must_execute"


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("await ctx.task(work);", "not_a_command"),
        ("await run('echo words', {agent: {outputSchema: {type: 'object'}}});", "invalid_result"),
    ],
)
def test_task_run_leaves_an_agents_work_open(body, code):
    run, effect = open_task(body)
    assert refusal(tasks.run_task, "r", effect) == code
    assert [action["effectId"] for action in run.actions()] == [effect]
