"""Turn what a failed git printed into an error with a code and a next step. Nothing else reads git's messages."""

from __future__ import annotations

import re
from pathlib import Path

from ..errors import BabysitterError
from ..shell import shell_line
from ..text import mask_credentials

_REFUSED_OVER_HTTP = r"prompts disabled|Authentication failed|returned error: 40[13]|repository 'http.*' not found"
_PROGRESS_LINE = r"(remote: )?(\w+ (objects|deltas|files)|Total \d|Cloning into|Checking connectivity)"
_LOGIN_HINT = "Check the URL. For a private repository, give git a credential helper or an SSH key that can read it."
TIMEOUT_HINT = "Check the connection and try again, or raise BABYSITTER_GIT_STALL_TIMEOUT or BABYSITTER_GIT_TIMEOUT."
_BROKEN_CLONE = r"index file|not a git repository:|bad config line|is corrupt|unable to read sha1 file"
_SPACE_HINT = "Free some disk space, then run the command again."
_TRUST = shell_line("git", "config", "--global", "--add", "safe.directory", "FOLDER")
_PROTOCOL_HINT = "Your git set-up forbids this protocol. Use another, or change GIT_ALLOW_PROTOCOL or protocol.*.allow."
_REDIRECT_HINT = "Under `allowSources` git follows no redirect. Give the final URL, which may end in .git."
_CAUSES = (
    (r"dubious ownership", "git_ownership", f"If you trust it, run `{_TRUST}`."),
    (r"No space left|Disk quota|Out of diskspace", "FS_ERROR", _SPACE_HINT),
    (r"terminal prompts disabled|Authentication failed|Permission denied \(|Host key verif", "git_login", _LOGIN_HINT),
    (r"returned error: 40[13]", "git_login", _LOGIN_HINT),
    (r"returned error: 30\d", "source_not_allowed", _REDIRECT_HINT),
    (r"Operation too slow", "git_timeout", TIMEOUT_HINT),
    (r"Permission denied|Read-only file system", "FS_ERROR", "Fix the permissions, then run the command again."),
    # Git often gives no reason for a write that a full disk refused.
    (r"(unable to|failed to|could not|couldn't) write (?!.*(Broken pipe|Connection))", "FS_ERROR", _SPACE_HINT),
    (r"couldn't find remote ref|not found in upstream|not our ref", "git_ref", "List the refs with `git ls-remote`."),
    (r"unadvertised object", "git_ref", "Name a branch or a tag, or set BABYSITTER_GIT_NO_FILTER=1."),
    (r"does not appear to be a git|repository.* (not found|does not exist)", "git_remote", _LOGIN_HINT),
)


class GitError(BabysitterError):
    """Git failed. The code is `git_` plus `missing`, `timeout`, `login`, `ref`, `remote`, `ownership` or `failed`."""


class LoginRefused(GitError):
    """An HTTP server refused us, or hid the repository."""


class ObjectRefused(GitError):
    """The server only hands out what a ref names."""


def git_missing() -> GitError:
    return GitError("git_missing", "git was not found on PATH.", "Install git 2.32 or later.")


def git_failure(subject: str, printed: bytes, git_dir: Path | None, *, is_remote: bool) -> GitError:
    otherwise = "Check the URL and the connection, then try again." if is_remote else "Fix that, then try again."
    if not printed:  # This is how git answers a question with no.
        return GitError("git_failed", f"{subject} failed without a message.", otherwise)
    lines = (line.strip() for line in printed.decode(errors="replace").splitlines())
    said = mask_credentials(" ".join(line for line in lines if line and not re.match(_PROGRESS_LINE, line)))[:2000]
    if is_remote and re.search(r"transport '.*' not allowed", said):
        otherwise = _PROTOCOL_HINT
    if git_dir and git_dir.name == ".git" and re.search(_BROKEN_CLONE, said):
        from ..state import set_aside

        otherwise = f"Set the damaged clone aside with `{set_aside(git_dir.parent)}`, then clone it again."
    causes = ((code, hint) for pattern, code, hint in _CAUSES if re.search(pattern, said))
    code, hint = next(causes, ("git_failed", otherwise))
    message = f"{subject} failed: {said}"
    if "unadvertised object" in said:
        return ObjectRefused(code, message, hint)
    if re.search(_REFUSED_OVER_HTTP, said):
        return LoginRefused(code, message, hint)
    return GitError(code, message, hint)


class TooManyObjects(Exception):
    """A transfer was ended because it was larger than its caller wanted."""
