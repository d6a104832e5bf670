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
from typing import Any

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


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


class Server:
    """Plays the clip at /camera, takes a stream at /wall, and logs each frame that passes."""

    def __init__(self, stack: ExitStack, log: Path, clip: Path) -> None:
        self._log, port = log, free_port()
        self.url = f"rtsp://127.0.0.1:{port}"
        line = "/usr/bin/python3", SERVER, port, clip
        server = start(stack, line, stdout=stack.enter_context(log.open("w")))
        while not log.stat().st_size:
            if server.poll() is not None:
                sys.exit("needs GStreamer's RTSP server; .ci/run lists the packages")
            time.sleep(0.05)

    def passed(self, label: str) -> list[tuple[float, bytes]]:
        rows = (line.split() for line in self._log.read_text().split("\n")[1:-1])
        return [
            (float(at), bytes.fromhex(tail)[-TAIL:]) for what, at, tail in rows if what == label
        ]


class Camera(Server):
    """A server, and a recorder of it."""

    def __init__(self, stack: ExitStack, folder: Path, clip: Path, options: list[object]) -> None:
        folder.mkdir()
        super().__init__(stack, folder / "frames", clip)
        self.segments, self.messages, url = folder / "out", folder / "messages", self.url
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

    def recorded(self, key: Path) -> tuple[int, list[tuple[int, FrameEntry, bytes]]]:
        """The originals' frame count, and each public frame with its place in the stream."""
        total, public = 0, []
        for path in sorted(self.segments.iterdir()):
            parts = verified_contents(path, key)
            entries = [entry for part in parts for entry in part.frames]
            events = [event for part in parts for event in part.events]
            with av.open(str(path)) as container:
                tails = [bytes(packet)[-TAIL:] for packet in container.demux() if packet.size]
            public += [(total + e.index, e, tail) for e, tail in zip(entries, tails, strict=False)]
            total += sum(event["frames"] for event in events if event["event"] == "frames")
        return total, public


def verified_contents(segment: Path, key: Path) -> list[Any]:
    file_key = FileKey.unlock(ProtectedFile(segment).header, keys.load_identities(key))
    return [opened.record.contents for opened in reader_for(segment, file_key).records()]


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


def hidden_shares(public: list[tuple[int, Any]], video: str, frames: int) -> tuple[float, float]:
    """Of the labelled people: those with 95% of the head zone covered and 90% of the box, and
    those with the head zone alone. `public` has each frame's place in the loop, and its regions.
    """
    labels, hidden, path = defaultdict(list), [], shared(f"data/{video}")
    for row in np.loadtxt(path.with_name("gt.txt"), delimiter=","):
        labels[int(row[0]) - 1].append(row[2:6] - (1, 1, 0, 0))
    with av.open(str(path)) as container:
        shape = container.streams.video[0].height, container.streams.video[0].width
    for place, regions in public:
        mask = np.zeros(shape, bool)
        for region in regions:
            mask[region.window] = True
        for x, y, w, h in labels[place % frames]:
            zones = (x, y, x + w, y + h), (x + w / 4, y, x + 3 * w / 4, y + h / 6)
            edges = np.maximum(np.round(zones), 0).astype(int)
            box, head = (mask[top:bottom, left:right] for left, top, right, bottom in edges)
            headless = np.count_nonzero(head) >= 0.95 * head.size
            hidden.append((headless and np.count_nonzero(box) >= 0.9 * box.size, headless))
    return tuple(np.mean(hidden, axis=0))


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
            regions = [(place, entry.regions) for place, entry, _ in public]
            shares.append(hidden_shares(regions, "pets09-s2l1/video.avi", PETS_FRAMES)[0])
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
