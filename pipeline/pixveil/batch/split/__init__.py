"""One long video, searched in pieces by several workers, and written by one."""

from functools import partial

from pixveil.detect import DetectSettings, Split
from pixveil.errors import UsageError


def splitter(settings: DetectSettings, jobs: int | None, scheduler: str | None) -> Split | None:
    """None if one process is to do it all."""
    if jobs is not None and jobs < 1:
        raise UsageError("jobs must be 1 or more")
    if not scheduler and (jobs or 1) == 1:
        return None
    from pixveil.batch.split.finder import SplitFinder

    return partial(SplitFinder, settings=settings, jobs=jobs, scheduler=scheduler)
