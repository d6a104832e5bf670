"""Runs `pixveil serve` as a user does, and reads its routes and its log."""

import json
import re
import subprocess
from contextlib import contextmanager
from http.client import HTTPConnection

from prometheus_client.parser import text_string_to_metric_families

from support import command, program
from waiting import started, wait_until


class Served:
    """The site file must have `listen = "0"`, which takes any free port."""

    def __init__(self, process, log):
        self.process, self._log = process, log
        self.port = int(wait_until(self._announced_port)[1])

    def _announced_port(self):
        assert self.process.poll() is None, self._log.read_text()
        return re.search(r"http://127\.0\.0\.1:(\d+)/health", self._log.read_text())

    def get(self, route):
        connection = HTTPConnection("127.0.0.1", self.port)
        try:
            connection.request("GET", route)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def cameras(self):
        return json.loads(self.get("/health")[1])["cameras"]

    def metric(self, name, camera=None):
        for family in text_string_to_metric_families(self.get("/metrics")[1]):
            for sample in family.samples:
                if sample.name == f"pixveil_{name}" and sample.labels.get("camera") == camera:
                    return sample.value
        return 0

    def wait_for(self, state, *names):
        wait_until(lambda: all(self.cameras().get(n, {}).get("state") == state for n in names))

    def records(self, *names, frames=12):
        """Waits until each has recorded so many more frames."""
        self.wait_for("recording", *names)
        goals = {name: self.metric("frames_total", name) + frames for name in names}
        wait_until(lambda: all(self.metric("frames_total", n) >= goals[n] for n in names))

    def said(self, camera=None):
        entries = map(json.loads, self._log.read_text().split("\n")[:-1])
        return "\n".join(entry["message"] for entry in entries if entry["camera"] == camera)

    def stop(self):
        self.process.terminate()
        return self.process.wait(120)


@contextmanager
def serving(site, prefix=(), **options):
    log, line = site.with_suffix(".log"), [*prefix, *command("serve", site, "--log-json")]
    with log.open("w") as output, started(line, stderr=output, **options) as process:
        yield Served(process, log)


class PluggedCamera:
    """Plays a clip into an RTSP server, in real time and for ever."""

    def __init__(self, clip, url):
        reading = "-nostdin", "-v", "quiet", "-re", "-stream_loop", "-1", "-i", clip
        sending = "-an", "-c", "copy", "-f", "rtsp", "-rtsp_transport", "tcp", url
        self._line = program("ffmpeg"), *reading, *sending
        self.plug()

    def plug(self):
        self._process = subprocess.Popen(self._line)

    def close(self):
        self._process.kill()
        self._process.wait()
