import json
import shutil
import threading
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from pixveil.viewer.library import Library
from pixveil.viewer.server import Viewer
from pixveil.viewer.sources import Sources
from support import program
from viewer import chromium
from viewer.page import Page
from viewer.scenes import write_scene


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
def serve(key, tmp_path, logged, monkeypatch):
    """Starts a viewer that exports to `tmp_path / "exports"`, or the `review` of a document."""
    monkeypatch.setenv("XDG_STATE_HOME", str(logged.path.parent))  # No edit outlasts its test.
    with ExitStack() as cleanup:

        def start(source, lock=None, review=None, **options):
            if review:
                files = Sources(source, review, **options)
            else:
                files = Library(source, key.path, tmp_path / "exports", **options)
            cleanup.enter_context(closing(files))
            viewer = cleanup.enter_context(closing(Viewer(files, lock=lock)))
            thread = threading.Thread(target=viewer.serve)
            thread.start()
            cleanup.callback(thread.join)
            cleanup.callback(viewer.stop)
            return viewer

        yield start


@pytest.fixture(scope="session")
def driver():
    with chromium.start(program("chromium"), program("chromedriver")) as driver:
        yield driver


@pytest.fixture
def page(driver, serve):
    driver.get_log("browser")
    yield Page(driver)
    errors = [entry for entry in driver.get_log("browser") if entry["source"] != "network"]
    driver.get("about:blank")
    assert not errors


@pytest.fixture(scope="session")
def _walk(tmp_path_factory):
    return write_scene(tmp_path_factory.mktemp("walk"))


@pytest.fixture
def walk(_walk, tmp_path):
    """The clip of `scenes.py`, and a copy of its document."""
    clip, regions = _walk
    return SimpleNamespace(clip=clip, regions=Path(shutil.copy(regions, tmp_path)))
