"""The fields that tokens fall into. Their numbers are part of the stored format."""

from enum import IntEnum

FIELD_MASK = 15
"""A key's low four bits are its field."""


class Field(IntEnum):
    """Tokens of one field repeat each other, so their evidence is damped together."""

    BODY = 0
    PAIRS = 1
    """Runs of two or more words of the body."""
    SUBJECT = 2
    HEADERS = 3
    STRUCTURE = 4
    LINKS = 5
    ROUTE = 6
    """The hosts that passed the mail on."""
