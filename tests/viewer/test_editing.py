"""What the editor's routes do to the document and the log, and what they refuse."""

import json
import subprocess

import numpy as np
import pytest

import pixveil
import streams
from footage import ffmpeg, read_frames, read_sound
from pixveil.detect import DetectSettings
from pixveil.regions import document_file
from pixveil.review.find import write_regions
from pixveil.review.source_reader import SourceReader
from pixveil.storage.seeking import FrameSeeker
from pixveil.viewer.lock import IdleLock
from support import command
from viewer.client import ask
from waiting import wait_until

EDITOR = ["files/0/draft", "files/0/portrait/1", "files/0/waveform", "files/0/sound/0"]


def get(url, path):
    return json.loads(ask(url, path).body)


def ready(url):
    """Waits for the people and the sound, and returns the draft."""
    wait_until(lambda: all(task["done"] for task in get(url, "files/0/draft")["tasks"].values()))
    return get(url, "files/0/draft")["draft"]


def edit(url, do, **details):
    return ask(url, "files/0/edit", "POST", json.dumps({"do": do, **details}))


@pytest.fixture
def sealed(walk, key, tmp_path):
    pixveil.protect(
        walk.clip, tmp_path / "walk.mp4", key.public, boxes=walk.clip.with_name("boxes.txt")
    )
    return tmp_path / "walk.mp4"


def test_no_edit_is_lost_when_the_process_is_killed(walk):
    arguments = command("review", walk.clip, "--regions", walk.regions, "--no-browser")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(arguments, text=True, **pipes) as process:
        try:
            ready(url := process.stdout.readline().strip())
            ask(url, "lock", "POST")
            assert edit(url, "mute", start=0, end=1).status == 423
            print(file=process.stdin, flush=True)  # Enter, in the terminal.
            wait_until(lambda: not get(url, "lock")["locked"])
            assert edit(url, "draw area", box=[1, 2, 30, 40]).status == 200
        finally:
            process.kill()
    clip = document_file.load(walk.regions).clips[0]
    assert clip.at(29)[-1][1].box == (1, 2, 30, 40)
    assert walk.regions.stat().st_mode & 0o777 == 0o600


def test_a_protected_files_edits_are_encrypted_and_make_the_same_copy(
    serve, sealed, walk, key, logged, tmp_path
):
    before, kept = sealed.read_bytes(), tmp_path / "kept.json"
    ready(url := serve(sealed, regions=kept).url)
    edit(url, "rename", person=1, name="Visitor")
    edit(url, "mute", start=1, end=2)
    assert b"Visitor" not in kept.read_bytes()
    assert ready(serve(sealed, regions=kept).url)["people"][0]["name"] == "Visitor"

    asked = {"people": [1], "suffix": ".mkv", "sound": True}
    ask(url, "files/0/export", "POST", json.dumps(asked))
    wait_until(lambda: (state := get(url, "export")).get("written") or state["error"])
    pixveil.reveal(sealed, again := tmp_path / "again.mkv", key.path, regions=kept)
    export, spoken = tmp_path / "exports/walk.person-1.mkv", read_sound(walk.clip)[:48000].copy()
    spoken[16000:32000] = 0
    assert np.array_equal(read_sound(export), spoken)
    assert np.array_equal(read_frames(export), read_frames(again))
    assert sealed.read_bytes() == before


def test_each_piece_of_a_stream_has_its_own_edits(serve, key, tmp_path):
    whole = streams.protect(streams.write_source(tmp_path / "source.mp4"), tmp_path / "a.mp4", key)
    streams.copy(whole.target, tmp_path / "piece.ts", before=("-ss", 2))
    ready(url := serve(whole.target).url)
    assert edit(url, "mute", start=0, end=1).status == 200
    assert ready(serve(tmp_path / "piece.ts").url)["muted"] == []


