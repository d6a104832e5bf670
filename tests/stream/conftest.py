from types import SimpleNamespace

import pytest

from streams import SOUND, X264, X265, protect, write_source


def _made(folder, coding, key):
    source = write_source(folder / "source.mp4", coding, sound=SOUND)
    protect(source, folder / "stream.mp4", key)
    return SimpleNamespace(source=source, path=folder / "stream.mp4")


@pytest.fixture(scope="session")
def h264(tmp_path_factory, key):
    """Five groups of ten frames, from a source with B-frames and AAC sound."""
    return _made(tmp_path_factory.mktemp("h264"), X264, key)


@pytest.fixture(scope="session")
def h265(tmp_path_factory, key):
    """Likewise, with open GOPs."""
    return _made(tmp_path_factory.mktemp("h265"), X265, key)


@pytest.fixture(params=["h264", "h265"])
def made(request):
    return request.getfixturevalue(request.param)
