"""A short, seeded run of every fuzz target."""

import random

import pytest

from fuzz import targets


@pytest.mark.parametrize("name", targets.TARGETS)
def test_seeds_parse_and_mutations_raise_only_our_errors(name):
    generator, seeds = random.Random(1), list(targets.TARGETS[name][1]())
    assert seeds and all(targets.run(name, seed) for seed in seeds)
    for _ in range(100):
        data = bytearray(generator.choice(seeds))
        at = generator.randrange(len(data))
        data[at : at + generator.randrange(3)] = generator.randbytes(generator.randrange(3))
        targets.run(name, bytes(data))
