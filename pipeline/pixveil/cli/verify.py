"""The `verify` command."""

import pixveil
from pixveil.cli import arguments, console


def verify(
    source: arguments.Protected,
    identity: arguments.Identity = None,
    backend: arguments.Backend = "auto",
) -> None:
    """Check that a protected file is whole and unaltered."""
    with console.progress_bar(source.name) as progress:
        summary = pixveil.verify(source, identity or None, backend=backend, progress=progress)
    console.report("verified", summary)
