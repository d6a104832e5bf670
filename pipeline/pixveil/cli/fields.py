"""The `fields` commands."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from pixveil.cli import arguments, console
from pixveil.errors import UsageError

app = typer.Typer(
    help="Encrypt columns of a CSV file or a database table, keeping their format.",
    no_args_is_help=True,
)

_URL = re.compile(r"[\w+:]+://")


def _option(panel: str, name: str, metavar: str | None, description: str) -> Any:
    return typer.Option(name, metavar=metavar, help=description, rich_help_panel=panel)


@app.command("decrypt", help="Restore columns. Give the options that encrypted them.")
@app.command("encrypt", help="Encrypt columns: a CSV file into a new one, a table in place.")
def _run(
    context: typer.Context,
    source: Annotated[
        str, typer.Argument(metavar="IN", help="A CSV file, a database URL or an SQLite file.")
    ],
    column: Annotated[
        list[str], typer.Option("--column", "-c", metavar="NAME", help="Repeatable.")
    ],
    identity: Annotated[
        list[str] | None,  # A list, so that a second key is refused and not silently preferred.
        typer.Option("--identity", "-i", metavar="KEY", help="Key file. Default: your own key."),
    ] = None,
    cipher: Annotated[
        str, typer.Option(metavar="NAME", help="pipo-128, pipo-256, aes-128, aes-192 or aes-256.")
    ] = "pipo-128",
    alphabet: Annotated[
        str | None,
        typer.Option(metavar="CHARACTERS", help="Instead of digits, letters and Hangul."),
    ] = None,
    tweak_column: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Equal values then differ where this column does."),
    ] = None,
    backend: arguments.Backend = "auto",
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="OUT", help="The new file.", rich_help_panel="CSV"),
    ] = None,
    delimiter: Annotated[
        str | None, _option("CSV", "--delimiter", "CHARACTER", "Or 'tab'. Default: the header's.")
    ] = None,
    encoding: Annotated[
        str | None, _option("CSV", "--encoding", "NAME", "Default: Unicode or CP949, as found.")
    ] = None,
    header_row: Annotated[
        int | None, _option("CSV", "--header-row", "N", "Default: the row that has the names.")
    ] = None,
    ragged: Annotated[
        bool, _option("CSV", "--ragged", None, "Accept rows with more cells than the header.")
    ] = False,
    force: Annotated[
        bool, _option("CSV", "--force", None, "Replace the output if it exists.")
    ] = False,
    table: Annotated[
        str | None, _option("Database", "--table", "NAME", "The table to change.")
    ] = None,
    assume_encrypted: Annotated[
        bool,
        _option("Database", "--assume-encrypted", None, "Decrypt what pixveil has no record of."),
    ] = False,
) -> None:
    from pixveil import fields
    from pixveil.keys import identities as keys
    from pixveil.system.atomic import check_target

    identity = identity or None
    decrypt = context.info_name == "decrypt"
    if assume_encrypted and not (decrypt and table):
        raise UsageError("--assume-encrypted is for decrypting a table")
    if table is not None:
        if output or delimiter or encoding or header_row or ragged or force:
            raise UsageError("a table is changed in place, and takes neither -o nor CSV's options")
    elif _URL.search(source):
        raise UsageError("a database needs a table", "add --table NAME")
    elif output is None:
        raise UsageError("a CSV file needs an output", "add -o OUT, or --table for a database")
    else:
        check_target(output, force=force, sources=[Path(source), *keys.key_files(identity)])
    keyed = fields.FieldCipher(identity, cipher=cipher, alphabet=alphabet, backend=backend)

    with console.progress_bar(table or source) as progress:
        shared: dict[str, Any] = {"tweak_column": tweak_column, "progress": progress}
        if output is not None:
            rows = (fields.decrypt_csv if decrypt else fields.encrypt_csv)(
                source,
                output,
                column,
                keyed,
                delimiter="\t" if delimiter in ("tab", r"\t") else delimiter,
                encoding=encoding,
                header_row=header_row,
                ragged=ragged,
                force=force,
                **shared,
            )
        else:
            sql = _sql()
            if decrypt:
                shared["assume_encrypted"] = assume_encrypted
            run = sql.decrypt_table if decrypt else sql.encrypt_table
            rows = run(
                source if _URL.search(source) else Path(source), table, column, keyed, **shared
            )
    where = f"{source} -> {output}" if output else f"table {table}"
    console.say("decrypted" if decrypt else "encrypted", "bold green", where)
    console.say(" ", "", f"{console.counted(rows, 'row')}, {', '.join(column)}, cipher {cipher}")


def _sql() -> Any:
    try:
        from pixveil.fields import sql
    except ModuleNotFoundError as error:
        if error.name != "sqlalchemy":
            raise
        raise UsageError(
            "databases need SQLAlchemy", "install it with: pip install 'pixveil[sql]'"
        ) from None
    return sql
