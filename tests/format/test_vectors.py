"""Files that a released pixveil wrote open for ever, and faulty ones fail as index.json says."""

import hashlib
import json
from pathlib import Path

import av
import cv2
import pytest

import pixveil
from format.surgery import flipped
from pixveil import errors
from pixveil.frame import Layout
from pixveil.media.pixel_formats import PACKED

VECTORS = Path(__file__).parent / "vectors"
KEY = VECTORS / "key.txt"
(SEGMENT,) = (VECTORS.parent / "recording").iterdir()
INDEX = json.loads((VECTORS / "index.json").read_text())
WHOLE = [name for name in INDEX if "sha256" in INDEX[name]]
FAULTY = [name for name in INDEX if "error" in INDEX[name]]


def revealed_digest(path, folder):
    target = pixveil.reveal(path, folder / f"revealed{path.suffix}", KEY, force=True).target
    facts = pixveil.inspect(path)
    if facts["mode"] == "sealed":
        data = target.read_bytes()
    elif facts["kind"] == "picture":
        data = cv2.imread(target, cv2.IMREAD_UNCHANGED).tobytes()
    else:
        layout = Layout[facts["samples"].upper()]
        row = facts["width"] * layout.channels * layout.dtype.itemsize
        with av.open(target) as video:
            planes = [f.reformat(format=PACKED[layout]).planes[0] for f in video.decode(video=0)]
        data = b"".join(bytes(p)[y * p.line_size :][:row] for p in planes for y in range(p.height))
    return hashlib.sha256(data).hexdigest()


def test_the_index_lists_every_vector():
    assert {path.name for path in VECTORS.iterdir()} == {*INDEX, "index.json", KEY.name}


@pytest.mark.parametrize("name", WHOLE)
def test_a_whole_file_opens(name, tmp_path):
    assert revealed_digest(VECTORS / name, tmp_path) == INDEX[name]["sha256"]


def test_a_recorded_segment_opens_and_its_blank_frames_count_as_nobody(tmp_path):
    summary = pixveil.reveal(SEGMENT, tmp_path / "original.mkv", KEY)
    assert (summary.frames, summary.people) == (10, 0)
    with av.open(summary.target) as video:
        assert [frame.width for frame in video.decode(video=0)] == [48] * 12


@pytest.mark.parametrize("name", FAULTY)
def test_a_faulty_file_is_refused(name, tmp_path):
    with pytest.raises(errors.PixveilError) as caught:
        pixveil.reveal(VECTORS / name, tmp_path / name, KEY)
    assert type(caught.value) is getattr(errors, INDEX[name]["error"])
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "name",
    [
        "regions-bgr8.png",
        "regions-bgr8.mkv",
        "frames-bgr8.mkv",
        "sealed.png",
        "sealed.jpg",
        "sealed.mp4",
    ],
)
def test_every_cut_and_a_flip_in_every_byte_is_refused_or_harmless(name, tmp_path):
    data, path = (VECTORS / name).read_bytes(), tmp_path / name
    secret = KEY.read_text().split()[-1]
    for length in range(len(data)):
        path.write_bytes(data[:length])
        with pytest.raises(errors.DamagedFile if length > 400 else errors.PixveilError):
            pixveil.verify(path, secret)
    for at in range(len(data)):
        path.write_bytes(flipped(data, at, at % 8))
        try:
            pixveil.verify(path, secret)
        except errors.DamagedFile:
            continue
        assert name.endswith(".mkv"), "only Matroska has bytes that nothing covers"
        assert revealed_digest(path, tmp_path) == INDEX[name]["sha256"]
