"""Timing one request to a long-lived process: an MCP server, or a Python program that uses the API."""

import json
import time
from pathlib import Path

import psutil

from .case import Failed
from .tool import Sample, stop

_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}


def time_request(tool, request):
    """The memory is what the process holds afterwards. An MCP server's CPU time is not known."""
    if request.fresh or tool.environment != tool.environment_of_servers:
        tool.stop_servers()
        tool.environment_of_servers = dict(tool.environment)
    start, call = {"api": (_start_api, _call_api), "mcp": (_start_mcp, _call_mcp)}[request.server]
    started = time.perf_counter()
    if request.server not in tool.servers:
        start(tool)
    process = tool.servers[request.server]
    try:
        wall, cpu, output = call(tool, process, request.name, tool.fill(request.arguments))
    except Exception:
        # The next case gets a new server, as this one may have ended or may still answer.
        stop(tool.servers.pop(request.server))
        raise
    if request.fresh:
        wall, cpu = time.perf_counter() - started, None
    return Sample(wall, cpu, psutil.Process(process.pid).memory_info().rss, output)


def _start_api(tool):
    tool.servers["api"] = tool.start(
        [tool.program.with_name("python"), "-I", Path(__file__).with_name("api_worker.py")]
    )


def _call_api(tool, process, name, arguments):
    return tool.ask(process, [name, arguments])


def _start_mcp(tool):
    process = tool.servers["mcp"] = tool.start([tool.program, "mcp:serve"])
    _exchange(tool, process, "initialize", _HELLO)
    tool.ask(process, {"jsonrpc": "2.0", "method": "notifications/initialized"}, answered=False)


def _call_mcp(tool, process, name, arguments):
    """Without a name, it lists the tools."""
    if name is None:
        return _exchange(tool, process, "tools/list", {})
    wall, cpu, result = _exchange(tool, process, "tools/call", {"name": name, "arguments": arguments})
    if result.get("isError"):
        raise Failed(f"{name} failed: {result}")
    return wall, cpu, json.loads(result["content"][0]["text"])


def _exchange(tool, process, method, params):
    # Bare JSON-RPC, so that no client library's time is counted.
    started = time.perf_counter()
    answer = tool.ask(
        process, {"jsonrpc": "2.0", "id": time.monotonic_ns() // 1000, "method": method, "params": params}
    )
    wall = time.perf_counter() - started
    if "result" not in answer:
        raise Failed(f"{method} failed: {answer}")
    return wall, None, answer["result"]
