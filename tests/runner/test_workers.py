"""A driver and its workers, each a process with its own home, on a Temporal development server on loopback."""

import shutil
import socket
import subprocess
import time
from threading import Event

import pytest

from babysitter.core.git.remote_url import parse_source
from babysitter.runner.job import Job
from babysitter.runner.options import RunnerOptions
from babysitter.runner.workers.sending import run_on_worker
from babysitter.runner.workers.workbench import Workbench
from support.model_formats import Call
from support.model_servers import following
from support.repos import Repo, git, write_files
from support.staged_runs import PROCESS, outcome, until

TEMPORAL = shutil.which("temporal")
pytest.importorskip("temporalio")


def shell(command, **more):
    return {"kind": "shell", "shell": {"command": command}, **more}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not TEMPORAL:
        pytest.skip("needs `temporal` on PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    command = [TEMPORAL, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env={"HOME": str(tmp_path_factory.mktemp("temporal"))}, **quiet) as process:
        try:
            until(listens)
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.fixture
def unused_address():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unused.getsockname()[1]}"


class Cluster:
    def __init__(self, user, server, folder):
        self.user, self.folder, self.children = user, folder, []
        self.repo = Repo(user.project, {"process.mjs": PROCESS, "text.txt": "committed\n", ".gitignore": "*.log\n"})
        self.remote, self.run_id = folder / "remote.git", folder.name
        git(folder, "init", "--quiet", "--bare", self.remote)
        self.flags = ["--temporal", server, "--queue", folder.name, "--remote", self.remote]
        self.starts, self.gate = folder / "starts", folder / "gate"
        self.starts.touch()
        self.held = f"echo $NAME >> {self.starts}; until [ -e {self.gate} ]; do sleep 0.05; done"
        """A command that notes its worker's name, and waits for the gate."""

    def start(self, *args, **options):
        self.children.append(self.user.start(*args, **options))
        return self.children[-1]

    def worker(self, name, *flags):
        home = write_files(self.folder / name, {".keep": ""})
        return self.start(
            "worker", *self.flags, "--jobs", 1, "--json", *flags, cwd=home, env={"HOME": home, "NAME": name}
        )

    def driver(self, *steps, flags=()):
        inputs = write_files(self.folder, {"inputs.json": {"steps": steps}}) / "inputs.json"
        named = ["--process", "process.mjs", "--inputs", inputs, "--run-id", self.run_id]
        return self.start("harness:call", *named, *self.flags, *flags, "--json", env={"BABYSITTER_WORKER_TIMEOUT": 4})

    def resume(self):
        return self.start("harness:resume", "--run-id", self.run_id, "--json")

    def started(self):
        return self.starts.read_text().split()

    def assert_no_refs(self):
        assert not git(self.remote, "for-each-ref") and not self.repo.git("for-each-ref", "refs/babysitter")


@pytest.fixture
def cluster(user, server, tmp_path):
    cluster = Cluster(user, server, tmp_path)
    yield cluster
    for child in cluster.children:
        child.kill()
        child.wait()


def test_two_workers_finish_a_run_while_one_is_killed(cluster, user):
    write_files(user.project, {"text.txt": "uncommitted\n", "secret.log": "ignored"})
    first, second = (cluster.worker(name, "--setup", "echo ready > made-by-setup") for name in ("first", "second"))
    both = [shell(f"{cluster.held}; echo $NAME > {name}.txt") for name in "ab"]
    driver = cluster.driver(both, [shell(f"cat a.txt b.txt {user.project}/text.txt made-by-setup; ! ls secret.log")])

    until(lambda: sorted(cluster.started()) == ["first", "second"])
    first.kill()
    first.wait()
    time.sleep(0.2)
    cluster.gate.touch()

    result = outcome(driver)
    assert result["output"]["results"][-1]["stdout"] == "second\nsecond\nuncommitted\nready\n"
    assert result["output"]["results"][-1]["success"] and sorted(cluster.started()) == ["first", "second", "second"]
    assert (user.project / "a.txt").read_text() == "second\n" and not (user.project / "made-by-setup").exists()
    cluster.assert_no_refs()
    second.terminate()
    assert outcome(second)["tasks"] == 3


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_a_resumed_driver_attaches_to_its_workflow(cluster, user, ending):
    cluster.worker("only")
    # Two million characters are more than a Temporal payload holds.
    large = "head -c 1100000 /dev/zero | tr '\\0' x | tee /dev/fd/2"
    task = shell(f"{cluster.held}; echo done > a.txt; {large}", metadata={"noRetry": True, "padding": "x" * 2_200_000})
    driver = cluster.driver([task])
    until(cluster.started)
    getattr(driver, ending)()
    driver.wait()

    resumed = cluster.resume()
    cluster.gate.touch()

    assert outcome(resumed)["tasks"]["ok"] == 1
    assert cluster.started() == ["only"] and (user.project / "a.txt").read_text() == "done\n"
    [log] = user.state.glob("runs/*/tasks/*/stdout.log")
    assert log.stat().st_size == 1_100_000
    cluster.assert_no_refs()


