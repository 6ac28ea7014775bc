import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from babysitter.library.entries.front_matter import MAX_FRONT_MATTER_CHARACTERS, _read_any, parse_front_matter
from babysitter.library.entries.reader import parse_entry, read_entry, read_folder
from support.repos import skill, write_files

BROKEN = "invalid_front_matter"
GOOD = "---\nname: pack\ndescription: Pack a bag.\n---\nBody.\n"


@pytest.mark.parametrize(
    ("content", "name", "description", "problems"),
    [
        (GOOD, "pack", "Pack a bag.", []),
        ("\ufeff" + GOOD, "pack", "Pack a bag.", []),
        (GOOD.replace("\n", "\r\n"), "pack", "Pack a bag.", []),
        (GOOD.replace("\n", "\r"), "pack", "Pack a bag.", []),
        (GOOD.replace("\n", "  \n"), "pack", "Pack a bag.", []),
        (GOOD.replace("name", "Name").replace("desc", "Desc"), "pack", "Pack a bag.", []),
        ("<!-- made by a tool -->\n\n" + GOOD, "pack", "Pack a bag.", [(3, "front_matter_position")]),
        (GOOD.replace("bag", "café").encode("latin-1"), "pack", "Pack a caf\ufffd.", [(3, "bad_encoding")]),
        (skill("pack", "Pack a bag. Flags: --all"), "pack", "Pack a bag. Flags: --all", [(3, BROKEN)]),
        (skill("pack", "[New] Pack."), "pack", "[New] Pack.", [(3, BROKEN)]),
        (skill("pack", "*Pack* it."), "pack", "*Pack* it.", [(3, BROKEN)]),
        (skill("pack", '"Pack "it" now"'), "pack", 'Pack "it" now', [(3, BROKEN)]),
        (skill("pack", "Pack a\nbig bag."), "pack", "Pack a big bag.", [(4, BROKEN)]),
        (skill("pack", "Pack.\nmetadata:\n\tby: me"), "pack", "Pack.", [(5, BROKEN)]),
        (skill("pack", ">-\n  Pack a\n  bag."), "pack", "Pack a bag.", []),
        (skill("pack", "\n  - Packs\n  - Use when: leaving"), "pack", "Packs; Use when: leaving", []),
        (skill("pack", "Old.\ndescription: New."), "pack", "New.", [(4, "duplicate_key")]),
        (skill("pack", "In --- two.", "---\nname: other\n---"), "pack", "In --- two.", []),
        (skill("007", "no"), "007", "no", []),
        (skill("荷造り", "かばんに詰める。"), "荷造り", "かばんに詰める。", []),
        (skill("~", "Pack."), "folder", "Pack.", []),
        (skill("&n pack", "*n"), "pack", "pack", []),
        ("---\nname: pack\ndescription: Pack.\n\n# Title\n\nText.\n", "pack", "Pack.", [(1, BROKEN)]),
        ("---\nname: pack\ndescription: Pack.\n**Aim:** x\nname: y\n\n---\n", "pack", "Pack.", [(4, BROKEN)]),
        ("---\n- a\n---\nFirst words.\n", "folder", "First words.", [(2, BROKEN)]),
        ("# Title\n\nFirst\nwords.\n\nMore.\n", "folder", "First words.", [(1, "missing_front_matter")]),
        ("", "folder", "", [(1, "missing_front_matter")]),
    ],
)
def test_skills_as_people_write_them(tmp_path, content, name, description, problems):
    entry = read_entry(write_files(tmp_path, {"folder/SKILL.md": content}), "folder/SKILL.md")
    assert (entry.kind, entry.name, entry.description) == ("skill", name, description)
    assert [(problem.line, problem.code) for problem in entry.problems] == problems


def test_text_that_ran_into_the_front_matter_stays_in_the_body():
    text = "---\nname: a\ndescription: For: x\n\n<example>\nuser: hi\n</example>\nmodel: small\n---\nRest.\n"
    front = parse_front_matter(text)
    assert front.fields == {"name": "a", "description": "For: x", "model": "small"}
    assert "user: hi" in front.body and "Rest." in front.body


def test_an_agents_tags_headings_and_skills():
    fields = (
        "Audits.\nrole: Auditor\nexpertise: [Tax]\ngraph:\n  topics: [topic:vat]\nrequired-skills: SK-A-1 (sums), b"
    )
    text = skill("a", fields + "\nsuperseded-by: c", "# One\n````\n```\n# comment\n````\n## Two")
    entry = parse_entry("money/agents/a/AGENT.md", text)
    assert (entry.category, entry.tags, entry.headings) == ("money", ["Tax", "vat"], ["One", "Two"])
    assert entry.references == [("skill", "sums", None, 8, True), ("skill", "b", None, 8, True)]
    assert entry.details == {"role": "Auditor", "deprecated": True, "supersededBy": "c"}


