"""Adds to evidence/ whichever files are missing. It never rewrites one: users hold their like.

Run as `PYTHONPATH=tests python -m format.add_evidence`. Needs ffmpeg.
"""

import hashlib
import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import cv2

import pixveil
from footage import ffmpeg
from format.add_vectors import samples
from format.independent_reader import check_signed
from format.surgery import checksummed, flipped, with_blocks, with_items
from live.recorders import record
from pixveil.format import wire
from pixveil.format.header import Header, Slot
from pixveil.jobs.approval import Request, approve
from pixveil.keys import identities as keys
from pixveil.keys.signing import Signer
from pixveil.media.containers import png
from pixveil.storage.header import ProtectedFile

FOLDER = Path(__file__).parent / "evidence"
A, B, C = (FOLDER / f"{name}.txt" for name in "abc")
SIGNER, STRANGER = (Signer(bytes([n]) * 32, Path("none")) for n in (1, 2))
FAULTY_BASES = ["signed-regions.png", "signed-regions.mkv", "signed-sealed.mp4"]
DAMAGED, SIGNATURE, CUT, NEWER = "DamagedFile", "BadSignature", "TruncatedFile", "Unsupported"
FIELD = -32 - 99  # where a signed record's signature field starts


def whole_files(folder):
    """Yields (path, the bytes that it hides, the keys that open it)."""
    boxes, picture, raw = folder / "boxes.txt", folder / "in.png", folder / "in.raw"
    boxes.write_text("1,1,1,1,8,6\n3,1,1,1,8,6\n")
    cv2.imwrite(picture, samples("bgr8"))
    raw.write_bytes(b"".join(samples("bgr8", n).tobytes() for n in range(4)))
    given = "-f", "rawvideo", "-pix_fmt", "bgr24", "-s", "12x8", "-r", 2, "-i", raw
    tone = "-f", "lavfi", "-i", "sine=d=0.1:r=8000", "-c:a", "aac"
    ffmpeg(*given, "-c:v", "rawvideo", video := folder / "in.nut")
    ffmpeg(*given, *tone, "-c:v", "rawvideo", sound := folder / "sound.nut")

    def protected(name, source, mode, recipients=(A,), **options):
        pixveil.protect(source, folder / name, recipients, mode=mode, boxes=boxes, **options)
        frames = samples("bgr8").tobytes() if source == picture else raw.read_bytes()
        return folder / name, source.read_bytes() if mode == "sealed" else frames

    for name in ("regions.png", "regions.mkv", "frames.mkv", "sealed.jpg", "sealed.mp4"):
        source = video if name.endswith((".mkv", ".mp4")) else picture
        yield *protected(f"signed-{name}", source, name.split(".")[0], sign=SIGNER), [A]
    yield *protected("signed-sound.mkv", sound, "regions", sign=SIGNER, keep_sound=True), [A]
    path, hidden = protected("signed-granted.png", picture, "sealed", sign=SIGNER)
    pixveil.grant(path, B, A)
    yield path, hidden, [B]
    for name, signer in (("signed-rekeyed.png", SIGNER), ("rekeyed.png", None)):
        pixveil.rekey(path, folder / name, C, A, sign=signer)
        yield folder / name, hidden, [C]
    yield *protected("foreign.png", picture, "regions", sign=STRANGER), [A]
    yield *protected("quorum-2-of-3.png", picture, "regions", [A, B, C], quorum=2), [C, A]
    holders = [A, pixveil.keygen(folder / "fourth.txt"), B, C]
    options = {"quorum": 3, "sign": SIGNER}
    yield *protected("signed-quorum-3-of-4.png", picture, "frames", holders, **options), [A, B, C]

    camera = "-f lavfi -i testsrc2=s=48x32:r=10:d=60 -c:v libx264 -g 10 -crf 45"
    ffmpeg(*camera.split(), folder / "camera.mkv")
    holder = SimpleNamespace(public=keys.load_recipients(A)[0])
    segment = record(folder / "camera.mkv", folder / "door", holder, sign=SIGNER)[0]
    original = pixveil.reveal(segment, folder / "original.mkv", A).target.read_bytes()
    yield shutil.copy(segment, folder / "signed-segment.mp4"), original, [A]


