import os
import random
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from threading import Barrier, Event

import pytest

from babysitter.core.errors import BabysitterError
from babysitter.runner.job import Job, Pause, TaskResult
from babysitter.runner.options import RunnerOptions
from babysitter.runner.workers.isolation import run_isolated
from support import faults
from support.repos import Repo, git, tree_bytes, write_files

LINES = "".join(f"line {number}\n" for number in range(20))


@pytest.fixture
def repo(user):
    return Repo(user.project, {"text.txt": LINES, "image.bin": b"\0one", "old.txt": "old", ".gitignore": "*.log\n"})


def job_in(folder, name="task", definition=None):
    run_dir = write_files(folder / ".a5c/runs/one", {"run.json": "{}"})
    task_dir = run_dir / "tasks" / name
    return Job(definition or {}, folder, task_dir, RunnerOptions(), Event(), "one", run_dir, name)


def writing(files, meanwhile=lambda: None):
    def execute(job):
        write_files(job.folder, files)
        meanwhile()
        return TaskResult("ok", "done")

    return execute


def must_not_run(job):
    raise AssertionError("The task ran a second time.")


def files_of(folder):
    return {name: data for name, data in tree_bytes(folder).items() if not name.startswith((".git/", ".a5c/"))}


def assert_nothing_is_left(repo):
    assert len(repo.git("worktree", "list").splitlines()) == 1
    assert not repo.git("for-each-ref", "refs/babysitter")


def test_a_task_sees_uncommitted_work_and_leaves_the_index_and_branch_alone(repo):
    write_files(repo.path, {"old.txt": "edited", "staged.log": "forced", "new.txt": "new", "secret.log": "ignored"})
    repo.git("add", "--force", "staged.log")
    head, index = repo.git("rev-parse", "HEAD"), repo.git("ls-files", "--stage")

    def execute(job):
        assert job.definition == {"file": f"{job.folder}/new.txt", "notes": f"{job.run_dir}/artifacts"}
        assert not (job.folder / "secret.log").exists() and not (job.folder / ".a5c").exists()
        assert git(job.folder, "diff", "--name-only") == "old.txt"
        write_files(job.folder, {"new.txt": None, "made é.sh": "true", "build.log": "output"})
        (job.folder / "made é.sh").chmod(0o755)
        assert (repo.path / "new.txt").exists()
        return TaskResult("ok", {"made": f"{job.folder}/made é.sh"}, {"model": "any"})

    definition = {"file": f"{repo.path}/new.txt", "notes": f"{repo.path}/.a5c/runs/one/artifacts"}
    job = job_in(repo.path, definition=definition)

    assert run_isolated(job, execute) == TaskResult("ok", {"made": f"{repo.path}/made é.sh"}, {"model": "any"})
    assert os.access(repo.path / "made é.sh", os.X_OK) and not (repo.path / "new.txt").exists()
    assert (repo.path / "staged.log").exists() and (job.task_dir / "ignored/build.log").read_text() == "output"
    assert (repo.git("rev-parse", "HEAD"), repo.git("ls-files", "--stage")) == (head, index)
    assert_nothing_is_left(repo)


def test_parallel_edits_to_one_file_are_merged(repo):
    together = Barrier(3, timeout=60)

    def edit(number):
        files = {"text.txt": LINES.replace(f"line {number}\n", f"task {number}\n"), "same.txt": "same"}
        return run_isolated(job_in(repo.path, f"task{number}"), writing(files, together.wait))

    with ThreadPoolExecutor() as pool:
        list(pool.map(edit, [1, 9, 17]))

    lines = (repo.path / "text.txt").read_text().splitlines()
    assert [line for line in lines if "task" in line] == ["task 1", "task 9", "task 17"] and len(lines) == 20
    assert_nothing_is_left(repo)


@pytest.mark.parametrize(
    ("by_task", "by_others", "shown"),
    [
        ({"old.txt": "mine\n"}, {"old.txt": "theirs\n"}, b"theirs\n=======\nmine\n"),
        ({"image.bin": b"\0mine"}, {"image.bin": b"\0theirs"}, b"\0mine"),
        ({"old.txt": None}, {"old.txt": "theirs"}, b"deleted"),
        ({"old.txt": "mine"}, {"old.txt": None}, b"mine"),
        ({"new": "mine"}, {"new": "theirs"}, b"mine"),
        ({"new": "mine"}, {"new/file": "theirs"}, b"mine"),
        ({"new/file": "mine"}, {"new": "theirs"}, b"mine"),
        ({"secret.log": "mine", ".gitignore": ""}, {"secret.log": "theirs"}, b"mine"),
    ],
)
def test_a_conflict_pauses_until_a_person_settles_it(repo, by_task, by_others, shown):
    job, seen = job_in(repo.path), {}

    def meanwhile():
        seen.update(files_of(write_files(repo.path, by_others)))

    for execute in (writing(by_task | {"other.txt": "also mine"}, meanwhile), must_not_run):
        with pytest.raises(Pause) as caught:
            run_isolated(job, execute)
        assert caught.value.reason == "merge_conflict" and files_of(repo.path) == seen
    assert repo.git("show", "refs/babysitter/one/task/out:other.txt") == "also mine"
    name = next(iter(by_task))
    assert shown in (job.task_dir / "conflicts" / name).read_bytes()

    (job.task_dir / "conflicts" / name).unlink()

    assert run_isolated(job, must_not_run).value == "done"
    assert files_of(repo.path)["other.txt"] == b"also mine" and files_of(repo.path).get(name) == seen.get(name)
    assert_nothing_is_left(repo)


