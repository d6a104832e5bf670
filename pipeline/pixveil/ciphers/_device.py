"""Arrays in GPU memory, borrowed through DLPack or the CUDA array interface."""

import math
import operator
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, TypeAlias

from pixveil import _native
from pixveil.ciphers import _cuda
from pixveil.errors import UsageError


class _DLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


class _CudaArray(Protocol):
    @property
    def __cuda_array_interface__(self) -> Any: ...


DeviceArray: TypeAlias = _DLPack | _CudaArray

_DLPACK_GPU_TYPES = (2, 13)  # kDLCUDA and kDLCUDAManaged
# What a call can wait for, besides a stream's own handle.
_WHOLE_DEVICE = 0
_LEGACY_STREAM = 1
# What array libraries raise for an array that they will not lend.
_REFUSALS = (BufferError, RuntimeError, TypeError, ValueError)


class Operands(NamedTuple):
    """The arguments of a native CUDA call."""

    data: object
    out: object
    stream: int = _WHOLE_DEVICE


def on_gpu(array: Any) -> bool:
    if array is None or isinstance(array, bytes | bytearray | memoryview):
        return False
    try:
        if hasattr(array, "__dlpack_device__"):
            return array.__dlpack_device__()[0] in _DLPACK_GPU_TYPES
        return hasattr(array, "__cuda_array_interface__")
    except _REFUSALS:
        return False


def operands(data: object, out: object, backend: str) -> Operands | None:
    """Borrows arrays that are on the GPU, or gives None if neither is."""
    places = (on_gpu(data), on_gpu(out))
    if not any(places):
        return None
    if not all(places):
        raise UsageError(
            "data and out must both be on the GPU, or both on the host",
            "to work in place, pass the same array as data and as out",
        )
    if backend not in ("auto", "cuda"):
        raise UsageError(f"the {backend} backend cannot reach GPU memory", "use auto or cuda")
    if not _cuda.COMPILED:
        _cuda.prepare()
    target, stream = _borrow(out, writable=True)
    source, other = (target, stream) if data is out else _borrow(data, writable=False)
    return Operands(source, target, stream if stream == other else _WHOLE_DEVICE)


def _borrow(array: Any, *, writable: bool) -> tuple["_native.DeviceBytes", int]:
    try:
        interface = getattr(array, "__cuda_array_interface__", None)
        if interface is None:
            return _through_dlpack(array, writable)
        described = _through_interface(interface, writable)
    except UsageError:
        raise
    except (*_REFUSALS, LookupError) as error:
        raise UsageError(f"the GPU array cannot be borrowed: {error}") from error
    if described[1] != _WHOLE_DEVICE or not hasattr(array, "__dlpack__"):
        return described
    # PyTorch's interface names no stream. DLPack spares the wait for the whole device.
    try:
        return _through_dlpack(array, writable)
    except _REFUSALS:
        return described


def _through_dlpack(array: Any, writable: bool) -> tuple["_native.DeviceBytes", int]:
    """The producer makes the stream that is named here wait for the array's pending work."""
    try:
        capsule = array.__dlpack__(stream=_LEGACY_STREAM, max_version=(1, 0), copy=False)
    except TypeError:  # from before DLPack 1.0
        capsule = array.__dlpack__(stream=_LEGACY_STREAM)
    return _native.DeviceBytes.from_dlpack(capsule, writable), _LEGACY_STREAM


def _through_interface(
    interface: Mapping[str, Any], writable: bool
) -> tuple["_native.DeviceBytes", int]:
    import numpy as np

    address, read_only = interface["data"]
    shape, item = tuple(map(operator.index, interface["shape"])), np.dtype(interface["typestr"])
    size = math.prod(shape) * item.itemsize
    if writable and read_only:
        raise UsageError("out is a read-only GPU array")
    if interface.get("mask") is not None or item.hasobject:
        raise UsageError("a GPU array must hold plain bytes, with no mask")
    if size and interface.get("strides") is not None:
        for axis, (length, stride) in enumerate(zip(shape, interface["strides"], strict=True)):
            if length > 1 and stride != math.prod(shape[axis + 1 :]) * item.itemsize:
                raise UsageError("a GPU array must be C-contiguous")
    stream = operator.index(interface.get("stream") or _WHOLE_DEVICE)
    if stream < 0:
        raise UsageError(f"a GPU array names the stream {stream}, which cannot exist")
    return _native.DeviceBytes(address, size), stream
