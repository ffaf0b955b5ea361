"""The headers that count as evidence.

This is an allow-list: a header that a filter or a mailbox adds on the way is never on it, so a
delivered copy reads like the one that was scored. It is part of the stored format.
"""

EVIDENCE_HEADERS: frozenset[str] = frozenset(
    {
        "from",
        "to",
        "cc",
        "reply-to",
        "sender",
        "message-id",
        "in-reply-to",
        "organization",
        "list-id",
        "list-unsubscribe",
        "precedence",
        "importance",
        "user-agent",
        "x-mailer",
        "x-priority",
        "content-type",
        # Reduced to the hosts that sent the mail, by the reader.
        "received",
    }
)
