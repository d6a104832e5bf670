"""Runs the `sh` blocks of each guide in order, and checks what the guide promises."""

import csv
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack

import cv2
import pytest

import pixveil
from cameras import PASSWORD, USER, RtspServer
from footage import ffmpeg
from live.sites import serving
from streams import payloads
from support import ROOT, program
from waiting import wait_until

GUIDES = ROOT / "docs/guides"
SAMPLES = ROOT / "samples"

# The default model is a download, so commands that detect are given a local one.
PRELUDE = """
pixveil() {
  case "$*" in
    *--boxes*) ;;
    protect*|detect*|audit*|evaluate*--preset*) set -- "$@" --model "$MODEL" ;;
  esac
  "$PYTHON" -m pixveil "$@"
}
"""


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PIXVEIL_LOG", str(tmp_path / "log.jsonl"))
    shutil.copy(SAMPLES / "street.mp4", tmp_path)


def blocks_of(guide, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (GUIDES / guide).read_text(), re.S | re.M)


def follow(guide, model="", steps=slice(None)):
    blocks = blocks_of(guide, "sh")[steps]
    result = subprocess.run(
        [program("bash"), "-euc", PRELUDE + "".join(blocks)],
        env={**os.environ, "PYTHON": sys.executable, "MODEL": str(model)},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def column(path, name):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return [row[name] for row in csv.DictReader(file)]


def first_frame(path):
    return cv2.VideoCapture(str(path)).read()[1].astype(int)


def test_every_guide_is_followed():
    for guide in GUIDES.glob("*.md"):
        assert f"test_{guide.stem.replace('-', '_')}" in globals()


def test_publish(tmp_path, tiny_path):
    (tmp_path / "dataset/day1").mkdir(parents=True)
    shutil.copy(SAMPLES / "street.jpg", "dataset/day1")
    follow("publish.md", tiny_path)
    assert column(tmp_path / "report.csv", "status") == ["protected"]
    for copy, source in [("public.mp4", "street.mp4"), ("public/day1/street.jpg", "street.jpg")]:
        changed = abs(first_frame(copy) - first_frame(SAMPLES / source)).max(axis=2) > 40
        assert changed.mean() > 0.02
        with pytest.raises(pixveil.errors.NotProtected):
            pixveil.inspect(copy)


def test_correct_detection(tmp_path, tiny_path):
    labels = "".join(f"{frame},1,20,400,60,150\n" for frame in range(1, 11))
    (tmp_path / "labels.txt").write_text(labels)
    follow("correct-detection.md", tiny_path)
    changed = (first_frame("street.mkv") != first_frame("street.mp4")).any(axis=2)
    assert changed[400:549, 20:79].mean() > 0.99  # the added box
    assert changed[:90, 610:].mean() > 0.99  # the zone
    assert changed.mean() < 0.5
    assert cv2.imread("check.jpg") is not None
    assert cv2.imread("plot.png") is not None
    assert cv2.imread("showing.jpg") is not None
    assert (first_frame("mended.mkv") != first_frame("street.mp4")).any(axis=2)[
        changed
    ].mean() > 0.99


def test_access_request(tmp_path, tiny_path):
    public_key = pixveil.keygen("key.txt")
    ffmpeg("-i", "street.mp4", "-frames:v", 5, "short.mp4")
    pixveil.protect("short.mp4", "street.mkv", [public_key], model=tiny_path)
    follow("access-request.md")
    same = (first_frame("applicant.mkv") == first_frame("short.mp4")).all(axis=2)
    assert same[220:290, 515:535].mean() > 0.95  # the applicant
    assert same[280:340, 690:705].mean() < 0.05  # somebody else
    assert "request 7" in (tmp_path / "applicant.mkv.report.txt").read_text()
    assert column(tmp_path / "disclosures.csv", "reason") == ["request 7"]


def test_evidence(tmp_path, tiny_path):
    pixveil.keygen("key.txt")
    (tmp_path / "court.pub").write_text(pixveil.keygen("court.txt"))
    printed = follow("evidence.md", tiny_path)
    assert printed.count(pixveil.inspect("sealed.mp4", "court.txt")["digest"]) == 2
    assert (tmp_path / "original.mp4").read_bytes() == (SAMPLES / "street.mp4").read_bytes()
    assert cv2.VideoCapture("person.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 20
    assert 'Good "pixveil" signature for depot' in printed
    assert column(tmp_path / "disclosures.csv", "reason") == [
        "case 41",
        *[""] * 2,
        *["access request 7"] * 3,
    ]


def test_two_people(tmp_path, small, tiny_path):
    shutil.copy(small.clip, "street.mp4")
    for name in ("ana", "ben", "chi"):
        (tmp_path / f"{name}.pub").write_text(pixveil.keygen(f"{name}.txt"))
    assert "theft, case 41" in follow("two-people.md", tiny_path)
    assert (tmp_path / "original.mp4").read_bytes() == small.clip.read_bytes()
    with pytest.raises(pixveil.WrongKey):
        pixveil.verify("sealed.mp4", "ana.txt")


def test_recorder(tmp_path, small):
    """tests/stream/test_proxy.py runs the first half of this guide, with a real recorder."""
    (tmp_path / "police.pub").write_text(pixveil.keygen("police.txt"))
    (tmp_path / "recordings/door").mkdir(parents=True)
    pixveil.protect(small.clip, "door.ts", pixveil.keygen("key.txt"), boxes=small.clip_boxes)
    frigate = "-f segment -segment_time 2 -segment_format mp4 -reset_timestamps 1 -c copy -an"
    ffmpeg("-i", "door.ts", *frigate.split(), "recordings/door/%d.mp4")
    follow("recorder.md")
    originals = sorted((tmp_path / "originals").iterdir())
    assert [packet for path in originals for packet in payloads(path)] == payloads(small.clip)
    assert pixveil.verify("incident.mp4", "police.txt").frames == 10


def test_site(tmp_path, tiny_path):
    ffmpeg("-stream_loop", 20, "-i", "street.mp4", "-an", "-c", "copy", "camera.mkv")
    with ExitStack() as stack:
        (server := RtspServer(tmp_path / "camera.mkv")).start()
        stack.callback(server.stop)
        (text,) = blocks_of("site.md", "toml")
        text = re.sub(r"rtsp://.*main", server.url(login=""), text).replace("admin", USER)
        (site := tmp_path / "site.toml").write_text(f'model = "{tiny_path}"\nlisten = "0"\n{text}')
        (tmp_path / "camera.password").write_text(PASSWORD)
        follow("site.md", steps=slice(2))
        served = stack.enter_context(serving(site))
        for name in ("door", "yard"):
            wait_until(lambda name=name: 0 < served.metric("covered_ratio", name) < 0.5)
        assert served.stop() == 0
    follow("site.md", steps=slice(2, None))
    (public,), (original,) = tmp_path.glob("recordings/door/*.mp4"), tmp_path.glob("originals/*")
    assert (first_frame(original) == first_frame("street.mp4")).all()
    assert pixveil.verify(public, "key.txt").frames


def test_lost_keys(tmp_path, small):
    (tmp_path / "archive").mkdir()
    public_key = pixveil.keygen("key.txt")
    pixveil.protect(small.clip, "archive/door.mp4", [public_key], boxes=small.clip_boxes)
    follow("lost-keys.md")
    for name in ("new.txt", "backup.txt"):
        assert pixveil.verify("rekeyed/door.mp4", name).frames == 25
    with pytest.raises(pixveil.WrongKey):
        pixveil.verify("rekeyed/door.mp4", "key.txt")
    assert pixveil.verify("archive/door.mp4", "key.txt").frames == 25
