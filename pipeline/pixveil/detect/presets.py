"""The trade between speed and missed people."""

from dataclasses import dataclass

from pixveil.errors import UsageError


@dataclass(frozen=True, slots=True)
class Preset:
    frames: int
    """On a fixed camera, a scan comes at least once in this many frames,"""
    seconds: float
    """and in this many seconds. Without background subtraction, it comes twice as often."""
    pixels: float
    """Scales the area of the finest pass over the whole frame."""
    tiles: float
    """Scales the number of tiles in a scan of a large frame."""
    margin: float
    """Scales the margins."""
    hold: float = 1.0
    """Scales how long somebody stays covered once the model has lost them."""
    stride: float = 0.16
    """The most seconds from one tracked frame to the next; see `Shot`."""
    exhaustive: bool = False
    """Whether a still is seen at every scale, and a small fixed view is zoomed in on too."""
    quick_encoding: bool = False
    """Whether a sealed or covered video is encoded with less effort."""


PRESETS = {
    "fast": Preset(
        frames=14, seconds=1.4, pixels=0.8, tiles=0.5, margin=1.0, stride=0.25, quick_encoding=True
    ),
    "balanced": Preset(frames=7, seconds=0.7, pixels=1.0, tiles=1.0, margin=1.0),
    "thorough": Preset(
        frames=4,
        seconds=0.4,
        pixels=1.0,
        tiles=2.0,
        margin=1.3,
        hold=1.5,
        stride=0.08,
        exhaustive=True,
    ),
}


def preset_named(name: str) -> Preset:
    if name not in PRESETS:
        raise UsageError(f"there is no preset named {name!r}", f"try {', '.join(PRESETS)}")
    return PRESETS[name]
