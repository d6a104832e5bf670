import pytest

from cameras import RtspServer, http_camera
from footage import ffmpeg
from waiting import ManualClock


@pytest.fixture(scope="session")
def camera_clip(tmp_path_factory):
    """Two minutes of H.264 with B-frames and a keyframe each second, and G.711 sound."""
    path = tmp_path_factory.mktemp("camera") / "clip.mkv"
    inputs = "-f lavfi -i testsrc2=s=96x64:r=10:d=120 -f lavfi -i anoisesrc=r=8000:d=120"
    coding = "-vf noise=alls=20:allf=t -c:v libx264 -preset veryfast -g 10 -sc_threshold 0"
    ffmpeg(*inputs.split(), *coding.split(), "-c:a", "pcm_alaw", path)
    return path


@pytest.fixture
def server(camera_clip):
    server = RtspServer(camera_clip)
    server.start()
    yield server
    server.stop()


@pytest.fixture
def burst(camera_clip):
    """The address of a camera that sends the clip as fast as it is read."""
    with http_camera(lambda: [camera_clip.read_bytes()]) as url:
        yield url


@pytest.fixture
def clock():
    return ManualClock()
