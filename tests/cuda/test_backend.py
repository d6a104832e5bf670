"""The cuda backend on host memory. Runs on a GPU, or on the mock runtime of .ci/cuda."""

import gc
import random

import pytest

import pixveil
from pixveil import ciphers
from pixveil.errors import BadKey, UsageError

pytestmark = pytest.mark.skipif("cuda" not in ciphers.backends(), reason="needs a GPU")
every_cipher = pytest.mark.parametrize("name", ciphers.CIPHERS)
DATA = random.Random(6).randbytes(300_007)


def material(name, count=1):
    info = ciphers.CIPHERS[name]
    return DATA[: count * info.key_size], DATA[-count * info.block_size :]


@every_cipher
def test_the_bytes_are_the_cpus(name):
    key, iv = material(name)
    gpu, cpu = (ciphers.BlockCipher(name, key, backend) for backend in ("cuda", "portable"))
    assert gpu.backend == "cuda"
    assert gpu.ctr(iv, DATA) == cpu.ctr(iv, DATA)
    assert gpu.ctr(iv, b"") == b""
    assert gpu.encrypt_ecb(DATA[:50_000]) == cpu.encrypt_ecb(DATA[:50_000])
    assert gpu.decrypt_ecb(DATA[:50_000]) == cpu.decrypt_ecb(DATA[:50_000])

    keys, ivs = material(name, 4)
    data = bytearray(DATA)
    assert ciphers.ctr_slices(name, keys, ivs, data, 80_000, out=data, backend="cuda") is data
    assert data == ciphers.ctr_slices(name, keys, ivs, DATA, 80_000, backend="portable")


@every_cipher
def test_random_bytes_are_the_cpus(name):
    def outputs(backend):
        drbg = ciphers.CtrDrbg(name, entropy=lambda size: DATA[:size], backend=backend)
        filled = bytearray(70_001)
        drbg.fill(filled)
        return filled, drbg.generate(100, b"more"), drbg.generate(0), drbg.random_bytes(140_000)

    assert outputs("cuda") == outputs("portable")


def test_a_view_keeps_a_pinned_buffer_alive():
    key, iv = material("lea-128")
    view = ciphers.pinned_buffer(100_003)[3:]
    gc.collect()
    ciphers.BlockCipher("lea-128", key, "cuda").ctr(iv, view, out=view)
    assert view.tobytes() == ciphers.BlockCipher("lea-128", key).ctr(iv, bytes(100_000))
    assert len(ciphers.pinned_buffer(0)) == 0


def test_bad_arguments_are_refused():
    key, iv = material("pipo-128")
    cipher, memory = ciphers.BlockCipher("pipo-128", key, "cuda"), memoryview(bytearray(64))
    for call in (
        lambda: cipher.ctr(iv[1:], memory),
        lambda: cipher.ctr(iv, memory[:32], out=memory[8:40]),
        lambda: cipher.ctr(iv, memory, out=bytearray(63)),
        lambda: cipher.ctr(iv, memory, out=bytes(64)),
        lambda: cipher.ctr(iv, None),
        lambda: cipher.encrypt_ecb(memory[1:]),
        lambda: ciphers.FF1("aes-128", key, 256, "cuda"),
        lambda: ciphers.FF1("pipo-128", key, 256, "cuda").encrypt_runs(memory, 5),
        lambda: ciphers.FF1("pipo-128", key, 256, "cuda").encrypt_runs(memory, 2),
        lambda: ciphers.FF1("pipo-128", key, 256, "cuda").encrypt_runs(bytes(8), 4),
        lambda: ciphers.FF1("pipo-128", key, 256, "cuda").encrypt_runs(memory, 4, b"", 2**32 - 1),
        lambda: ciphers.CtrDrbg("aes-128", backend="cuda"),
    ):
        with pytest.raises(UsageError):
            call()
    with pytest.raises(BadKey):
        ciphers.ctr_slices("pipo-128", key, iv * 2, memory, 32, backend="cuda")
    assert memory == bytes(64)


@pytest.mark.parametrize(
    ("mode", "suffix"), [("regions", ".png"), ("frames", ".png"), ("sealed", ".jpg")]
)
@pytest.mark.parametrize(("writer", "reader"), [("cuda", "portable"), ("portable", "cuda")])
def test_files_pass_between_the_backends(small, key, tmp_path, mode, suffix, writer, reader):
    import cv2

    hidden, revealed = tmp_path / f"hidden{suffix}", tmp_path / "revealed.png"
    options = {"mode": mode, "boxes": small.picture_boxes, "backend": writer}
    written = pixveil.protect(small.picture, hidden, recipients=[key.public], **options)
    read = pixveil.reveal(hidden, revealed, identity=key.path, backend=reader)
    assert (written.backend, read.backend) == (writer, reader)
    assert (cv2.imread(str(revealed)) == cv2.imread(str(small.picture))).all()


@pytest.mark.parametrize("name", ["pipo-128", "pipo-256", "lea-128"])
def test_ff1_is_the_cpus_with_a_kernel_or_without(name):
    key, tweak = material(name)
    gpu, cpu = (ciphers.FF1(name, key, 256, backend) for backend in ("cuda", "portable"))
    assert gpu.encrypt(DATA[:9], tweak) == cpu.encrypt(DATA[:9], tweak)
    for length, count in (96, 600), (3, 5):
        ours, expected = bytearray(DATA[: length * count]), bytearray(DATA[: length * count])
        gpu.encrypt_runs(ours, length, tweak, 7)
        cpu.encrypt_runs(expected, length, tweak, 7)
        assert ours == expected
        gpu.decrypt_runs(ours, length, tweak, 7)
        assert ours == DATA[: length * count]


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_a_gpu_library_s_array_is_encrypted_in_place(library):
    module = pytest.importorskip(library, reason=f"needs a GPU with {library}")
    if ciphers._cuda.prepare().startswith("mock") or not module.cuda.is_available():
        pytest.skip(f"needs a GPU with {library}")
    key, iv = material("pipo-128")
    size, place = 64 << 20, {"device": "cuda"} if library == "torch" else {}
    stream = module.cuda.Stream()
    with module.cuda.stream(stream) if library == "torch" else stream:
        array = module.zeros(size, dtype=module.uint8, **place)
        for _ in range(100):  # still running when the cipher is called
            array += 1
        ciphers.BlockCipher("pipo-128", key).ctr(iv, array, out=array)
        result = array.cpu().numpy() if library == "torch" else array.get()
    assert result.tobytes() == ciphers.BlockCipher("pipo-128", key).ctr(iv, bytes([100]) * size)
