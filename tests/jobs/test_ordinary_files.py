"""Files as people have them, with ffprobe, ffmpeg and Pillow as the judges."""

import io
import shutil
from fractions import Fraction

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

import pixveil
from footage import ffmpeg, ffprobe, frame_times, read_frames, same_frames, scene, write_boxes
from support import run_cli

VIDEOS = """animated.gif audio_aac.mp4 audio_g711.avi audio_g711.mkv av1.mp4 b_frames.avi bt709.mp4
cover_art.mp4 gps.mov grey.mp4 hevc.mp4 hevc_10bit_hlg.mov interlaced_start_1h.ts
mjpeg_full_range.avi non_square_pixels.mp4 odd_639x479.mp4 one_frame.mp4 plain.mp4 raw_stream.h264
resolution_change.ts rotated_90.mp4 size_640x360.mp4 trimmed_edit_list.mp4 truncated.ts
two_audio_subtitles.mkv vfr.mp4 vp9.webm""".split()  # noqa: SIM905
VIDEOS.append("주차장 카메라 1.mp4")
PICTURES = """UPPER_CASE.JPG cmyk.jpg exif_rotated_thumb_gps.jpg grey.jpg lossy.webp
motion_photo.jpg palette.png plain.jpg progressive.jpg really_jpeg.png rgb_16bit.png rgba.png
second_picture_mpo.jpg three_pages.tiff truncated.jpg""".split()  # noqa: SIM905
PICTURES.append("현관 사진 1.jpg")
UNREADABLE = ["empty.jpg", "empty.mp4", "no_moov.mp4"]

DAMAGED = {"truncated.ts", "truncated.jpg"}
TURNED = {"exif_rotated_thumb_gps.jpg"}  # Boxes on such a photo get a warning.
NOT_ALL_KEPT = {
    "resolution_change.ts",
    "cmyk.jpg",
    "motion_photo.jpg",
    "second_picture_mpo.jpg",
    "three_pages.tiff",
}
HARMLESS_TAGS = {"major_brand", "minor_version", "compatible_brands"}


@pytest.fixture
def protect(key, tmp_path):
    def run(source, name, **options):
        boxes = write_boxes(tmp_path / "boxes.txt", 1)
        return pixveil.protect(source, tmp_path / name, key.public, boxes=boxes, **options)

    return run


def reveal(summary, key, name):
    return pixveil.reveal(summary.target, summary.target.with_name(name), key.path).target


def first_upright_frame(path):
    data = ffmpeg(
        "-i", f"file:{path}", "-map", "0:v:0", "-frames:v", 1, "-c:v", "bmp", "-f", "rawvideo", "-"
    )
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)


def difference_outside_boxes(first, second):
    height, width = np.minimum(first.shape[:2], second.shape[:2])
    return np.abs(first[80:height, :width].astype(int) - second[80:height, :width]).mean()


def display_aspect(probe):
    video = probe["video"]
    ratio = Fraction(video.get("sample_aspect_ratio", "1:1").replace(":", "/")) or 1
    first = probe["frames"][0]
    aspect = ratio * first["width"] / first["height"]
    turned = any(side.get("rotation", 0) % 180 for side in video.get("side_data_list", []))
    return float(1 / aspect if turned else aspect)


def assert_same_video(source, output, time_tolerance):
    before, after = ffprobe(source), ffprobe(output)
    assert len(after["frames"]) == len(before["frames"])
    assert display_aspect(after) == pytest.approx(display_aspect(before), rel=0.004)
    expected = frame_times(before)
    if expected is None:
        expected = [
            n / Fraction(before["video"]["r_frame_rate"]) for n in range(len(after["frames"]))
        ]
    assert (
        max(abs(a - b) for a, b in zip(frame_times(after), expected, strict=True)) <= time_tolerance
    )
    assert difference_outside_boxes(first_upright_frame(source), first_upright_frame(output)) < 6
    return before, after


def test_the_lists_name_every_file(ordinary_files):
    assert {path.name for path in ordinary_files.iterdir()} == {*VIDEOS, *PICTURES, *UNREADABLE}


@pytest.mark.parametrize("name", VIDEOS)
def test_a_sealed_video_plays_like_its_source_and_returns_it(name, ordinary_files, protect, key):
    source = ordinary_files / name
    sealed = protect(source, "sealed.mp4")
    assert reveal(sealed, key, "back").read_bytes() == source.read_bytes()
    assert bool(sealed.warnings) == (name in DAMAGED)
    before, after = assert_same_video(source, sealed.target, 0)
    assert [(s["codec_name"], s["pix_fmt"]) for s in after["streams"]] == [("h264", "yuv420p")]
    assert set(after["format"]["tags"]) <= HARMLESS_TAGS
    assert "side_data_list" not in after["video"]
    if duration := before["video"].get("duration", before["format"].get("duration")):
        assert float(after["format"]["duration"]) == pytest.approx(float(duration), abs=0.03)
    if name in ("bt709.mp4", "hevc_10bit_hlg.mov"):
        for tag in ("color_space", "color_transfer", "color_primaries"):
            assert after["video"][tag] == before["video"][tag]


