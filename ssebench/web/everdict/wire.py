"""How these routes read requests and report errors."""

import json
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import ConfigDict, WrapValidator
from pydantic.alias_generators import to_camel
from starlette.concurrency import run_in_threadpool

from ssebench.documents import MAX_DEPTH, Document, InvalidDocument, Model, parse_json
from ssebench.errors import SSEBenchError, UserError
from ssebench.files import decode_text
from ssebench.web.problems import status_of

BODY = "the request"
UNCHECKED = WrapValidator(lambda value, _: value)
"""The model only describes the body. The route parses it, and so reports faults as the CLI does."""
EAGER = ConfigDict(defer_build=False)
"""For the model of a body: FastAPI warns of one that is built on first use."""

_CODES = {
    400: "BAD_REQUEST",
    403: "FORBIDDEN",
    404: "NOT_FOUND",
    409: "CONFLICT",
    503: "UNAVAILABLE",
}


class Camel(Model):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)


class Fault(Camel):
    code: str
    message: str


def faults(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For the OpenAPI document. Naming the range keeps out FastAPI's 422, which we never send."""
    named: list[int | str] = [*statuses, "4XX"]
    return {status: {"model": Fault} for status in named}


def plain(text: str) -> str:
    """Text that an agent wrote need not be valid Unicode."""
    return text.encode(errors="replace").decode()


class _ParsedRequest(Request):
    data: Any = None

    async def json(self) -> Any:
        return self.data


class EverdictRoute(APIRoute):
    """Reads a body as the CLI reads a file, and answers an error with `{code, message}`."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def answer(original: Request) -> Response:
            request = _ParsedRequest(original.scope, original.receive)
            try:
                if self.body_field:
                    _require_json(request)
                    request.data = await run_in_threadpool(_parse, await request.body())
                return await handle(request)
            except RequestValidationError as error:
                found = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
                return _fault(400, "; ".join(found))
            except SSEBenchError as error:
                return _fault(status_of(error), error)
            except OSError as error:
                return _fault(503, f"the server cannot use its results folder: {error.strerror}")

        return answer


def _require_json(request: Request) -> None:
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise UserError("send the body with the header `content-type: application/json`")


def _parse(body: bytes) -> Any:
    document = parse_json(decode_text(body, BODY), BODY)
    if problem := _flaw(document):
        raise InvalidDocument([document.problem((), problem)])
    return document.data


def _flaw(document: Document) -> str | None:
    """What Python reads as JSON, but could not be stored and served again."""
    if not isinstance(document.data, dict):
        return "expected a JSON object"
    level: list[Any] = [document.data]
    for _ in range(MAX_DEPTH):
        members = (each.values() if isinstance(each, dict) else each for each in level)
        level = [member for each in members for member in each if isinstance(member, dict | list)]
    if level:
        return f"it is nested more than {MAX_DEPTH} levels deep"
    try:
        json.dumps(document.data, ensure_ascii=False, allow_nan=False).encode()
    except UnicodeEncodeError as error:
        return f"{error.object[error.start]!a} is half of a character; remove it"
    except ValueError:
        return "it has a number that is not finite"
    return None


def _fault(status: int, message: object) -> Response:
    body = Fault(code=_CODES[status], message=plain(str(message))).model_dump_json()
    return Response(body, status, media_type="application/json")
