"""Encrypts the number plates in a CSV file, and finds one again without decrypting the file.

Usage: python encrypt_fields.py
"""

import csv
from pathlib import Path

import pixveil
from pixveil import fields

Path("gate.csv").write_text("time,plate\n08:01,AB12 CDE\n08:07,XY34 ZZZ\n17:30,AB12 CDE\n")
pixveil.keygen("key.txt")

cipher = fields.FieldCipher("key.txt")
fields.encrypt_csv("gate.csv", "hidden.csv", ["plate"], cipher)

# Equal values encrypt alike, so look-ups and joins still work.
wanted = cipher.encrypt("AB12 CDE")
with Path("hidden.csv").open(newline="") as file:
    print([row["time"] for row in csv.DictReader(file) if row["plate"] == wanted])
