"""From raw mail or plain text to a `Message`."""

from postprior_model.mail.authentication import read_signals
from postprior_model.mail.blobs import without_blobs
from postprior_model.mail.body import join_texts, read_body
from postprior_model.mail.identity import mail_identity, text_identity
from postprior_model.mail.limits import MAX_FIELD_BYTES, MAX_PARTS, MAX_SOURCE_BYTES
from postprior_model.mail.lines import normalise_lines, trimmed
from postprior_model.mail.mime import Splitter
from postprior_model.mail.subject import clean_subject
from postprior_model.message import Message


def read_mail(raw: bytes, *, authserv_id: str | None = None) -> Message:
    """What a reader would see of `raw`. Any bytes are a message: this never raises.

    With `authserv_id`, the signals are the SPF, DKIM and DMARC results that this host recorded.
    """
    raw = normalise_lines(raw if type(raw) is bytes else bytes(raw))
    mail = Splitter()
    headers = mail.add_mail(raw, 0, len(raw))
    facts = mail.facts
    # Raw 8-bit headers name no charset; they are written in that of the text.
    charset = mail.texts[0].content.charset if mail.texts else ""
    subject = clean_subject(headers.subject(charset), facts)
    texts, links = read_body(mail.texts, facts)
    for forwarded in mail.forwarded:
        texts.append(clean_subject(forwarded.subject(charset), facts))
    body = join_texts(texts, facts)
    return Message(
        mail_identity(headers.origin(), subject, trimmed(raw, headers.body_start)),
        subject,
        body,
        headers.evidence(charset),
        links,
        tuple(dict.fromkeys(facts)),
        read_signals(headers.authentication_results(), authserv_id) if authserv_id else {},
    )


def read_text(text: str, subject: str = "", id: str = "") -> Message:
    """A message that is not mail, such as a comment or an SMS. This never raises.

    Equal texts are one message unless their `id` or `subject` differs.
    """
    facts: list[str] = []
    data = text.encode("utf-8", "surrogatepass")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n")
    if len(data) > MAX_SOURCE_BYTES:
        facts.append("limit:text")
    body = join_texts([without_blobs(bytearray(data[:MAX_SOURCE_BYTES]), facts)], facts)
    overflow = subject[MAX_FIELD_BYTES:]
    if subject:
        subject = subject[:MAX_FIELD_BYTES].encode("utf-8", "replace").decode()
        subject = clean_subject(subject, facts)
    identity = text_identity(subject + overflow, data, id)
    return Message(identity, subject, body, structure=tuple(dict.fromkeys(facts)))


def unwrap_report(raw: bytes) -> list[bytes]:
    """The messages that `raw` carries as attachments or as an ARF report (RFC 5965), in order.

    Each has the identity of its original. A message within one of them stays inside it.
    Raises `ValueError` for a report past the reading limits, rather than give only some.
    """
    raw = normalise_lines(bytes(raw))
    report = Splitter(opens_messages=False)
    report.add_mail(raw, 0, len(raw))
    if "limit:parts" in report.facts:
        raise ValueError(
            f"the report holds too many parts (the limit is {MAX_PARTS});"
            " send fewer messages at a time"
        )
    if "limit:depth" in report.facts:
        raise ValueError("the report is nested too deeply; attach the messages directly")
    messages = (part.decoded(len(raw)) for part in report.messages)
    return [message for message in messages if message and not message.isspace()]
