"""The store's few named rows: what the model is, how it scores, and which prior it assumes."""

import hashlib
import json
import secrets
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from postprior.errors import Incompatible
from postprior.store.protocol import Key, Space
from postprior_model.calibration import Calibration, default_calibration
from postprior_model.mail import IDENTITY_VERSION
from postprior_model.settings import Settings
from postprior_model.tokens import TokenizerOptions

FORMAT = 1
MAX_WINDOW_SECONDS = 7 * 86_400
MAX_SAMPLE = 20_000
"""Messages in a sample for an estimate of the prior."""

RECORD: Key = (Space.STATE, b"model")
SCORING: Key = (Space.STATE, b"scoring")
PRIOR: Key = (Space.STATE, b"prior")

_EVIDENCE_SETTINGS = {"model", "weighting", "alpha", "combine", "min_df", "stop_words"}

PriorSource = Literal["training", "operator", "estimate", "automatic"]


class ModelSettings(Settings):
    """Every setting that is stored with the model, so that all replicas agree on it."""

    max_messages: int = Field(
        default=100_000,
        ge=0,
        le=10**9,
        description="Unlearn a label's oldest lessons past this many; 0 keeps all.",
    )
    traffic_window_seconds: int = Field(
        default=86_400,
        ge=1,
        le=MAX_WINDOW_SECONDS,
        description="How far back recent traffic reaches, for an estimate of the prior.",
    )
    auto_prior: bool = Field(default=False, description="Let the prior follow recent traffic.")
    auto_prior_interval_seconds: int = Field(
        default=300, ge=1, le=MAX_WINDOW_SECONDS, description="The least time between two moves."
    )
    auto_prior_floor: float = Field(
        default=0.01, gt=0, lt=1, description="The lowest automatic prior."
    )
    auto_prior_ceiling: float = Field(
        default=0.95, gt=0, lt=1, description="The highest automatic prior."
    )
    auto_prior_step: float = Field(
        default=0.5, gt=0, le=20, description="The largest automatic move, in log-odds."
    )

    @model_validator(mode="after")
    def _floor_under_ceiling(self) -> Self:
        if self.auto_prior_floor > self.auto_prior_ceiling:
            raise ValueError("auto_prior_floor must not be above auto_prior_ceiling")
        return self

    @cached_property
    def evidence_tag(self) -> str:
        """Equal for two settings exactly when they give the same evidence."""
        chosen = self.model_dump(include=_EVIDENCE_SETTINGS)
        return hashlib.sha256(json.dumps(chosen, sort_keys=True).encode()).hexdigest()[:16]


class JsonRow(BaseModel):
    """A row stored as JSON."""

    model_config = ConfigDict(frozen=True)

    def pack(self) -> bytes:
        return self.model_dump_json().encode()

    @classmethod
    def unpack(cls, data: bytes | None) -> Self:
        return cls.model_validate_json(data or b"{}")


class ModelRecord(JsonRow):
    """What is fixed when a model is created."""

    format: int = FORMAT
    identity_version: int = IDENTITY_VERSION
    options: TokenizerOptions
    id: str = Field(default_factory=lambda: secrets.token_hex(8))
    restored: bool = False
    """Put here on purpose, so that replicas of another model may switch to it."""
    repairs: int = 0

    @classmethod
    def unpack(cls, data: bytes | None) -> Self:
        """Raises `Incompatible` for a model that only a later release can read."""
        found = json.loads(data or b"{}")
        for name, known in (("format", FORMAT), ("identity_version", IDENTITY_VERSION)):
            if found.get(name, 0) > known:
                raise Incompatible(
                    f"the model has {name} {found[name]}, and this release reads up to {known}; "
                    "upgrade Postprior"
                )
        try:
            return cls.model_validate(found)
        except ValueError as error:
            raise Incompatible(
                f"this release does not know the model's tokenizer {found.get('options')}; "
                "upgrade Postprior"
            ) from error


class Fit(JsonRow):
    """A calibration, and what it was fitted on. Times are Unix seconds."""

    calibration: dict[str, Any]
    changes: int = 0
    """How many lesson changes the model had seen."""
    fitted_at: float | None = None
    oldest_sample: float | None = None
    newest_sample: float | None = None


class Scoring(JsonRow):
    """Settings and the calibration made under them. They change together."""

    settings: ModelSettings
    fit: Fit

    @classmethod
    def unfitted(cls, settings: ModelSettings) -> Self:
        return cls(settings=settings, fit=Fit(calibration=default_calibration(settings).to_dict()))

    @cached_property
    def calibration(self) -> Calibration:
        return Calibration.from_dict(self.fit.calibration)


class PriorChange(JsonRow):
    id: int
    at: float
    spam: float | None
    """`None` is the training share."""
    source: PriorSource
    token: str | None = None
    reverts: int | None = None


class Priors(JsonRow):
    """The latest changes of the prior, oldest first. The last one is in force."""

    history: tuple[PriorChange, ...] = (PriorChange(id=0, at=0, spam=None, source="training"),)

    @property
    def current(self) -> PriorChange:
        return self.history[-1]