def test_pictures_and_sound_are_logged_before_they_are_given(serve, sealed, walk, logged):
    ready(url := serve(sealed).url)
    logged.path.rename(aside := logged.path.with_suffix(".aside"))
    logged.path.mkdir()
    for path in ("portrait/1", "sound/0", "frame?people=1"):
        assert ask(url, f"files/0/{path}").status == 422
    logged.path.rmdir()
    aside.rename(logged.path)
    for _ in range(2):
        assert ask(url, "files/0/portrait/1").body.endswith(b"\xff\xd9")
        heard = np.frombuffer(ask(url, "files/0/sound/1").body, "<i2") / 32768
        assert np.abs(heard - read_sound(walk.clip)[16000:32000]).max() < 1e-4
    details = [json.loads(line)["detail"] for line in logged.path.read_text().splitlines()]
    assert [sorted({"portraits", "sound"} & {*d}) for d in details] == [
        [],
        ["portraits"],
        ["sound"],
    ]


def test_only_a_user_keeps_the_lock_open_and_no_request_opens_it(serve, sealed):
    now = [0]
    ready(url := serve(sealed, lock=IdleLock(60, lambda: now[0])).url)
    for now[0], path in ((50, "files/0/frame"), (100, "files/0/draft"), (109, "files/0/survey")):
        assert ask(url, path).status == 200
    now[0] = 110
    for path in (*EDITOR, "files", "files/0", "files/0/frame", "files/0/survey", "export"):
        assert ask(url, path).status == 423
    assert edit(url, "undo").status == ask(url, "files/0/export", "POST", "{}").status == 423
    assert ask(url).status == ask(url, "static/lock.js").status == 200
    assert ask(url, "lock", "DELETE").status == 405
    assert get(url, "lock") == {"locked": True}


def test_the_editors_routes_are_guarded_and_refuse_what_makes_no_sense(serve, walk):
    ready(url := serve(walk.clip, review=walk.regions).url)
    before, area = walk.regions.read_bytes(), json.dumps({"do": "draw area", "box": [0, 0, 9, 9]})
    for path in EDITOR:
        assert ask(url, path).headers["Cache-Control"] == "no-store"
        assert ask(url, "/" + path).status == 403
    assert ask(url, "files/0/edit", "POST", area, Origin="http://example.test").status == 403
    assert ask(url, "files/0/export", "POST", "{}").status == 404
    for do, details in [
        ("paint", {}),
        ("undo", {}),
        ("draw", {"frame": 30, "box": [0, 0, 9, 9]}),
        ("draw", {"frame": 0, "box": [300, 0, 309, 9]}),
        ("draw", {"frame": 0, "box": [0, 0, 9, 10**400]}),
        ("draw", {"frame": True, "box": [0, 0, 9]}),
        ("place", {"track": 9, "frame": 0, "box": [0, 0, 9, 9]}),
        ("split", {"person": 1, "frame": 0}),
        ("merge", {"people": [1, 1]}),
        ("merge", {"people": [1, 7]}),
        ("rename", {"person": 1, "name": None}),
        ("mute", {"start": 2, "end": 1}),
        ("mute", {"start": 0, "end": float("nan")}),
    ]:
        assert edit(url, do, **details).status == 400, (do, details)
    assert walk.regions.read_bytes() == before


def test_a_document_that_another_program_changed_is_not_replaced(serve, walk):
    ready(url := serve(walk.clip, review=walk.regions).url)
    walk.regions.write_bytes(changed := walk.regions.read_bytes() + b"\n")
    assert edit(url, "mute", start=0, end=1).status == 422
    assert (walk.regions.read_bytes(), ready(url)["muted"]) == (changed, [])


@pytest.mark.parametrize("name", ["clip.mp4", "raw.h264", "restarted.ts"])
def test_a_seek_in_a_source_finds_the_frame_that_will_be_protected(small, tmp_path, name):
    ffmpeg("-i", small.clip, "-g", "10", "-bf", "0", path := tmp_path / name)
    if name == "restarted.ts":
        ffmpeg("-i", small.clip, "-vf", "negate", "-g", "10", "-bf", "0", tmp_path / "second.ts")
        path.write_bytes(path.read_bytes() + (tmp_path / "second.ts").read_bytes())
    write_regions(path, tmp_path / "a.json", DetectSettings(boxes=small.clip_boxes))
    clip, frames = document_file.load(tmp_path / "a.json").clips[0], read_frames(path)
    seeker = FrameSeeker(SourceReader(path, clip))
    for number in (len(frames) - 1, 12, 3, 22, 0):
        frame = seeker.at(clip.times[number]).frame
        errors = [np.abs(frame.plain().astype(int) - each).mean() for each in frames]
        assert frame.entry.index == np.argmin(errors) == number
    seeker.close()
