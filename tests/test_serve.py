"""The prediction server, over real sockets on loopback."""

import asyncio
import io
import json
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import numpy as np
import pytest
from hosted import hosted
from keypoint_forms import FORMS, save_npz
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

import isharah
from isharah.apps.serve import app, server
from isharah.core.records import Video
from isharah.media.video import read_frames
from isharah.web import hosting, places, uploads
from isharah.web.guard import Limits
from isharah.web.hosting import listen

SENTENCE = ["بيت", "B", "سوال"]


def serving(model, token=None, **limits):
    return hosted(app.create_app(model, Limits(**limits), token))


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def live(client, query="", **options):
    return connect(f"ws://{client.base_url.netloc.decode()}/live?{query}", proxy=None, open_timeout=60, **options)


@pytest.fixture(scope="module")
def client(model):
    with serving(model, megabytes=2, seconds=30, cameras=1) as client:
        yield client


@pytest.fixture(scope="module")
def clip(signers):
    return signers.perform(SENTENCE, "s7")


@pytest.mark.parametrize("form", ["flat 258", "npz", "long Parquet", "one file a frame", "OpenPose, two people"])
def test_other_tools_keypoints_are_known_by_content(client, model, clip, form, tmp_path):
    path = FORMS[form][1](tmp_path / "a", clip)
    upload = Path(shutil.make_archive(path, "zip", path)) if path.is_dir() else path
    answer = client.post("/predict", files={"file": upload.read_bytes()}).json()
    assert [each["gloss"] for each in answer["glosses"]] == model.predict(path).glosses != []


def test_an_upload_may_unpack_to_no_more_than_the_limit(client, tmp_path):
    packed = save_npz(tmp_path / "a.npz", keypoints=np.zeros((3_000, 86, 2)))
    answer = client.post("/predict", files={"file": packed.read_bytes()})
    assert (answer.status_code, answer.json()["detail"]) == (
        422,
        "The upload: it unpacks to more than the limit of 2 MB.",
    )


def test_predict_answers_as_the_python_api_does(client, model, clip):
    answer = client.post("/predict", files={"file": npy(clip)}).json()
    signs = model.predict(clip).signs
    assert answer["glosses"] == [{key: getattr(sign, key) for key in sign.__struct_fields__} for sign in signs]
    assert ([each["gloss"] for each in answer["glosses"]], answer["text"]) == (SENTENCE, None)
    assert client.get("/health").json()["limits"]["megabytes"] == 2
    assert "/predict" in client.get("/openapi.json").json()["paths"]


def test_each_of_many_clients_gets_its_own_answer_beside_bad_uploads(client, signers):
    def ask(at):
        label = [SENTENCE[at % 3], "انا"]
        content = npy(signers.perform(label, "s7", at)[:, : 86 if at % 4 else 5])
        return label, client.post("/predict", files={"file": ("a.npy", content)})

    with ThreadPoolExecutor(8) as pool:
        for at, (label, response) in enumerate(pool.map(ask, range(24))):
            assert response.status_code == (200 if at % 4 else 422)
            assert not at % 4 or [each["gloss"] for each in response.json()["glosses"]] == label


def test_bad_uploads_name_their_cause_and_nothing_is_kept(client, clip, tmp_path, monkeypatch, encode):
    long_video = encode(tmp_path / "long.mp4", np.zeros((70, 16, 16, 3), np.uint8), fps=2).read_bytes()
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    cases = [
        ("a.npy", b"", 422, "empty"),
        ("a.npy", npy(clip)[:-9], 422, "truncated"),
        ("a.npy", npy(clip[:, :5]), 422, "5 points a frame"),
        ("../../a.pose", b"junk" * 9, 422, "not a .pose"),
        ("a.mp4", b"#EXTM3U\n#EXTINF:1,\nfile:///a.mp4\n", 422, "The upload"),
        ("a.npy", npy(np.ones((1000, 86, 2), "f2")), 413, "limit is 30 s"),
        ("a.mp4", long_video, 413, "limit is 30 s"),
        ("a.mp4", bytes(2_100_000), 413, "limit of 2 MB"),
    ]
    for name, content, status, cause in cases:
        response = client.post("/predict", files={"file": (name, content)})
        assert (response.status_code, cause in response.json()["detail"]) == (status, True), response.text
        assert str(tmp_path.parent) not in response.text
    start = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
    chunked = client.post(
        "/predict", content=iter([start, bytes(2_100_000)]), headers={"content-type": "multipart/form-data; boundary=b"}
    )
    assert chunked.status_code == 413
    assert "must be a file" in client.post("/predict", data={"file": "clip.npy"}).json()["detail"]
    assert "form field 'file'" in client.post("/predict", data={"other": "x"}).text
    assert client.post("/predict", files={"file": npy(clip)}).status_code == 200
    assert not list(scratch.iterdir())


