"""`reveal --person`: one person shows through the whole clip, and nobody else."""

import hashlib
import json
import shutil
import socket
from dataclasses import replace

import cv2
import numpy as np
import pytest

import pixveil
from footage import ffmpeg, read_frames
from pixveil.cli import console
from pixveil.detect.detections import Detections
from pixveil.detect.detector import Model
from pixveil.detect.models.adapters.darknet import YOLO_TUNING
from pixveil.detect.people.closeups import CloseUpSearch
from pixveil.detect.people.doubts import doubts
from pixveil.errors import ModelError, OutputError, UsageError
from pixveil.jobs import documents, people
from pixveil.jobs.log import write as disclosure_log
from pixveil.keys.identities import load_identities
from pixveil.regions.disclosure import covers, outside
from pixveil.regions.document import Clip, Keyframe, Track
from pixveil.storage.unlock import unlock
from support import shared

RED, BLUE = (0, 0, 220), (220, 0, 0)
WIDTH, HEIGHT, FRAMES = 20, 56, 50


class Blobs:
    """Finds whatever is coloured. Like a real model, it gives two who overlap one box."""

    classes, tuning = ("person",), replace(YOLO_TUNING, largest_wh=(320, 288))

    def detect(self, image, class_ids, threshold):
        coloured = (cv2.absdiff(image[..., 0], image[..., 2]) > 100).astype(np.uint8)
        boxes = cv2.connectedComponentsWithStats(coloured)[2][1:, :4].astype(float)
        boxes[:, 2:] += boxes[:, :2]
        return Detections(boxes, np.full(len(boxes), 0.9), np.zeros(len(boxes), np.intp))


def protect_scene(folder, key, *walkers, missed=None):
    """A walker gives the colour, left and top in each frame. Later ones stand in front.

    Track numbers go from left to right, so they change person at each crossing.
    """
    ground = np.random.default_rng(0).integers(60, 120, (12, 30), np.uint8)
    ground = cv2.cvtColor(cv2.resize(ground, (240, 96)), cv2.COLOR_GRAY2BGR)
    with pixveil.Writer(folder / "scene.mkv", key.public, fps=10) as writer:
        for index in range(FRAMES):
            frame, placed = ground.copy(), [walker(index) for walker in walkers]
            for colour, left, top in placed:
                frame[top : top + HEIGHT, max(left, 0) : max(left + WIDTH, 0)] = colour
            found = ((x, y) for colour, x, y in placed if colour != missed)
            boxes = sorted((x - 9, y - 9, x + WIDTH + 9, y + HEIGHT + 5) for x, y in found)
            inside = [box for box in boxes if box[2] > 9 and box[0] < 231]
            writer.write(frame, [pixveil.Region(*box, n) for n, box in enumerate(inside, 1)])
    return folder / "scene.mkv"


@pytest.fixture
def disclose(key, tmp_path, monkeypatch):
    """Gives the summary, and the share of each colour's person that shows in each frame."""
    monkeypatch.setattr(people, "model_for", lambda *_: Model("blobs", "cpu", Blobs(), "digest"))

    def disclose(path, person, **options):
        target, options = tmp_path / "out.mkv", {"check": False} | options
        summary = pixveil.reveal(path, target, key.path, person=person, force=True, **options)
        frames = np.array(read_frames(target))
        shares = {c: (frames == c).all(axis=3).sum(axis=(1, 2)) for c in (RED, BLUE)}
        return summary, {colour: count / (WIDTH * HEIGHT) for colour, count in shares.items()}

    return disclose


@pytest.fixture(scope="module")
def crossing(key, tmp_path_factory):
    walkers = (lambda n: (BLUE, 205 - 4 * n, 20)), (lambda n: (RED, 10 + 4 * n, 30))
    return protect_scene(tmp_path_factory.mktemp("crossing"), key, *walkers)


