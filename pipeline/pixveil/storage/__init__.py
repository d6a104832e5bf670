"""Reads and writes one protected file. The only place that knows how a mode is stored."""
