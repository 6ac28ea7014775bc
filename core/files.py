"""Reading files within limits, and writing them whole or not at all."""

from __future__ import annotations

import json
import os
import stat
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from .errors import BabysitterError
from .paths import state_dir
from .text import shortened

MAX_FILE_BYTES = 64 * 2**20
LFS_POINTER = b"version https://git-lfs.github.com/spec/"
"""How the stand-in begins that git holds for a file in Git LFS."""
STDIN_NAMES = ("-", "/dev/stdin")
_FIX_IT = "Correct the file, then run the command again."


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """Read a regular file of at most `limit` bytes. A missing one raises `FileNotFoundError`."""
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise BabysitterError("not_a_file", f"{path} is not a regular file.", "Put a file at that path.")
    if status.st_size > limit:
        raise BabysitterError(
            "too_large", f"{path} has {status.st_size:,} bytes; the limit is {limit:,}.", "Make the file smaller."
        )
    with open(path, "rb", buffering=0) as file:
        return file.read()


def read_stdin() -> bytes:
    data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1) if sys.stdin else b""
    if len(data) > MAX_FILE_BYTES:
        message = f"Standard input is over the limit of {MAX_FILE_BYTES:,} bytes."
        raise BabysitterError("too_large", message, "Send less, such as the path of a file that holds the data.")
    return data


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    """UTF-8 text, without its BOM and with `\\n` line ends."""
    try:
        return read_bytes(path, limit).decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        raise BabysitterError(
            "bad_encoding", f"{path} is not UTF-8 (byte {error.start}).", "Save the file as UTF-8."
        ) from None


def digest(data: bytes) -> str:
    """Return a short hash of the bytes, as snapshots and clones store it."""
    from hashlib import sha256

    return sha256(data).hexdigest()[:32]


def file_digest(path: str | Path) -> str:
    """Return the `digest` of a file without holding all of it in memory."""
    from hashlib import sha256

    summed = sha256()
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(2**16):
            summed.update(chunk)
    return summed.hexdigest()[:32]


def parse_json(data: bytes | str, subject: str | Path, hint: str = _FIX_IT) -> Any:
    """Parse JSON, refusing a repeated key and a number that would change.

    Give bytes where you have them: `json` then handles a BOM and UTF-16.
    """
    try:
        return json.loads(data, object_pairs_hook=_unique_keys, parse_constant=_not_a_number, parse_float=_exact_float)
    except json.JSONDecodeError as error:
        from .json_errors import explain

        cause = explain(error)
    except UnicodeDecodeError as error:
        cause = f"it is not UTF-8 (byte {error.start})"
    except ValueError as error:
        cause = str(error)
    except RecursionError:
        raise BabysitterError("too_deep", f"{subject} is nested too deeply.", hint) from None
    raise BabysitterError("invalid_json", f"{subject} is not valid JSON: {cause}.", hint)


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {shortened(key, 200)!r} is repeated in one object, so keep only one")
    return fields


def _not_a_number(word: str) -> float:
    """Refuse NaN and Infinity, which Python would read, and then write as words that are not JSON."""
    raise ValueError(f"{word} is not a JSON value")


def _exact_float(word: str) -> float:
    number = float(word)
    if repr(number) != word and not _has_same_digits(word, number):
        raise ValueError(f"the number {shortened(word, 60)} would change to {number!r}, so put it in quotes")
    return number


def _has_same_digits(word: str, number: float) -> bool:
    from decimal import Decimal, InvalidOperation

    try:
        written = Decimal(word)
    except InvalidOperation:
        return False
    # Some programs print 0.1 with 17 digits, as 0.10000000000000001.
    return written in (Decimal(repr(number)), Decimal(f"{number:.17g}"))


def check_integers_for_javascript(value: Any, subject: str | Path) -> None:
    """Refuse a value with an integer that JavaScript would round, such as a 64-bit id."""

    def check(word: str) -> None:
        if abs(int(word)) <= 2**53:
            return
        from decimal import Decimal

        if Decimal(word) != Decimal(repr(float(word))):
            message = f"{subject} holds the number {shortened(word, 60)}, which JavaScript would change."
            raise BabysitterError("inexact_number", message, "Put that number in quotes, then try again.")

    json.loads(json.dumps(value), parse_int=check)


