"""The disclosure log: who used a key, on what, and why."""
