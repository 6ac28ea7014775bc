"""Derive a case's calls of the Python API and of the MCP server from its command line."""

import json
import shlex

from babysitter.cli.catalog import find
from babysitter.cli.mcp.server import TOOLS
from babysitter.cli.parser import CommandLine

from .case import API, MCP, OURS, Request

_TOOLS = {tool.operation.name: tool for tool in TOOLS.values()}


def operation_of(case):
    """Return the operation that our side of the case calls first, or None."""
    call = case.part("call", OURS)
    return None if isinstance(call, Request) else find(call.split()[0])


def front_ends_of(operation):
    """Name the front ends that offer the operation, beside the command line."""
    offered = {API: operation.function.__module__.startswith("babysitter.api."), MCP: operation.name in _TOOLS}
    return [name for name in offered if offered[name]]


def requests(case):
    """Return the case's request for each front end that it is timed through."""
    operation = operation_of(case)
    names = [name for name in front_ends_of(operation) if name in case.through] if operation else []
    return {name: (_api_request if name == API else _mcp_request)(case, operation) for name in names}


def _api_request(case, operation):
    keywords = case.through[API]
    if keywords is None:
        keywords = dict(operation.fixed) | _given(case, operation)
        if case.stdin:
            keywords["payload"] = json.loads(case.stdin)
    module = operation.function.__module__.rpartition(".")[2]
    return Request("api", f"{module}.{operation.function.__name__}", keywords)


def _mcp_request(case, operation):
    tool, arguments = _TOOLS[operation.name], case.through[MCP]
    if arguments is None:
        keys = {parameter.name: key for key, parameter in tool.parameters.items()}
        arguments = {keys[name]: value for name, value in _given(case, operation).items()}
    return Request("mcp", tool.name, arguments)


def _given(case, operation):
    """Return the arguments that the command line gives, as our own parser reads them."""
    _, *words = shlex.split(case.part("call", OURS))
    line = CommandLine(operation)
    values = line.parse([word for word in words if word != "--json"])
    return {each.name: values[each.name] for each in line.parameters if values[each.name] != each.default}
