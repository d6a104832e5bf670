import random
import sys
import threading
from array import array

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pixveil import ciphers
from pixveil.errors import BackendUnavailable, BadKey, UsageError

KEY, IV = bytes(range(16)), bytes(range(8))
CIPHER = ciphers.BlockCipher("pipo-128", KEY)
DATA = random.Random(0).randbytes(3000)

every_backend = pytest.mark.parametrize("backend", ciphers.backends())
every_cipher = pytest.mark.parametrize("name", ciphers.CIPHERS)


def test_catalogue():
    assert ciphers.CIPHERS["pipo-128"] == ciphers.CipherInfo("pipo-128", 16, 8)
    assert ciphers.CIPHERS["pipo-256"] == ciphers.CipherInfo("pipo-256", 32, 8)
    assert ciphers.backends()[0] == "portable"
    on_cpu = [name for name in ciphers.backends() if name != "cuda"]
    assert CIPHER.backend == ciphers.resolve_backend("auto") == on_cpu[-1]


@pytest.mark.parametrize("backend", ["portable", "avx2", "avx512", "neon", "cuda"])
def test_a_named_backend_is_used_or_refused(backend):
    if backend in ciphers.backends():
        assert ciphers.BlockCipher("pipo-128", KEY, backend).backend == backend
    else:
        with pytest.raises(BackendUnavailable):
            ciphers.BlockCipher("pipo-128", KEY, backend)


@every_backend
@every_cipher
@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(size=st.integers(0, 3000), carry_bytes=st.integers(1, 16), short=st.integers(0, 400))
def test_ctr_is_ecb_of_a_wrapping_counter(name, backend, size, carry_bytes, short):
    info = ciphers.CIPHERS[name]
    width = info.block_size
    key = DATA[: info.key_size]
    counts = range(256**carry_bytes - short, 256**carry_bytes + size)
    counters = b"".join((count % 256**width).to_bytes(width, "big") for count in counts)
    counters += bytes(width)
    stream = ciphers.BlockCipher(name, key, "portable").encrypt_ecb(counters)
    expected = bytes(a ^ b for a, b in zip(DATA[:size], stream, strict=False))
    assert ciphers.BlockCipher(name, key, backend).ctr(counters[:width], DATA[:size]) == expected


@pytest.mark.parametrize(
    "wrap",
    [
        bytearray,
        memoryview,
        lambda data: array("I", data),
        lambda data: np.frombuffer(data, np.uint8).reshape(10, 100, 3),
        lambda data: np.frombuffer(data, ">f4"),
        lambda data: np.frombuffer(data, "datetime64[s]"),
        lambda data: np.frombuffer(b"x" + data, np.uint16, offset=1),
    ],
)
def test_any_contiguous_buffer_is_its_bytes(wrap):
    assert CIPHER.ctr(IV, wrap(DATA)) == CIPHER.ctr(IV, DATA)
    assert CIPHER.encrypt_ecb(wrap(DATA)) == CIPHER.encrypt_ecb(DATA)


def test_out_is_filled_and_returned():
    out = np.empty((30, 50), np.uint16)
    assert CIPHER.ctr(IV, DATA, out) is out
    assert out.tobytes() == CIPHER.ctr(IV, DATA)
    CIPHER.ctr(IV, out, out=out)
    assert out.tobytes() == DATA


def test_empty_data():
    assert CIPHER.encrypt_ecb(b"") == CIPHER.ctr(IV, np.empty((0, 3))) == b""
    assert ciphers.ctr_slices("pipo-128", b"", b"", b"", 8) == b""


@every_backend
@every_cipher
@pytest.mark.parametrize("slice_size", [1, 13, 1000, 1024, 3000, 3001, sys.maxsize])
def test_each_slice_has_its_own_key_and_iv(name, backend, slice_size):
    info, rng = ciphers.CIPHERS[name], random.Random(slice_size)
    pieces = [DATA[at : at + slice_size] for at in range(0, len(DATA), slice_size)]
    keys = [rng.randbytes(info.key_size) for _ in pieces]
    ivs = [rng.randbytes(info.block_size) for _ in pieces]
    expected = b"".join(
        ciphers.BlockCipher(name, key, "portable").ctr(iv, piece)
        for key, iv, piece in zip(keys, ivs, pieces, strict=True)
    )
    secrets = (name, b"".join(keys), b"".join(ivs))
    assert ciphers.ctr_slices(*secrets, DATA, slice_size, backend=backend) == expected
    data = bytearray(DATA)
    assert ciphers.ctr_slices(*secrets, data, slice_size, out=data, backend=backend) is data
    assert data == expected


