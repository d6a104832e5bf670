"""Streams that are joined between keyframes, or cut into segments across an open GOP."""

import io

import av
import pytest

from cameras import contents, decoded, finished, http_camera, wait_for_segments
from footage import ffmpeg
from live.recorders import Finder, faults, running
from waiting import wait_until

X264 = "-c:v libx264 -x264-params scenecut=0:b-adapt=0:"
X265 = "-c:v libx265 -x265-params log-level=none:scenecut=0:b-adapt=0:"


def clip(coding, seconds, kind="mpegts"):
    source = f"testsrc2=s=96x64:r=10:d={seconds},noise=alls=20:allf=t,setsar=4/3"
    return ffmpeg("-f", "lavfi", "-i", source, *coding.split(), "-f", kind, "-")


def offsets(data):
    """Where each video packet starts, and whether it is a keyframe."""
    with av.open(io.BytesIO(data)) as container:
        return [(p.pos, p.is_keyframe) for p in container.demux(video=0) if p.size]


def pictures(data):
    return [pixels.tobytes() for _, pixels in decoded(io.BytesIO(data))]


@pytest.mark.parametrize("rejoined", [False, True])
@pytest.mark.parametrize("coding", [X264 + "keyint=30", X265 + "keyint=30:open-gop=0"])
def test_joining_long_before_the_parameter_sets_come(coding, rejoined, clock, key, tmp_path):
    # The sound fills FFmpeg's short probe before any keyframe has come.
    data = clip(f"-f lavfi -i sine=d=6 {coding} -c:a aac", 6)
    starts = [offset for offset, _ in offsets(data)]
    late = data[: starts[0]] + data[starts[2] :]  # The tables, and then no keyframe for 2.8 s.
    # The empty stream is asked for only once `late` has been recorded to its end.
    streams = [data[: starts[5]], late, b""] if rejoined else [late, b""]
    with (
        http_camera(lambda: [streams.pop(0)] if streams else [], hang_up=True) as url,
        running(url, tmp_path, key, clock=clock),
    ):
        clock.skip_sleeps_until(lambda: not streams)
    last = contents(finished(tmp_path)[-1], key)
    kept = pictures(last.original)
    assert len(kept) > 25 and kept[:25] == pictures(data)[30:55]
    assert last.source["pixel_aspect"] == [4, 3] and not faults(tmp_path, key)


OPEN_GOPS = [
    (X265 + "keyint=10:bframes=3", "mpegts"),
    (X265 + "keyint=10:bframes=5", "matroska"),
    (X265 + "keyint=10:min-keyint=10:bframes=3:open-gop=0:radl=2", "mpegts"),
    (X264 + "keyint=10:bframes=3:open-gop=1", "mpegts"),
    (X264 + "keyint=10:bframes=5:open-gop=1", "matroska"),
    ("-c:v mpeg4 -g 10 -bf 2", "matroska"),
]


@pytest.mark.parametrize(("coding", "kind"), OPEN_GOPS)
def test_an_open_gop_loses_no_frame_between_segments(coding, kind, key, tmp_path):
    data = clip(coding, 5, kind)
    with http_camera(lambda: [data]) as url, running(url, tmp_path, key, Finder()):
        wait_for_segments(tmp_path, 3)
    source, described = pictures(data), []
    for path in finished(tmp_path)[:3]:
        segment = contents(path, key)
        frames = {pts: pixels.tobytes() for pts, pixels in decoded(io.BytesIO(segment.original))}
        assert set(frames.values()) <= set(source)
        described += [frames[frame.source_pts] for frame in segment.frames]
        (counts,) = (event for event in segment.events if event["event"] == "frames")
        assert (counts["frames"], counts["dropped"]) == (len(segment.frames), 0)
    assert len(described) >= 30 and described == source[: len(described)]
    assert not faults(tmp_path, key)


def kept_in(folder, key):
    return {p for path in finished(folder) for p in pictures(contents(path, key).original)}


def test_leading_frames_that_come_late_are_waited_for(clock, key, tmp_path):
    data = clip(X265 + "keyint=10:bframes=3", 4, "nut")
    cut = [offset + 1 for offset, _ in offsets(data)]
    cut = cut[[n for n, (_, keyframe) in enumerate(offsets(data)) if keyframe][1] + 1]

    def stalling():
        yield data[:cut]
        wait_until(lambda: any(tmp_path.iterdir()))
        clock.advance_in_steps(20)
        yield data[cut:]

    with http_camera(stalling) as url, running(url, tmp_path, key, clock=clock):
        wait_for_segments(tmp_path, 2)
    assert set(pictures(data)[:20]) <= kept_in(tmp_path, key)


def test_an_open_gop_in_h265_without_times(clock, key, tmp_path):
    data = clip(X265 + "keyint=10:bframes=3", 8, "hevc")

    def in_two_halves():
        """Its frames are timed by their arrival, so the second half starts another segment."""
        yield data[: len(data) // 2]
        wait_until(lambda: any(tmp_path.iterdir()))
        clock.advance(1)
        yield data[len(data) // 2 :]

    with http_camera(in_two_halves) as url, running(url, tmp_path, key, clock=clock):
        wait_for_segments(tmp_path, 1)
    source, kept = pictures(data), kept_in(tmp_path, key)
    assert kept <= set(source)
    # Stopping cuts the last group of frames anywhere.
    assert set(source[: len(kept) - 4]) <= kept
