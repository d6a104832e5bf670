"""Signatures and lists of signers mean what they mean to ssh-keygen."""

import subprocess

import pytest

from pixveil.errors import BadKey, BadSignature, WrongKey
from pixveil.keys import signing
from support import program, ssh_key


def test_ssh_keygen_makes_the_same_signature(signer):
    ours = signing.load_signer(signer.path)
    command = [program("ssh-keygen"), "-q", "-Y", "sign", "-n", "pixveil", "-f", signer.path]
    theirs = subprocess.check_output(command, input=b"message")
    assert signing.armoured(ours.public, ours.sign(b"message")) == theirs
    assert signing.is_valid(ours.public, b"message", ours.sign(b"message"))
    assert not signing.is_valid(ours.public, b"massage", ours.sign(b"message"))


@pytest.mark.parametrize(
    "options",
    [
        "",
        'namespaces="git,pix*"',
        'namespaces="git"',
        'namespaces="*,!pixveil"',
        'valid-after="20200101",valid-before="209901010000Z"',
        'valid-before="20200101"',
        'valid-after="20990101120000"',
        "cert-authority",
    ],
)
def test_allowed_signers_agree_with_ssh_keygen(options, signer, tmp_path):
    ours, listed = signing.load_signer(signer.path), tmp_path / "allowed_signers"
    listed.write_text(f"# cameras\n\ndoor@site {options} {signer.public.read_text()}")
    (tmp_path / "sig").write_bytes(signing.armoured(ours.public, ours.sign(b"message")))
    command = ["ssh-keygen", "-Y", "verify", "-n", "pixveil", "-I", "door@site", "-f", listed]
    theirs = subprocess.run([*command, "-s", tmp_path / "sig"], input=b"message", check=False)
    allowed = signing.load_allowed_signers(listed)
    if theirs.returncode == 0:
        assert allowed.require(ours.public) == "door@site"
    else:
        assert options
        with pytest.raises(BadSignature):
            allowed.require(ours.public)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_keys_read_the_same_however_saved(encoding, signer, tmp_path):
    for path in (signer.path, signer.public):
        (tmp_path / path.name).write_text(path.read_text(), encoding, newline="\r\n")
    public = signing.load_signer(tmp_path / signer.path.name).public
    assert signing.load_allowed_signers(tmp_path / signer.public.name).require(public) == "door"


def test_a_signing_key_may_have_a_passphrase(tmp_path, monkeypatch):
    locked = ssh_key(tmp_path / "locked", passphrase="open sesame")
    monkeypatch.setenv("PIXVEIL_PASSPHRASE", "wrong")
    with pytest.raises(WrongKey):
        signing.load_signer(locked.path)
    monkeypatch.setenv("PIXVEIL_PASSPHRASE", "open sesame")
    assert locked.public.read_text().startswith(str(signing.load_signer(locked.path)))


def test_keys_that_cannot_sign_are_refused(signer, key, tmp_path):
    (tmp_path / "cut").write_text(signer.path.read_text()[:300])
    other = ssh_key(tmp_path / "ecdsa", "ecdsa")
    for path in (signer.public, key.path, other.path, tmp_path / "cut"):
        with pytest.raises(BadKey):
            signing.load_signer(path)
    for path in (signer.path, key.path, other.public):
        with pytest.raises(BadKey):
            signing.load_allowed_signers(path)
