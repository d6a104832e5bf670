"""What every file of a batch has in common. It is all that a worker is told, and opens no file."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from blake3 import blake3

import pixveil
from pixveil import detect
from pixveil.errors import UsageError
from pixveil.jobs.options import Options
from pixveil.jobs.protect import Protector
from pixveil.keys import identities as keys
from pixveil.keys.signing import load_signer

# These change how fast an output is made, and not what it is.
_INCIDENTAL = {"backend", "decoder", "device", "threads"}


@dataclass(frozen=True)
class Recipe:
    options: Options
    detection: detect.DetectSettings
    recipients: tuple[str, ...]
    digest: str
    """Changes with the recipients, the settings, and the contents of the files that they name."""
    version: str
    signing_key: tuple[Path, bytes] | None = None
    """Where a cluster's worker finds the key, and the public half that it must have."""

    @classmethod
    def of(
        cls,
        options: Options,
        detection: detect.DetectSettings,
        recipients: keys.KeySources | None,
        *,
        make_key: bool = True,
    ) -> "Recipe":
        """Without `make_key`, a user who has no key of their own is not given one."""
        Protector(options, detection, recipients)  # It refuses what cannot work.
        public: tuple[str, ...] = ()
        if not options.cover_only and (recipients or make_key or keys.own_key_path().exists()):
            public = tuple(keys.load_recipients(recipients))
        detection = for_workers(detection)
        settings = asdict(options) | asdict(detection)
        settings["recipients"] = sorted(public)
        settings["mode"] = options.mode_for(None).name
        for name in ("model", "boxes", "add_boxes", "zones", "regions"):
            if isinstance(settings[name], tuple):
                settings[name] = sorted(map(_content, settings[name]))
            elif settings[name]:
                settings[name] = _content(settings[name])
        # With unset ones left out, a release that adds a setting does not redo every archive.
        chosen = {k: v for k, v in settings.items() if v is not None and k not in _INCIDENTAL}
        digest = blake3(json.dumps(chosen, sort_keys=True, default=str).encode()).hexdigest(16)
        return cls(options, detection, public, digest, pixveil.__version__)

    def without_secrets(self) -> "Recipe":
        """For a cluster: a signing key never crosses the network."""
        if not (signer := self.options.sign):
            return self
        options = replace(self.options, sign=None)
        return replace(self, options=options, signing_key=(signer.path, signer.public))

    def protector(self) -> Protector:
        check_version(self.version)
        options = self.options
        if self.signing_key:
            path, public = self.signing_key
            options = replace(options, sign=load_signer(path))
            if not options.sign or options.sign.public != public:
                raise UsageError(f"a worker has another key at {path}")
        return Protector(options, self.detection, self.recipients or None)


def for_workers(detection: detect.DetectSettings) -> detect.DetectSettings:
    """With absolute paths, since a worker has a working folder of its own."""
    models = tuple(
        str(Path(model).absolute()) if Path(model).is_file() else model
        for model in detection.models
    )
    return replace(
        detection,
        model=models[0] if len(models) == 1 else models or None,
        boxes=detection.boxes.absolute() if detection.boxes else None,
        add_boxes=detection.add_boxes and detection.add_boxes.absolute(),
        zones=detection.zones.absolute() if detection.zones else None,
        regions=detection.regions and detection.regions.absolute(),
    )


def check_version(version: str) -> None:
    """Runs on a worker. `version` is that of whoever gave it the work."""
    if version != pixveil.__version__:
        raise UsageError(
            f"a worker has pixveil {pixveil.__version__}, and this is {version}",
            "install the same release everywhere",
        )


def _content(name: str | Path) -> str:
    """A file's hash. Anything else, such as a model in the catalogue, is known by its name."""
    return hash_file(Path(name)).hex() if Path(name).is_file() else str(name)


def hash_file(path: Path) -> bytes:
    hasher = blake3()
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            hasher.update(piece)
    return hasher.digest()
