"""A real browser shows sealed files and streams."""

import pytest

import pixveil
from support import program
from viewer import chromium

PLAY_TO_THE_END = """
const [address, done] = arguments, video = document.createElement("video");
Object.assign(video, {src: address, muted: true});
video.onerror = () => done({error: video.error.message});
video.onended = () => done({size: [video.videoWidth, video.videoHeight], seconds: video.duration});
video.play().then(() => { video.playbackRate = 4; });
"""


@pytest.fixture(scope="module")
def browser():
    with chromium.start(program("chromium"), program("chromedriver")) as driver:
        driver.set_script_timeout(120)
        yield driver


@pytest.mark.parametrize(
    ("name", "seconds"),
    [
        ("rotated_90.mp4", 2),
        ("odd_639x479.mp4", 2),
        ("non_square_pixels.mp4", 2),
        ("hevc_10bit_hlg.mov", 2),
        ("interlaced_start_1h.ts", 2),
        ("audio_g711.avi", 2),
        ("raw_stream.h264", 2),
        ("vfr.mp4", 3.8),
    ],
)
def test_chromium_plays_a_sealed_video(
    name, seconds, browser, ordinary_files, small, key, tmp_path
):
    options = {"boxes": small.clip_boxes, "keep_sound": True}
    sealed = pixveil.protect(
        ordinary_files / name, tmp_path / "p.mp4", key.public, **options
    ).target
    (tmp_path / "page.html").write_text("<body>")
    browser.get((tmp_path / "page.html").as_uri())
    played = browser.execute_async_script(PLAY_TO_THE_END, sealed.as_uri())
    assert played == {"size": [640, 480], "seconds": pytest.approx(seconds, abs=0.15)}


def test_chromium_plays_a_stream_and_a_piece_of_it(browser, small, key, tmp_path):
    options = {"mode": "stream", "boxes": small.clip_boxes, "pad_to": "4M"}
    whole = pixveil.protect(small.clip, tmp_path / "p.mp4", key.public, **options).target
    piece = pixveil.trim(whole, tmp_path / "piece.mp4", start=1).target
    (tmp_path / "page.html").write_text("<body>")
    browser.get((tmp_path / "page.html").as_uri())
    for path, seconds in ((whole, 2.5), (piece, 1.5)):
        played = browser.execute_async_script(PLAY_TO_THE_END, path.as_uri())
        assert played == {"size": [96, 64], "seconds": pytest.approx(seconds, abs=0.05)}


@pytest.mark.parametrize("name", ["p.jpg", "p.png"])
def test_chromium_shows_a_sealed_picture(name, browser, small, key, tmp_path):
    options = {"mode": "sealed", "boxes": small.picture_boxes}
    browser.get(
        pixveil.protect(small.picture, tmp_path / name, key.public, **options).target.as_uri()
    )
    assert browser.execute_script("return document.images[0].naturalWidth") == 96
