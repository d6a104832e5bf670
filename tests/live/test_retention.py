"""Retention over simulated months, and what `verify` then makes of the folder."""

import base64
import errno
import json
import os
import shutil
import subprocess
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from cameras import finished
from live.months import DAY, Calendar, Camera, day, days_in, record_days
from live.recorders import faults, forge, record
from pixveil.batch.verify import verify_folder
from pixveil.errors import UsageError
from pixveil.jobs.verify import Verifier
from pixveil.keys import signing
from pixveil.live import deletions, holds, retention, retention_clock
from pixveil.live.retention import Policy, parse_age, parse_size, prune
from pixveil.live.segment_list import DELETIONS, ListedSegment, public_length
from pixveil.system.locks import RECORDING
from support import program

KINDS = "sealed", "signed", "stream"
DAYS = 66


@pytest.fixture(scope="module")
def recorded(camera_clip, key, signer, tmp_path_factory):
    options = {"sealed": {}, "signed": {"sign": signer.path}}
    options["stream"] = {"sign": signer.path, "mode": "stream"}
    return {
        kind: record_days(camera_clip, tmp_path_factory.mktemp(kind), key, (14, 4, 48), **given)
        for kind, given in options.items()
    }


@pytest.fixture
def camera(recorded, signer, tmp_path):
    def make(kind="signed", keep=30 * DAY, name=None, **policy):
        sign = None if kind == "sealed" else signing.load_signer(signer.path)
        folder = tmp_path / "site" / (name or kind)
        return Camera(recorded[kind], folder, Policy(keep, signer=sign, **policy))

    return make


@pytest.fixture
def verify(cli, key, signer, monkeypatch, caplog):
    """Checks a camera while its next segment is being recorded. Its notes are in `said` too."""
    monkeypatch.setattr("pixveil.batch.verify.is_being_recorded", lambda p: RECORDING in p.name)
    caplog.set_level("INFO", "pixveil")

    def run(camera, *more):
        evidence = ("--signer", signer.public) if camera.policy.signer else ("-i", key.path)
        growing = [camera.folder / (path.stem + RECORDING) for path in camera.following]
        for path in growing:
            path.touch()
        caplog.clear()
        result = cli("verify", camera.folder, *evidence, *more)
        for path in growing:
            path.unlink()
        result.said += caplog.text
        return result

    return run


def hold(camera, first, last):
    """From noon of one day to noon of another."""
    return holds.add([camera.folder], day(first + 0.5), day(last + 0.5), "case 41")


def hold_segment(camera, number):
    holds.add([camera.folder], day(number) + timedelta(seconds=1), day(number + 0.5), "case 41")


def restart(monkeypatch):
    monkeypatch.setattr(retention_clock, "_PROCESS", os.urandom(8).hex())


@pytest.mark.parametrize("kind", KINDS)
def test_a_month_is_kept_with_what_is_held(kind, camera, verify, key):
    door = camera(kind)
    door.live(range(10))
    case = hold(door, 3, 5)
    for today in range(10, DAYS):
        door.live([today])
        assert days_in(door.folder) == sorted({3, 4, 5, *range(max(0, today - 29), today + 1)})
    result = verify(door)
    assert result.status == 0
    assert "deleted 3 segments" in result.said and "deleted 30 segments" in result.said
    assert "the youngest at 30 days" in result.said
    assert ("are not signed" in result.said) == (kind == "sealed")
    holds.release(door.folder, case)
    door.prune()
    assert days_in(door.folder) == list(range(DAYS - 30, DAYS))
    result = verify(door, *(("-i", key.path) if door.policy.signer else ()))
    assert result.status == 0 and "deleted 36 segments" in result.said


@pytest.mark.parametrize("kind", KINDS)
def test_a_segment_that_goes_unrecorded_is_a_fault(kind, camera, verify):
    door = camera(kind, keep=4 * DAY)
    door.record(range(12))
    hold(door, 3, 5)
    door.clock.today = 11.5
    door.prune()
    assert days_in(door.folder) == [3, 4, 5, 8, 9, 10, 11]
    for lost in ([3], [4], [5], [3, 4, 5], [8], [8, 9], [10], []):
        door.record([3, 4, 5, 8, 9, 10, 11])
        for number in lost:
            (door.folder / door.recorded[number].name).unlink()
        assert verify(door).status == (4 if lost else 0)


