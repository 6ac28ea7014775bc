"""We write and read the blocks of a Whoosh index ourselves. Whoosh's own reader must give the same answers."""

import random

import pytest
from whoosh.index import open_dir
from whoosh.query import Term

from babysitter.discovery.index import segment_writer
from babysitter.discovery.index.manifest import DELETED
from babysitter.discovery.index.segment import Segment
from babysitter.discovery.index.segment_files import INDEX_NAME
from babysitter.discovery.index.weights import analyse
from babysitter.discovery.text.analysis import stem
from babysitter.library.entries.reader import parse_entry
from support.repos import skill

WORDS = ("anchor", "bread", "candle", "desert", "engine", "forest", "garden", "harbor", "港")


def weights_in(matcher):
    weights = {}
    while matcher.is_active():
        weights[matcher.id()] = matcher.weight()
        matcher.next()
    return weights


def public_postings(folder):
    with open_dir(str(folder), INDEX_NAME).reader() as reader:
        return {(field, term.decode()): weights_in(reader.postings(field, term)) for field, term in reader.all_terms()}


@pytest.fixture
def entries():
    chance = random.Random(3)
    texts = [skill(f"s{n}", " ".join(chance.choices(WORDS, k=chance.randrange(1, 9)))) for n in range(300)]
    return [parse_entry(f"s{n}/SKILL.md", text) for n, text in enumerate(texts)]


@pytest.mark.parametrize("merged", [False, True])
def test_postings_equal_those_of_the_public_reader_and_what_was_written(tmp_path, entries, merged):
    info = segment_writer.write_segment(tmp_path, ((entry, 0) for entry in entries))
    if merged:
        info = segment_writer.merge_segments(tmp_path, [info | {"kinds": DELETED * 7 + info["kinds"][7:]}])
        entries = entries[7:]
    segment, public = Segment(tmp_path, info), public_postings(tmp_path / info["name"])
    assert {(field, term): segment.postings(term, field) for field, term in public} == public
    written = {}
    for number, entry in enumerate(entries):
        for term, weight in analyse(entry).weights.items():
            written.setdefault(("text", term), {})[number] = weight
    assert {key: weights for key, weights in public.items() if key[0] == "text"} == written
    with open_dir(str(tmp_path / info["name"]), INDEX_NAME).searcher() as searcher:
        for word in WORDS:
            hits = searcher.search(Term("text", stem(word)), limit=None)
            assert len(hits) == segment.frequency(stem(word)) > 0
            assert {hit.docnum: hit["stored"] for hit in hits} == {
                n: segment.record(n) for n in written["text", stem(word)]
            }
