import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from babysitter.api.scripts import list_scripts, trust_scripts, untrust_scripts
from babysitter.core.errors import BabysitterError
from babysitter.core.files import write_json
from babysitter.core.folder_ids import folder_id
from babysitter.orchestration.scripts.fire import fire
from babysitter.orchestration.scripts.trust import MAX_ENTRIES, trust_path
from support.paths import SAMPLES
from support.sessions import write_script

SAMPLE = SAMPLES / "trusted-scripts" / "v1.json"
EVENT = "on-run-start"


@pytest.fixture
def theirs(user):
    return user.project / ".a5c" / "hooks" / EVENT


@pytest.fixture
def own(user):
    return user.state / "hooks" / EVENT


def ran(user, **payload):
    return [script["hookName"] for script in fire(EVENT, payload, user.project)["executedHooks"]]


def test_a_projects_scripts_run_only_while_trusted(user, theirs, own):
    script = write_script(theirs, "b.sh", "cat > got.json")
    write_script(own, "a.sh", "true")
    assert fire(EVENT, {}, user.project)["skipped"] == [str(script)] and not (user.project / "got.json").exists()
    assert [entry["trusted"] for entry in user.json("scripts:list")["scripts"]] == [False, True]
    assert ".a5c/hooks/on-run-start/b.sh" in user.run("scripts:trust", cwd=theirs).stdout
    assert ran(user, runId="r") == ["b.sh", "a.sh"]
    got = json.loads((user.project / "got.json").read_text())
    assert got.pop("timestamp") and got == {"runId": "r", "hookType": EVENT}
    assert user.json("scripts:untrust")["wasTrusted"] and not untrust_scripts()["wasTrusted"]
    assert ran(user) == ["a.sh"]


@pytest.mark.parametrize("name", [f"{EVENT}/a.sh", f"{EVENT}/new.sh", "lib/shared.inc", f"{EVENT}/.hidden"])
def test_any_change_withdraws_trust(user, theirs, name):
    write_script(theirs, "a.sh", "true")
    trust_scripts()
    write_script((theirs.parent / name).parent, Path(name).name, "echo changed")
    assert ran(user) == [] and list_scripts()["changed"] == [f".a5c/hooks/{name}"]


def test_trust_does_not_travel_with_a_copy(user, theirs):
    write_script(theirs, "a.sh", "true")
    trust_scripts()
    copy = shutil.copytree(user.project, user.home / "copy")
    assert fire(EVENT, {}, copy)["skipped"]


@pytest.mark.parametrize("kind", ["outside", "loop", "many"])
def test_what_cannot_be_checked_is_not_trusted(user, theirs, kind):
    write_script(theirs, "a.sh", "true")
    trust_scripts()
    if kind == "many":
        for number in range(MAX_ENTRIES):
            (theirs / str(number)).touch()
    else:
        for name in ("b.sh", "c.sh"):
            (theirs / name).symlink_to(write_script(user.home, "x.sh", "true") if kind == "outside" else theirs)
    with pytest.raises(BabysitterError):
        trust_scripts()
    assert ran(user) == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", "\ufeffimport json, sys\r\nprint(json.load(sys.stdin)['n'] + 1)\r\n"),
        ("a.js", "console.log(JSON.parse(require('fs').readFileSync(0)).n + 1)"),
        ("a.bash", "numbers=(1 2); echo ${numbers[1]}"),
        ("a.SH", f"#!{sys.executable}\nprint(2)"),
    ],
)
def test_each_script_has_its_own_interpreter(user, theirs, name, text):
    if name.endswith(".js") and not shutil.which("node"):
        pytest.skip("needs Node")
    write_script(theirs, name, text)
    trust_scripts()
    assert fire(EVENT, {"n": 1}, user.project)["output"] == 2


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_typescript_runs_or_names_the_node_that_it_needs(user, own):
    write_script(own, "a.ts", "const two: number = 2; console.log(two)")
    version = subprocess.run(["node", "--version"], capture_output=True, text=True, check=True).stdout
    fired = fire(EVENT, {}, user.project)
    if tuple(map(int, version[1:].split(".")[:2])) >= (22, 6):
        assert fired["output"] == 2
    else:
        assert "needs Node 22.6" in fired["error"]


