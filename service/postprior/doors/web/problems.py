"""Every error as an RFC 9457 problem document. The one place that picks a status for one."""

import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

import orjson
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError
from starlette.exceptions import HTTPException

from postprior.doors.web.exchange import Reply
from postprior.errors import Conflict, Invalid, NotFound, PostpriorError, TooLarge, Unavailable
from postprior.service.access import Forbidden, Unauthenticated
from postprior_model.validation import reason_of

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"

_MAX_FAULTS = 20


class Malformed(PostpriorError):
    """The body is not the JSON or the compression that it should be."""


class UnsupportedEncoding(PostpriorError):
    """The body is compressed or wrapped in a way that is not served."""


class TooSlow(PostpriorError):
    """The client did not finish its request in time."""


_STATUSES = (
    (Malformed, 400),
    (Unauthenticated, 401),
    (Forbidden, 403),
    (NotFound, 404),
    (TooSlow, 408),
    (Conflict, 409),
    (TooLarge, 413),
    (UnsupportedEncoding, 415),
    (Invalid, 422),
    (Unavailable, 503),
)
_HEADERS = {401: ((b"www-authenticate", b"Bearer"),), 503: ((b"retry-after", b"1"),)}


class Fault(BaseModel):
    field: str = Field(examples=["messages[3].label"], description="Rows count from 0.")
    message: str


class Problem(BaseModel):
    """RFC 9457 problem details."""

    type: str = "about:blank"
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    detail: str = Field(examples=["messages[3].label: Input should be 'spam', 'ham' or 'forget'"])
    errors: list[Fault] = []


def _fault(error: Mapping[str, Any], place: Sequence[str | int]) -> Fault:
    # A name may be the client's own, of any length and with half a surrogate pair in it.
    steps = (f"[{s}]" if isinstance(s, int) else f".{ascii(s[:64])[1:-1]}" for s in place)
    return Fault(field="".join(steps).lstrip(".") or "body", message=reason_of(error))


def explain(error: Exception) -> Problem:
    """What to tell the client. An error that was not foreseen is logged, and its text kept back."""
    faults: list[Fault] = []
    if isinstance(error, ValidationError | RequestValidationError):
        found = error.errors()[:_MAX_FAULTS]
        # FastAPI puts "body" or "query" in front.
        skip = isinstance(error, RequestValidationError)
        faults = [_fault(each, each["loc"][skip:]) for each in found]
        too_many = found[0]["type"] == "too_long" and faults[0].field == "messages"
        status = 413 if too_many else 422
        detail = "; ".join(f"{fault.field}: {fault.message}" for fault in faults[:3])
    elif isinstance(error, HTTPException):
        status, detail = error.status_code, f"{error.detail}; the routes are listed at /docs"
    elif isinstance(error, PostpriorError):
        status = next(status for kind, status in _STATUSES if isinstance(error, kind))
        detail = str(error)
        if isinstance(error, Invalid) and error.field:
            faults = [Fault(field=error.field, message=error.reason)]
    else:
        log.error("a request failed", exc_info=error)
        status, detail = 500, "an internal error; the log has it under this X-Request-Id"
    return Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, errors=faults)


def problem_reply(error: Exception) -> Reply:
    problem = explain(error)
    headers: tuple[tuple[bytes, bytes], ...] = _HEADERS.get(problem.status, ())
    if isinstance(error, HTTPException) and error.headers:
        headers = tuple((k.lower().encode(), v.encode()) for k, v in error.headers.items())
    body = problem.model_dump(exclude=None if problem.errors else {"errors"})
    return Reply(problem.status, orjson.dumps(body), MEDIA_TYPE.encode(), headers)
