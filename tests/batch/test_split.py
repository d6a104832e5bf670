"""One video searched in pieces. Most tests run the workers' code in this process."""

import pickle
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from itertools import pairwise

import av
import numpy as np
import pytest

import pixveil
from detect.shapes import Figures, finder, is_figure, scenery, with_figure
from footage import ffmpeg, write_clip
from pixveil.batch.split import finder as splitting
from pixveil.batch.split import pieces, search
from pixveil.detect import DetectSettings
from pixveil.errors import BadInput, PixveilError, UsageError
from pixveil.frame import NO_TRACK
from pixveil.media.source import open_source
from pixveil.regions.finder import VideoFile
from support import ROOT, unavailable

RATE, OVERLAP = 4, 12  # frames a second, and frames


@pytest.fixture(autouse=True)
def _short_overlaps(monkeypatch):
    monkeypatch.setattr(pieces, "OVERLAP_FRAMES", OVERLAP)
    monkeypatch.setattr(pieces, "OVERLAP_SECONDS", 0)


def write_video(path, pictures):
    with av.open(path, "w") as container:
        options = {"qp": "0", "g": "4", "preset": "ultrafast"}
        stream = container.add_stream("libx264rgb", RATE, options, pix_fmt="bgr24")
        stream.height, stream.width = pictures[0].shape[:2]
        for each in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(each, "bgr24")))
        container.mux(stream.encode())
    return path


def find_in_pieces(path, monkeypatch, detector=lambda piece: Figures(), change=lambda result: None):
    """Each frame's regions, and the frames in which a figure shows."""

    class Here:
        count = 2

        def submit(self, task):
            chosen = finder(detector(task.piece))
            monkeypatch.setattr(search, "load_model_finder", lambda *_, **__: chosen)
            monkeypatch.setattr(search._thread, "settings", None, raising=False)
            result = pickle.loads(pickle.dumps(search.search_piece(task)))
            if task.piece.start:
                change(result)
            (future := Future()).set_result(result)
            return future

        def close(self):
            pass

    monkeypatch.setattr(splitting, "LocalWorkers", lambda count: Here())
    split = splitting.SplitFinder(finder(), DetectSettings(), 2, None)
    found, exposed = [], []
    with closing(open_source(path, video=True)) as source:
        for frame, regions in split.find(source.frames(), VideoFile(path)):
            showing = is_figure(frame.bgr())
            for region in regions:
                showing[region.window] = False
            exposed += [frame.index] * bool(showing.any())
            found.append(regions)
            frame.pixels[:] = 150  # as a job does
    return found, exposed


def tracks(regions):
    return sorted(region.track for region in regions if region.track != NO_TRACK)


@pytest.fixture(scope="module")
def walkers(tmp_path_factory):
    pictures = [
        with_figure(with_figure(scenery(), 20 + 4 * at, top=20), 280 - 4 * at, top=160)
        for at in range(48)
    ]
    return write_video(tmp_path_factory.mktemp("split") / "walk.mkv", pictures)


def test_people_keep_their_numbers_over_a_join(walkers, monkeypatch):
    assert len(pieces.plan_pieces(VideoFile(walkers), 2)) == 2
    found, exposed = find_in_pieces(walkers, monkeypatch)
    assert (len(found), exposed) == (48, [])
    assert {tuple(tracks(regions)) for regions in found} == {(1, 2)}
    assert len({r.track for regions in found for r in regions if r.bottom < 128} - {NO_TRACK}) == 1


def test_somebody_whom_only_the_first_piece_saw_is_covered_until_they_leave(tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "_USUAL_OVERLAPS", 12)
    monkeypatch.setattr(pieces, "_MAX_OVERLAPS", 100)
    path = write_video(tmp_path / "sit.mkv", [with_figure(scenery(), 99)] * 130 + [scenery()] * 24)
    first, _ = pieces.plan_pieces(VideoFile(path), 2)
    found, exposed = find_in_pieces(
        path, monkeypatch, lambda piece: Figures(lambda call: piece != first or call > 3)
    )
    assert not exposed
    assert {tuple(tracks(regions)) for regions in found[:130]} == {(1,)}
    assert not any(map(tracks, found[130:]))
    assert not any(region.is_person for region in found[-1])


def lose_a_frame(result):
    del result.frames[OVERLAP + 3]


