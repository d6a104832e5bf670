import json
import threading
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

import pixveil
from pixveil.viewer.library import Library
from pixveil.viewer.server import Viewer


@pytest.fixture(scope="session")
def protected(small, key, tmp_path_factory):
    """A folder with the small clip and picture in every mode."""
    folder = tmp_path_factory.mktemp("protected")
    for name in ("regions.mkv", "frames.mkv", "sealed.mp4"):
        mode = name.partition(".")[0]
        pixveil.protect(small.clip, folder / name, key.public, mode=mode, boxes=small.clip_boxes)
    for name in ("regions.png", "frames.png", "sealed.jpg"):
        mode, boxes = name.partition(".")[0], small.picture_boxes
        pixveil.protect(small.picture, folder / name, key.public, mode=mode, boxes=boxes)
    return folder


@pytest.fixture
def logged(tmp_path_factory, monkeypatch):
    """A fresh disclosure log; `lines()` gives each one's (action, tracks, reason)."""
    path = tmp_path_factory.mktemp("log") / "log.jsonl"
    monkeypatch.setenv("PIXVEIL_LOG", str(path))

    def lines():
        entries = map(json.loads, path.read_text().splitlines())
        return [(entry["action"], entry["tracks"], entry["reason"]) for entry in entries]

    return SimpleNamespace(path=path, lines=lines)


@pytest.fixture
def serve(key, tmp_path, logged):
    """Starts a viewer that exports to `tmp_path / "exports"`."""
    with ExitStack() as cleanup:

        def start(source, **options):
            library = Library(source, key.path, tmp_path / "exports", **options)
            cleanup.enter_context(closing(library))
            viewer = cleanup.enter_context(closing(Viewer(library)))
            thread = threading.Thread(target=viewer.serve)
            thread.start()
            cleanup.callback(thread.join)
            cleanup.callback(viewer.stop)
            return viewer

        yield start


@pytest.fixture
def damaged(protected, tmp_path):
    """The regions clip with one bit changed in the record of its 13th frame."""
    data = bytearray((protected / "regions.mkv").read_bytes())
    at = -1
    for _ in range(13):
        at = data.index(b"pxvR", at + 1)
    data[at + 100] ^= 1
    (path := tmp_path / "damaged.mkv").write_bytes(data)
    return path
