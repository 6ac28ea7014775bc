"""The journal: one checksummed file per event. This module is its only reader and writer."""

from __future__ import annotations

import json
import os
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from ...core.clock import timestamp
from ...core.errors import BabysitterError
from ...core.files import json_bytes, read_bytes, read_json, write_bytes, write_json
from ...core.paths import inside
from ...core.shell import command
from .ids import ULID_PATTERN, new_ulid
from .lock import locked_run
from .metadata import read_metadata

STAGED_JOURNAL = "journal.repaired"
HEAD_REF = "state/head.json"
STATE_REF = "state/state.json"
_APPEND_WAIT_SECONDS = 1
_NAME = re.compile(rf"(\d{{6,}})\.({ULID_PATTERN})\.json")
_CHECKSUM_KEY = b',\n  "checksum": "'
_USUAL_FILE_BYTES = 16384
_REMEMBERED_EVENTS = 10_000
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)


class Event(NamedTuple):
    seq: int
    ulid: str
    type: str
    recorded_at: str
    data: dict[str, Any]

    @property
    def filename(self) -> str:
        return f"{self.seq:06d}.{self.ulid}.json"


def damaged_run(run_dir: Path, file: str | Path, cause: str) -> BabysitterError:
    repair = command("run:repair-journal", run_dir)
    hint = f"Restore the file, or run `{repair}`, which keeps a copy and asks again for any work that was lost."
    return BabysitterError("damaged_run", f"{file} {cause}.", hint, file=str(file))


def checksum(content: bytes) -> str:
    """Hash a stored file, ignoring the BOM and line ends that git or an editor may give it."""
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n")
    return sha256(content.removeprefix(BOM_UTF8)).hexdigest()


def read_stored(path: str) -> bytes:
    """Read a file of a run. This is done thousands of times per command, hence no pathlib and no file object."""
    descriptor = os.open(path, _READ_FLAGS)
    try:
        content = os.read(descriptor, _USUAL_FILE_BYTES)
    except OSError:
        content = b""
    finally:
        os.close(descriptor)
    if 0 < len(content) < _USUAL_FILE_BYTES:
        return content
    # This refuses a folder, a pipe and a file that is too large.
    return read_bytes(Path(path))


def event_names(run_dir: Path) -> list[str]:
    """List the events' files, oldest first, without temporary files."""
    folder = run_dir / "journal"
    if not folder.is_dir():
        # A repair is between its two renames, or was killed there.
        with suppress(OSError):
            os.rename(run_dir / STAGED_JOURNAL, folder)
        if not folder.is_dir():
            return []
    return sorted(name for name in os.listdir(folder) if name.endswith(".json") and name[0] != ".")


def read_events(run_dir: Path) -> list[Event]:
    """Read and verify every event. This needs no lock."""
    try:
        return _read_all(run_dir)
    except (BabysitterError, FileNotFoundError):
        # A listing made while another command writes can miss a file, so only a second look proves damage.
        return _read_all(run_dir)


def _read_all(run_dir: Path) -> list[Event]:
    reached = marked_head(run_dir)
    events = read_named_events(run_dir, event_names(run_dir))
    for expected, event in enumerate(events, 1):
        if event.seq != expected:
            cause = f"has number {event.seq}, where {expected} was expected"
            raise damaged_run(run_dir, run_dir / "journal" / event.filename, cause)
    if not events:
        raise damaged_run(run_dir, run_dir / "journal", "holds no events")
    check_length(run_dir, len(events), reached)
    return events


def mark_head(run_dir: Path, seq: int) -> None:
    """Note how far the journal has come, as nothing in it could show that its last events were lost."""
    with suppress(OSError, BabysitterError):
        write_json(inside(run_dir, HEAD_REF, "state file"), {"stateVersion": seq}, durable=False)


def marked_head(run_dir: Path) -> int:
    """Return the number that `mark_head` wrote, or else the one in the TypeScript tool's state cache."""
    with suppress(OSError, BabysitterError, LookupError, TypeError, ValueError):
        with suppress(FileNotFoundError):
            return int(read_json(run_dir / HEAD_REF)["stateVersion"])
        return int(read_json(run_dir / STATE_REF)["stateVersion"])
    return 0


