"""A batch on a real Dask scheduler with two worker processes, all on loopback."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

import pixveil
from footage import write_clip
from pixveil import detect
from pixveil.batch.recipe import Recipe
from pixveil.jobs.options import Options
from support import command, run_cli, unavailable
from waiting import free_port, refusing_port, started, wait_until

# The `dask` command always serves status pages; these keep them on loopback too.
LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@pytest.fixture
def cluster(hold, tmp_path):
    try:
        import distributed
    except ImportError:
        unavailable("needs the dask extra")
    with ExitStack() as stack:

        def start(role, *arguments):
            line = [sys.executable, "-m", f"distributed.cli.dask_{role}", *LOOPBACK, *arguments]
            options = {"stderr": subprocess.DEVNULL, "cwd": tmp_path, "env": hold.environment()}
            return stack.enter_context(started(line, **options))

        port = free_port()
        address = f"tcp://127.0.0.1:{port}"
        scheduler = start("scheduler", "--port", str(port))
        workers = [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with distributed.Client(address, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, scheduler, workers


def is_writing(process, folder):
    with suppress(OSError):
        for link in Path(f"/proc/{process.pid}/fd").iterdir():
            if str(link.readlink()).startswith(str(folder)) and link.stat().st_size > 100_000:
                return True
    return False


def test_killing_a_worker_in_mid_file_or_the_scheduler_loses_nothing(cluster, hold, key, tmp_path):
    address, scheduler, workers = cluster
    (source := tmp_path / "in").mkdir()
    write_clip(source / "0.mp4", frames=50)
    for number in range(1, 6):
        shutil.copy(source / "0.mp4", source / f"{number}.mp4")
    (source / "text.mp4").write_text("no video")
    out, report = tmp_path / "out", tmp_path / "report.json"
    options = "-r", key.path, "--mode", "frames", "--scheduler", address, "--report", report
    line = command("protect", ".", "-o", out, *options)
    with started(line, stderr=subprocess.PIPE, text=True, cwd=source) as batch:
        victim = wait_until(lambda: next((w for w in workers if is_writing(w, out)), None))
        victim.kill()
        hold.release()
        messages = batch.communicate(timeout=300)[1]
    assert batch.returncode == 1 and "text.mp4" in messages and "Traceback" not in messages
    assert json.loads(report.read_text())["totals"]["protected"] == 6
    names = {f"{number}.mkv" for number in range(6)}
    assert {path.name for path in out.rglob("*")} == names | {".pixveil-batch.jsonl"}
    assert {pixveil.verify(out / name, key.path).frames for name in names} == {50}

    hold.engage()
    with started([*line, "--force"], stderr=subprocess.PIPE, text=True, cwd=source) as batch:
        wait_until(lambda: any(is_writing(worker, out) for worker in workers))
        scheduler.kill()
        hold.release()
        messages = batch.communicate(timeout=300)[1]
    assert batch.returncode == 1 and "Traceback" not in messages and "bug" not in messages
    assert {pixveil.verify(out / name, key.path).frames for name in names} == {50}


def test_workers_are_sent_the_public_key_even_when_given_a_secret_one(key):
    sent = pickle.dumps(Recipe.of(Options(), detect.DetectSettings(), key.path))
    assert key.public.encode() in sent
    assert b"SECRET" not in sent and os.fsencode(key.path) not in sent


def test_a_scheduler_that_is_not_there(small, key, tmp_path):
    environment = os.environ | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "1s"}
    with refusing_port() as port:
        options = "-r", key.public, "--scheduler", f"tcp://127.0.0.1:{port}"
        result = run_cli("protect", small.clip, "-o", tmp_path, *options, env=environment)
    assert result.returncode in (1, 2) and not any(tmp_path.iterdir())
