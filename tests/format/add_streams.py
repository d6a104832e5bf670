"""Adds missing vectors of stream mode. Run: PYTHONPATH=tests python -m format.add_streams"""

import hashlib
import json
import os
import tempfile
from pathlib import Path
from unittest import mock

import pixveil
from footage import ffmpeg
from format import independent_stream
from format.surgery import flipped
from pixveil.format import record_body, stream
from pixveil.format.records import Flag
from pixveil.media.containers import nal
from pixveil.media.video.packets import CodedTrack
from pixveil.storage.stream.seal import Sealer
from streams import payloads, rearranged, units
from support import ssh_key

FOLDER = Path(__file__).parent / "stream"
KEY = FOLDER.parent / "vectors/key.txt"
DAMAGED, NEWER = "DamagedFile", "Unsupported"


def edited(number, edit):
    """Changes the list of one picture's NAL units."""

    def choose(found):
        found[number] = b"".join(len(u).to_bytes(4) + u for u in edit(units(found[number])))
        return found

    return choose


def in_envelope(number, edit):
    def rewrap(found):
        data = nal.H264.read_user_data(stream.UUID, found[-2])
        return [*found[:-2], nal.H264.user_data(stream.UUID, edit(data)), found[-1]]

    return edited(number, rewrap)


def changes(foreign):
    """(name, error or the groups that are left, what becomes of the packets)."""
    yield "first-group-cut", [1, 2], lambda p: p[2:]
    yield "cut-inside-a-group", [0, 1], lambda p: p[:3]
    foreign_sei = nal.H264.user_data(b"x" * 16, b"12:00")
    yield "delimiter-and-sei-added", [0, 1, 2], edited(1, lambda u: [b"\x09\xf0", foreign_sei, *u])
    yield "sets-left-to-the-container", [0, 1, 2], edited(0, lambda u: u[2:])

    def halves(found):
        data = nal.H264.read_user_data(stream.UUID, found[0])
        return [*(nal.H264.user_data(stream.UUID, d) for d in (data[:50], data[50:])), found[1]]

    yield "two-sei-units", [0, 1, 2], edited(1, halves)
    yield "starts-inside-a-group", "TruncatedFile", lambda p: p[1:]
    yield "group-missing", DAMAGED, lambda p: p[:2] + p[4:]
    yield "group-repeated", DAMAGED, lambda p: p[:4] + p[2:]
    yield "groups-swapped", DAMAGED, lambda p: p[:2] + p[4:] + p[2:4]
    yield "group-of-another-stream", DAMAGED, lambda p: p[:2] + foreign[2:4] + p[4:]
    yield "end-of-a-group-missing", DAMAGED, lambda p: p[:3] + p[4:]
    yield "picture-repeated", DAMAGED, lambda p: p + p[-1:]
    yield "sei-removed", DAMAGED, edited(5, lambda u: u[-1:])
    yield "slice-changed", DAMAGED, edited(5, lambda u: [u[0], flipped(u[1], 3)])
    yield "slice-added", DAMAGED, edited(5, lambda u: [*u, u[-1]])
    yield "sps-changed", DAMAGED, edited(2, lambda u: [flipped(u[0], 3), *u[1:]])

    def sets_apart(edit):
        """Sends parameter sets in packets of their own, ahead of the second group."""

        def choose(found):
            sps, pps, *rest = units(found[2])
            apart = [[*edit(sps), pps], [sps], rest]
            joined = [b"".join(len(u).to_bytes(4) + u for u in each) for each in apart]
            return [*found[:2], *joined, *found[3:]]

        return choose

    yield "sets-in-packets-of-their-own", [0, 1, 2], sets_apart(lambda sps: [sps])
    yield "sps-changed-and-put-back", DAMAGED, sets_apart(lambda sps: [flipped(sps, 3)])
    yield "sets-after-the-slice", DAMAGED, edited(2, lambda u: [*u[2:], *u[:2]])
    yield "start-code-in-sei", DAMAGED, edited(1, lambda u: [b"\6\5\0\x80\0\0\1" + u[-1], *u])
    yield "sei-stop-bit", DAMAGED, edited(1, lambda u: [u[0][:-1] + b"\x81", u[1]])
    yield "header-changed", DAMAGED, in_envelope(2, lambda data: flipped(data, 120))
    yield "stamp-time-changed", DAMAGED, in_envelope(5, lambda data: flipped(data, 16))
    yield "record-body-changed", DAMAGED, in_envelope(5, lambda data: flipped(data, 130))
    yield "record-mac-changed", DAMAGED, in_envelope(5, lambda data: flipped(data, len(data) - 1))
    yield "byte-after-the-record", DAMAGED, in_envelope(5, lambda data: data + b"\1")


