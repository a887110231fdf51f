"""Links, roles and other sites."""

import re
import shutil
import socket
import ssl
import subprocess

import httpx
import pytest
from fastapi.testclient import TestClient

from isharah.studio.corpus import people
from isharah.studio.routes import contributing, managing, reviewing

ROUTES = [
    (method, re.sub(r"\{\w+\}", "1", route.path.replace("{subject}", "sentences")))
    for module in (contributing, managing, reviewing)
    for route in module.router.routes
    for method in route.methods
]
# Who may use the routes that begin so. The first match counts.
ALLOWED = {
    "(GET /api/batch|DELETE /api/(receipts|uploads))": "signer",
    "(GET|POST|PUT) /(media|api/(me|consent|receipts|uploads))": "signer reviewer annotator expert lead",
    "(GET /api/(progress|sentences|clips)|DELETE /api/(changes|holds))": "reviewer annotator expert lead",
    r"\w+ /api/(cuts|signing|practice)": "reviewer expert lead",
    "PUT /api/guidelines": "expert lead",
    r"\w+ /api/(annotations|lexicon|guidelines)": "annotator expert lead",
    "": "lead",
}


def test_everything_needs_a_link(team):
    stranger = TestClient(team.app, follow_redirects=False)
    pages = ["/", "/static/base.css", "/pages/shell.js", "/docs", "/openapi.json", "/join/", "/join/wrong", "/x"]
    pages += ["/api/withdrawn", "/pages/storage.js"]
    for method, path in [*ROUTES, *(("GET", page) for page in pages)]:
        assert stranger.request(method, path).status_code == 401, path


@pytest.mark.parametrize("name", ["one", "reviewer", "annotator", "expert", "lead"])
def test_roles_are_checked_on_every_route(team, name):
    team.join("other", "signer")
    for method, path in ROUTES:
        allowed = next(roles for start, roles in ALLOWED.items() if re.match(start, f"{method} {path}"))
        answer = team[name].request(method, path.replace("people/1", f"people/{team.people['other']['id']}"))
        assert answer.status_code < 500
        assert ("The role" in answer.text) == (team.people[name]["role"] not in allowed), (method, path)


def test_a_signer_reaches_only_their_own_takes_and_the_references(team):
    reference, own, other = (
        team.record(*each, [1]) for each in (("expert", "reference"), ("one", "take"), ("two", "take"))
    )
    statuses = [team["one"].get(f"/media/{each}.mp4").status_code for each in (reference, own, other, 10**30)]
    assert statuses == [200, 200, 404, 404]
    assert [each["id"] for each in team["one"].get("/api/receipts").json()] == [own]
    part = team["reviewer"].get(f"/media/{other}.mp4", headers={"range": "bytes=0-99"})
    assert (part.status_code, len(part.content), part.headers["cache-control"]) == (206, 100, "no-store")
    assert team["one"].get("/pages/%2e%2e/gate.py").status_code == 404


def test_in_a_shared_browser_each_request_is_held_to_the_person_that_it_names(team):
    def as_(name):
        return {"isharah-person": team.people[name]["handle"]}

    browser, take = team["two"], team.record("two", "take", [1])
    browser.get(team.links["one"])
    assert [browser.get("/api/me", headers=as_(name)).json()["code"] for name in ("one", "two")] == ["01", "02"]
    assert browser.get("/api/me", headers=as_("lead")).status_code == 401
    watched = [browser.get(f"/media/{take}.mp4?as={team.people[name]['handle']}") for name in ("one", "two")]
    assert [each.status_code for each in watched] == [404, 200]
    offer = {"key": "k", "kind": "take", "size": 9, "sentences": [1], "owner": team.people["two"]["handle"]}
    assert [browser.post("/api/uploads", json=offer, headers=as_(name)).status_code for name in ("one", "two")] == [
        403,
        200,
    ]
    assert {browser.request(method, path).status_code for method, path in ROUTES} == {409}

    assert browser.delete("/api/me", headers=as_("two")).is_success
    assert browser.get("/api/me", headers=as_("two")).status_code == 401
    assert browser.post("/api/consent", json={"terms": 1}).status_code == 409
    assert browser.get("/api/me").json()["code"] == "01"


