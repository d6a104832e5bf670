"""What the page can ask for in order to edit. Frames go by their number in the draft."""

from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from pixveil.errors import UsageError
from pixveil.regions.document import Box
from pixveil.review import edit
from pixveil.review.listening import Listening
from pixveil.viewer.answers import body_of, editing_of, json_response, typed, whole_numbers
from pixveil.viewer.editing import Editing
from pixveil.viewer.files import Files

_BYTES = "application/octet-stream"


def edit_routes(files: Files) -> list[Route]:
    api = _Api(files)
    return [
        Route("/files/{number:int}/draft", api.state),
        Route("/files/{number:int}/edit", api.edit, methods=["POST"]),
        Route("/files/{number:int}/portrait/{person:int}", api.portrait),
        Route("/files/{number:int}/waveform", api.waveform),
        Route("/files/{number:int}/sound/{second:int}", api.sound),
    ]


class _Api:
    def __init__(self, files: Files) -> None:
        self._files = files

    def state(self, request: Request) -> Response:
        known = request.query_params.get("revision", "")
        revision = int(known) if known.isdecimal() and len(known) < 16 else None
        return json_response(editing_of(request, self._files).state(revision))

    async def edit(self, request: Request) -> Response:
        """Answers with the new state, once the edit is on disk."""
        asked = await body_of(request)

        def work() -> Response:
            editing = editing_of(request, self._files)
            made = self._do(editing, asked)
            return json_response(editing.state() | {"made": made})

        return await run_in_threadpool(work)

    def portrait(self, request: Request) -> Response:
        picture = editing_of(request, self._files).portrait(request.path_params["person"])
        if picture is None:
            raise HTTPException(404)
        return Response(picture, media_type=_BYTES)

    def waveform(self, request: Request) -> Response:
        return Response(_listening(editing_of(request, self._files)).peaks, media_type=_BYTES)

    def sound(self, request: Request) -> Response:
        listening = _listening(editing := editing_of(request, self._files))
        editing.file.announce([], "sound")
        return Response(listening.second(request.path_params["second"]), media_type=_BYTES)

    def _do(self, editing: Editing, asked: dict[str, Any]) -> int | None:
        """Returns the track or the person that the edit made, if it made one."""

        def number(name: str) -> int:
            return typed(asked.get(name), int)

        def frame() -> int:
            if not 0 <= number("frame") < editing.draft.clip.frames:
                raise UsageError("there is no such frame")
            return number("frame")

        def people() -> list[int]:
            return whole_numbers(asked.get("people"))

        apply = editing.apply
        match asked.get("do"):
            case "draw":
                return editing.draw(frame(), _box(asked)).id
            case "draw area":
                return apply(lambda clip: edit.draw_area(clip, _box(asked))).tracks[-1].id
            case "place":
                where, body = (number("track"), frame(), _box(asked)), editing.file.is_protected
                apply(lambda clip: edit.place(clip, *where, body=body))
            case "follow":
                editing.follow_again(number("track"), frame())
            case "stop following":
                editing.stop_following()
            case "delete track":
                apply(lambda clip: edit.delete_track(clip, number("track")))
            case "delete people":
                apply(lambda clip: edit.delete_people(clip, people()))
            case "split":
                return apply(lambda clip: edit.split(clip, number("person"), frame())).people[-1].id
            case "merge":
                apply(lambda clip: edit.merge(clip, people()))
            case "assign":
                apply(lambda clip: edit.assign(clip, number("track"), number("person")))
            case "rename":
                apply(
                    lambda clip: edit.rename(clip, number("person"), typed(asked.get("name"), str))
                )
            case "mute" | "bleep" | "unmute" as kind:
                start, end = (typed(asked.get(name), float) for name in ("start", "end"))
                apply(lambda c: edit.set_sound(c, start, end, None if kind == "unmute" else kind))
            case "dismiss":
                editing.dismiss(typed(asked.get("key"), str))
            case "undo" | "redo" as way:
                editing.step(back=way == "undo")
            case "skip search":
                editing.skip_search()
            case "audit":
                editing.start_audit(self._files.auditor)
            case "stop audit":
                editing.stop_audit()
            case _:
                raise UsageError("the request is malformed")
        return None


def _box(asked: dict[str, Any]) -> Box:
    match whole_numbers(asked.get("box")):
        case [left, top, right, bottom]:
            return left, top, right, bottom
    raise UsageError("the request is malformed")


def _listening(editing: Editing) -> Listening:
    if editing.listening is None:
        raise HTTPException(404)
    return editing.listening
