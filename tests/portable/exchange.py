"""Protects a video in every mode on one system, for another to reveal. It runs only the command.

python exchange.py protect FOLDER VIDEO [OPTION]...    the options say how to find people
python exchange.py reveal FOLDER
"""

import hashlib
import json
import subprocess
import sys
from pathlib import Path

import av
import cv2


def file_bytes(path):
    yield path.read_bytes()


def pixels(path):
    capture = cv2.VideoCapture(str(path))
    while (read := capture.read())[0]:
        yield read[1]


def packets(path):
    with av.open(str(path)) as container:
        yield from (bytes(packet) for packet in container.demux(video=0) if packet.size)


# Each mode's file, and what of the source it must give back.
MODES = {
    "regions": (".mkv", pixels),
    "frames": (".mkv", pixels),
    "sealed": (".mp4", file_bytes),
    "stream": (".mp4", packets),
}


def digests(parts):
    return [hashlib.sha256(part).hexdigest() for part in parts]


def run(*arguments):
    subprocess.run([sys.executable, "-m", "pixveil", *map(str, arguments)], check=True)


def protect(folder, video, *finding):
    video, key = Path(video), folder / "key.txt"
    run("keygen", "-o", key)
    expected = {"suffix": video.suffix}
    for mode, (suffix, parts) in MODES.items():
        options = ("--mode", mode, *(() if mode == "frames" else finding))
        run("protect", video, "-o", folder / f"{mode}{suffix}", "-r", key, *options)
        expected[mode] = digests(parts(video))
    (folder / "expected.json").write_text(json.dumps(expected))


def reveal(folder):
    expected = json.loads((folder / "expected.json").read_text())
    for mode, (suffix, parts) in MODES.items():
        protected = folder / f"{mode}{suffix}"
        back = folder / f"back{expected['suffix'] if parts is file_bytes else '.mkv'}"
        run("reveal", protected, "-o", back, "-i", folder / "key.txt")
        assert expected[mode] and digests(parts(back)) == expected[mode], f"{mode} differs"
        assert digests(parts(protected)) != expected[mode], f"{mode} hides nothing"
        back.unlink()
        print(f"{mode}: exact on {sys.platform}", flush=True)


if __name__ == "__main__":
    step, folder, *rest = sys.argv[1:]
    {"protect": protect, "reveal": reveal}[step](Path(folder), *rest)
