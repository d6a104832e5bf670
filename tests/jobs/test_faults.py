"""Whatever stops a job, it leaves no file behind. Past a limit, it stops soon and small."""

import os
import resource
import signal
import struct
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import pyrage
import pytest

import pixveil
from footage import write_clip
from pixveil import limits
from pixveil.errors import BadInput, LimitExceeded, OutputExists
from pixveil.media.containers import png
from pixveil.media.video.read import VideoSource
from pixveil.system.atomic import atomic_output
from support import command, run_cli, unavailable
from waiting import started, wait_until


@pytest.fixture(scope="module")
def long_files(tmp_path_factory, key, small):
    folder = tmp_path_factory.mktemp("long")
    source = write_clip(folder / "clip.mp4", 400, (320, 240))
    return source, pixveil.protect(
        source, folder / "p.mkv", key.public, boxes=small.clip_boxes
    ).target


@pytest.fixture(params=["protect.mkv", "protect.mp4", "reveal.mkv"])
def job(request, long_files, key, small, tmp_path):
    source, protected = long_files
    if request.param == "reveal.mkv":
        return "reveal", protected, "-o", tmp_path / "out.mkv", "-i", key.path
    return (
        "protect",
        source,
        "-o",
        tmp_path / request.param,
        "-r",
        key.public,
        "--boxes",
        small.clip_boxes,
    )


def is_writing(process, folder):
    assert process.poll() is None
    for link in Path(f"/proc/{process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if link.readlink().parent == folder and link.stat().st_size:
                return True
    return False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_nothing(number, job, hold, tmp_path):
    if not Path("/proc/self/fd").exists():
        unavailable("needs Linux")
    environment = hold.environment() | {"TMPDIR": str(tmp_path)}
    with started(command(*job), stderr=subprocess.PIPE, env=environment) as process:
        wait_until(lambda: is_writing(process, tmp_path))
        process.send_signal(number)
        assert b"Traceback" not in process.communicate(timeout=120)[1]
    assert process.returncode == (-number if number == signal.SIGKILL else 130)
    assert list(tmp_path.iterdir()) == []


def capped(kind, most):
    return lambda: resource.setrlimit(kind, (most, most))


def test_a_full_disk_leaves_nothing(job, tmp_path):
    result = run_cli(*job, preexec_fn=capped(resource.RLIMIT_FSIZE, 30_000))
    assert result.returncode == 1 and "cannot write" in result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("target", ["p.mkv", "p.mp4"])
def test_a_failing_worker_is_no_end_of_video(target, small, key, tmp_path, monkeypatch):
    real = VideoSource.frames

    def failing(self):
        for frame in real(self):
            if frame.index == 12:
                raise ZeroDivisionError
            yield frame

    monkeypatch.setattr(VideoSource, "frames", failing)
    (tmp_path / target).write_text("older")
    threads = set(threading.enumerate())  # Those of earlier tests may end meanwhile.
    with pytest.raises(ZeroDivisionError):
        pixveil.protect(
            small.clip, tmp_path / target, key.public, boxes=small.clip_boxes, force=True
        )
    assert [path.read_text() for path in tmp_path.iterdir()] == ["older"]
    assert set(threading.enumerate()) <= threads


def test_a_source_that_is_still_growing_is_refused(small, key, tmp_path):
    source = write_clip(tmp_path / "growing.ts")

    def grow(done, total):
        with source.open("ab") as file:
            file.write(bytes(done == 25))

    with pytest.raises(BadInput):
        pixveil.protect(
            source, tmp_path / "p.mp4", key.public, boxes=small.clip_boxes, progress=grow
        )
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("nameless", [True, False])
def test_an_output_never_replaces_a_file_that_appeared_meanwhile(nameless, tmp_path, monkeypatch):
    if not nameless:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    target = tmp_path / "out"
    with pytest.raises(OutputExists), atomic_output(target):
        target.write_text("theirs")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]
    with atomic_output(target, force=True) as output:
        output.file.write(b"ours")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["ours"]


def small_and_quick():
    capped(resource.RLIMIT_DATA, 1 << 30)()
    capped(resource.RLIMIT_CPU, 20)()


@pytest.mark.parametrize("name", ["huge.png", "huge.gif", "huge.y4m"])
def test_a_huge_picture_is_refused_before_it_is_decoded(name, small, key, tmp_path):
    size = struct.pack(">IIBBBBB", 50_000, 50_000, 8, 2, 0, 0, 0)
    gif = struct.pack("<6sHH3xc4xHHxB3x", b"GIF89a", 60_000, 60_000, b",", 60_000, 60_000, 8)
    (tmp_path / name).write_bytes(
        {
            "huge.png": png.SIGNATURE
            + png.chunk(b"IHDR", size)
            + png.chunk(b"IDAT", b"x")
            + png.END,
            "huge.gif": gif,
            "huge.y4m": b"YUV4MPEG2 W16000 H16000 F1:1 Cmono\nFRAME\n" + bytes(999),
        }[name]
    )
    options = "-r", key.public, "--boxes", small.picture_boxes
    result = run_cli("protect", tmp_path / name, *options, preexec_fn=small_and_quick)
    assert result.returncode == 1 and "too large" in result.stderr


@pytest.mark.parametrize("fault", ["huge-size", "257-slots", "4097-regions"])
def test_a_protected_file_past_a_limit_is_refused(fault):
    vectors = Path(__file__).parents[1] / "format/vectors"
    arguments = vectors / f"regions-bgr8--{fault}.png", "-i", vectors / "key.txt"
    result = run_cli("verify", *arguments, preexec_fn=small_and_quick)
    assert result.returncode == 1 and "limit" in result.stderr


def test_the_limits_themselves_work_and_one_more_does_not(small, key, tmp_path):
    others = [str(pyrage.x25519.Identity.generate().to_public()) for _ in range(limits.KEY_SLOTS)]
    rows = [f"1,{n},{n % 90 + 1},{n // 90 + 1},1,1\n" for n in range(limits.REGIONS + 1)]
    (most := tmp_path / "most.txt").write_text("".join(rows[1:]))
    (more := tmp_path / "more.txt").write_text("".join(rows))
    for name in ("p.png", "p.jpg"):
        pixveil.protect(small.picture, tmp_path / name, [*others[1:], key.public], boxes=most)
        assert pixveil.verify(tmp_path / name, key.path).people == limits.REGIONS
    for recipients, boxes in (([*others, key.public], most), (key.public, more)):
        with pytest.raises(LimitExceeded):
            pixveil.protect(small.picture, tmp_path / "q.png", recipients, boxes=boxes)


def test_a_record_past_its_limit_is_refused(small, key, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_BYTES", 100)
    with pytest.raises(LimitExceeded):
        pixveil.protect(small.picture, tmp_path / "p.png", key.public, mode="frames")


def test_a_file_of_false_starts_is_refused(tmp_path):
    (tmp_path / "odd").write_bytes(b"pxvH\0\x10\0\0" * 500_000)
    assert run_cli("inspect", tmp_path / "odd", preexec_fn=small_and_quick).returncode == 1
