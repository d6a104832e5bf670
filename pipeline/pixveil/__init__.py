"""Hide the people in pictures and video; key holders get the original back."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pixveil.errors import DamagedFile, PixveilError, TruncatedFile, WrongKey

if TYPE_CHECKING:
    from pixveil import ciphers as ciphers
    from pixveil import fields as fields
    from pixveil.api import inspect, protect, reveal, verify
    from pixveil.frame import Frame, Region
    from pixveil.jobs.grant import grant
    from pixveil.jobs.read_frames import Reader
    from pixveil.jobs.rekey import rekey
    from pixveil.jobs.summary import Summary
    from pixveil.jobs.trim import trim
    from pixveil.jobs.write_frames import Writer
    from pixveil.keys.identities import keygen

__version__ = "0.2.0"
__all__ = [
    "DamagedFile",
    "Frame",
    "PixveilError",
    "Reader",
    "Region",
    "Summary",
    "TruncatedFile",
    "Writer",
    "WrongKey",
    "grant",
    "inspect",
    "keygen",
    "protect",
    "rekey",
    "reveal",
    "trim",
    "verify",
]

# Loaded on first use, so that `pixveil.ciphers` and `--help` do not wait for the codecs.
_HOMES = {
    "Frame": "frame",
    "Reader": "jobs.read_frames",
    "Region": "frame",
    "Summary": "jobs.summary",
    "Writer": "jobs.write_frames",
    "grant": "jobs.grant",
    "keygen": "keys.identities",
    "rekey": "jobs.rekey",
    "trim": "jobs.trim",
}
_SUBMODULES = ["ciphers", "errors", "fields"]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"pixveil.{name}")
    if name not in __all__:
        raise AttributeError(f"module 'pixveil' has no attribute {name!r}")
    return getattr(import_module(f"pixveil.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]
