"""Downloads a catalogue file from the Hugging Face hub."""

import logging
import time
from pathlib import Path

from pixveil.detect.models.catalogue import CatalogueEntry
from pixveil.errors import ModelError

log = logging.getLogger("pixveil")

_IMPORT_HINT = (
    "without the hub, convert Darknet's YOLOv3 files with "
    "`pixveil models import CFG WEIGHTS -o MODEL.onnx`, then pass --model MODEL.onnx"
)
_TIMEOUT_SECONDS = 10
_RETRY_SECONDS = (1, 3, 9)  # The wait before each new attempt.
_MAX_RETRY_SECONDS = 30  # However long the hub asks for.


class NotServed(ModelError):
    """The hub did not offer the file. This is the only failure that permits a fallback."""


class NoHub(NotServed):
    """The hub did not answer at all."""


class _Busy(Exception):
    """The hub has the file, for all that is known, and asks to be tried again."""

    def __init__(self, status: int, retry_after: str) -> None:
        super().__init__(f"HTTP {status}")
        self.seconds = min(int(retry_after), _MAX_RETRY_SECONDS) if retry_after.isdecimal() else 0


def download(entry: CatalogueEntry, folder: Path) -> Path:
    """The caller checks the hash."""
    import huggingface_hub as hub

    earlier = hub.try_to_load_from_cache(entry.repository, entry.file, revision=entry.revision)
    if isinstance(earlier, str):
        return Path(earlier)
    waits, retried = list(_RETRY_SECONDS), False
    while True:
        try:
            _ask_for(entry)
            return _transfer(entry, folder)
        except NotServed as refusal:
            if not retried:
                raise
            # A hub that was busy a moment ago is having an outage, which must not change models.
            raise ModelError(str(refusal), _retry_hint(entry)) from refusal
        except _Busy as busy:
            cause = f"the hub is busy or down ({busy})"
            if not waits:
                raise ModelError(
                    f"{cause}, so {entry.name} was not fetched", _retry_hint(entry)
                ) from busy
            seconds, retried = max(waits.pop(0), busy.seconds), True
            log.warning("%s; trying again in %d s", cause, seconds)
            time.sleep(seconds)


def _ask_for(entry: CatalogueEntry) -> None:
    """One request first, because a download retries for minutes when there is no network."""
    import huggingface_hub as hub
    from huggingface_hub.errors import HfHubHTTPError

    try:
        url = hub.hf_hub_url(entry.repository, entry.file, revision=entry.revision)
        # The files are public, so the user's token would only say who runs pixveil.
        hub.get_hf_file_metadata(url, token=False, timeout=_TIMEOUT_SECONDS)
    except HfHubHTTPError as error:
        _raise_if_busy(error)
        cause = f"the hub does not serve {entry.name} (HTTP {error.response.status_code})"
        raise NotServed(cause, hint_for(entry)) from error
    except Exception as error:  # The types belong to whichever HTTP client the library uses.
        cause = f"the hub cannot be reached for {entry.name} ({type(error).__name__})"
        raise NoHub(cause, hint_for(entry)) from error


def _transfer(entry: CatalogueEntry, folder: Path) -> Path:
    import huggingface_hub as hub

    log.warning("downloading %s (%d MB), once", entry.name, round(entry.size / 1e6))
    try:
        return Path(
            hub.hf_hub_download(
                entry.repository, entry.file, revision=entry.revision, token=False, local_dir=folder
            )
        )
    except Exception as error:
        _raise_if_busy(error)
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise ModelError(
            f"the download of {entry.name} failed: {cause}", _retry_hint(entry)
        ) from error


def _raise_if_busy(error: Exception) -> None:
    from huggingface_hub.errors import HfHubHTTPError

    # The library wraps a failed request for metadata in an error about its cache.
    for each in (error, error.__cause__):
        if isinstance(each, HfHubHTTPError):
            status = each.response.status_code
            if status in (408, 429) or status >= 500:
                raise _Busy(status, each.response.headers.get("Retry-After", "")) from error


def _retry_hint(entry: CatalogueEntry) -> str:
    return f"try again later, or fetch it ahead with `pixveil models pull {entry.name}`"


def hint_for(entry: CatalogueEntry) -> str:
    if entry.layout == "yunet":
        return f"get {entry.file} from OpenCV's model zoo, then pass it as --model"
    return _IMPORT_HINT
