import json
import re
import shutil
import sys
import threading
import time

import pytest

from babysitter.api.hooks import run_hook
from babysitter.api.session_checks import check_iteration
from babysitter.api.sessions import init_session
from babysitter.harness.hooks import stop as stop_hook
from babysitter.harness.hooks.stop_rules import MAX_FAST_IDLE_TURNS, MAX_IDLE_TURNS
from babysitter.harness.sessions.file import read_session, session_path
from support.sessions import PROMISE, PROOF, JournaledRun, bound_run, hook, start, state_of, stop, write_script


def test_a_waiting_run_keeps_the_agent_and_repeats_the_task(user):
    run = bound_run(user, prompt="Add a login page", max_iterations=40)
    run.ask("shell"), run.ask("agent")
    answer = stop()
    assert answer["decision"] == "block"
    assert answer["reason"].startswith("Babysitter iteration 2 | Waiting on: agent, shell.")
    assert answer["reason"].endswith("\n\nAdd a login page")
    assert answer["systemMessage"] == "🔄 Babysitter iteration 2/40 | Waiting on: agent, shell"
    [event] = run.stops
    assert event.pop("timestamp")
    assert event == {
        "harness": "claude-code",
        "sessionId": "s1",
        "iteration": 1,
        "decision": "block",
        "reason": "continue_loop",
        "runState": "waiting",
        "pendingKinds": "agent, shell",
        "hasPromise": False,
    }


def test_only_the_proof_of_a_completed_run_ends_the_loop(user):
    run = bound_run(user)
    assert stop(PROMISE)["decision"] == "block"
    run.end()
    for wrong in ("Done.", "<promise>guess</promise>", PROOF):
        answer = stop(wrong)
        assert answer["decision"] == "block" and PROOF not in json.dumps(answer)
    assert stop(f"I will print <promise>PROOF</promise>, so: <promise>\n {PROOF}\n</promise>") == {}
    assert state_of()["metadata"]["hookExitReason"] == "completion_proof_matched"
    assert stop() == {} and len(run.stops) == 5


def test_a_stale_transcript_does_not_hide_the_last_message(user):
    bound_run(user).end()
    (user.project / "t.jsonl").write_text(json.dumps({"role": "assistant", "content": "Still working."}))
    assert stop(PROMISE, transcript_path=str(user.project / "t.jsonl")) == {}


def test_a_proof_that_reaches_the_transcript_late_still_counts(user, monkeypatch):
    monkeypatch.setattr(stop_hook, "TRANSCRIPT_LAG_SECONDS", 60)
    bound_run(user).end()
    transcript = write_script(user.project, "t.jsonl", json.dumps({"role": "assistant", "content": "Working."}))
    threading.Timer(0.3, transcript.write_text, [json.dumps({"role": "assistant", "content": PROMISE})]).start()
    assert stop(None, "github-copilot", transcriptPath=str(transcript)) == {}


@pytest.mark.parametrize(
    ("kinds", "reason"),
    [
        (["breakpoint"], "breakpoint_waiting"),
        (["sleep"], "sleep_waiting"),
        (["breakpoint", "sleep"], "breakpoint_waiting"),
        (["breakpoint", "agent"], "continue_loop"),
    ],
)
def test_the_agent_rests_while_only_a_person_or_the_clock_can_help(user, kinds, reason):
    run = bound_run(user)
    for kind in kinds:
        run.ask(kind, sleep={"targetEpochMs": (time.time() + 3600) * 1000})
    assert bool(stop()) == (reason == "continue_loop")
    assert run.stops[0]["reason"] == reason and state_of()["active"]


def test_a_sleep_that_is_due_wakes_the_agent(user):
    bound_run(user).ask("sleep", sleep={"targetEpochMs": 0})
    assert "run:iterate" in stop()["reason"]


def test_a_long_talk_at_a_breakpoint_is_no_runaway(user):
    run = bound_run(user)
    question = run.ask("breakpoint")
    assert not any(stop() for _ in range(MAX_IDLE_TURNS + 1))
    run.answer(question, {"approved": True})
    assert stop()["decision"] == "block"


@pytest.mark.parametrize(("event", "active"), [("RUN_FAILED", True), ("RUN_HALTED", False)])
def test_a_failed_or_halted_run_lets_the_agent_go(user, event, active):
    bound_run(user).end(event)
    assert stop() == {} and state_of()["active"] == active


