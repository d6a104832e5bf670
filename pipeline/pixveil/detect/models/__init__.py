"""Fetches, loads and runs detection models."""
