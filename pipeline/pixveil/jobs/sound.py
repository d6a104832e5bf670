"""Applies the muted spans of a regions document to the sound that others will hear."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from pixveil.errors import BadInput
from pixveil.media.info import Source
from pixveil.media.video.muting import Mute, MutedSound, Sound
from pixveil.media.video.side_streams import TEMPLATE
from pixveil.regions.document import BLEEP, Clip
from pixveil.storage.modes import StorageMode, reader_for
from pixveil.storage.reader import ModeReader
from pixveil.storage.writer import WritePlan

SidePackets = Callable[[float | None], Iterable[bytes]]
"""As `Source.side_packets`."""


def mutes_of(clip: Clip | None) -> list[Mute]:
    return [Mute(s.start, s.end, s.kind == BLEEP) for s in clip.muted] if clip else []


def muted_in_public(
    source: Source, plan: WritePlan, mutes: list[Mute], mode: StorageMode
) -> tuple[WritePlan, SidePackets]:
    """Key holders keep the whole sound: in the original, or in tracks beside the muted ones."""
    if not (mutes and plan.public.sound_tracks):
        return plan, source.side_packets
    keeps_original = mode.keeps_original
    muted = MutedSound(Sound(source.blobs[TEMPLATE], ()), mutes, beside=not keeps_original)
    if not muted.numbers:
        raise BadInput("its sound does not decode, so it cannot be muted", "drop --keep-sound")

    def packets(until: float | None) -> Iterator[bytes]:
        for packet in source.side_packets(until):
            if not keeps_original:
                yield packet
            yield from muted.convert(packet)
        if until is None:
            yield from muted.convert(None)
            muted.close()
            for loss in muted.left_out:
                plan.warn(f"the public video leaves out {loss}")

    template = {TEMPLATE: muted.template}
    public = replace(
        plan.public,
        blobs=plan.public.blobs | template,
        sound_tracks=list(muted.numbers.values()),
        muted_tracks=[] if keeps_original else plan.public.sound_tracks,
    )
    blobs = plan.blobs if keeps_original or mode.keeps_packets else plan.blobs | template
    return replace(plan, public=public, blobs=blobs), packets


@contextmanager
def disclosed_sound(
    reader: ModeReader, mutes: list[Mute] | None, start: float
) -> Iterator[MutedSound | None]:
    """The sound from `start` seconds on. None if the file has none, or `mutes` is None."""
    with ExitStack() as cleanup:
        # A reader serves one thread, and the frames have theirs.
        own = cleanup.enter_context(closing(reader_for(reader.path, reader.key)))
        if mutes is None or (sound := cleanup.enter_context(own.sound())) is None:
            yield None
        else:
            muted = cleanup.enter_context(closing(MutedSound(sound, mutes, start=start)))
            yield muted if muted.numbers else None