def test_a_worker_that_is_asked_to_stop_hands_its_task_back(cluster):
    leaving = cluster.worker("leaving")
    driver = cluster.driver([shell(cluster.held)])
    until(cluster.started)
    leaving.terminate()
    assert outcome(leaving)["tasks"] == 0
    cluster.gate.touch()
    cluster.worker("staying")

    assert outcome(driver)["output"]["results"][0]["success"] and cluster.started() == ["leaving", "staying"]


def test_a_cancelled_task_stops_on_its_worker(cluster, user):
    worker = cluster.worker("only")
    driver = cluster.driver([shell(cluster.held)])
    until(cluster.started)
    [task] = user.state.glob("runs/*/tasks/*")
    user.json("task:cancel", cluster.run_id, task.name)

    assert outcome(driver, 1)["status"] == "failed"
    assert any("Stopped" in line for line in worker.stderr)
    cluster.assert_no_refs()


def test_a_failed_set_up_pauses_the_run_and_is_no_answer(cluster):
    cluster.worker("only", "--setup", "echo no compiler >&2; false")
    paused = outcome(cluster.driver([shell("true", metadata={"noRetry": True})]), 3)
    assert "no compiler" in paused["message"] and paused["tasks"] == {"ok": 0, "failed": 0, "open": 1}
    cluster.assert_no_refs()


def test_a_worker_caps_the_access_and_reports_the_usage(cluster, user):
    def script():
        request = yield
        artifacts = next(word for word in request.news.split() if "/artifacts" in word).strip("`.,")
        request = yield Call("write_file", {"path": str(user.home / "outside.txt"), "content": "x"})
        assert "You may not" in request.news
        yield Call("write_file", {"path": f"{artifacts}/plan.md", "content": "A plan"})
        yield f"I wrote {artifacts}/plan.md"

    with following(script) as url:
        cluster.worker("only", "--base-url", url)
        task = {"kind": "agent", "agent": {"prompt": {"task": "Write a plan."}}}
        result = outcome(cluster.driver([task], flags=["--model", "openai:scripted", "--access", "full"]))

    assert result["output"]["results"] == [f"I wrote {result['runDir']}/artifacts/plan.md"]
    assert (user.state / "runs" / cluster.run_id / "artifacts/plan.md").read_text() == "A plan"
    assert result["usage"]["inputTokens"] == 300


def test_a_workers_own_settings_are_not_misapplied(user, stand_ins, tmp_path, monkeypatch):
    stand_ins.install("claude-code")
    stand_ins.script("bwrap", 'case "$*" in *set-up*) exit 1;; esac')
    repo, remote = Repo(user.project, {"a.txt": "a"}), tmp_path / "remote.git"
    git(tmp_path, "init", "--quiet", "--bare", remote)
    own = RunnerOptions(harness="codex", model="its-model", base_url="http://127.0.0.1:9/v1")
    bench = Workbench(write_files(tmp_path / "bench", {".keep": ""}), parse_source(str(remote)), own, ": set-up")

    async def deliver(job, order, attempt):
        bench.do(order, job.stop)

    monkeypatch.setattr("babysitter.runner.workers.delivery.deliver", deliver)
    asked, run_dir = RunnerOptions(harness="claude-code", planned=True, remote=str(remote)), tmp_path / "runs/r"
    job = Job({"kind": "agent"}, repo.path, run_dir / "tasks/e", asked, Event(), "r", run_dir, "e")
    assert run_on_worker(job).status == "ok"
    [call] = stand_ins.calls("claude-code")
    assert "--model" not in call["flags"] and "ANTHROPIC_BASE_URL" not in call["env"]


def test_a_persons_task_stays_with_the_driver(user, tmp_path, unused_address):
    cluster = Cluster(user, unused_address, tmp_path)
    task = {"kind": "agent", "agent": {"responderType": "human", "prompt": {"task": "Sign."}}}
    assert outcome(cluster.driver([task]), 3)["reason"] == "needs_answer"


def test_a_server_that_is_not_there_pauses_the_driver_and_stops_a_worker(user, tmp_path, unused_address):
    cluster = Cluster(user, unused_address, tmp_path)
    driver, worker = cluster.driver([shell("true")]), cluster.worker("only")
    assert outcome(driver, 3)["reason"] == "harness_unavailable"
    assert outcome(worker, 1)["error"] == "temporal_unreachable"


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        (["--temporal", "any"], "usage_error"),
        (["--queue", "any"], "usage_error"),
        (["--remote", "."], "usage_error"),
        (["--isolate"], "not_a_repository"),
    ],
)
def test_flags_that_cannot_work_are_refused_before_a_run_is_made(user, flags, code):
    write_files(user.project, {"process.mjs": PROCESS})
    assert user.error("harness:call", "--process", "process.mjs", *flags)["error"] == code
    assert not list(user.state.glob("runs/*"))
