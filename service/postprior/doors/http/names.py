"""Names that several routes take."""

from typing import Annotated

from pydantic import Field, StringConstraints

from postprior.schema.streams import NAME_PATTERN

StreamName = Annotated[str, StringConstraints(pattern=NAME_PATTERN, to_lower=True)]
StreamParameter = Annotated[
    StreamName | None, Field(description="A stream's name. Without it, the general stream.")
]
