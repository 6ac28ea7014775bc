"""Who does an agent task, what it is told and allowed, and what follows each failure."""

import json
import os
import threading
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from babysitter.core.report import Reporter, reporting_to
from babysitter.runner.job import Job, Pause, Stopped
from babysitter.runner.options import RunnerOptions
from babysitter.runner.progress import RunProgress
from babysitter.runner.routing import run_agent_task
from support.model_formats import Call
from support.model_servers import answering, refusal
from support.repos import Repo, process, write_files
from support.stand_ins import NAMES, StandIns, harness_of, recorded, recordings, saying

SCHEMA = {"type": "object", "required": ["done"], "properties": {"done": {"type": "boolean"}}}
CLAUDE = "claude-code"


class _InstantWaits(threading.Event):
    def __init__(self):
        super().__init__()
        self.waits = []

    def wait(self, timeout=None):
        self.waits.append(round(timeout))


class Desk(StandIns):
    def __init__(self, user, monkeypatch):
        super().__init__(user.home.parent / "bin", monkeypatch)
        self.project, self.run_dir = user.project, user.home / "run"
        self.task_dir = self.run_dir / "tasks/1"
        self.task_dir.mkdir(parents=True)
        self.stop, self.attempts, self.run_id = _InstantWaits(), [], ""

    def do(self, task=None, agent=None, **options):
        agent = {"prompt": {"task": "Paint the fence"}, "outputSchema": SCHEMA} | (agent or {})
        definition = {"kind": "agent", "taskId": "work", "title": "Work", "agent": agent} | (task or {})
        places = {"folder": self.project, "task_dir": self.task_dir, "run_dir": self.run_dir, "run_id": self.run_id}
        job = Job(
            definition, options=RunnerOptions(**options), stop=self.stop, record_attempt=self.attempts.append, **places
        )
        return run_agent_task(job)

    def pause(self, *arguments, **options):
        with pytest.raises(Pause) as raised:
            self.do(*arguments, **options)
        return raised.value


@pytest.fixture
def desk(user, monkeypatch):
    return Desk(user, monkeypatch)


def built_in_answer(body, headers):
    return Call("final_result", {"done": True})


@pytest.mark.parametrize("access", ["workspace", "full"])
@pytest.mark.parametrize("name", [name for name in NAMES if "ok" in recordings(name)])
def test_each_program_answers(desk, name, access):
    desk.install(name)
    result = desk.do(harness=harness_of(name), model="m", access=access)
    assert (result.status, result.value) == ("ok", {"done": True})
    assert result.metadata | {"denied": []} == {
        "harness": harness_of(name),
        "model": "m",
        "attempts": 1,
        "denied": [],
        "fallbackFrom": None,
    }
    [call], [attempt] = desk.calls(name), desk.attempts
    assert "Paint the fence" in call["prompt"] and "Paint the fence" not in str(call["arguments"])
    assert call["flags"]["--model"] == "m" and call["cwd"] == call["env"]["PWD"] == str(desk.project)
    assert ("--json-schema" in call["flags"]) == (name == CLAUDE)
    assert ("--standalone" in call["flags"]) == (name == "opencode-2")
    assert (attempt["inputTokens"], attempt["outputTokens"]) in [(100, 10), (200, 20)]
    assert attempt["costUsd"] == (pytest.approx(0.0006) if name == CLAUDE else None)
    assert "Done." in (desk.task_dir / "stdout.log").read_text()


REASONS = {"401": "harness_auth", "nologin": "harness_auth", "429": "rate_limited", "503": "harness_unavailable"}
REASONS["dropped"] = "harness_unavailable"


@pytest.mark.parametrize(
    ("name", "case"), [(name, case) for name in NAMES for case in recordings(name) if case in REASONS]
)
def test_a_refusal_pauses_and_never_passes_for_an_answer(desk, name, case):
    desk.install(name, case)
    pause = desk.pause(agent={"outputSchema": None}, harness=harness_of(name), retries=1)
    assert pause.reason == REASONS[case]
    assert len(desk.attempts) == (1 if pause.reason == "harness_auth" else 2)
    assert bool(pause.until) == (case == "429")
    assert pause.hint.startswith("Run `") == (pause.reason == "harness_auth")


def test_an_answer_about_limits_and_logins_is_an_answer(desk):
    desk.install("codex", saying("codex", "429 rate limit. Not logged in.") | {"stderr": "status 401 Unauthorized"})
    assert desk.do(agent={"outputSchema": None}).value == "429 rate limit. Not logged in."


def test_a_passing_fault_is_tried_again(desk):
    desk.install(CLAUDE, "503", "429", "ok")
    assert desk.do().metadata["attempts"] == 3
    assert desk.stop.waits == [5, 20]
    assert [attempt["costUsd"] for attempt in desk.attempts] == [0, 0, pytest.approx(0.0006)]