@every_backend
@every_cipher
@pytest.mark.parametrize("threads", [1, 3])
def test_large_buffers_on_any_number_of_threads(name, backend, threads):
    info, size = ciphers.CIPHERS[name], 1_700_000
    key, width = DATA[: info.key_size], info.block_size
    # The counter wraps in the second thread's part.
    counts = np.arange(-700_000 // width, 1_000_000 // width, dtype=">i8")
    counters = np.column_stack([counts >> 63, counts][-width // 8 :]).astype(">i8").tobytes()
    stream = ciphers.BlockCipher(name, key, "portable").encrypt_ecb(counters)
    cipher = ciphers.BlockCipher(name, key, backend, threads=threads)
    assert cipher.encrypt_ecb(counters) == stream
    assert cipher.decrypt_ecb(stream) == counters
    assert cipher.ctr(counters[:width], stream[:-3]) == bytes(size - 3)
    ivs = b"".join(counters[at : at + width] for at in range(0, size, 80_000))
    options = {"backend": backend, "threads": threads}
    assert ciphers.ctr_slices(name, key * 22, ivs, stream, 80_000, **options) == bytes(size)


@pytest.mark.parametrize(("data_at", "out_at"), [(0, 1), (1, 0), (0, 99)])
def test_partial_overlap_is_refused_before_any_write(data_at, out_at):
    view = memoryview(bytearray(DATA))
    with pytest.raises(UsageError):
        CIPHER.ctr(IV, view[data_at : data_at + 100], view[out_at : out_at + 100])
    assert view == DATA


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (BadKey, lambda: ciphers.BlockCipher("pipo-128", bytes(32))),
        (BadKey, lambda: ciphers.BlockCipher("pipo-256", b"")),
        (BadKey, lambda: ciphers.ctr_slices("pipo-128", KEY, IV * 2, bytes(9), 8)),
        (UsageError, lambda: ciphers.ctr_slices("pipo-128", KEY * 2, IV, bytes(9), 8)),
        (UsageError, lambda: ciphers.ctr_slices("pipo-128", KEY, IV, DATA, 0)),
        (UsageError, lambda: ciphers.ctr_slices("pipo-128", KEY, IV, DATA, 3000.0)),
        (UsageError, lambda: ciphers.BlockCipher("rot13", KEY)),
        (UsageError, lambda: ciphers.BlockCipher("pipo-128", "sixteen letters!")),
        (UsageError, lambda: ciphers.BlockCipher("pipo-128", None)),
        (UsageError, lambda: ciphers.BlockCipher("pipo-128", KEY, threads=0)),
        (UsageError, lambda: ciphers.resolve_backend("mmx")),
        (UsageError, lambda: ciphers.resolve_backend("\udcff")),
        (UsageError, lambda: ciphers.resolve_backend(None)),
        (UsageError, lambda: CIPHER.encrypt_ecb(bytes(9))),
        (UsageError, lambda: CIPHER.decrypt_ecb(bytes(7))),
        (UsageError, lambda: CIPHER.ctr(bytes(16), DATA)),
        (UsageError, lambda: CIPHER.ctr(IV, [1, 2, 3])),
        (UsageError, lambda: CIPHER.ctr(IV, np.zeros(16)[::2])),
        (UsageError, lambda: CIPHER.ctr(IV, np.zeros((4, 4)).T)),
        (UsageError, lambda: CIPHER.ctr(IV, DATA, out=bytes(3000))),
        (UsageError, lambda: CIPHER.ctr(IV, DATA, out=bytearray(3001))),
        (UsageError, lambda: CIPHER.ctr(IV, bytes(8), out=np.array([None]))),
    ],
)
def test_bad_arguments(error, call):
    with pytest.raises(error):
        call()


def test_a_key_in_place_of_the_name_is_not_quoted():
    with pytest.raises(UsageError) as raised:
        ciphers.BlockCipher(b"my secret key 16", "pipo-128")
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    "work",
    [
        lambda data: CIPHER.ctr(IV, data, data),
        lambda data: ciphers.FF1("pipo-128", KEY, 256).encrypt_runs(data, 64),
    ],
)
def test_other_threads_run_meanwhile(work):
    data, go, ran = bytearray(1 << 20), threading.Event(), []
    thread = threading.Thread(target=lambda: ran.append(go.wait()))
    thread.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # only a voluntary release can now let the thread in
    try:
        go.set()
        for _ in range(5000):
            work(data)
            if ran:
                break
        assert ran
    finally:
        sys.setswitchinterval(interval)
        thread.join()


@pytest.mark.parametrize("gpu", [False, True])
def test_a_hint_offers_only_backends_that_run_here(gpu, monkeypatch):
    monkeypatch.setattr("pixveil.ciphers._cuda.COMPILED", True)
    monkeypatch.setattr("pixveil.ciphers._cuda.usable", lambda: gpu)
    with pytest.raises(BackendUnavailable) as raised:
        ciphers.resolve_backend("avx2" if "neon" in ciphers.backends() else "neon")
    assert ("cuda" in raised.value.hint) == gpu
