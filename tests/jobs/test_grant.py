"""A grant adds a key slot, changes nothing else, and is never half done."""

import hashlib
import json
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest
from PIL import Image

import pixveil
from footage import ffmpeg, read_frames, same_frames, write_picture
from format.surgery import flipped
from format.test_vectors import revealed_digest
from jobs.material import FAULTY, INDEX, KEY, VECTORS, WHOLE, dissect, links, vector
from pixveil import errors
from pixveil.format import wire
from pixveil.jobs.grant import grant
from pixveil.storage.header import ProtectedFile
from support import program, run_cli


def without_headers(path):
    public, items = dissect(path)
    return public, [body if tag == wire.RECORD else tag for tag, body in items]


@pytest.mark.parametrize("name", WHOLE)
def test_both_keys_open_it_and_only_the_headers_change(name, key, tmp_path):
    path = vector(name, tmp_path)
    grant(path, key.public, KEY)
    assert without_headers(path) == without_headers(VECTORS / name)
    assert ProtectedFile(path).header.slots[:-1] == ProtectedFile(VECTORS / name).header.slots
    assert revealed_digest(path, tmp_path) == INDEX[name]["sha256"]
    assert pixveil.inspect(path, key.path)["digest"] == pixveil.inspect(path, KEY)["digest"]


def test_no_faulty_file_is_touched_or_made_to_look_whole(key, log, tmp_path):
    for name in FAULTY:
        with pytest.raises(errors.PixveilError) as caught:
            grant(vector(name, tmp_path), key.public, KEY)
        assert caught.value.exit_status == getattr(errors, INDEX[name]["error"]).exit_status, name
        assert (tmp_path / name).read_bytes() == (VECTORS / name).read_bytes()
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(FAULTY)
    assert not log.exists()


def test_damage_that_only_a_matroska_checksum_shows_is_not_mended(key, tmp_path):
    path = vector("regions-bgr8.mkv", tmp_path)
    path.write_bytes(flipped(path.read_bytes(), -1))
    with pytest.raises(errors.DamagedFile):
        grant(path, key.public, KEY)


@pytest.mark.parametrize("piped", [False, True])
def test_a_video_with_sound_still_plays_and_seeks(piped, talking, key, other_key, tmp_path):
    path = tmp_path / "p.mkv"
    remux = "-i", talking, "-map", "0", "-c", "copy", "-copyts", "-avoid_negative_ts", "disabled"
    path.write_bytes(ffmpeg(*remux, "-f", "matroska", "-") if piped else talking.read_bytes())
    before = without_headers(path)
    grant(path, other_key.public, key.path)
    assert without_headers(path) == before
    assert pixveil.verify(path, other_key.path).frames == 25
    strict = [program("ffmpeg"), "-v", "warning", "-ss", "2", "-i", path, "-f", "null", "-"]
    assert subprocess.run(strict, capture_output=True, check=True).stderr == b""
    with av.open(path) as container:
        for second in (2, 0, 1):
            container.seek(1000 * second + 500, stream=container.streams.video[0])
            assert next(container.demux(video=0)).pts == 1000 * second


def test_matroska_indexes_point_at_the_same_elements(talking, key, other_key, tmp_path):
    def pointed_at(data):
        """Walks the file with no help from pixveil."""

        def number(at):
            size = 9 - data[at].bit_length()
            return int.from_bytes(data[at : at + size]) ^ 1 << 7 * size, at + size

        def children(at, end):
            while at < end:
                name, at = number(at)
                length, at = number(at)
                yield name, at, at + length
                at += length

        _, start, end = list(children(0, len(data)))[1]
        masters, cluster, found = [(start, end)], None, []
        for master in masters:
            for name, first, last in children(*master):
                value = int.from_bytes(data[first:last][:8])
                if name in (0x14D9B74, 0xDBB, 0xC53BB6B, 0x3B, 0x37):
                    masters.append((first, last))
                elif name in (0x13AC, 0x71):
                    pointed, cluster, _ = next(children(start + value, end))
                    found.append(pointed)
                elif name == 0x70:
                    _, group, _ = next(children(cluster + value, end))
                    found.append(data[group : group + 32])
        return found

    path = shutil.copyfile(talking, tmp_path / "p.mkv")
    grant(path, other_key.public, key.path)
    assert pointed_at(path.read_bytes()) == pointed_at(talking.read_bytes())
    assert len(pointed_at(path.read_bytes())) >= 9


