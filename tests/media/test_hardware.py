"""`--decoder` and `--encoder`, with software in the hardware's place. tests/cuda has the real."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

import pixveil
from footage import ffmpeg, ffprobe, frame_times, read_frames, same_frames
from pixveil.errors import BackendUnavailable, UsageError
from pixveil.media.source import open_source
from pixveil.media.video import decode, hardware

CHOICES = [{"decoder": name} for name in hardware.DECODERS]
CHOICES += [{"encoder": name} for name in hardware.ENCODERS]


def cover(small, target, **options):
    pixveil.protect(small.clip, target, boxes=small.clip_boxes, cover_only=True, **options)
    return np.array(read_frames(target), int)


@pytest.fixture
def software_nvdec(monkeypatch):
    """It gives semi-planar frames, as hardware does. Frames in the list fail to decode."""
    failing, software = [], decode.with_pyav

    def semi_planar(container, index, damage):
        for number, (stamp, frame) in enumerate(software(container, index, damage)):
            if number in failing:
                damage.append(decode.UNDECODABLE)
                continue
            yield stamp, frame.reformat(format="p010le" if "10" in frame.format.name else "nv12")

    monkeypatch.setattr(hardware, "hwdevices_available", lambda: ["cuda"])
    monkeypatch.setattr(hardware, "HWAccel", lambda *_, **__: None)
    monkeypatch.setattr(hardware, "_is_accelerated", lambda stream: True)
    monkeypatch.setattr(decode, "with_pyav", semi_planar)
    return failing


@pytest.mark.parametrize("choice", CHOICES, ids=str)
def test_missing_hardware_is_an_error_and_leaves_no_file(small, tmp_path, choice):
    try:
        cover(small, tmp_path / "out.mp4", **choice)
    except BackendUnavailable as error:
        assert next(iter(choice.values())) in str(error) and error.hint
    else:
        pytest.skip("this machine has that hardware")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "choice"),
    [("a.mp4", {"decoder": "nvenc"}), ("a.mp4", {"encoder": ""}), ("a.mkv", {"encoder": "nvenc"})],
)
def test_a_wrong_name_or_mode_is_wrong_usage(small, key, tmp_path, name, choice):
    with pytest.raises(UsageError):
        pixveil.protect(small.clip, tmp_path / name, key.public, boxes=small.clip_boxes, **choice)


@pytest.mark.parametrize("pixel_format", ["yuv420p", "yuv420p10le"])
def test_a_decoder_s_frames_have_the_same_samples(small, tmp_path, request, pixel_format):
    ffmpeg("-i", small.clip, "-pix_fmt", pixel_format, source := tmp_path / "in.mp4")

    def planes(decoder):
        with closing(open_source(source, video=True, opencv=False, decoder=decoder)) as opened:
            return [plane for frame in opened.frames() for plane in frame.planes.samples]

    expected = planes(None)
    request.getfixturevalue("software_nvdec")
    assert same_frames(planes("nvdec"), expected)


@pytest.mark.parametrize("frame", [5, 24])
def test_a_frame_that_the_decoder_loses_fails_the_job(small, tmp_path, software_nvdec, frame):
    software_nvdec.append(frame)
    with pytest.raises(BackendUnavailable):
        cover(small, tmp_path / "out.mp4", decoder="nvdec")
    assert not list(tmp_path.iterdir())


def test_an_encoder_gets_covered_frames_in_its_own_format(small, tmp_path, monkeypatch):
    stand_in = replace(
        hardware.ENCODERS["vaapi"],
        codec="libx264",
        rate_control=lambda _, qp: {"qp": str(qp), "coder": "cavlc"},
        device=None,
    )
    monkeypatch.setitem(hardware.ENCODERS, "vaapi", stand_in)
    ours = cover(small, target := tmp_path / "gpu.mp4", encoder="vaapi")
    assert np.abs(ours - cover(small, tmp_path / "cpu.mp4")).mean() < 4
    assert b"cabac=0" in target.read_bytes() and b"qp=24" in target.read_bytes()
    probe = ffprobe(target)
    assert frame_times(probe) == frame_times(ffprobe(small.clip))
    assert probe["video"]["has_b_frames"] == 0