def test_a_full_queue_is_refused_at_once(model, clip, monkeypatch):
    entered, release, read = threading.Event(), threading.Event(), model.predict_recordings
    monkeypatch.setattr(
        model, "predict_recordings", lambda *args, **more: (entered.set(), release.wait(30), read(*args, **more))[2]
    )
    with serving(model, queue=1) as client, ThreadPoolExecutor() as pool:
        first = pool.submit(client.post, "/predict", files={"file": npy(clip)})
        assert entered.wait(30)
        assert client.post("/predict", files={"file": npy(clip)}).status_code == 429
        assert client.get("/health").json()["status"] == "busy"
        release.set()
        assert first.result().status_code == 200


def upload(client, content, sent=None):
    """A connection that has sent its request, or only the first bytes of the body."""
    request = client.build_request("POST", "/predict", files={"file": content})
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    connection = socket.create_connection((client.base_url.host, client.base_url.port), 60)
    connection.sendall(f"POST /predict HTTP/1.1\r\n{head}\r\n".encode() + request.read()[:sent])
    return connection


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_stalled_uploads_give_way_to_others(model, clip, monkeypatch):
    monkeypatch.setattr(places, "_GRACE", 3600)
    with serving(model) as client, ExitStack() as stalled:
        for _ in range(64):
            stalled.enter_context(upload(client, npy(clip), sent=200))
        until(lambda: client.get("/health").json()["status"] == "busy")
        monkeypatch.setattr(places, "_GRACE", 0)
        assert client.post("/predict", files={"file": npy(clip)}).status_code == 200


def test_a_stalled_upload_or_camera_is_told_so(client, clip, monkeypatch):
    monkeypatch.setattr(places, "_PATIENCE", 0.1)
    with upload(client, npy(clip), sent=200) as stalled:
        assert stalled.makefile("rb").read().startswith(b"HTTP/1.1 408")  # and it is closed
    with live(client) as camera, pytest.raises(ConnectionClosed, match="The camera stalled"):
        camera.recv(60), camera.recv(60)


@pytest.mark.parametrize(
    ("each_second", "keeps_place"),
    [({"body": b"x"}, False), ({"body": bytes(2_000)}, True), ({"text": "0" * 2_000}, True)],
    ids=["trickle", "2G", "JSON keypoints"],
)
def test_a_slow_upload_keeps_its_place_and_a_trickle_does_not(monkeypatch, each_second, keeps_place):
    place, seconds = places.Place(), []
    monkeypatch.setattr(places, "monotonic", lambda: len(seconds))

    async def receive():
        seconds.append(1)
        return each_second

    async def ten_minutes():
        with suppress(TimeoutError):
            for _ in range(600):
                await place.receive(receive)

    with ThreadPoolExecutor(1) as pool:  # Playwright may have left a loop running in this thread
        pool.submit(asyncio.run, ten_minutes()).result()
    assert len(seconds) == (600 if keeps_place else 61)


def test_an_idle_camera_gives_way_to_another(client, monkeypatch):
    monkeypatch.setattr(places, "_GRACE", 0)
    with live(client) as first:
        first.recv(60)
        client.get("/health")  # by when the server is waiting for a frame
        with live(client) as second:
            assert json.loads(second.recv(60))["edges"]
            with pytest.raises(ConnectionClosed, match="The camera stalled"):
                first.recv(60)
            second.send(b"no frame")  # so that its place is free by the time that it is closed
            with pytest.raises(ConnectionClosed):
                second.recv(60)


def test_abandoned_videos_are_not_read_on(model, encode, tmp_path, monkeypatch):
    video = encode(tmp_path / "a.mp4", np.zeros((2, 16, 16, 3), np.uint8)).read_bytes()
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    begun, is_over = [], threading.Event()

    def endless(path, fps):
        begun.append(path)
        while not is_over.wait(0.01):
            list(read_frames(Video(str(path))))

    monkeypatch.setattr(model, "predict", endless)
    with serving(model, queue=2, cameras=1) as client, ExitStack() as ending:
        ending.callback(is_over.set)
        with upload(client, video):
            until(lambda: begun)
            with upload(client, video):  # which waits for its turn
                until(lambda: client.get("/health").json()["status"] == "busy")
            until(lambda: client.get("/health").json()["status"] == "ok")
        until(lambda: not list(scratch.iterdir()))
        assert len(begun) == 1