def test_a_failing_script_is_reported_and_stops_nothing(user, own, monkeypatch):
    monkeypatch.setenv("BABYSITTER_HOOK_TIMEOUT", "1500")
    write_script(own, "1.sh", "echo https://me:secret@example.invalid >&2; exit 3")
    write_script(own, "2.sh", "sleep 600 & echo $! > child; wait")
    write_script(own, "3.sh", "true\r\n")
    write_script(own, "4.sh", "echo last")
    fired = fire(EVENT, {"big": "x" * 10**6}, user.project)
    first, second, third, _ = [script.get("error") for script in fired["executedHooks"]]
    assert "exited with 3" in first and "secret" not in first and "was stopped" in second and "CRLF" in third
    assert (fired["success"], fired["output"]) == (False, "last")
    status = Path(f"/proc/{(user.project / 'child').read_text().strip()}/stat")
    assert not status.exists() or ") Z " in status.read_text()


def test_a_script_cannot_start_itself_again(user, own):
    again = "from babysitter.orchestration.scripts.fire import *\n"
    again += f"print(len(fire({EVENT!r}, {{}}, Path())['executedHooks']))"
    write_script(own, "a.py", again)
    assert fire(EVENT, {}, user.project)["output"] == 0


def test_the_users_scripts_run_once_when_home_is_the_project(user, own):
    write_script(own, "a.sh", "true")
    fired = fire(EVENT, {}, user.home)
    assert len(fired["executedHooks"]) == 1 and not fired["skipped"]


def test_a_harness_plugins_script_runs_last(user, own, monkeypatch):
    write_script(own, "z.sh", "true")
    write_script(user.home / "kit" / "hooks", f"{EVENT}.sh", "true")
    monkeypatch.setenv("CLAUDE_PLUGIN_ROOT", str(user.home / "kit"))
    assert ran(user) == ["z.sh", f"{EVENT}.sh"]


def test_an_event_name_stays_in_its_folder(user):
    with pytest.raises(BabysitterError):
        fire("../..", {}, user.project)


def test_no_scripts_cost_no_imports(user):
    code = "import sys; from babysitter.orchestration.scripts.fire import *; fire('x', {}, Path()); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-P", "-c", code], capture_output=True, text=True, check=True).stdout
    assert not set(modules.split()) & {"subprocess", "hashlib"}


def test_the_stored_format_opens_and_keeps_unknown_keys(user, theirs):
    stored = json.loads(SAMPLE.read_text())
    write_json(
        trust_path(), stored | {"team": "web", "projects": {str(user.project): stored["projects"]["/projects/shop"]}}
    )
    write_script(theirs, "hello.sh", "echo hello\n")
    assert fire(EVENT, {}, user.project)["output"] == "hello"
    trust_scripts()
    assert json.loads(trust_path().read_text())["team"] == "web"


def test_trust_does_not_pass_to_a_project_that_takes_the_same_path(user):
    project = user.home / "checkout"

    def clone():
        (project / ".git").mkdir(parents=True)
        write_script(project / ".a5c" / "hooks" / EVENT, "build.sh", "true")

    clone()
    trust_scripts(project=project)
    assert fire(EVENT, {}, project)["executedHooks"]
    if not folder_id(project):
        pytest.skip("this disk cannot tell two folders at one path apart")
    shutil.rmtree(project)
    clone()
    assert not fire(EVENT, {}, project)["executedHooks"]


def test_a_script_s_output_is_bounded(user, own):
    write_script(own, "1.py", "import time\nprint('x' * 65 * 2**20, flush=True)\ntime.sleep(600)")
    write_script(own, "2.py", "print('x' * 2**21)")
    fired = fire(EVENT, {}, user.project)
    flood, long = fired["executedHooks"]
    assert "stopped after printing" in flood["error"]
    assert (long["status"], long["outputTruncated"], len(fired["output"])) == ("success", True, 2**20)
