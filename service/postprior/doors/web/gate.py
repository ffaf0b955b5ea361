"""What every HTTP request passes: who is asking, the limits on its body, its metrics and log."""

import asyncio
import gc
import itertools
import logging
import re
import secrets
import time
from functools import partial

from fastapi import FastAPI
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Match
from starlette.types import Message, Receive, Scope, Send

from postprior.doors.web.bodies import compression_of, decompress
from postprior.doors.web.exchange import Call, Reply, Rule, Rules
from postprior.doors.web.problems import TooSlow, UnsupportedEncoding, problem_reply
from postprior.monitoring.logs import request_id
from postprior.service.access import Forbidden
from postprior.service.intake import MAX_REQUEST_BYTES, Allowance, too_large
from postprior.service.lanes import INLINE_BYTES
from postprior.service.service import Service

log = logging.getLogger(__name__)

_ADMIN = Rule("admin")
_PUBLIC = Rule(None)
_GIVEN_ID = re.compile(rb"[\w.:-]{1,64}")


class Gate:
    """ASGI middleware. A route behind it finds its `Call`, body and all, in `scope["call"]`."""

    def __init__(self, app: FastAPI, service: Service, rules: Rules) -> None:
        self._app, self._service, self._rules = app, service, rules
        self._id_prefix, self._ids = secrets.token_hex(4), itertools.count(1)
        self.timeout_seconds = service.options.client_timeout_seconds

    def rule(self, call: Call) -> Rule:
        method = "GET" if call.method == "HEAD" else call.method
        if rule := self._rules.get((method, call.path)):
            return rule
        return _PUBLIC if method == "GET" and call.path.startswith("/static/") else _ADMIN

    def answer(self, rule: Rule, call: Call) -> Reply:
        """Serve a whole, small, uncompressed request for a direct route."""
        assert rule.direct is not None
        started, identifier = self._begin(call)
        try:
            self._admit(rule, call)
            reply = rule.direct(call)
        except Exception as error:
            reply = (rule.refuse or problem_reply)(error)
        self._end(rule, call, reply.status, started)
        return Reply(*reply[:3], (*reply.headers, identifier))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        call = Call(scope["method"], scope["path"], scope["query_string"], dict(scope["headers"]))
        rule, status, held = self.rule(call), 0, self._service.intake.open()
        started, identifier = self._begin(call)

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), identifier]
            await send(message)

        try:
            self._admit(rule, call)
            if rule.streams:
                receive = partial(self._receive_in_time, receive, None)
            else:
                call.body = await self._read_body(rule, call, receive, held)
            if rule.direct and len(call.body) <= INLINE_BYTES:
                await send_reply(rule.direct(call), send_marked)
            else:
                await self._app({**scope, "call": call}, receive, send_marked)
        except ClientDisconnect:
            status = status or 400
        except Exception as error:
            reply = (rule.refuse or problem_reply)(error)
            if held.size_bytes:
                # The error's frames hold the body in a cycle, and few objects may follow it.
                asyncio.get_running_loop().call_soon(gc.collect)
            if not status:
                # What is left of such a body is not worth reading.
                closing = ((b"connection", b"close"),) if isinstance(error, TooSlow) else ()
                await send_reply(reply._replace(headers=reply.headers + closing), send_marked)
        finally:
            held.release()
            self._end(rule, call, status, started)

    def _begin(self, call: Call) -> tuple[float, tuple[bytes, bytes]]:
        given = call.headers.get(b"x-request-id")
        if given and _GIVEN_ID.fullmatch(given):
            identifier = given.decode()
        else:
            identifier = f"{self._id_prefix}-{next(self._ids)}"
        request_id.set(identifier)
        return time.perf_counter(), (b"x-request-id", identifier.encode())

    def _end(self, rule: Rule, call: Call, status: int, started: float) -> None:
        seconds = time.perf_counter() - started
        self._service.filter.metrics.count_request(rule.door, rule.operation, status, seconds)
        reads = call.method in ("GET", "HEAD") or rule.role == "score"
        routine = rule.role is None or (reads and status < 400)
        if log.isEnabledFor(level := logging.DEBUG if routine else logging.INFO):
            facts = {"method": call.method, "path": call.path[:200], "status": status}
            facts |= {"ms": round(seconds * 1000, 2), "token": call.token}
            log.log(level, "request", extra=facts)

    def _admit(self, rule: Rule, call: Call) -> None:
        if rule.role is None:
            return
        access, headers = self._service.access, call.headers
        try:
            call.token = access.authorize(rule.role, call.secret)
        except Forbidden as refusal:
            call.token = refusal.token
            if rule is _ADMIN and not self._is_route(call.path):
                raise HTTPException(404) from None
            raise
        if call.token is None:
            access.check_browser(headers.get(b"host"), headers.get(b"origin"))
        if headers.get(b"content-type", b"")[:19].lower() == b"multipart/form-data":
            # The form around the mail would be taken for the mail.
            raise UnsupportedEncoding(
                "a form is not read; send the body as with curl --data-binary"
            )

    def _is_route(self, path: str) -> bool:
        scope = {"type": "http", "method": "GET", "path": path}
        return any(route.matches(scope)[0] is not Match.NONE for route in self._app.routes)

    async def _receive_in_time(self, receive: Receive, deadline: float | None) -> Message:
        try:
            seconds = self.timeout_seconds if deadline is None else deadline - time.monotonic()
            async with asyncio.timeout(seconds):
                return await receive()
        except TimeoutError:
            raise TooSlow(f"the request took over {self.timeout_seconds:g} s to arrive") from None

    async def _read_body(self, rule: Rule, call: Call, receive: Receive, held: Allowance) -> bytes:
        compression = compression_of(call.headers)
        if int(call.headers.get(b"content-length", 0)) > MAX_REQUEST_BYTES:
            raise too_large()
        chunks, size, more = [], 0, True
        deadline = time.monotonic() + self.timeout_seconds
        while more:
            message = await self._receive_in_time(receive, deadline)
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            chunks.append(message.get("body", b""))
            size, more = size + len(chunks[-1]), message.get("more_body", False)
            held.grow_to(size)
        body = b"".join(chunks)
        if compression and body:
            body = await self._service.lanes.scoring.run(partial(decompress, body, compression))
            held.grow_to(len(body))
        return body


async def send_reply(reply: Reply, send: Send) -> None:
    headers = [(b"content-type", reply.content_type), (b"content-length", b"%d" % len(reply.body))]
    await send(
        {
            "type": "http.response.start",
            "status": reply.status,
            "headers": [*headers, *reply.headers],
        }
    )
    await send({"type": "http.response.body", "body": reply.body})
