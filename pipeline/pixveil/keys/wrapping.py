"""Wraps a secret for recipients, with or without a quorum, and unwraps it. No mode is known here.

A quorum of K out of N uses replicated XOR shares. There is one random share for each set of K - 1
holders, which everybody outside that set gets, and the XOR of all shares is the secret. So any
K - 1 holders lack a share, and any K have them all.

`context` says what a secret opens, such as a file's core. It is sealed in with the shares, and a
holder approves a request only for the context found there. So an approval opens exactly the
secrets that were asked for: to make a span approvable alone, give it its own secret and context.
Approvals come in among the identities, and need nothing more of the caller.
"""

import hashlib
import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, takewhile
from math import comb
from typing import NamedTuple

from pixveil import limits
from pixveil.errors import DamagedFile, UsageError, WrongKey
from pixveil.keys import identities as keys

SECRET_SIZE = 32  # Bytes, of a share too.
AGE_SLOT = 1
SHARE_SLOT = 2
_SPLIT_ID_SIZE = 8
_LABEL_SIZE = _SPLIT_ID_SIZE + 3


@dataclass(frozen=True)
class Slot:
    """An entry of a header. Most hold the secret, or shares of it, for one recipient."""

    kind: int
    body: bytes


class Opened(NamedTuple):
    secret: bytes
    by: str  # the public keys that were used, for the disclosure log


class _Split(NamedTuple):
    """One sharing of a secret. A header may hold several, which do not mix."""

    id: bytes
    quorum: int
    holders: int

    def held_by(self, holder: int) -> list[tuple[int, ...]]:
        """A share is known by the holders who lack it."""
        others = (each for each in range(self.holders) if each != holder)
        return list(combinations(others, self.quorum - 1))


def check_quorum(quorum: int | None, holders: int) -> None:
    """Refuses, before any work is done, what `wrap` would refuse."""
    limits.check_count(holders, limits.KEY_SLOTS, "recipients")
    if quorum is None or quorum == 1:
        return
    if quorum < 1:
        raise UsageError(f"a quorum of {quorum} makes no sense", "it is how many keys must agree")
    if quorum > holders:
        raise UsageError(
            f"a quorum of {quorum} needs at least {quorum} different recipients, not {holders}",
            "name each with --recipient",
        )
    if not _is_supported(quorum, holders):
        raise UsageError(
            f"a quorum of {quorum} out of {holders} is too large",
            "any quorum works with up to 8 recipients, 3 with up to 12, and 2 with up to 57",
        )


def wrap(
    secret: bytes, recipients: Sequence[str], context: bytes, quorum: int | None = None
) -> list[Slot]:
    """One slot for each recipient. With a `quorum` above 1, it takes that many of them to unwrap.

    `secret` has 32 bytes, and `recipients` come from `load_recipients`.
    """
    check_quorum(quorum, len(recipients))
    if quorum is None or quorum == 1:
        slots = [Slot(AGE_SLOT, keys.wrap(secret, recipient)) for recipient in recipients]
    else:
        slots = list(_share_slots(secret, recipients, context, quorum))
    for slot in slots:
        limits.check_count(len(slot.body), limits.SLOT_BYTES, "bytes in a key slot")
    return slots


def unwrap(slots: Sequence[Slot], identities: Sequence[keys.Identity], context: bytes) -> Opened:
    """Raises `WrongKey` unless one identity, or a quorum of identities and approvals, opens it.

    The caller must still authenticate the secret, as by a header's MAC. Earlier slots come first,
    since anybody can add one with a false secret after those that were signed.
    """
    before_shares = list(takewhile(lambda slot: slot.kind != SHARE_SLOT, slots))
    if alone := _open_alone(before_shares, identities):
        return alone
    offered = [(slot.body, "") for slot in slots if slot.kind == SHARE_SLOT]
    approvals = [each for each in identities if isinstance(each, keys.Approval)]
    for approval in approvals:
        approved = approval.slots.get(context_name(context), ())
        offered += [(body, approval.public) for body in approved]
    shares: dict[_Split, dict[tuple[int, ...], bytes]] = defaultdict(dict)
    present: dict[_Split, dict[int, str]] = defaultdict(dict)
    for body, approver in offered:
        if not (label := _label(body)) or label[1] in present[label[0]]:
            continue
        if opened := _open(body, identities, context):
            (split, holder), (plain, opener) = label, opened
            present[split][holder] = approver or opener
            pieces = (plain[at : at + SECRET_SIZE] for at in range(0, len(plain), SECRET_SIZE))
            shares[split] |= zip(split.held_by(holder), pieces, strict=True)
            if len(present[split]) == split.quorum:
                secret = reduce(_xor, shares[split].values())
                return Opened(secret, ", ".join(present[split].values()))
    if alone := _open_alone(slots[len(before_shares) :], identities):
        return alone
    raise _too_few(present, approvals, context)


