"""What the page can ask for. Files go by their number in the library, never by a path."""

import json
import logging
import re
from dataclasses import replace
from importlib.resources import files
from typing import Any

import cv2
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from pixveil.errors import PixveilError, UsageError
from pixveil.frame import SECOND, Frame, Pixels
from pixveil.jobs.disclose import Selection
from pixveil.viewer.answers import (
    body_of,
    editing_of,
    file_number,
    json_response,
    typed,
    whole_numbers,
)
from pixveil.viewer.edit_routes import edit_routes
from pixveil.viewer.files import Files
from pixveil.viewer.library import Library
from pixveil.viewer.lock import IdleLock
from pixveil.viewer.site_routes import site_routes

log = logging.getLogger("pixveil")

_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_MEDIA_TYPES["svg"] = "image/svg+xml"
_SUFFIXES = {".mp4", ".mkv", ".png", ".jpg"}
_WHILE_LOCKED = re.compile(r"/|/lock|/static/[^/]+")
_POLLED = re.compile(r"/export|/day|/files/\d+/(survey|draft)")  # They are no sign of a user.
_LONGEST_SIDE = 8192  # pixels; browsers refuse much larger canvases
_LATEST = 1 << 53  # microseconds; the most that JavaScript counts exactly
_JPEG = (
    *(cv2.IMWRITE_JPEG_QUALITY, 92),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
)


def application(opened: Files, prefix: str, lock: IdleLock) -> Starlette:
    api = _Api(opened, lock)
    routes = [
        Route("/", api.asset),
        Route("/static/{name}", api.asset),
        Route("/lock", api.lock, methods=["GET", "POST"]),
        Route("/files", api.listing),
        Route("/files/{number:int}", api.facts),
        Route("/files/{number:int}/survey", api.survey),
        Route("/files/{number:int}/frame", api.frame),
        Route("/files/{number:int}/export", api.start_export, methods=["POST"]),
        Route("/export", api.export, methods=["GET", "DELETE"]),
        *edit_routes(opened),
        *site_routes(opened),
    ]
    return Starlette(
        routes=[Mount(prefix, routes=routes)],
        middleware=[Middleware(_Locking, prefix, lock)],
        exception_handlers={PixveilError: _refused, Exception: _crashed},
    )


class _Locking:
    """While locked, it gives the page's own files and the state of the lock, and nothing else."""

    def __init__(self, app: ASGIApp, prefix: str, lock: IdleLock) -> None:
        self._app, self._prefix, self._lock = app, prefix, lock

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, answerer = scope["path"].removeprefix(self._prefix), self._app
        if not _WHILE_LOCKED.fullmatch(path):
            if scope["method"] != "GET" or not _POLLED.fullmatch(path):
                self._lock.touch()
            if self._lock.locked:
                hint = "press Enter in the terminal that runs pixveil"
                answerer = json_response({"error": "the page is locked", "hint": hint}, 423)
        await answerer(scope, receive, send)


