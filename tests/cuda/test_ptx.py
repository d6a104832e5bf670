"""Interprets the PTX that nvcc made, one thread at a time, against the same thread on the mock.

The mock runs the host's side of each `#ifdef __CUDA_ARCH__`. This covers the other side, and what
the compiler made of both, with each access held to the GPU's bounds and alignment.
"""

import ctypes
import operator
import os
import random
import re
import struct
from functools import cache
from pathlib import Path

import pytest

from pixveil import ciphers

LIBRARY, PTX = os.environ.get("PIXVEIL_MOCK_RUNTIME"), os.environ.get("PIXVEIL_PTX")
pytestmark = pytest.mark.skipif(not (LIBRARY and PTX), reason="needs the simulated GPU of .ci/cuda")

BATCH_SIZE, ROW = 16384, 2048  # a Batch, and one piece of each of a block's threads, in bytes
SLICED = ("pipo-128", "pipo-256", "hight")


def lop3(a, b, c, table):
    return sum(
        (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
        for row in range(8)
        if table >> row & 1
    )


def prmt(low, high, selector):
    both, result = high << 32 | low, 0
    for place in range(4):
        digit = selector >> 4 * place
        byte = both >> 8 * (digit & 7) & 0xFF
        result |= (0xFF * (byte >> 7) if digit & 8 else byte) << 8 * place
    return result


def bfi(field, word, start, length):
    mask = (1 << length) - 1 << start
    return word & ~mask | field << start & mask


OPERATIONS = {
    "add": operator.add,
    "and": operator.and_,
    "bfe": lambda word, start, length: word >> start & (1 << length) - 1,
    "bfi": bfi,
    "cvt": int,
    "cvta.to.global": int,
    "lop3": lop3,
    "mad.lo": lambda a, b, c: a * b + c,
    "max": max,
    "min": min,
    "mov": int,
    "mul.lo": operator.mul,
    "mul.wide": operator.mul,
    "neg": operator.neg,
    "not": operator.invert,
    "or": operator.or_,
    "prmt": prmt,
    "selp": lambda a, b, choice: a if choice else b,
    "shf.l.wrap": lambda low, high, by: (high << 32 | low) << by % 32 >> 32,
    "shf.r.wrap": lambda low, high, by: (high << 32 | low) >> by % 32,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "sub": operator.sub,
    "xor": operator.xor,
} | {f"setp.{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


@cache
def decode(opcode):
    """The operation's name, the widths of its result and operands, and whether they are signed."""
    parts = opcode.split(".")
    types = [part for part in parts if re.fullmatch(r"[bsu]\d+|pred", part)]
    name = ".".join(part for part in parts if part not in types)
    widths = [1 if kind == "pred" else int(kind[1:]) for kind in types] or [0]
    signed = bool(types) and types[-1][0] == "s"
    return name, widths[0] * (2 if name == "mul.wide" else 1), widths[-1], signed


class Kernel:
    def __init__(self, pattern):
        entries = Path(PTX).read_text().split(".entry ")[1:]
        [text] = [entry for entry in entries if re.match(pattern, entry)]
        self.local_size = sum(map(int, re.findall(r"__local_depot\d+\[(\d+)\]", text)))
        self.code, self.labels = [], {}
        for line in map(str.strip, text.splitlines()):
            if line.startswith("$"):
                self.labels[line.rstrip(":")] = len(self.code)
            elif found := re.fullmatch(r"(?:@(!?)(%p\d+)\s+)?([a-z][\w.]*)(.*);", line):
                negated, guard, opcode, rest = found.groups()
                self.code.append(
                    (guard, not negated, *decode(opcode), re.findall(r"[-%$\w.]+", rest))
                )

    def run(self, parameter, memory, base, place):
        """Runs the thread at `place`. Its global memory is `memory`, from the address `base`."""
        registers = dict(zip(("%ctaid.y", "%ctaid.x", "%tid.x"), place, strict=True))
        spaces = {"param": parameter, "global": memory, "local": bytearray(self.local_size)}

        def value(operand):
            if operand[0] == "%":
                return registers[operand]
            # A symbol is the start of the parameter, or of local memory.
            return 0 if operand[0] == "_" else int(operand, 0)

        at = 0
        while True:
            guard, wanted, name, result_bits, bits, signed, operands = self.code[at]
            at += 1
            if guard and registers[guard] != wanted:
                continue
            if name == "ret":
                return
            if name.startswith("bra"):
                at = self.labels[operands[0]]
            elif name.startswith(("ld.", "st.")):
                action, space, *options = name.split(".")
                count, size = 4 if "v4" in options else 2 if "v2" in options else 1, bits // 8
                split = count if action == "ld" else -count
                words, terms = operands[:split], operands[split:]
                if action == "st":
                    words, terms = terms, words
                address = sum(map(value, terms))
                assert address % (count * size) == 0, "a misaligned access"
                first, cells = address - (base if space == "global" else 0), spaces[space]
                assert 0 <= first <= len(cells) - count * size, "an access out of bounds"
                for index, word in enumerate(words):
                    cell = slice(first + index * size, first + (index + 1) * size)
                    if action == "ld":
                        registers[word] = int.from_bytes(cells[cell], "little", signed=signed)
                    else:
                        cells[cell] = (value(word) % 2**bits).to_bytes(size, "little")
            else:
                half = signed << bits - 1
                inputs = [(value(source) + half) % 2**bits - half for source in operands[1:]]
                registers[operands[0]] = OPERATIONS[name](*inputs) % 2**result_bits


class Memory:
    """Bytes at a known distance from a multiple of 16."""

    def __init__(self, contents, misalignment=0):
        self.contents, self._buffer = contents, ctypes.create_string_buffer(len(contents) + 32)
        self.base = -(-ctypes.addressof(self._buffer) // 16) * 16 + misalignment

    def after(self, kernel, name, operation, parameter, place):
        """What one thread makes of the contents, which must be the same both ways."""
        interpreted = bytearray(self.contents)
        kernel.run(parameter, interpreted, self.base, place)
        ctypes.memmove(self.base, self.contents, len(self.contents))
        ctypes.CDLL(LIBRARY).mock_run_thread(name.encode(), operation, parameter, *place)
        assert ctypes.string_at(self.base, len(self.contents)) == interpreted
        return interpreted


@pytest.mark.parametrize("operation", range(3), ids=["ctr", "encrypt", "decrypt"])
@pytest.mark.parametrize("name", ciphers.CIPHERS)
def test_a_cipher_kernel_does_what_the_mock_does(name, operation):
    kernel = Kernel(rf"\S*\d{name.replace('-', '_')}E\S*OperationE{operation}E")
    chance, tile = random.Random(name), (16 if name in SLICED else 8) * ROW
    slice_size = tile + 3 * ROW + 48
    size = 2 * slice_size - 5
    # Whole tiles, a slice's tail, the piece that is cut short, and odd addresses.
    for place, misalignment in (
        ((0, 0, 0), 0),
        ((1, 0, 127), 0),
        ((0, 1, 3), 0),
        ((1, 1, 2), 0),
        ((1, 0, 77), 8),
        ((1, 1, 2), 3),
    ):
        memory = Memory(chance.randbytes(size), misalignment)
        header = struct.pack("<4Q", memory.base, memory.base, size, slice_size)
        # The first slice's counter wraps in all its words. Any bytes serve as round keys.
        wrapping = (2**128 - 100).to_bytes(16, "little")
        parameter = header + wrapping + chance.randbytes(BATCH_SIZE - 48)
        assert memory.after(kernel, name, operation, parameter, place) != memory.contents


def masks(data, flipped_rows=0):
    flipped = (byte ^ 0xFF * (flipped_rows >> at % 8 & 1) for at, byte in enumerate(data))
    return b"".join(bytes([0xFF * (byte >> bit & 1)] * 4) for byte in flipped for bit in range(8))


def test_the_search_kernel_finds_a_key():
    kernel, key, plaintext = Kernel(r"\S*pipo_search_kernel"), bytes(range(99, 115)), b"8 bytes!"
    ciphertext = ciphers.BlockCipher("pipo-128", key, "portable").encrypt_ecb(plaintext)
    secret, memory = int.from_bytes(key[:5], "little"), Memory(bytes(8))
    parameter = struct.pack("<3Q", secret - 32 * (128 + 5), secret + 100, memory.base)
    parameter += masks(bytes(5) + key[5:], 0b0101_1110) + masks(plaintext) + masks(ciphertext)
    assert memory.after(kernel, "search", 0, parameter, (0, 1, 5)) == key[:5] + bytes(3)
    assert memory.after(kernel, "search", 0, parameter, (0, 1, 4)) == bytes(8)


@pytest.mark.parametrize("decrypt", range(2))
def test_the_ff1_kernel_does_what_the_mock_does(decrypt):
    """The thread has three runs of 9 bytes. Any bytes serve as the MAC and the round keys."""
    kernel, chance = Kernel(r"\S*pipo_ff1_kernel"), random.Random(decrypt)
    count, length, filled, padding, rounds = 7, 9, 3, 3, 2
    tile = struct.pack("<8I", 0, 0, count, length, 0xFFFA, padding, filled, rounds)
    tile += chance.randbytes(4 * (8 + 144))
    data = chance.randbytes(count * length + 1)
    memory = Memory(tile + data + bytes(512 * length))
    addresses = (memory.base + offset for offset in (0, len(tile), len(tile + data)))
    after = memory.after(kernel, "ff1", 0, struct.pack("<4Q", *addresses, decrypt), (0, 0, 1))
    changed = [at for at, byte in enumerate(data) if after[len(tile) + at] != byte]
    assert 4 * length <= min(changed) < 5 * length and 6 * length <= max(changed) < 7 * length
