"""Interrupt a command at each of its writes, and at random moments. BABYSITTER_TEST_SOAK=1 tries them all."""

import contextlib
import itertools
import os
import random
import shutil
import signal
import sys
import time
from pathlib import Path

from . import interrupt
from .user import finish

SOAK = bool(os.environ.get("BABYSITTER_TEST_SOAK"))
SOAK_LOG = os.environ.get("BABYSITTER_TEST_SOAK_LOG")
FAULTS = ("kill", "full", "readonly", "random", "random-with-children")
RANDOM_KILLS = 6
RACERS = 64 if SOAK else 16
DAMAGE_SHARE = int(os.environ.get("BABYSITTER_TEST_DAMAGE_SHARE") or (8 if SOAK else 1))


def pairs(commands, quick):
    """Pair every command with every fault in a soak. Otherwise the first `quick` commands get one fault each."""
    if SOAK:
        return [(command, fault) for command in commands for fault in FAULTS]
    return [(command, FAULTS[row % 3]) for row, command in enumerate(commands)][:quick]


def interruptions(user, *args, fault="kill", stdin="", sampled=False, **options):
    """Yield the interrupted process, each time from the home and project as they are now.

    In the loop, assert that the state is the old one or the new one, and that running the command again succeeds.
    If `sampled`, only a seeded share of the writes and moments is tried.
    """
    restore = snapshot([user.home, user.project])
    chance = random.Random(f"{fault} {args[0]}")
    run = _at_random if fault.startswith("random") else _at_each_write
    count, sampled = 0, sampled or not SOAK
    for done in run(user, args, fault, stdin, options, restore, chance, sampled):
        count += 1
        yield done
    log(args[0], fault, count)


def log(command, fault, count):
    """Note for the soak's summary how often the command was interrupted."""
    assert count, "the command was never interrupted"
    if SOAK_LOG:
        with open(SOAK_LOG, "a") as file:
            print(command, fault, count, file=file)


def logged():
    return [line.split() for line in Path(SOAK_LOG).read_text().splitlines()]


def summary():
    """A table of what was logged."""
    rows = logged()
    table = ["| Fault | Commands | Interruptions |", "|---|---|---|"]
    for kind in (*FAULTS, "all"):
        counts = [(command, int(count)) for command, fault, count in rows if kind in (fault, "all")]
        table.append(f"| {kind} | {len(dict(counts))} | {sum(count for _, count in counts):,} |")
    return "\n".join(table)


def _at_each_write(user, args, fault, stdin, options, restore, chance, sampled):
    for step in _steps(fault, chance, sampled):
        restore()
        command = [sys.executable, "-P", interrupt.__file__, fault, str(step)]
        done = user.run(*args, command=command, stdin=stdin, **options)
        if interrupt.MARK not in done.stderr:
            return
        yield done


def _steps(fault, chance, sampled):
    """Yield the numbers of the writes to strike at."""
    if not sampled:
        # A read-only folder leaves what a kill leaves and fails as a full disk does. Those two strike at every write.
        yield from itertools.count(1, 3 if fault == "readonly" else 1)
    step = chance.randint(1, 2)
    while True:
        yield step
        step += chance.randint(1, 2 + step)


def _at_random(user, args, fault, stdin, options, restore, chance, sampled):
    started = time.monotonic()
    user.run(*args, stdin=stdin, **options)
    duration = time.monotonic() - started
    for _ in range(2 if sampled else RANDOM_KILLS):
        restore()
        process = user.start(*args, **options)
        process.stdin.write(stdin)
        process.stdin.close()
        process.stdin = None
        time.sleep(duration * chance.uniform(0.3, 1))
        children = _descendants(process.pid) if fault == "random-with-children" else []
        for pid in (process.pid, *children):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        yield finish(process, None)


def _descendants(pid):
    children = []
    with contextlib.suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            children += map(int, listing.read_text().split())
    return children + [grandchild for child in children for grandchild in _descendants(child)]


def snapshot(folders):
    """Return a function that puts the folders back as they are now."""
    suffix = os.urandom(4).hex()
    copies = {folder: folder.with_name(f"{folder.name}-{suffix}") for folder in folders}
    for folder, copy in copies.items():
        shutil.copytree(folder, copy, symlinks=True)

    def restore():
        here = os.getcwd()
        for folder, copy in copies.items():
            # A git child that outlived its parent may still be writing, so move the folder out of its way.
            used = folder.rename(folder.with_name(f"used-{os.urandom(4).hex()}"))
            shutil.rmtree(used, ignore_errors=True)
            shutil.copytree(copy, folder, symlinks=True, dirs_exist_ok=True)
        os.chdir(here)

    return restore
