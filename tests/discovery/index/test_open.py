import json
import os
import random
import shutil
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

from babysitter.api import cleanup, libraries, skills
from babysitter.discovery.index import manifest, update
from babysitter.discovery.index import open as index
from babysitter.discovery.index.update import MAX_SEGMENTS
from babysitter.discovery.rank import ranking
from babysitter.fixtures import LIBRARY
from support import faults
from support.discovery import FILES, bind, files_read, ids, items
from support.libraries import REVIEW, SECOND, Cloned
from support.repos import Repo, process, skill, write_files
from support.user import finish

HELM = "ops/skills/helm/SKILL.md"
TIDES = skill("tides", "Predict the tides")
WORDS = ("anchor", "anchorage", "bread", "candle", "desert", "engine", "forest", "garden", "harbor")


def place_of(library):
    return Path(index.index_health(library)["dir"])


def test_only_a_changed_file_is_read_again(user):
    library = bind(user)
    assert files_read(user, library, "helm") == set()
    write_files(library, {HELM: TIDES})
    assert files_read(user, library, "tides") == {HELM}
    write_files(library, {"new/deep/SKILL.md": TIDES})
    assert files_read(user, library, "tides") == {"new/deep/SKILL.md"}
    assert sorted(ids("tides")) == ["new/deep/SKILL.md", HELM]


def test_cached_says_whether_anything_was_read(user):
    library = bind(user)
    skills.discover("helm")
    assert skills.discover("helm")["cached"]
    write_files(library, {HELM: TIDES})
    assert not skills.discover("helm")["cached"]


def test_an_edit_shows_though_it_keeps_the_size_and_the_date(user):
    file = bind(user, {"a/SKILL.md": skill("a", "candle")}) / "a/SKILL.md"
    for word in ("desert", "engine", "forest"):
        before = file.stat()
        file.write_text(skill("a", word))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert ids(word) == ["a/SKILL.md"]


def test_a_checkout_shows(user, tmp_path):
    repo = Repo(tmp_path / "repo", FILES)
    libraries.use(dir=repo.path)
    repo.commit({HELM: None, "sea/SKILL.md": TIDES})
    assert ids("helm tides") == ["sea/SKILL.md"]
    repo.git("checkout", "--quiet", "HEAD~")
    assert ids("helm tides") == [HELM]


def test_a_new_skill_claims_the_prompts_below_it(user):
    library = bind(user, FILES | {"kit/agents/grader.md": skill("grader", "Predict the tides")})
    write_files(library, {"kit/SKILL.md": skill("kit", "A kit")})
    assert ids("tides") == []
    write_files(library, {"kit/SKILL.md": None})
    assert ids("tides") == ["kit/agents/grader.md"]


def test_a_folder_that_becomes_a_link_is_followed_or_refused(user, caplog):
    library = bind(user)
    outside = write_files(user.home / "outside", {"SKILL.md": TIDES})
    shutil.rmtree(library / "ops/skills/helm")
    (library / "ops/skills/helm").symlink_to(outside)
    assert ids("helm tides") == [] and "leads outside" in caplog.text
    (library / "ops/skills/helm").unlink()
    outside.rename(library / "ops/skills/helm")
    assert ids("tides") == [HELM]


def test_an_index_that_followed_many_changes_ranks_like_a_fresh_one(user, caplog):
    caplog.set_level("DEBUG", "babysitter")
    library, chance = bind(user), random.Random(7)
    for step in range(70):
        folder = library / chance.choice(["a", "a/b", "c"]) / f"s{chance.randrange(8)}"
        text = skill(chance.choice(WORDS), " ".join(chance.sample(WORDS, 3)))
        action = chance.choice(["write", "write", "replace", "process", "remove", "rename"])
        if action == "remove" and folder.exists():
            shutil.rmtree(folder)
        elif action == "rename" and folder.exists():
            folder.rename(folder.with_name(f"moved{step}"))
        elif action == "replace":
            (write_files(folder, {"saving": text}) / "saving").replace(folder / "SKILL.md")
        else:
            write_files(
                folder, {"p.js": process("p", chance.choice(WORDS))} if action == "process" else {"SKILL.md": text}
            )
        on_disk = {file.relative_to(library).as_posix() for file in library.rglob("*") if file.is_file()}
        assert set(ids(all=True)) == on_disk - {"ops/README.md", "ops/references.md"}
    assert len(os.listdir(place_of(library))) <= MAX_SEGMENTS + 1 and "Rebuilding" not in caplog.text
    queries = [*WORDS, "anchor bread candle", "gardne engine"]
    followed = [items(skills.discover(query, all=True)) for query in queries]
    shutil.rmtree(user.state / "index")
    assert followed == [items(skills.discover(query, all=True)) for query in queries]


def many_skills(count):
    return {f"skills/s{n}/SKILL.md": skill(f"s{n}", WORDS[n % len(WORDS)]) for n in range(count)}


