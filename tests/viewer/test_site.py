"""A site in the viewer: its days, playback across segments, and spans that cross them."""

import json
import shutil
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from selenium.webdriver import Keys

from cameras import contents, decoded
from footage import ffmpeg
from live.months import record_days
from live.recorders import PERSON, Finder
from pixveil.frame import Region
from pixveil.live import holds, retention
from pixveil.live.segment_list import list_segments
from pixveil.review.handover import Handover
from viewer.client import ask
from waiting import wait_until

INSIDE = np.s_[PERSON.top + 8 : PERSON.bottom - 8, PERSON.left + 12 : PERSON.right - 12]


class Given(Finder):
    model = "boxes from a test"  # The viewer then takes its tracks for people, and needs no model.


@pytest.fixture(scope="module")
def recorded(key, signer, tmp_path_factory):
    """The door has two runs, an hour apart. Every segment lasts a second."""
    root = tmp_path_factory.mktemp("site")
    clip = root / "clip.mkv"
    coding = "-vf noise=alls=30:allf=t -c:v libx264 -preset veryfast -g 10 -sc_threshold 0"
    ffmpeg(*["-f", "lavfi", "-i", "testsrc2=s=96x64:r=10:d=60"], *coding.split(), clip)
    for name, hour, segments, options in [
        ("door", 12, 5, {"sign": signer.path}),
        ("door", 13, 2, {"sign": signer.path}),
        ("yard <b>", 12, 4, {"mode": "stream"}),
    ]:
        folder, second = root / "recordings" / name, timedelta(seconds=1)
        record_days(clip, folder, key, [segments], hour / 24, second, finder=Given(), **options)
    return root / "recordings", [pixels for _, pixels in decoded(clip)]


@pytest.fixture
def site(recorded, serve, tmp_path):
    root = shutil.copytree(recorded[0], tmp_path / "recordings")
    folders = sorted(root.iterdir())
    made = SimpleNamespace(root=root, folders=folders, source=recorded[1])
    made.segments = [list_segments(folder) for folder in folders]
    made.start = [segments[0].start for segments in made.segments]
    made.open = lambda: setattr(made, "url", serve(root).url)
    return made


def get(site, path):
    return json.loads(ask(site.url, path).body)


def post(site, path, **body):
    return ask(site.url, path, "POST", json.dumps(body))


def day_of(site):
    return get(site, f"day?start={site.start[0] - 3600}&end={site.start[0] + 80_000}")


def export(site, camera, start, end, people):
    """Times count from the camera's first segment."""
    start, end = (site.start[camera] + time for time in (start, end))
    asked = {"start": start, "end": end, "people": people, "suffix": ".mkv", "reason": "case 41"}
    assert post(site, f"cameras/{camera}/export", **asked).status == 200
    state = wait_until(lambda: (s := get(site, "export")).get("written", s["error"]) and s)
    assert not state["error"]
    return state, [pixels for _, pixels in decoded(state["path"])]


def is_same(a, b):
    return np.abs(a.astype(int) - b).mean() < 2


def is_covered(pixels):
    return pixels[INSIDE].std(axis=(0, 1)).max() < 1


def test_a_day_has_footage_holds_and_deletions(site, key, protected):
    door, (first, _, third, *later) = site.folders[0], site.segments[0]
    clock = SimpleNamespace(unix_us=lambda: (third.start + 60) * 10**6, monotonic=lambda: 0)
    retention.prune({door: retention.Policy(timedelta(seconds=60))}, clock)
    shutil.copy(protected / "sealed.mp4", site.root / "other.mp4")
    site.open()
    assert (
        post(site, "cameras/0/hold", start=third.start, end=third.start + 9, reason="x").status
        == 200
    )
    listing, (row, yard) = get(site, "files"), day_of(site)
    assert [camera["name"] for camera in listing["cameras"]] == ["door", "yard <b>"]
    assert [listing["names"][file] for file in listing["others"]] == ["other.mp4"]
    assert row["deleted"] == [[first.start, third.start]] and not yard["holds"]
    assert [hold["id"] for hold in row["holds"]] == [holds.read(door)[0].id]
    assert len(row["segments"]) == 1 + len(later) and len(yard["segments"]) == len(site.segments[1])
    for file, name, start, end, _ in row["segments"]:
        frames = contents(site.root / name, key).frames
        assert listing["names"][file] == name
        assert abs(end - start - len(frames) / 10) < 1


def test_new_segments_appear_and_no_number_changes(site, tmp_path):
    newest = site.folders[0] / site.segments[0][-1].name
    newest.rename(tmp_path / "later")
    site.open()
    before = get(site, "files")["names"]
    (tmp_path / "later").rename(newest)
    assert day_of(site)[0]["segments"][-1][0] == len(before)
    assert get(site, "files")["names"][:-1] == before and get(site, f"files/{len(before)}")["video"]


@pytest.mark.parametrize("camera", [0, 1])
def test_a_span_holds_exactly_its_frames(camera, site, logged):
    site.open()
    state, frames = export(site, camera, 1, 4, "all")
    assert len(frames) == 30 and all(map(is_same, frames, site.source[10:]))
    assert not is_same(site.source[10], site.source[11])
    assert np.diff([time for time, _ in decoded(state["path"])]).tolist() == [100] * 29
    assert logged.lines()[:3] == [("export", None, "case 41")] * 3
    report = Path(state["report"]).read_text()
    assert all(segment.name in report for segment in site.segments[camera][1:4])


