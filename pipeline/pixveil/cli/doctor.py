"""The `doctor` command. Each line imports what it needs, so a broken library spoils only that."""

import os
import platform
import re
import sys
import tempfile
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

import typer

import pixveil
from pixveil.cli import console

_CODECS = ("h264", "hevc", "av1", "vp9", "mpeg4", "mjpeg", "ffv1", "aac")
_LABEL_WIDTH = 12  # characters


def doctor() -> None:
    """Print what a bug report needs, and protect and reveal a short clip in every mode."""
    lines: dict[str, Callable[[], str]] = {
        "pixveil": lambda: pixveil.__version__,
        "Python": lambda: f"{platform.python_version()}, {sys.executable}",
        "system": lambda: f"{platform.platform()}, {os.cpu_count()} CPUs",
        "libraries": _libraries,
        "ciphers": _cipher_backends,
        "FFmpeg": _ffmpeg,
        "hardware": _hardware_codecs,
        "GPU ciphers": _gpu_ciphers,
        "CPU models": _cpu_models,
        "GPU models": _gpu_models,
        "models": _models,
        "key": _key,
        "log": _log,
        "round trip": _round_trip,
    }
    failed = False
    for label, describe in lines.items():
        try:
            text = describe()
        except Exception as error:
            if console.debugging():
                raise
            text, failed = f"FAILED: {type(error).__name__}: {error}", True
        typer.echo(f"{label:{_LABEL_WIDTH}} {console.plain(text)}")
    if failed:
        raise typer.Exit(1)


def _libraries() -> str:
    required = [line for line in metadata.requires("pixveil") or () if ";" not in line]
    names = [re.split("[<>=]", line)[0] for line in required]
    return ", ".join(f"{name} {_version_of(name)}" for name in names)


def _version_of(library: str) -> str:
    """Another package can hold the same module, as `onnxruntime-gpu` and `opencv-python` do."""
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return "not installed by that name"


def _cipher_backends() -> str:
    from pixveil import ciphers

    return f"{', '.join(ciphers.backends())}; auto is {ciphers.resolve_backend('auto')}"


def _ffmpeg() -> str:
    import av

    decoders = [name for name in _CODECS if name in av.codecs_available]
    encoders = [name for name in ("libx264", "libx265") if name in av.codecs_available]
    return f"{av.ffmpeg_version_info}; codecs {', '.join(decoders + encoders)}"


def _hardware_codecs() -> str:
    from pixveil.media.video import hardware

    decoders, encoders = (", ".join(names) or "none" for names in hardware.built_in())
    return f"built in, not tried: decoders {decoders}; encoders {encoders}"


def _gpu_ciphers() -> str:
    from pixveil.ciphers import _cuda
    from pixveil.errors import BackendUnavailable

    try:
        return _cuda.prepare()
    except BackendUnavailable as error:
        return f"no: {error}"


def _cpu_models() -> str:
    from pixveil.detect.models.runtime import run_probe

    run_probe(cuda=False)
    return "a test graph runs"


def _gpu_models() -> str:
    from pixveil.detect.models.runtime import Runtime
    from pixveil.errors import BackendUnavailable

    try:
        Runtime("cuda").wants_cuda()
    except BackendUnavailable as error:
        return f"no: {error}"
    return "CUDA"


def _models() -> str:
    from pixveil.detect.models.cache import is_cached
    from pixveil.detect.models.catalogue import catalogue
    from pixveil.system.folders import cache_folder

    names = [entry.name for entry in catalogue().values() if is_cached(entry)]
    return f"{', '.join(names) or 'none fetched yet'}, in {cache_folder()}"


def _key() -> str:
    from pixveil.keys.identities import own_key_path

    path = own_key_path()
    return str(path) if path.exists() else f"none yet; it would be {path}"


def _log() -> str:
    from pixveil.jobs.log.write import location
    from pixveil.system.files import try_writing_in

    # Nothing can be revealed unless it can be logged.
    if (path := location()).exists():
        path.open("ab").close()
    else:
        try_writing_in(path.parent)
    return str(path)


def _round_trip() -> str:
    from pixveil.cli.round_trip import round_trip

    with tempfile.TemporaryDirectory(prefix="pixveil-doctor-") as folder:
        return f"hidden and restored exactly in {', '.join(round_trip(Path(folder)))}"
