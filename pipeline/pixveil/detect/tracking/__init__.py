"""Follows people between scans of a video, and pads their boxes into regions."""
