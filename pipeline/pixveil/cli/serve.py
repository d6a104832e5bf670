"""The `serve` command."""

import json
import logging
import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from pixveil.cli import console, signals
from pixveil.errors import BadInput, PixveilError, UsageError

log = logging.getLogger("pixveil")

_LABELS = {
    logging.ERROR: ("error:", "bold red"),
    logging.WARNING: ("warning:", "yellow"),
    logging.INFO: ("note:", "cyan"),
}


def serve(
    site: Annotated[Path, typer.Argument(metavar="SITE.toml", help="The cameras, and their keys.")],
    check: Annotated[
        bool, typer.Option("--check", help="Check the file and try each camera. Record nothing.")
    ] = False,
    reload: Annotated[
        bool, typer.Option("--reload", help="Have the running service read the file again.")
    ] = False,
    log_json: Annotated[
        bool, typer.Option("--log-json", help="Log one JSON object a line.")
    ] = False,
) -> None:
    """Record every camera of a site, unattended, and delete what has expired."""
    from pixveil.live import reloading
    from pixveil.live.service import Service
    from pixveil.live.site import read_folder

    if check and reload:
        raise UsageError("give --check or --reload, not both", "a reload checks the file first")
    if check:
        _check(site)
    elif reload:
        console.say("reloaded", "bold green", f"{site}: {reloading.request(read_folder(site))}")
    else:
        log.handlers = [_JsonLog() if log_json else _TextLog()]
        service = Service(site)
        signals.on_stop(service.stop, signal.SIGINT)
        if hasattr(signal, "SIGHUP"):
            signal.signal(signal.SIGHUP, lambda _number, _frame: service.reload())
        service.run()


def _check(path: Path) -> None:
    from pixveil.live import trial
    from pixveil.live.site import read_site

    site = read_site(path)
    trial.check_folder(site)
    trial.check_detectors(site, cameras := site.enabled)
    failed = 0
    with ThreadPoolExecutor(len(site.cameras)) as pool:
        for camera, outcome in zip(cameras, pool.map(trial.try_camera, cameras), strict=True):
            if isinstance(outcome, PixveilError):
                failed += 1
                console.say("failed", "bold red", f"{camera.name}: {outcome}")
            else:
                kept = str(camera.policy.keep or "ever").removesuffix(", 0:00:00")
                console.say("ok", "bold green", f"{camera.name}: {outcome}; kept for {kept}")
    if failed:
        count = console.counted(len(cameras), "camera")
        raise BadInput(f"{path} is valid, but {failed} of {count} cannot be read")


class _TextLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        camera = getattr(record, "camera", None)
        message = f"{camera}: {record.getMessage()}" if camera else record.getMessage()
        console.say(*_LABELS[record.levelno], message)


class _JsonLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "camera": getattr(record, "camera", None),
            "message": console.plain(record.getMessage()),
        }
        console.line(json.dumps(entry))
