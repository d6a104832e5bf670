import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from hypothesis import given, settings
from hypothesis import strategies as st

from pixveil import ciphers
from pixveil.errors import BadKey, UsageError

KEY = bytes(range(16))
DIGITS = ciphers.FF1("pipo-128", KEY, 10)
BYTES = ciphers.FF1("pipo-128", KEY, 256)
ROWS = np.zeros((4, 6), np.uint8)


def specified_ff1(name, radix, numerals, tweak):
    """SP 800-38G's algorithm 7 on Python's integers, with the block length as a parameter."""
    if name == "aes-128":
        encrypt, size = Cipher(algorithms.AES(KEY), modes.ECB()).encryptor().update, 16
    else:
        encrypt, size = ciphers.BlockCipher(name, KEY).encrypt_ecb, ciphers.CIPHERS[name].block_size

    def cipher(block):
        return encrypt(block.to_bytes(size))

    def value(digits):
        return sum(digit * radix**place for place, digit in enumerate(reversed(digits)))

    n, t = len(numerals), len(tweak)
    u, v = n // 2, n - n // 2
    left, right = value(numerals[:u]), value(numerals[u:])
    b = ((radix**v - 1).bit_length() + 7) // 8
    d = 4 * ((b + 3) // 4) + 4
    p = b"\1\2\1" + radix.to_bytes(3) + bytes([10, u % 256]) + n.to_bytes(4) + t.to_bytes(4)
    for i in range(10):
        message, r = p + tweak + bytes((-t - b - 1) % size) + bytes([i]) + right.to_bytes(b), 0
        for at in range(0, len(message), size):
            r = int.from_bytes(cipher(r ^ int.from_bytes(message[at : at + size])))
        s = r.to_bytes(size) + b"".join(cipher(r ^ j) for j in range(1, d // size + 1))
        left, right = right, (left + int.from_bytes(s[:d])) % radix ** (v if i % 2 else u)
    whole = left * radix**v + right
    return [whole // radix**place % radix for place in reversed(range(n))]


@pytest.mark.parametrize("name", ["pipo-128", "lea-128", "aes-128"])
@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(
    radix=st.integers(2, 65536) | st.sampled_from([3, 10, 65535, *(2**k for k in range(1, 17))]),
    extra=st.integers(0, 30) | st.integers(0, 150),
    tweak=st.binary(max_size=40),
    rng=st.randoms(use_true_random=True),
)
def test_matches_the_specification(name, radix, extra, tweak, rng):
    length = next(n for n in range(2, 21) if radix**n >= 10**6) + extra
    plain = [rng.choice([0, radix - 1, rng.randrange(radix)]) for _ in range(length)]
    ff1 = ciphers.FF1(name, KEY, radix)
    hidden = ff1.encrypt(plain, tweak)
    assert hidden == specified_ff1(name, radix, plain, tweak)
    assert ff1.decrypt(hidden, tweak) == plain


@pytest.mark.parametrize(("radix", "length"), [(10, 2001), (65536, 2100)])
def test_long_strings_match_the_specification(radix, length):
    plain = random.Random(0).choices(range(radix), k=length)
    ff1 = ciphers.FF1("pipo-128", KEY, radix)
    assert ff1.encrypt(plain) == specified_ff1("pipo-128", radix, plain, b"")


@pytest.mark.parametrize("name", ["pipo-128", "aes-128"])
@pytest.mark.parametrize("radix", [2, 3, 10, 36, 256, 11172, 65535, 65536])
def test_every_short_length_matches_the_specification(name, radix):
    """Halves change form at 32, 48 and 56 bits."""
    ff1, rng = ciphers.FF1(name, KEY, radix), random.Random(radix)
    for length in range(2, 130):
        if 10**6 <= radix**length < 2**140:
            for plain in ([radix - 1] * length, rng.choices(range(radix), k=length)):
                assert ff1.encrypt(plain, b"t") == specified_ff1(name, radix, plain, b"t")


@pytest.mark.parametrize("backend", [name for name in ciphers.backends() if name != "cuda"])
@pytest.mark.parametrize("name", [*ciphers.CIPHERS, "aes-128"])
@pytest.mark.parametrize(
    ("radix", "count", "length", "tweak_size"),
    [(10, 700, 16, 5), (10, 0, 6, 1), (36, 33, 15, 0), (26, 140, 71, 23), (11172, 9, 3, 16)],
)
def test_a_batch_equals_plain_ff1(name, backend, radix, count, length, tweak_size):
    key_size = ciphers.CIPHERS[name].key_size if name in ciphers.CIPHERS else 16
    ff1, rng = ciphers.FF1(name, bytes(key_size), radix, backend), np.random.default_rng(count)
    values = rng.integers(0, radix, (count, length), np.uint8 if radix < 256 else np.uint16)
    values.flags.writeable = False
    each = rng.integers(0, 256, (count, tweak_size), np.uint8)
    for tweaks, listed in ((each, each), (b"one for all", [b"one for all"] * count)):
        hidden = ff1.encrypt_many(values, tweaks)
        assert (hidden.dtype, hidden.shape) == (values.dtype, values.shape)
        assert hidden.tolist() == list(map(ff1.encrypt, values, listed))
        assert np.array_equal(ff1.decrypt_many(hidden, tweaks), values)


def test_a_batch_comes_in_any_layout_and_widens_for_a_large_radix():
    ff1, values = ciphers.FF1("pipo-128", KEY, 1000), np.arange(24, dtype=np.uint8).reshape(4, 6)
    expected = list(map(ff1.encrypt, values))
    for form in (values, np.asfortranarray(values), values.astype(">u2")):
        assert ff1.encrypt_many(form).tolist() == expected


def check_runs(ff1, count, length, tweak=b"abc", first=0):
    plain = random.Random(count * length).randbytes(count * length)
    expected = b"".join(
        bytes(ff1.encrypt(plain[k * length : (k + 1) * length], tweak + (first + k).to_bytes(4)))
        for k in range(count)
    )
    data = bytearray(plain)
    ff1.encrypt_runs(data, length, tweak, first)
    assert data == expected
    ff1.decrypt_runs(data, length, tweak, first)
    assert data == plain


@pytest.mark.parametrize("backend", [name for name in ciphers.backends() if name != "cuda"])
@pytest.mark.parametrize("name", ciphers.CIPHERS)
def test_runs_equal_plain_ff1(name, backend):
    ff1 = ciphers.FF1(name, bytes(range(ciphers.CIPHERS[name].key_size)), 256, backend)
    for count in (0, 1, 31, 33, 129, 512):
        check_runs(ff1, count, 96)
    for length in [*range(3, 192), 4096, 4097]:
        check_runs(ff1, 1, length, first=511)
    check_runs(ff1, 3, 20, b"", first=2**32 - 3)


def test_runs_under_aes():
    check_runs(ciphers.FF1("aes-256", bytes(32), 256), 5, 96)


def test_runs_take_any_shape_and_type():
    pixels, flat = np.zeros((8, 8, 3), np.uint16), bytearray(384)
    BYTES.encrypt_runs(pixels, 96)
    BYTES.encrypt_runs(flat, 96)
    assert pixels.tobytes() == flat != bytes(384)


def test_numerals_come_in_any_sequence():
    expected = DIGITS.encrypt([0, 1, 2, 3, 4, 5])
    for numerals in (range(6), tuple(range(6)), bytes(range(6)), np.arange(6)):
        assert DIGITS.encrypt(numerals) == expected


@pytest.mark.parametrize("name", ["pipo-128", "aes-128"])
def test_threads_share_one_object(name):
    ff1 = ciphers.FF1(name, KEY, 10)
    values = [[digit] * 500 for digit in range(10)] * 4
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ff1.encrypt, values)) == list(map(ff1.encrypt, values))


@pytest.mark.parametrize(("radix", "least"), [(2, 20), (10, 6), (999, 3), (1000, 2), (65536, 2)])
def test_the_domain_must_reach_a_million(radix, least):
    ff1 = ciphers.FF1("pipo-128", KEY, radix)
    assert len(ff1.encrypt([0] * least)) == least
    with pytest.raises(UsageError):
        ff1.encrypt([0] * (least - 1))


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (BadKey, lambda: ciphers.FF1("pipo-256", KEY, 10)),
        (BadKey, lambda: ciphers.FF1("aes-256", KEY, 10)),
        (UsageError, lambda: ciphers.FF1("aes-128", "sixteen letters!", 10)),
        (UsageError, lambda: ciphers.FF1("aes-128", np.array([1, 2], object), 10)),
        (UsageError, lambda: ciphers.FF1("aes-128", np.zeros(2, [("a", object)]), 10)),
        (UsageError, lambda: ciphers.FF1("pipo-128", np.zeros(2, [("a", object)]), 10)),
        (UsageError, lambda: ciphers.FF1("aes-128", np.zeros(2, "datetime64[s]"), 10)),
        (UsageError, lambda: ciphers.FF1("aes-128", KEY, 10, "mmx")),
        (UsageError, lambda: ciphers.FF1("des", KEY, 10)),
        (UsageError, lambda: ciphers.FF1("pipo-128", KEY, 1)),
        (UsageError, lambda: ciphers.FF1("pipo-128", KEY, 65537)),
        (UsageError, lambda: DIGITS.encrypt([])),
        (UsageError, lambda: DIGITS.encrypt(None)),
        (UsageError, lambda: DIGITS.encrypt([2**70] * 6)),
        (UsageError, lambda: DIGITS.encrypt_many([[1] * 6])),
        (UsageError, lambda: DIGITS.encrypt_many(ROWS[0])),
        (UsageError, lambda: DIGITS.encrypt_many(ROWS.astype(int))),
        (UsageError, lambda: DIGITS.encrypt_many(ROWS + 10)),
        (UsageError, lambda: DIGITS.encrypt_many(ROWS[:, :5])),
        (UsageError, lambda: DIGITS.encrypt_many(ROWS[:, :0])),
        (UsageError, lambda: DIGITS.encrypt_many(ROWS, ROWS[:2])),
        (UsageError, lambda: DIGITS.encrypt_many(ROWS, ROWS.astype(np.uint16))),
        (UsageError, lambda: DIGITS.encrypt_many(ROWS, [b"a"] * 4)),
        (UsageError, lambda: DIGITS.encrypt("123456")),
        (UsageError, lambda: DIGITS.encrypt([1.0] * 6)),
        (UsageError, lambda: DIGITS.encrypt([10] * 6)),
        (UsageError, lambda: DIGITS.decrypt([-1] * 6)),
        (UsageError, lambda: DIGITS.encrypt([1] * 6, "text")),
        (UsageError, lambda: DIGITS.encrypt_runs(bytearray(96), 96)),
        (UsageError, lambda: BYTES.encrypt_runs(bytes(96), 96)),
        (UsageError, lambda: BYTES.encrypt_runs(bytearray(97), 96)),
        (UsageError, lambda: BYTES.encrypt_runs(bytearray(96), 2)),
        (UsageError, lambda: BYTES.encrypt_runs(bytearray(96), 0)),
        (UsageError, lambda: BYTES.encrypt_runs(bytearray(96), 96, first_index=-1)),
        (UsageError, lambda: BYTES.encrypt_runs(bytearray(96), 48, first_index=2**32 - 1)),
    ],
)
def test_bad_arguments(error, call):
    with pytest.raises(error):
        call()