def test_an_older_cookie_still_admits_but_an_older_page_changes_nothing(team):
    cookie = {f"isharah-{team.corpus.settings['key']}": team.links["one"].rsplit("/", 1)[1]}
    browser = TestClient(team.app, cookies=cookie)
    named = {"isharah-person": browser.get("/api/me").json()["handle"]}
    assert [browser.post("/api/consent", json={"terms": 1}, headers=each).status_code for each in ({}, named)] == [
        409,
        200,
    ]


def test_links_are_stored_hashed_and_can_be_revoked(team, cli):
    stored = b"".join(file.read_bytes() for file in team.corpus.path.glob("corpus.db*"))
    assert b"Name of one" in stored
    assert not any(link.rsplit("/", 1)[1].encode() in stored for link in team.links.values())
    signer, second = team["one"], team["two"]
    team["lead"].delete(f"/api/people/{team.people['one']['id']}/link")
    assert signer.get("/").status_code == signer.get(team.links["one"]).status_code == 401
    link = cli("corpus", "invite", team.corpus.path, "--again", "Name of two").out.strip()
    assert second.get("/api/me").status_code == 401
    assert second.get(link).status_code == 200
    assert cli("corpus", "revoke", team.corpus.path, "2").status == 0
    assert second.get("/api/me").status_code == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "http://localhost:9"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site", "sec-fetch-dest": "document"},
    ],
)
def test_other_sites_are_refused(team, headers):
    assert team["lead"].post("/api/people?role=lead", json={}, headers=headers).status_code == 403
    assert team["lead"].get("/api/people", headers=headers).status_code == 403
    assert team["lead"].post("/api/people?role=lead", json={}, headers={"origin": "http://127.0.0.1:8000"}).is_success


def test_a_link_opens_from_a_message_but_not_in_a_frame(team):
    for target, status in (("document", 200), ("iframe", 403)):
        headers = {"sec-fetch-site": "cross-site", "sec-fetch-dest": target}
        assert TestClient(team.app).get(team.links["one"], headers=headers).status_code == status


@pytest.mark.parametrize(
    "content", [b"", b"[", b'{"age": "old"}', b'{"age": 500}', b'{"name": "\xff"}', b'{"role": 1}']
)
def test_a_bad_request_names_its_cause(team, content):
    answer = team["lead"].post("/api/people?role=signer", content=content)
    assert (answer.status_code, bool(answer.json()["error"])) == (400, True)


def test_https_behind_caddy(tmp_path, team, studio, video, until):
    """The manual's Caddyfile, on loopback and with a certificate of Caddy's own."""
    if not (caddy := shutil.which("caddy")):
        pytest.skip("needs caddy on the PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        site = f"https://127.0.0.1:{free.getsockname()[1]}"
    with studio(team.corpus.path, "--workers", 0, "--url", site) as (_, address):
        assert address.startswith("http://127.0.0.1:")
        (tmp_path / "Caddyfile").write_text(
            "{\nadmin off\nlocal_certs\nskip_install_trust\nauto_https disable_redirects\n}\n"
            f"{site} {{\nbind 127.0.0.1\nreverse_proxy {address.removeprefix('http://')}\n}}\n"
        )
        with subprocess.Popen([caddy, "run"], cwd=tmp_path, env={"HOME": str(tmp_path)}) as proxy:
            try:
                until(lambda: list(tmp_path.rglob("127.0.0.1.json")), 60)
                trust = ssl.create_default_context(cafile=next(tmp_path.rglob("root.crt")))
                phone = httpx.Client(base_url=site, verify=trust, headers={"origin": site}, trust_env=False, timeout=60)
                until(lambda: _answers(phone), 60)
                link = people.renew_link(team.corpus, team.people["one"]["id"]).link
                assert link.startswith(f"{site}/join/")
                assert {"Secure", "HttpOnly"} <= set(phone.get(link).headers["set-cookie"].split("; "))
                content = video().read_bytes()
                offer = {"key": "k", "kind": "take", "size": len(content), "sentences": [1]}
                upload = phone.post("/api/uploads", json=offer).json()["id"]
                assert phone.put(f"/api/uploads/{upload}?offset=0", content=content).json()["receipt"]
            finally:
                proxy.kill()


def _answers(client):
    try:
        return client.get("/").status_code == 401
    except httpx.ConnectError:
        return False
