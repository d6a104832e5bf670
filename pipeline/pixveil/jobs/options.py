"""How to protect, and what an output's name implies."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, TypeVar

from pixveil import ciphers
from pixveil.errors import UsageError
from pixveil.format import aes
from pixveil.format.filekey import FileKey
from pixveil.format.header import CIPHER_NAMES, Core, Header, Mode
from pixveil.format.stream import Keep
from pixveil.keys.signing import Signer, SignerSource, load_signer
from pixveil.media.pictures.write import PLAIN_SUFFIXES
from pixveil.media.video import hardware
from pixveil.media.video.encode import DEFAULT_QUALITY
from pixveil.regions.cover import Cover
from pixveil.storage.modes import MODES, StorageMode
from pixveil.storage.stream.settings import CODECS, parse_bitrate
from pixveil.storage.stream.settings import QUALITY as STREAM_QUALITY
from pixveil.system.textfile import split_names

Choice = TypeVar("Choice", bound=StrEnum)


@dataclass(frozen=True)
class Options:
    """Everything about protecting but the recipients and the detector. None takes the default.

    Batch ledgers hash these names: never rename one, and let a new one default to None.
    """

    mode: Mode | None = None
    cipher: str = "pipo-128"
    backend: str = "auto"
    cover: Cover | None = None
    quality: int | None = None
    cover_only: bool = False
    keep_sound: bool = False
    keep_metadata: tuple[str, ...] = ()
    keep: Keep | None = None
    codec: str | None = None
    pad_to: int | None = None  # bits a second
    quorum: int | None = None
    sign: Signer | None = None
    decoder: str | None = None
    encoder: str | None = None

    def __post_init__(self) -> None:
        known = [name for name in CIPHER_NAMES if name in (*ciphers.CIPHERS, aes.CIPHER.name)]
        if self.cipher not in known:
            raise UsageError(f"unknown cipher {self.cipher!r}", f"choose from {', '.join(known)}")
        if self.cipher == aes.CIPHER.name and self.backend != "auto":
            raise UsageError("aes-256 comes from OpenSSL, and takes no --backend")
        ciphers.resolve_backend(self.backend)
        hardware.check_names(self.decoder, self.encoder)
        if self.quality is not None and not 1 <= self.quality <= 100:
            raise UsageError(f"quality {self.quality} is not between 1 and 100")
        if self.codec not in (None, *CODECS):
            raise UsageError(f"unknown codec {self.codec!r}", f"choose from {', '.join(CODECS)}")
        if self.cover_only and self.mode and not MODES[self.mode].keeps_original:
            raise UsageError(f"--cover-only encrypts nothing, so it has no {self.mode} mode")
        if self.cover_only and (self.sign or self.quorum is not None):
            raise UsageError(
                "a --cover-only copy has no encrypted part, so it takes no --sign or --quorum",
                "to sign any file, use: ssh-keygen -Y sign",
            )

    @classmethod
    def parse(
        cls,
        *,
        mode: str | None,
        cover: str | None = None,
        keep: str | None = None,
        pad_to: str | int | None = None,
        keep_metadata: str | Iterable[str] = (),
        sign: SignerSource | None = None,
        **others: Any,
    ) -> "Options":
        """From the words that a user gives, on the command line or in Python."""
        return cls(
            mode=_choose(Mode, mode),
            cover=_choose(Cover, cover),
            keep=_choose(Keep, keep),
            pad_to=None if pad_to is None else parse_bitrate(pad_to),
            keep_metadata=split_names(keep_metadata),
            sign=load_signer(sign),
            **others,
        )

    @property
    def public_quality(self) -> int:
        return self.quality or DEFAULT_QUALITY

    def quality_in(self, mode: StorageMode) -> int:
        if mode.keeps_packets:
            return self.quality or STREAM_QUALITY
        return self.public_quality

    @property
    def infix(self) -> str:
        """Tells an output from the source beside it."""
        return "covered" if self.cover_only else "protected"

    def new_key(self, recipients: Sequence[str], core: Core) -> tuple[FileKey, Header]:
        key = FileKey.generate(core, self.backend, self.sign)
        return key, key.header(recipients, quorum=self.quorum)

    def suffix_for(self, source: Path, *, video: bool) -> str:
        """That of a source's output in a batch. A picture keeps its own where the mode allows."""
        mode = self.mode_for(None)
        able = mode.picture_suffixes + (PLAIN_SUFFIXES if self.cover_only else ())
        if mode.covers and not video and source.suffix.lower() in able:
            return source.suffix
        return mode.default_suffix(video=video)

    def mode_for(self, target: Path | None) -> StorageMode:
        """The mode that was asked for, or else the first that can write `target`."""
        suffix = target.suffix.lower() if target else None
        if self.cover_only and suffix in PLAIN_SUFFIXES:
            suffix = ".png"  # What can write one can write these.
        able = [mode for mode in MODES.values() if suffix in (None, *mode.suffixes)]
        if not able:
            raise UsageError(
                f"cannot tell from the name {target} what to write",
                "end it in .mkv or .png (lossless), or in .mp4 or .jpg (sealed)",
            )
        if self.mode:
            mode = MODES[self.mode]
        elif self.cover_only:
            mode = next(mode for mode in (*able, *MODES.values()) if mode.keeps_original)
        else:
            mode = able[0]
        if mode.encrypts_regions and self.cipher == aes.CIPHER.name:
            raise UsageError(
                f"aes-256 has no fast FF1 here, which {mode.name} mode needs",
                "use --mode sealed, stream or frames; or --cipher lea-256",
            )
        if mode not in able and mode.keeps_packets:
            raise UsageError(f"{mode.name} mode writes video", "name the output .mp4, .mkv or .ts")
        if (self.keep or self.codec or self.pad_to) and not mode.keeps_packets:
            raise UsageError(
                f"--keep, --codec and --pad-to do not apply to {mode.name} mode",
                "use --mode stream",
            )
        if mode not in able and mode.covers:
            raise UsageError("a covered video is an MP4", "name the output .mp4")
        if mode not in able:
            raise UsageError(
                f"{suffix} is lossy, and would destroy the encrypted pixels of {mode.name} mode",
                "name the output .mkv or .png, or use --mode sealed",
            )
        if (self.cover or self.quality) and not mode.covers:
            raise UsageError(
                f"--cover and --quality do not apply to {mode.name} mode", "use --mode sealed"
            )
        if (self.decoder or self.encoder) and not mode.keeps_original:
            raise UsageError(
                f"--decoder and --encoder do not apply to {mode.name} mode", "use --mode sealed"
            )
        return mode


def _choose(kind: type[Choice], name: str | None) -> Choice | None:
    try:
        return None if name is None else kind(name)
    except ValueError:
        what = kind.__name__.lower()
        raise UsageError(f"unknown {what} {name!r}", f"choose from {', '.join(kind)}") from None
