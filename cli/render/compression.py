"""The results of the compression commands as text."""

from __future__ import annotations

import json
import sys
from typing import Any

from ..output import Table, Text


def compress_output(result: Any) -> Text:
    """Write a program's own output byte for byte, as the program did."""
    sys.stdout.buffer.write(result["output"].encode(errors="surrogateescape"))
    return ""


show_original = compress_output


def compression_status(result: Any) -> Text:
    layers = [(each["layer"], _on(each["enabled"]), each["engine"], _settings(each)) for each in result["layers"]]
    harnesses = [(each["harness"], _on(each["replacesOutput"]), each["note"]) for each in result["harnesses"]]
    return [
        f"Compression is {_on(result['masterEnabled'])}. The project's settings go in {result['configFile']}.\n",
        Table(("Layer", "State", "How", "Settings"), layers),
        " ",
        Table(("Harness", "Hook", "Note"), harnesses),
    ]


def _on(enabled: bool) -> str:
    return "on" if enabled else "off"


def _settings(layer: Any) -> str:
    pairs = [f"{key}={json.dumps(value)}" for key, value in layer["keySettings"].items()]
    return " ".join([*pairs, *(f"({key} has no effect)" for key in layer["ignoredKeys"])])


def compression_config(result: Any) -> Text:
    return json.dumps(result, indent=2)


def toggle_layer(result: Any) -> Text:
    return f"{result['layer']} is {_on(result['enabled'])} in {result['configFile']}."


def set_compression(result: Any) -> Text:
    return f"{result['key']} is {json.dumps(result['value'])} in {result['configFile']}."


def reset_compression(result: Any) -> Text:
    return f"Deleted {result['configFile']}." if result["removed"] else f"There is no {result['configFile']}."


def token_stats(result: Any) -> Text:
    if "runs" in result:
        title, rows = "Run", {run["runId"]: run for run in result["runs"]}
        keys = ("totalTokensSaved", "totalOriginalTokens", "overallReductionPct", "totalRetrievedTokens")
    else:
        title, rows = "Layer", result["byLayer"]
        keys = ("tokensSaved", "originalTokens", "reductionPct", "retrievedTokens")
    counts = ("eventCount", "originalTokens", "compressedTokens", "tokensSaved")
    lines = [(name, *(f"{row[key]:,}" for key in counts)) for name, row in rows.items()]
    summary = "Saved {:,} of {:,} estimated tokens ({}%), after {:,} were read back."
    return [Table((title, "Outputs", "Before", "After", "Saved"), lines), summary.format(*map(result.get, keys))]
