import pytest

from pixveil.batch.local import default_jobs


@pytest.mark.parametrize(
    ("cores", "photos", "videos", "jobs"),
    [
        (1, 100, 0, 1),
        (2, 3, 0, 1),
        (2, 100, 0, 2),
        (2, 100, 1, 1),
        (8, 0, 50, 4),
        (8, 48, 0, 6),
        (64, 1000, 0, 8),
    ],
)
def test_only_many_photos_get_a_worker_on_every_core(cores, photos, videos, jobs):
    assert default_jobs(cores, photos, videos) == jobs
