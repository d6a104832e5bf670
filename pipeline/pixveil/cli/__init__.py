"""The `pixveil` command: a thin client of the jobs. Commands import what is heavy when they run."""

import sys
from collections.abc import Callable
from typing import Annotated, NoReturn

import typer

import pixveil
from pixveil.cli import (
    access,
    approval,
    audit,
    cipher_tools,
    console,
    demo,
    detection,
    doctor,
    fields,
    hold,
    keys,
    keysearch,
    models,
    protect,
    record,
    reveal,
    review,
    serve,
    signals,
    trim,
    verify,
    view,
)
from pixveil.errors import PixveilError, UsageError
from pixveil.system import leftovers, terminal, threads, tuning

_INTERRUPTED = 130  # Exit status: 128 + SIGINT, as shells report it.

app = typer.Typer(
    help="Hide the people in pictures and video. Key holders get the original back.",
    epilog="Exit status: 0 done, 1 failed, 2 wrong usage, 3 wrong key, 4 altered or cut short, "
    "5 somebody shows.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _add_panel(panel: str, *commands: Callable[..., None], **groups: typer.Typer) -> None:
    for command in commands:
        # The parser's own complaint about a stray address would quote it, password and all.
        settings = {"allow_extra_args": command is record.record}
        app.command(rich_help_panel=panel, context_settings=settings)(command)
    for name, group in groups.items():
        app.add_typer(group, name=name, rich_help_panel=panel)


_add_panel("Hide and reveal", protect.protect, record.record, reveal.reveal, view.view, trim.trim)
_add_panel("Check", audit.audit, verify.verify, reveal.inspect, doctor.doctor, log=access.log_app)
_add_panel("A site", serve.serve, hold=hold.app)
_add_panel(
    "Keys",
    keys.keygen,
    access.public_key,
    access.grant,
    access.rekey,
    approval.request,
    approval.approve,
)
_add_panel("Detection", detection.detect, review.review, detection.evaluate, models=models.app)
_add_panel("Tables", fields=fields.app)
_add_panel("Cipher tools", demo.demo, cipher_tools.bench, cipher_tools.random, keysearch.keysearch)


def _show_version(context: typer.Context, wanted: bool) -> None:
    if wanted and not context.resilient_parsing:  # Not while the shell completes a line.
        print(f"pixveil {pixveil.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    return


def main() -> NoReturn:
    # A service manager's stop, or a closed terminal, then unwinds as Ctrl-C does.
    signals.on_stop(signals.interrupt)
    tuning.tune_for_one_job()
    console.replace_closed_streams()
    console.show_log()
    threads.exit_process(_run())


def _run() -> int:
    try:
        leftovers.clear()
        status = app(_arguments(), prog_name="pixveil", standalone_mode=False)
    except PixveilError as error:
        console.error(str(error), error.hint)
        return error.exit_status
    except (KeyboardInterrupt, typer.Abort):
        status = _INTERRUPTED
    except Exception as error:
        return _report_foreign(error)
    if status == _INTERRUPTED:
        console.error("interrupted")
    return status if isinstance(status, int) else 0


def _arguments() -> list[str]:
    """Left to itself on Windows, Typer would rewrite `$` and `%`, even in a password."""
    words = sys.argv[1:]
    if sys.platform == "win32":
        if "--install-completion" in words:
            raise UsageError(
                "--install-completion would set PowerShell's execution policy to Unrestricted",
                "add what pixveil --show-completion prints to your $PROFILE",
            )
        words = terminal.expand_stars(words)
    return words


def _report_foreign(error: Exception) -> int:
    if hasattr(error, "format_message"):  # The argument parser's, whose classes Typer hides.
        if message := error.format_message():
            command = getattr(getattr(error, "ctx", None), "command_path", "pixveil")
            console.error(message, f"see {command} --help")
        return 2
    if console.debugging():
        raise error
    if isinstance(error, MemoryError):
        console.error("out of memory")
    elif isinstance(error, OSError):
        console.error(str(error))
    else:
        console.error(
            f"unexpected {type(error).__name__}: {error}",
            "this is a bug in pixveil; PIXVEIL_DEBUG=1 shows where",
        )
    return 1
