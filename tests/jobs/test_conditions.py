"""The warnings about hard footage, on altered copies of the street sample."""

from fractions import Fraction

import cv2
import numpy as np
import pytest

import pixveil
from footage import read_frames
from pixveil.detect import DetectSettings
from pixveil.frame import Frame, Region
from pixveil.jobs.conditions import watched
from pixveil.review.find import write_regions
from support import ROOT


@pytest.fixture(scope="module")
def street():
    return read_frames(ROOT / "samples/street.mp4")[:20]


def warnings_for(pictures, regions=()):
    frames = [Frame(each, at, at, 1, Fraction(1, 10)) for at, each in enumerate(pictures)]
    found, warnings = [(frame, list(regions)) for frame in frames], []
    assert len(list(watched(found, warnings.append, video=True))) == len(found)
    assert all("pixveil audit" in each and "--mode frames" in each for each in warnings)
    return warnings


def test_a_street_a_slow_pan_and_a_cut_get_no_warning(street):
    assert not warnings_for(street, [Region(0, 0, 768, 576)])
    assert not warnings_for([each[:, 8 * at :][:, :500] for at, each in enumerate(street)])
    assert not warnings_for([*street[:6], *(each[::-1].copy() for each in street[6:])])


def test_darkness(street):
    for darkened in (lambda each: each // 4, lambda each: cv2.subtract(each, (110,) * 3)):
        [warning] = warnings_for(map(darkened, street))
        assert "too dark" in warning


def test_a_whip_pan(street):
    [warning] = warnings_for(np.roll(each, 90 * at, 1) for at, each in enumerate(street))
    assert "too fast" in warning


def test_only_a_sample_of_frames_is_converted(street, monkeypatch):
    converted, bgr = [], Frame.bgr
    monkeypatch.setattr(Frame, "bgr", lambda frame: converted.append(frame.index) or bgr(frame))
    warnings_for(street)
    assert converted == [0, 1, 5, 6, 10, 11, 15, 16]


def test_protect_and_detect_warn_of_small_people(street, tiny_path, key, tmp_path):
    source = tmp_path / "small.avi"
    writer = cv2.VideoWriter(str(source), cv2.VideoWriter_fourcc(*"HFYU"), 10, (192, 144))
    for each in street[:12]:
        writer.write(cv2.resize(each, (192, 144), interpolation=cv2.INTER_AREA))
    writer.release()
    for summary in (
        pixveil.protect(source, tmp_path / "out.mkv", key.public, model=tiny_path),
        write_regions(source, tmp_path / "boxes.txt", DetectSettings(str(tiny_path))),
    ):
        [warning] = summary.warnings
        assert "too small" in warning
