"""A clean cut is told from an alteration, and what is missing is named."""

import os
import random
from dataclasses import replace

import numpy as np
import pytest

import pixveil
from pixveil.errors import BadSignature, DamagedFile, TruncatedFile
from pixveil.keys.identities import load_identities
from pixveil.storage.gaps import Gap
from pixveil.storage.stream import rewrite
from streams import copy, decoded, payloads, protect, rearranged, units, write_source


def groups(*numbers):
    return lambda found: [packet for n in numbers for packet in found[10 * n :][:10]]


@pytest.mark.parametrize(
    ("choose", "fault"),
    [
        (groups(0, 1, 4), "groups 3 to 4 are missing"),
        (groups(0, 1, 1, 2), "group 2 is repeated"),
        (groups(0, 2, 1, 3), "group 2 is out of order"),
        (lambda found: found[:17] + found[20:], "the end of group 2 is missing"),
        (lambda found: found[:17] + found[18:], r"missing.*\(frame 18, in group 2\)"),
        (lambda found: found[:20] + found[21:], r"missing.*\(frame 21, in group 2\)"),
    ],
)
@pytest.mark.parametrize("keyless", [False, True])
def test_faults_of_order_are_named(h264, choose, fault, keyless, key, tmp_path):
    path = rearranged(h264.path, tmp_path / "altered.mkv", choose)
    with pytest.raises(DamagedFile, match=fault):
        pixveil.verify(path, None if keyless else key.path, keyless=keyless)


def test_a_group_of_another_stream_is_refused(h264, key, tmp_path):
    protect(h264.source, tmp_path / "other.mp4", key)
    foreign = payloads(tmp_path / "other.mp4")[20:30]
    path = rearranged(h264.path, tmp_path / "a.mkv", lambda own: own[:20] + foreign + own[30:])
    with pytest.raises(DamagedFile, match="another stream"):
        pixveil.verify(path, key.path)


def test_a_piece_that_starts_between_keyframes_can_only_be_salvaged(h264, key, tmp_path):
    path = rearranged(h264.path, tmp_path / "late.mkv", lambda found: found[15:])
    with pytest.raises(TruncatedFile):
        pixveil.verify(path, key.path)
    summary = pixveil.reveal(path, tmp_path / "out.mkv", key.path, salvage=True)
    assert payloads(summary.target) == payloads(h264.source)[20:]
    assert summary.gaps == [Gap("frames", 0, 5)]


def test_salvage_passes_a_missing_group_and_an_altered_picture(h264, key, tmp_path):
    def damage(found):
        found[5] = found[5][:-2] + bytes([found[5][-2] ^ 1, found[5][-1]])
        return groups(0, 1, 3, 4)(found)

    path, source = rearranged(h264.path, tmp_path / "a.mkv", damage), payloads(h264.source)
    summary = pixveil.reveal(path, tmp_path / "out.mkv", key.path, salvage=True)
    assert payloads(summary.target) == source[:20] + source[30:]
    assert summary.damage and summary.gaps == [Gap("groups", 2, 3)]
    one = pixveil.reveal(path, tmp_path / "one.mkv", key.path, tracks=[1, 2], salvage=True)
    whole = np.array(decoded(h264.source), int)[[*range(20), *range(30, 50)]]
    assert abs(np.array(decoded(one.target)) - whole).mean() < 2


@pytest.fixture(scope="module", params=["h264", "h265"])
def tiny(request, key, signer, tmp_path_factory):
    """Three pictures in two groups, signed."""
    folder = tmp_path_factory.mktemp("tiny")
    coding = "-c:v libx264 -g 2 -r 4 -crf 51 -bsf:v filter_units=remove_types=6"
    source = write_source(folder / "source.mp4", f"{coding} -frames:v 3")
    options = {"codec": request.param, "quality": 1, "sign": signer.path}
    return protect(source, folder / "tiny.mp4", key, frames=3, **options).target


def test_no_flipped_bit_in_a_picture_or_record_is_accepted(tiny, key, signer, tmp_path):
    """Every bit where a unit starts or ends, and one in each of a sample of the other bytes.

    With PIXVEIL_TEST_EVERY_BYTE set, the sample is all of them.
    """
    data, path, identities = tiny.read_bytes(), tmp_path / "a.mp4", load_identities(key.path)
    flips, chance = set(), random.Random(17)
    for packet in payloads(tiny):
        at = data.index(packet)
        count = len(packet) if os.environ.get("PIXVEIL_TEST_EVERY_BYTE") else 24
        flips |= {(at + n, chance.randrange(8)) for n in chance.sample(range(len(packet)), count)}
        for unit in units(packet):
            flips |= {(byte, bit) for byte in (at + 4, at + 3 + len(unit)) for bit in range(8)}
            at += 4 + len(unit)
    for number, (at, bit) in enumerate(sorted(flips)):
        path.write_bytes(data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :])
        with pytest.raises(DamagedFile):
            pixveil.verify(path, identities if number % 2 else None, signer=signer.public)


def test_parameter_sets_that_say_something_else_are_refused(made, key, tmp_path):
    name = "hevc" if pixveil.inspect(made.path)["codec"] == "hevc" else "h264"
    path = copy(made.path, tmp_path / "a.mkv", "-bsf:v", f"{name}_metadata=crop_left=16")
    with pytest.raises(DamagedFile):
        pixveil.verify(path, key.path)


def test_a_slice_cannot_hide_in_sei_that_is_not_checked(h264, key, tmp_path):
    def hide(found):
        sei = b"\6\5\1\1\x80\0\0\1" + units(found[0])[-1]
        return [*found[:3], len(sei).to_bytes(4) + sei + found[3], *found[4:]]

    with pytest.raises(DamagedFile):
        pixveil.verify(rearranged(h264.path, tmp_path / "a.mp4", hide), key.path)


def test_salvage_needs_no_header_mac_which_no_signature_covers(tiny, key, signer, tmp_path):
    def spoil(envelope):
        header = envelope.header and replace(envelope.header, mac=bytes(32))
        return envelope._replace(header=header)

    rewrite.copy(tiny, str(path := tmp_path / "spoilt.mp4"), "mp4", None, spoil)
    assert pixveil.verify(path, signer=signer.public).frames == 3
    with pytest.raises(DamagedFile):
        pixveil.verify(path, key.path)
    summary = pixveil.reveal(path, tmp_path / "out.mp4", key.path, salvage=True)
    assert summary.damage and payloads(summary.target) == payloads(tiny.with_name("source.mp4"))


def test_a_signed_piece_verifies_wherever_it_is_cut(h264, key, signer, tmp_path):
    path = protect(h264.source, tmp_path / "signed.mp4", key, sign=signer.path).target
    cut = copy(path, tmp_path / "cut.ts", "-frames:v", 13, before=("-ss", 2))
    summary = pixveil.verify(cut, signer=signer.public)
    assert (summary.opened, summary.frames, summary.spans[0].end) == (False, 13, 3.3)
    unsigned = payloads(h264.path)
    for choose in (lambda own: own + unsigned, lambda own: unsigned):
        with pytest.raises(BadSignature):
            pixveil.verify(rearranged(path, tmp_path / "a.mkv", choose), signer=signer.public)
