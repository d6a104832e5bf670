"""Block ciphers in ECB, CTR and FF1, and CTR_DRBG, on the fastest instructions at hand.

These are bare primitives: they neither choose IVs nor authenticate. Data is any C-contiguous
buffer, borrowed without a copy. Calls release the GIL, and threads may share the objects.
"""

from pixveil.ciphers._block import BlockCipher, ctr_slices
from pixveil.ciphers._catalogue import CIPHERS, CipherInfo, backends, resolve_backend
from pixveil.ciphers._cuda import pinned_buffer
from pixveil.ciphers._drbg import CtrDrbg
from pixveil.ciphers._ff1 import FF1

__all__ = [
    "CIPHERS",
    "FF1",
    "BlockCipher",
    "CipherInfo",
    "CtrDrbg",
    "backends",
    "ctr_slices",
    "pinned_buffer",
    "resolve_backend",
]
