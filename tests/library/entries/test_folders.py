import os
import subprocess
import sys
from collections import Counter

import pytest

from babysitter.core.errors import BabysitterError
from babysitter.library.entries.links import Resolver, successor_reference
from babysitter.library.entries.paths import is_candidate
from babysitter.library.entries.reader import MAX_ENTRY_BYTES, has_entries, read_entry, read_folder
from babysitter.library.entries.walk import MAX_FOLDER_DEPTH, walk
from support.repos import process, skill, write_files

SKILL = skill("demo", "Shows it.")


def paths(root, *args, **options):
    return [entry.path for entry in read_folder(root, *args, **options)]


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


@pytest.fixture
def root(tmp_path):
    return tmp_path / "ma bibliothèque"


def test_dot_folders_are_read_but_not_git_or_node_modules(root):
    names = [".curated/a/SKILL.md", "b/skill.md", ".git/c/SKILL.md", "x/node_modules/d/SKILL.md", "b/._SKILL.md"]
    write_files(root, dict.fromkeys(names, SKILL))
    assert paths(root) == [name for name in names if is_candidate(name, "library")] == names[:2]


def test_a_layout_gives_only_its_kind(root):
    write_files(root, {"a/SKILL.md": SKILL, "b.md": SKILL, "c.js": process("c", "C.")})
    found = [paths(root, layout) for layout in ("skills", "agents", "processes")]
    assert found == [["a/SKILL.md"], ["b.md"], ["c.js"]]


def test_links_outside_are_followed_only_in_the_users_own_folder(root, tmp_path, caplog):
    dotfiles = write_files(tmp_path / "dotfiles", {"demo.md": SKILL, "other/SKILL.md": SKILL})
    link(root / "demo/SKILL.md", dotfiles / "demo.md")
    link(root / "other", dotfiles / "other")
    link(root / "same", dotfiles / "other")
    assert len(list(walk(root, "skills", follow_links=True))) == len(paths(root, "skills", within=tmp_path)) == 2
    assert not caplog.text
    assert paths(root, "skills") == []
    assert "SKILL.md: it is a link that leads outside" in caplog.text
    for path in ("demo/SKILL.md", "other/SKILL.md", "../dotfiles/other/SKILL.md"):
        with pytest.raises(BabysitterError, match="leads outside"):
            read_entry(root, path, "skills")
    assert read_entry(root, "demo/SKILL.md", "skills", follow_links=True).name == "demo"


def test_links_inside_give_each_entry_once(root):
    write_files(root, {"real/SKILL.md": SKILL, "shared/text.md": SKILL, "pool/helper.md": SKILL})
    link(root / "alias", "real")
    link(root / "copy/SKILL.md", "../real/SKILL.md")
    link(root / "real/loop", "..")
    link(root / "self", "self")
    link(root / "linked/SKILL.md", "../shared/text.md")
    link(root / "agents", "pool")
    assert paths(root) == ["agents/helper.md", "linked/SKILL.md", "real/SKILL.md"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs FIFOs")
def test_what_cannot_be_read_is_named_and_the_rest_is_kept(root, caplog):
    deep = "d/" * (MAX_FOLDER_DEPTH + 1) + "SKILL.md"
    write_files(
        root, {"good/SKILL.md": SKILL, "big/SKILL.md": SKILL, "wide/SKILL.md": SKILL.encode("utf-16"), deep: ""}
    )
    os.truncate(root / "big/SKILL.md", MAX_ENTRY_BYTES + 1)
    os.mkfifo(root / "pipe.js")
    link(root / "gone/SKILL.md", "nowhere")
    assert paths(root) == ["good/SKILL.md"]
    for name in ("big/SKILL.md", "wide/SKILL.md", "pipe.js", "gone/SKILL.md", "folders deep"):
        assert name in caplog.text
    for name in ("big/SKILL.md", "wide/SKILL.md", "pipe.js"):
        with pytest.raises(BabysitterError, match=name):
            read_entry(root, name)


def test_has_entries(root):
    assert not has_entries(root) and not list(walk(root))
    assert not has_entries(write_files(root, {"index.js": "export {};", "notes.md": "# Notes"}))
    assert has_entries(write_files(root, {"SKILL.md": "Text."}))
    assert read_entry(root, "SKILL.md").name == root.name


def test_importing_the_reader_loads_no_parser():
    code = "import sys, babysitter.library.entries.reader, babysitter.library.entries.links; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-P", "-c", code], text=True).split()
    assert "babysitter.library.entries.walk" in modules and not {"yaml", "frontmatter", "tomllib"} & set(modules)


def test_the_real_library(real_clone):
    entries = list(read_folder(real_clone("a5c-ai/babysitter") / "library"))
    assert Counter(entry.kind for entry in entries) == {"process": 2292, "skill": 2102, "agent": 1353}
    assert all(entry.name for entry in entries)
    uncommented = {entry.name for entry in entries if not entry.description}
    assert uncommented == {"agent-product-research", "deferred-node-resolution"}
    broken = [entry for entry in entries if entry.problems]
    assert Counter(entry.kind for entry in broken) == {"skill": 22, "agent": 26}
    resolver = Resolver(entries)
    successors = [(entry.path, entry.details["supersededBy"]) for entry in entries if "deprecated" in entry.details]
    assert successors and all(
        resolver.resolve(path, successor_reference("process", text)) not in (None, path) for path, text in successors
    )


@pytest.mark.parametrize(
    ("repository", "skills", "agents"),
    [
        ("anthropics/skills", 18, 0),
        ("anthropics/claude-plugins-official", 31, 31),
        ("wshobson/agents", 181, 202),
        ("obra/superpowers", 14, 0),
        ("openai/skills", 10, 0),
        ("github/awesome-copilot", 419, 225),
        ("VoltAgent/awesome-claude-code-subagents", 0, 158),
        ("trailofbits/skills", 80, 31),
    ],
)
def test_public_repositories(real_clone, caplog, repository, skills, agents):
    assert Counter(entry.kind for entry in read_folder(real_clone(repository))) == Counter(skill=skills, agent=agents)
    assert not caplog.text
