"""Run git with a clean environment, no prompts, no hooks, and deadlines. Every git process starts here."""

from __future__ import annotations

import os
import re
import sys
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from subprocess import DEVNULL, PIPE, TimeoutExpired
from typing import IO, TYPE_CHECKING, Any, TypeVar

from .. import report
from ..meanwhile import use_wait
from ..policy import check_source, source_limits
from ..process import Child
from ..settings import seconds
from ..workspace import current_environment, env_var, in_this_context
from .environment import environment, without_missing_filters, without_prompts
from .errors import TIMEOUT_HINT, GitError, LoginRefused, TooManyObjects, git_failure, git_missing

if TYPE_CHECKING:
    from types import ModuleType

    from .remote_url import GitUrl

DEADLINE_SECONDS = 900
STALL_SECONDS = 30
LOGIN_SECONDS = 300
# These read or write a work tree's files, or compare them with an index.
_FILTERING_VERBS = ("apply", "write-tree", "read-tree", "status", "update-index", "hash-object", "diff-files")
# Windows limits a command line to 32,767 characters, and git compares each file with each path.
_MAX_PATH_CHARACTERS = 16_000

Result = TypeVar("Result")

_ssh_routes: dict[tuple[str, object], str] = {}
"""The SSH URL that works in place of a refused HTTPS URL, by `_route_key`."""


