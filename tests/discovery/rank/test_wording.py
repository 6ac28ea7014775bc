from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from babysitter.api import skills
from babysitter.discovery.text import thesaurus
from babysitter.discovery.text.analysis import is_meaningful, stem
from babysitter.discovery.text.phrases import has_pair, pair_code, sequence_of
from support.discovery import bind, ids
from support.repos import skill


def described(*descriptions):
    return {f"{letter}/SKILL.md": skill("entry", text) for letter, text in zip("abc", descriptions, strict=False)}


def test_a_synonym_counts_for_less_than_the_word_and_is_shown(user):
    bind(user, described("Pay a supplier", "Pay a vendor", "Pay a toll"))
    found = skills.discover("vendors")["skills"]
    assert [(item["id"], item["matched"]) for item in found] == [
        ("b/SKILL.md", {"description": ["vendors"]}),
        ("a/SKILL.md", {"synonyms": ["supplier for vendors"]}),
    ]
    assert "synonyms: supplier for vendors" in user.run("skill:discover", "vendors").stdout


def test_a_word_of_the_thesaurus_is_no_misspelling(user):
    bind(user, described("Ask an attorney", "Add a layer"))
    assert ids("lawyer") == ["a/SKILL.md"]
    assert skills.discover("lawyer")["corrections"] == {}


def test_some_words_suggest_others_in_one_direction_only(user):
    bind(user, described("Check accessibility", "Fit a wheelchair"))
    assert ids("wheelchair") == ["b/SKILL.md", "a/SKILL.md"]
    assert ids("accessibility") == ["a/SKILL.md"]


def test_a_long_query_gets_no_synonyms(user):
    bind(user, described("Pay a supplier"))
    assert ids(" ".join(["vendor", *map(str, range(100, 130))])) == []


def test_every_word_of_the_thesaurus_can_be_looked_up():
    lines = Path(thesaurus.__file__).with_suffix(".txt").read_text("utf-8").splitlines()
    for line in [line for line in lines if not line.startswith("#")]:
        sources, _, targets = line.partition(":")
        for word in sources.split():
            assert is_meaningful(word), line
            assert set(map(stem, (targets or sources).split())) <= {stem(word), *thesaurus.synonyms(stem(word))}, word


def test_neighbours_in_the_text_beat_the_same_words_apart(user):
    bodies = {"a": "Water the garden table plants.", "b": "Garden plants: the water table."}
    bind(user, {f"{name}/SKILL.md": skill("notes", "Notes", body) for name, body in bodies.items()})
    assert ids("water table") == ["b/SKILL.md", "a/SKILL.md"]


@given(st.lists(st.sampled_from(["red", "green", "blue"]), max_size=9))
def test_a_pair_is_found_wherever_it_stands(words):
    text, pair = " ".join(words), pair_code("red", "blue")
    assert has_pair(sequence_of(text), pair) == ("red blue" in text)
    assert not has_pair(b"\0" + pair + b"\0", pair)


def test_the_parts_of_a_known_word_count_for_little(user):
    bind(user, described("Back up sqlite", "Back up sq lite"))
    assert ids("SQLite") == ["a/SKILL.md", "b/SKILL.md"]


def test_the_parts_of_an_unknown_word_count_in_full(user):
    bind(user, described("Parse an invoice", "Parse a date"))
    assert skills.discover("parseInvoice")["skills"] == skills.discover("parse invoice")["skills"] != []


@pytest.mark.parametrize(("query", "found"), [("is a", []), ("set up", ["b/SKILL.md"]), ("A/B", ["c/SKILL.md"])])
def test_neighbours_are_joined_unless_one_is_mere_grammar(user, query, found):
    bind(user, described("The RISC-V ISA", "First setup", "AB trials"))
    assert ids(query) == found
