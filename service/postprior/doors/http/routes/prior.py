"""The prior: the share of spam that verdicts assume."""

from dataclasses import asdict
from datetime import datetime
from functools import partial
from typing import Annotated, Literal, Self

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field, StrictBool

from postprior.doors.http.messages import MessageIn
from postprior.doors.web.bodies import parse_json
from postprior.doors.web.dependencies import NO_BODY, NO_QUERY, CallDep, Input, LoadedService
from postprior.doors.web.exchange import Call
from postprior.doors.web.openapi import takes
from postprior.doors.web.rules import rule
from postprior.errors import Invalid
from postprior.filter import Filter
from postprior.filter.prior import EstimateWithPreview
from postprior.schema.state import MAX_SAMPLE, MAX_WINDOW_SECONDS, PriorSource
from postprior_model.prevalence import Bar, Preview

router = APIRouter(prefix="/v1/prior", tags=["Prior"])


class PriorIn(Input):
    spam: float = Field(gt=0, lt=1, examples=[0.02])
    source: Literal["operator", "estimate"] = Field(
        default="operator", description="Where history says that it came from."
    )


class ChangeQuery(Input):
    replaces: int | None = Field(
        default=None, description="Refuse unless this is the latest change's id; 0 before any."
    )


Change = Annotated[ChangeQuery, Query()]


class RevertIn(Input):
    id: int | None = Field(default=None, description="The change to revert; else the latest.")


class EstimateIn(Input):
    model_config = ConfigDict(json_schema_extra={"examples": [{"window_seconds": 3600}]})

    messages: list[MessageIn] | None = Field(
        default=None,
        min_length=1,
        max_length=MAX_SAMPLE,
        description="An unlabelled sample. Without it, recent traffic is used.",
    )
    window_seconds: float | None = Field(default=None, gt=0, le=MAX_WINDOW_SECONDS)
    apply: StrictBool = Field(default=False, description="Make the estimate the prior.")
    preview: float | None = Field(
        default=None, gt=0, lt=1, description="Preview this prior instead of the estimate."
    )


class PriorOut(BaseModel):
    spam: float = Field(examples=[0.02])
    source: PriorSource
    version: int

    @classmethod
    def of(cls, spam_filter: Filter) -> Self:
        view = spam_filter.view
        source = view.state.priors.current.source
        return cls(spam=view.model.prior, source=source, version=view.progress.version)


class ChangeOut(BaseModel):
    id: int
    at: datetime
    spam: float | None = Field(description="`null` is the training share.")
    source: PriorSource
    token: str | None = Field(description="The name of the token that made the change.")
    reverts: int | None = Field(description="The change that this one reverted.")


class PriorHistoryOut(BaseModel):
    changes: list[ChangeOut]
    version: int


class EstimateOut(BaseModel):
    estimate: float = Field(description="By maximum likelihood; the prior in force if no messages.")
    low: float = Field(description="Of the 95% interval.")
    high: float
    adjusted_count: float | None = Field(description="A second estimate, as a check.")
    sample_size: int
    applicable: bool = Field(description="Whether `apply` would set it.")
    applied: bool
    warnings: list[str]
    warning_codes: list[str] = Field(description="One for each warning, for programs.")
    preview: Preview
    distribution: list[Bar] = Field(description="The messages by log-likelihood ratio.")
    version: int = Field(description="Of the model that the preview was made with.")

    @classmethod
    def of(cls, found: EstimateWithPreview) -> Self:
        cautions = found.estimate.warnings
        return cls(
            **asdict(found.estimate) | {"warnings": [caution.message for caution in cautions]},
            warning_codes=[caution.code for caution in cautions],
            applicable=found.applicable,
            applied=found.applied,
            version=found.version,
            preview=found.preview,
            distribution=found.distribution,
        )


@router.get("", dependencies=[NO_QUERY])
@rule("score")
async def get_prior(service: LoadedService) -> PriorOut:
    """The prior in force, and where it came from."""
    return PriorOut.of(service.filter)


@router.put("", openapi_extra=takes(PriorIn))
async def set_prior(service: LoadedService, call: CallDep, query: Change) -> PriorOut:
    """Fix the share of spam that verdicts assume."""
    body = parse_json(call.body, PriorIn)
    job = partial(service.filter.prior.set, body.spam, call.token, query.replaces, body.source)
    await service.lanes.admin.run(job)
    return PriorOut.of(service.filter)


@router.delete("", dependencies=[NO_BODY])
async def reset_prior(service: LoadedService, call: CallDep, query: Change) -> PriorOut:
    """Go back to the share of spam among the learned messages."""
    await service.lanes.admin.run(partial(service.filter.prior.reset, call.token, query.replaces))
    return PriorOut.of(service.filter)


@router.post("/estimate", openapi_extra=takes(EstimateIn, required=False), dependencies=[NO_QUERY])
async def estimate_prior(service: LoadedService, call: CallDep) -> EstimateOut:
    """Estimate the share of spam, and preview what it would change as the prior."""
    return EstimateOut.of(await service.lanes.admin.run(partial(_estimate, service.filter, call)))


def _estimate(spam_filter: Filter, call: Call) -> EstimateWithPreview:
    body = parse_json(call.body or b"{}", EstimateIn)
    if body.messages and body.window_seconds:
        raise Invalid("goes with recent traffic, not with messages", "window_seconds")
    rows = enumerate(body.messages or ())
    sample = (row.read(spam_filter, f"messages[{i}].") for i, row in rows)
    return spam_filter.prior.estimate(
        sample if body.messages else None,
        window_seconds=body.window_seconds,
        proposed=body.preview,
        apply=body.apply,
        token=call.token,
    )


@router.get("/history", dependencies=[NO_QUERY])
async def prior_history(service: LoadedService) -> PriorHistoryOut:
    """The latest 200 changes, newest first."""
    view = service.filter.view
    changes = [
        ChangeOut.model_validate(change.model_dump())
        for change in reversed(view.state.priors.history)
        if change.id
    ]
    return PriorHistoryOut(changes=changes, version=view.progress.version)


@router.post("/revert", openapi_extra=takes(RevertIn, required=False))
async def revert_prior(service: LoadedService, call: CallDep, query: Change) -> PriorOut:
    """Go back to the prior that a change replaced."""
    change_id = parse_json(call.body or b"{}", RevertIn).id
    job = partial(service.filter.prior.revert, change_id, call.token, query.replaces)
    await service.lanes.admin.run(job)
    return PriorOut.of(service.filter)
