"""Nothing but pixels is public unless asked for, and the rest comes back."""

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image, PngImagePlugin

import pixveil
from footage import ffmpeg, ffprobe, read_frames, same_frames, scene
from pixveil.errors import NotProtected

SECRETS = [b"ExamplePhone", b"12.3400", b"Camera 1", b"gps.mov", b"two_audio", b"cover_art"]


@pytest.fixture
def protect(key, small, tmp_path):
    def run(source, name, **options):
        return pixveil.protect(
            source, tmp_path / name, key.public, boxes=small.picture_boxes, **options
        )

    return run


@pytest.fixture
def round_trip(protect, key, tmp_path):
    def run(source, suffix=".mkv"):
        protected = protect(
            source, "protected" + (".png" if suffix in (".png", ".jpg") else ".mkv")
        )
        return pixveil.reveal(protected.target, tmp_path / f"back{suffix}", key.path).target

    return run


def packets(path, stream):
    return ffmpeg("-i", path, "-map", stream, "-c", "copy", "-copyinkf", "-f", "data", "-")


def sound(path):
    return np.frombuffer(ffmpeg("-i", path, "-map", "a:0", "-f", "s16le", "-"), "<i2")


@pytest.mark.parametrize("target", ["p.mkv", "p.mp4"])
@pytest.mark.parametrize("name", ["gps.mov", "two_audio_subtitles.mkv", "cover_art.mp4"])
def test_no_tag_name_or_source_byte_is_public(name, target, ordinary_files, protect):
    source = (ordinary_files / name).read_bytes()
    written = protect(ordinary_files / name, target).target.read_bytes()
    assert not [secret for secret in SECRETS if secret in written]
    assert not any(source[at : at + 32] in written for at in range(4000, len(source) - 4000, 1999))


def test_sound_and_subtitles_come_back_packet_for_packet(ordinary_files, round_trip):
    source = ordinary_files / "two_audio_subtitles.mkv"
    back = round_trip(source)
    for stream in ("a:0", "a:1", "s:0"):
        assert packets(back, stream) == packets(source, stream) != b""
    starts = [[s["start_time"] for s in ffprobe(path)["streams"]] for path in (source, back)]
    assert starts[0] == starts[1]


@pytest.mark.parametrize("suffix", [".mkv", ".mov"])
@pytest.mark.parametrize("name", ["audio_g711.avi", "audio_g711.mkv"])
def test_converted_sound_keeps_every_sample(name, suffix, ordinary_files, round_trip):
    assert np.array_equal(
        sound(round_trip(ordinary_files / name, suffix)), sound(ordinary_files / name)
    )


def test_sound_from_a_transport_stream_comes_back(ordinary_files, round_trip, tmp_path):
    ffmpeg("-i", ordinary_files / "audio_aac.mp4", "-c", "copy", tmp_path / "aac.ts")
    before, after = sound(tmp_path / "aac.ts"), sound(round_trip(tmp_path / "aac.ts"))
    assert len(before) == len(after) and np.abs(before.astype(int) - after).max() <= 2


def test_tags_chapters_and_mp4_subtitles_come_back(small, round_trip, tmp_path):
    (tmp_path / "text.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\n정문\n", "utf-8")
    chapter = "[CHAPTER]\nTIMEBASE=1/1000\nSTART=0\nEND=900\ntitle=Arrival\n"
    (tmp_path / "meta.txt").write_text(f";FFMETADATA1\ntitle=Gate\n{chapter}")
    inputs = "-i", small.clip, "-i", tmp_path / "text.srt", "-i", tmp_path / "meta.txt"
    ffmpeg(*inputs, "-map_metadata", 2, "-c:v", "copy", "-c:s", "mov_text", tmp_path / "all.mp4")
    back = round_trip(tmp_path / "all.mp4")
    probe = ffprobe(back)
    assert probe["format"]["tags"]["title"] == "Gate"
    assert [chapter["tags"]["title"] for chapter in probe["chapters"]] == ["Arrival"]
    assert "00:00:01,000 --> 00:00:02,000\n정문" in ffmpeg("-i", back, "-f", "srt", "-").decode()


