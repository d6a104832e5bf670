"""All that the command line says on stderr. Stdout is for results."""

import io
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console
from rich.text import Text

from pixveil.errors import OutputError
from pixveil.jobs.summary import Summary
from pixveil.redaction import redact
from pixveil.system.files import NO_ROOM

# Path() leaves one slash of two. A password may hold anything, so it runs to the last @.
_PASSWORD = re.compile(r"(?s)(\b[a-zA-Z][\w+]+://?[^\s:/]*:)(?!\*\*\*@).*@")


class _Console(Console):
    """A job goes on, or ends in order, when nobody is left to read its messages."""

    def on_broken_pipe(self) -> None:
        _point_at_nothing(2)


_console = _Console(stderr=True, highlight=False, soft_wrap=True)


@contextmanager
def _unless_hung_up() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # A full disk costs this message alone: a service's log must go on once there is room.
        kept = os.dup(2) if error.errno in NO_ROOM else None
        _point_at_nothing(2)
        if kept is not None:
            sys.stderr.flush()  # Left in the buffer, it would change the exit status.
            os.dup2(kept, 2)
            os.close(kept)


def _point_at_nothing(descriptor: int) -> None:
    null = os.open(os.devnull, os.O_RDWR)
    if null != descriptor:
        os.dup2(null, descriptor)
        os.close(null)
    os.set_inheritable(descriptor, True)


class _ClosedOutput(io.BufferedIOBase):
    def writable(self) -> bool:
        return True

    def write(self, data: object) -> int:
        raise OutputError("cannot write the result: standard output is closed")


def replace_closed_streams() -> None:
    """Otherwise an output file would get a stream's number, and with it any library's messages."""
    for descriptor, stream in enumerate((sys.stdin, sys.stdout, sys.stderr)):
        if stream is None:
            _point_at_nothing(descriptor)
    sys.stdout = sys.stdout or io.TextIOWrapper(_ClosedOutput(), write_through=True)
    sys.stderr = sys.stderr or os.fdopen(2, "w", errors="backslashreplace", closefd=False)
    if sys.platform == "win32":  # A pipe would get a legacy code page, which lacks most letters.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def debugging() -> bool:
    return bool(os.environ.get("PIXVEIL_DEBUG"))


def plain(text: str) -> str:
    """One printable line with no key or password: a file's name cannot steer the terminal."""
    text = _PASSWORD.sub(r"\1***@", redact(text))
    return "".join(c if c.isprintable() or c == "\u3000" else ascii(c)[1:-1] for c in text)


def say(label: str, style: str, text: str) -> None:
    with _unless_hung_up():
        _console.print(Text.assemble((label, style), " ", plain(text)))


def line(text: str) -> None:
    """For a program to read, so it is written as it is."""
    with _unless_hung_up():
        print(text, file=sys.stderr, flush=True)


def error(message: str, hint: str | None = None) -> None:
    say("error:", "bold red", " ".join(redact(message).splitlines()))
    if hint:
        say("hint:", "cyan", hint)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warning = record.levelno >= logging.WARNING
        say(*(("warning:", "yellow") if warning else ("note:", "cyan")), record.getMessage())


def show_log() -> None:
    log = logging.getLogger("pixveil")
    log.handlers = [_Handler()]
    log.setLevel(logging.INFO)
    log.propagate = False


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int | None], None]]:
    """Shows a bar on a terminal, and nothing elsewhere."""
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
    )
    hidden = not _console.is_terminal
    bar = bars.Progress(*columns, console=_console, transient=True, disable=hidden)
    task = bar.add_task(plain(label), total=None)
    try:
        with _unless_hung_up():
            bar.start()

        def update(done: int, total: int | None) -> None:
            if total:
                total = max(done, total)  # The total can be an estimate that falls short.
            bar.update(task, completed=done, total=total)

        yield update
    finally:
        with _unless_hung_up():
            bar.stop()


def found(summary: Summary) -> str:
    if summary.tracked:
        return counted(summary.people, "track")
    if summary.only_people:
        return counted(summary.people, "person", "people")
    return counted(summary.people, "object")


def report(verb: str, summary: Summary) -> None:
    say(
        verb,
        "bold green",
        str(summary.source) + (f" -> {summary.target}" if summary.target else ""),
    )
    facts = [counted(summary.frames, "frame")]
    if summary.searched:
        facts.append(found(summary))
    facts.append(f"{summary.mode} mode")
    if summary.model:
        device = "" if summary.device == "none" else f" on {summary.device}"
        facts.append(f"model {summary.model}{device}" if device else summary.model)
    if summary.cipher:
        facts.append(f"cipher {summary.cipher} on {summary.backend}")
    speed = f" ({summary.frames / summary.seconds:.1f} frames/s)" if summary.frames > 1 else ""
    say(" ", "", f"{', '.join(facts)}, {summary.seconds:.1f} s{speed}")
    report_spans(summary)


def report_spans(summary: Summary) -> None:
    for span in summary.spans:
        say(" ", "", f"holds {span}")


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
