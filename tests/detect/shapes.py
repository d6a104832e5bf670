"""Drawn scenes whose every pixel is known, and a stand-in model that sees the figures in them."""

from fractions import Fraction

import av
import cv2
import numpy as np

from pixveil.detect import DetectSettings
from pixveil.detect.detections import Detections
from pixveil.detect.detector import Model, Pass, ScanPlan, Tuning
from pixveil.detect.finder import ModelFinder
from pixveil.frame import Frame

WIDTH, HEIGHT = 320, 256
LIGHT, DARK = 230, 120  # The green of a figure's clothes.


class Figures:
    """Sees what is red and at least `least` pixels wide and tall, unless blind for that call."""

    classes = ("car", "person", "motorcycle")
    tuning = Tuning(*[ScanPlan((Pass(WIDTH * HEIGHT, 0.1),), margin=0.15)] * 2)

    def __init__(self, blind=lambda call: False, least=(1, 1)):
        self.calls = 0
        self.blind, self.least = blind, least

    def detect(self, image_bgr, class_ids, threshold):
        self.calls += 1
        red = is_figure(image_bgr) & (not self.blind(self.calls))
        boxes = cv2.connectedComponentsWithStats(red.astype(np.uint8))[2][1:, :4].astype(float)
        boxes = boxes[(boxes[:, 2:] >= self.least).all(axis=1)]
        boxes[:, 2:] += boxes[:, :2]
        return Detections(boxes, np.ones(len(boxes)), np.full(len(boxes), class_ids[0]))


def is_figure(pixels):
    return (pixels[..., 2] > 220) & (pixels[..., 0] < 60)


def finder(detector=None, video=True, **settings):
    settings = DetectSettings(**{"view": "upright", **settings})
    model = Model("figures", "cpu", detector or Figures())
    return ModelFinder([(model, settings.classes)], settings, video=video)


def scenery(seed=0, size=(WIDTH, HEIGHT)):
    grey = np.random.default_rng(seed).integers(60, 200, (size[1] // 12, size[0] // 12), np.uint8)
    return cv2.cvtColor(cv2.resize(grey, size), cv2.COLOR_GRAY2BGR)


def with_figure(pixels, left, top=100, clothes=LIGHT):
    """A copy with a textured figure of 20 by 60, cut off at the edges."""
    green = np.random.default_rng(1).integers(clothes - 90, clothes, (15, 5), np.uint8)
    figure = np.dstack([np.zeros((60, 20)), cv2.resize(green, (20, 60)), np.full((60, 20), 255)])
    pixels = pixels.copy()
    window = pixels[top : top + 60, max(left, 0) : max(left + 20, 0)]
    window[:] = figure[:, max(-left, 0) :][:, : window.shape[1]]
    return pixels


def walk(lefts, seed=0):
    """None leaves the scene empty."""
    empty = scenery(seed)
    return [empty.copy() if left is None else with_figure(empty, left) for left in lefts]


def timed(pictures, rate=25):
    return (Frame(each, at, at, 1, Fraction(1, rate)) for at, each in enumerate(pictures))


def write_video(path, pictures, rate=25):
    """Lossless, so that the figures keep their colours."""
    with av.open(path, "w") as container:
        stream = container.add_stream("ffv1", rate, pix_fmt="bgr0")
        stream.height, stream.width = pictures[0].shape[:2]
        for each in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(each, "bgr24")))
        container.mux(stream.encode())
    return path


class Outcome:
    """What a finder made of a clip. Like a job, it overwrites each frame as soon as it has it."""

    def __init__(self, chosen, frames):
        self.regions, self.exposed, self.areas = [], [], []
        for frame, regions in chosen.find(frames):
            covered = np.zeros(frame.pixels.shape[:2], bool)
            for region in regions:
                assert region.area
                assert region == region.clipped(frame.width, frame.height)
                covered[region.window] = True
            if (is_figure(frame.bgr()) & ~covered).any():
                self.exposed.append(frame.index)
            self.regions.append(regions)
            self.areas.append(covered.mean())
            frame.pixels[:] = 150

    def tracks(self, frames=slice(None)):
        return {region.track for regions in self.regions[frames] for region in regions}

    def labels(self):
        return {region.label for regions in self.regions for region in regions}
