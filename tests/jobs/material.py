"""Protected files for the tests of grant and rekey."""

import io
import json
import shutil
from itertools import pairwise

import av

from format.surgery import CARRIERS
from pixveil.format import wire
from pixveil.format.filekey import FileKey
from pixveil.format.header import NO_DIGEST, Core, Mode
from pixveil.format.records import Flag
from pixveil.format.sealed import SealedRecordWriter
from pixveil.frame import Layout
from pixveil.keys import identities as keys
from pixveil.media.containers import mp4
from pixveil.storage.header import ProtectedFile
from pixveil.storage.unlock import unlock
from support import ROOT

VECTORS = ROOT / "tests" / "format" / "vectors"
KEY = VECTORS / "key.txt"
INDEX = json.loads((VECTORS / "index.json").read_text())
WHOLE = [name for name in INDEX if "sha256" in INDEX[name]]
FAULTY = [name for name in INDEX if "error" in INDEX[name]]


def vector(name, folder):
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(VECTORS / name, folder / name)
    return folder / name


def dissect(path):
    """What anyone sees of a file, and its (tag, body) items."""
    if path.suffix == ".mkv":
        with av.open(path) as container:
            public = [dict(container.metadata), [dict(s.metadata) for s in container.streams]]
            packets = [packet for packet in container.demux() if packet.size]
            public += [(p.stream.index, p.pts, p.is_keyframe, bytes(p)) for p in packets]
            additions = [p.get_sidedata("matroska_block_additional") for p in packets]
            envelope = b"".join(bytes(addition)[8:] for addition in additions if addition)
    else:
        file = io.BytesIO(path.read_bytes())
        parts = [(part.public, part.read(file)) for part in CARRIERS[path.suffix][0].parts(file)]
        public = [data for shown, data in parts if shown]
        envelope = b"".join(data for shown, data in parts if not shown)
    return public, list(wire.items(envelope))


def records_of(path, identity):
    return [each.record for each in unlock(path, keys.load_identities(identity)).records()]


def write_recording(folder, fragmented, recipient, count=3):
    """Chained segments, each with records between the fragments of the MP4 `fragmented`."""
    folder.mkdir(parents=True)
    data = fragmented.read_bytes()
    file = io.BytesIO(mp4.marked(data[:256]) + data[256:])
    boxes = [part.read(file) for part in mp4.parts(file)]
    previous, paths = NO_DIGEST, []
    for number in range(count):
        place = {"stream_id": b"s" * 16, "segment": number, "previous_segment": previous}
        key = FileKey.generate(Core(Mode.SEALED, "pipo-128", Layout.BGR8, True, 96, 64, **place))
        paths.append(folder / f"{count - number}.mp4")  # The names sort against the chain.
        with paths[-1].open("wb") as out:
            out.writelines(boxes[:2])
            writer = SealedRecordWriter(
                key, key.header([recipient]), {}, lambda item, out=out: out.write(mp4.wrap(item))
            )
            writer.public.update(b"".join(boxes[:2]))
            writer.add_original(b"segment %d" % number)
            writer.checkpoint()
            for box in boxes[2:]:
                out.write(box)
                writer.public.update(box)
                if box[4:8] == b"mdat":
                    writer.checkpoint()
            previous = writer.finish(Flag.ENDED if number == count - 1 else Flag.CONTINUES)
    return paths


def links(paths, identity):
    """Whether each segment follows on from the one before."""
    return [
        ProtectedFile(later).header.core.previous_segment
        == records_of(earlier, identity)[-1].digest
        for earlier, later in pairwise(paths)
    ]