def test_a_killed_servers_upload_is_deleted_and_a_running_ones_is_not(model, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (left := tmp_path / "isharah-upload-killed").mkdir()
    (left / "upload").write_bytes(b"a signer's video")
    with uploads.private_path("") as in_use:
        in_use.write_bytes(b"another")
        with serving(model) as client:
            client.get("/health")
        assert (left.exists(), in_use.exists()) == (False, True)


def test_pages_keep_their_types_whatever_the_system_says():
    script = """
import mimetypes, sys
for suffix in (".js", ".css", ".html", ".json"):
    mimetypes.add_type("text/plain", suffix)  # as reading the Windows registry does
__import__(sys.argv[1])
from starlette.responses import FileResponse
print(*(FileResponse("a" + suffix).media_type for suffix in (".js", ".css", ".html", ".json")))
"""
    for module in ("isharah.apps.serve.app", "isharah.studio.server"):
        done = subprocess.run([sys.executable, "-c", script, module], capture_output=True, text=True)
        assert done.stdout == "text/javascript text/css text/html application/json\n", done.stderr


def test_other_sites_and_names_are_refused(client, clip):
    assert (
        client.post("/predict", files={"file": npy(clip)}, headers={"origin": "https://example.org"}).status_code == 403
    )
    assert client.get("/health", headers={"host": "example.org"}).status_code == 403
    assert "Behind a proxy" in client.get("/health", headers={"x-forwarded-for": "127.0.0.1"}).text
    with pytest.raises(InvalidStatus):
        live(client, origin="https://example.org")


def test_a_token_guards_everything_and_any_other_address_gets_one(model, monkeypatch):
    with serving(model, "secret") as client:
        assert {client.get(path).status_code for path in ("/", "/health", "/docs", "/pages/main.js", "/?token=é")} == {
            401
        }
        with pytest.raises(InvalidStatus):
            live(client)
        assert client.get("/health", headers={"authorization": "Bearer secret"}).status_code == 200
        assert client.get("/?token=secret", follow_redirects=True).status_code == 200
    told = []
    monkeypatch.delenv("ISHARAH_TOKEN", raising=False)
    monkeypatch.setattr(hosting, "listen", lambda *_: listen("127.0.0.1", 0))
    monkeypatch.setattr(hosting, "run", lambda guard, _: told.append(guard.token))
    for host in ("127.0.0.1", "0.0.0.0"):
        server.serve(model.run.path, host, tell=told.append)
    assert told[1] is None and len(told[3]) > 30 and told[2].endswith(told[3])


def test_the_socket_limits_cameras_and_names_a_bad_frame(client):
    with live(client) as first:
        assert json.loads(first.recv())["edges"]
        with live(client) as second, pytest.raises(ConnectionClosed, match="Too many cameras"):
            second.recv()
        first.send(struct.pack("<d", 0.1) + b"no picture")
        with pytest.raises(ConnectionClosed, match="and then a JPEG"):
            first.recv()


def test_a_gloss_translator_takes_glosses(make_dataset, tmp_path):
    dataset = make_dataset(
        [{"id": 1, "gloss": "RAIN", "text": "it rains"}, {"id": 2, "gloss": "SUN", "text": "it is sunny"}]
    )
    model = isharah.train(
        dataset, tmp_path / "run", model="gloss-to-text", epochs=40, settings={"width": 32, "depth": 1, "members": 1}
    )
    with serving(model) as client:
        for request in ({"data": {"gloss": "SUN"}}, {"files": {"file": "\ufeffSUN\r\n".encode()}}):
            assert client.post("/predict", **request).json()["text"] == model.translate("SUN") != ""


def as_json(keypoints):
    return np.where(np.isnan(keypoints), None, keypoints).tolist()


def test_json_keypoints_read_as_their_file_does_whole_and_frame_by_frame(client, model, clip):
    clip = clip.copy()
    clip[3, 0] = np.nan
    expected = client.post("/predict", files={"file": npy(clip)}, data={"fps": 25}).json()
    assert client.post("/predict", json={"keypoints": as_json(clip), "fps": 25}).json() == expected
    assert [each["gloss"] for each in expected["glosses"]] == SENTENCE
    stream, read = model.stream(), []
    with serving(model) as own, live(own) as camera:
        camera.recv(60)
        for at, frame in enumerate(clip):
            stream.push(frame, at / 25)
            camera.send(json.dumps({"time": at / 25, "keypoints": as_json(frame)}))
            read += json.loads(camera.recv(60))["sentences"]
        camera.send("")
        read += json.loads(camera.recv(60))["sentences"]
    assert [each["glosses"] for each in read] == [each.glosses for each in stream.close()] != []


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "JSON is not valid"),
        (b'{"points": []}', "unknown field `points`"),
        (b'{"keypoints": [], "fps": 0}', "$.fps"),
        (b'{"keypoints": []}', "must have shape"),
        (b'{"keypoints": [[[1, 2], null]]}', "[null, null]"),
        (b'{"keypoints": [[{"x": 1, "y": 2}]]}', "must be numbers"),
        (b'{"keypoints": [[[1, 2]]]}', "1 point"),
        (b'{"keypoints": ' + b"[" * 100_000, "JSON is not valid"),
    ],
    ids=range(8),
)
def test_bad_json_names_its_cause(client, body, cause):
    response = client.post("/predict", content=body, headers={"content-type": "application/json"})
    assert (response.status_code, cause in response.json()["detail"]) == (422, True), response.text


