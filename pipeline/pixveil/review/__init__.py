"""Finds, checks and measures regions before they are used."""
