"""A signed recording, checked by somebody who has only the cameras' public keys."""

import shutil

import pytest

from cameras import finished
from format.surgery import with_items
from live.recorders import forge, record


@pytest.fixture(scope="module")
def recorded(camera_clip, key, signer, other_signer, tmp_path_factory):
    root = tmp_path_factory.mktemp("signed")
    runs = [record(camera_clip, root / "door", key, n, sign=signer.path) for n in (2, 1, 1)]
    record(camera_clip, root / "yard", key, 2, sign=other_signer.path)
    both = (f"{each.path.name} {each.public.read_text()}" for each in (signer, other_signer))
    (root / "allowed_signers").write_text("".join(both))
    return root, [[path.name for path in run] for run in runs]


@pytest.fixture
def site(recorded, tmp_path, cli):
    root = shutil.copytree(recorded[0], tmp_path / "site")
    runs = [[root / "door" / name for name in run] for run in recorded[1]]
    return (
        root,
        runs,
        lambda *more: cli("verify", root, "--signer", root / "allowed_signers", *more),
    )


def test_it_verifies_and_survives_grant_and_rekey(site, key, other_key, signer, tmp_path, cli):
    root, _, verify = site
    assert cli("grant", root, "-r", other_key.public, "-i", key.path).status == 0
    result = verify()
    assert result.status == 0 and "signed by door" in result.said and "by yard" in result.said
    assert verify("-i", other_key.path).status == 0
    options = "-r", key.public, "-i", key.path, "--sign", signer.path
    assert cli("rekey", root / "door", "-o", tmp_path / "new", *options).status == 0
    for holder in ((), ("-i", key.path)):
        assert cli("verify", tmp_path / "new", "--signer", signer.public, *holder).status == 0


def rewritten(runs, yard, key):
    forge(runs[-1][-1], key)


def swapped_for_another_cameras(runs, yard, key):
    shutil.copy(yard[1], runs[0][1])


def another_cameras_run_added(runs, yard, key):
    for path in yard:
        path.rename(runs[0][0].with_name(path.name))


def segment_missing(runs, yard, key):
    runs[0][1].unlink()


def segment_repeated(runs, yard, key):
    shutil.copy(runs[0][0], runs[0][1])


def segments_swapped(runs, yard, key):
    first, second = (path.read_bytes() for path in runs[0][:2])
    runs[0][0].write_bytes(second)
    runs[0][1].write_bytes(first)


def run_missing(runs, yard, key):
    for path in runs[1]:
        path.unlink()


def renamed(runs, yard, key):
    runs[0][1].rename(runs[0][1].with_name("1999" + runs[0][1].name[4:]))


@pytest.mark.parametrize(
    "change",
    [
        rewritten,
        swapped_for_another_cameras,
        another_cameras_run_added,
        segment_missing,
        segment_repeated,
        segments_swapped,
        run_missing,
        renamed,
    ],
)
def test_a_change_is_found(change, site, key):
    root, runs, verify = site
    change(runs, finished(root / "yard"), key)
    assert verify().status == 4


def test_a_crashed_segment_that_only_names_the_signer_is_refused(site, camera_clip, key, signer):
    root, runs, verify = site
    last = runs[-1][-1]

    def unsigned(items):
        items[-1][1] = None
        for item in items[1:-2]:
            body_ends = 45 + int.from_bytes(item[1][41:45])
            item[1] = item[1][:body_ends] + bytes(2) + item[1][-32:]

    data = with_items(last.read_bytes(), ".mp4", unsigned)
    last.with_suffix(".recording.mp4").write_bytes(data[: data.index(b"moof") - 4])
    last.unlink()
    record(camera_clip, root / "door", key, sign=signer.path)
    result = verify("--allow-interrupted")
    assert result.status == 4 and "none of it is signed" in result.said


def test_a_power_cut_leaves_what_was_written_signed(site, camera_clip, key, signer, tmp_path, cli):
    root, runs, verify = site
    last = runs[-1][-1]
    (cut := last.with_suffix(".recording.mp4")).write_bytes(last.read_bytes()[:-40])
    last.unlink()
    result = cli("verify", cut, "--signer", signer.public, "--statement", tmp_path / "statement")
    assert result.status == 4 and "signed what is there" in result.said
    assert "more follow" in (tmp_path / "statement").read_text()
    assert verify("--allow-interrupted").status == 4
    record(camera_clip, root / "door", key, sign=signer.path)
    assert (verify().status, verify("--allow-interrupted").status) == (4, 0)