@pytest.fixture
def expired(camera):
    def make(kind="signed"):
        door = camera(kind, keep=5 * DAY)
        door.record(range(10))
        door.clock.today = 9.5
        door.prune()
        assert days_in(door.folder) == [5, 6, 7, 8, 9]
        return door

    return make


def forge_record(door, number, signer):
    path = door.folder / door.recorded[number].name
    deletion = deletions.describe(path, ListedSegment.named(path.name))
    deletions.append(door.folder, replace(deletion, why="age", age=10**7), signer)
    path.unlink()


@pytest.mark.parametrize("kind", ["signed", "stream"])
@pytest.mark.parametrize("signed", [False, True])
def test_only_an_allowed_key_can_account_for_a_deletion(
    kind, signed, expired, verify, other_signer
):
    door = expired(kind)
    assert verify(door).status == 0
    forge_record(door, 5, signing.load_signer(other_signer.path) if signed else None)
    result = verify(door)
    assert result.status == 4 and "no allowed key signed" in result.said


def test_an_unsigned_record_can_be_forged_and_verify_says_so(expired, verify):
    door = expired("sealed")
    forge_record(door, 7, None)
    result = verify(door)
    assert result.status == 0 and "can also write such a record" in result.said
    assert "deleted 1 segment that began 2025-01-08" in result.said


@pytest.mark.parametrize("kind", KINDS)
def test_an_altered_or_lost_record_is_a_fault(kind, expired, verify):
    door = expired(kind)
    path = deletions.day_files(door.folder)[-1]
    digest = json.loads(line := path.read_bytes())["digest"].encode()
    path.write_bytes(line.replace(digest, digest[::-1]))
    assert verify(door).status == 4
    path.unlink()
    assert verify(door).status == 4
    assert verify(door, "--allow-pruned").status == 0


def test_a_whole_run_that_went_before_its_time_stays_missing(camera, verify):
    door = camera(keep=5 * DAY)
    door.record(range(len(door.recorded)))
    for number in door.run(1):
        (door.folder / door.recorded[number].name).unlink()
    door.clock.today = 50
    door.prune()
    result = verify(door)
    assert result.status == 4 and "the whole recording before" in result.said


def test_ssh_keygen_checks_a_record(expired, signer, tmp_path):
    line = deletions.day_files(expired().folder)[0].read_bytes().strip()
    body, _, signature = line.rpartition(b',"signature":"')
    public = signing.load_signer(signer.path).public
    (tmp_path / "sig").write_bytes(signing.armoured(public, base64.b64decode(signature)))
    (tmp_path / "allowed").write_text(f"door {signer.public.read_text()}")
    arguments = ["-Y", "verify", "-n", "pixveil", "-I", "door", "-f", "allowed", "-s", "sig"]
    message = b"pixveil deletion 1\n" + body + b"}"
    subprocess.run([program("ssh-keygen"), *arguments], input=message, cwd=tmp_path, check=True)


def test_fresh_signed_footage_cannot_be_passed_off_as_old(camera):
    door = camera()
    door.record([40])
    (path,) = finished(door.folder)
    path.rename(path.with_name("2020" + path.name[4:]))
    door.clock.today = 41
    result = door.prune()
    assert not result.deleted and "it was recorded as" in result.problems[0]


def test_foreign_files_are_left_alone(camera, protected, small, tmp_path):
    door = camera(keep=DAY, min_free=shutil.disk_usage(tmp_path).total - 1)
    old = door.recorded[0]
    outside = Path(shutil.copy(door.recorded[1], tmp_path))
    (door.folder / outside.name).symlink_to(outside)
    (door.folder / "saved").mkdir()
    (door.folder / door.recorded[2].name).mkdir()
    for source, name in [
        (old, f"saved/{old.name}"),
        (old, f"{old.stem} copy.mp4"),
        (old, old.name.replace("-000000", "-000009")),
        (old, "20251399T000000Z-abcdef-000000.mp4"),
        (small.clip, "20200101T000000Z-abcdef-000000.mp4"),
        (protected / "sealed.mp4", "20200101T000000Z-000000-000000.mp4"),
        (small.clip_boxes, "notes.txt"),
    ]:
        shutil.copy(source, door.folder / name)
    before = {*door.folder.rglob("*"), outside}
    door.clock.today = 400
    assert not door.prune().deleted and all(map(os.path.lexists, before))


