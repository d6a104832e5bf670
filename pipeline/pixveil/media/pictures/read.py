"""Reads a picture as one upright frame, or an animation or a set of pages as a video."""

from collections.abc import Generator
from contextlib import suppress
from fractions import Fraction
from itertools import dropwhile
from typing import BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from pixveil import limits
from pixveil.errors import BadInput
from pixveil.frame import Frame, Layout, Pixels
from pixveil.media.containers import jpeg, png
from pixveil.media.info import MediaInfo, Source, note
from pixveil.media.orientation import Orientation
from pixveil.media.pictures import exif, icc, payloads, pillow

_FORMATS: tuple[str, ...] = (
    "JPEG",
    "PNG",
    "GIF",
    "TIFF",
    "WEBP",
    "BMP",
    "AVIF",
    "JPEG2000",
    "PPM",
    "HEIF",
)
_FORMATS += ("ICO", "PCX", "QOI", "DDS", "PSD", "SGI")
# For these, IMREAD_UNCHANGED gives every channel and bit, and applies no orientation.
_OPENCV_FORMATS = {"JPEG", "MPO", "PNG", "WEBP", "BMP", "JPEG2000", "PPM"}
_HEIC_BRANDS = {b"heic", b"heix", b"heim", b"heis", b"hevc", b"mif1", b"msf1"}
_ANIMATIONS = {"GIF", "PNG", "WEBP", "AVIF"}
_USUAL_GAMMA = 1 / 2.2  # A PNG that states another is warned of.
_PAGE_MS = 1000  # how long a page shows that states no duration
_P3_PRIMARIES = 12  # of ITU-T H.273, as are the PQ and HLG curves
_HDR_CURVES = 16, 18
_BITS_PER_SAMPLE = ExifTags.Base.BitsPerSample
_DECODE_ERRORS = (*exif.ERRORS, EOFError, IndexError, RuntimeError, AssertionError)
_TEXT_CHUNKS = {b"tEXt", b"zTXt", b"iTXt", b"eXIf"}


def identify(file: BinaryIO) -> Image.Image | None:
    """Opens `file` lazily if its content is a picture, whatever its name."""
    start = file.read(12)
    is_heic = start[4:8] == b"ftyp" and start[8:] in _HEIC_BRANDS
    if is_heic:
        with suppress(ImportError):
            import pillow_heif

            pillow_heif.register_heif_opener()
    Image.init()
    try:
        with pillow.settings():
            return Image.open(file, formats=[name for name in _FORMATS if name in Image.OPEN])
    except UnidentifiedImageError:
        if is_heic and "HEIF" not in Image.OPEN:
            raise BadInput("HEIC needs an extra", "pip install 'pixveil[heic]'") from None
        return None
    except _DECODE_ERRORS:
        raise BadInput("the start of the picture is damaged") from None


def is_animation(image: Image.Image) -> bool:
    with suppress(*_DECODE_ERRORS), pillow.settings():
        return image.format in _ANIMATIONS and getattr(image, "is_animated", False)
    return False


