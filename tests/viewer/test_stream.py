"""The viewer takes a recorder's folder as it is."""

import json

import cv2
import numpy as np

from streams import copy, decoded, protect, write_source
from viewer.client import ask
from waiting import wait_until


def test_a_recorders_pieces_are_shown_from_any_time(serve, key, tmp_path):
    source, folder = write_source(tmp_path / "source.mp4"), tmp_path / "recorded"
    folder.mkdir()
    for name, keep in (("a", "original"), ("b", "regions")):
        whole = protect(source, tmp_path / f"{name}.mp4", key, keep=keep).target
        copy(whole, folder / f"{name}.ts", before=("-ss", 2))
    url = serve(folder).url
    for number, cautions in enumerate((0, 1)):
        for tenths in (25, 3, 14):
            shown = ask(url, f"files/{number}/frame?show=all&time={100_000 * tenths}").body
            shown = shown[4 + int.from_bytes(shown[:4]) :]
            pixels = cv2.imdecode(np.frombuffer(shown, np.uint8), cv2.IMREAD_COLOR).astype(int)
            errors = [abs(pixels - frame).mean() for frame in decoded(source)]
            assert np.argmin(errors) == 20 + tenths

        def surveyed(number=number):
            survey = json.loads(ask(url, f"files/{number}/survey").body)
            return survey["done"] and survey

        survey = wait_until(surveyed)
        assert (survey["damage"], survey["frames"], len(survey["tracks"])) == (None, 30, 2)
        assert len(survey["cautions"]) == cautions
