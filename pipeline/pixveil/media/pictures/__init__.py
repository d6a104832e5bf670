"""Reads and writes still pictures and their metadata."""
