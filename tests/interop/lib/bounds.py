"""Each limit of the core, tried at its bound and well past it."""

import time
from collections.abc import Callable, Iterator

from calls import HANDSHAKE, Client, Served, reply_in, text_in
from costs import HOLE, fill, initialize, nested
from habits import ANSWER, settled
from harness import Json, expect
from wire import line

MIB = 1024 * 1024
FOREVER = 3_600_000

Trial = Callable[[Served], None]
# Each trial, with the transports that it is for and the limits that it sets.
TRIALS: list[tuple[Trial, list[str], dict[str, object]]] = []


def trial(*transports: str, **limits: object) -> Callable[[Trial], None]:
    return lambda run: TRIALS.append((run, list(transports or ["stdio", "http"]), limits))


def refused(reply: Json, words: str) -> None:
    assert words in reply.get("error", {}).get("message", ""), str(reply)[:300]


def sized(request: Json, size: int) -> bytes:
    """The request with spaces after it, to `size` bytes with its newline."""
    return line(request).rstrip().ljust(size - 1) + b"\n"


def running(client: Client, ms: int = FOREVER, size: int = 0) -> Iterator[Json]:
    request = client.call("sleep", ms=ms)
    messages = client.send(request, sized(request, size))
    expect(next(messages).get("method"), "notifications/progress")
    return messages


# Over HTTP the refusal comes before the body is sent, which `bounds_http` tries.
@trial("stdio")
def message_bytes(server: Served) -> None:
    client = server.client()
    under, over = client.call("echo"), client.call("echo")
    expect(text_in(client.reply(under, sized(under, 64 * MIB + 1))), under["id"])
    refused(client.reply(over, sized(over, 64 * MIB + 2)), str(64 * MIB))


def _nesting(server: Served, limit: int) -> None:
    client = server.client()

    def take(depth: int) -> Json:
        request = client.call("take", tree=HOLE)
        return client.reply(request, fill(request, nested('{"child":', '{"size":"1"}', depth - 4)))

    expect(text_in(take(limit)), "taken")
    for depth in [limit + 1, 100_000]:
        refused(take(depth), str(limit))


@trial()
def nesting(server: Served) -> None:
    _nesting(server, 128)


@trial(nesting=256)
def highest_nesting(server: Served) -> None:
    _nesting(server, 256)


@trial("stdio")
def running_and_waiting_calls(server: Served) -> None:
    client = server.client()
    for _ in range(1024):
        running(client)
    streams = [client.send(client.call("sleep", ms=FOREVER)) for _ in range(4096 + 5000)]
    client.result("tools/list")
    refused(reply_in(streams[-1]), "`waiting_calls` = 4096")
    settle_to(lambda: len(server.pipes.waiting), 1024 + 4096)
    assert sum(not inbox.empty() for inbox in server.pipes.waiting.values()) == 0, "a waiting call has started"


def settle_to(measure: Callable[[], object], expected: object) -> None:
    deadline = time.monotonic() + 30
    while measure() != expected and time.monotonic() < deadline:
        time.sleep(0.05)
    expect(measure(), expected)


@trial(held_bytes="1MiB", message_bytes="512KiB")
def held_bytes(server: Served) -> None:
    client = server.client()
    for _ in range(2):
        running(client, size=500_000)
    over = client.call("echo")
    refused(client.reply(over, sized(over, 500_000)), f"`held_bytes` = {MIB}")


def _retry(client: Client, request: Json, asked: Json) -> Json:
    params = request["params"] | {"_meta": {}, "requestState": asked["result"]["requestState"], "inputResponses": {"who": ANSWER}}
    return client.reply(client.request("tools/call", **params))


@trial("stdio")
def suspended_calls(server: Served) -> None:
    client = server.client()
    asked = [(request := client.call("ask"), client.reply(request)) for _ in range(2048)]
    refused(_retry(client, *asked[-1025]), "no longer waiting")
    expect(text_in(_retry(client, *asked[-1024])), asked[-1024][0]["id"] + "!")


