"""Edits, crops and vendors' data in videos, with ffmpeg and ffprobe as the judges."""

import struct
import zlib
from fractions import Fraction

import numpy as np
import pytest

import pixveil
from footage import ffmpeg, ffprobe, frame_times, read_frames, write_boxes
from pixveil.errors import BadInput

RATE = 48_000
# A 2000 Hz tone from 1 s to 2 s stands for words to be cut out. The rest is 440 Hz.
TALK = f"aevalsrc='sin(2*PI*t*if(gte(t,1)*lt(t,2),2000,440))/2':s={RATE}"
HOLDERS = {b"moov": 0, b"trak": 0, b"edts": 0, b"mdia": 0, b"minf": 0, b"stbl": 0}
HOLDERS |= {b"stsd": 8, b"avc1": 78}
OUTPUTS = {
    "sealed": ("out.mp4", {}),
    "cover-only": ("out.mp4", {"cover_only": True}),
    "regions": ("out.mkv", {}),
    "frames": ("out.mkv", {"mode": "frames"}),
}


@pytest.fixture
def protect(key, tmp_path):
    def run(source, output, **options):
        name, chosen = OUTPUTS[output]
        recipient = None if output == "cover-only" else key.public
        boxes = write_boxes(tmp_path / "boxes.txt", 1)
        return pixveil.protect(source, tmp_path / name, recipient, boxes=boxes, **chosen, **options)

    return run


def box(kind, body):
    return struct.pack(">I4s", len(body) + 8, kind) + body


def rewritten(data, change):
    """An MP4 whose index comes last, with change(kind, body) applied to each box."""
    result = b""
    while data:
        size, kind = struct.unpack_from(">I4s", data)
        body, data = data[8:size], data[size:]
        if kind in HOLDERS:
            body = body[: HOLDERS[kind]] + rewritten(body[HOLDERS[kind] :], change)
        result += box(kind, change(kind, body))
    return result


def with_box(source, target, parent, added):
    data = rewritten(
        source.read_bytes(), lambda kind, body: body + added if kind == parent else body
    )
    target.write_bytes(data)
    return target


def talk(path, codec="aac", *options):
    inputs = "-f", "lavfi", "-i", "testsrc=s=96x64:r=10", "-f", "lavfi", "-i", TALK
    video = "-pix_fmt", "yuv420p", "-g", 10, "-bf", 0
    ffmpeg(*inputs, "-t", 4, *video, "-c:a", codec, *options, path)
    return path


def edit(path, picture, sound):
    """Makes each track play these (start, end) seconds. (None, seconds) is a pause."""
    tracks = iter([(picture, 10_240), (sound, RATE)])

    def change(kind, body):
        if kind != b"elst":
            return body
        (spans, rate), delay = next(tracks), int.from_bytes(body[12:16])
        rows = [
            (
                round(1000 * (end - (start or 0))),
                -1 if start is None else round(start * rate) + delay,
            )
            for start, end in spans
        ]
        table = b"".join(struct.pack(">Iii", *row, 1 << 16) for row in rows)
        return struct.pack(">II", 0, len(rows)) + table

    path.write_bytes(rewritten(path.read_bytes(), change))
    return path


def samples(path, *input_options):
    output = "-map", "0:a", "-ar", RATE, "-ac", 1, "-f", "f32le", "-"
    return np.frombuffer(ffmpeg(*input_options, "-i", path, *output), np.float32)


def tone_level(path):
    """The 2000 Hz tone's greatest amplitude in any 10 ms of any packet, played or not."""
    options = ["-ignore_editlist", 1] if path.suffix != ".mkv" else []
    sound = samples(path, "-flags2", "skip_manual", *options)
    window = np.hanning(480)
    probe = window * np.exp(2j * np.pi * 2000 * np.arange(480) / RATE)
    return 2 * np.abs(np.convolve(sound, probe)).max() / window.sum()


def sound_packets(path):
    return ffmpeg("-i", path, "-map", "0:a", "-c", "copy", "-f", "data", "-")


def one_warning(summary, *words):
    return sum(all(word in warning for word in words) for warning in summary.warnings) == 1


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize(("name", "seconds"), [("trimmed_start.mp4", 2), ("trimmed_middle.mp4", 3)])
def test_trimmed_footage_publishes_no_cut_sound(name, seconds, output, failing_files, protect, key):
    assert tone_level(failing_files / name) > 0.4
    summary = protect(failing_files / name, output, keep_sound=True)
    assert tone_level(summary.target) < 0.02
    assert len(samples(summary.target)) / RATE == pytest.approx(seconds, abs=0.025)
    assert float(ffprobe(summary.target)["format"]["duration"]) == pytest.approx(seconds, abs=0.025)
    assert summary.frames == 10 * seconds
    assert one_warning(summary, "edit list", "sealed") == (output in ("regions", "frames"))
    if output != "cover-only":
        pixveil.verify(summary.target, key.path)


