"""The real hub client, against a hub on loopback."""

import hashlib
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from huggingface_hub import constants

from pixveil.detect.models import cache
from pixveil.detect.models import load as loading
from pixveil.detect.models.catalogue import FALLBACK, catalogue, entry_named
from pixveil.detect.models.convert import detr
from pixveil.detect.models.download import NotServed
from pixveil.errors import ModelError

CONTENT = b"weights"
DIGEST = hashlib.sha256(CONTENT).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        hub = self.server
        hub.requests.append((self.path, self.headers.get("Authorization")))
        faults = hub.faults[self.command] if "yolov3" in self.path else []
        status = faults.pop(0) if faults else 200
        if status is None:
            return  # The connection drops.
        self.send_response(status)
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", f'"{DIGEST}"')
        self.send_header("Content-Length", str(len(hub.content)))
        if status == 429:
            self.send_header("Retry-After", hub.retry_after)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(hub.content)

    do_HEAD = do_GET = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    hub = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    hub.requests, hub.waits, hub.faults = [], [], {"HEAD": [], "GET": []}
    hub.content, hub.retry_after = CONTENT, "0"
    address = f"http://127.0.0.1:{hub.server_port}"
    template = address + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    monkeypatch.setenv("PIXVEIL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(time, "sleep", hub.waits.append)
    monkeypatch.setattr(detr, "convert_detr", lambda path: path.read_bytes())
    monkeypatch.setattr(loading, "_load_file", lambda _, name, *__: SimpleNamespace(name=name))
    for name, entry in catalogue().items():
        monkeypatch.setitem(catalogue(), name, replace(entry, sha256=DIGEST))
    threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
    yield hub
    hub.shutdown()
    hub.server_close()


def load_default():
    return loading.load_model(None, video=True).name


def test_no_token_is_sent(hub):
    assert load_default() == "yolov3-tiny"
    assert {token for _, token in hub.requests} == {None}


@pytest.mark.parametrize("name", [FALLBACK, "yunet"])
def test_a_known_revision_is_the_only_one_asked_for(hub, name):
    cache.fetch(entry_named(name))
    (revision,) = {path.split("/")[4] for path, _ in hub.requests if "/resolve/" in path}
    assert len(bytes.fromhex(revision)) == 20


def test_without_a_revision_the_hash_pins_the_file(hub):
    hub.content = b"changed"
    with pytest.raises(ModelError) as caught:
        load_default()
    assert not isinstance(caught.value, NotServed)
    assert not any(map(cache.is_cached, catalogue().values()))


@pytest.mark.parametrize("method", ["HEAD", "GET"])
@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_busy_hub_is_tried_again(hub, method, status):
    hub.faults[method] = [status] * 2
    assert load_default() == "yolov3-tiny"


@pytest.mark.parametrize(
    "faults", [[429] * 99, [502] * 99, [503] + [None] * 99, [503] + [403] * 99]
)
def test_an_outage_is_an_error_and_never_changes_the_model(hub, faults):
    cache.fetch(entry_named(FALLBACK))
    hub.faults["HEAD"] = list(faults)
    with pytest.raises(ModelError) as caught:
        load_default()
    assert "try again" in caught.value.hint
    assert 1 <= len(hub.waits) <= 3


@pytest.mark.parametrize(("asked", "waited"), [("7", 7), ("86400", 30), ("soon", 1)])
def test_the_wait_that_the_hub_asks_for_is_kept_within_bounds(hub, asked, waited):
    hub.faults["HEAD"], hub.retry_after = [429], asked
    assert (load_default(), hub.waits) == ("yolov3-tiny", [waited])


def test_a_refusal_falls_back_at_once(hub):
    hub.faults["HEAD"] = [403]
    assert (load_default(), hub.waits) == (FALLBACK, [])
