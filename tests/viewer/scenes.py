"""A clip in which figures walk over a still background, so that their pixels are known."""

import av
import cv2
import numpy as np

from footage import scene, with_sound
from pixveil.detect import DetectSettings
from pixveil.review.find import write_regions

SIZE = 256, 144
FRAMES = 30


def known(frame):
    """The (left, top, right, bottom) of the figure that the document has."""
    return 200 - 2 * frame, 10, 220 - 2 * frame, 54


def missed(frame):
    return 20 + 5 * frame, 70 + frame // 2, 40 + 5 * frame, 114 + frame // 2


def write_scene(folder):
    """A clip with sound, and a document that knows only one of its two figures."""
    background = scene(size=SIZE) // 3 + 150
    clothes = np.random.default_rng(1).integers(0, 110, (2, 6, 3, 3), np.uint8)
    with av.open(str(silent := folder / "silent.mp4"), "w") as container:
        options = {"g": "8", "crf": "12"}
        stream = container.add_stream("libx264", 10, options, width=SIZE[0], height=SIZE[1])
        for index in range(FRAMES):
            pixels = background.copy()
            for worn, place in zip(clothes, (known, missed), strict=True):
                left, top, right, bottom = place(index)
                pixels[top:bottom, left:right] = cv2.resize(worn, (right - left, bottom - top))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "bgr24")))
        container.mux(stream.encode(None))
    clip = with_sound(silent, folder / "walk.mov", "pcm_s16le")
    rows = (f"{n + 1},1,{known(n)[0] + 1},11,20,44,1\n" for n in range(FRAMES))
    (boxes := folder / "boxes.txt").write_text("".join(rows))
    write_regions(clip, regions := folder / "walk.json", DetectSettings(boxes=boxes))
    return clip, regions
