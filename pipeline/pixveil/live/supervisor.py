"""Keeps one camera's process running: notices a crash, hang or flood, and starts it again."""

import logging
import threading
import time
from contextlib import suppress
from dataclasses import replace

from pixveil.live import worker
from pixveil.live.connection import reason_for
from pixveil.live.meter import Reading
from pixveil.live.recording import Gap
from pixveil.live.site import SiteCamera, in_keys
from pixveil.system.clock import POLL_INTERVAL
from pixveil.system.processes import Child

log = logging.getLogger("pixveil")

_COUNTERS = "frames", "bytes", "shown", "blanked", "dropped", "connections"

_MIN_RESTART_DELAY = 1.0  # seconds; each failure doubles it
_MAX_RESTART_DELAY = 60.0  # seconds at which the doubling stops
_STEADY_SECONDS = 120.0  # that a worker must last, for its failure to count as a first one
_START_TIMEOUT = 120.0  # seconds for a worker to load its model, while all the others do too
_HANG_TIMEOUT = 20.0  # seconds without a turn of the recorder's loop
_STOP_TIMEOUT = 30.0  # seconds for a worker to finish its segment
_PUBLIC_TIMEOUT = 60.0  # seconds in which frames came, and none was searched
_PUBLIC_STOPPED = "its public video has stopped"
_FLOOD_WINDOW = 10.0  # seconds over which the frame rate is judged
_FLOOD_RATE = 400  # frames a second; a fast camera that catches up after a pause sends 150


class Watchdog:
    """Judges one worker by its readings. Times are monotonic seconds."""

    def __init__(self, now: float) -> None:
        self._last = Reading()
        self._deadline = now + _START_TIMEOUT
        self._unsearched_since: float | None = None
        self._window = now, 0
        self._rate = 0.0

    def see(self, reading: Reading, now: float) -> None:
        last, self._last = self._last, reading
        if reading.polls != last.polls:
            self._deadline = now + _HANG_TIMEOUT
        if reading.shown != last.shown or not reading.connected:
            self._unsearched_since = None
        elif reading.frames != last.frames and self._unsearched_since is None:
            self._unsearched_since = now
        since, frames = self._window
        if now >= since + _FLOOD_WINDOW:
            self._rate = (reading.frames - frames) / (now - since)
            self._window = now, reading.frames

    def has_hung(self, now: float) -> bool:
        return now > self._deadline

    def fault(self, now: float) -> str | None:
        """Why a worker that still answers has to be replaced."""
        if self._rate > _FLOOD_RATE:
            return f"it floods the recorder with {self._rate:.0f} frames a second"
        if self._unsearched_since is not None and now > self._unsearched_since + _PUBLIC_TIMEOUT:
            return _PUBLIC_STOPPED
        return None


class Supervisor:
    """Works on a thread of its own. `failed` is set at each failure, such as a full disk."""

    def __init__(self, camera: SiteCamera, threads: int, failed: threading.Event) -> None:
        self.camera = camera
        self.reading = Reading()  # Its counters go on from one worker to the next.
        self.restarts = 0
        self.failure: str | None = None  # until the next worker records
        self.pid: int | None = None
        self._threads, self._failed = threads, failed
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="pixveil-supervise", daemon=True)
        self._gap_reason: str | None = None
        self._predecessor: Supervisor | None = None

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    @property
    def state(self) -> str:
        if not self.running:
            return "finished"
        if self.failure:
            return "restarting"
        return "recording" if self.reading.connected else "connecting"

    def start(self, predecessor: "Supervisor | None" = None) -> None:
        """`predecessor` had the same camera, with other settings, and has been told to stop."""
        self._predecessor = predecessor
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()

    def join(self) -> None:
        self._thread.join()

    def _run(self) -> None:
        if before := self._predecessor:
            before.join()
            self.reading, self.restarts, self._predecessor = before.reading, before.restarts, None
            self._gap_reason = before._gap_reason or "its settings were changed"
        delay = _MIN_RESTART_DELAY
        while not self._stop.is_set():
            began = time.monotonic()
            try:
                failure = self._run_worker()
            except Exception as error:  # such as no memory for a process
                failure = f"its worker could not be run: {reason_for(error)}"
            self.reading, self.pid = replace(self.reading, connected=False), None
            if failure is None and (self._stop.is_set() or self.camera.plan.settings.duration):
                return
            # The first failure is the cause of the gap, however many follow.
            self.failure = failure = failure or "its recording came to an end"
            self._gap_reason = self._gap_reason or failure
            self._failed.set()
            if self._stop.is_set():
                self._log(logging.ERROR, failure)
                return
            # One with no public video still kept the original, which a longer pause would lose.
            if failure == _PUBLIC_STOPPED or time.monotonic() > began + _STEADY_SECONDS:
                delay = _MIN_RESTART_DELAY
            self._log(logging.ERROR, f"{failure}; restarting in {delay:g} s")
            self._stop.wait(delay)
            delay = min(2 * delay, _MAX_RESTART_DELAY)
            self.restarts += 1

    def _run_worker(self) -> str | None:
        """Returns why it failed, or None if it ended in order."""
        plan, gap = self.camera.plan, None
        if plan.detection and not plan.detection.threads:
            plan = replace(plan, detection=replace(plan.detection, threads=self._threads))
        if self._gap_reason and self.reading.captured_us:
            gap = Gap(self.reading.captured_us, self._gap_reason)
        child = Child(worker.record, plan, self.camera.recipients, gap)
        self.pid = child.pid
        try:
            return self._watch(child)
        except (EOFError, OSError):
            return f"its worker died ({child.close()})"
        finally:
            child.close()

    def _watch(self, child: Child) -> str | None:
        watchdog, earlier = Watchdog(time.monotonic()), self.reading
        fault, stop_by = None, None
        while True:
            now = time.monotonic()
            if not child.pipe.poll(POLL_INTERVAL):
                # Judged with nothing left to read, in case it was the service that stood still.
                if watchdog.has_hung(now) or (stop_by and now > stop_by):
                    return fault or "its worker has hung"
                fault = fault or watchdog.fault(now)
            elif isinstance(message := child.pipe.recv(), Reading):
                watchdog.see(message, now)
                self._add(earlier, message)
            elif isinstance(message, worker.Logged):
                self._log(message.level, message.message)
            else:
                return fault or message.failure
            if not stop_by and (fault or self._stop.is_set()):
                stop_by = now + _STOP_TIMEOUT
                with suppress(OSError):  # Reading finds out how it ended.
                    child.pipe.send(None)

    def _add(self, earlier: Reading, reading: Reading) -> None:
        totals = {name: getattr(earlier, name) + getattr(reading, name) for name in _COUNTERS}
        captured_us = earlier.captured_us
        if reading.frames:
            captured_us, self.failure, self._gap_reason = reading.captured_us, None, None
        self.reading = replace(reading, captured_us=captured_us, **totals)

    def _log(self, level: int, message: str) -> None:
        log.log(level, "%s", in_keys(message), extra={"camera": self.camera.name})