@trial(answer_timeout="3s", task_lifetime="3s")
def answer_timeout_and_task_lifetime(server: Served) -> None:
    client = server.client()
    task = client.reply(client.call("job", ms=0))["result"]["taskId"]
    settled(client, task, "completed")
    early, late = [(request := client.call("ask"), client.reply(request)) for _ in range(2)]
    text_in(_retry(client, *early))
    time.sleep(3.5)
    refused(_retry(client, *late), "expired")
    refused(client.reply(client.request("tasks/get", taskId=task)), "no such task")


@trial("stdio")
def listeners(server: Served) -> None:
    client = server.client()
    listen = lambda: client.send(client.request("subscriptions/listen", notifications={}))
    for messages in [listen() for _ in range(10_000)]:
        expect(next(messages).get("method"), "notifications/subscriptions/acknowledged")
    for messages in [listen() for _ in range(1000)]:
        refused(reply_in(messages), "`listeners` = 10000")


@trial(tasks=20)
def tasks(server: Served) -> None:
    client = server.client()
    # Over HTTP each request has its own connection, so it is a new caller and may use the reserve of 4.
    for _ in range(20 if server.pipes else 24):
        assert client.reply(client.call("job", ms=0))["result"]["taskId"]
    for _ in range(40):
        refused(client.reply(client.call("job", ms=0)), "`tasks` = 20")


@trial(task_bytes=10_000)
def task_bytes(server: Served) -> None:
    client = server.client()
    start = lambda size: client.reply(client.call("job", ms=0, text="x" * size))["result"]["taskId"]
    expect(text_in(settled(client, start(100_000), "completed")).count("x"), 100_000)
    settled(client, start(9_500), "completed")


@trial("stdio")
def page_size_and_an_unknown_name(server: Served) -> None:
    client = server.client()
    own = len(client.result("tools/list")["tools"])
    client.reply(client.call("add_tools", count=10_000 - own))
    pages = [client.result("tools/list")]
    while cursor := pages[-1].get("nextCursor"):
        pages.append(client.result("tools/list", cursor=cursor))
    expect([len(page["tools"]) for page in pages], [1000] * 10)
    refused(client.reply(client.call("a_tool_with_a_name_as_long_as_hosts_allow" * 10_000)), "Unknown tool")


@trial(grace_period="3s")
def grace_period(server: Served) -> None:
    client = server.client()
    running(client)
    quick = running(client, ms=500)
    server.process.stdin.close() if server.pipes else server.process.terminate()
    text_in(reply_in(quick))
    expect(server.process.wait(30), 0)


@trial("http")
def batch_size(server: Served) -> None:
    client = server.client("2025-03-26")
    ping = lambda count: client.fetch("POST", line([{"jsonrpc": "2.0", "id": id, "method": "ping"} for id in range(count)]))
    expect(ping(1024).read().count(b'"result"'), 1024)
    for count in [1025, 100_000]:
        assert b"1 to 1024 messages" in ping(count).read()


@trial()
def uri_length(server: Served) -> None:
    client = server.client(HANDSHAKE)
    read = lambda size: client.reply(client.request("resources/read", uri="page://".ljust(size, "a")))
    assert "result" in read(65_536)
    for size in [65_537, 10 * MIB]:
        refused(read(size), "65536 bytes")


@trial("stdio")
def subscriptions(server: Served) -> None:
    old, new = server.client(HANDSHAKE), server.client()
    uris = ["page://".ljust(2048, "a"), *(f"page://{number}" for number in range(1023))]
    subscribe = lambda uri: old.reply(old.request("resources/subscribe", uri=uri))
    listen = lambda uris: next(new.send(new.request("subscriptions/listen", notifications={"resourceSubscriptions": uris})))
    refused(subscribe(uris[0] + "a"), "2048 bytes")
    assert all("result" in subscribe(uri) for uri in uris)
    refused(subscribe("page://more"), "1024 URIs")
    expect(len(listen(uris)["params"]["notifications"]["resourceSubscriptions"]), 1024)
    for over in [[uris[0] + "a"], [*uris, "page://more"]]:
        refused(listen(over), "1024 URIs")


@trial()
def introduction(server: Served) -> None:
    client = server.client(HANDSHAKE)
    introduce = lambda value: client.reply(initialize(client, capabilities={"x": value}))
    assert "result" in introduce("x" * 16_000) and "result" in introduce([0] * 1000)
    refused(introduce("x" * MIB), "16384 bytes")
    refused(introduce([0] * 100_000), "1024 values")