class _Api:
    """Starlette runs each method that is not `async` on a worker thread."""

    def __init__(self, opened: Files, lock: IdleLock) -> None:
        self._files, self._lock = opened, lock
        static = files("pixveil.viewer") / "static"
        self._assets = {item.name: item.read_bytes() for item in static.iterdir() if item.is_file()}

    async def asset(self, request: Request) -> Response:
        if (name := request.path_params.get("name", "index.html")) not in self._assets:
            raise HTTPException(404)
        return Response(self._assets[name], media_type=_MEDIA_TYPES.get(name.rpartition(".")[2]))

    async def lock(self, request: Request) -> Response:
        if request.method == "POST":
            self._lock.lock()
        return json_response({"locked": self._lock.locked})

    async def listing(self, request: Request) -> Response:
        return json_response(self._files.listing())

    def facts(self, request: Request) -> Response:
        return json_response(editing_of(request, self._files).file.facts())

    def survey(self, request: Request) -> Response:
        return json_response(editing_of(request, self._files).file.survey())

    def frame(self, request: Request) -> Response:
        """A length of 4 bytes, that much JSON, and a JPEG unless the frame failed its check.

        `time` is in microseconds. `show` is `all`, or track numbers; with none, nobody shows.
        In its place, `people` gives ids in the draft.
        """
        query = request.query_params
        show = query.get("people", query.get("show", ""))
        try:
            time = min(int(query.get("time", 0)), _LATEST)
            tracks = None if show == "all" else {int(n) for n in show.split(",") if n}
        except ValueError:
            raise UsageError("the time and the tracks are whole numbers") from None
        editing = editing_of(request, self._files)
        if tracks and "people" in query:
            span, pixels = editing.file.look_at_people(time, editing.draft.clip, tracks)
        else:
            span, pixels = editing.file.look(time, tracks)
        facts: dict[str, Any] = {
            "start": span.start,
            "end": span.end,
            "last": span.last,
            "failed": span.frame is None,
            "duration": editing.file.reader.duration,
            "aspect": float(editing.file.reader.info.pixel_aspect),
        }
        if span.frame:
            entry = span.frame.entry
            facts["number"] = entry.index + 1
            facts["regions"] = [
                (r.left, r.top, r.right, r.bottom, r.track, r.label) for r in entry.regions
            ]
            facts |= editing.placed(entry)
        text = json.dumps(facts).encode()
        picture = b"" if pixels is None else _jpeg(pixels)
        body = len(text).to_bytes(4) + text + picture
        return Response(body, media_type="application/octet-stream")

    async def start_export(self, request: Request) -> Response:
        """Of `tracks` in the file, or of `people` in the draft."""
        library, number = self._library(), file_number(request, self._files)
        asked = await body_of(request)
        try:
            times = (asked.get("start"), asked.get("end"))
            start, end = (None if time is None else time / SECOND for time in times)
            suffix, reason = asked["suffix"], asked.get("reason")
            chosen = whole_numbers(asked["people"]) if "people" in asked else asked["tracks"]
            if suffix not in _SUFFIXES or not isinstance(reason, str | None):
                raise ValueError
        except (ValueError, TypeError, LookupError, OverflowError):
            raise UsageError("the request for an export is malformed") from None
        selection = Selection.of(chosen, start, end, sound=typed(asked.get("sound", False), bool))

        def begin() -> None:
            editing = library.editing(number) if "people" in asked else None
            clip = editing.disclose(selection.tracks) if editing else None
            library.start_export(number, replace(selection, regions=clip), suffix, reason)

        await run_in_threadpool(begin)
        return await self.export(request)

    async def export(self, request: Request) -> Response:
        if (export := self._library().export) is None:
            raise HTTPException(404)
        if request.method == "DELETE":
            export.cancelled = True
        state = {"path": export.target, "progress": export.progress, "error": export.error}
        if summary := export.summary:
            state |= {"written": True, "frames": summary.frames, "damage": summary.damage}
            state["report"] = summary.report
            return json_response({**state, "gaps": summary.gaps, "warnings": summary.warnings})
        return json_response(state)

    def _library(self) -> Library:
        if not isinstance(self._files, Library):  # Nothing is exported from a source.
            raise HTTPException(404)
        return self._files


def _jpeg(pixels: Pixels) -> bytes:
    bgr: Pixels = Frame(pixels).bgr()
    height, width = bgr.shape[:2]
    if (scale := _LONGEST_SIDE / max(width, height)) < 1:
        size = max(1, round(width * scale)), max(1, round(height * scale))
        bgr = cv2.resize(bgr, size, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", bgr, _JPEG)[1].tobytes()


async def _refused(request: Request, error: Exception) -> Response:
    status = 400 if isinstance(error, UsageError) else 422
    return json_response({"error": str(error), "hint": getattr(error, "hint", None)}, status)


async def _crashed(request: Request, error: Exception) -> Response:
    message = f"unexpected {type(error).__name__}: {error}"
    log.warning("the viewer met an %s", message)
    return json_response({"error": message, "hint": "this is a bug in pixveil"}, 500)
