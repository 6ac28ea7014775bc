import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from babysitter.api import skills
from babysitter.core.errors import BabysitterError
from babysitter.discovery.rank.query import MAX_QUERY_CHARACTERS
from babysitter.discovery.text.analysis import terms
from support.discovery import FILES, bind, ids, items, traced
from support.repos import process, skill, write_files


def test_a_result_has_the_keys_that_agents_read(user):
    library = bind(user)
    result = user.json("skill:discover", "undo", "a", "release")
    assert result["skills"] == [
        {
            "id": "ops/skills/rollback/SKILL.md",
            "kind": "skill",
            "name": "rollback",
            "description": "Undo a failed release",
            "category": "ops",
            "source": "local-plugin",
            "origin": "library",
            "file": str(library / "ops/skills/rollback/SKILL.md"),
            "score": result["skills"][0]["score"],
            "matched": {"description": ["undo", "release"]},
        }
    ]
    assert result["summary"] == "rollback (Undo a failed release)"
    assert user.run("skill:discover", "--query", "undo", "--summary-only").stdout == result["summary"] + "\n"


def test_a_query_may_have_several_phrasings(user):
    bind(user)
    both = {"ops/skills/helm/SKILL.md", "finance/skills/ledger/SKILL.md"}
    for words in (("--query", "helm", "--query", "ledger"), ("helm", "--query", "ledger")):
        assert {item["id"] for item in user.json("skill:discover", *words)["skills"]} == both
    assert set(ids(["helm", " ", "ledger"], kind="skill")) == both
    assert skills.discover(["helm", "helm"])["skills"] == skills.discover("helm")["skills"]
    with pytest.raises(BabysitterError, match="11 phrasings; the limit is 10"):
        skills.discover([f"word{n}" for n in range(11)])


def test_copies_of_one_skill_show_once(user):
    copies = {f"copy{n:02}/skills/quokka/SKILL.md": skill("quokka", "Feed a quokka") for n in range(6)}
    bind(user, copies | {"zoo/SKILL.md": skill("zoo", "Visit a quokka")})
    assert ids("quokka", limit=2) == ["copy00/skills/quokka/SKILL.md", "zoo/SKILL.md"]
    assert skills.show("quokka")["id"] == "copy00/skills/quokka/SKILL.md"


def test_a_name_beats_a_description_which_beats_the_text(user):
    bind(
        user,
        {
            "a/SKILL.md": skill("notes", "Keep a diary", "Mention the invoice."),
            "b/SKILL.md": skill("billing", "Send an invoice"),
            "invoice/SKILL.md": skill("invoice", "Bill a customer"),
        },
    )
    found = skills.discover("invoices")["skills"]
    assert [(item["name"], *item["matched"]) for item in found] == [
        ("invoice", "name"),
        ("billing", "description"),
        ("notes", "text"),
    ]


@pytest.mark.parametrize(
    ("query", "description"),
    [
        ("C++", "Modern C++ idioms"),
        ("c#", "Services in C#"),
        ("key:value", "A key value store"),
        ('"unclosed (quote* AND', "Fix an unclosed quote"),
        ("翻訳してください", "文書を日本語に翻訳する"),
        ("resume", "Polish a résumé"),
        ("ПЕРЕВОД", "перевод документов"),
        ("optimise colour", "Optimize colors"),
        ("lang graph", "Agents with LangGraph"),
        ("e-commerce", "An ecommerce shop"),
        ("molecule", "Molecular dynamics for a molecule"),
        ("crossdock", "Plan a cross dock"),
    ],
)
def test_words_match_however_they_are_written(user, query, description):
    bind(user, {"a/SKILL.md": skill("other", "Plain C programs"), "z/SKILL.md": skill("wanted", description)})
    assert ids(query) == ["z/SKILL.md"]


def test_a_related_word_counts_for_less_than_the_word_itself(user):
    bind(user, {"a/SKILL.md": skill("one", "Edit configuration"), "b/SKILL.md": skill("two", "Edit config")})
    assert ids("config") == ["b/SKILL.md", "a/SKILL.md"]


@pytest.mark.parametrize(
    ("typed", "meant"), [("kuberentes", "kubernetes"), ("ledegr", "ledger"), ("statemnts", "statements")]
)
def test_a_correction_is_used_and_shown(user, typed, meant):
    bind(user)
    result = skills.discover(typed)
    assert result["corrections"] == {typed: meant}
    assert items(result) == items(skills.discover(meant)) != []


def test_a_real_word_or_a_name_that_the_library_lacks_is_not_corrected(user):
    bind(user, {"a/SKILL.md": skill("a", "Reach the demo site, and keep its string colons in a fire base")})
    real_words, listed_names, other_names = "react spring colors", "deno vite firebase", "zeep sitex"
    assert skills.discover(f"{real_words} {listed_names} {other_names}")["corrections"] == {}
    slips = {"raech": "reach", "strng": "string", "deemo": "demo", "kiep": "keep", "strinh": "string"}
    assert skills.discover(" ".join(slips))["corrections"] == slips


def test_the_text_output_explains_itself_and_obeys_no_control_character(user):
    bind(user, {"a/SKILL.md": skill("paint", '"Colors \\e[31m for terminals"')})
    shown = user.run("skill:discover", "termnals").stdout
    assert "Searched for terminals instead of termnals." in shown
    assert "description: terminals" in shown and "a/SKILL.md" in shown and "\x1b" not in shown


