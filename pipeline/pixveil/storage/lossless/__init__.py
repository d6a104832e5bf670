"""The `regions` and `frames` modes, in which the stored pixels are the ciphertext."""
