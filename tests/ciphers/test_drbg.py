import copy
import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from pixveil import ciphers
from pixveil.errors import BackendUnavailable, UsageError


class Source:
    """Entropy that repeats from run to run, and counts its draws."""

    def __init__(self):
        self.rng, self.sizes = random.Random(0), []

    def __call__(self, size):
        self.sizes.append(size)
        return self.rng.randbytes(size)


@pytest.mark.parametrize("backend", [name for name in ciphers.backends() if name != "cuda"])
@pytest.mark.parametrize("name", [*ciphers.CIPHERS, "aes-192"])
def test_many_bytes_are_a_series_of_the_largest_requests(name, backend):
    single = ciphers.CtrDrbg(name, entropy=Source(), backend="portable")
    most = single.max_request
    assert most == (1024 if name in ("pipo-128", "pipo-256", "hight", "cham-64-128") else 65536)
    expected = b"".join(map(single.generate, (most, most, 5, 100)))

    drbg, out = ciphers.CtrDrbg(name, entropy=Source(), backend=backend), bytearray(b"x" * 100)
    first = drbg.random_bytes(2 * most + 5)
    drbg.fill(out)
    assert first + out == expected
    with pytest.raises(UsageError):
        drbg.generate(most + 1)


def test_the_system_seeds_it():
    assert len({ciphers.CtrDrbg().generate(16) for _ in range(50)}) == 50


@pytest.mark.parametrize(
    ("options", "reseeds"),
    [({}, 0), ({"reseed_interval": 2}, 2), ({"prediction_resistance": True}, 6)],
)
def test_reseeds_come_when_due(options, reseeds):
    source = Source()
    ciphers.CtrDrbg("hight", entropy=source, **options).random_bytes(6 * 1024)
    assert source.sizes == [16, 8] + [16] * reseeds


def test_no_output_comes_while_the_source_fails():
    draws = [bytes(32), bytes(16)]
    drbg = ciphers.CtrDrbg(entropy=lambda _: draws.pop(0), reseed_interval=1)
    drbg.generate(1)
    for _ in range(2):
        with pytest.raises(IndexError):
            drbg.generate(1)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("name", ["lea-128", "aes-128"])
@pytest.mark.parametrize("method", ["generate", "random_bytes"])
def test_forked_children_go_their_own_way(name, method):
    drbg = ciphers.CtrDrbg(name, entropy=Source())
    reader, writer = os.pipe()
    with drbg._lock():  # as when another thread is in the middle of a call
        for _ in range(2):
            if (child := os.fork()) == 0:
                try:
                    os.write(writer, getattr(drbg, method)(16))
                finally:
                    os._exit(0)
            os.waitpid(child, 0)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        outputs = [pipe.read(16), pipe.read(16), drbg.generate(16)]
    assert len(set(outputs)) == 3
    assert all(outputs)
    assert outputs[2] == ciphers.CtrDrbg(name, entropy=Source()).generate(16)


@pytest.mark.parametrize("name", ["pipo-128", "aes-128"])
def test_threads_never_get_the_same_bytes(name):
    drbg, alone = (ciphers.CtrDrbg(name, entropy=Source()) for _ in range(2))
    with ThreadPoolExecutor(4) as pool:
        outputs = set(pool.map(drbg.random_bytes, [50_000] * 60))
    assert outputs == set(map(alone.random_bytes, [50_000] * 60))


def test_the_state_cannot_be_duplicated():
    with pytest.raises(TypeError):
        copy.deepcopy(ciphers.CtrDrbg())


@pytest.mark.parametrize(
    "call",
    [
        lambda: ciphers.CtrDrbg("des"),
        lambda: ciphers.CtrDrbg(entropy=bytes(32)),
        lambda: ciphers.CtrDrbg(entropy=lambda size: bytes(size - 1)),
        lambda: ciphers.CtrDrbg(entropy=lambda size: None),
        lambda: ciphers.CtrDrbg(personalization="text"),
        lambda: ciphers.CtrDrbg(reseed_interval=0),
        lambda: ciphers.CtrDrbg("hight", reseed_interval=2**32 + 1),
        lambda: ciphers.CtrDrbg().generate(-1),
        lambda: ciphers.CtrDrbg().generate(1, "text"),
        lambda: ciphers.CtrDrbg().random_bytes(1.5),
        lambda: ciphers.CtrDrbg().fill(b"read only"),
    ],
)
def test_bad_arguments(call):
    with pytest.raises(UsageError):
        call()


def test_a_missing_backend_is_not_replaced():
    with pytest.raises(BackendUnavailable):
        ciphers.CtrDrbg(backend="avx2" if "neon" in ciphers.backends() else "neon")
