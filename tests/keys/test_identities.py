"""Keys are age's own, however the file that holds them was saved."""

import subprocess

import pytest

import pixveil
from pixveil.errors import BadKey, UsageError
from pixveil.keys import identities as keys
from pixveil.storage.header import ProtectedFile
from support import program, ssh_key

SAVED_AS = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "korean comment": lambda text: f"# 열쇠\n\n  {text}\n\n".encode("cp949"),
}


def test_a_key_from_age_protects_and_reveals(small, tmp_path):
    path = tmp_path / "age.txt"
    subprocess.run([program("age-keygen"), "-o", path], check=True, capture_output=True)
    public = subprocess.check_output(["age-keygen", "-y", path], text=True)
    pixveil.protect(small.picture, tmp_path / "p.png", [public], mode="frames")
    assert pixveil.verify(tmp_path / "p.png", path).frames == 1


def test_age_opens_a_slot_with_our_key(small, key, tmp_path):
    pixveil.protect(small.picture, tmp_path / "p.png", key.public, mode="frames")
    (slot,) = ProtectedFile(tmp_path / "p.png").header.slots
    file_key = subprocess.check_output([program("age"), "-d", "-i", key.path], input=slot.body)
    assert len(file_key) == 32
    assert keys.load_identities(key.path)[0].unwrap(slot.body) == file_key


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_key_files_read_the_same_however_saved(save, key, other_key, tmp_path):
    path = tmp_path / "keys.txt"
    path.write_bytes(save(key.path.read_text()))
    assert [identity.public for identity in keys.load_identities(path)] == [key.public]
    for separator in ("\n", ",", "; ", "\t"):
        path.write_bytes(save(f'{key.public}{separator}"{other_key.public}"  # two\n'))
        assert keys.load_recipients(path) == [key.public, other_key.public]


def test_a_mistyped_key_is_named_by_its_line_and_never_quoted(key, tmp_path):
    secret = key.path.read_text().split()[-1]
    (tmp_path / "keys.txt").write_text(f"# mine\n\n{secret[:-1]}\n")
    with pytest.raises(BadKey, match="line 3") as caught:
        keys.load_identities(tmp_path / "keys.txt")
    assert secret[16:30] not in str(caught.value)
    assert secret[16:30] not in repr(keys.load_identities(secret))


def test_keys_that_cannot_work_are_refused(key, capfd):
    with pytest.raises(BadKey):
        keys.load_identities(key.public)
    with pytest.raises(UsageError):
        keys.load_recipients([])
    zero_point = "age1qqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqq5cu47z"
    with pytest.raises(BadKey):
        keys.load_recipients(zero_point)
    assert capfd.readouterr().err == ""


def test_a_loaded_key_is_a_source(key):
    (identity,) = keys.load_identities(key.path)
    assert keys.load_identities(identity) == keys.load_identities([identity]) == [identity]
    assert keys.load_recipients(identity) == [key.public]
    assert keys.key_files(identity) == keys.key_files(None)


@pytest.mark.parametrize(("kind", "passphrase"), [("ed25519", ""), ("ed25519", "x"), ("rsa", "")])
def test_ssh_keys_protect_and_reveal(kind, passphrase, small, key, tmp_path, monkeypatch):
    made, target = ssh_key(tmp_path / "id", kind, passphrase), tmp_path / "p.png"
    assert keys.load_recipients([made.path, made.public, made.public.read_text()]) == [
        made.public.read_text().removesuffix(" id\n")
    ]
    pixveil.protect(small.picture, target, made.public, mode="frames")
    monkeypatch.setenv("PIXVEIL_PASSPHRASE", passphrase)
    assert pixveil.verify(target, [key.path, made.path]).frames == 1
    if not passphrase:
        (slot,) = ProtectedFile(target).header.slots
        file_key = subprocess.check_output([program("age"), "-d", "-i", made.path], input=slot.body)
        assert keys.load_identities(made.path)[0].unwrap(slot.body) == file_key


def test_ssh_keys_that_cannot_work_are_named(tmp_path):
    made = ssh_key(tmp_path / "id", "ecdsa")
    for load, path in ((keys.load_recipients, made.public), (keys.load_identities, made.path)):
        with pytest.raises(BadKey, match="ecdsa-sha2-nistp256, which is not supported"):
            load(path)
    with pytest.raises(BadKey, match="weak"):
        keys.load_recipients("ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAE" + "A" * 41)
