"""What a route is given."""

from typing import Annotated

from fastapi import Depends, Request, Response
from pydantic import BaseModel, ConfigDict

from postprior.api.exchange import Call, Reply
from postprior.service import Service


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _loaded_service(request: Request) -> Service:
    service = await _service(request)
    _ = service.filter.view  # Raises `Unavailable` while loading.
    return service


async def _call(request: Request) -> Call:
    call: Call = request.scope["call"]
    return call


AnyService = Annotated[Service, Depends(_service)]
LoadedService = Annotated[Service, Depends(_loaded_service)]
CallDep = Annotated[Call, Depends(_call)]


class Input(BaseModel):
    """A body or a query. An unknown name is refused: a mistyped `dry_run` must not be ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


def as_response(reply: Reply) -> Response:
    headers = {name.decode(): value.decode() for name, value in reply.headers}
    return Response(reply.body, reply.status, headers, reply.content_type.decode())
