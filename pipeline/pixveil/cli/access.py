"""The `grant`, `rekey`, `public-key` and `log` commands."""

import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pixveil.cli import arguments, console
from pixveil.errors import BadInput, DamagedFile, PixveilError, UsageError
from pixveil.system.atomic import check_target

if TYPE_CHECKING:
    from pixveil.jobs.log.check import LogReport
    from pixveil.system.threads import Progress

log_app = typer.Typer(help="Check or export the log of who revealed what.", no_args_is_help=True)

Sources = Annotated[
    list[Path], typer.Argument(metavar="IN...", help="Protected files, or folders of them.")
]
Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the disclosure log.")]
Log = Annotated[Path | None, typer.Argument(metavar="[LOG]", help="Default: your own log.")]
Start = Annotated[
    str | None, typer.Option(metavar="TIME", help="Begin here: seconds, M:SS or H:MM:SS.")
]
End = Annotated[str | None, typer.Option(metavar="TIME", help="Stop here.")]
_RECIPIENT = "--recipient", "-r"
_KEY = "PUBLIC_KEY|FILE"


def grant(
    sources: Sources,
    recipient: Annotated[
        list[str], typer.Option(*_RECIPIENT, metavar=_KEY, help="The new viewer. Repeatable.")
    ],
    identity: arguments.Identity = None,
    quorum: arguments.Quorum = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="OUT", help="Write a copy, and leave IN as it is."),
    ] = None,
    start: Start = None,
    end: End = None,
    reason: Reason = None,
    backend: arguments.Backend = "auto",
    force: arguments.Force = False,
) -> None:
    """Let another key open protected files, or a span of a stream. No frame is encrypted again."""
    from pixveil import ciphers
    from pixveil.jobs.grant import grant as granting
    from pixveil.keys import identities as keys

    ciphers.resolve_backend(backend)
    if output and (len(sources) > 1 or sources[0].is_dir()):
        raise UsageError("-o takes one file, and several were given")
    if output:
        check_target(output, force=force, sources=keys.key_files([*recipient, *(identity or ())]))
    viewers, paths = keys.load_recipients(recipient), files_in(sources)
    holders = keys.load_identities(identity or None)

    def one(path: Path, progress: "Progress") -> str:
        granting(
            path,
            viewers,
            holders,
            target=output,
            start=start,
            end=end,
            quorum=quorum,
            reason=reason,
            backend=backend,
            force=force,
            progress=progress,
        )
        return f"{output or path} to {console.counted(len(viewers), 'more key')}"

    raise typer.Exit(_each(paths, "granted", one))


def rekey(
    sources: Sources,
    recipient: Annotated[
        list[str],
        typer.Option(*_RECIPIENT, metavar=_KEY, help="Everyone who keeps access. Repeatable."),
    ],
    output: Annotated[
        str | None,  # A Path would lose the slash that marks a new folder.
        typer.Option("--output", "-o", metavar="OUT", help="The new file, or a folder for them."),
    ] = None,
    in_place: Annotated[bool, typer.Option("--in-place", help="Replace each file.")] = False,
    identity: arguments.Identity = None,
    quorum: arguments.Quorum = None,
    sign: arguments.Sign = None,
    reason: Reason = None,
    break_chain: Annotated[
        bool,
        typer.Option("--break-chain", help="Rekey a recording although a segment is missing."),
    ] = False,
    backend: arguments.Backend = "auto",
    force: arguments.Force = False,
) -> None:
    """Remove viewers by encrypting again under a new file key. Old copies stay readable."""
    from pixveil import ciphers
    from pixveil.jobs.rekey import OLD_COPIES, Rekeyer

    if in_place == (output is not None):
        raise UsageError("rekey needs either -o or --in-place", "see pixveil rekey --help")
    ciphers.resolve_backend(backend)
    files = files_in(sources, without=None if output is None else Path(output))
    targets = {} if output is None else _targets(files, sources, output)
    rekeyer = Rekeyer(
        files,
        recipient,
        identity or None,
        quorum=quorum,
        sign=sign,
        reason=reason,
        backend=backend,
        break_chain=break_chain,
    )
    rekeyer.check_recordings(in_place=in_place)
    done: list[Path] = []

    def one(path: Path, progress: "Progress") -> str:
        rekeyer.rekey(path, targets.get(path), force=force, progress=progress)
        done.append(path)
        return f"{path} -> {targets[path]}" if targets else str(path)

    status = _each(rekeyer.paths, "rekeyed", one)
    if done:
        console.say("note:", "cyan", OLD_COPIES)
    raise typer.Exit(status)


