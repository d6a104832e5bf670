"""The regions document: what `detect` writes is what `protect` hides and `reveal` goes by."""

import json
import random

import numpy as np
import pytest

import pixveil
from footage import boxes_in, read_frames, write_clip, write_picture
from pixveil.detect import DetectSettings
from pixveil.detect.classes import bundled
from pixveil.errors import BadInput, Unsupported, UsageError
from pixveil.frame import Frame, Region
from pixveil.jobs import documents
from pixveil.keys.identities import load_identities
from pixveil.regions import document_file
from pixveil.regions.document import Clip, Document, Keyframe, MutedSpan, Person, Timeline, Track
from pixveil.regions.document_builder import ClipBuilder
from pixveil.review.find import write_regions
from pixveil.storage.unlock import unlock

GREY = 127


@pytest.fixture
def written(small, tmp_path):
    write_regions(small.clip, tmp_path / "regions.json", DetectSettings(boxes=small.clip_boxes))
    return tmp_path / "regions.json"


def hidden_in(path, key):
    with pixveil.Reader(path, key.path) as reader:
        return [set(frame.regions) for frame in reader]


def test_keyframes_give_back_every_region_exactly(tmp_path):
    chance, clip, given = random.Random(1), Clip('a {"frame": "b', 500, 500, []), []
    builder, x = ClipBuilder(clip), 0
    for index in range(300):
        x += 0 if index < 40 or 200 < index < 220 else 1 if index < 90 else chance.randrange(2)
        regions = {Region(x, 5, x + 20, 60, 3), Region(x // 2, 9, x + 9, 30, label="motion")}
        given.append({region for region in regions if index < 100 or chance.random() < 0.9})
        builder.add(Frame(np.zeros((1, 1, 1)), index, index, 1), list(given[-1]))
    document_file.save(Document([clip]), tmp_path / "d.json")
    assert document_file.load(tmp_path / "d.json") == Document([clip])
    timeline = Timeline(clip)
    for index in [*range(300), 7]:
        assert set(clip.regions(timeline.at(index))) == given[index]
    assert sum(k.frame < 90 for k in clip.tracks_of(3)[0].keyframes) < 8


@pytest.mark.parametrize("name", ["regions.mkv", "sealed.mp4"])
def test_protect_hides_what_detect_wrote(small, protected, written, key, tmp_path, name):
    assert written.stat().st_mode & 0o077 == 0
    summary = pixveil.protect(small.clip, tmp_path / name, key.public, regions=written)
    assert (summary.people, summary.model) == (2, "regions from regions.json")
    assert hidden_in(tmp_path / name, key) == hidden_in(protected / name, key)


def test_a_drawn_track_moves_evenly_between_its_keyframes(small, written, key, tmp_path):
    document = document_file.load(written)
    keyframes = [Keyframe(2, (0, 0, 10, 10)), Keyframe(6, (40, 2, 50, 12))]
    document.clips[0].people, document.clips[0].tracks = [Person(9)], [Track(1, keyframes, 9)]
    document_file.save(document, written, force=True)
    pixveil.protect(small.clip, tmp_path / "out.mkv", key.public, regions=written)
    hidden = hidden_in(tmp_path / "out.mkv", key)
    assert [number for number, regions in enumerate(hidden) if regions] == [2, 3, 4, 5, 6]
    assert hidden[3] == {Region(10, 0, 20, 11, 9)}


def test_another_source_is_refused(written, key, tmp_path):
    with pytest.raises(BadInput, match="has changed since"):
        pixveil.protect(write_clip(tmp_path / "clip.mp4", 24), None, key.public, regions=written)
    pixveil.protect(tmp_path / "clip.mp4", tmp_path / "p.mp4", key.public, boxes="/dev/null")
    with pytest.raises(BadInput, match="describes neither"):
        pixveil.reveal(tmp_path / "p.mp4", tmp_path / "o.mkv", key.path, regions=written, tracks=1)


def test_a_folder_has_a_clip_for_each_file(tiny_path, key, tmp_path):
    (tmp_path / "in/sub").mkdir(parents=True)
    files = [write_picture(tmp_path / "in/a.png"), tmp_path / "in/sub/b.jpg"]
    files[1].write_bytes(bundled("selftest.jpg"))
    settings, path = DetectSettings(str(tiny_path), preset="fast"), tmp_path / "all.json"
    write_regions(tmp_path / "in", path, settings, files=files)
    first, second = document_file.load(path).clips
    assert (first.name, second.name) == ("a.png", "sub/b.jpg")
    summary = pixveil.protect(files[1], tmp_path / "b.png", key.public, regions=path)
    assert summary.people == len(second.people) > 0


@pytest.mark.parametrize("name", ["regions.mkv", "sealed.mp4"])
def test_reveal_shows_whom_the_document_marks(small, protected, written, key, tmp_path, name):
    target = tmp_path / "out.mkv"
    with pytest.raises(UsageError, match="marks nobody"):
        pixveil.reveal(protected / name, target, key.path, regions=written)
    document = document_file.load(written)
    document.clips[0].people[1].disclosed = True
    document_file.save(document, written, force=True)
    assert pixveil.reveal(protected / name, target, key.path, regions=written).people == 1
    expected = np.array(read_frames(small.clip))
    for number, frame in enumerate(expected, 1):
        left, top, width, height = boxes_in(number)[0]
        frame[top : top + height + 1, left : left + width + 1] = GREY
    assert np.array_equal(read_frames(target), expected)


def test_that_of_a_protected_file_is_encrypted_for_that_file_alone(protected, key, tmp_path):
    identities, path = load_identities(key.path), tmp_path / "d.json"
    reader, other = (unlock(protected / n, identities) for n in ("sealed.mp4", "regions.mkv"))
    document = documents.document_of(reader)
    document.clips[0].people[0].name = "Ada Lovelace"
    document.clips[0].muted.append(MutedSpan(0.5, 1, "bleep"))
    with pytest.raises(ValueError, match="needs its key"):
        document_file.save(document, path)
    document_file.save(document, path, documents.document_key(reader.key))
    assert set(json.loads(path.read_text())) == {"pixveil_regions", "encrypted"}
    assert documents.load_clip(path, reader) == document.clips[0]
    with pytest.raises(BadInput, match="another protected file"):
        documents.load_clip(path, other)
    with pytest.raises(BadInput, match="is encrypted"):
        document_file.load(path)


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ('"pixveil_regions": 1', '"pixveil_regions": 2', Unsupported),
        ('"tracks"', '"trakcs"', BadInput),
        ('"frame": 0', '"frame": 99', BadInput),
        ('"frame": 0', '"frame": "0"', BadInput),
        ('"frame": 0', '"frame": NaN', BadInput),
        ('"box": [9, ', '"box": [90, ', BadInput),
        ('"box": [9, ', '"box": [', BadInput),
        ('"person": 1', '"person": 7', BadInput),
        ('"muted": []', '"muted": [{"start": 2, "end": 1}]', BadInput),
        ("]}", "]", BadInput),
    ],
)
def test_a_faulty_edit_is_refused(written, old, new, error):
    assert old in written.read_text()
    written.write_text(written.read_text().replace(old, new, 1))
    with pytest.raises(error, match=r"regions\.json"):
        document_file.load(written)
