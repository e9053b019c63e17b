"""An OTLP/HTTP receiver on loopback, which decodes with the official protobuf definitions."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import (
    ExportMetricsServiceRequest,
)
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
)
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2

Attributes = dict[str, Any]


def read_attributes(pairs: Iterable[KeyValue]) -> Attributes:
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in pairs}


@dataclass
class Span:
    service: str
    attributes: Attributes
    proto: trace_pb2.Span


@dataclass
class HistogramPoint:
    service: str
    name: str
    unit: str
    attributes: Attributes
    count: int
    bounds: list[float]


@dataclass
class Export:
    path: str
    headers: dict[str, str]
    body: bytes


class Receiver(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), ExportHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.exports: list[Export] = []

    def list_bodies(self, path: str) -> list[bytes]:
        return [export.body for export in self.exports if export.path == path]

    def list_spans(self) -> list[Span]:
        return [
            Span(read_attributes(resource.resource.attributes)["service.name"], read_attributes(span.attributes), span)
            for body in self.list_bodies("/v1/traces")
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans
            for scope in resource.scope_spans
            for span in scope.spans
        ]

    def list_points(self) -> list[HistogramPoint]:
        return [
            HistogramPoint(
                read_attributes(resource.resource.attributes)["service.name"],
                metric.name,
                metric.unit,
                read_attributes(point.attributes),
                point.count,
                list(point.explicit_bounds),
            )
            for body in self.list_bodies("/v1/metrics")
            for resource in ExportMetricsServiceRequest.FromString(body).resource_metrics
            for scope in resource.scope_metrics
            for metric in scope.metrics
            for point in metric.histogram.data_points
        ]


class ExportHandler(BaseHTTPRequestHandler):
    server: Receiver

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.exports.append(Export(self.path, headers, body))
        self.send_response(200)
        self.send_header("Content-Type", "application/x-protobuf")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def start_receiver() -> Iterator[Receiver]:
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield receiver
        finally:
            receiver.shutdown()
