"""The settings that are one replica's own, and not stored with the model."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class ServeOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    host: str = Field(default="127.0.0.1", min_length=1, description="The address to listen on.")
    port: int = Field(default=8025, ge=0, le=65535, description="The HTTP port.")
    authserv_id: str | None = Field(
        default=None,
        description="Read SPF, DKIM and DMARC from this host's `Authentication-Results` header.",
    )
    write_queue: int = Field(
        default=128, ge=1, description="How many writes may wait before the next gets 503."
    )
    client_timeout_seconds: float = Field(
        default=30.0, gt=0, description="How long a client may take to send a request."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        default="info", description="`debug` also logs every score."
    )
