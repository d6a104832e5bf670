"""Tries what a site file names: its models, its cameras and its folder."""

from collections.abc import Sequence
from contextlib import closing

import av

from pixveil.errors import BackendUnavailable, OutputError, PixveilError, UsageError
from pixveil.live import worker
from pixveil.live.connection import reason_for
from pixveil.live.site import Site, SiteCamera
from pixveil.media.camera.read import VIDEO, Camera
from pixveil.system.files import try_writing_in
from pixveil.system.processes import Child


def check_detectors(site: Site, cameras: Sequence[SiteCamera]) -> None:
    """In a child, so that the service holds no model, and outlives one that crashes."""
    names = {c.plan.detection: c.name for c in reversed(cameras) if c.plan.detection}
    if not names:
        return
    with closing(Child(worker.try_detectors, list(names))) as child:
        for name in names.values():
            try:
                error = child.pipe.recv()
            except (EOFError, OSError):
                error = PixveilError(f"loading it ended the process ({child.close()})")
            if isinstance(error, BackendUnavailable):
                raise site.mistake(name, "device", error)
            if error:
                key = "classes" if isinstance(error, UsageError) else "model"
                raise site.mistake(name, key, error)


def check_folder(site: Site) -> None:
    """Makes nothing that stays."""
    for folder in (camera.folder.absolute() for camera in site.enabled):
        try:
            try_writing_in(folder)
        except OSError as error:
            cause = OutputError(f"cannot write {folder}: {error.strerror}")
            raise UsageError(f"{site.file.where(('folder',))}: {cause}") from None


def try_camera(camera: SiteCamera) -> str | PixveilError:
    """What it sends, or why it does not."""
    settings = camera.plan.settings
    av.logging.set_level(None)  # FFmpeg's log quotes addresses and login headers.
    try:
        with closing(Camera(settings.source, settings.timeout, settings.transport)) as source:
            info, codec = source.info, source.streams[VIDEO].codec_context.name
            sound = ", with sound" if len(source.streams) > 1 else ""
    except Exception as error:
        return PixveilError(f"cannot open {settings.source}: {reason_for(error)}")
    return f"{codec}, {info.width}x{info.height}, {float(info.rate):.3g} frames a second{sound}"
