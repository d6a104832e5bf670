"""Rekeying keeps what a file hides, and shares no key with the old one."""

import json

import pytest

import pixveil
from footage import ffmpeg, ffprobe, read_frames, same_frames
from format.test_vectors import revealed_digest
from jobs.material import FAULTY, INDEX, KEY, VECTORS, WHOLE, dissect, links, records_of, vector
from pixveil import errors
from pixveil.jobs.rekey import BrokenChain, rekey
from pixveil.keys import identities as keys
from pixveil.storage.header import ProtectedFile
from support import run_cli


def file_key(path, identity):
    (holder,) = keys.load_identities(identity)
    return next(filter(None, (holder.unwrap(s.body) for s in ProtectedFile(path).header.slots)))


@pytest.mark.parametrize("name", WHOLE)
def test_it_hides_the_same_under_another_file_key(name, tmp_path):
    old, new = VECTORS / name, tmp_path / name
    rekey(old, new, KEY, KEY)
    assert revealed_digest(new, tmp_path) == INDEX[name]["sha256"]
    assert file_key(new, KEY) != file_key(old, KEY)
    assert pixveil.inspect(new)["key_slots"] == 1
    assert [r.body for r in records_of(new, KEY)] == [r.body for r in records_of(old, KEY)]
    assert not set(dissect(new)[1]) & set(dissect(old)[1])
    if name.startswith("sealed"):
        assert dissect(new)[0] == dissect(old)[0]


def test_no_faulty_file_is_made_to_look_whole(key, log, tmp_path):
    for name in FAULTY:
        with pytest.raises(errors.PixveilError) as caught:
            rekey(VECTORS / name, tmp_path / name, key.public, KEY)
        assert caught.value.exit_status == getattr(errors, INDEX[name]["error"]).exit_status, name
    assert list(tmp_path.iterdir()) == []
    assert not log.exists()


def test_a_video_keeps_its_public_part_and_gets_new_noise(talking, key, other_key, tmp_path):
    new = tmp_path / "new.mkv"
    rekey(talking, new, other_key.public, key.path)
    sound = "-map", "0:a", "-c", "copy", "-f", "framemd5", "-"
    assert ffmpeg("-i", new, *sound) == ffmpeg("-i", talking, *sound)
    assert ffprobe(new)["format"]["tags"] == ffprobe(talking)["format"]["tags"]
    before = pixveil.reveal(talking, tmp_path / "before.mkv", key.path).target
    after = pixveil.reveal(new, tmp_path / "after.mkv", other_key.path).target
    assert same_frames(read_frames(before), read_frames(after))
    for plain, old, fresh in zip(*map(read_frames, (before, talking, new)), strict=True):
        hidden = (plain != old).any(axis=2)
        assert (fresh[~hidden] == old[~hidden]).all()
        assert (fresh[hidden] == old[hidden]).mean() < 0.02
        assert (fresh[hidden] == plain[hidden]).mean() < 0.02


def test_in_place_removes_the_viewer_and_is_logged(key, log, tmp_path):
    path = vector("regions-bgr8.mkv", tmp_path)
    path.chmod(0o640)
    old_id = pixveil.inspect(path)["file_id"]
    assert run_cli("rekey", path, "-r", key.public, "-i", KEY).returncode == 2
    result = run_cli("rekey", path, "--in-place", "-r", key.public, "-i", KEY)
    assert result.returncode == 0
    assert "stays readable" in result.stderr
    assert list(tmp_path.iterdir()) == [path]
    assert path.stat().st_mode & 0o777 == 0o640
    with pytest.raises(errors.WrongKey):
        pixveil.verify(path, KEY)
    line = json.loads(log.read_text())
    assert (line["action"], line["file_id"]) == ("rekey", old_id)
    assert line["detail"]["new_file_id"] == pixveil.inspect(path, key.path)["file_id"] != old_id


def test_outputs_that_cannot_be_right_are_refused(key, tmp_path):
    path = vector("sealed.mp4", tmp_path)
    for target in (path, tmp_path / "other.mkv"):
        with pytest.raises(errors.UsageError):
            rekey(path, target, key.public, KEY, force=True)
    with pytest.raises(errors.UsageError):
        rekey(path, None, None, KEY)


def test_a_recording_is_chained_again(recording, key, other_key, tmp_path):
    options = "-r", other_key.public, "-i", key.path
    assert run_cli("rekey", recording[0].parent, "-o", tmp_path / "new", *options).returncode == 0
    new = [tmp_path / "new" / path.name for path in recording]
    assert links(new, other_key.path) == [True, True]
    assert same_frames(read_frames(new[1]), read_frames(recording[1]))
    back = pixveil.reveal(new[1], tmp_path / "back.mp4", other_key.path).target
    assert back.read_bytes() == b"segment 1"


def test_a_swapped_segment_still_shows_afterwards(recording, key, tmp_path):
    options = "-r", key.public, "-i", key.path
    assert run_cli("rekey", recording[1], "--in-place", "--break-chain", *options).returncode == 0
    assert links(recording, key.path) == [True, False]
    assert run_cli("rekey", recording[0].parent, "-o", tmp_path / "new", *options).returncode == 0
    assert links([tmp_path / "new" / path.name for path in recording], key.path) == [True, False]


def test_what_would_break_a_chain_is_refused(recording, key, tmp_path):
    before = [path.read_bytes() for path in recording]
    options = "-r", key.public, "-i", key.path
    with pytest.raises(BrokenChain):
        rekey(recording[1], None, key.public, key.path)
    assert run_cli("rekey", *recording, "--in-place", *options).returncode == 1
    assert run_cli("rekey", *recording[:2], "-o", tmp_path / "new", *options).returncode == 1
    assert not (tmp_path / "new").exists()
    assert [path.read_bytes() for path in recording] == before
    rekey(recording[2], None, key.public, key.path)
    assert links(recording, key.path) == [True, True]


def test_an_output_folder_is_made_and_never_taken_as_input(key, tmp_path):
    path, options = vector("sealed.mp4", tmp_path), ("-r", key.public, "-i", KEY, "--force")
    assert run_cli("rekey", path, "-o", f"{tmp_path}/new/", *options).returncode == 0
    assert run_cli("rekey", tmp_path, "-o", tmp_path / "new", *options).returncode == 0
    assert run_cli("rekey", tmp_path, "-o", tmp_path / "one.mp4", *options).returncode == 2
    assert set(tmp_path.rglob("*.mp4")) == {path, tmp_path / "new" / path.name}