def test_a_span_says_what_it_skips(site):
    door = site.segments[0]
    cut = site.folders[0] / door[2].name
    cut.write_bytes(cut.read_bytes()[:-40])
    second_run = next(segment for segment in door if segment.tag != door[0].tag)
    site.open()
    state, frames = export(site, 0, 0, second_run.start - site.start[0] + 1, [])
    said = " ".join(state["warnings"])
    assert f"{cut.name} is damaged" in said and "there is no footage from" in said
    assert len(frames) > 50 and all(map(is_covered, frames))


def test_only_who_was_chosen_in_a_segment_shows(site, logged):
    site.open()
    wait_until(lambda: "draft" in get(site, "files/1/draft"))
    (person,) = (each["id"] for each in get(site, "files/1/draft")["draft"]["people"])
    asked = {"start": site.start[0], "end": site.start[0] + 3, "suffix": ".mkv"}
    assert post(site, "cameras/0/export", people=[[1, person]], **asked).status == 400
    assert post(site, "files/1/chosen", people=[person + 1]).status == 400
    assert post(site, "files/1/chosen", people=[person]).status == 200
    for other in (3, 4):  # These close the segment.
        get(site, f"files/{other}")
    _, frames = export(site, 0, 0, 3, [[1, person]])
    assert list(map(is_covered, frames)) == [True] * 10 + [False] * 10 + [True] * 10
    assert is_same(frames[15][INSIDE], site.source[15][INSIDE])
    assert [shown for action, shown, _ in logged.lines() if action == "export"] == [
        [],
        [person],
        [],
    ]


def test_what_the_audit_finds_is_covered_in_its_own_frame(site, monkeypatch):
    monkeypatch.setattr(Handover, "missed", lambda *_: {15: [Region(72, 0, 96, 16)]})
    site.open()
    _, frames = export(site, 0, 0, 3, [])
    flat = [frame[:16, 72:].std(axis=(0, 1)).max() < 1 for frame in frames]
    assert len(frames) == 30 and np.flatnonzero(flat).tolist() == [15]


def test_a_span_in_which_the_size_changes_is_refused(site, key, tmp_path):
    clip = tmp_path / "wide.mkv"
    ffmpeg("-f", "lavfi", "-i", "testsrc2=s=128x64:r=10:d=30", "-g", 10, clip)
    record_days(clip, site.folders[0], key, [1], 14 / 24, timedelta(seconds=1))
    site.open()
    asked = {"start": site.start[0], "end": site.start[0] + 9000, "suffix": ".mp4", "people": []}
    post(site, "cameras/0/export", **asked)
    assert "changes size" in wait_until(lambda: get(site, "export")["error"])
    assert not list(tmp_path.glob("exports/*"))


def test_bad_requests_are_refused(site):
    site.open()
    good = {"start": site.start[0], "end": site.start[0] + 2, "people": "all", "suffix": ".mp4"}
    for wrong in (
        {"end": site.start[0]},
        {"end": site.start[0] + 10**6},
        {"start": 5, "end": 9},
        {"start": "0"},
        {"people": None},
        {"people": [1]},
        {"suffix": "/../x.mp4"},
        {"suffix": []},
    ):
        assert post(site, "cameras/0/export", **good | wrong).status == 400
    assert post(site, "cameras/2/export", **good).status == 404
    assert post(site, "cameras/0/hold", **good, reason="").status == 400
    assert ask(site.url, "day?start=x&end=9").status == 400


def test_the_page_plays_across_segments_and_exports_a_span(site, page, logged):
    for folder, segments in zip(site.folders, site.segments, strict=True):
        for segment in segments[5:]:
            (folder / segment.name).unlink()
    site.open()
    page.driver.get(site.url)
    page.shows(file=4)
    assert page.text("#name") == "door" and page.read("#cameras") == "dooryard <b>"
    page.press("[", "[", "[")
    page.shows(file=1, start=0)
    page.press("a", " ")
    page.until(lambda: "No footage follows" in page.read("#toast"))
    page.shows(file=4, show="all")
    assert is_same(cv2.blur(page.pixels(), (5, 5)), cv2.blur(site.source[49], (5, 5)))
    assert logged.lines().count(("view", None, None)) == 4
    page.press("[", "[")
    page.shows(file=2, show="")
    page.until(lambda: page.count(".card"))
    page.click(".card")
    page.shows(show=1)
    page.press("]")
    page.shows(file=3, show="")
    page.drag(".track .footage", (0.3, 0.3), (0.7, 0.3))
    page.press("e", holding=Keys.SHIFT)
    page.until(lambda: "Person 1 in the segment of" in page.text("#span-chosen"))
    page.find("#export-reason").send_keys("case 41")
    page.click("#span-hold")
    page.until(lambda: page.count(".track .hold"))
    page.click("#export-start")
    page.until(lambda: page.read("#export-result").startswith("Saved"))
    frames = [pixels for _, pixels in decoded(page.exported()[0].removeprefix("Saved "))]
    assert list(map(is_covered, frames)) == [True] * 10 + [False] * 10 + [True] * 10
