"""Reads what the page sends, and shapes what it is told."""

import json
import math
from typing import Any, TypeVar

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from pixveil.errors import UsageError
from pixveil.viewer.editing import Editing
from pixveil.viewer.files import Files

_REQUEST_BYTES = 1 << 16  # A larger request body is refused.
_LARGEST = 1 << 53  # The most that JavaScript counts exactly.

T = TypeVar("T")


def file_number(request: Request, files: Files) -> int:
    if (number := int(request.path_params["number"])) >= len(files.names):
        raise HTTPException(404)
    return number


def editing_of(request: Request, files: Files) -> Editing:
    return files.editing(file_number(request, files))


async def body_of(request: Request) -> dict[str, Any]:
    body = b""
    async for piece in request.stream():
        if len(body := body + piece) > _REQUEST_BYTES:
            raise HTTPException(413)
    try:
        return typed(json.loads(body), dict)
    except (ValueError, RecursionError):
        raise UsageError("the request is malformed") from None


def typed(value: object, kind: type[T]) -> T:
    if type(value) is int and abs(value) > _LARGEST:
        value = None
    elif kind is float and type(value) is int:
        value = float(value)
    if type(value) is not kind or (isinstance(value, float) and not math.isfinite(value)):
        raise UsageError("the request is malformed")
    return value


def whole_numbers(value: object) -> list[int]:
    return [typed(item, int) for item in typed(value, list)]


def json_response(value: object, status: int = 200) -> Response:
    # ASCII alone, so a file name that is not UTF-8 still arrives.
    return Response(json.dumps(value, default=str), status, media_type="application/json")