@pytest.mark.parametrize("name", VIDEOS)
def test_a_video_comes_back_from_regions_mode(name, ordinary_files, protect, key):
    source = ordinary_files / name
    protected = protect(source, "protected.mkv")
    assert bool(protected.warnings) == (name in DAMAGED | NOT_ALL_KEPT)
    assert [stream["codec_type"] for stream in ffprobe(protected.target)["streams"]] == ["video"]
    revealed = reveal(protected, key, "back.mkv")
    before, after = assert_same_video(source, revealed, Fraction(1, 2000))
    kinds = [[stream["codec_type"] for stream in probe["streams"]] for probe in (before, after)]
    assert kinds[0] == kinds[1]
    if "10bit" in name:
        assert (after["video"]["pix_fmt"], after["video"]["color_transfer"]) == (
            "gbrp16le",
            "arib-std-b67",
        )
    elif name not in ("resolution_change.ts", "truncated.ts", "av1.mp4"):
        assert same_frames(read_frames(source), read_frames(revealed))


@pytest.mark.parametrize("name", ["non_square_pixels.mp4", "hevc_10bit_hlg.mov", "odd_639x479.mp4"])
def test_frames_mode_keeps_what_regions_mode_keeps(name, ordinary_files, protect, key):
    outputs = [
        reveal(protect(ordinary_files / name, f"{mode}.mkv", mode=mode), key, f"{mode}-back.mkv")
        for mode in ("regions", "frames")
    ]
    first, second = (ffmpeg("-i", path, "-f", "framemd5", "-") for path in outputs)
    assert first == second


def upright_picture(path):
    data = path.read_bytes()
    image = Image.open(io.BytesIO(data + b"\xff\xd9" if path.name in DAMAGED else data))
    return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("name", PICTURES)
def test_a_sealed_picture_is_upright_and_bare_of_metadata(
    name, suffix, ordinary_files, protect, key
):
    source = ordinary_files / name
    sealed = protect(source, "sealed" + suffix, mode="sealed")
    assert reveal(sealed, key, "back").read_bytes() == source.read_bytes()
    assert bool(sealed.warnings) == (name in DAMAGED | TURNED)
    public = Image.open(sealed.target)
    assert not public.getexif() and getattr(public, "n_frames", 1) == 1
    assert not {"icc_profile", "xmp", "comment"} & set(public.info)
    shown, expected = np.asarray(public.convert("RGB")), upright_picture(source)
    assert shown.shape == expected.shape
    assert difference_outside_boxes(shown[:200], expected[:200]) < 12
    data, written = source.read_bytes(), sealed.target.read_bytes()
    assert not any(data[at : at + 48] in written for at in range(1000, len(data) - 48, 997))


@pytest.mark.parametrize("mode", ["regions", "frames"])
@pytest.mark.parametrize("name", PICTURES)
def test_a_picture_comes_back_from_the_lossless_modes(name, mode, ordinary_files, protect, key):
    source = ordinary_files / name
    protected = protect(source, "protected.png", mode=mode)
    turned = name in TURNED and mode == "regions"
    assert bool(protected.warnings) == (name in DAMAGED | NOT_ALL_KEPT or turned)
    assert not Image.open(protected.target).getexif()
    revealed = reveal(protected, key, "back.png")
    assert (
        difference_outside_boxes(upright_picture(revealed)[:200], upright_picture(source)[:200]) < 1
    )
    if name in ("rgb_16bit.png", "rgba.png", "palette.png", "grey.jpg", "plain.jpg"):
        assert same_frames(read_frames(source), read_frames(revealed))


@pytest.mark.parametrize("name", UNREADABLE)
def test_nothing_decodable_exits_1(name, ordinary_files, key, small, tmp_path):
    target = tmp_path / name
    arguments = "-o", target, "-r", key.public, "--boxes", small.picture_boxes
    assert run_cli("protect", ordinary_files / name, *arguments).returncode == 1
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("mpeg2.mpg", "-c:v mpeg2video -r 25"),
        ("mpeg4.avi", "-c:v mpeg4 -bf 2"),
        ("sorenson.flv", "-c:v flv"),
        ("theora.ogv", "-c:v libtheora"),
        ("windows.wmv", "-c:v wmv2"),
        ("prores.mov", "-c:v prores_ks"),
        ("bottom_up.avi", "-c:v rawvideo -pix_fmt bgr24"),
        ("alpha.mkv", "-c:v ffv1 -pix_fmt yuva420p"),
        ("grey16.nut", "-c:v ffv1 -pix_fmt gray16le"),
        ("raw.y4m", ""),
        ("raw.hevc", "-c:v libx265 -x265-params log-level=error"),
        ("raw.mjpeg", ""),
        ("ntsc.mp4", "-vf setpts=N*1001/30000/TB -r 30000/1001"),
        ("fragmented.mp4", "-movflags frag_keyframe+empty_moov"),
        ("counts_its_first_fragment.mp4", "-g 5 -movflags frag_keyframe"),
        ("animated.apng", ""),
    ],
)
def test_other_containers_and_codecs(name, options, small, protect, key, tmp_path):
    source = tmp_path / name
    ffmpeg("-i", small.clip, "-s", "160x128", *options.split(), source)
    count = len(ffprobe(source)["frames"])
    sealed, protected = protect(source, "sealed.mp4"), protect(source, "protected.mkv")
    assert sealed.warnings == protected.warnings == []
    assert reveal(sealed, key, "back").read_bytes() == source.read_bytes()
    for output in (sealed.target, reveal(protected, key, "back.mkv")):
        assert len(ffprobe(output)["frames"]) == count
        assert (
            difference_outside_boxes(first_upright_frame(source), first_upright_frame(output)) < 6
        )


