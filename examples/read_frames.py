"""Prints each hidden region's mean colour. Nothing decrypted reaches the disk.

Usage: python read_frames.py PROTECTED_FILE KEY_FILE
"""

import sys

import pixveil

with pixveil.Reader(sys.argv[1], identity=sys.argv[2], reason="colour statistics") as reader:
    for frame in reader:
        for region in frame.regions:
            pixels = frame.pixels[region.top : region.bottom, region.left : region.right]
            colour = pixels.mean(axis=(0, 1)).round().astype(int).tolist()
            print(f"{frame.seconds:.2f} s, track {region.track}: {colour}")
