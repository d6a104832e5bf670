"""Runs `pixveil serve` on cameras that loop one clip, all in step, and checks what it stored.

The cameras' servers share the machine, and their CPU time is not counted. Needs ffmpeg, and for
30 minutes at 1080p about 5 GB of disk.
"""

import argparse
import io
import json
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple
from urllib.request import ProxyHandler, build_opener

import av
import cv2
import numpy as np
import psutil
from prometheus_client.parser import text_string_to_metric_families

from harness import import_tiny, measure, pixveil, shared
from live import TAIL, Server, free_port, hidden_shares, start, verified_contents


class Scene(NamedTuple):
    video: str
    rate: int
    frames: int
    empty: bool = False


SCENES = {
    "pets": Scene("pets09-s2l1/video.avi", 10, 795),
    "1080p": Scene("mot17-02/video.mp4", 25, 300),
    "idle": Scene("pets09-s2l1/video.avi", 10, 200, empty=True),
}
NOISE = "noise=alls=4:allf=t"  # about two levels, as from a sensor in daylight


def write_clip(folder: Path, scene: Scene, seconds: float) -> Path:
    once, clip, video = folder / "once.mkv", folder / "clip.mkv", shared(f"data/{scene.video}")
    source: tuple[object, ...] = "-r", scene.rate, "-i", video
    if scene.empty:  # The median of many frames has nobody in it.
        with av.open(str(video)) as container:
            frames = enumerate(container.decode(video=0))
            samples = [frame.to_ndarray(format="bgr24") for n, frame in frames if n % 20 == 0]
        cv2.imwrite(str(still := folder / "empty.png"), np.median(samples, 0).astype(np.uint8))
        source = "-loop", 1, "-r", scene.rate, "-i", still, "-vf", f"format=yuv420p,{NOISE}"
    coding = "-c:v", "libx264", "-preset", "veryfast", "-bf", 0, "-g", 2 * scene.rate
    measure("ffmpeg", *source, "-frames:v", scene.frames, *coding, once)
    repeats = int((seconds + 120) * scene.rate / scene.frames)
    measure("ffmpeg", "-stream_loop", repeats, "-i", once, "-c", "copy", clip)
    return clip


def metric(port: int, name: str) -> list[float]:
    with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/metrics") as response:
        families = text_string_to_metric_families(response.read().decode())
    return [each.value for family in families for each in family.samples if each.name == name]


def usage(service: psutil.Process) -> tuple[float, float]:
    """CPU seconds and resident megabytes, summed over its processes."""
    family = service, *service.children(recursive=True)
    cpu = sum(sum(member.cpu_times()[:2]) for member in family)
    return cpu, sum(member.memory_info().rss for member in family) / 2**20


class Stored(NamedTuple):
    frames: int
    lost: int
    public: list[tuple[int, object]]  # each public frame's place in the stream, and its regions
    blanked: int


