"""What the page can ask for. Files go by their number in the library, never by a path."""

import json
import logging
from importlib.resources import files
from typing import Any

import cv2
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route

from pixveil.errors import PixveilError, UsageError
from pixveil.frame import SECOND, Frame, Pixels
from pixveil.jobs.disclose import Selection
from pixveil.viewer.library import Library

log = logging.getLogger("pixveil")

_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_MEDIA_TYPES["svg"] = "image/svg+xml"
_SUFFIXES = {".mp4", ".mkv", ".png", ".jpg"}
_REQUEST_BYTES = 1 << 16  # A larger request body is refused.
_LONGEST_SIDE = 8192  # pixels; browsers refuse much larger canvases
_LATEST = 1 << 53  # microseconds; the most that JavaScript counts exactly
_JPEG = (
    *(cv2.IMWRITE_JPEG_QUALITY, 92),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
)


def application(library: Library, prefix: str) -> Starlette:
    api = _Api(library)
    routes = [
        Route("/", api.asset),
        Route("/static/{name}", api.asset),
        Route("/files", api.listing),
        Route("/files/{number:int}", api.facts),
        Route("/files/{number:int}/survey", api.survey),
        Route("/files/{number:int}/frame", api.frame),
        Route("/files/{number:int}/export", api.start_export, methods=["POST"]),
        Route("/export", api.export, methods=["GET", "DELETE"]),
    ]
    handlers = {PixveilError: _refused, Exception: _crashed}
    return Starlette(routes=[Mount(prefix, routes=routes)], exception_handlers=handlers)


class _Api:
    """Starlette runs each method that is not `async` on a worker thread."""

    def __init__(self, library: Library) -> None:
        self._library = library
        static = files("pixveil.viewer") / "static"
        self._assets = {item.name: item.read_bytes() for item in static.iterdir() if item.is_file()}

    async def asset(self, request: Request) -> Response:
        if (name := request.path_params.get("name", "index.html")) not in self._assets:
            raise HTTPException(404)
        return Response(self._assets[name], media_type=_MEDIA_TYPES.get(name.rpartition(".")[2]))

    async def listing(self, request: Request) -> Response:
        library = self._library
        return _json({"names": library.names, "exports": library.exports, "reason": library.reason})

    def facts(self, request: Request) -> Response:
        viewing = self._library.viewing(self._number(request))
        core = viewing.reader.key.core
        mode = {"mode": core.mode, "has_tracks": viewing.mode.has_tracks, "cipher": core.cipher}
        return _json({**mode, "video": core.video, "width": core.width, "height": core.height})

    def survey(self, request: Request) -> Response:
        return _json(self._library.viewing(self._number(request)).check.report())

    def frame(self, request: Request) -> Response:
        """A length of 4 bytes, that much JSON, and a JPEG unless the frame failed its check.

        `time` is in microseconds. `show` is `all`, or track numbers; with none, nobody shows.
        """
        show = request.query_params.get("show", "")
        try:
            time = min(int(request.query_params.get("time", 0)), _LATEST)
            tracks = None if show == "all" else {int(n) for n in show.split(",") if n}
        except ValueError:
            raise UsageError("the time and the tracks are whole numbers") from None
        viewing = self._library.viewing(self._number(request))
        span, pixels = viewing.look(time, tracks)
        facts: dict[str, Any] = {
            "start": span.start,
            "end": span.end,
            "last": span.last,
            "failed": span.frame is None,
            "duration": viewing.reader.duration,
            "aspect": float(viewing.reader.info.pixel_aspect),
        }
        if span.frame:
            entry = span.frame.entry
            facts["number"] = entry.index + 1
            facts["regions"] = [
                (r.left, r.top, r.right, r.bottom, r.track, r.label) for r in entry.regions
            ]
        text = json.dumps(facts).encode()
        picture = b"" if pixels is None else _jpeg(pixels)
        body = len(text).to_bytes(4) + text + picture
        return Response(body, media_type="application/octet-stream")

    async def start_export(self, request: Request) -> Response:
        number, body = self._number(request), b""
        async for piece in request.stream():
            if len(body := body + piece) > _REQUEST_BYTES:
                raise HTTPException(413)
        try:
            asked = json.loads(body)
            times = (asked.get("start"), asked.get("end"))
            start, end = (None if time is None else time / SECOND for time in times)
            tracks, suffix, reason = asked["tracks"], asked["suffix"], asked.get("reason")
            if suffix not in _SUFFIXES or not isinstance(reason, str | None):
                raise ValueError
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
            raise UsageError("the request for an export is malformed") from None
        selection = Selection.of(tracks, start, end)
        await run_in_threadpool(self._library.start_export, number, selection, suffix, reason)
        return await self.export(request)

    async def export(self, request: Request) -> Response:
        if (export := self._library.export) is None:
            raise HTTPException(404)
        if request.method == "DELETE":
            export.cancelled = True
        state = {"path": export.target, "progress": export.progress, "error": export.error}
        if summary := export.summary:
            state |= {"written": True, "frames": summary.frames, "damage": summary.damage}
            return _json({**state, "gaps": summary.gaps, "warnings": summary.warnings})
        return _json(state)

    def _number(self, request: Request) -> int:
        if (number := int(request.path_params["number"])) >= len(self._library.paths):
            raise HTTPException(404)
        return number


def _jpeg(pixels: Pixels) -> bytes:
    bgr: Pixels = Frame(pixels).bgr()
    height, width = bgr.shape[:2]
    if (scale := _LONGEST_SIDE / max(width, height)) < 1:
        size = max(1, round(width * scale)), max(1, round(height * scale))
        bgr = cv2.resize(bgr, size, interpolation=cv2.INTER_AREA)
    return cv2.imencode(".jpg", bgr, _JPEG)[1].tobytes()


def _json(value: object, status: int = 200) -> Response:
    # ASCII alone, so a file name that is not UTF-8 still arrives.
    return Response(json.dumps(value, default=str), status, media_type="application/json")


async def _refused(request: Request, error: Exception) -> Response:
    status = 400 if isinstance(error, UsageError) else 422
    return _json({"error": str(error), "hint": getattr(error, "hint", None)}, status)


async def _crashed(request: Request, error: Exception) -> Response:
    message = f"unexpected {type(error).__name__}: {error}"
    log.warning("the viewer met an %s", message)
    return _json({"error": message, "hint": "this is a bug in pixveil"}, 500)