def test_an_update_of_most_entries_merges_the_rest_without_reading_them(user):
    library = bind(user, many_skills(30))
    edited = {f"skills/s{n}/SKILL.md": TIDES for n in range(20)}
    write_files(library, edited)
    assert files_read(user, library, "tides") == set(edited)
    assert sorted(
        segment["kinds"].count("s") for segment in manifest.read_manifest(place_of(library)).header["segments"]
    ) == [
        10,
        20,
    ]
    merged = items(skills.discover("candle desert tides", all=True))
    shutil.rmtree(user.state / "index")
    assert merged == items(skills.discover("candle desert tides", all=True))


def test_indexing_a_library_rebuilds_a_damaged_index(user):
    library = bind(user)
    index._open.clear()
    zeroed_unseen(next(place_of(library).glob("*/*.toc")))
    assert index.index_library(library) == {"processes": 2, "skills": 3, "agents": 2}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a watch")
def test_a_long_lived_process_sees_each_change_at_once(user):
    library = bind(user, many_skills(510))
    elsewhere = user.home / "hard-link"
    changes = [
        lambda: write_files(library, {"skills/s1/SKILL.md": TIDES}),
        lambda: write_files(library, {"new/deep/SKILL.md": TIDES}),
        lambda: write_files(library, {"new/deep/er/SKILL.md": TIDES}),
        lambda: (elsewhere.hardlink_to(library / "skills/s2/SKILL.md"), elsewhere.write_text(TIDES)),
    ]
    for count, change in enumerate(changes):
        assert [len(ids("tides")) for _ in range(3)] == [count] * 3
        change()
    assert len(ids("tides")) == len(ids("tides")) == 4
    # The watch lasts, so it must move on to each file that takes another's place.
    write_files(user.home, {"file": skill("s3", "bread"), "folder/SKILL.md": skill("s4", "bread")})
    (library / "skills/s4").rename(user.home / "s4")
    for new, name in (("file", "s3/SKILL.md"), ("folder", "s4")):
        (user.home / new).replace(library / "skills" / name)
        assert len(ids("tides")) == len(ids("tides")) == len(ids("tides"))
    for count, name in enumerate(("s3", "s4"), 5):
        (elsewhere := user.home / f"link-{name}").hardlink_to(library / "skills" / name / "SKILL.md")
        assert [len(ids("tides")) for _ in range(3)] == [count - 1] * 3
        elsewhere.write_text(TIDES)
        assert len(ids("tides")) == count
    library.rename(user.home / "old")
    write_files(library, {"only/SKILL.md": TIDES})
    assert ids("tides") == ["only/SKILL.md"]


def test_a_library_that_is_shared_out_to_several_processes_is_whole_and_current(user):
    library = write_files(user.home / "large", many_skills(2100))
    user.json("process-library:use", "--dir", library)
    edited = {f"skills/s{n}/SKILL.md": TIDES for n in (0, 777, 2099)}
    write_files(library, edited)
    assert [item["id"] for item in user.json("skill:discover", "tides")["skills"]] == sorted(edited)
    assert index.index_health(library)["counts"] == {"processes": 0, "skills": 2100, "agents": 0}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shares work out")
def test_the_jobs_of_a_child_that_dies_are_done_again(user):
    script = """import os
from babysitter.discovery.index.parallel import run_all
parent = os.getpid()
jobs = [lambda n=n: n if os.getpid() == parent or n < 2 else os._exit(1) for n in range(5)]
print(run_all(jobs))"""
    assert user.run(command=[sys.executable, "-P", "-c", script]).stdout == "[0, 1, 2, 3, 4]\n"


def zeroed_unseen(file):
    status = file.stat()
    file.write_bytes(bytes(status.st_size))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize(
    "damage",
    [
        os.unlink,
        zeroed_unseen,
        lambda file: file.write_bytes(b""),
        lambda file: file.write_bytes(file.read_bytes()[:-9]),
        lambda file: file.write_bytes(file.read_bytes().replace(b"helm", b"hull")),
    ],
)
def test_a_damaged_index_is_rebuilt(user, damage):
    library = bind(user)
    expected = items(skills.discover("helm kubernetes"))
    for pattern in ("manifest", "*/*.trm", "*/*.pst", "*/*.col", "*/*.toc"):
        (file,) = place_of(library).glob(pattern)
        index._open.clear()
        damage(file)
        assert items(skills.discover("helm kubernetes")) == expected


