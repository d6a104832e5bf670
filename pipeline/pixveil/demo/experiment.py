"""Encrypts one picture in each mode, under a key that is made for the run and thrown away."""

import secrets
from dataclasses import dataclass
from enum import Enum

import cv2
import numpy as np

from pixveil import ciphers
from pixveil.demo.measures import Measures, measure
from pixveil.demo.pictures import Picture, second_message
from pixveil.errors import PixveilError
from pixveil.format import pixels as veiling
from pixveil.format.filekey import FileKey
from pixveil.format.header import Core, Mode
from pixveil.frame import Frame, Layout, Pixels, Region
from pixveil.media.pictures.write import encode_png

PREVIEW_SIDE = 512  # Pixels. A larger picture is shrunk for display.
HEADLINE = "One cipher, one picture: the mode decides what shows"
FOOTNOTE = (
    "Histograms count byte values, on a square-root scale. Noise has an entropy near 8, a "
    "correlation near 0 and no repeated block. Passing these tests does not prove a mode secure."
)


class Tone(Enum):
    """The colour of a verdict."""

    PLAIN = "#5b6573"
    LEAKS = "#c2362b"
    HIDES = "#17784d"


class Step(Enum):
    """A panel's title, verdict and explanation."""

    ORIGINAL = "Original", "plaintext", Tone.PLAIN, "The picture's own bytes, taken row after row."
    ECB = (
        "ECB",
        "leaks repeats",
        Tone.LEAKS,
        "Equal blocks encrypt alike, so flat areas keep their shape.",
    )
    CTR = (
        "CTR",
        "hides everything",
        Tone.HIDES,
        "Each block gets its own counter. This is frames mode.",
    )
    REUSED = (
        "CTR, counter reused",
        "leaks both pictures",
        Tone.LEAKS,
        "XOR of two ciphertexts: their keystream cancels.",
    )
    FF1 = (
        "FF1 on regions",
        "hides the region",
        Tone.HIDES,
        "This is regions mode. Figures are for the region alone.",
    )
    DECRYPTED = (
        "Decrypted",
        "loses nothing",
        Tone.PLAIN,
        "With the key, CTR and FF1 both give every byte back.",
    )

    def __init__(self, title: str, verdict: str, tone: Tone, explanation: str) -> None:
        self.title, self.verdict, self.tone, self.explanation = title, verdict, tone, explanation


@dataclass(frozen=True)
class Panel:
    step: Step
    preview: Pixels  # 8-bit BGR, at most PREVIEW_SIDE a side
    measures: Measures
    noisy: bool  # Averaging would turn it grey, so it is scaled by picking pixels.
    remark: str = ""


@dataclass(frozen=True)
class Result:
    picture: Picture
    panels: list[Panel]
    ecb_png: bytes
    ctr_png: bytes


def subtitle(cipher: str) -> str:
    bits = 8 * ciphers.CIPHERS[cipher].block_size
    return f"{cipher.upper()} encrypts blocks of {bits} bits. A mode says how to apply it to more."


def run(picture: Picture, cipher: str) -> Result:
    """Keeps only previews of the stages, since a picture may be huge."""
    info, plain = ciphers.CIPHERS[cipher], picture.pixels
    block = ciphers.BlockCipher(cipher, secrets.token_bytes(info.key_size))
    iv = secrets.token_bytes(info.block_size)
    panels: list[Panel] = []

    def show(step: Step, pixels: Pixels, within: Region | None = None, remark: str = "") -> Pixels:
        measures = measure(pixels[within.window] if within else pixels, info.block_size)
        noisy = step in (Step.ECB, Step.CTR, Step.FF1)
        preview = _preview(pixels, noisy=noisy, opaque=step in (Step.ECB, Step.CTR))
        panels.append(Panel(step, preview, measures, noisy, remark))
        return pixels

    def ctr(pixels: Pixels) -> Pixels:
        return block.ctr(iv, pixels.data.cast("B"), np.empty_like(pixels))

    show(Step.ORIGINAL, plain)
    ecb_png = encode_png(show(Step.ECB, _ecb(block, plain, info.block_size)), {}, {})
    noise = show(Step.CTR, ctr(plain))
    show(Step.REUSED, noise ^ ctr(second_message(plain)))

    height, width, _ = plain.shape
    key = FileKey.generate(Core(Mode.REGIONS, cipher, Layout.of(plain), False, width, height))
    fits = plain.nbytes >= veiling.MIN_BYTES
    regions = veiling.encryptable([picture.region], plain) if fits else []
    veiled = plain.copy()
    veiling.encrypt(key, 0, veiled, regions)
    show(Step.FF1, veiled, next(iter(regions), None), "" if fits else "too small for FF1")
    veiling.decrypt(key, 0, veiled, regions)
    if not (np.array_equal(veiled, plain) and np.array_equal(ctr(noise), plain)):
        raise PixveilError(f"{cipher} did not decrypt what it encrypted")
    show(Step.DECRYPTED, veiled)
    return Result(picture, panels, ecb_png, encode_png(noise, {}, {}))


def scaled(pixels: Pixels, side: int, *, noisy: bool) -> Pixels:
    """Fits a picture into a square."""
    scale = side / max(pixels.shape[:2])
    width, height = (max(1, round(length * scale)) for length in pixels.shape[1::-1])
    method = cv2.INTER_NEAREST_EXACT if noisy or scale > 1 else cv2.INTER_AREA
    return cv2.resize(pixels, (width, height), interpolation=method).reshape(height, width, -1)


def _ecb(block: ciphers.BlockCipher, plain: Pixels, block_size: int) -> Pixels:
    """A last, short block is filled with zeros, and its ciphertext cut to fit the picture."""
    data = block.encrypt_ecb(plain.tobytes() + bytes(-plain.nbytes % block_size))
    return np.frombuffer(data, plain.dtype, plain.size).reshape(plain.shape)


def _preview(pixels: Pixels, *, noisy: bool, opaque: bool) -> Pixels:
    small = scaled(pixels, PREVIEW_SIDE, noisy=noisy)
    if small.itemsize == 2:
        small = (small >> 8).astype(np.uint8)
    if small.shape[2] == 4 and not opaque:
        opacity = small[..., 3:] / 255
        small = (small[..., :3] * opacity + 224 * (1 - opacity)).round().astype(np.uint8)
    return Frame(small[..., :3]).bgr()
