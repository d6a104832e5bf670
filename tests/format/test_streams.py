"""Streams open for ever, and pixveil agrees with a reader that was written from the docs."""

import hashlib
import json
from pathlib import Path

import pytest

import pixveil
from format import independent_stream
from format.independent_reader import Invalid
from pixveil import errors
from streams import decoded, payloads

FOLDER = Path(__file__).parent / "stream"
KEY = FOLDER.parent / "vectors/key.txt"
SECRET = KEY.read_text().split()[-1]
INDEX = json.loads((FOLDER / "index.json").read_text())


def digest(packets):
    return hashlib.sha256(b"".join(packets)).hexdigest()


def test_the_index_lists_every_vector():
    assert {path.name for path in FOLDER.iterdir()} == {*INDEX, "index.json"}


@pytest.mark.parametrize("name", [name for name in INDEX if "sha256" in INDEX[name]])
def test_an_intact_piece_opens(name, tmp_path):
    groups, expected = independent_stream.read(FOLDER / name, SECRET), INDEX[name]
    assert [group.header.segment for group in groups] == expected["groups"]
    assert digest(packet for group in groups for packet in group.video) == expected["sha256"]
    summary = pixveil.reveal(FOLDER / name, tmp_path / "revealed.mkv", KEY)
    (span,) = summary.spans
    assert [*range(span.first_group, span.last_group + 1)] == expected["groups"]
    if name == "regions.mp4":
        assert all(frame[8:24, 8:16].std() > 40 for frame in decoded(summary.target))
    else:
        assert digest(payloads(summary.target)) == expected["sha256"]


@pytest.mark.parametrize("name", [name for name in INDEX if "error" in INDEX[name]])
def test_a_faulty_piece_is_refused(name, tmp_path):
    with pytest.raises(errors.PixveilError) as caught:
        pixveil.reveal(FOLDER / name, tmp_path / "revealed.mkv", KEY)
    assert type(caught.value) is getattr(errors, INDEX[name]["error"])
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(Invalid):
        independent_stream.read(FOLDER / name, SECRET)


def test_what_pixveil_writes_today_is_what_the_docs_describe(small, key, signer, tmp_path):
    options = {"mode": "stream", "boxes": small.clip_boxes, "sign": signer.path}
    path = pixveil.protect(small.clip, tmp_path / "stream.mp4", key.public, **options).target
    groups = independent_stream.read(path, key.path.read_text().split()[-1])
    assert [packet for group in groups for packet in group.video] == payloads(small.clip)
