"""Counts the instructions that each kernel executes for a byte, from its sm_90 machine code.

Usage: python instructions.py FILE, where FILE holds the kernels: the extension module, or
kernels.o. Needs cuobjdump and nvdisasm on PATH.

The count follows the shortest path that runs the round loop and makes every wide load and store,
which is the path of a whole, aligned tile.
"""

import re
import subprocess
import sys
from collections import Counter
from functools import cache

# Turns of the round loop in CTR, and bytes for each thread.
KERNELS = {
    "pipo_128": (6, 256),
    "pipo_256": (8, 256),
    "hight": (3, 256),
    "lea_128": (5, 128),
    "lea_192": (6, 128),
    "lea_256": (7, 128),
    "cham_64_128": (10, 128),
    "cham_128_128": (13, 128),
    "cham_128_256": (14, 128),
}
# An H100 SXM has 132 multiprocessors, taken here at 1.755 GHz. In a cycle, each issues 128 thread
# instructions, of which 64 may be for the integer unit. Its memory moves 3.35 TB/s.
CYCLES, ISSUED, INTEGER, MEMORY = 132 * 1.755e9, 128, 64, 3.35e12
INTEGER_UNIT = re.compile(r"LOP3|SHF|PRMT|IADD3|VIADD|LEA|SEL|ISETP|MOV|SGXT|BMSK|V?IMNMX")
LINE = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(@!?U?P\w+ )?\s*([\w.]+)([^;]*);")


def executed(listing: str, turns: int, pieces: int) -> Counter[str]:
    code = [(bool(guard), op, rest) for _, guard, op, rest in LINE.findall(listing)]
    jumps = {
        at: int(rest.split()[-1], 16) // 16
        for at, (_, op, rest) in enumerate(code)
        if op.startswith("BRA")
    }
    last = max(jumps, key=lambda at: at - jumps[at])
    first = jumps[last]

    @cache
    def walk(at: int, wide: int, looped: bool) -> tuple[str, ...] | None:
        """The shortest way to an exit that makes `wide` more accesses."""
        path: list[str] = []
        while True:
            guard, op, rest = code[at]
            path += [op] * (turns if first <= at <= last else 1)
            wide -= bool(re.match(r"(LDG|STG).*\.128", op))
            looped |= at == last
            if op == "EXIT" and looped and wide == 0:
                return tuple(path)
            forks = guard or "P" in rest
            if (op == "EXIT" or jumps.get(at, at + 1) <= at) and not forks:
                return None
            if jumps.get(at, 0) > at:
                starts = [jumps[at], at + 1] if forks else [jumps[at]]
                ways = [way for start in starts if (way := walk(start, wide, looped))]
                return (*path, *min(ways, key=len)) if ways else None
            at += 1

    return Counter(walk(0, 2 * pieces, False))


def cost(counts: Counter[str], units: int) -> tuple[float, float, float]:
    """All instructions and integer ones for a unit of work, and the units a second they allow."""
    total = counts.total() / units
    integer = sum(count for op, count in counts.items() if INTEGER_UNIT.match(op)) / units
    return total, integer, CYCLES * min(ISSUED / total, INTEGER / integer)


def main() -> None:
    command = ["cuobjdump", "-sass", "-arch", "sm_90", sys.argv[1]]
    listings = subprocess.check_output(command, text=True).split("Function : ")[1:]
    print("| CTR kernel | instructions a byte | for the integer unit | estimated Gbit/s |")
    print("|---|--:|--:|--:|")
    for name, (turns, size) in KERNELS.items():
        [listing] = [text for text in listings if re.match(rf"\S*\d{name}E\S*OperationE0E", text)]
        total, integer, rate = cost(executed(listing, turns, size // 16), size)
        bits = 8 * min(rate, MEMORY / 2) / 1e9
        print(
            f"| `{name.replace('_', '-')}` | {total:.1f} | {integer:.1f} | {round(bits, -2):,.0f} |"
        )
    [listing] = [text for text in listings if re.match(r"\S*pipo_search_kernel", text)]
    total, integer, rate = cost(executed(listing, 6, 0), 32)
    print(f"\nKey search: {total:.0f} instructions a key, {integer:.0f} for the integer unit,")
    print(f"an estimated {rate / 1e9:.0f} billion keys a second.")


if __name__ == "__main__":
    main()
