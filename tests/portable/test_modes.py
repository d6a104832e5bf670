"""The main job, with nothing but the wheel and pytest."""

import pixveil
from footage import read_frames, same_frames
from portable import exchange


def test_every_mode_comes_back_exactly(small, tmp_path):
    exchange.protect(tmp_path, small.clip, "--boxes", small.clip_boxes)
    exchange.reveal(tmp_path)


def test_a_file_is_granted_and_rekeyed_in_place(small, key, other_key, tmp_path):
    pixveil.protect(small.clip, path := tmp_path / "p.mkv", key.public, boxes=small.clip_boxes)
    pixveil.grant(path, other_key.public, identity=key.path)
    pixveil.rekey(path, None, key.public, other_key.path)
    assert list(tmp_path.iterdir()) == [path]
    pixveil.reveal(path, back := tmp_path / "back.mkv", key.path)
    assert same_frames(read_frames(back), read_frames(small.clip))
