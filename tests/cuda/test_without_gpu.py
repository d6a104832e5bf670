"""What holds on a machine, or in a build, where CUDA cannot run."""

import re
import subprocess
import sys

import pytest

from pixveil import _native, ciphers
from pixveil.ciphers import _cuda
from pixveil.errors import BackendUnavailable
from support import run_cli

pytestmark = pytest.mark.skipif("cuda" in ciphers.backends(), reason="this machine has a GPU")
KEY, IV = bytes(range(16)), bytes(8)


@pytest.mark.parametrize(
    "call",
    [
        lambda: ciphers.resolve_backend("cuda"),
        lambda: ciphers.BlockCipher("pipo-128", KEY, "cuda"),
        lambda: ciphers.ctr_slices("pipo-128", KEY, IV, b"data", 8, backend="cuda"),
        lambda: ciphers.CtrDrbg(backend="cuda"),
        lambda: ciphers.pinned_buffer(16),
    ],
)
def test_asking_for_cuda_is_an_error_with_a_hint(call):
    with pytest.raises(BackendUnavailable) as raised:
        call()
    assert raised.value.hint
    if _native.CUDA_MISSING is None:
        assert re.search("driver|GPU", str(raised.value))
    else:
        assert str(raised.value).endswith(f"built without CUDA: {_native.CUDA_MISSING}")


@pytest.mark.parametrize("mode", ["frames", "sealed"])
def test_protect_fails_and_writes_nothing(small, key, tmp_path, mode):
    options = ["--mode", mode, "--boxes", small.picture_boxes, "--backend", "cuda"]
    result = run_cli("protect", small.picture, "-o", tmp_path / "a.png", "-r", key.public, *options)
    assert result.returncode == 1
    assert not list(tmp_path.iterdir())


def test_auto_keeps_large_work_on_the_cpu(monkeypatch):
    monkeypatch.setattr(_cuda, "auto", _cuda.Chooser())
    monkeypatch.setattr(_cuda, "START_AFTER_BYTES", 0)
    data = bytes(_cuda.MIN_CALL_BYTES)
    expected = ciphers.BlockCipher("pipo-128", KEY, "portable").ctr(IV, data)
    assert ciphers.BlockCipher("pipo-128", KEY).ctr(IV, data) == expected


def test_a_forked_child_gets_the_same_error():
    script = """
import os
from pixveil import ciphers, errors
ciphers.backends()
if os.fork() == 0:
    try:
        ciphers.resolve_backend("cuda")
    except errors.BackendUnavailable:
        os._exit(0)
    os._exit(1)
assert os.wait()[1] == 0
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
