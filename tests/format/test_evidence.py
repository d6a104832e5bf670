"""Signed files and quorums open for ever, in pixveil and in the reader written from the docs."""

import base64
import hashlib
import json
from pathlib import Path

import pytest

import pixveil
from format.independent_reader import Invalid, check_signed, read
from format.surgery import flipped
from pixveil import errors
from pixveil.jobs.approval import Request, approve
from pixveil.keys.identities import load_identities
from pixveil.keys.signing import load_allowed_signers

FOLDER = Path(__file__).parent / "evidence"
VECTORS = FOLDER.parent / "vectors"
INDEX = json.loads((FOLDER / "index.json").read_text())
ALLOWED = load_allowed_signers(FOLDER / "signer.pub")
SIGNER = base64.b64decode((FOLDER / "signer.pub").read_text().split()[1])


def secrets(names):
    return [(FOLDER / name).read_text().split()[-1] for name in names]


def digest_of(found):
    frames = (frame.pixels.tobytes() for frame in found.frames if frame.pixels is not None)
    return hashlib.sha256(found.original + b"".join(frames)).hexdigest()


def refused(error, *arguments, **options):
    with pytest.raises(errors.PixveilError) as caught:
        pixveil.verify(*arguments, **options)
    return type(caught.value) is getattr(errors, error)


@pytest.mark.parametrize("name", INDEX)
def test_a_key_holder_gets_what_the_index_says(name, tmp_path):
    expected, path = INDEX[name], FOLDER / name
    keys = secrets(expected["keys"])
    if "error" in expected:
        assert refused(expected["error"], path, keys)
        with pytest.raises(Invalid):
            read(path.read_bytes(), *keys)
        return
    found = read(path.read_bytes(), *keys)
    assert digest_of(found) == expected["sha256"]
    if found.header.mode == "sealed":
        assert pixveil.reveal(path, tmp_path / name, keys).target.read_bytes() == found.original
    else:
        with pixveil.Reader(path, keys) as reader:
            ours = b"".join(frame.pixels.tobytes() for frame in reader)
        assert hashlib.sha256(ours).hexdigest() == expected["sha256"]


@pytest.mark.parametrize("name", INDEX)
def test_a_stranger_gets_what_the_index_says(name, tmp_path):
    expected, path = INDEX[name], FOLDER / name
    if "stranger_error" in expected:
        assert refused(expected["stranger_error"], path, signer=ALLOWED)
        with pytest.raises(Invalid):
            check_signed(path.read_bytes(), SIGNER)
        return
    pixveil.verify(path, signer=ALLOWED, statement=tmp_path / "statement")
    assert (tmp_path / "statement").read_text() == expected["signed"]
    assert check_signed(path.read_bytes(), SIGNER).decode() == expected["signed"]


def test_a_stored_request_and_approval_still_work(tmp_path):
    path, fresh = FOLDER / "quorum-2-of-3.png", tmp_path / "approval.json"
    approve(Request.read(FOLDER / "request.json"), fresh, load_identities(FOLDER / "c.txt"))
    for approval in (FOLDER / "approval.json", fresh):
        assert pixveil.verify(path, [FOLDER / "a.txt", approval]).opened
        found = read(path.read_bytes(), *secrets(["a.txt"]), approvals=[approval.read_text()])
        assert digest_of(found) == INDEX[path.name]["sha256"]


@pytest.mark.parametrize("name", ["signed-regions.png", "signed-sealed.mp4", "signed-regions.mkv"])
def test_a_stranger_notices_a_flipped_bit(name, tmp_path):
    """Matroska has bytes that nothing covers, but none from its first frame to its last record."""
    data, path = (FOLDER / name).read_bytes(), tmp_path / name
    places = {*range(0, len(data), 7), *range(len(data) - 160, len(data))}
    if name.endswith(".mkv"):
        last = data.rindex(b"pxvR")
        end = last + 8 + int.from_bytes(data[last + 4 : last + 8])
        places = range(end - 1, data.index(bytes.fromhex("1f43b675")), -41)
    for at in places:
        path.write_bytes(flipped(data, at, at % 8))
        with pytest.raises(errors.DamagedFile):
            pixveil.verify(path, signer=ALLOWED)


def test_released_files_get_what_their_bytes_allow():
    index = json.loads((VECTORS / "index.json").read_text())
    for name in (name for name in index if "sha256" in index[name]):
        digest = pixveil.verify(VECTORS / name, VECTORS / "key.txt").digest
        assert pixveil.inspect(VECTORS / name)["digest"] == digest
        assert pixveil.verify(VECTORS / name, keyless=True).digest == digest
    faults = "cut-", "dropped", "slot-damaged", "record-previous", "spare-header"
    for name in (name for name in index if any(fault in name for fault in faults)):
        with pytest.raises(errors.DamagedFile):
            pixveil.verify(VECTORS / name, keyless=True)
