"""Runs a site: a supervisor for each camera, retention, and reloading the site file."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from pixveil.errors import PixveilError, UsageError
from pixveil.live import reloading, retention
from pixveil.live.connection import reason_for
from pixveil.live.monitoring import monitored
from pixveil.live.site import Site, SiteCamera, read_site
from pixveil.live.supervisor import Supervisor
from pixveil.live.trial import check_detectors
from pixveil.system.locks import sole_writer
from pixveil.system.threads import usable_cores

log = logging.getLogger("pixveil")

_POLL_SECONDS = 0.2
_MAX_PRUNE_INTERVAL = 60.0  # seconds; with short segments, it is one segment
_PRUNE_EXIT_TIMEOUT = 5.0  # seconds; retention is safe to cut short


class Service:
    """`stop` and `reload` take no lock, so a signal may call them."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._supervisors: dict[str, Supervisor] = {}  # Replaced, never changed: threads read it.
        self._leaving: dict[str, Supervisor] = {}  # told to stop, and maybe still finishing
        self._stop_requested = self._reload_requested = False
        self._prune_now = threading.Event()

    def stop(self) -> None:
        self._stop_requested = True

    def reload(self) -> None:
        self._reload_requested = True

    def run(self) -> None:
        """Returns once it is stopped, and every recording has been finished."""
        self._site = site = read_site(self._path)
        with ExitStack() as stack:
            stack.enter_context(sole_writer(site.folder))
            reloading.take_request(site.folder)  # one that nobody answered
            check_detectors(site, site.enabled)
            stack.enter_context(monitored(site, lambda: self._supervisors))
            pruner = threading.Thread(target=self._prune, name="pixveil-prune", daemon=True)
            pruner.start()
            stack.callback(pruner.join, _PRUNE_EXIT_TIMEOUT)
            stack.callback(self._finish)
            self._apply(site)
            while not self._stop_requested and not self._all_done():
                time.sleep(_POLL_SECONDS)
                if reloading.take_request(site.folder):
                    reloading.answer(site.folder, self._reload())
                elif self._reload_requested:
                    self._reload_requested = False
                    self._reload()

    def _all_done(self) -> bool:
        """Only a camera with a `duration` ends by itself."""
        supervisors = self._supervisors.values()
        return bool(supervisors) and not any(each.running for each in supervisors)

    def _finish(self) -> None:
        self._stop_requested = True
        self._prune_now.set()
        for supervisor in self._supervisors.values():
            supervisor.stop()
        for supervisor in (*self._supervisors.values(), *self._leaving.values()):
            supervisor.join()

    def _reload(self) -> str | PixveilError:
        """What changed, or why nothing did."""
        try:
            site = read_site(self._path)
            for key in ("folder", "listen"):
                if getattr(site, key) != getattr(self._site, key):
                    raise UsageError(f"{self._path}: a change of {key} needs a restart")
            check_detectors(site, self._changed(site))
        except Exception as caught:  # Whatever is in the file, the cameras go on.
            error = caught if isinstance(caught, PixveilError) else PixveilError(reason_for(caught))
            hint = f"; {error.hint}" if error.hint else ""
            log.error("not reloaded, so nothing has changed: %s%s", error, hint)
            return error
        changes = self._apply(site)
        log.info("reloaded %s: %s", self._path, changes)
        return changes

    def _changed(self, site: Site) -> list[SiteCamera]:
        now = {name: each.camera.identity for name, each in self._supervisors.items()}
        return [camera for camera in site.enabled if camera.identity != now.get(camera.name)]

    def _apply(self, site: Site) -> str:
        before, changed = self._supervisors, self._changed(site)
        unchanged = {camera.name for camera in site.enabled} - {camera.name for camera in changed}
        after = {name: before[name] for name in unchanged}
        for name in before.keys() - unchanged:
            before[name].stop()
            self._leaving[name] = before[name]
        for camera in changed:
            threads = max(1, usable_cores() // len(site.enabled))
            after[camera.name] = supervisor = Supervisor(camera, threads, self._prune_now)
            supervisor.start(self._leaving.pop(camera.name, None))
        self._site, self._supervisors = site, dict(sorted(after.items()))
        self._prune_now.set()
        _warn_of_orphans(site)
        return _summary(
            started=[camera.name for camera in changed if camera.name not in before],
            restarted=[camera.name for camera in changed if camera.name in before],
            stopped=sorted(before.keys() - after.keys()),
        )

    def _prune(self) -> None:
        """Also at once when a worker fails, since the disk may be full."""
        while True:
            segments = (camera.plan.settings.segment for camera in self._site.cameras.values())
            self._prune_now.wait(min(_MAX_PRUNE_INTERVAL, *segments))
            self._prune_now.clear()
            if self._stop_requested:
                return
            try:
                retention.prune({each.folder: each.policy for each in self._site.cameras.values()})
            except Exception as error:  # A legal limit must not lapse for good, or in silence.
                log.error("retention failed: %s: %s", type(error).__name__, error)


def _summary(**names: Sequence[str]) -> str:
    parts = [f"{verb} {', '.join(cameras)}" for verb, cameras in names.items() if cameras]
    return "; ".join(parts) or "no camera was restarted"


def _warn_of_orphans(site: Site) -> None:
    for folder in sorted(site.folder.glob("*/")):
        if folder.name not in site.cameras and any(folder.glob("*.mp4")):
            log.warning(
                "%s belongs to no camera, so nothing in it expires; "
                "to retire a camera, keep it in the file with enabled = false",
                folder,
            )
