"""GPU arrays, "auto" and failures, through the mock runtime that .ci/cuda builds."""

import ctypes
import logging
import os
import subprocess
import sys
from ctypes import byref, c_long, c_size_t, c_void_p

import numpy as np
import pytest

from pixveil import ciphers
from pixveil.ciphers import _cuda
from pixveil.errors import BackendUnavailable, UsageError

LIBRARY = os.environ.get("PIXVEIL_MOCK_RUNTIME")
pytestmark = pytest.mark.skipif(not LIBRARY, reason="needs the simulated GPU of .ci/cuda")
KEY, IV = bytes(range(16)), bytes(range(8))
DATA = np.random.default_rng(6).bytes(48_000)
UPLOAD, DOWNLOAD, LEGACY = 1, 2, c_void_p(1)


class State(ctypes.Structure):
    """The first fields of MockState."""

    _fields_ = [
        (name, c_long) for name in ("calls", "failing_call", "allocations", "launches", "sticky")
    ]


runtime = ctypes.CDLL(LIBRARY) if LIBRARY else None


@pytest.fixture
def state():
    runtime.mock_state.restype = ctypes.POINTER(State)
    return runtime.mock_state().contents


class Memory:
    """DATA on its way to the GPU: the upload runs only when something waits for its stream."""

    def __init__(self):
        self.address, self.stream = c_void_p(), c_void_p()
        self._host = ciphers.pinned_buffer(len(DATA))
        self._host[:] = np.frombuffer(DATA, np.uint8)
        runtime.cudaMalloc(byref(self.address), c_size_t(len(DATA)))
        runtime.cudaStreamCreateWithFlags(byref(self.stream), 1)
        self._copy(self.address, c_void_p(self._host.ctypes.data), UPLOAD)

    def download(self):
        self._copy(c_void_p(self._host.ctypes.data), self.address, DOWNLOAD)
        runtime.cudaStreamSynchronize(self.stream)
        return self._host.tobytes()

    def _copy(self, target, source, kind):
        runtime.cudaMemcpyAsync(target, source, c_size_t(len(DATA)), kind, self.stream)


class Described(Memory):
    def __init__(self, **changes):
        super().__init__()
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": (100, 240),
            "typestr": "<u2",
            "data": (self.address.value, changes.pop("read_only", False)),
            "stream": self.stream.value,
        } | changes


class Packed(Memory):
    """Lends a capsule that NumPy makes over the mock's memory."""

    def __init__(self, view=lambda array: array):
        super().__init__()
        memory = (ctypes.c_uint8 * len(DATA)).from_address(self.address.value)
        self.array = view(np.frombuffer(memory, np.uint16).reshape(100, 240))

    def __dlpack_device__(self):
        return (2, 0)

    def __dlpack__(self, *, stream, **options):
        assert stream == LEGACY.value
        runtime.cudaStreamSynchronize(self.stream)
        return self.array.__dlpack__(**options)


class OldPacked(Packed):
    def __dlpack__(self, stream):
        return super().__dlpack__(stream=stream)


class Reluctant(Described):
    """Like PyTorch with a tensor that is not on its current device."""

    def __dlpack__(self, **options):
        raise BufferError


def read_only(array):
    array.flags.writeable = False
    return array


LENDERS = [
    Described,
    lambda: Described(stream=None),
    lambda: Described(strides=(480, 2)),
    lambda: Reluctant(stream=None),
    Packed,
    OldPacked,
]


@pytest.mark.parametrize("lend", LENDERS)
@pytest.mark.parametrize("backend", ["auto", "cuda"])
def test_gpu_arrays_are_encrypted_after_their_pending_work(lend, backend):
    cipher = ciphers.BlockCipher("pipo-128", KEY, backend)
    expected = ciphers.BlockCipher("pipo-128", KEY, "portable").ctr(IV, DATA)
    array = lend()
    assert cipher.ctr(IV, array, out=array) is array
    assert array.download() == expected

    for source in (Described(read_only=True), Packed(read_only)):
        out = lend()
        ciphers.ctr_slices("pipo-128", KEY, IV, source, len(DATA), out=out, backend=backend)
        assert (source.download(), out.download()) == (DATA, expected)


