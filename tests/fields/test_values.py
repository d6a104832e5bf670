import json
import math
import random
import re
import string
import unicodedata

import numpy as np
import pytest
from blake3 import blake3

from pixveil.ciphers import FF1
from pixveil.errors import BadKey, UsageError
from pixveil.fields import BadValue, FieldCipher, derive_key
from support import shared

KEY = bytes(range(16))
BASE_36 = string.digits + string.ascii_lowercase
RISKY = "0123456789AB=+-@ "
HANGUL = "".join(map(chr, range(0xAC00, 0xD7A4)))


def wide(text):
    return "".join(chr(ord(character) + 0xFEE0) for character in text)


# NIST's FF1 samples for SP 800-38G.
NIST_KEY = bytes.fromhex("2b7e151628aed2a6abf7158809cf4f3cef4359d8d580aa4f7f036d6f04fc6a94")
NIST_CASES = [
    (None, "", "0123456789"),
    (None, "39383736353433323130", "0123456789"),
    (BASE_36, "3737373770717273373737", "0123456789abcdefghi"),
]
NIST_RESULTS = {
    128: ["2433477484", "6124200773", "a9tv40mll9kdu509eum"],
    192: ["2830668132", "2496655549", "xbj3kv35jrawxv32ysr"],
    256: ["6657667009", "1001623463", "xs8a0azh2avyalyzuwd"],
}