def test_a_bug_outside_the_index_is_not_taken_for_damage(user, monkeypatch):
    place = place_of(bind(user))
    before = sorted(place.iterdir())
    monkeypatch.setattr(ranking, "_nth_best", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        skills.discover("helm")
    assert sorted(place.iterdir()) == before


def test_damage_that_a_snapshot_shares_with_its_library_is_rebuilt(user):
    cloned = Cloned(user)
    libraries.use(dir=cloned.library, run_id="r1")
    assert ids("database", run_id="r1") == ["old/backup.js"]
    index._open.clear()
    zeroed_unseen(next(place_of(cloned.library).glob("*/*.pst")))
    assert ids("database", run_id="r1") == ["old/backup.js"]


def test_health_tells_a_missing_index_from_a_damaged_one(user):
    library = write_files(user.home / "library", FILES)
    assert index.index_health(library)["status"] == "missing"
    assert index.index_library(library) == {"processes": 2, "skills": 3, "agents": 2}
    assert index.index_health(library)["status"] == "ready"
    (place_of(library) / "manifest").write_text("?")
    assert index.index_health(library)["status"] == "damaged"


def test_another_releases_index_is_rebuilt(user):
    library = bind(user)
    old = manifest.read_manifest(place_of(library))
    old.header.update(release="0.0.1", segments=[])
    manifest.write_manifest(place_of(library), old)
    assert ids("helm") == [HELM]


def test_a_search_works_where_the_index_cannot_be_saved(user):
    bind(user)
    shutil.rmtree(user.state / "index")
    (user.state / "index").write_text("not a folder")
    done = user.run("skill:discover", "helm", "--summary-only")
    assert done.stdout.startswith("helm (") and "cannot be saved" in done.stderr


def test_a_runs_snapshot_shares_the_index_and_keeps_its_entries(user):
    cloned = Cloned(user)
    snapshot = libraries.use(dir=cloned.library, run_id="r1")["binding"]["dir"]
    assert ids("database", run_id="r1") == ["old/backup.js"]
    shared = [{file.stat().st_ino for file in place_of(dir).glob("*/*.pst")} for dir in (cloned.library, snapshot)]
    assert shared[0] == shared[1] != set()
    cloned.remote.commit(SECOND)
    libraries.update()
    assert (ids("database"), ids("database", run_id="r1")) == ([], ["old/backup.js"])


def test_a_temporary_index_of_a_snapshot_starts_from_the_librarys(user, monkeypatch, caplog):
    cloned = Cloned(user)
    libraries.use(dir=cloned.library, run_id="r1")
    index.index_library(LIBRARY)
    monkeypatch.setattr(index, "locked", Mock(side_effect=PermissionError))
    monkeypatch.setattr(update, "read_entry", lambda root, path, *_, **__: pytest.fail(f"{path} was read again"))
    assert ids("database", run_id="r1", kind="process") == ["old/backup.js"] and "cannot be saved" in caplog.text


def test_a_snapshot_that_differs_from_the_librarys_index_shows_its_own_files(user):
    cloned = Cloned(user)
    libraries.use(dir=cloned.library, run_id="r1")
    write_files(cloned.library, {REVIEW: TIDES, "deploy.js": None, "sea/SKILL.md": TIDES})
    assert len(ids("tides")) == 2
    assert ids("tides deploy review", run_id="r1") == ["deploy.js", REVIEW]


def test_the_index_of_a_missing_folder_is_kept_unless_forced(user):
    kept, gone = bind(user), write_files(user.home / "gone", FILES)
    index.index_library(gone)
    place, outdated = place_of(gone), write_files(user.state / "index/v0/old", {"manifest": ""})
    shutil.rmtree(gone)
    assert cleanup.gc(dry_run=True, force=True)["removed"] == [str(outdated), str(place)] and outdated.exists()
    assert cleanup.gc()["removed"] == [str(outdated)] and place.exists()
    assert "search indexes of folders that cannot be found" in user.run("gc").stderr
    assert cleanup.gc(force=True)["removed"] == [str(place)] and not place.exists()
    assert index.index_health(kept)["status"] == "ready"


def test_searches_that_race_to_build_the_index_agree(user):
    bind(user)
    expected = items(skills.discover("kubernetes cash"))
    shutil.rmtree(user.state / "index")
    racers = user.race([("skill:discover", "kubernetes cash", "--json")] * (64 if faults.SOAK else 8))
    assert [items(json.loads(done.stdout)) for done in racers] == [expected] * len(racers)


def test_a_search_during_an_update_sees_the_old_library_or_the_new(user):
    cloned = Cloned(user)
    old = ids()
    cloned.remote.commit(SECOND)
    updating, seen = user.start("process-library:update"), []
    while updating.poll() is None:
        seen.append(ids())
    assert finish(updating).returncode == 0
    new = ids()
    assert new != old and all(found in (old, new) for found in seen)


@pytest.mark.parametrize("fault", faults.FAULTS)
def test_an_interrupted_search_leaves_an_index_that_works(user, fault):
    write_files(bind(user), {HELM: TIDES, "ops/deploy.js": None})
    for _ in faults.interruptions(user, "skill:discover", "tides", "--kind", "skill", fault=fault):
        assert ids("tides kubernetes") == [HELM]
