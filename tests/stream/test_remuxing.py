"""The source's packets come back exact from whatever ffmpeg makes of a stream."""

from fractions import Fraction

import av
import numpy as np
import pytest

import pixveil
from footage import boxes_in, ffmpeg
from pixveil.errors import BadInput, DamagedFile, NotProtected, UsageError
from pixveil.media.video.packets import CODECS, CodedTrack
from streams import (
    FRAMES,
    SOUND,
    X264,
    concatenate,
    copy,
    decoded,
    packets,
    payloads,
    protect,
    write_source,
)


def revealed(path, key, name="revealed.mp4", **options):
    target = path.with_name(name)
    return target, pixveil.reveal(path, target, key.path, force=True, **options)


@pytest.mark.parametrize("name", ["copy.mp4", "copy.mkv", "copy.ts", "index.m3u8"])
def test_every_container_keeps_the_packets_times_and_sound(made, name, key, tmp_path):
    hls = ("-hls_time", 1, "-hls_list_size", 0) if name.endswith("m3u8") else ()
    target, summary = revealed(copy(made.path, tmp_path / name, *hls), key)
    assert packets(target) == packets(made.source)
    assert packets(target, "audio") == packets(made.source, "audio")
    (span,) = summary.spans
    assert (span.start, span.end, span.is_whole_stream, summary.warnings) == (0, 5, True, [])


def test_the_public_video_has_the_codec_of_the_source_and_shows_nobody(made):
    with av.open(str(made.path)) as public, av.open(str(made.source)) as source:
        assert [s.codec_context.name for s in public.streams] == [source.streams[0].name]
    frames = decoded(made.path)
    assert len(frames) == FRAMES
    for number, pair in enumerate(zip(frames, decoded(made.source), strict=True), 1):
        left, top, width, height = boxes_in(number)[0]
        public, own = (abs(f[top : top + height, left : left + width] - 127.0).mean() for f in pair)
        assert public < own / 10
    data = made.path.read_bytes()
    assert not any(packet[8:40] in data for packet in payloads(made.source) if len(packet) > 40)


@pytest.mark.parametrize("name", ["cut.mp4", "cut.ts"])
def test_a_trim_gives_every_frame_that_it_shows(made, name, key, tmp_path):
    cut = copy(made.path, tmp_path / name, "-frames:v", 15, before=("-ss", 2))
    target, summary = revealed(cut, key, "revealed.mkv")
    source, found = packets(made.source), payloads(target)
    first = next(at for at, (_, time) in enumerate(source) if time == 2000)
    assert found == [data for data, _ in source[first:]][: len(found)]
    assert {data for data, time in source if 2000 <= time < 3500} <= set(found)
    assert "2.00 to 3.50 s" in str(summary.spans[0])
    with pixveil.Reader(cut, key.path) as reader:
        assert np.array_equal([f.pixels for f in reader], bgr(made.source)[20:35])


def bgr(path):
    """As pixveil converts colours."""
    with av.open(str(path)) as container:
        frames = container.decode(video=0)
        return [f.reformat(format="bgr24", interpolation="BICUBIC").to_ndarray() for f in frames]


def test_segments_reveal_alone_and_joined_again(made, key, tmp_path):
    copy(made.path, tmp_path / "%d.mp4", "-f", "segment", "-segment_time", 2)
    parts = sorted(tmp_path.glob("?.mp4"))
    alone = [data for part in parts for data in payloads(revealed(part, key, "part.mkv")[0])]
    assert len(parts) == 3 and alone == payloads(made.source)
    joined = concatenate(tmp_path / "joined.mkv", *parts)
    assert packets(revealed(joined, key)[0]) == packets(made.source)


def test_two_streams_joined_are_both_revealed_and_named(h264, key, tmp_path):
    protect(h264.source, tmp_path / "other.mp4", key, preset="fast")
    joined = concatenate(tmp_path / "joined.mp4", h264.path, tmp_path / "other.mp4")
    target, summary = revealed(joined, key)
    assert payloads(target) == 2 * payloads(h264.source)
    assert len({span.file_id for span in summary.spans}) == 2 and len(summary.warnings) == 1
    assert pixveil.trim(joined, tmp_path / "second.mp4", start=5).spans[0].is_whole_stream


@pytest.mark.parametrize(
    ("name", "coding"),
    [
        ("one-keyframe.mp4", "-c:v libx264 -g 999 -sc_threshold 0"),
        ("open-gop.mkv", f"{X264} -x264-params open-gop=1:b-adapt=0"),
        ("no-times.h264", X264),
        ("reordered.avi", "-c:v mpeg4 -bf 2 -g 12"),
        ("intra.mov", "-c:v mjpeg"),
        ("program.mpg", "-c:v mpeg2video -bf 2 -g 12 -r 25"),
    ],
)
def test_awkward_sources_keep_their_packets_and_each_frame_its_regions(name, coding, key, tmp_path):
    source = write_source(tmp_path / name, coding, frames=30)
    count = protect(source, tmp_path / "stream.mp4", key, frames=len(bgr(source))).frames
    target, _ = revealed(tmp_path / "stream.mp4", key, "revealed.mkv")
    assert np.array_equal(decoded(target), decoded(source))
    assert name.endswith("h264") or payloads(target) == payloads(source)  # Its framing changes.
    with pixveil.Reader(tmp_path / "stream.mp4", key.path) as reader:
        frames = list(reader)
    assert np.array_equal([frame.pixels for frame in frames], bgr(source))
    assert [f.regions[0].left for f in frames] == [boxes_in(n + 1)[0][0] for n in range(count)]


