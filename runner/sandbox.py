"""What `--access workspace` lets a task touch, and the bubblewrap command that holds a program to it.

The sandbox stops accidents. It shares the kernel and the user with the host, so it does not stop a hostile program.
pydantic-ai-harness's sandbox is not used: it needs the extra `agent`, and lets a detached command live on.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from ..core.paths import project_root, state_dir
from ..core.process import find_program, run_program
from ..core.text import one_line
from ..core.workspace import current_environment, expand_home
from ..fixtures import LIBRARY

SANDBOX_HINT = "Install bubblewrap and let it make user namespaces, or pass --access full."
PROTECTED_NAMES = (".git", ".a5c")
_KEY_STORES = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".password-store", ".local/share/keyrings"),
    *(".config/gh", ".config/glab-cli", ".config/gcloud", ".config/git/credentials", ".config/github-copilot"),
    *(".netrc", ".git-credentials", ".npmrc", ".pypirc", ".pgpass", ".vault-token", ".cargo/credentials.toml"),
    *(".claude/.credentials.json", ".claude.json", ".codex/auth.json", ".gemini/oauth_creds.json", ".gemini/.env"),
    *(".copilot/config.json", ".pi/agent/auth.json", ".local/share/opencode/auth.json", ".cache/huggingface/token"),
)
_SECRET_VARIABLE = re.compile("KEY|TOKEN|SECRET|PASSW|CREDENTIAL|_AUTH", re.IGNORECASE)
# With its own process namespace, nothing that a command starts outlives it.
_NAMESPACES = ("--unshare-all", "--die-with-parent", "--cap-drop", "ALL")
# A read-only socket still takes connections, so /run and /tmp, where daemons listen, are replaced.
_SYSTEM_MOUNTS = ("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--tmpfs", "/run")


def sandbox_problem() -> str | None:
    """Return why commands cannot be sandboxed on this machine, or None if they can."""
    program = find_program("bwrap")
    return _try_sandbox(program) if program else "bubblewrap (bwrap) is not installed."


@cache
def _try_sandbox(program: str) -> str | None:
    # Containers and AppArmor often forbid the namespaces, so being installed is not enough.
    tried = run_program([program, *_NAMESPACES, *_SYSTEM_MOUNTS, "/bin/sh", "-c", ":"], timeout=30, max_bytes=500)
    if tried.exit_code == 0:
        return None
    return f"bubblewrap cannot start here: {one_line(tried.errors.decode(errors='replace'))}"


class Sandbox:
    """The limits of one task, which may write to `folder` and to the run's `artifacts/`."""

    def __init__(self, folder: Path, run_dir: Path | None = None, *, allow_network: bool = False) -> None:
        self.folder, self.allow_network = _real(folder), allow_network
        writable = {_real(self.folder / name): False for name in PROTECTED_NAMES}
        if _real(state_dir()).is_relative_to(self.folder):
            writable[_real(state_dir())] = False
        writable[self.folder] = True
        if run_dir:
            (run_dir / "artifacts").mkdir(exist_ok=True)
            writable |= {_real(run_dir): False, _real(run_dir) / "artifacts": True}
        # A folder comes before those inside it, so the last one that holds a path decides.
        self._places = sorted(writable.items())
        self._hidden = [_real(expand_home(f"~/{name}")) for name in _KEY_STORES]

    def allows(self, path: str | Path, *, write: bool) -> bool:
        """Tell whether a file tool may read or write `path`. Links are followed."""
        target = _real(self.folder / path)
        holders = [(place, writable) for place, writable in self._places if target.is_relative_to(place)]
        if not holders or any(map(target.is_relative_to, self._hidden)):
            return False
        if not write:
            return True
        place, writable = holders[-1]
        # This also covers nested repositories, and file systems that ignore letter case.
        return writable and not any(part.lower() in PROTECTED_NAMES for part in target.relative_to(place).parts)

    def wrap(self, command: Sequence[str], cwd: Path | None = None) -> list[str]:
        """Return the command line that runs `command` in the sandbox. Check `sandbox_problem` first."""
        if project_root(self.folder) == self.folder:
            # Only what exists can be made read-only.
            with suppress(OSError):
                (self.folder / ".a5c").mkdir()
        line = ["bwrap", *_NAMESPACES, *_SYSTEM_MOUNTS]
        if self.allow_network:
            resolver = os.path.realpath("/etc/resolv.conf")  # It is often a link into /run.
            line += ["--share-net", "--ro-bind-try", resolver, resolver]
        # The bundled processes' gates are scripts in our own library.
        for place in (_real(LIBRARY), *_repository_folders(self.folder)):
            if any(Path(replaced) in place.parents for replaced in ("/tmp", "/run", "/dev/shm")):
                line += ["--ro-bind-try", str(place), str(place)]
        for place, writable in self._places:
            line += ["--bind" if writable else "--ro-bind-try", str(place), str(place)]
        for store in self._hidden:
            if os.path.isdir(store):
                line += ["--tmpfs", str(store)]
            elif os.path.exists(store):
                line += ["--dev-bind", os.devnull, str(store)]
        for name in filter(_SECRET_VARIABLE.search, current_environment()):
            line += ["--unsetenv", name]
        return [*line, "--setenv", "TMPDIR", "/tmp", "--chdir", str(cwd or self.folder), "--", *command]


def _repository_folders(folder: Path) -> list[Path]:
    """Return the folders that git reads when it runs in `folder`. The sandbox must not hide them."""
    marker = next((place / ".git" for place in (folder, *folder.parents) if os.path.exists(place / ".git")), None)
    if not marker:
        return []
    if not marker.is_file():
        return [marker.parent]
    git_dir = _real(marker.parent / os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip())
    return [marker.parent, git_dir.parent.parent if git_dir.parent.name == "worktrees" else git_dir]


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))
