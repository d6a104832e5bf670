"""Protects frames from your own pipeline, with your own boxes. It needs no model.

Usage: python write_frames.py
"""

import numpy as np

import pixveil

public_key = pixveil.keygen("key.txt")

with pixveil.Writer("walk.mkv", recipients=[public_key], fps=25) as writer:
    for step in range(25):
        person = pixveil.Region(8 * step, 60, 8 * step + 40, 180, track=1)
        frame_bgr = np.full((240, 320, 3), 200, np.uint8)
        frame_bgr[person.top : person.bottom, person.left : person.right] = (0, 0, 255)
        writer.write(frame_bgr, regions=[person])

print("wrote", writer.summary.frames, "frames")
