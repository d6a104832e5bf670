"""Runs the recorder inside the test's process, on a clock that the test drives."""

import io
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import av
import cv2

from cameras import contents, finished, http_camera, packets, wait_for_segments
from footage import SIZE, scene
from pixveil.batch.verify import verify_folder
from pixveil.errors import PixveilError
from pixveil.format import wire
from pixveil.format.filekey import FileKey
from pixveil.format.records import RecordWriter
from pixveil.frame import Region
from pixveil.jobs.options import Options
from pixveil.jobs.verify import Verifier
from pixveil.keys import identities as keys
from pixveil.live.recorder import Recorder, Settings
from pixveil.media.camera.address import Address
from pixveil.media.camera.read import SCHEMES
from pixveil.media.camera.timestamps import CATCH_UP
from pixveil.media.containers import mp4
from pixveil.storage.header import ProtectedFile
from pixveil.storage.modes import reader_for
from waiting import ManualClock

FRAME_RATE = 10  # of every clip that these tests record
PERSON = Region(16, 16, 64, 48, track=1)
MOTION_JPEG = "multipart/x-mixed-replace;boundary=frame"


class Finder:
    """Finds one person. `before` is called with each frame first."""

    model, device = "stub", "cpu"

    def __init__(self, before=lambda frame: None):
        self.before = before

    def find(self, frames):
        for frame in frames:
            self.before(frame)
            yield frame, [PERSON]


@contextmanager
def running(
    url,
    folder,
    key,
    finder=None,
    *,
    clock=None,
    segment=1,
    timeout=120,
    sign=None,
    mode=None,
    **settings,
):
    """Records for the length of the block, and gives the future of `Recorder.run`.

    A `clock` moves only as the test moves it. With none, time passes only when a segment is
    finished, up to when the next one's first frame is due: no frame is ever late, and the
    recorder works as fast as the machine allows.
    """
    own_clock = ManualClock()
    settings = Settings(Address(url, SCHEMES, "NO_SUCH"), folder, segment, timeout, **settings)
    recorder = Recorder(
        settings,
        Options.parse(mode=mode, sign=sign),
        [key.public],
        finder,
        on_segment=lambda path, counts: own_clock.advance(CATCH_UP * counts.frames / FRAME_RATE),
        clock=clock or own_clock,
    )
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(recorder.run)
        try:
            yield run
        finally:
            recorder.stop()
            run.result()


def record(clip, folder, key, segments=1, finder=None, sign=None, mode=None):
    """One more run into `folder`. Returns its segments, of which there are more than `segments`."""
    earlier = finished(folder)
    with (
        http_camera(lambda: [clip.read_bytes()]) as url,
        running(url, folder, key, finder, sign=sign, mode=mode),
    ):
        wait_for_segments(folder, len(earlier) + segments)
    return [path for path in finished(folder) if path not in earlier]


def faults(folder, key, **allowed):
    findings = verify_folder(folder, Verifier(key.path), **allowed)
    return [finding.error for finding in findings if finding.error]


def forge(path, key):
    """The same segment under a new file key: in its place, and with as many records."""
    protected = ProtectedFile(path)
    old = FileKey.unlock(protected.header, keys.load_identities(key.path), "auto")
    new = FileKey.generate(replace(old.core, file_id=os.urandom(16)))
    header, writer = new.header([key.public]).as_item(), RecordWriter(new)
    records, file = reader_for(path, old).records(), io.BytesIO(path.read_bytes())
    boxes = []
    for part in mp4.parts(file):
        data = part.read(file)
        if not part.public and data.startswith(wire.RECORD):
            found = next(records).record
            boxes.append(mp4.wrap(writer.seal_body(bytearray(found.body), found.flag)))
        else:
            boxes.append(data if part.public else mp4.wrap(header))
    records.close()
    path.write_bytes(b"".join(boxes))


def frames_on_disk(folder, key):
    """How many frames of the original a crash at this moment would leave."""
    try:
        originals = [contents(path, key).original for path in folder.glob("*.mp4")]
        return sum(len(packets(io.BytesIO(original))) for original in originals)
    except (PixveilError, av.FFmpegError, IndexError):  # A file was caught as it began or ended.
        return 0


def jpegs(sizes=(SIZE,) * 40):
    for index, size in enumerate(sizes):
        data = cv2.imencode(".jpg", scene(index, size))[1].tobytes()
        head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(data)}\r\n\r\n"
        yield head.encode() + data + b"\r\n"