def check_length(run_dir: Path, last: int, reached: int) -> None:
    if last < reached:
        cause = f"ends at event {last}, but {run_dir / 'state'} shows that it had {reached}"
        raise damaged_run(run_dir, run_dir / "journal", cause)


def read_event(run_dir: Path, name: str) -> Event:
    return read_named_events(run_dir, [name])[0]


def read_named_events(run_dir: Path, names: list[str]) -> list[Event]:
    folder, parse, events = os.path.join(run_dir, "journal", ""), _parser.get(), []
    for name in names:
        try:
            events.append(parse(name, read_stored(folder + name)))
        except BabysitterError:
            raise damaged_run(run_dir, folder + name, "is not a regular file, or is too large") from None
        except ValueError as problem:
            raise damaged_run(run_dir, folder + name, str(problem)) from None
    return events


def _parse_event(name: str, content: bytes) -> Event:
    """Parse and verify an event's file, or raise a `ValueError` that says what is wrong with it."""
    parts = _NAME.fullmatch(name)
    if not parts:
        raise ValueError("is not named like an event")
    try:
        body = json.loads(content.removeprefix(BOM_UTF8).decode())
        event = Event(int(parts[1]), parts[2], body["type"], body["recordedAt"], body["data"])
        stated = body.pop("checksum")
    except (ValueError, LookupError, TypeError, RecursionError):
        raise ValueError("is not a whole event") from None
    # The text before the checksum is what was hashed. Encoding it again is slow, and only a reformatted file needs it.
    before, _, rest = content.rpartition(_CHECKSUM_KEY)
    as_written = rest.decode() == f'{stated}"\n}}\n' and checksum(before + b"\n}\n") == stated
    if not as_written and checksum(json_bytes(body)) != stated:
        raise ValueError("was changed after it was written: its checksum does not match")
    if not (isinstance(event.type, str) and isinstance(event.recorded_at, str) and isinstance(event.data, dict)):
        raise ValueError("is not a whole event")
    return event


_parser: ContextVar[Callable[[str, bytes], Event]] = ContextVar("event_parser", default=_parse_event)


@contextmanager
def remembering_events() -> Iterator[None]:
    """Parse the same bytes only once in this block, whose callers must not change an event's data.

    Every file is still read every time, so nothing can be stale.
    """
    remembered = lru_cache(_REMEMBERED_EVENTS)(_parse_event)

    def parse(name: str, content: bytes) -> Event:
        return remembered(name, content) if len(content) < _USUAL_FILE_BYTES else _parse_event(name, content)

    token = _parser.set(parse)
    try:
        yield
    finally:
        _parser.reset(token)


def write_event(folder: Path, last: Event | None, type: str, data: dict[str, Any], recorded_at: str = "") -> Event:
    """Write the event that follows `last`. Hold the run's lock."""
    seq, ulid = (last.seq, last.ulid) if last else (0, "")
    event = Event(seq + 1, new_ulid(ulid), type, recorded_at or timestamp(), data)
    body = {"type": type, "recordedAt": event.recorded_at, "data": data}
    content = json_bytes(body)
    checked = b'%b%b%b"\n}\n' % (content.removesuffix(b"\n}\n"), _CHECKSUM_KEY, checksum(content).encode())
    write_bytes(folder / event.filename, checked)
    return event


def with_harness(metadata: dict[str, Any], data: dict[str, Any]) -> dict[str, Any]:
    return data | {"harness": metadata["harness"]} if metadata.get("harness") and "harness" not in data else data


def append_event(run_dir: Path, type: str, data: dict[str, Any]) -> Event:
    """Add an event that does not depend on the run's state, such as a hook's decision. Takes the run's lock."""
    with locked_run(run_dir, _APPEND_WAIT_SECONDS):
        data = with_harness(read_metadata(run_dir), data)
        names = event_names(run_dir)
        if not names:
            raise damaged_run(run_dir, run_dir / "journal", "holds no events")
        return write_event(inside(run_dir, "journal", "journal"), read_event(run_dir, names[-1]), type, data)
