"""The headers that count as evidence.

This is an allow-list: a header that a filter or a mailbox adds on the way is never on it, so a
delivered copy reads like the one that was scored. It is part of the stored format.
"""

EVIDENCE_HEADERS: frozenset[str] = frozenset(
    {
        # Who wrote, and to whom.
        "from",
        "reply-to",
        "sender",
        "organization",
        "to",
        "cc",
        # What kind of mail it is.
        "in-reply-to",
        "list-id",
        "list-unsubscribe",
        "precedence",
        "auto-submitted",
        "importance",
        "x-priority",
        "content-language",
        # Which program wrote it.
        "message-id",
        "user-agent",
        "x-mailer",
        # Reduced to the hosts that sent the mail, by the reader.
        "received",
    }
)
