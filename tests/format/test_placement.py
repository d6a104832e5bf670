"""A file whose own parts were moved or repeated is altered, although no part has changed."""

import io
from itertools import permutations

import pytest
from PIL import Image

import pixveil
from footage import scene
from format.test_vectors import KEY, SEGMENT, VECTORS
from pixveil.media.containers import png
from support import run_cli


def mp4_boxes(data):
    while data:
        size = int.from_bytes(data[:4])
        size = int.from_bytes(data[8:16]) if size == 1 else size
        yield data[:size]
        data = data[size:]


def png_chunks(data):
    return [png.SIGNATURE, *(png.chunk(*chunk) for chunk in png.chunks(data)), png.END]


def rearranged(parts):
    """Every file in which one part is moved, repeated elsewhere or dropped."""
    for source, place in permutations(range(len(parts)), 2):
        others = parts[:source] + parts[source + 1 :]
        yield b"".join([*others[:place], parts[source], *others[place:]])
        yield b"".join([*parts[:place], parts[source], *parts[place:]])
    for source in range(len(parts)):
        yield b"".join(parts[:source] + parts[source + 1 :])


def assert_only_this_order_verifies(parts, path, identity):
    whole = b"".join(parts)
    for data in set(rearranged(parts)) - {whole}:
        path.write_bytes(data)
        with pytest.raises(pixveil.PixveilError):
            pixveil.verify(path, identity)
    path.write_bytes(whole)
    assert pixveil.verify(path, identity).frames


def test_a_header_copied_in_front_of_the_frames_is_an_alteration(tmp_path):
    boxes = list(mp4_boxes((VECTORS / "sealed.mp4").read_bytes()))
    header = next(box for box in boxes if b"pxvH" in box)
    boxes.insert([box[4:8] for box in boxes].index(b"mdat"), header)
    (tmp_path / "moved.mp4").write_bytes(b"".join(boxes))
    assert run_cli("verify", tmp_path / "moved.mp4", "-i", KEY).returncode == 4


@pytest.mark.parametrize(("name", "split"), [("sealed.mp4", mp4_boxes), ("sealed.png", png_chunks)])
def test_a_sealed_file_has_one_order(name, split, tmp_path):
    parts = list(split((VECTORS / name).read_bytes()))
    assert_only_this_order_verifies(parts, tmp_path / name, KEY)


def test_a_recorded_segment_has_one_order(tmp_path):
    parts = list(mp4_boxes(SEGMENT.read_bytes()))
    assert [part[4:8] for part in parts].count(b"moof") > 1
    assert_only_this_order_verifies(parts, tmp_path / SEGMENT.name, KEY)


@pytest.mark.parametrize("moved", [b"pvEN", b"iTXt"])
def test_a_chunk_moved_among_the_pixels_of_a_png_is_an_alteration(moved, key, tmp_path):
    source, path = tmp_path / "source.jpg", tmp_path / "protected.png"
    Image.fromarray(scene()).save(source, comment="Gate 4")
    pixveil.protect(source, path, key.public, mode="frames", keep_metadata="comment")
    chunks = png_chunks(path.read_bytes())
    chunk = chunks.pop([chunk[4:8] for chunk in chunks].index(moved))
    chunks.insert([chunk[4:8] for chunk in chunks].index(b"IDAT") + 1, chunk)
    path.write_bytes(b"".join(chunks))
    with pytest.raises(OSError):
        Image.open(io.BytesIO(path.read_bytes())).load()
    with pytest.raises(pixveil.DamagedFile):
        pixveil.verify(path, key.path)
