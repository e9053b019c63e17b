"""Two replicas on one Redis, with clients that send each request to a random one."""

import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http.client import HTTPResponse

from calls import OverHttp, Served, served
from replicas import Redis
from wire import STATELESS


class RandomReplicaClient(OverHttp):
    def __init__(self, revision: str, ports: list[int]) -> None:
        super().__init__(revision, ports[0])
        self.ports = ports

    def fetch(self, verb: str, body: bytes | None = None, headers: dict[str, str] | None = None) -> HTTPResponse:
        self.port = random.choice(self.ports)
        return super().fetch(verb, body, headers)


class ReplicaPair(Served):
    def __init__(self, replicas: list[Served]) -> None:
        super().__init__(replicas[0].process, replicas[0].port)
        self.replicas = replicas

    def client(self, revision: str = STATELESS) -> RandomReplicaClient:
        client = RandomReplicaClient(revision, [replica.port for replica in self.replicas if replica.port])
        client.open()
        return client


@contextmanager
def serve_replica_pair(binary: str, limits: dict[str, str]) -> Iterator[ReplicaPair]:
    redis = Redis()
    with ExitStack() as stack:
        stack.callback(redis.kill)
        redis.start()
        yield ReplicaPair([stack.enter_context(served([binary], "http", redis=redis.url, **limits)) for _ in range(2)])
