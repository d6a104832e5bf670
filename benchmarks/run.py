"""Runs every benchmark, or those named, and prints each table. Keep the machine quiet meanwhile."""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
NOT_BENCHMARKS = {"run", "harness"}


def main() -> int:
    names = sys.argv[1:] or sorted({path.stem for path in HERE.glob("*.py")} - NOT_BENCHMARKS)
    failed = []
    for name in names:
        print(f"\n## {name}\n", flush=True)
        if subprocess.run([sys.executable, HERE / f"{name}.py"]).returncode:
            failed.append(name)
    if failed:
        print(f"\nfailed: {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
