import json
import threading
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from pixveil.viewer.library import Library
from pixveil.viewer.server import Viewer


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
