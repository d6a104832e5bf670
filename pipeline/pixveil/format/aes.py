"""AES-256 as a file's cipher. It comes from OpenSSL, so it has no backends and no FF1."""

from pixveil import ciphers

CIPHER = ciphers.CipherInfo("aes-256", key_size=32, block_size=16)


def ctr(key: bytes, iv: bytes, data: memoryview) -> None:
    """In place. As with the other ciphers, the counter is the whole block, big-endian."""
    # Imported here to keep OpenSSL's load time out of every command's start.
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

    data[:] = Cipher(algorithms.AES(key), modes.CTR(iv)).encryptor().update(data)


def backend_of(cipher: str, backend: str) -> str:
    """What runs a file's cipher."""
    return "openssl" if cipher == CIPHER.name else ciphers.resolve_backend(backend)
