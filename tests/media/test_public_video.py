"""The covered picture of a video, with ffmpeg as the judge."""

import cv2
import numpy as np
import pytest

import pixveil
from footage import ffmpeg, scene
from pixveil.media.source import open_source

WIDTH, HEIGHT = 96, 64
LOSSLESS = "-c:v", "ffv1"


def cover(source, box, **options):
    """`box` is (left, top, width, height), in every frame."""
    left, top, width, height = box
    boxes, target = source.with_suffix(".txt"), source.with_suffix(".covered.mp4")
    boxes.write_text(
        "".join(f"{n},1,{left + 1},{top + 1},{width},{height}\n" for n in range(1, 21))
    )
    return pixveil.protect(source, target, boxes=boxes, cover_only=True, **options).target


def samples(path, *options):
    data = ffmpeg("-i", path, *options, "-pix_fmt", "yuv420p", "-f", "rawvideo", "-")
    return np.frombuffer(data, np.uint8).astype(float)


def psnr(first, second):
    return 10 * np.log10(255**2 / np.mean((first - second) ** 2))


@pytest.mark.parametrize(
    ("pixel_format", "quality"),
    [
        ("yuv420p", 80),
        ("yuv420p", 100),
        ("yuvj420p", 100),
        ("yuv422p", 100),
        ("yuv420p10le", 100),
        ("gray", 100),
        ("bgr24", 100),
    ],
)
def test_it_is_as_good_as_ffmpeg_makes_it(pixel_format, quality, tmp_path):
    source, theirs = tmp_path / "source.mkv", tmp_path / "ffmpeg.mp4"
    codec = "libx264rgb" if pixel_format == "bgr24" else "libx264"
    pattern = "-f", "lavfi", "-i", "mandelbrot=s=320x240:r=10", "-frames:v", 20
    ffmpeg(*pattern, "-pix_fmt", pixel_format, "-c:v", codec, "-preset", "ultrafast", source)
    x264 = "-preset", "veryfast", "-crf", f"{51 - quality / 3:.1f}", "-bf", 0, "-g", 20
    ffmpeg("-i", source, *x264, "-pix_fmt", "yuv420p", theirs)
    ours = cover(source, (0, 0, 4, 4), quality=quality)
    below_the_box = "-vf", "format=yuv420p,crop=320:224:0:16"
    original, ours, theirs = (samples(path, *below_the_box) for path in (source, ours, theirs))
    assert psnr(ours, original) > psnr(theirs, original) - 0.3
    assert ours.mean() == pytest.approx(theirs.mean(), abs=0.2)


def write_yuv(path, planes, pixel_format, *options):
    raw = path.with_suffix(".yuv")
    raw.write_bytes(b"".join(plane.tobytes() for plane in planes))
    size = "{1}x{0}".format(*planes[0].shape)
    ffmpeg("-f", "rawvideo", "-pix_fmt", pixel_format, "-s", size, "-i", raw, *options, path)
    return path


