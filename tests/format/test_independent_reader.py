"""What pixveil writes is what docs/format.md describes."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from PIL import Image

import pixveil
from footage import SIZE, boxes_in, ffmpeg, read_frames, same_frames, write_boxes, write_clip
from format.independent_reader import RUN_BYTES, SLICE_BYTES, SLICE_RUNS, Invalid, pipo, read

CIPHERS = ["pipo-128", "pipo-256"]
PIXEL_MODES = ["regions", "frames"]


def secret_of(key):
    return next(word for word in key.path.read_text().split() if word.startswith("AGE-SECRET-"))


@pytest.fixture
def protect(tmp_path, key):
    def run(source, suffix, boxes, recipients=(key.public,), **options):
        target = tmp_path / f"protected{suffix}"
        pixveil.protect(source, target, recipients=list(recipients), boxes=boxes, **options)
        return target.read_bytes()

    return run


@pytest.fixture
def recover(protect, key):
    return lambda *arguments, **options: read(protect(*arguments, **options), secret_of(key))


def write_noise(path, size, channels=3, sample=np.uint8):
    shape = size[1], size[0], channels
    pixels = np.random.default_rng(1).integers(0, np.iinfo(sample).max + 1, shape, sample)
    assert cv2.imwrite(str(path), pixels)
    return pixels


def write_corner_box(path, width, height):
    path.write_text(f"1,7,1,1,{width},{height},1,-1,-1,-1\n")
    return path


def assert_describes_the_clip(frames, count):
    """A box from a file gains a pixel at the right and bottom."""
    assert [frame.seconds for frame in frames] == [Fraction(index, 10) for index in range(count)]
    for number, frame in enumerate(frames, 1):
        assert frame.duration == Fraction(1, 10)
        assert frame.regions == [
            (left, top, left + width + 1, top + height + 1, track, "person")
            for track, (left, top, width, height) in enumerate(boxes_in(number), 1)
        ]


def test_the_readers_pipo_gives_the_designers_vector():
    """From Kim et al., ICISC 2020, which prints little-endian integers."""
    key = (0x6DC416DD_779428D2_7E1D20AD_2E152297).to_bytes(16, "little")
    block = np.frombuffer((0x098552F6_1E270026).to_bytes(8, "little"), np.uint8)
    assert pipo(key, block[None]).tobytes() == (0x6B6B2981_AD5D0327).to_bytes(8, "little")


@pytest.mark.parametrize("mode", PIXEL_MODES)
def test_video(recover, tmp_path, mode):
    clip = write_clip(tmp_path / "clip.mp4", frames=12)  # Frame 10 repeats the header.
    found = recover(clip, ".mkv", write_boxes(tmp_path / "boxes.txt", 12), mode=mode)
    assert (found.header.mode, found.header.kind) == (mode, "video")
    assert same_frames([frame.pixels for frame in found.frames], read_frames(clip))
    assert (found.source["name"], found.source["rate"]) == ("clip.mp4", [10, 1])
    if mode == "regions":
        assert_describes_the_clip(found.frames, 12)


@pytest.mark.parametrize("sample", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("mode", PIXEL_MODES)
def test_picture_of_each_layout(recover, small, tmp_path, mode, channels, sample):
    pixels = write_noise(tmp_path / "in.png", (95, 63), channels, sample)
    found = recover(tmp_path / "in.png", ".png", small.picture_boxes, mode=mode)
    assert found.header.kind == "picture"
    assert same_frames([frame.pixels for frame in found.frames], [pixels])


@pytest.mark.parametrize(
    ("channels", "sample"),
    [(1, np.uint8), (4, np.uint8), (1, np.uint16), (3, np.uint16), (4, np.uint16)],
)
@pytest.mark.parametrize("mode", PIXEL_MODES)
def test_video_of_each_layout(recover, tmp_path, mode, channels, sample):
    source = tmp_path / "in.mkv"
    pixels = write_noise(tmp_path / "in.png", (95, 63), channels, sample)
    ffmpeg("-loop", 1, "-i", tmp_path / "in.png", "-frames:v", 2, "-c:v", "ffv1", source)
    found = recover(source, ".mkv", write_boxes(tmp_path / "boxes.txt", 2), mode=mode)
    assert same_frames([frame.pixels for frame in found.frames], [pixels, pixels])


@pytest.mark.parametrize("cipher", CIPHERS)
@pytest.mark.parametrize("mode", PIXEL_MODES)
def test_picture_of_several_slices(recover, tmp_path, mode, cipher):
    pixels = write_noise(tmp_path / "in.png", (500, 400))
    assert pixels.nbytes > SLICE_BYTES and 2 * SLICE_RUNS * RUN_BYTES < 201 * 199 * 3
    boxes = write_corner_box(tmp_path / "boxes.txt", 201, 199)
    found = recover(tmp_path / "in.png", ".png", boxes, mode=mode, cipher=cipher)
    assert found.header.cipher == cipher
    assert np.array_equal(found.frames[0].pixels, pixels)


@pytest.mark.parametrize("length", [3, 95, 96, 191, 192, 49_152, 49_247, 49_248])
def test_runs_at_their_seams(recover, tmp_path, length):
    """In one row of grey, a pixel is a byte. A slice of runs is 49,152 bytes."""
    pixels = write_noise(tmp_path / "in.png", (length, 1), channels=1)
    found = recover(tmp_path / "in.png", ".png", write_corner_box(tmp_path / "box.txt", length, 1))
    assert [region[:4] for region in found.frames[0].regions] == [(0, 0, length, 1)]
    assert np.array_equal(found.frames[0].pixels, pixels)


@pytest.mark.parametrize("cipher", CIPHERS)
@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_sealed_picture_of_several_slices(recover, small, tmp_path, suffix, cipher):
    source = tmp_path / "in.png"
    write_noise(source, (700, 600))
    assert source.stat().st_size > 2 * SLICE_BYTES
    found = recover(source, suffix, small.picture_boxes, mode="sealed", cipher=cipher)
    assert found.original == source.read_bytes()
    assert found.source["size"] == source.stat().st_size
    assert [len(frame.regions) for frame in found.frames] == [2]


@pytest.mark.parametrize("cipher", CIPHERS)
def test_sealed_video(recover, small, cipher):
    found = recover(small.clip, ".mp4", small.clip_boxes, cipher=cipher)
    assert found.original == small.clip.read_bytes()
    assert found.header.shape[:2] == SIZE[::-1]
    assert_describes_the_clip(found.frames, 25)


@pytest.mark.parametrize("keep_sound", [False, True])
def test_sound_and_tags(recover, small, tmp_path, keep_sound):
    source = tmp_path / "in.mkv"
    sound = "-f", "lavfi", "-i", "sine=d=2:r=8000", "-c:a", "pcm_s16le"
    ffmpeg("-i", small.clip, *sound, "-c:v", "copy", "-metadata", "title=현관", source)
    found = recover(source, ".mkv", small.clip_boxes, mode="frames", keep_sound=keep_sound)
    with av.open(str(source)) as container:
        packets = [(0, p.pts * p.time_base, bytes(p)) for p in container.demux(audio=0) if p.size]
    assert found.packets == packets
    assert found.source["tags"]["title"] == "현관"
    assert found.source["public_sound"] == [0] * keep_sound
    assert found.blobs["tracks"].startswith(b"\x1a\x45\xdf\xa3")


def test_exif_is_kept_with_the_picture_upright(recover, small, tmp_path):
    exif = Image.Exif()
    exif.update({0x010F: "Maker", 0x0112: 6})
    Image.open(small.picture).save(tmp_path / "in.jpg", exif=exif)
    found = recover(tmp_path / "in.jpg", ".png", small.picture_boxes)
    assert found.frames[0].pixels.shape[:2] == SIZE
    assert found.blobs["exif"][:2] in (b"II", b"MM")
    exif = Image.Exif()
    exif.load(found.blobs["exif"])
    assert dict(exif) == {0x010F: "Maker", 0x0112: 1}


def test_each_recipient_has_a_slot(protect, small, key, other_key):
    data = protect(small.picture, ".jpg", small.picture_boxes, [other_key.public, key.public])
    for holder in (key, other_key):
        assert read(data, secret_of(holder)).original == small.picture.read_bytes()


@pytest.mark.parametrize("offset", [100, -100], ids=["public", "record"])
def test_the_reader_notices_a_change(protect, small, key, offset):
    data = bytearray(protect(small.picture, ".jpg", small.picture_boxes))
    data[offset] ^= 1
    with pytest.raises(Invalid):
        read(bytes(data), secret_of(key))
