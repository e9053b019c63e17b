"""The limits that HTTP adds, each tried at its bound and well past it."""

import socket
import time

from bounds import FOREVER, MIB, refused, running, sized, trial
from calls import HANDSHAKE, OverHttp, Served, reply_in, text_in
from costs import initialize
from harness import PATIENCE, expect
from wire import line

HEALTH = b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n"


def connect(server: Served, data: bytes) -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", server.port), PATIENCE)
    connection.sendall(data)
    return connection


def head(length: int) -> bytes:
    return b"POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n" % length


def status(connection: socket.socket) -> int:
    return int(connection.recv(4096).split()[1])


def ping(client: OverHttp) -> int:
    return client.fetch("POST", line(client.request("ping"))).status


@trial("http")
def body_bytes(server: Served) -> None:
    client = server.client()
    under = client.call("echo")
    expect(text_in(client.reply(under, sized(under, 64 * MIB))), under["id"])
    for length in [64 * MIB + 1, 2**50]:
        expect(status(connect(server, head(length))), 413)


@trial("http", connections=20)
def connections(server: Served) -> None:
    held = [connect(server, HEALTH)]
    for _ in range(60):
        expect(status(held[-1]), 200)
        held.append(connect(server, HEALTH))
    expect(held[0].recv(1), b"")


@trial("http", header_timeout="3s", body_timeout="3s", keep_alive="1s")
def timeouts(server: Served) -> None:
    slow_head, slow_body = connect(server, HEALTH[:-2]), connect(server, head(2) + b"{")
    no_head, no_body = connect(server, HEALTH[:-2]), connect(server, head(2) + b"{")
    time.sleep(1)
    slow_head.sendall(b"\r\n")
    slow_body.sendall(b"}")
    expect([status(slow_head), status(slow_body), status(no_body), no_head.recv(1)], [200, 400, 408, b""])
    client = server.client(HANDSHAKE)
    assert any(text.startswith(b":") for text in client.fetch("GET"))


@trial("http", sessions_count=10)
def sessions_count(server: Served) -> None:
    clients = [server.client(HANDSHAKE) for _ in range(30)]
    expect([ping(client) for client in clients[:20]], [404] * 20)
    for client in clients[20:]:
        text_in(client.reply(client.call("echo")))
    late = OverHttp(HANDSHAKE, server.port)
    expect(late.fetch("POST", line(initialize(late))).status, 200)
    expect(sorted(ping(client) for client in clients[20:]), [200] * 9 + [404])


@trial("http", sessions_memory_bytes=10_000)
def sessions_memory_bytes(server: Served) -> None:
    clients = [server.client(HANDSHAKE) for _ in range(100)]
    expect([ping(clients[0]), ping(clients[-10])], [404, 200])


@trial("http", sessions_idle_timeout="3s")
def sessions_idle_timeout(server: Served) -> None:
    idle, busy = server.client(HANDSHAKE), server.client(HANDSHAKE)
    running(busy, FOREVER)
    time.sleep(1)
    expect(ping(idle), 200)
    time.sleep(4)
    expect([ping(idle), ping(busy)], [404, 200])


@trial("http")
def sessions_record_bytes(server: Served) -> None:
    client = server.client(HANDSHAKE)
    replies = [client.reply(client.request("resources/subscribe", uri=f"page://{number}".ljust(2048, "a"))) for number in range(150)]
    assert "result" in replies[126]
    refused(replies[128], str(256 * 1024))


@trial("http", sessions_event_bytes=100_000)
def sessions_event_bytes(server: Served) -> None:
    client = server.client(HANDSHAKE)
    next(first := client.send(request := client.call("sleep", ms=0)))
    event = {"Last-Event-ID": client.last_event}
    reply_in(first)
    resume = lambda: reply_in(client.messages(client.fetch("GET", headers=event)))
    client.reply(client.call("sleep", ms=0, text="x" * 90_000))
    expect(text_in(resume()), request["id"])
    client.reply(client.call("sleep", ms=0, text="x" * MIB))
    refused(resume(), "may have run")