@pytest.mark.parametrize("kind", KINDS)
def test_damaged_and_interrupted_segments_expire(kind, camera):
    door = camera(kind)
    door.record(range(3))
    first, second, third = finished(door.folder)
    first.write_bytes(first.read_bytes() + bytes(4096))
    for path, suffix in ((second, ".interrupted.mp4"), (third, ".recording.mp4")):
        path.with_suffix(suffix).write_bytes(path.read_bytes()[:-40])
        path.unlink()
    door.clock.today = 40
    assert len(door.prune().deleted) == 3


def test_the_open_segment_stays(camera, monkeypatch):
    door = camera()
    door.record([0])
    monkeypatch.setattr(retention, "is_being_recorded", lambda path: True)
    door.clock.today = 40
    assert not door.prune().deleted


def test_the_next_run_cites_a_recording_that_is_gone(camera, camera_clip, key, signer, verify):
    door = camera()
    door.record(range(len(door.recorded)))
    hold_segment(door, 3)
    door.clock.today = 400
    door.prune()
    assert days_in(door.folder) == [3]
    record_days(camera_clip, door.folder, key, [1], first=400, sign=signer.path)
    door.following = []
    assert verify(door).status == 0 and not faults(door.folder, key)


def test_a_recording_of_the_first_release_expires(camera_clip, key, tmp_path, cli):
    (released,) = (Path(__file__).parents[1] / "format/recording").glob("*.mp4")
    shutil.copy(released, tmp_path)
    assert cli("verify", tmp_path, "--keyless").status == 0
    assert len(prune({tmp_path: Policy(DAY)}, Calendar(1000)).deleted) == 1
    record(camera_clip, tmp_path, key)
    assert not faults(tmp_path, key)


class Killed(BaseException):
    pass


@pytest.mark.parametrize("kind", KINDS[1:])
def test_a_kill_at_any_step_leaves_a_folder_that_verifies(kind, camera, verify, monkeypatch):
    def dying(function, steps):
        def call(*arguments, **options):
            if next(steps) >= last_step:  # Nothing more reaches the disk, not even a clean-up.
                raise Killed
            return function(*arguments, **options)

        return call

    for last_step in count():
        door, steps = camera(kind, keep=2 * DAY, name=str(last_step)), count()
        door.record(range(4))
        door.clock.today = 3.5
        with monkeypatch.context() as patch, suppress(Killed):
            for owner, name in [(os, name) for name in ("open", "fsync", "link", "replace")] + [
                (Path, name) for name in ("open", "unlink", "mkdir")
            ]:
                patch.setattr(owner, name, dying(getattr(owner, name), steps))
            door.prune()
            break
        assert verify(door).status == 0
        door.prune()
        assert days_in(door.folder) == [2, 3]
        assert all(len(list(deletions.read(p))) == 1 for p in deletions.day_files(door.folder))
    assert last_step > 10


def test_a_torn_record_spoils_no_other(expired, verify):
    door = expired()
    whole = deletions.day_files(door.folder)[-1].read_bytes()
    (door.folder / DELETIONS / "20250106.jsonl").write_bytes(whole[:200])
    assert verify(door).status == 0
    door.clock.today += 1
    assert len(door.prune().deleted) == 1 and verify(door).status == 0


def test_verify_may_run_while_retention_does(expired, key):
    door = expired()
    door.record(door.run(0)[10:])
    door.clock.today += 2
    findings = verify_folder(door.folder, Verifier(key.path), progress=lambda *_: door.prune())
    assert not [finding.error for finding in findings if finding.error]
    assert days_in(door.folder)[0] == 7


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("error", [10, -10, 3650, -3650])
@pytest.mark.parametrize("corrected", [False, True])
def test_a_wrong_date_moves_no_deletion(error, restarts, corrected, camera, monkeypatch, caplog):
    """The recorder stays connected, so its names go on by the true date."""
    door = camera("sealed", keep=12 * DAY)
    days = door.run(2)
    door.live(days[:13])
    for today in days[13:40]:
        door.clock.error = DAY * (0 if corrected and today >= days[18] else error)
        if restarts and today == days[13]:
            restart(monkeypatch)
        door.live([today])
        # The day that a restart spans is unknown, and does not count.
        assert today - 11 - restarts <= days_in(door.folder)[0] <= today - 11
        assert days_in(door.folder)[-11:] == list(range(today - 10, today + 1))
    assert "than retention expected" in caplog.text


