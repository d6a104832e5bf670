"""Protecting, revealing and verifying whole folders."""

import csv
import json
import os
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest

import pixveil
from footage import read_frames, same_frames, write_clip, write_picture
from pixveil import detect
from pixveil.batch import protected_files
from pixveil.batch.plan import Item
from pixveil.batch.recipe import Recipe
from pixveil.batch.report import write_report
from pixveil.batch.run import BatchRun
from pixveil.cli.folders import reveal_folder
from pixveil.errors import DamagedFile, ModelError, OutputError, UsageError
from pixveil.format.header import Mode
from pixveil.jobs.options import Options
from pixveil.jobs.protect import Protector
from pixveil.jobs.rekey import rekey
from pixveil.system.locks import sole_writer
from support import command, run_cli
from waiting import started, wait_until

FRAMES = Options(mode=Mode.FRAMES)


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def outputs_in(folder):
    return files_in(folder) - {".pixveil-batch.jsonl"}


def snapshot(folder):
    return {p: (p.stat().st_ino, p.stat().st_mtime_ns) for p in [folder, *folder.rglob("*")]}


def batch(source, output, key, options=FRAMES, settings=None, **more):
    recipe = Recipe.of(options, settings or detect.DetectSettings(), key.public)
    return BatchRun([source], output, recipe, **more)


def run(*arguments, **more):
    (made := batch(*arguments, **more)).run()
    return {item.source.name: item.status for item in made.items}


def planned(*arguments, **more):
    (made := batch(*arguments, **more)).plan()
    return {item.source.name: item.status for item in made.items}


@pytest.fixture
def tree(small, tmp_path):
    (source := tmp_path / "in").mkdir()
    shutil.copy(small.picture, source / "a.png")
    shutil.copy(small.clip, source / "b.mp4")
    return source


def test_a_tree_with_repeated_names_and_an_empty_file(tree, small, key, tmp_path):
    (tree / "day 2").mkdir()
    for name in ("day 2/b.mp4", "b.mov", "B.avi"):
        shutil.copy(small.clip, tree / name)
    write_picture(tree / "=1+1.jpg")
    (tree / "empty.mp4").touch()
    (tree / "notes.txt").write_text("no footage")
    (tree / "day 2/loop").symlink_to(tree)
    arguments = "protect", ".", "-o", "../out", "-r", key.public, "--mode", "frames", "-j", "2"
    reports = "--report", "../r.json", "--report", "../r.csv"
    out = tmp_path / "out"

    listed = run_cli(*arguments, "--dry-run", cwd=tree)
    assert listed.stdout.count("->") == 6 and not out.exists()

    first = run_cli(*arguments, *reports, cwd=tree)
    assert first.returncode == 1 and "empty.mp4" in first.stderr
    made = {"=1+1.png", "a.png", "B.mkv", "b.mov.mkv", "b.mp4.mkv", "day 2/b.mkv"}
    assert outputs_in(out) == made
    totals = json.loads((tmp_path / "r.json").read_text())["totals"]
    assert totals == {"planned": 0, "protected": 6, "skipped": 0, "ignored": 1, "failed": 1}
    with (tmp_path / "r.csv").open(encoding="utf-8-sig", newline="") as file:
        assert {row["source"]: row["frames"] for row in csv.DictReader(file)}["'=1+1.jpg"] == "1"

    before = snapshot(out)
    assert run_cli(*arguments, *reports, cwd=tree).returncode == 1
    assert snapshot(out) == before
    assert json.loads((tmp_path / "r.json").read_text())["totals"]["skipped"] == 6

    assert run_cli("verify", out, "-i", key.path).returncode == 0
    assert run_cli("reveal", out, "-o", tmp_path / "back", "-i", key.path).returncode == 0
    assert files_in(tmp_path / "back") == made
    assert same_frames(read_frames(tmp_path / "back/day 2/b.mkv"), read_frames(small.clip))


