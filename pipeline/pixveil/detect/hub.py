"""Downloads a catalogue file from the Hugging Face hub."""

import logging
from pathlib import Path

from pixveil.detect.catalogue import Entry
from pixveil.errors import ModelError

log = logging.getLogger("pixveil")

_IMPORT_HINT = (
    "without the hub, convert Darknet's YOLOv3 files with "
    "`pixveil models import CFG WEIGHTS -o MODEL.onnx`, then pass --model MODEL.onnx"
)
_PATIENCE_SECONDS = 10


class NotServed(ModelError):
    """The hub did not offer the file. This is the only failure that permits a fallback."""


class NoHub(NotServed):
    """The hub did not answer at all."""


def download(entry: Entry, folder: Path) -> Path:
    """The caller checks the hash."""
    import huggingface_hub as hub
    from huggingface_hub.errors import HfHubHTTPError

    earlier = hub.try_to_load_from_cache(entry.repository, entry.file)
    if isinstance(earlier, str):
        return Path(earlier)
    # One request first, because a download retries for minutes when there is no network.
    try:
        url = hub.hf_hub_url(entry.repository, entry.file)
        hub.get_hf_file_metadata(url, timeout=_PATIENCE_SECONDS)
    except HfHubHTTPError as error:
        cause = f"the hub does not serve {entry.name} (HTTP {error.response.status_code})"
        raise NotServed(cause, hint_for(entry)) from error
    except Exception as error:  # The types belong to whichever HTTP client the library uses.
        cause = f"the hub cannot be reached for {entry.name} ({type(error).__name__})"
        raise NoHub(cause, hint_for(entry)) from error

    log.warning("downloading %s (%d MB), once", entry.name, round(entry.size / 1e6))
    try:
        return Path(hub.hf_hub_download(entry.repository, entry.file, local_dir=folder))
    except Exception as error:
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise ModelError(
            f"the download of {entry.name} failed: {cause}",
            f"try again with `pixveil models pull {entry.name}`",
        ) from error


def hint_for(entry: Entry) -> str:
    if entry.layout == "yunet":
        return f"get {entry.file} from OpenCV's model zoo, then pass it as --model"
    return _IMPORT_HINT
