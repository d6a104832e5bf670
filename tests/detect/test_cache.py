"""Fetching, hashes and the fallback, against a stand-in hub and a stand-in model runtime."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import huggingface_hub
import pytest
from huggingface_hub.errors import HfHubHTTPError
from typer.testing import CliRunner

from pixveil.cli.models import app
from pixveil.detect import DetectSettings, open_finder
from pixveil.detect.models import cache
from pixveil.detect.models import load as loading
from pixveil.detect.models.catalogue import FALLBACK, catalogue
from pixveil.detect.models.convert import detr
from pixveil.detect.models.download import NoHub, NotServed
from pixveil.errors import ModelError, UsageError

CONTENT = b"weights"


class Hub:
    def __init__(self):
        self.served = {entry.repository for entry in catalogue().values()}
        self.reachable = True
        self.content = CONTENT
        self.requests = self.downloads = 0

    def metadata(self, url, **_):
        self.requests += 1
        if not self.reachable:
            raise ConnectionError
        if not any(f"/{repository}/" in url for repository in self.served):
            raise HfHubHTTPError("forbidden", response=MagicMock(status_code=403))

    def download(self, repository, file, local_dir, **_):
        self.downloads += 1
        local_dir.mkdir(exist_ok=True)
        (local_dir / file).write_bytes(self.content or b"wei")
        if not self.content:
            raise ConnectionError
        return str(local_dir / file)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    hub = Hub()
    monkeypatch.setenv("PIXVEIL_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", hub.metadata)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", hub.download)
    monkeypatch.setattr(detr, "convert_detr", lambda path: b"graph of " + path.read_bytes())
    monkeypatch.setattr(loading, "_load_file", lambda path, name, *_: SimpleNamespace(name=name))
    for name, entry in catalogue().items():
        digest = hashlib.sha256(CONTENT).hexdigest()
        monkeypatch.setitem(catalogue(), name, replace(entry, sha256=digest))
    return hub


def load(choice=None, video=False):
    return loading.load_model(choice, video=video).name


def test_the_default_is_fetched_once_and_then_needs_no_hub(hub):
    assert (load(), load(video=True)) == ("yolov3", "yolov3-tiny")
    hub.reachable = False
    assert (load(), load(video=True)) == ("yolov3", "yolov3-tiny")
    assert hub.requests == 2


def test_the_fallback_is_announced_every_time(hub, caplog):
    hub.served = {"facebook/detr-resnet-50"}
    assert load() == FALLBACK
    for hub.reachable in (True, False):
        caplog.clear()
        assert load() == FALLBACK
        assert [FALLBACK in record.getMessage() for record in caplog.records] == [True]
    assert hub.downloads == 1


def test_a_named_model_never_falls_back(hub):
    hub.served = {"facebook/detr-resnet-50"}
    with pytest.raises(NotServed):
        load("yolov3")
    assert hub.downloads == 0


def test_with_no_hub_one_request_settles_it(hub):
    hub.reachable = False
    with pytest.raises(NoHub) as caught:
        load()
    assert "models import" in caught.value.hint
    assert hub.requests == 1


@pytest.mark.parametrize("content", [b"other weights", None], ids=["wrong hash", "cut off"])
def test_a_bad_download_is_an_error_and_is_not_kept(hub, tmp_path, content):
    hub.content = content
    with pytest.raises(ModelError) as caught:
        load()
    assert not isinstance(caught.value, NotServed)
    assert hub.downloads == 1
    assert [path for path in tmp_path.iterdir() if path.suffix != ".lock"] == []


@pytest.mark.parametrize("name", ["yolov3", FALLBACK])
def test_a_cached_file_that_changed_is_refused_until_it_is_deleted(hub, name):
    path = loading.pull_model(name)
    path.write_bytes(b"changed")
    with pytest.raises(ModelError):
        load(name)
    path.unlink()
    assert load(name) == name


def test_concurrent_first_uses_share_one_download(hub):
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(load, [FALLBACK] * 8)) == {FALLBACK}
    assert hub.downloads == 1


def test_an_unusable_cache_is_a_model_error(hub, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PIXVEIL_CACHE", str(tmp_path / "file"))
    with pytest.raises(ModelError):
        load()


def test_the_cache_follows_the_environment(monkeypatch, tmp_path):
    monkeypatch.delenv("PIXVEIL_CACHE", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", "")
    assert cache.cache_folder() == Path.home() / ".cache/pixveil"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache.cache_folder() == tmp_path / "pixveil"


def test_pull_prints_the_path_and_list_shows_it_cached(hub, tmp_path):
    runner = CliRunner()
    assert runner.invoke(app, ["pull", "yolov3-tiny"]).stdout == f"{tmp_path}/yolov3-tiny.onnx\n"
    rows = [line.split() for line in runner.invoke(app, ["list"]).stdout.splitlines()[1:]]
    assert [row[0] for row in rows] == list(catalogue())
    assert [row[0] for row in rows if "yes" in row] == ["yolov3-tiny"]
    assert isinstance(runner.invoke(app, ["pull", "yolo"]).exception, UsageError)


@pytest.mark.parametrize("content", [None, b"", b"not a model"])
def test_a_path_that_is_no_model_is_a_model_error(tmp_path, content):
    path = tmp_path / "model.onnx"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(ModelError):
        open_finder(DetectSettings(str(path)), video=False)
