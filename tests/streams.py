"""Sources for stream mode, and ways to compare and alter streams without pixveil's help."""

import re
from fractions import Fraction

import av

import pixveil
from footage import ffmpeg, write_boxes

FRAMES, RATE = 50, 10  # of every source; each has a keyframe every second
X264 = "-c:v libx264 -preset veryfast -g 10 -sc_threshold 0"
X265 = "-c:v libx265 -preset ultrafast -x265-params keyint=10:scenecut=0:log-level=none"
SOUND = "-f lavfi -i anoisesrc=r=8000:seed=1"


def write_source(path, coding=X264, frames=FRAMES, sound=""):
    inputs = f"-f lavfi -i testsrc2=s=96x64:r={RATE} {sound}"
    ffmpeg(*inputs.split(), *coding.split(), "-t", frames / RATE, path)
    return path


def protect(source, target, key, frames=FRAMES, **options):
    boxes = write_boxes(target.with_name(f"{target.name}.txt"), frames)
    recipients = options.pop("recipients", None) or key.public
    return pixveil.protect(source, target, recipients, mode="stream", boxes=boxes, **options)


def copy(source, target, *options, before=()):
    ffmpeg(*before, "-i", source, "-c", "copy", *options, target)
    return target


def concatenate(target, *sources):
    listing = target.with_suffix(".list")
    listing.write_text("".join(f"file '{source}'\n" for source in sources))
    return copy(listing, target, before=("-f", "concat", "-safe", "0"))


def packets(path, kind="video"):
    """Each packet's bytes, and its time in milliseconds from the first."""
    with av.open(str(path)) as container:
        found = [
            (bytes(packet), packet.pts and packet.pts * Fraction(str(packet.time_base)))
            for packet in container.demux(**{kind: 0})
            if packet.size
        ]
    return [(data, round(1000 * ((time or 0) - (found[0][1] or 0)))) for data, time in found]


def payloads(path, kind="video"):
    return [data for data, _ in packets(path, kind)]


def units(packet):
    """The NAL units of a packet, with start codes or with lengths."""
    if packet.startswith(b"\0\0\0\1"):
        return [unit.rstrip(b"\0") for unit in re.split(b"\0\0\1", packet)[1:]]
    found = []
    while packet:
        end = 4 + int.from_bytes(packet[:4])
        found.append(packet[4:end])
        packet = packet[end:]
    return found


def rearranged(source, target, choose):
    """A copy with `choose(list of the packets' bytes)` as its packets, at an even rate."""
    with av.open(str(source)) as old, av.open(str(target), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0], opaque=True)
        found = {bytes(p): p.is_keyframe for p in old.demux(video=0) if p.size}
        for number, data in enumerate(choose(list(found))):
            packet = av.Packet(data)
            packet.stream, packet.time_base = stream, Fraction(1, RATE)
            packet.pts = packet.dts = number
            packet.duration, packet.is_keyframe = 1, found.get(data, number % 10 == 0)
            new.mux(packet)
    return target


def decoded(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)]
