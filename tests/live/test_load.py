"""A detector that is slow for a moment costs nothing. A slower one lowers the public rate."""

import threading
from itertools import pairwise

from cameras import contents, finished
from live.recorders import PERSON, Finder, faults, running
from waiting import wait_until


def public_frames(folder, key):
    assert not faults(folder, key)
    return [contents(path, key).frames for path in finished(folder)]


def test_a_long_first_scan_drops_no_frame(burst, clock, key, tmp_path):
    seen = []

    def search(frame):
        if not seen:
            wait_until(clock.next_wake_up)  # The next two seconds have arrived.
            clock.advance(1.4)
        seen.append(frame.index)

    with running(burst, tmp_path, key, Finder(search), clock=clock, segment=300):
        wait_until(lambda: len(seen) > 25)
    (frames,) = public_frames(tmp_path, key)
    assert [frame.index for frame in frames[:25]] == list(range(25))


def test_overload_lowers_the_public_rate_and_says_so(burst, clock, key, tmp_path, caplog):
    """The first scan is so long that skipping all of it would make the detector start afresh."""

    def search(frame):
        if clock.monotonic() < 30:
            wait_until(clock.next_wake_up)
            clock.advance(0.4 if frame.index else 3)

    with running(burst, tmp_path, key, Finder(search), clock=clock, segment=300):
        wait_until(lambda: clock.monotonic() >= 30 and "public video dropped" in caplog.text)
    (frames,) = public_frames(tmp_path, key)
    steps = [later.pts - earlier.pts for earlier, later in pairwise(frames[:60])]
    assert max(steps) <= 1100 and 400 <= steps[-1] <= 600
    assert all(frame.regions == [PERSON] for frame in frames)


def test_a_segment_does_not_end_while_its_public_frames_are_late(burst, clock, key, tmp_path):
    released = threading.Event()
    finder = Finder(lambda frame: released.wait())
    with running(burst, tmp_path, key, finder, clock=clock, segment=20):
        try:
            clock.skip_sleeps_until(lambda: finished(tmp_path))
        finally:
            released.set()
    counts = [e for e in contents(finished(tmp_path)[0], key).events if e["event"] == "frames"]
    assert counts[0]["frames"] == 220  # It waited for a tenth of its length, and no more.
