"""A regions document while it is edited. An edit counts only once it is on disk."""

import threading
from collections import deque
from collections.abc import Callable
from pathlib import Path

from pixveil.errors import OutputError, UsageError
from pixveil.regions import document_file
from pixveil.regions.document import Clip, Document
from pixveil.system.atomic import atomic_output

_UNDO_STEPS = 200

Edit = Callable[[Clip], Clip]
"""Returns a new clip, as the functions of `edit.py` do."""


class DocumentStore:
    """The file of a document. Its clips are replaced, and never changed in place."""

    def __init__(self, path: Path, document: Document, key: bytes | None = None) -> None:
        self.path, self.clips, self._key = path, document.clips, key
        self.lock = threading.RLock()
        self._version = self._on_disk()
        self._memo: document_file.Memo = {}

    def prepare(self) -> None:
        """Does the slow part of the first save now."""
        with self.lock:
            document_file.text_of(Document(self.clips), self._memo)

    def put(self, place: int, clip: Clip) -> None:
        with self.lock:
            clips = [*self.clips[:place], clip, *self.clips[place + 1 :]]
            with atomic_output(self.path, force=True, private=True) as output:
                document_file.write(Document(clips), output.file, self._key, self._memo)
                if self._on_disk() not in (self._version, None):
                    raise OutputError(
                        f"another program changed {self.path}, so the edit was not made",
                        "run the command again to carry on from that version",
                    )
            self.clips, self._version = clips, self._on_disk()

    def _on_disk(self) -> tuple[int, int, int] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns


class Draft:
    """One clip of a document, with the way back and forth through its edits."""

    def __init__(self, store: DocumentStore, place: int = 0) -> None:
        self.store, self._place = store, place
        self._undone: deque[Clip] = deque()
        self._before: deque[Clip] = deque(maxlen=_UNDO_STEPS)

    @property
    def clip(self) -> Clip:
        return self.store.clips[self._place]

    @property
    def can_undo(self) -> bool:
        return bool(self._before)

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    def apply(self, edit: Edit) -> Clip:
        with self.store.lock:
            old = self.clip
            self.store.put(self._place, edit(old))
            self._before.append(old)
            self._undone.clear()
            return self.clip

    def amend(self, edit: Edit) -> None:
        """Changes every version alike, for what is no step of its own."""
        with self.store.lock:
            self.store.put(self._place, edit(self.clip))
            for versions in (self._before, self._undone):
                for at in range(len(versions)):
                    versions[at] = edit(versions[at])

    def undo(self) -> None:
        self._move(self._before, self._undone, "undo")

    def redo(self) -> None:
        self._move(self._undone, self._before, "redo")

    def _move(self, source: deque[Clip], target: deque[Clip], verb: str) -> None:
        with self.store.lock:
            if not source:
                raise UsageError(f"there is nothing to {verb}")
            old = self.clip
            self.store.put(self._place, source[-1])
            source.pop()
            target.append(old)