def test_cover_art_comes_back(ordinary_files, round_trip):
    source = ordinary_files / "cover_art.mp4"
    assert packets(round_trip(source), "v:1") == packets(source, "v:1") != b""


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_exif_gps_and_thumbnail_come_back(suffix, ordinary_files, round_trip):
    source = Image.open(ordinary_files / "exif_rotated_thumb_gps.jpg")
    back = Image.open(round_trip(source.filename, suffix))
    gps = [image.getexif().get_ifd(ExifTags.IFD.GPSInfo) for image in (source, back)]
    assert gps[0] == gps[1] != {}
    assert back.info["exif"].endswith(source.info["exif"][200:])  # the thumbnail
    assert back.getexif()[ExifTags.Base.Orientation] == 1


@pytest.mark.parametrize("target", ["p.mp4", "p.mkv"])
@pytest.mark.parametrize("name", ["audio_aac.mp4", "audio_g711.avi", "two_audio_subtitles.mkv"])
def test_sound_can_be_kept_public(name, target, ordinary_files, protect, key):
    output = protect(ordinary_files / name, target, keep_sound=True).target
    probe = ffprobe(output)
    assert {stream["codec_type"] for stream in probe["streams"]} == {"video", "audio"}
    assert target == "p.mkv" or probe["streams"][1]["codec_name"] == "aac"
    samples, rate = sound(output), int(probe["streams"][1]["sample_rate"])
    assert len(samples) / rate == pytest.approx(2, abs=0.15)
    assert np.abs(np.fft.rfft(samples[:rate])).argmax() == 440
    assert pixveil.verify(output, key.path).frames == 20


def test_only_the_named_fields_are_kept_public(ordinary_files, protect, tmp_path):
    video = protect(ordinary_files / "gps.mov", "p.mp4", keep_metadata="creation_time,nonesuch")
    tags = ffprobe(video.target)["format"]["tags"]
    assert "2020-01-02" in tags["creation_time"] and not {"location", "make"} & set(tags)
    assert len(video.warnings) == 1
    photo = ordinary_files / "exif_rotated_thumb_gps.jpg"
    public = Image.open(protect(photo, "p.jpg", keep_metadata=["gps"]).target)
    assert list(public.getexif()) == [ExifTags.IFD.GPSInfo] and len(public.info["exif"]) < 200


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".mp4"])
def test_the_default_cover_does_not_depend_on_what_it_covers(suffix, small, tmp_path):
    shown = []
    for number, shade in enumerate((0, 255)):
        pixels = scene()
        pixels[8:48, 9:29] = shade
        cv2.imwrite(tmp_path / f"{number}.bmp", pixels)
        target = tmp_path / f"{number}{suffix}"
        pixveil.protect(
            tmp_path / f"{number}.bmp", target, boxes=small.picture_boxes, cover_only=True
        )
        shown.append(target.read_bytes())
    assert shown[0] == shown[1]
    with pytest.raises(NotProtected):
        pixveil.inspect(target)