def with_field(extra):
    """Appends bytes to each group's contents, under good MACs."""
    seal = Sealer.seal

    def appending(self, sets, slices, span, fields, flag, **more):
        return seal(self, sets, slices, span, fields + extra * (flag != Flag.MORE), flag, **more)

    return mock.patch.object(Sealer, "seal", appending)


def forgeries():
    yield "ignorable-field", [0, 1, 2], with_field(b"\x7f\0\0\0\1x")
    yield "critical-field", NEWER, with_field(b"\xff\0\0\0\1x")
    yield "field-unfinished", DAMAGED, with_field(b"\x7f\0\0\0\2x")
    yield "kept-9", NEWER, mock.patch.object(stream.Keep, "number", 9)
    described = CodedTrack.to_json
    unknown = lambda track: described(track) | {"codec": "h267"}  # noqa: E731
    yield "codec-unknown", NEWER, mock.patch.object(CodedTrack, "to_json", unknown)
    late = lambda offset, data: record_body.OriginalSlice(offset + 1, data)  # noqa: E731
    yield "offset-wrong", DAMAGED, mock.patch("pixveil.storage.stream.seal.OriginalSlice", late)


def main(scratch):
    os.environ["PIXVEIL_LOG"] = str(scratch / "log")
    FOLDER.mkdir(exist_ok=True)
    listing = FOLDER / "index.json"
    index = json.loads(listing.read_text()) if listing.exists() else {}
    (boxes := scratch / "boxes.txt").write_text("".join(f"{n},1,9,9,8,16\n" for n in range(1, 7)))
    inputs = "-f lavfi -i testsrc2=s=32x32:r=4 -f lavfi -i sine=r=8000 -t 1.5 -b:a 2k -crf 45"
    codings = {
        "h264": "-c:v libx264 -g 2 -bsf:v filter_units=remove_types=6",
        "h265": "-an -c:v libx265 -x265-params keyint=2:info=0:log-level=none",
    }
    for name, coding in codings.items():
        ffmpeg(*inputs.split(), *coding.split(), scratch / f"{name}.mp4")

    def protect(target, source="h264", **options):
        options |= {"mode": "stream", "boxes": boxes, "quality": 20}
        return pixveil.protect(scratch / f"{source}.mp4", target, KEY, **options).target

    def add(name, outcome, write):
        if name not in index:
            write(path := FOLDER / name)
            index[name] = {"error": outcome}
            if not isinstance(outcome, str):
                groups = independent_stream.read(path, KEY.read_text().split()[-1])
                video = b"".join(packet for group in groups for packet in group.video)
                index[name] = {"groups": outcome, "sha256": hashlib.sha256(video).hexdigest()}

    signer = ssh_key(scratch / "signer")
    for name, options in {
        "h264": {},
        "h265": {"source": "h265"},
        "aes-256": {"cipher": "aes-256"},
        "padded": {"pad_to": "40k"},
        "regions": {"keep": "regions"},
        "signed": {"sign": signer.path},
    }.items():
        groups = [0] if name == "regions" else [0, 1, 2]
        add(f"{name}.mp4", groups, lambda path, options=options: protect(path, **options))
    for name, outcome, choose in changes(payloads(protect(scratch / "other.mp4"))):
        base = FOLDER / "h264.mp4"
        add(f"h264--{name}.mp4", outcome, lambda path, c=choose, b=base: rearranged(b, path, c))
    for name, edit in {
        "signature-removed": without_signature,
        "signature-changed": lambda data: flipped(data, len(data) - 40),
    }.items():
        base, choose = FOLDER / "signed.mp4", in_envelope(2, edit)
        write = lambda path, c=choose, b=base: rearranged(b, path, lambda p: c(p)[:3])  # noqa: E731
        add(f"signed--{name}.mp4", "BadSignature", write)
    for name, outcome, patch in forgeries():
        with patch:
            add(f"h264--{name}.mp4", outcome, protect)
    listing.write_text(json.dumps(dict(sorted(index.items())), indent=1) + "\n")


def without_signature(data):
    envelope = stream.Envelope.parse(data)
    return bytes(envelope._replace(record=envelope.record[:-133] + b"\0\0" + envelope.record[-32:]))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
