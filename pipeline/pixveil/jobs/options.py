"""How to protect, and what an output's name implies."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TypeVar

from pixveil import ciphers
from pixveil.errors import UsageError
from pixveil.format.header import CIPHER_NAMES, Mode
from pixveil.media.video.write import DEFAULT_QUALITY
from pixveil.regions.cover import Cover

VIDEO_SUFFIXES = (".mkv", ".mp4")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")
LOSSY_SUFFIXES = (".mp4", ".jpg", ".jpeg")

Choice = TypeVar("Choice", bound=StrEnum)


@dataclass(frozen=True)
class Options:
    """Everything about protecting but the keys and the detector. None takes the default."""

    mode: Mode | None = None
    cipher: str = "pipo-128"
    backend: str = "auto"
    cover: Cover | None = None
    quality: int | None = None
    cover_only: bool = False
    keep_sound: bool = False
    keep_metadata: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        known = [name for name in CIPHER_NAMES if name in ciphers.CIPHERS]
        if self.cipher not in known:
            raise UsageError(f"unknown cipher {self.cipher!r}", f"choose from {', '.join(known)}")
        ciphers.resolve_backend(self.backend)
        if self.quality is not None and not 1 <= self.quality <= 100:
            raise UsageError(f"quality {self.quality} is not between 1 and 100")
        if self.cover_only and self.mode not in (None, Mode.SEALED):
            raise UsageError(f"--cover-only encrypts nothing, so it has no {self.mode} mode")

    @property
    def public_quality(self) -> int:
        return self.quality or DEFAULT_QUALITY

    @property
    def infix(self) -> str:
        """Tells an output from the source beside it."""
        return "covered" if self.cover_only else "protected"

    def mode_for(self, target: Path | None) -> Mode:
        suffix = target.suffix.lower() if target else None
        if suffix not in (None, *VIDEO_SUFFIXES, *PICTURE_SUFFIXES):
            raise UsageError(
                f"cannot tell from the name {target} what to write",
                "end it in .mkv or .png (lossless), or in .mp4 or .jpg (sealed)",
            )
        implied = Mode.SEALED if self.cover_only or suffix in LOSSY_SUFFIXES else Mode.REGIONS
        mode = self.mode or implied
        if mode == Mode.REGIONS and self.backend == "cuda":
            raise UsageError(
                "the cuda backend has no FF1, which regions mode needs",
                "use --backend auto, or --mode frames or sealed",
            )
        if mode == Mode.SEALED and suffix == ".mkv":
            raise UsageError("a covered video is an MP4", "name the output .mp4")
        if mode != Mode.SEALED and suffix in LOSSY_SUFFIXES:
            raise UsageError(
                f"{suffix} is lossy, and would destroy the encrypted pixels of {mode} mode",
                "name the output .mkv or .png, or use --mode sealed",
            )
        if mode != Mode.SEALED and (self.cover or self.quality):
            raise UsageError(
                f"--cover and --quality do not apply to {mode} mode", "use --mode sealed"
            )
        return mode


def default_suffix(mode: Mode, *, video: bool) -> str:
    if mode == Mode.SEALED:
        return ".mp4" if video else ".jpg"
    return ".mkv" if video else ".png"


def choose(kind: type[Choice], name: str | None) -> Choice | None:
    try:
        return None if name is None else kind(name)
    except ValueError:
        what = kind.__name__.lower()
        raise UsageError(f"unknown {what} {name!r}", f"choose from {', '.join(kind)}") from None
