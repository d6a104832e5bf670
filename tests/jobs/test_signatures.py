"""What a stranger can check of a file, and how its trail goes on through each step."""

import hashlib
import json
import shutil
import subprocess
from fractions import Fraction

import numpy as np
import pytest

import pixveil
from footage import ffmpeg
from format.surgery import checksummed, flipped, with_blocks, with_items
from pixveil.batch.recipe import Recipe
from pixveil.detect import DetectSettings
from pixveil.errors import BadSignature, DamagedFile, NotProtected, UsageError, WrongKey
from pixveil.jobs.options import Options
from support import program

NAMES = ["regions.mkv", "frames.mkv", "sealed.mp4", "regions.png", "frames.png", "sealed.jpg"]


@pytest.fixture(scope="module")
def signed(small, key, signer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("signed")
    for name in NAMES:
        video = name.endswith((".mkv", ".mp4"))
        source = small.clip if video else small.picture
        options = {"boxes": small.clip_boxes if video else small.picture_boxes, "sign": signer.path}
        pixveil.protect(source, folder / name, key.public, mode=name.split(".")[0], **options)
    return folder


@pytest.fixture
def logged(tmp_path, monkeypatch):
    monkeypatch.setenv("PIXVEIL_LOG", str(log := tmp_path / "log.jsonl"))
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


def ssh_accepts(statement, signer):
    (listed := statement.with_name("allowed")).write_text(f"x {signer.public.read_text()}")
    options = "-Y", "verify", "-n", "pixveil", "-I", "x", "-f", listed, "-s", f"{statement}.sig"
    command = [program("ssh-keygen"), *options]
    return not subprocess.run(command, input=statement.read_bytes(), check=False).returncode


@pytest.mark.parametrize("name", NAMES)
def test_the_public_signing_key_is_enough(name, signed, protected, key, signer, other_signer):
    summary = pixveil.verify(signed / name, signer=signer.public)
    assert (summary.opened, summary.signer_name) == (False, "door")
    assert summary.signer in subprocess.check_output(
        ["ssh-keygen", "-lf", signer.public], text=True
    )
    assert summary.digest == pixveil.verify(signed / name, key.path, signer=signer.public).digest
    for path, allowed in ((signed / name, other_signer), (protected / name, signer)):
        with pytest.raises(BadSignature):
            pixveil.verify(path, signer=allowed.public)


@pytest.mark.parametrize("name", NAMES)
def test_an_unsigned_file_stays_format_1_and_shows_its_digest(name, protected, key):
    facts, digest = pixveil.inspect(protected / name), pixveil.inspect(protected / name, key.path)
    assert (facts["format"], facts["digest"]) == (1, digest["digest"])
    assert pixveil.verify(protected / name, keyless=True, digest=facts["digest"]).signer is None
    with pytest.raises(DamagedFile):
        pixveil.verify(protected / name, keyless=True, digest="0" * 64)


@pytest.mark.parametrize("name", ["regions.mkv", "sealed.mp4", "frames.png"])
def test_the_trail(name, signed, key, other_key, signer, other_signer, tmp_path, logged):
    path, rekeyed = shutil.copy(signed / name, tmp_path / name), tmp_path / f"new-{name}"
    pixveil.grant(path, other_key.public, key.path)
    first = pixveil.verify(path, signer=signer.public, statement=tmp_path / "statement")
    assert ssh_accepts(tmp_path / "statement", signer)
    assert f"\ndigest: {first.digest}\n" in (tmp_path / "statement").read_text()

    pixveil.rekey(path, rekeyed, key.public, other_key.path, sign=other_signer.path)
    second = pixveil.verify(rekeyed, key.path, signer=other_signer.public)
    assert [(step["digest"], step["signer"]) for step in second.trail] == [
        (first.digest, first.signer)
    ]
    export = pixveil.reveal(rekeyed, tmp_path / f"out-{name}", key.path, sign=signer.path).target
    third = pixveil.verify(export, signer=signer.public)
    assert [step["digest"] for step in third.trail] == [first.digest, second.digest]
    assert ssh_accepts(tmp_path / f"out-{name}.statement", signer)

    _, rekey, reveal, result, statement = logged()
    assert (rekey["digest"], rekey["detail"]["new_digest"]) == (first.digest, second.digest)
    assert reveal["digest"] == result["digest"] == statement["digest"] == second.digest
    sha256 = hashlib.sha256(export.read_bytes()).hexdigest()
    assert result["detail"]["new_sha256"] == statement["detail"]["new_sha256"] == sha256
    with pytest.raises(NotProtected):  # With no option, a revealed file must never pass.
        pixveil.verify(export)
    assert pixveil.verify(f"{export}.statement").digest == sha256
    for altered in (export, tmp_path / f"out-{name}.statement"):
        altered.write_bytes(flipped(whole := altered.read_bytes(), -3))
        with pytest.raises(DamagedFile):
            pixveil.verify(export, signer=signer.public)
        altered.write_bytes(whole)
    with pytest.raises(BadSignature):
        pixveil.verify(export, signer=other_signer.public)


def test_a_rekey_that_is_not_signed_says_so_and_still_cites(signed, key, tmp_path, caplog):
    pixveil.rekey(signed / "sealed.jpg", tmp_path / "new.jpg", key.public, key.path)
    facts = pixveil.inspect(tmp_path / "new.jpg")
    assert facts["format"] == 1 and "the result is not" in caplog.text
    assert facts["trail"][0]["digest"] == pixveil.inspect(signed / "sealed.jpg")["digest"]


@pytest.mark.parametrize("fps", [16, Fraction(30000, 1001), 400])
def test_a_writer_signs_the_times_that_the_muxer_writes(fps, key, signer, tmp_path):
    path = tmp_path / "out.mkv"
    with pixveil.Writer(path, key.public, fps=fps, mode="frames", sign=signer.path) as writer:
        for _ in range(20):
            writer.write(np.zeros((8, 8, 3), np.uint8))
    assert pixveil.verify(path, signer=signer.public).frames == 20
    path.write_bytes(with_blocks(path.read_bytes(), lambda b: b[3].update(ms=b[3]["ms"] + 1)))
    with pytest.raises(BadSignature):
        pixveil.verify(path, signer=signer.public)


def test_public_sound_is_signed(small, key, signer, tmp_path):
    source, path, edited = (tmp_path / f"{name}.mkv" for name in ("in", "out", "edited"))
    tone = "-f", "lavfi", "-i", "sine=d=4:r=8000"
    ffmpeg("-i", small.clip, *tone, "-c:v", "copy", "-c:a", "pcm_s16le", source)
    pixveil.protect(source, path, key.public, mode="frames", keep_sound=True, sign=signer.path)
    pixveil.rekey(path, None, key.public, key.path, sign=signer.path)
    copy = "-y", "-i", path, "-c", "copy", "-allow_raw_vfw", 1
    ffmpeg(*copy, edited)
    pixveil.verify(edited, signer=signer.public)
    for change in (["-an"], ["-c:a", "pcm_s16le", "-af", "volume=0.5"]):
        ffmpeg(*copy, *change, edited)
        with pytest.raises(BadSignature):
            pixveil.verify(edited, signer=signer.public)


def test_a_file_without_an_index_has_its_digest(signed, key, signer, tmp_path):
    piped = ffmpeg("-i", signed / "regions.mkv", "-c", "copy", "-f", "matroska", "-")
    (path := tmp_path / "piped.mkv").write_bytes(piped)
    assert pixveil.inspect(path)["digest"] == pixveil.verify(path, signer=signer.public).digest
    pixveil.rekey(path, None, key.public, key.path)


def test_a_user_without_a_key_is_told_what_was_not_checked(protected, tmp_path, monkeypatch, cli):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    for source in (protected, protected / "sealed.mp4"):
        result = cli("verify", source)
        assert result.status == 0 and "does not show who wrote it" in result.said
    with pytest.raises(UsageError):  # A caller would not see that warning.
        pixveil.verify(protected / "sealed.mp4")


def test_ones_own_key_must_open_an_unsigned_file(protected, signed, tmp_path, monkeypatch, cli):
    """Otherwise a lost key, or a spoilt slot beside an altered picture, would pass."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    cli("keygen")
    for name in ("", "sealed.mp4"):
        result = cli("verify", protected / name)
        assert result.status == 3 and "--keyless" in result.said
        assert cli("verify", protected / name, "--keyless").status == 0
        result = cli("verify", signed / name)
        assert result.status == 0 and "no key was used" in result.said
    with pytest.raises(WrongKey):
        pixveil.verify(protected / "sealed.mp4")


@pytest.mark.parametrize("hint", ["54cc8104", "76704000"], ids=["PixelCropLeft", "Projection"])
def test_a_signed_picture_cannot_be_cropped_or_turned(hint, signed, key, signer, tmp_path):
    data, path = bytearray((signed / "regions.mkv").read_bytes()), tmp_path / "edited.mkv"
    display_unit = data.index(bytes.fromhex("54b28104"))
    data[data.rindex(b"\xbf\x84", 0, data.index(b"\xae\x01\0\0\0"))] = 0xEC  # Voids the CRC.
    path.write_bytes(data)
    pixveil.verify(path, signer=signer.public)
    data[display_unit : display_unit + 4] = bytes.fromhex(hint)
    path.write_bytes(data)
    for identity in (None, key.path):
        with pytest.raises(BadSignature):
            pixveil.verify(path, identity, signer=signer.public)


@pytest.mark.parametrize("name", ["sealed.mp4", "regions.mkv", "frames.png"])
def test_what_verifies_is_not_lost_with_its_header_mac(name, signed, key, signer, tmp_path):
    def spoil(items):
        for item in items:
            if item[0] == b"pxvH":
                item[1] = checksummed(flipped(item[1], -40), bytes)

    path = tmp_path / name
    path.write_bytes(with_items((signed / name).read_bytes(), path.suffix, spoil))
    pixveil.verify(path, signer=signer.public)
    with pytest.raises(DamagedFile):
        pixveil.verify(path, key.path)
    whole = pixveil.reveal(signed / name, tmp_path / f"whole-{name}", key.path)
    saved = pixveil.reveal(path, tmp_path / f"saved-{name}", key.path, salvage=True)
    assert saved.damage and not saved.gaps and saved.frames == whole.frames


def test_a_batch_signs_and_a_plain_file_among_it_fails(small, key, signer, tmp_path, cli):
    options = "-r", key.public, "--mode", "frames", "--sign", signer.path
    assert cli("protect", small.picture, "-o", f"{tmp_path}/out/", *options).status == 0
    assert cli("verify", tmp_path / "out", "--signer", signer.public).status == 0
    options = "-o", tmp_path / "back", "-i", key.path, "--sign", signer.path
    assert cli("reveal", tmp_path / "out", *options).status == 0
    assert cli("verify", tmp_path / "back", "--signer", signer.public).status == 0
    plain = shutil.copy(small.picture, tmp_path / "out/plain.png")
    for source in (tmp_path / "out", plain):
        assert cli("verify", source, "--signer", signer.public).status == 4


def test_a_cluster_is_sent_no_signing_key(key, signer, other_signer, tmp_path):
    options = Options.parse(mode="frames", sign=shutil.copy(signer.path, tmp_path / "id"))
    recipe = Recipe.of(options, DetectSettings(), key.public)
    assert (
        recipe.digest
        != Recipe.of(Options.parse(mode="frames"), DetectSettings(), key.public).digest
    )
    sent = recipe.without_secrets()
    assert sent.options.sign is None and sent.protector().options == options
    shutil.copy(other_signer.path, tmp_path / "id")
    with pytest.raises(UsageError):
        sent.protector()
