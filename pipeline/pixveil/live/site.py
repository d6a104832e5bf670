"""The site file: many cameras, and the defaults that they share. docs/site.md lists its keys."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, fields, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pixveil.errors import PixveilError, UsageError
from pixveil.keys import identities, wrapping
from pixveil.keys.signing import Signer, load_signer
from pixveil.live.plan import Plan, Request
from pixveil.live.retention import Policy, parse_age, parse_size
from pixveil.regions.zones import read_zones
from pixveil.system import textfile
from pixveil.system.tomlfile import Key, TomlFile

log = logging.getLogger("pixveil")

DEFAULT_LISTEN = "127.0.0.1", 9873

_TEXT, _WHOLE, _NUMBER = "text in quotes", "a whole number", "a number"
_SWITCH, _LIST = "true or false", "text, or a list of text"
_TYPES: dict[str, tuple[type, ...]] = {
    _TEXT: (str,),
    _WHOLE: (int,),
    _NUMBER: (int, float),
    _SWITCH: (bool,),
    _LIST: (str, list),
}
_PATHS = "zones", "tls_ca", "publish_tls_ca"
_LOGIN = "user", "password_env", "password_file"
_SHARED_KEYS = {
    **dict.fromkeys(("recipients", "model", "classes"), _LIST),
    **dict.fromkeys(("segment", "timeout", "duration"), _NUMBER),
    **dict.fromkeys(("quorum", "quality", "threads"), _WHOLE),
    **dict.fromkeys(("cover_all", "enabled"), _SWITCH),
    **dict.fromkeys(("keep", "sign", "mode", "cipher", "backend", "codec", "pad_to"), _TEXT),
    **dict.fromkeys(("cover", "preset", "device", "view", "transport", "tls_name"), _TEXT),
    **dict.fromkeys(("publish", "publish_tls_name", *_PATHS), _TEXT),
    **dict.fromkeys((*_LOGIN, *(f"publish_{key}" for key in _LOGIN)), _TEXT),
}
_SITE_KEYS = dict.fromkeys(("folder", "min_free", "listen"), _TEXT)
_CAMERA_KEYS = {"source": _TEXT}
# A camera that sets the first does not inherit the others.
_REPLACES = {
    "cover_all": ("model", "zones", "cover"),
    "password_env": ("password_file",),
    "password_file": ("password_env",),
    "publish_password_env": ("publish_password_file",),
    "publish_password_file": ("publish_password_env",),
}
_NAME = re.compile(r"\w([\w -]{0,62}\w)?")
_LISTEN = re.compile(r"(?:\[?(.+?)\]?:)?(\d{1,5})", re.ASCII)
_MAX_SECRET_BYTES = 4096


@dataclass(frozen=True)
class SiteCamera:
    name: str
    folder: Path
    policy: Policy
    enabled: bool
    recipients: list[str]
    plan: Plan
    identity: object
    """Equal from one reading of the file to the next, unless the recorder has to start again."""


@dataclass(frozen=True)
class Site:
    file: TomlFile
    folder: Path
    listen: tuple[str, int] | None
    cameras: dict[str, SiteCamera]

    @property
    def enabled(self) -> list[SiteCamera]:
        return [camera for camera in self.cameras.values() if camera.enabled]

    def mistake(self, camera: str, key: str, error: PixveilError) -> UsageError:
        return _mistake(self.file, _place(self.file, camera, key), error)


def read_folder(path: Path) -> Path:
    """Where a site records. It needs none of the site's keys or passwords."""
    return _folder(_open(path))


def read_site(path: Path) -> Site:
    """Checks all that can be checked without a camera or a model."""
    file = _open(path)
    if not file.data.get("cameras"):
        raise UsageError(
            f"{path} names no camera", 'add [cameras.door], and under it source = "rtsp://..."'
        )
    with _about(file, ("listen",)):
        listen = _parse_listen(file.data.get("listen"))
    with _about(file, ("min_free",)):
        min_free = parse_size(size) if (size := file.data.get("min_free")) else None
    signers: dict[Path, Signer | None] = {}  # so that a passphrase is asked for once
    cameras = {
        name: _CameraReader(file, name).read(min_free, signers) for name in file.data["cameras"]
    }
    site = Site(file, _folder(file), listen, cameras)
    _check_distinct(site)
    _warn_of_secret_keys(file)
    return site


def _open(path: Path) -> TomlFile:
    file = TomlFile(path, "site file")
    top = dict(file.data)
    cameras = top.pop("cameras", {})
    _check_keys(file, (), top, _SHARED_KEYS | _SITE_KEYS)
    hint = "give each camera a table, such as [cameras.door]"
    if not isinstance(cameras, dict):
        raise _mistake(file, ("cameras",), UsageError("expected tables with names", hint))
    for name, table in cameras.items():
        with _about(file, ("cameras", name)):
            if not isinstance(table, dict):
                raise UsageError("expected a table", hint)
            if not _NAME.fullmatch(name):
                raise UsageError("a name becomes a folder: use letters, digits, spaces, - and _")
        _check_keys(file, ("cameras", name), table, _SHARED_KEYS | _CAMERA_KEYS)
    return file


