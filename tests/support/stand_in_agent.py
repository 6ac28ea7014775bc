"""A stand-in for an agent program. It refuses flags that the real one lacks, and replays what that really printed.

It is started as `stand_in_agent.py FOLDER NAME ARGUMENTS...`. Each call takes the next step of FOLDER/NAME.steps, where
the last step repeats, and is logged in FOLDER/NAME.calls.
"""

import fcntl
import json
import os
import sys
import time

# From each program's help. Those of Cursor and Antigravity are from their documents. `=` takes a value.
FLAGS = {
    "claude-code": """-p --output-format=json --no-session-persistence --permission-mode=acceptEdits --allowedTools=
        --disallowedTools= --settings= --setting-sources=user --add-dir= --model= --json-schema=""",
    "codex": """exec - --json --ephemeral --skip-git-repo-check --sandbox=workspace-write|danger-full-access -c=
        --add-dir= --model=""",
    "gemini-cli": "-o=json --skip-trust --approval-mode=auto_edit|yolo --admin-policy= --include-directories= --model=",
    "github-copilot": """--output-format=json --no-ask-user --usage-output-file= --allow-tool= --deny-tool=
        --allow-all-tools --add-dir= --model=""",
    "opencode-1": "run --format=json --auto --model=",
    "opencode-2": "run --format=json --auto --model= --standalone",
    "pi": "-p --mode=json --no-session --tools= --model=",
    "oh-my-pi": "-p --mode=json --no-session --tools= --approval-mode=write --model= --allow-home",
    "cursor": "-p --output-format=json --trust --force --sandbox=enabled --add-dir= --model=",
    "antigravity": """--output-format=json --print-timeout= --add-dir= --mode=accept-edits
        --dangerously-skip-permissions --model=""",
}


def parse(name, arguments):
    known = {flag: (takes, choices) for flag, takes, choices in (word.partition("=") for word in FLAGS[name].split())}
    flags, words = {}, iter(arguments)
    for word in words:
        if word not in known:
            sys.exit(f"error: unknown option '{word}'")
        takes, choices = known[word]
        flags[word] = next(words) if takes else True
        if choices and flags[word] not in choices.split("|"):
            sys.exit(f"error: invalid value for '{word}'")
    return flags


def main(folder, name, *arguments):
    if arguments == ("--version",):
        print("2.2.5" if name == "opencode-2" else "1.19.5")
        return
    flags = parse(name, arguments)
    call = {"arguments": arguments, "flags": flags, "prompt": sys.stdin.read(), "env": dict(os.environ)}
    with open(f"{folder}/{name}.calls", "a+") as calls, open(f"{folder}/{name}.steps") as file:
        fcntl.flock(calls, fcntl.LOCK_EX)
        calls.seek(0)
        steps = json.load(file)
        step = steps[min(len(calls.readlines()), len(steps) - 1)]
        calls.write(json.dumps(call | {"cwd": os.getcwd(), "pid": os.getpid()}) + "\n")
    if step.get("usage"):
        with open(flags["--usage-output-file"], "w") as file:
            file.write(step["usage"])
    print(step.get("stdout", ""), end="", flush=True)
    print(step.get("stderr", ""), end="", file=sys.stderr, flush=True)
    time.sleep(step.get("sleep", 0))
    sys.exit(step.get("exit", 0))


if __name__ == "__main__":
    main(*sys.argv[1:])
