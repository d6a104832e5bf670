"""The detector and the video codecs on a real GPU, each against the CPU."""

import numpy as np
import pytest

import pixveil
from footage import read_frames, write_boxes, write_clip
from pixveil.detect import DetectSettings, open_finder
from pixveil.detect.models.runtime import Runtime
from pixveil.errors import BackendUnavailable
from pixveil.frame import Frame, union
from support import ROOT


def test_the_detector_finds_what_it_does_on_the_cpu(request):
    try:
        Runtime("cuda").wants_cuda()
    except BackendUnavailable as error:
        pytest.skip(f"needs a GPU: {error}")
    model = str(request.getfixturevalue("tiny_path"))
    (picture,) = read_frames(ROOT / "samples/street.jpg")
    masks = []
    for device in ("cpu", "cuda"):
        finder = open_finder(DetectSettings(model, device=device), video=False)
        assert finder.device == device
        # From the third time, each shape has a session of its own.
        for _, regions in finder.find([Frame(picture)] * 4):
            bounds, inside = union(regions)
            masks.append(np.zeros(picture.shape[:2], bool))
            masks[-1][bounds.window] = inside
    # The CPU runs it in int8, so the boxes differ a little.
    assert all((mask & masks[0]).sum() > 0.7 * (mask | masks[0]).sum() for mask in masks)


@pytest.mark.parametrize("hardware", [{"decoder": "nvdec"}, {"encoder": "nvenc"}], ids=str)
def test_a_hardware_codec_gives_the_software_s_picture(hardware, tmp_path):
    clip = write_clip(tmp_path / "clip.mp4", frames=12, size=(320, 240))
    options = {"boxes": write_boxes(tmp_path / "boxes.txt", 12), "cover_only": True}
    try:
        pixveil.protect(clip, tmp_path / "gpu.mp4", **options, **hardware)
    except BackendUnavailable as error:
        if "does not start" not in str(error):
            raise
        pytest.skip(f"needs a GPU: {error}")
    pixveil.protect(clip, tmp_path / "cpu.mp4", **options)
    ours, expected = (np.array(read_frames(tmp_path / name)) for name in ("gpu.mp4", "cpu.mp4"))
    assert np.abs(ours.astype(int) - expected).mean(axis=(1, 2, 3)).max() < 3
