"""Count the tokens that compression saved. A record holds counts and a program's name, never its arguments."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypedDict, get_args

from ..core.clock import timestamp
from ..core.errors import BabysitterError
from ..core.logs import append_line
from ..core.paths import safe_name, state_dir
from ..core.shapes import shape_problem

LayerId = Literal["1a", "1b", "2", "3"]


class SavingRecord(TypedDict):
    at: str
    layer: Literal["1a", "1b", "2", "3", "retrieved"]
    program: str
    before: int
    after: int


class LayerSavings(TypedDict):
    eventCount: int
    originalTokens: int
    compressedTokens: int
    tokensSaved: int


class RunSavings(LayerSavings):
    runId: str
    date: str | None
    reductionPct: float
    byLayer: dict[str, LayerSavings]
    retrievedTokens: int
    """What `compression:show` printed. It is subtracted from `tokensSaved`."""


class AllSavings(TypedDict):
    totalRuns: int
    totalEvents: int
    totalOriginalTokens: int
    totalCompressedTokens: int
    totalTokensSaved: int
    overallReductionPct: float
    runs: list[RunSavings]
    totalRetrievedTokens: int


def record(layer: LayerId | Literal["retrieved"], program: str, before: int, after: int, run_id: str | None) -> None:
    """Append one record. Statistics are never a reason for a command to fail."""
    entry = SavingRecord(at=timestamp(), layer=layer, program=program, before=before, after=after)
    with suppress(OSError, BabysitterError):
        append_line(_file(run_id), json.dumps(entry, separators=(",", ":")))


def run_savings(run_id: str | None) -> RunSavings:
    """Sum one run's records, or with None those from outside any run."""
    records = list(_records(_file(run_id)))
    layers = {layer: _sum([entry for entry in records if entry["layer"] == layer]) for layer in get_args(LayerId)}
    retrieved = sum(entry["after"] for entry in records if entry["layer"] == "retrieved")
    total = _sum([entry for entry in records if entry["layer"] != "retrieved"])
    total["tokensSaved"] -= retrieved
    date = records[0]["at"][:10] if records else None
    return RunSavings(
        runId=run_id or "", date=date, **total, reductionPct=_percent(total), byLayer=layers, retrievedTokens=retrieved
    )


def all_savings() -> AllSavings:
    runs = [run_savings(path.stem) for path in sorted((_folder() / "runs").glob("*.jsonl"))]
    everything = [*runs, run_savings(None)]
    total = LayerSavings(**{key: sum(each[key] for each in everything) for key in LayerSavings.__annotations__})
    return AllSavings(
        totalRuns=len(runs),
        totalEvents=total["eventCount"],
        totalOriginalTokens=total["originalTokens"],
        totalCompressedTokens=total["compressedTokens"],
        totalTokensSaved=total["tokensSaved"],
        overallReductionPct=_percent(total),
        runs=runs,
        totalRetrievedTokens=sum(each["retrievedTokens"] for each in everything),
    )


def _folder() -> Path:
    return state_dir() / "token-stats" / "v1"


def _file(run_id: str | None) -> Path:
    return _folder() / "runs" / f"{safe_name(run_id, 'run id')}.jsonl" if run_id else _folder() / "outside-runs.jsonl"


def _records(path: Path) -> Iterator[SavingRecord]:
    with suppress(FileNotFoundError, IsADirectoryError), open(path, "rb") as file:
        for line in file:
            # A full disk can leave half a line.
            with suppress(ValueError):
                if not shape_problem(entry := json.loads(line), SavingRecord):
                    yield entry


def _sum(records: list[SavingRecord]) -> LayerSavings:
    before, after = sum(entry["before"] for entry in records), sum(entry["after"] for entry in records)
    return {
        "eventCount": len(records),
        "originalTokens": before,
        "compressedTokens": after,
        "tokensSaved": before - after,
    }


def _percent(total: LayerSavings) -> float:
    return round(100 * total["tokensSaved"] / total["originalTokens"], 1) if total["originalTokens"] else 0
