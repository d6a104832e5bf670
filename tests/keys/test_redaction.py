"""No secret key reaches an error, a hint, the console or the disclosure log."""

import random
import textwrap

import pytest

import pixveil
from pixveil.cli import console
from pixveil.errors import PixveilError
from support import run_cli

BODY = "".join(random.Random(1).choices("QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L", k=58))
PREFIXES = ["AGE-SECRET-KEY-1", "AGE-SECRET-KEY-PQ-1", "AGE-PLUGIN-YUBIKEY-1", "AGE-PLUGIN-SE-1"]


def shows_key(text):
    return any(BODY[at : at + 5] in text.upper() for at in range(len(BODY) - 4))


@pytest.mark.parametrize("prefix", PREFIXES)
@pytest.mark.parametrize("gap", ["", "\n", "\r\n", " ", "\n> ", " \\\n  "])
def test_a_key_is_hidden_wherever_it_is_broken(prefix, gap, capsys):
    key = prefix + BODY
    broken = [key[:at] + gap + key[at:] for at in range(len(key))]
    for text in (*broken, gap.join(textwrap.wrap(key, 24, break_on_hyphens=False))):
        for form in (text, repr(text)):
            error = PixveilError(f"cannot read {form}: no such file", f"check {form}")
            console.error(f"cannot read {form}", f"check {form}")
            assert not shows_key(f"{error} {error.hint} {capsys.readouterr().err}"), form
            assert str(error).endswith(": no such file")


@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_key_in_lower_case_is_hidden(prefix):
    assert not shows_key(str(PixveilError(f"{prefix}{BODY[:30]}\n{BODY[30:]}".lower())))


def test_a_key_that_the_shell_split_is_hidden():
    result = run_cli("inspect", "a.mkv", "-i", PREFIXES[0] + BODY[:20], BODY[20:])
    assert result.returncode == 2
    assert not shows_key(result.stderr)


@pytest.mark.parametrize(
    "text",
    [
        "install age-plugin-yubikey and use age-plugin-yubikey-identity.txt",
        f"age1{BODY.lower()}",
        "cannot read 20240203040506070809223",
        "cannot read DS2CD2385FWD20240203AAWRC.mp4",
        "digest 9F86D0884C7D659A2FEAA0C55AD05A3F4F",
    ],
)
def test_other_text_is_left_alone(text):
    assert console.plain(text) == text


def test_the_hint_that_names_the_prefix_is_whole(tmp_path):
    (tmp_path / "key.txt").write_text("hello")
    assert "age1 or AGE-SECRET-KEY-, and" in run_cli("public-key", tmp_path / "key.txt").stderr


def test_an_ssh_key_is_hidden(signer):
    text = signer.path.read_text()
    for form in (text, repr(text), text[:200]):
        assert text.splitlines()[2] not in str(PixveilError(f"cannot read {form}"))


def test_the_disclosure_log_holds_no_key(small, key, tmp_path, monkeypatch):
    monkeypatch.setenv("PIXVEIL_LOG", str(log := tmp_path / "log.jsonl"))
    pixveil.protect(small.picture, tmp_path / "p.png", key.public, mode="frames")
    reason = " and ".join(f"{prefix}{BODY[:30]}\n{BODY[30:]}" for prefix in PREFIXES)
    pixveil.reveal(tmp_path / "p.png", tmp_path / "back.png", key.path, reason=reason)
    assert log.read_text().count("(a secret key)") == len(PREFIXES)
    assert not shows_key(log.read_text())
