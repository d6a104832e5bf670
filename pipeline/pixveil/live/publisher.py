"""Sends the covered stream to an RTSP server. No trouble there can hold up the recording.

It runs in a process of its own, because PyAV keeps Python's lock while it connects.
"""

import logging
import queue
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import av

from pixveil.media.camera import tls
from pixveil.media.camera.address import Address
from pixveil.media.camera.timestamps import TIME_BASE
from pixveil.media.camera.write import EncodedFrame, LiveEncoder
from pixveil.media.info import MediaInfo
from pixveil.media.video.packets import CodedTrack
from pixveil.system.processes import Child

log = logging.getLogger("pixveil")

SCHEMES = ("rtsp", "rtsps")

_MAX_QUEUED_FRAMES = 500  # with more, the child has hung and is started again
_MAX_FRAME_AGE = 1.0  # seconds, after which a monitor is better off without the frame
_MAX_RECORDED_AGE = 60.0  # seconds, likewise for a recorder
_RECORDER_DRAIN = 10.0  # seconds that a recorder gets to take the last frames
_RECORDER_LINGER = 1.0  # seconds before hanging up, when MediaMTX drops what it has not written
_RETRY_DELAY = 2.0  # seconds between attempts to reach the server, or to start the child
_OPTIONS = {
    "rtsp_transport": "tcp",
    "timeout": "5000000",  # microseconds of silence, after which the server counts as lost
    "max_delay": "0",  # microseconds for which the muxer may hold a packet back
}


class _QueuedFrame(NamedTuple):
    frame: EncodedFrame | None  # None ends the stream, so that a monitor does not freeze on it
    info: MediaInfo
    sent: float
    track: CodedTrack | None  # None for that of a `LiveEncoder`


class Publisher:
    """For a `recorder`, a late frame is still sent, since it carries the original."""

    def __init__(self, address: Address, quality: int, *, recorder: bool = False) -> None:
        self._address, self._recorder = address, recorder
        self._arguments = address, quality, recorder
        self._waiting: queue.Queue[_QueuedFrame] = queue.Queue(_MAX_QUEUED_FRAMES)
        self._closed = threading.Event()
        self._child = Child(_serve, *self._arguments)
        self._thread = threading.Thread(target=self._forward, name="pixveil-publish", daemon=True)
        self._thread.start()

    def send(
        self, frame: EncodedFrame | None, info: MediaInfo, track: CodedTrack | None = None
    ) -> None:
        try:
            self._waiting.put_nowait(_QueuedFrame(frame, info, time.monotonic(), track))
        except queue.Full:
            self._child.kill()

    def close(self) -> None:
        self._closed.set()
        self._thread.join(_RECORDER_DRAIN if self._recorder else _MAX_FRAME_AGE)
        self._child.kill()
        self._thread.join()
        self._child.close()

    def _forward(self) -> None:
        """Feeds the child, and logs each change in the state that it reports."""
        reported: str | None = ""
        while not (self._closed.is_set() and self._waiting.empty()):
            try:
                with suppress(queue.Empty):
                    self._child.pipe.send(self._waiting.get(timeout=0.1))
                state = self._child.pipe.recv() if self._child.pipe.poll() else reported
            except (EOFError, OSError):  # The child has died. What was queued for it is stale.
                if self._closed.wait(_RETRY_DELAY):
                    return
                with suppress(queue.Empty):
                    while True:
                        self._waiting.get_nowait()
                ended, self._child = self._child, Child(_serve, *self._arguments)
                state = f"the sender ended ({ended.close()})"
            reported = self._report(state, reported)
        with suppress(EOFError, OSError):  # The child ends once it has sent all that it has.
            self._child.pipe.send(None)
            while self._recorder:
                reported = self._report(self._child.pipe.recv(), reported)

    def _report(self, state: str | None, reported: str | None) -> str | None:
        if state != reported and state is None:
            log.info("publishing to %s", self._address)
        elif state != reported:
            loss = ". The recorder misses this footage" if self._recorder else ""
            log.warning("cannot publish to %s: %s; trying again%s", self._address, state, loss)
        return state


def _serve(pipe: Connection, address: Address, quality: int, recorder: bool) -> None:
    """Reports None once it is publishing, and the reason whenever it is not."""
    max_age, linger = (_MAX_RECORDED_AGE, _RECORDER_LINGER) if recorder else (_MAX_FRAME_AGE, 0)
    output: Any = None
    origin, retry_at, decodable = 0, 0.0, False
    while queued := pipe.recv():
        frame, info, sent, track = queued
        fresh = time.monotonic() < sent + max_age
        # After a frame is left out, a monitor can decode nothing until the next keyframe.
        if frame is None or not fresh:
            decodable = False
        elif frame.keyframe:
            decodable = True
        try:
            if frame is None and output:
                ended, output = output, None
                time.sleep(linger)
                ended.close()
            if decodable and not output and frame.keyframe and time.monotonic() > retry_at:
                output, origin = _connect(address, info, quality, track), frame.pts
                pipe.send(None)
            if decodable and output:
                output.mux(frame.packet(output.streams[0], origin))
        except av.FFmpegError as error:
            # The error's full text holds the password.
            reason = tls.reason(error, None if output else address.trust)
            if output:
                with suppress(av.FFmpegError):
                    output.close()
            output, retry_at = None, time.monotonic() + _RETRY_DELAY
            if frame:
                pipe.send(reason)


def _connect(address: Address, info: MediaInfo, quality: int, track: CodedTrack | None) -> Any:
    options = _OPTIONS | tls.options(address.trust)
    output = av.open(address.url, "w", "rtsp", container_options=options)
    if track:
        track.add_to(output, TIME_BASE, info.rate)
    else:
        LiveEncoder(info, quality).add_stream(output)
    output.start_encoding()
    return output
