"""The README and docs/ say only what the product does."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from babysitter import fixtures
from support.command_lines import complaints
from support.repos import Repo, git, process, skill, write_files
from tools import reference

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# Lines that install software, hold a placeholder for an id, run until a person stops them, or need a model.
NOT_RUN = re.compile(
    r"^(python3 dev\.py|pip|BABYSITTER_TEST)|\b(RUN|EFFECT|observe|tui|harness:(call|invoke|resume))\b"
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def runnable_lines(page):
    return [line for block in blocks(page, "sh") for line in block.splitlines() if line and not NOT_RUN.search(line)]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def pages(wanted=lambda page: True):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if wanted(page)], ids=lambda page: str(page.relative_to(ROOT))
    )


def test_the_reference_pages_are_current():
    for path, text in reference.pages().items():
        assert path.read_text("utf-8") == text, "run `python3 dev.py docs`"


@pages()
def test_every_command_line_parses(page):
    assert complaints(page.read_text("utf-8"), whole=False) == {}


@pages()
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_leads_to_every_page():
    text = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()}" not in text] == []


@pytest.fixture
def stand_ins(user, tmp_path):
    """Local repositories and folders under the names that the examples use."""
    github = tmp_path / "github"
    git(user.home, "config", "--global", f"url.{github.as_uri()}/.insteadOf", "https://github.com/")
    for repository in (user.default_repo, github / "my-team" / "processes.git"):
        shutil.copytree(fixtures.LIBRARY, repository / "library")
    threat_model = (fixtures.LIBRARY / "review" / "threat-model.js").read_text("utf-8")
    security = {"latestVersion": "1.0.0", "versions": ["1.0.0"], "packagePath": "basic-security"}
    official = {
        "library/specializations/security-compliance/stride-threat-modeling.js": threat_model,
        "blueprints/a5c/marketplace/marketplace.json": {"name": "marketplace", "plugins": {"basic-security": security}},
        "blueprints/a5c/marketplace/basic-security/install.md": "Add a security checklist.\n",
    }
    Repo(user.default_repo, official)
    Repo(github / "my-team" / "processes.git").commit(tag="v2")
    listing = {"name": "anthropic-agent-skills", "plugins": [{"name": "document-skills", "source": "./"}]}
    pdf = {"skills/pdf/SKILL.md": skill("pdf", "Read PDF files.")}
    Repo(github / "anthropics" / "skills.git", {".claude-plugin/marketplace.json": listing, **pdf})
    listing = {"name": "claude-plugins-official", "plugins": [{"name": "commit-commands", "source": "./"}]}
    commands = {".claude-plugin/marketplace.json": listing, "commands/commit.md": "Commit the changes.\n"}
    Repo(github / "anthropics" / "claude-plugins-official.git", commands)
    for folder in (user.home / "my-skills", user.project / "experiments"):
        write_files(folder, pdf)
    write_files(user.project, {"process.js": process("example", "An example."), "inputs.json": {}})


def shell(line):
    done = subprocess.run(["bash", "-o", "pipefail", "-c", line], capture_output=True, text=True, input="")
    assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"


@pytest.mark.skipif(os.name == "nt", reason="the examples are for a POSIX shell")
@pages(lambda page: page.parent.name != "reference" and runnable_lines(page))
def test_the_shell_examples_run_in_order(page, user, stand_ins):
    if page.name == "teams.md":
        user.json("plugin:install", "basic-security")
        user.json("plugin:update-registry", "basic-security")
    for line in runnable_lines(page):
        if line.endswith("update --check"):
            Repo(user.default_repo, {"library/skills/new/SKILL.md": skill("new", "Just published.")})
        shell(line)


def test_the_python_examples_run():
    printed = [
        subprocess.check_output([sys.executable, "-c", code], text=True)
        for code in blocks(ROOT / "docs" / "python-api.md", "python")
    ]
    assert "Run the project's checks" in printed[0]
    assert printed[1].startswith("RUN_NOT_FOUND ")
