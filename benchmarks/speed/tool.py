"""One program under test, with a home and a project of its own."""

import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from select import select
from typing import NamedTuple
from unittest.mock import patch

import psutil

from .case import Failed

TIMEOUT_SECONDS = 300
SAMPLE_SECONDS = 0.02


class Sample(NamedTuple):
    wall: float
    cpu: float | None
    memory: int
    output: object


class Tool:
    def __init__(self, name, program, root, environment, world, prefix):
        self.name, self.program, self.root, self.environment, self.world = name, program, root, environment, world
        self.home, self.project, self.prefix = root / "home", root / "project", prefix
        self.facts = {"home": self.home, "project": self.project}
        self.servers, self.environment_of_servers = {}, {}
        self.calls = 0
        """How many calls of the present case came before this one."""
        self.streams = [root.with_name(f"{name}.{stream}") for stream in ("stdin", "stdout", "stderr")]
        for path in self.streams:
            path.touch()
        self.launcher = self.start([sys.executable, "-I", "-S", Path(__file__).with_name("launcher.py")])

    def fill(self, value):
        """The value, with its `{fields}` filled in from `facts`."""
        if isinstance(value, dict):
            return {key: self.fill(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self.fill, value))
        return re.sub(r"\{(\w+)\}", lambda field: str(self.facts[field[1]]), value) if isinstance(value, str) else value

    def start(self, words):
        """A long-lived process that takes a line and answers with one."""
        with open(self.streams[2], "ab") as errors:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
            return subprocess.Popen([*self.prefix, *words], cwd=self.project, env=self.environment, **pipes)

    def run(self, line, stdin=""):
        return self.time(line, stdin).output

    def time(self, line, stdin="", watch_memory=False):
        """The costs of a command line, and its output: JSON if it was asked for. Raises `Failed` unless it exits 0."""
        samples = [self._time_one(part, stdin, watch_memory) for part in line.split(" && ")]
        wall, cpu, memory, outputs = zip(*samples, strict=True)
        return Sample(sum(wall), sum(cpu), max(memory), outputs[-1])

    def _time_one(self, line, stdin, watch_memory):
        words = [str(self.program), *map(self.fill, shlex.split(line))]
        self.streams[0].write_text(self.fill(stdin), "utf-8")
        request = [words, self.environment, str(self.project), list(map(str, self.streams))]
        launcher, together = psutil.Process(self.launcher.pid), 0
        with ThreadPoolExecutor(1) as pool:
            answer = pool.submit(self.ask, self.launcher, request)
            step = SAMPLE_SECONDS if watch_memory else TIMEOUT_SECONDS
            for _ in range(round(TIMEOUT_SECONDS / step)):
                with contextlib.suppress(TimeoutError):
                    answer.exception(step)
                    break
                together = max(together, shared_memory(launcher.children(recursive=True)))
            else:
                for process in launcher.children(recursive=True):
                    process.kill()
        status, wall, cpu, largest = answer.result()
        output, errors = (path.read_text("utf-8", "replace") for path in self.streams[1:])
        if status:
            raise Failed(f"`{line}` exited {status}: {output[-400:]} {errors[-400:]}")
        return Sample(wall, cpu, max(largest, together), json.loads(output) if "--json" in words else output)

    def ask(self, process, request, answered=True):
        process.stdin.write(json.dumps(request).encode() + b"\n")
        process.stdin.flush()
        if not answered:
            return None
        if process is not self.launcher and not select([process.stdout], [], [], TIMEOUT_SECONDS)[0]:
            raise Failed(f"no answer in {TIMEOUT_SECONDS} seconds")
        if not (line := process.stdout.readline()):
            raise Failed(f"the process ended: {self.streams[2].read_text('utf-8', 'replace')[-400:]}")
        return json.loads(line)

    @contextlib.contextmanager
    def surroundings(self):
        """This process, in the tool's project and environment."""
        with patch.dict(os.environ, self.environment, clear=True), contextlib.chdir(self.project):
            yield

    def stop_servers(self):
        while self.servers:
            stop(self.servers.popitem()[1])

    def close(self):
        self.stop_servers()
        stop(self.launcher)


def stop(process):
    with contextlib.suppress(BrokenPipeError), process:
        process.kill()


def shared_memory(processes):
    """The memory of all the processes, with the pages that they share counted once where the system tells."""
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            memory = process.memory_full_info()
            total += getattr(memory, "pss", memory.rss)
    return total