@pytest.mark.parametrize("codec", CODECS)
def test_every_codec_that_is_carried_can_be_revealed(codec, tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as output:
        track = CodedTrack(codec, 96, 64)
        stream = track.add_to(output, Fraction(1, 10), Fraction(10))
        assert stream.codec_context.codec.id == track.decoder().codec.id


def test_sound_is_not_converted_where_the_container_holds_it(key, tmp_path):
    source = write_source(tmp_path / "source.ts", f"{X264} -ar 48000", frames=10, sound=SOUND)
    protect(source, tmp_path / "stream.mp4", key, frames=10)
    target, summary = revealed(tmp_path / "stream.mp4", key, "revealed.ts")
    assert payloads(target, "audio") == payloads(source, "audio") and not summary.warnings
    assert "became AAC" in revealed(tmp_path / "stream.mp4", key)[1].warnings[0]


def test_frames_that_an_edit_list_hides_stay_hidden(h264, key, tmp_path):
    source = copy(h264.source, tmp_path / "edited.mp4", "-an", before=("-ss", 1.5))
    assert protect(source, tmp_path / "stream.mp4", key, frames=35).frames == 35
    target, _ = revealed(tmp_path / "stream.mp4", key)
    assert payloads(target) == payloads(source) and len(decoded(target)) == 35
    with pixveil.Reader(tmp_path / "stream.mp4", key.path) as reader:
        assert np.array_equal([frame.pixels for frame in reader], bgr(source))


def test_a_turned_source_is_upright_in_public_and_turned_again_in_private(h264, key, tmp_path):
    source = tmp_path / "turned.mp4"
    with av.open(str(h264.source)) as old, av.open(str(source), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0], opaque=True)
        stream.set_display_rotation(90)
        for packet in filter(lambda packet: packet.size, old.demux(video=0)):
            packet.stream = stream
            new.mux(packet)
    protect(source, tmp_path / "stream.mp4", key)
    assert decoded(tmp_path / "stream.mp4")[0].shape == (96, 64, 3)
    with av.open(str(revealed(tmp_path / "stream.mp4", key)[0])) as container:
        assert next(container.decode(video=0)).rotation == 90
    with pixveil.Reader(tmp_path / "stream.mp4", key.path) as reader:
        assert np.array_equal(next(iter(reader)).pixels, np.rot90(bgr(source)[0]))


def test_one_person_is_disclosed_from_the_middle_of_a_transport_stream(made, key, tmp_path):
    path = copy(made.path, tmp_path / "copy.ts")
    target, summary = revealed(path, key, "one.mkv", tracks=[1], start=2.5, end=3.5)
    frames, source = decoded(target), bgr(made.source)[25:35]
    assert summary.frames == len(frames) == 10
    with pixveil.Reader(path, key.path) as reader:
        others = [frame.regions[1] for frame in reader][25:35]
    assert [region.left for region in others] == [boxes_in(n)[1][0] for n in range(26, 36)]
    for frame, original, region in zip(frames, source, others, strict=True):
        original[region.window] = 127
        assert np.array_equal(frame, original)


def test_public_sound_outlasts_a_trim(key, tmp_path):
    source = write_source(tmp_path / "source.mp4", frames=30, sound=SOUND)
    protect(source, tmp_path / "stream.mp4", key, frames=30, keep_sound=True)
    summary = pixveil.trim(tmp_path / "stream.mp4", tmp_path / "cut.mp4", 1, 2)
    heard, cut = payloads(source, "audio"), payloads(tmp_path / "cut.mp4", "audio")
    assert cut == heard[9:17]  # 128 ms each, from -128 ms
    assert summary.warnings == ["its public sound is not authenticated"]


@pytest.mark.parametrize("how", ["-c:v libx264", "-c copy -bsf:v filter_units=remove_types=6"])
def test_a_copy_that_lost_its_original_names_the_file_to_look_for(h264, how, key, tmp_path):
    ffmpeg("-i", h264.path, *how.split(), tmp_path / "copy.mkv")
    with pytest.raises(DamagedFile, match=pixveil.inspect(h264.path)["file_id"]):
        revealed(tmp_path / "copy.mkv", key, salvage=True)
    with pytest.raises(NotProtected):
        pixveil.verify(h264.source, key.path)


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "copy"), ("a.mkv", "libx264")])
def test_so_does_a_copy_of_a_sealed_file(protected, name, codec, key, tmp_path):
    ffmpeg("-i", protected / "sealed.mp4", "-c:v", codec, tmp_path / name)
    with pytest.raises(NotProtected, match=pixveil.inspect(protected / "sealed.mp4")["file_id"]):
        revealed(tmp_path / name, key)


def test_what_stream_mode_cannot_do_is_refused(h264, small, key, tmp_path):
    with pytest.raises(UsageError):
        pixveil.protect(small.picture, tmp_path / "a.mp4", key.public, mode="stream")
    with pytest.raises(UsageError):
        pixveil.protect(h264.source, tmp_path / "a.mp4", key.public, pad_to="1M")
    with pytest.raises(UsageError):
        pixveil.reveal(h264.path, tmp_path / "a.png", key.path)
    with pytest.raises(BadInput):
        protect(write_source(tmp_path / "raw.avi", "-c:v rawvideo", 2), tmp_path / "a.mp4", key, 2)
    (tmp_path / "list.m3u8").write_text(f"#EXTM3U\n{h264.path}\n")
    with pytest.raises(BadInput):
        pixveil.verify(tmp_path / "list.m3u8", key.path)
    assert not list(tmp_path.glob("a.???"))