def test_a_mov_gets_the_exact_time_base_back(small, protect, key, tmp_path):
    source = tmp_path / "ntsc.mp4"
    ffmpeg("-i", small.clip, "-vf", "setpts=N*1001/30000/TB", "-r", "30000/1001", source)
    protected = protect(source, "protected.mkv")
    assert pixveil.reveal(protected.target, tmp_path / "back.mkv", key.path).warnings
    revealed = reveal(protected, key, "back.mov")
    assert frame_times(ffprobe(revealed)) == frame_times(ffprobe(source))
    assert same_frames(read_frames(source), read_frames(revealed))


def test_a_change_of_size_is_noticed_where_opencv_decodes(ordinary_files, protect, tmp_path):
    source = tmp_path / "change.mkv"
    ffmpeg("-i", ordinary_files / "resolution_change.ts", "-c", "copy", source)
    summary = protect(source, "protected.mkv")
    assert (summary.frames, len(summary.warnings)) == (20, 1)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tiff", ".heic", ".avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_exif_orientation(orientation, suffix, protect, key, tmp_path):
    if suffix == ".heic":
        pytest.importorskip("pillow_heif").register_heif_opener()
    source, tags = tmp_path / f"turned{suffix}", Image.Exif()
    tags[0x112] = orientation
    Image.fromarray(scene()).save(source, exif=tags.tobytes())
    revealed = reveal(protect(source, "protected.png"), key, "back.png")
    assert np.array_equal(upright_picture(revealed), upright_picture(source))
    assert np.array_equal(np.asarray(Image.open(revealed)), upright_picture(source))


def test_the_pages_of_a_tiff_can_be_kept_as_a_video(ordinary_files, protect, key):
    source = ordinary_files / "three_pages.tiff"
    protected = protect(source, "pages.mkv")
    assert protected.warnings == []
    assert same_frames(read_frames(reveal(protected, key, "back.mkv")), cv2.imreadmulti(source)[1])


@pytest.mark.parametrize(
    "name", ["-dash.mp4", "frame%d.mp4", "a:b.MP4", "wrong.jpg", "caf\udce9.mp4"]
)
def test_awkward_names(name, small, key, tmp_path):
    shutil.copy(small.clip, tmp_path / name)
    options = "-r", key.public, "--boxes", small.clip_boxes
    assert (
        run_cli("protect", f"--output={name}.mkv", *options, "--", name, cwd=tmp_path).returncode
        == 0
    )
    pixveil.reveal(tmp_path / f"{name}.mkv", tmp_path / "back.mkv", key.path)
    assert same_frames(read_frames(small.clip), read_frames(tmp_path / "back.mkv"))


@pytest.mark.parametrize("target", ["p.mkv", "p.mp4"])
def test_a_pause_of_hours_is_kept(target, small, protect, tmp_path):
    source = tmp_path / "pause.mp4"
    pause = "setpts='PTS+gte(N,10)*14400/TB'"
    ffmpeg(
        "-i",
        small.clip,
        "-vf",
        pause,
        "-fps_mode",
        "passthrough",
        "-bf",
        0,
        "-video_track_timescale",
        90_000,
        source,
    )
    assert frame_times(ffprobe(protect(source, target).target)) == frame_times(ffprobe(source))


@pytest.mark.parametrize("suffix", [".mkv", ".mov"])
@pytest.mark.parametrize("pixel_format", ["gray", "rgba", "gray16be", "rgb48be", "rgba64be"])
def test_every_sample_of_a_deep_video_comes_back(
    pixel_format, suffix, small, protect, key, tmp_path
):
    source = tmp_path / "deep.mov"
    ffmpeg("-i", small.clip, "-frames:v", 3, "-c:v", "png", "-pix_fmt", pixel_format, source)
    back = reveal(protect(source, "p.mkv"), key, "back" + suffix)
    first, second = (
        ffmpeg("-i", p, "-pix_fmt", pixel_format, "-f", "rawvideo", "-") for p in (source, back)
    )
    assert first == second
