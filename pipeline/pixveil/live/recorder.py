"""Keeps a camera recorded: connects, reconnects, and ends the recording cleanly."""

import logging
import math
import queue
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path

import av

from pixveil import limits
from pixveil.errors import OutputError, PixveilError, UsageError
from pixveil.jobs.options import Options
from pixveil.live.connection import POLL, Connection, reason_for
from pixveil.live.public_stream import RestartingFinder
from pixveil.live.publisher import Publisher
from pixveil.live.recording import OnSegment, Recording
from pixveil.media.camera import tls
from pixveil.media.camera.address import Address
from pixveil.media.camera.read import Camera, CameraLost, LoginRefused
from pixveil.regions.finder import Finder
from pixveil.system.locks import sole_writer

log = logging.getLogger("pixveil")

LOOK_AHEAD = 0.3
"""Seconds that the detector may hold a frame back. It is most of the published stream's lag."""

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 5.0
_LOGIN_PAUSE = 60.0  # Cameras lock an account that fails often.
_LONGEST_OUTAGE = 60.0  # After this, the open segment is finished and its recording ends.
_FIRST_TIMEOUTS = 3


@dataclass(frozen=True)
class Settings:
    source: Address
    folder: Path
    segment: float = 300.0  # seconds, like the next two
    timeout: float = 10.0
    duration: float | None = None
    transport: str = "tcp"
    publish: Address | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.segment <= 86_400:
            raise UsageError("a segment lasts from 1 to 86,400 seconds")
        if not 0 < self.timeout < math.inf or not (self.duration is None or self.duration > 0):
            raise UsageError("--timeout and --duration are a number of seconds above 0")
        if self.transport not in ("tcp", "udp"):
            raise UsageError("the transport is tcp or udp")


class Recorder:
    """Holds public keys only. With no `finder`, every public frame is wholly covered."""

    def __init__(
        self,
        settings: Settings,
        options: Options,
        recipients: Sequence[str],
        finder: Finder | None,
        on_segment: OnSegment = lambda path, counts: None,
    ) -> None:
        limits.check_count(len(recipients), limits.KEY_SLOTS, "recipients")
        self._settings, self._options, self._recipients = settings, options, recipients
        self._search, self._on_segment = RestartingFinder(finder), on_segment
        self._description = {"camera": str(settings.source), "model": finder and finder.model}
        self._stop_at = math.inf
        self._said: set[str] = set()

    def stop(self) -> None:
        """Makes `run` finish its segment and return. It takes no lock, so a signal may call it."""
        self._stop_at = 0

    def run(self) -> None:
        settings = self._settings
        av.logging.set_level(None)  # FFmpeg's log quotes addresses and login headers.
        for address, flag in (
            (settings.source, "--tls-ca"),
            (settings.publish, "--publish-tls-ca"),
        ):
            if address and address.scheme in tls.SCHEMES and not address.trust:
                log.warning(
                    "the certificate of %s is not checked, so another machine could pose as it; "
                    "give it with %s",
                    address,
                    flag,
                )
        try:
            with ExitStack() as stack:
                stack.enter_context(sole_writer(settings.folder))
                arguments = self._recipients, self._options, self._description, self._on_segment
                chain = stack.enter_context(closing(Recording(settings.folder, *arguments)))
                publisher = None
                if settings.publish:
                    publisher = Publisher(settings.publish, self._options.public_quality)
                    stack.callback(publisher.close)
                self._record(chain, publisher)
                chain.end()
        except OSError as error:
            if isinstance(error, PixveilError):
                raise
            raise OutputError(f"cannot write in {settings.folder}: {error.strerror}") from error

    def _record(self, chain: Recording, publisher: Publisher | None) -> None:
        settings = self._settings
        camera = self._first_camera()
        self._stop_at = min(self._stop_at, time.monotonic() + (settings.duration or math.inf))
        while camera:
            log.info("recording %s, %dx%d", settings.source, camera.info.width, camera.info.height)
            connection = Connection(
                camera, chain, self._search, self._options, settings.segment, publisher
            )
            try:
                reason = connection.run(self._watching(camera))
            except CameraLost as error:
                chain.end()
                raise CameraLost(f"cannot record {settings.source}: {error}") from None
            if reason is None:
                return
            log.warning("lost %s: %s; reconnecting", settings.source, reason)
            camera = self._next_camera(chain)

    def _first_camera(self) -> Camera | None:
        """Gives up soon, since a source that never answered is most likely mistyped."""
        source, said = self._settings.source, ""
        deadline = time.monotonic() + _FIRST_TIMEOUTS * self._settings.timeout
        while True:
            try:
                return self._connect()
            except LoginRefused as error:
                hint = f"set {source.variable}_USER and {source.variable}_PASSWORD"
                raise LoginRefused(f"cannot open {source}: {error}", hint) from None
            except CameraLost as error:
                if source.scheme == "webcam" or time.monotonic() > deadline:
                    raise CameraLost(f"cannot open {source}: {error}") from None
                if said != (said := str(error)):
                    log.warning("cannot open %s: %s; trying again", source, error)
            self._sleep(2 * _FIRST_PAUSE)

    def _next_camera(self, chain: Recording) -> Camera | None:
        """Never gives up."""
        lost, pause, said = time.monotonic(), _FIRST_PAUSE, ""
        while True:
            self._sleep(pause)
            try:
                return self._connect()
            except PixveilError as error:
                refused = isinstance(error, LoginRefused)
                pause = _LOGIN_PAUSE if refused else min(2 * pause, _LONGEST_PAUSE)
                if said != (said := str(error)):
                    log.warning("cannot open %s: %s; trying again", self._settings.source, error)
            if time.monotonic() + pause > lost + _LONGEST_OUTAGE:
                chain.end()

    def _connect(self) -> Camera | None:
        """None if told to stop, which must not wait for a silent camera's timeout."""
        settings = self._settings
        result: queue.SimpleQueue[Camera | Exception] = queue.SimpleQueue()

        def connect() -> None:
            try:
                result.put(Camera(settings.source, settings.timeout, settings.transport))
            except PixveilError as error:
                result.put(error)
            except Exception as error:
                result.put(CameraLost(reason_for(error)))

        if not self._stopping():
            threading.Thread(target=connect, name="pixveil-connect", daemon=True).start()
        while not self._stopping():
            with suppress(queue.Empty):
                if isinstance(camera := result.get(timeout=POLL), Exception):
                    raise camera
                return camera
        return None

    def _watching(self, camera: Camera) -> Callable[[], bool]:
        """`_stopping`, which on the way reports what the original cannot hold."""

        def stopping() -> bool:
            for loss in set(camera.left_out) - self._said:
                self._said.add(loss)
                log.warning("%s: the original leaves out %s", self._settings.source, loss)
            return self._stopping()

        return stopping

    def _stopping(self) -> bool:
        return time.monotonic() >= self._stop_at

    def _sleep(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while time.monotonic() < until and not self._stopping():
            time.sleep(POLL)
