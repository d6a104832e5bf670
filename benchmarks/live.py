"""Records the PETS clip from GStreamer's RTSP server at 25 frames a second, and publishes it back.

The server shares the machine, and its CPU time is not counted. Needs ffmpeg and 1 GB of disk.
"""

import argparse
import socket
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import av
import numpy as np
import psutil

from harness import PETS_FRAMES, import_tiny, measure, pixveil, shared
from pixveil.format.filekey import FileKey
from pixveil.format.record_body import FrameEntry
from pixveil.keys import identities as keys
from pixveil.storage.header import ProtectedFile
from pixveil.storage.modes import reader_for

RATE = 25
SERVER = Path(__file__).resolve().parents[1] / "tests/live/rtsp_server.py"
TAIL = 16  # A frame is known by its last bytes.


class Camera:
    """A server, and a recorder of it."""

    def __init__(self, stack: ExitStack, folder: Path, clip: Path, options: list[object]) -> None:
        folder.mkdir()
        self.segments, self.log, self.messages = (folder / n for n in ("out", "frames", "messages"))
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        line = "/usr/bin/python3", SERVER, port, clip
        server = start(stack, line, stdout=stack.enter_context(self.log.open("w")))
        while not self.log.stat().st_size:
            if server.poll() is not None:
                sys.exit("needs GStreamer's RTSP server; .ci/run lists the packages")
            time.sleep(0.05)
        url = f"rtsp://127.0.0.1:{port}"
        record = "record", f"{url}/camera", "-o", self.segments, "--publish", f"{url}/wall"
        messages = stack.enter_context(self.messages.open("w"))
        self.process = start(
            stack, (sys.executable, "-m", "pixveil", *record, *options), stderr=messages
        )

    def usage(self) -> tuple[float, float]:
        """CPU seconds and resident megabytes, the publishing process included."""
        if self.process.poll() is not None:
            sys.exit(self.messages.read_text())
        family = self.process, *self.process.children()
        cpu = sum(sum(member.cpu_times()[:2]) for member in family)
        return cpu, sum(member.memory_info().rss for member in family) / 2**20

    def passed(self, label: str) -> list[tuple[float, bytes]]:
        rows = (line.split() for line in self.log.read_text().split("\n")[1:-1])
        return [
            (float(at), bytes.fromhex(tail)[-TAIL:]) for what, at, tail in rows if what == label
        ]

    def recorded(self, key: Path) -> tuple[int, list[tuple[int, FrameEntry, bytes]]]:
        """The originals' frame count, and each public frame with its place in the stream."""
        total, public = 0, []
        for path in sorted(self.segments.iterdir()):
            protected = ProtectedFile(path)
            file_key = FileKey.unlock(protected.header, keys.load_identities(key))
            entries, events = [], []
            for opened in reader_for(path, file_key).records():
                entries += opened.record.contents.frames
                events += opened.record.contents.events
            with av.open(str(path)) as container:
                tails = [bytes(packet)[-TAIL:] for packet in container.demux() if packet.size]
            public += [(total + e.index, e, tail) for e, tail in zip(entries, tails, strict=False)]
            total += sum(event["frames"] for event in events if event["event"] == "frames")
        return total, public


def start(stack: ExitStack, line: tuple[object, ...], **streams: object) -> psutil.Popen:
    process = stack.enter_context(psutil.Popen(list(map(str, line)), **streams))
    stack.callback(lambda: process.poll() is None and process.kill())
    return process


def lags(camera: Camera, public: list[tuple[int, FrameEntry, bytes]]) -> list[float]:
    """Seconds from each frame leaving the server to its covered copy arriving there."""
    sent, places = camera.passed("sent"), defaultdict(list)
    for place, _, tail in public:
        places[tail].append(place)
    received = ((at, places[tail]) for at, tail in camera.passed("received"))
    return [at - sent[found[0]][0] for at, found in received if len(found) == 1]