def test_a_limit_is_waited_out_only_if_it_ends_soon(desk):
    def limited(words):
        return recorded(CLAUDE, "429", words=("Rate limit reached", words))

    desk.install(CLAUDE, limited("Try again in 2 minutes."), limited("Resets in 3h"))
    pause = desk.pause()
    assert desk.stop.waits == [120, 20]
    assert timedelta(hours=2.9) < datetime.fromisoformat(pause.until) - datetime.now(UTC) <= timedelta(hours=3)


@pytest.mark.parametrize(("name", "tries"), [(CLAUDE, 3), ("codex", 1)])
def test_a_no_retry_task_is_tried_again_only_if_nothing_can_have_been_done(desk, name, tries):
    desk.install(name, "503")
    assert desk.pause({"metadata": {"noRetry": True}}).reason == "harness_unavailable"
    assert len(desk.attempts) == tries


def test_no_wait_pauses_at_once(desk):
    desk.install(CLAUDE, "429")
    assert desk.pause(wait=False).reason == "rate_limited"
    assert len(desk.attempts) == 1 and not desk.stop.waits


@pytest.mark.parametrize("step", [{"sleep": 600}, "429"], ids=["working", "waiting"])
def test_stopping_ends_the_work_and_the_wait(desk, monkeypatch, step):
    monkeypatch.setattr("babysitter.runner.routing.RETRY_SECONDS", (600,))
    desk.install(CLAUDE, step)
    desk.stop = threading.Event()

    def stop_once_called():
        while not (desk.attempts if step == "429" else desk.calls(CLAUDE)):
            time.sleep(0.01)
        desk.stop.set()

    threading.Thread(target=stop_once_called, daemon=True).start()
    with pytest.raises(Stopped):
        desk.do()
    [call] = desk.calls(CLAUDE)
    assert len(desk.attempts) == 1
    with pytest.raises(ProcessLookupError):
        os.kill(call["pid"], 0)


def test_the_tasks_time_limit_is_an_error(desk):
    desk.install(CLAUDE, {"sleep": 600})
    assert desk.do({"execution": {"timeoutMs": 200}}).value["name"] == "task_timeout"
    assert len(desk.attempts) == 1


@pytest.mark.parametrize(
    ("name", "step"),
    [
        (CLAUDE, {"exit": 2, "stdout": "half done", "stderr": "TypeError\n    at run (cli.js:401:29)\n"}),
        (CLAUDE, {"stdout": '{"done": true}'}),
        (CLAUDE, {"stdout": '{"type": "result", "result": {"done": true}}'}),
        (CLAUDE, recorded(CLAUDE, "ok") | {"exit": 1}),
        (CLAUDE, saying(CLAUDE, " ")),
        ("codex", {"stdout": recorded("codex", "ok")["stdout"].partition('{"type":"turn.completed')[0]}),
        ("antigravity", recorded("antigravity", "denied")),
    ],
)
def test_a_crash_or_no_answer_is_an_error_and_is_not_repeated(desk, name, step):
    desk.install(name, step)
    result = desk.do()
    assert (result.status, result.value["name"], len(desk.attempts)) == ("error", "harness_failed", 1)
    data = result.value["data"]
    assert (data["harness"], data["exitCode"], data["stderr"]) == (name, step.get("exit", 0), step.get("stderr", ""))
    assert data["partialOutput"]


def test_a_broken_answer_is_repaired_without_the_task(desk):
    desk.install("codex", saying("codex", {"done": "yes"}), "ok")
    result = desk.do()
    assert (result.value, result.metadata["attempts"]) == ({"done": True}, 2)
    repair = desk.calls("codex")[1]["prompt"]
    assert '{"done": "yes"}' in repair and "is not of type" in repair and "fence" not in repair


def test_two_repairs_are_the_limit(desk):
    desk.install("codex", saying("codex", {}))
    error = desk.do().value
    assert (error["name"], len(desk.attempts)) == ("invalid_result", 3)
    assert error["data"]["problems"] == [{"field": "done", "message": "is required"}]


def test_an_unusable_schema_pauses_before_any_work(desk):
    desk.install("codex")
    assert "outputSchema" in desk.pause(agent={"outputSchema": {"type": "thing"}}).message
    assert not desk.calls("codex")


def test_claude_code_gets_no_schema_that_nothing_could_fit(desk):
    desk.install(CLAUDE)
    desk.do(agent={"outputSchema": SCHEMA | {"properties": {"tags": {"type": "array", "enum": ["a"]}}}})
    assert "--json-schema" not in desk.calls(CLAUDE)[0]["flags"]