class Git:
    """Runs git on one repository, or on none. Naming `git_dir` keeps git from wandering up into an enclosing one.

    Only a `remote` allows transfers, the lazy ones of a partial clone included; it also carries a one-off login.
    """

    def __init__(
        self,
        git_dir: Path | None = None,
        work_tree: Path | None = None,
        *,
        remote: GitUrl | None = None,
        env: Mapping[str, str] | None = None,
        config: Mapping[str, str] | None = None,
    ) -> None:
        self.git_dir, self.work_tree, self.remote = git_dir, work_tree, remote
        self.env, self.config = env or {}, config or {}
        self._settings: dict[str, str] = {}

    def changed(self, **fields: Any) -> Git:
        """Return git on the same repository with other values for some fields. Both share the settings they read."""
        other = Git()
        vars(other).update(vars(self), **fields)
        return other

    def text(self, *args: str, stdin: bytes | None = None) -> str:
        """Return git's output, decoded like a file name, without its last newline."""
        return os.fsdecode(self.run(*args, stdin=stdin)).removesuffix("\n")

    def records(self, *args: str, within: Collection[str] = ()) -> list[str]:
        """Return the records of a command that was given `-z`, for at least the files and folders `within`."""
        paths = within if sum(len(path) + 1 for path in within) < _MAX_PATH_CHARACTERS else ()
        git = self.changed(env={**self.env, "GIT_LITERAL_PATHSPECS": "1"})
        return git.text(*args, "--", *paths).split("\0")[:-1]

    def attempt(self, *args: str) -> str | None:
        """Return the same as `text`, or None if git answers the question by failing."""
        try:
            return self.text(*args)
        except GitError as error:
            if error.code == "git_failed":
                return None
            raise

    def run(self, *args: str, stdin: bytes | None = None) -> bytes:
        def once() -> bytes:
            with self._start(*args, stdin=stdin is not None) as process:
                use_wait(lambda: stdin is None and process.poll() is None)
                return self._finish(process, args[0], stdin)

        return self._over_https_or_ssh(once) if args[0] == "ls-remote" else once()

    def settings(self) -> dict[str, str]:
        """Return the last value of each config key. They are read once, and again after a command that sets any."""
        if not self._settings:
            self._settings.update(self.changed(remote=None)._read_settings())
        return self._settings

    def remote_name(self) -> str:
        """Return the name of the remote that the clone follows."""
        keys = (re.fullmatch(r"remote\.(.*)\.url", key) for key in self.settings())
        return _main_remote([key[1] for key in keys if key])

    def _read_settings(self) -> dict[str, str]:
        """Ask git for its config, with the parts that the user includes only for our remote."""
        records = (self._offline().attempt("config", "-z", "--list") or "").split("\0")
        return {key: value for key, _, value in (record.partition("\n") for record in records if record)}

    def _finish(self, process: Child, verb: str, stdin: bytes | None) -> bytes:
        started, limit = time.monotonic(), _stall_limit() if verb == "ls-remote" else _deadline()
        while True:
            try:
                output, errors = process.communicate(stdin, timeout=started + limit - time.monotonic())
                break
            except TimeoutExpired:
                if verb != "ls-remote" or limit >= (longer := self._login_limit()):
                    raise self._timeout(verb, f"did not finish in {limit:g} seconds") from None
                limit = longer
        if process.returncode:
            raise self._failure(verb, errors or output)
        return output

    def transfer(
        self, label: str, verb: str, *args: str, stdin: bytes | None = None, max_objects: int | None = None
    ) -> None:
        """Run `clone` or `fetch` with a progress bar, and end it once it has been silent for too long.

        If it announces more than `max_objects` while it is still at work, end it and raise `TooManyObjects`.
        """
        self._over_https_or_ssh(lambda: self._transfer(label, verb, args, stdin, max_objects))

    def _transfer(
        self, label: str, verb: str, args: tuple[str, ...], stdin: bytes | None, max_objects: int | None
    ) -> None:
        from threading import Thread

        lines: list[bytes] = []
        started = heard = time.monotonic()

        def listen(stream: IO[bytes], parse: Callable[[str], None]) -> None:
            nonlocal heard
            while chunk := os.read(stream.fileno(), 65536):
                heard = time.monotonic()
                lines.append(chunk)
                for line in chunk.decode(errors="replace").splitlines():
                    parse(line)

        with report.progress(label) as advance, self._start(verb, "--progress", *args, stdin=bool(stdin)) as process:
            parse = _progress_parser(advance) if report.current().shows_progress else lambda line: None
            listener = Thread(target=in_this_context(listen), args=(process.stderr, parse), daemon=True)
            listener.start()
            if stdin and process.stdin:
                # Git reads all of it before it connects. If it failed first, its own message says why.
                with suppress(BrokenPipeError), process.stdin:
                    process.stdin.write(stdin)
            use_wait(listener.is_alive)
            login_limit = cache(self._login_limit)
            while listener.is_alive():
                if max_objects and _announced_objects(b"".join(lines)) > max_objects:
                    process.stop()
                    listener.join()
                    raise TooManyObjects
                listener.join(0.02)
                if (silence := time.monotonic() - heard) > _stall_limit():
                    has_begun = re.search(rb"remote: |objects", b"".join(lines))
                    limit = _stall_limit() if has_begun else login_limit()
                    if silence > limit:
                        raise self._timeout(verb, f"stalled: nothing arrived for {limit:g} seconds")
                if time.monotonic() - started > _deadline():
                    raise self._timeout(verb, f"did not finish in {_deadline():g} seconds")
            if process.wait():
                raise self._failure(verb, b"".join(lines))

    def _over_https_or_ssh(self, contact: Callable[[], Result]) -> Result:
        """Call `contact`, and again over SSH if GitHub or GitLab refuses the login. Many teams have only SSH keys."""
        remote = self.remote
        try:
            return contact()
        except GitError as error:
            if not (remote and remote.ssh_url):
                raise
            if _ssh_routes.pop(_route_key(remote), None) or not isinstance(error, LoginRefused):
                raise
            refusal = error
        # Git rewrites a URL only once, so the user's own rule for the SSH form is applied here.
        _ssh_routes[_route_key(remote)] = self._offline().text("ls-remote", "--get-url", "--", remote.ssh_url)
        try:
            return contact()
        except GitError as error:
            if error.code == "git_ref":
                raise  # The login worked.
            _ssh_routes.pop(_route_key(remote), None)
            message = f"{refusal.message} SSH was tried too: {error.message}"
            raise GitError(refusal.code, message, refusal.hint) from None

    def _login_limit(self) -> float:
        """Return how long a first answer may take. A person who logs in, say in a browser, needs more than a server."""
        if not self.remote or self.remote.local_path:
            return _stall_limit()
        # Over HTTP, git itself gives up on a silent server.
        helper = r"credential\.(.*\.)?helper|core\.askpass"
        has_helper = any(value and re.fullmatch(helper, key) for key, value in self._read_settings().items())
        may_ask = not self._over_ssh() and (has_helper or env_var("GIT_ASKPASS"))
        if may_ask or not _is_unattended():
            return max(_stall_limit(), min(LOGIN_SECONDS, _deadline()))
        return _stall_limit()

    def _start(self, *args: str, stdin: bool = False) -> Child:
        """Start git. Leaving the child's `with` block stops it, gently at first, so that it removes its lock files."""
        if self.remote:
            check_source(self.remote.login_url or self.remote.url)
        command = ["git"]
        command += [f"--git-dir={self.git_dir}"] if self.git_dir else []
        if not (self.git_dir or self.work_tree) and args[0] in ("ls-remote", "config"):
            # Otherwise they obey the config of whatever repository surrounds the current folder.
            command.append(f"--git-dir={os.devnull}")
        command += [f"--work-tree={self.work_tree}"] if self.work_tree else []
        report.detail(" ".join([*command, *args]))
        # At a terminal SSH may ask for a passphrase, which it can only do from inside our session.
        unattended = _is_unattended()
        try:
            process = Child(
                [*command, *args],
                folder=self.work_tree,
                environment=self._environment(args[0], unattended),
                stdin=PIPE if stdin else DEVNULL,
                own_group=unattended,
            )
        except FileNotFoundError as error:
            if self.work_tree and str(error.filename) == str(self.work_tree):
                raise
            raise git_missing() from None
        # A fetch with a filter records that filter in the config.
        if args[0] == "config" or any(word.startswith("--filter=") for word in args):
            self._settings.clear()
        return process

    def _environment(self, verb: str, unattended: bool) -> dict[str, str]:
        config = self._remote_config() | dict(self.config)
        if verb in _FILTERING_VERBS:
            config |= without_missing_filters(self.settings())
        env = environment(config)
        if not self.remote:
            env |= {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}
        elif unattended:
            env.setdefault("GCM_INTERACTIVE", "never")
            if self._over_ssh() and "GIT_SSH" not in env:
                chosen = self._read_settings()
                ssh = env.get("GIT_SSH_COMMAND") or chosen.get("core.sshcommand") or "ssh"
                env["GIT_SSH_COMMAND"] = without_prompts(ssh, env.get("GIT_SSH_VARIANT") or chosen.get("ssh.variant"))
        return env | dict(self.env)

    def _remote_config(self) -> dict[str, str]:
        if not self.remote:
            return {}
        config = {"http.lowSpeedLimit": "1", "http.lowSpeedTime": str(max(1, round(_stall_limit())))}
        if source_limits():
            # Git would not tell us where a redirect leads before it goes there.
            config["http.followRedirects"] = config[f"http.{self.remote.url}.followRedirects"] = "false"
        # `includeIf "hasconfig:remote.*.url:..."` brings in a user's credentials only where a remote has that URL.
        config["remote.babysitter.url"] = self.remote.git_url
        if route := self.remote.login_url or self._ssh_route():
            config[f"url.{route}.insteadOf"] = self.remote.url
        if self.remote.ssh_url and self._ssh_route():
            config["remote.babysitter-ssh.url"] = self.remote.ssh_url
        return config

    def _ssh_route(self) -> str | None:
        return _ssh_routes.get(_route_key(self.remote)) if self.remote and _ssh_routes else None

    def _over_ssh(self) -> bool:
        return bool(self.remote and (self.remote.over_ssh or self._ssh_route()))

    def _offline(self) -> Git:
        """Return git with the same configuration and no network."""
        return Git(self.git_dir, self.work_tree, env=self.env, config=self._remote_config())

    def _subject(self, verb: str) -> str:
        place = self.remote.url if self.remote else self.work_tree or self.git_dir
        return f"git {verb} ({place})" if place else f"git {verb}"

    def _timeout(self, verb: str, cause: str) -> GitError:
        return GitError("git_timeout", f"{self._subject(verb)} {cause}.", TIMEOUT_HINT)

    def _failure(self, verb: str, stderr: bytes) -> GitError:
        return git_failure(self._subject(verb), stderr, self.git_dir, is_remote=bool(self.remote))


