"""What the viewer's server answers, and to whom."""

import json
import os
import shutil
import signal
import socket
import subprocess
from urllib.parse import urlsplit

import pytest

from support import command, run_cli
from viewer.client import ask
from waiting import started

PATHS = ["", "static/main.js", "files", "files/0", "files/0/survey", "files/0/frame?show=all"]
PATHS += ["lock", "files/0/draft"]


def test_every_path_needs_this_runs_token(serve, protected, logged):
    url, other = (serve(protected / "regions.mkv").url for _ in range(2))
    for path in PATHS:
        for prefix in ("/", "//", urlsplit(other).path, urlsplit(url).path[:-2] + "/", "/%C3%A9/"):
            assert ask(url, prefix + path).status == 403
    assert all(tracks == [] for _, tracks, _ in logged.lines())
    assert {ask(url, path).status for path in PATHS} == {200}


def test_a_foreign_host_or_origin_is_refused_even_with_the_token(serve, protected, tmp_path):
    url = serve(protected / "regions.mkv").url
    port = urlsplit(url).port
    export = "files/0/export", "POST", json.dumps({"tracks": [1], "suffix": ".mkv"})
    for headers in (
        {"Host": f"example.test:{port}"},
        {"Host": "127.0.0.1"},
        {"Origin": "http://example.test"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Origin": "null"},
    ):
        assert ask(url, "files/0/frame", **headers).status == 403
        assert ask(url, *export, **headers).status == 403
    assert not (tmp_path / "exports").exists()
    assert ask(url, Host=f"localhost:{port}", Origin=f"http://localhost:{port}").status == 200


def test_no_answer_may_be_cached_or_framed(serve, protected):
    url = serve(protected / "regions.mkv").url
    for path in (*PATHS, "/", "missing", "files/0/frame?time=x"):
        headers = ask(url, path).headers
        assert headers["Cache-Control"] == "no-store"
        assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
        assert "Set-Cookie" not in headers


def test_only_the_opened_files_can_be_reached(serve, protected):
    url = serve(protected / "regions.mkv").url
    assert json.loads(ask(url, "files").body)["names"] == ["regions.mkv"]
    for path in ("files/1", "files/-1", "files/sealed.mp4", "static/../routes.py", "static/..%2Fa"):
        assert ask(url, path).status == 404


def test_malformed_requests_are_refused(serve, protected, tmp_path):
    url = serve(protected / "regions.mkv").url
    for query in ("time=1.5", "time=", "show=everyone"):
        assert ask(url, f"files/0/frame?{query}").status == 400
    for time in (-5, 10**30):
        assert ask(url, f"files/0/frame?time={time}").status == 200
    good = {"tracks": [1], "suffix": ".mkv"}
    changes = {"tracks": []}, {"tracks": "1"}, {"suffix": "/../a.mkv"}, {"end": "x"}, {"reason": 1}
    for body in ("", "[]", *(json.dumps(good | change) for change in changes)):
        assert ask(url, "files/0/export", "POST", body).status == 400
    assert not (tmp_path / "exports").exists()


def test_nobody_is_shown_if_the_log_cannot_be_written(serve, protected, logged):
    url = serve(protected / "regions.mkv").url
    logged.path.unlink()
    logged.path.mkdir()
    for show in ("all", "1", "all"):
        response = ask(url, f"files/0/frame?show={show}")
        assert (response.status, list(json.loads(response.body))) == (422, ["error", "hint"])


def test_each_new_disclosure_is_logged_once(serve, protected, logged):
    url = serve(protected / "regions.mkv").url
    for show in ("", "1", "1", "1,2", "2", "all", "all", ""):
        assert ask(url, f"files/0/frame?show={show}").status == 200
    assert [tracks for _, tracks, _ in logged.lines()] == [[], [1], [1, 2], None]


def test_a_folder_serves_every_mode_and_any_name(serve, protected, tmp_path):
    folder = shutil.copytree(protected, tmp_path / "in")
    shutil.copy(folder / "sealed.jpg", folder / os.fsdecode(b"caf\xe9.jpg"))
    url = serve(folder).url
    assert len(json.loads(ask(url, "files").body)["names"]) == 7
    for number in (*range(7), 0):
        assert ask(url, f"files/{number}/frame?show=all").body.endswith(b"\xff\xd9")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_command_prints_its_address_writes_nothing_and_stops(protected, key, tmp_path, stop):
    arguments = command("view", protected / "sealed.mp4", "-i", key.path, "--no-browser")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    ignoring = [signal.SIGINT]  # as in a script's background job
    with started(arguments, ignoring, cwd=tmp_path, env=environment, **pipes) as process:
        url = process.stdout.readline().strip()
        assert urlsplit(url).hostname == "127.0.0.1"
        assert ask(url, "files/0/frame?show=all").status == 200
        assert not list(tmp_path.iterdir())
        process.send_signal(stop)
        _, said = process.communicate(timeout=90)
    assert process.returncode == 0
    assert urlsplit(url).path not in said


def test_the_command_fails_before_it_serves(protected, small, key, other_key):
    path = protected / "regions.mkv"
    assert run_cli("view", path, "-i", other_key.path).returncode == 3
    assert run_cli("view", small.clip, "-i", key.path).returncode == 1
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run_cli("view", path, "-i", key.path, "--port", taken.getsockname()[1])
    assert (result.returncode, result.stdout) == (1, "")
