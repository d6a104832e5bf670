"""The command line, as a user meets it."""

import json
import os
import shutil
import subprocess

import pytest

from footage import read_frames, same_frames
from support import program, run_cli


@pytest.fixture
def protected(small, key, tmp_path):
    target = tmp_path / "protected.mkv"
    options = "-r", key.public, "--boxes", small.clip_boxes
    assert run_cli("protect", small.clip, "-o", target, *options).returncode == 0
    return target


def assert_refused(result, status):
    assert result.returncode == status
    assert result.stdout == ""
    assert [line.split()[0] for line in result.stderr.splitlines()] in (
        ["error:"],
        ["error:", "hint:"],
    )


def test_protect_verify_inspect_reveal(protected, small, key, tmp_path):
    assert run_cli("verify", protected, "-i", key.path).returncode == 0
    public = json.loads(run_cli("inspect", protected, "--json").stdout)
    assert (public["mode"], public["frames"], "tracks" in public) == ("regions", 25, False)
    private = json.loads(run_cli("inspect", protected, "--json", "-i", key.path).stdout)
    assert [(t["track"], t["start"], t["end"]) for t in private["tracks"]] == [
        (1, 0, 2.5),
        (2, 0, 2.5),
    ]
    assert "clip.mp4" in run_cli("inspect", protected, "-i", key.path).stdout
    result = run_cli("reveal", protected, "-o", tmp_path / "back.mkv", "-i", key.path)
    assert (result.returncode, result.stdout) == (0, "")
    assert "25 frames, 2 tracks" in result.stderr
    assert same_frames(read_frames(tmp_path / "back.mkv"), read_frames(small.clip))


def test_keygen_prints_only_the_public_key_and_never_replaces_one(tmp_path):
    path = tmp_path / "key.txt"
    made = run_cli("keygen", "-o", path)
    assert made.stdout == subprocess.check_output([program("age-keygen"), "-y", path], text=True)
    assert path.stat().st_mode & 0o777 == 0o600
    secret = path.read_text()
    assert_refused(run_cli("keygen", "-o", path), 1)
    assert path.read_text() == secret


def test_with_no_recipient_the_users_own_key_is_made_and_used(small, tmp_path):
    source = shutil.copy(small.picture, tmp_path)
    environment = os.environ | {"XDG_CONFIG_HOME": str(tmp_path / "config")}
    first = run_cli("protect", source, "--boxes", small.picture_boxes, env=environment)
    assert str(tmp_path / "config/pixveil/key.txt") in first.stderr
    target = tmp_path / "back.png"
    assert (
        run_cli(
            "reveal", tmp_path / "picture.protected.png", "-o", target, env=environment
        ).returncode
        == 0
    )
    assert same_frames(read_frames(target), read_frames(small.picture))


def test_several_inputs_go_to_a_folder_and_a_bad_one_stops_no_other(small, key, tmp_path):
    (tmp_path / "bad.mp4").write_text("no video")
    sources = small.clip, tmp_path / "bad.mp4", small.picture
    result = run_cli(
        "protect", *sources, "-o", tmp_path / "out", "-r", key.public, "--mode", "frames"
    )
    assert result.returncode == 1 and "bad.mp4" in result.stderr
    assert {path.name for path in (tmp_path / "out").glob("[!.]*")} == {"clip.mkv", "picture.png"}


def test_a_wrong_key_exits_3(protected, other_key, tmp_path):
    assert_refused(run_cli("reveal", protected, "-o", tmp_path / "x.mkv", "-i", other_key.path), 3)
    assert_refused(run_cli("verify", protected, "-i", other_key.path), 3)
    assert list(tmp_path.iterdir()) == [protected]


@pytest.mark.parametrize("fault", ["flip", "cut"])
def test_an_altered_or_cut_file_exits_4(fault, protected, key, tmp_path):
    data = bytearray(protected.read_bytes())
    data[len(data) // 2] ^= 1
    protected.write_bytes(data if fault == "flip" else data[: len(data) // 2])
    assert_refused(run_cli("reveal", protected, "-o", tmp_path / "x.mkv", "-i", key.path), 4)
    assert_refused(run_cli("verify", protected, "-i", key.path), 4)
    assert list(tmp_path.iterdir()) == [protected]
    salvaged = run_cli("reveal", protected, "-o", tmp_path / "x.mkv", "-i", key.path, "--salvage")
    assert salvaged.returncode == 4 and "missing: frame" in salvaged.stderr
    assert read_frames(tmp_path / "x.mkv")


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("protect missing.mp4 -o out.mkv", 1),
        ("protect empty.mp4 -o out.mkv", 1),
        ("protect notes.txt -o out.mkv", 1),
        ("protect notes.txt -o out.png", 1),
        ("protect clip.mp4 -o taken.mkv", 1),
        ("protect clip.mp4 -o notes.txt/out.mkv", 1),
        ("protect clip.mp4 -o clip.mp4 --force", 2),
        ("protect clip.mp4 -o link.mp4 --force", 2),
        ("protect clip.mp4 -o out.mp4 --mode regions", 2),
        ("protect clip.mp4 -o out.mkv --mode sealed", 2),
        ("protect clip.mp4 -o out.mkv --mode ecb", 2),
        ("protect clip.mp4 -o out.mkv --cover blur", 2),
        ("protect clip.mp4 -o out.mp4 --quality 0", 2),
        ("protect clip.mp4 -o out.mp4 --cover-only", 2),
        ("protect clip.mp4 -o out.avi", 2),
        ("protect clip.mp4 -o out.png", 2),
        ("protect clip.mp4 -o out.mkv --cipher des", 2),
        ("protect clip.mp4 -o out.mkv --backend abacus", 2),
        ("protect clip.mp4 -o out.mkv -r age1mistyped", 2),
        ("protect clip.mp4 -o out.mkv -r notes.txt", 2),
        ("protect clip.mp4 -o out.mkv --no-such-option", 2),
        ("reveal clip.mp4 -o out.mkv -i key.txt", 1),
        ("reveal clip.mp4 -o key.txt -i key.txt --force", 2),
        ("reveal clip.mp4 -o out.mkv -i missing.txt", 1),
        ("reveal clip.mp4 -o out.mkv -i notes.txt", 2),
        ("reveal clip.mp4 -i key.txt", 2),
        ("inspect empty.mp4", 1),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(arguments, status, small, key, tmp_path):
    for source in (small.clip, key.path):
        shutil.copy(source, tmp_path)
    for name, text in {
        "empty.mp4": "",
        "notes.txt": "a few words\n" * 99,
        "taken.mkv": "x",
    }.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "link.mp4").symlink_to("clip.mp4")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    options = ["-r", key.public, "--boxes", small.clip_boxes] * arguments.startswith("protect")
    assert_refused(run_cli(*arguments.split(), *options, cwd=tmp_path), status)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_secret_key_never_reaches_a_message(protected, key):
    secret = key.path.read_text().split()[-1]
    for arguments in (
        [protected, "-i", secret[:-1]],
        [secret, "-i", key.path],
        [protected, secret],
    ):
        result = run_cli("verify", *arguments)
        assert result.returncode != 0 and secret[20:-1] not in result.stderr
