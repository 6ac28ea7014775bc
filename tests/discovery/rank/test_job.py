"""Guard the ranking of processes for everyday requests. Each signal has a request that is missed without it."""

import pytest

from babysitter.api import runs, skills
from babysitter.discovery import search
from babysitter.discovery.index import records
from babysitter.discovery.rank import job, ranking
from support.discovery import bind, ids
from support.repos import process, skill

REQUEST, PROJECT = " * @inputs { request: string }\n", " * @inputs { projectName: string }\n"
FILES = {
    "build.js": process("build", "Implement a feature, test first", tags=REQUEST),
    "feature-store.js": process("feature-store", "Implement a feature store for analysts", tags=PROJECT),
    "debug.js": process("debug", "Debug a bug to its root cause", tags=REQUEST),
    "incident-response.js": process("incident-response", "Respond to an incident or an outage", tags=PROJECT),
    "film.js": process("film", "Plan the production of a dark film", tags=PROJECT),
    "settings.js": process("settings", "Tune a database server", tags=PROJECT),
    "checkout.js": process("checkout", "Audit each mode of payment at a shop's tills", tags=PROJECT),
    "solar.js": process("solar", "Size rooftop solar panels, inverters and batteries", tags=PROJECT),
    "tag.js": process("tag", "Write a changelog and publish a package"),
    "changelog.js": process("changelog", "Write a changelog", "return '/Users/ann/shop/CHANGES';"),
    "changelog-plus.js": "import { a } from './gone.js';\n" + process("changelog-plus", "Write a changelog"),
    "changelog-parts.js": "/**\n * @process changelog-parts\n * @description Write a changelog\n */\n",
}
ANSWERS = {
    ("add a dark mode to the settings page",): "build.js",
    ("the checkout page crashes with a TypeError",): "debug.js",
    ("production is down",): "incident-response.js",
    ("totals in the checkout", "fix bug", "React"): "debug.js",
    ("add rooftop solar panels, inverters and batteries",): "solar.js",
    ("write the changelog",): "tag.js",
}
SIGNALS = {
    "activities": (search, "activities_in", lambda _: {}),
    "general purpose": (records, "GENERAL_KEY", "unused"),
    "demotion": (job, "_UNFIT_SHARE", 1),
    "doubt": (ranking.Ranking, "_doubt", lambda *_: 3),
    "only cues": (ranking, "_ONLY_CUES_WEIGHT", 0),
}


def misses(user):
    bind(user, FILES)
    firsts = {phrasings: ids(phrasings, kind="process")[0] for phrasings in ANSWERS}
    return {phrasings: first for phrasings, first in firsts.items() if first != ANSWERS[phrasings]}


def test_each_request_finds_the_process_for_its_job(user):
    assert misses(user) == {}
    found = {item["id"]: item for item in skills.discover("the page crashes")["processes"]}
    assert found["debug.js"]["matched"] == {"activity": ["bug"]}


@pytest.mark.parametrize("signal", SIGNALS)
def test_a_request_is_missed_without_a_signal(user, monkeypatch, signal):
    monkeypatch.setattr(*SIGNALS[signal])
    assert misses(user)


def test_an_import_that_appears_later_lifts_the_demotion(user):
    library = bind(user, FILES)
    (library / "gone.js").write_text("export const a = 1;")
    assert ids("write the changelog")[0] == "changelog-plus.js"


def test_a_search_says_when_nothing_fits(user):
    bind(user, FILES)
    fits = [skills.discover(text)["fit"] for text in ("solar panels", "knit a woolly scarf for a film", "zzzqqq")]
    assert fits == ["good", "weak", "none"] and "fit" not in skills.discover()
    assert "Nothing fits well" in user.run("skill:discover", "knit a woolly scarf for a film").stdout


def test_many_copies_leave_room_for_other_results(user):
    copies = {f"copy{n}/quokka/SKILL.md": skill("quokka", "Feed a quokka") for n in range(30)}
    bind(user, copies | {"zoo/SKILL.md": skill("zoo", "Visit a quokka")})
    assert ids("quokka", limit=2) == ["copy0/quokka/SKILL.md", "zoo/SKILL.md"]


def test_a_new_run_lists_only_related_skills(user):
    related = skill("solar-sizing", "Size solar panels and inverters")
    bind(user, FILES | {"a/SKILL.md": related, "b/SKILL.md": skill("toys", "Mend a toy", "Change its batteries.")})
    assert len(skills.discover(process_path="solar.js")["skills"]) == 2
    assert [found["name"] for found in runs.create_run(entry="solar.js")["discoveredSkills"]] == ["solar-sizing"]