class PictureSource(Source):
    """With `video`, every page is a frame; otherwise only the first is read."""

    def __init__(self, file: BinaryIO, image: Image.Image, *, video: bool) -> None:
        super().__init__()
        self._file, self._image = file, image
        limits.check_size(*image.size, video=video)
        self.pages = 1 if image.format == "PSD" else self._count_pages()  # Its frames are layers.
        if image.format == "PNG":
            self._read_late_metadata()
        blobs = exif.blobs_of(image)
        if _is_coded_as_p3(image):
            blobs.setdefault("icc", icc.DISPLAY_P3)
        self.blobs = {} if video else blobs
        # Pillow turns a HEIC or TIFF by itself, and then forgets the tag.
        turn = Orientation.from_exif(image.info.get("original_orientation"))
        self._turned = any(turn) or any(self._orientation())
        self.normalised = image.mode in ("I", "F") and image.format != "PPM"
        """Whether the samples were scaled by their extremes, which may lie in a person."""
        self._first = self._read_first(video)
        height, width, _ = self._first.shape
        rate = Fraction(1000, self._duration_ms())
        tags = {"Comment": _text(image.info["comment"])} if "comment" in image.info else {}
        if image.format == "PNG":
            tags |= {
                str(k): v for k, v in image.info.items() if isinstance(v, str) and "XML" not in k
            }
        self.info = MediaInfo(width, height, Layout.of(self._first), video, rate=rate, tags=tags)
        self.expected_frames = self.pages if video else 1
        if image.mode in ("CMYK", "F", "I", "LAB") and image.format != "PPM":
            self.losses.append(f"its {image.mode} samples (they are converted)")
        if image.format in ("JPEG", "MPO"):
            self.losses += payloads.in_jpeg(getattr(image, "applist", []))
        elif image.format in ("HEIF", "AVIF"):
            self.losses += payloads.in_heif(self._rewound().read(), animated=self.pages > 1)
        if "photoshop" in image.info:
            self.losses.append("its IPTC and Photoshop fields")
        if abs(image.info.get("gamma", _USUAL_GAMMA) - _USUAL_GAMMA) > 0.01:
            self.losses.append("its gamma")
        if video and blobs:
            self.losses.append("its EXIF and colour profile")
        if not video and self.pages > 1:
            self.losses.append(f"{self.pages - 1} of its {self.pages} pictures")

    def frames(self) -> Generator[Frame]:
        time, pixels = 0, self._first
        for index in range(self.pages if self.info.video else 1):
            if index:
                try:
                    pixels = self._conformed(self._read_page(index))
                except _DECODE_ERRORS as error:
                    if isinstance(error, BadInput):
                        raise
                    note(self.damage, f"picture {index + 1} and those after it do not decode")
                    return
            duration = self._duration_ms() if self.info.video else 0
            yield Frame(pixels, index, time, duration, self.info.time_base, turned=self._turned)
            time += duration

    def close(self) -> None:
        self._file.close()

    def _count_pages(self) -> int:
        try:
            with pillow.settings():
                return int(getattr(self._image, "n_frames", 1))
        except _DECODE_ERRORS:
            # Reading stops at the damage, and says so.
            pages = self._image.tell() + 2
            self._image = identify(self._rewound()) or self._image
            return pages

    def _read_late_metadata(self) -> None:
        """Pillow sees what follows a PNG's pixels only by decoding them, which costs time."""
        kinds = [kind for kind, _ in png.chunks(self._rewound().read())]
        if _TEXT_CHUNKS.intersection(dropwhile(lambda kind: kind != b"IDAT", kinds)):
            with suppress(*_DECODE_ERRORS), pillow.settings():
                self._image.load()

    def _duration_ms(self) -> int:
        """Browsers and FFmpeg show a frame of under 20 ms for 100."""
        duration = round(self._image.info.get("duration", _PAGE_MS))
        return duration if duration >= 20 or (duration and self._image.format != "GIF") else 100

    def _rewound(self) -> BinaryIO:
        self._file.seek(0)
        return self._file

    def _read_first(self, video: bool) -> Pixels:
        image = self._image
        with pillow.settings():
            bits = image.getexif().get(_BITS_PER_SAMPLE, 8) if image.format == "TIFF" else 8
        deep_tiff = np.max(bits) == 16
        plain = image.format in _OPENCV_FORMATS and image.mode != "CMYK"
        if (plain or deep_tiff) and not (video and self.pages > 1):
            data = self._rewound().read()
            if self._is_whole(data) and (pixels := decode(data)) is not None:
                # OpenCV turns a TIFF upright by itself.
                return pixels if deep_tiff else self._orientation().apply(pixels)
        elif deep_tiff and image.mode.startswith("RGB"):
            self.losses.append("the low 8 of its 16 bits")
        if image.info.get("bit_depth", 8) > 8:
            self.losses.append(f"the low bits of its {image.info['bit_depth']}-bit samples")
        try:
            return self._read_page(0)
        except _DECODE_ERRORS:
            raise BadInput("the picture cannot be decoded") from None

    def _is_whole(self, data: bytes) -> bool:
        """Notes what follows the picture. OpenCV would pass over a cut in silence."""
        length: int | None = len(data)
        if data.startswith(jpeg.SIGNATURE):
            length = jpeg.picture_length(data)
        elif data.startswith(png.SIGNATURE):
            length = at + len(png.END) if (at := data.find(png.END)) >= 0 else None
        if length is None:
            note(self.damage, "it is cut short")
        elif self.pages == 1 and data[length:].strip(b"\0\xff"):
            self.losses.append(f"{len(data) - length:,} bytes after the picture (such as a clip)")
            if not jpeg.is_marked(data):  # What follows a sealed JPEG is ciphertext.
                self.unread.append("what follows the picture, which may be a clip")
        return length is not None

    def _orientation(self) -> Orientation:
        if self._image.format == "PNG" and not {"exif", "xmp"} & set(self._image.info):
            return Orientation()  # Asking would decode it.
        with suppress(*_DECODE_ERRORS), pillow.settings():
            return Orientation.from_exif(self._image.getexif().get(ExifTags.Base.Orientation))
        return Orientation()

    def _read_page(self, index: int) -> Pixels:
        try:
            self._load(index, truncated=False)
        except OSError:
            note(self.damage, "it is cut short" if self.damage else "it decodes only in part")
            self._image = identify(self._rewound()) or self._image
            self._load(index, truncated=True)
        return self._orientation().apply(_to_pixels(self._image))

    def _load(self, index: int, *, truncated: bool) -> None:
        with pillow.settings(truncated=truncated):
            if self.pages > 1:
                self._image.seek(index)
            limits.check_size(*self._image.size, video=index > 0)
            self._image.load()

    def _conformed(self, pixels: Pixels) -> Pixels:
        """A later page, in the size and layout of the first."""
        info = self.info
        if Layout.of(pixels) != info.layout:
            if pixels.shape[2] > info.layout.channels or pixels.itemsize > self._first.itemsize:
                note(self.losses, "changes of sample format (pages take that of the first)")
            bgr = Frame(pixels).bgr()
            if info.layout.channels != 3:
                code = cv2.COLOR_BGR2GRAY if info.layout.channels == 1 else cv2.COLOR_BGR2BGRA
                bgr = np.asarray(cv2.cvtColor(bgr, code))
            pixels = bgr.astype(info.layout.dtype) * (1 if self._first.itemsize == 1 else 257)
        if pixels.shape[:2] != (info.height, info.width):
            note(self.losses, "changes of size (pages are scaled to the first)")
            pixels = cv2.resize(pixels, (info.width, info.height), interpolation=cv2.INTER_AREA)
        return pixels.reshape(self._first.shape)


