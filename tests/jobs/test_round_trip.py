"""Whatever goes in comes back, and only the regions change."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pixveil
from footage import boxes_in, ffmpeg, read_frames, same_frames, write_clip
from pixveil import ciphers

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)


def covered(shape, boxes):
    """A box from a file gains a pixel at the right and bottom."""
    mask = np.zeros(shape[:2], bool)
    for left, top, width, height in boxes:
        mask[max(0, top) : max(0, top + height + 1), max(0, left) : max(0, left + width + 1)] = True
    return mask


def test_regions_become_noise_and_nothing_else_changes(small, key, tmp_path):
    summary = pixveil.protect(small.clip, tmp_path / "p.mkv", [key.public], boxes=small.clip_boxes)
    assert (summary.frames, summary.people, summary.mode) == (25, 2, "regions")
    noise = []
    pairs = zip(read_frames(small.clip), read_frames(summary.target), strict=True)
    for number, (plain, veiled) in enumerate(pairs, 1):
        inside = covered(plain.shape, boxes_in(number))
        assert np.array_equal((plain != veiled).any(axis=2), inside)
        noise.append(veiled[inside].ravel())
    counts = np.bincount(np.concatenate(noise))
    assert ((counts - counts.mean()) ** 2 / counts.mean()).sum() < 400  # chi-square, 255 degrees


@pytest.mark.parametrize("mode", ["regions", "frames"])
def test_equal_frames_and_equal_files_never_share_ciphertext(mode, small, key, tmp_path):
    still, boxes = tmp_path / "still.mkv", tmp_path / "boxes.txt"
    ffmpeg("-f", "lavfi", "-i", "color=gray:96x64:d=0.2:r=10", "-c:v", "ffv1", still)
    boxes.write_text("1,1,1,1,96,64\n2,1,1,1,96,64\n")
    frames = []
    for name in ("a.mkv", "b.mkv"):
        frames += read_frames(
            pixveil.protect(still, tmp_path / name, key.public, mode=mode, boxes=boxes).target
        )
    blocks = np.concatenate(frames).ravel().view(np.uint64)
    assert len(np.unique(blocks)) == len(blocks) == 4 * 96 * 64 * 3 // 8


@pytest.mark.parametrize("mode", ["regions", "frames", "sealed"])
@pytest.mark.parametrize("cipher", ciphers.CIPHERS)
def test_any_backend_reveals_what_another_protected(cipher, mode, small, key, tmp_path):
    backends = ciphers.backends()
    suffix = ".mp4" if mode == "sealed" else ".mkv"
    for first, second in zip(backends, backends[1:] + backends[:1], strict=True):
        protected, back = tmp_path / f"{first}{suffix}", tmp_path / f"{first}-back{suffix}"
        options = {"mode": mode, "cipher": cipher, "boxes": small.clip_boxes}
        assert (
            pixveil.protect(small.clip, protected, key.public, backend=first, **options).backend
            == first
        )
        assert pixveil.reveal(protected, back, key.path, backend=second).backend == second
        assert same_frames(read_frames(back), read_frames(small.clip))


def test_each_of_several_recipients_can_reveal(small, key, other_key, tmp_path):
    protected = tmp_path / "p.png"
    pixveil.protect(
        small.picture, protected, [key.public, other_key.public, key.public], mode="frames"
    )
    assert pixveil.inspect(protected)["key_slots"] == 2
    for number, holder in enumerate((key, other_key)):
        back = pixveil.reveal(protected, tmp_path / f"{number}.png", identity=holder.path).target
        assert same_frames(read_frames(back), read_frames(small.picture))


def test_a_remuxed_matroska_file_still_opens(small, key, tmp_path):
    pixveil.protect(small.clip, tmp_path / "p.mkv", key.public, boxes=small.clip_boxes)
    ffmpeg("-i", tmp_path / "p.mkv", "-c", "copy", "-map_metadata", -1, tmp_path / "copy.mkv")
    assert pixveil.verify(tmp_path / "copy.mkv", key.path).frames == 25


@seeded
@given(
    size=st.tuples(st.integers(3, 260), st.integers(1, 200)),
    channels=st.sampled_from([1, 3, 4]),
    dtype=st.sampled_from([np.uint8, np.uint16]),
    boxes=st.lists(
        st.tuples(*[st.integers(-9, 200)] * 2, *[st.integers(1, 260)] * 2), min_size=1, max_size=5
    ),
    mode=st.sampled_from(["regions", "frames", "sealed"]),
)
def test_any_picture_round_trips(size, channels, dtype, boxes, mode, key):
    # Boxes may overhang any edge, but a file whose centres lie outside is refused.
    boxes = [(x % size[0] - w // 2, y % size[1] - h // 2, w, h) for x, y, w, h in boxes]
    shape = size[1], size[0], channels
    pixels = np.random.default_rng(size).integers(0, np.iinfo(dtype).max, shape, dtype)
    with tempfile.TemporaryDirectory() as name:
        source, protected, back, mot = (
            Path(name) / n for n in ("s.png", "p.png", "b.png", "boxes")
        )
        cv2.imwrite(source, pixels)
        rows = "".join(f"1,1,{x + 1},{y + 1},{w},{h}\n" for x, y, w, h in boxes)
        mot.write_text("frame,id,left,top,width,height\n" + rows)
        pixveil.protect(source, protected, key.public, mode=mode, boxes=mot)
        pixveil.reveal(protected, back, key.path)
        assert np.array_equal(read_frames(back)[0].reshape(shape), pixels)
        inside = covered(shape, boxes)
        if mode != "frames" and inside.sum() > 10:
            shown = read_frames(protected)[0].reshape(shape)
            assert (shown != pixels)[inside].mean() > 0.8
            assert np.array_equal(shown[~inside], pixels[~inside])


@settings(seeded, max_examples=15)
@given(
    frames=st.integers(1, 70),
    size=st.tuples(st.integers(1, 30), st.integers(1, 30)),
    rate=st.sampled_from([1, 7, 30, 240]),
    name=st.sampled_from(["regions.mkv", "frames.mkv", "sealed.mp4"]),
)
def test_any_video_round_trips(frames, size, rate, name, key):
    with tempfile.TemporaryDirectory() as folder:
        source = write_clip(Path(folder) / "s.mp4", frames, (2 * size[0], 2 * size[1]), rate)
        protected, back = Path(folder) / name, Path(folder) / f"back-{name}"
        boxes = Path(folder) / "boxes.txt"
        rows = [f"{frame},1,1,1,{size[0]},{size[1]}\n" for frame in range(1, frames + 1)]
        boxes.write_text("frame,id,left,top,width,height\n" + "".join(rows))
        pixveil.protect(source, protected, key.public, mode=protected.stem, boxes=boxes)
        assert pixveil.reveal(protected, back, key.path).frames == frames
        assert same_frames(read_frames(back), read_frames(source))
