"""Checks what a user asks of one camera, alike for `record` and for a site file."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

from pixveil import detect
from pixveil.errors import UsageError
from pixveil.jobs.options import Options
from pixveil.keys.signing import SignerSource
from pixveil.live import publisher, recorder
from pixveil.media.camera import read as camera
from pixveil.media.camera.address import Address
from pixveil.media.camera.tls import Trust
from pixveil.regions.cover import Cover
from pixveil.regions.finder import Finder
from pixveil.storage.modes import MODES

log = logging.getLogger("pixveil")


@dataclass(frozen=True)
class Plan:
    """All that a recorder needs but its recipients. It can be sent to a child process."""

    settings: recorder.Settings
    options: Options
    detection: detect.DetectSettings | None  # None covers everything.

    def open_finder(self) -> Finder | None:
        finder = detect.open_finder(self.detection, video=True) if self.detection else None
        if finder:
            log.info("model %s on %s", finder.model, finder.device)
        if self.options.cover not in (None, Cover.FILL):
            log.warning("a %s can be partly undone; the default fill cannot", self.options.cover)
        return finder


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options of `record`, in the user's words."""

    source: str = field(repr=False)
    user: str = field(default="", repr=False)
    password: str = field(default="", repr=False)
    output: Path | None = None
    quorum: int | None = None
    sign: SignerSource | None = None
    segment: float = 300
    duration: float | None = None
    mode: str = "sealed"
    timeout: float = 10
    transport: str = "tcp"
    tls_ca: Path | None = None
    tls_name: str | None = None
    publish: str | None = field(default=None, repr=False)
    publish_user: str = field(default="", repr=False)
    publish_password: str = field(default="", repr=False)
    publish_tls_ca: Path | None = None
    publish_tls_name: str | None = None
    cover: str | None = None
    cover_all: bool = False
    quality: int | None = None
    model: tuple[str, ...] = ()
    classes: str | tuple[str, ...] = "person"
    preset: str = "balanced"
    device: str = "auto"
    view: str = "auto"
    zones: Path | None = None
    threads: int | None = None
    codec: str | None = None
    pad_to: str | int | None = None
    cipher: str = "pipo-128"
    backend: str = "auto"

    def plan(self) -> Plan:
        options = self._options()
        if self.cover_all and (self.model or self.zones or self.cover):
            raise UsageError("--cover-all hides everything, so it takes no model, zones or cover")
        return Plan(self._settings(), options, None if self.cover_all else self._detection())

    def _options(self) -> Options:
        options = Options.parse(
            mode=self.mode,
            cipher=self.cipher,
            backend=self.backend,
            cover=self.cover,
            quality=self.quality,
            codec=self.codec,
            pad_to=self.pad_to,
            quorum=self.quorum,
            sign=self.sign,
        )
        assert options.mode
        if not MODES[options.mode].can_record:
            raise UsageError(
                f"{self.mode} mode cannot record: "
                "under load it would have to drop the only copy of a frame",
                "leave --mode out; --cover-all hides the whole picture",
            )
        options.mode_for(None)  # It refuses options that are for another mode.
        if not self.output and not (self.publish and MODES[options.mode].keeps_packets):
            raise UsageError("the recording needs a folder", "name one with -o")
        return options

    def _settings(self) -> recorder.Settings:
        wall, trust = None, _trust(self.publish_tls_ca, self.publish_tls_name, "--publish-tls")
        if self.publish:
            login = self.publish_user, self.publish_password
            wall = Address(self.publish, publisher.SCHEMES, "PIXVEIL_PUBLISH", trust, login)
        elif trust:
            raise UsageError("--publish-tls-ca needs --publish")
        trust, login = _trust(self.tls_ca, self.tls_name, "--tls"), (self.user, self.password)
        return recorder.Settings(
            Address(self.source, camera.SCHEMES, "PIXVEIL_CAMERA", trust, login),
            self.output,
            self.segment,
            self.timeout,
            self.duration,
            self.transport,
            wall,
        )

    def _detection(self) -> detect.DetectSettings:
        detection = detect.DetectSettings.parse(
            model=self.model,
            classes=self.classes,
            preset=self.preset,
            device=self.device,
            view=self.view,
            zones=self.zones,
            look_ahead=recorder.LOOK_AHEAD,
            threads=self.threads,
        )
        detection.check()
        return detection


def _trust(ca_file: Path | None, name: str | None, prefix: str) -> Trust | None:
    if name and not ca_file:
        raise UsageError(f"{prefix}-name needs {prefix}-ca")
    return Trust(ca_file, name) if ca_file else None
