"""Writes a covered picture or video that plays anywhere: the public part of a sealed file."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from pixveil.frame import Frame, Region
from pixveil.media.pictures import depth
from pixveil.media.pictures import write as stills
from pixveil.media.video.encode import Coding
from pixveil.media.video.write import VideoWriter
from pixveil.regions.cover import apply_cover, cover_frame
from pixveil.storage import id_tags
from pixveil.storage.writer import FrameWriter, WritePlan
from pixveil.system.atomic import Output


@contextmanager
def open_covered(output: Output, plan: WritePlan, file_id: bytes = b"") -> Iterator[FrameWriter]:
    """On its own, with no `file_id`, this is a `--cover-only` copy."""
    if not plan.info.video:
        yield _CoveredPicture(output, plan)
        return
    named = id_tags.for_sealed(file_id) if file_id else {}
    with VideoWriter(
        output.path,
        "mp4",
        plan.info,
        Coding.QUICK if plan.quick else Coding.PLAYABLE,
        extras=replace(plan.public.as_extras(), video_tags=named),
        quality=plan.quality,
        crop=plan.crop,
        hardware=plan.encoder,
    ) as video:
        yield _CoveredVideo(video, plan)
    for loss in video.left_out:
        plan.warn(f"the public video cannot hold {loss}")


@dataclass
class _CoveredPicture:
    output: Output
    plan: WritePlan

    def write(self, frame: Frame, regions: Sequence[Region]) -> None:
        plan, public = self.plan, self.plan.public
        band = depth.narrow_band(frame.pixels, regions, always=plan.normalised)
        if band and not (plan.original or plan.normalised):
            plan.warn(
                f"the copy shows the 16-bit samples from {band[0]:.0f} to {band[1]:.0f} "
                "as black to white, and does not keep their values"
            )
        pixels = depth.stretched(frame.pixels, band)
        apply_cover(pixels, regions, plan.cover)  # After the stretch, which would turn it white.
        picture = stills.encode_for_viewing(
            plan.suffix, pixels, public.profile, public.blobs, public.tags, plan.quality
        )
        self.output.file.write(picture)

    def write_side(self, packets: Iterable[bytes]) -> None:
        """A picture has none."""


@dataclass
class _CoveredVideo:
    video: VideoWriter
    plan: WritePlan

    def write(self, frame: Frame, regions: Sequence[Region]) -> None:
        cover_frame(frame, regions, self.plan.cover)
        self.video.write(frame)

    def write_side(self, packets: Iterable[bytes]) -> None:
        self.video.write_side(packets)
