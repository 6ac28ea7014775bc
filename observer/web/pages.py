"""The pages. Each reads through `api/watching`, in a thread, and fills its template."""

from __future__ import annotations

import time
from itertools import groupby
from typing import Any, NamedTuple

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ...api.watching.indexing import IndexProgress
from ...api.watching.listing import PAGE_ROWS, board_facts, list_rows
from ...api.watching.notices import collecting_notices
from ...api.watching.questions import newest_forms
from ...api.watching.runs import RunView, inputs_of, process_log
from ...api.watching.tasks import TASK_WORDS, read_task_details
from ...core.errors import BabysitterError
from ...journal.storage.run import Run
from .json_api import fresh_board, number, run_filter
from .responses import page_response
from .timeline import timeline_of

_HOME_FORMS = 10
_PAGE_ITEMS = 100
_URGENT_TASKS = 10
_COUNT_SECONDS = 2
"""How old the count of open questions may be, on a page that shows no run."""


class Pager(NamedTuple):
    page: int
    size: int
    total: int

    @property
    def offset(self) -> int:
        return (self.page - 1) * self.size

    @property
    def last(self) -> int:
        return max(1, -(-self.total // self.size))


def home(request: Request) -> Response:
    board, wanted = fresh_board(request), run_filter(request)._replace(with_bare="bare" in request.query_params)
    page = number(request, "page", 1, least=1)
    rows = list_rows(board, wanted, PAGE_ROWS, (page - 1) * PAGE_ROWS)
    pager, forms = Pager(page, PAGE_ROWS, rows["total"]), newest_forms(board, _HOME_FORMS)
    return _page(request, "home.html", rows=rows, pager=pager, forms=forms, folders=board.folders)


def run(request: Request) -> Response:
    view = RunView(fresh_board(request), request.path_params["key"])
    tab = request.query_params.get("tab") or "timeline"
    urgent = view.tasks(("open",), _URGENT_TASKS)
    if view.row.get("outcome") != "success":
        # A process that succeeded has dealt with its failures, such as a test that had to fail first.
        urgent += view.tasks(("failed",), _URGENT_TASKS)
    urgent = [line for line in urgent if line.kind != "breakpoint"]
    content = _tab_content(request, view, view.run, tab) if view.run else {}
    return _page(request, "run.html", view=view, tab=tab, urgent=urgent, urgent_limit=_URGENT_TASKS, **content)


def _tab_content(request: Request, view: RunView, run: Run, tab: str) -> dict[str, Any]:
    if tab == "timeline":
        status = request.query_params.get("status")
        statuses = (status,) if status else TASK_WORDS
        pager = _pager(request, sum(count for word, count in view.task_counts.items() if word in statuses))
        return {"pager": pager, "timeline": timeline_of(view.tasks(statuses, pager.size, pager.offset), time.time())}
    if tab == "journal":
        pager = _pager(request, len(run.events))
        return {"pager": pager, "events": run.events[pager.offset :][: pager.size]}
    if tab == "inputs":
        return {"inputs": inputs_of(run)}
    if tab == "log":
        lines, cut_note = process_log(run)
        return {"log": lines, "cut_note": cut_note}
    raise BabysitterError("not_found", f"A run has no tab {tab!r}.", "Use timeline, journal, inputs or log.")


def task(request: Request) -> Response:
    board, key, effect_id = fresh_board(request), request.path_params["key"], request.path_params["effect"]
    details, view = read_task_details(board, key, effect_id), RunView(board, key)
    forms = [form for form in view.forms if form.breakpoint["effectId"] == effect_id]
    return _page(request, "task.html", row=view.row, task=details, forms=forms)


def library(request: Request) -> Response:
    from ...api.watching.library import search_library  # The first list of runs does not wait for these imports.

    query, kind = request.query_params.get("q", ""), request.query_params.get("kind")
    read = request.app.state.library.read(str(request.url), lambda: search_library(query, kind))
    if isinstance(read, IndexProgress):
        return _page(request, "library.html", indexing=read)
    found, notices = read
    return _page(request, "library.html", found=found, notices=notices)


def entry(request: Request) -> Response:
    from ...api.watching.library import read_entry

    read = request.app.state.library.read(str(request.url), lambda: read_entry(request.path_params["id"]))
    if isinstance(read, IndexProgress):
        return _page(request, "library.html", indexing=read)
    shown, _ = read
    # Neighbouring steps that repeat, or run in parallel, share a box of the outline's picture.
    outline = shown.details.get("outline", [])
    groups = groupby(outline, key=lambda step: (bool(step.get("repeats")), bool(step.get("parallel"))))
    stages = [{"repeats": repeats, "parallel": parallel, "steps": list(steps)} for (repeats, parallel), steps in groups]
    return _page(request, "entry.html", entry=shown.details, text=shown.text, to_copy=shown.command, stages=stages)


def plugins(request: Request) -> Response:
    from ...api.watching.plugins import known_plugins

    with collecting_notices() as notices:
        found = known_plugins(request.query_params.get("q", ""))
    offered = [plugin for plugin in found if plugin.standing == "offered"]
    held, pager = found[: len(found) - len(offered)], _pager(request, len(offered))
    offered = offered[pager.offset :][: pager.size]
    return _page(request, "plugins.html", held=held, offered=offered, pager=pager, notices=notices)


def plugin(request: Request) -> Response:
    from ...api.watching.plugins import read_plugin

    with collecting_notices():
        return _page(request, "plugin.html", shown=read_plugin(request.path_params["name"]))


def _pager(request: Request, total: int) -> Pager:
    pager = Pager(number(request, "page", 1, least=1), _PAGE_ITEMS, total)
    return pager._replace(page=min(pager.page, pager.last))


def _page(request: Request, template: str, **values: Any) -> Response:
    state = request.app.state
    state.board.refresh(unless_within=_COUNT_SECONDS)
    return page_response(request, template, facts=board_facts(state.board), read_only=state.read_only, **values)


ROUTES = [
    Route("/", home),
    Route("/runs/{key}", run),
    Route("/runs/{key}/tasks/{effect}", task),
    Route("/library", library),
    Route("/library/{id:path}", entry),
    Route("/plugins", plugins),
    Route("/plugins/{name}", plugin),
]
