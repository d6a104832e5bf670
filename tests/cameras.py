"""Live sources on loopback, and reading back what was recorded from them."""

import select
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

import av

from pixveil.keys import identities as keys
from pixveil.storage.unlock import unlock_despite_damage
from support import ROOT, unavailable
from waiting import free_port, wait_until

SYSTEM_PYTHON = "/usr/bin/python3"
USER, PASSWORD = "guard", "s3cret:w0rd"


class RtspServer:
    """GStreamer's. `sent` and `received` list each frame as (monotonic seconds, last bytes)."""

    def __init__(self, clip):
        self.clip, self.port = clip, free_port()
        self.sent, self.received = [], []

    def url(self, path="camera", login=f"{USER}:{PASSWORD}@"):
        return f"rtsp://{login}127.0.0.1:{self.port}/{path}"

    def start(self):
        line = (
            SYSTEM_PYTHON,
            ROOT / "tests/live/rtsp_server.py",
            self.port,
            self.clip,
            USER,
            PASSWORD,
        )
        try:
            self.process = subprocess.Popen(list(map(str, line)), stdout=subprocess.PIPE, text=True)
        except FileNotFoundError:
            unavailable(f"needs {SYSTEM_PYTHON}")
        if not self.process.stdout.readline():
            unavailable("needs GStreamer's RTSP server, with python3-gi")
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def stop(self):
        self.process.kill()
        self.process.wait()
        self._reader.join()
        self.process.stdout.close()

    def _read(self):
        for line in self.process.stdout:
            label, seconds, tail = line.split()
            getattr(self, label).append((float(seconds), bytes.fromhex(tail)))


@contextmanager
def http_camera(pieces, content_type="application/octet-stream", *, hang_up=False):
    """Sends each client `pieces()`, and then hangs up or stays silent with the connection open."""
    closed = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", content_type)
            self.end_headers()
            with suppress(OSError):
                for piece in pieces():
                    self.wfile.write(piece)
                if not hang_up:
                    closed.wait()

        def log_message(self, *arguments):
            return

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/video"
        finally:
            closed.set()
            server.shutdown()


@contextmanager
def behind_tls(url, certificate):
    """The address of the same loopback server through TLS. `certificate` holds its key too."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    closed, port = threading.Event(), urlsplit(url).port

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with (
                suppress(OSError),
                context.wrap_socket(self.request, server_side=True) as client,
                socket.create_connection(("127.0.0.1", port)) as plain,
            ):
                while not closed.is_set():
                    for source in select.select([client, plain], [], [], 0.05)[0]:
                        if not (data := source.recv(1 << 16)):
                            return
                        (plain if source is client else client).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield url.replace("://", "s://").replace(f":{port}/", f":{server.server_address[1]}/")
        finally:
            closed.set()
            server.shutdown()


@contextmanager
def silent_server():
    """Takes connections, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def finished(folder):
    return sorted(folder.glob("*[0-9].mp4"))


def wait_for_segments(folder, count):
    wait_until(lambda: len(finished(folder)) >= count)


def contents(path, key):
    """All that verifies in a segment, finished or not."""
    reader = unlock_despite_damage(path, keys.load_identities(key.path))
    with closing(reader.intact_records()) as records:
        parts = [verified.record.contents for verified in records]
    return SimpleNamespace(
        core=reader.key.core,
        source=parts[0].source,
        frames=[frame for part in parts for frame in part.frames],
        events=[event for part in parts for event in part.events],
        original=b"".join(part.original.data for part in parts if part.original),
    )


def packets(file, kind="video"):
    with av.open(file if hasattr(file, "read") else str(file)) as container:
        return [bytes(packet) for packet in container.demux(**{kind: 0}) if packet.size]


def decoded(file):
    """Each frame as (time in ticks, pixels)."""
    with av.open(file if hasattr(file, "read") else str(file)) as container:
        return [
            (frame.pts, frame.to_ndarray(format="bgr24")) for frame in container.decode(video=0)
        ]
