"""The most that pixveil reads or writes. Each is far above real use; docs/format.md lists them."""

from pixveil.errors import LimitExceeded

SIDE = 65_500  # pixels; the most that a JPEG encoder takes
PICTURE_PIXELS = 1 << 28
VIDEO_SIDE = 16_384  # pixels; the most that H.264 takes
VIDEO_PIXELS = 1 << 26
KEY_SLOTS = 256
SLOT_BYTES = 4_000
SHARES = 56  # that one holder of a quorum has; with a post-quantum key they still fit a slot
RECORD_BYTES = 64 << 20
SEALED_ITEM_BYTES = 1 << 20  # a header, or a record of a sealed file
REGIONS = 4_096  # in one frame
LABEL_BYTES = 63
NAL_UNITS = 1_024  # in one picture of a stream
STREAM_SPANS = 1_024  # streams, or separate runs of groups, in one file
TRACK = (1 << 31) - 1  # the highest track number


def check_size(width: int, height: int, *, video: bool) -> None:
    side, pixels = (VIDEO_SIDE, VIDEO_PIXELS) if video else (SIDE, PICTURE_PIXELS)
    if max(width, height) > side or width * height > pixels:
        raise LimitExceeded(
            f"a {'video' if video else 'picture'} of {width}x{height} is too large",
            f"the limits are {side:,} pixels a side and {pixels:,} in all",
        )


def check_count(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise LimitExceeded(f"{count:,} {what} are more than the limit of {limit:,}")


def check_regions(count: int, frame_index: int) -> None:
    check_count(count, REGIONS, f"regions in frame {frame_index + 1}")