def public_key(
    key: Annotated[
        Path | None, typer.Argument(metavar="[KEY]", help="A key file. Default: your own key.")
    ] = None,
) -> None:
    """Print the public key of a secret key."""
    from pixveil.keys import identities as keys

    for identity in keys.load_identities(key):
        print(identity.recipient())


@log_app.command("check")
def check_log(
    log: Log = None,
    anchor: Annotated[
        str | None, typer.Option(metavar="HASH", help="A head that an earlier check printed.")
    ] = None,
) -> None:
    """Report edited or removed lines, and print the head: the last line's hash."""
    from pixveil.jobs.log import check as log_check

    report = log_check.check_log(log, anchor=anchor)
    _fail_if_broken(report)
    print(report.head)
    console.say("intact", "bold green", f"{report.path}, {console.counted(report.lines, 'line')}")
    if anchor is None:
        advice = "lines cut off the end would not show. Keep this head elsewhere, for --anchor"
        console.say("note:", "cyan", advice)


@log_app.command("export")
def export_log(
    log: Log = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="OUT", help="Default: stdout.")
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="JSON, not CSV. An OUT named .json implies it.")
    ] = False,
    force: arguments.Force = False,
) -> None:
    """Write the log as CSV or JSON, each line with the result of its check."""
    from pixveil.jobs.log import check as log_check
    from pixveil.jobs.log import write as disclosure_log
    from pixveil.keys.identities import key_files
    from pixveil.system.atomic import atomic_output

    report = log_check.LogReport(log or disclosure_log.location())
    if output is not None and output.suffix.lower() == ".json":
        as_json = True
    pieces = map(str.encode, log_check.export(report, as_json=as_json))
    if output is None:
        sys.stdout.buffer.writelines(pieces)
    else:
        kept = report.path, disclosure_log.location(), *key_files(None)
        with atomic_output(output, force=force, sources=kept, private=True) as written:
            if not as_json:
                written.file.write("\ufeff".encode())  # Excel needs it to read UTF-8.
            written.file.writelines(pieces)
        console.say("wrote", "bold green", f"{output}, {console.counted(report.lines, 'line')}")
    _fail_if_broken(report)


def _fail_if_broken(report: "LogReport") -> None:
    for problem in report.problems:
        console.say("broken:", "bold red", problem)
    if report.problems:
        raise DamagedFile(f"the disclosure log {report.path} was altered")


def files_in(sources: list[Path], without: Path | None = None) -> dict[Path, Path]:
    """Each file once, with its name below the folder that it was found in."""
    from pixveil.batch import protected_files

    found: dict[Path, tuple[Path, Path]] = {}
    for source in sources:
        folder = source.is_dir()
        paths = protected_files(source, without=without) if folder else [source]
        if not paths:
            raise BadInput(f"{source} holds no protected file")
        for path in paths:
            name = path.relative_to(source) if folder else Path(path.name)
            found.setdefault(Path(os.path.realpath(path)), (path, name))
    return dict(found.values())


def _targets(files: dict[Path, Path], sources: list[Path], named: str) -> dict[Path, Path]:
    from pixveil.batch.tree import check_folder

    output = Path(named)
    if len(sources) == 1 and not (sources[0].is_dir() or output.is_dir() or named.endswith("/")):
        return {sources[0]: output}
    check_folder(output)
    owners: dict[Path, Path] = {}
    for path, name in files.items():
        if owners.setdefault(name, path) != path:
            raise UsageError(f"{owners[name]} and {path} would both become {output / name}")
    return {path: output / name for path, name in files.items()}


def _each(paths: Iterable[Path], verb: str, work: Callable[[Path, "Progress"], str]) -> int:
    """One bad file does not stop the others. Returns the highest exit status."""
    paths, statuses = list(paths), []
    for path in paths:
        try:
            with console.progress_bar(path.name) as progress:
                outcome = work(path, progress)
            console.say(verb, "bold green", outcome)
        except PixveilError as error:
            cause = str(error)
            console.error(cause if str(path) in cause else f"{path}: {cause}", error.hint)
            statuses.append(error.exit_status)
    if statuses and len(paths) > 1:
        console.error(f"{len(statuses):,} of {len(paths):,} files were not {verb}")
    return max(statuses, default=0)
