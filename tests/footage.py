"""Makes small test footage, and reads it back with programs that are not pixveil."""

import json
import subprocess
from fractions import Fraction

import av
import cv2
import numpy as np

from support import program

SIZE = 96, 64


def scene(index=0, size=SIZE):
    """A textured picture that changes with `index`."""
    width, height = size
    coarse = np.random.default_rng(0).integers(0, 256, (8, 12, 3), np.uint8)
    return np.roll(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC), index, 1)


def write_picture(path, size=SIZE):
    assert cv2.imwrite(str(path), scene(size=size))
    return path


def write_clip(path, frames=25, size=SIZE, rate=10, **container_options):
    with av.open(str(path), "w", container_options=container_options) as container:
        stream = container.add_stream("libx264", rate, {"g": "10"}, width=size[0], height=size[1])
        for index in range(frames):
            frame = av.VideoFrame.from_ndarray(scene(index, size), "bgr24")
            frame.pts, frame.time_base = index, 1 / Fraction(rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def boxes_in(frame):
    """Two overlapping (left, top, width, height), counted from 0, for a frame counted from 1."""
    return [(8 + frame % 30, 8, 20, 40), (20 + frame % 30, 30, 24, 30)]


def write_boxes(path, frames):
    rows = [
        f"{frame},{track},{left + 1},{top + 1},{width},{height},1,-1,-1,-1\n"
        for frame in range(1, frames + 1)
        for track, (left, top, width, height) in enumerate(boxes_in(frame), 1)
    ]
    path.write_text("".join(rows))
    return path


def read_frames(path):
    if path.suffix.lower() in (".png", ".jpg"):
        return [cv2.imread(str(path), cv2.IMREAD_UNCHANGED)]
    capture, frames = cv2.VideoCapture(str(path)), []
    while (read := capture.read())[0]:
        frames.append(read[1])
    return frames


def same_frames(first, second):
    return len(first) == len(second) > 0 and all(map(np.array_equal, first, second))


def ffmpeg(*arguments):
    options = ["-nostdin", "-v", "error", "-y", *map(str, arguments)]
    return subprocess.run([program("ffmpeg"), *options], check=True, capture_output=True).stdout


def ffprobe(path):
    """The format, streams, chapters and video frames that ffprobe finds."""
    shown = ["-show_format", "-show_streams", "-show_chapters", "-show_frames", "-of", "json"]
    result = subprocess.run([program("ffprobe"), *shown, f"file:{path}"], capture_output=True)
    probe = json.loads(result.stdout)
    probe["video"] = next(s for s in probe["streams"] if s["codec_type"] == "video")
    probe["frames"] = [
        f for f in probe["frames"] if f.get("stream_index") == probe["video"]["index"]
    ]
    return probe


def frame_times(probe):
    """Exact seconds from the first frame; None where the container has no display times."""
    ticks = [frame.get("pts") for frame in probe["frames"]]
    if None in ticks:
        return None
    return [(tick - ticks[0]) * Fraction(probe["video"]["time_base"]) for tick in ticks]


def with_sound(clip, path, codec="aac"):
    """Adds a rising tone at 16 kHz, in which no two moments sound alike."""
    tone = "aevalsrc=0.5*sin(2*PI*t*(200+60*t)):s=16000"
    ffmpeg("-i", clip, "-f", "lavfi", "-i", tone, "-c:v", "copy", "-c:a", codec, "-shortest", path)
    return path


def read_sound(path):
    """The samples of a file's one sound track, from time 0 on; None if it has no sound."""
    with av.open(str(path)) as container:
        if not container.streams.audio:
            return None
        assert len(container.streams.audio) == 1
    return np.frombuffer(ffmpeg("-i", path, "-vn", "-ac", "1", "-f", "f32le", "-"), np.float32)
