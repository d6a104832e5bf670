"""Users' keys and passphrases."""
