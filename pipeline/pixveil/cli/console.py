"""All that the command line says on stderr. Stdout is for results."""

import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console
from rich.text import Text

from pixveil.errors import SECRET_TEXT
from pixveil.jobs.summary import Summary

_PASSWORD = re.compile(r"(\b[a-zA-Z][\w+]+://?[^\s:/@]*:)\S*@")  # Path() leaves one slash of two.
_console = Console(stderr=True, highlight=False, soft_wrap=True)


def debugging() -> bool:
    return bool(os.environ.get("PIXVEIL_DEBUG"))


def plain(text: str) -> str:
    """One printable line with no key or password: a file's name cannot steer the terminal."""
    text = _PASSWORD.sub(r"\1***@", SECRET_TEXT.sub("(a secret key)", text))
    return "".join(c if c.isprintable() or c == "\u3000" else ascii(c)[1:-1] for c in text)


def say(label: str, style: str, text: str) -> None:
    _console.print(Text.assemble((label, style), " ", plain(text)))


def error(message: str, hint: str | None = None) -> None:
    say("error:", "bold red", " ".join(message.splitlines()))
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
    with bars.Progress(*columns, console=_console, transient=True, disable=hidden) as bar:
        task = bar.add_task(plain(label), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total and max(done, total))


def report(verb: str, summary: Summary) -> None:
    say(
        verb,
        "bold green",
        str(summary.source) + (f" -> {summary.target}" if summary.target else ""),
    )
    facts = [counted(summary.frames, "frame")]
    if summary.mode != "frames":
        facts.append(counted(summary.people, "person", "people"))
    facts.append(f"{summary.mode} mode")
    if summary.model:
        device = "" if summary.device == "none" else f" on {summary.device}"
        facts.append(f"model {summary.model}{device}" if device else summary.model)
    if summary.cipher:
        facts.append(f"cipher {summary.cipher} on {summary.backend}")
    speed = f" ({summary.frames / summary.seconds:.1f} frames/s)" if summary.frames > 1 else ""
    say(" ", "", f"{', '.join(facts)}, {summary.seconds:.1f} s{speed}")


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
