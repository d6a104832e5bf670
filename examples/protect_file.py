"""Protects a video with the detector, and gets the original back.

Usage: python protect_file.py VIDEO [MODEL]
"""

import sys

import pixveil

video = sys.argv[1]
model = sys.argv[2] if len(sys.argv) > 2 else None

public_key = pixveil.keygen("key.txt")
summary = pixveil.protect(video, "sealed.mp4", recipients=[public_key], model=model)
print(summary.frames, "frames,", summary.people, "people")

try:
    pixveil.reveal("sealed.mp4", "original.mp4", identity="key.txt")
except pixveil.DamagedFile as error:
    sys.exit(f"{error}: {error.hint}")
