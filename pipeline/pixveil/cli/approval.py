"""The `request` and `approve` commands."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pixveil.cli import access, arguments, console
from pixveil.errors import DamagedFile, PixveilError, UsageError
from pixveil.system.atomic import check_target

if TYPE_CHECKING:
    from pixveil.jobs.approval import Request, Wanted


def request(
    sources: access.Sources,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="The request, to send to others.")
    ],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, for the other holders.")],
    identity: Annotated[
        str | None,
        typer.Option(
            "--identity",
            "-i",
            metavar="KEY",
            help="Your key, or its public half. Approvals need it. Default: your own key.",
        ),
    ] = None,
    start: Annotated[
        str | None, typer.Option(metavar="TIME", help="From here: seconds, M:SS or H:MM:SS.")
    ] = None,
    end: Annotated[str | None, typer.Option(metavar="TIME", help="Up to here.")] = None,
    force: arguments.Force = False,
) -> None:
    """Ask the other holders of a quorum to let you open files. It needs no secret key."""
    from pixveil.jobs.approval import Request
    from pixveil.keys.identities import key_files

    paths = list(access.files_in(sources))
    made = Request.of(paths, identity, reason, *_span(start, end))
    made.write(output, force=force, sources=[*paths, *key_files(identity)])
    _show(made)
    console.say("wrote", "bold green", f"{output}. Each holder runs: pixveil approve {output.name}")


def approve(
    source: Annotated[Path, typer.Argument(metavar="REQUEST", help="What `request` wrote.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="The approval, to send back.")
    ],
    identity: arguments.Identity = None,
    requester: Annotated[
        str | None,
        typer.Option(
            metavar="PUBLIC_KEY|FILE",
            help="Whose request it must be, from your own records. Without this, you are asked.",
        ),
    ] = None,
    copies: Annotated[
        list[Path] | None,
        typer.Option(
            "--file", metavar="IN", help="Your copy of the file or folder, which it must match."
        ),
    ] = None,
    force: arguments.Force = False,
) -> None:
    """Give a requester your share of the files that they ask for, and of no others."""
    from pixveil.jobs import approval
    from pixveil.keys import identities as keys

    own = list(access.files_in(copies or []))
    inputs = [source, *own, *keys.key_files(identity), *keys.key_files(requester)]
    check_target(output, force=force, sources=inputs)
    asked = approval.Request.read(source)
    _show(asked)
    if own:
        for path in asked.check_against(own):
            console.say("matches", "bold green", str(path))
    else:
        unchecked = "names, digests and times are the requester's word. --file checks them"
        console.say("note:", "cyan", unchecked)
    if requester is None:
        _confirm()
    elif asked.requester not in keys.load_recipients(requester):
        raise DamagedFile(
            "the request is for another key than the requester's", "do not approve it"
        )
    identities = keys.load_identities(identity or None)
    approval.approve(asked, output, identities, force=force, sources=inputs)
    console.say("wrote", "bold green", f"{output}. The requester adds it to their key: -i {output}")


def _span(start: str | None, end: str | None) -> tuple[float | None, float | None]:
    from pixveil.jobs.disclose import Selection

    seconds = Selection.of([0], start, end).detail
    return seconds.get("start"), seconds.get("end")


def _show(asked: "Request") -> None:
    lines = [("requester", asked.requester), ("reason", asked.reason), ("written", asked.time)]
    if asked.start is not None or asked.end is not None:
        until = "the end" if asked.end is None else f"{asked.end} s"
        lines.append(("span", f"{asked.start or 0} s to {until}"))
    for wanted in asked.files:
        lines += [("file", wanted.name), ("  digest", wanted.digest or "none: it is cut short")]
        lines.append(("  opens", _opened(wanted)))
    for name, text in lines:
        print(f"{name:10} {console.plain(text)}", flush=True)


def _opened(wanted: "Wanted") -> str:
    """From the headers alone, since an approval is bound to those."""
    from pixveil.format.header import NO_STREAM
    from pixveil.storage.modes import MODES
    from pixveil.storage.spans import groups_text

    core = wanted.headers[0].core
    if MODES[core.mode].keeps_packets:
        numbers = [header.core.segment for header in wanted.headers]
        groups = groups_text(min(numbers), max(numbers))
        return f"{groups} of the stream {core.file_id.hex()}, and no others"
    recorded = core.stream_id != NO_STREAM
    place = f", segment {core.segment} of the recording {core.stream_id.hex()}" if recorded else ""
    return f"all of the {core.mode} file with the id {core.file_id.hex()}{place}"


def _confirm() -> None:
    if not (sys.stdin and sys.stdin.isatty()):
        raise UsageError(
            "anybody can write a request, and there is no terminal to ask whether you trust it",
            "name the requester's public key with --requester",
        )
    question = "Is that key the requester's, and do you approve? It cannot be taken back"
    if not typer.confirm(question, err=True):
        raise PixveilError("nothing was approved")
