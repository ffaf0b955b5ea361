"""Why pydantic refused a value."""

from collections.abc import Mapping
from typing import Any


def reason_of(error: Mapping[str, Any]) -> str:
    """One of a `ValidationError`'s errors, in the words of the check that failed."""
    message: str = error["msg"]
    # It may quote the value, and that may hold half a surrogate pair.
    return message.removeprefix("Value error, ").encode(errors="replace").decode()