@pytest.mark.parametrize(
    ("pixel_format", "step_x", "step_y", "turns", "interlaced"),
    [
        ("yuv420p", 2, 2, 0, False),
        ("yuv420p", 2, 2, 1, False),
        ("yuv420p", 2, 2, 2, False),
        ("yuv420p", 2, 2, 0, True),
        ("yuv422p", 2, 1, 1, False),
        ("yuv411p", 4, 1, 0, False),
        ("yuv444p", 1, 1, 0, False),
    ],
)
def test_a_fill_tells_nothing_of_any_sample_that_it_touches(
    pixel_format, step_x, step_y, turns, interlaced, tmp_path
):
    """Two odd-sized sources that differ only in those samples give the same file."""
    rows, columns = np.indices((HEIGHT - 1, WIDTH - 1))
    under = np.s_[14:33, 11:31]
    hidden_rows, hidden_columns = np.rot90(rows, turns)[under], np.rot90(columns, turns)[under]
    chroma_rows = hidden_rows // 4 * 2 + hidden_rows % 2 if interlaced else hidden_rows // step_y
    written = []
    for secret in (30, 220):
        luma = scene()[:-1, :-1, 0].copy()
        chroma = scene()[:-1:step_y, :-1:step_x, 1].copy()
        luma[hidden_rows, hidden_columns] = secret
        chroma[chroma_rows, hidden_columns // step_x] = secret
        options = [*LOSSLESS, "-vf", "setfield=tff"] if interlaced else LOSSLESS
        stored = write_yuv(
            tmp_path / f"{secret}.mov", [luma, chroma, chroma], pixel_format, *options
        )
        source = turned(stored, turns)
        written.append(cover(source, (11, 14, 20, 19), quality=100).read_bytes())
    assert written[0] == written[1]


def turned(path, turns):
    """Sets the track's display matrix to so many quarter turns anticlockwise."""
    data = bytearray(path.read_bytes())
    cos, sin = [(1, 0), (0, 1), (-1, 0)][turns]
    at = data.rindex(b"tkhd") + 44
    data[at : at + 20] = (np.array([cos, -sin, 0, sin, cos]) << 16).astype(">i4").tobytes()
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("kind", ["fill", "blur", "mosaic"])
@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuvj422p", "yuv420p10le"])
def test_a_cover_removes_detail_and_spoils_no_later_frame(kind, pixel_format, small, tmp_path):
    """Only the first frame has a box, and the decoder predicts the others from that frame."""
    source, boxes = tmp_path / "source.mp4", tmp_path / "boxes.txt"
    ffmpeg("-i", small.clip, "-frames:v", 4, "-pix_fmt", pixel_format, "-bf", 0, source)
    boxes.write_text(f"1,1,1,1,{WIDTH},{HEIGHT}\n")
    target = tmp_path / "covered.mp4"
    pixveil.protect(source, target, boxes=boxes, cover_only=True, cover=kind, quality=100)
    before, after = (samples(path).reshape(4, -1) for path in (source, target))
    assert psnr(before[0], after[0]) < 25
    assert psnr(before[3], after[3]) > 35
    luma = after[0, : WIDTH * HEIGHT]
    if kind == "fill":
        assert luma == pytest.approx(125, abs=1)
        assert after[0, luma.size :] == pytest.approx(128, abs=1)
    else:
        assert np.corrcoef(luma, before[0, : luma.size])[0, 1] > 0.3


@pytest.mark.parametrize(
    "options",
    ["-pix_fmt yuv420p", "-pix_fmt yuvj422p", "-pix_fmt yuv420p10le", "-colorspace bt709"],
)
def test_a_small_copy_from_the_planes_has_the_right_colours(options, tmp_path):
    path, size = tmp_path / "bars.mp4", (80, 60)
    ffmpeg("-f", "lavfi", "-i", "smptebars=s=320x240", "-frames:v", 1, *options.split(), path)
    exact = "-sws_flags", "accurate_rnd+full_chroma_int", "-pix_fmt", "bgr24"
    whole = np.frombuffer(ffmpeg("-i", path, *exact, "-f", "rawvideo", "-"), np.uint8)
    expected = cv2.resize(whole.reshape(240, 320, 3), size, interpolation=cv2.INTER_AREA)
    source = open_source(path, video=True, opencv=False)
    (frame,) = source.frames()
    source.close()
    assert np.abs(frame.small_bgr(size).astype(int) - expected).mean() < 1.5
    assert frame.planes is not None


def test_the_fast_preset_takes_less_trouble_and_still_looks_right(tmp_path):
    source = tmp_path / "source.mkv"
    ffmpeg("-f", "lavfi", "-i", "mandelbrot=s=320x240:r=10", "-frames:v", 20, *LOSSLESS, source)
    quick = cover(source, (0, 0, 4, 4), preset="fast")
    assert b" subme=0 " in quick.read_bytes()  # x264 writes its settings into the stream.
    assert psnr(samples(quick), samples(source)) > 33
