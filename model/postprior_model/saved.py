"""A classifier as bytes: a title line with the format's number, MessagePack, and a SHA-256 of both.

It holds each lesson's tokens, as hashes, so that a loaded classifier can still forget and refit.
The counts are their sum, and are not stored.
"""

import hashlib
import re
from typing import NamedTuple, Self

import msgpack

from postprior_model.calibration import Calibration
from postprior_model.counts import pack_tokens, unpack_tokens
from postprior_model.message import Label
from postprior_model.settings import Settings
from postprior_model.tokens import TokenizerOptions, Tokens

MAGIC = b"Postprior classifier"

_FORMAT = 1
_TITLE = re.compile(MAGIC + rb" (\d{1,9})\n")
_DIGEST_BYTES = 32


class Lesson(NamedTuple):
    tokens: Tokens
    label: Label
    sample: bool
    """Whether the calibration may use it."""


class Saved(NamedTuple):
    """All that a classifier is."""

    options: TokenizerOptions
    settings: Settings
    calibration: Calibration
    changed: int
    """How many lessons have changed since the calibration was fitted."""
    prior: float | None
    lessons: dict[bytes, Lesson]
    """By identity, oldest first."""

    def pack(self) -> bytes:
        content = self._asdict() | {
            "options": self.options.model_dump(),
            "settings": self.settings.model_dump(include=set(Settings.model_fields)),
            "calibration": self.calibration.to_dict(),
            "lessons": [
                (identity, pack_tokens(tokens), label, sample)
                for identity, (tokens, label, sample) in self.lessons.items()
            ],
        }
        data = b"%b %d\n%b" % (MAGIC, _FORMAT, msgpack.packb(content))
        return data + hashlib.sha256(data).digest()

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        """Raises `ValueError`, and says why."""
        if (title := _TITLE.match(data)) is None:
            raise ValueError("this is not a saved Postprior classifier")
        if (found := int(title[1])) > _FORMAT:
            raise ValueError(
                f"the classifier was saved in format {found}, and this release reads up to "
                f"{_FORMAT}; upgrade Postprior"
            )
        if hashlib.sha256(data[:-_DIGEST_BYTES]).digest() != data[-_DIGEST_BYTES:]:
            raise ValueError("the saved classifier is damaged or cut short")
        try:
            content = msgpack.unpackb(data[title.end() : -_DIGEST_BYTES])
            return cls(
                TokenizerOptions.model_validate(content["options"]),
                Settings.model_validate(content["settings"]),
                Calibration.from_dict(content["calibration"]),
                int(content["changed"]),
                content["prior"],
                {
                    identity: Lesson(unpack_tokens(tokens), label, sample)
                    for identity, tokens, label, sample in content["lessons"]
                },
            )
        except (ValueError, TypeError, KeyError) as error:
            raise ValueError(
                "the classifier was saved with something that this release does not know; "
                "upgrade Postprior"
            ) from error
