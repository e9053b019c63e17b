"""What the soak's clients do. Each habit is one short conversation, and checks what it is told."""

import random
import socket
import time
from collections.abc import Callable

from calls import Client, OverHttp, OverStdio, reply_in, text_in
from harness import PATIENCE, Json, expect
from wire import STATELESS

ANSWER = {"action": "accept", "content": {"value": "!"}}
ASKING_TOOLS = ["ask_first", "ask", "ask_blocking"]


def call(client: Client) -> None:
    request = random.choice([client.call("echo"), client.call("sleep", ms=random.randrange(30))])
    expect(text_in(client.reply(request)), request["id"])


def block(client: Client) -> None:
    request = client.call("block", ms=random.randrange(200))
    expect(text_in(client.reply(request)), request["id"])


def call_nested(client: Client) -> None:
    request = client.call("nest", depth=random.randrange(4), ms=random.randrange(30))
    expect(text_in(client.reply(request)), request["id"])


def cancel_nested(client: Client) -> None:
    request = client.call("nest", depth=random.randrange(4), ms=3_600_000)
    next(client.send(request))
    client.cancel(request)


def panic(client: Client) -> None:
    assert client.reply(client.call("panic", ms=random.randrange(2)))["result"]["isError"]


def bad_arguments(client: Client) -> None:
    assert client.reply(client.call("take", lsit=[256]))["result"]["isError"]


def cancel(client: Client) -> None:
    """A call that would never end, or one that is about to."""
    request = client.call("sleep", ms=random.choice([0, 2, 3_600_000]))
    next(client.send(request))
    client.cancel(request)


def listen(client: Client) -> None:
    request = client.request("subscriptions/listen", notifications={"resourceSubscriptions": [uri := f"page://{random.random()}"]})
    messages = client.send(request)
    next(messages)
    client.reply(client.call("touch", uri=uri))
    expect(next(messages)["params"]["uri"], uri)
    client.cancel(request)


def answer(client: Client) -> None:
    request = client.call(random.choice(ASKING_TOOLS))
    messages = client.send(request)
    if client.revision == STATELESS:
        state = reply_in(messages)["result"]["requestState"]
        retry = {**request["params"], "_meta": {}, "requestState": state, "inputResponses": {"who": ANSWER}}
        messages = client.send(client.request("tools/call", **retry))
    else:
        client.post({"jsonrpc": "2.0", "id": next(messages)["id"], "result": ANSWER})
    expect(text_in(reply_in(messages)), request["id"] + "!")


def abandon_question(client: Client) -> None:
    """On stdio's handshake revisions the error that ends the call is still due, and is counted at the end."""
    first = next(client.send(client.call(random.choice(ASKING_TOOLS))))
    assert first.get("method") == "elicitation/create" or "requestState" in first["result"], first


def settled(client: Client, task: str, status: str) -> Json:
    deadline = time.monotonic() + PATIENCE
    while (found := client.result("tasks/get", taskId=task))["status"] != status:
        assert time.monotonic() < deadline, found
        time.sleep(0.05)
    return found


def task(client: Client) -> None:
    request = client.call("job", ms=random.randrange(50))
    expect(text_in(settled(client, client.reply(request)["result"]["taskId"], "completed")), request["id"])


def cancel_task(client: Client) -> None:
    task = client.reply(client.call("job", ms=3_600_000))["result"]["taskId"]
    client.result("tasks/cancel", taskId=task)
    settled(client, task, "cancelled")


def abandon_task(client: Client) -> None:
    assert client.reply(client.call("ask_in_task"))["result"]["taskId"]


def read_slowly(client: Client) -> None:
    size = random.randrange(100_000, 400_000)
    if isinstance(client, OverStdio):
        client.pipes.paused_until = time.monotonic() + 0.3
    streams = [client.send(client.call("produce", bytes=size)) for _ in range(3)]
    time.sleep(0.3)
    for messages in streams:
        expect(len(text_in(reply_in(messages))), size)


def disconnect(client: OverHttp) -> None:
    """Leaves in the middle of a large reply, and of a request."""
    client.send(client.call("produce", bytes=400_000))
    with socket.create_connection(("127.0.0.1", client.port)) as half:
        half.sendall(b"POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 99\r\n\r\n{")


def resume(client: OverHttp) -> None:
    request = client.call("sleep", ms=random.randrange(30))
    next(client.send(request))
    client.disconnect()
    resumed = client.fetch("GET", headers={"Last-Event-ID": client.last_event})
    expect(text_in(reply_in(client.messages(resumed))), request["id"])


def abandon_stream(client: OverHttp) -> None:
    client.result("resources/subscribe", uri="page://followed")
    expect(client.fetch("GET").status, 200)
    client.reply(client.call("touch", uri="page://followed"))


def end_session(client: OverHttp) -> None:
    """With a call that would never end. Every other session is abandoned."""
    next(client.send(client.call("sleep", ms=3_600_000)))
    expect(client.fetch("DELETE").status, 204)


def habits(transport: str, revision: str) -> dict[Callable[..., None], int]:
    """Each with its weight."""
    weights = {call: 60, block: 20, panic: 15, bad_arguments: 10, cancel: 25, answer: 20, abandon_question: 20, read_slowly: 2, call_nested: 20, cancel_nested: 10}
    if revision == STATELESS:
        weights |= {listen: 10, task: 10, cancel_task: 10, abandon_task: 10}
    if transport != "stdio":
        weights |= {disconnect: 10} | ({} if revision == STATELESS else {resume: 15, abandon_stream: 10, end_session: 10})
    return weights
