"""The author that a mail names, with what its headers hold to confirm that."""

import re
from typing import NamedTuple

from postprior_model.authors.route import domain_of
from postprior_model.mail.authentication import read_signers
from postprior_model.message import Message

_MAX_CHARACTERS = 256
_MAX_RECEIVED = 12
_ADDRESS = re.compile(r"[^\s<>(),;:\"]{1,128}@[^\s<>(),;:\"]{1,255}")
_FOR_ANOTHER = re.compile(r"\b(?:via|on behalf of) ")
_LIST_POST = re.compile(rb"\n(?i:list-post):\s*<mailto:[^@>]{1,256}@([\w.-]{1,255})")
_RESULTS = re.compile(rb"^authentication-results:(.*(?:\n[ \t].*)*)", re.IGNORECASE | re.MULTILINE)


class Author(NamedTuple):
    address: str
    """From the From header, as `mailbox_of` gives it. Empty if there is none."""
    poster: str = ""
    """The whole From header, if a list may have put one address on many people's posts."""
    list_id: str = ""
    authenticated: bool | None = None
    """True for a DMARC pass or an aligned DKIM signature, False for a DMARC failure."""
    received: tuple[str, ...] = ()
    """The sending host of each Received header, from the top down."""


def mailbox_of(address: str) -> str:
    """In lower case and without a `+tag`, so that all spellings of one address match."""
    address = address.lower()
    if "+" not in address:
        return address
    name, at, domain = address.rpartition("@")
    return f"{name.partition('+')[0] or name}{at}{domain}"


def address_in(written: str) -> str:
    """The address in a From header, of which the reader gives a character for each byte."""
    if not written.isascii():
        written = written.encode("latin-1", "replace").decode(errors="replace")
    if "<" not in written and (found := _ADDRESS.search(written, 0, 4 * _MAX_CHARACTERS)):
        return found[0][:_MAX_CHARACTERS]
    return written.rpartition("<")[2].partition(">")[0].strip()[:_MAX_CHARACTERS]


def author_of(message: Message, authserv_id: str | None = None) -> Author:
    """With `authserv_id`, the DKIM signatures that this host checked count too."""
    written = message.origin[1].lower()[:_MAX_CHARACTERS]
    address = mailbox_of(address_in(message.origin[1]))
    is_post = _FOR_ANOTHER.search(written) or _is_of_list(address, message.header_block)
    received = [value for name, value in message.headers if name == "received"]
    lists = [value for name, value in message.headers if name == "list-id"]
    return Author(
        address,
        written.replace('"', "") if is_post else "",
        lists[0].rpartition("<")[2].lower()[:_MAX_CHARACTERS] if lists else "",
        _is_authenticated(message, address, authserv_id) if message.signals else None,
        tuple(received[:_MAX_RECEIVED]),
    )


def _is_of_list(address: str, header_block: bytes) -> bool:
    """Whether the address is in the domain to which the mail's list takes posts."""
    found = _LIST_POST.search(header_block)
    return bool(found and domain_of(found[1].decode().lower()) == domain_of(_domain_in(address)))


def _domain_in(address: str) -> str:
    return address.rpartition("@")[2]


def _is_authenticated(message: Message, address: str, authserv_id: str | None) -> bool | None:
    dmarc = message.signals.get("dmarc")
    if dmarc in ("pass", "fail"):
        return dmarc == "pass"
    if not authserv_id or message.signals.get("dkim") != "pass":
        return None
    found = _RESULTS.findall(message.header_block)
    signers = read_signers((x.decode("latin-1").replace("\n", " ") for x in found), authserv_id)
    domain = _domain_in(address)
    # The signer is the domain or one below it, or one above it that is not a public suffix.
    return (
        any(
            f".{signer}".endswith(f".{domain}")
            or (domain.endswith(f".{signer}") and domain_of(signer) == domain_of(domain))
            for signer in signers
        )
        or None
    )
