"""The files that events refer to: each task's definition and result, and their checksums."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from hashlib import sha256
from typing import Any

from ...core.errors import BabysitterError
from ...core.files import MAX_FILE_BYTES, json_bytes, parse_json, write_bytes
from ...core.paths import inside, safe_name
from ...core.state import from_newer_release, present
from .events import checksum, damaged_run, read_stored
from .run import Effect, Run

TASK_VERSION = "2026.01.tasks-v1"
RESULT_VERSION = "2026.01.results-v1"
MAX_INLINE_BYTES = 2**20
_PLAIN_REF = re.compile(r"tasks/\w+/\w[\w.-]*|output\.json")
_BLOB_HASH = re.compile(r"-([0-9a-f]{64})\.json$")


def task_ref(effect_id: str, name: str) -> str:
    return f"tasks/{safe_name(effect_id, 'effect id')}/{name}"


def store(run: Run, ref: str, content: bytes) -> str:
    """Write a file of the run, and return its checksum."""
    if len(content) > MAX_FILE_BYTES:
        raise BabysitterError(
            "too_large",
            f"{ref} would have {len(content):,} bytes; the limit is {MAX_FILE_BYTES:,}.",
            "Put the data in a file, and pass its path instead.",
        )
    write_bytes(inside(run.dir, ref, "file"), content)
    return checksum(content)


def load(run: Run, ref: object, expected: str | None) -> Any:
    """Read a JSON file of the run, and verify it against the checksum `expected` if there is one."""
    path, content = _read_verified(run, str(ref), expected)
    try:
        # A file with a checksum is as it was written, so the slow checks for a person's mistakes have nothing to find.
        return json.loads(content) if expected else parse_json(content, path)
    except (BabysitterError, ValueError, RecursionError):
        raise damaged_run(run.dir, path, "is not valid JSON") from None


def _read_verified(run: Run, ref: str, expected: str | None) -> tuple[str, bytes]:
    """Return the path and the content of a file of the run."""
    # Resolving links costs more than the read, and a link cannot leak a file whose checksum the journal already has.
    if expected and _PLAIN_REF.fullmatch(ref):
        path = f"{run.dir}/{ref}"
    else:
        path = str(inside(run.dir, ref, "file named by the journal"))
    try:
        content = read_stored(path)
    except FileNotFoundError:
        raise damaged_run(run.dir, path, "is missing") from None
    if expected and checksum(content) != expected:
        raise damaged_run(run.dir, path, "was changed after it was recorded: its checksum does not match")
    return path, content


def write_task(run: Run, ids: dict[str, str], definition: dict[str, Any], inputs: Any) -> dict[str, Any]:
    """Store a task, and return the fields that its request's event needs."""
    stored = _store_if_large(run, ids["effectId"], "inputs", inputs) or {"inputs": inputs}
    ref = task_ref(ids["effectId"], "task.json")
    fields = {name: value for name, value in definition.items() if name not in ("inputs", "inputsRef")}
    written = store(run, ref, json_bytes(fields | {"schemaVersion": TASK_VERSION} | ids | stored))
    return {"taskDefRef": ref, "taskChecksum": written, "inputsRef": stored.get("inputsRef")}


def read_task(run: Run, effect: Effect) -> dict[str, Any]:
    request = effect.request.data
    return _read_document(run, request["taskDefRef"], request.get("taskChecksum"), TASK_VERSION)


def read_inputs(run: Run, effect: Effect) -> Any:
    task = read_task(run, effect)
    return _read_blob(run, task["inputsRef"]) if task.get("inputsRef") else task.get("inputs")


def wake_time(run: Run, effect: Effect) -> int | None:
    """Return when a sleep is due, in milliseconds since the epoch."""
    if effect.kind != "sleep":
        return None
    task = read_task(run, effect)
    for holder in (task.get("sleep"), task.get("metadata")):
        if isinstance(holder, dict) and isinstance(holder.get("targetEpochMs"), int | float):
            return int(holder["targetEpochMs"])
    return None


def write_result(
    run: Run, effect: Effect, status: str, value: Any, fields: dict[str, Any], name: str = "result.json"
) -> dict[str, str]:
    """Store a result, and return the fields that its answer's event needs."""
    document = {"schemaVersion": RESULT_VERSION, "effectId": effect.id, "taskId": effect.task_id}
    document |= {"invocationKey": effect.request.data["invocationKey"], "status": status}
    if status == "ok":
        document |= _store_if_large(run, effect.id, "result", value) or {"result": value, "value": value}
    ref = task_ref(effect.id, name)
    return {"resultRef": ref, "resultChecksum": store(run, ref, json_bytes(document | present(fields)))}


def read_result(run: Run, effect: Effect) -> dict[str, Any]:
    return _read_document(run, _result_ref(effect), effect.result_checksum, RESULT_VERSION)


def _result_ref(effect: Effect) -> str:
    return str(effect.result_ref or task_ref(effect.id, "result.json"))


def result_value(run: Run, result: dict[str, Any]) -> Any:
    for name in ("result", "value"):
        if name in result:
            return result[name]
    return _read_blob(run, result["resultRef"]) if result.get("resultRef") else None


def has_stored_value(run: Run, effect: Effect) -> bool:
    """Tell whether an open task has a `result.json` that a post wrote."""
    with suppress(BabysitterError, OSError):
        if os.path.exists(f"{run.dir}/tasks/{effect.id}/result.json"):
            result = read_result(run, effect)
            return result.get("status") == "ok" and result.get("effectId") == effect.id
    return False


def check_results(run: Run) -> None:
    """Verify the results that no replay will read, as the run is over or its process already has them."""
    for effect in run.effects.values():
        if effect.result_checksum:
            _, content = _read_verified(run, _result_ref(effect), effect.result_checksum)
            # Only a result that names a blob needs parsing.
            if b'"resultRef"' in content:
                result_value(run, read_result(run, effect))


def _read_document(run: Run, ref: str, expected: str | None, version: str) -> dict[str, Any]:
    document = load(run, ref, expected)
    if not isinstance(document, dict) or "schemaVersion" not in document:
        raise damaged_run(run.dir, run.dir / ref, "is not the file that was recorded")
    if document["schemaVersion"] != version:
        raise from_newer_release(run.dir / ref, document["schemaVersion"])
    return document


def _store_if_large(run: Run, effect_id: str, name: str, value: Any) -> dict[str, Any] | None:
    content = json_bytes(value)
    if len(content) <= MAX_INLINE_BYTES:
        return None
    ref = task_ref(effect_id, f"blobs/{name}-{sha256(content).hexdigest()}.json")
    store(run, ref, content)
    return {f"{name}Ref": ref}


def _read_blob(run: Run, ref: object) -> Any:
    named = _BLOB_HASH.search(str(ref))
    return load(run, ref, named[1] if named else None)
