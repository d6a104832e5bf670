"""The frame loop for video: when to scan, and how long to hold a frame back."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat

import numpy as np

from pixveil.detect.detections import Floats, shared_area, sizes, stacked
from pixveil.detect.presets import Preset
from pixveil.detect.scanner import Scanner, Sighting
from pixveil.detect.tiles import Rota, Tile
from pixveil.detect.tracking import margins
from pixveil.detect.tracking.background import Background, Foreground, blobs, painted
from pixveil.detect.tracking.flow import Thumbnail
from pixveil.detect.tracking.frame_interval import USUAL_STEP, Cadence
from pixveil.detect.tracking.state import BufferedFrame, Track
from pixveil.detect.tracking.tracker import Tracker
from pixveil.frame import Frame, Region

LOOK_AHEAD_SECONDS = 2.0
MOST_HELD_FRAMES = 32
MOST_HELD_BYTES = 256 << 20
_LONGEST_STEP = 1.5  # Seconds. After a longer gap, nobody can be told from anybody else.
_SMALL = 64  # Scanned pixels of height, under which somebody needs a tile.
_WITHOUT_NET = 1.2  # Times the margins, where motion cannot make up for a poor box.
_SUDDEN_SHARE = 0.01
_ROUNDING = 1e-6


class LookAhead:
    def __init__(
        self, scanners: Sequence[Scanner], preset: Preset, look_ahead: float | None, *, net: bool
    ) -> None:
        """`net` turns on the covering of motion, which suits people and no other class."""
        self._scanners = scanners
        self._preset = preset
        self._look_ahead = LOOK_AHEAD_SECONDS if look_ahead is None else look_ahead
        self._net = net
        self._numbers = chain.from_iterable(repeat(range(1, 2**31)))

    def find(self, frames: Iterable[Frame]) -> Iterator[tuple[Frame, list[Region]]]:
        shot = None
        for frame in frames:
            thumbnail = Thumbnail(frame.bgr(), shot.newest.thumbnail if shot else None)
            if shot and not shot.add(frame, thumbnail):
                yield from self._release(shot, everything=True)
                shot = None
            shot = shot or _Shot(frame, thumbnail, self._scanners, self._preset)
            yield from self._release(shot, everything=False)
        if shot:
            yield from self._release(shot, everything=True)

    def _release(self, shot: "_Shot", *, everything: bool) -> Iterator[tuple[Frame, list[Region]]]:
        while shot.held and (everything or self._is_due(shot)):
            # No frame leaves before a scan of itself or of a later one.
            if shot.held[-1 if everything else 0].seconds > shot.scanned_at:
                shot.scan()
            held = shot.held.popleft()
            yield held.frame, self._regions(held)

    def _is_due(self, shot: "_Shot") -> bool:
        """Whether waiting for one more frame would pass a bound."""
        waited = shot.newest.seconds + shot.step - shot.held[0].seconds
        return (
            waited > self._look_ahead + _ROUNDING
            or len(shot.held) > MOST_HELD_FRAMES
            or len(shot.held) * shot.newest.frame.pixels.nbytes > MOST_HELD_BYTES
        )

    def _regions(self, held: BufferedFrame) -> list[Region]:
        if not held.foreground:
            return margins.regions(held.marks, held.frame, self._numbers, caution=_WITHOUT_NET)
        net = (held.thumbnail, held.foreground.moving) if self._net else None
        return margins.regions(held.marks, held.frame, self._numbers, net=net)


class _Shot:
    """The frames from one cut to the next."""

    def __init__(
        self, frame: Frame, thumbnail: Thumbnail, scanners: Sequence[Scanner], preset: Preset
    ) -> None:
        self.newest = BufferedFrame(frame, thumbnail, 0, np.zeros(2))
        self.held = deque([self.newest])
        self.step = USUAL_STEP
        self._cadence = Cadence()
        self.scanned_at = -math.inf
        self._unscanned = 0
        self._scanners = scanners
        self._preset = preset
        self._rotas: dict[tuple[Scanner, bool], Rota] = {}
        self._tracker = Tracker(preset.linger)
        self._background = Background(thumbnail, 0)
        self.scan()

    def add(self, frame: Frame, thumbnail: Thumbnail) -> bool:
        """False if the frame starts another shot."""
        before = self.newest
        step = frame.seconds - before.frame.seconds
        people = self._people()
        move = thumbnail.move_from(before.thumbnail, people)
        if move.cut or abs(step) > _LONGEST_STEP:
            return False
        self.step = self._cadence.step(step)
        self.newest = now = BufferedFrame(
            frame, thumbnail, before.seconds + self.step, before.offset_xy + move.shift_xy
        )
        self.held.append(now)
        self._tracker.advance(before, now)
        people = np.vstack([people, self._people()])
        now.foreground = self._background.foreground(thumbnail, now.seconds, move, people)
        self._unscanned += 1
        haste = 1 if now.foreground else 2
        waited = now.seconds + self.step - self.scanned_at
        if (
            _is_sudden(before.foreground, now.foreground)
            or self._unscanned + 1 > self._preset.frames / haste
            or waited > self._preset.seconds / haste + _ROUNDING
        ):
            self.scan()
        return True

    def scan(self) -> None:
        now, image = self.newest, self.newest.frame.bgr()
        sightings: list[Sighting] = []
        overlooked: set[Track] = set()
        for scanner in self._scanners:
            chosen, unseen = self._choose_tiles(scanner)
            sightings += scanner.scan(now.frame, image, chosen)
            overlooked |= unseen
        self._tracker.observe(self.held, sightings, overlooked, self.scanned_at)
        self.scanned_at, self._unscanned = now.seconds, 0

    def _choose_tiles(self, scanner: Scanner) -> tuple[list[Tile], set[Track]]:
        """The tiles of this scan, and the small tracks that are in none of them."""
        frame = self.newest.frame
        # Without the net, small people need a closer look even in a small frame.
        enlarged = not self._background.is_fixed(self.newest.seconds)
        if (scanner, enlarged) not in self._rotas:
            self._rotas[scanner, enlarged] = Rota(scanner.tiles(frame, enlarged=enlarged))
        if not (rota := self._rotas[scanner, enlarged]):
            return [], set()
        longest = _SMALL / scanner.scale(frame)
        small = [track for track in self._tracker.tracks if sizes(track.box_xyxy).max() < longest]
        boxes = stacked([track.box_xyxy for track in small])
        # One tile at 720p, two at 1080p, five at 4K; all of them when a shot begins.
        usual = min(max(round((frame.width * frame.height / 1e6) ** 0.75), 1), 5)
        count = len(rota) if self.scanned_at < 0 else math.ceil(usual * self._preset.tiles)
        chosen = rota.next(count, np.vstack([boxes, self._stirrings(longest)]))
        inside = shared_area(boxes, np.array([tile.box_xyxy for tile in chosen], float)).max(axis=1)
        seen = inside > 0.8 * sizes(boxes).prod(axis=1)
        return chosen, {track for track, was in zip(small, seen, strict=True) if not was}

    def _people(self) -> Floats:
        boxes = self._tracker.boxes()
        return boxes + np.outer(0.1 * sizes(boxes).max(axis=1), (-1, -1, 1, 1))

    def _stirrings(self, longest: float) -> Floats:
        """Small motion that no track explains."""
        now = self.newest
        if not now.foreground:
            return np.empty((0, 4))
        boxes = blobs(
            now.thumbnail, now.foreground.moving & ~painted(now.thumbnail, self._people()), 8
        )
        return np.asarray(boxes[sizes(boxes).max(axis=1) < longest])


def _is_sudden(before: Foreground | None, now: Foreground | None) -> bool:
    """Whether the net has just been lost, or much has appeared in it, as at a jump in time."""
    return before is not None and (now is None or now.strange - before.strange > _SUDDEN_SHARE)
