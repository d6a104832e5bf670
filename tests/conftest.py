import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

import pixveil
import pixveil.cli
from footage import write_boxes, write_clip, write_picture
from pixveil.detect.models.load import import_darknet
from support import program, shared, ssh_key
from waiting import Hold


@pytest.fixture(scope="session", autouse=True)
def _private_config(tmp_path_factory):
    """No test may touch the key, log or models of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "PIXVEIL_CACHE"):
            patch.setenv(name, str(tmp_path_factory.mktemp("home")))
        patch.setenv("PIXVEIL_NO_FINDINGS_CACHE", "1")  # No test may lean on another's search.
        for name in ("PIXVEIL_DEBUG", "PIXVEIL_LOG", "PIXVEIL_PASSPHRASE"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def hold(tmp_path_factory):
    made = Hold(tmp_path_factory.mktemp("hold") / "gate")
    yield made
    made.release()


def _new_key(tmp_path_factory):
    path = tmp_path_factory.mktemp("key") / "key.txt"
    return SimpleNamespace(path=path, public=pixveil.keygen(path))


@pytest.fixture(scope="session")
def key(tmp_path_factory):
    return _new_key(tmp_path_factory)


@pytest.fixture(scope="session")
def other_key(tmp_path_factory):
    return _new_key(tmp_path_factory)


@pytest.fixture(scope="session")
def signer(tmp_path_factory):
    return ssh_key(tmp_path_factory.mktemp("signer") / "door")


@pytest.fixture(scope="session")
def other_signer(tmp_path_factory):
    return ssh_key(tmp_path_factory.mktemp("signer") / "yard")


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs the command in this process, which is far quicker. Gives its status and all it said."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["pixveil", *map(str, arguments)])
        status = pixveil.cli._run()
        return SimpleNamespace(status=status, said="".join(capsys.readouterr()))

    return run


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """A 96x64 clip of 25 frames at 10 a second, a picture of that size, and boxes for each."""
    folder = tmp_path_factory.mktemp("small")
    return SimpleNamespace(
        clip=write_clip(folder / "clip.mp4"),
        picture=write_picture(folder / "picture.png"),
        clip_boxes=write_boxes(folder / "clip.txt", frames=25),
        picture_boxes=write_boxes(folder / "picture.txt", frames=1),
    )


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
def damaged(protected, tmp_path):
    """The regions clip with one bit changed in the record of its 13th frame."""
    data = bytearray((protected / "regions.mkv").read_bytes())
    at = -1
    for _ in range(13):
        at = data.index(b"pxvR", at + 1)
    data[at + 100] ^= 1
    (path := tmp_path / "damaged.mkv").write_bytes(data)
    return path


def _run_media_script(name, *arguments):
    program("ffmpeg")
    script = shared(f"media/{name}")
    environment = {**os.environ, "PYTHON": sys.executable}
    subprocess.run(["bash", script, *arguments], env=environment, check=True, capture_output=True)


@pytest.fixture(scope="session")
def ordinary_files(tmp_path_factory):
    """The folder of awkward phone and recorder files."""
    folder = tmp_path_factory.mktemp("ordinary")
    _run_media_script("make-ordinary-files.sh", shared("data/pets09-s2l1/video.avi"), folder)
    return folder


@pytest.fixture(scope="session")
def failing_files(tmp_path_factory):
    """The folder of files that version 0.1.0 got wrong. Its script gives each right result."""
    program("exiftool")
    shared("data/pets09-s2l1/video.avi")
    folder = tmp_path_factory.mktemp("failing")
    _run_media_script("make-failing-files.sh", folder)
    return folder


@pytest.fixture(scope="session")
def tiny_files():
    return shared("models/yolov3-tiny.cfg"), shared("models/yolov3-tiny.weights")


@pytest.fixture(scope="session")
def tiny_path(tiny_files, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "tiny.onnx"
    import_darknet(*tiny_files, path)
    return path
