"""The cache of findings: when it is used, when it must not be, and who can read it."""

import logging
import os
import shutil
from concurrent.futures import CancelledError
from contextlib import closing
from itertools import islice

import numpy as np
import onnx
import pytest

from detect.shapes import Figures, walk, write_video
from pixveil.detect import DetectSettings
from pixveil.detect.ahead import search_file
from pixveil.detect.detector import Model
from pixveil.detect.finder import ModelFinder
from pixveil.detect.findings import cache, keys
from pixveil.detect.findings.entry import is_intact
from pixveil.detect.models.runtime import Runtime, Session
from pixveil.errors import BadInput
from pixveil.media.source import open_source
from pixveil.regions.finder import VideoFile


class Doubting(Figures):
    def detect(self, *arguments):
        if not self.calls:
            logging.getLogger("pixveil").warning("it is too dark")
        return super().detect(*arguments)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, caplog):
    monkeypatch.delenv("PIXVEIL_NO_FINDINGS_CACHE")
    monkeypatch.setenv("PIXVEIL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "_CHUNK_FRAMES", 2)
    caplog.set_level(logging.INFO, "pixveil")
    return tmp_path / "cache/findings"


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("findings") / "walk.mkv", walk(range(20, 50, 6)))


def finding(path, detector, digest="weights", frames=slice(None), **settings):
    settings = DetectSettings(**{"view": "upright", **settings})
    model = Model("figures", "cpu", detector, digest)
    chosen = ModelFinder([(model, settings.classes)], settings, video=True)
    with closing(open_source(path, video=True)) as source:
        return chosen.find(list(source.frames())[frames], VideoFile(path))


def run(path, **options):
    """The regions, and whether the model ran."""
    detector = Doubting()
    return [regions for _, regions in finding(path, detector, **options)], detector.calls > 0


@pytest.mark.parametrize("view", ["upright", None])
def test_a_copy_of_the_video_is_not_searched_again(clip, tmp_path, caplog, view):
    regions, searched = run(clip, view=view)
    assert searched and all(regions)
    caplog.clear()
    copy = tmp_path / "copy.mkv"
    shutil.copy(clip, copy)
    assert run(copy, view=view, threads=1) == (regions, False)
    note, warning = caplog.records
    assert note.levelno == logging.INFO
    assert (warning.levelno, warning.getMessage()) == (logging.WARNING, "it is too dark")


@pytest.mark.parametrize(
    "change",
    [
        {"digest": "other weights"},
        {"digest": None},
        {"preset": "fast"},
        {"classes": ("car",)},
        {"view": "left"},
        {"look_ahead": 0},
    ],
)
def test_another_model_or_setting_searches_again(clip, change):
    run(clip)
    assert run(clip, **change)[1]


def test_other_code_or_content_searches_again(clip, tmp_path, monkeypatch):
    run(clip)
    (longer := tmp_path / "walk.mkv").write_bytes(clip.read_bytes() + b"\0")
    assert run(longer)[1]
    monkeypatch.setattr(keys, "_code_digest", lambda: "edited")
    assert run(clip)[1]


def test_each_decoder_has_its_own_entry(clip):
    files = VideoFile(clip), VideoFile(clip, opencv=False), VideoFile(clip, False, decoder="nvdec")
    assert len({keys.entry_key(b"search", file).name for file in files}) == len(files)


def test_it_can_be_turned_off(clip, folder, monkeypatch):
    monkeypatch.setenv("PIXVEIL_NO_FINDINGS_CACHE", "1")
    assert run(clip)[1] and run(clip)[1]
    assert not folder.exists()


def test_an_entry_is_private_and_no_change_to_it_passes(clip, folder, tmp_path):
    regions, _ = run(clip)
    (entry,) = folder.iterdir()
    assert (folder.stat().st_mode & 0o777, entry.stat().st_mode & 0o777) == (0o700, 0o600)
    model = Model("figures", "cpu", Figures(), "weights")
    digest = keys.search_digest([(model, ("person",))], DetectSettings(view="upright"))
    secret, data = keys.entry_key(digest, VideoFile(clip)).secret, entry.read_bytes()

    def passes(content, key=secret):
        (tmp_path / "entry").write_bytes(content)
        with (tmp_path / "entry").open("rb") as file:
            return is_intact(file, key)

    assert passes(data) and not passes(data, bytes(32)) and not passes(data + b"\0")
    for at in range(len(data)):
        assert not passes(data[:at])
        assert not passes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
    entry.write_bytes(data[:-1])
    assert run(clip) == (regions, True)
    assert run(clip) == (regions, False)


def test_an_unfinished_search_leaves_nothing(clip, folder, monkeypatch):
    def stops_early(file, search):
        yield from islice(search_file(file, search), 3)  # More than a chunk.
        raise CancelledError

    monkeypatch.setattr(cache, "search_file", stops_early)
    with pytest.raises(CancelledError):
        list(finding(clip, Figures()))
    assert not list(folder.iterdir())


def test_findings_that_do_not_fit_the_frames_are_refused_and_removed(clip, folder):
    run(clip)
    with pytest.raises(BadInput):
        list(finding(clip, Figures(), frames=slice(1, None)))
    assert not list(folder.iterdir())


def test_a_source_that_changes_during_the_search_is_not_cached(clip, folder, tmp_path):
    shutil.copy(clip, copy := tmp_path / "copy.mkv")
    # The search runs ahead of the job, so only its own thread can be sure to come before its end.
    list(finding(copy, Figures(blind=lambda call: bool(os.utime(copy, (0, 0))))))
    assert not list(folder.iterdir())


def test_an_unwritable_cache_gives_one_note(clip, folder, caplog):
    folder.parent.write_text("not a folder")
    assert len(run(clip)[0]) == 5
    assert [each.levelno for each in caplog.records].count(logging.INFO) == 1


def test_the_least_recently_used_entry_makes_room(clip, folder, monkeypatch):
    run(clip, digest="a")
    (entry,) = folder.iterdir()
    monkeypatch.setattr(cache, "MAX_BYTES", entry.stat().st_size * 5 // 2)
    run(clip, digest="b")
    for each in folder.iterdir():
        os.utime(each, (0, 0))
    assert [run(clip, digest=name)[1] for name in "acab"] == [False, True, False, True]
    monkeypatch.setattr(cache, "MAX_BYTES", 10)
    assert run(clip, digest="d")[1] and run(clip, digest="d")[1]


def test_a_models_digest_follows_its_weights_or_is_unknown(tmp_path):
    def digest(value, **saving):
        weights = onnx.numpy_helper.from_array(np.full(512, value, np.float32), "w")
        x, y = (onnx.helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [512]) for n in "xy")
        node = onnx.helper.make_node("Add", ["x", "w"], ["y"])
        graph = onnx.helper.make_graph([node], "add", [x], [y], [weights])
        opset = onnx.helper.make_opsetid("", 17)
        model = onnx.helper.make_model(graph, opset_imports=[opset], ir_version=8)
        onnx.save(model, str(tmp_path / "add.onnx"), **saving)
        return Session(tmp_path / "add.onnx", Runtime("cpu")).digest

    assert digest(1) == digest(1) != digest(2)
    assert digest(1, save_as_external_data=True) is None
