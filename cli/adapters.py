"""The few commands that take or print something other than their function does."""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import PurePath
from typing import Annotated, Any, Literal

from ..api.declaration import Adapters, Arg
from ..core import report, shell
from ..core.errors import BabysitterError
from ..core.workspace import env_var

ADAPTERS = Adapters()


@ADAPTERS.adapts("configure", help="Show the settings, check them, or list the folders in use.")
def _configure(
    show: Callable[..., Any],
    *,
    action: Annotated[Literal["show", "validate", "paths"], Arg("What to do.", positional=True)] = "show",
    **arguments: Any,
) -> Any:
    from ..api.settings import settings_paths, validate_settings

    return {"show": show, "validate": validate_settings, "paths": settings_paths}[action](**arguments)


@ADAPTERS.adapts("plugin:audit")
def _audit(audit: Callable[..., Any], *, plugin_name: str | None, dir: str | None, **arguments: Any) -> Any:
    if not dir and plugin_name and (plugin_name == ".." or PurePath(plugin_name).name != plugin_name):
        return audit(dir=plugin_name, **arguments)
    return audit(plugin_name=plugin_name, dir=dir, **arguments)


@ADAPTERS.adapts("plugin:update")
def _update_plugins(
    update: Callable[..., Any],
    *,
    plugin_name: Annotated[
        str | None,
        Arg("NAME or NAME@MARKETPLACE.", "NAME", positional=True, flags=("--plugin-name", "--blueprint-name")),
    ] = None,
    everything: Annotated[bool, Arg("Update every installed plugin.", flags=("--all",))] = False,
    **arguments: Any,
) -> Any:
    from ..api.plugins import update_all

    if not everything:
        if not plugin_name:
            raise BabysitterError("missing_argument", "--plugin-name is required.", "Name a plugin, or give --all.")
        return update(plugin_name=plugin_name, **arguments)
    choices = [arguments.pop(name) for name in ("plugin_version", "marketplace_name", "marketplace_branch")]
    if plugin_name or any(choices):
        raise BabysitterError("usage_error", "--all takes no plugin, version or marketplace.", "Leave one out.")
    if arguments.pop("run"):
        hint = f"Use --run for each plugin that `{shell.command('plugin:outdated')}` lists."
        raise BabysitterError("usage_error", "--run takes one plugin, not --all.", hint)
    return update_all(**arguments)


@ADAPTERS.adapts("skill:discover")
def _discover(
    discover: Callable[..., Any],
    *,
    words: Annotated[list[str] | None, Arg("The task, in any words.", "QUERY", positional=True)] = None,
    query: Annotated[
        list[str] | None, Arg("A phrasing of the task. Repeat it for the activity and the technology.")
    ] = None,
    summary_only: Annotated[bool, Arg("Print only the one-line summary.")] = False,
    **arguments: Any,
) -> Any:
    result = discover([" ".join(words or ()), *(query or ())], **arguments)
    return {"summary": result["summary"]} if summary_only else result


@ADAPTERS.adapts("hook:run")
def _run_hook(run_hook: Callable[..., Any], **arguments: Any) -> Any:
    try:
        payload = _read_payload() if arguments["hook_type"] else {}
    except (BabysitterError, OSError) as error:
        report.warn(f"{error} It counts as empty.")
        payload = {}
    return run_hook(payload=payload, **arguments)


@ADAPTERS.adapts("hook:log")
def _log_hook(log_hook: Callable[..., Any], **arguments: Any) -> Any:
    try:
        payload = _read_payload() if arguments["hook_type"] and arguments["log_file"] else {}
    except BabysitterError as error:
        raise BabysitterError("INVALID_PAYLOAD", error.message, error.hint) from None
    return log_hook(payload=payload, **arguments)


def _read_payload() -> dict[str, Any]:
    """Read a hook's JSON object from standard input. No input counts as an empty object."""
    from ..core.files import parse_json, read_stdin

    data = b"" if sys.stdin and sys.stdin.isatty() else read_stdin()
    hint = "Send one JSON object on stdin."
    payload = parse_json(data, "The payload", hint) if data.strip() else {}
    if not isinstance(payload, dict):
        raise BabysitterError("invalid_json", "The payload is not a JSON object.", hint)
    return payload


@ADAPTERS.adapts("profile:write", "profile:merge")
def _change_profile(change: Callable[..., Any], **arguments: Any) -> Any:
    from ..core.files import STDIN_NAMES, read_stdin
    from ..harness.profiles.write import parse_profile

    if arguments["input"] in STDIN_NAMES:
        arguments["input"] = parse_profile(read_stdin(), "Standard input")
    return change(**arguments)


@ADAPTERS.adapts("harness:install-plugin", "harness:uninstall-plugin")
def _with_global_flag(
    change: Callable[..., Any],
    *,
    for_user: Annotated[bool, Arg("For all your projects. This is the default.", flags=("--global",))] = False,
    **arguments: Any,
) -> Any:
    if for_user and (arguments["project"] or arguments["workspace"] is not None):
        raise BabysitterError("usage_error", "--global cannot go with --project or --workspace.", "Choose one of them.")
    return change(**arguments)


@ADAPTERS.adapts("run:events")
def _run_events(
    events: Callable[..., Any], *, rich: Annotated[bool, Arg("Show each event's data.")] = False, **arguments: Any
) -> Any:
    """Accept `--rich`, which only the renderer uses."""
    return events(**arguments)


@ADAPTERS.adapts("task:show")
def _task_show(show: Callable[..., Any], *, payloads: bool, **arguments: Any) -> Any:
    """Also show the payloads as the TypeScript tool does: with `--verbose`, if a variable allows it."""
    allowed = env_var("BABYSITTER_ALLOW_SECRET_LOGS").lower() in ("true", "1")
    return show(payloads=payloads or (allowed and report.current().verbose), **arguments)


@ADAPTERS.adapts("breakpoint:should-auto-approve")
def _split_at_commas(advise: Callable[..., Any], *, tags: list[str], expert: list[str], **arguments: Any) -> Any:
    return advise(tags=",".join(tags).split(","), expert=",".join(expert).split(","), **arguments)


@ADAPTERS.adapts("compress-output")
def _compress_output(
    compress: Callable[..., Any],
    *,
    words: Annotated[list[str] | None, Arg("The command to run, with its arguments.", "CMD", positional=True)] = None,
    stdin: Annotated[bool, Arg("Shorten the recorded output on standard input instead.")] = False,
    command: Any,
    exit_code: Any,
) -> Any:
    from ..core.files import read_stdin

    if stdin and not words:
        return compress(output=read_stdin().decode(errors="surrogateescape"), command=command, exit_code=exit_code)
    if words and not (stdin or command or exit_code is not None):
        from ..compress.wrapper import run_compressed

        return run_compressed(words)
    hint = "Give either a command to run, or --stdin with --command and --exit-code."
    raise BabysitterError("usage_error", "compress-output needs a command or --stdin, and not both.", hint)