@pytest.mark.parametrize("error", [3650, -3650])
def test_footage_that_is_named_by_a_wrong_date_is_kept_as_long(error, camera_clip, key, camera):
    door = camera("sealed", keep=5 * DAY)
    door.live(range(3))
    door.clock.today, door.clock.error = 3, error * DAY
    misnamed = record_days(camera_clip, door.folder.with_name("other"), key, [1], first=3 + error)[
        0
    ]
    shutil.copy(misnamed, door.folder)
    door.prune()
    door.clock.error = timedelta()
    door.live(range(4, 8))
    assert (door.folder / misnamed.name).exists()
    door.live([8])
    assert days_in(door.folder) == [4, 5, 6, 7, 8]


@pytest.mark.parametrize(("pause", "oldest"), [(2, 7), (8, 5)])
def test_a_pause_counts_if_it_is_short(pause, oldest, camera, monkeypatch):
    door = camera("sealed")
    door.live(range(35))
    restart(monkeypatch)
    door.clock.today += pause
    door.prune()
    assert days_in(door.folder)[0] == oldest
    (door.folder / retention_clock.FILE).unlink()
    door.prune()
    assert days_in(door.folder)[0] == 5 + pause


@pytest.mark.parametrize("name", [retention_clock.FILE, ".pixveil-hold-0123abcd.json"])
@pytest.mark.parametrize("text", ["", "[]", '{"id": 1}', "\0\0"])
def test_a_damaged_note_stops_its_own_camera_alone(name, text, camera):
    door, yard = camera("sealed"), camera("signed")
    for each in (door, yard):
        each.record([0])
    (door.folder / name).write_text(text)
    result = prune({door.folder: door.policy, yard.folder: yard.policy}, Calendar(99))
    assert days_in(door.folder) == [0] and not days_in(yard.folder)
    assert name in result.problems[0]


def test_a_hold_that_comes_during_a_pass_counts(camera, monkeypatch):
    door = camera()
    door.record(range(5))
    append = deletions.append
    monkeypatch.setattr(deletions, "append", lambda *a: (append(*a), hold(door, 0, 2)))
    door.clock.today = 99
    door.prune()
    assert days_in(door.folder) == [0, 1, 2]


def test_a_hold_in_a_gap_keeps_nothing(camera):
    door = camera()
    door.record([0, 9])
    assert 0.5 <= public_length(finished(door.folder)[0]) <= 1.5
    holds.add([door.folder], day(0.25), day(9), "between them")
    holds.add([door.folder], day(9) + timedelta(seconds=1), day(12), "the end of the second")
    door.clock.today = 99
    door.prune()
    assert days_in(door.folder) == [9]


def test_a_hold_finds_footage_whose_names_stood_still(camera_clip, key, tmp_path):
    """As they do after the clock was set back, here by four seconds."""
    paths = record_days(camera_clip, tmp_path, key, [4], step=timedelta())
    holds.add([tmp_path], day(0) - timedelta(seconds=3), day(0) - timedelta(seconds=2), "case 41")
    assert paths[1] not in prune({tmp_path: Policy(DAY)}, Calendar(9)).deleted


@pytest.fixture
def disk(tmp_path, monkeypatch):
    """Holds the segments alone, and has `disk.size` bytes."""

    def usage(folder):
        used = sum(path.stat().st_size for path in tmp_path.glob("site/*/*.mp4"))
        return SimpleNamespace(total=made.size, used=used, free=made.size - used)

    monkeypatch.setattr(shutil, "disk_usage", usage)
    made = SimpleNamespace(size=0, usage=lambda: usage(None))
    return made


def test_for_space_the_oldest_of_all_cameras_go(camera, disk, cli, key, tmp_path, caplog):
    cameras = [camera(kind, keep=None, min_free=100_000) for kind in KINDS]
    policies, clock = {each.folder: each.policy for each in cameras}, Calendar()
    largest = max(path.stat().st_size for each in cameras for path in each.recorded)
    disk.size = 100_000 + 20 * largest
    hold_segment(cameras[0], 2)
    for today in range(min(len(each.recorded) for each in cameras)):
        for each in cameras:
            each.record([today])
        clock.today = today + 0.5
        result = prune(policies, clock)
        assert not result.problems and disk.usage().free >= 100_000
        assert not result.deleted or disk.usage().free < 100_000 + largest
    assert days_in(cameras[0].folder)[0] == 2
    oldest = [days_in(each.folder)[each is cameras[0]] for each in cameras]
    assert min(oldest) > 40 and max(oldest) - min(oldest) <= 1
    for each in cameras:
        each.record(range(today + 1, len(each.recorded)))
    caplog.set_level("INFO", "pixveil")
    assert cli("verify", tmp_path / "site", "-i", key.path).status == 0
    assert caplog.text.count("for space") == 4


