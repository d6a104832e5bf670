"""A video file is searched through a decoder of its own."""

import threading
from concurrent.futures import CancelledError
from contextlib import closing
from dataclasses import replace

import pytest

from detect.shapes import finder, is_figure, scenery, walk, write_video
from pixveil.detect import DetectSettings
from pixveil.detect.ahead import Stamp, paired
from pixveil.errors import BadInput
from pixveil.frame import Frame
from pixveil.jobs.summary import Summary
from pixveil.media.source import open_source
from pixveil.regions.finder import VideoFile
from pixveil.review.find import regions_in
from pixveil.system.threads import no_progress
from waiting import wait_until


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("ahead") / "walk.mkv", walk(range(20, 140, 6)))


def frames_of(path):
    with closing(open_source(path, video=True)) as source:
        return list(source.frames())


def test_each_frame_gets_its_own_regions_and_none_waits(clip):
    read = []
    frames = (read.append(frame) or frame for frame in frames_of(clip))
    for frame, regions in finder().find(frames, VideoFile(clip)):
        assert frame is read[-1]
        showing = is_figure(frame.bgr())
        assert showing.any()
        for region in regions:
            showing[region.window] = False
        assert not showing.any()
    assert len(read) == 20


@pytest.mark.parametrize(
    "change",
    [
        lambda frames: frames[:-1],
        lambda frames: [*frames, frames[-1]],
        lambda frames: [*frames[:-1], replace(frames[-1], pts=frames[-1].pts + 1)],
        lambda frames: [Frame(frames[0].bgr()[:-2]), *frames[1:]],
    ],
    ids=["fewer", "more", "later", "smaller"],
)
def test_readings_that_differ_are_refused(clip, change):
    with pytest.raises(BadInput):
        list(finder().find(change(frames_of(clip)), VideoFile(clip)))


def test_an_abandoned_search_stops(clip):
    file = VideoFile(clip)
    file.abandoned.set()
    with pytest.raises(CancelledError):
        next(finder().find(frames_of(clip), file))


def test_the_search_goes_on_while_the_job_is_busy_and_stops_when_it_leaves(clip):
    frames, searched, file = frames_of(clip), [], VideoFile(clip)
    findings = (searched.append(frame) or (Stamp.of(frame), []) for frame in frames)
    with closing(paired(frames, findings, file)) as pairs:
        next(pairs)
        wait_until(lambda: len(searched) == len(frames))
        assert not file.abandoned.is_set()
    assert file.abandoned.is_set()


def test_a_failed_job_leaves_no_search_running_while_its_error_is_held(tmp_path):
    long = write_video(tmp_path / "long.mkv", [scenery(size=(32, 32))] * 700)
    before = set(threading.enumerate())
    with (
        pytest.raises(OSError, match="full") as held,
        regions_in(Summary(long), DetectSettings(), no_progress, lambda video: finder()) as found,
    ):
        next(found)
        raise OSError("the disk is full")
    assert held.tb and set(threading.enumerate()) <= before
