"""Reads live sources, and writes video as it happens."""
