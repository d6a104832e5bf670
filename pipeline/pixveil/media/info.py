"""What a source is, apart from its frames."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, BinaryIO, NamedTuple

from pixveil.errors import DamagedFile
from pixveil.frame import Frame, Layout

Opener = Callable[[], BinaryIO]
"""Opens the source again, at its start, with a position of its own."""

UNSPECIFIED = 2  # H.273's code for an unknown matrix, primaries or transfer curve
_FRACTION_LIMIT = 1 << 31  # FFmpeg's fractions have signed 32-bit terms.


class Colour(NamedTuple):
    """Code points of ITU-T H.273."""

    matrix: int = UNSPECIFIED
    primaries: int = UNSPECIFIED
    transfer: int = UNSPECIFIED

    @property
    def wide(self) -> bool:
        """BT.2020 or P3 primaries, or a PQ or HLG curve: wrong on screen without their tags."""
        return self.primaries in (9, 11, 12) or self.transfer in (16, 18)


class Crop(NamedTuple):
    """The part of a picture that a player shows. Right and bottom are exclusive."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def size(self) -> tuple[int, int]:
        return self.right - self.left, self.bottom - self.top


class Chapter(NamedTuple):
    start_ms: int
    end_ms: int
    title: str


@dataclass(frozen=True)
class MediaInfo:
    """Describes the upright frames."""

    width: int
    height: int
    layout: Layout
    video: bool
    time_base: Fraction = Fraction(1, 1000)
    rate: Fraction = Fraction(25)  # nominal; each frame has a time of its own
    pixel_aspect: Fraction = Fraction(1)
    colour: Colour = field(default_factory=Colour)
    field_order: int = 0  # 0 progressive, 1 top field first, 2 bottom field first
    start: int = 0  # the first frame's time on the source's own clock, in `time_base` units
    lead: int = 0  # how long the other tracks play before the first frame, likewise
    tags: dict[str, str] = field(default_factory=dict)
    video_tags: dict[str, str] = field(default_factory=dict)
    chapters: tuple[Chapter, ...] = ()

    def to_json(self) -> dict[str, Any]:
        """What the core header does not already say."""
        if not self.video:
            return {"tags": self.tags}
        return {
            "rate": self.rate.as_integer_ratio(),
            "pixel_aspect": self.pixel_aspect.as_integer_ratio(),
            "colour": self.colour,
            "field_order": self.field_order,
            "start": self.start,
            "lead": self.lead,
            "tags": self.tags,
            "video_tags": self.video_tags,
            "chapters": self.chapters,
        }

    @classmethod
    def from_json(
        cls,
        stored: dict[str, Any],
        size: tuple[int, int],
        layout: Layout,
        video: bool,
        time_base: Fraction,
    ) -> "MediaInfo":
        try:
            return cls(
                *size,
                layout,
                video,
                time_base,
                rate=_ratio(*stored.get("rate", (25, 1))),
                pixel_aspect=_ratio(*stored.get("pixel_aspect", (1, 1))),
                colour=Colour(*(_number(code, 256) for code in stored.get("colour", ()))),
                field_order=_number(stored.get("field_order", 0), 3),
                start=int(stored.get("start", 0)),
                lead=_number(stored.get("lead", 0), 1 << 48),
                tags=_texts(stored.get("tags", {})),
                video_tags=_texts(stored.get("video_tags", {})),
                chapters=tuple(
                    Chapter(_number(start, 1 << 40), _number(end, 1 << 40), _text(title))
                    for start, end, title in stored.get("chapters", ())
                ),
            )
        except (TypeError, ValueError, AttributeError, ArithmeticError):
            raise DamagedFile("the description of the source is malformed") from None


def _number(value: object, limit: int) -> int:
    if not isinstance(value, int) or not 0 <= value < limit:
        raise ValueError(value)
    return value


def _text(value: object) -> str:
    return str(value).encode(errors="replace").decode()  # JSON allows a lone surrogate.


def _texts(tags: dict[str, object]) -> dict[str, str]:
    return {_text(name): _text(text) for name, text in tags.items()}


def _ratio(numerator: object, denominator: object) -> Fraction:
    return 1 / Fraction(_number(denominator, _FRACTION_LIMIT), _number(numerator, _FRACTION_LIMIT))


class Source(ABC):
    """A picture or video that is open for reading. Its lists grow as frames are read."""

    info: MediaInfo

    def __init__(self) -> None:
        self.expected_frames: int | None = None  # a hint, for progress
        self.blobs: dict[str, bytes] = {}  # EXIF, attachments and the like, by name
        self.losses: list[str] = []  # what the frames, blobs and packets leave out
        self.damage: list[str] = []
        self.pages = 1  # how many pictures a still holds; read as a video, it gives them all
        self.unread: list[str] = []  # other footage that it holds, which `frames` never gives
        self.sound_tracks: list[int] = []  # which of the side tracks are sound
        self.has_muted_sound = False  # whether it tells players not to play a sound track
        self.crop: Crop | None = None  # of the upright frames, which are given whole
        self.cautions: list[str] = []  # how any public picture differs from what a player shows

    @abstractmethod
    def frames(self) -> Generator[Frame]:
        """Yields at least one frame, in order of time from 0, each with pixels of its own."""

    def read_presentation(self) -> None:
        """Sets `crop` and `cautions` from how the file tells a player to show it. Call it first."""
        return

    def open_side_tracks(self, *, public_sound: bool = False) -> None:
        """Adds to `blobs` what describes the sound and subtitles, and starts reading them."""
        return

    def side_packets(self, until: float | None) -> Iterable[bytes]:
        """The packets of those tracks not yet taken, up to a time in seconds or to the end."""
        return []

    def close(self) -> None:
        return


def note(notes: list[str], text: str) -> None:
    if text not in notes:
        notes.append(text)
