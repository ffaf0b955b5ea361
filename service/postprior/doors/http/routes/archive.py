"""Backup, restore, merge and verify. A backup goes through a temporary file, at any size."""

import tempfile
from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import IO, Annotated, Any

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import StreamingResponse
from pydantic import Field

from postprior.archive.backup import back_up
from postprior.archive.file import Backup
from postprior.archive.merge import Merged, merge
from postprior.archive.restore import Restored, restore
from postprior.archive.verify import Verified, verify
from postprior.doors.http.routes.learning import Source
from postprior.doors.web.dependencies import NO_BODY, AnyService, CallDep, Input, LoadedService
from postprior.doors.web.exchange import Rule, Rules
from postprior.service.service import Service

router = APIRouter(prefix="/v1", tags=["Archive"])

_BINARY = "application/octet-stream"
_FILE: dict[str, Any] = {"content": {_BINARY: {"schema": {"type": "string", "format": "binary"}}}}
_TAKES_BACKUP = {"requestBody": {"required": True, **_FILE}}


def rules(_: Service) -> Rules:
    return {("POST", path): Rule("admin", streams=True) for path in ("/v1/restore", "/v1/merge")}


async def _spool() -> AsyncIterator[IO[bytes]]:
    with tempfile.TemporaryFile() as file:
        yield file


Spool = Annotated[IO[bytes], Depends(_spool)]


async def _upload(request: Request, file: Spool) -> IO[bytes]:
    async for chunk in request.stream():
        file.write(chunk)
    return file


Upload = Annotated[IO[bytes], Depends(_upload)]


class RestoreQuery(Input):
    overwrite: bool = Field(default=False, description="Replace a model that the store holds.")


class MergeQuery(Input):
    source: Source | None = Field(default=None, description="Names the merge in history.")


class VerifyQuery(Input):
    repair: bool = Field(default=False, description="Rewrite wrong tables from the ledger.")


@router.get("/backup", response_class=StreamingResponse, responses={200: _FILE})
async def get_backup(service: LoadedService, file: Spool) -> StreamingResponse:
    """The whole model at one version, as one checksummed file. Writes go on meanwhile."""
    spam_filter = service.filter
    await service.lanes.admin.run(partial(back_up, spam_filter.replica, file, spam_filter.clock()))
    length = file.tell()
    file.seek(0)
    chunks: Iterator[bytes] = iter(partial(file.read, 1 << 20), b"")
    return StreamingResponse(chunks, media_type=_BINARY, headers={"content-length": str(length)})


@router.post("/restore", openapi_extra=_TAKES_BACKUP)
async def restore_backup(
    service: AnyService, query: Annotated[RestoreQuery, Query()], file: Upload
) -> Restored:
    """Replace the store's model with a backup: all of it or nothing. Every replica follows."""
    spam_filter, replica = service.filter, service.filter.replica

    def job() -> Restored:
        served = spam_filter.view.progress.version if spam_filter.ready else 0
        done = restore(replica.store, Backup(file), overwrite=query.overwrite, past_version=served)
        if spam_filter.ready:
            replica.catch_up()
        return done

    return await service.lanes.admin.run(job)


@router.post("/merge", openapi_extra=_TAKES_BACKUP)
async def merge_backup(
    service: LoadedService, call: CallDep, query: Annotated[MergeQuery, Query()], file: Upload
) -> Merged:
    """Add the lessons in another site's backup. A message that both have counts once."""
    return await service.lanes.admin.run(
        lambda: merge(service.filter, Backup(file), source=query.source, token=call.token)
    )


@router.post("/verify", dependencies=[NO_BODY])
async def verify_tables(service: AnyService, query: Annotated[VerifyQuery, Query()]) -> Verified:
    """Count the ledger again, and compare the stored tables with it."""
    spam_filter, replica = service.filter, service.filter.replica

    def job() -> Verified:
        verified = verify(replica.store, repair=query.repair)
        if verified.repaired and spam_filter.ready:
            replica.catch_up()
        return verified

    return await service.lanes.admin.run(job)
