"""The 16 bytes by which a message is known again. They are stored, so they may never change."""

from blake3 import blake3

from postprior_model.mail.lines import MAX_COPIED_BYTES

IDENTITY_VERSION = 1


def mail_identity(origin: tuple[str, str, str], subject: str, body: bytes | memoryview) -> bytes:
    """A digest of Message-ID, From, Date, the clean subject and the `trimmed` body."""
    message_id, sender, date = origin
    # No value holds a line break. Spaces go because servers fold long headers where they like.
    named = f"mail\n{message_id}\n{sender}\n{date}\n{subject}\n".encode().translate(None, b" \t")
    return _digest(named, body)


def text_identity(subject: str, text: bytes, id: str) -> bytes:
    """A digest of the three, with their lengths, so that none can pass for part of another."""
    named = f"text\n{len(subject)} {len(id)}\n{subject}{id}".encode("utf-8", "surrogatepass")
    return _digest(named, text)


def _digest(named: bytes, content: bytes | memoryview) -> bytes:
    # Given all at once, BLAKE3 hashes several kilobytes side by side. That is worth a short copy.
    if len(content) <= MAX_COPIED_BYTES:
        return blake3(named + content).digest(16)
    return blake3(named).update(content).digest(16)
