"""Cutting a stream, and handing over a span of it."""

import json
from dataclasses import replace
from itertools import combinations

import av
import pytest

import pixveil
from pixveil.errors import BadInput, DamagedFile, UsageError, WrongKey
from pixveil.format.filekey import FileKey
from pixveil.format.records import open_record
from pixveil.jobs import approval
from pixveil.jobs.log import write as disclosure_log
from pixveil.keys.identities import load_identities
from pixveil.storage.stream.pictures import open_piece
from streams import packets, payloads, protect, rearranged


def revealed(path, identity):
    return payloads(pixveil.reveal(path, path.with_suffix(".mkv"), identity, force=True).target)


def envelopes(path):
    with open_piece(path) as piece:
        return [picture.envelope for picture in piece.pictures()]


def test_trim_needs_no_key_and_takes_whole_groups(made, key, tmp_path):
    summary = pixveil.trim(made.path, tmp_path / "cut.ts", start=1.5, end="0:03")
    assert (summary.frames, summary.spans[0].start, summary.spans[0].end) == (20, 1, 3)
    times = [time for _, time in packets(made.source)]
    assert (
        revealed(summary.target, key.path)
        == payloads(made.source)[times.index(1000) : times.index(3000)]
    )
    is_open_gop = pixveil.inspect(made.path)["codec"] == "hevc"
    assert len(pixveil.verify(summary.target, key.path).warnings) == is_open_gop
    line = json.loads(disclosure_log.location().read_text().splitlines()[-2])
    assert line["digest"] == pixveil.inspect(made.path)["digest"]
    assert line["detail"]["new_digest"] == pixveil.inspect(summary.target)["digest"]


def test_trim_says_what_to_do_with_other_modes_and_times(h264, protected, tmp_path):
    for source, start in ((protected / "sealed.mp4", 1), (h264.path, 5), (h264.path, None)):
        with pytest.raises(UsageError) as caught:
            pixveil.trim(source, tmp_path / "cut.mp4", start)
        assert caught.value.hint and not list(tmp_path.iterdir())


def test_a_grant_for_one_span_opens_no_other(h264, key, other_key, tmp_path):
    before, out = h264.path.read_bytes(), tmp_path / "span.mp4"
    pixveil.grant(h264.path, other_key.public, key.path, target=out, start=2, end=4)
    assert revealed(out, other_key.path) == revealed(out, key.path) == payloads(h264.source)[20:40]
    assert pixveil.reveal(out, tmp_path / "a.mp4", other_key.path).frames == 20
    assert payloads(tmp_path / "a.mp4", "audio") == payloads(h264.source, "audio")[17:33]
    assert h264.path.read_bytes() == before
    with pytest.raises(WrongKey):
        pixveil.verify(h264.path, other_key.path)

    # Every key that the recipient can unwrap, against every group of the whole stream.
    (identity,) = load_identities(other_key.path)
    slots = [slot for each in envelopes(out) if each.header for slot in each.header.slots]
    secrets = list(filter(None, (identity.unwrap(slot.body) for slot in slots)))
    opened = []
    for first in envelopes(h264.path)[::10]:
        for secret in secrets:
            try:
                open_record(FileKey(first.header.core, secret), first.record, first.stored)
                opened.append(first.header.core.segment)
            except DamagedFile:
                pass
    assert len(set(secrets)) == 2 and opened == [2, 3]


def test_sound_that_is_stored_late_stays_with_its_own_span(h264, key, tmp_path):
    source, options = tmp_path / "late.mkv", {"max_interleave_delta": "1"}
    with av.open(str(h264.source)) as old, av.open(str(source), "w", options=options) as new:
        tracks = [new.add_stream_from_template(each) for each in old.streams]
        for packet in sorted(filter(lambda p: p.size, old.demux()), key=lambda p: p.stream.index):
            packet.stream = tracks[packet.stream.index]
            new.mux(packet)
    protect(source, tmp_path / "stream.mp4", key)
    piece = pixveil.trim(tmp_path / "stream.mp4", tmp_path / "piece.mp4", 3, 4).target
    heard = payloads(pixveil.reveal(piece, tmp_path / "a.mkv", key.path).target, "audio")
    assert heard == payloads(h264.source, "audio")[25:33]  # 128 ms each, from -128 ms


