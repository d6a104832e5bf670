"""Shows why the mode matters: one picture and one cipher, under ECB, CTR and FF1."""

import os
from pathlib import Path

from pixveil import ciphers
from pixveil.demo import experiment, figure, page, pictures
from pixveil.errors import UsageError
from pixveil.media.pictures.write import encode_png
from pixveil.system.atomic import atomic_output, check_target

__all__ = ["demo"]


def demo(
    source: str | os.PathLike[str] | None,
    target: str | os.PathLike[str],
    *,
    cipher: str = "pipo-128",
    force: bool = False,
) -> list[Path]:
    """Writes ecb.png, ctr.png, figure.png and index.html into the folder `target`.

    With None for `source` it uses a flat graphic, and a photo too. Returns the paths written.
    """
    if cipher not in ciphers.CIPHERS:
        raise UsageError(
            f"there is no cipher {cipher}", f"choose from {', '.join(ciphers.CIPHERS)}"
        )
    folder = Path(target)
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is not a folder", "the demo writes several files")
    sources = [] if source is None else [Path(source)]
    endings = [""] if sources else ["", "-photo"]
    names = [f"{mode}{ending}.png" for ending in endings for mode in ("ecb", "ctr")]
    paths = [folder / name for name in (*names, "figure.png", "index.html")]
    for path in paths:
        check_target(path, force=force, sources=sources)

    chosen = [pictures.read(sources[0])] if sources else [pictures.graphic(), pictures.photo()]
    results = [experiment.run(picture, cipher) for picture in chosen]
    contents = [data for result in results for data in (result.ecb_png, result.ctr_png)]
    contents += encode_png(figure.draw(results, cipher), {}, {}), page.render(results, cipher)
    for path, data in zip(paths, contents, strict=True):
        with atomic_output(path, force=force, sources=sources) as output:
            output.file.write(data)
    return paths
