"""Cloning, updating and binding libraries."""

import http.server
import json
import shutil
import threading
from pathlib import Path

from support.repos import Repo, skill

from .case import FETCH, INCUMBENT, LEVEL, OURS, Case, Group, after, alone, command, count, every, has, leaves, removes
from .search_cases import BUNDLED_FOLDER
from .world import CLONES, megabytes_on_disk, once

CLONE_SIZE = "The default library's clone, MB"
CLONE = "home/.a5c/process-library/babysitter-repo"
NEW_SKILL = "library/new/SKILL.md"
BINDINGS = "home/.a5c/active/process-library.json"


def _small_repository(folder):
    """The bundled library as the default repository. The tag `new` adds a skill to `old`."""
    repository = Repo(folder / "default-library")
    shutil.copytree(BUNDLED_FOLDER, repository.path / "library")
    repository.commit(tag="old")
    repository.commit({NEW_SKILL: skill("new", "A skill from the second commit")}, tag="new")
    return repository


def use_small_library(tool):
    repository = once(tool, _small_repository)
    tool.environment["BABYSITTER_PROCESS_LIBRARY_REPO"] = tool.facts["repo"] = repository.url
    tool.facts["library"] = repository.path / "library"


def bind_small_library(tool):
    use_small_library(tool)
    after("process-library:clone", "process-library:use")(tool)


def _behind(tool):
    repository = once(tool, _small_repository)
    repository.git("reset", "--hard", "old")
    bind_small_library(tool)
    repository.git("reset", "--hard", "new")


def _updated(tool):
    _behind(tool)
    tool.run("process-library:update --json")


def _use_real_library(tool):
    # Over `file://` git honours depths and filters, as it does with a server.
    tool.environment["BABYSITTER_PROCESS_LIBRARY_REPO"] = tool.world.real_repository.as_uri()
    (tool.home / ".gitconfig").write_text("[uploadpack]\nallowFilter = true\nallowAnySHA1InWant = true\n")


def _clone_real_library(tool):
    if not (tool.root / CLONE).exists():
        tool.run("process-library:clone --json")
    tool.run("process-library:use --json")


class _WellKnown(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        skills = [{"name": f"skill-{number}", "description": "Reviews a change"} for number in range(20)]
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"skills": skills}).encode())

    def log_message(self, *_):
        pass


def _serve_skills(folder):
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), _WellKnown)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def _cloned(output, tool):
    return output["revision"] and any(Path(output["dir"], "library").rglob("SKILL.md"))


def _found_in_the_clone(output, tool):
    library = tool.root / CLONE / "library"
    return output["skills"][0]["file"].startswith(str(library)) and len(list(library.rglob("SKILL.md"))) > 2000


def _many_cases(tool):
    tool.run("process:init tidy --json")
    file = tool.project / ".a5c/processes/tidy.test.json"
    cases = json.loads(file.read_bytes())["cases"]
    file.write_text(json.dumps({"cases": [cases[n % len(cases)] | {"name": f"case {n}"} for n in range(12)]}))


def _unpinned(tool):
    (tool.project / ".a5c" / "plugins.lock").unlink(missing_ok=True)
    shutil.rmtree(tool.home / ".a5c" / "process-library" / "pinned", ignore_errors=True)


_CLONED_LIBRARY = f"{{home}}/{CLONE.removeprefix('home/')}/library"
# The TypeScript tool's search takes no query, and reads only the project's bindings.
_CLONE_AND_SEARCH = {
    OURS: "process-library:clone --json && process-library:use --json && skill:discover 'STRIDE threat model' --json",
    INCUMBENT: f"process-library:clone --json && process-library:use --dir {_CLONED_LIBRARY} --state-dir .a5c --json"
    " && skill:discover --plugin-root {home} --json",
}
_TEST = "process:test .a5c/processes/tidy.js"
_ACTIVE = has(binding__dir=_CLONED_LIBRARY)
_ADD = "process-library:add team --repo {repo}"
_SMALL = [
    command("process-library:clone", _cloned, floor=None, writes=True),
    command("process-library:update", leaves(f"{CLONE}/{NEW_SKILL}"), floor=FETCH, given=_behind, writes=True),
    alone("process-library:rollback", every(_cloned, removes(f"{CLONE}/{NEW_SKILL}")), given=_updated, writes=True),
    command("process-library:use --dir {library}", leaves(BINDINGS, "default-library"), writes=True),
    command("process-library:active", _ACTIVE, given=bind_small_library, writes=True),
    alone(_ADD, has(name="team", counts__skills=bool), writes=True),
    alone("process-library:remove team", has(success=True, name="team"), given=after(_ADD), writes=True),
    alone("process-library:list", has(libraries=count(2)), given=after(_ADD), writes=True),
    alone("process-library:pin team", has(applied=True, name="team"), given=after(_ADD), writes=True),
    alone("process:init tidy", has(name="tidy"), writes=True),
    alone(_TEST, has(passed=True, cases=count(3)), given=after("process:init tidy"), writes=True, rounds=3),
    alone(_TEST, has(passed=True, cases=count(12)), "12 cases", given=_many_cases, writes=True, rounds=2),
    alone("process-library:validate {library}", has(valid=True, counts__skills=bool)),
]
_REAL = [
    Case(
        "process-library:clone, with its first search",
        _CLONE_AND_SEARCH,
        _found_in_the_clone,
        LEVEL,
        before=lambda tool: shutil.rmtree(tool.home / ".a5c", ignore_errors=True),
        rounds=1,
        through={},
        figures=lambda tool: {CLONE_SIZE: megabytes_on_disk(tool.root / CLONE)},
    ),
    command("process-library:update", _cloned, "nothing new", floor=FETCH, given=_clone_real_library, rounds=3),
    command("process-library:active", _ACTIVE, given=_clone_real_library),
    alone("plugin:install basic-security", has(instructions=bool, status="pending"), "official", rounds=3),
    alone("process-library:pin", has(applied=True), given=_clone_real_library, before=_unpinned, rounds=1),
]
_REMOTE = command("skill:fetch-remote --source-type well-known --url {url}", has(skills=count(20)), floor=None)
GROUPS = [
    Group("Library commands, on the bundled library", use_small_library, _SMALL),
    Group("Library commands, on the default repository", _use_real_library, _REAL, needs=CLONES),
    Group("Remote skills", lambda tool: tool.facts.update(url=once(tool, _serve_skills)), [_REMOTE], loopback=True),
]
