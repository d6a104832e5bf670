"""What runs in a camera's own process: a recorder, and its reports to the service."""

import logging
import queue
import signal
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from pixveil import detect
from pixveil.errors import PixveilError
from pixveil.frame import Frame, Region
from pixveil.live.connection import reason_for
from pixveil.live.plan import Plan
from pixveil.live.recorder import Recorder
from pixveil.live.recording import Gap, describe_segment
from pixveil.regions.finder import Finder, VideoFile
from pixveil.system import tuning

log = logging.getLogger("pixveil")

REPORT_INTERVAL = 0.5  # seconds between readings


class Logged(NamedTuple):
    level: int
    message: str


class Ended(NamedTuple):
    failure: str | None


class _Reporter(logging.Handler):
    """Sends on a thread of its own, so that a service that is stuck cannot hold up a recording."""

    def __init__(self, pipe: Connection) -> None:
        super().__init__()
        self.recorder: Recorder | None = None
        self._pipe = pipe
        self._outbox: queue.SimpleQueue[Logged | Ended] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._send, name="pixveil-report", daemon=True)
        self._thread.start()

    def emit(self, record: logging.LogRecord) -> None:
        self._outbox.put(Logged(record.levelno, record.getMessage()))

    def finish(self, failure: str | None) -> None:
        self._outbox.put(Ended(failure))
        self._thread.join()

    def _send(self) -> None:
        message = None
        with suppress(OSError):  # The service is gone, and this process follows it.
            while not isinstance(message, Ended):
                message = None
                with suppress(queue.Empty):
                    message = self._outbox.get(timeout=REPORT_INTERVAL)
                if self.recorder:
                    self._pipe.send(self.recorder.meter.read())
                if message:
                    self._pipe.send(message)


def record(pipe: Connection, plan: Plan, recipients: Sequence[str], gap: Gap | None) -> None:
    """Sends `Reading` and `Logged` until `Ended`. Any message from the service stops it."""
    tuning.tune_for_one_job()
    reporter = _Reporter(pipe)
    log.handlers, log.propagate = [reporter], False
    log.setLevel(logging.INFO)
    try:
        reporter.recorder = recorder = Recorder(
            replace(plan.settings, patient=True, gap=gap),
            plan.options,
            recipients,
            _finder_for(plan),
            lambda path, counts: log.info("recorded %s", describe_segment(path, counts)),
        )
        # A service manager may signal every process, not only the first.
        signal.signal(signal.SIGTERM, lambda _number, _frame: recorder.stop())
        threading.Thread(target=_await_stop, args=(pipe, recorder), daemon=True).start()
        recorder.run()
    except Exception as error:
        reporter.finish(reason_for(error))
    else:
        reporter.finish(None)


def _finder_for(plan: Plan) -> Finder | None:
    """The model loaded when the site file was read. If it has since gone, recording goes on."""
    try:
        return plan.open_finder()
    except PixveilError:
        assert plan.detection
        return _LateFinder(plan.detection)


class _LateFinder:
    """Fails like any detector, so that frames are wholly covered, until its files are back."""

    device = "unknown"

    def __init__(self, detection: detect.DetectSettings) -> None:
        self.model = " and ".join(Path(name).name for name in detection.models) or "default"
        self._open = cache(partial(detect.open_finder, detection, video=True))

    def find(
        self, frames: Iterable[Frame], file: VideoFile | None = None
    ) -> Iterator[tuple[Frame, list[Region]]]:
        return self._open().find(frames, file)


def _await_stop(pipe: Connection, recorder: Recorder) -> None:
    with suppress(EOFError, OSError):
        pipe.recv()
        recorder.stop()


def try_detectors(pipe: Connection, detections: Sequence[detect.DetectSettings]) -> None:
    """Sends None for each that loads, or its error. Workers then find their models cached."""
    log.addHandler(logging.NullHandler())  # They will say what there is to say.
    for detection in detections:
        try:
            detect.open_finder(detection, video=True)
        except PixveilError as error:
            pipe.send(error)
        else:
            pipe.send(None)
