"""Compares the routes of two mails.

A sender can write any Received headers, but only below the one in which an honest host names him.
So a route is read from the top down, past the site's own relays, and the first other host decides.
The site's relays are not configured: they are hosts that learned spam keeps coming through.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv6Address
from typing import NamedTuple
from zlib import crc32

import numpy as np

from postprior_model.counts import Counts
from postprior_model.counts.token_counts import SPAM, Keys
from postprior_model.message import Message
from postprior_model.tokens import FIELD_MASK, Field, Tokenizer

MAX_HOPS = 4
"""The most that `telling_hops` gives."""

_RELAY_SHARE, _RELAY_SPAM = 0.005, 5
"""A relay has carried at least this share of the learned spam, and this many messages."""
_MIN_ROUTED_SPAM = 30
"""With less learned, no relay is known, and the top two hops must both match."""

_IPV4 = re.compile(r"(?:::ffff:)?((\d{1,3}\.\d{1,3})\.\d{1,3}\.\d{1,3})", re.ASCII)
_LOCAL = re.compile(
    r"(?:10|127|169\.254|192\.168|172\.(?:1[6-9]|2\d|3[01]))\.|f[cde][\da-f]{2}:|::1$"
)
_TOKENIZER = Tokenizer()


class Hop(NamedTuple):
    """One sending host, as two checksums."""

    network: int
    """Of its address's first 16 bits, or 32 for IPv6."""
    domain: int
    """Of its name's domain; 0 unless its greeting and its reverse DNS name agree on that."""

    def is_like(self, other: "Hop") -> bool:
        if self.domain and other.domain:
            return self.domain == other.domain
        return self.network == other.network


def domain_of(host: str) -> str:
    """The registered domain, by shape: two labels, or three in the likes of `example.co.uk`."""
    labels = host.rstrip(".").split(".")
    is_national = len(labels) > 2 and len(labels[-1]) == 2 and len(labels[-2]) <= 3
    return ".".join(labels[-3 if is_national else -2 :])


@lru_cache(maxsize=1024)
def _read_hop(hosts: str) -> tuple[Hop, str] | None:
    """With its address. `None` for a host without a public address, which is inside some site."""
    domains, address, network = [], "", ""
    # The last address counts: one before it is the greeting, which the sender chooses.
    for host in hosts.lower().split():
        if found := _IPV4.fullmatch(host):
            address, network = found.groups()
        elif ":" in host:
            with suppress(ValueError):
                address, network = host, IPv6Address(host).exploded[:9]
        else:
            domains.append(domain_of(host))
    if not address or _LOCAL.match(address):
        return None
    is_confirmed = len(domains) > 1 and len(set(domains)) == 1
    return Hop(_checksum(network), _checksum(domains[0]) if is_confirmed else 0), address


def _checksum(text: str) -> int:
    return crc32(text.encode(errors="replace"))


def _hops(received: Sequence[str]) -> Iterator[tuple[Hop, str]]:
    return filter(None, map(_read_hop, received))


@lru_cache(maxsize=1024)
def _keys(address: str) -> Keys:
    """The token that any address in a route gives, and that of this address's network."""
    keys = _TOKENIZER.tokenize(Message(b"", headers=(("received", address),))).keys
    return np.extract(keys & FIELD_MASK == Field.ROUTE, keys).take([0, -2])


def _is_relay(address: str, counts: Counts) -> bool | None:
    routed, through_it = counts.look_up(_keys(address))[:, SPAM].tolist()
    if routed < _MIN_ROUTED_SPAM:
        return None
    return bool(through_it >= max(_RELAY_SHARE * routed, _RELAY_SPAM))


def telling_hops(received: Sequence[str], counts: Counts) -> tuple[Hop, ...]:
    """What to remember of a route: the last of these is the host that tells the sender apart."""
    hops: list[Hop] = []
    for hop, address in _hops(received):
        hops.append(hop)
        is_relay = _is_relay(address, counts)
        if is_relay is False or (is_relay is None and len(hops) == 2):
            break
    return tuple(hops[-MAX_HOPS:])


def follows(received: Sequence[str], known: Sequence[Hop], counts: Counts) -> bool:
    """Whether a route reaches the last of the `known` hops, through relays and known hops alone."""
    if not known:
        return not any(_hops(received))
    for hop, address in _hops(received):
        if hop.is_like(known[-1]):
            return True
        if not (any(map(hop.is_like, known)) or _is_relay(address, counts)):
            break
    return False


def comes_from(received: Sequence[str], domain: str, counts: Counts) -> bool:
    """Whether the host that handed the mail to the site has its name in this domain."""
    return follows(received, [Hop(-1, _checksum(domain_of(domain)))], counts)
