"""Muted spans, judged by what FFmpeg decodes from the outputs."""

import numpy as np
import pytest

import pixveil
from footage import read_sound, with_sound
from pixveil.detect import DetectSettings
from pixveil.regions import document_file
from pixveil.regions.document import MutedSpan
from pixveil.review.find import write_regions

RATE = 16000


def describe(source, small):
    path = source.with_suffix(".json")
    write_regions(source, path, DetectSettings(boxes=small.clip_boxes))
    document = document_file.load(path)
    document.clips[0].muted = [MutedSpan(0.5, 1.0), MutedSpan(1.5, 1.75, "bleep")]
    document.clips[0].people[0].disclosed = True
    document_file.save(document, path, force=True)
    return path


@pytest.fixture(scope="module", params=["aac.mp4", "pcm_s16le.mkv"])
def talk(request, small, tmp_path_factory):
    path = tmp_path_factory.mktemp("talk") / request.param
    return with_sound(small.clip, path, path.stem), describe(path, small)


def check(output, source, start=0.0):
    """The source's sound from `start` on, in step with it, but for the two spans."""
    heard, spoken = read_sound(output), read_sound(source)[round(start * RATE) :]
    lossy = output.suffix == ".mp4"

    def part(samples, begin, end):
        blur = 0.04 if lossy else 0  # AAC spreads an edge over its window.
        return samples[round((begin - start + blur) * RATE) : round((end - start - blur) * RATE)]

    for kept in ((start, 0.5), (1.0, 1.5), (1.75, 2.0)):
        assert np.abs(part(heard, *kept) - part(spoken, *kept)).mean() < (0.03 if lossy else 1e-4)
    assert np.abs(part(heard, 0.5, 1.0)).max() <= (1e-3 if lossy else 0)
    bleep = part(heard, 1.5, 1.75)
    power = np.abs(np.fft.rfft(bleep * np.hanning(len(bleep)))) ** 2
    assert (
        power[np.abs(np.fft.rfftfreq(len(bleep), 1 / RATE) - 1000) < 20].sum() > 0.99 * power.sum()
    )
    return heard


@pytest.mark.parametrize("name", ["regions.mkv", "sealed.mp4"])
def test_the_public_sound_is_muted_and_key_holders_keep_all(talk, key, tmp_path, name):
    source, regions = talk
    pixveil.protect(source, tmp_path / name, key.public, regions=regions, keep_sound=True)
    check(tmp_path / name, source)
    pixveil.rekey(tmp_path / name, tmp_path / f"new-{name}", key.public, key.path)
    check(tmp_path / f"new-{name}", source)

    whole = tmp_path / f"whole{source.suffix if 'sealed' in name else '.mov'}"
    pixveil.reveal(tmp_path / f"new-{name}", whole, key.path)
    assert np.abs(read_sound(whole)[:32000] - read_sound(source)[:32000]).max() < 1e-4


@pytest.mark.parametrize(("name", "copy"), [("regions.mkv", "a.mp4"), ("sealed.mp4", "a.mkv")])
def test_a_disclosure_carries_the_sound_that_remains(talk, key, tmp_path, name, copy):
    source, regions = talk
    pixveil.protect(source, protected := tmp_path / name, key.public, regions=regions)
    assert read_sound(protected) is None
    pixveil.reveal(protected, tmp_path / copy, key.path, regions=regions, start=0.2, end=2.0)
    heard = check(tmp_path / copy, source, start=0.2)
    assert not np.abs(heard[round(1.85 * RATE) :]).any()
    assert len(heard) == 1.8 * RATE or copy.endswith(".mp4")

    pixveil.reveal(protected, tmp_path / "b.mp4", key.path, tracks=[1])
    pixveil.reveal(protected, tmp_path / "c.mp4", key.path, regions=regions, sound=False)
    assert read_sound(tmp_path / "b.mp4") is read_sound(tmp_path / "c.mp4") is None