def test_a_key_must_open_groups_that_lie_together(h264, key, other_key, tmp_path):
    whole = tmp_path / "granted.mp4"
    pixveil.grant(h264.path, other_key.public, key.path, target=whole)
    own = payloads(h264.path)
    ends = rearranged(whole, tmp_path / "ends.mp4", lambda new: own[:10] + new[10:30] + own[30:])
    assert revealed(ends, other_key.path) == payloads(h264.source)[10:30]
    hole = rearranged(whole, tmp_path / "hole.mp4", lambda new: new[:10] + own[10:30] + new[30:])
    with pytest.raises(WrongKey):
        pixveil.verify(hole, other_key.path)


@pytest.fixture(scope="module")
def shared(h264, signer, tmp_path_factory):
    """A signed stream that two of three keys open."""
    folder = tmp_path_factory.mktemp("quorum")
    holders = [folder / name for name in "abc"]
    options = {"recipients": list(map(pixveil.keygen, holders)), "quorum": 2, "sign": signer.path}
    return protect(h264.source, folder / "stream.mp4", None, **options).target, holders


def test_every_pair_of_a_quorum_opens_grants_and_rekeys(shared, h264, key, signer, tmp_path):
    path, holders = shared
    for pair in combinations(holders, 2):
        assert pixveil.verify(path, pair).frames == 50
        with pytest.raises(WrongKey):
            pixveil.verify(path, pair[0])
    pixveil.grant(path, key.public, holders[:2], target=tmp_path / "granted.mp4", end=1)
    assert pixveil.verify(tmp_path / "granted.mp4", key.path, signer=signer.public).frames == 10
    pixveil.rekey(path, tmp_path / "rekeyed.mp4", key.public, holders[1:], sign=signer.path)
    summary = pixveil.verify(tmp_path / "rekeyed.mp4", key.path, signer=signer.public)
    assert summary.trail[0]["digest"] == pixveil.inspect(path)["digest"]
    assert revealed(tmp_path / "rekeyed.mp4", key.path) == payloads(h264.source)
    with pytest.raises(WrongKey):
        pixveil.verify(tmp_path / "rekeyed.mp4", holders)


def test_an_approval_opens_only_the_span_that_was_asked_for(shared, h264, tmp_path):
    path, (requester, approver, _) = shared
    approval.Request.of([path], requester, "theft", 1.0, 3.0).write(tmp_path / "request")
    request = approval.Request.read(tmp_path / "request")
    request.check_against([path])
    approval.approve(request, tmp_path / "approval", load_identities(approver))
    keys = [requester, tmp_path / "approval"]
    summary = pixveil.reveal(path, tmp_path / "a.mp4", keys, statement=True)
    assert '"start": 1.0, "end": 3.0' in (tmp_path / "a.mp4.statement").read_text()
    with pytest.raises(UsageError):
        approval.Request.of([path, path], requester, "theft", 1.0, 3.0)
    assert payloads(summary.target) == payloads(h264.source)[10:30]
    assert len(json.loads((tmp_path / "approval").read_text())["slots"]) == 2
    greedy = approval.Request.of([path], requester, "theft")
    with pytest.raises(DamagedFile):
        approval.Request(**vars(greedy) | {"start": 1.0, "end": 3.0}).check_against([path])


def test_a_whole_file_cannot_be_requested_as_a_group(shared, small, tmp_path):
    path, holders = shared
    whole = pixveil.protect(small.picture, tmp_path / "a.png", holders, mode="frames", quorum=2)
    request, (hidden,) = (
        approval.Request.of([path], holders[0], "theft", end=1.0),
        approval.Wanted.of(whole.target, None, None)[0].headers,
    )
    (group,) = request.files[0].headers
    disguise = replace(group, core=replace(group.core, file_id=hidden.core.file_id))
    replace(request, files=[approval.Wanted("a", None, [disguise, hidden])]).write(tmp_path / "ask")
    with pytest.raises(BadInput):
        approval.Request.read(tmp_path / "ask")


def test_a_trim_keeps_the_cameras_signature_and_adds_its_own(
    shared, signer, other_signer, tmp_path
):
    piece = pixveil.trim(shared[0], tmp_path / "cut.ts", 1, 2, sign=other_signer.path).target
    assert pixveil.verify(piece, signer=signer.public).frames == 10
    (step,) = pixveil.verify(f"{piece}.statement", signer=other_signer.public).trail
    assert (step["step"], step["digest"]) == ("trim", pixveil.inspect(shared[0])["digest"])
    with pytest.raises(DamagedFile):
        pixveil.verify(piece, signer=other_signer.public)
