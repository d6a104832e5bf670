import json
import os
import subprocess

import pytest

from pixveil import ciphers
from support import command, run_cli


def test_random_writes_bytes_or_hex():
    raw = subprocess.run(command("random", "1025K"), capture_output=True, check=True).stdout
    assert len(raw) == 1025 * 1024
    assert len({raw[at : at + 16] for at in range(0, len(raw), 16)}) == len(raw) // 16
    text = run_cli("random", 32, "--hex", "--cipher", "hight", "--prediction-resistance").stdout
    assert len(bytes.fromhex(text)) == 32


def test_random_makes_a_private_file_and_keeps_an_existing_one(tmp_path):
    path = tmp_path / "random.bin"
    assert run_cli("random", 100, "-o", path).returncode == 0
    assert run_cli("random", 5, "-o", path).returncode == 1
    assert (path.stat().st_size, path.stat().st_mode & 0o777) == (100, 0o600)


def test_random_stops_quietly_when_the_reader_does():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command("random", "1T"), **pipes) as process:
        process.stdout.read(10)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize("arguments", ["random 1", "--version", "models list"])
def test_a_closed_stdout_is_an_error(arguments):
    result = run_cli(*arguments.split(), preexec_fn=lambda: os.close(1))
    assert result.returncode == 1 and len(result.stderr.splitlines()) == 1


def test_a_closed_stderr_stops_no_job(small, key, tmp_path):
    arguments = "protect", small.picture, "-o", tmp_path, "-r", key.public, "--mode", "frames"
    assert run_cli(*arguments, preexec_fn=lambda: os.close(2)).returncode == 0


def test_bench_covers_every_cipher_and_backend():
    expected = [[name, backend] for name in ciphers.CIPHERS for backend in ciphers.backends()]
    lines = run_cli("bench", "--seconds", 0).stdout.splitlines()
    assert [line.split()[:2] for line in lines[1:]] == expected
    options = ("--cipher", "hight", "--backend", "portable", "--json")
    (row,) = json.loads(run_cli("bench", "--seconds", 0, *options).stdout)
    assert min(row["bytes_per_second"].values()) > 0


@pytest.mark.parametrize(
    "arguments",
    ["random lots", "random 8 --cipher des", "bench --cipher des", "bench --seconds nan"],
)
def test_wrong_usage(arguments):
    result = run_cli(*arguments.split())
    assert (result.returncode, result.stdout) == (2, "")
