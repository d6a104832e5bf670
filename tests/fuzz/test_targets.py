"""A short, seeded run of every fuzz target."""

import random
from pathlib import Path

import pytest

from fuzz import targets


@pytest.mark.parametrize("name", targets.TARGETS)
def test_seeds_parse_and_mutations_raise_only_our_errors(name, recwarn):
    generator, seeds = random.Random(1), list(targets.TARGETS[name][1]())
    assert seeds and all(targets.run(name, seed) for seed in seeds)
    for _ in range(100):
        data = bytearray(generator.choice(seeds))
        at = generator.randrange(len(data))
        data[at : at + generator.randrange(3)] = generator.randbytes(generator.randrange(3))
        targets.run(name, bytes(data))
    assert not [str(w.message) for w in recwarn if issubclass(w.category, UserWarning)]


FOUND = [
    ("batch_ledger", b"[" * 100_000),
    ("batch_ledger", b'["a.png", []]'),
    ("batch_ledger", b'["a.png", "", "", "", "", "", "1"]'),
    ("batch_ledger", b'["a\\u0000.png", ""]'),
    ("batch_ledger", b'["a\\ud800.png", ""]'),
    ("batch_ledger", b'["../a.png", ""]'),
    ("batch_ledger", b'["/a.png", ""]'),
    ("batch_ledger", b'["", ""]'),
    ("disclosures", b'{"reason": NaN}'),
    ("disclosures", b'{"tracks": [1e999]}'),
    # Some depth is just within what Python can read, and so may be past what it can write.
    ("disclosures", b"".join(b'{"detail":%s%s}\n' % (b"[" * n, b"]" * n) for n in range(1000))),
]


@pytest.mark.parametrize(("name", "data"), FOUND, ids=lambda value: str(value)[:40])
def test_awkward_inputs(name, data):
    assert targets.run(name, data)


def test_sound_with_an_impossible_number_of_channels_is_refused():
    assert not targets.run("video", Path(__file__).with_name("too-many-channels.mp4").read_bytes())
