"""Whole tasks, such as protect and reveal: the only layer that joins keys, media and detection."""
