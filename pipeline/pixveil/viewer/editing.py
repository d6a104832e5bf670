"""One file in the editor: its draft, the work that runs beside it, and what the page is told."""

import threading
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import asdict, replace
from functools import lru_cache
from itertools import islice
from typing import Any

import cv2

from pixveil.detect.detector import resized
from pixveil.errors import UsageError
from pixveil.format.record_body import FrameEntry
from pixveil.frame import SECOND
from pixveil.regions.document import Box, Clip, Keyframe, Timeline, Track
from pixveil.regions.document_builder import box_of
from pixveil.review import edit, gallery
from pixveil.review.audit.auditor import Auditor
from pixveil.review.draft import Draft, Edit
from pixveil.review.follow import follow
from pixveil.review.listening import Listening
from pixveil.review.moments import BREAK, DOUBT, JOIN, Moment, Sightings, moments
from pixveil.viewer.open_file import OpenFile
from pixveil.viewer.task import Task

_PORTRAIT_SIDE = 192  # pixels
_KEPT_PORTRAITS = 2000  # About 10 KB each.
_MOST_MOMENTS = 3000  # Later ones wait until earlier ones are dealt with.
_PATIENCE = 2  # Seconds that closing waits for work which changes nothing, such as a download.


class Editing:
    """Safe to use from several threads. Nothing starts until the page asks for `state`."""

    def __init__(self, file: OpenFile) -> None:
        self.file = file
        self.listening: Listening | None = None
        self._draft: Draft | None = None
        self._lock = threading.RLock()
        self._tasks: dict[str, Task] = {}
        self._following: dict[int, tuple[list[Keyframe], Task]] = {}  # by track
        self._audited: list[Sightings] = []
        self._dismissed: set[str] = set()
        self._revision, self._closed = 0, False
        self._timeline: tuple[Clip, Timeline] | None = None
        self._timeline_lock = threading.Lock()
        self._portrait = lru_cache(_KEPT_PORTRAITS)(self._draw_portrait)

    def close(self) -> None:
        self._closed = True
        for _, task in list(self._following.values()):
            task.close()  # It saves as much as it has followed.
        for task in list(self._tasks.values()):
            task.close(_PATIENCE)
        if self.listening:
            self.listening.close()
        self.file.close()

    @property
    def draft(self) -> Draft:
        if self._draft is None:
            raise UsageError("the people of this file are not known yet")
        return self._draft

    @property
    def is_following(self) -> bool:
        return any(not task.done for _, task in list(self._following.values()))

    def state(self, known_revision: int | None = None) -> dict[str, Any]:
        """The people, muted spans and queue are left out if the page has them already."""
        with self._lock:
            if self.file.has_people and "people" not in self._tasks:
                self._tasks["people"] = Task(self._prepare)
            tasks = {name: task.report() for name, task in self._tasks.items()}
            state: dict[str, Any] = {"revision": self._revision, "tasks": tasks}
            state |= {"following": self.is_following, "has_sound": self.listening is not None}
            if self._draft and known_revision != self._revision:
                state["draft"] = self._described(self._draft)
            return state

    def placed(self, entry: FrameEntry) -> dict[str, Any]:
        """A frame's number in the draft, and its boxes as [track, person, label, *box]."""
        clip = self._draft.clip if self._draft else None
        if clip is None or (number := clip.number_of(entry)) is None:
            return {}
        with self._timeline_lock:
            if self._timeline is None or self._timeline[0] is not clip:
                self._timeline = clip, Timeline(clip)
            present = self._timeline[1].at(number)
        bodies = self.file.is_protected
        boxes = [(t.id, t.person, t.label, *((bodies and k.body) or k.box)) for t, k in present]
        return {"index": number, "boxes": boxes}

    def portrait(self, person: int) -> bytes | None:
        """A JPEG."""
        if (keyframe := gallery.portrait(self.draft.clip, person)) is None:
            return None
        self.file.announce([person], "portraits")
        return self._portrait(person, keyframe)

    def apply(self, change: Edit) -> Clip:
        def checked(clip: Clip) -> Clip:
            changed = change(clip)
            busy = {n: kept for n, (kept, task) in self._following.items() if not task.done}
            if any(t.keyframes is not busy.get(t.id, t.keyframes) for t in changed.tracks):
                raise UsageError("that box is still being followed", "Esc stops that")
            return changed

        with self._lock:
            clip = self.draft.apply(checked)
            self._revision += 1
            return clip

    def step(self, *, back: bool) -> None:
        self.stop_following()
        with self._lock:
            (self.draft.undo if back else self.draft.redo)()
            self._revision += 1

    def draw(self, frame: int, box: Box) -> Track:
        with self._lock:
            track = self.apply(lambda clip: edit.draw(clip, frame, box)).tracks[-1]
            self._follow(track, backwards=True)
            return track

    def follow_again(self, number: int, frame: int) -> None:
        with self._lock:
            clip = self.apply(lambda clip: edit.cut(clip, number, frame))
            self._follow(edit.track_of(clip, number), backwards=False)

    def stop_following(self) -> None:
        for _, task in list(self._following.values()):
            task.close()

    def dismiss(self, key: str) -> None:
        with self._lock:
            moment = next((each for each in self._moments() if each.key == key), None)
            if moment and moment.kind == JOIN:
                self.apply(lambda clip: edit.dismiss_join(clip, moment.people))
            elif moment and moment.kind == DOUBT:
                self._dismissed.add(replace(moment, kind=BREAK).key)  # It would take its place.
                self.apply(
                    lambda clip: edit.dismiss_doubt(clip, moment.frame, moment.people, moment.text)
                )
            else:
                self._dismissed.add(key)
                self._revision += 1

    def disclose(self, people: Collection[int]) -> Clip:
        """Marks them in the document, so that `reveal --regions` can make the same copy."""
        with self._lock:
            if self.is_following:
                raise UsageError("a drawn box is still being followed", "export once it is done")
            self.draft.amend(lambda clip: edit.disclose(clip, people))
            return self.draft.clip

    def start_audit(self, auditor: Callable[[], Auditor]) -> None:
        def work(task: Task) -> None:
            report = self.file.audit(auditor(), clip, task.advance)
            best_first = (
                sorted(person.sightings, key=lambda sighting: -sighting.score)
                for person in report.people + report.faint
            )
            found = [
                [(clip.frame_at(each.seconds), box_of(report.place(each))) for each in sightings]
                for sightings in best_first
            ]
            with self._lock:
                self._audited, self._revision = list(found), self._revision + 1
            if report.problems:
                raise UsageError(f"it was not searched whole: {'; '.join(report.problems)}")

        with self._lock:
            clip = self.draft.clip
            if "audit" not in self._tasks or self._tasks["audit"].done:
                self._tasks["audit"] = Task(work)

    def skip_search(self) -> None:
        if task := self._tasks.get("people"):
            task.cancelled = True

    def stop_audit(self) -> None:
        with self._lock:
            if task := self._tasks.pop("audit", None):
                task.cancelled = True

    def _prepare(self, task: Task) -> None:
        draft = self.file.open_draft(task.advance)
        with self._lock:
            self._draft, self._revision = draft, self._revision + 1
            if self.file.reader.info.video and not self._closed:
                self._tasks["sound"] = Task(self._listen)
        draft.store.prepare()

    def _listen(self, task: Task) -> None:
        with closing(self.file.new_reader()) as reader, reader.sound() as sound:
            if sound is None:
                return
            listening = Listening(self.draft.clip.times[-1] / SECOND)
            try:
                if listening.read(sound, task.advance):
                    self.listening = listening
            finally:
                if self.listening is None:
                    listening.close()

    def _follow(self, track: Track, *, backwards: bool) -> None:
        clip = self.draft.clip

        def work(task: Task) -> None:
            with self.file.spare_seeker() as seeker:
                start, go_on = track.keyframes[-1], lambda _: not task.cancelled
                followed = follow(clip, seeker, start, go_on, backwards=backwards)

            def lengthen(version: Clip) -> Clip:
                if not any(each.keyframes is track.keyframes for each in version.tracks):
                    return version
                return edit.lengthen(version, track.id, followed.keyframes, followed.lost)

            with self._lock:
                self.draft.amend(lengthen)
                self._revision += 1

        if clip.frames > 1:
            self._tasks["follow"] = Task(work)
            self._following[track.id] = track.keyframes, self._tasks["follow"]

    def _draw_portrait(self, person: int, keyframe: Keyframe) -> bytes | None:
        pixels = self.file.portrait(self.draft.clip, person, keyframe)
        if pixels is None:
            return None
        height, width = pixels.shape[:2]
        width = width * float(self.file.reader.info.pixel_aspect)
        scale = min(1, _PORTRAIT_SIDE / max(width, height))
        small = resized(pixels, max(1, round(scale * width)), max(1, round(scale * height)))
        return cv2.imencode(".jpg", small)[1].tobytes()

    def _moments(self) -> list[Moment]:
        found = moments(self.draft.clip, self._audited)
        return list(islice((m for m in found if m.key not in self._dismissed), _MOST_MOMENTS))

    def _described(self, draft: Draft) -> dict[str, Any]:
        clip = draft.clip
        tracks, times = gallery.tracks_by_person(clip), clip.times
        people = [
            {
                "id": person.id,
                "name": person.name,
                "label": own[0].label,
                "spans": [(times[a], times[b + 1]) for a, b in gallery.stretches(own)],
            }
            for person in clip.people
            if (own := tracks.get(person.id))
        ]
        return {
            "people": people,
            "muted": [asdict(span) for span in clip.muted],
            "queue": [vars(m) | {"key": m.key, "time": times[m.frame]} for m in self._moments()],
            "corrections": len(clip.corrections),
            "last_correction": clip.corrections[-1] if clip.corrections else None,
            "can_undo": draft.can_undo,
            "can_redo": draft.can_redo,
            "path": draft.store.path,
        }
