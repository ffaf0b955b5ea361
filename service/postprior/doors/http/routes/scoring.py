"""Verdicts."""

from functools import lru_cache, partial
from typing import Annotated, Any
from urllib.parse import parse_qsl

import orjson
from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from postprior.doors.http.messages import MessageIn, read_all
from postprior.doors.web.bodies import parse_json
from postprior.doors.web.dependencies import CallDep, Input, LoadedService, as_response
from postprior.doors.web.exchange import Call, Reply, Rule, Rules
from postprior.doors.web.openapi import takes
from postprior.filter import Filter, Scored
from postprior.ledger.batches import MAX_BATCH_MESSAGES
from postprior.service.service import Service
from postprior_model.score import Explanation, Verdict

router = APIRouter(prefix="/v1", tags=["Score"])


def rules(service: Service) -> Rules:
    return {
        ("POST", "/v1/score"): Rule("score", "score", direct=partial(_score_one, service.filter)),
        ("POST", "/v1/score/batch"): Rule("score", "score_batch"),
    }


class ScoreQuery(Input):
    explain: bool = Field(default=False, description="Say how the log-odds come about.")
    prior: float | None = Field(
        default=None, gt=0, lt=1, description="Assume this share of spam, for this request."
    )
    trial: bool = Field(
        default=False, description="Not traffic, as is also implied by `explain` and `prior`."
    )


class MessagesIn(Input):
    messages: list[MessageIn] = Field(min_length=1, max_length=MAX_BATCH_MESSAGES)


class ScoreOut(BaseModel):
    verdict: Verdict
    probability: float = Field(description="That the message is spam.", examples=[0.9987])
    log_odds: float = Field(examples=[6.64])
    prior: float = Field(description="The share of spam that was assumed.", examples=[0.4])
    message_id: str = Field(examples=["5f1c0a9be2d34477a1b06c58d9e3f210"])
    version: int = Field(description="One version gives one answer, on every replica.")
    reason: str | None = Field(default=None, description="Why the filter abstains, while it does.")
    explanation: Explanation | None = None


class ScoresOut(BaseModel):
    results: list[ScoreOut]


@lru_cache(maxsize=64)
def _query(query: bytes) -> ScoreQuery:
    pairs = parse_qsl(query.decode(errors="replace"), keep_blank_values=True)
    return ScoreQuery.model_validate(dict(pairs))


def _result(scored: Scored) -> dict[str, Any]:
    """A `ScoreOut`, without the cost of making one."""
    score, identity, view = scored
    result: dict[str, Any] = {
        "verdict": score.verdict,
        "probability": score.probability,
        "log_odds": score.log_odds,
        "prior": score.prior,
        "message_id": identity.hex(),
        "version": view.progress.version,
    }
    if score.reason:
        result["reason"] = score.reason
    if score.explanation:
        result["explanation"] = score.explanation
    return result


def _score_one(spam_filter: Filter, call: Call) -> Reply:
    query = _query(call.query)
    if call.is_json:
        message = parse_json(call.body, MessageIn).read(spam_filter)
    else:
        message = spam_filter.read(call.body)
    scored = spam_filter.score(message, prior=query.prior, explain=query.explain, trial=query.trial)
    return Reply(200, orjson.dumps(_result(scored)))


def _score_many(spam_filter: Filter, call: Call) -> Reply:
    query, rows = _query(call.query), parse_json(call.body, MessagesIn).messages
    # All are read first: a refused batch must not count as traffic.
    messages = read_all(rows, spam_filter)
    results = [_result(each) for each in spam_filter.score_all(messages, **query.model_dump())]
    return Reply(200, orjson.dumps({"results": results}))


@router.post("/score", response_model=ScoreOut, openapi_extra=takes(MessageIn, mail=True))
async def score(
    service: LoadedService, call: CallDep, _: Annotated[ScoreQuery, Query()]
) -> Response:
    """Score raw mail or, if the type is JSON, a message."""
    job = partial(_score_one, service.filter, call)
    return as_response(await service.lanes.scoring.run(job))


@router.post("/score/batch", response_model=ScoresOut, openapi_extra=takes(MessagesIn))
async def score_batch(
    service: LoadedService, call: CallDep, _: Annotated[ScoreQuery, Query()]
) -> Response:
    """Score up to 1,000 messages. The results are in their order."""
    job = partial(_score_many, service.filter, call)
    return as_response(await service.lanes.scoring.run(job))
