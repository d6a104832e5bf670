"""One file on its way through `protect`, as the writers of each mode see it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pixveil.frame import Frame, Region
from pixveil.jobs.kept_metadata import Public
from pixveil.jobs.options import Options
from pixveil.jobs.summary import Summary
from pixveil.media.info import Source
from pixveil.system.atomic import Output

Found = Iterator[tuple[Frame, Sequence[Region]]]


@dataclass(frozen=True)
class Task:
    path: Path
    target: Path
    output: Output
    options: Options
    source: Source
    found: Found
    public: Public
    summary: Summary
    description: dict[str, Any]  # for the SOURCE field
