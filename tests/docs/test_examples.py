"""The programs in examples/ run as they are."""

import subprocess
import sys

import cv2

from support import ROOT


def run_example(name, folder, *arguments):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def test_protect_file(tmp_path, tiny_path):
    video = ROOT / "samples/street.mp4"
    [line] = run_example("protect_file.py", tmp_path, video, tiny_path)
    assert line.startswith("30 frames")
    assert (tmp_path / "original.mp4").read_bytes() == video.read_bytes()


def test_write_and_read_frames(tmp_path):
    assert run_example("write_frames.py", tmp_path) == ["wrote 25 frames"]
    _, public = cv2.VideoCapture(str(tmp_path / "walk.mkv")).read()
    assert public[60:180, :40, 0].std() > 60  # Noise, where a flat red box was drawn.
    lines = run_example("read_frames.py", tmp_path, "walk.mkv", "key.txt")
    assert lines == [f"{step / 25:.2f} s, track 1: [0, 0, 255]" for step in range(25)]


def test_encrypt_fields(tmp_path):
    assert run_example("encrypt_fields.py", tmp_path) == ["['08:01', '17:30']"]
    assert "AB12 CDE" not in (tmp_path / "hidden.csv").read_text()
