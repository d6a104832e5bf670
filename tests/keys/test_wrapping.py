"""A quorum opens a secret, and fewer holders learn nothing of it."""

import random
from functools import reduce
from itertools import combinations

import pyrage
import pytest

from pixveil.errors import DamagedFile, UsageError, WrongKey
from pixveil.keys import identities as keys
from pixveil.keys import wrapping

SECRET = random.Random(1).randbytes(32)
HOLDERS = [keys.Identity(str(pyrage.x25519.Identity.generate())) for _ in range(9)]
PUBLIC = [holder.public for holder in HOLDERS]


@pytest.mark.parametrize(("quorum", "count"), [(1, 2), (2, 2), (2, 3), (3, 5), (4, 4)])
def test_every_quorum_opens_and_no_smaller_group_does(quorum, count):
    slots = wrapping.wrap(SECRET, PUBLIC[:count], b"file", quorum)
    for group in combinations(HOLDERS[:count], quorum):
        assert wrapping.unwrap(slots, group, b"file").secret == SECRET
    for group in combinations(HOLDERS[:count], quorum - 1):
        with pytest.raises(WrongKey):
            wrapping.unwrap(slots, [*group, *group, HOLDERS[-1]], b"file")


def test_no_xor_of_what_a_smaller_group_holds_is_the_secret():
    slots = wrapping.wrap(SECRET, PUBLIC[:4], b"file", 3)
    plain = [holder.unwrap(slot.body[11:]) for holder, slot in zip(HOLDERS, slots, strict=False)]
    held = [{int.from_bytes(p[at : at + 32]) for at in range(32, len(p), 32)} for p in plain]
    assert reduce(int.__xor__, set.union(*held)) == int.from_bytes(SECRET)
    for a, b in combinations(held, 2):
        groups = (group for size in range(1, 7) for group in combinations(a | b, size))
        assert int.from_bytes(SECRET) not in {reduce(int.__xor__, group) for group in groups}


def test_the_largest_quorum_fits_its_slots():
    slots = wrapping.wrap(SECRET, PUBLIC, b"file", 4)
    assert wrapping.unwrap(slots, HOLDERS[5:], b"file").secret == SECRET


def test_shares_moved_to_another_file_are_not_approved():
    slots = wrapping.wrap(SECRET, PUBLIC[:3], b"file", 2)
    with pytest.raises(DamagedFile):
        wrapping.approve(slots, HOLDERS[:1], b"another file", PUBLIC[1])


def test_two_sharings_do_not_mix():
    slots = [s for at in (0, 2) for s in wrapping.wrap(SECRET, PUBLIC[at : at + 2], b"file", 2)]
    assert wrapping.unwrap(slots, HOLDERS[1:4], b"file").secret == SECRET
    with pytest.raises(WrongKey):
        wrapping.unwrap(slots, [HOLDERS[0], HOLDERS[3]], b"file")


@pytest.mark.parametrize(("quorum", "count"), [(0, 3), (4, 3), (5, 9), (3, 13), (2, 58)])
def test_a_quorum_that_cannot_work_is_refused(quorum, count):
    with pytest.raises(UsageError):
        wrapping.check_quorum(quorum, count)