def stored(folder: Path, key: Path, sent: list[tuple[float, bytes]], until: float) -> Stored:
    """Compares the originals with what the server sent up to `until`, packet by packet."""
    tails, public, blanked = [], [], 0
    for path in sorted(folder.glob("*.mp4")):
        parts = verified_contents(path, key)
        entries = [entry for part in parts for entry in part.frames]
        public += [(len(tails) + entry.index, entry.regions) for entry in entries]
        blanked += sum(event.get("blanked", 0) for part in parts for event in part.events)
        original = b"".join(part.original.data for part in parts if part.original)
        with av.open(io.BytesIO(original)) as container:
            tails += [bytes(packet)[-TAIL:] for packet in container.demux(video=0) if packet.size]
    due = [tail for at, tail in sent if at < until]
    lost = len(due) - sum(ours == theirs for ours, theirs in zip(tails, due, strict=False))
    return Stored(len(tails), lost, public, blanked)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scene", choices=SCENES, default="pets")
    parser.add_argument("--cameras", type=int, default=4)
    parser.add_argument("--minutes", type=float, default=3)
    parser.add_argument("--publish", action="store_true", help="also send each to a monitor")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="in TOML")
    wanted = parser.parse_args()
    scene, seconds = SCENES[wanted.scene], 60 * wanted.minutes
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder, port = Path(name), free_port()
        pixveil("keygen", "-o", key := folder / "key.txt")
        clip = write_clip(folder, scene, seconds)
        servers = [Server(stack, folder / f"{n}.frames", clip) for n in range(wanted.cameras)]
        public_key = key.read_text().partition("public key: ")[2].split()[0]
        lines = [f'recipients = "{public_key}"', f'model = "{import_tiny(folder).name}"']
        lines += [f'listen = "{port}"', "segment = 60", 'keep = "30d"', *wanted.set]
        for number, server in enumerate(servers):
            lines += [f"[cameras.{number}]", f'source = "{server.url}/camera"']
            if wanted.publish:
                lines.append(f'publish = "{server.url}/wall"')
        (site := folder / "site.toml").write_text("\n".join(lines))
        log = folder / "log"
        line = sys.executable, "-m", "pixveil", "serve", site, "--log-json"
        service = start(stack, line, stderr=stack.enter_context(log.open("w")))
        while not all(server.passed("sent") for server in servers):
            if service.poll() is not None:
                sys.exit(log.read_text())
            time.sleep(0.1)
        started, samples, delays = time.monotonic(), [usage(service)], []
        for tenth in range(1, 11):
            while time.monotonic() < started + tenth * seconds / 10:
                time.sleep(0.97)  # out of step with the frames
                delays += metric(port, "pixveil_delay_seconds")
            samples.append(usage(service))
        ended, restarts = time.monotonic(), sum(metric(port, "pixveil_restarts_total"))
        time.sleep(1)  # for the frames that are on their way
        service.terminate()
        if service.wait():
            sys.exit(log.read_text())
        for entry in map(json.loads, log.read_text().splitlines()):
            if entry["level"] != "info":
                print(f"{entry['camera']}: {entry['message']}", file=sys.stderr)
        recordings = folder / "recordings"
        pixveil("verify", recordings, "-i", key)
        results = [
            stored(recordings / str(number), key, server.passed("sent"), ended)
            for number, server in enumerate(servers)
        ]
        size = sum(path.stat().st_size for path in recordings.glob("*/*.mp4"))
    frames, public = sum(r.frames for r in results), [f for r in results for f in r.public]
    cores = (samples[-1][0] - samples[0][0]) / (ended - started) / wanted.cameras
    delay = " / ".join(f"{value:.2f}" for value in np.percentile(delays, (50, 99, 100)))
    print(f"| {wanted.cameras} x {wanted.scene}, for {wanted.minutes:g} minutes | |\n|---|--:|")
    print(f"| frames in the originals | {frames:,} |")
    print(f"| sent, and not in the originals | {sum(r.lost for r in results):,} |")
    print(f"| dropped from the public video | {frames - len(public):,} |")
    print(f"| wholly covered | {sum(r.blanked for r in results):,} |")
    print(f"| workers restarted | {restarts:.0f} |")
    if not scene.empty:
        people, heads = hidden_shares(public, scene.video, scene.frames)
        print(f"| labelled people hidden / their heads | {people:.2%} / {heads:.2%} |")
    print(f"| delay in seconds: median / 99% / worst | {delay} |")
    print(f"| MB in all, at each tenth | {', '.join(f'{mb:.0f}' for _, mb in samples[1:])} |")
    print(f"| CPU a camera | {cores:.3f} cores |")
    carried = f"{1 / cores:.1f}" if len(public) == frames else "unknown: dropped frames cost less"
    print(f"| cameras a core, by CPU time | {carried} |")
    print(f"| disk a camera | {size / frames * scene.rate * 86_400 / 1e9:.1f} GB a day |")


if __name__ == "__main__":
    main()
