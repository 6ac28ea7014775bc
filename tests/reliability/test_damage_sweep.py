"""Every kind of state file meets every kind of damage, and then the commands that read it."""

import contextlib
import copy
import json
import random
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from babysitter.api.compression import compress_output
from support import faults
from support.furnished import call, furnish, succeed
from support.libraries import FIRST
from support.paths import SAMPLES
from support.repos import Repo, write_files
from support.runs import py

LIBRARY = "process-library:list; process-library:active --run-id r; skill:discover review; process-library:rollback"
LIBRARY += "; process-library:update; process-library:use --run-id new; process-library:remove team; gc; health"
PLUGINS = "plugin:list-installed; plugin:status; plugin:verify; plugin:history; plugin:outdated --offline; health"
PLUGINS += "; plugin:install beta --run --offline; plugin:rollback alpha --offline; plugin:update-registry alpha"
PLUGINS += "; plugin:uninstall tidy; plugin:sync --offline; gc"
RUN = "run:status r; run:list; run:events r; task:list r; task:show r TASK; breakpoint:history; run:verify r"
RUN += "; session:iteration-message --iteration 2 --run-id r; task:post r TASK --status ok --value-inline 2"
RUN += "; run:iterate r; gc; run:repair-journal r"
PROFILE = "profile:read {0}; profile:render {0}; skill:discover review; profile:merge {0} --input me.json"
HARNESS = "health; harness:install-plugin gemini --project; harness:uninstall-plugin gemini --project"
SESSION = "session:state --session-id s; session:check-iteration --session-id s; session:cleanup"
READERS = {
    "home/.a5c/active/process-library.json": LIBRARY,
    "home/.a5c/process-library/*/.git/babysitter/clone.json": LIBRARY,
    "home/.a5c/snapshots/claims/*": "process-library:active --run-id r; run:iterate r; gc",
    "home/.a5c/index/*/*/manifest": "skill:discover review; skill:show review; health; gc",
    "home/.a5c/index/*/*/*/*.trm": "skill:discover review; skill:show deploy.js; health; gc",
    "project/.a5c/plugins.lock": f"skill:discover tidy; plugin:list-marketplaces; plugin:list-plugins; {PLUGINS}",
    "project/.a5c/plugin-registry.json": f"skill:discover tidy; {PLUGINS}",
    "home/.a5c/plugin-state/*/state.json": PLUGINS,
    "home/.a5c/plugin-state/*/project.json": "gc; plugin:sync --offline",
    "home/.a5c/plugin-state/*/runs.json": "plugin:status; plugin:install beta --run --offline; gc",
    "home/.a5c/plugin-state/*/history/*6.json": "plugin:history; plugin:rollback alpha --offline; gc",
    "home/.a5c/plugin-store/*/packages/*/.listing.json": "plugin:verify; plugin:configure alpha; plugin:sync; gc",
    "home/.a5c/plugin-store/*/notes/*": "plugin:list-plugins; plugin:update alpha --offline; gc",
    "home/.a5c/projects.json": f"skill:discover tidy; plugin:status; plugin:sync --offline; gc; {HARNESS}",
    "home/.a5c/placed/*": f"plugin:verify; plugin:sync --offline; plugin:uninstall tidy; {HARNESS}",
    "project/.gemini/settings.json": HARNESS,
    "home/.a5c/runs/r/run.json": RUN,
    "home/.a5c/runs/r/inputs.json": "run:iterate r; run:verify r",
    "home/.a5c/runs/r/journal/000003.*": RUN,
    "home/.a5c/runs/r/tasks/TASK/task.json": RUN,
    "home/.a5c/runs/r/tasks/*/result.json": RUN,
    "home/.a5c/runs/r/state/state.json": RUN,
    "home/.a5c/runs/r/state/head.json": RUN,
    "home/.a5c/runs/0*/inputs.json": "plugin:install beta --run --offline; plugin:status; gc",
    "home/.a5c/state/s.md": f"{SESSION}; session:resume --session-id s --run-id r",
    "home/.a5c/user-profile.json": PROFILE.format("--user"),
    "project/.a5c/project-profile.json": PROFILE.format("--project"),
    "home/.a5c/breakpoint-approvals/rules.json": "breakpoint:should-auto-approve review.a; breakpoint:approve-rule b",
    "home/.a5c/trusted-scripts.json": "scripts:list; scripts:untrust; scripts:trust",
}
COMPRESSION = "compression:status; compression:config; skill:discover review; compression:set enabled true"
RESUME = "harness:doctor --run-id asks; run:list; harness:resume --due; harness:resume --run-id asks; gc"
# These need no plugins and no library of one's own, so they have a quicker set-up.
SETTINGS_READERS = {
    "project/.a5c/compression.config.json": f"{COMPRESSION}; health; compression:reset",
    "home/.a5c/outputs/[0-9a-f]*": "compression:show HANDLE; gc",
    "home/.a5c/token-stats/v1/*.jsonl": "tokens:stats --all",
    "project/.a5c/policy.json": "breakpoint:should-auto-approve deploy.a; process-library:update; health",
    "project/.a5c/plugins.lock": "skill:discover review; process-library:list; process-library:pin --update; gc",
    "home/.a5c/process-library/pinned/*/.git/babysitter/clone.json": "skill:discover review; plugin:sync; gc",
    "home/.a5c/runs/asks/runner.json": RESUME,
    "home/.a5c/driven/*": RESUME,
    "home/.a5c/daemon.json": "daemon:status; daemon:stop",
    "home/.a5c/daemon-state.json": "daemon:status; daemon:stop; harness:doctor",
    "home/.a5c/state/*.places.json": "session:state --session-id s; session:resume --session-id s --run-id asks",
}
FOLDER = object()