def test_quick_turns_go_on_while_tasks_finish(user):
    run = bound_run(user)
    for _ in range(15):
        run.answer(run.ask())
        assert stop()["decision"] == "block"
    assert state_of()["iteration"] == 16


def test_quick_turns_without_progress_end_the_loop_until_the_run_moves(user):
    run = bound_run(user)
    task = run.ask()
    answers = [stop() for _ in range(MAX_FAST_IDLE_TURNS + 2)]
    assert [bool(answer) for answer in answers] == [True] * MAX_FAST_IDLE_TURNS + [False] * 2
    assert "tell the user why" in answers[MAX_FAST_IDLE_TURNS - 1]["reason"]
    assert run.stops[-1]["reason"] == check_iteration(session_id="s1")["reason"] == "iteration_too_fast"
    run.answer(task)
    assert stop()["decision"] == "block"


def test_slow_turns_without_progress_get_longer(user):
    run = bound_run(user)
    stop()
    session = read_session(session_path("s1"))
    session.metadata["turnsIdleSince"] = "2020-01-01T00:00:00Z"
    session.save()
    assert [bool(stop()) for _ in range(MAX_IDLE_TURNS)] == [True] * (MAX_IDLE_TURNS - 1) + [False]
    assert run.stops[-1]["reason"] == "no_progress"


def test_the_iteration_limit_ends_the_loop(user):
    run = bound_run(user, max_iterations=3)
    assert [bool(stop()) for _ in range(3)] == [True, True, False]
    assert run.stops[-1]["reason"] == "max_iterations_reached"


@pytest.mark.parametrize("other", ["s2", "", None, "../s1", "s1\n---", 7])
def test_another_session_may_stop_whatever_the_environment_says(user, monkeypatch, other):
    run = bound_run(user)
    shutil.copy(session_path("s1"), session_path("s1").with_name(".md"))
    monkeypatch.setenv("AGENT_SESSION_ID", "s1")
    assert stop(session_id=other) == {} and not run.stops


def test_a_payload_without_an_id_takes_the_environments(user):
    bound_run(user)
    done = user.run(
        "hook:run", "--harness", "unified", "--hook-type", "after-agent", stdin="{", env={"AGENT_SESSION_ID": "s1"}
    )
    assert json.loads(done.stdout)["decision"] == "block"


def test_a_stop_from_a_subfolder_finds_the_projects_run(user):
    init_session(session_id="s1", run_id="run-1")
    JournaledRun(user.project / ".a5c" / "runs", prompt="The run's own prompt")
    deep = user.project / "src" / "deep"
    deep.mkdir(parents=True)
    answer = hook(user, "stop", {"session_id": "s1", "cwd": str(deep)}, cwd=user.home)
    assert answer["reason"].endswith("The run's own prompt") and not list(deep.iterdir())


@pytest.mark.parametrize(
    ("first", "second", "turns"),
    [
        ({"turn_id": "t1"}, {"turn_id": "t1"}, 1),
        ({"transcript_path": "t.jsonl"}, {"transcript_path": "t.jsonl"}, 1),
        ({}, {"harness": "github-copilot"}, 1),
        ({"timestamp": 1}, {"timestamp": 2}, 2),
        ({"turn_id": "t1"}, {"turn_id": "t1", "message": "Something else."}, 2),
    ],
)
def test_a_hook_that_fires_twice_counts_once(user, first, second, turns):
    run = bound_run(user)
    (user.project / "t.jsonl").touch()
    assert stop(**first)["decision"] == stop(**second)["decision"] == "block"
    assert len(run.stops) == turns == state_of()["iteration"] - 1


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"status": "aborted"}, "turn_interrupted"),
        ({"terminationReason": "error"}, "turn_interrupted"),
        ({"terminationReason": "max_steps_exceeded"}, "turn_interrupted"),
        ({"terminationReason": "MAX_TOKEN_BUDGET_EXCEEDED"}, "turn_interrupted"),
        ({"terminationReason": "TERMINAL_CUSTOM_HOOK"}, "turn_interrupted"),
        ({"terminationReason": "model_stop"}, "continue_loop"),
        ({"terminationReason": "NO_TOOL_CALL", "fullyIdle": False}, "continue_loop"),
        *(
            ({"background_tasks": [{"type": kind, "status": "running"}]}, "background_work")
            for kind in ("subagent", "workflow", "teammate", "cloud session", "MCP task")
        ),
        ({"background_tasks": [{"type": "workflow", "status": "pending"}]}, "background_work"),
        ({"background_tasks": [{"type": "subagent", "status": "completed"}]}, "continue_loop"),
        ({"background_tasks": [{"type": "shell", "status": "running"}]}, "continue_loop"),
        ({"background_tasks": [{"type": "monitor", "status": "running"}]}, "continue_loop"),
    ],
)
def test_a_cancelled_or_busy_turn_is_not_pushed_on(user, fields, reason):
    run = bound_run(user)
    assert bool(stop(**fields)) == (reason == "continue_loop")
    assert run.stops[0]["reason"] == reason and state_of()["active"]


