"""What every door asks the filter."""

from typing import NamedTuple

from postprior_model.message import Message


class Envelope(NamedTuple):
    """What the mail server says of a delivery. It is no evidence, and not part of the message."""

    sender: str | None = None
    recipients: tuple[str, ...] = ()
    queue_id: str | None = None


class ScoreRequest(NamedTuple):
    message: Message
    envelope: Envelope = Envelope()
    user: str | None = None
    """Whose mailbox the message is for."""
    stream: str | None = None
    """The part of the traffic that it belongs to, such as a domain."""