def test_a_record_that_spans_png_chunks(key, other_key, tmp_path):
    profile = np.random.default_rng(0).bytes(1_500_000)
    Image.open(write_picture(tmp_path / "a.png")).save(tmp_path / "b.jpg", icc_profile=profile)
    path = pixveil.protect(tmp_path / "b.jpg", tmp_path / "p.png", key.public, mode="frames").target
    assert path.read_bytes().count(b"pvEN") > 1
    grant(path, other_key.public, key.path)
    assert pixveil.verify(path, other_key.path).frames == 1


def test_a_recording_keeps_its_chain_and_plays(recording, key, other_key):
    frames = read_frames(recording[0])
    result = run_cli("grant", recording[0].parent, "-r", other_key.public, "-i", key.path)
    assert result.returncode == 0
    assert links(recording, other_key.path) == links(recording, key.path) == [True, True]
    assert same_frames(read_frames(recording[0]), frames)


def test_permissions_and_links_are_kept(key, tmp_path):
    path, link = vector("sealed.jpg", tmp_path), tmp_path / "link.jpg"
    path.chmod(0o440)
    link.symlink_to(path)
    grant(link, key.public, KEY)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o440
    assert pixveil.verify(path, key.path).frames == 1


def test_grants_at_the_same_time_all_count(tmp_path):
    path = vector("regions-bgr8.mkv", tmp_path)
    viewers = {name: pixveil.keygen(name) for name in (tmp_path / f"{n}.key" for n in range(8))}
    with ThreadPoolExecutor(len(viewers)) as pool:
        list(pool.map(lambda public: grant(path, public, KEY), viewers.values()))
    assert all(pixveil.verify(path, viewer).frames for viewer in viewers)


KILLED = """
import os, signal, sys
from pixveil.jobs.grant import grant
moment, *arguments = sys.argv[1:]
def die(*_, **__):
    os.kill(os.getpid(), signal.SIGKILL)
replace = os.replace
os.replace = die if moment == "before" else lambda *a, **k: (replace(*a, **k), die())
grant(*arguments, progress=die if moment == "copying" else lambda *_: None)
"""


@pytest.mark.parametrize("moment", ["copying", "before", "after"])
def test_a_kill_loses_no_key(moment, key, tmp_path):
    path = vector("regions-bgr8.mkv", tmp_path)
    killed = subprocess.run([sys.executable, "-c", KILLED, moment, path, key.public, KEY])
    assert killed.returncode == -signal.SIGKILL
    assert pixveil.inspect(path, KEY)["key_slots"] == (2 if moment == "after" else 1)
    if moment != "after":
        grant(path, key.public, KEY)
    assert pixveil.verify(path, key.path).frames == pixveil.verify(path, KEY).frames


def test_a_file_that_another_program_replaces_is_left_alone(key, tmp_path):
    path = vector("sealed.jpg", tmp_path)

    def meddle(done, total):
        if 2 * done > total:
            path.write_bytes(b"newer")

    with pytest.raises(errors.OutputError):
        grant(path, key.public, KEY, progress=meddle)
    assert path.read_bytes() == b"newer"


def test_no_grant_without_its_log_line(key, tmp_path, monkeypatch):
    path = vector("sealed.png", tmp_path)
    monkeypatch.setenv("PIXVEIL_LOG", str(tmp_path))
    with pytest.raises(errors.OutputError):
        grant(path, key.public, KEY)
    assert path.read_bytes() == (VECTORS / path.name).read_bytes()


def test_a_folder_goes_on_past_a_bad_file_and_logs_the_rest(key, log, tmp_path):
    foreign = vector("sealed--other-recipient.jpg", tmp_path / "a")
    good = vector("sealed.mp4", tmp_path / "b")
    write_picture(tmp_path / "ordinary.png")
    result = run_cli("grant", tmp_path, good, "-r", key.public, "-i", KEY, "--reason", "case 7")
    assert result.returncode == 3
    assert str(foreign) in result.stderr
    (line,) = map(json.loads, log.read_text().splitlines())
    assert (line["action"], line["file"], line["reason"]) == ("grant", str(good), "case 7")
    assert line["sha256"] == hashlib.sha256((VECTORS / good.name).read_bytes()).hexdigest()
    after = hashlib.sha256(good.read_bytes()).hexdigest()
    assert line["detail"] == {"recipients": [key.public], "new_sha256": after}