def read_json(path: Path) -> Any:
    return parse_json(read_bytes(path), path)


def json_bytes(value: Any) -> bytes:
    """JSON as we store it. `backslashreplace` spells a lone surrogate as JavaScript does."""
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode(errors="backslashreplace")


def _aside_prefix(path: Path) -> str:
    return f".{path.name[:100]}.tmp-"


def _aside(path: Path) -> Path:
    return path.with_name(f"{_aside_prefix(path)}{os.getpid()}-{os.urandom(4).hex()}")


def make_folder(folder: Path) -> None:
    """Create `folder` and its parents. If it is in the state folder, close that to other users."""
    state = state_dir()
    if not os.path.isdir(folder):
        folder.mkdir(parents=True, exist_ok=True)
    is_in_state = folder.parts[: len(state.parts)] == state.parts
    if is_in_state and not close_to_others(state) and folder != state:
        close_to_others(state / folder.relative_to(state).parts[0])


def close_to_others(folder: Path) -> bool:
    """Let only its owner into `folder`. Return False for a shared one, such as /tmp, or one that is not ours."""
    status = folder.stat()
    if sys.platform == "win32" or not status.st_mode & 0o077:
        return True
    if status.st_mode & stat.S_ISVTX or status.st_uid != os.geteuid():
        return False
    # Some file systems have no modes.
    with suppress(OSError):
        folder.chmod(status.st_mode & ~0o077)
    return True


def write_bytes(path: Path, data: bytes, *, durable: bool = True, private: bool = False) -> None:
    """Replace `path` in one step, keeping its mode. A link there is replaced, never followed.

    Pass `durable=False` for a cache, which need not survive a power cut. Only its owner can read a `private` file.
    """
    make_folder(path.parent)
    private = private or path.parent == state_dir()
    aside = _aside(path)
    try:
        with open(aside, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
            if not private:
                with suppress(FileNotFoundError):
                    os.chmod(aside, stat.S_IMODE(os.stat(path).st_mode))
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        _replace(aside, path)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(aside)
        if isinstance(error, OSError):
            error.filename = str(path)
        raise


def _replace(source: Path, target: Path) -> None:
    """Windows refuses while a reader, which takes no lock, has the target open. That is soon over."""
    for _ in range(100 if os.name == "nt" else 0):
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(0.02)
    return os.replace(source, target)


def clear_half_written(path: Path) -> None:
    """Remove what killed writers of the file `path` left beside it. Hold its lock."""
    prefix = _aside_prefix(path)
    with suppress(FileNotFoundError, NotADirectoryError):
        for name in os.listdir(path.parent):
            if name.startswith(prefix) and not os.path.isdir(path.parent / name):
                os.unlink(path.parent / name)


def write_json(path: Path, value: Any, *, durable: bool = True, private: bool = False) -> None:
    write_bytes(path, json_bytes(value), durable=durable, private=private)


@contextmanager
def publishing(target: Path) -> Iterator[Path]:
    """Yield an empty folder beside `target`, and rename it to `target` if the block succeeds.

    Hold the target's lock: what killed writers left beside it is cleared first.
    """
    make_folder(target.parent)
    aside = _aside(target)
    prefix = _aside_prefix(target)
    for name in os.listdir(target.parent):
        if name.startswith(prefix):
            remove_tree(target.parent / name)
    aside.mkdir()
    try:
        yield aside
        os.rename(aside, target)
    finally:
        remove_tree(aside)


def remove_tree(folder: Path) -> None:
    """Delete as much as can be deleted, read-only folders and files (git's objects, on Windows) included."""
    if not os.path.lexists(folder):
        return
    import shutil

    def retry(remove: Any, path: str, _: object) -> None:
        with suppress(OSError):
            # Windows asks the file. Elsewhere its folder decides, and the file may share its mode with a hard link.
            guard = Path(path) if os.name == "nt" else Path(path).parent
            if remove in (os.unlink, os.rmdir) and guard.is_relative_to(folder) and not guard.is_symlink():
                os.chmod(guard, stat.S_IRWXU)
                remove(path)

    shutil.rmtree(folder, onerror=retry)


def discard_tree(folder: Path) -> None:
    """Rename it first, so that half of it never passes for the whole."""
    remove_tree(folder.rename(folder.with_name(f".removed-{os.urandom(8).hex()}")))
