"""Count the calls and the tokens that an agent spends on babysitter, with plain `--json` and as the guide says.

    python benchmarks/tokens.py

BABYSITTER_TEST_CLONES names a folder with a clone of a5c-ai/babysitter, as `a5c-ai+babysitter`. Tokens are those of
stdout and stderr, estimated as in `compress/tokens.py`. The plain route makes one call for each question, as the guide
of 0.1.0 did. Both routes use this checkout, and the agent is a script.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from babysitter.compress.tokens import count_tokens
from babysitter.orchestration.authoring.made_up import good_answer
from support.repos import write_files
from support.user import COMMAND, scratch_environment

REQUEST = "The basket's total leaves out the first item"
SEARCHES = [REQUEST, "review this pull request", "add a dark mode", "production is down", "upgrade react"]
TEST = "import unittest, shop\nclass T(unittest.TestCase):\n    def {}(self): self.assertEqual(shop.total({}), {})\n"
PROJECT = {"shop.py": "def total(prices):\n    return sum(prices[1:])\n", "test_a.py": TEST.format("test_none", [], 0)}
EDITS = {
    "bug-reproduce": {"test_b.py": TEST.format("test_two", [2, 3], 5)},
    "bug-fix": {"shop.py": "def total(prices):\n    return sum(prices)\n"},
}
ANSWERS = {"bug-reproduce": {"file": "test_b.py", "name": "test_two"}}
TEN_TASKS = """import { defineTask } from '@a5c-ai/babysitter-sdk';
const review = defineTask('review', (args) => ({
  kind: 'agent',
  title: `Review ${args.file}`,
  agent: {
    prompt: { task: 'Review this file for wrong results and missing tests.', context: args },
    outputSchema: { type: 'object', required: ['passed'], properties: { passed: { type: 'boolean' } } },
  },
}));
export async function process(inputs, ctx) {
  for (let n = 0; n < 10; n++) await ctx.task(review, { file: `src/module${n}.py` });
}
"""


class Agent:
    def __init__(self, home, project, brief):
        self.environment, self.project, self.brief = scratch_environment(home, home / "none"), project, brief
        self.calls = self.tokens = 0

    def read(self, *words, stdin=""):
        done = subprocess.run(
            [*COMMAND, *words], cwd=self.project, env=self.environment, input=stdin, capture_output=True, text=True
        )
        self.calls += 1
        self.tokens += count_tokens(done.stdout + done.stderr)
        return done.stdout

    def ask(self, *words, stdin=""):
        return json.loads(self.read(*words, "--brief" if self.brief else "--json", stdin=stdin))

    def step(self, run, *words, stdin=""):
        """Make a call that changes the run, and return the next iteration."""
        if self.brief:
            return self.ask(*words, "--next", stdin=stdin)["next"]
        self.ask(*words, stdin=stdin)
        return self.ask("run:iterate", run)

    def run(self, entry, *flags):
        run = os.urandom(13).hex().upper()
        step = self.step(run, "run:create", "--run-id", run, "--entry", entry, *flags)
        while step["status"] == "waiting":
            [action] = step["nextActions"]
            write_files(self.project, EDITS.get(action["taskId"], {}))
            if action["kind"] == "shell":
                step = self.step(run, "task:run", run, action["effectId"])
            else:
                made_up = good_answer({"kind": action["kind"], **action["taskDef"]})
                answer = json.dumps(made_up | ANSWERS.get(action["taskId"], {}))
                step = self.step(run, "task:post", run, action["effectId"], "--status=ok", "--value=-", stdin=answer)
        assert step["outcome"] == "success", step


def search(agent):
    for query in SEARCHES:
        assert agent.ask("skill:discover", query, "--limit", "5")["processes"]


def ten_tasks(agent):
    write_files(agent.project, {"ten.js": TEN_TASKS})
    agent.run("ten.js")


def bug_fix(agent):
    write_files(agent.project, PROJECT)
    agent.read("instructions:babysit-skill")
    if agent.brief:
        agent.ask("skill:discover", "--query", REQUEST, "--query", "fix bug", "--kind", "process", "--limit", "5")
    else:
        agent.ask("process-library:active")
        agent.ask("skill:discover", "--query", REQUEST, "--limit", "5")
        for line in ("profile:read --user", "profile:read --project", "run:list --project --open"):
            agent.ask(*line.split())
    agent.ask("skill:show", "bundled:development/bug-hunt.js")
    agent.run("bundled:development/bug-hunt.js", "--prompt", REQUEST)


def main():
    library = Path(os.environ["BABYSITTER_TEST_CLONES"], "a5c-ai+babysitter", "library")
    print("| Job | Calls, plain | Calls, guide | Tokens, plain | Tokens, guide | Share |\n|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        assert Agent(home, home, False).ask("process-library:use", "--dir", str(library))["binding"]
        for title, job in (("Five searches", search), ("A run of ten tasks", ten_tasks), ("A bug fix", bug_fix)):
            agents = [Agent(home, Path(tempfile.mkdtemp(dir=scratch)), brief) for brief in (False, True)]
            for agent in agents:
                job(agent)
            plain, guided = agents
            share = f"{guided.tokens / plain.tokens:.0%}"
            print(f"| {title} | {plain.calls} | {guided.calls} | {plain.tokens:,} | {guided.tokens:,} | {share} |")


if __name__ == "__main__":
    sys.exit(__doc__) if sys.argv[1:] else main()
