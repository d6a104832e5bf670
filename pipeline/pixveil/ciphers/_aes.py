"""AES from OpenSSL, for the standard forms of FF1 and CTR_DRBG."""

import threading
from collections.abc import Callable

from pixveil.ciphers._arguments import Buffer, copied
from pixveil.errors import BadKey

KEY_SIZES = {"aes-128": 16, "aes-192": 24, "aes-256": 32}
BLOCK_SIZE = 16


def encryptor(name: str, key: Buffer) -> Callable[[bytes], bytes]:
    """Encrypts whole blocks, each on its own."""
    # Imported here to keep OpenSSL's load time out of every command's start.
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    key_bytes = copied(key, "key")
    if len(key_bytes) != KEY_SIZES[name]:
        raise BadKey(f"{name} takes a key of {KEY_SIZES[name]} bytes, not {len(key_bytes)}")
    context = Cipher(algorithms.AES(key_bytes), modes.ECB()).encryptor()
    lock = threading.Lock()  # a context takes one call at a time

    def encrypt(blocks: bytes) -> bytes:
        with lock:
            return context.update(blocks)

    return encrypt
