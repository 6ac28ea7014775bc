"""Set up `.venv` from the lock, then run a task: `python3 dev.py demo|test|soak|agents|check|docs|bench [ARGS]`."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin") / "python"
TASKS = {
    "demo": (".", [["babysitter.cli", "demo"]]),
    "test": (".[agent,mcp,temporal,tui,dev]", [["pytest", "-q", "-n", "auto"]]),
    "soak": (".[agent,mcp,temporal,tui,dev]", [["pytest", "-q", "-n", "auto", "--dist", "worksteal", "-m", "soak"]]),
    "agents": (".", [["tests.support.agent_programs"]]),
    "docs": (".[mcp]", [["tools.reference"]]),
    "bench": (".[bench,mcp]", [["benchmarks.bench"]]),
    "check": (
        ".[agent,mcp,temporal,tui,dev]",
        [["ruff", "check"], ["ruff", "format", "--check"], ["basedpyright", "--pythonpath", PYTHON]],
    ),
}


def run_module(*arguments: object) -> None:
    if status := subprocess.call([str(PYTHON), "-m", *map(str, arguments)], cwd=ROOT):
        sys.exit(status)


def set_up(requirement: str) -> None:
    inputs = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "requirements.lock"))
    stamp = ENVIRONMENT / f"ready-{hashlib.sha256(inputs + requirement.encode()).hexdigest()[:16]}"
    if not stamp.exists():
        print(f"Setting up {ENVIRONMENT}", file=sys.stderr)
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
        run_module("pip", "install", "--quiet", "--constraint", "requirements.lock", "--editable", requirement)
        stamp.touch()


def main(task: str = "", *arguments: str) -> None:
    if task not in TASKS:
        sys.exit(__doc__)
    requirement, commands = TASKS[task]
    set_up(requirement)
    if task == "soak":
        os.environ["BABYSITTER_TEST_SOAK"] = "1"
        Path(os.environ.setdefault("BABYSITTER_TEST_SOAK_LOG", str(ENVIRONMENT / "soak.log"))).write_bytes(b"")
    for command in commands:
        run_module(*command, *arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
