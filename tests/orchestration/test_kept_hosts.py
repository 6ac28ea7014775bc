"""A server's iterations go on in a living host, and give what a new replay gives."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path

import psutil
import pytest

from babysitter.api import runs
from babysitter.core.errors import BabysitterError
from babysitter.core.workspace import in_this_context, workspace
from babysitter.journal.storage.events import append_event, remembering_events
from babysitter.orchestration import kept
from support.runs import Driven, js, py

LOOP = "for (const n of [1, 2, 3]) await ctx.task(work, { n: word + n });"
WORD = "const word = 'a';"


@pytest.fixture
def as_command():
    """Serve the test's calls, and give a function that makes one call as a command would."""
    outside = copy_context()
    with kept.keeping_hosts(), remembering_events():
        yield outside.run
    assert not psutil.Process().children()


def hosts():
    return {child.pid for child in psutil.Process().children() if child.name() != "sh"}


def after_one_answer(entry):
    run = Driven(entry)
    run.post(run.actions()[0])
    return run


def test_one_host_serves_a_whole_run(as_command):
    run = Driven(js(LOOP, top=WORD))
    [first] = hosts()
    run.post(run.actions()[0])
    append_event(run.dir, "STOP_HOOK_INVOKED", {})
    for _ in range(2):
        served = run.iterate()
        assert served == as_command(run.iterate) == run.iterate() and hosts() == {first}
        as_command(run.post, served["nextActions"][0])
    assert run.iterate()["status"] == "completed" and not hosts()


def test_going_on_gives_the_warnings_of_a_replay(as_command):
    run = Driven(js("await ctx.parallel.map([1, 2], (n) => ctx.task(work, { n }));"))
    asked, before = run.asked(), hosts()
    run.post(asked[1])
    run.iterate()
    saved = shutil.copytree(run.dir, "saved", ignore=shutil.ignore_patterns("tasks"))
    run.post(asked[2])
    for name in ("journal", "state"):
        shutil.rmtree(run.dir / name)
        shutil.copytree(Path(saved, name), run.dir / name)
    served = run.iterate()
    assert "journal lacks" in served["warnings"][0] and served == as_command(run.iterate) and hosts() == before


@pytest.mark.parametrize(
    ("top", "file", "content"),
    [
        ("import { word } from './word.js';", "word.js", "export const word = '{}';"),
        ("import { word } from './node_modules/word.js';", "node_modules/word.js", "export const word = '{}';"),
        ("import fs from 'fs'; const word = fs.readFileSync('word.txt', 'utf8');", "word.txt", "{}"),
    ],
)
def test_a_changed_file_is_seen(top, file, content, as_command):
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).write_text(content.format("a"))
    run = after_one_answer(js("await ctx.task(work, { n: 1 }); await ctx.task(work, { n: word });", top=top))
    Path(file).write_text(content.format("b"))
    assert list(run.asked()) == ["b"]


@pytest.mark.parametrize(
    "builder",
    [
        "() => ({ kind: 'agent', title: `${++seen.n}` })",
        "() => { try { seen.n++; } catch {} return { kind: 'agent' }; }",
        "async () => { await 0; seen.n++; return { kind: 'agent' }; }",
        "() => ({ kind: 'agent', get title() { return `${++seen.n}`; } })",
    ],
)
def test_what_a_builder_changes_lasts_for_one_iteration(builder, as_command):
    top = f"const seen = {{ n: 0 }}; const counts = defineTask('counts', {builder});"
    run = Driven(js("await ctx.task(counts, { n: 1 }); await ctx.task(work, { n: seen.n });", top=top))
    [first] = run.actions()
    assert first["taskDef"].get("title") in (None, "1")
    run.post(first)
    assert list(run.asked()) == list(as_command(run.asked)) == [0]


def test_the_check_of_a_builder_leaves_no_rejection_behind(as_command):
    top = "const refuse = async () => { throw new Error('no'); };"
    run = Driven(js("return await ctx.task(() => refuse()).catch((error) => error.message);", top=top))
    assert run.output() == "no"


