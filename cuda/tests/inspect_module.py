"""Checks the kernels in a built extension module. Needs cuobjdump on PATH.

Usage: python inspect_module.py FILE
"""

import re
import subprocess
import sys

from pixveil import ciphers

ARCHITECTURES = ("sm_75", "sm_80", "sm_90", "sm_100", "sm_120")
OPERATIONS = 3  # CTR, and ECB each way


def main() -> None:
    module = sys.argv[1]

    def dump(*options: str) -> str:
        return subprocess.check_output(["cuobjdump", *options, module], text=True)

    for architecture in ARCHITECTURES:
        usage = dump("--dump-resource-usage", "-arch", architecture)
        kernels = re.findall(
            r"Function (\S+):\s+REG:(\d+) STACK:(\d+) SHARED:\d+ LOCAL:(\d+)", usage
        )
        wanted = dict.fromkeys(
            (f"{name.replace('-', '_')}E" for name in ciphers.CIPHERS), OPERATIONS
        )
        for part, count in (wanted | {"pipo_search_kernel": 1, "pipo_ff1_kernel": 1}).items():
            if sum(part in name for name, *_ in kernels) != count:
                sys.exit(f"error: {architecture} lacks kernels named {part}")
        for name, _, stack, local in kernels:
            if int(stack) or int(local):
                sys.exit(f"error: {name} spills to local memory on {architecture}")
        most = max(int(registers) for _, registers, *_ in kernels)
        print(f"{architecture}: {len(kernels)} kernels, no spills, at most {most} registers")
    if ".ptx" not in dump("--list-ptx"):
        sys.exit("error: there is no PTX for later GPUs")
    if re.search(r"libcuda|libnv", subprocess.check_output(["ldd", module], text=True)):
        sys.exit("error: the module needs a CUDA library to load")


if __name__ == "__main__":
    main()