def approve(
    slots: Sequence[Slot], identities: Sequence[keys.Identity], context: bytes, requester: str
) -> list[tuple[bytes, str]]:
    """The shares that `identities` hold, wrapped again for `requester`, each with its holder."""
    approved = []
    for slot in slots:
        if slot.kind == SHARE_SLOT and (opened := _open(slot.body, identities, context)):
            shares, holder = opened
            approved.append((_seal(slot.body[:_LABEL_SIZE], context, shares, requester), holder))
    return approved


def quorum_of(slots: Sequence[Slot]) -> tuple[int, int] | None:
    """(K, N) of the first quorum, as the slots state it. Other slots may open the secret alone."""
    labels = (_label(slot.body) for slot in slots if slot.kind == SHARE_SLOT)
    return next(((split.quorum, split.holders) for split, _ in filter(None, labels)), None)


def count_keys(slots: Sequence[Slot]) -> int:
    return sum(slot.kind in (AGE_SLOT, SHARE_SLOT) for slot in slots)


def context_name(context: bytes) -> str:
    """What an approval files its slots under."""
    return hashlib.sha256(context).hexdigest()


def _share_slots(
    secret: bytes, recipients: Sequence[str], context: bytes, quorum: int
) -> Iterator[Slot]:
    split = _Split(secrets.token_bytes(_SPLIT_ID_SIZE), quorum, len(recipients))
    first, *others = combinations(range(split.holders), quorum - 1)
    shares = {lacking: secrets.token_bytes(SECRET_SIZE) for lacking in others}
    shares[first] = reduce(_xor, shares.values(), secret)
    for holder, recipient in enumerate(recipients):
        label = split.id + bytes([quorum, split.holders, holder])
        held = b"".join(shares[lacking] for lacking in split.held_by(holder))
        yield Slot(SHARE_SLOT, _seal(label, context, held, recipient))


def _seal(label: bytes, context: bytes, shares: bytes, recipient: str) -> bytes:
    return label + keys.wrap(_binding(label, context) + shares, recipient)


def _binding(label: bytes, context: bytes) -> bytes:
    return hashlib.sha256(b"pixveil shares 1" + label + context).digest()


def _open_alone(slots: Sequence[Slot], identities: Sequence[keys.Identity]) -> Opened | None:
    for identity in identities:
        for slot in slots:
            if slot.kind == AGE_SLOT and (secret := identity.unwrap(slot.body)) is not None:
                return Opened(secret, identity.public)
    return None


def _open(
    body: bytes, identities: Sequence[keys.Identity], context: bytes
) -> tuple[bytes, str] | None:
    """A slot's shares, and the public key of the identity that opened it."""
    if not (label := _label(body)):
        return None
    split, binding = label[0], _binding(body[:_LABEL_SIZE], context)
    size = len(binding) + SECRET_SIZE * comb(split.holders - 1, split.quorum - 1)
    for identity in identities:
        if (plain := identity.unwrap(body[_LABEL_SIZE:])) is not None:
            if not plain.startswith(binding) or len(plain) != size:
                raise DamagedFile("a share of the key was altered, or belongs to another file")
            return plain[len(binding) :], identity.public
    return None


def _label(body: bytes) -> tuple[_Split, int] | None:
    """The sharing that a slot belongs to, and its holder's number. None if it is not usable."""
    if len(body) <= _LABEL_SIZE:
        return None
    quorum, holders, holder = body[_SPLIT_ID_SIZE:_LABEL_SIZE]
    if not (2 <= quorum <= holders and holder < holders and _is_supported(quorum, holders)):
        return None
    return _Split(body[:_SPLIT_ID_SIZE], quorum, holders), holder


def _is_supported(quorum: int, holders: int) -> bool:
    return holders <= 255 and comb(holders - 1, quorum - 1) <= limits.SHARES


def _xor(a: bytes, b: bytes) -> bytes:
    return bytes(x ^ y for x, y in zip(a, b, strict=True))


def _too_few(
    present: dict[_Split, dict[int, str]], approvals: Sequence[keys.Approval], context: bytes
) -> WrongKey:
    if not present:
        return WrongKey(
            "the file was protected for a different key", "pick the matching one with --identity"
        )
    split = max(present, key=lambda each: len(present[each]))
    hint = "give each with --identity, or ask the other holders with: pixveil request"
    if any(context_name(context) not in approval.slots for approval in approvals):
        hint = "an approval that was given is for another file or span"
    elif approvals:
        hint = "an approval counts only together with its requester's own key"
    return WrongKey(
        f"it takes {split.quorum} of the file's {split.holders} keys to open it, "
        f"and you gave {len(present[split])}",
        hint,
    )