def _check_keys(file: TomlFile, parent: Key, table: dict[str, Any], known: dict[str, str]) -> None:
    """No message quotes a value, since it may be a password."""
    for key, value in table.items():
        with _about(file, (*parent, key)):
            if key not in known:
                raise UsageError("there is no such key here", _hint_for(key, [*known]))
            items = value if isinstance(value, list) else []
            fits = type(value) in _TYPES[known[key]] and all(type(item) is str for item in items)
            if value is not False and not fits:
                raise UsageError(f"expected {known[key]}")
            if value == "" or value == [] or "" in items:
                raise UsageError("it is empty", "leave it out, or write false")
            if any("\0" in text for text in (*items, str(value))):
                raise UsageError("it holds a NUL character")


def _hint_for(key: str, known: list[str]) -> str | None:
    if key in _SITE_KEYS:
        return "it is for the whole site, so move it above the first camera"
    if key in _CAMERA_KEYS:
        return "move it under a camera, such as [cameras.door]"
    if key.endswith("password"):
        return f"keep the password out of this file, with {key}_env or {key}_file"
    close = get_close_matches(key.lower(), [*known, "cameras"], 1)
    return f"did you mean {close[0]}?" if close else None


def _folder(file: TomlFile) -> Path:
    return file.resolve(file.data.get("folder") or "recordings")


def _parse_listen(text: str | bool | None) -> tuple[str, int] | None:
    if not isinstance(text, str):
        return DEFAULT_LISTEN if text is None else None
    match = _LISTEN.fullmatch(text)
    if not match or int(match[2]) > 65_535:
        raise UsageError('expected a port, or an address and a port, such as "127.0.0.1:9873"')
    return match[1] or DEFAULT_LISTEN[0], int(match[2])


class _CameraReader:
    def __init__(self, file: TomlFile, name: str) -> None:
        self._file, self._name = file, name
        own = file.data["cameras"][name]
        replaced = {other for key in own if own[key] for other in _REPLACES.get(key, ())}
        if own.get("cover_all", file.data.get("cover_all")):
            replaced |= set(_REPLACES["cover_all"])
        inherited = {k: v for k, v in file.data.items() if k in _SHARED_KEYS.keys() - replaced}
        self._enabled = (inherited | own).get("enabled", True)
        self._values = {k: v for k, v in (inherited | own).items() if v is not False}

    def read(self, min_free: int | None, signers: dict[Path, Signer | None]) -> SiteCamera:
        values, resolve = self._values, self._file.resolve
        with self._about("source"):
            if "source" not in values:
                raise UsageError("it is missing", 'add source = "rtsp://..."')
        with self._about("keep"):
            keep = parse_age(values["keep"]) if "keep" in values else None
        with self._about("recipients"):
            if "recipients" not in values:
                raise UsageError("it is missing", "add the public key that pixveil keygen prints")
            recipients = identities.load_recipients(_key_sources(self._file, values["recipients"]))
        with self._about("quorum"):
            wrapping.check_quorum(values.get("quorum"), len(recipients))
        words = {each.name: values[each.name] for each in fields(Request) if each.name in values}
        words |= {key: resolve(values[key]) for key in _PATHS if key in values}
        if "sign" in values:
            with self._about("sign"):
                if (path := resolve(values["sign"])) not in signers:
                    signers[path] = load_signer(path)
                words["sign"] = signers[path]
        if "zones" in values:
            with self._about("zones"):
                read_zones(words["zones"])
        if "model" in values:
            words["model"] = tuple(map(self._model, _as_list(values["model"])))
        if "publish" in values:
            words["publish"] = values["publish"].replace("{name}", self._name.replace(" ", "%20"))
        words |= {f"{each}password": self._password(each) for each in ("", "publish_")}
        folder = _folder(self._file) / self._name
        request = Request(output=folder, **words)
        named = *words.get("model", ()), *(words[key] for key in _PATHS if key in words)
        identity = request, recipients, [_version(Path(each)) for each in named]
        plan = self._plan(request)
        policy = Policy(keep, min_free, plan.options.sign)
        return SiteCamera(self._name, folder, policy, self._enabled, recipients, plan, identity)

    def _about(self, key: str) -> AbstractContextManager[None]:
        return _about(self._file, _place(self._file, self._name, key))

    def _model(self, name: str) -> str:
        """A name from the catalogue stays as it is."""
        path = self._file.resolve(name)
        return str(path) if path.suffix == ".onnx" or os.path.lexists(path) else name

    def _password(self, prefix: str) -> str:
        variable, path = (self._values.get(f"{prefix}password_{how}") for how in ("env", "file"))
        if not (variable or path) or not self._enabled:
            return ""
        with self._about(f"{prefix}password_{'file' if path else 'env'}"):
            if variable and path:
                raise UsageError(f"give {prefix}password_env or {prefix}password_file, not both")
            if path:
                path = self._file.resolve(path)
                data = textfile.read_bytes(path, "password file", _MAX_SECRET_BYTES)
                password = textfile.decode(data).strip("\r\n")
                if not password or "\n" in password:
                    raise UsageError(f"{path} must hold one line, the password")
            # Its name is not quoted, since the password itself is an easy thing to put here.
            elif not (password := os.environ.get(str(variable), "")):
                raise UsageError("the environment variable that it names is not set")
            return password

    def _plan(self, request: Request) -> Plan:
        """The checks are those of `record`. The key to blame is one whose default ends a fault."""
        try:
            return request.plan()
        except PixveilError as error:
            defaults = Request(source="rtsp://camera")
            # Later fields refine earlier ones, as `codec` does `mode`, so they are tried first.
            trials = (
                (each.name, replace(request, **{each.name: getattr(defaults, each.name)}))
                for each in reversed(fields(Request))
                if each.name != "output"
            )
            key = next((key for key, trial in trials if _fault(trial) != str(error)), "source")
            if key.endswith("password"):
                key += "_file" if f"{key}_file" in self._values else "_env"
            raise _mistake(self._file, _place(self._file, self._name, key), error) from None


