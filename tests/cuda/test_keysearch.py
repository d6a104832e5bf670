import json
import random

import pytest

from pixveil import ciphers
from pixveil.ciphers import _keysearch
from pixveil.errors import UsageError
from support import run_cli

# The PIPO designers' vector.
KEY, PLAINTEXT = "9722152ead201d7ed2289477dd16c46d", "2600271ef6528509"
CIPHERTEXT = "27035dad81296b6b"


@pytest.mark.parametrize("backend", ciphers.backends())
@pytest.mark.parametrize("bits", [1, 4, 5, 7, 8, 9, 17])
def test_the_test_key_is_found(backend, bits):
    chance = random.Random(bits)
    for key in (bytes(16), b"\xff" * 16, chance.randbytes(16)):
        found = _keysearch.demonstrate(key, bits, chance.randbytes(8), backend)
        assert (found.key, found.backend, found.keys_tried) == (key, backend, 2**bits)


def test_forty_bits_stop_at_the_step_that_holds_the_key():
    key = (2**22 + 5).to_bytes(5, "little") + bytes(range(11))
    steps = []
    found = _keysearch.demonstrate(key, 40, bytes(8), "portable", lambda *step: steps.append(step))
    assert found.key == key
    assert steps == [(2**22, 2**40), (2**23, 2**40)]


@pytest.mark.parametrize("bits", [0, -1, 41, 128, 1.5])
def test_no_more_than_forty_bits(bits):
    with pytest.raises(UsageError):
        _keysearch.demonstrate(bytes(16), bits, bytes(8))


def test_the_command_reports_the_key_and_the_rate():
    options = ["--bits", 20, "--key", KEY, "--block", PLAINTEXT]
    facts = json.loads(run_cli("keysearch", *options, "--json").stdout)
    assert (facts["key"], facts["ciphertext"], facts["keys_tried"]) == (KEY, CIPHERTEXT, 2**20)
    assert facts["keys_per_second"] == pytest.approx(2**20 / facts["seconds"])
    seconds_for_all = facts["years_for_all_keys"] * 365.25 * 86400
    assert seconds_for_all * facts["keys_per_second"] == pytest.approx(2.0**128)
    assert KEY in run_cli("keysearch", *options).stdout


@pytest.mark.parametrize(
    "options", [["--bits", 41], ["--key", KEY[2:]], ["--block", "z" * 16], ["--backend", "gpu"]]
)
def test_wrong_usage(options):
    result = run_cli("keysearch", *options)
    assert (result.returncode, result.stdout) == (2, "")
    assert KEY[2:] not in result.stderr
