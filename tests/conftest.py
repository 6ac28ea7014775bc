import inspect
import os
import re
from pathlib import Path

import pytest
from hypothesis import settings

from support import faults, writers
from support.user import User, scratch_environment

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

CLONES = os.environ.get("BABYSITTER_TEST_CLONES")
INCUMBENT = os.environ.get("BABYSITTER_TEST_INCUMBENT")


def pytest_configure(config):
    config.addinivalue_line("markers", "soak: races, interrupts or damages commands; `dev.py soak` runs these in full")


def pytest_itemcollected(item):
    if faults.SOAK and (
        item.path.parent.name == "reliability"
        or re.search(r"interruptions\(|interrupt\.|\.race\((?!\[ctx)|range\(WRITERS", inspect.getsource(item.function))
    ):
        item.add_marker("soak")


def writers_left_out(config):
    """Return the commands that a whole soak should have interrupted, and did not."""
    is_whole = faults.SOAK_LOG and not (config.option.keyword or config.option.file_or_dir or config.option.collectonly)
    return sorted(writers.INTERRUPTED - {command for command, _, _ in faults.logged()}) if is_whole else []


def pytest_sessionfinish(session):
    if not hasattr(session.config, "workerinput") and writers_left_out(session.config):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter, config):
    if faults.SOAK_LOG and os.path.exists(faults.SOAK_LOG):
        terminalreporter.write_line(faults.summary())
        for command in writers_left_out(config):
            terminalreporter.write_line(f"FAILED: no test interrupted {command}.")


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    """A scratch home and an empty project, for this process and its children. The default library is local."""
    home, project = tmp_path / "home", tmp_path / "project"
    home.mkdir()
    (project / ".a5c").mkdir(parents=True)
    environment = scratch_environment(home, tmp_path / "default-repo")
    for name in set(os.environ) - set(environment):
        monkeypatch.delenv(name)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(project)
    return User(home, project, tmp_path / "default-repo")


@pytest.fixture(scope="session")
def real_clone():
    """`real_clone("a5c-ai/babysitter")` is that repository's clone, `owner+name`, in BABYSITTER_TEST_CLONES."""

    def find(repository):
        path = Path(CLONES or "", repository.replace("/", "+"))
        if not (CLONES and path.is_dir()):
            pytest.skip(f"needs a clone of {repository} in BABYSITTER_TEST_CLONES")
        return path

    return find


@pytest.fixture(scope="session")
def incumbent():
    """The executable of npm's @a5c-ai/babysitter-sdk 0.0.187."""
    if not INCUMBENT:
        pytest.skip("needs the incumbent's executable in BABYSITTER_TEST_INCUMBENT")
    return Path(INCUMBENT)
