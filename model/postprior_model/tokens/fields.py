"""The fields that tokens fall into. Their numbers are part of the stored format."""

from enum import IntEnum

import numpy as np

FIELD_MASK = 15
"""A key's low four bits are its field."""


class Field(IntEnum):
    """Tokens of one field repeat each other, so their evidence is damped together."""

    BODY = 0
    PAIRS = 1
    SUBJECT = 2
    HEADERS = 3
    STRUCTURE = 4
    LINKS = 5


FIELD_WEIGHTS = np.ones(FIELD_MASK + 1)
"""What each field's damped evidence is multiplied by, indexed by field."""
FIELD_WEIGHTS.flags.writeable = False
