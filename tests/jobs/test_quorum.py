"""Two of three holders open a file, together or by approval, and one alone does not."""

import base64
import json
import shutil
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import pytest

import pixveil
from pixveil.errors import WrongKey
from pixveil.keys import wrapping
from pixveil.keys.identities import load_identities
from pixveil.storage.header import ProtectedFile
from pixveil.viewer.library import Library


@pytest.fixture(autouse=True)
def _holders(small, signer, tmp_path, monkeypatch):
    """Holders a and b have age keys, and c an SSH key. d holds no share."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PIXVEIL_LOG", "log.jsonl")
    for name in "abd":
        (tmp_path / f"{name}.pub").write_text(pixveil.keygen(name))
    shutil.copy(signer.path, "c")
    for name in ("one.jpg", "two.jpg"):
        pixveil.protect(small.picture, name, list("abc"), quorum=2, boxes=small.picture_boxes)


def uses(folder, keys):
    yield lambda: pixveil.reveal("one.jpg", "out.png", keys, force=True)
    yield lambda: Library(folder / "one.jpg", keys, folder).close()
    yield lambda: pixveil.grant(shutil.copy("one.jpg", "granted.jpg"), "d", keys)
    yield lambda: pixveil.rekey("one.jpg", "rekeyed.jpg", "d", keys, force=True)


def test_every_pair_opens_it_and_no_single_key(small, tmp_path):
    assert pixveil.inspect("one.jpg")["quorum"] == "2 of 3"
    for holder in "abc":
        for use in uses(tmp_path, [holder, holder, "d"]):
            with pytest.raises(WrongKey, match="takes 2 of"):
                use()
    for pair in combinations("abc", 2):
        for use in uses(tmp_path, pair):
            use()
        assert (tmp_path / "out.png").read_bytes() == small.picture.read_bytes()
        assert (
            pixveil.verify("granted.jpg", "d").opened and pixveil.verify("rekeyed.jpg", "d").opened
        )


def test_grant_and_rekey_can_set_a_quorum(cli):
    for command in (("grant", "one.jpg"), ("rekey", "two.jpg", "--in-place")):
        assert cli(*command, "-i", "a", "-i", "b", "-r", "c", "-r", "d", "--quorum", 2).status == 0
        assert cli("verify", command[1], "-i", "c", "-i", "d").status == 0
        assert cli("verify", command[1], "-i", "a", "-i", "d").status == 3


def test_an_approval_opens_one_file_for_one_requester(small, tmp_path, cli):
    assert cli("request", "one.jpg", "-o", "ask", "-i", "a.pub", "--reason", "case 41").status == 0
    approve = "approve", "ask", "-o", "ok", "-i"
    assert cli(*approve, "c").status == 2
    assert cli(*approve, "c", "--requester", "b.pub").status == 4
    assert cli(*approve, "c", "--requester", "a.pub", "--file", "two.jpg").status == 4
    assert cli(*approve, "d", "--requester", "a.pub").status == 3
    assert not (tmp_path / "ok").exists()
    result = cli(*approve, "c", "--requester", "a.pub", "--file", "one.jpg")
    assert result.status == 0 and "case 41" in result.said

    for use in uses(tmp_path, ["a", "ok"]):
        use()
    assert (tmp_path / "out.png").read_bytes() == small.picture.read_bytes()
    for name, holder in (("two.jpg", "a"), ("one.jpg", "b"), ("one.jpg", "d")):
        assert cli("verify", name, "-i", holder, "-i", "ok").status == 3
    approved, revealed, *_ = map(json.loads, (tmp_path / "log.jsonl").read_text().splitlines())
    assert (approved["action"], approved["reason"]) == ("approve", "case 41")
    assert approved["digest"] == revealed["digest"]
    assert revealed["key"] == f"{(tmp_path / 'a.pub').read_text()}, approval by {approved['key']}"


def test_a_requester_who_holds_no_share_needs_two_holders(cli):
    cli("request", "one.jpg", "two.jpg", "-o", "ask", "-i", "d", "--reason", "court order")
    for name, holder in (("ok1", "a"), ("ok2", "a"), ("ok3", "b")):
        cli("approve", "ask", "-o", name, "-i", holder, "--requester", "d.pub")
    assert cli("verify", "one.jpg", "-i", "d", "-i", "ok1", "-i", "ok2").status == 3
    for name in ("one.jpg", "two.jpg"):
        assert cli("verify", name, "-i", "d", "-i", "ok1", "-i", "ok3").status == 0


def test_a_request_with_the_slots_of_another_file_is_refused(tmp_path, cli):
    cli("request", "one.jpg", "-o", "ask", "-i", "a", "--reason", "harmless")
    one, two = (ProtectedFile(tmp_path / name).header for name in ("one.jpg", "two.jpg"))
    asked = json.loads((tmp_path / "ask").read_text())
    asked["files"][0]["headers"] = [base64.b64encode(bytes(replace(one, slots=two.slots))).decode()]
    (tmp_path / "ask").write_text(json.dumps(asked))
    approve = "approve", "ask", "-o", "ok", "-i", "b", "--requester", "a.pub"
    assert cli(*approve).status == 4
    for broken, status in (({"requester": "a.pub"}, 2), ({"files": []}, 1), ({"end": "x"}, 1)):
        (tmp_path / "ask").write_text(json.dumps(asked | broken))
        assert cli(*approve).status == status
    assert not (tmp_path / "ok").exists()


def test_a_false_slot_that_a_stranger_adds_does_not_hide_the_shares():
    header, holders = ProtectedFile(Path("one.jpg")).header, load_identities(["a", "b"])
    context = bytes(header.core)
    false = wrapping.wrap(bytes(32), [holders[0].public], context)
    assert wrapping.unwrap([*header.slots, *false], holders, context) == wrapping.unwrap(
        header.slots, holders, context
    )


def test_a_request_cannot_ask_for_one_file_under_the_name_of_another(cli):
    Path("ask").mkdir()
    shutil.copy("two.jpg", "ask/one.jpg")
    for source, status in (("ask/one.jpg", 4), ("one.jpg", 0)):
        cli("request", source, "-o", "request", "-i", "a.pub", "--reason", "x", "--force")
        copies = "--file", "one.jpg", "--file", "two.jpg"
        result = cli("approve", "request", "-o", "ok", "-i", "b", "--requester", "a.pub", *copies)
        assert result.status == status and ("matches one.jpg" in result.said) == (not status)
