"""The 16 bytes by which a message is known again. They are stored: this file may never change."""

from blake3 import blake3

IDENTITY_VERSION = 1


def mail_identity(origin: tuple[str, str, str], subject: str, body: bytes) -> bytes:
    """A digest of Message-ID, From, Date, the clean subject and the body with normalised lines."""
    message_id, sender, date = origin
    # No value holds a line break. Spaces go because servers fold long headers where they like.
    named = f"mail\n{message_id}\n{sender}\n{date}\n{subject}\n".encode().translate(None, b" \t")
    return blake3(named).update(body.strip()).digest(16)


def text_identity(subject: str, text: bytes, id: str) -> bytes:
    """A digest of the three, with their lengths, so that none can pass for part of another."""
    named = f"text\n{len(subject)} {len(id)}\n{subject}{id}".encode("utf-8", "surrogatepass")
    return blake3(named).update(text).digest(16)
