"""Keeps a camera recorded: connects, reconnects, and ends the recording cleanly."""

import logging
import math
import queue
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path

import av

from pixveil.errors import OutputError, PixveilError, UsageError
from pixveil.jobs.options import Options
from pixveil.keys import wrapping
from pixveil.live.connection import Connection, reason_for
from pixveil.live.meter import Meter
from pixveil.live.public_stream import RestartingFinder
from pixveil.live.publisher import Publisher
from pixveil.live.recording import Gap, OnSegment, Recording
from pixveil.live.stream_connection import StreamConnection
from pixveil.live.stream_outputs import StreamOutputs
from pixveil.media.camera import tls
from pixveil.media.camera.address import Address
from pixveil.media.camera.read import Camera, CameraLost, LoginRefused
from pixveil.regions.finder import Finder
from pixveil.storage.modes import MODES
from pixveil.system.clock import POLL_INTERVAL, SYSTEM_CLOCK, LiveClock
from pixveil.system.locks import sole_writer
from pixveil.system.threads import start_abandonable

log = logging.getLogger("pixveil")

LOOK_AHEAD = 0.3
"""Seconds that the detector may hold a frame back. It is most of the published stream's lag."""

_STARTUP_RETRY_DELAY = 1.0  # seconds between attempts on a camera that has never answered
_STARTUP_TIMEOUTS = 3  # times --timeout, after which such a camera is given up
_MIN_RECONNECT_DELAY = 0.5  # seconds before the first attempt to reconnect; each failure doubles it
_MAX_RECONNECT_DELAY = 5.0  # seconds at which the doubling stops
_LOGIN_RETRY_DELAY = 60.0  # seconds after a refused login; cameras lock an account that fails often
_MAX_OUTAGE = 60.0  # seconds without the camera, after which the open segment is finished


@dataclass(frozen=True)
class Settings:
    source: Address
    folder: Path | None  # A stream that is published needs none.
    segment: float = 300.0  # seconds, after which the next keyframe starts a new segment
    timeout: float = 10.0  # seconds of silence, after which the camera counts as lost
    duration: float | None = None  # seconds from the first connection; None records until stopped
    transport: str = "tcp"
    publish: Address | None = None
    patient: bool = False  # whether it waits for ever for a camera that has never answered
    gap: Gap | None = None  # that an earlier recorder left

    def __post_init__(self) -> None:
        if not 1 <= self.segment <= 86_400:
            raise UsageError("a segment lasts from 1 to 86,400 seconds")
        if not 0 < self.timeout < math.inf or not (self.duration is None or self.duration > 0):
            raise UsageError("--timeout and --duration are a number of seconds above 0")
        if self.transport not in ("tcp", "udp"):
            raise UsageError("the transport is tcp or udp")


