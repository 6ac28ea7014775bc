"""Sessions, hooks, guides, profiles, breakpoints and the small commands."""

import json

from support.repos import process, write_files

from .case import (
    API,
    INCUMBENT,
    MCP,
    OURS,
    STATE,
    Case,
    Group,
    Request,
    after,
    alone,
    command,
    containing,
    count,
    every,
    has,
    leaves,
    removes,
    says,
    stateful,
)
from .run_cases import SESSION, SESSION_FILE, set_up_run
from .wheel import ROOT

_USER_PROFILE = "home/.a5c/user-profile.json"
_PROFILE = ROOT / "tests/formats/profile/user-profile.json"
_RULES = "home/.a5c/breakpoint-approvals/rules.json"


def _set_up(tool):
    set_up_run(tool, 3)
    turn = {"type": "assistant", "message": {"role": "assistant", "content": [{"type": "text", "text": "Working."}]}}
    files = {
        "transcript.jsonl": f"{json.dumps(turn)}\n" * 200,
        "profile.json": _PROFILE.read_bytes(),
        "changes.json": {"name": "Renamed"},
    }
    write_files(tool.project, files)


def _add_rule(tool):
    tool.facts["rule"] = tool.run("breakpoint:approve-rule review.* --json")["rule"]["id"]


def _answer_breakpoint(tool):
    code = "await ctx.breakpoint({ question: 'Go?' }, { breakpointId: 'review.plan' });"
    write_files(tool.project, {"asks.js": process("asks", "Asks once", code), "yes.json": {"approved": True}})
    tool.run("run:create --entry asks.js --run-id asks --json")
    [action] = tool.run("run:iterate asks --json")["nextActions"]
    tool.run(f"task:post asks {action['effectId']} --status ok --value yes.json --json")


def _add_script(tool):
    write_files(tool.project, {".a5c/hooks/on-run-start/note.sh": "echo started\n"})


def _trust_script(tool):
    _add_script(tool)
    tool.run("scripts:trust --json")


def _ended_session(tool):
    after(f"session:init {SESSION} --run-id timed", "run:halt timed")(tool)


def _ours(line, expect, given=None, note=""):
    return stateful(line, expect, given, note, alone=True)


def _inline(profile):
    """The MCP tools take the profile itself, where the command takes a file."""
    return {API: None, MCP: {"user": True, "input": profile}}


def _test_output(tests):
    return "".join(f"tests/test_shop.py::test_case_{n} PASSED [ 50%]\n" for n in range(tests)) + f"{tests} passed\n"


def _compression_cases(tests, size):
    """Shorten the output of this many tests, and get it back."""
    output = _test_output(tests)

    def recorded(tool):
        (tool.project / "tests.log").write_text(output)

    def shortened(tool):
        recorded(tool)
        tool.facts["handle"] = tool.run("compress-output cat tests.log").split()[-1].rstrip("]")

    total = says(f"{tests} passed")
    yield Case(
        f"compress-output, {size}",
        "compress-output cat tests.log",
        # The TypeScript tool has no rule for this command, so it only passes the output on.
        {OURS: every(total, says("compression:show")), INCUMBENT: says("test_case_0")},
        given=recorded,
        writes=True,
        through={API: {"output": output, "command": "cat tests.log"}},
    )
    yield _ours("compression:show {handle} --grep test_case_300", says("test_case_300 "), shortened, size)


def _many_savings(tool):
    record = {"at": "2027-01-01T00:00:00.000Z", "layer": "1b", "program": "pytest", "before": 900, "after": 100}
    lines = f"{json.dumps(record)}\n" * 100
    write_files(tool.home / ".a5c/token-stats/v1/runs", {f"run-{number}.jsonl": lines for number in range(100)})