def _fault(request: Request) -> str | None:
    try:
        request.plan()
    except PixveilError as error:
        return str(error)
    return None


def _as_list(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


def _key_sources(file: TomlFile, value: str | list[str]) -> list[str | Path]:
    return [
        text if identities.is_key_text(text) else file.resolve(text) for text in _as_list(value)
    ]


def _version(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def _check_distinct(site: Site) -> None:
    folders: dict[str, str] = {}
    for name, camera in site.cameras.items():  # One's `keep` would delete the other's footage.
        real = os.path.realpath(camera.folder).casefold()  # Windows and macOS ignore capitals.
        if (other := folders.setdefault(real, name)) != name:
            error = UsageError(f"a link makes it share its folder with {other}")
            if other.casefold() == name.casefold():
                error = UsageError(f"it differs from {other} only in its capitals")
            raise _mistake(site.file, ("cameras", name), error)
    walls: dict[str, str] = {}
    for camera in site.enabled:
        wall = camera.plan.settings.publish
        if wall and (other := walls.setdefault(wall.url, camera.name)) != camera.name:
            cause = f"{other} and {camera.name} publish to the same address"
            error = UsageError(cause, "{name} in an address stands for the camera's name")
            raise site.mistake(camera.name, "publish", error)


def _warn_of_secret_keys(file: TomlFile) -> None:
    tables = {(): file.data} | {("cameras", n): t for n, t in file.data["cameras"].items()}
    for parent, table in tables.items():
        for source in _key_sources(file, table.get("recipients") or []):
            text = str(source)
            if isinstance(source, Path) and source.is_file():
                text = textfile.decode(identities.read_key_file(text))
            if "AGE-SECRET-KEY-1" in text or "PRIVATE KEY-----" in text:
                log.warning(
                    "%s: it names a secret key, which opens every recording; give the public key, "
                    "and move the secret one off this machine",
                    file.where((*parent, "recipients")),
                )


def _place(file: TomlFile, camera: str, key: str) -> Key:
    """Where a camera's value is written: under the camera, or else among the defaults."""
    inherited = key in file.data and key not in file.data["cameras"][camera]
    return (key,) if inherited else ("cameras", camera, key)


@contextmanager
def _about(file: TomlFile, key: Key) -> Iterator[None]:
    try:
        yield
    except PixveilError as error:
        raise _mistake(file, key, error) from None


def _mistake(file: TomlFile, key: Key, error: PixveilError) -> UsageError:
    return UsageError(
        f"{file.where(key)}: {in_keys(str(error))}", in_keys(error.hint or "") or None
    )


def in_keys(message: str) -> str:
    """A message about the options of `record`, as it applies to a site file."""

    def as_key(flag: re.Match[str]) -> str:
        key = flag[1].replace("-", "_")
        if key not in _SHARED_KEYS:
            return flag[0]
        return f'{key} = "{flag[2]}"' if flag[2] else key

    values = "stream|sealed|cpu|upright|left|right|upside-down|fisheye|person"
    return re.sub(rf"(?<!\S)--([a-z]+(?:-[a-z]+)*)(?: ({values})\b)?", as_key, message)