def turn_of(harness, text, transcript):
    """What each harness sends, and writes to its transcript."""
    line, payload = {
        "claude-code": (
            {"type": "assistant", "message": {"role": "assistant", "content": [{"type": "text", "text": text}]}},
            {"session_id": "s1", "transcript_path": str(transcript)},
        ),
        "codex": ({}, {"session_id": "s1", "transcript_path": None, "turn_id": text, "last_assistant_message": text}),
        "gemini-cli": ({}, {"session_id": "s1", "prompt": PROMISE, "prompt_response": text}),
        "cursor": ({}, {"conversation_id": "s1", "workspace_roots": [], "status": "completed", "generation_id": text}),
        "github-copilot": (
            {"type": "assistant.message", "data": {"content": text}},
            {"sessionId": "s1", "transcriptPath": str(transcript), "stopReason": "end_turn"},
        ),
        "antigravity": (
            {"source": "MODEL", "type": "PLANNER_RESPONSE", "content": text},
            {"conversationId": "s1", "transcriptPath": str(transcript), "terminationReason": "NO_TOOL_CALL"},
        ),
        "pi": ({}, {"session_id": "s1", "last_assistant_message": text}),
    }[harness]
    transcript.write_text(json.dumps(line) + "\n")
    if harness == "cursor":
        assert run_hook(hook_type="after-agent-response", harness=harness, payload=payload | {"text": text}) == {}
    return run_hook(hook_type="stop", harness=harness, payload=payload)


@pytest.mark.parametrize(
    ("harness", "decision", "key"),
    [
        *((harness, "block", "reason") for harness in ("claude-code", "codex", "gemini-cli", "github-copilot", "pi")),
        ("cursor", None, "followup_message"),
        ("antigravity", "continue", "reason"),
    ],
)
def test_each_harness_is_heard_and_answered_in_its_own_words(user, harness, decision, key):
    bound_run(user, prompt="Fix it").end()
    answer = turn_of(harness, "<promise>wrong</promise>", user.project / "t.jsonl")
    assert answer.get("decision") == decision and answer[key].endswith("Fix it")
    assert turn_of(harness, PROMISE, user.project / "t.jsonl") == {}


@pytest.mark.parametrize("harness", ["claude-code", "gemini-cli", "cursor", "github-copilot"])
def test_the_agent_learns_its_id_at_the_start(user, harness):
    answer = start("s1", harness)
    context = answer.get("hookSpecificOutput", answer)[
        "additional_context" if harness == "cursor" else "additionalContext"
    ]
    assert f"--harness {harness} --session-id s1" in context
    assert state_of()["active"] and not state_of()["runId"]


def test_starting_again_keeps_the_loop_and_exports_the_id_once(user, monkeypatch):
    run = bound_run(user, prompt="Fix it")
    env_file = user.home / "env.sh"
    env_file.write_text("export OTHER=1")
    monkeypatch.setenv("CLAUDE_ENV_FILE", str(env_file))
    run_hook(hook_type="SessionEnd", payload={"session_id": "s1"})
    assert stop() == {}
    start("s1"), start("$(reboot)")
    assert str(run.dir) in json.dumps(start("s1"))
    assert env_file.read_text() == 'export OTHER=1\nexport AGENT_SESSION_ID="s1"\nexport BABYSITTER_SESSION_ID="s1"\n'
    assert stop()["reason"].endswith("Fix it")