def hidden_share(public: list[tuple[int, FrameEntry, bytes]]) -> float:
    """Of the labelled people: those with 90% of the box and 95% of the head zone covered."""
    labels, hidden = defaultdict(list), []
    for row in np.loadtxt(shared("data/pets09-s2l1/gt.txt"), delimiter=","):
        labels[int(row[0]) - 1].append(row[2:6] - (1, 1, 0, 0))
    for place, entry, _ in public:
        mask = np.zeros((576, 768), bool)
        for region in entry.regions:
            mask[region.window] = True
        for x, y, w, h in labels[place % PETS_FRAMES]:
            zones = (x, y, x + w, y + h), (x + w / 4, y, x + 3 * w / 4, y + h / 6)
            edges = np.maximum(np.round(zones), 0).astype(int)
            box, head = (mask[top:bottom, left:right] for left, top, right, bottom in edges)
            hidden.append(box.sum() >= 0.9 * box.size and head.sum() >= 0.95 * head.size)
    return float(np.mean(hidden))


def write_clip(folder: Path, seconds: float) -> Path:
    once, clip = folder / "once.mkv", folder / "clip.mkv"
    coding = "-c:v", "libx264", "-preset", "veryfast", "-bf", 0, "-g", 2 * RATE
    measure("ffmpeg", "-r", RATE, "-i", shared("data/pets09-s2l1/video.avi"), *coding, once)
    repeats = int(seconds * RATE / PETS_FRAMES) + 3
    measure("ffmpeg", "-stream_loop", repeats, "-i", once, "-c", "copy", clip)
    return clip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--cameras", type=int, default=1, help="how many to record at once")
    wanted, extra = parser.parse_known_args()  # The rest, such as --preset, goes to `record`.
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        pixveil("keygen", "-o", key := folder / "key.txt")
        clip = write_clip(folder, wanted.seconds)
        options = ["-r", key, "--model", import_tiny(folder), "--segment", 60, *extra]
        options += ["--threads", 1] * (wanted.cameras > 1)
        cameras = [Camera(stack, folder / str(n), clip, options) for n in range(wanted.cameras)]
        while not all(camera.usage() and camera.passed("sent") for camera in cameras):
            time.sleep(0.1)
        started, samples = time.monotonic(), []
        for tenth in range(11):
            time.sleep(max(0, started + tenth * wanted.seconds / 10 - time.monotonic()))
            samples.append(np.mean([camera.usage() for camera in cameras], axis=0))
        for camera in cameras:
            camera.process.terminate()
        frames, shown, delays, shares = 0, 0, [], []
        for camera in cameras:
            camera.process.wait()
            pixveil("verify", camera.segments, "-i", key)
            total, public = camera.recorded(key)
            frames, shown = frames + total, shown + len(public)
            delays += lags(camera, public)
            shares.append(hidden_share(public))
        size = sum(p.stat().st_size for camera in cameras for p in camera.segments.iterdir())
        received = sum(len(camera.passed("received")) for camera in cameras)
    cores = (samples[-1][0] - samples[0][0]) / wanted.seconds
    lag = " / ".join(f"{value:.2f}" for value in np.percentile(delays or [np.nan], (50, 99, 100)))
    print(f"| {wanted.cameras} at once, for {wanted.seconds:g} s | |\n|---|--:|")
    print(f"| frames in the originals | {frames:,} |")
    print(f"| dropped from the public video | {frames - shown:,} |")
    print(f"| frames that reached the wall | {received:,} |")
    print(f"| its lag in seconds: median / 99% / worst | {lag} |")
    print(f"| labelled people hidden | {np.mean(shares):.2%} |")
    print(f"| MB a camera, at each tenth | {', '.join(f'{mb:.0f}' for _, mb in samples[1:])} |")
    print(f"| CPU a camera | {cores:.2f} cores, {1000 * cores / RATE:.1f} ms a frame |")
    held = f"{2 / cores:.1f}" if shown >= 0.999 * frames else "unknown: dropped frames cost less"
    print(f"| cameras that two cores hold, by CPU time | {held} |")
    print(f"| disk a camera | {size / frames * RATE * 86_400 / 1e9:.1f} GB a day |")


if __name__ == "__main__":
    main()