EDITS = {
    "start": ([(2, 4)], [(2, 4)]),
    "end": ([(0, 1)], [(0, 1)]),
    "several": ([(0.2, 1), (2, 2.5), (3.3, 4)],) * 2,
    "reordered": ([(2, 4), (0, 1)],) * 2,
    "sound muted": ([(0, 4)], [(0, 1), (None, 1), (2, 4)]),
    "sound shortened": ([(0, 4)], [(2, 4)]),
}


@pytest.mark.parametrize("output", ["sealed", "regions"])
@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "aac"), ("a.mov", "pcm_s16le")])
@pytest.mark.parametrize("kind", EDITS)
def test_public_sound_is_what_the_edits_play(kind, name, codec, output, protect, tmp_path):
    source, (picture, sound) = talk(tmp_path / name, codec), EDITS[kind]
    whole = samples(source)
    expected = np.concatenate(
        [
            np.zeros(end * RATE)
            if start is None
            else whole[round(start * RATE) : round(end * RATE)]
            for start, end in sound
        ]
    )
    summary = protect(edit(source, picture, sound), output, keep_sound=True)
    assert summary.frames == round(10 * sum(end - start for start, end in picture))
    assert frame_times(ffprobe(summary.target)) == [Fraction(n, 10) for n in range(summary.frames)]
    assert tone_level(summary.target) < 0.05
    public = samples(summary.target)
    assert 0 <= len(public) - len(expected) < (1024 if output == "sealed" else 1)
    errors = np.sqrt(np.mean((public[: len(expected)] - expected).reshape(-1, 480) ** 2, axis=1))
    if output == "sealed":  # AAC rings at each jump. A shift by one sample gives 0.02 throughout.
        assert np.quantile(errors, 0.9) < 0.015
    else:
        assert errors.max() < 0.005


@pytest.mark.parametrize("span", [(1.99, 3), (0, 1.01)])
def test_a_cut_within_the_first_or_last_packet_is_obeyed(span, protect, tmp_path):
    source = tmp_path / "short.mov"
    whole = talk(tmp_path / "a.mov", "pcm_s16le")
    ffmpeg("-i", whole, "-ss", span[0], "-to", span[1], "-bf", 0, "-c:a", "aac", source)
    kept = (0.01, 1.01) if span[0] else (0, 1)
    assert tone_level(edit(source, [(0, 1)], [kept])) > 0.3
    assert tone_level(protect(source, "sealed", keep_sound=True).target) < 0.05


def test_edited_sound_survives_rekey_and_reveal(protect, key, other_key, tmp_path):
    source = edit(talk(tmp_path / "a.mp4"), *EDITS["several"])
    protected = protect(source, "regions", keep_sound=True).target
    pixveil.rekey(protected, tmp_path / "new.mkv", other_key.public, key.path)
    pixveil.reveal(tmp_path / "new.mkv", tmp_path / "back.mkv", other_key.path)
    assert len(samples(tmp_path / "back.mkv")) == 2 * RATE
    assert np.array_equal(samples(tmp_path / "back.mkv"), samples(protected))


@pytest.mark.parametrize(
    ("codec", "options"),
    [
        ("aac", ""),
        ("aac", "-ar 8000 -ac 2"),
        ("aac", "-af asetpts=PTS+0.5/TB"),
        ("aac", "-movflags frag_keyframe+delay_moov"),
        ("libmp3lame", ""),
        ("libopus", ""),
        ("ac3", ""),
        ("alac", ""),
    ],
)
def test_unedited_sound_is_copied(codec, options, protect, tmp_path):
    source = talk(tmp_path / "a.mp4", codec, *options.split())
    summary = protect(source, "regions", keep_sound=True)
    assert summary.warnings == []
    assert sound_packets(summary.target) == sound_packets(source)


def test_sound_stays_private_if_its_edits_cannot_be_read(protect, tmp_path):
    source = edit(talk(tmp_path / "a.mov"), *EDITS["start"])
    data = source.read_bytes()
    at = data.rindex(b"moov") - 4
    packed = box(b"cmvd", len(data[at:]).to_bytes(4) + zlib.compress(data[at:]))
    source.write_bytes(data[:at] + box(b"moov", box(b"cmov", box(b"dcom", b"zlib") + packed)))
    with pytest.raises(BadInput, match="edit list"):
        protect(source, "sealed", keep_sound=True)
    assert protect(source, "sealed").frames == 20