def test_a_second_file_is_refused_and_not_ignored(client, clip):
    response = client.post("/predict", files=[("file", npy(clip))] * 2)
    assert (response.status_code, "2 files" in response.text) == (422, True)


def test_only_named_origins_may_call_and_they_still_need_the_token(model, clip):
    own, bearer = {"origin": "https://app.example"}, {"authorization": "Bearer secret"}
    origins = [hosting.site_address("HTTPS://App.example:443/")]
    with hosted(app.create_app(model, Limits(), "secret", origins)) as client:
        asked = {"access-control-request-method": "POST", "access-control-request-headers": "authorization"}
        responses = [
            client.options("/predict", headers=own | asked),
            client.post("/predict", files={"file": npy(clip)}, headers=own | bearer),
            client.post("/predict", files={"file": npy(clip)}, headers=own),
            client.post("/predict", files={"file": npy(clip)}, headers={"origin": "https://other.example"} | bearer),
        ]
        assert [each.status_code for each in responses] == [200, 200, 401, 403]
        assert [each.headers.get("access-control-allow-origin") for each in responses] == [*origins * 3, None]
        with live(client, "token=secret", **own) as camera:
            assert json.loads(camera.recv(60))["edges"]
        for query, origin in (("token=wrong", own["origin"]), ("token=secret", "https://other.example")):
            with pytest.raises(InvalidStatus):
                live(client, query, origin=origin)


@pytest.mark.parametrize("origin", ["*", "app.example", "https://app.example/page", "null"])
def test_an_origin_that_no_browser_sends_is_refused(cli, origin):
    done = cli("serve", "run", "--allow-origin", origin)
    assert (done.status, "--allow-origin takes" in done.err) == (2, True)


def test_a_token_with_a_plus_works_pasted_or_encoded_and_a_browser_without_one_gets_a_page(model):
    with serving(model, "a+b/c=") as client:
        for query in ("token=a+b/c=", "token=a%2Bb%2Fc%3D"):
            client.cookies.clear()
            locked = client.get("/", headers={"accept": "text/html,*/*"})
            assert (locked.status_code, locked.headers["content-type"]) == (401, "text/html; charset=utf-8")
            assert client.get(f"/?{query}", follow_redirects=True).status_code == 200


def test_a_runs_name_garbles_no_message_and_stopping_answers_an_upload(model, clip, tmp_path):
    shutil.copytree(model.run.path, tmp_path / "run")
    command = [sys.executable, "-m", "isharah", "serve", "run", "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            with httpx.Client(base_url=process.stdout.readline().strip(), timeout=60, trust_env=False) as client:
                assert "truncated" in client.post("/predict", files={"file": npy(clip)[:-9]}).json()["detail"]
                with upload(client, npy(clip), sent=200) as unfinished:
                    client.get("/health")  # by when the server has begun to read it
                    process.terminate()
                    assert unfinished.makefile("rb").read().startswith(b"HTTP/1.1 503")
            assert "Traceback" not in process.communicate(timeout=60)[1]
        finally:
            process.kill()
