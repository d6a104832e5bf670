"""Every known answer, in both directions, on every backend."""

import json
import struct

import numpy as np
import pytest

from pixveil import ciphers
from support import shared

HEX_FIELDS = {"key", "iv", "tweak", "pt", "ct", "entropy", "nonce", "personalization"}

every_cipher = pytest.mark.parametrize("file", ["pipo", "hight", "lea", "cham"])
every_backend = pytest.mark.parametrize("backend", ciphers.backends())
# The GPU has neither FF1 nor AES.
every_cpu_backend = pytest.mark.parametrize(
    "backend", [name for name in ciphers.backends() if name != "cuda"]
)


def vectors(file, mode):
    found = json.loads(shared(f"vectors/{file}.json").read_text())["vectors"]
    chosen = [vector for vector in found if vector["mode"] == mode]
    assert chosen
    for vector in chosen:
        fields = HEX_FIELDS & vector.keys()
        name = vector["cipher"].lower().replace("pipo-64/", "pipo-").replace("/", "-")
        yield name, vector | {field: bytes.fromhex(vector[field]) for field in fields}


def numerals(data, width):
    return list(data if width == 1 else struct.unpack(f">{len(data) // 2}H", data))


@every_backend
@every_cipher
def test_ecb(file, backend):
    for name, v in vectors(file, "ECB"):
        cipher = ciphers.BlockCipher(name, v["key"], backend)
        assert cipher.encrypt_ecb(v["pt"]) == v["ct"], v["id"]
        assert cipher.decrypt_ecb(v["ct"]) == v["pt"], v["id"]
        assert cipher.encrypt_ecb(v["pt"] * 257) == v["ct"] * 257, v["id"]


@every_backend
@every_cipher
def test_ctr(file, backend):
    for name, v in vectors(file, "CTR"):
        cipher = ciphers.BlockCipher(name, v["key"], backend)
        assert cipher.ctr(v["iv"], v["pt"]) == v["ct"], v["id"]
        assert cipher.ctr(v["iv"], v["ct"]) == v["pt"], v["id"]


@every_cpu_backend
@pytest.mark.parametrize("file", ["ff1_aes", "ff1_lea", "ff1_pipo"])
def test_ff1(file, backend):
    for name, v in vectors(file, "FF1"):
        ff1 = ciphers.FF1(name, v["key"], v["radix"], backend)
        plain, hidden = (numerals(v[field], v["numeral_bytes"]) for field in ("pt", "ct"))
        assert ff1.encrypt(plain, v["tweak"]) == hidden, v["id"]
        assert ff1.decrypt(hidden, v["tweak"]) == plain, v["id"]
        batch = ff1.encrypt_many(np.array([plain] * 5, np.uint16), v["tweak"])
        assert batch.tolist() == [hidden] * 5, v["id"]


@every_cpu_backend
def test_ctr_drbg(backend):
    for name, v in vectors("ctr_drbg", "CTR_DRBG"):
        draws = [v["entropy"], v["nonce"]]
        draws += [bytes.fromhex(step["entropy"]) for step in v["steps"] if "entropy" in step]
        drbg = ciphers.CtrDrbg(
            name,
            personalization=v["personalization"],
            prediction_resistance=v["prediction_resistance"],
            entropy=lambda _, draws=draws: draws.pop(0),
            backend=backend,
        )
        for step in v["steps"]:
            additional = bytes.fromhex(step["additional"])
            if step["op"] == "reseed":
                drbg.reseed(additional)
            else:
                output = drbg.generate(step["length"], additional).hex()
                assert step["output"] in (None, output), v["id"]
        assert not draws, v["id"]


@every_cpu_backend
def test_ff1_vectors_through_the_run_path(backend):
    checked = 0
    for name, v in vectors("ff1_pipo", "FF1"):
        if v["radix"] != 256 or len(v["tweak"]) < 4:
            continue
        ff1 = ciphers.FF1(name, v["key"], 256, backend)
        data = bytearray(v["pt"])
        arguments = (len(data), v["tweak"][:-4], int.from_bytes(v["tweak"][-4:], "big"))
        ff1.encrypt_runs(data, *arguments)
        assert data == v["ct"], v["id"]
        ff1.decrypt_runs(data, *arguments)
        assert data == v["pt"], v["id"]
        checked += 1
    assert checked


def test_nist_sample_1():
    """NIST's first FF1 sample for SP 800-38G, which needs no vector file."""
    ff1 = ciphers.FF1("aes-128", bytes.fromhex("2b7e151628aed2a6abf7158809cf4f3c"), 10)
    assert ff1.encrypt(range(10)) == [2, 4, 3, 3, 4, 7, 7, 4, 8, 4]
