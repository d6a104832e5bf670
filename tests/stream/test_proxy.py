"""`record --mode stream` between a camera and a real MediaMTX, and into a folder of its own."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

import pixveil
from cameras import http_camera
from footage import ffmpeg
from live.recorders import PERSON, Finder
from pixveil.batch.verify import verify_folder
from pixveil.jobs.options import Options
from pixveil.jobs.verify import Verifier
from pixveil.live import publisher
from pixveil.live.recorder import Recorder, Settings
from pixveil.media.camera.address import Address
from pixveil.media.camera.read import SCHEMES
from stream.mediamtx import mediamtx
from streams import FRAMES, concatenate, copy, decoded, packets, payloads, units
from support import program
from waiting import ManualClock, wait_until


@contextmanager
def proxy(
    clip, key, folder=None, publish=None, finder=None, clock=None, until=lambda: True, **options
):
    """Records the clip once. By default time stands still, so that no frame is ever late."""
    wall = publish and Address(publish, publisher.SCHEMES, "NO_SUCH")
    clips = [clip.read_bytes()]

    def once():
        if clips:
            yield clips.pop()
            wait_until(until)
        else:  # The recorder has finished the stream, and is reconnecting.
            recorder.stop()

    with http_camera(once, hang_up=True) as url:
        settings = Settings(Address(url, SCHEMES, "NO_SUCH"), folder, 2, 120, publish=wall)
        options = Options.parse(mode="stream", **options)
        recorder = Recorder(
            settings, options, [key.public], finder or Finder(), clock=clock or _Idle()
        )
        with ThreadPoolExecutor(1) as pool:
            run = pool.submit(recorder.run)
            try:
                yield run
            finally:
                recorder.stop()
                run.result()


class _Idle(ManualClock):
    def sleep_until(self, deadline, interrupted):
        """The camera is read as fast as it sends."""


def slices(path):
    """Remuxing changes a packet's framing and parameter sets, and never these."""
    return [units(packet)[-1] for packet in payloads(path)]


def revealed(files, key, folder):
    summaries = [pixveil.reveal(f, folder / f"{n}.mkv", key.path) for n, f in enumerate(files)]
    return [each for summary in summaries for each in slices(summary.target)]


def faults(folder, key, **allowed):
    findings = verify_folder(folder, Verifier(key.path), **allowed)
    return [str(finding.error) for finding in findings if finding.error]


@pytest.mark.parametrize(
    ("codec", "kind"), [("h264", "fmp4"), ("h265", "fmp4"), ("h264", "mpegts")]
)
def test_mediamtx_records_every_packet_of_the_camera(codec, kind, request, key, signer, tmp_path):
    source = request.getfixturevalue(codec).source
    camera, recorded = copy(source, tmp_path / "camera.mkv"), tmp_path / "recorded"
    options = {"sign": signer.path, "until": lambda: len(list(recorded.glob("door/*"))) > 1}
    with (
        mediamtx(recorded, kind) as (address, _),
        proxy(camera, key, publish=f"{address}/door", **options) as run,
    ):
        run.result(120)
    files = sorted((recorded / "door").iterdir())
    assert len(files) > 1 and revealed(files, key, tmp_path) == slices(source)
    assert faults(recorded, key) == []
    assert pixveil.verify(files[1], signer=signer.public).spans[0].first_group > 0
    files[1].unlink()
    assert ["missing" in fault for fault in faults(recorded, key)] == [True]
    assert faults(recorded, key, pruned=True) == []


def test_mediamtx_relays_a_file_to_a_reader_that_joins_late(made, key, tmp_path):
    data, relayed = copy(made.path, tmp_path / "copy.ts").read_bytes(), tmp_path / "relayed.mkv"
    with mediamtx(tmp_path / "recorded") as (address, log), ThreadPoolExecutor(1) as pool:
        tcp, url, brief = ("-rtsp_transport", "tcp"), f"{address}/door", ("-probesize", "32")
        line = [program("ffmpeg"), "-v", "error", "-f", "mpegts", *brief, "-i", "-", "-c", "copy"]
        with subprocess.Popen([*line, "-f", "rtsp", *tcp, url], stdin=-1, bufsize=0) as sender:
            sender.stdin.write(data[: len(data) // 3])
            wait_until(lambda: "is publishing" in log.read_text())
            reading = *tcp, *brief, "-i", url, "-c", "copy", "-frames:v", 15, relayed
            reader = pool.submit(ffmpeg, *reading)
            wait_until(lambda: "is reading" in log.read_text())
            sender.stdin.write(data[len(data) // 3 :])
            reader.result(120)
    found = payloads(pixveil.reveal(relayed, tmp_path / "revealed.mkv", key.path).target)
    first = payloads(made.source).index(found[0])
    assert len(found) >= 15 and found == payloads(made.source)[first:][: len(found)]


def test_a_folder_of_its_own_holds_the_packets_times_sound_and_tracks(h264, key, tmp_path):
    camera, folder = copy(h264.source, tmp_path / "camera.mkv"), tmp_path / "door"
    with proxy(camera, key, folder) as run:
        run.result()
    files = sorted(folder.iterdir())
    assert len(files) == 3 and faults(folder, key) == []
    joined = concatenate(tmp_path / "joined.mp4", *files)
    summary = pixveil.reveal(joined, tmp_path / "revealed.mp4", key.path)
    assert packets(summary.target) == packets(h264.source) and summary.spans[0].is_whole_stream
    heard = payloads(summary.target, "audio")
    assert len(heard) > 35 and heard == payloads(camera, "audio")[-len(heard) :]
    with pixveil.Reader(joined, key.path) as reader:
        assert [list(frame.regions) for frame in reader] == [[PERSON]] * FRAMES


def test_a_detector_that_hangs_costs_no_packet_and_shows_nobody(h264, key, tmp_path):
    camera, folder = copy(h264.source, tmp_path / "camera.mkv"), tmp_path / "door"
    clock, stuck, released = _Idle(), threading.Event(), threading.Event()

    def hang(frame):
        if frame.index == 15:
            stuck.set()
            released.wait()

    with proxy(camera, key, folder, finder=Finder(hang), clock=clock) as run:
        stuck.wait()
        wait_until(lambda: clock.advance(1) or len(list(folder.glob("*[0-9].mp4"))) >= 2)
        released.set()
        wait_until(lambda: clock.advance(1) or run.done())
    files = sorted(folder.iterdir())
    assert revealed(files, key, tmp_path) == slices(h264.source)
    assert np.ptp(decoded(files[1])) < 8
    with pixveil.Reader(files[1], key.path) as reader:
        assert all(frame.regions[0].is_unsearched for frame in reader)
