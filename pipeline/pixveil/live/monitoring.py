"""A site's /health and /metrics routes. They change nothing, and show no address or picture."""

import json
import logging
import shutil
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from urllib.parse import urlsplit

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from pixveil.errors import UsageError
from pixveil.live.site import Site
from pixveil.live.supervisor import Supervisor

log = logging.getLogger("pixveil")

Cameras = Callable[[], Mapping[str, Supervisor]]
_Series = dict[str, tuple[str, Callable[[Supervisor], float | None]]]

_COUNTERS: _Series = {
    "frames": ("Frames from the camera.", lambda s: s.reading.frames),
    "received_bytes": ("Video and sound from the camera.", lambda s: s.reading.bytes),
    "public_frames": ("Frames in the public video.", lambda s: s.reading.shown),
    "dropped_frames": ("Frames that the public video lacks.", lambda s: s.reading.dropped),
    "blanked_frames": ("Public frames that are wholly covered.", lambda s: s.reading.blanked),
    "connections": ("Connections made to the camera.", lambda s: s.reading.connections),
    "restarts": ("Workers started after a failure.", lambda s: s.restarts),
}
_GAUGES: _Series = {
    "recording": ("1 while the camera is being recorded.", lambda s: s.state == "recording"),
    "delay_seconds": ("From a frame's arrival to its public copy.", lambda s: s.reading.delay),
    "covered_ratio": ("Of the newest public frame.", lambda s: s.reading.covered),
    "last_frame_age_seconds": ("Since the newest frame was captured.", lambda s: _age(s)),
}
_REQUEST_TIMEOUT = 10  # seconds


def _age(supervisor: Supervisor) -> float | None:
    captured_us = supervisor.reading.captured_us
    return None if captured_us is None else max(0.0, round(time.time() - captured_us / 1e6, 3))


class _SiteCollector(Collector):
    def __init__(self, cameras: Cameras, folder: Path) -> None:
        self._cameras, self._folder = cameras, folder

    def collect(self) -> Iterator[Metric]:
        cameras = self._cameras()
        for kind, series in ((CounterMetricFamily, _COUNTERS), (GaugeMetricFamily, _GAUGES)):
            for name, (meaning, value_of) in series.items():
                family = kind(f"pixveil_{name}", meaning, labels=["camera"])
                for camera, supervisor in cameras.items():
                    if (value := value_of(supervisor)) is not None:
                        family.add_metric([camera], value)
                yield family
        with suppress(OSError):
            free = shutil.disk_usage(self._folder).free
            yield GaugeMetricFamily("pixveil_free_bytes", "On the recordings' disk.", free)


def _health(cameras: Mapping[str, Supervisor]) -> tuple[HTTPStatus, bytes]:
    report = {
        name: {"state": each.state, "last_frame_age": _age(each), "pid": each.pid}
        for name, each in cameras.items()
    }
    healthy = all(each["state"] in ("recording", "finished") for each in report.values())
    body = json.dumps({"healthy": healthy, "cameras": report}, indent=2) + "\n"
    return HTTPStatus.OK if healthy else HTTPStatus.SERVICE_UNAVAILABLE, body.encode()


class _Server(ThreadingTCPServer):
    allow_reuse_address = sys.platform != "win32"  # There, it would share a port that is in use.
    daemon_threads = True

    def __init__(self, address: tuple[str, int], cameras: Cameras, folder: Path) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self.cameras, self.registry = cameras, CollectorRegistry()
        self.registry.register(_SiteCollector(cameras, folder))
        super().__init__(address, _Handler)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = _REQUEST_TIMEOUT

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        route = urlsplit(self.path).path
        if route == "/metrics":
            self._reply(HTTPStatus.OK, generate_latest(self.server.registry), CONTENT_TYPE_LATEST)
        elif route == "/health":
            self._reply(*_health(self.server.cameras()), "application/json")
        else:
            self._reply(HTTPStatus.NOT_FOUND, b"try /health or /metrics\n", "text/plain")

    def _reply(self, status: HTTPStatus, body: bytes, content_type: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        return


@contextmanager
def monitored(site: Site, cameras: Cameras) -> Iterator[None]:
    if not (server := _listen(site, cameras)):
        yield
        return
    with server:
        host, port = server.socket.getsockname()[:2]
        log.info("monitoring at http://%s:%d/health", f"[{host}]" if ":" in host else host, port)
        threading.Thread(target=server.serve_forever, name="pixveil-http", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def _listen(site: Site, cameras: Cameras) -> _Server | None:
    """A port that the user never asked for is no reason to record nothing."""
    if not site.listen:
        return None
    try:
        return _Server(site.listen, cameras, site.folder)
    except (OSError, TypeError) as error:  # The second is for a host name that is malformed.
        cause = "cannot listen on {}:{}: ".format(*site.listen)
        cause += getattr(error, "strerror", None) or "that is no host"
    if "listen" in site.file.data:
        raise UsageError(f"{site.file.where(('listen',))}: {cause}")
    log.warning("%s; there are no metrics until listen names another port", cause)
    return None
