"""Reads and writes pictures and video, and carries opaque records. Knows no key."""
