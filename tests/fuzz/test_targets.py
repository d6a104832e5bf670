"""A short, seeded run of every fuzz target."""

import random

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
    video = next(targets.TARGETS["video"][1]())
    entry = video.index(b"mp4a") + 20  # where the sample entry states its channels
    config = video.index(b"\x05\x80\x80\x80", entry) + 5  # and where the decoder would find them
    damaged = bytearray(video)
    damaged[entry : entry + 2], damaged[config : config + 2] = (12334).to_bytes(2), bytes(2)
    assert not targets.run("video", bytes(damaged))
