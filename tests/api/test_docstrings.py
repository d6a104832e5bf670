"""Every public name explains its arguments, and its example runs."""

import doctest
import inspect
import shutil

import pytest

import pixveil

CALLED = ["grant", "inspect", "keygen", "protect", "rekey", "reveal", "verify", "Reader", "Writer"]


@pytest.mark.parametrize("name", [*CALLED, "Region"])
def test_the_example_runs(name, small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(small.clip, "street.mp4")
    shutil.copy(small.clip_boxes, "boxes.txt")
    public_key = pixveil.keygen("key.txt")
    pixveil.protect("street.mp4", "protected.mkv", public_key, boxes="boxes.txt")
    names = {"pixveil": pixveil, "public_key": public_key}
    text = inspect.getdoc(getattr(pixveil, name))
    example = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert result.attempted and not result.failed


@pytest.mark.parametrize("name", CALLED)
def test_every_argument_is_explained(name):
    public = getattr(pixveil, name)
    for argument in inspect.signature(public).parameters:
        assert f"\n    {argument}: " in inspect.getdoc(public)