def test_which_markdown_is_an_agent(tmp_path):
    equipped = skill("x", "Does x.\ntools: Read")
    agents = ["a/agents/b/AGENT.md", "agents/flat.md", "agents/team/deep.md", "c.agent.md", "groups/web/d.md"]
    others = ["AGENTS.md", "agents/README.md", "examples/agent.md", "commands/e.md", "s/agents/prompt.md"]
    files = dict.fromkeys(agents + others, equipped) | {"s/SKILL.md": GOOD, "blog/post.md": GOOD}
    write_files(tmp_path, files | {"agents/team/notes.md": "# Notes", "s/agents/openai.yaml": "name: x"})
    assert [entry.path for entry in read_folder(tmp_path) if entry.kind == "agent"] == agents


def test_a_folder_of_agents_holds_markdown_and_toml(tmp_path):
    files = {
        "stem.agent.md": "---\ndescription: No name.\n---\n",
        "codex.toml": 'name = "scout"\ndescription = "Looks."\ndeveloper_instructions = """\nRead only."""\n',
        "torn.toml": 'name = "torn"\ndescription = "Half\n',
        "settings.toml": "threads = 4\n",
    }
    entries = list(read_folder(write_files(tmp_path / "folder", files), "agents"))
    assert [(entry.name, entry.description) for entry in entries] == [
        ("scout", "Looks."),
        ("stem", "No name."),
        ("torn", "Half"),
    ]
    assert entries[0].body == "Read only." and entries[2].problems[0][:3] == (2, "error", "invalid_toml")


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ("x: " + "[" * 30_000 + "]" * 30_000, "nest"),
        ("x:\n  " + "- " * 30 + "y", "nested more than"),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)), "aliases"),
        ("x: &x [*x]", "needs quotes"),
        ("x: " + "y" * MAX_FRONT_MATTER_CHARACTERS, "longer"),
        ("x: \x1b[0m", "control"),
    ],
    ids=["flow depth", "block depth", "aliases", "cycle", "size", "control"],
)
def test_yaml_past_a_limit_keeps_its_name(extra, cause):
    entry = parse_entry("a/SKILL.md", skill("pack", f"Pack.\n{extra}"))
    assert (entry.name, entry.description) == ("pack", "Pack.")
    assert cause in entry.problems[0].message


def test_yaml_tags_build_nothing(tmp_path):
    target = tmp_path / "made"
    entry = parse_entry("a/SKILL.md", skill("a", f"!!python/object/apply:os.mkdir ['{target}']"))
    assert entry.name == "a" and not target.exists()


WORDS = st.text("abc xyz:#[]{}'\"*&!|>-é", min_size=1).map(lambda text: f"w{text}w")
KEYS = st.text("abcdef", min_size=1)
VALUES = st.recursive(WORDS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=6)


@given(st.dictionaries(KEYS, VALUES, min_size=1), st.booleans())
def test_valid_yaml_reads_back_whole(fields, flow):
    front = parse_front_matter(f"---\n{yaml.safe_dump(fields, default_flow_style=flow)}---\nBody")
    assert (front.fields, front.problems, front.body) == (fields, [], "\nBody")


@given(WORDS, st.text("ab:[]{}'\"*#- \t\n<>"))
def test_a_quoted_description_survives_whatever_follows_it(description, junk):
    text = f"---\nname: kept\ndescription: {json.dumps(description)}\nother: {junk}\n---\n"
    entry = parse_entry("a/SKILL.md", text)
    assert (entry.name, entry.description) == ("kept", " ".join(description.split()))


@given(st.lists(st.sampled_from(["---\n", "name: ", "description:", "? ", "\n", "- ", "&a ", "*a", "["]) | st.text()))
def test_any_text_gives_an_entry_that_can_be_stored(pieces):
    text = "---\n" + "".join(pieces)
    entry = parse_entry("a/SKILL.md", text)
    assert entry.name and json.dumps(entry)
    assert all(problem.line >= 1 for problem in entry.problems)


_PIECES = st.sampled_from([*"aé :#-'\"[{,&*!|>~\t\xa0\u2028\ufeff", "null", "true", "\n", "\n  ", "\n---"])
_VALUES = st.builds("".join, st.lists(_PIECES, max_size=3))


@given(st.lists(st.tuples(st.sampled_from(["name", "a-b", "Name", "null"]), _VALUES), max_size=2), _VALUES)
def test_plain_front_matter_reads_as_yaml_does(pairs, body):
    for start in ("", "a", "null"):
        text = "---\n" + "".join(f"{key}: {start}{value}\n" for key, value in pairs) + f"---\n{body}"
        assert parse_front_matter(text) == _read_any(text)