_TEST_OUTPUT = _test_output(620)
_TOOL_RESULT = {"tool_name": "Bash", "tool_input": {"command": "pytest"}, "tool_response": {"stdout": _TEST_OUTPUT}}
_COMPRESSION = "project/.a5c/compression.config.json"
_INIT, _WRITE = f"session:init {SESSION} --prompt 'Add a login page'", "profile:write --user --input profile.json"
_MERGE = "profile:merge --user --input changes.json"
_INSTALL = "harness:install-plugin claude-code --project"
_SETTINGS = "project/.claude/settings.json"
_SESSIONS = [
    stateful(_INIT, leaves(SESSION_FILE, "Add a login page")),
    stateful(f"session:associate {SESSION} --run-id timed", leaves(SESSION_FILE, '"timed"'), after(_INIT)),
    stateful(f"session:resume {SESSION} --run-id timed", leaves(SESSION_FILE, '"timed"')),
    stateful(f"session:state {SESSION}", has(prompt="Add a login page"), after(_INIT)),
    stateful(f"session:update {SESSION} --iteration 4", leaves(SESSION_FILE, "iteration: 4"), after(_INIT)),
    stateful(f"session:check-iteration {SESSION}", has(shouldContinue=True, nextIteration=2), after(_INIT)),
    command("session:last-message --transcript-path transcript.jsonl", has(text="Working.")),
    command("session:iteration-message --iteration 2 --run-id timed", has(runState="waiting", pendingKinds="agent")),
    alone("session:whoami --session-id s1", has(sessionId="s1")),
    _ours("session:cleanup --state-dir {home}/sessions", has(statesDeactivated=count(1)), _ended_session),
    stateful(
        "hook:run --harness claude-code --hook-type session-start --state-dir {home}/sessions",
        leaves(SESSION_FILE),
        note="session-start",
        stdin='{"session_id": "s1", "cwd": "{project}"}',
    ),
    stateful(
        "hook:run --harness claude-code --hook-type post-tool-use",
        says("compression:show"),
        note="post-tool-use on 30 KB",
        stdin=json.dumps(_TOOL_RESULT),
        alone=True,
    ),
    stateful(
        "hook:log --hook-type on-run-start --log-file hooks.log",
        leaves("project/hooks.log", "runId=timed"),
        stdin='{"runId": "timed", "processId": "p"}',
    ),
    *(
        command(f"instructions:{guide} --harness claude-code", has(content=containing(topic)))
        for guide, topic in (
            ("babysit-skill", "run:iterate"),
            ("process-create", "defineTask"),
            ("orchestrate", "run:iterate"),
            ("breakpoint-handling", "approved"),
        )
    ),
]
_SET_UP = [
    command("harness:discover", says('"claude-code"', '"codex"'), floor=None),
    command("harness:install codex --dry-run", has(command=containing("@openai/codex")), "dry run", floor=None),
    # The TypeScript tool's hands the job to Claude Code, which fetches a plugin from GitHub.
    _ours(_INSTALL, leaves(_SETTINGS, "hook:run")),
    _ours("harness:bundle bundles", has(written=bool)),
    _ours("harness:uninstall-plugin claude-code --project", removes(_SETTINGS, "hook:run"), after(_INSTALL)),
    stateful("profile:read --user", has(name="Example"), after(_WRITE)),
    stateful(_WRITE, leaves(_USER_PROFILE, "Example"), through=_inline(_PROFILE.read_text("utf-8"))),
    stateful(_MERGE, leaves(_USER_PROFILE, "Renamed"), after(_WRITE), through=_inline('{"name": "Renamed"}')),
    stateful("profile:render --user", has(markdown=containing("Example")), after(_WRITE)),
    _ours("breakpoint:approve-rule review.*", leaves(_RULES, "review.*")),
    _ours("breakpoint:remove-rule {rule}", every(has(success=True), removes(_RULES, "review.*")), _add_rule),
    _ours("breakpoint:list-rules", has(count=1), _add_rule),
    _ours("breakpoint:should-auto-approve review.plan", has(recommended=True), _add_rule),
    _ours("breakpoint:history", has(entries__0__breakpointId="review.plan"), _answer_breakpoint),
    *_compression_cases(620, "30 KB"),
    *_compression_cases(20_000, "1 MB"),
    command("compression:status", has(masterEnabled=True)),
    _ours("compression:config", has(enabled=True)),
    stateful("compression:toggle sdkContextHook off", leaves(_COMPRESSION, "false")),
    stateful("compression:set enabled false", leaves(_COMPRESSION, "false")),
    stateful("compression:reset", has(removed=True), after("compression:set enabled false")),
    command("tokens:stats --all", says("totalTokensSaved")),
    _ours("tokens:stats --all", has(totalTokensSaved=8_000_000), _many_savings, "10,000 records"),
    _ours("scripts:list", has(scripts=count(1)), _add_script),
    _ours("scripts:trust", has(files=count(1)), _add_script),
    _ours("scripts:untrust", has(wasTrusted=True), _trust_script),
    stateful("log --type hook --message Deployed", leaves("home/.a5c/logs/hooks.log", "Deployed")),
    command("health", has(checks=bool, summary__failed=0), floor=None),
    command("configure", says("maxIterations", "runsDir")),
    Case("version", "version", says(r"\d+\.\d+\.\d+"), STATE),
    # A worker has no end to time.
    Case("worker --help", "worker --help", says("--temporal"), alone=True, through={}),
    Case("--help", "--help", says("run:iterate", "skill:discover")),
    alone("completion bash", has(script=containing("complete"))),
    alone("demo", says("skill:discover", "plugin:update"), rounds=1),
    Case("mcp:serve, until its tools are listed", Request("mcp", None, {}, fresh=True), says("run_iterate"), rounds=3),
]
GROUPS = [Group("Sessions, hooks and guides", _set_up, _SESSIONS), Group("Set-up and settings", _set_up, _SET_UP)]