def test_space_never_takes_the_newest_or_follows_a_typo(camera, disk):
    door = camera(keep=None, min_free=10**6)
    door.record(range(4))
    disk.size = 10**6
    assert "more than the whole disk" in door.prune().problems[0] and len(days_in(door.folder)) == 4
    disk.size += 1
    door.clock.today = 9
    assert "less than min_free" in door.prune().problems[0] and days_in(door.folder) == [3]


@pytest.mark.parametrize("has_reserve", [True, False])
def test_a_full_disk_still_gets_its_record(has_reserve, expired, verify, monkeypatch):
    door, append_line = expired(), deletions._append_line
    reserve, oldest = door.folder / DELETIONS / "reserve", finished(door.folder)[0]
    if not has_reserve:
        reserve.unlink()

    def when_there_is_room(path, line):
        if reserve.exists() if has_reserve else oldest.exists():
            raise OSError(errno.ENOSPC, "No space left on device")
        assert oldest.exists() == has_reserve
        append_line(path, line)

    monkeypatch.setattr(deletions, "_append_line", when_there_is_room)
    door.clock.today += 1
    assert door.prune().deleted == [oldest] and reserve.exists() and verify(door).status == 0


def test_the_hold_commands(camera, cli, tmp_path):
    door, yard, site = camera("sealed"), camera("stream"), tmp_path / "site"
    for each in (door, yard):
        each.record(range(6))
    span = "--from", "2025-01-02T12:00Z", "--to", "2025-01-03T13:00+01:00"
    added = cli("hold", "add", site, *span, "--reason", "case \x1b[2J41")
    assert added.status == 0 and added.said.count("2 segments") == 2
    listed = cli("hold", "list", site).said
    assert listed.count("case") == 2 and "\x1b" not in listed
    (only,) = json.loads(cli("hold", "list", door.folder, "--json").said)
    assert (
        only["segments"] == [path.name for path in door.recorded[1:3]] and only["id"] in added.said
    )
    assert cli("hold", "release", yard.folder, only["id"]).status == 0
    assert cli("hold", "release", yard.folder, only["id"]).status == 2
    assert "released" in cli("hold", "list", yard.folder, "--all").said
    prune({each.folder: each.policy for each in (door, yard)}, Calendar(99))
    assert days_in(door.folder) == [1, 2] and days_in(yard.folder) == []
    assert "no footage" in cli("hold", "add", yard.folder, *span, "--reason", "late").said
    for wrong in (("--from", "yesterday"), ("--to", "2024-01-01"), ("--reason", " ")):
        assert cli("hold", "add", site, *span, "--reason", "x", *wrong).status == 2
    assert cli("hold", "list", tmp_path).status == 1


def test_ages_and_sizes():
    assert [parse_age(text) for text in ("30d", " 1.5 h", "2w")] == [30 * DAY, DAY / 16, 14 * DAY]
    assert [parse_size(text) for text in ("10GB", "1.5 kib", "7B")] == [10**10, 1536, 7]
    for parse in (parse_age, parse_size):
        for text in ("", "30", 30, "0d", "0GB", "-1d", "1M", "1e3d", "30 days ago", "9" * 15 + "d"):
            with pytest.raises(UsageError):
                parse(text)


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_copy_of_an_expired_segment_is_no_fault(kind, expired, verify):
    door = expired(kind)
    (door.folder / "saved").mkdir()
    shutil.copy(door.recorded[2], door.folder / "saved")
    assert verify(door).status == 0


def test_a_forgery_of_an_expired_segment_is_one(expired, verify, key):
    door = expired("sealed")
    (door.folder / "saved").mkdir()
    forge(Path(shutil.copy(door.recorded[2], door.folder / "saved")), key)
    assert "claim the same place" in verify(door).said
