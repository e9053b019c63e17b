"""Peak memory of a server, for the JSON shapes that expand the most.

Memory is linear in a message's size and value count. So every shape runs at a tenth of 60 MB, of
the default `message_values` and of the bound on memory, and the worst also run at full scale.
"""

import json
import os
import re
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness import peak_mb

MAX_PEAK_MB = 450
# The part of that peak that an idle debug build takes.
IDLE_MB = 25
MESSAGE_BYTES = 60_000_000
DEFAULT_MESSAGE_VALUES = 1_100_000
ENVELOPE_VALUE_COUNT = 100
MAX_DEL_BYTES = 16 * 1024 * 1024
SCALE_DIVISOR = 10
FULL_SCALE_LABELS = [
    "Value: nested objects at the limit",
    "Value: keys beside a key to drop",
    "Value: flood",
    "Value: one string",
    "envelope: string as params",
    "params: string of the wrong type",
]
BATCH_SIZE = 1000


def get_value_limit(byte_count: int) -> int:
    """The `message_values` of the server that gets a message of `byte_count` bytes."""
    return DEFAULT_MESSAGE_VALUES * byte_count // MESSAGE_BYTES


@dataclass(frozen=True)
class Shape:
    """An array or object of many entries. `$` in `entry` is replaced by the entry's index."""

    entry: str
    # What one entry adds to the message's value count.
    value_count: int
    brackets: str = "[]"
    padding_entry: str = '{"text":"$"}'

    def fill(self, byte_count: int) -> str:
        """Returns `byte_count` bytes of entries."""
        return self.join(self.create_entries(byte_count // (len(self.entry.replace("$", "123456")) + 1)))

    def fill_to_limit(self, byte_count: int) -> str:
        """Returns as many entries as the limit admits, padded to `byte_count` by an escaped string."""
        entries = self.create_entries((get_value_limit(byte_count) - ENVELOPE_VALUE_COUNT) // self.value_count)
        padding = "\\n" + "x" * max(0, byte_count - sum(map(len, entries)) - len(entries))
        return self.join([*entries, self.padding_entry.replace("$", padding)])

    def create_entries(self, count: int) -> list[str]:
        if "$" not in self.entry:
            return [self.entry] * count
        return [self.entry.replace("$", f"{index:06x}") for index in range(count)]

    def join(self, entries: list[str]) -> str:
        return self.brackets[0] + ",".join(entries) + self.brackets[1]


NESTED_OBJECTS = Shape('{"a":' * 100 + "0" + "}" * 100, 401)
NESTED_ARRAYS = Shape("[" * 100 + "0" + "]" * 100, 101)
TINY_OBJECTS = Shape('{"a":"b"}', 5)
EMPTY_OBJECTS = Shape("{}", 4)
COERCED_ROWS = Shape('{"number":"1"}', 5)
NUMBERS = Shape("0", 1)
KEYS = Shape('"$":"a"', 1, "{}", '"text":"$"')
DUPLICATE_KEYS = Shape('"":0', 1, "{}")
ORDINARY_ROW = Shape(json.dumps({f"field_{index}": f"value {index}" for index in range(15)}), 19)


def create_request(method: str, params: str) -> str:
    return f'{{"jsonrpc":"2.0","id":"large","method":"{method}","params":{params}}}'


def create_call(tool: str, data: str) -> str:
    return create_request("tools/call", f'{{"name":"{tool}","arguments":{{"data":{data}}}}}')


def create_notification(data: str) -> str:
    return f'{{"jsonrpc":"2.0","method":"test/take","params":{{"data":{data}}}}}'


def create_batch(message: str) -> str:
    return "[" + ",".join(message.replace('"large"', str(index)) for index in range(BATCH_SIZE)) + "]"


# For each destination: the message for a JSON text, and the shapes that cost the most there.
DESTINATIONS: dict[str, tuple[Callable[[str], str], dict[str, Shape]]] = {
    "Value": (partial(create_call, "take_value"), {"nested objects": NESTED_OBJECTS, "nested arrays": NESTED_ARRAYS, "tiny objects": TINY_OBJECTS, "keys": KEYS}),
    "typed Vec": (partial(create_call, "take_rows"), {"empty objects": EMPTY_OBJECTS, "coerced rows": COERCED_ROWS}),
    "map": (partial(create_call, "take_map"), {"keys": KEYS}),
    "hand-written schema": (partial(create_call, "take_validated"), {"nested objects": NESTED_OBJECTS, "keys": KEYS, "invalid items": NUMBERS}),
    "custom method": (lambda data: create_request("test/take", data), {"keys": KEYS}),
    "_meta": (lambda data: create_request("test/take", f'{{"_meta":{data}}}'), {"keys": KEYS}),
    "notification": (create_notification, {"nested objects": NESTED_OBJECTS}),
}


def wait_until_idle(process_id: int) -> None:
    """Waits until no thread of the process has been runnable for five samples in a row."""
    idle_count = 0
    while idle_count < 5:
        time.sleep(0.02)
        try:
            states = [path.read_text().rpartition(")")[2].split()[0] for path in Path(f"/proc/{process_id}/task").glob("*/stat")]
        except (FileNotFoundError, ProcessLookupError):
            # A thread ended between the listing and the read.
            continue
        idle_count = 0 if "R" in states else idle_count + 1


def create_string(character: str, length: int) -> str:
    """Returns a JSON string. It starts with an escape, so a parser has to copy it."""
    return '"\\n' + character * length + '"'


def measure_heap_mb(process_id: int, total_field: str) -> float:
    """Returns `total_field` of the process's status, less the resident pages of its executable."""
    fields = dict(re.findall(r"(\w+):\s+(\d+) kB", Path(f"/proc/{process_id}/status").read_text()))
    return (int(fields[total_field]) - int(fields["RssFile"])) * 1024 / 1e6


def measure_peak(command: list[str], size: int, create_message: Callable[[], str], expected: str | None, revision: str) -> str:
    """Sends one message to a new server, whose limit and bound are scaled to `size` bytes.

    `expected` is a part of the reply, or `None` if there is none.
    A message with the id `"question"` is sent as the response to an elicitation.
    """
    message = create_message()
    environment = os.environ | ({} if size == MESSAGE_BYTES else {"MCP_MESSAGE_VALUES": str(get_value_limit(size))})
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:

        def send(text: str) -> None:
            print(text, file=server.stdin, flush=True)

        try:
            send(create_request("initialize", json.dumps({"protocolVersion": revision, "capabilities": {"elicitation": {}}})))
            server.stdout.readline()
            idle_heap_mb = measure_heap_mb(server.pid, "VmRSS")
            if message.startswith('{"id":"question"'):
                send(create_request("tools/call", '{"name":"ask","arguments":{"text":"?"}}'))
                message = message.replace('"question"', json.dumps(json.loads(server.stdout.readline())["id"]), 1)
            send(message)
            if expected is not None:
                reply = server.stdout.readline()
                assert expected in reply, f"expected {expected} in {reply[:300]!r}"
            send('{"jsonrpc":"2.0","id":"last","method":"ping"}')
            assert '"last"' in server.stdout.readline(), "the server did not answer the next request"
            wait_until_idle(server.pid)
            peak = peak_mb(server.pid)
            growth_mb = measure_heap_mb(server.pid, "VmHWM") - idle_heap_mb
        finally:
            server.kill()
    max_growth_mb = (MAX_PEAK_MB - IDLE_MB) * size / MESSAGE_BYTES
    report = f"{len(message) / 1e6:.0f} MB, peak {peak:.0f} MB, growth {growth_mb:.1f} of at most {max_growth_mb:.1f} MB"
    assert peak < MAX_PEAK_MB and growth_mb < max_growth_mb, report
    return report


def create_attempts(command: list[str], is_all_full_scale: bool) -> dict[str, Callable[[], str]]:
    """Returns each measurement by its label."""
    attempts: dict[str, Callable[[], str]] = {}

    def add(label: str, wrap: Callable[[str], str], create_data: Callable[[], str], expected: str | None, revision: str = "2025-03-26") -> None:
        if size < MESSAGE_BYTES or is_all_full_scale or label in FULL_SCALE_LABELS:
            attempts[f"{label} ({size // 1_000_000} MB)"] = partial(measure_peak, command, size, lambda: wrap(create_data()), expected, revision)

    for size in (MESSAGE_BYTES, MESSAGE_BYTES // SCALE_DIVISOR):
        for destination, (wrap, shapes) in DESTINATIONS.items():
            has_reply = destination != "notification"
            for name, shape in shapes.items():
                add(f"{destination}: {name} at the limit", wrap, partial(shape.fill_to_limit, size), '"result"' if has_reply else None)
            flood = partial(NESTED_OBJECTS.fill, size)
            add(f"{destination}: flood", lambda data, wrap=wrap: wrap(f'{{"data":{data}}}'), flood, "message_values" if has_reply else None)
        part = partial(NESTED_OBJECTS.fill, size // BATCH_SIZE)
        add("batch: calls", lambda data: create_batch(create_call("take_value", data)), part, "message_values")
        add("batch: notifications", lambda data: create_batch(create_notification(data)), part, None)
        add("batch: errors", lambda data: create_batch(f'{{"id":"large","error":{{"code":1,"message":"","data":{data}}}}}'), part, None)
        add("batch: truncated", lambda data: data[:-1], partial(NUMBERS.fill, size), "-32700")
        answer = '{"id":"question","result":{"action":"accept","content":%s}}'
        add("response: nested objects", answer.__mod__, partial(NESTED_OBJECTS.fill, size), '"large"', "2025-11-25")
        add("response: duplicate keys", answer.__mod__, partial(DUPLICATE_KEYS.fill, size), '"large"', "2025-11-25")
        add("typed Vec: JSON in a string", lambda data: create_call("take_rows", json.dumps(data)), partial(EMPTY_OBJECTS.fill, size), "isError")
        add("Value: keys beside a key to drop", lambda data: create_call("take_value", data + ',"toolCallId":1'), partial(KEYS.fill_to_limit, size), '"content":[]')
        add("Value: one string", partial(create_call, "take_value"), partial(create_string, "x", size), '"content":[]')
        # An error that quotes this string escapes each byte as six. The limit on such bytes is fixed.
        control_string = partial(create_string, "\x7f", size if size == MESSAGE_BYTES else MAX_DEL_BYTES // SCALE_DIVISOR)
        add("envelope: string as params", partial(create_request, "ping"), control_string, "-32602")
        add("params: string of the wrong type", lambda data: create_request("completion/complete", f'{{"ref":{data}}}'), control_string, '"error"')
    rows = create_call("take_value", ORDINARY_ROW.join(ORDINARY_ROW.create_entries(50_000)))
    attempts["Value: 50,000 rows of 15 fields"] = partial(measure_peak, command, MESSAGE_BYTES, lambda: rows, '"content":[]', "2025-03-26")
    return attempts
