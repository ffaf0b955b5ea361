"""From raw mail to what a reader would see of it."""

import email
import html
import re
from email.header import decode_header
from hashlib import blake2b

from w3lib.encoding import html_to_unicode

from postprior_model.mail.evidence_headers import EVIDENCE_HEADERS
from postprior_model.message import Message

IDENTITY_VERSION = 1

_UNSEEN = re.compile(r"<!--.*?-->|<(script|style|title)\b.*?</\1\s*>", re.I | re.S)
_INLINE = re.compile(r"</?(?:a|b|i|u|font|span|em|strong)\b[^<>]*>", re.I)
_LINK = re.compile(r"""(?:href|src)\s*=\s*["']?([^"'\s>]+)""", re.I)
_SENDER = re.compile(r"\s*from\s(.*?)(?:\sby\s|;|$)", re.I | re.S)
_HOST = re.compile(r"(?<![\w@.-])[\w-]+(?:\.[\w-]+)+(?![\w.-]*@)")


def _text(data: bytes, charset: str | None) -> str:
    return html_to_unicode(f"text/plain; charset={charset}", data)[1]


def _decoded(value: str) -> str:
    try:
        words = decode_header(value)
    except Exception:
        return value
    return "".join(w if isinstance(w, str) else _text(w, charset) for w, charset in words)


def _digest(*fields: bytes) -> bytes:
    return blake2b(b"".join(b"%d:%b" % (len(f), f) for f in fields), digest_size=16).digest()


def read_mail(raw: bytes, *, authserv_id: str | None = None) -> Message:
    """Read one mail."""
    raw = raw.replace(b"\r\n", b"\n")
    mail = email.message_from_bytes(raw)
    headers, texts, links, structure = [], [], [], []
    for name, value in mail.items():
        name = name.lower()
        if name in EVIDENCE_HEADERS:
            value = _decoded(value)
            if name == "received":
                sender = _SENDER.match(value)
                value = " ".join(_HOST.findall(sender[1])) if sender else ""
            if value:
                headers.append((name, value))
    for part in mail.walk():
        structure.append("type:" + part.get_content_type())
        if charset := part.get_content_charset():
            structure.append("charset:" + charset)
        if encoding := part.get("content-transfer-encoding"):
            structure.append("encoding:" + str(encoding).strip().lower())
        if filename := part.get_filename():
            structure.append("attachment:" + filename)
        payload = part.get_payload(decode=True)
        if part.get_content_maintype() in ("text", "multipart") and isinstance(payload, bytes):
            text = _text(payload, charset)
            if part.get_content_subtype() == "html":
                links += _LINK.findall(text)
                text = _INLINE.sub("", _UNSEEN.sub("", text))
                text = html.unescape(re.sub(r"<[^<>]*>", " ", text))
            texts.append(text)
    subject = _decoded(mail.get("subject", ""))
    named = [str(mail.get(name, "")) for name in ("message-id", "from", "date")] + [subject]
    identity = _digest(
        *(field.encode("utf-8", "replace") for field in named), raw.partition(b"\n\n")[2].rstrip()
    )
    return Message(
        identity, subject, "\n".join(texts), tuple(headers), tuple(links), tuple(structure)
    )


def read_text(text: str, subject: str = "", id: str = "") -> Message:
    """Read one plain text."""
    fields = (field.encode("utf-8", "surrogatepass") for field in (subject, text, id))
    return Message(_digest(*fields), subject, text)


def unwrap_report(raw: bytes) -> list[bytes]:
    """The messages attached to a report."""
    parts = email.message_from_bytes(raw).walk()
    attached = [p.get_payload(0) for p in parts if p.get_content_type() == "message/rfc822"]
    return [bytes(mail) for mail in attached if isinstance(mail, email.message.Message)]