def variants(path):
    """Yields (name of the change, a key holder's error, a stranger's, bytes) for a signed file."""
    data, suffix = path.read_bytes(), path.suffix

    def on(tag, edit, which):
        def apply(items):
            for item in [item for item in items if item[0] == tag][which]:
                item[1] = edit(item[1])

        return with_items(data, suffix, apply)

    def last(edit):
        return on(wire.RECORD, edit, slice(-1, None))

    def header(edit):
        return on(wire.HEADER, lambda h: bytes(edit(Header.parse(h))), slice(None))

    def stripped(body):
        return body[: FIELD - 2] + bytes(2) + body[-32:]

    for name, at in {"scheme": 0, "covered-slots": 2, "transcript": 9, "signature": 60}.items():
        yield name, SIGNATURE, SIGNATURE, last(lambda r, at=at: flipped(r, FIELD + at, 1))
    yield "last-signature-stripped", SIGNATURE, SIGNATURE, last(stripped)
    yield "record-mac", DAMAGED, SIGNATURE, last(lambda r: flipped(r, -1))
    yield "record-body", DAMAGED, SIGNATURE, last(lambda r: flipped(r, 60))
    other = header(lambda h: replace(h, core=replace(h.core, signer=STRANGER.public)))
    yield "signer-replaced", DAMAGED, SIGNATURE, other
    unsigned = header(lambda h: replace(h, core=replace(h.core, signer=b"")))
    yield "made-format-1", DAMAGED, SIGNATURE, unsigned
    unknown = header(lambda h: replace(h, core=replace(h.core, signer=b"\0\0\0\7ssh-new")))
    yield "unknown-key-type", NEWER, NEWER, unknown
    noted = header(lambda h: replace(h, slots=(Slot(3, b"{}"), *h.slots)))
    yield "notes-added", DAMAGED, SIGNATURE, noted
    later = on(wire.HEADER, lambda h: checksummed(h, lambda b: b[:9] + b"\3" + b[10:]), slice(None))
    yield "version-3", NEWER, NEWER, later
    if suffix == ".png":
        at, chunk = data.index(b"IDAT") - 4, png.chunk(b"tEXt", b"Title\0Forged")
        yield "chunk-added", DAMAGED, SIGNATURE, data[:at] + chunk + data[at:]
    if suffix == ".mp4":
        yield "public-changed", DAMAGED, SIGNATURE, flipped(data, data.index(b"pxvH") - 45)
        early = on(wire.RECORD, lambda r: flipped(r, -1), slice(1))
        yield "first-mac", DAMAGED, SIGNATURE, early
    if suffix == ".mkv":
        first = on(wire.RECORD, stripped, slice(1))
        yield "first-signature-stripped", SIGNATURE, SIGNATURE, first
        yield "last-frame-dropped", CUT, CUT, with_blocks(data, list.pop)
        yield "time-changed", DAMAGED, SIGNATURE, with_blocks(data, lambda b: b[1].update(ms=501))


def quorum_variants(path):
    """Yields (name of the change, error, bytes), for the keys a and c."""
    theirs = ProtectedFile(FOLDER / "signed-quorum-3-of-4.png").header.slots

    def slots(edit):
        def apply(items):
            header = Header.parse(items[0][1])
            items[0][1] = bytes(replace(header, slots=edit(header.slots)))

        return with_items(path.read_bytes(), ".png", apply)

    yield "slot-repeated", "WrongKey", slots(lambda s: (s[0], s[0], s[1]))
    yield "holder-changed", DAMAGED, slots(lambda s: (Slot(2, flipped(s[0].body, 10)), *s[1:]))
    yield "slots-of-another-file", DAMAGED, slots(lambda s: theirs)


def main():
    FOLDER.mkdir(exist_ok=True)
    for path in (A, B, C):
        if not path.exists():
            pixveil.keygen(path)
    (FOLDER / "signer.pub").write_text(f"{SIGNER} vectors\n")
    index = FOLDER / "index.json"
    expected = json.loads(index.read_text()) if index.exists() else {}

    def add(name, data, holders, **result):
        if name not in expected:
            (FOLDER / name).write_bytes(data)
            expected[name] = {"keys": [holder.name for holder in holders], **result}

    with tempfile.TemporaryDirectory() as folder:
        for path, hidden, holders in whole_files(Path(folder)):
            data, result = path.read_bytes(), {"stranger_error": SIGNATURE}
            if path.name.startswith("signed"):
                result = {"signed": check_signed(data, SIGNER.public).decode()}
            add(path.name, data, holders, sha256=hashlib.sha256(hidden).hexdigest(), **result)
    for base in FAULTY_BASES:
        stem, suffix = base.split(".")
        for change, error, theirs, data in variants(FOLDER / base):
            add(f"{stem}--{change}.{suffix}", data, [A], error=error, stranger_error=theirs)
    shared = FOLDER / "quorum-2-of-3.png"
    for change, error, data in quorum_variants(shared):
        add(f"{shared.stem}--{change}.png", data, [A, C], error=error, stranger_error=SIGNATURE)
    if not (FOLDER / "request.json").exists():
        Request.of([shared], A, "a test").write(FOLDER / "request.json")
        asked = Request.read(FOLDER / "request.json")
        approve(asked, FOLDER / "approval.json", keys.load_identities(B))
    rows = (f"  {json.dumps(name)}: {json.dumps(expected[name])}" for name in sorted(expected))
    index.write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    main()