@pytest.mark.parametrize("bits", NIST_RESULTS)
def test_nist_samples(bits):
    for (alphabet, tweak, plain), expected in zip(NIST_CASES, NIST_RESULTS[bits], strict=True):
        aes = FieldCipher.from_key(NIST_KEY[: bits // 8], cipher=f"aes-{bits}", alphabet=alphabet)
        assert aes.encrypt(plain, bytes.fromhex(tweak)) == expected
        assert aes.encrypt_many([plain] * 20, bytes.fromhex(tweak)) == [expected] * 20
        assert aes.decrypt(expected, bytes.fromhex(tweak)) == plain


@pytest.mark.parametrize("name", ["ff1_aes", "ff1_pipo"])
def test_digits_are_plain_ff1(name):
    vectors = json.loads(shared(f"vectors/{name}.json").read_text())["vectors"]
    decimal = [vector for vector in vectors if vector["radix"] == 10]
    assert decimal
    for vector in decimal:
        keyed = FieldCipher.from_key(
            bytes.fromhex(vector["key"]), cipher=vector["cipher"].lower().replace("64/", "")
        )
        plain, hidden = vector["pt"][1::2], vector["ct"][1::2]
        assert keyed.encrypt(plain, bytes.fromhex(vector["tweak"])) == hidden


# Stored values depend on these. Add to them; never change one.
GOLDEN = [
    (None, "4111111111111111", None, "8020552574259558", "9329975912405582"),
    (None, "010-1234-5678", None, "526-9978-0813", "885-0673-4681"),
    (None, "010-1234-5678", "row 7", "405-1362-8788", "605-7996-8881"),
    (None, "SMITH", None, "MROBQ", "OTAYG"),
    (None, "jones", None, "qbhos", "vnnsw"),
    (None, "홍길동", None, "쯉돋냂", "숧쌍숺"),
    (None, wide("123456"), None, wide("589817"), wide("608210")),
    (None, wide("SMITHjones"), None, wide("JFZTRuflst"), wide("WOMDUquxbg")),
    (None, "AB12 CDE", None, "GZ62 FVJ", "DM09 EDD"),
    (None, "AB12 CDE", 42, "JO35 SDW", "CL20 GKZ"),
    (None, "12가 3456", None, "57뽂 1789", "68벼 7469"),
    (
        None,
        "gate.keeper77@example.org",
        None,
        "ajak.lymxqw52@sfxxhct.xkz",
        "vobm.axzimo19@swflsyv.ivs",
    ),
    (None, 100000, None, 346505, 712867),
    (None, -2147483648, None, -1751134952, -2095152084),
    ("0123456789ABCDEF", "00:1A:2B:3C:4D:5E", None, "D9:02:ED:97:53:64", "E9:CB:A9:E3:C0:49"),
    (RISKY, "12=A+B@", None, "337=-15", "B+106A2"),
    (RISKY, "-123456", None, "-589817", "-608210"),
    (RISKY, "=A1+B1-2", None, "=5 B=928", "=A78B482"),
]


@pytest.mark.parametrize(("alphabet", "plain", "tweak", "pipo", "aes"), GOLDEN)
def test_golden_values(alphabet, plain, tweak, pipo, aes):
    for name, expected in (("pipo-128", pipo), ("aes-128", aes)):
        keyed = FieldCipher.from_key(KEY, cipher=name, alphabet=alphabet)
        assert keyed.encrypt(plain, tweak) == expected
        assert keyed.decrypt_many([expected] * 10, tweak) == [plain] * 10


def test_golden_key_derivation():
    secret = "AGE-SECRET-KEY-1S5SE7HYCKHLNH9V03W9AZJ6KQ8097VLWUH6YX02TAFZ2W7SD4CKSSSXC2Y"  # public
    assert derive_key(secret).hex() == "c417aa278b47403779b2a4890c8b6675"
    assert derive_key(secret.lower(), "aes-128").hex() == "e0a4a29a5d31a0b3afd014f2976f410a"
    by_the_docs = blake3(secret.encode(), derive_key_context="pixveil fields 1 key pipo-256")
    assert derive_key(secret, "pipo-256") == by_the_docs.digest(32)
    raw = FieldCipher.from_key(derive_key(secret))
    assert FieldCipher(secret).encrypt("AB12 CDE") == raw.encrypt("AB12 CDE")


def by_the_docs(value, tweak):
    """The built-in mapping, written again from docs/fields.md."""
    plain_sets = [string.digits, string.ascii_uppercase, string.ascii_lowercase]
    sets = [*plain_sets, *map(wide, plain_sets), HANGUL]
    homes = [(i, chars) for i, c in enumerate(value) for chars in sets if c in chars]
    radices = [len(chars) for _, chars in homes]
    numerals = [chars.index(value[i]) for i, chars in homes]
    if len(set(radices)) == 1:
        numerals = FF1("pipo-128", KEY, radices[0]).encrypt(numerals, tweak)
    else:
        size = math.prod(radices)
        weights = [math.prod(radices[i + 1 :]) for i in range(len(radices))]
        rank, bits = sum(map(int.__mul__, numerals, weights)), (size - 1).bit_length()
        tweak = len(radices).to_bytes(4) + b"".join(r.to_bytes(2) for r in radices) + tweak
        while True:
            out = FF1("pipo-128", KEY, 2).encrypt([rank >> i & 1 for i in range(bits)][::-1], tweak)
            if (rank := sum(bit << i for i, bit in enumerate(out[::-1]))) < size:
                break
        numerals = [rank // weight % radix for weight, radix in zip(weights, radices, strict=True)]
    new = {i: chars[numeral] for (i, chars), numeral in zip(homes, numerals, strict=True)}
    return "".join(new.get(i, c) for i, c in enumerate(value))


def random_values(count):
    generator = random.Random(1)
    sets = {"9": string.digits, "A": string.ascii_uppercase, "a": string.ascii_lowercase}
    sets |= {"H": HANGUL, "W": wide(string.digits)}
    shapes = ["9" * 16, "AA99 AAA", "99H 9999", "HHH", "+99 (9) 999-999", "Aaaaa", "WWW-999"]
    shapes += ["9999999", "aaaaaaaa.aaaa99@aaaaaaa.aaa", "AAAAAAAAAAAA99", "\0A99999\0"]
    return [
        "".join(generator.choice(sets.get(mark, mark)) for mark in generator.choice(shapes))
        for _ in range(count)
    ]


def test_single_values_and_batches_follow_the_docs(cipher):
    values = random_values(600)
    for tweaks in ([b""] * 600, [b"x" * (i % 2) + bytes([i % 256]) for i in range(600)]):
        expected = list(map(by_the_docs, values, tweaks))
        assert list(map(cipher.encrypt, values, tweaks)) == expected
        assert cipher.encrypt_many(values, tweaks) == expected
        assert cipher.decrypt_many(expected, tweaks) == values


def test_long_sequences_keep_their_order_and_their_gaps(cipher):
    values = random_values(9000)
    values[5::7] = [[None, "", "  ", 12345678][i % 4] for i in range(len(values[5::7]))]
    hidden = cipher.encrypt_many(iter(values), "camera 1")
    assert hidden == [cipher.encrypt(value, "camera 1") for value in values]
    assert hidden[5:26:7] == [None, "", "  "]
    assert cipher.decrypt_many(hidden, b"camera 1") == values


def test_a_mixed_value_is_encrypted_as_one(cipher):
    hidden = cipher.encrypt_many([f"AB12 CD{last}" for last in string.ascii_uppercase])
    assert all(re.fullmatch(r"[A-Z]{2}\d\d [A-Z]{3}", value) for value in hidden)
    assert len({value[2:4] for value in hidden}) > 15


def test_case_width_and_separators_do_not_break_joins(cipher):
    hidden = cipher.encrypt("AB12 CDE")
    assert cipher.encrypt("ab12-cde") == hidden.lower().replace(" ", "-")
    assert cipher.encrypt(wide("AB12CDE")) == wide(hidden.replace(" ", ""))


def test_the_smallest_domain_is_permuted(cipher):
    values = [f"{number:06}" for number in range(10**6)]
    assert sorted(cipher.encrypt_many(values)) == values


@pytest.mark.parametrize(
    "value",
    [
        "12345",
        "ABCD",
        "A1234",
        "가",
        "---",
        "Müller123456",
        "Иванов 123456",
        "東京 123456",
        "\u0661\u0662\u0663 123456",
        "\u24b6\u24b7 123456",
        unicodedata.normalize("NFD", "12가345678"),
        unicodedata.normalize("NFD", "José 123456"),
        "123456\udcff",
        "1" * 5000,
        12345,
        1234567.0,
        b"1234567",
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_what_cannot_be_hidden_is_refused_and_not_quoted(cipher, value):
    with pytest.raises(BadValue) as caught:
        cipher.encrypt_many(["12345678"] * 5000 + [value] * 20)
    assert caught.value.index == 5000
    assert str(value) not in str(caught.value)


@pytest.mark.parametrize("edge", [10**6, 2**23, 2**24, 2**31, 2**32, 2**63, 2**64])
def test_integers_keep_their_digits_and_fit_their_type(cipher, edge):
    values = [sign * (edge + step) for sign in (1, -1) for step in range(-40, 40)]
    hidden = cipher.encrypt_many(values)
    assert cipher.decrypt_many(hidden) == values
    for before, after in zip(values, hidden, strict=True):
        assert len(str(after)) == len(str(before))
        for bits in (24, 32, 64):
            for low, high in ((-(2 ** (bits - 1)), 2 ** (bits - 1)), (0, 2**bits)):
                assert (low <= before < high) == (low <= after < high)


@pytest.mark.parametrize("alphabet", [RISKY, "0123456789AB"])
def test_nothing_turns_into_a_formula(alphabet):
    keyed, generator = FieldCipher.from_key(KEY, alphabet=alphabet), random.Random(2)
    leads, tails = ["", " ", "-", "+", " ="], [string.digits, alphabet]
    values = [
        generator.choice(leads) + "1" + "".join(generator.choices(generator.choice(tails), k=6))
        for _ in range(2000)
    ]
    # A padded number with five digits or fewer has too few others to become.
    for value in [v for v in values if re.fullmatch(r" ?[-+=](\d{1,5}|\d\d? \d{3}) +", v)]:
        with pytest.raises(BadValue):
            keyed.encrypt(value)
        values.remove(value)
    hidden = keyed.encrypt_many(values)
    assert hidden == list(map(keyed.encrypt, values))
    assert keyed.decrypt_many(hidden) == values

    def formula(text):
        return text.lstrip()[0] in "=+-@" and not re.fullmatch(r" *[-+]\d+", text)

    assert list(map(formula, hidden)) == list(map(formula, values))


@pytest.mark.parametrize(
    "number",
    ["-1234567 ", " -$1,234.56", "-1\xa0234,56 €", "+123456%", "-1.23457E+11", "-€ 1 234,56"],
)
@pytest.mark.parametrize("alphabet", [None, string.ascii_uppercase + string.digits])
def test_a_formatted_number_does_not_become_a_formula(number, alphabet):
    keyed = FieldCipher.from_key(KEY, alphabet=alphabet)
    digits = iter(FieldCipher.from_key(KEY).encrypt(re.sub(r"\D", "", number)))
    hidden = re.sub(r"\d", lambda _: next(digits), number)
    assert keyed.encrypt_many([number] * 8) == [hidden] * 8
    assert keyed.decrypt(hidden) == number


def test_no_other_letter_becomes_an_exponent(cipher):
    values = [f"-{number}{letter}+11" for number in range(1000, 1020) for letter in "ADEFZ"]
    hidden = cipher.encrypt_many(values)
    assert hidden == list(map(cipher.encrypt, values))
    assert ["E" in value for value in hidden] == ["E" in value for value in values]
    assert cipher.decrypt_many(hidden) == values


def test_an_explicit_alphabet_refuses_other_letters():
    with pytest.raises(BadValue):
        FieldCipher.from_key(KEY, alphabet="0123456789ABCDEF").encrypt("00:1A:2B:3C:4D:5e")


@pytest.mark.parametrize("options", [{"alphabet": "0"}, {"alphabet": "0120"}, {"cipher": "des"}])
def test_bad_settings(options):
    with pytest.raises(UsageError):
        FieldCipher.from_key(KEY, **options)


def test_bad_arguments(cipher):
    for values, tweaks in (("123456", None), (["123456"], ["a", "b"]), (["123456"], 1.5)):
        with pytest.raises(UsageError):
            cipher.encrypt_many(values, tweaks)


def test_one_secret_key_is_needed(key, other_key):
    for identity in (key.public, [key.path, other_key.path]):
        with pytest.raises(BadKey):
            FieldCipher(identity)
    with pytest.raises(BadKey):
        FieldCipher.from_key(bytes(15))


def test_a_raw_key_is_never_the_addresses_of_objects():
    with pytest.raises(UsageError):
        FieldCipher.from_key(memoryview(np.array([1, 2], object)))
