"""The folder of fetched models. A file is checked against its hash every time it is used."""

import hashlib
import os
import shutil
from pathlib import Path

from filelock import FileLock

from pixveil.detect.models import download
from pixveil.detect.models.catalogue import CatalogueEntry
from pixveil.errors import ModelError
from pixveil.system.folders import cache_folder


def cached_path(entry: CatalogueEntry) -> Path:
    return cache_folder() / f"{entry.name}.onnx"


def is_cached(entry: CatalogueEntry) -> bool:
    return os.path.isfile(cached_path(entry))  # noqa: PTH113 (Path's raises on a closed folder)


def fetch(entry: CatalogueEntry) -> Path:
    """The model's ONNX file, downloaded and converted if this is its first use."""
    path = cached_path(entry)
    try:
        # A filled cache needs no lock, so it may be read-only.
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")):
                if not path.exists():
                    _install(entry, path)
        _check(path, _recorded_hash(path) if entry.layout == "detr" else entry.sha256)
    except OSError as error:
        raise ModelError(
            f"cannot use the model cache {path.parent}: {error.strerror}",
            "set PIXVEIL_CACHE to a folder that you can write to",
        ) from error
    return path


def _install(entry: CatalogueEntry, path: Path) -> None:
    """Runs under the lock. `path` appears last and whole, so readers never see part of it."""
    work = path.with_suffix(".partial")
    staged = work / "staged"
    try:
        source = download.download(entry, work)
        _check(source, entry.sha256, fresh=entry if source.is_relative_to(work) else None)
        work.mkdir(exist_ok=True)
        if entry.layout == "detr":
            from pixveil.detect.models.convert.detr import convert_detr

            staged.write_bytes(convert_detr(source))
            path.with_suffix(".sha256").write_text(_sha256(staged))
        else:
            shutil.copyfile(source, staged)
        staged.replace(path)
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _recorded_hash(path: Path) -> str:
    """A converted graph's bytes depend on the onnx release, so its hash is noted beside it."""
    record = path.with_suffix(".sha256")
    return record.read_text(errors="replace").strip() if record.exists() else ""


def _check(path: Path, expected: str, *, fresh: CatalogueEntry | None = None) -> None:
    if _sha256(path) == expected:
        return
    if fresh:
        raise ModelError(
            f"the hub's {path.name} does not match its published hash, and was discarded",
            download.hint_for(fresh),
        )
    raise ModelError(f"{path} does not match its hash", "delete it, and it is fetched again")


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
