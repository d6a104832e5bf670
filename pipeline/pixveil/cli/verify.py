"""The `verify` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pixveil.cli import arguments, console, folders
from pixveil.errors import UsageError
from pixveil.jobs.summary import Summary

if TYPE_CHECKING:
    from pixveil.format.notes import Step
    from pixveil.jobs.verify import Verifier

_EVIDENCE = "Without a secret key"
_RECORDINGS = "A folder of recordings"
_UNSIGNED = (
    "not signed, and no key was used. This shows only that the chain of records is whole. "
    "It does not show who wrote it, or that it opens; and it does not cover the MACs, {}. "
    "Only a digest that you kept elsewhere shows that the last record is unchanged"
)
_NOT_OPENED = "no key was used, so this does not show that the recipients can open it"
_ANY_SIGNER = "anybody can sign a file. Name the key that you trust with --signer"


def verify(
    source: Annotated[
        Path,
        typer.Argument(metavar="IN", help="A protected file, a folder, or an export's statement."),
    ],
    identity: Annotated[
        list[str] | None,
        typer.Option(
            "--identity",
            "-i",
            metavar="KEY",
            help="Also check that it opens. Repeatable. Default: your own key, if you have one.",
        ),
    ] = None,
    signer: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PUBLIC_KEY|FILE",
            help="Fail unless this SSH key, or one in this allowed_signers file, signed it. "
            "Repeatable.",
            rich_help_panel=_EVIDENCE,
        ),
    ] = None,
    digest: Annotated[
        str | None,
        typer.Option(
            metavar="HEX", help="Fail unless it has this digest.", rich_help_panel=_EVIDENCE
        ),
    ] = None,
    keyless: Annotated[
        bool, typer.Option("--keyless", help="Do not try your own key.", rich_help_panel=_EVIDENCE)
    ] = False,
    statement: Annotated[
        Path | None,
        typer.Option(
            metavar="OUT",
            help="Write what was signed to OUT and OUT.sig, for ssh-keygen -Y verify.",
            rich_help_panel=_EVIDENCE,
        ),
    ] = None,
    backend: arguments.Backend = "auto",
    force: arguments.Force = False,
    pruned: Annotated[
        bool,
        typer.Option(
            "--allow-pruned",
            help="Accept unrecorded deletions of the oldest segments, or of any files of a stream.",
            rich_help_panel=_RECORDINGS,
        ),
    ] = False,
    interrupted: Annotated[
        bool,
        typer.Option(
            "--allow-interrupted",
            help="Accept a segment that a crash cut short, if the next run found it so.",
            rich_help_panel=_RECORDINGS,
        ),
    ] = False,
) -> None:
    """Check that files are whole and unaltered, who signed them, and that no segment is missing."""
    from pixveil.jobs.verify import Verifier

    if source.is_dir() and (digest is not None or statement):
        raise UsageError("--digest and --statement take one file, not a folder")
    verifier = Verifier(
        identity or None, signer or None, keyless=keyless, may_lack_key=True, backend=backend
    )
    if source.is_dir():
        _verify_folder(source, verifier, pruned=pruned, interrupted=interrupted)
        return
    with console.progress_bar(source.name) as progress:
        summary = verifier.verify(
            source, digest=digest, statement=statement, force=force, progress=progress
        )
    _report(summary)
    if statement:
        console.say("wrote", "bold green", f"{statement} and {statement}.sig")


def step_text(step: "Step") -> str:
    signed = f", signed by {step['signer']}" if step["signer"] else ""
    return f"{step['step']}, from the digest {step['digest']}{signed}"


def _report(summary: Summary) -> None:
    export = summary.mode == "export"
    if summary.opened:
        console.report("verified", summary)
    else:
        kind = "an export that matches its statement" if export else f"{summary.mode} mode"
        verb = "verified" if summary.signer_name is not None else "checked"
        console.say(verb, "bold green", f"{summary.source}: {kind}")
        console.report_spans(summary)
    console.say(" ", "", f"{'SHA-256' if export else 'digest'} {summary.digest}")
    if summary.signer:
        console.say(" ", "", f"signed by {_named(summary.signer, summary.signer_name)}")
    for step in summary.trail:
        console.say(" ", "", f"made by {step_text(step)}")
    if summary.signer and summary.signer_name is None:
        console.say("note:", "cyan", _ANY_SIGNER)
    if export and not summary.signer:
        console.say(
            "note:", "cyan", "its statement is not signed, so anybody could have written it"
        )
    elif not export and not summary.opened and summary.signer:
        console.say("note:", "cyan", _NOT_OPENED)
    elif not export and not summary.opened:
        lossless = summary.mode in ("regions", "frames")
        unseen = "times, metadata or public sound" if lossless else "or the public picture"
        if summary.spans:
            unseen = "the key slots, or the container's times"
        console.say("warning:", "yellow", _UNSIGNED.format(unseen))


def _verify_folder(folder: Path, verifier: "Verifier", *, pruned: bool, interrupted: bool) -> None:
    from pixveil.keys import ssh

    signers = folders.verify_folder(folder, verifier, pruned=pruned, interrupted=interrupted)
    verb = "verified" if verifier.identities or verifier.allowed else "checked"
    console.say(verb, "bold green", f"{folder}: {console.counted(signers.total(), 'file')}")
    unsigned = signers.pop(b"", 0)
    for public, count in signers.items():
        name = verifier.allowed.require(public) if verifier.allowed else None
        console.say(" ", "", f"{count:,} signed by {_named(ssh.fingerprint(public), name)}")
    if signers and not verifier.allowed:
        console.say("note:", "cyan", _ANY_SIGNER)
    if unsigned and not verifier.identities:
        unseen = "a sealed file's public picture, or the links between runs of a recorder"
        console.say("warning:", "yellow", f"{unsigned:,} {_UNSIGNED.format(unseen)}")
    elif not verifier.identities:
        console.say("note:", "cyan", _NOT_OPENED)


def _named(fingerprint: str, name: str | None) -> str:
    return f"{name}, {fingerprint}" if name else fingerprint