def test_the_check_of_a_builder_changes_no_order_and_keeps_a_plain_one(as_command):
    top = "const order = []; const plain = defineTask('p', (a, c) => ({ kind: 'agent', title: `${a.n} ${c.taskId}` }));"
    body = """Promise.resolve().then(() => order.push('later'));
        const asked = ctx.task(plain, { n: 1 }); order.push('first'); await asked;
        await ctx.task(work, { n: order.join() });"""
    run = after_one_answer(js(body, top=top))
    before = hosts()
    assert list(run.asked()) == ["first,later"] and hosts() == before


@pytest.mark.parametrize(
    "clock",
    [
        "performance.now()",
        "globalThis.process.uptime()",
        "Intl.DateTimeFormat('en', { second: 'numeric', fractionalSecondDigits: 3 }).format()",
    ],
)
def test_a_process_that_would_not_replay_is_stopped_as_a_command_stops_it(clock, as_command):
    run = after_one_answer(js(LOOP, top=f"const word = {clock};"))
    with pytest.raises(BabysitterError, match="no longer makes a call"):
        run.iterate()


def test_a_python_process_is_replayed_in_a_host_that_has_started_early(as_command):
    body = "word = open('word').read()\nawait ctx.task(work, {'n': 1})\nawait ctx.task(work, {'n': word})"
    Path("word").write_text("a")
    run = after_one_answer(py(body))
    Path("word").write_text("b")
    assert len(hosts()) == 1 and list(run.asked()) == ["b"]


def test_no_host_works_in_a_folder_that_was_replaced(as_command):
    Path(".git").mkdir(exist_ok=True)
    Path("work").mkdir()
    entry = Path(py("await ctx.task(work, {'n': 1})\nopen('mark', 'w')")).absolute()
    with workspace("work"):
        run = after_one_answer(entry)
    Path("work").rename("old")
    Path("work").mkdir()
    assert run.iterate()["status"] == "completed" and Path("work", "mark").exists()


def test_edits_and_a_new_environment_are_seen(as_command):
    body = "const word = inputs.w + globalThis.process.env.W + '%s'; await ctx.task(work, {n: 0});" + LOOP
    run = Driven(js(body % "a"), inputs={"w": "i"})
    first = run.actions()[0]
    with workspace(".", os.environ | {"W": "e"}):
        run.post(first)
        assert list(run.asked()) == ["iea1"]
        js(body % "b")
        assert list(run.asked()) == ["ieb1"]
        (run.dir / "inputs.json").write_text('{"w": "j"}')
        assert list(run.asked()) == ["jeb1"]


@pytest.mark.parametrize("pattern", ["journal/000002.*", "tasks/*/result.json"])
def test_damage_is_refused_and_a_repair_is_followed(pattern, as_command):
    run = after_one_answer(js(LOOP, top=WORD))
    assert list(run.asked()) == ["a2"]
    [file] = run.dir.glob(pattern)
    before = file.stat()
    file.write_bytes(file.read_bytes().replace(b'"work"', b'"walk"'))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(BabysitterError, match="checksum"):
        run.iterate()
    as_command(runs.repair_journal, run.dir)
    assert list(run.asked()) == ["a1"]


def test_a_journal_that_another_program_advanced_or_rewound_is_replayed(as_command):
    run = after_one_answer(js(LOOP, top=WORD))
    shutil.copytree(run.dir, "earlier")
    as_command(run.post, as_command(run.asked)["a2"])
    assert list(run.asked()) == ["a3"]
    shutil.rmtree(run.dir)
    shutil.copytree("earlier", run.dir)
    assert list(run.asked()) == ["a2"]


def test_a_killed_host_is_replaced(as_command):
    run = after_one_answer(js(LOOP, top=WORD))
    [pid] = hosts()
    psutil.Process(pid).kill()
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert list(run.asked()) == ["a2"]


def test_many_runs_at_once_keep_few_hosts(monkeypatch):
    monkeypatch.setattr(kept, "MAX_KEPT_HOSTS", 2)
    many = [Driven(js(LOOP, top=WORD)) for _ in range(3)]
    descriptors = psutil.Process().num_fds()
    with kept.keeping_hosts(), ThreadPoolExecutor(4) as pool:
        started = [pool.submit(in_this_context(run.asked)) for run in (*many, many[0])]
        assert [list(each.result()) for each in started] == [["a1"]] * 4
        assert len(hosts()) == 2
    assert not psutil.Process().children() and psutil.Process().num_fds() == descriptors
