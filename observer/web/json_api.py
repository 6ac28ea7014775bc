"""The JSON API, and the stream of changes. Starlette calls the functions that are not `async` in a thread."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator
from typing import Any

from sse_starlette import EventSourceResponse
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ...api.watching.board import POLL_SECONDS, RunBoard, RunChange
from ...api.watching.listing import PAGE_ROWS, RunFilter, list_rows
from ...api.watching.questions import answer_breakpoint
from ...api.watching.runs import events_after, run_with_tasks, task_with_payloads
from ...core.errors import BabysitterError
from ...core.files import parse_json
from ...core.text import whole_number
from .responses import json_response

MAX_BODY_BYTES = 64 * 2**10


def fresh_board(request: Request) -> RunBoard:
    board: RunBoard = request.app.state.board
    board.refresh()
    return board


def number(request: Request, name: str, default: int, *, least: int = 0) -> int:
    text = request.query_params.get(name)
    if not text:
        return default
    if (value := whole_number(text, -1)) < least:
        raise BabysitterError("usage_error", f"`{name}` is {text!r}.", f"Give a whole number of {least} or more.")
    return value


def run_filter(request: Request) -> RunFilter:
    given = request.query_params
    return RunFilter(given.get("group", ""), given.get("state", ""), given.get("q", ""), given.get("project", ""))


async def health(request: Request) -> Response:
    return json_response({"status": "ok"})


def runs(request: Request) -> Response:
    limit, offset = number(request, "limit", PAGE_ROWS, least=1), number(request, "offset", 0)
    return json_response(list_rows(fresh_board(request), run_filter(request), limit, offset))


def run(request: Request) -> Response:
    return json_response(run_with_tasks(fresh_board(request), request.path_params["key"]))


def task(request: Request) -> Response:
    key, effect_id = request.path_params["key"], request.path_params["effect"]
    return json_response(task_with_payloads(fresh_board(request), key, effect_id))


def events(request: Request) -> Response:
    after, limit = number(request, "after", 0), number(request, "limit", 0, least=1)
    return json_response(events_after(fresh_board(request), request.path_params["key"], after, limit or None))


async def answer(request: Request) -> Response:
    if request.app.state.read_only:
        hint = "Start the observer without --read-only."
        raise BabysitterError("read_only", "This observer takes no answers.", hint)
    body, key, effect_id = await _json_body(request), request.path_params["key"], request.path_params["effect"]
    posted = await run_in_threadpool(lambda: answer_breakpoint(fresh_board(request), key, effect_id, body))
    return json_response(posted)


async def stream(request: Request) -> Response:
    board = await run_in_threadpool(fresh_board, request)

    def poll(revision: int) -> tuple[list[RunChange], int]:
        board.refresh(unless_within=POLL_SECONDS / 2)
        return board.changes_since(revision)

    async def changes(revision: int) -> AsyncIterator[dict[str, str]]:
        yield {"comment": "open"}
        while True:
            await asyncio.sleep(POLL_SECONDS)
            changed, revision = await run_in_threadpool(poll, revision)
            for change in changed:
                yield {"event": "run", "data": json.dumps(change)}

    return EventSourceResponse(changes(board.revision))


async def _json_body(request: Request) -> Any:
    hint = "Send a JSON object, with `Content-Type: application/json`."
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise BabysitterError("invalid_json", "The request's body is not declared as JSON.", hint)
    # Starlette's own limit would answer in plain text, and our errors are JSON.
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise BabysitterError("body_too_large", "The answer is over the limit of 64 KiB.", "Shorten the comment.")
    return parse_json(body, "The request's body", hint)


ROUTES = [
    Route("/health", health),
    Route("/api/runs", runs),
    Route("/api/runs/{key}", run),
    Route("/api/runs/{key}/events", events),
    Route("/api/runs/{key}/tasks/{effect}", task),
    Route("/api/runs/{key}/breakpoints/{effect}", answer, methods=["POST"]),
    Route("/api/stream", stream),
]
