"""The MCP server. While it serves, the SDK points stdin at the null device and stdout at stderr."""

from __future__ import annotations

import signal

import anyio
import anyio.to_thread
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from ...core.errors import BabysitterError
from ...core.text import did_you_mean
from ...core.version import VERSION
from ...journal.storage.events import remembering_events
from ...orchestration.kept import keeping_hosts
from ..catalog import all_operations
from .tool import BRIEF_TOOLS, Tool, answer, failure

_OFFERED = [Tool(operation) for operation in all_operations() if operation.for_agents or operation.tool]
TOOLS = {tool.name: tool for tool in _OFFERED}
_INSTRUCTIONS = (
    "Find a process for a task with skill_discover, and start it with run_create. Then call run_iterate, and do each "
    "of its nextActions: execute shell tasks with task_run, and answer the others with task_post. Repeat until the "
    f"status is completed. To read less, give `brief: true` to {', '.join(BRIEF_TOOLS)}. Results are JSON: read "
    "their `warnings`, and after a failure its `hint`. Hints speak of the command line, where `plugin:install "
    "--accept-findings` is the tool plugin_install with acceptFindings."
)


async def _list_tools(context: object, params: object) -> types.ListToolsResult:
    return types.ListToolsResult(tools=[tool.listing() for tool in TOOLS.values()])


async def _call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
    if params.name not in TOOLS:
        hint = f"{did_you_mean(params.name, list(TOOLS))}`tools/list` names them all."
        return answer(failure(BabysitterError("unknown_tool", f"There is no tool {params.name!r}.", hint)), failed=True)
    # The locks that keep commands apart keep threads apart too.
    return await anyio.to_thread.run_sync(TOOLS[params.name].call, params.arguments or {})


async def _serve() -> None:
    server = Server(
        "babysitter", version=VERSION, instructions=_INSTRUCTIONS, on_list_tools=_list_tools, on_call_tool=_call_tool
    )
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


def serve() -> None:
    """Until the client closes stdin."""
    # A KeyboardInterrupt would wait for the thread that reads stdin. Every write is safe to kill.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with keeping_hosts(), remembering_events():
        anyio.run(_serve)
