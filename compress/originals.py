"""Keep the original of each shortened output under a handle. A file holds one line of JSON, then the output."""

from __future__ import annotations

import json
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypedDict
from zlib import adler32, crc32

from ..core.clock import timestamp
from ..core.errors import BabysitterError
from ..core.files import read_bytes, write_bytes
from ..core.paths import state_dir
from ..core.shapes import shape_problem

MAX_STORED_BYTES = 256 * 2**20
_PRUNED_MARKER = ".pruned"
_PRUNE_EVERY_SECONDS = 600
_LARGE_OUTPUT_BYTES = 256 * 2**10


class OriginalHeader(TypedDict):
    version: Literal[1]
    exitCode: int | None
    recordedAt: str
    runId: str | None


def outputs_dir() -> Path:
    return state_dir() / "outputs"


def free_handle(output: bytes) -> str:
    """Return the shortest start of the output's hash that no other stored output has."""
    # Checksums spare the hook the loading of OpenSSL. Contents are compared, so a clash does no harm.
    digest = f"{crc32(output):08x}{adler32(output):08x}"
    for length in range(8, len(digest) + 1, 2):
        try:
            if read_bytes(outputs_dir() / digest[:length]).partition(b"\n")[2] != output:
                continue
        except FileNotFoundError:
            pass
        return digest[:length]
    raise FileExistsError(digest)


def store(handle: str, output: bytes, exit_code: int | None, run_id: str | None, keep_days: float) -> None:
    marker = outputs_dir() / _PRUNED_MARKER
    is_due = not marker.exists() or time.time() - marker.stat().st_mtime > _PRUNE_EVERY_SECONDS
    if is_due or len(output) > _LARGE_OUTPUT_BYTES:
        for path in expired(keep_days, room=len(output)):
            path.unlink(missing_ok=True)
        write_bytes(marker, b"", durable=False, private=True)
    header = OriginalHeader(version=1, exitCode=exit_code, recordedAt=timestamp(), runId=run_id)
    write_bytes(outputs_dir() / handle, json.dumps(header).encode() + b"\n" + output, durable=False, private=True)


def expired(keep_days: float, room: int = 0) -> list[Path]:
    """List the originals that are too old, or too many to leave `room` bytes free under the limit."""
    found = []
    for path in outputs_dir().glob("*"):
        with suppress(FileNotFoundError):
            if path.name != _PRUNED_MARKER:
                status = path.stat()
                found.append((status.st_mtime, status.st_size, path))
    oldest_kept, total, paths = time.time() - keep_days * 86_400, room, []
    for modified, size, path in sorted(found, reverse=True):
        total += size
        if modified < oldest_kept or total > MAX_STORED_BYTES:
            paths.append(path)
    return paths


def load(handle: str) -> tuple[OriginalHeader, bytes]:
    if not re.fullmatch("[0-9a-f]{8,16}", handle):
        hint = "Copy it from the last line of the shortened output."
        raise BabysitterError("invalid_handle", f"{handle[:80]!r} is not a handle.", hint)
    with suppress(FileNotFoundError, ValueError):
        line, _, output = read_bytes(outputs_dir() / handle).partition(b"\n")
        header = json.loads(line)
        if not shape_problem(header, OriginalHeader) and handle.startswith(f"{crc32(output):08x}"):
            return header, output
    hint = "Do not retry. Run the command again only if that is safe."
    raise BabysitterError("output_expired", f"The output {handle} is no longer stored.", hint)
