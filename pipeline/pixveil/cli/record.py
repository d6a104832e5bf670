"""The `record` command."""

import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pixveil.cli import arguments, completion, console, signals
from pixveil.errors import UsageError

if TYPE_CHECKING:
    from pixveil.live.segment import Counts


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
            metavar="NAME",
            help="sealed; or stream, which also publishes the original, encrypted.",
            autocompletion=completion.recording_modes,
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
        _public(
            "NAME",
            "fill (default), or blur or mosaic, which can be partly undone.",
            autocompletion=completion.covers,
        ),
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
    from pixveil.keys import identities as keys
    from pixveil.live.plan import Request
    from pixveil.live.recorder import Recorder

    if context.args or ":/" in str(output):
        raise UsageError("record takes one source and one folder", "pixveil serve records several")
    plan = Request(
        source=source,
        output=output,
        quorum=quorum,
        sign=sign,
        segment=segment,
        duration=duration,
        mode=mode,
        timeout=timeout,
        transport=transport,
        tls_ca=tls_ca,
        tls_name=tls_name,
        publish=publish,
        publish_tls_ca=publish_tls_ca,
        publish_tls_name=publish_tls_name,
        cover=cover,
        cover_all=cover_all,
        quality=quality,
        model=tuple(model or ()),
        classes=classes,
        preset=preset,
        device=device,
        view=view,
        zones=zones,
        threads=threads,
        codec=codec,
        pad_to=pad_to,
        cipher=cipher,
        backend=backend,
    ).plan()
    recipients = keys.load_recipients(recipient or None)
    recorder = Recorder(plan.settings, plan.options, recipients, plan.open_finder(), _tell)
    signals.on_stop(recorder.stop, signal.SIGINT)
    recorder.run()


def _tell(path: Path, counts: "Counts") -> None:
    from pixveil.live.recording import describe_segment

    style = "yellow" if counts.dropped else "bold green"
    console.say("recorded", style, describe_segment(path, counts))
