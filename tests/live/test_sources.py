"""Addresses and clocks of live sources."""

from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from pixveil.cli import console
from pixveil.errors import UsageError
from pixveil.media.camera.address import Address
from pixveil.media.camera.read import SCHEMES
from pixveil.media.camera.timestamps import Timeline


def address(text):
    return Address(text, SCHEMES, "CAMERA")


@pytest.mark.parametrize(
    "text",
    [
        "rtsp://admin:hunter@127.0.0.1:554/main",
        "rtsp://admin:x@hunter@127.0.0.1/main",
        "https://hunter@127.0.0.1/main",
        "http://127.0.0.1/video.cgi?usr=admin&pwd=hunter&hunter",
        "http://127.0.0.1?hunter",
        "rtsp://127.0.0.1/user=admin_password=hunter_channel=1.sdp",
    ],
)
def test_a_secret_is_masked_wherever_it_stands(text):
    parsed = address(text)
    assert "hunter" not in f"{parsed} {parsed!r}" and "127.0.0.1" in str(parsed)
    assert urlsplit(parsed.url).hostname == "127.0.0.1" and unquote(parsed.url) == text


@pytest.mark.parametrize(
    "text",
    [
        "rtsp://admin:x@hunter/y@127.0.0.1/main",
        "rtsp://admin:12/hunter@127.0.0.1/main",
        "rtsp://admin:123/hunter=b@127.0.0.1",
        "rtsp://admin:123?hunter=b@127.0.0.1",
        "rtsp://admin:123#hunter=b@127.0.0.1",
        "rtsp://admin:/hunter=b@127.0.0.1",
        "rtsp://admin:hunter/hunter?hunter#@127.0.0.1/main",
        "rtsp://hunter/a=b@127.0.0.1",
        "rtsp://@admin:x@hunter/y@127.0.0.1",
        "http://127.0.0.1/video.cgi?pwd=a@hunter",
        "http://127.0.0.1:80x/video.cgi?pwd=a@hunter",
        "rtsp://admin:hunter",
        "admin:hunter@127.0.0.1",
        "file:///hunter.mp4",
    ],
)
def test_a_doubtful_address_is_refused_without_being_quoted(text):
    with pytest.raises(UsageError) as caught:
        address(text)
    assert "hunter" not in f"{caught.value} {caught.value.hint}"


def test_an_at_sign_in_the_path_is_escaped_or_follows_an_empty_login(monkeypatch):
    assert address("rtsp://u:p@127.0.0.1/a%40b").url == "rtsp://u:p@127.0.0.1/a%40b"
    place = "127.0.0.1:554/a@b?pwd=hunter@hunter"
    assert address(f"rtsp://@{place}").url == f"rtsp://{place}"
    monkeypatch.setenv("CAMERA_USER", "admin")
    monkeypatch.setenv("CAMERA_PASSWORD", "hunter")
    parsed = address(f"rtsp://@{place}")
    assert parsed.url == f"rtsp://admin:hunter@{place}" and "hunter" not in str(parsed)


@pytest.mark.parametrize("login", ["admin:a hunter", "me@site:hunter", "admin:1/a@hunter"])
def test_an_address_that_is_taken_for_a_file_is_masked(login):
    assert "hunter" not in console.plain(f"cannot read {Path(f'rtsp://{login}@127.0.0.1/main')}")


def test_a_password_from_the_environment_may_hold_anything(monkeypatch):
    monkeypatch.setenv("CAMERA_PASSWORD", "a@b/c%41 ?")
    parts = urlsplit(address("rtsp://admin@127.0.0.1/main").url)
    assert (parts.hostname, unquote(parts.password)) == ("127.0.0.1", "a@b/c%41 ?")
    with pytest.raises(UsageError):
        address("rtsp://127.0.0.1/main")


def test_a_number_is_a_webcam():
    assert address("2").url == "/dev/video2"


@pytest.mark.parametrize(
    ("stated", "placed"),
    [
        ([0, 120, 40, 80], [0, 120, 40, 80]),
        ([None, 40, None, 120], [0, 40, 80, 120]),
        ([0, 40, 40, 80], [0, 40, 41, 80]),
        ([9000, 9040, 0, 40], [9000, 9040, 9080, 9120]),
        ([0, 40, 3_600_000, 3_600_040], [0, 40, 80, 120]),
    ],
)
def test_good_times_are_kept_and_leaps_are_mended(stated, placed):
    timeline = Timeline()
    assert [timeline.place(time, 0.04 * n, None) for n, time in enumerate(stated)] == placed
