"""HTTP over a bare socket, for requests that no client library would send."""

import socket


def connect(server):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def request(body, headers="", path="/v1/score", version="1.1"):
    head = f"POST {path} HTTP/{version}\r\nContent-Length: {len(body)}\r\n{headers}\r\n"
    return head.encode() + body


def read_reply(stream):
    """The next final reply: its status, headers and body."""
    status = int(stream.readline().split()[1])
    lines = iter(stream.readline, b"\r\n")
    headers = dict(line.decode().strip().lower().split(": ", 1) for line in lines)
    if status == 100:
        return read_reply(stream)
    return status, headers, stream.read(int(headers["content-length"]))


def exchange(server, *pieces, replies=1, half_close=False):
    with connect(server) as connection, connection.makefile("rb") as stream:
        for piece in pieces:
            connection.sendall(piece)
        if half_close:
            connection.shutdown(socket.SHUT_WR)
        return [read_reply(stream) for _ in range(replies)]