def retyped(value):
    """Copies of a JSON value with one part of another type, or gone."""
    for key in value if isinstance(value, dict) else range(len(value[:1])) if isinstance(value, list) else ():
        part = value[key]
        wrong = [("null", None), ("other", "x" if isinstance(part, dict | list | int) else [{}]), ("gone", ...)]
        for name, new in [*wrong, *retyped(part)]:
            changed = copy.copy(value)
            changed[key] = new
            if new is ...:
                del changed[key]
            yield f"{key}.{name}", changed


def damages(whole):
    """The damages to a whole file, and those to one of its parts."""
    newer = re.sub(rb'("version": |format: |-v|-preview)1?\b', rb"\g<1>99", whole, count=1)
    gross = {"empty": b"", "cut": whole[: len(whole) // 2], "list": b"[1]", "bare": b"{}", "binary": b"\xff\0\xfe"}
    fine = {}
    with contextlib.suppress(ValueError):
        fine = {name: json.dumps(value).encode() for name, value in retyped(json.loads(whole))}
    return [*gross.items(), ("newer", newer), ("folder", FOLDER)], list(fine.items())


def complaints(file, content, lines):
    for line in lines:
        _, result = call(line)
        error = result.get("reason", result.get("error")) if "hint" in result else None
        if error == "internal_error":
            yield f"{line}: {result['message']}"
        elif error in ("damaged_state", "newer_format", "invalid_json", "not_a_file", "bad_encoding", "FS_ERROR"):
            if file.name not in result["message"]:
                yield f"{line} does not name the file: {result['message']}"
            elif repair := re.search(r"`(mv .*?)`", result["hint"]):
                _, source, kept = shlex.split(repair[1])
                Path(source).rename(kept)
                if content is not FOLDER and Path(kept).is_file() and Path(kept).read_bytes() != content:
                    yield f"{line} changed the damaged file"
                if (again := call(line)[1]) and "hint" in again and again.get("error") in (error, "internal_error"):
                    yield f"{line} fails after its repair: {again['message']}"
            elif error == "FS_ERROR":
                yield f"{line} offers no repair: {result['message']}"
        elif error == "damaged_run" and "run:repair-journal" in result["hint"]:
            repaired = call("run:repair-journal r")[1]
            if "hint" in repaired or call(line)[1].get("error") == error:
                yield f"{line} fails after its repair: {repaired}"


@pytest.mark.parametrize("pattern", READERS)
def test_damage_is_mended_or_named_with_a_repair_that_works(user, tmp_path, pattern):
    task = furnish(user)
    sweep(user, tmp_path, pattern.replace("TASK", task), READERS[pattern].replace("TASK", task))


@pytest.mark.parametrize("pattern", list(SETTINGS_READERS)[:: 1 if faults.SOAK else 6])
def test_damage_to_settings_and_the_runners_files_is_mended_or_named(user, tmp_path, pattern):
    Repo(user.default_repo, FIRST)
    write_files(user.project, {".a5c/policy.json": {"allowSources": ["*"], "neverAutoApprove": ["deploy.*"]}})
    shutil.copytree(SAMPLES / "daemon", user.state)
    for line in ("process-library:clone", "process-library:pin", "compression:set commandOutputHook.minTokens 9"):
        succeed(line)
    call("harness:call --run-id asks --jobs 2 --access full --process", py("await ctx.breakpoint('Go?')"))
    succeed("session:resume --session-id s --run-id asks --state-dir sessions")
    handle = compress_output(output="Trying again.\n" * 200)["handle"]
    sweep(user, tmp_path, pattern, SETTINGS_READERS[pattern].replace("HANDLE", handle))


def sweep(user, tmp_path, pattern, commands):
    file = max(tmp_path.glob(pattern), key=lambda path: path.stat().st_size)
    lines = commands.split("; ")
    gross, fine = damages(file.read_bytes())
    chance, count = random.Random(commands), faults.DAMAGE_SHARE
    restore, found = faults.snapshot([user.home, user.project]), []
    for name, content in [case for cases in (gross, fine) for case in chance.sample(cases, min(count, len(cases)))]:
        restore()
        file.unlink()
        file.mkdir() if content is FOLDER else file.write_bytes(content)
        found += [f"{name}: {complaint}" for complaint in complaints(file, content, lines)]
    assert not found, "\n".join(found)


@pytest.mark.parametrize("name", ["index", "HEAD", "config"])
def test_a_clone_that_git_cannot_read_is_named_with_a_repair_that_keeps_its_edits(user, name):
    furnish(user)
    clone = user.state / "process-library" / "babysitter-repo"
    (clone / "library/mine.txt").write_text("mine")
    (clone / ".git" / name).write_bytes(b"")
    subprocess.run(re.search(r"`(mv .*?)`", call("process-library:rollback")[1]["hint"])[1], shell=True, check=True)
    succeed("process-library:clone")
    assert succeed("process-library:update")["revision"]
    assert clone.with_name("babysitter-repo.damaged").joinpath("library/mine.txt").read_text() == "mine"
