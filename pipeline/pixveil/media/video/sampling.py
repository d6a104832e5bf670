"""Takes a few frames from all over a video, without decoding the rest."""

from collections.abc import Callable, Generator
from contextlib import closing
from itertools import islice

from pixveil.frame import Frame
from pixveil.media.video.read import VideoSource

_SECONDS_PER_SAMPLE = 2  # of video, within the two limits below
_MIN_SAMPLES = 3  # frames, however short the video
_MAX_SAMPLES = 15  # frames, however long
_MAX_DECODED = 300  # Frames after a keyframe, to reach one sample.


def samples(source: VideoSource, keyframe_will_do: Callable[[], bool]) -> Generator[Frame]:
    """The middle first, then the quarters, and so on. The frames have no index or time.

    Each is the keyframe before its place, and then, unless that will do, a frame at the place.
    """
    info = source.info
    seconds = float((source.expected_frames or 0) / info.rate)
    wanted = min(max(round(seconds / _SECONDS_PER_SAMPLE), _MIN_SAMPLES), _MAX_SAMPLES)
    shares = (odd / 2**depth for depth in range(1, wanted) for odd in range(1, 2**depth, 2))
    leeway = seconds / wanted / 4  # A sample may come this early, which saves decoding.
    taken: set[int | None] = set()
    for share in islice(shares, wanted):
        time = float(info.start * info.time_base) + share * seconds
        earliest = time - leeway
        with closing(source.decoded_from(time, lambda: None)) as frames:
            for count, decoded in enumerate(frames):
                arrived = count == _MAX_DECODED or (decoded.time or 0) * info.time_base >= earliest
                if arrived or (count == 0 and decoded.time not in taken):
                    taken.add(decoded.time)
                    yield Frame(decoded.pixels(), pixel_aspect=info.pixel_aspect)
                if arrived or (count == 0 and keyframe_will_do()):
                    break
