"""Where a user's own key, log and models are kept, as the XDG base directories say."""

import os
import sys
from pathlib import Path


def config_folder() -> Path:
    return _folder("XDG_CONFIG_HOME", ".config")


def site_folder() -> Path:
    """Settings for every account."""
    if sys.platform == "win32":
        return Path(os.environ.get("PROGRAMDATA", r"C:\ProgramData"), "pixveil")
    return Path("/etc/pixveil")


def state_folder() -> Path:
    return _folder("XDG_STATE_HOME", ".local/state")


def cache_folder() -> Path:
    if chosen := os.environ.get("PIXVEIL_CACHE"):
        return Path(chosen).expanduser()
    folder = _folder("XDG_CACHE_HOME", ".cache")
    # Models must not come from whatever folder pixveil happens to be run in.
    return folder if folder.is_absolute() else Path.home() / ".cache" / "pixveil"


def _folder(variable: str, in_home: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / in_home) / "pixveil"
