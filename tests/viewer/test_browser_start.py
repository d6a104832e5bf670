"""What a browser is given when the viewer starts it."""

import json
import os
import queue
import re
import signal
import stat
import subprocess
import sys
import webbrowser
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest

from support import command
from viewer.client import ask
from waiting import started, wait_until

BROWSER = """
import json, os, sys
with open(sys.argv[0] + ".new", "w") as file:
    json.dump([sys.argv[1], dict(os.environ)], file)
os.rename(file.name, sys.argv[0] + ".json")
"""


def path_of(uri):
    assert urlsplit(uri).scheme == "file"
    return Path(url2pathname(urlsplit(uri).path))


def ticket_in(page):
    return re.search('url=(.*?)"', page.read_text())[1]


@pytest.fixture
def opened(serve, protected, monkeypatch):
    """Starts a viewer, and gives it with the file that its browser is sent to."""

    def start():
        viewer, given = serve(protected / "regions.png"), queue.Queue()
        monkeypatch.setenv("DISPLAY", ":0")
        monkeypatch.setattr(webbrowser, "open", lambda url: given.put(url) or True)
        viewer.open_in_browser()
        return viewer, path_of(given.get(timeout=90))

    return start


def test_the_ticket_is_in_a_private_file_and_works_once(opened):
    viewer, page = opened()
    token, ticket = urlsplit(viewer.url).path, ticket_in(page)
    assert stat.S_IMODE(page.stat().st_mode) == 0o600
    assert token.strip("/") not in page.read_text()
    assert ask(ticket).headers["Location"] == token
    assert not page.exists()
    assert ask(ticket).status == 403


def test_an_unused_ticket_expires(opened, monkeypatch):
    monkeypatch.setattr("pixveil.viewer.ticket.LIFETIME_SECONDS", 0)
    drawn = iter(["token", "ticket"])
    monkeypatch.setattr("secrets.token_urlsafe", lambda size: next(drawn))
    viewer, page = opened()
    wait_until(lambda: not page.exists())
    assert ask(viewer.url, "/ticket").status == 403
    assert ask(viewer.url).status == 200


def test_the_file_is_where_a_snap_can_read_it(opened, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "snap").mkdir()
    assert opened()[1].parent == tmp_path


def test_the_browser_inherits_no_secret_and_the_file_goes_at_the_end(protected, key, tmp_path):
    browser, report = tmp_path / "browser", tmp_path / "browser.json"
    browser.write_text(f"#!{sys.executable}{BROWSER}")
    browser.chmod(0o700)
    names = "PASSPHRASE", "CAMERA", "CAMERA_PASSWORD", "PUBLISH", "PUBLISH_PASSWORD"
    environment = os.environ | {f"PIXVEIL_{name}": "open sesame" for name in names}
    environment["BROWSER"] = str(browser)
    line = command("view", protected / "regions.png", "-i", key.path)
    with started(line, env=environment, stdout=subprocess.DEVNULL) as process:
        wait_until(report.exists)
        uri, inherited = json.loads(report.read_text())
        assert "open sesame" not in inherited.values()
        assert inherited["BROWSER"] == str(browser)
        assert path_of(uri).exists()
        process.send_signal(signal.SIGTERM)
        assert process.wait(90) == 0
    assert not path_of(uri).exists()