@pytest.mark.parametrize(
    ("point", "own", "other"), [("0.5:40,40", RED, BLUE), (("0:04.5", 35, 50), BLUE, RED)]
)
def test_one_is_followed_through_a_crossing(crossing, disclose, point, own, other):
    summary, shown = disclose(crossing, point)
    assert (summary.frames, summary.people) == (FRAMES, 1)
    assert shown[own][:20].min() == shown[own][30:].min() == 1
    assert shown[other][:21].max() == shown[other][28:].max() == 0
    assert shown[other].max() < 0.5  # What shows of them where the two are one box is no head.


@pytest.mark.usefixtures("disclose")
def test_the_people_of_a_document_hide_all_that_the_tracks_did(crossing, key):
    reader = unlock(crossing, load_identities(key.path))
    (clip,), stored = documents.document_of(reader).clips, documents.stored_clip(reader)
    assert len(clip.people) == 2
    for frame in range(FRAMES):
        assert not outside(stored.regions(stored.at(frame)), [k.box for _, k in clip.at(frame)])


def test_who_turns_back_at_a_meeting_is_known_by_their_clothes(key, tmp_path, disclose):
    walkers = (
        lambda n: (BLUE, 112 + 4 * abs(n - 24), 28),
        lambda n: (RED, 108 - 4 * abs(n - 24), 30),
    )
    _, shown = disclose(protect_scene(tmp_path, key, *walkers), "0:20,50")
    assert shown[BLUE][:20].max() == shown[BLUE][29:].max() == 0
    assert shown[RED][32:].min() == 1


def test_a_companion_is_covered_before_they_are_first_seen_apart(key, tmp_path, disclose):
    walkers = (lambda n: (BLUE, 18 + 3 * n + max(n - 15, 0), 28)), (lambda n: (RED, 10 + 3 * n, 30))
    summary, shown = disclose(protect_scene(tmp_path, key, *walkers), "4.5:155,50")
    assert shown[BLUE].max() == 0
    assert shown[RED][40:].min() == 1
    assert any(warning.startswith("check ") for warning in summary.warnings)


def test_two_who_walk_abreast_as_one_get_a_warning(key, tmp_path, disclose):
    alone = [lambda n, x=x: (RED, x + n, 30) for x in (15, 65)]
    pair = (lambda n: (RED, 128 + n, 30)), (lambda n: (RED, 120 + n, 30))
    path = protect_scene(tmp_path, key, *alone, *pair)
    for point, warned in ("1:140,50", True), ("1:35,50", False):
        assert warned == any("abreast" in each for each in disclose(path, point)[0].warnings)


def test_a_model_that_needs_the_whole_scene_gets_it(crossing, disclose, monkeypatch):
    monkeypatch.setattr(Blobs, "tuning", replace(Blobs.tuning, needs_whole_scene=True))
    monkeypatch.delattr(CloseUpSearch, "_close_ups")
    _, shown = disclose(crossing, "0.5:40,40", end=2)
    assert (shown[RED].min(), shown[BLUE].max()) == (1, 0)


def test_a_window_narrows_beside_somebody_and_shuts_in_a_crowd():
    def bare(*others, drawn=False):
        """The columns that show at the height of the subject's chest."""
        own = (100, 50, 140, 150)
        subject = Keyframe(0, own) if drawn else Keyframe(0, (0, 0, 300, 300), own)
        keyframes = [subject, *(Keyframe(0, body, body) for body in others)]
        tracks = [Track(n, [each], n) for n, each in enumerate(keyframes)]
        clip = Clip("", 300, 300, [0, 1], tracks=tracks)
        covered = np.zeros((300, 300), bool)
        for region in covers(clip, clip.at(0), {0}):
            covered[region.window] = True
        crowded = any("crowd" in each.reason for each in doubts(clip, {}, []))
        return np.flatnonzero(~covered[90, 90:150]).size, crowded

    left, right, further = (55, 50, 95, 150), (160, 50, 200, 150), (170, 40, 210, 140)
    assert bare(right) == (56, False)
    assert bare(left, right) == (40, False)
    assert bare(left, right, further) == (0, True)
    assert bare(left, right, further, drawn=True)[0] >= 40


