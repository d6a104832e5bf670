"""Fuzzes the parsers with Atheris: `make fuzz`, or `python -m fuzz [--seconds N] [TARGET...]`."""

import argparse
import gc
import logging
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import FunctionType

import atheris

from fuzz import targets

WORK = Path(__file__).parents[2] / "build/fuzz"


def instrument():
    """Atheris's import hook silently traces nothing under the loader of an editable install."""
    for found in gc.get_objects():
        if type(found) is FunctionType and (found.__module__ or "").startswith("pixveil"):
            atheris.instrument_func(found)


def fuzz(name, seconds):
    corpus = WORK / name
    corpus.mkdir(parents=True, exist_ok=True)
    logging.disable()
    for number, seed in enumerate(targets.TARGETS[name][1]()):
        (corpus / f"seed-{number}").write_bytes(seed)
        targets.run(name, seed)  # Loads the modules that are imported late.
    instrument()
    options = f"-max_total_time={seconds}", "-timeout=60", "-rss_limit_mb=8000", "-verbosity=0"
    arguments = [name, str(corpus), f"-artifact_prefix={corpus}-", "-print_final_stats=1", *options]
    atheris.Setup(arguments, partial(targets.run, name))
    atheris.Fuzz()


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seconds", type=int, default=300)
parser.add_argument("names", nargs="*", metavar="TARGET", help=", ".join(targets.TARGETS))
given = parser.parse_args()
if len(given.names) == 1:
    fuzz(given.names[0], given.seconds)
failed = []
for name in given.names or targets.TARGETS:
    print(f"== {name}", flush=True)
    if subprocess.call([sys.executable, "-m", "fuzz", f"--seconds={given.seconds}", name]):
        failed.append(name)
sys.exit(f"failed: {', '.join(failed)}; the inputs are in {WORK}" if failed else 0)