def with_elements(source, target, marker, length, elements):
    """A Matroska file with `length` bytes from `marker` on replaced, and padded with a Void."""
    data = source.read_bytes()
    at, spare = data.index(marker), length - len(elements)
    void = bytes([0xEC, 0x80 + spare - 2]) + bytes(spare - 2) if spare else b""
    target.write_bytes(data[:at] + elements + void + data[at + length :])
    return target


def test_sound_that_a_codec_delay_cuts_is_not_published(protect, tmp_path):
    whole = talk(tmp_path / "a.mkv", "libopus", "-write_crc32", 0)
    # CodecDelay and SeekPreRoll make room for a longer CodecDelay, in nanoseconds.
    delay = b"\x56\xaa\x84" + (2_100_000_000).to_bytes(4)
    source = with_elements(whole, tmp_path / "b.mkv", b"\x56\xaa\x83", 13, delay)
    assert tone_level(protect(source, "regions", keep_sound=True).target) < 0.02


def test_ordered_chapters_keep_the_sound_private(protect, tmp_path):
    chapters = tmp_path / "chapters.txt"
    chapters.write_text(";FFMETADATA1\n[CHAPTER]\nTIMEBASE=1/1\nSTART=2\nEND=4\n")
    plain = tmp_path / "b.mkv"
    ffmpeg("-i", talk(tmp_path / "a.mkv"), "-i", chapters, "-c", "copy", "-write_crc32", 0, plain)
    source = with_elements(plain, tmp_path / "c.mkv", b"\x45\xdb\x81", 4, b"\x45\xdd\x81\x01")
    with pytest.raises(BadInput, match="ordered chapters"):
        protect(source, "sealed", keep_sound=True)
    assert one_warning(protect(source, "sealed"), "ordered chapters")


def cropped(kind, clip, folder):
    """`clip` with only x 8 to 56 and y 20 to 52 shown."""
    if kind == "mp4":
        clap = box(b"clap", struct.pack(">8i", 48, 1, 32, 1, -16, 1, 4, 1))
        return with_box(clip, folder / "a.mp4", b"avc1", clap)
    # The Colour element, whose 4 children take 16 bytes, makes room.
    colour = "-colorspace", 1, "-color_primaries", 1, "-color_trc", 1, "-color_range", 1
    ffmpeg("-i", clip, "-c", "copy", *colour, "-write_crc32", 0, folder / "b.mkv")
    data = (folder / "b.mkv").read_bytes()
    length = 3 + data[data.index(b"\x55\xb0") + 2] - 0x80
    sides = bytes.fromhex("54cc8108 54bb8114 54dd8128 54aa810c")
    return with_elements(folder / "b.mkv", folder / "a.mkv", b"\x55\xb0", length, sides)


