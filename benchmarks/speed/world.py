"""The programs to time, and the repositories that they share."""

import os
import shutil
import subprocess
import sys
from functools import cached_property
from pathlib import Path

from support.repos import git
from support.user import scratch_environment

from .case import APM, INCUMBENT, OURS, SKILLS, UNCROWDED
from .tool import Tool

CLONES = "BABYSITTER_TEST_CLONES"
PROGRAMS = {INCUMBENT: "BABYSITTER_TEST_INCUMBENT", APM: "BABYSITTER_TEST_APM", SKILLS: "BABYSITTER_TEST_SKILLS"}
SKILLS_NODE = "BABYSITTER_TEST_SKILLS_NODE"
# APM_E2E_TESTS turns off apm's check for a newer release.
QUIET = {"DO_NOT_TRACK": "1", "DISABLE_TELEMETRY": "1", "APM_E2E_TESTS": "1"}


class World:
    def __init__(self, scratch, bin_dir):
        self.scratch, self.made = scratch, {}
        self.programs = dict.fromkeys((OURS, UNCROWDED), bin_dir / "babysitter")
        self.programs |= {name: path for name, variable in PROGRAMS.items() if (path := _named_by(variable))}
        self.real_repository = (clones := _named_by(CLONES)) and _existing(clones / "a5c-ai+babysitter", CLONES)
        # Version managers' shims and the user's coding agents would add their own time.
        self.path = scratch / "bin"
        self.path.mkdir()
        for name in ("git", "node"):
            (self.path / name).symlink_to(shutil.which(name) or sys.exit(f"The benchmark needs {name} on PATH."))
        self.skills_node = _named_by(SKILLS_NODE)

    def search_path(self, name):
        """Return a program's PATH. npm's `skills` may need a newer Node than the one that the others get."""
        own_node = [self.skills_node.parent] if name == SKILLS and self.skills_node else []
        return os.pathsep.join(map(str, [self.programs[name].parent, *own_node, self.path, os.defpath]))

    def absent(self):
        """What is left out, by the variable that would bring it in."""
        missing = {variable: name for name, variable in PROGRAMS.items() if name not in self.programs}
        return missing if self.real_repository else missing | {CLONES: "the real library"}

    @cached_property
    def offline(self):
        """The words that start a command without a network, where the system has them."""
        words = ["unshare", "--net", *(["--map-root-user"] if os.getuid() else [])]
        if shutil.which("unshare") and not subprocess.run([*words, "true"], capture_output=True).returncode:
            return [shutil.which("unshare"), *words[1:]]
        return []

    def tool(self, name, folder, loopback=False):
        root, program = folder / name, self.programs[name]
        for made in ("home", "project/.a5c", "tmp"):
            (root / made).mkdir(parents=True)
        git(root / "project", "init", "--quiet", "--template=")
        environment = scratch_environment(root / "home", folder / "default-library") | QUIET
        environment["PATH"] = self.search_path(name)
        environment["TMPDIR"] = str(root / "tmp")
        return Tool(name, program, root, environment, self, [] if loopback else self.offline)


def once(tool, make, *arguments):
    """What `make(folder, ...)` gave for the first tool of this group that asked. The folder is shared."""
    key = tool.root.parent, make, arguments
    if key not in tool.world.made:
        tool.world.made[key] = make(tool.root.parent, *arguments)
    return tool.world.made[key]


def megabytes_on_disk(folder):
    return int(subprocess.check_output(["du", "-sk", folder]).split()[0]) / 1024


def _named_by(variable):
    return _existing(Path(value).absolute(), variable) if (value := os.environ.get(variable)) else None


def _existing(path, variable):
    return path if path.exists() else sys.exit(f"{variable} leads to {path}, which does not exist.")
