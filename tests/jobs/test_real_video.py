"""The main job as a user runs it. `.ci/versions` runs this on the oldest and newest libraries."""

import numpy as np
import pytest

from footage import ffmpeg, ffprobe, read_frames, same_frames
from support import ROOT, run_cli, shared

STREET = ROOT / "samples/street.mp4"
MODES = [("sealed", ".mp4"), ("regions", ".mkv"), ("frames", ".mkv")]


def succeed(*arguments):
    result = run_cli(*arguments)
    assert result.returncode == 0, result.stderr
    assert "Warning:" not in result.stderr  # Python's own, such as a library's deprecation.


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "tiny.onnx"
    darknet = shared("models/yolov3-tiny.cfg"), shared("models/yolov3-tiny.weights")
    succeed("models", "import", *darknet, "-o", path)
    return path


@pytest.mark.parametrize(("mode", "suffix"), MODES)
def test_a_street_is_covered_and_comes_back(mode, suffix, model, key, tmp_path):
    protected, back = tmp_path / f"protected{suffix}", tmp_path / f"back{suffix}"
    detection = [] if mode == "frames" else ["--model", model]
    succeed("protect", STREET, "-o", protected, "-r", key.public, "--mode", mode, *detection)
    succeed("reveal", protected, "-o", back, "-i", key.path)

    source = read_frames(STREET)
    for plain, public in zip(source, read_frames(protected), strict=True):
        changed = (np.abs(plain.astype(int) - public).max(axis=2) > 30).mean()
        if mode == "frames":
            assert changed > 0.9
        else:
            assert 0.01 < changed < 0.5
    if mode == "sealed":
        assert back.read_bytes() == STREET.read_bytes()
    else:
        assert same_frames(read_frames(back), source)


@pytest.mark.parametrize(("mode", "suffix"), MODES)
def test_tags_that_are_not_utf8_do_no_harm(mode, suffix, small, key, tmp_path):
    source, protected, back = tmp_path / "in.mkv", tmp_path / f"p{suffix}", tmp_path / "back.mkv"
    notes = tmp_path / "notes.txt"
    notes.write_text(";FFMETADATA1\ntitle=caf@@\n[CHAPTER]\nSTART=0\nEND=1000000\ntitle=caf@@\n")
    ffmpeg(
        *("-i", small.clip, "-f", "lavfi", "-i", "anullsrc=d=1", "-i", notes, "-map_metadata", 2),
        *("-c:v", "copy", "-c:a", "pcm_u8", "-attach", notes, "-write_crc32", 0),
        *("-metadata:s", "title=caf@@", "-metadata:s:t", "mimetype=text/plain"),
        *("-metadata:s:t", "filename=caf@@", source),
    )
    source.write_bytes(source.read_bytes().replace(b"caf@@", "cafés".encode("latin-1")))

    options = "--mode", mode, "--boxes", small.clip_boxes
    succeed("protect", source, "-o", protected, "-r", key.public, *options)
    succeed("reveal", protected, "-o", back, "-i", key.path)

    if mode == "sealed":
        assert back.read_bytes() == source.read_bytes()
    else:
        probe = ffprobe(back)
        video, sound, attachment = probe["streams"]
        titled = probe["format"], probe["chapters"][0], video, sound
        assert [part["tags"]["title"] for part in titled] == ["caf\ufffds"] * 4
        assert attachment["tags"]["filename"] == "caf\ufffds"
        assert same_frames(read_frames(back), read_frames(small.clip))