def decode(data: bytes) -> Pixels | None:
    """The stored samples, by OpenCV; None if it cannot give them."""
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error:
        return None
    if pixels is None or pixels.dtype not in (np.uint8, np.uint16):
        return None
    pixels = pixels.reshape(*pixels.shape[:2], -1)
    return None if pixels.shape[2] == 2 else pixels


@pillow.settings()
def _to_pixels(image: Image.Image) -> Pixels:
    if image.mode.startswith("I;16"):
        return np.array(image, np.uint16)[..., None]
    if image.mode in ("I", "F"):
        samples = np.nan_to_num(np.asarray(image, np.float64), posinf=0, neginf=0)
        samples -= samples.min()
        return (samples * (65535 / (samples.max() or 1))).astype(np.uint16)[..., None]
    if image.has_transparency_data:
        return cv2.cvtColor(np.asarray(image.convert("RGBA")), cv2.COLOR_RGBA2BGRA)
    if image.mode in ("1", "L"):
        return np.array(image.convert("L"))[..., None]
    return cv2.cvtColor(np.asarray(image.convert("RGB")), cv2.COLOR_RGB2BGR)


def _is_coded_as_p3(image: Image.Image) -> bool:
    """A HEIC may name its colours by code points in place of a profile."""
    codes = image.info.get("nclx_profile") or {}
    wide = codes.get("color_primaries") == _P3_PRIMARIES
    return wide and codes.get("transfer_characteristics") not in _HDR_CURVES


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
