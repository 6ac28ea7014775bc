"""Bind a new run to the caller's session, so that the stop hook keeps the agent on it.

Entering `binding` checks everything and takes the session's lock, so a refusal comes before any run exists. `attach` is
called before the run is renamed into place. If the block then raises, the session is put back as it was, and a kill
there is harmless: a session whose run is missing lets its agent stop.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NotRequired, TypedDict

from ...core import report
from ...core.errors import BabysitterError
from ...core.files import read_bytes, write_bytes
from ...core.locks import locked
from ...core.paths import StrPath, project_root
from ...core.shell import command
from ..detect import SHARED_VARIABLES, Identity, identify
from .bound_run import run_in_progress
from .file import ENDED, Session, check_loop_flags, new_session, read_session, session_files
from .places import find_session, record_place

MAX_NEWER_SESSIONS = 50
"""How many of the latest sessions are read to see whether one has replaced the session in a variable."""


class BoundSession(TypedDict):
    harness: str
    sessionId: NotRequired[str]
    stateFile: NotRequired[str]
    warning: NotRequired[str]
    error: NotRequired[str]


class PendingBinding:
    def __init__(self, harness: str | None, result: BoundSession | None, session: Session | None = None) -> None:
        self.harness = harness
        """The harness's proper name, or None if the caller neither named one nor has a session."""
        self.session_id = session.id if session else None
        self.attached = False
        self._result, self._session = result, session

    def attach(self, run_id: str, run_dir: Path) -> BoundSession | None:
        """Write the session, and return the `session` key of `run:create`: None if no session was asked for."""
        if self._session:
            record_place(self._session.path)
            self._session.assign(run_id, run_dir)
            self._session.save()
            self.attached = True
        return self._result


@contextmanager
def binding(
    *,
    harness: str | None = None,
    session_id: str | None = None,
    state_dir: StrPath | None = None,
    max_iterations: int | None = None,
    prompt: str | None = None,
    runs_dir: StrPath | None = None,
) -> Iterator[PendingBinding]:
    """Yield the binding of a run that is about to be created. The arguments are the flags of `run:create`.

    Raises `RUN_ALREADY_ASSOCIATED` while the session's run is unfinished, or `SESSION_ID_CONFLICT` for a stale id.
    """
    check_loop_flags(max_iterations, prompt)
    identity = identify(harness, session_id)
    if identity.session_id is None:
        if harness or state_dir or max_iterations is not None:
            error = "No session id was found, so the stop hook will not keep the agent on this run. Pass --session-id."
            report.warn(error)
            yield PendingBinding(identity.harness, BoundSession(harness=identity.harness, error=error))
        else:
            yield PendingBinding(None, None)
        return
    path = find_session(identity.session_id, state_dir)
    with locked(path):
        old = read_session(path)
        result = BoundSession(harness=identity.harness, sessionId=identity.session_id, stateFile=str(path))
        if warning := check_identity(identity, path, old):
            result["warning"] = warning
        if old and old.state["active"] and run_in_progress(old, runs_dir):
            raise _run_still_open(old, result)
        before = read_bytes(path) if old else None
        session = old or new_session(path, max_iterations)
        if not session.state["runId"]:
            # `session:init` prepared this session for the coming run, so its prompt and limit are the defaults.
            prompt = prompt or session.prompt
            max_iterations = max_iterations or session.state["maxIterations"]
        session.prompt = prompt or ""
        session.restart(max_iterations)
        session.metadata["harness"] = identity.harness
        pending = PendingBinding(identity.harness, result, session)
        try:
            yield pending
        except BaseException:
            with suppress(OSError):
                if pending.attached and before:
                    write_bytes(path, before, private=True)
                elif pending.attached:
                    path.unlink()
            raise


def check_identity(identity: Identity, path: Path, session: Session | None) -> str | None:
    """Refuse an id from the environment that is stale. Warn of one that may be, and return that warning."""
    if identity.source == "explicit":
        return None
    claim = f"{identity.variable} names session {identity.session_id}"
    shared = identity.variable in SHARED_VARIABLES
    if identity.tie:
        raise _conflict(f"{claim}, but {identity.tie[0]} names {identity.tie[1]}.")
    if session and session.exit_reason == ENDED:
        raise _conflict(f"{claim}, which has ended.")
    if session and shared and session.state["active"] and not session.serves(project_root()):
        raise _conflict(f"{claim}, which is active in another project, {session.metadata['project']}.")
    live = bool(session and session.state["active"])
    newer = _newer_session(path) if shared or not live else None
    if newer and shared and not live:
        raise _conflict(f"{claim}, which is not active, while session {newer} is active in this project.")
    if identity.rivals:
        warning = f"{claim}, but {identity.rivals[0][0]} names {identity.rivals[0][1]}."
    elif newer:
        warning = f"{claim}, but session {newer} was active in this project more recently."
    elif shared and not live:
        warning = f"{claim}, which was not active."
    else:
        return None
    warning += f" Using {identity.session_id}; pass --session-id to choose another."
    report.warn(warning)
    return warning


def _newer_session(path: Path) -> str | None:
    """Return an active session in this project that changed no earlier than the one at `path`."""
    changed, project = session_files(path.parent), str(project_root())
    since = changed.pop(path, 0)
    for other in sorted(changed, key=changed.__getitem__, reverse=True)[:MAX_NEWER_SESSIONS]:
        with suppress(BabysitterError, OSError):
            session = read_session(other) if changed[other] >= since else None
            if session and session.state["active"] and session.metadata.get("project", project) == project:
                return session.id
    return None


def _conflict(message: str) -> BabysitterError:
    hint = "Pass this session's id with --session-id, or unset the stale variable."
    return BabysitterError("SESSION_ID_CONFLICT", message, hint)


def _run_still_open(session: Session, result: BoundSession) -> BabysitterError:
    run_id = session.state["runId"]
    message = f"Session {session.id} is still working on run {run_id}."
    delete = command("session:update", "--session-id", session.id, "--state-dir", session.path.parent, "--delete")
    halt = command("run:halt", session.run_argument)
    hint = f"Finish that run, end it with `{halt}`, or set it aside with `{delete}`."
    details = {**result, "error": message, "fatal": True}
    return BabysitterError("RUN_ALREADY_ASSOCIATED", message, hint, existingRunId=run_id, session=details)