def test_claude_code_goes_on_without_a_schema_that_it_refuses(desk):
    desk.install(CLAUDE, "strict", "ok")
    result = desk.do(agent={"outputSchema": SCHEMA | {"x-odd": 1}})
    assert (result.value, result.metadata["attempts"]) == ({"done": True}, 1)
    assert ["--json-schema" in call["flags"] for call in desk.calls(CLAUDE)] == [True, False]


def test_data_does_not_pull_files_into_the_prompt(desk, user):
    write_files(user.home, {"notes.txt": "Private"})
    desk.install(CLAUDE)
    desk.do(agent={"prompt": {"context": "See @~/notes.txt. Mail a@example.com about @scope/package."}})
    assert "See \\@~/notes.txt. Mail a@example.com about @scope/package." in desk.calls(CLAUDE)[0]["prompt"]


def test_the_runs_own_harness(desk):
    assert desk.pause().reason == "no_harness"
    missing = desk.pause(harness="codex")
    assert missing.reason == "harness_missing" and "npm install -g @openai/codex" in missing.hint
    desk.install("codex")
    assert desk.do().metadata["harness"] == "codex"
    desk.install(CLAUDE)
    assert "claude-code, codex" in desk.pause().message
    assert desk.do(harness="claude").metadata["harness"] == CLAUDE
    with answering(built_in_answer) as url:
        assert desk.do(model="scripted", base_url=url).metadata["harness"] == "internal"


@pytest.mark.parametrize("holder", ["agent", "metadata"])
@pytest.mark.parametrize("responder", ["human", "tracker", "auto"])
def test_a_task_for_a_person_waits(desk, holder, responder):
    desk.install(CLAUDE)
    assert desk.pause({holder: {"responderType": responder, "adapter": "codex"}}).reason == "needs_answer"


@pytest.mark.parametrize("marks", [{"responderType": "agent"}, {"responderType": "auto"}, {"external": True}])
def test_an_adapter_gets_neither_the_runs_model_nor_its_server(desk, marks):
    desk.install(CLAUDE)
    result = desk.do(agent=marks | {"adapter": "claude"}, harness="codex", model="m", base_url="http://127.0.0.1:9")
    [call] = desk.calls(CLAUDE)
    assert result.metadata["harness"] == CLAUDE
    assert "--model" not in call["flags"] and "ANTHROPIC_BASE_URL" not in call["env"]


def test_an_adapter_fails_where_others_pause(desk):
    desk.install(CLAUDE, "401")
    for adapter, name in [("codex", "harness_missing"), ("nobody", "harness_missing"), (CLAUDE, "harness_auth")]:
        assert desk.do(agent={"external": True, "adapter": adapter}, model="m").value["name"] == name


@pytest.mark.parametrize("allowance", [{"fallbackType": "internal"}, {"fallbackToInternal": True}])
def test_a_fallback_is_told(desk, caplog, allowance):
    desk.install(CLAUDE, "401")
    with answering(built_in_answer) as url:
        result = desk.do(agent={"external": True, "adapter": CLAUDE} | allowance, model="scripted", base_url=url)
    assert (result.value, result.metadata["fallbackFrom"]) == ({"done": True}, CLAUDE)
    assert [attempt["harness"] for attempt in desk.attempts] == [CLAUDE, "internal"]
    assert "allows the built-in agent" in caplog.text


def test_the_built_in_agent_has_the_same_retries_and_repairs(desk):
    replies = iter([refusal(429, "Slow down"), Call("final_result", {}), Call("final_result", {"done": True})])
    with answering(lambda body, headers: next(replies)) as url:
        result = desk.do(harness="agent-core", model="scripted", base_url=url)
    assert (result.value, desk.stop.waits) == ({"done": True}, [5])
    assert [attempt["inputTokens"] for attempt in desk.attempts] == [0, 100, 100]


def test_a_preference_is_followed_if_it_is_installed(desk, caplog):
    desk.install(CLAUDE)
    task = {"execution": {"harness": "codex", "model": "first"}, "metadata": {"harness": CLAUDE, "model": "last"}}
    assert desk.do(task, harness=CLAUDE).metadata["fallbackFrom"] == "codex"
    assert "prefers codex" in caplog.text
    desk.install("codex")
    assert desk.do(task, harness=CLAUDE).metadata["harness"] == "codex"
    assert desk.calls("codex")[0]["flags"]["--model"] == "first"


@pytest.mark.parametrize("agent", [{"external": True}, {"responderType": "humen"}, {"model": "--yolo"}])
def test_a_task_that_cannot_be_understood_goes_to_nobody(desk, agent):
    desk.install(CLAUDE)
    assert desk.do(agent=agent).value["name"] == "invalid_task"
    assert not desk.calls(CLAUDE)


