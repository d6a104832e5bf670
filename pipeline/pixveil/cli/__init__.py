"""The `pixveil` command: a thin client of the jobs. Commands import what is heavy when they run."""

import sys
from typing import Annotated, NoReturn

import typer

import pixveil
from pixveil.cli import (
    access,
    cipher_tools,
    console,
    demo,
    detection,
    fields,
    keys,
    keysearch,
    models,
    protect,
    record,
    reveal,
    signals,
    verify,
    view,
)
from pixveil.errors import PixveilError
from pixveil.system import leftovers

_INTERRUPTED = 130

app = typer.Typer(
    help="Hide the people in pictures and video. Key holders get the original back.",
    epilog="Exit status: 0 done, 1 failed, 2 wrong usage, 3 wrong key, 4 altered or cut short.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(keys.keygen)
app.command()(protect.protect)
app.command()(reveal.reveal)
app.command()(verify.verify)
app.command()(reveal.inspect)
app.add_typer(view.app)
app.add_typer(access.app)
app.add_typer(record.app)
app.add_typer(detection.app)
app.add_typer(demo.app)
app.add_typer(cipher_tools.app)
app.add_typer(keysearch.app)
app.add_typer(fields.app, name="fields")
app.add_typer(models.app, name="models")


def _show_version(wanted: bool) -> None:
    if wanted:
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
    console.replace_closed_streams()
    console.show_log()
    sys.exit(_run())


def _run() -> int:
    try:
        leftovers.clear()
        status = app(prog_name="pixveil", standalone_mode=False)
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
