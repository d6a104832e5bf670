"""The `record` command."""

import logging
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pixveil.cli import arguments, console, signals
from pixveil.errors import UsageError

log = logging.getLogger("pixveil")

if TYPE_CHECKING:
    from pixveil.live.segment import Counts
    from pixveil.media.camera.tls import Trust


def _camera(metavar: str, description: str) -> Any:
    return typer.Option(metavar=metavar, help=description, rich_help_panel="The camera")


def _public(metavar: str, description: str, **more: Any) -> Any:
    return typer.Option(
        metavar=metavar, help=description, rich_help_panel="What anyone sees", **more
    )


def record(
    context: typer.Context,
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            envvar="PIXVEIL_CAMERA",
            help="rtsp://..., http://... or a webcam's number. The login can come from "
            "PIXVEIL_CAMERA_USER and PIXVEIL_CAMERA_PASSWORD.",
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            help="This camera's own folder. A stream that is published needs none.",
        ),
    ] = None,
    recipient: arguments.Recipients = None,
    quorum: arguments.Quorum = None,
    sign: arguments.Sign = None,
    segment: Annotated[
        float,
        typer.Option(metavar="SECONDS", help="A segment ends at the next keyframe after this."),
    ] = 300,
    duration: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop after this. Default: never.")
    ] = None,
    mode: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="sealed; or stream, which also publishes the original, encrypted."
        ),
    ] = "sealed",
    timeout: Annotated[float, _camera("SECONDS", "Reconnect after so long a silence.")] = 10,
    transport: Annotated[str, _camera("NAME", "For RTSP: tcp or udp.")] = "tcp",
    tls_ca: Annotated[
        Path | None, _camera("FILE", "Accept only this certificate, or one that it signed (PEM).")
    ] = None,
    tls_name: Annotated[
        str | None, _camera("NAME", "The name in its certificate. Default: the address's host.")
    ] = None,
    publish: Annotated[
        str | None,
        _public("ADDRESS", "Also send the covered stream to rtsp://...", envvar="PIXVEIL_PUBLISH"),
    ] = None,
    publish_tls_ca: Annotated[Path | None, _public("FILE", "As --tls-ca, for --publish.")] = None,
    publish_tls_name: Annotated[
        str | None, _public("NAME", "As --tls-name, for --publish.")
    ] = None,
    cover: Annotated[
        str | None,
        _public("NAME", "fill (default), or blur or mosaic, which can be partly undone."),
    ] = None,
    cover_all: Annotated[
        bool,
        typer.Option(
            "--cover-all",
            help="A blank picture; needs no model.",
            rich_help_panel="What anyone sees",
        ),
    ] = False,
    quality: Annotated[int | None, _public("1-100", "By default 80, or 74 for a stream.")] = None,
    model: arguments.Model = None,
    classes: arguments.Classes = "person",
    preset: arguments.Preset = "balanced",
    device: arguments.Device = "auto",
    view: arguments.View = "auto",
    zones: arguments.Zones = None,
    threads: Annotated[
        int | None,
        typer.Option(metavar="N", help="Cores for the detector.", rich_help_panel="Finding people"),
    ] = None,
    codec: arguments.Codec = None,
    pad_to: arguments.PadTo = None,
    cipher: Annotated[str, typer.Option(metavar="NAME", help="The block cipher.")] = "pipo-128",
    backend: arguments.Backend = "auto",
) -> None:
    """Record a live camera until stopped, or stand between it and your recorder."""
    from pixveil import detect
    from pixveil.jobs.options import Options
    from pixveil.keys import identities as keys
    from pixveil.live import publisher, recorder
    from pixveil.media.camera import read as camera
    from pixveil.media.camera.address import Address
    from pixveil.regions.cover import Cover
    from pixveil.storage.modes import MODES

    if context.args or ":/" in str(output):
        raise UsageError("record takes one source and one folder", "run one recorder per camera")
    options = Options.parse(
        mode=mode,
        cipher=cipher,
        backend=backend,
        cover=cover,
        quality=quality,
        codec=codec,
        pad_to=pad_to,
        quorum=quorum,
        sign=sign,
    )
    if options.mode and not MODES[options.mode].can_record:
        raise UsageError(
            f"{mode} mode cannot record: under load it would have to drop the only copy of a frame",
            "leave --mode out; --cover-all hides the whole picture",
        )
    options.mode_for(None)  # It refuses options that are for another mode.
    if not output and not (publish and options.mode and MODES[options.mode].keeps_packets):
        raise UsageError("the recording needs a folder", "name one with -o")
    if cover_all and (model or zones or cover):
        raise UsageError("--cover-all hides everything, so it takes no model, zones or cover")
    wall, wall_trust = None, _trust(publish_tls_ca, publish_tls_name, "--publish-tls")
    if publish:
        wall = Address(publish, publisher.SCHEMES, "PIXVEIL_PUBLISH", wall_trust)
    elif wall_trust:
        raise UsageError("--publish-tls-ca needs --publish")
    settings = recorder.Settings(
        Address(source, camera.SCHEMES, "PIXVEIL_CAMERA", _trust(tls_ca, tls_name, "--tls")),
        output,
        segment,
        timeout,
        duration,
        transport,
        wall,
    )
    detection = detect.DetectSettings.parse(
        model=model,
        classes=classes,
        preset=preset,
        device=device,
        view=view,
        zones=zones,
        look_ahead=recorder.LOOK_AHEAD,
        threads=threads,
    )
    recipients = keys.load_recipients(recipient or None)
    finder = None if cover_all else detect.open_finder(detection, video=True)
    if finder:
        log.info("model %s on %s", finder.model, finder.device)
    if options.cover not in (None, Cover.FILL):
        log.warning("a %s can be partly undone; the default fill cannot", options.cover)
    recording = recorder.Recorder(settings, options, recipients, finder, _tell)
    signals.on_stop(recording.stop, signal.SIGINT)
    recording.run()


def _trust(ca_file: Path | None, name: str | None, prefix: str) -> "Trust | None":
    from pixveil.media.camera.tls import Trust

    if name and not ca_file:
        raise UsageError(f"{prefix}-name needs {prefix}-ca")
    return Trust(ca_file, name) if ca_file else None


def _tell(path: Path, counts: "Counts") -> None:
    from pixveil.storage.keyless import stated_digest

    facts = f"{console.counted(counts.frames, 'frame')}, {counts.dropped:,} dropped"
    if counts.dropped:
        facts += " from the public video"
    if counts.blanked:
        facts += f", {counts.blanked:,} wholly covered"
    if digest := stated_digest(path):
        facts += f", digest {digest.hex()}"
    console.say("recorded", "yellow" if counts.dropped else "bold green", f"{path}: {facts}")
