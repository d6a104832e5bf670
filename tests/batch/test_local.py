"""How many worker processes a batch starts on this machine."""

import os
import shutil

import psutil
import pytest

from pixveil import detect
from pixveil.batch.recipe import Recipe
from pixveil.batch.run import BatchRun
from pixveil.jobs.options import Options


class Counted(Exception):
    """Ends the batch once its workers are counted."""


@pytest.fixture
def workers(small, key, tmp_path_factory, monkeypatch):
    """Counts the processes that are at work when a batch's first file is done."""

    def count(*, cores, photos=0, videos=0, jobs=None):
        monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(cores)), raising=False)
        source = tmp_path_factory.mktemp("in")
        for number, path in enumerate([small.picture] * photos + [small.clip] * videos):
            shutil.copy(path, source / f"{number}{path.suffix}")
        recipe = Recipe.of(Options.parse(mode="frames"), detect.DetectSettings(), key.public)
        others = set(psutil.Process().children())

        def on_item(item):
            assert item.status == "protected"
            raise Counted(len(set(psutil.Process().children()) - others))

        with pytest.raises(Counted) as counted:
            BatchRun([source], tmp_path_factory.mktemp("out"), recipe).run(
                jobs=jobs, on_item=on_item
            )
        return counted.value.args[0]

    return count


def test_only_many_photos_get_a_worker_on_every_core(workers):
    assert workers(cores=2, photos=3) == 1
    assert workers(cores=2, photos=40) == 2


def test_with_a_video_each_worker_gets_two_cores(workers):
    assert workers(cores=4, photos=40, videos=1) == 2
    assert workers(cores=1, videos=2) == 1


def test_a_large_machine_is_not_filled_with_models(workers):
    assert workers(cores=64, photos=100) == 8


def test_jobs_overrides_the_default_but_starts_no_idle_worker(workers):
    assert workers(cores=1, photos=2, jobs=5) == 2
