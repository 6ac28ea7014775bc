"""Put the routes together, behind the guard."""

from __future__ import annotations

from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from ...api.watching.board import RunBoard
from ...api.watching.indexing import LibraryReads
from ...core.errors import BabysitterError
from ...core.failures import as_error
from . import json_api, pages
from .guard import Guard
from .responses import error_response


def create_app(board: RunBoard, token: str, *, read_only: bool) -> ASGIApp:
    static = Mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    failures = (BabysitterError, OSError, HTTPException, Exception)
    app = Starlette(routes=[*json_api.ROUTES, *pages.ROUTES, static], exception_handlers=dict.fromkeys(failures, _fail))
    # A redirect would repeat the token of an address.
    app.router.redirect_slashes = False
    app.state.board, app.state.read_only = board, read_only
    app.state.library = LibraryReads()
    return Guard(app, token)


def _fail(request: Request, cause: Exception) -> Response:
    if not isinstance(cause, HTTPException):
        return error_response(request, as_error(cause))
    if cause.status_code == 405:
        error = BabysitterError("wrong_method", f"This address takes no {request.method}.", "Only an answer is posted.")
    else:
        error = BabysitterError("not_found", "There is nothing at this address.", "The list of runs is at /.")
    return error_response(request, error)