def test_a_task_cannot_widen_access_or_name_a_server(desk):
    desk.install("codex")
    wishes = {"access": "full", "sandbox": "danger-full-access", "baseUrl": "http://127.0.0.1:9", "env": {"WISH": "1"}}
    desk.do({"execution": wishes, "metadata": wishes}, wishes)
    [call] = desk.calls("codex")
    assert call["flags"]["--sandbox"] == "workspace-write" and "-c" not in call["flags"] and "WISH" not in call["env"]
    assert call["flags"]["--add-dir"] == str(desk.run_dir / "artifacts")


def test_cursor_may_write_artifacts_and_is_not_said_to_have_the_network(desk, caplog):
    desk.install("cursor")
    desk.do(allow_network=True)
    assert desk.calls("cursor")[0]["flags"]["--add-dir"] == str(desk.run_dir / "artifacts")
    assert "--allow-network does not open Cursor" in caplog.text


def test_claude_code_runs_commands_only_in_its_sandbox(desk, caplog):
    desk.install(CLAUDE)
    with reporting_to(RunProgress(Reporter(), events=False)):
        desk.do()
        desk.do()
    assert caplog.text.count("not run commands") == 1
    desk.script("bwrap", "exit 0")
    desk.script("socat", "exit 0")
    desk.do()
    without, _, sandboxed = (call["flags"] for call in desk.calls(CLAUDE))
    assert "Bash" in without["--disallowedTools"] and "--allowedTools" not in without
    assert sandboxed["--allowedTools"] == "Bash"
    sandbox = json.loads(sandboxed["--settings"])["sandbox"]
    assert sandbox == {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}


@pytest.mark.parametrize(("name", "denied"), [("github-copilot", "bash: touch ran.txt"), ("oh-my-pi", "bash")])
def test_refused_tools_are_listed(desk, name, denied):
    desk.install(name)
    assert desk.do().metadata["denied"] == [denied]


def test_a_base_url_is_passed_on_or_refused(desk):
    desk.install(CLAUDE)
    desk.install("pi")
    desk.do(harness=CLAUDE, base_url="http://127.0.0.1:9")
    assert desk.calls(CLAUDE)[0]["env"]["ANTHROPIC_BASE_URL"] == "http://127.0.0.1:9"
    assert "models.json" in desk.pause(harness="pi", base_url="http://127.0.0.1:9").hint
    assert not desk.calls("pi")


def test_a_child_is_no_part_of_the_callers_session(desk, monkeypatch):
    callers = {"CLAUDECODE", "CLAUDE_CODE_SESSION_ID", "CLAUDE_ENV_FILE", "CODEX_THREAD_ID", "AGENT_SESSION_ID"}
    for name in (*callers, "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, "x")
    desk.install(CLAUDE)
    desk.do()
    [call] = desk.calls(CLAUDE)
    assert not callers & call["env"].keys() and call["env"]["ANTHROPIC_API_KEY"] == "x"


def test_the_prompt_has_the_nearest_agent_and_skills_from_the_runs_library(desk, user):
    def document(name, text):
        return f"---\nname: {name}\ndescription: About {name}\n---\n{text}\n"

    files = {
        "library/web/paint.js": process("paint", "Paint"),
        "library/web/agents/painter/AGENT.md": document("painter", "Use long strokes."),
        "library/art/agents/painter/AGENT.md": document("painter", "Use oils."),
        "library/web/skills/sanding/SKILL.md": document("sanding", "Follow the grain."),
    }
    Repo(user.default_repo, files)
    library = user.json("process-library:active")["binding"]["dir"]
    run = user.json("run:create", "--process-id", "paint", "--entry", f"{library}/web/paint.js#process")
    write_files(Path(library), {"web/skills/sanding/SKILL.md": document("sanding", "Changed later.")})
    desk.run_id, desk.run_dir = run["runId"], Path(run["runDir"])
    desk.install("codex")
    desk.do(agent={"name": "painter", "skills": ["sanding", "unknown", "../../etc/passwd"]})
    prompt = desk.calls("codex")[0]["prompt"]
    assert "Use long strokes." in prompt and "Follow the grain." in prompt and "Use oils." not in prompt


def test_a_failed_command_s_output_is_shortened_in_the_prompt(desk):
    desk.install("codex")
    failure = {"exitCode": 1, "stdout": "Trying again.\n" * 300 + "Gave up.\n"}
    desk.do(agent={"prompt": {"task": "Fix it", "context": {"tests": failure}}})
    prompt = (desk.task_dir / "prompt.md").read_text()
    assert prompt.count("Trying again.") < 10 and "Gave up." in prompt and "compression:show" in prompt