@pytest.mark.parametrize("output", ["sealed", "cover-only"])
@pytest.mark.parametrize("kind", ["mp4", "mkv"])
def test_the_public_video_is_cropped(kind, output, small, protect, tmp_path):
    summary = protect(cropped(kind, small.clip, tmp_path), output)
    shown, whole = read_frames(summary.target)[-1], read_frames(small.clip)[-1]
    assert shown.shape == (32, 48, 3)
    assert np.abs(shown.astype(int) - whole[20:52, 8:56]).mean() < 12
    assert one_warning(summary, "crop", "48x32", "boxes")


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_crop_turns_with_the_picture(degrees, small, protect, tmp_path):
    turned = tmp_path / "turned.mp4"
    ffmpeg("-i", small.clip, "-c", "copy", "-metadata:s:v", f"rotate={degrees}", turned)
    if not (sides := ffprobe(turned)["video"].get("side_data_list")):
        ffmpeg("-display_rotation", degrees, "-i", small.clip, "-c", "copy", turned)
        sides = ffprobe(turned)["video"]["side_data_list"]
    shown = read_frames(protect(cropped("mp4", turned, tmp_path), "sealed").target)[-1]
    expected = np.rot90(read_frames(small.clip)[-1][20:52, 8:56], sides[0]["rotation"] // 90)
    assert np.abs(shown.astype(int) - expected).mean() < 12


def test_a_cropped_original_is_still_disclosed_whole(small, protect, key, tmp_path):
    sealed = protect(cropped("mp4", small.clip, tmp_path), "sealed").target
    pixveil.reveal(sealed, tmp_path / "one.mkv", key.path, tracks=[1])
    shown, whole = read_frames(tmp_path / "one.mkv")[-1], read_frames(small.clip)[-1]
    assert np.abs(shown.astype(int) - whole).mean() < 2


def test_regions_mode_names_the_crop(failing_files, protect):
    summary = protect(failing_files / "clean_aperture.mp4", "regions")
    assert one_warning(summary, "crop", "384x288", "sealed")


@pytest.mark.parametrize("output", OUTPUTS)
def test_360_degree_tags_get_a_warning(output, small, protect, tmp_path):
    projection = box(b"proj", box(b"prhd", bytes(16)) + box(b"equi", bytes(20)))
    tags = box(b"st3d", bytes(4) + b"\1") + box(b"sv3d", box(b"svhd", bytes(5)) + projection)
    source = with_box(small.clip, tmp_path / "a.mp4", b"avc1", tags)
    assert len(ffprobe(source)["video"]["side_data_list"]) == 2
    assert any("360-degree and stereo 3D" in text for text in protect(source, output).warnings)


FIX = b"$GPRMC,120000,A,1234.000,N,05678.000,E"


@pytest.mark.parametrize(
    ("parent", "added", "named"),
    [
        (b"moov", box(b"gps ", FIX), "'gps '"),
        (b"udta", box(b"GPMF", FIX), "'GPMF'"),
        (b"mdat", box(b"free", b"GPS " + FIX), "GPS blocks"),
        (None, box(b"free", FIX), "'free'"),
        (None, box(b"uuid", bytes(16) + FIX), "'uuid'"),
        (None, FIX, "after its last"),
    ],
)
def test_vendor_data_gets_a_warning(parent, added, named, small, protect, tmp_path):
    source = with_box(small.clip, tmp_path / "a.mp4", parent, added)
    if parent is None:
        source.write_bytes(small.clip.read_bytes() + added)
    assert one_warning(protect(source, "regions"), named, "sealed")
    assert protect(source, "sealed").warnings == []


@pytest.mark.parametrize("output", ["regions", "frames"])
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize(("codec", "header"), [("h264", b"\x06"), ("hevc", b"\x4e\x01")])
def test_user_data_in_a_late_frame_gets_a_warning(
    codec, header, name, output, small, protect, tmp_path
):
    raw, source = tmp_path / f"raw.{codec}", tmp_path / name
    ffmpeg("-i", small.clip, "-bf", 0, "-x265-params", "log-level=error:bframes=0", raw)
    data, message = raw.read_bytes(), bytes([5, 16 + len(FIX)]) + b"0123456789abcdef" + FIX
    last = data.rindex(b"\0\0\0\1")
    raw.write_bytes(data[:last] + b"\0\0\0\1" + header + message + b"\x80" + data[last:])
    ffmpeg("-r", 10, "-i", raw, "-c", "copy", "-bsf:v", "setts=ts=N/10/TB", source)
    assert FIX in source.read_bytes() or name == "a.ts"
    assert one_warning(protect(source, output), "SEI", "sealed")


def test_frames_cut_from_a_fragmented_file_get_a_warning(protect, tmp_path):
    whole, source = talk(tmp_path / "a.mp4"), tmp_path / "cut.mp4"
    fragmented = "-movflags", "frag_keyframe+delay_moov", "-use_editlist", 1
    ffmpeg("-ss", 2.5, "-i", whole, "-c", "copy", *fragmented, source)
    summary = protect(source, "sealed", keep_sound=True)
    (warning,) = summary.warnings
    cut = -float(ffprobe(source)["video"]["start_time"])
    assert cut > 0 and f"cuts the first {cut:.1f} s" in warning
    assert tone_level(summary.target) < 0.02


@pytest.mark.parametrize("output", ["sealed", "frames"])
@pytest.mark.parametrize("cleared", [slice(1, 4), slice(36, 38)], ids=["flags", "volume"])
def test_publishing_muted_sound_gets_a_warning(cleared, output, protect, tmp_path):
    def mute(kind, body):
        body = bytearray(body)
        if kind == b"tkhd" and any(body[36:38]):  # Only sound has a volume.
            body[cleared] = bytes(len(body[cleared]))
        return bytes(body)

    source = talk(tmp_path / "a.mp4")
    source.write_bytes(rewritten(source.read_bytes(), mute))
    assert one_warning(protect(source, output, keep_sound=True), "mute")
    assert protect(source, output, force=True).warnings == []


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("span", [1000, 60_000])
def test_thermal_video_that_looks_flat_gets_a_warning(span, output, protect, tmp_path):
    counts, source = tmp_path / "counts.raw", tmp_path / "thermal.mkv"
    np.linspace(3000, 3000 + span, 96 * 64).astype("<u2").tofile(counts)
    raw = "-f", "rawvideo", "-pix_fmt", "gray16le", "-s", "96x64"
    ffmpeg(*raw, "-i", counts, "-c:v", "ffv1", source)
    warned = one_warning(protect(source, output), "looks flat")
    assert warned == (span == 1000 and output != "frames")
