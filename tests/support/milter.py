"""A mail server's side of the milter protocol, step by step as Postfix's `milter8.c` has it."""

import re
import socket
import struct
from contextlib import suppress

EVERY_ACTION, EVERY_OPTION = 0x1FF, 0x1FFFFF
QUEUE_ID = b"4XyZ12AbC"

# For each step, the option that leaves it out and the one that leaves it unanswered.
_OPTIONS = {
    b"C": (0x1, 0x1000),
    b"H": (0x2, 0x2000),
    b"M": (0x4, 0x4000),
    b"R": (0x8, 0x8000),
    b"T": (0x200, 0x10000),
    b"L": (0x20, 0x80),
    b"N": (0x40, 0x40000),
    b"B": (0x10, 0x80000),
}
_LEADING_SPACE = 0x100000
_HEADER = re.compile(rb"([!-9;-~]+)[ \t]*:(.*(?:\n[ \t].*)*)\n")


def packet(command, data=b""):
    return struct.pack("!I", len(data) + 1) + command + data


def strings(*values):
    return b"".join(value + b"\0" for value in values)


def offer(version=6, actions=EVERY_ACTION, options=EVERY_OPTION):
    return packet(b"O", struct.pack("!III", version, actions, options))


def connect_data(host, address):
    return strings(host) + (b"6" if b":" in address else b"4") + b"\x30\x39" + strings(address)


def split(mail):
    """The headers, each with the space after its colon, and the body with CRLF."""
    mail, headers, at = mail.replace(b"\r\n", b"\n"), [], 0
    while header := _HEADER.match(mail, at):
        headers.append((header[1], header[2]))
        at = header.end()
    return headers, mail[at:].removeprefix(b"\n").replace(b"\n", b"\r\n")


def changed(mail, replies):
    """`mail` as the mail server queues it after these replies."""
    headers, body = split(mail)
    assert replies[-1] == b"a"
    for reply in replies[:-1]:
        kind, has_index = reply[:1], reply[:1] != b"h"
        index = int.from_bytes(reply[1:5])
        name, value, _ = reply[5 if has_index else 1 :].split(b"\0")
        if kind == b"m":
            assert value == b""
            del headers[
                [i for i, h in enumerate(headers) if h[0].lower() == name.lower()][index - 1]
            ]
        else:
            assert kind in b"hi"
            headers.insert(index if has_index else len(headers), (name, b" " + value))
    return b"".join(b"%b:%b\n" % each for each in headers) + b"\n" + body.replace(b"\r\n", b"\n")


class MailServer:
    """One SMTP session. Packets are buffered until a reply is due."""

    def __init__(self, place, **offered):
        self.socket = socket.socket(socket.AF_INET if isinstance(place, int) else socket.AF_UNIX)
        self.socket.settimeout(60)
        self.socket.connect(("127.0.0.1", place) if isinstance(place, int) else str(place))
        self._replies, self._unsent = self.socket.makefile("rb"), [offer(**offered)]
        reply = self.receive()
        assert reply[:1] == b"O"
        self.version, self.actions, self.options = struct.unpack_from("!III", reply, 1)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.socket, self._replies, suppress(ConnectionError):
            self._unsent += packet(b"A"), packet(b"Q")
            self.flush()

    def flush(self):
        self.socket.sendall(b"".join(self._unsent))
        self._unsent.clear()

    def receive(self):
        self.flush()
        length = int.from_bytes(self._replies.read(4))
        assert length, "the milter hung up"
        return self._replies.read(length)

    def send(self, command, data=b"", macros=()):
        if macros:
            self._unsent.append(packet(b"D", command + strings(*macros)))
        left_out, unanswered = _OPTIONS.get(command, (0, 0))
        if not self.options & left_out:
            self._unsent.append(packet(command, data))
            if left_out and not self.options & unanswered:
                assert self.receive() == b"c"

    def connect(self, host=b"out.example.net", address=b"192.0.2.7", helo=b"hello.example.net"):
        macros = (
            b"j",
            b"mx.example.com",
            b"{daemon_name}",
            b"mx.example.com",
            b"v",
            b"Postfix 3.7",
        )
        self.send(b"C", connect_data(host, address), (*macros, b"_", b"%b [%b]" % (host, address)))
        self.send(b"H", strings(helo))
        return self

    def envelope(self, to=(b"alice@example.com",), login=None):
        sender = b"sender@example.net"
        macros = (b"{mail_addr}", sender, *((b"{auth_authen}", login) if login else ()))
        self.send(b"M", strings(b"<%b>" % sender, b"BODY=8BITMIME"), macros)
        for address in to:
            self.send(b"R", strings(b"<%b>" % address), (b"{rcpt_addr}", address))

    def content(self, mail, queue_id=QUEUE_ID):
        headers, body = split(mail)
        macros = (b"i", queue_id)
        self.send(b"T", macros=macros)
        self.flush()  # Here the connection passes from smtpd to cleanup.
        for name, value in headers:
            sent = value if self.options & _LEADING_SPACE else value.removeprefix(b" ")
            self.send(b"L", strings(name, sent), macros)
        self.send(b"N", macros=macros)
        for start in range(0, len(body), 65_535):
            self.send(b"B", body[start : start + 65_535], macros)

    def end(self, macros=()):
        """The changes, and last the decision."""
        self.send(b"E", macros=macros)
        replies = [self.receive()]
        while replies[-1][:1] not in b"acdrty":
            replies.append(self.receive())
        return replies

    def deliver(self, mail, queue_id=QUEUE_ID, **envelope):
        self.envelope(**envelope)
        self.content(mail, queue_id)
        return self.end((b"i", queue_id))


def filtered(place, mail, **envelope):
    """The replies to one mail in a session of its own."""
    with MailServer(place) as server:
        return server.connect().deliver(mail, **envelope)