def test_random_bytes_fill_a_gpu_array():
    gpu, cpu = (ciphers.CtrDrbg("hight", entropy=lambda size: DATA[:size]) for _ in range(2))
    array = Described()
    gpu.fill(array)
    assert array.download() == cpu.random_bytes(len(DATA))


@pytest.mark.parametrize(
    "lend",
    [
        lambda: Described(read_only=True),
        lambda: Described(strides=(2, 200)),
        lambda: Described(mask=object()),
        lambda: Described(shape=(100, 241)),
        lambda: Described(shape=(-1,)),
        lambda: Described(typestr="|O"),
        lambda: Described(data=(np.frombuffer(DATA, np.uint8).ctypes.data, False)),
        lambda: Packed(np.transpose),
        lambda: Packed(read_only),
    ],
)
def test_unfit_arrays_are_refused(lend):
    array = lend()
    with pytest.raises(UsageError):
        ciphers.BlockCipher("pipo-128", KEY).ctr(IV, array, out=array)
    assert array.download() == DATA


def test_the_host_and_the_gpu_do_not_mix():
    array, cipher = Described(), ciphers.BlockCipher("pipo-128", KEY)
    for data, out in ((array, None), (array, bytearray(DATA)), (DATA, array)):
        with pytest.raises(UsageError):
            cipher.ctr(IV, data, out=out)
    with pytest.raises(UsageError):
        ciphers.BlockCipher("pipo-128", KEY, "portable").ctr(IV, array, out=array)
    assert array.download() == DATA


def test_import_and_ordinary_work_leave_the_runtime_alone():
    script = f"""
import ctypes
from pixveil import ciphers
ciphers.resolve_backend("auto")
ciphers.BlockCipher("pipo-128", bytes(16)).ctr(bytes(8), bytes(32 << 20))
ciphers.CtrDrbg().random_bytes(1 << 20)
state = ctypes.CDLL({LIBRARY!r}).mock_state
state.restype = ctypes.POINTER(ctypes.c_long)
assert state()[0] == 0
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.fixture
def eager(monkeypatch):
    """An "auto" for which DATA is large, and worth the start at its second sight."""
    monkeypatch.setattr(_cuda, "auto", _cuda.Chooser())
    monkeypatch.setattr(_cuda, "MIN_CALL_BYTES", len(DATA))
    monkeypatch.setattr(_cuda, "START_AFTER_BYTES", 2 * len(DATA))


def launches_for(data, state):
    before = state.launches
    expected = ciphers.BlockCipher("pipo-128", KEY, "portable").ctr(IV, data)
    assert ciphers.BlockCipher("pipo-128", KEY).ctr(IV, data) == expected
    return state.launches - before


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize("faster", [True, False])
def test_auto_takes_large_work_to_a_faster_gpu(state, monkeypatch, faster):
    monkeypatch.setattr(_cuda, "_gpu_wins_race", lambda name, threads: faster)
    assert [launches_for(data, state) for data in (DATA, DATA, DATA[1:])] == [0, faster, 0]


def test_the_race_runs_on_the_gpu(state, monkeypatch):
    monkeypatch.setattr(_cuda, "MIN_CALL_BYTES", len(DATA))
    before = state.launches
    _cuda._gpu_wins_race("pipo-128", 1)
    assert state.launches == before + 3


@pytest.mark.usefixtures("eager")
def test_auto_warns_once_of_a_broken_gpu(state, monkeypatch, caplog):
    monkeypatch.setattr(logging.getLogger("pixveil"), "propagate", True)
    state.failing_call = state.calls + 2
    assert [launches_for(DATA, state) for _ in range(4)] == [0] * 4
    assert [record.levelno for record in caplog.records] == [logging.WARNING]


@pytest.mark.usefixtures("eager")
def test_auto_returns_to_the_cpu_when_the_context_is_lost(state, monkeypatch):
    monkeypatch.setattr(_cuda, "_gpu_wins_race", lambda name, threads: True)
    assert [launches_for(DATA, state) for _ in range(2)] == [0, 1]
    state.sticky = True
    try:
        assert launches_for(DATA, state) == 0
        assert "cuda" not in ciphers.backends()
    finally:
        state.sticky = False


def test_no_memory_is_an_error(state):
    left, state.allocations = state.allocations, 0
    try:
        with pytest.raises(BackendUnavailable):
            ciphers.pinned_buffer(16)
    finally:
        state.allocations = left
