"""age's own plugins, which need no hardware. `.ci/age-plugins` fetches them."""

import subprocess

import pyrage
import pytest

import pixveil
from pixveil import limits
from pixveil.errors import BadKey, WrongKey
from pixveil.keys import identities as keys
from pixveil.storage.header import ProtectedFile
from support import program

# The key that age's age-plugin-tagtest holds, in place of a hardware token's.
TOKEN = "age1tag1qwe0kafsjrar4txm6heqnhpfuggzr0gvznz7fvygxrlq90u5mq2pysxtw6h"


@pytest.fixture
def post_quantum(tmp_path):
    program("age-plugin-pq")

    def make(name):
        subprocess.run(["age-keygen", "-pq", "-o", tmp_path / name], check=True)
        public = subprocess.check_output(["age-keygen", "-y", tmp_path / name], text=True)
        return tmp_path / name, public.strip()

    return make


def test_a_post_quantum_key_from_age(post_quantum, small, tmp_path):
    (secret, public), target = post_quantum("key.txt"), tmp_path / "p.png"
    pixveil.protect(small.picture, target, public, mode="frames")
    (slot,) = ProtectedFile(target).header.slots
    file_key = subprocess.check_output(["age", "-d", "-i", secret], input=slot.body)
    assert keys.load_identities(secret)[0].unwrap(slot.body) == file_key
    assert pixveil.verify(target, secret).opened
    # age pads a header by a random amount, of up to 200 bytes.
    assert len(keys.wrap(bytes(32 + 32 * limits.SHARES), public)) < limits.SLOT_BYTES - 250
    with pytest.raises(WrongKey):
        pixveil.verify(target, post_quantum("other.txt")[0])


def test_a_token_approves_for_a_post_quantum_requester(post_quantum, small, tmp_path, cli, caplog):
    (secret, public), target = post_quantum("key.txt"), tmp_path / "p.png"
    token = str(pyrage.plugin.Identity.default_for_plugin("tagtest"))
    pixveil.protect(small.picture, target, [public, TOKEN], mode="frames", quorum=2)
    assert "the weakest key decides" in caplog.text
    ask, approval = tmp_path / "ask", tmp_path / "approval"
    assert cli("request", target, "-o", ask, "-i", public, "--reason", "x").status == 0
    assert cli("approve", ask, "-o", approval, "-i", token, "--requester", public).status == 0
    assert cli("verify", target, "-i", secret).status == 3
    assert cli("verify", target, "-i", secret, "-i", approval).status == 0


def test_a_missing_plugin_is_named(post_quantum, monkeypatch):
    secret, public = post_quantum("key.txt")
    token = str(pyrage.plugin.Identity.default_for_plugin("yubikey"))
    monkeypatch.setenv("PATH", "")
    for load, given, name in (
        (keys.load_recipients, public, "pq"),
        (keys.load_identities, secret, "pq"),
        (keys.load_identities, token, "yubikey"),
    ):
        with pytest.raises(BadKey, match=f"needs the program age-plugin-{name}"):
            load(given)
    assert keys.wrap(b"key", *keys.load_recipients(TOKEN)).count(b"-> p256tag") == 1