def configured_remote(git_dir: Path) -> str | None:
    """Return a clone's remote URL without running git, as the clone may have come with a stranger's project."""
    from configparser import Error

    with suppress(Error, OSError, ValueError):
        parser = _gitpython().GitConfigParser(git_dir / "config", read_only=True, merge_includes=False)
        names = [section[8:-1] for section in parser.sections() if section.startswith('remote "')]
        return parser.get(f'remote "{_main_remote(names)}"', "url")
    return None


def _main_remote(names: list[str]) -> str:
    """Choose a clone's only remote, else `origin`. With `clone.defaultRemoteName`, git names it otherwise."""
    return names[0] if len(names) == 1 and not names[0].startswith("-") else "origin"


def _gitpython() -> ModuleType:
    try:
        import git
    except ImportError:
        raise git_missing() from None
    return git


def _announced_objects(progress: bytes) -> int:
    """Return a transfer's size so far, from lines such as `Enumerating objects: 9` and `Receiving objects: (1/9)`."""
    return max(map(int, re.findall(rb"objects: (?:[ \d]+% \(\d+/)?(\d+)", progress)), default=0)


def _progress_parser(advance: report.Advance) -> Callable[[str], None]:
    class Progress(_gitpython().RemoteProgress):
        def update(self, stage: int, done: float | None, total: float | None = None, message: str = "") -> None:
            advance(done or 0, total or None)

    return Progress().new_message_handler()


def _route_key(remote: GitUrl) -> tuple[str, object]:
    """Keep workspaces apart, as each may have its own logins and URL rules."""
    return remote.url, frozenset(current_environment().items())


def _is_unattended() -> bool:
    return not (sys.stdin and sys.stdin.isatty())


def _deadline() -> float:
    return seconds("BABYSITTER_GIT_TIMEOUT", DEADLINE_SECONDS)


def _stall_limit() -> float:
    return seconds("BABYSITTER_GIT_STALL_TIMEOUT", STALL_SECONDS)