class Recorder:
    """Holds no key that opens a file. With no `finder`, every public frame is wholly covered."""

    def __init__(
        self,
        settings: Settings,
        options: Options,
        recipients: Sequence[str],
        finder: Finder | None,
        on_segment: OnSegment = lambda path, counts: None,
        clock: LiveClock = SYSTEM_CLOCK,
    ) -> None:
        wrapping.check_quorum(options.quorum, len(recipients))
        self._settings, self._options, self._recipients = settings, options, recipients
        self._is_stream = options.mode is not None and MODES[options.mode].keeps_packets
        self._finder = RestartingFinder(finder, clock)
        self._on_segment, self._clock = on_segment, clock
        model = finder.model if finder else None
        self._description = {"camera": str(settings.source), "model": model}
        self.meter = Meter(clock)
        self._stop_requested = False
        self._stop_at = math.inf
        self._reported_losses: set[str] = set()

    def stop(self) -> None:
        """Makes `run` finish its segment and return. It takes no lock, so a signal may call it."""
        self._stop_requested = True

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
                if settings.folder:
                    stack.enter_context(sole_writer(settings.folder))
                if self._is_stream:
                    self._record_streams(stack)
                else:
                    self._record_sealed(stack)
        except OSError as error:
            if isinstance(error, PixveilError):
                raise
            raise OutputError(f"cannot write in {settings.folder}: {error.strerror}") from error

    def _record_sealed(self, stack: ExitStack) -> None:
        settings, options = self._settings, self._options
        if not settings.folder:
            raise UsageError("the recording needs a folder", "name one with -o")
        recording = Recording(
            settings.folder,
            self._recipients,
            options,
            self._description,
            self._on_segment,
            self._clock,
        )
        stack.enter_context(closing(recording))
        if settings.gap:
            recording.lose(*settings.gap)
        publisher = self._publisher(stack)

        def connection(camera: Camera) -> Connection:
            how = options, settings.segment, publisher
            return Connection(camera, recording, self._finder, *how, self.meter, self._clock)

        self._record(connection, recording.end)
        recording.end()

    def _record_streams(self, stack: ExitStack) -> None:
        """Each connection to the camera is a stream of its own."""
        settings, publisher = self._settings, self._publisher(stack)
        outputs = StreamOutputs(settings.folder, settings.segment, publisher, self._on_segment)

        def connection(camera: Camera) -> StreamConnection:
            who = self._options, self._recipients, self._description
            return StreamConnection(camera, outputs, self._finder, *who, self.meter, self._clock)

        self._record(connection, outputs.end)

    def _publisher(self, stack: ExitStack) -> Publisher | None:
        if not (address := self._settings.publish):
            return None
        publisher = Publisher(address, self._options.public_quality, recorder=self._is_stream)
        stack.callback(publisher.close)
        return publisher

    def _record(
        self, connection: Callable[[Camera], Connection | StreamConnection], end: Callable[[], None]
    ) -> None:
        settings = self._settings
        camera = (
            self._reconnect(end, at_once=True) if settings.patient else self._connect_at_startup()
        )
        if settings.duration is not None:
            self._stop_at = self._clock.monotonic() + settings.duration
        while camera:
            log.info("recording %s, %dx%d", settings.source, camera.info.width, camera.info.height)
            self.meter.connected(camera)
            try:
                reason = connection(camera).run(self._watching(camera))
            except CameraLost as error:
                end()
                raise CameraLost(f"cannot record {settings.source}: {error}") from None
            finally:
                self.meter.disconnected()
            if reason is None:
                return
            log.warning("lost %s: %s; reconnecting", settings.source, reason)
            camera = self._reconnect(end)

    def _connect_at_startup(self) -> Camera | None:
        """Gives up soon, since a source that never answered is most likely mistyped."""
        source, last_reason = self._settings.source, ""
        deadline = self._clock.monotonic() + _STARTUP_TIMEOUTS * self._settings.timeout
        while True:
            try:
                return self._connect()
            except LoginRefused as error:
                hint = f"set {source.variable}_USER and {source.variable}_PASSWORD"
                raise LoginRefused(f"cannot open {source}: {error}", hint) from None
            except CameraLost as error:
                if source.scheme == "webcam" or self._clock.monotonic() > deadline:
                    raise CameraLost(f"cannot open {source}: {error}") from None
                if str(error) != last_reason:
                    log.warning("cannot open %s: %s; trying again", source, error)
                last_reason = str(error)
            self._sleep(_STARTUP_RETRY_DELAY)

    def _reconnect(self, end: Callable[[], None], *, at_once: bool = False) -> Camera | None:
        """Never gives up, but ends the recording if the outage is long."""
        lost_at = self._clock.monotonic()
        delay, last_reason = _MIN_RECONNECT_DELAY, ""
        while True:
            self._sleep(0 if at_once else delay)
            at_once = False
            try:
                return self._connect()
            except PixveilError as error:
                if isinstance(error, LoginRefused):
                    delay = _LOGIN_RETRY_DELAY
                else:
                    delay = min(2 * delay, _MAX_RECONNECT_DELAY)
                if str(error) != last_reason:
                    log.warning("cannot open %s: %s; trying again", self._settings.source, error)
                last_reason = str(error)
            # Judged before the sleep, which would otherwise keep the segment open past the limit.
            if self._clock.monotonic() + delay > lost_at + _MAX_OUTAGE:
                end()

    def _connect(self) -> Camera | None:
        """None if told to stop, which must not wait for a silent camera's timeout."""
        settings = self._settings
        result: queue.SimpleQueue[Camera | Exception] = queue.SimpleQueue()

        def connect() -> None:
            try:
                result.put(
                    Camera(settings.source, settings.timeout, settings.transport, self._clock)
                )
            except PixveilError as error:
                result.put(error)
            except Exception as error:
                result.put(CameraLost(reason_for(error)))

        if not self._stopping():
            start_abandonable(connect, "pixveil-connect")
        while not self._stopping():
            with suppress(queue.Empty):
                outcome = result.get(timeout=POLL_INTERVAL)
                if isinstance(outcome, Exception):
                    raise outcome
                return outcome
        return None

    def _watching(self, camera: Camera) -> Callable[[], bool]:
        """`_stopping`, which on the way reports what the original cannot hold."""

        def stopping() -> bool:
            for loss in set(camera.left_out) - self._reported_losses:
                self._reported_losses.add(loss)
                log.warning("%s: the original leaves out %s", self._settings.source, loss)
            return self._stopping()

        return stopping

    def _stopping(self) -> bool:
        """Every wait of the recorder's own thread asks this."""
        self.meter.poll(now := self._clock.monotonic())
        return self._stop_requested or now >= self._stop_at

    def _sleep(self, seconds: float) -> None:
        self._clock.sleep_until(self._clock.monotonic() + seconds, self._stopping)