@pytest.mark.parametrize("cover", ["blur", "mosaic"])
def test_blur_and_mosaic_scale_with_the_region_and_warn(cover, key, tmp_path):
    squares = (np.indices((800, 800)) // 40).sum(axis=0) % 2 * 255
    cv2.imwrite(tmp_path / "big.png", squares.astype(np.uint8))
    (tmp_path / "boxes.txt").write_text("1,1,1,1,800,800\n")
    options = {"mode": "sealed", "cover": cover, "boxes": tmp_path / "boxes.txt"}
    summary = pixveil.protect(tmp_path / "big.png", tmp_path / "p.png", key.public, **options)
    assert read_frames(summary.target)[0].std() < 10 and len(summary.warnings) == 1


def test_quality_changes_the_public_part_only(small, protect, key, tmp_path):
    low, high = (protect(small.clip, f"{q}.mp4", quality=q).target for q in (10, 100))
    assert low.stat().st_size < high.stat().st_size
    assert same_frames(
        read_frames(pixveil.reveal(low, tmp_path / "b.mp4", key.path).target),
        read_frames(small.clip),
    )


def test_a_playlist_cannot_pull_in_other_files(small, protect, tmp_path):
    (tmp_path / "list.mp4").write_text(f"ffconcat version 1.0\nfile {small.clip}\n")
    with pytest.raises(pixveil.errors.BadInput):
        protect(tmp_path / "list.mp4", "p.mp4")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.wmv", "-c:a wmav2"),
        ("a.mkv", "-c:a dca -strict -2"),
        ("a.webm", "-c:a libopus -deadline realtime"),
        ("a.ogv", "-c:a libvorbis"),
        ("a.ts", "-c:a ac3"),
        ("a.flv", "-c:a libmp3lame"),
        ("a.avi", "-c:a adpcm_ima_wav"),
        ("a.mov", "-c:a pcm_s16le -ac 16"),
    ],
)
def test_any_sound_reaches_every_output(name, options, small, protect, key, tmp_path):
    source = tmp_path / name
    ffmpeg("-i", small.clip, "-f", "lavfi", "-i", "sine=440:d=2.5", *options.split(), source)
    protected = protect(source, "p.mkv", keep_sound=True).target
    outputs = [protect(source, "p.mp4", keep_sound=True).target]
    outputs += [
        pixveil.reveal(protected, tmp_path / f"b.{end}", key.path).target
        for end in ("mkv", "mov", "mp4")
    ]
    for output in outputs:
        mono = ffmpeg("-i", output, "-af", "pan=mono|c0=c0+c2", "-ar", 8000, "-f", "s16le", "-")
        samples = np.frombuffer(mono, "<i2")
        assert len(samples) / 8000 == pytest.approx(2.5, abs=0.15)
        assert np.abs(np.fft.rfft(samples[4000:12000])).argmax() == 440


def test_sound_stays_with_the_frames_when_the_clock_restarts(ordinary_files, round_trip, tmp_path):
    half = ffmpeg("-i", ordinary_files / "audio_aac.mp4", "-c", "copy", "-f", "mpegts", "-")
    (tmp_path / "twice.ts").write_bytes(half + half)
    back = round_trip(tmp_path / "twice.ts")
    last = ffmpeg("-i", back, "-map", "a", "-c", "copy", "-f", "framecrc", "-").splitlines()[-1]
    assert int(last.split(b",")[2]) == pytest.approx(4000, abs=100)
    assert len(ffprobe(back)["frames"]) == 40


def test_public_sound_cannot_be_swapped(ordinary_files, protect, key, tmp_path):
    protected = protect(ordinary_files / "audio_g711.mkv", "p.mkv", keep_sound=True).target
    ffmpeg("-i", protected, "-c", "copy", tmp_path / "same.mkv")
    assert pixveil.verify(tmp_path / "same.mkv", key.path).frames == 20
    ffmpeg(
        "-i",
        protected,
        "-c:v",
        "copy",
        "-af",
        "volume=0",
        "-c:a",
        "pcm_s16le",
        tmp_path / "mute.mkv",
    )
    with pytest.raises(pixveil.DamagedFile):
        pixveil.verify(tmp_path / "mute.mkv", key.path)


@pytest.mark.parametrize("target", ["p.jpg", "p.png"])
def test_megabytes_of_metadata_come_back(target, protect, key, tmp_path):
    text = PngImagePlugin.PngInfo()
    text.add_text("Notes", "x" * 2_000_000, zip=True)
    Image.fromarray(scene()).save(tmp_path / "notes.png", pnginfo=text)
    back = pixveil.reveal(
        protect(tmp_path / "notes.png", target).target, tmp_path / "b.png", key.path
    ).target
    assert (
        back.read_bytes() == (tmp_path / "notes.png").read_bytes()
        or b"x" * 2_000_000 in back.read_bytes()
    )


def test_protecting_a_protected_file_says_what_is_dropped(small, protect):
    assert len(protect(protect(small.clip, "once.mp4").target, "twice.mkv").warnings) == 1