@pytest.mark.parametrize("query", ["xylophone", "the of", "???"])
def test_a_query_that_matches_nothing_gives_empty_lists(user, query):
    bind(user)
    assert ids(query) == []


def test_any_text_is_a_query(user):
    bind(user)

    @settings(suppress_health_check=list(HealthCheck))
    @given(st.text(st.characters(), max_size=60))
    def check(text):
        assert "ops/skills/helm/SKILL.md" in ids(f"{text} helm")

    check()


@given(st.text())
def test_terms_ignore_line_ends_and_spacing(text):
    assert terms(f"\ufeff{text}\r\n{text}") == terms(text) * 2


def test_a_pasted_page_works_and_a_book_is_refused(user):
    bind(user)
    assert ids(" ".join(f"word{n}" for n in range(5000)) + " ledger") == ["finance/skills/ledger/SKILL.md"]
    with pytest.raises(BabysitterError, match="the limit is 100,000"):
        skills.discover("x" * (MAX_QUERY_CHARACTERS + 1))


def test_ties_go_by_id_and_limits_are_per_kind(user):
    files = {f"skills/s{n:02}/SKILL.md": skill("same", "Tidy things") + "\n" * n for n in range(40)}
    bind(user, files | {"tidy.js": process("tidy", "Tidy things")})
    assert ids("tidy") == ["tidy.js", *list(files)[:10]]
    assert ids("tidy", limit=35, kind="skill") == list(files)[:35]
    assert ids("tidy", all=True) == ids(all=True) == ["tidy.js", *files]


def test_a_category_is_the_entrys_own_or_a_folder_above_it(user):
    bind(user, {f"business/{path}": text for path, text in FILES.items()} | {"x/SKILL.md": skill("x", "Reviews")})
    assert ids("reviews", category="Finance") == ["business/finance/agents/reviewer/AGENT.md"]
    assert len(ids("reviews", category="business", kind="agent")) == 2
    assert ids(category="finance", kind="process") == ["business/finance/valuation.js"]


def test_a_profile_breaks_a_tie_but_never_hides_a_better_match(user):
    files = {
        "a/SKILL.md": skill("java-lint", "Lint java sources"),
        "b/SKILL.md": skill("rust-lint", "Lint rust sources"),
        "c/SKILL.md": skill("rust-book", "Learn rust", "There is a word on lint."),
    }
    bind(user, files)
    assert ids("lint") == ["a/SKILL.md", "b/SKILL.md", "c/SKILL.md"]
    write_files(user.project, {".a5c/project-profile.json": {"techStack": {"languages": [{"name": "Rust"}]}}})
    assert ids("lint") == ["b/SKILL.md", "a/SKILL.md", "c/SKILL.md"]


def test_a_deprecated_entry_ranks_below_its_successor_and_names_it(user):
    files = {
        "hiring.js": process("hiring", "Hiring people", tags=" * @supersededBy talent.js\n"),
        "talent.js": process("talent", "Find staff", tags=" * @supersededBy hr/recruit.js\n"),
        "hr/recruit.js": process("recruit", "From vacancy to offer"),
    }
    bind(user, files)
    found = skills.discover("hiring")["processes"]
    assert [(item["id"], item.get("supersededBy")) for item in found] == [
        ("hr/recruit.js", None),
        ("talent.js", "hr/recruit.js"),
        ("hiring.js", "talent.js"),
    ]


def test_entries_that_supersede_each_other_are_both_found(user):
    bind(user, {f"{a}.js": process(a, "Audit", tags=f" * @supersededBy {b}.js\n") for a, b in ("xy", "yx")})
    assert sorted(ids("audit")) == ["x.js", "y.js"]


@pytest.mark.parametrize("flags", [("--limit", "0"), ("--limit", "2", "--all"), ("--cache-ttl", "-1")])
def test_flags_that_make_no_sense_are_refused(user, flags):
    assert user.error("skill:discover", *flags)["error"] == "usage_error"


def test_a_search_imports_nothing_heavy(user):
    bind(user)
    skills.discover("deploy")
    modules = traced(user, "skill:discover", "deploy", "--json")["modules"]
    assert "babysitter.discovery.index.segment" in modules and "babysitter.marketplace.state" not in modules
    assert not {"yaml", "pydantic", "git", "rich", "httpx", "whoosh"}.intersection(modules)


def test_the_real_library_is_reached_whole_and_ranked(user, real_clone):
    user.json("process-library:use", "--dir", real_clone("a5c-ai/babysitter") / "library")
    everything = user.json("skill:discover", "--all")
    assert [len(everything[kind]) for kind in ("processes", "skills", "agents")] == [2292, 2102, 1353]
    assert len({item["id"] for item in items(everything)}) == 5725
    assert "dcf" in skills.discover("discounted cash flow valuation")["skills"][0]["name"]
    assert skills.discover("STRIDE threat model")["processes"][0]["name"] == "stride-threat-modeling"


def test_words_that_an_entry_joins_are_shown_as_they_were_typed(user):
    write_files(user.project, {".a5c/skills/shop/SKILL.md": skill("shop", "Build an ecommerce site.")})
    assert skills.discover("e-commerce")["skills"][0]["matched"] == {"description": ["e commerce"]}
