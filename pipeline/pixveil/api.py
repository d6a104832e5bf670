"""What `import pixveil` offers. The docstrings are the manual's reference, and tests run them."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pixveil.batch.split import splitter
from pixveil.detect import DetectSettings
from pixveil.errors import UsageError
from pixveil.jobs import inspect as inspecting
from pixveil.jobs import reveal as revealing
from pixveil.jobs import statements
from pixveil.jobs import verify as verifying
from pixveil.jobs.disclose import PointLike, Selection, Time
from pixveil.jobs.options import Options
from pixveil.jobs.protect import Protector
from pixveil.jobs.summary import Summary
from pixveil.keys.identities import KeySources
from pixveil.keys.signing import AllowedSources, SignerSource, load_signer
from pixveil.system.threads import Progress, no_progress

StrPath = str | os.PathLike[str]


def protect(
    source: StrPath,
    target: StrPath | None = None,
    recipients: KeySources | None = None,
    *,
    mode: str | None = None,
    model: StrPath | Iterable[StrPath] | None = None,
    classes: str | Iterable[str] = "person",
    boxes: StrPath | None = None,
    add_boxes: StrPath | None = None,
    regions: StrPath | None = None,
    preset: str = "balanced",
    device: str = "auto",
    view: str = "auto",
    zones: StrPath | None = None,
    cipher: str = "pipo-128",
    backend: str = "auto",
    decoder: str | None = None,
    encoder: str | None = None,
    cover: str | None = None,
    quality: int | None = None,
    cover_only: bool = False,
    keep: str | None = None,
    codec: str | None = None,
    pad_to: str | int | None = None,
    keep_sound: bool = False,
    keep_metadata: str | Iterable[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    quorum: int | None = None,
    sign: StrPath | None = None,
    force: bool = False,
    progress: Progress = no_progress,
) -> Summary:
    """Hides the people in a picture or video, so that only `recipients` can get them back.

    On any error, nothing is written.

    Args:
        source: The picture or video. It is never changed.
        target: A `.mkv` or `.png`; or a `.mp4` or `.jpg`, which selects sealed mode. None writes
            `NAME.protected.mkv` or the like beside the source.
        recipients: Who can reveal it: public keys, or files of them. None is your own key, which
            is made on first use.
        mode: `regions` turns people into noise, and `frames` everything. `sealed` writes a covered
            file that plays anywhere, with the original inside. `stream` writes such a video, whose
            original outlasts remuxing and cutting.
        model: The detector, by name or path, or a list of them, which are all used.
        classes: What to hide, such as `["person", "car"]`.
        boxes: A MOTChallenge file that replaces the detector.
        add_boxes: A MOTChallenge file of boxes to hide as well as what is found.
        regions: A regions document, from `pixveil detect`, that replaces the detector.
        preset: `fast`, `balanced` or `thorough`.
        device: Where the detector runs: `auto`, `cpu` or `cuda`.
        view: How the camera is mounted: `auto`, `upright`, `left` or `right` (where heads point),
            `upside-down`, or `fisheye` (on a ceiling). The output is never turned.
        zones: A file of areas that are always, or never, hidden.
        cipher: The block cipher.
        backend: What runs it: `auto`, `portable`, `avx2`, `avx512`, `neon` or `cuda`.
        decoder: In sealed mode, hardware that decodes video: `nvdec`, `vaapi` or `videotoolbox`.
        encoder: Likewise, hardware that encodes it: `nvenc`, `vaapi` or `videotoolbox`.
        cover: In sealed and stream mode: `fill`, the default; or `blur` or `mosaic`, which can be
            partly undone.
        quality: That of a covered public picture, from 1 to 100. The default is 80, or 74 for a
            stream that keeps its original.
        cover_only: Write a covered copy with no original inside. It cannot be revealed.
        keep: In stream mode: `original`, the default; or `regions`, a lossy picture of the hidden
            parts alone.
        codec: In stream mode, that of the public video: `h264` or `h265`. The default is `h265`
            for an H.265 source.
        pad_to: In stream mode, the constant bitrate of the encrypted part, such as `2M`.
        keep_sound: Leave the sound public.
        keep_metadata: Fields to leave public, such as `creation_time` or `GPS`.
        jobs: Search a long video in pieces, this many at once, each in a process of its own.
        scheduler: The address of a Dask cluster that searches the pieces.
        quorum: How many of the recipients it takes to open it. By default, any one.
        sign: An OpenSSH Ed25519 private key to sign it with.
        force: Replace `target` if it exists.
        progress: Called with the frames done, and the total or None.

    Returns:
        What was done. Read its `warnings` before you share the output.

    Examples:
        >>> summary = pixveil.protect("street.mp4", "sealed.mp4", [public_key], boxes="boxes.txt")
        >>> summary.mode, summary.frames, summary.people, summary.warnings
        ('sealed', 25, 2, [])
    """
    options = Options.parse(
        mode=mode,
        cipher=cipher,
        backend=backend,
        decoder=decoder,
        encoder=encoder,
        cover=cover,
        quality=quality,
        cover_only=cover_only,
        keep=keep,
        codec=codec,
        pad_to=pad_to,
        keep_sound=keep_sound,
        keep_metadata=keep_metadata,
        quorum=quorum,
        sign=sign,
    )
    detection = DetectSettings.parse(
        model=model,
        classes=classes,
        boxes=boxes,
        add_boxes=add_boxes,
        regions=regions,
        preset=preset,
        device=device,
        view=view,
        zones=zones,
    )
    return Protector(options, detection, recipients, splitter(detection, jobs, scheduler)).protect(
        Path(source), None if target is None else Path(target), force=force, progress=progress
    )


def reveal(
    source: StrPath,
    target: StrPath,
    identity: KeySources | None = None,
    *,
    tracks: int | Iterable[int] | None = None,
    person: PointLike | list[PointLike] | None = None,
    model: StrPath | None = None,
    regions: StrPath | None = None,
    start: Time | None = None,
    end: Time | None = None,
    sound: bool | None = None,
    check: bool | None = None,
    audit_model: StrPath | None = None,
    reason: str | None = None,
    statement: bool = False,
    sign: SignerSource | None = None,
    backend: str = "auto",
    salvage: bool = False,
    force: bool = False,
    progress: Progress = no_progress,
) -> Summary:
    """Verifies a protected file, and writes what it hides. The disclosure log notes it.

    Args:
        source: The protected file.
        target: Exact: `.mkv`, `.mov` or `.png`. Lossy: `.mp4` or `.jpg`. A sealed file gives its
            original under any name.
        identity: A secret key, a key file, or several. None is your own key.
        tracks: Show only these people, and cover all others. `inspect` lists them.
        person: Show only the person at this point, through the whole clip: `"SECONDS:X,Y"` or
            `(seconds, x, y)`, or a list of them. Doubtful moments are in the summary's `warnings`.
        model: The detector that tells people apart for `person`. By default it is the one that
            protected the file, or another that is at hand.
        regions: A regions document, which then says who is where. It shows the people whom it
            marks as disclosed, or else those whom `person` points at or `tracks` has the ids of.
        start: With some people only, where to begin: seconds, or text such as `1:30`.
        end: Likewise, where to stop.
        sound: Likewise, whether to keep the sound, but for the spans that `regions` mutes. By
            default it is kept only with `regions`.
        check: Likewise, whether to audit the output, cover whoever else shows in it, and write
            `target`.report.txt. By default it is done with `person`, `regions` or `audit_model`.
        audit_model: The detector for that audit. By default it is as for `model`.
        reason: Why you are looking, for the disclosure log.
        statement: Also write `target`.statement, with the output's SHA-256 and the source's digest.
        sign: An OpenSSH Ed25519 private key to sign that statement with. It implies `statement`.
        backend: What runs the cipher.
        salvage: Write what is intact in a damaged file, and report the rest in the summary's
            `damage` and `gaps`.
        force: Replace `target` if it exists.
        progress: Called with the work done, and the total or None.

    Raises:
        WrongKey: No given identity opens the file. Nothing is written.
        DamagedFile: It was altered or cut short. Nothing is written.

    Examples:
        >>> pixveil.reveal("protected.mkv", "everyone.mkv", identity="key.txt").frames
        25
        >>> pixveil.reveal("protected.mkv", "one.mkv", "key.txt", tracks=[2], end=1.0).frames
        10
    """
    selection = None
    if tracks is not None or regions is not None or person is not None:
        document = None if regions is None else Path(regions)
        chosen = () if tracks is None else tracks
        points = [] if person is None else person if isinstance(person, list) else [person]
        detector = None if model is None else os.fspath(model)
        selection = Selection.of(
            chosen, start, end, regions=document, sound=sound, points=points, model=detector
        )
    elif model is not None:
        raise UsageError("a model is only needed to find a person", "point at one with --person")
    elif start is not None or end is not None:
        raise UsageError(
            "a time range needs a track",
            "choose one with --track. For everybody in a span of a stream, pixveil trim it first",
        )
    elif sound is False:
        raise UsageError("a whole file is revealed with its sound", "choose somebody with --track")
    elif check or audit_model:
        raise UsageError("a whole file shows everybody", "choose somebody with --person")
    handover = None
    if check or (check is None and (person or regions or audit_model)):
        from pixveil.review.handover import Handover  # It imports ONNX Runtime.

        auditing = None if audit_model is None else os.fspath(audit_model)
        handover = Handover(Path(target), auditing, force=force)
    signer = load_signer(sign)
    if statement or signer:
        inputs = [Path(source), *([signer.path] if signer else [])]
        statements.check_export_names(Path(target), force, inputs)
    summary = revealing.reveal(
        Path(source),
        Path(target),
        identity,
        selection=selection,
        check=handover,
        reason=reason,
        backend=backend,
        force=force,
        salvaging=salvage,
        progress=progress,
    )
    if handover:
        handover.write_report(summary, reason)
    if statement or signer:
        shown = selection.detail if selection else {}
        if selection and selection.tracks:
            shown = {"tracks": sorted(selection.tracks), **shown}
        if summary.spans:  # The keys may open only a part of a stream.
            shown["spans"] = [span.to_json() for span in summary.spans]
        statements.cite_export(summary, shown, signer, reason=reason, force=force)
    return summary


def verify(
    source: StrPath,
    identity: KeySources | None = None,
    *,
    signer: AllowedSources | None = None,
    keyless: bool = False,
    digest: str | None = None,
    statement: StrPath | None = None,
    backend: str = "auto",
    force: bool = False,
    progress: Progress = no_progress,
) -> Summary:
    """Checks that a protected file is as it was written. With a key, also that it opens.

    Args:
        source: The protected file, or an export's statement. With `signer` or `keyless`, it may
            also be the export.
        identity: A secret key, a key file, or several. None is your own key. A signed file that
            this does not open is checked without a key: the summary's `opened` says which.
        signer: Who must have signed it: an SSH public key, an `allowed_signers` file, or several.
        keyless: Check only what needs no key. `signer` without `identity` implies it.
        digest: What the file's digest must be, in hexadecimal.
        statement: Write the signed statement here, and its signature to that name with `.sig`.
        backend: What runs the cipher.
        force: Replace those two files if they exist.
        progress: Called with the bytes done, and the total.

    Raises:
        WrongKey: No identity opens the file.
        DamagedFile: It was altered or cut short, or no allowed signer signed it.

    Examples:
        >>> pixveil.verify("protected.mkv", identity="key.txt").frames
        25
        >>> checked = pixveil.verify("protected.mkv", keyless=True)
        >>> checked.opened, checked.signer, len(checked.digest)
        (False, None, 64)
    """
    verifier = verifying.Verifier(identity, signer, keyless=keyless, backend=backend)
    target = None if statement is None else Path(statement)
    return verifier.verify(
        Path(source), digest=digest, statement=target, force=force, progress=progress
    )


def inspect(
    source: StrPath, identity: KeySources | None = None, *, reason: str | None = None
) -> dict[str, Any]:
    """Describes a protected file.

    Args:
        source: The protected file.
        identity: With a key, the file is also verified, and its tracks are listed. The
            disclosure log notes that.
        reason: Why you are looking, for that log.

    Returns:
        What `pixveil inspect --json` prints.

    Examples:
        >>> pixveil.inspect("protected.mkv")["mode"]
        'regions'
        >>> [each["track"] for each in pixveil.inspect("protected.mkv", "key.txt")["tracks"]]
        [1, 2]
    """
    return inspecting.inspect(Path(source), identity, reason)
