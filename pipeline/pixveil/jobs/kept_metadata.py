"""What, beside pixels, is in the public part: what a user asks for, and how to show it."""

from pixveil.jobs.options import Options
from pixveil.jobs.summary import Summary
from pixveil.media.info import Source
from pixveil.media.pictures import exif, icc, panorama
from pixveil.media.video import side_streams
from pixveil.storage.writer import PublicMetadata


def public_part(source: Source, options: Options, summary: Summary) -> PublicMetadata:
    names = {name.lower() for name in options.keep_metadata}
    tags = {name: text for name, text in source.info.tags.items() if name.lower() in names}
    offered = list(source.info.tags)
    blobs = {}
    if sound_tracks := (source.sound_tracks if options.keep_sound else []):
        blobs[side_streams.TEMPLATE] = source.blobs[side_streams.TEMPLATE]
    if "icc" in source.blobs:
        offered.append("ICC")
        if "icc" in names:
            blobs["icc"] = source.blobs["icc"]
    if names and "exif" in source.blobs:
        offered += exif.field_names(source.blobs["exif"])
        if chosen := exif.only(source.blobs["exif"], names):
            blobs["exif"] = chosen
    if projection := panorama.projection(source.blobs.get("xmp", b""), headings="gpano" in names):
        offered.append("GPano")
        blobs["xmp"] = projection
    profile = None if "icc" in blobs else icc.needed(source.blobs, source.info.layout.channels)
    if absent := sorted(names - {name.lower() for name in offered}):
        summary.warn(f"it has no field {', '.join(absent)}; it has {', '.join(offered) or 'none'}")
    return PublicMetadata(blobs, tags, sound_tracks, profile)
