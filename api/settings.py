"""The settings that come from the environment: their values, their mistakes, and the folders that they lead to."""

from __future__ import annotations

import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, NotRequired, TypedDict

from ..compress.settings import parse_switch
from ..core.clock import timestamp
from ..core.errors import BabysitterError
from ..core.git.remote_url import DEFAULT_REPOSITORY, check_ref, check_subpath, parse_source
from ..core.paths import absolute, project_root, state_dir
from ..core.settings import HEARTBEAT_SECONDS, HTTP_TIMEOUT_SECONDS, seconds
from ..core.text import did_you_mean, mask_credentials, whole_number
from ..core.workspace import current_environment, env_var
from ..journal.storage.locate import PROJECT_SCOPES, runs_root
from .declaration import Arg, operation

DOC_LINK = "docs/health.md#settings"
_NO_EFFECT = "Has no effect here. The TypeScript babysitter lists it."

Scalar = str | int | float | bool | None


class SettingValue(TypedDict):
    key: str
    value: Scalar
    source: Literal["default", "env"]
    envVar: NotRequired[str]
    docLink: str
    description: str


class Values(TypedDict):
    values: list[SettingValue]
    timestamp: str


class Validity(TypedDict):
    valid: bool
    errors: list[str]
    warnings: list[str]
    timestamp: str


class NamedPath(TypedDict):
    name: str
    path: str
    exists: bool
    description: str


class NamedPaths(TypedDict):
    paths: list[NamedPath]
    timestamp: str


class _Setting(NamedTuple):
    key: str
    default: Scalar
    description: str
    name: str | None = None
    """The variable, less its `BABYSITTER_`. None for a fixed value."""
    parse: Callable[[str], Scalar] = str

    @property
    def variable(self) -> str | None:
        return f"BABYSITTER_{self.name}" if self.name else None

    @property
    def text(self) -> str:
        return env_var(self.variable or "")


@operation(
    "configure",
    "reads",
    example="validate",
    tool="configure_show",
    exit_code=lambda result: result.get("valid") is False,
)
def show_settings(*, defaults_only: Annotated[bool, Arg("Ignore the environment.", rare=True)] = False) -> Values:
    """Show each setting's value and where it comes from.

    A value that is not valid is shown as it was typed.
    """
    values = []
    for setting in _settings():
        chosen = bool(setting.text) and not defaults_only
        value = SettingValue(
            key=setting.key,
            value=_read(setting)[0] if chosen else setting.default,
            source="env" if chosen else "default",
            docLink=DOC_LINK,
            description=setting.description,
        )
        if setting.variable:
            value["envVar"] = setting.variable
        values.append(value)
    return {"values": values, "timestamp": timestamp()}


def validate_settings(*, defaults_only: bool = False) -> Validity:
    """Report values that cannot be used as errors, and warn of variables that do nothing, or look mistyped."""
    settings = [] if defaults_only else _settings()
    known = [setting.variable for setting in settings if setting.variable]
    errors, warnings = [], []
    for setting in (setting for setting in settings if setting.text):
        if problem := _read(setting)[1]:
            (warnings if setting.description == _NO_EFFECT else errors).append(f"{setting.variable}: {problem}")
        elif setting.description == _NO_EFFECT:
            warnings.append(f"{setting.variable} has no effect here.")
    for variable in sorted(
        name for name in current_environment() if name.startswith("BABYSITTER_") and name not in known
    ):
        # Hooks and scripts pass variables of their own, so only a near miss is worth a word.
        if near := [name for name in known if _resembles(variable, name)]:
            warnings.append(f"{variable} is not a setting. {did_you_mean(variable, near)}".rstrip())
    return {"valid": not errors, "errors": errors, "warnings": warnings, "timestamp": timestamp()}


def settings_paths(*, defaults_only: bool = False) -> NamedPaths:
    """List the folders that babysitter uses from here."""
    own, state = project_root() / ".a5c", absolute("~/.a5c") if defaults_only else state_dir()
    places: list[tuple[str, Path, str]] = [
        ("runsDir", state / "runs" if defaults_only else runs_root(), "New runs"),
        ("a5cDir", own, "The project's own files"),
        ("hooksDir", own / "hooks", "The project's lifecycle scripts"),
        ("processesDir", own / "processes", "The project's processes"),
        ("stateDir", state, "Your libraries, bindings, indexes and plugin store"),
    ]
    paths = [
        NamedPath(name=name, path=str(path), exists=path.exists(), description=text) for name, path, text in places
    ]
    return {"paths": paths, "timestamp": timestamp()}


def _read(setting: _Setting) -> tuple[Scalar, str | None]:
    """Return the setting's value, and what is wrong with it."""
    try:
        return setting.parse(setting.text), None
    except BabysitterError as error:
        shown = mask_credentials(setting.text) if error.code != "invalid_source" else error.message
        return shown, f"{error.message.removeprefix(f'{setting.variable} is ')} {error.hint}"


def _resembles(typed: str, known: str) -> bool:
    from difflib import SequenceMatcher

    return SequenceMatcher(None, typed.removeprefix("BABYSITTER_"), known.removeprefix("BABYSITTER_")).ratio() > 0.85


def _whole(least: int, most: float = math.inf) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not least <= (number := whole_number(text, -1)) <= most:
            bounds = f"{least} or more" if most == math.inf else f"from {least} to {most}"
            raise BabysitterError("invalid_setting", f"{text!r}.", f"Set it to a whole number, {bounds}, or unset it.")
        return number

    return parse


