"""A file stands in for a webcam that, as with AVFoundation, never waits for its next frame."""

import errno
from contextlib import closing
from itertools import islice

import av
import pytest

from cameras import packets
from footage import ffmpeg
from pixveil.media.camera import webcam
from pixveil.media.camera.address import Address
from pixveil.media.camera.read import SCHEMES, Camera, CameraLost

FRAMES = 10


class Impatient:
    """Gives one packet for each call, and none after `count`."""

    def __init__(self, path, count, clock):
        self._clock = clock
        self._container = av.open(path)
        self._packets = islice(self._container.demux(), count)

    def __getattr__(self, name):
        return getattr(self._container, name)

    def demux(self, streams):
        self._clock.advance(0.3)
        yield from islice(self._packets, 1)
        raise av.BlockingIOError(errno.EAGAIN, "Resource temporarily unavailable")


def test_every_frame_is_waited_for_until_the_timeout(clock, tmp_path, monkeypatch):
    clip = tmp_path / "webcam.nut"
    ffmpeg("-f", "lavfi", "-i", "testsrc2=s=96x64", "-frames:v", FRAMES, "-c:v", "rawvideo", clip)
    monkeypatch.setattr(webcam, "open_webcam", lambda *_: Impatient(clip, FRAMES, clock))
    camera, got = Camera(Address("0", SCHEMES, "CAMERA"), timeout=1, clock=clock), []
    with closing(camera), pytest.raises(CameraLost, match="nothing for 1 s"):
        for packet in camera.packets():
            got.append(packet.data)
    assert got == packets(clip)
