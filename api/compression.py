"""Shorten command output for agents, get the originals back, and count the savings."""

from __future__ import annotations

from io import BytesIO
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict

from ..compress import settings
from ..compress.settings import CompressionConfig, Layer
from ..core.errors import BabysitterError
from ..core.paths import StrPath
from ..core.text import whole_number
from .declaration import Arg, operation

if TYPE_CHECKING:
    from ..compress.output import CompressedOutput
    from ..compress.savings import AllSavings, RunSavings

OfUser = Annotated[bool, Arg("Change your own file, not the project's.", flags=("--global",))]
_ENGINES: dict[Layer, str] = {
    "userPromptHook": "rules for fenced output",
    "commandOutputHook": "rules for command output",
    "sdkContextHook": "--brief",
    "processLibraryCache": "--brief",
}


class OriginalOutput(TypedDict):
    handle: str
    output: str
    exitCode: int | None
    recordedAt: str


class LayerStatus(TypedDict):
    layer: str
    enabled: bool
    engine: str
    keySettings: dict[str, Any]
    ignoredKeys: list[str]
    """Keys in your files that have no effect here."""


class HarnessCompression(TypedDict):
    harness: str
    replacesOutput: bool
    note: str


class CompressionStatus(TypedDict):
    masterEnabled: bool
    configFile: str
    layers: list[LayerStatus]
    harnesses: list[HarnessCompression]


class ToggledLayer(TypedDict):
    layer: str
    enabled: bool
    configFile: str


class ChangedSetting(TypedDict):
    key: str
    value: Any
    configFile: str


class RemovedSettings(TypedDict):
    removed: bool
    configFile: str


@operation("compress-output", "destroys", example="-- git status", takes_a_command=True)
def compress_output(
    *,
    output: str,
    command: Annotated[str, Arg("With --stdin: the command line that printed it. It is never run.", "LINE")] = "",
    exit_code: Annotated[int | None, Arg("With --stdin: that command's exit code.", "N")] = None,
) -> CompressedOutput:
    """Shorten a command's output, and keep the original.

    It runs CMD without a shell, and exits as CMD did. That hides CMD from a harness's permission rules, so no hook
    uses it. Stdout and stderr stay apart, or in order if they go to one place. In Python, give the recorded `output`.
    """
    from ..compress import output as compressor

    return compressor.compress_output(output, command, exit_code)


@operation("compression:show", "reads", example="1a2b3c4d --grep Error", for_agents=True)
def show_original(
    handle: Annotated[str, Arg("From the output's last line.", positional=True)],
    *,
    lines: Annotated[str | None, Arg("Only these lines, as A-B.", "A-B")] = None,
    grep: Annotated[str | None, Arg("Only lines with this text.", "TEXT")] = None,
) -> OriginalOutput:
    """Print the original of a shortened output."""
    from ..compress import originals, savings
    from ..compress.rules.shorten import unchanged

    header, content = originals.load(handle)
    # Unlike `splitlines`, this splits at line feeds only, as `sed` and `grep` do.
    chosen = [line.decode() for line in BytesIO(content).readlines()[_line_range(lines)]]
    text = "".join(line for line in chosen if (grep or "") in line)
    savings.record("retrieved", "", 0, unchanged(text).tokens, header["runId"])
    return {"handle": handle, "output": text, "exitCode": header["exitCode"], "recordedAt": header["recordedAt"]}


def _line_range(lines: str | None) -> slice:
    if lines is None:
        return slice(None)
    start, dash, end = lines.partition("-")
    first = whole_number(start, 0)
    last = whole_number(end, 0) if dash else first
    if not 1 <= first <= last:
        raise BabysitterError("usage_error", f"--lines is {lines!r}.", "Write it like 10-40, counting from 1.")
    return slice(first - 1, last)


@operation("compression:status", "reads")
def compression_status() -> CompressionStatus:
    """Show each layer of compression, and what each harness allows."""
    from ..core.harnesses import HARNESSES

    config = settings.read_config()
    layers = [
        LayerStatus(
            layer=name,
            enabled=config["enabled"] and config["layers"][name]["enabled"],
            engine=_ENGINES[name],
            keySettings={key: config["layers"][name][key] for key in defaults if key != "enabled"},
            ignoredKeys=[key for key in config["layers"][name] if key not in defaults],
        )
        for name, defaults in settings.DEFAULTS.items()
    ]
    harnesses = [
        HarnessCompression(harness=name, replacesOutput=harness.replaces_output, note=harness.output_note)
        for name, harness in HARNESSES.items()
    ]
    file = str(settings.config_file(of_user=False))
    return {"masterEnabled": config["enabled"], "configFile": file, "layers": layers, "harnesses": harnesses}


@operation("compression:config", "reads")
def compression_config() -> CompressionConfig:
    """Show the compression settings in force, and where they come from."""
    return settings.read_config()


@operation("compression:toggle", "adds", example="userPromptHook on", repeatable=True)
def toggle_layer(
    layer: Annotated[Layer, Arg("The layer.", positional=True)],
    state: Annotated[Literal["on", "off"], Arg("Its new state.", positional=True)],
    *,
    of_user: OfUser = False,
) -> ToggledLayer:
    """Switch a layer of compression on or off."""
    changed = set_compression(f"{layer}.enabled", {"on": "true", "off": "false"}.get(state, state), of_user=of_user)
    return {"layer": layer, "enabled": changed["value"], "configFile": changed["configFile"]}


@operation("compression:set", "adds", example="commandOutputHook.excludeCommands make,terraform", repeatable=True)
def set_compression(
    key: Annotated[str, Arg("`enabled`, or LAYER.KEY.", positional=True)],
    value: Annotated[str, Arg("Its value. A list is split at commas.", positional=True)],
    *,
    of_user: OfUser = False,
) -> ChangedSetting:
    """Change one compression setting."""
    from ..compress.settings_edit import set_key

    file = settings.config_file(of_user=of_user)
    return {"key": key, "value": set_key(file, key, value), "configFile": str(file)}


@operation("compression:reset", "destroys", repeatable=True)
def reset_compression(*, of_user: OfUser = False) -> RemovedSettings:
    """Delete the compression settings file."""
    file = settings.config_file(of_user=of_user)
    existed = file.exists()
    file.unlink(missing_ok=True)
    return {"removed": existed, "configFile": str(file)}


@operation("tokens:stats", "reads", example="--all")
def token_stats(
    run: Annotated[str | None, Arg("A run's id or folder.", "RUN", positional=True)] = None,
    *,
    all: Annotated[bool, Arg("All savings, also outside runs. This is the default.")] = False,
    runs_dir: Annotated[StrPath | None, Arg("The folder that holds the runs.", "DIR")] = None,
) -> RunSavings | AllSavings:
    """Show how many tokens compression saved.

    Tokens are estimates. The share is of the output that compression saw, and not of a session or a bill.
    """
    from ..compress import savings
    from ..journal.storage.locate import find_run

    if run and all:
        raise BabysitterError("usage_error", "RUN and --all exclude each other.", "Give only one.")
    if runs_dir and not run:
        raise BabysitterError("usage_error", "--runs-dir needs a RUN.", "Savings are kept in the state folder.")
    return savings.run_savings(find_run(run, runs_dir).name) if run else savings.all_savings()
