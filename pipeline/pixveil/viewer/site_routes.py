"""What the page can ask of a site. Cameras go by their number, and times are Unix seconds."""

from datetime import UTC, datetime
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from pixveil.errors import UsageError
from pixveil.live import holds
from pixveil.viewer.answers import body_of, file_number, json_response, typed, whole_numbers
from pixveil.viewer.files import Files
from pixveil.viewer.library import Library

_LATEST = 1 << 35  # seconds; later than any date that a name can have is no use
_LONGEST_DAY = 25 * 3600


def site_routes(files: Files) -> list[Route]:
    if not (isinstance(files, Library) and files.site):
        return []
    library, site = files, files.site

    def camera_of(request: Request) -> int:
        if (number := int(request.path_params["camera"])) >= len(site.folders):
            raise HTTPException(404)
        return number

    def day(request: Request) -> Response:
        given = {name: request.query_params.get(name, "") for name in ("start", "end")}
        numbers = {name: int(it) for name, it in given.items() if it.isdecimal() and len(it) < 16}
        return json_response(site.day(*_span(numbers)))

    async def choose(request: Request) -> Response:
        people = whole_numbers((await body_of(request)).get("people"))
        await run_in_threadpool(library.choose, file_number(request, library), people)
        return json_response({})

    async def export(request: Request) -> Response:
        """`people` is `all`, or pairs of a file and the people who were chosen in it."""
        camera, asked = camera_of(request), await body_of(request)
        people, reason = None, asked.get("reason")
        if asked.get("people") != "all":
            pairs = [whole_numbers(pair) for pair in typed(asked.get("people"), list)]
            people = {pair[0]: frozenset(pair[1:]) for pair in pairs if pair}
        if asked.get("suffix") not in (".mp4", ".mkv") or not isinstance(reason, str | None):
            raise UsageError("the request for an export is malformed")
        wish = camera, *_span(asked), people, asked["suffix"], reason
        started = await run_in_threadpool(library.start_span_export, *wish)
        return json_response({"path": started.target, "progress": 0})

    async def hold(request: Request) -> Response:
        folder, asked = site.folders[camera_of(request)], await body_of(request)
        start, end = (datetime.fromtimestamp(time, UTC) for time in _span(asked))
        reason = typed(asked.get("reason"), str)
        made = await run_in_threadpool(holds.add, [folder], start, end, reason)
        return json_response({"id": made.id})

    return [
        Route("/day", day),
        Route("/files/{number:int}/chosen", choose, methods=["POST"]),
        Route("/cameras/{camera:int}/export", export, methods=["POST"]),
        Route("/cameras/{camera:int}/hold", hold, methods=["POST"]),
    ]


def _span(asked: dict[str, Any]) -> tuple[int, int]:
    start, end = (typed(asked.get(name), int) for name in ("start", "end"))
    if not 0 <= start < end < _LATEST:
        raise UsageError("the end is not after the start")
    if end - start > _LONGEST_DAY:
        raise UsageError("a span is at most a day long")
    return start, end