@pytest.mark.parametrize("cut", [Pause("rate_limited", "Later.", "Wait."), KeyboardInterrupt()])
def test_unfinished_work_waits_for_the_next_try(repo, cut):
    def interrupt():
        raise cut

    with pytest.raises(type(cut)):
        run_isolated(job_in(repo.path), writing({"first.txt": "1"}, interrupt))
    assert not (repo.path / "first.txt").exists()

    run_isolated(job_in(repo.path), writing({"second.txt": "2"}))
    assert {"first.txt", "second.txt"} < set(files_of(repo.path))
    assert_nothing_is_left(repo)


def is_killed_at(step, job, execute):
    """Do the task in a child process that is killed at its nth rename or program start. Tell if it got that far."""
    if child := os.fork():
        return os.WIFSIGNALED(os.waitpid(child, 0)[1])
    steps = count(1)

    def kill_at_step(event, arguments):
        if event in ("subprocess.Popen", "os.rename") and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        sys.addaudithook(kill_at_step)
        run_isolated(job, execute)
    finally:
        os._exit(0)


@pytest.mark.soak
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_kill_at_any_step_loses_nothing(repo, user):
    job, execute = job_in(repo.path), writing({"old.txt": "edited", "new.txt": "new"})
    expected = files_of(repo.path) | {"old.txt": b"edited", "new.txt": b"new"}
    restore = faults.snapshot([user.home, user.project])
    for step in count(1, 1 if faults.SOAK else 9):
        restore()
        if not is_killed_at(step, job, execute):
            break
        assert run_isolated(job, execute).value == "done" and files_of(repo.path) == expected
        assert_nothing_is_left(repo)
    assert step > 20


def test_a_pause_before_any_work_leaves_nothing(repo):
    def pause(job):
        raise Pause("harness_auth", "No login.", "Log in.")

    with pytest.raises(Pause, match="No login"):
        run_isolated(job_in(repo.path), pause)
    assert_nothing_is_left(repo)


def test_a_workspace_may_be_a_subfolder_of_a_repository_with_no_commit(user):
    Repo(user.project)
    run_isolated(job_in(write_files(user.project / "app", {"a.txt": "a"})), writing({"a.txt": "b"}))
    assert (user.project / "app/a.txt").read_text() == "b"


def make_sparse(repo):
    repo.commit({"far/away.txt": "far"})
    repo.git("sparse-checkout", "set", "near")


def stop_in_a_merge(repo):
    repo.git("switch", "--create", "side")
    repo.commit({"text.txt": "side"})
    repo.git("switch", "main")
    repo.commit({"text.txt": "main"})
    repo.git("read-tree", "-m", "main^", "main", "side")


def add_submodule_and_link(repo):
    Repo(repo.path / "inner", {"file.txt": "inner"})
    (repo.path / "link").symlink_to("missing")
    repo.commit()
    Repo(repo.path / "untracked", {"file.txt": "inner"})


@pytest.mark.parametrize("prepare", [make_sparse, stop_in_a_merge, add_submodule_and_link])
def test_changes_arrive_in_an_unusual_checkout(repo, prepare):
    prepare(repo)
    before, changes = files_of(repo.path), {"old.txt": b"edited", "far/new.txt": b"new"}
    run_isolated(job_in(repo.path), writing(changes))
    assert files_of(repo.path) == before | changes


def test_a_folder_outside_git_is_refused(user):
    with pytest.raises(BabysitterError, match="not in a git repository"):
        run_isolated(job_in(user.project), must_not_run)


def test_a_lone_task_has_the_same_effect_as_without_isolation(repo):
    chance, names = random.Random(1), ["a", "a/b", "a/b/c", "d e", "-f", "g\nh", "i/*"]

    def rewrite(job):
        for name in files_of(job.folder):
            if name != ".git":
                (job.folder / name).unlink()
        for folder in ("a/b", "a", "i"):
            if (job.folder / folder).is_dir():
                (job.folder / folder).rmdir()
        return writing(expected)(job)

    for _ in range(8):
        chosen = [chance.choice(names[:3]), *chance.sample(names[3:], 2)]
        expected = {name: chance.choice([b"", b"one\r\n", b"\0two"]) for name in chosen}
        run_isolated(job_in(repo.path), rewrite)
        assert files_of(repo.path) == expected


@pytest.mark.parametrize("record", ['{"version": 1}', '{"version": 1, "attempt": 1, "before": 5}', '{"version": 2}'])
def test_a_record_that_cannot_be_read_is_named(repo, record):
    job = job_in(repo.path)
    write_files(job.task_dir, {"handover.json": record})
    with pytest.raises(BabysitterError, match=r"handover\.json"):
        run_isolated(job, must_not_run)


def test_the_stored_sample_opens(repo):
    before, after = repo.git("rev-parse", "HEAD"), repo.commit({"old.txt": "mine", "new.txt": "new"})
    repo.git("reset", "--hard", before)
    sample = (Path(__file__).parents[1] / "formats/handover/v1.json").read_text()
    job = job_in(repo.path)
    write_files(job.task_dir, {"handover.json": sample.replace("BEFORE", before).replace("AFTER", after)})

    assert run_isolated(job, must_not_run) == TaskResult("ok", {"done": True}, {"harness": "internal"})
    assert (repo.path / "old.txt").read_text() == "old" and (repo.path / "new.txt").exists()