def _folder(text: str) -> str:
    path = absolute(text)
    if not next(place for place in (path, *path.parents) if place.exists()).is_dir():
        raise BabysitterError("invalid_setting", f"{path} cannot be a folder.", "Name a folder, or unset it.")
    return str(path)


def _scope(text: str) -> str:
    if text.strip().lower() not in ("global", *PROJECT_SCOPES):
        raise BabysitterError("invalid_setting", f"{text!r}.", "Set it to `global` or `repo`.")
    return text.strip().lower()


def _switch(text: str) -> bool:
    return text.lower() in ("1", "true")


def _timeout(key: str, default: float | None, description: str, name: str) -> _Setting:
    return _Setting(key, default, f"Seconds {description}", name, lambda _: seconds(f"BABYSITTER_{name}", 0))


def _settings() -> list[_Setting]:
    from ..core.git import run as git
    from ..harness.sessions import file as sessions
    from ..journal.hosts import host as hosts
    from ..journal.storage import metadata, task_files
    from ..orchestration.scripts import execute

    def library(key: str, default: Scalar, description: str, name: str, parse: Callable[[str], Scalar]) -> _Setting:
        return _Setting(f"processLibrary{key}", default, description, f"PROCESS_LIBRARY_{name}", parse)

    def subpath(text: str) -> str:
        return check_subpath(text.strip()) or "."

    state = absolute("~/.a5c")
    return [
        _Setting("globalStateDir", str(state), "The state folder", "GLOBAL_STATE_DIR", _folder),
        _Setting("runsDir", str(_runs_default()), "Where new runs go", "RUNS_DIR", _folder),
        _Setting("runsScope", "global", "`repo` puts new runs in the project", "RUNS_SCOPE", _scope),
        _Setting("stateDir", str(state_dir() / "state"), "Where session files go", "STATE_DIR", _folder),
        _Setting("logDir", str(state_dir() / "logs"), "Where logs go", "LOG_DIR", _folder),
        library(
            "Repo",
            DEFAULT_REPOSITORY,
            "The default library and marketplace",
            "REPO",
            lambda text: parse_source(text).url,
        ),
        library(
            "Ref",
            None,
            "Its branch, tag or commit, if not the default branch",
            "REF",
            lambda text: check_ref(text.strip()),
        ),
        library("Subpath", "library", "Its folder; without `library`, the root", "SUBPATH", subpath),
        library("ReferenceSubpath", "library/reference", "Its reference folder", "REFERENCE_SUBPATH", subpath),
        _Setting(
            "maxIterations",
            sessions.DEFAULT_MAX_ITERATIONS,
            "Turns of a loop; 0: no limit",
            "MAX_ITERATIONS",
            _whole(0),
        ),
        _Setting("hookTimeout", execute.DEFAULT_TIMEOUT_MS, "Milliseconds for a script", "HOOK_TIMEOUT", _whole(1)),
        _timeout("processTimeout", hosts.DEFAULT_TIMEOUT_SECONDS, "for one iteration of a process", "PROCESS_TIMEOUT"),
        _timeout("gitTimeout", git.DEADLINE_SECONDS, "for one git command", "GIT_TIMEOUT"),
        _timeout("gitStallTimeout", git.STALL_SECONDS, "that a remote may stay silent", "GIT_STALL_TIMEOUT"),
        _timeout("workerTimeout", HEARTBEAT_SECONDS, "that a worker may stay silent", "WORKER_TIMEOUT"),
        _timeout("httpTimeout", HTTP_TIMEOUT_SECONDS, "for a remote skill index", "HTTP_TIMEOUT"),
        _timeout("harnessTimeout", None, "for a harness's installer or version check", "HARNESS_TIMEOUT"),
        _Setting(
            "gitNoFilter",
            False,
            "Any value turns partial clones off, for a server that breaks on them",
            "GIT_NO_FILTER",
            bool,
        ),
        _Setting(
            "allowSecretLogs",
            False,
            "`true` makes `task:show --verbose` add the payloads",
            "ALLOW_SECRET_LOGS",
            _switch,
        ),
        _Setting("compressionEnabled", True, "`false` turns compression off", "COMPRESSION_ENABLED", parse_switch),
        _Setting("layoutVersion", metadata.LAYOUT_VERSION, "The format of a run's folder"),
        _Setting("largeResultPreviewLimit", task_files.MAX_INLINE_BYTES, "Bytes of a result that are stored inline"),
        _Setting("qualityThreshold", 80, _NO_EFFECT, "QUALITY_THRESHOLD", _whole(0, 100)),
        _Setting("timeout", 120_000, _NO_EFFECT, "TIMEOUT", _whole(1)),
        _Setting("logLevel", "info", _NO_EFFECT, "LOG_LEVEL"),
        _Setting("nodeTaskTimeout", 900_000, _NO_EFFECT, "NODE_TASK_TIMEOUT", _whole(1)),
        _Setting("clockStepMs", 1000, _NO_EFFECT),
        _Setting("clockStartMs", 1_735_689_600_000, _NO_EFFECT),
    ]


def _runs_default() -> Path:
    """Where runs go when no folder is named, which depends on the state folder and the scope."""
    return state_dir() / "runs" if current_environment().get("BABYSITTER_RUNS_DIR") else runs_root()
