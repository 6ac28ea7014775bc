import contextlib
import gzip
import json
import os
import shutil
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest

from babysitter.core.errors import BabysitterError
from babysitter.discovery.remote.listing import SOURCES_FILE, list_source, project_remote_skills
from support import faults
from support.paths import SAMPLES
from support.repos import Repo, git, skill, tree_bytes, write_files

INDEX = "/.well-known/skills/index.json"
LISTING = json.dumps({"skills": [{"name": "pack", "description": "Pack a bag."}]}).encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        page = self.server.pages.get(self.path.partition("?")[0])
        with contextlib.suppress(OSError):
            if callable(page):
                return page(self.wfile)
            self.send_response(404 if page is None else 302 if isinstance(page, str) else 200)
            if isinstance(page, str):
                self.send_header("Location", page)
            self.end_headers()
            self.wfile.write(page if isinstance(page, bytes) else b"")
        return None

    def log_message(self, *args):
        pass


@pytest.fixture
def site():
    """A page is bytes, a path to redirect to, or a function that writes the raw answer."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.requests, server.url = {INDEX: LISTING}, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def names(skills):
    return [found["name"] for found in skills]


def endless(start, piece, pause):
    def answer(stream):
        stream.write(b"HTTP/1.0 200 OK\r\n" + start)
        while True:
            stream.write(piece)
            time.sleep(pause)

    return answer


def test_the_index_is_under_the_url_or_at_the_root(site, caplog):
    site.pages["/team" + INDEX] = "/moved"
    site.pages["/moved"] = b'\xef\xbb\xbf{"skills": [{"name": "own"}, {"description": "no name"}, 7]}'
    site.pages["/app" + INDEX] = b"<html>"
    assert names(list_source("well-known", f"{site.url}/team/")) == ["own"]
    assert "Skipped 2" in caplog.text
    for path in ("/docs", "/app", INDEX):
        assert names(list_source("well-known", site.url + path)) == ["pack"]
    assert list_source("well-known", site.url) == [
        {"name": "pack", "description": "Pack a bag.", "category": "", "source": "remote", "url": site.url}
    ]


@pytest.mark.parametrize(
    ("page", "code"),
    [
        (None, "not_found"),
        (b"<html>", "invalid_json"),
        (b"[]", "invalid_index"),
        (INDEX, "unreachable"),
        (lambda stream: None, "unreachable"),
        (endless(b"\r\n", b" " * 2**20, 0), "too_large"),
        (endless(b"\r\n", b" ", 0.05), "timeout"),
        (endless(b"X-Slow: ", b"x", 0.05), "timeout"),
        (lambda stream: time.sleep(3), "timeout"),
    ],
)
def test_a_bad_server_gives_a_clear_error(site, monkeypatch, page, code):
    monkeypatch.setenv("BABYSITTER_HTTP_TIMEOUT", "0.5" if code == "timeout" else "30")
    site.pages[INDEX] = page
    with pytest.raises(BabysitterError, match=site.url) as caught:
        list_source("well-known", site.url)
    assert caught.value.code == code


@pytest.mark.parametrize("source", [("svn", "x"), ("well-known", "file:///x"), ("github", "--upload-pack=x")])
def test_a_bad_source_is_refused(source):
    with pytest.raises(BabysitterError) as caught:
        list_source(*source)
    assert caught.value.code == "invalid_source"


def test_secrets_reach_neither_the_result_nor_the_cache(site, user):
    skills = list_source("well-known", site.url.replace("//", "//me:hunter2@") + "?token=hunter2")
    assert names(skills) == ["pack"] and "hunter2" not in f"{skills}{tree_bytes(user.home)}"


def test_a_repository_by_each_spelling(user, tmp_path):
    files = {"skills/a/SKILL.md": skill("a", "A."), "more/b/skill.md": skill("b", "B."), "big.bin": "x"}
    repo = Repo(tmp_path / "hub" / "team" / "kit.git", files)
    commit = repo.git("rev-parse", "HEAD")
    repo.git("branch", "topic/old")
    repo.commit({"skills/c/SKILL.md": skill("c", "C.")})
    git(user.home, "config", "--global", f"url.{(tmp_path / 'hub').as_uri()}/.insteadOf", "https://github.com/")
    assert names(list_source("github", "team/kit")) == ["b", "a", "c"]
    assert names(list_source("github", "https://github.com/team/kit/blob/main/skills/c/SKILL.md")) == ["c"]
    (found,) = list_source("github", "https://github.com/team/kit/tree/topic/old/skills")
    assert found["url"] == f"https://raw.githubusercontent.com/team/kit/{commit}/skills/a/SKILL.md"
    for url, cause in (("team/kit/gone", "no folder"), ("team/kit@gone", "gone"), ("team/gone", "team/gone")):
        with pytest.raises(BabysitterError, match=cause):
            list_source("github", url)


def test_a_repositorys_link_reads_nothing_of_ours(tmp_path, caplog):
    write_files(tmp_path, {"private.md": skill("private", "Secret.")})
    repo = Repo(tmp_path / "kit")
    (repo.path / "SKILL.md").symlink_to(tmp_path / "private.md")
    repo.commit()
    assert list_source("github", repo.url) == [] and "leads outside" in caplog.text


def test_a_projects_sources_are_cached_and_fail_one_by_one(site, user, tmp_path, caplog, monkeypatch):
    assert project_remote_skills(user.project, 60) == []
    Repo(tmp_path / "kit", {"SKILL.md": skill("kit", "Kit.")})
    sources = [("github", "../gone"), ("well-known", site.url), ("github", "../kit"), ("github", None)]
    listing = json.dumps({"sources": [{"type": kind, "url": url} for kind, url in sources]}, indent=1)
    write_files(user.project, {SOURCES_FILE: "\ufeff" + listing.replace("\n", "\r\n")})
    monkeypatch.chdir(user.project / ".a5c")
    for _ in range(2):
        assert names(project_remote_skills(user.project, 60)) == ["pack", "kit"]
    assert site.requests.count(INDEX) == 1 and "../gone" in caplog.text.replace(str(tmp_path), "..")
    site.pages.clear()
    assert names(project_remote_skills(user.project, 0)) == ["pack", "kit"]
    assert site.requests.count(INDEX) == 2 and "may be old" in caplog.text


@pytest.mark.parametrize("damage", ["", "[]", '{"version": 2}', '{"version": 1, "fetchedAt": 1, "skills": [3]}'])
def test_a_damaged_cache_is_fetched_again(site, user, damage):
    list_source("well-known", site.url)
    (cache,) = user.state.rglob("*.json")
    cache.write_text(damage)
    assert names(list_source("well-known", site.url, float("inf"))) == ["pack"] and site.requests.count(INDEX) == 2


def test_the_first_cache_format_opens(site, user):
    list_source("well-known", site.url)
    (cache,) = user.state.rglob("*.json")
    shutil.copy(SAMPLES / "remote-skills/v1.json", cache)
    assert list_source("well-known", site.url, float("inf"))[0]["category"] == "travel"


@pytest.mark.parametrize("fault", faults.FAULTS)
def test_an_interrupted_fetch_leaves_a_usable_cache(site, user, fault):
    command = "skill:fetch-remote", "--source-type", "well-known", "--url", site.url
    for _ in faults.interruptions(user, *command, fault=fault):
        assert names(list_source("well-known", site.url, 60)) == ["pack"]


def test_many_fetches_at_once(site, user):
    site.socket.listen(128)
    command = "skill:fetch-remote", "--source-type", "well-known", "--url", site.url, "--json"
    for done in user.race([command] * (64 if faults.SOAK else 6), env={"BABYSITTER_HTTP_TIMEOUT": 300}):
        assert names(json.loads(done.stdout)["skills"]) == ["pack"]
    site.pages.clear()
    assert names(list_source("well-known", site.url, 600)) == ["pack"]


def test_the_newer_index_leads_and_gives_each_skill_its_address(site):
    newer = "/.well-known/agent-skills/index.json"
    skills = [{"name": "a", "type": "skill-md", "url": "a/SKILL.md"}, {"name": "b", "type": "hologram", "url": "b"}]
    index = {"$schema": "https://schemas.agentskills.io/discovery/0.2.0/schema.json", "skills": skills}
    site.pages[newer] = json.dumps(index).encode()
    [found] = list_source("well-known", site.url.replace("//", "//me:secret@"))
    assert found["url"] == f"{site.url}/.well-known/agent-skills/a/SKILL.md"
    site.pages[newer] = json.dumps(index | {"$schema": "later"}).encode()
    assert names(list_source("well-known", site.url)) == ["pack"]


def gzipped(data):
    return lambda stream: stream.write(b"HTTP/1.0 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + gzip.compress(data))


def test_gzip_is_unpacked_within_the_limit(site):
    site.pages[INDEX] = gzipped(LISTING)
    assert names(list_source("well-known", site.url)) == ["pack"]
    site.pages[INDEX] = gzipped(LISTING + b" " * 5 * 2**20)
    with pytest.raises(BabysitterError, match="is larger than"):
        list_source("well-known", site.url)


class Socks(StreamRequestHandler):
    """A SOCKS5 proxy that answers every request itself."""

    def handle(self):
        self.rfile.read(3)
        self.wfile.write(b"\x05\x00")
        self.rfile.read(10)
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        while self.rfile.readline().strip():
            pass
        self.wfile.write(b'HTTP/1.0 200 OK\r\n\r\n{"skills": [{"name": "proxied"}]}')


@pytest.fixture
def proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with ThreadingTCPServer(("127.0.0.1", 0), Socks) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_address[1]}"
        server.shutdown()


@pytest.mark.parametrize(
    ("scheme", "exempt", "expected"),
    [
        ("socks5", "", "proxied"),
        ("socks5h", "[::1],fe80::/10", "proxied"),
        ("socks", "::1", "proxied"),
        ("socks5", "[::1], 127.0.0.0/8", "pack"),
        ("socks4", "127.0.0.1", "pack"),
    ],
)
def test_proxy_settings_are_followed(site, proxy, monkeypatch, scheme, exempt, expected):
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://{proxy}")
    monkeypatch.setenv("NO_PROXY", exempt)
    assert names(list_source("well-known", site.url)) == [expected]


def test_an_unusable_proxy_is_named_without_its_password(site, proxy, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks4://me:secret@{proxy}")
    with pytest.raises(BabysitterError) as caught:
        list_source("well-known", site.url)
    assert caught.value.code == "invalid_proxy" and "secret" not in caught.value.message
