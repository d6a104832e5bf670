"""Hide the people in pictures and video; key holders get the original back."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pixveil.errors import DamagedFile, PixveilError, TruncatedFile, WrongKey

if TYPE_CHECKING:
    from pixveil import ciphers as ciphers
    from pixveil import fields as fields
    from pixveil.api import inspect, protect, reveal, verify
    from pixveil.jobs.grant import grant
    from pixveil.jobs.rekey import rekey
    from pixveil.jobs.summary import Summary
    from pixveil.keys.identities import keygen

__version__ = "0.1.0"
__all__ = [
    "DamagedFile",
    "PixveilError",
    "Summary",
    "TruncatedFile",
    "WrongKey",
    "grant",
    "inspect",
    "keygen",
    "protect",
    "rekey",
    "reveal",
    "verify",
]

# Loaded on first use, so that `pixveil.ciphers` and `--help` do not wait for the codecs.
_HOMES = {
    "Summary": "jobs.summary",
    "grant": "jobs.grant",
    "keygen": "keys.identities",
    "rekey": "jobs.rekey",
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
