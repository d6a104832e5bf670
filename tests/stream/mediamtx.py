"""A real MediaMTX on loopback, as relay and as recorder."""

import json
import signal
import socket
import subprocess
from contextlib import contextmanager

from support import program
from waiting import free_port, wait_until


@contextmanager
def mediamtx(folder, record_format="fmp4"):
    """Yields its RTSP address. It records every path under `folder`, in files of two seconds.

    With no `record_format`, it only relays.
    """
    port = free_port()
    settings = {
        **dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False),
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "writeQueueSize": 8192,  # The tests send faster than any camera.
        "pathDefaults": {
            "record": bool(record_format),
            "recordPath": f"{folder}/%path/%Y-%m-%d_%H-%M-%S-%f",
            "recordFormat": record_format or "fmp4",
            "recordSegmentDuration": "2s",
        },
        "paths": {"all_others": None},
    }
    (configuration := folder.with_suffix(".yml")).write_text(json.dumps(settings))
    log = folder.with_suffix(".log")
    with log.open("w") as output:
        server = subprocess.Popen(
            [program("mediamtx"), configuration], stdout=output, cwd=log.parent
        )
    try:
        wait_until(lambda: _listens(port))
        yield f"rtsp://127.0.0.1:{port}", log
    finally:
        server.send_signal(signal.SIGINT)
        server.wait()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
