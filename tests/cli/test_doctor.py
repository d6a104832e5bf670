import os
import subprocess
import sys
from pathlib import Path

import av
import pytest

import pixveil
from pixveil.cli import doctor, round_trip
from support import program


def report(said):
    return {line[:12].strip(): line[13:] for line in said.splitlines()}


def test_doctor_reports_and_leaves_no_trace(cli, tmp_path, monkeypatch):
    for name in "XDG_CONFIG_HOME", "XDG_STATE_HOME", "PIXVEIL_CACHE":
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("PIXVEIL_REQUIRE_REASON", "1")

    result = cli("doctor")

    lines = report(result.said)
    assert result.status == 0
    assert lines["pixveil"] == pixveil.__version__
    assert f"av {av.__version__}" in lines["libraries"]
    assert lines["ciphers"].startswith("portable")
    assert lines["key"].startswith("none yet")
    assert lines["round trip"].endswith("regions, frames, sealed, stream")
    assert "warning" not in result.said and "note" not in result.said
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    assert "PIXVEIL_LOG" not in os.environ


def test_a_library_that_does_not_load_spoils_only_its_line(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "pixveil.detect.models.runtime", None)

    result = cli("doctor")

    assert result.status == 1
    failed = [label for label, text in report(result.said).items() if "FAILED" in text]
    assert failed == ["CPU models", "GPU models"]


def test_a_log_that_cannot_be_written_fails(cli, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PIXVEIL_LOG", str(tmp_path / "file/folder/log.jsonl"))

    result = cli("doctor")

    assert result.status == 1
    assert report(result.said)["log"].startswith("FAILED: NotADirectoryError")


def test_a_library_under_another_name_is_no_failure(monkeypatch):
    monkeypatch.setattr(doctor.metadata, "requires", lambda _: ["av>=18", "renamed-build>=1"])
    assert doctor._libraries() == f"av {av.__version__}, renamed-build not installed by that name"


def test_the_round_trip_notices_a_square_left_bare(tmp_path, monkeypatch):
    protect = pixveil.protect
    elsewhere = tmp_path / "elsewhere.txt"
    elsewhere.write_text("1,1,1,1,8,8\n")
    monkeypatch.setattr(
        pixveil, "protect", lambda *paths, mode, boxes: protect(*paths, mode=mode, boxes=elsewhere)
    )
    with pytest.raises(pixveil.PixveilError, match="did not hide"):
        list(round_trip.round_trip(tmp_path))


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("pixveil --version re", "reveal"),
        ("pixveil protect a.mp4 --mode s", "sealed"),
        ("pixveil record 0 --mode st", "stream"),
        ("pixveil audit a.mp4 --view l", "left"),
    ],
)
def test_bash_completes_commands_and_values(typed, offered):
    script = f"""
        source <(_PIXVEIL_COMPLETE=source_bash pixveil)
        COMP_WORDS=({typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _pixveil_completion pixveil; echo "${{COMPREPLY[@]}}"
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    result = subprocess.run(
        [program("bash"), "-c", script],
        env={**os.environ, "PATH": path},
        capture_output=True,
        text=True,
        check=True,
    )
    assert offered in result.stdout.split()
    assert all(word.startswith(typed.split()[-1]) for word in result.stdout.split())