def decode_to_rubbish(result):
    signature, _ = result.frames[OVERLAP + 3]
    grey = signature._replace(samples=bytes(len(signature.samples)))
    result.frames[OVERLAP + 3] = search.Searched(grey, [])


@pytest.mark.parametrize(
    "change",
    [lose_a_frame, decode_to_rubbish, lambda result: result.frames.clear()],
    ids=["lost", "rubbish", "empty"],
)
def test_a_piece_that_saw_other_frames_is_not_trusted(walkers, monkeypatch, caplog, change):
    found, exposed = find_in_pieces(walkers, monkeypatch, change=change)
    assert (len(found), exposed) == (48, [])
    assert [record.levelname for record in caplog.records].count("WARNING") == 1
    assert len(tracks(found[-1])) == 2


def test_a_failed_piece_fails_the_job(walkers, monkeypatch):
    def detector(piece):
        return Figures(lambda call: 1 / (piece.start is None) == 0)

    with pytest.raises(PixveilError):
        find_in_pieces(walkers, monkeypatch, detector)


def test_a_worker_refuses_another_file_of_the_same_name(walkers):
    piece, _ = pieces.plan_pieces(VideoFile(walkers), 2)
    task = search.Task(walkers, 1, piece, DetectSettings(), pixveil.__version__)
    assert isinstance(search.search_piece(task).error, BadInput)
    assert isinstance(search.search_piece(replace(task, version="0")).error, UsageError)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_pieces_give_the_frames_of_a_whole_reading(tmp_path, suffix):
    """The clip has B-frames, and a transport stream does not start at 0."""
    path = write_clip(tmp_path / f"clip{suffix}", frames=90)
    plan = pieces.plan_pieces(VideoFile(path), 3)
    with closing(open_source(path, video=True)) as source:
        whole = list(source.frames())
    read = [list(search._frames(path, piece)) for piece in plan]
    assert (len(read), read[0][0].index, read[-1][-1].index) == (3, 0, 89)
    assert all(a[-1].index - b[0].index + 1 == OVERLAP for a, b in pairwise(read))
    for frame in (frame for frames in read for frame in frames):
        assert search.Signature.of(frame).matches(search.Signature.of(whole[frame.index]))
        assert np.abs(frame.bgr().astype(int) - whole[frame.index].bgr()).mean() < 2


def test_what_cannot_be_split_says_so(tmp_path):
    clip = write_clip(tmp_path / "clip.ts", frames=40)
    (restarted := tmp_path / "twice.ts").write_bytes(clip.read_bytes() * 2)
    ffmpeg("-i", clip, "-g", 999, "-sc_threshold", 0, one_keyframe := tmp_path / "one.mp4")
    ffmpeg("-i", clip, "-c", "copy", raw := tmp_path / "raw.h264")
    ffmpeg("-i", clip, animation := tmp_path / "moving.gif")
    for path in (restarted, one_keyframe, raw, animation, write_clip(tmp_path / "short.mp4", 12)):
        with pytest.raises(pieces.Unsplittable):
            pieces.plan_pieces(VideoFile(path), 2)


@pytest.fixture
def cluster():
    try:
        from distributed import LocalCluster
    except ImportError:
        unavailable("needs the dask extra")
    options = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **options) as made:
        yield made.scheduler_address


@pytest.mark.parametrize("where", ["processes", "cluster"])
def test_real_workers_give_one_ordinary_file(where, request, tiny_path, key, tmp_path, caplog):
    source, sealed = tmp_path / "street.mp4", tmp_path / "sealed.mp4"
    ffmpeg("-i", ROOT / "samples/street.mp4", "-frames:v", 26, "-g", 4, "-s", "384x288", source)
    workers = {"scheduler": request.getfixturevalue(where)} if where == "cluster" else {"jobs": 2}
    with caplog.at_level("INFO", "pixveil"):
        summary = pixveil.protect(
            source, sealed, key.public, model=tiny_path, view="upright", preset="fast", **workers
        )
    assert "2 pieces" in caplog.text
    assert (summary.frames, summary.warnings) == (26, [])
    assert summary.people
    pixveil.reveal(sealed, tmp_path / "back.mp4", key.path)
    assert (tmp_path / "back.mp4").read_bytes() == source.read_bytes()
