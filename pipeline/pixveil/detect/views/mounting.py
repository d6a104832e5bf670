"""Decides which views each frame is searched in: as the user says, or from what it shows."""

import logging
import math
from collections.abc import Iterable, Sequence
from typing import Protocol

import cv2
import numpy as np

from pixveil.detect.detector import Image
from pixveil.detect.views.fisheye import Disc, find_disc, fisheye_views
from pixveil.detect.views.probe import Evidence, Probe, is_empty
from pixveil.detect.views.view import Turn, View
from pixveil.frame import Frame

log = logging.getLogger("pixveil")

_CLEAR_LEAD = 1.5  # Enough evidence to tell the user. One person lying down never gives it.
_SURE_LEAD = 3.0  # Enough to search a video one way only.
_MIN_SAMPLES = 3  # Of a file, however clear the first is: a phone can be turned part way.
_LARGE_STILL = 1_000_000  # Pixels. A first probe can miss the people of a larger picture.
_SURE_SECONDS = 5.0  # Between probes once the mounting is known.
_MIN_SECONDS = 0.25  # Between probes before that, when a still scene starts to change.
_MAX_SECONDS = 2.0  # The same, when it keeps changing.
_BACK_OFF = 1.5  # Times the wait, from one such probe to the next.
_CLOSER_EVERY = 4  # Of probes that follow an empty one, this many make one that looks closer.
_THUMBNAIL_WH = (128, 96)
_CHANGE_LEVEL = 20  # By which a thumbnail pixel must differ for the scene to have changed.
_DISC_SECONDS = 5.0  # Between looks for a fisheye's disc, which a dark scene hides.

_DESCRIPTIONS = {
    Turn.LEFT: "on its side, with heads to the left",
    Turn.RIGHT: "on its side, with heads to the right",
    Turn.UPSIDE_DOWN: "upside down",
}


class Mounting(Protocol):
    def views(self, frame: Frame) -> Sequence[View]:
        """Called once for each frame of a clip, in order."""

    @property
    def settled(self) -> bool:
        """Whether a further view is unlikely to be added."""


class FisheyeMounting:
    settled = True

    def __init__(self, *, video: bool) -> None:
        self._video = video
        self._views: list[View] = []
        self._size = (0, 0)
        self._next_look = -math.inf

    def views(self, frame: Frame) -> Sequence[View]:
        is_new_size = self._size != (frame.width, frame.height)
        if is_new_size or frame.seconds >= self._next_look:
            disc = find_disc(frame)
            if disc or is_new_size:
                self._views = fisheye_views(disc or Disc.around(frame), frame, video=self._video)
            self._size = frame.width, frame.height
            self._next_look = math.inf if disc else frame.seconds + _DISC_SECONDS
        return self._views


class AutoMounting:
    """Weighs where people's heads point. While unsure, it chooses every plausible view."""

    def __init__(self, probe: Probe, *, video: bool) -> None:
        self._probe, self._video = probe, video
        self._evidence = Evidence()
        self._kept: list[Turn] = []  # Clearly seen somewhere in the file, so searched throughout.
        self._turns: list[Turn] = []
        self._told: set[tuple[Turn, bool]] = set()
        self._fisheye: FisheyeMounting | None = None
        self._started = False
        self._empty_probes = 0
        self._wait = _MIN_SECONDS
        self._checked_at = -math.inf
        self._thumbnail: Image | None = None

    @property
    def settled(self) -> bool:
        return self._fisheye is not None or self._evidence.lead >= _SURE_LEAD

    def survey(self, samples: Iterable[Frame]) -> None:
        """Takes frames from all over a file, until the mounting is known."""
        for count, frame in enumerate(samples, 1):
            self._start(frame)
            is_new = self._has_changed(frame) or count <= _MIN_SAMPLES
            if is_new and not self._fisheye and (clear := self._weigh(frame)):
                self._kept.append(clear)
            self._checked_at = 0
            if self.settled and count >= _MIN_SAMPLES:
                break
        self._thumbnail = None  # The search starts again from the first frame.

    def views(self, frame: Frame) -> Sequence[View]:
        self._start(frame)
        if self._fisheye:  # It may hang on a wall, where people are upright.
            return [Turn.UPRIGHT, *self._fisheye.views(frame)]
        if not self._video:
            self._weigh(frame)
            if self._empty_probes and frame.width * frame.height > _LARGE_STILL:
                self._weigh(frame)
        elif self._is_due(frame):
            self._weigh(frame)
        evidence = self._evidence
        # One picture cannot tell a turned camera from people who lie down.
        if self._video and self.settled:
            likely = [evidence.best]
        else:
            likely = [*self._turns, evidence.best, *evidence.plausible]
        self._turns = list(dict.fromkeys([*likely, *self._kept]))
        for turn in self._turns:
            self._tell(turn, frame)
        return self._turns

    def _start(self, frame: Frame) -> None:
        if not self._started and find_disc(frame):
            self._fisheye = FisheyeMounting(video=self._video)
            log.warning(
                "the camera seems to be a fisheye, so it is searched as one too; "
                "--view fisheye (on a ceiling) or --view upright (on a wall) is quicker"
            )
        self._started = True

    def _is_due(self, frame: Frame) -> bool:
        # A live camera's clock can step back.
        if abs(frame.seconds - self._checked_at) < (_SURE_SECONDS if self.settled else self._wait):
            return False
        self._checked_at = frame.seconds
        changed = self._has_changed(frame)
        self._wait = min(self._wait * _BACK_OFF, _MAX_SECONDS) if changed else _MIN_SECONDS
        return changed

    def _has_changed(self, frame: Frame) -> bool:
        """Since the last frame of which this was true."""
        thumbnail, before = frame.small_bgr(_THUMBNAIL_WH), self._thumbnail
        if before is not None and np.max(cv2.absdiff(thumbnail, before)) < _CHANGE_LEVEL:
            return False
        self._thumbnail = thumbnail
        return True

    def _weigh(self, frame: Frame) -> Turn | None:
        """Probes the frame, and returns the turn that it shows clearly on its own, if any."""
        closer = not self.settled and self._empty_probes % _CLOSER_EVERY == 1
        sightings = self._probe.look(frame, closer=closer)
        self._empty_probes = self._empty_probes + 1 if is_empty(sightings) else 0
        alone, best = Evidence.of(sightings), self._evidence.best
        clear = alone.lead >= _CLEAR_LEAD
        # Most cameras are upright, so any lead for that reopens the question.
        reopens = self.settled and alone.best is Turn.UPRIGHT and alone.lead > 0
        if alone.best is not best and (clear or reopens):
            self._evidence = alone
        else:
            self._evidence.add(sightings)
        return alone.best if clear else None

    def _tell(self, turn: Turn, frame: Frame) -> None:
        evidence = self._evidence
        clear = turn in self._kept or (turn is evidence.best and evidence.lead >= _CLEAR_LEAD)
        if turn is Turn.UPRIGHT or self._told & {(turn, clear), (turn, True)}:
            return
        self._told.add((turn, clear))
        if not clear:
            log.info("unsure which way is up, so also searching as with --view %s", turn.value)
            return
        advice = f"--view {turn.value} settles it"
        if frame.index and turn not in self._kept:
            advice = f"without --view {turn.value}, people may show before frame {frame.index + 1}"
        log.warning(
            "the camera seems to be %s, so it is searched that way; %s", _DESCRIPTIONS[turn], advice
        )