def test_what_makes_a_rerun_redo_a_file(tree, key, other_key, tmp_path):
    out = tmp_path / "out"
    run(tree, out, key)
    assert set(planned(tree, out, key).values()) == {"skipped"}
    assert set(planned(tree, out, other_key).values()) == {"planned"}
    assert set(planned(tree, out, key, Options(Mode.FRAMES, "hight")).values()) == {"planned"}
    assert set(planned(tree, out, key, force=True).values()) == {"planned"}
    portable = Options(Mode.FRAMES, backend="portable")
    assert set(planned(tree, out, key, portable).values()) == {"skipped"}

    moved = tree.rename(tmp_path / "moved")
    (moved / "a.png").chmod(0o600)
    assert set(planned(moved, out, key).values()) == {"skipped"}
    moved.rename(tree)

    status, data = (tree / "b.mp4").stat(), (tree / "b.mp4").read_bytes()
    (tree / "b.mp4").write_bytes(data.replace(b"Lavf", b"Lavg"))
    os.utime(tree / "b.mp4", ns=(status.st_atime_ns, status.st_mtime_ns))
    assert run(tree, out, key) == {"a.png": "skipped", "b.mp4": "protected"}
    os.truncate(out / "b.mkv", 5000)
    (out / "a.png").unlink()
    assert set(run(tree, out, key).values()) == {"protected"}
    assert outputs_in(out) == {"a.png", "b.mkv"}


def test_a_changed_zones_file_changes_the_recipe(key, tmp_path):
    zones, digests = tmp_path / "zones.txt", set()
    for text in ("one", "two"):
        zones.write_text(text)
        digests.add(Recipe.of(Options(), detect.DetectSettings(zones=zones), key.public).digest)
    assert len(digests) == 2


def test_an_output_is_never_lost_to_another_source_of_its_name(tree, key, tmp_path):
    out = tmp_path / "out"
    run(tree, out, key)
    kept = {name: (out / name).read_bytes() for name in outputs_in(out)}
    shutil.rmtree(tree)
    (other := tmp_path / "other").mkdir()
    write_picture(other / "a.png", (32, 32))
    write_clip(other / "b.mov", frames=2)
    run(other, out, key)
    assert outputs_in(out) == {"a.png", "a.png.png", "b.mkv", "b.mov.mkv"}
    assert kept == {name: (out / name).read_bytes() for name in kept}


def test_a_file_that_pixveil_did_not_write_is_not_replaced(tree, key, tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / "b.mkv").write_text("mine")
    assert run(tree, out, key) == {"a.png": "protected", "b.mp4": "failed"}
    (out / "a.png").write_text("mine too")
    assert set(run(tree, out, key).values()) == {"failed"}
    assert (out / "b.mkv").read_text() == "mine"


@pytest.mark.parametrize("inside", [".", "out"])
def test_outputs_among_the_inputs_are_not_taken_as_inputs(inside, tree, key):
    sources = {name: (tree / name).read_bytes() for name in files_in(tree)}
    run(tree, tree / inside, key)
    before = snapshot(tree)
    assert "protected" not in run(tree, tree / inside, key).values()
    assert snapshot(tree) == before
    assert len(protected_files(tree)) == 2
    assert sources == {name: (tree / name).read_bytes() for name in sources}


def test_a_missing_model_stops_the_batch_at_once(tree, key, tmp_path):
    settings = detect.DetectSettings(model=str(tmp_path / "missing.onnx"))
    with pytest.raises(ModelError):
        run(tree, tmp_path / "out", key, Options(), settings)
    assert not files_in(tmp_path / "out")


def test_two_runs_never_share_a_folder(tree, key, tmp_path):
    with sole_writer(tmp_path / "out"), pytest.raises(OutputError):
        run(tree, tmp_path / "out", key)


def test_the_python_function_refuses_a_folder(tree, key, tmp_path):
    with pytest.raises(UsageError):
        pixveil.protect(tree, tmp_path / "out", key.public)


def test_one_file_into_a_new_folder_and_back_under_its_own_extension(small, key, tmp_path):
    source = shutil.copy(small.clip, tmp_path / "door.mov")
    options = "-r", key.public, "--mode", "sealed", "--boxes", small.clip_boxes
    assert run_cli("protect", source, "-o", f"{tmp_path}/new/", *options).returncode == 0
    assert outputs_in(tmp_path / "new") == {"door.mp4"}
    back = tmp_path / "back"
    assert run_cli("reveal", tmp_path / "new", "-o", back, "-i", key.path).returncode == 0
    assert (back / "door.mov").read_bytes() == source.read_bytes()


def test_a_stored_name_cannot_steer_the_path(small, key, tmp_path, monkeypatch):
    writer = Protector.writer

    def with_odd_name(self, mode, output, plan, summary):
        plan.description["name"] = "x./../../elsewhere"
        return writer(self, mode, output, plan, summary)

    monkeypatch.setattr(Protector, "writer", with_odd_name)
    pixveil.protect(small.picture, tmp_path / "in/p.jpg", key.public, boxes=small.picture_boxes)
    run_cli("reveal", tmp_path / "in", "-o", tmp_path / "deep/back", "-i", key.path)
    assert files_in(tmp_path) == {"in/p.jpg", "deep/back/p.jpg"}