def test_a_plugins_skills_are_listed_on_request(user):
    JournaledRun(user.state / "runs", prompt="Tidy a repo").bind()
    write_script(user.home / "kit/skills/tidy", "SKILL.md", "---\nname: a-tidy\ndescription: Tidy a repo.\n---\n")
    answer = run_hook(hook_type="stop", payload={"session_id": "s1"}, plugin_root=user.home / "kit")
    assert "a-tidy" in answer["reason"].partition("\n\nSkills: ")[2]


@pytest.mark.parametrize("hook_type", ["pre-tool-use", "PermissionRequest", "post-tool-use", "subagent-stop"])
def test_a_hook_never_grants_a_permission(user, hook_type):
    bound_run(user)
    payload = {"session_id": "s1", "tool_name": "Bash", "tool_input": {"command": "git push --force"}}
    assert run_hook(hook_type=hook_type, payload=payload) == {}


def test_a_prompt_passes_unchanged():
    assert run_hook(hook_type="user-prompt-submit", payload={"prompt": "Hi", "decision": "approve"}) == {"prompt": "Hi"}


@pytest.mark.parametrize("damage", ["session", "journal", "run"])
def test_the_hooks_own_failure_lets_the_agent_go(user, damage):
    run = bound_run(user)
    if damage == "run":
        shutil.rmtree(run.dir)
    else:
        (session_path("s1") if damage == "session" else next((run.dir / "journal").iterdir())).write_text("{")
    done = user.run("hook:run", "--hook-type", "stop", stdin='{"session_id": "s1"}')
    assert (done.returncode, done.stdout) == (0, "{}\n") and "The stop hook did nothing" in done.stderr


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ([], "MISSING_HOOK_TYPE"),
        (["--hook-type", "stpo"], "UNKNOWN_HOOK_TYPE"),
        (["--hook-type", "stop", "--harness", "vim"], "UNSUPPORTED_HARNESS"),
    ],
)
def test_a_usage_error_stays_off_stdout(user, flags, code):
    done = user.run("hook:run", "--json", *flags)
    assert (done.returncode, done.stdout, json.loads(done.stderr)["error"]) == (1, "", code)
    done = user.run("hook:run", *flags)
    assert (done.returncode, done.stdout) == (1, "") and "hint:" in done.stderr


def test_a_session_without_a_loop_loads_no_lock_or_journal(user):
    command = [sys.executable, "-X", "importtime", "-P", "-m", "babysitter.cli"]

    def imported():
        done = user.run("hook:run", "--hook-type", "stop", stdin='{"session_id": "s1"}', command=command)
        return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    assert not imported() & {"babysitter.journal"}
    bound_run(user)
    modules = imported()
    assert "babysitter.journal" in modules and not modules & {"pydantic", "yaml", "rich", "git", "whoosh", "jsonschema"}


@pytest.mark.parametrize(("limit", "blocks"), [(None, 5), (None, 8), (2, 1)])
def test_the_last_block_says_how_to_resume(user, limit, blocks):
    run = bound_run(user, max_iterations=limit)
    for _ in range(blocks):
        run.ask()
        reason = stop(harness="github-copilot")["reason"]
    resume = re.search(r"tell the user .*`(.*session:resume.*?)`", reason)[1]
    done = user.run(resume, command=["sh", "-c"], cwd=user.home, env={"COPILOT_AGENT_SESSION_ID": "next"})
    assert done.returncode == 0 and state_of("next")["runId"] == run.id


def test_other_people_s_text_stays_text(user):
    odd = "a `touch made` $(touch made); 'b"
    run = JournaledRun(user.home / odd, odd, prompt="Fix\x1b[2J it").bind(odd)
    run.ask("x\n`touch made`\x1b[2J")
    answer = stop(session_id=odd)
    told = "\n".join([answer["reason"], answer["systemMessage"], start(odd)["hookSpecificOutput"]["additionalContext"]])
    assert "\x1b" not in told and "`touch" not in told
    lines = re.findall(r"`(babysitter (?:run:iterate|run:status) .*?)`", told)
    # This run has no process to iterate.
    lines = [line.replace("run:iterate", "run:status") for line in lines]
    assert [user.run(line, command=["bash", "-c"]).returncode for line in lines] == [0, 0]
    assert not (user.project / "made").exists()
