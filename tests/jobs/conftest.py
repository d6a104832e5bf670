import pytest

import pixveil
from footage import ffmpeg, write_clip
from jobs.material import write_recording


@pytest.fixture(autouse=True)
def log(tmp_path_factory, monkeypatch):
    """A disclosure log of the test's own."""
    path = tmp_path_factory.mktemp("log") / "log.jsonl"
    monkeypatch.setenv("PIXVEIL_LOG", str(path))
    return path


@pytest.fixture
def recording(key, tmp_path):
    flags = "frag_keyframe+empty_moov+default_base_moof+skip_trailer"
    clip = write_clip(tmp_path / "fragmented.mp4", movflags=flags)
    return write_recording(tmp_path / "recording", clip, key.public)


@pytest.fixture(scope="session")
def talking(small, key, tmp_path_factory):
    """A protected video with public sound and a public title."""
    folder = tmp_path_factory.mktemp("talking")
    sound = "-f", "lavfi", "-i", "sine=d=2.5", "-c:v", "copy", "-metadata", "title=Gate"
    ffmpeg("-i", small.clip, *sound, folder / "source.mp4")
    options = {"boxes": small.clip_boxes, "keep_sound": True, "keep_metadata": "title"}
    return pixveil.protect(folder / "source.mp4", folder / "p.mkv", key.public, **options).target
