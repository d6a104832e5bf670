"""Many files at once: on this machine's cores, or on a Dask cluster."""

from pixveil.batch.tree import protected_files

__all__ = ["protected_files"]
