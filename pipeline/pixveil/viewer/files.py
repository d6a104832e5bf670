"""The files that one page can open, of which only the last few used stay open."""

import threading
from abc import ABC, abstractmethod
from typing import Any

from pixveil.detect.models.load import load_model
from pixveil.detect.models.runtime import Runtime
from pixveil.detect.views.view import Turn
from pixveil.review.audit import DEFAULT_MODEL
from pixveil.review.audit.auditor import Auditor
from pixveil.review.audit.search import Searcher
from pixveil.viewer.editing import Editing
from pixveil.viewer.open_file import OpenFile

_OPEN_FILES = 2  # Files kept open at once.


class Files(ABC):
    names: list[str]

    def __init__(self, audit_model: str | None) -> None:
        self.audit_model = audit_model
        self._lock = threading.Lock()
        self._open: dict[int, Editing] = {}  # the most recently used last
        self._searcher: Searcher | None = None

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    def editing(self, number: int) -> Editing:
        with self._lock:
            editing = self._open.pop(number, None)
            if editing and editing.file.is_replaced():
                editing.close()
                editing = None
            self._open[number] = editing = editing or Editing(self._open_file(number))
            if len(self._open) > _OPEN_FILES:
                self._open.pop(next(iter(self._open))).close()
            return editing

    def auditor(self) -> Auditor:
        """The first call loads the model, and may download it."""
        if self._searcher is None:
            choice = self.audit_model or DEFAULT_MODEL
            loaded = load_model(choice, Runtime("auto", int8=True), video=False)
            self._searcher = Searcher(loaded.detector)
        return Auditor(self._searcher, None, Turn.UPRIGHT, None)

    @abstractmethod
    def listing(self) -> dict[str, Any]:
        """What the page needs to know before it opens a file."""

    @abstractmethod
    def _open_file(self, number: int) -> OpenFile: ...