def test_a_damaged_or_replaced_output_is_named(tree, key, other_key, tmp_path):
    out = tmp_path / "out"
    run(tree, out, key)
    assert run_cli("verify", out, "-i", other_key.path).returncode == 3
    os.truncate(out / "b.mkv", 50_000)
    result = run_cli("reveal", out, "-o", tmp_path / "back", "-i", key.path)
    assert result.returncode == 4 and "b.mkv" in result.stderr
    assert files_in(tmp_path / "back") == {"a.png"}
    (out / "b.mkv").unlink()
    shutil.copy(tree / "a.png", out)
    result = run_cli("verify", out, "-i", key.path)
    assert result.returncode == 4 and "a.png" in result.stderr and "b.mkv" in result.stderr


def test_an_output_name_that_is_too_long_fails_its_own_file_alone(tree, key, tmp_path):
    long = (tree / "b.mp4").rename(tree / ("b" * 252 + ".ts")).name
    assert run(tree, tmp_path / "out", key) == {"a.png": "protected", long: "failed"}
    assert planned(tree, tmp_path / "out", key)["a.png"] == "skipped"


def test_a_rerun_does_not_undo_a_rekey(tree, key, other_key, tmp_path):
    run(tree, out := tmp_path / "out", key)
    size = (out / "b.mkv").stat().st_size
    rekey(out / "b.mkv", None, other_key.public, key.path)
    while (out / "b.mkv").stat().st_size == size:  # New noise seldom packs to the same size.
        rekey(out / "b.mkv", None, other_key.public, other_key.path)
    assert planned(tree, out, key)["b.mp4"] == "skipped"


def test_reveal_names_an_emptied_output_and_passes_a_closed_folder(
    tree, key, tmp_path, monkeypatch
):
    run(tree, out := tmp_path / "out", key)
    os.truncate(out / "b.mkv", 0)
    (out / "closed").mkdir()
    iterdir = Path.iterdir
    monkeypatch.setattr(Path, "iterdir", lambda p: iterdir(p / "x" if p.name == "closed" else p))
    with pytest.raises(DamagedFile):
        reveal_folder(out, tmp_path / "back", key.path, lambda *p: pixveil.reveal(*p, key.path))
    assert files_in(tmp_path / "back") == {"a.png"}


def test_a_report_holds_no_formula_where_semicolons_split_cells(tmp_path):
    write_report(path := tmp_path / "r.csv", [Item(Path("1e5"), Path("a;=1+1;.png"))])
    with path.open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["source"], row["output"]) == ("'1e5", "a;'=1+1;.png")


@pytest.mark.parametrize("victim", ["batch", "worker"])
def test_kill_9_in_mid_batch_loses_nothing(victim, key, hold, tmp_path):
    (source := tmp_path / "in").mkdir()
    write_clip(source / "0.mp4", frames=25)
    for number in range(1, 6):
        shutil.copy(source / "0.mp4", source / f"{number}.mp4")
    out = tmp_path / "out"
    arguments = "protect", source, "-o", out, "-r", key.public, "--mode", "frames"
    line = command(*arguments, "-j", 2)
    with started(line, stderr=subprocess.DEVNULL, env=hold.environment(after=1)) as process:
        # Both workers have then finished a file, and cannot finish their next.
        wait_until(lambda: len(list(out.glob("*.mkv"))) == 2)
        children = psutil.Process(process.pid).children()
        workers = [child for child in children if "system.processes" in " ".join(child.cmdline())]
        (process if victim == "batch" else workers[0]).kill()
        hold.release()
        assert process.wait() == (-9 if victim == "batch" else 0)
    wait_until(lambda: not any(map(_is_alive, workers)))
    if victim == "batch":
        assert len(list(out.glob("*.mkv"))) < 6
        (next(out.glob(".pixveil-drafts-*")) / ".pixveil-0.part").write_text("left by a worker")
        assert run_cli(*arguments).returncode == 0
    assert outputs_in(out) == {f"{number}.mkv" for number in range(6)}
    assert [pixveil.verify(path, key.path).frames for path in out.glob("*.mkv")] == [25] * 6


def _is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