def test_who_leaves_is_only_proposed_to_be_who_comes_in(key, tmp_path, disclose):
    path = protect_scene(tmp_path, key, lambda n: (RED, 5 * abs(n - 25) - 45, 30))
    summary, shown = disclose(path, "0:90,50")
    assert shown[RED][:15].min() == 1
    assert shown[RED][25:].max() == 0
    (proposal,) = (w.split()[-1] for w in summary.warnings if "may be the same person" in w)
    assert disclose(path, ["0:90,50", proposal])[1][RED][36:].min() == 1


def test_the_check_covers_whom_protect_missed_and_reports_it(key, tmp_path, disclose):
    walkers = (lambda n: (BLUE, 205 - n // 2, 20)), (lambda n: (RED, 10 + n, 30))
    path = protect_scene(tmp_path, key, *walkers, missed=BLUE)
    reason = "request 7\nAudit         all is well"
    summary, shown = disclose(path, "1:30,50", check=None, reason=reason, start=1, end=2)
    assert (shown[BLUE].max(), shown[RED].min()) == (0, 1)
    assert summary.report == tmp_path / "out.mkv.report.txt"
    assert summary.report.stat().st_mode & 0o077 == 0
    report = summary.report.read_text()
    (audit,) = (line for line in report.splitlines() if line.startswith("Audit"))
    assert "1 found and covered" in audit
    assert "person 1: 1.0 to 2.0 s" in report
    for file in (path, summary.target):
        assert hashlib.sha256(file.read_bytes()).hexdigest() in report
    entry = json.loads(disclosure_log.location().read_text().splitlines()[-1])
    assert (entry["ranges"], entry["detail"]["points"]) == ([[1, 2]], ["1:30,50"])
    assert f"{entry['account']} on {socket.gethostname()}" in report


@pytest.mark.parametrize("by_file", [False, True])
def test_a_reason_can_be_made_compulsory(protected, key, tmp_path, monkeypatch, by_file):
    monkeypatch.setenv("PIXVEIL_LOG", str(log := tmp_path / "log"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    if by_file:
        (tmp_path / "pixveil").mkdir()
        (tmp_path / "pixveil/require-reason").touch()
    else:
        monkeypatch.setenv("PIXVEIL_REQUIRE_REASON", "1")
    path = protected / "regions.png"
    for use in (
        lambda reason: pixveil.reveal(path, tmp_path / "out.png", key.path, reason=reason),
        lambda reason: pixveil.inspect(path, key.path, reason=reason),
        lambda reason: pixveil.Reader(path, key.path, reason=reason).close(),
    ):
        for reason in (None, " "):
            with pytest.raises(UsageError, match="compulsory"):
                use(reason)
        use("case 41")
    actions = [json.loads(line)["action"] for line in log.read_text().splitlines()]
    assert actions == ["reveal", "inspect", "read"]


def test_only_inspect_goes_on_without_a_log(protected, key, tmp_path, monkeypatch, caplog):
    path = protected / "regions.png"
    monkeypatch.setenv("PIXVEIL_LOG", str(path / "log"))
    assert pixveil.inspect(path, key.path)["verified"]
    assert "not recorded" in caplog.text
    with pytest.raises(OutputError):
        pixveil.reveal(path, tmp_path / "out.png", key.path, tracks=1)


def test_the_search_is_cached_encrypted(crossing, disclose, tmp_path, monkeypatch):
    monkeypatch.delenv("PIXVEIL_NO_FINDINGS_CACHE")
    monkeypatch.setenv("PIXVEIL_CACHE", str(tmp_path / "cache"))
    _, first = disclose(crossing, "0.5:40,40")
    (cached,) = (tmp_path / "cache/people").iterdir()
    assert set(json.loads(cached.read_text())) == {"pixveil_regions", "encrypted"}
    monkeypatch.delattr(Blobs, "detect")
    assert np.array_equal(disclose(crossing, "0.5:40,40")[1][RED], first[RED])


@pytest.mark.parametrize(
    "point", ["0.5:120,40", "9:40,40", "0:400,40", "0.5:40", "soon:4,4", "1:nan,4", "-1:4,4", ""]
)
def test_a_point_on_nobody_is_refused(crossing, disclose, tmp_path, point):
    with pytest.raises(UsageError):
        disclose(crossing, point)
    assert not (tmp_path / "out.mkv").exists()


def test_whoever_stands_in_front_shows_but_never_another_head():
    front, behind = (40, 30, 80, 130), (50, 10, 90, 100)
    tracks = [
        Track(n, [Keyframe(0, (0, 0, 150, 150), b)], n) for n, b in enumerate([front, behind])
    ]
    clip = Clip("", 150, 150, [0, 1], tracks=tracks)

    def is_covered(disclosed, x, y):
        regions = covers(clip, clip.at(0), {disclosed})
        return any(r.left <= x < r.right and r.top <= y < r.bottom for r in regions)

    assert not is_covered(0, 60, 80)
    assert is_covered(0, 60, 20)  # the head of the one behind
    assert is_covered(0, 78, 80)  # beside the trunk, where they may show through
    assert is_covered(1, 60, 80)
    assert not is_covered(1, 88, 80)


@pytest.mark.parametrize("name", ["regions.mkv", "sealed.mp4", "regions.png"])
def test_given_boxes_need_no_model(protected, key, tmp_path, name):
    by_point, by_track = (tmp_path / f"{n}.{'png' if 'png' in name else 'mkv'}" for n in "ab")
    pixveil.reveal(protected / name, by_point, key.path, person="0:12,12")
    pixveil.reveal(protected / name, by_track, key.path, tracks=1)
    assert np.array_equal(read_frames(by_point), read_frames(by_track))


def test_real_people_with_the_model_that_protected_them(tiny_path, key, tmp_path, monkeypatch):
    """In these frames of PETS, 13 walks past 11 and 12."""
    clip, path, target = tmp_path / "clip.mp4", tmp_path / "clip.mkv", tmp_path / "out.mkv"
    video = shared("data/pets09-s2l1/video.avi")
    ffmpeg("-i", video, "-vf", "trim=start_frame=60:end_frame=76,crop=320:192:384:160", clip)
    model = shutil.copy(tiny_path, tmp_path / "mine.onnx")
    protected = pixveil.protect(clip, path, key.public, model=model, view="upright")
    assert console.found(protected) == f"{protected.people} tracks"
    labels = np.loadtxt(shared("data/pets09-s2l1/gt.txt"), delimiter=",")
    labels = labels[(labels[:, 0] > 60) & (labels[:, 0] <= 76)] - [61, 0, 385, 161, *[0] * 6]
    _, _, x, y, w, h = labels[labels[:, 1] == 13][8, :6]
    summary = pixveil.reveal(
        path, target, key.path, person=(0.8, x + w / 2, y + h / 2), check=False
    )
    assert summary.model.startswith("mine.onnx")
    showing = (np.array(read_frames(clip)) == np.array(read_frames(target))).all(axis=3)
    for frame, person, x, y, w, h in labels[labels[:, 2] > 0, :6].astype(int):
        share = showing[frame, y : y + h // 6, x + w // 4 : x + 3 * w // 4].mean()
        assert share > 0.95 if person == 13 else share < 0.05

    # Once the model's file is gone, its 8-bit form in the cache will do. With none, nothing shows.
    model.unlink()
    reader = unlock(path, load_identities(key.path))
    assert "from the cache" in people.model_for(reader, None).name
    monkeypatch.setenv("PIXVEIL_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr("pixveil.detect.models.cache.fetch", refuse)
    with pytest.raises(ModelError, match="telling people apart needs a model"):
        pixveil.reveal(path, tmp_path / "none.mkv", key.path, person="0:1,1")
    assert not (tmp_path / "none.mkv").exists()
    assert documents.document_of(reader).clips == [documents.stored_clip(reader)]


def refuse(entry):
    raise ModelError("the hub is out of reach")
