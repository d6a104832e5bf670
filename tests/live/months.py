"""Months of a camera in seconds: real recordings, whose segments are named a day apart."""

import shutil
from datetime import UTC, datetime, timedelta
from itertools import count
from unittest import mock

from cameras import finished
from live.recorders import record
from pixveil.live import retention
from pixveil.storage.sealed import segment_names
from pixveil.system.clock import LiveClock

DAY = timedelta(days=1)
FIRST_DAY = datetime(2025, 1, 1, tzinfo=UTC)


def day(number):
    return FIRST_DAY + number * DAY


def record_days(clip, folder, key, runs, first=0, step=DAY, **options):
    """A segment each `step` from day `first` on. Each run has more than its number in `runs`."""
    times, stem_for = (day(first) + number * step for number in count()), segment_names.stem_for
    with mock.patch.object(
        segment_names,
        "stem_for",
        lambda _, *place: stem_for(next(times).timestamp() * 1e6, *place),
    ):
        for segments in runs:
            record(clip, folder, key, segments, **options)
    return finished(folder)


def days_in(folder):
    return [(datetime.fromisoformat(path.name[:16]) - FIRST_DAY).days for path in finished(folder)]


class Calendar(LiveClock):
    """`today` is the true day. The machine's date is `error` ahead of it."""

    def __init__(self, today=0.0):
        self.today, self.error = today, timedelta()

    def monotonic(self):
        return self.today * DAY.total_seconds()

    def unix_us(self):
        return round((day(self.today) + self.error).timestamp() * 1e6)


class Camera:
    """Puts recorded segments into `folder`, as if each were recorded on its day."""

    def __init__(self, recorded, folder, policy):
        self.recorded, self.folder, self.policy = recorded, folder, policy
        self.clock, self.following = Calendar(), []
        folder.mkdir(parents=True)

    def record(self, days):
        for number in days:
            shutil.copy(self.recorded[number], self.folder)
            self.following = self.recorded[number + 1 : number + 2]

    def run(self, number):
        """The days of one run of the recorder."""
        tags = [path.name[17:23] for path in self.recorded]
        return [at for at, tag in enumerate(tags) if tag == list(dict.fromkeys(tags))[number]]

    def prune(self):
        return retention.prune({self.folder: self.policy}, self.clock)

    def live(self, days):
        """Each day's segment appears, and retention runs at noon."""
        for number in days:
            self.record([number])
            self.clock.today = number + 0.5
            assert not self.prune().problems
